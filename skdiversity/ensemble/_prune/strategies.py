"""The three strategies that choose members."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np

from ..._data.predictions import Predictions
from ..._losses.ties import even_guess, top_classes
from ..._utils.arrays import encode, row_blocks
from ..._utils.cells import cell_ids
from ..._utils.validation import Array, check_choice, check_integer
from ...metrics._evaluation import Evaluation
from ...metrics._registry import Measure, get_measure
from .._linkage import Linkage

_STRATEGIES = ("greedy", "reduced_error", "cluster")
_MAX_AUTO_MEMBERS = 100
_TIE = 1e-9
#: How steeply "greedy" prefers accuracy to distance; benchmarks/pruning.py tries it.
_STEEPNESS = 7
#: A member is selected last if it has fewer answers than this, and under half as many
#: as some other member.
_FEW_ANSWERS = 20
#: The weight of a sample that a member was not asked. It counts as a guess, so that of
#: two equally accurate members the one with more answers wins.
_UNASKED_WEIGHT = 0.1


def check_selection(selector: Any, n_available: int | None = None) -> Measure:
    """Check `n_members`, `measure` and `strategy`; return the measure."""
    check_choice("strategy", selector.strategy, _STRATEGIES)
    if isinstance(selector.n_members, str):
        check_choice("n_members, if not a number,", selector.n_members, ("auto", "all"))
    else:
        check_integer("n_members", selector.n_members, 1, n_available or np.inf)
    measure = get_measure(selector.measure)
    measure.function(pairwise=True)
    return measure


def distances(matrix: Array, greater_is_diverse: bool) -> Array:
    """Convert a pairwise measure to distances in [0, 1], with 0 on the diagonal."""
    diversity = matrix if greater_is_diverse else -matrix
    finite = np.isfinite(diversity)
    if not finite.any():
        return 1 - np.eye(len(matrix))
    low, high = diversity[finite].min(), diversity[finite].max()
    diversity = np.clip(diversity, low - (high - low), high)
    diagonal = np.diag(diversity)
    distance = np.maximum(diversity - (diagonal + diagonal[:, None]) / 2, 0)
    distance /= np.nanmax(distance, initial=0) or 1
    # An undefined pair shows no dependence.
    distance = np.nan_to_num(distance, nan=1)
    np.fill_diagonal(distance, 0)
    return distance


class _Candidates:
    """The members' predictions and error rates on the validation samples."""

    def __init__(self, table: Predictions, member_weights: Array | None) -> None:
        assert table.labels is not None
        n_samples, size = table.y_pred.shape[:2]
        self.classes = np.arange(len(table.labels))
        self.weight = np.ones(n_samples) if table.weight is None else table.weight
        # Treat the weights as sample counts, scaled up to a mean of at least 1.
        self.weight = self.weight / min(self.weight.mean(), 1)
        self.vote_weights = np.ones(size) if member_weights is None else member_weights
        self.vote_weights = self.vote_weights / (self.vote_weights.max() or 1)
        self.truth = encode(table.targets()[:, 0], table.labels)
        self.proba = table.y_pred if table.y_pred.ndim == 3 else None
        self.codes = table.encode_answers(table.labels)
        #: An id that is shared by members with identical predictions.
        self.kinds = cell_ids(self.codes.T, len(self.classes) + 1)

        asked = np.ones((n_samples, size), bool) if table.asked is None else table.asked
        counts = asked.sum(axis=0)
        self.has_few_answers = counts < min(_FEW_ANSWERS, counts.max() / 2)
        wrong = asked & (self.codes != self.truth[:, None])
        guesses = _UNASKED_WEIGHT * (self.weight @ ~asked)
        seen = self.weight @ asked + guesses
        missed = self.weight @ wrong + guesses * (1 - 1 / len(self.classes))
        self.errors = missed / seen
        # A sample that is hard for all members adds no noise to their differences.
        apart = asked * (wrong - (wrong.sum(axis=1) / asked.sum(axis=1))[:, None])
        self.noise = self.weight @ apart**2 / seen**2

    def votes(self, members: Array, rows: Array | slice = slice(None)) -> Array:
        """Each member's contribution to the vote, as (classes, samples, members)."""
        if self.proba is None:
            shares = self.codes[rows][:, members] == self.classes[:, None, None]
        else:
            shares = self.proba[rows][:, members].transpose(2, 0, 1)
        return shares * self.vote_weights[members]

    def hits(self, totals: Array, rows: Array | slice = slice(None)) -> Array:
        """The weight of the `rows` that each vote gets right, over the total weight."""
        guess = even_guess(top_classes(totals, axis=0), axis=0)
        hit = np.einsum("csm,cs->sm", guess, self.truth[rows] == self.classes[:, None])
        return self.weight[rows] @ hit / self.weight.sum()

    def accuracy_with(self, total: Array, members: Array, rows: Array) -> Array:
        """Compute `hits` with each of `members` added in turn to the vote `total`."""
        total = total[:, rows]
        if self.proba is not None:
            return self.hits(total[:, :, None] + self.votes(members, rows), rows)
        # A label raises one class, which then leads, joins the leaders, or trails.
        behind = np.vstack([total.max(axis=0) - total, np.full(len(rows), np.inf)]).T
        codes, truth = self.codes[rows][:, members], self.truth[rows, None]
        lag = np.take_along_axis(behind, codes, axis=1)
        leads = self.vote_weights[members] - lag > _TIE
        joins = (self.vote_weights[members] - lag >= -_TIE) & (lag > _TIE)
        truth_leads = np.take_along_axis(behind, truth, axis=1) <= _TIE
        n_leaders = np.sum(behind <= _TIE, axis=1, keepdims=True)
        is_right = (codes == truth) & (truth < len(total))
        shared = (truth_leads | (joins & is_right)) / (n_leaders + joins)
        return self.weight[rows] @ np.where(leads, is_right, shared) / self.weight.sum()

    def remaining(self, chosen: list[int]) -> Array:
        """The members to choose from next. Copies and rarely asked ones come last."""
        rank = 2 * self.has_few_answers + np.isin(self.kinds, self.kinds[chosen])
        rank[chosen] = 4
        return np.flatnonzero(rank == rank.min())


def _log_quality(candidates: _Candidates) -> Array:
    """Each member's log quality: 0 for the best, and lower the more it lags."""
    errors, noise = (
        candidates.errors[~candidates.has_few_answers],
        candidates.noise[~candidates.has_few_answers],
    )
    # The share of the members' differences that is not sampling noise. In a forest
    # it is next to nothing.
    real = max(1 - noise.mean() / (errors.var() or 1), 0.05)
    one_error, least = 1 / candidates.weight.sum(), errors.min()
    spread = np.sqrt((least + one_error) * max(1 - least, one_error))
    return -_STEEPNESS * real * (candidates.errors - least) / spread


def _greedy(candidates: _Candidates, distance: Array) -> Iterator[int]:
    """Yield members by their quality times the distance to the nearest chosen one."""
    quality = _log_quality(candidates)
    chosen: list[int] = []
    nearest = np.ones(len(quality))
    for _ in quality:
        left = candidates.remaining(chosen)
        merit = np.round(quality + np.log(np.maximum(nearest, 1e-12)), 9)
        chosen.append(int(left[np.argmax(merit[left])]))
        nearest = np.minimum(nearest, distance[chosen[-1]])
        yield chosen[-1]


def _reduced_error(candidates: _Candidates) -> Iterator[int]:
    chosen: list[int] = []
    is_truth = candidates.truth == candidates.classes[:, None]
    total = np.zeros(is_truth.shape)
    for _ in candidates.errors:
        left = candidates.remaining(chosen)
        # One more member can turn only the samples where the vote is close.
        lead = (total * is_truth).max(axis=0) - (total * ~is_truth).max(axis=0)
        close = np.flatnonzero(np.abs(lead) <= 1 + _TIE)
        width = len(left) * (1 if candidates.proba is None else len(total))
        hits = np.zeros(len(left))
        for block in row_blocks(len(close), width):
            hits += candidates.accuracy_with(total, left, close[block])
        best = left[np.lexsort((candidates.errors[left], -hits.round(12)))[:1]]
        total += candidates.votes(best)[:, :, 0]
        chosen.append(int(best[0]))
        yield chosen[-1]


def _clusters(candidates: _Candidates, distance: Array) -> Iterator[int]:
    order = Linkage.of(distance, candidates.errors + candidates.has_few_answers).order
    return iter(
        order[np.argsort(candidates.has_few_answers[order], kind="stable")].tolist()
    )


def select(
    selector: Any,
    table: Predictions,
    member_weights: Array | None = None,
    measured: Predictions | None = None,
) -> Array:
    """The positions of the chosen members, in increasing order.

    `table` holds the labels or probabilities that are combined, and their classes.
    The distances come from `measured`, if that is another response.
    """
    size = len(table.names)
    measure = check_selection(selector, size)
    if selector.n_members == "all":
        return np.arange(size)
    candidates = _Candidates(table, member_weights)
    if selector.strategy == "reduced_error":
        order = _reduced_error(candidates)
    else:
        # Without normalising, accurate clones would look independent.
        evaluation = Evaluation(measured or table, {"normalize": "entropy"})
        matrix = evaluation.matrix(measure, warn=False)
        distance = distances(matrix, measure.greater_is_diverse)
        if measure.input != "probabilities":
            distance[candidates.kinds[:, None] == candidates.kinds] = 0
        strategy = _greedy if selector.strategy == "greedy" else _clusters
        order = strategy(candidates, distance)
    if selector.n_members != "auto":
        return np.sort(list(islice(order, selector.n_members)))

    # Copies would only add weight, and fewer than three members cannot outvote one.
    n_distinct = len(set(candidates.kinds[~candidates.has_few_answers]))
    chosen = np.array(list(islice(order, max(2, min(n_distinct, _MAX_AUTO_MEMBERS)))))
    totals = accumulate(map(candidates.votes, chosen[:, None]))
    hits = [candidates.hits(total).round(12) for total in totals]
    fewest = min(3, len(chosen))
    return np.sort(chosen[: fewest + int(np.argmax(hits[fewest - 1 :]))])
