"""Safeguards that keep a blend from doing worse on new rows than its best member.

Unconstrained weights fail in three ways. A member that extrapolates is far off on some
new row. One outlying target distorts a least-squares fit. And if the rows are ordered,
each fold's predictions are biased against that fold, and negative weights and an
intercept learn that bias.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.predictions import Predictions
from ..._losses.row_order import ordered_blocks
from ..._utils.arrays import encode, spread_rows
from ..._utils.validation import Array
from .view import BlockView

#: Each member is clipped at this quantile of its distance from the best member.
_CLIP_QUANTILE = 0.99
#: Targets are clipped at this multiple of that quantile of the residuals.
_OUTLIER_FACTOR = 5
_MAX_ROWS = 4000
#: Ordered rows are split into this many consecutive blocks, as by five-fold CV.
_N_RUNS = 5


def _outputs(view: BlockView) -> Array:
    """All outputs at once, as (classes or 1, members, rows)."""
    return np.concatenate([block for _, block in view.blocks()], axis=2)


def is_in_order(table: Predictions) -> bool:
    """Whether neighbouring rows have similar errors, by the same test as the report."""
    table = replace(table, asked=table.answered).usable_rows()
    size = len(table.y_pred)
    table = table.take(np.arange(0, size, -(-size // _MAX_ROWS)))
    y, view = table.targets()[:, 0], BlockView(table, np.arange(len(table.names)))
    # Fill each gap with the mean of the members that answered.
    view = replace(view, neutral=np.zeros(view.n_outputs)).keep(view.members)
    mean = view.combine(np.full(len(view.members), 1 / len(view.members)))
    if table.labels is None:
        series = [y - mean[0], np.abs(y - mean[0])]
    else:
        codes = encode(y, np.unique(table.labels)).clip(max=len(mean) - 1)
        true = mean[codes, np.arange(len(y))] - mean.mean(axis=0)
        # Probabilities that hardly vary differ mostly by the fold that gave them.
        series = [true if mean.std(axis=1).max() > 0.02 else mean.argmax(0) != codes]
    return ordered_blocks(table, series) is not None


def clip_outliers(view: BlockView) -> BlockView:
    """Return a regression view with its members and its outlying targets clipped."""
    some = view.every(-(-len(view) // _MAX_ROWS))
    (outputs,) = _outputs(some)
    low, high = _target_bounds(view, some.y, outputs)
    view = replace(view, y=view.y.clip(low, high))
    squares = (outputs - some.y.clip(np.min(low), np.max(high))) ** 2 * some.weight
    # Folds of ordered rows differ a lot, so average their errors as cross-validation
    # does.
    runs = np.array_split(
        squares, _N_RUNS if view.constraints.is_ordered else 1, axis=1
    )
    anchor = int(np.argmin(sum(np.sqrt(run.sum(axis=1)) for run in runs)))
    reach = np.quantile(
        np.abs(outputs - outputs[anchor]), _CLIP_QUANTILE, axis=1, method="higher"
    )
    return replace(view, anchor=anchor, reach=reach)


def _target_bounds(view: BlockView, y: Array, outputs: Array) -> tuple[Any, Any]:
    """Clipping bounds for each target, from the residuals on a subsample of rows."""
    middle = np.median(outputs[spread_rows(len(outputs), 15)], axis=0)
    sizes = np.abs(y - middle)
    reach = _OUTLIER_FACTOR * np.quantile(
        sizes, min(_CLIP_QUANTILE, 1 - 1 / len(sizes)), method="lower"
    )
    low, high = np.quantile(middle, [1 - _CLIP_QUANTILE, _CLIP_QUANTILE])
    if not reach or (low - reach <= view.y.min() and view.y.max() <= high + reach):
        return -np.inf, np.inf
    middle = np.concatenate([np.median(b[0], axis=0) for _, b in view.blocks()])
    return np.minimum(middle, low) - reach, np.maximum(middle, high) + reach


def clipped_tail_mean(view: BlockView, unclipped_y: Array, weights: Array) -> float:
    """The amount to add to the mean of the clipped targets to restore a heavy tail.

    If the tail is real, the members have learned it, and their mean with these
    `weights` matches the mean of the unclipped targets. They cannot predict a typo, so
    for a typo nothing is added.
    """
    if not (cut_off := view.mean(unclipped_y - view.y)):
        return 0.0
    shares = np.maximum(weights, 0) + 1e-12
    excess = view.mean(view.combine(shares / shares.sum())[0] - view.y)
    learned = float(np.clip(excess / cut_off, 0, 1))
    # An excess that is a small part of what was cut off is the members' own bias.
    return cut_off * learned * min(1, 2 * learned)


def intercept_shrinkage(view: BlockView, residuals: Array, constant: float) -> float:
    """The factor, from 0 to 1, by which to multiply an intercept on ordered rows.

    It is 0 if the intercept is within three standard errors of 0, estimated from blocks
    of consecutive rows. In a time series, a bias may be a trend that has ended, so the
    last block must still show it. The `residuals` are those of the blend with the
    intercept.
    """
    size = min(_N_RUNS, len(view))
    if not constant or size < 2:
        return 0.0
    run = np.arange(len(view)) * size // len(view)
    means = np.bincount(run, view.weight * residuals) / np.bincount(run, view.weight)
    share = 1 - 9 * means.var(ddof=1) / size / constant**2
    if view.constraints.is_in_time:
        share = min(share, 1 + means[-1] / constant)
    return max(0.0, share)


def shift_half_weight_to(best: int, weights: Array) -> Array:
    """Move half of the total weight to the `best` member.

    Folds of ordered rows reward a member that extrapolates, which new rows may not. The
    loss is convex, so this keeps at least half of any gain, and halves any harm.
    """
    return (weights + (np.arange(len(weights)) == best)) / 2
