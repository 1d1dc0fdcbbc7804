"""What keeps a blend from doing worse on new rows than its best member.

Free weights fail in three ways. A member that extrapolates is far off on some new row.
One wild target drags a least-squares fit. And where the rows are in order, each fold's
predictions are biased against that fold, which negative weights and an offset learn.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.predictions import Predictions
from ..._losses.row_order import ordered_blocks
from ..._utils.arrays import encode, spread_rows
from ..._utils.validation import Array
from .view import BlockView

#: A member may be as far from the anchor as it was on this share of the rows.
_CLIP_QUANTILE = 0.99
#: A target is cut back to so many times the usual greatest residual.
_OUTLIER_FACTOR = 5
_MAX_ROWS = 4000
#: Rows in order are cut into so many runs, as five folds cut them.
_N_RUNS = 5


def _outputs(view: BlockView) -> Array:
    """All outputs at once, as (classes or 1, members, rows)."""
    return np.concatenate([block for _, block in view.blocks()], axis=2)


def is_in_order(table: Predictions) -> bool:
    """Whether neighbouring rows have like errors, by the report's test."""
    table = replace(table, asked=table.answered).usable_rows()
    size = len(table.y_pred)
    table = table.take(np.arange(0, size, -(-size // _MAX_ROWS)))
    y, view = table.targets()[:, 0], BlockView(table, np.arange(len(table.names)))
    # In a gap, the members that answered stand in.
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
    """The view of a regression, with its members clipped and its wild targets cut."""
    some = view.every(-(-len(view) // _MAX_ROWS))
    (outputs,) = _outputs(some)
    low, high = _target_bounds(view, some.y, outputs)
    view = replace(view, y=view.y.clip(low, high))
    squares = (outputs - some.y.clip(np.min(low), np.max(high))) ** 2 * some.weight
    # Folds of rows in order differ much, and cross-validation takes their mean error.
    runs = np.array_split(
        squares, _N_RUNS if view.constraints.is_ordered else 1, axis=1
    )
    anchor = int(np.argmin(sum(np.sqrt(run.sum(axis=1)) for run in runs)))
    reach = np.quantile(
        np.abs(outputs - outputs[anchor]), _CLIP_QUANTILE, axis=1, method="higher"
    )
    return replace(view, anchor=anchor, reach=reach)


def _target_bounds(view: BlockView, y: Array, outputs: Array) -> tuple[Any, Any]:
    """Bounds for each target, far beyond all usual residuals of some rows."""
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
    """What to add to the mean of the cut targets, to give back a heavy tail.

    The members have learned a tail, so their mean with these `weights` agrees with that
    of the uncut targets. They know nothing of a typo, and then nothing is added.
    """
    if not (cut_off := view.mean(unclipped_y - view.y)):
        return 0.0
    shares = np.maximum(weights, 0) + 1e-12
    excess = view.mean(view.combine(shares / shares.sum())[0] - view.y)
    learned = float(np.clip(excess / cut_off, 0, 1))
    # An excess that is a small part of what was cut off is the members' own bias.
    return cut_off * learned * min(1, 2 * learned)


def intercept_shrinkage(view: BlockView, residuals: Array, constant: float) -> float:
    """How much of a constant to trust on rows in order, from 0 to 1.

    It is 0 within three standard errors, which come from runs of consecutive rows. In
    time, a bias may be a trend that has ended, so the last run must still show it. The
    `residuals` are those of the blend with the constant.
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
    """Weights with half of their sum moved to the best member.

    Folds of rows in order reward a member that extrapolates, which new rows may not.
    The loss is convex, so this keeps half of any gain or more, and halves any harm.
    """
    return (weights + (np.arange(len(weights)) == best)) / 2
