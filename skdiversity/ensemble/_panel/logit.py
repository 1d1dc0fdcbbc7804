"""What the panel's models for classes and for open answers share.

Both are a conditional logit: each row chooses among its own "slots", one for each
answer that may be true. The slots of all rows lie end to end in one array.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._utils.logistic import minimize_lbfgs, minimize_newton
from ..._utils.validation import Array

#: EM is stopped early, because with dependent errors it drifts from the truth as it
#: converges.
EM_STEPS = 10
#: The strength, in answers, of the panel's accuracy as a prior for a member's.
PANEL_PRIOR = 2.0


@dataclass(frozen=True)
class Slots:
    """How many slots each row has; at least one."""

    sizes: Array

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def spread(self, by_row: Array) -> Array:
        """A row's value in each of its slots."""
        return np.repeat(by_row, self.sizes, axis=0)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def greatest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def log_softmax(self, scores: Array) -> Array:
        scores = scores - self.spread(self.greatest(scores))
        return scores - self.spread(np.log(self.sums(np.exp(scores))))


def minimize_with_prior(
    loss: Callable[[Array], tuple[float, Array]], spread: Array, curvature: Array
) -> Array:
    """Minimise a `loss`, which gives its gradient too, under a prior with heavy tails.

    A few labels then move the parameters little, unless they contradict the panel
    outright. `spread` has the prior's scales, and `curvature` is the loss's, roughly.
    """

    def objective(theta: Array) -> tuple[float, Array]:
        value, slope = loss(theta)
        penalty = np.sqrt(1 + (theta / spread) ** 2)
        return value + np.sum(penalty - 1), slope + theta / (spread**2 * penalty)

    return minimize_lbfgs(objective, 0 * spread, spread**-2 + 0.1 * curvature, 1e-6)


def shrunk_accuracy(right: Array, total: Array, strength: float) -> Array:
    """Each member's share of right answers, drawn toward that of the whole panel.

    The panel's share counts as `strength` more answers.
    """
    panel = (right.sum() + 1) / (total.sum() + 2)
    return (right + strength * panel) / (total + strength)


def fit_few_features(
    slots: Slots, start: Array, features: Array, truth: Array
) -> Array:
    """Fit a conditional logit with the offset `start` and a standard normal prior.

    Returns the coefficients of `features`. `truth` has each row's weight, on the slots
    that are right. Newton's method needs a tenth of the steps of L-BFGS here, since the
    features are highly correlated.
    """
    weight = slots.sums(truth)
    slot_weight, identity = slots.spread(weight), np.eye(features.shape[1])

    def evaluate(theta: Array) -> tuple[float, Array]:
        log_p = slots.log_softmax(start + features @ theta)
        return theta @ theta / 2 - truth @ log_p, np.exp(log_p)

    def derivatives(theta: Array, proba: Array) -> tuple[Array, Array]:
        weighted = features * proba[:, None]
        means = slots.sums(weighted)
        curvature = (weighted.T * slot_weight) @ features - (means.T * weight) @ means
        return (proba * slot_weight - truth) @ features + theta, curvature + identity

    theta, last_step, _ = minimize_newton(
        evaluate, derivatives, 0 * identity[0], lambda _: 1e-4 * weight.sum()
    )
    return theta + last_step
