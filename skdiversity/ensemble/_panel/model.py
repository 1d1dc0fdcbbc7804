"""From a panel's votes to probabilities, with any number of true labels."""

import numpy as np
from scipy.optimize import minimize

from ..._utils.validation import Array
from .votes import Votes

# Where errors are dependent, EM drifts from the truth as it converges.
_EM_STEPS = 10
# Prior strengths, in answers: of the panel's accuracy for a member's accuracy, and of
# that for its confusion matrix.
_PANEL_PRIOR, _ACCURACY_PRIOR = 2.0, 4.0
# The weight of the EM's posterior beside the vote's shares.
_POSTERIOR = 0.5
# The prior scales of the temperature, the class bias, the members'
# weights and their confusions. The last two are for all of a row's members together.
_SPREAD = (0.5, 0.25, 0.8, 0.3)
# Past these only one weight is learned for each member, and no confusions.
_MAX_CONFUSIONS, _MAX_CONFUSIONS_IN_A_ROW = 200_000, 1000


def _log_softmax(scores: Array) -> Array:
    # numpy reduces a short last axis slowly.
    by_class = np.ascontiguousarray(scores.T)
    by_class = by_class - by_class.max(axis=0)
    by_class -= np.log(np.exp(by_class).sum(axis=0))
    return by_class.T


class PanelModel:
    """The model that the Notes of `PanelCombiner` state.

    `weight` has each row's weight, and `truth` the part of it known to be of each
    class. Without `em` the correction starts from the shares alone.
    """

    def __init__(
        self, votes: Votes, weight: Array, truth: Array, *, em: bool = True
    ) -> None:
        k, vote_totals = votes.n_classes, weight @ votes.counts
        self.panel_size = max(1.0, vote_totals.sum() / weight.sum())
        frequency = vote_totals / self.panel_size + truth.sum(axis=0) + 1 / k
        self.frequency = frequency / frequency.sum()
        self.has_confusions = (
            votes.n_members * k * k <= _MAX_CONFUSIONS
            and self.panel_size * k <= _MAX_CONFUSIONS_IN_A_ROW
        )
        self.likelihood = self._dawid_skene(votes, weight) if em else None
        self.correction = None
        known = truth.any(axis=1)
        if known.any():
            labelled = votes if known.all() else Votes(votes.codes[known], k)
            self.correction = self._correct(labelled, truth[known])

    def predict_proba(self, votes: Votes) -> Array:
        proba = self._without_labels(votes)
        if self.correction is None:
            return proba
        scores = self._corrected(self.correction, votes, np.log(proba))
        return np.exp(_log_softmax(scores))

    def belief(self, votes: Votes) -> Array:
        """The best guess at the truth. The shares would understate a good panel."""
        if self.correction is None and self.likelihood is not None:
            return self._posterior(self.likelihood, votes)
        return self.predict_proba(votes)

    def _without_labels(self, votes: Votes) -> Array:
        shares = votes.counts + self.frequency
        shares /= shares.sum(axis=1, keepdims=True)
        if self.likelihood is None:
            return shares
        posterior = self._posterior(self.likelihood, votes)
        return (shares + _POSTERIOR * posterior) / (1 + _POSTERIOR)

    def _posterior(self, likelihood: tuple[Array, Array], votes: Votes) -> Array:
        prior, evidence = likelihood
        add = votes.look_up if self.has_confusions else votes.weigh
        return np.exp(_log_softmax(prior + add(evidence)))

    def _dawid_skene(self, votes: Votes, weight: Array) -> tuple[Array, Array]:
        """The log prior, and what each member's answer adds to it."""
        k, weight = votes.n_classes, weight[:, None]
        cast = votes.collect(np.repeat(weight, k, axis=1))
        belief = votes.counts / votes.counts.sum(axis=1, keepdims=True).clip(1)
        for _ in range(_EM_STEPS):
            mass = belief * weight
            right = votes.collect(mass)
            pool = (right.sum() + 1) / (cast.sum() + 2)
            accuracy = (right + _PANEL_PRIOR * pool) / (cast + _PANEL_PRIOR)
            if self.has_confusions:
                seen = votes.tabulate(mass) + _ACCURACY_PRIOR * self._typical(accuracy)
                evidence = np.log(seen / seen.sum(axis=1, keepdims=True))
            else:
                evidence = np.log((k - 1) * accuracy / (1 - accuracy))
            likelihood = np.log(mass.sum(axis=0) + 1), evidence
            belief = self._posterior(likelihood, votes)
        return likelihood

    def _typical(self, accuracy: Array) -> Array:
        """P(answer | class) for members whose errors go to the common answers."""
        same, accuracy = np.eye(len(self.frequency)), accuracy[:, None, None]
        errors = (1 - same) * self.frequency[:, None]
        return accuracy * same + (1 - accuracy) * errors / errors.sum(axis=0)

    def _corrected(self, theta: Array, votes: Votes, start: Array) -> Array:
        """A conditional logit's scores, which are `start` where `theta` is 0."""
        k, m = votes.n_classes, votes.n_members
        scores = (1 + theta[0]) * start + theta[1 : 1 + k]
        scores += votes.weigh(theta[1 + k : 1 + k + m])
        if self.has_confusions:
            scores += votes.look_up(theta[1 + k + m :])
        return scores

    def _correct(self, votes: Votes, truth: Array) -> Array:
        """Fit `theta` under a prior with heavy tails.

        A few labels then move little, unless they contradict the panel outright.
        """
        k, m = votes.n_classes, votes.n_members
        proba, weight = self._without_labels(votes), truth.sum(axis=1, keepdims=True)
        start = np.log(proba)
        spread = np.repeat(
            _SPREAD / np.sqrt([1, 1, self.panel_size, self.panel_size]),
            [1, k, m, self.has_confusions * m * k * k],
        )

        def by_parameter(temperature: float, amounts: Array) -> Array:
            parts = [[temperature], amounts.sum(axis=0), votes.collect(amounts)]
            parts += [votes.tabulate(amounts).ravel()] if self.has_confusions else []
            return np.concatenate(parts)

        # Parameters of like curvature let L-BFGS converge in few steps.
        centred = start - (proba * start).sum(axis=1, keepdims=True)
        mass = weight * proba
        curvature = by_parameter(np.sum(mass * centred**2), mass * (1 - proba))
        scale = 1 / np.sqrt(spread**-2 + 0.1 * curvature)

        def objective(scaled: Array) -> tuple[float, Array]:
            theta = scaled * scale
            log_p = _log_softmax(self._corrected(theta, votes, start))
            error = np.exp(log_p) * weight - truth
            penalty = np.sqrt(1 + (theta / spread) ** 2)
            slope = by_parameter(np.vdot(error, start), error)
            slope += theta / (spread**2 * penalty)
            return np.sum(penalty - 1) - np.vdot(truth, log_p), slope * scale

        options = {"maxiter": 100, "ftol": 1e-6}
        solution = minimize(
            objective, 0 * scale, method="L-BFGS-B", jac=True, options=options
        )
        return solution.x * scale
