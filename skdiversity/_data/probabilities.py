"""Telling probabilities from other numbers, and mending those that were rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.arrays import family, row_blocks, spread_rows
from .._utils.validation import Array, abbreviate

#: How far rounding, also in half precision, takes a probability beyond 0 or 1.
ROUNDING = 1e-3
#: Probabilities whose sum is further from 1 are divided by it.
_EXACT = 1e-4


def are_unit_outputs(y_true: Array | None, y_pred: Array) -> bool:
    """Whether these are outputs in [0, 1], and any targets are 0 or 1."""
    if y_pred.ndim == 3 or family(y_pred) != "numbers":
        return False
    if y_true is not None and not are_bits(y_true):
        return False
    return bool(y_pred.min() >= -ROUNDING and y_pred.max() <= 1 + ROUNDING)


def are_bits(values: Array) -> bool:
    blocks = (values[rows] for rows in row_blocks(len(values), values[:1].size))
    return family(values) == "numbers" and all(
        ((block == 0) | (block == 1)).all() for block in blocks
    )


def sum_tolerance(proba: Array) -> float:
    """How far from 1 a member's probabilities may sum, after rounding in a file."""
    tolerance = 0.02
    for decimals in (3, 2):
        if np.abs(proba - proba.round(decimals)).max() < 1e-6:
            tolerance = max(tolerance, proba.shape[2] * 0.5 * 10.0**-decimals)
    return min(tolerance, 0.2) + 1e-6


def _faults(block: Array, answered: Array | None) -> tuple[Array, bool]:
    """Which answers are no probabilities, and whether any others need mending."""
    faults: Any = np.zeros(block.shape[:2], bool)
    is_inexact = block.min() < 0 or block.max() > 1
    if is_inexact:
        outside = (block < -ROUNDING) | (block > 1 + ROUNDING)
        faults = outside.any(axis=2) if block.ndim == 3 else outside
    if block.ndim == 3:
        totals = block.reshape(-1, block.shape[2]) @ np.ones(block.shape[2], "f4")
        excess = np.abs(totals - 1).reshape(faults.shape)
        if excess.max() > _EXACT:
            complete = block if answered is None else block[answered][None]
            tolerance = sum_tolerance(complete.astype(float)) if complete.size else 0
            faults, is_inexact = faults | (excess > tolerance), True
    return faults if answered is None else faults & answered, bool(is_inexact)


def mostly_probabilities(values: Array, answered: Array | None) -> bool:
    """Whether at least half of the members give a distribution over the last axis."""
    rows = spread_rows(len(values), 200)
    faults, _ = _faults(values[rows], None if answered is None else answered[rows])
    return bool((faults.mean(axis=0) < 0.1).mean() >= 0.5)


def check_probabilities(
    proba: Array, answered: Array | None, names: Sequence[str], name: str
) -> Array:
    """The probabilities, renormalised in a copy if they were rounded."""
    mended = None
    for rows in row_blocks(len(proba), proba[0].size):
        block = proba[rows]
        faults, is_inexact = _faults(
            block, None if answered is None else answered[rows]
        )
        if faults.any():
            row, member = np.argwhere(faults)[0]
            raise ValueError(
                f"{name} must hold probabilities, from 0 to 1 and summing to 1 over "
                f"the classes, but in row {rows.start + row} {names[member]!r} has "
                f"{abbreviate(np.atleast_1d(block[row, member]))}. Drop that column if "
                "it is no member's, write no answer as NaN, and divide percentages by "
                "100. Apply a softmax to margins, or where there is such "
                "an argument, pass response='decision_function'."
            )
        if is_inexact:
            if mended is None:
                mended = proba.astype(np.result_type(proba, np.float32))
            block = np.clip(mended[rows], 0, 1, out=mended[rows])
            if block.ndim == 3:
                totals = block.sum(axis=2, keepdims=True)
                np.divide(block, totals, out=block, where=np.abs(totals - 1) > _EXACT)
    return proba if mended is None else mended
