"""From answers that differ by item to the probability that each is right."""

from functools import cached_property

import numpy as np

from ..._data.answers import SparseAnswers
from ..._utils.validation import Array
from .fewer_answers import FewerAnswers, usual_size, vote_features
from .logit import EM_STEPS, PANEL_PRIOR, Slots, minimize_with_prior, shrunk_accuracy
from .votes import with_unseen_member

# The prior chance that two wrong answers are equal, and its strength in pairs.
_COLLISION, _COLLISION_PRIOR = 0.05, 10.0
# Without labels, an answer is never evidence against itself.
_MIN_WEIGHT = 0.01
# The prior scales of the temperature, the bias against "none of these", the factor on
# the log of the votes, and the weights of all of a row's members together.
_PRIOR_SCALES = (0.5, 1.0, 1.0, 0.8)


class Proposals:
    """A slot for each distinct answer in a row, in sorted order, and one for none."""

    def __init__(self, answers: SparseAnswers) -> None:
        self.answers, size = answers, int(answers.codes.max(initial=0)) + 1
        keys = answers.rows.astype(np.int64) * size + answers.codes
        keys, position = np.unique(keys, return_inverse=True)
        rows, codes = np.divmod(keys, size)
        #: Each answer's slot.
        self.slot = position + answers.rows
        self.slots = Slots(np.bincount(rows, minlength=answers.n_rows) + 1)
        #: Each slot's answer, and -1 for none of them.
        self.codes = np.full(len(keys) + answers.n_rows, -1)
        self.codes[np.arange(len(keys)) + rows] = codes
        self.is_answer = self.codes >= 0

    def sums(self, by_answer: Array | None) -> Array:
        """The sum of a value for each answer within each slot; with None, the count."""
        return np.bincount(self.slot, by_answer, len(self.codes)).astype(float)

    @cached_property
    def counts(self) -> Array:
        return self.sums(None)

    def weigh(self, weights: Array) -> Array:
        """The total weight of the members that gave each answer."""
        return self.sums(
            with_unseen_member(weights, self.answers)[self.answers.members]
        )

    def collect(self, amounts: Array) -> Array:
        """Sum, for each member, the amounts in the slots of its answers."""
        answers = self.answers
        return np.bincount(answers.members, amounts[self.slot], answers.n_members)

    def truth(self, right: Array) -> Array:
        """Each slot's chance, from the chance that each answer is right."""
        chance = np.zeros(len(self.codes))
        chance[self.slot] = right
        chance[~self.is_answer] = np.maximum(1 - self.slots.sums(chance), 0)
        return chance

    def shares(self) -> Array:
        """Each slot's share of its row's votes."""
        return self.counts / self.slots.spread(np.maximum(self.answers.sizes, 1))


class OpenModel:
    """The model for open answers, as defined in the Notes of `PanelCombiner`.

    `right` has the probability that each answer is right. It is used only in the
    `known` rows.
    """

    def __init__(
        self, proposals: Proposals, weight: Array, right: Array, known: Array
    ) -> None:
        answers = proposals.answers
        self._fit_em(proposals, weight)
        self.correction: Array | None = None
        self.fewer: FewerAnswers | None = None
        if not known.any():
            return
        rows = np.flatnonzero(known)
        labelled = proposals if known.all() else Proposals(answers.take(rows))
        right = right[known[answers.rows]]
        panel_size = max(1.0, weight @ answers.sizes / weight.sum())
        truth = labelled.truth(right) * labelled.slots.spread(weight[rows])
        self.correction = self._correct(labelled, truth, panel_size)
        self.fewer = FewerAnswers.fit(
            labelled.answers,
            weight[rows],
            right,
            usual_size(answers, weight, weight * known),
            labelled.slots.greatest(self._log_proba(labelled)).round(6),
            3,
            self._features,
            lambda thinned, kept: Proposals(thinned).truth(right[kept]),
        )

    def predict_proba(self, proposals: Proposals) -> Array:
        if self.fewer is None or not self.fewer.applies(proposals.answers).any():
            return np.exp(self._log_proba(proposals))
        return np.exp(self.fewer.log_proba(proposals.answers, self._features))

    def _start(self, proposals: Proposals) -> Array:
        scores = proposals.weigh(self.weights)
        return scores + np.log(self.collision) * proposals.is_answer

    def _log_proba(self, proposals: Proposals) -> Array:
        scores = self._start(proposals)
        if self.correction is not None:
            shared, by_member = np.split(self.correction, [3])
            scores += _shared(proposals, scores) @ shared + proposals.weigh(by_member)
        return proposals.slots.log_softmax(scores)

    def _features(self, answers: SparseAnswers, evidence: Array) -> tuple[Slots, Array]:
        proposals = Proposals(answers)
        assert self.correction is not None
        weights = with_unseen_member(self.weights + self.correction[3:], answers)
        votes = vote_features(
            proposals.slot, len(proposals.codes), evidence, weights[answers.members]
        )
        return proposals.slots, np.column_stack([self._log_proba(proposals), votes])

    def _fit_em(self, proposals: Proposals, weight: Array) -> None:
        """EM for the members' accuracies, and for how often wrong answers are equal."""
        slots, answers, counts = proposals.slots, proposals.answers, proposals.counts
        weight = slots.spread(weight * (answers.sizes > 1))
        cast, others = proposals.collect(weight), slots.spread(answers.sizes) - counts
        agreeing, wrong = (weight * n * (n - 1) / 2 for n in (counts, others))
        self.collision = _COLLISION
        self.weights = np.full(answers.n_members, -np.log(_COLLISION))
        for _ in range(EM_STEPS):
            belief = np.exp(slots.log_softmax(self._start(proposals)))
            right = proposals.collect(belief * weight)
            accuracy = shrunk_accuracy(right, cast, PANEL_PRIOR)
            self.collision = (
                agreeing @ (1 - belief) + _COLLISION * _COLLISION_PRIOR
            ) / (wrong @ belief + _COLLISION_PRIOR)
            odds = accuracy / (1 - accuracy) / self.collision
            self.weights = np.maximum(np.log(odds), _MIN_WEIGHT)

    def _correct(self, proposals: Proposals, truth: Array, panel_size: float) -> Array:
        slots, start = proposals.slots, self._start(proposals)
        shared, weight = _shared(proposals, start), slots.spread(slots.sums(truth))
        spread = np.repeat(
            _PRIOR_SCALES / np.sqrt([1, 1, 1, panel_size]), [1, 1, 1, len(self.weights)]
        )

        def loss(theta: Array) -> tuple[float, Array]:
            scores = start + shared @ theta[:3] + proposals.weigh(theta[3:])
            log_p = slots.log_softmax(scores)
            error = np.exp(log_p) * weight - truth
            slope = np.append(error @ shared, proposals.collect(error))
            return -float(truth @ log_p), slope

        proba = np.exp(slots.log_softmax(start))
        mass = weight * proba * (1 - proba)
        curvature = np.append(mass @ shared**2, proposals.collect(mass))
        return minimize_with_prior(loss, spread, curvature)


def _shared(proposals: Proposals, start: Array) -> Array:
    """The features of the correction that belong to no member."""
    log_votes = np.log(np.maximum(proposals.counts, 1))
    return np.column_stack([start, proposals.is_answer, log_votes])
