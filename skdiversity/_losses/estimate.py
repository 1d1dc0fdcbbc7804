"""Values with 95% intervals, on samples that may have weights and come in groups."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Literal, TypedDict

import numpy as np
from scipy import special

from .._utils.validation import Array

LEVEL = 0.05
MIN_UNITS = 10

#: A reason why an interval is withheld or widened.
Doubt = Literal[
    "few units",
    "few rows for a fit",
    "few errors",
    "rare class",
    "outlier",
    "heavy tails",
    "unstable score",
]


class _Doubted(TypedDict, total=False):
    #: Present only if there are doubts. A report moves them to its notes.
    doubts: list[Doubt]


class Interval(_Doubted):
    """An estimate as plain floats, with None for what is not known."""

    value: float | None
    low: float | None
    high: float | None


def interval(
    value: float,
    low: float = np.nan,
    high: float = np.nan,
    doubts: Iterable[Doubt] = (),
) -> Interval:
    """Build an `Interval`. If either end is not finite, both are None."""
    known = np.isfinite([value, low, high]).all()
    result: Interval = {
        "value": float(value) if np.isfinite(value) else None,
        "low": float(low) if known else None,
        "high": float(high) if known else None,
    }
    if doubts := list(doubts):
        result["doubts"] = doubts
    return result


def as_numbers(estimate: Interval) -> Array:
    """The value and the two ends, with NaN for what is not known."""
    return np.array([estimate["value"], estimate["low"], estimate["high"]], dtype=float)


def _total(arrays: Iterable[Array]) -> Array:
    return reduce(np.add, arrays)


def effective_count(weight: Array) -> float:
    """Kish's effective sample size of these weights."""
    squares = weight @ weight
    return float(weight.sum() ** 2 / squares) if squares else 0.0


@dataclass
class Units:
    """The rows of a test set, and the independent units that they make up."""

    #: Each row's share of the weight.
    share: Array
    #: Each row's unit, counted from 0; None where each row is its own.
    unit: Array | None = None

    @classmethod
    def of(
        cls, n_rows: int, weight: Array | None = None, groups: Array | None = None
    ) -> "Units":
        weight = np.ones(n_rows) if weight is None else weight
        return cls(weight / weight.sum(), groups)

    def weighted(self, factor: Array | None) -> "Units":
        """The same units with other weights; a mask keeps some of the rows."""
        if factor is None:
            return self
        if factor.dtype == bool and 20 * np.count_nonzero(factor) < len(factor):
            return FewUnits(self, np.flatnonzero(factor))
        share = self.share * factor
        return Units(share / (share.sum() or 1), self.unit)

    def take(self, rows: Array) -> "Units":
        unit = None if self.unit is None else self.unit[rows]
        return Units(self.share[rows] / self.share[rows].sum(), unit)

    def sums(self, values: Array) -> Array:
        """The sum of the values over each unit's rows."""
        return values if self.unit is None else np.bincount(self.unit, values)

    @cached_property
    def unit_share(self) -> Array:
        return self.sums(self.share)

    @cached_property
    def count(self) -> float:
        return effective_count(self.unit_share)

    @property
    def are_enough(self) -> bool:
        """Whether there are enough units for an interval."""
        return self.count >= MIN_UNITS - 1e-6

    def linear(self, value: Any, influence: Array, is_mean: bool = False) -> "Estimate":
        """The estimate of a statistic, from each row's `influence` on it."""
        row_deviations = self.share * (influence - self.share @ influence)
        deviations, rows_per_unit = self.sums(row_deviations), 1.0
        if self.unit is not None and row_deviations.any():
            # Kish's design effect gives the number of independent rows that a unit is
            # worth.
            rows = effective_count(self.share) / self.count
            alike = deviations @ deviations / (row_deviations @ row_deviations)
            rows_per_unit = max(1, rows / max(alike, 1))
        return Estimate(
            float(value),
            deviations.astype(np.float32),
            self,
            rows_per_unit=rows_per_unit,
            is_mean=is_mean,
        )

    def mean(self, terms: Array) -> "Estimate":
        value = self.share @ terms if self.count else np.nan
        return self.linear(value, terms, is_mean=True)

    def rate(self, terms: Array) -> "Estimate":
        """The mean of terms from 0 to 1, such as errors."""
        step = 1 / max(self.count, 1)
        return self.mean(terms).within(0, 1, unseen=(step, step))

    def unbounded(self, terms: Array) -> "Estimate":
        """The mean of terms from 0 up, such as squared errors."""
        mean = self.mean(terms)
        # Squares of float32 overflow at scales that prices reach.
        deviations = self.sums(self.share * (terms - mean.value))
        return replace(mean, deviations=deviations, bounds=(0, np.inf), has_tails=True)


class FewUnits(Units):
    """Sparse `Units`, for when few rows have any weight.

    Each worker of a crowd has such units, for the items that they answered.
    """

    def __init__(self, whole: Units, rows: Array) -> None:
        self.unit, self._size, self._rows = whole.unit, len(whole.share), rows
        self._share = whole.share[rows] / (whole.share[rows].sum() or 1)

    @property
    def share(self) -> Array:  # type: ignore[override]
        share = np.zeros(self._size)
        share[self._rows] = self._share
        return share

    @property
    def unit_share(self) -> Array:
        return self.sums(self.share)


@dataclass
class Estimate:
    """A value, and each unit's influence on it."""

    value: float
    deviations: Array
    units: Units
    bounds: tuple[float, float] = (-np.inf, np.inf)
    #: How far down and up one more unit of an unobserved kind could move the value.
    #: This keeps the interval from being too narrow when there are few events or none.
    unseen: tuple[float, float] = (0, 0)
    #: How far the interval is extended down and up to allow for the method's bias.
    bias: tuple[float, float] = (0, 0)
    #: Variance that does not come from the samples.
    noise: float = 0
    has_tails: bool = False
    doubt: Doubt | None = None
    #: How many independent rows a unit is worth.
    rows_per_unit: float = 1
    #: Whether the value is a plain mean of the rows' terms, as an error rate is.
    is_mean: bool = False

    def within(
        self, low: float, high: float, unseen: tuple[float, float]
    ) -> "Estimate":
        """A copy with bounds on its value, and with the allowance `unseen`."""
        down, up = (step / self.rows_per_unit for step in unseen)
        return replace(self, bounds=(low, high), unseen=(down, up))

    @classmethod
    def average(
        cls, estimates: Sequence["Estimate"], weights: Array | None = None
    ) -> "Estimate":
        weights = np.ones(len(estimates)) if weights is None else weights
        parts = list(zip(weights / weights.sum(), estimates))
        first = estimates[int(weights.argmax())]
        units = Units(_total(w * e.units.share for w, e in parts), first.units.unit)
        down, up = _total(w * e.units.count * np.array(e.unseen) for w, e in parts)
        return replace(
            first,
            value=float(sum(w * e.value for w, e in parts)),
            deviations=_total(w * e.deviations for w, e in parts),
            units=units,
            unseen=(down / max(units.count, 1), up / max(units.count, 1)),
        )

    @classmethod
    def by_unit(cls, estimates: Sequence["Estimate"], choice: Array) -> "Estimate":
        """The estimate that takes each unit's term from the one that `choice` names."""
        chosen = [(estimates[i], choice == i) for i in np.unique(choice)]
        if len(chosen) == 1:
            return chosen[0][0]
        share = _total(is_chosen * e.units.unit_share for e, is_chosen in chosen)
        parts = _total(is_chosen * e.contributions() for e, is_chosen in chosen)
        total = share.sum() or np.nan
        first, value = chosen[0][0], parts.sum() / total
        down, up = np.max([e.unseen for e, _ in chosen], axis=0)
        return replace(
            first,
            value=float(np.clip(value, *first.bounds)),
            deviations=(parts - share * value) / total,
            units=Units(np.nan_to_num(share / total)),
            unseen=(down, up),
        )

    def contributions(self) -> Array:
        """Each unit's part of the value."""
        return self.units.unit_share * self.value + self.deviations

    def as_least_of(self, count: int) -> "Estimate":
        """Raise the upper end, for a value selected as the lowest of `count`."""
        if count < 2 or self._withheld():
            return self
        further = self.ends(LEVEL / count)[1] - self.ends()[1]
        return replace(self, bias=(self.bias[0], self.bias[1] + further))

    def withheld(self, doubt: Doubt) -> "Estimate":
        """A copy without an interval, which is never significant."""
        return replace(self, doubt=doubt)

    def times(self, factor: float) -> "Estimate":
        """The estimate multiplied by a positive factor."""
        return replace(
            self, value=factor * self.value, deviations=factor * self.deviations
        )

    def __add__(self, other: "Estimate") -> "Estimate":
        return self - -other

    def __neg__(self) -> "Estimate":
        return replace(
            self,
            value=0.0 - self.value,
            deviations=-self.deviations,
            bounds=(-self.bounds[1], -self.bounds[0]),
            unseen=self.unseen[::-1],
            bias=self.bias[::-1],
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference, paired by unit."""
        value, deviations = self.value - other.value, self.deviations - other.deviations
        # Identical members differ from their mean only by rounding, which is not a
        # gain.
        if math.isclose(self.value, other.value, rel_tol=1e-7):
            value, scale = 0.0, np.abs(self.deviations).max()
            deviations *= np.abs(deviations).max() > 1e-4 * scale
        down, up = np.maximum(self.unseen, other.unseen[::-1])
        return Estimate(
            value,
            deviations,
            self.units,
            (self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
            unseen=(down, up),
            has_tails=self.has_tails,
            doubt=self.doubt or other.doubt,
        )

    @cached_property
    def variance(self) -> float:
        deviations, count = self.deviations.astype(float), self.units.count
        return float(
            deviations @ deviations * count / max(count - 1, 1e-9) + self.noise
        )

    @cached_property
    def _upper_tail(self) -> float:
        """The amount that unobserved large terms would add to an unbounded loss."""
        is_unbounded = self.has_tails and self.bounds[0] == 0
        return _pareto_tail_sum(self.contributions()) if is_unbounded else 0.0

    @cached_property
    def _stretch(self) -> float:
        """The correction of the interval for skewness: upward if positive."""
        deviations = self.deviations.astype(float)
        scale = np.abs(deviations).max()
        if not scale > 0:
            return 0.0
        scaled = deviations / scale
        # The first term of the t statistic's Edgeworth expansion.
        stretch = 1.5 * scale * (scaled**2 @ scaled) / (scaled @ scaled)
        if self.has_tails:
            tails = _pareto_tail_sum(deviations) - _pareto_tail_sum(-deviations)
            if self.bounds[0] == 0:
                tails = self._upper_tail
            stretch += tails
        return float(stretch)

    def _withheld(self) -> Doubt | None:
        if not self.units.are_enough:
            return "few units"
        if (
            self.has_tails
            and self.bounds[0] == 0 < self.value < 2 * self.deviations.max()
        ):
            return "outlier"
        return self.doubt

    @cached_property
    def _freedom(self) -> float:
        """Satterthwaite's degrees of freedom: low if few units make up the variance."""
        squares, most = self.deviations.astype(float) ** 2, self.units.count - 1
        excess = 1 / (effective_count(squares) or np.inf) - 1 / len(squares)
        if self.has_tails or excess <= 0:
            return most
        return min(max(2 / excess, MIN_UNITS), most)

    def _quantile(self, level: float) -> float:
        return float(special.stdtrit(self._freedom, 1 - level / 2))

    def ends(self, level: float = LEVEL) -> tuple[float, float]:
        """The interval's ends; NaN where it cannot be trusted."""
        if self._withheld() or not np.isfinite(self.value):
            return np.nan, np.nan
        low, high = (
            self.value
            + side * self._quantile(level) * math.sqrt(self.variance + 2 * step**2)
            + side * (bias + max(side * self._stretch, 0))
            for side, step, bias in zip((-1, 1), self.unseen, self.bias)
        )
        return max(low, self.bounds[0]), min(high, self.bounds[1])

    def exceeds_zero(self, n_tests: float = 1) -> bool:
        """Whether it is significantly positive, Bonferroni-corrected for `n_tests`."""
        return bool(self.ends(LEVEL / max(n_tests, 1))[0] > 0)

    def interval(self) -> Interval:
        """Wilson's interval for a rate, else Student's with a skewness correction."""
        if not np.isfinite(self.value):
            return interval(self.value)
        if doubt := self._withheld():
            return interval(self.value, doubts=[doubt])
        if self._counts_events():
            return interval(self.value, *self._wilson())
        if self._upper_tail**2 > 4 * self.variance > 0:
            return interval(self.value, *self.ends(), doubts=["heavy tails"])
        return interval(self.value, *self.ends())

    def _counts_events(self) -> bool:
        """Whether the value is the mean of 0/1 outcomes of equally weighted units."""
        is_rate = self.is_mean and self.bounds == (0, 1) and self.unseen[0]
        if not is_rate or self.noise or any(self.bias):
            return False
        terms = self.contributions()[self.units.unit_share > 0] * self.units.count
        return bool(np.allclose(terms, terms > 0.5, atol=1e-4))

    def _wilson(self) -> tuple[float, float]:
        p = min(max(self.value, 0), 1)
        k = special.ndtri(LEVEL / 2) ** 2 / self.units.count
        reach = math.sqrt(k * p * (1 - p) + k**2 / 4)
        low, high = ((p + k / 2 + r) / (1 + k) for r in (-reach, reach))
        return min(max(low, 0), self.value), max(min(high, 1), self.value)


def _pareto_tail_sum(terms: Array) -> float:
    """Estimate what terms above the observed maximum would add, under a Pareto tail.

    Most samples from a heavy-tailed distribution miss its extremes, and so
    underestimate both the mean and the variance. The tail index is Hill's estimate plus
    two standard errors. An index of 1/3, which squared normal residuals give, adds
    nothing.
    """
    k = max(5, min(int(1.5 * math.sqrt(len(terms))), len(terms) // 10))
    threshold, *top = np.sort(np.partition(terms, -k - 1)[-k - 1 :])
    if threshold <= 0:
        return 0.0
    index = float(np.mean(np.log(np.divide(top, threshold))))
    greatest = min(threshold * k ** min(index, 1.5), 3 * top[-1])
    index = min(index * (1 + 2 / math.sqrt(k)), 0.9)
    return float(2 * greatest * max(index - 1 / 3, 0) / (1 - index))
