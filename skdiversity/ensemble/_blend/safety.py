"""What keeps a blend from doing worse on new rows than its best member.

Free weights fail in three ways. A member that extrapolates is far off on some new row.
One wild target drags a least-squares fit. And where the rows are in order, each fold's
predictions are biased against that fold, which negative weights and an offset learn.
"""

from dataclasses import replace

import numpy as np

from ..._losses.row_order import ordered_blocks
from ..._utils.arrays import spread_rows
from ..._utils.validation import Array
from .view import BlockView

#: A member may be as far from the anchor as it was on this share of the rows.
_USUAL = 0.99
#: A target is cut back to so many times the usual greatest residual.
_WILD = 5
_MOST_ROWS = 4000


def _some_outputs(view: BlockView) -> tuple[BlockView, Array]:
    """Evenly spaced rows, and their outputs as (classes or 1, members, rows)."""
    some = view.every(-(-len(view) // _MOST_ROWS))
    return some, np.concatenate([block for _, block in some.blocks()], axis=2)


def is_in_order(view: BlockView) -> bool:
    """Whether neighbouring rows have like errors, by the report's test."""
    some, outputs = _some_outputs(view)
    mean, table = outputs.mean(axis=1), view.table
    if view.task == "regression":
        series = [some.y - mean[0], np.abs(some.y - mean[0])]
    else:
        true = mean[some.y, np.arange(len(some))] - mean.mean(axis=0)
        # Probabilities that hardly vary differ mostly by the fold that gave them.
        series = [true if mean.std(axis=1).max() > 0.02 else mean.argmax(0) != some.y]
    rows = np.arange(len(view))[:: some.step]
    return ordered_blocks(table.take(rows), series) is not None


def without_wild_targets(view: BlockView) -> BlockView:
    """The view with each target that is far beyond all usual residuals cut back."""
    some, (outputs,) = _some_outputs(view)
    middle = np.median(outputs[spread_rows(len(outputs), 15)], axis=0)
    sizes = np.abs(some.y - middle)
    reach = _WILD * np.quantile(sizes, min(_USUAL, 1 - 1 / len(sizes)), method="lower")
    low, high = np.quantile(middle, [1 - _USUAL, _USUAL])
    if not reach or (low - reach <= view.y.min() and view.y.max() <= high + reach):
        return view
    mean = view.combine(np.full(len(outputs), 1 / len(outputs)))[0]
    bounds = np.minimum(mean, low) - reach, np.maximum(mean, high) + reach
    return replace(view, y=view.y.clip(*bounds))


def anchored(view: BlockView) -> BlockView:
    """A view in which no member is further from the best one than it usually is."""
    some, (outputs,) = _some_outputs(view)
    # Folds of rows in order differ much, and cross-validation takes their mean error.
    squares = (outputs - some.y) ** 2 * some.weight
    runs = np.array_split(squares, 5 if view.table.is_ordered else 1, axis=1)
    anchor = int(np.argmin(sum(np.sqrt(run.sum(axis=1)) for run in runs)))
    reach = np.quantile(
        np.abs(outputs - outputs[anchor]), _USUAL, axis=1, method="higher"
    )
    return replace(view, anchor=anchor, reach=reach)


def halfway_to(best: int, weights: Array) -> Array:
    """Weights with half of their sum moved to the best member.

    Folds of rows in order reward a member that extrapolates, which new rows may not.
    The loss is convex, so this keeps half of any gain or more, and halves any harm.
    """
    return (weights + (np.arange(len(weights)) == best)) / 2
