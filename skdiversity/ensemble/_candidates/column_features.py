"""Encoders for one column: the scale of its numbers, and its categories."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.columns.levels import level_of
from ..._data.columns.reading import Column
from ..._utils.splitting import Splits
from ..._utils.validation import Array
from .encoded import MOST_LEVELS, Category

#: An outlier is this many times as far from the median as the next value inward.
_JUMP = 5
#: With at most this many levels, one-hot columns suffice and no target means are used.
_MAX_LEVELS_WITHOUT_MEANS = 4
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")


def _as_floats(values: Array) -> Array:
    """Numbers as they are, and dates as microseconds, with NaN in a gap."""
    return np.where(np.isnan(values), np.nan, values.astype(float))


def outlier_radius(values: Array) -> tuple[float, float]:
    """The median, and the distance from it beyond which a value is an outlier.

    A heavy tail thins out gradually. A typo or a marker such as -999 lies beyond a
    jump, and would squeeze the other values together if it set the scale.
    """
    centre = float(np.quantile(values, 0.5, method="lower"))
    distances = np.unique(np.abs(values / 2 - centre / 2))[1:]
    outer = distances[max(0, int(0.8 * len(distances)) - 1) :]
    jumps = np.flatnonzero(outer[1:] / _JUMP > outer[:-1])
    return centre, 2 * _JUMP * outer[jumps[0]] if len(jumps) else np.inf


@dataclass(frozen=True)
class Scale:
    """Standardise a column of numbers or dates, clipped to the range seen in `fit`."""

    low: float
    high: float
    mean: float
    spread: float
    has_gaps: bool
    #: Values outside these bounds are marked; None if there were none in `fit`.
    fences: tuple[float, float] | None = None
    #: Quantiles of those values, if they differ. They may be a real cluster.
    far: Array | None = None

    @classmethod
    def fit(cls, values: Array) -> "Scale | None":
        """Fit the scale. Returns None if every value is missing."""
        seen = _as_floats(values[~np.isnan(values)])
        if not len(seen):
            return None
        centre, reach = outlier_radius(seen)
        fences = centre - reach, centre + reach
        usual = seen[(fences[0] <= seen) & (seen <= fences[1])]
        low, high = usual.min(), usual.max()
        unit = max(abs(low), abs(high)) or 1.0  # so that no square overflows
        spread = (usual / unit).std() * unit if low < high else 1.0
        mean, has_gaps = (usual / unit).mean() * unit, len(seen) < len(values)
        if len(usual) == len(seen):
            return cls(low, high, mean, spread, has_gaps)
        outliers, levels = seen[(seen < low) | (seen > high)], np.linspace(0, 1, 33)
        far = np.unique(np.quantile(outliers, levels, method="nearest"))
        return cls(
            low, high, mean, spread, has_gaps, fences, far if far[1:].size else None
        )

    def features(self, values: Array) -> list[Array]:
        """The scaled values, followed by any indicator, rank and calendar columns."""
        numbers = _as_floats(values)
        gaps = np.isnan(numbers)
        scaled = (numbers.clip(self.low, self.high) - self.mean) / self.spread
        features = [np.where(gaps, 0, scaled), *[gaps] * self.has_gaps]
        if self.fences is not None:
            is_far = (numbers < self.fences[0]) | (numbers > self.fences[1])
            features.append(is_far)
            if self.far is not None:
                ranks = np.interp(numbers, self.far, np.linspace(0, 2, len(self.far)))
                features.append(np.where(is_far, ranks, 0))
        return features + (_calendar(values) if values.dtype.kind == "M" else [])


def _calendar(dates: Array) -> list[Array]:
    """The day of the week, the day of the year and the hour."""
    week, year, day = (
        (dates - dates.astype(f"M8[{unit}]")) / np.timedelta64(days, "D")
        for unit, days in (("W", 7), ("Y", 366), ("D", 1))
    )
    return list(2 * np.nan_to_num([np.floor(week * 7) / 7, year, day]))


def _level_means(codes: Array, targets: Array, n_levels: int) -> Array:
    """Each level's mean targets. The last row is for unknown levels.

    The means are shrunk toward 0 by empirical Bayes: the more, the smaller the variance
    between levels is relative to that within them.
    """
    is_known = codes < n_levels
    codes, targets = codes[is_known], targets[is_known]
    counts = np.bincount(codes, minlength=n_levels + 1)[:, None]
    sums = np.transpose([np.bincount(codes, t, n_levels + 1) for t in targets.T])
    explained = (sums**2 / np.maximum(counts, 1)).sum(axis=0)
    freedom = len(codes) - np.count_nonzero(counts)
    # The targets have variance 1, which serves as a prior worth five rows.
    within = ((targets**2).sum(axis=0) - explained + 5) / (freedom + 5)
    prior = within / np.maximum(1 - within, 0.1 * within)
    return sums / (counts + prior)


def _stripped(item: Any) -> Any:
    return item.strip() if isinstance(item, str) else item


def _cased_spellings(column: Column, targets: Array) -> set[str]:
    """The spellings whose letter case means something, as in the genotypes AA and Aa.

    Their mean target is four standard errors from that of their level. A difference
    that is too small to show so is also too small to cost much, unless case is nearly
    all that the column has, or marks a genotype's alleles.
    """
    assert column.codes is not None
    texts = [item.strip() if isinstance(item, str) else "" for item in column.items]
    spellings, spelling = np.unique(np.array(texts, object), return_inverse=True)
    folded = np.array([text.casefold() for text in spellings], object)
    level = np.unique(folded, return_inverse=True)[1]
    if level.max() + 1 == len(spellings):
        return set()
    codes = spelling[column.codes]
    counts = np.bincount(codes)
    # Without its case, a level that fills the column would say nothing.
    is_word = [bool(level_of(text)) and text != text.upper() for text in folded]
    sizes = np.bincount(level, counts * is_word)
    is_cased = (sizes > 0.9 * sizes.sum())[level]
    is_cased |= [bool(_GENOTYPE.fullmatch(text)) for text in folded]
    for target in targets.T:
        sums = np.bincount(codes, target)
        means = np.bincount(level, sums) / np.bincount(level, counts)
        is_cased |= np.abs(sums - counts * means[level]) > 4 * np.sqrt(counts)
    return set(spellings[np.isin(level, level[is_cased])])


@dataclass(frozen=True)
class Levels:
    """The levels of a category, numbered from the commonest, and their mean targets."""

    numbers: dict[Any, int]
    n_common: int
    means: Array | None

    @classmethod
    def fit(
        cls, column: Column, targets: Array, splits: Splits, fewest: int
    ) -> "tuple[Levels, Category] | None":
        """Encode the levels with at least `fewest` rows; None if there are none.

        The training rows get out-of-fold target means, computed over `splits`.
        """
        if column.codes is None:
            return None
        counts: Counter[str] = Counter()
        cased = _cased_spellings(column, targets)
        for item, count in zip(column.items, np.bincount(column.codes).tolist()):
            if item is not None or column.values is None:
                spelling = _stripped(item)
                counts[spelling if spelling in cased else level_of(item)] += count
        levels = [level for level, count in counts.items() if count >= fewest]
        if not levels:
            return None
        levels.sort(key=lambda level: (-counts[level], level))
        enough = min(len(column.codes) // 150, 10)
        n_common = sum(counts[level] >= enough for level in levels[:MOST_LEVELS])
        bare = cls({level: i for i, level in enumerate(levels)}, n_common, None)
        category = bare.transform(column, len(column.codes))
        if len(levels) <= _MAX_LEVELS_WITHOUT_MEANS:
            return bare, category
        codes, held_out = category.codes, np.zeros(targets.shape)
        for train, test in splits:
            others = _level_means(codes[train], targets[train], len(levels))
            held_out[test] = others[codes[test]]
        means = _level_means(codes, targets, len(levels))
        return cls(bare.numbers, n_common, means), category._replace(means=held_out)

    def transform(self, column: Column, n_rows: int) -> Category:
        numbers, unknown = self.numbers, len(self.numbers)
        codes = np.full(n_rows, unknown)
        if column.codes is not None:
            found = [
                numbers[item]
                if item in numbers
                else numbers.get(level_of(item), unknown)
                for item in map(_stripped, column.items)
            ]
            codes = np.array(found)[column.codes]
        means = None if self.means is None else self.means[codes]
        return Category(codes, unknown, self.n_common, means)
