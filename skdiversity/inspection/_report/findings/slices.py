"""The slices of X in which the loss gathers.

A slice is one or two conditions on columns. Slices are sought on half of the units, by
a beam search over binned columns, and tested and measured on the other half. Both steps
cap the losses, since a few huge ones would leave a test of means without power.
"""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context, Decimal
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse, special

from ...._data.columns.features import Feature
from ...._data.columns.table import FeatureTable
from ...._losses.estimate import Units
from ...._utils.validation import Array
from .shared import some_rows
from .types import Condition, Slice

MAX_SLICES = 3
#: A table with more columns that could make a slice is not searched.
MAX_COLUMNS = 2000
_BINS, _MAX_LEVELS, _BEAM = 64, 8, 6
_GAP, _RARE = _BINS - 1, _BINS - 2
_MIN_ROWS, _LEAST_SHARE = 15, 0.005
#: With many samples, even an excess that is too slight to act on would pass the test.
_LEAST_RATIO = 1.25


class _Cut(NamedTuple):
    """A condition on a binned column."""

    column: int
    op: Literal["<=", ">", "in", "is missing"]
    #: A mask of the bins that meet it.
    bins: Array
    #: The logarithm of the number of conditions like it, of which it was the best.
    cost: float


class _Plan(NamedTuple):
    score: float
    cuts: tuple[_Cut, ...]


@dataclass
class _Binned:
    """The columns on the rows of the search, with a bin for each value."""

    positions: list[int]
    codes: Array
    #: For each column, the upper end of each bin, or its category.
    values: list[Any]
    is_category: Array

    @classmethod
    def of(cls, table: FeatureTable, positions: list[int], rows: Array) -> "_Binned":
        codes = np.empty((len(positions), len(rows)), np.uint8)
        values, is_category = [], np.zeros(len(positions), bool)
        for i, position in enumerate(positions):
            feature = Feature.of(table.column(position)).take(rows)
            is_category[i] = feature.kind == "category"
            codes[i], ends = (_by_level if is_category[i] else _by_rank)(feature)
            codes[i, feature.gaps] = _GAP
            values.append(ends)
        return cls(positions, codes, values, is_category)

    def meets(self, cuts: tuple[_Cut, ...]) -> Array:
        return np.logical_and.reduce([cut.bins[self.codes[cut.column]] for cut in cuts])


def _by_level(feature: Feature) -> tuple[Array, list[Any]]:
    levels = feature.levels(_RARE)
    code = {level: i for i, level in enumerate(levels)}
    return np.array([code.get(v, _RARE) for v in feature.values.tolist()]), levels


def _by_rank(feature: Feature) -> tuple[Array, Array]:
    ordered = np.sort(feature.values[~feature.gaps])
    ends = ordered[np.r_[ordered[1:] != ordered[:-1], True][: len(ordered)]]
    if len(ends) > _GAP:
        ends = np.unique(ordered[np.arange(1, _BINS) * len(ordered) // _GAP - 1])
    return np.searchsorted(ends, feature.values), ends


class _Search:
    """Scores a slice by the likelihood ratio of two mean losses against one.

    The losses are scaled to [0, 1] and read as shares of an event, which suits their
    skew better than a normal law. Each condition pays for the choice that it took.
    """

    def __init__(self, binned: _Binned, losses: Array, weight: Array, free: Array):
        self.binned, self.rows = binned, np.flatnonzero(free)
        self.weight = weight / weight[free].mean()
        self.is_weighted = bool(np.ptp(weight))
        self.terms = self.weight * losses
        self.size, self.total = len(self.rows), self.terms[free].sum()
        mean = self.total / self.size
        spread = np.mean((self.weight * (losses - mean))[free] ** 2)
        self.dispersion = spread / (mean * (1 - mean))
        self.fewest = max(_MIN_ROWS, _LEAST_SHARE * len(losses))

    def _gain(self, count: Array, weight: Array, total: Array) -> Array:
        def likelihood(total: Any, weight: Any) -> Any:
            weight = np.maximum(weight, 1e-12)
            mean = np.clip(total / weight, 1e-12, 1 - 1e-12)
            return total * np.log(mean) + (weight - total) * np.log1p(-mean)

        gain = likelihood(total, weight) - likelihood(self.total, self.size)
        gain += likelihood(self.total - total, self.size - weight)
        is_worse = total * self.size > self.total * weight
        valid = is_worse & (count >= self.fewest) & (count <= self.size - self.fewest)
        return np.where(valid, gain / self.dispersion, -np.inf)

    def _histograms(self, rows: Array) -> Array:
        """The count, the weight and the loss in each bin of each column."""
        sums = np.empty((3, len(self.binned.codes), _BINS))
        weight, terms = self.weight[rows], self.terms[rows]
        for column, codes in enumerate(self.binned.codes):
            bins = codes.take(rows).astype(np.intp)
            sums[:2, column] = np.bincount(bins, minlength=_BINS)
            if self.is_weighted:
                sums[1, column] = np.bincount(bins, weight, _BINS)
            sums[2, column] = np.bincount(bins, terms, _BINS)
        return sums

    def extensions(self, cuts: tuple[_Cut, ...], most: int) -> list[_Plan]:
        """The best slices with one more condition, each of another column or kind."""
        rows = self.rows[self.binned.meets(cuts)[self.rows]] if cuts else self.rows
        sums, is_category = self._histograms(rows), self.binned.is_category
        n_columns, everything = len(is_category), np.arange(_BINS)
        occupied = sums[0, :, :_GAP] > 0
        n_levels = np.maximum(occupied.sum(axis=1, keepdims=True), 1)

        # Categories join in the order of their mean loss, shrunk toward the common one.
        means = (sums[2] + 5 * self.total / self.size) / (sums[1] + 5)
        ranking = np.argsort(np.where(sums[0] > 0, -means, 0)[:, :_RARE], kind="stable")
        ranking = ranking[:, :_MAX_LEVELS]
        sizes = np.minimum(np.arange(1, _MAX_LEVELS + 1), n_levels)
        below = np.cumsum(sums[:, :, :_GAP], axis=2)
        of_threshold = np.log(2 * n_levels) / 2
        can_cut = occupied & ~is_category[:, None]
        kinds: list[tuple[Any, Array, Any, Array]] = [
            ("<=", below, of_threshold, can_cut),
            (">", below[:, :, -1:] - below, of_threshold, can_cut),
            (
                "in",
                np.cumsum(np.take_along_axis(sums, ranking[None], axis=2), axis=2),
                np.log(special.comb(n_levels, sizes)),
                is_category[:, None] & (np.take_along_axis(sums[0], ranking, 1) > 0),
            ),
            ("is missing", sums[:, :, _GAP:], 0.0, np.ones((n_columns, 1), bool)),
        ]
        plans, paid = [], sum(cut.cost for cut in cuts)
        for op, parts, choice, allowed in kinds:
            costs = np.broadcast_to(choice + np.log(n_columns) + 1, allowed.shape)
            scores = np.full(allowed.shape, -np.inf)
            scores[allowed] = self._gain(*parts[:, allowed]) - costs[allowed] - paid
            for column in np.argsort(-scores.max(axis=1), kind="stable")[:most]:
                end = scores[column].argmax()
                if scores[column, end] == -np.inf:
                    break
                bins = {
                    "<=": everything <= end,
                    ">": (everything > end) & (everything < _GAP),
                    "in": np.isin(everything, ranking[column, : end + 1]),
                    "is missing": everything == _GAP,
                }[op]
                cut = _Cut(column, op, bins, costs[column, end])
                plans.append(_Plan(scores[column, end], (*cuts, cut)))
        return _best(plans)[:most]

    def best(self) -> _Plan | None:
        singles = self.extensions((), _BEAM)
        pairs = [plan for one in singles for plan in self.extensions(one.cuts, 1)]
        # The first condition was chosen alone, so each is chosen again given the other.
        for plan in _best(pairs)[:2]:
            for _ in range(4):
                again = self.extensions(plan.cuts[1:], 1)
                if not again or again[0].score <= plan.score + 1e-9:
                    break
                pairs.append(plan := again[0])
        return next((plan for plan in _best(singles + pairs) if plan.score > 0), None)


def _best(plans: list[_Plan]) -> list[_Plan]:
    return sorted(plans, key=lambda plan: -plan.score)


def _plain(value: Any) -> Any:
    """A value as a type that JSON takes."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)


def _round_threshold(end: Any, values: Array) -> float | int:
    """The number with the fewest digits that divides the `values` almost as `end`."""
    if abs(end) < 1000 and not (values % 1).any():
        return int(end)
    below = values <= end
    tolerance = 0.01 * min(below.sum(), (values > end).sum())
    exact = Decimal(str(end))
    # A short value is one of the column's own, and is not swapped for a higher one.
    is_short = len(exact.normalize().as_tuple().digits) <= 4
    ways = [ROUND_HALF_EVEN] if is_short else [ROUND_HALF_EVEN, ROUND_CEILING]
    for digits, way in product(range(1, 18), ways):
        rounded = float(Context(digits, way).plus(exact))
        if ((values <= rounded) != below).sum() <= tolerance:
            break
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


def _condition(
    cut: _Cut, others: Array, binned: _Binned, table: FeatureTable, rows: Array
) -> tuple[int, Condition]:
    """A condition in X's own values. `others` masks the rows that meet the other."""
    position, ends, op = binned.positions[cut.column], binned.values[cut.column], cut.op
    value: Any = None
    if op == "in":
        value = sorted((ends[level] for level in np.flatnonzero(cut.bins)), key=str)
    elif op != "is missing":
        end = ends[cut.bins.sum() - 1 if op == "<=" else cut.bins.argmax() - 1]
        feature = Feature.of(table.column(position)).take(rows)
        if feature.kind == "date":
            value = str(np.datetime_as_string(end, unit="auto"))
        elif feature.values.dtype == bool:
            op, value = "in", [False, True] if end else [op == ">"]
        else:
            finite = feature.values[np.isfinite(feature.values)]
            end = np.clip(end, finite.min(initial=0), finite.max(initial=0))
            value = _round_threshold(
                end, feature.values[others & np.isfinite(feature.values)]
            )
    return position, {"column": _plain(table.keys[position]), "op": op, "value": value}


def _meets(feature: Feature, condition: Condition) -> Array:
    op, value, values = condition["op"], condition["value"], feature.values
    if op == "is missing":
        return feature.gaps
    if op == "in":
        levels = set(value)
        return np.array([v in levels for v in values.tolist()])
    if feature.kind == "date":
        value = np.datetime64(value)
    return values <= value if op == "<=" else values > value


def _in_words(condition: Condition, is_named: bool) -> str:
    name = str(condition["column"]) if is_named else f"X[:, {condition['column']}]"
    op, value = condition["op"], condition["value"]
    if op == "is missing":
        return f"{name} is missing"
    if op != "in":
        return f"{name} {op} {value}"
    *first, last = map(repr, value)
    return f"{name} is {', '.join(first)} or {last}" if first else f"{name} is {last}"


def _columns_to_search(table: FeatureTable) -> list[int]:
    """Empty for a kernel, and for a table that is too wide."""
    positions, source = np.arange(len(table.keys)), table.source
    if len(positions) == table.n_rows:
        corner = positions[:20]
        block = np.array([table.column(i).values[corner] for i in corner])
        if block.dtype.kind in "fiu" and np.allclose(block, block.T):
            return []
    if sparse.issparse(source) and len(positions) > MAX_COLUMNS:
        fewest = max(2 * _MIN_ROWS, _LEAST_SHARE * table.n_rows)
        positions = positions[np.diff(source.indptr) >= fewest]
    return positions.tolist() if len(positions) <= MAX_COLUMNS else []


def _capped(losses: Array) -> Array:
    """Scaled to [0, 1], with the greatest twentieth of the positive ones at 1."""
    excess = losses - losses.min()
    return np.minimum(excess / np.quantile(excess[excess > 0], 0.95), 1)


def _holds(units: Units, losses: Array, inside: Array, n_tests: int) -> bool:
    """Whether the mean loss inside exceeds that of the other rows with a weight."""
    sides = units.weighted(inside), units.weighted(~inside)
    if not all(side.are_enough for side in sides):
        return False
    high, low = (side.share @ losses for side in sides)
    share = units.share @ inside
    influence = np.where(inside, (losses - high) / share, (low - losses) / (1 - share))
    return units.linear(high - low, influence).exceeds_zero(n_tests)


def _search(
    table: FeatureTable, positions: list[int], rows: Array, losses: Array, weight: Array
) -> list[list[tuple[int, Condition]]]:
    """Each slice is the best on the rows that the earlier ones leave."""
    binned = _Binned.of(table, positions, rows)
    free, proposals = np.ones(len(rows), bool), []
    for _ in range(MAX_SLICES):
        if free.sum() < 2 * _MIN_ROWS or not np.ptp(losses[free]):
            break
        if (plan := _Search(binned, losses, weight, free).best()) is None:
            break
        cuts = sorted(plan.cuts, key=lambda cut: (cut.column, cut.op == "<="))
        if len(cuts) == 2 and cuts[0][:2] == cuts[1][:2]:  # one bound, stated twice
            cuts = [cuts[0]._replace(bins=cuts[0].bins & cuts[1].bins)]
        free = free & ~binned.meets(plan.cuts)
        conditions = []
        for cut in cuts:
            others = tuple(other for other in cuts if other is not cut)
            among = binned.meets(others) if others else np.ones(len(rows), bool)
            conditions.append(_condition(cut, among, binned, table, rows))
        proposals.append(conditions)
    return proposals


def find_slices(
    X: Any, losses: Array, units: Units, *, rows: Array | None = None, seed: int = 0
) -> list[Slice]:
    """Up to three slices whose excess loss holds on samples that did not suggest them.

    `losses` and `units` are for these `rows` of X, by default all.
    """
    table, known = FeatureTable.of(X), np.isfinite(losses) & (units.share > 0)
    if table is None or known.sum() < 4 * _MIN_ROWS or not np.ptp(losses[known]):
        return []
    rows = np.arange(len(losses)) if rows is None else rows
    if rows.max() >= table.n_rows or not (positions := _columns_to_search(table)):
        return []
    unit = rows if units.unit is None else units.unit
    units = Units.of(known.sum(), units.share[known], unit[known])
    rows, losses, unit = rows[known], losses[known], unit[known]
    capped, rng = _capped(losses), np.random.RandomState(seed)

    ranks = np.unique(unit, return_inverse=True)[1]
    is_tested = (rng.permutation(ranks.max() + 1) % 2 == 1)[ranks]
    sought = np.flatnonzero(~is_tested)
    # A binned cell costs the search little, and small slices need many rows.
    cost = np.clip(len(positions) / 30, 2.5, 25)
    sought = sought[some_rows(Units.of(len(sought)), cost, rng)]
    proposals = _search(
        table, positions, rows[sought], capped[sought], units.share[sought]
    )

    slices: list[Slice] = []
    is_named = table.has_names
    is_new = np.ones(len(rows), bool)
    for proposal in proposals:
        meets = [
            _meets(Feature.of(table.column(i)).take(rows), condition)
            for i, condition in proposal
        ]
        inside = np.logical_and.reduce(meets)
        # A slice may neither lean on the loss of an earlier one, nor mostly repeat it.
        share, unclaimed = units.share @ inside, units.weighted(is_tested & is_new)
        if units.share @ (inside & is_new) < share / 2:
            continue
        if not _holds(unclaimed, capped, inside, len(proposals)):
            continue
        loss, elsewhere = (
            float(units.weighted(is_tested & side).share @ losses)
            for side in (inside, ~inside)
        )
        if loss < _LEAST_RATIO * elsewhere:
            continue
        is_new &= ~inside
        conditions = [condition for _, condition in proposal]
        for condition in conditions:
            if condition["op"] == "in":
                condition["value"] = list(map(_plain, condition["value"]))
        slices.append(
            {
                "rule": " and ".join(_in_words(c, is_named) for c in conditions),
                "conditions": conditions,
                "share": float(share),
                "loss": loss,
                "loss_elsewhere": elsewhere,
            }
        )
    return slices
