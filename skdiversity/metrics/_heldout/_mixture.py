"""A latent class model: within each class of sample, the nodes are independent."""

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.logistic import softmax
from ..._utils.validation import Array
from ._nodes import NodeValues, logit

_N_STEPS = 5
# The prior that shrinks a latent class's rates toward the overall ones, in samples.
_PRIOR = 6.0


class Mixture:
    """A latent class model, fitted by EM from the signs of the common factors."""

    def __init__(self, answers: NodeValues, weight: Array, factors: Array) -> None:
        rate = answers.rates(weight)
        scores = factors.T.astype(np.float32) @ answers.standardized(rate)
        scores /= np.sqrt(scores**2 @ weight / (weight.sum() + 1) + 1e-6)[:, None]
        start = np.vstack([scores, -scores, np.ones_like(weight)]).argmax(axis=0)
        belief = np.eye(2 * len(scores) + 1, dtype=np.float32)[:, start]
        for steps_left in reversed(range(_N_STEPS if len(scores) else 1)):
            mass = (belief * weight).T
            yes, asked = answers.yes @ mass, answers.asked @ mass
            self.rates = (yes + _PRIOR * rate) / (asked + _PRIOR)
            self.rates = np.minimum(np.maximum(self.rates, 1e-6), 1 - 1e-6)
            self.log_share = np.log(mass.sum(axis=0) + 1e-3)[:, None]
            self.if_yes, self.if_asked = logit(self.rates), np.log1p(-self.rates)
            if steps_left:
                fit = self.if_yes.T @ answers.yes + self.if_asked.T @ answers.asked
                belief = softmax(fit + self.log_share, axis=0, floor=-30)

    def predict(self, answers: NodeValues) -> Array:
        """Each node's probability of yes, given the nodes before it."""
        result = np.empty_like(answers.yes)
        fit = self.log_share
        steps = np.stack([self.if_yes, self.if_asked], axis=2)
        replies = np.stack([answers.yes, answers.asked], axis=1)
        for some in row_blocks(len(result), len(fit) * result.shape[1]):
            evidence = steps[some] @ replies[some]
            for node in evidence:
                node[:], fit = fit, fit + node
            belief = softmax(evidence, axis=1, floor=-30)
            result[some] = (self.rates[some, None] @ belief)[:, 0]
        return result
