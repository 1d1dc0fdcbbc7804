"""Recalibrate probabilities for samples with fewer answers than were usual in fit.

A model that was fitted on nine judges gives each a small weight, and so is
underconfident where only one has answered. The labelled samples are therefore
subsampled to a few numbers of answers. At each number, a conditional logit mixes the
model's log probabilities with the votes and the accuracies of the members that cast
them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._data.answers import SparseAnswers
from ..._utils.validation import Array
from .logit import Slots, fit_few_features, shrunk_accuracy
from .votes import with_unseen_member

_N_SIZES = 4
# Limits on the subsamples, to be divided by the number of answers in each. Single
# answers need the most draws, since each shows only one member.
_MAX_DRAWS, _MAX_SLOTS = 12_000, 50_000
_MIN_DRAWS = 300
# The strength, in answers, of the panel's accuracy as a prior for a member's.
_PANEL_PRIOR = 4.0
# With this many labelled answers from each member, the model hardly overfits.
_MANY_LABELS_PER_MEMBER = 100
# The number of trailing features that do not depend on the fitted model.
_N_VOTE_FEATURES = 4
_GOLDEN_RATIO = 0.6180339887

#: From some answers and the evidence of each, to their slots and the slots' features.
#: The first is the model's log probability, and the last are the `vote_features`.
Features = Callable[[SparseAnswers, Array], tuple[Slots, Array]]
#: From some answers and the positions of their sources, each slot's share of the truth.
Truth = Callable[[SparseAnswers, Array], Array]


def vote_features(slot: Array, n_slots: int, evidence: Array, weights: Array) -> Array:
    """Features of the votes for each slot. `weights` are the model's, per answer."""
    counts, total, weight = (
        np.bincount(slot, each, n_slots) for each in (None, evidence, weights)
    )
    mean = total / np.maximum(counts, 1)
    return np.column_stack([weight, counts > 0, counts, total, mean])


def _has_many_labels(labelled: Array) -> bool:
    """Whether a typical answer is by a member with many labelled answers."""
    return bool(labelled @ labelled >= _MANY_LABELS_PER_MEMBER * labelled.sum())


def _draws(
    answers: SparseAnswers, weight: Array, rows: Array, most: int
) -> list[Array]:
    """Draw the `rows`, `first` and `skip` of `_subsample_answers`, and weights."""
    sizes = answers.sizes[rows]
    if sizes.sum() <= most:
        source = np.repeat(rows, sizes)
        first = answers.positions(rows) - answers.starts[source]
        return [source, first, 0 * first, weight[source] / answers.sizes[source]]
    below, turns = np.cumsum(weight[rows]), np.arange(most)
    source = rows[np.searchsorted(below, (turns + 0.5) / most * below[-1])]
    first = (turns * _GOLDEN_RATIO % 1 * answers.sizes[source]).astype(int)
    skip = (turns * np.sqrt(2) % 1 * (answers.sizes[source] - 1)).astype(int)
    return [source, first, skip, np.full(most, below[-1] / most)]


def _subsample_answers(
    answers: SparseAnswers,
    turn: Array,
    rows: Array,
    first: Array,
    skip: Array,
    size: int,
) -> Array:
    """The positions of `size` answers in each of `rows`.

    A row's answers are arranged in a circle, sorted by their member's `turn`. The
    answer at `first` is taken, the next `skip` are passed over, and the rest are taken
    in order.
    """
    distinct, copy_of = np.unique(rows, return_inverse=True)
    positions, sizes = answers.positions(distinct), answers.sizes[distinct]
    keys = answers.rows[positions] + turn[answers.members[positions]]
    in_turn, starts = positions[np.argsort(keys)], np.cumsum(sizes) - sizes
    around = sizes[copy_of, None]
    steps = 1 + (skip[:, None] + np.arange(size - 1)) % np.maximum(around - 1, 1)
    offsets = np.column_stack([first, (first[:, None] + steps) % around])
    return in_turn[starts[copy_of, None] + offsets].ravel()


@dataclass(frozen=True)
class FewerAnswers:
    """The coefficients of the recalibration, at each of several numbers of answers."""

    #: The last is the usual number in fit, at which the factors are 0.
    sizes: Array
    factors: Array
    #: The log odds of each member's accuracy.
    evidence: Array

    @classmethod
    def fit(
        cls,
        answers: SparseAnswers,
        weight: Array,
        right: Array,
        usual_size: int,
        ease: Array,
        width: int,
        features_of: Features,
        truth_of: Truth,
    ) -> "FewerAnswers | None":
        """Fit on labelled rows, given the probability that each answer is `right`.

        If there are many rows, they are sampled evenly in the order of their `ease`, so
        that neither the row order nor the labels' spelling matters. A row has about
        `width` slots.
        """
        sizes = np.unique(np.geomspace(1, max(usual_size, 1), _N_SIZES + 1).round())
        if len(sizes) < 2 or not len(answers.rows):
            return None
        members, cast = answers.members, weight[answers.rows]
        hits, total = (
            np.bincount(members, part, answers.n_members)
            for part in (cast * right, cast)
        )
        accuracy = shrunk_accuracy(hits, total, _PANEL_PRIOR)
        hits, misses = np.array([accuracy, 1 - accuracy]) * (total + _PANEL_PRIOR)
        evidence = np.log(hits / misses)
        ranks = np.argsort(np.argsort(evidence.round(9), kind="stable"))
        turn, by_ease = ranks * _GOLDEN_RATIO % 1, np.argsort(ease, kind="stable")
        factors = []
        for size in sizes[:-1].astype(int):
            rows = by_ease[answers.sizes[by_ease] >= size]
            if not len(rows):
                break
            most = max(min(_MAX_DRAWS, _MAX_SLOTS // width) // size, _MIN_DRAWS)
            source, first, skip, share = _draws(answers, weight, rows, most)
            kept = _subsample_answers(answers, turn, source, first, skip, size)
            new_rows = np.repeat(np.arange(len(source), dtype=np.int32), size)
            who, codes = members[kept], answers.codes[kept]
            thinned = SparseAnswers(
                new_rows, who, codes, len(source), answers.n_members
            )
            # Leave each answer out of the accuracy of the member that gave it.
            unit = np.minimum(cast[kept], 1)
            others = np.log(
                (hits[who] - unit * right[kept])
                / (misses[who] - unit * (1 - right[kept]))
            )
            slots, features = features_of(thinned, others)
            truth = truth_of(thinned, kept) * slots.spread(share)
            start = features[:, 0].copy()
            if not _has_many_labels(total):  # the model has seen these very answers
                features[:, :-_N_VOTE_FEATURES] = 0
            factors.append(fit_few_features(slots, start, features, truth))
        sizes = np.append(sizes[: len(factors)], sizes[-1])
        return cls(sizes, np.array([*factors, 0 * factors[0]]), evidence)

    def applies(self, answers: SparseAnswers) -> Array:
        """A mask of the rows with fewer answers than usual."""
        return answers.sizes < self.sizes[-1]

    def log_proba(self, answers: SparseAnswers, features_of: Features) -> Array:
        evidence = with_unseen_member(self.evidence, answers)[answers.members]
        slots, features = features_of(answers, evidence)
        at, known = np.log(np.maximum(answers.sizes, 1)), np.log(self.sizes)
        factors = np.column_stack([np.interp(at, known, f) for f in self.factors.T])
        change = np.einsum("sf,sf->s", features, slots.spread(factors))
        return slots.log_softmax(features[:, 0] + change)


def usual_size(answers: SparseAnswers, weight: Array, known: Array) -> int:
    """The number of answers below which a row is recalibrated.

    It is the median if each member has many labelled answers, by the weights in
    `known`. Otherwise it is the 5% quantile: the model then fits the labelled rows too
    well to show its miscalibration, so typical rows are left unchanged.
    """
    labelled = np.bincount(answers.members, known[answers.rows])
    below = np.cumsum(np.bincount(answers.sizes, weight * (answers.sizes > 0)))
    share = 0.5 if _has_many_labels(labelled) else 0.05
    return int(np.searchsorted(below, below[-1] * share * (1 - 1e-9)))
