"""From a panel's votes to probabilities, with any number of true labels."""

import numpy as np

from ..._data.answers import SparseAnswers
from ..._utils.logistic import log_softmax
from ..._utils.validation import Array
from .fewer_answers import FewerAnswers, usual_size, vote_features
from .logit import EM_STEPS, PANEL_PRIOR, Slots, minimize_with_prior, shrunk_accuracy
from .votes import Votes, with_unseen_member

# The strength, in answers, of a member's accuracy as a prior for its confusion matrix.
_ACCURACY_PRIOR = 4.0
# The weight of the EM's posterior beside the vote's shares.
_POSTERIOR_WEIGHT = 0.5
# The prior scales of the temperature, the class bias, the members'
# weights and their confusions. The last two are for all of a row's members together.
_PRIOR_SCALES = (0.5, 0.25, 0.8, 0.3)
# Above these sizes, only one weight is learned for each member, not a confusion matrix.
_MAX_CONFUSIONS, _MAX_CONFUSIONS_IN_A_ROW = 200_000, 1000


def _log_softmax(scores: Array) -> Array:
    """The log softmax of each row. numpy reduces a short last axis slowly."""
    return log_softmax(np.ascontiguousarray(scores.T), axis=0).T


class PanelModel:
    """The model for classes, as defined in the Notes of `PanelCombiner`.

    `weight` has each row's weight, and `truth` the part of it that is known to belong
    to each class. Without `em`, the correction starts from the vote shares alone.
    """

    #: The recalibration for rows with few answers; None without true labels.
    fewer: FewerAnswers | None = None

    def __init__(
        self, votes: Votes, weight: Array, truth: Array, *, em: bool = True
    ) -> None:
        k, vote_totals = votes.n_classes, weight @ votes.counts
        self.n_members = votes.n_members
        self.panel_size = max(1.0, vote_totals.sum() / weight.sum())
        frequency = vote_totals / self.panel_size + truth.sum(axis=0) + 1 / k
        self.frequency = frequency / frequency.sum()
        self.has_confusions = (
            votes.n_members * k * k <= _MAX_CONFUSIONS
            and self.panel_size * k <= _MAX_CONFUSIONS_IN_A_ROW
        )
        self.likelihood = self._dawid_skene(votes, weight) if em else None
        self.correction = None
        known = truth.sum(axis=1) > 0
        if known.any():
            labelled = votes.take(known)
            size = usual_size(votes.answers, weight, truth.sum(axis=1))
            self.correction = self._correct(labelled, truth[known])
            self.fewer = self._fit_fewer(labelled, truth[known], size)

    def predict_proba(self, votes: Votes) -> Array:
        if self.correction is None:
            return self._without_labels(votes)
        log_proba = self._log_proba(votes)
        if self.fewer is not None and (rows := self.fewer.applies(votes.answers)).any():
            answers = votes.answers.take(np.flatnonzero(rows))
            recalibrated = self.fewer.log_proba(answers, self._features)
            log_proba[rows] = recalibrated.reshape(-1, votes.n_classes)
        return np.exp(log_proba)

    def _log_proba(self, votes: Votes) -> Array:
        assert self.correction is not None
        start = np.log(self._without_labels(votes))
        return _log_softmax(self._corrected(self.correction, votes, start))

    def _features(self, answers: SparseAnswers, evidence: Array) -> tuple[Slots, Array]:
        k, n_rows = len(self.frequency), answers.n_rows
        votes = Votes(answers, k, self.n_members)
        assert self.correction is not None
        weights = with_unseen_member(
            self.correction[1 + k :][: self.n_members], answers
        )
        slot, log_proba = answers.rows * k + answers.codes, self._log_proba(votes)
        # The model may rank the classes without a vote well, yet misjudge their sum.
        others = np.where(votes.counts == 0, log_proba, -1e9)
        columns = [
            log_proba.ravel(),
            (_log_softmax(others) * (votes.counts == 0)).ravel(),
            np.tile(np.log(self.frequency), n_rows),
            vote_features(slot, n_rows * k, evidence, weights[answers.members]),
        ]
        return Slots(np.full(n_rows, k)), np.column_stack(columns)

    def _fit_fewer(self, votes: Votes, truth: Array, size: int) -> FewerAnswers | None:
        answers, weight = votes.answers, truth.sum(axis=1)
        shares = truth / weight[:, None]

        def truth_of(thinned: SparseAnswers, kept: Array) -> Array:
            return shares[answers.rows[kept[thinned.starts[:-1]]]].ravel()

        return FewerAnswers.fit(
            answers,
            weight,
            shares[answers.rows, answers.codes],
            size,
            np.einsum("sc,sc->s", shares, self._log_proba(votes)).round(6),
            votes.n_classes,
            self._features,
            truth_of,
        )

    def belief(self, votes: Votes) -> Array:
        """The best estimate of the true class, without mixing in the vote shares.

        Those shares would understate the confidence of a good panel.
        """
        if self.correction is None and self.likelihood is not None:
            return self._posterior(self.likelihood, votes)
        return self.predict_proba(votes)

    def _without_labels(self, votes: Votes) -> Array:
        shares = votes.counts + self.frequency
        shares /= shares.sum(axis=1, keepdims=True)
        if self.likelihood is None:
            return shares
        posterior = self._posterior(self.likelihood, votes)
        return (shares + _POSTERIOR_WEIGHT * posterior) / (1 + _POSTERIOR_WEIGHT)

    def _posterior(self, likelihood: tuple[Array, Array], votes: Votes) -> Array:
        prior, evidence = likelihood
        add = votes.look_up if self.has_confusions else votes.weigh
        return np.exp(_log_softmax(prior + add(evidence)))

    def _dawid_skene(self, votes: Votes, weight: Array) -> tuple[Array, Array]:
        """Run EM. Return the log class prior, and each answer's log-likelihood."""
        k, weight = votes.n_classes, weight[:, None]
        cast = votes.collect(np.repeat(weight, k, axis=1))
        belief = votes.counts / votes.counts.sum(axis=1, keepdims=True).clip(1)
        for _ in range(EM_STEPS):
            mass = belief * weight
            accuracy = shrunk_accuracy(votes.collect(mass), cast, PANEL_PRIOR)
            if self.has_confusions:
                seen = votes.tabulate(mass) + _ACCURACY_PRIOR * self._prior_confusions(
                    accuracy
                )
                evidence = np.log(seen / seen.sum(axis=1, keepdims=True))
            else:
                evidence = np.log((k - 1) * accuracy / (1 - accuracy))
            likelihood = np.log(mass.sum(axis=0) + 1), evidence
            belief = self._posterior(likelihood, votes)
        return likelihood

    def _prior_confusions(self, accuracy: Array) -> Array:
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
        """Fit the parameters `theta` of `_corrected` to the true labels."""
        k, m = votes.n_classes, votes.n_members
        proba, weight = self._without_labels(votes), truth.sum(axis=1, keepdims=True)
        start = np.log(proba)
        spread = np.repeat(
            _PRIOR_SCALES / np.sqrt([1, 1, self.panel_size, self.panel_size]),
            [1, k, m, self.has_confusions * m * k * k],
        )

        def by_parameter(temperature: float, amounts: Array) -> Array:
            parts = [[temperature], amounts.sum(axis=0), votes.collect(amounts)]
            parts += [votes.tabulate(amounts).ravel()] if self.has_confusions else []
            return np.concatenate(parts)

        def loss(theta: Array) -> tuple[float, Array]:
            log_p = _log_softmax(self._corrected(theta, votes, start))
            error = np.exp(log_p) * weight - truth
            slope = by_parameter(np.vdot(error, start), error)
            return -float(np.vdot(truth, log_p)), slope

        centred = start - (proba * start).sum(axis=1, keepdims=True)
        mass = weight * proba
        curvature = by_parameter(np.sum(mass * centred**2), mass * (1 - proba))
        return minimize_with_prior(loss, spread, curvature)
