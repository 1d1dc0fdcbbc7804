"""The three strategies that choose members."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np

from .._arrays import encode
from .._validation import Array, check_choice, check_integer
from ..members import MemberOutputs
from ..metrics._counts import cell_ids
from ..metrics._evaluation import Evaluation
from ..metrics._predictions import check_predictions
from ..metrics._registry import Measure, get_measure
from ._linkage import Linkage

STRATEGIES = ("greedy", "reduced_error", "cluster")
_AUTO_MOST = 100


def check_selection(selector: Any, n_available: int | None = None) -> Measure:
    """Check `n_members`, `measure` and `strategy`; return the measure."""
    check_choice("strategy", selector.strategy, STRATEGIES)
    if isinstance(selector.n_members, str):
        check_choice("n_members, if not a number,", selector.n_members, ("auto", "all"))
    else:
        check_integer("n_members", selector.n_members, 1, n_available or np.inf)
    measure = get_measure(selector.measure)
    measure.function(pairwise=True)
    return measure


def distances(matrix: Array, greater_is_diverse: bool) -> Array:
    """How much more diverse each pair is than a member and itself, from 0 to 1."""
    diversity = matrix if greater_is_diverse else -matrix
    finite = np.isfinite(diversity)
    if not finite.any():
        return 1 - np.eye(len(matrix))
    low, high = diversity[finite].min(), diversity[finite].max()
    diversity = np.clip(diversity, low - (high - low), high)
    own = np.diag(diversity)
    distance = np.maximum(diversity - (own + own[:, None]) / 2, 0)
    distance /= np.nanmax(distance, initial=0) or 1
    # An undefined pair shows no dependence.
    distance = np.nan_to_num(distance, nan=1)
    np.fill_diagonal(distance, 0)
    return distance


class _Candidates:
    """The members on the validation samples."""

    def __init__(self, outputs: MemberOutputs, weight: Array | None) -> None:
        assert outputs.classes is not None
        self.rule, self.n_classes = outputs._rule, len(outputs.classes)
        given = check_predictions(outputs.y_true, outputs.y_pred, None, outputs.classes)
        self.weight = np.ones(len(outputs.y_pred)) if weight is None else weight
        targets, answers = given.targets(), given.answers()
        self.truth = encode(targets, outputs.classes)
        codes = encode(answers, outputs.classes)
        self.errors = self.weight @ (answers != targets) / self.weight.sum()
        #: Equal for members that always say the same.
        self.kinds = cell_ids(codes[self.weight > 0].T, self.n_classes + 1)

    def total(self, member: int) -> Array:
        return self.rule.total(np.array([member]))[:, : self.n_classes]

    def error(self, total: Array) -> float:
        """A tie counts as a guess, so that the order of the classes does not matter."""
        top = total >= total.max(axis=1, keepdims=True) - 1e-9
        hit = top & (self.truth == np.arange(self.n_classes))
        return round(
            1 - np.average(hit.any(axis=1) / top.sum(axis=1), weights=self.weight), 12
        )

    def remaining(self, chosen: list[int]) -> Array:
        """The members left; copies of chosen ones only once nothing else is."""
        fresh = np.flatnonzero(~np.isin(self.kinds, self.kinds[chosen]))
        return fresh if len(fresh) else np.setdiff1d(np.arange(len(self.kinds)), chosen)


def _greedy(pool: _Candidates, distance: Array) -> Iterator[int]:
    """Relative accuracy times the distance to the nearest member already chosen."""
    one_error = 1 / max(pool.weight.sum(), 1)
    quality = (pool.errors.min() + one_error) / (pool.errors + one_error)
    chosen: list[int] = []
    nearest = np.ones(len(quality))
    for _ in quality:
        left = pool.remaining(chosen)
        chosen.append(int(left[np.argmax(np.round(quality * nearest, 12)[left])]))
        nearest = np.minimum(nearest, distance[chosen[-1]])
        yield chosen[-1]


def _reduced_error(pool: _Candidates) -> Iterator[int]:
    chosen: list[int] = []
    total = np.zeros((len(pool.weight), pool.n_classes))
    for _ in pool.errors:
        left = pool.remaining(chosen)
        errors = [pool.error(total + pool.total(member)) for member in left]
        chosen.append(int(left[np.lexsort((pool.errors[left], errors))[0]]))
        total += pool.total(chosen[-1])
        yield chosen[-1]


def select(
    selector: Any,
    outputs: MemberOutputs,
    weight: Array | None,
    measured: MemberOutputs | None = None,
) -> Array:
    """The positions of the chosen members, in increasing order.

    The distances come from `measured`, if that is another response than `outputs`.
    """
    size = len(outputs.names)
    measure = check_selection(selector, size)
    if selector.n_members == "all":
        return np.arange(size)
    pool = _Candidates(outputs, weight)
    if selector.strategy == "reduced_error":
        order = _reduced_error(pool)
    else:
        measured = measured or outputs
        given = check_predictions(
            measured.y_true, measured.y_pred, weight, measured.classes
        )
        # Without normalising, accurate clones would look independent.
        matrix = Evaluation(given, {"normalize": "entropy"}).matrix(measure, warn=False)
        distance = distances(matrix, measure.greater_is_diverse)
        if measure.input != "probabilities":
            distance[pool.kinds[:, None] == pool.kinds] = 0
        if selector.strategy == "greedy":
            order = _greedy(pool, distance)
        else:
            order = iter(Linkage.of(distance, pool.errors).order.tolist())
    if selector.n_members != "auto":
        return np.sort(list(islice(order, selector.n_members)))

    # Copies would only add weight, and fewer than three members cannot outvote one.
    n_kinds = len(set(pool.kinds))
    chosen = list(islice(order, max(2, min(n_kinds, _AUTO_MOST))))
    totals = accumulate(map(pool.total, chosen))
    errors = [pool.error(total) for total in totals]
    fewest = min(3, len(chosen))
    return np.sort(chosen[: fewest + int(np.argmin(errors[fewest - 1 :]))])
