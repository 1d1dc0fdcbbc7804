"""Recognise probabilities, and renormalise those that were rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.arrays import family, row_blocks, spread_rows
from .._utils.validation import Array, abbreviate

#: How far outside [0, 1] rounding can put a probability, even in half precision.
ROUNDING = 1e-3
#: Probabilities are renormalised if their sum is further than this from 1.
_RENORMALIZE_TOLERANCE = 1e-4
#: A sum this close to 1 is always accepted, whatever the number of decimals.
_SUM_TOLERANCE = 0.02
#: The distance between logits at which the lower one's probability is lost in rounding.
_LOGIT_RANGE = 37.0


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


def sum_tolerance(proba: Array) -> Array:
    """How far from 1 each sum over the last axis may be, after rounding in a file."""
    tolerance = np.full(proba.shape[:-1], _SUM_TOLERANCE)
    for decimals in (3, 2):
        is_rounded = (np.abs(proba - proba.round(decimals)) < 1e-6).all(axis=-1)
        tolerance[is_rounded] = max(
            _SUM_TOLERANCE, proba.shape[-1] * 0.5 * 10.0**-decimals
        )
    return np.minimum(tolerance, 0.2) + 1e-6


def _find_invalid(block: Array, answered: Array | None) -> tuple[Array, bool]:
    """A mask of the invalid probabilities, and whether any need renormalising."""
    faults: Any = np.zeros(block.shape[:2], bool)
    is_inexact = block.min() < 0 or block.max() > 1
    if is_inexact:
        outside = (block < -ROUNDING) | (block > 1 + ROUNDING)
        faults = outside.any(axis=2) if block.ndim == 3 else outside
    if block.ndim == 3:
        totals = block.reshape(-1, block.shape[2]) @ np.ones(block.shape[2], "f4")
        excess = np.abs(totals - 1).reshape(faults.shape)
        if excess.max() > _RENORMALIZE_TOLERANCE:
            far, is_inexact = excess > _SUM_TOLERANCE, True
            faults[far] |= excess[far] > sum_tolerance(block[far].astype(float))
    return faults if answered is None else faults & answered, bool(is_inexact)


def mostly_probabilities(values: Array, answered: Array | None) -> bool:
    """Whether at least half of the members give a distribution over the last axis."""
    rows = spread_rows(len(values), 200)
    faults, _ = _find_invalid(
        values[rows], None if answered is None else answered[rows]
    )
    return bool((faults.mean(axis=0) < 0.1).mean() >= 0.5)


def check_probabilities(
    proba: Array, answered: Array | None, names: Sequence[str], name: str
) -> Array:
    """The probabilities, renormalised in a copy if they were rounded."""
    normalized = None
    for rows in row_blocks(len(proba), proba[0].size):
        block = proba[rows]
        faults, is_inexact = _find_invalid(
            block, None if answered is None else answered[rows]
        )
        if faults.any():
            row, member = np.argwhere(faults)[0]
            raise ValueError(
                f"{name} must hold probabilities, from 0 to 1 and summing to 1 over "
                f"the classes, but in row {rows.start + row} {names[member]!r} has "
                f"{abbreviate(np.atleast_1d(block[row, member]))}. If that column is "
                "not a member, drop it. Write a missing answer as NaN, and divide "
                "percentages by 100. For margins or logits, apply a softmax, or pass "
                "response='decision_function' if the function accepts it."
            )
        if is_inexact:
            if normalized is None:
                normalized = proba.astype(np.result_type(proba, np.float32))
            block = np.clip(normalized[rows], 0, 1, out=normalized[rows])
            if block.ndim == 3:
                totals = block.sum(axis=2, keepdims=True)
                np.divide(
                    block,
                    totals,
                    out=block,
                    where=np.abs(totals - 1) > _RENORMALIZE_TOLERANCE,
                )
    return proba if normalized is None else normalized


def finite_logits(
    logits: Array, names: Sequence[str], name: str, for_estimator: bool = False
) -> Array:
    """Replace infinite logits by finite ones that give the same probabilities.

    Minus infinity rules out a class. If a member has one logit for two classes, plus
    infinity rules out the first. Estimators refuse infinities in that layout, as
    scikit-learn's checks require.
    """
    if logits.dtype.kind != "f" or np.isfinite([logits.min(), logits.max()]).all():
        return logits
    if logits.ndim == 2 and for_estimator:
        raise ValueError(
            f"{name} holds infinite margins. Clip them, or to mask a class, give each "
            "member a logit for each class, with -inf for that one."
        )
    if logits.ndim == 2:
        return np.nan_to_num(logits, posinf=_LOGIT_RANGE, neginf=-_LOGIT_RANGE)
    top = logits.max(axis=2, keepdims=True)
    if len(faults := np.argwhere(np.isinf(top[:, :, 0]))):
        row, member = faults[0]
        raise ValueError(
            f"In row {row} of {name}, {names[member]!r} has the logits "
            f"{abbreviate(logits[row, member])}, which give no probabilities. Use -inf "
            "to rule out a class, but keep at least one logit finite. Write a missing "
            "answer as NaN."
        )
    is_masked = np.isinf(logits)
    lowest = np.where(is_masked, top, logits).min(axis=2, keepdims=True)
    return np.where(is_masked, np.minimum(top - _LOGIT_RANGE, lowest - 1), logits)
