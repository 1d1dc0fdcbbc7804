"""Detect autocorrelated rows, as in a sorted file or a time series.

Such rows are not independent samples. Blocks of consecutive rows, long enough for the
correlation to fade, then serve as the groups of every interval and test.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._data.predictions import Predictions
from .._utils.arrays import encode
from .._utils.validation import Array
from .estimate import MIN_UNITS
from .ranks import ranks_within

_MIN_ROWS, _MAX_LAG = 40, 5_000
#: A z threshold at which the statistics together flag under 1% of shuffled tables.
_THRESHOLD = 3.2


def ordered_blocks(
    table: Predictions,
    series: Iterable[Array] | None = None,
    fewest: int = 2,
    folds: Array | None = None,
) -> Array | None:
    """Each row's block, if the rows are in order; else None. A group stays whole.

    Each of the `series` has a value for each row; by default they are the members' mean
    errors. They are compared within the true classes, so rows that are only sorted by
    class do not count as ordered. If `folds` is given, the order must also show within
    each fold, because the rows of a fold are predicted by the same model. There are at
    least `fewest` blocks.
    """
    units = np.arange(len(table.y_pred)) if table.groups is None else table.groups
    n_units = int(units.max()) + 1
    if n_units < _MIN_ROWS:
        return None
    classes = table.true_classes()
    strata = np.zeros(len(units), np.intp) if classes is None else classes

    def length_within(values: Array, strata: Array) -> int | None:
        # Groups are numbered as they appear, so their means are in the rows' order.
        sums = np.bincount(units, ranks_within(values, strata))
        return _block_length(sums / np.bincount(units))

    cells = None if folds is None else strata * (folds.max() + 1) + folds
    lengths = [
        length
        for values in (_series(table) if series is None else series)
        if (length := length_within(values, strata))
        and (cells is None or length_within(values, cells))
    ]
    if not lengths:
        return None
    n_blocks = max(fewest, n_units // max(lengths))
    return units * n_blocks // n_units


def _series(table: Predictions) -> Iterator[Array]:
    """Yield per-row summaries of the members' errors, such as their mean and size."""
    present: Any = True if table.answered is None else table.answered
    count = len(table.names) if table.answered is None else present.sum(axis=1).clip(1)
    if table.task in ("regression", "bits"):
        residuals = np.subtract(table.answers(), table.targets(), dtype=float)
        yield residuals.sum(axis=1, where=present) / count
        yield np.abs(residuals, out=residuals).sum(axis=1, where=present) / count
        return
    yield np.sum(table.answers() != table.targets(), axis=1, where=present) / count
    if (
        proba := table.scores_of_all("predict_proba")
    ) is not None and table.labels is not None:
        codes = encode(table.targets()[:, 0], table.labels).clip(
            max=len(table.labels) - 1
        )
        scores = (
            proba[np.arange(len(codes)), :, codes].sum(axis=1, where=present) / count
        )
        # Probabilities that hardly vary differ mostly by the fold that gave them.
        if (
            np.std(
                scores
                - (np.bincount(codes, scores) / np.bincount(codes).clip(1))[codes]
            )
            > 0.02
        ):
            yield scores


def _block_length(series: Array) -> int | None:
    """The number of rows per block; None without significant autocorrelation."""
    size, centred = len(series), series - series.mean()
    if centred @ centred < 1e-9 * size:
        return None
    spectrum = np.fft.rfft(centred, 2 * size)
    lags = min(size // 3, _MAX_LAG)
    autocorrelation = np.fft.irfft(np.abs(spectrum) ** 2)[1 : lags + 1] / (
        centred @ centred
    )
    # Long stretches that differ a little show only in the sum over many lags.
    skewness = np.mean(centred**3) / np.mean(centred**2) ** 1.5
    for count in (1, max(2, min(20, size // 25))):
        total = autocorrelation[:count].sum() * np.sqrt(size / count)
        # That sum is skewed upward, the more so the rarer the series' large values.
        skew = np.sqrt(count / size) * 4 + skewness**2 / np.sqrt(size * count)
        if total > _THRESHOLD + 1.5 * skew:
            break
    else:
        return None
    # The lag at which the autocorrelation ends, and the variance inflation up to that
    # lag.
    pairs = autocorrelation[:-1] + autocorrelation[1:]
    faded = int(np.argmax(np.append(pairs, 0) <= 0))
    inflation = 1 + 2 * max(autocorrelation[:faded].sum(), 0)
    length = max(4 * inflation, faded, min(10 * inflation, size / 50))
    # Somewhat short blocks are better than too few for any interval.
    if 1.5 * inflation <= size / MIN_UNITS:
        length = min(length, size / (MIN_UNITS + 1))
    return max(2, int(length))
