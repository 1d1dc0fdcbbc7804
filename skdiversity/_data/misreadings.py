"""Tables that can be read, but most likely not as their owner meant them.

Each check warns, and returns what it suspects, for a report to repeat.
"""

import re
from typing import Any

import numpy as np

from .._utils.arrays import distinct_labels, encode, family, is_dict, spread_rows
from .._utils.validation import Array, abbreviate, warn
from .names import Keys
from .predictions import Misreading, Predictions

_INDEX_NAME = re.compile(
    r"|unnamed: \d+|level_\d+|__index_level_\d+__|index|idx|(.*[_ ])?id|row([_ ]?n.*)?",
    re.IGNORECASE,
)
_FOLD_NAME = re.compile(r"(cv|k)?[_ -]?(fold|split)s?([_ ]?(id|idx|no|number))?", re.I)
#: What files and other libraries write where there is no answer.
_NUMBER_MARKERS = (-1, -9, -99, -999, -9999)
_TEXT_MARKERS = {"", "-1", "-1.0", "<na>", "n/a", "na", "nan", "none", "null"}


def _is_reordered(first: Any, second: Any) -> bool:
    """Whether two pandas objects hold the same rows in different orders."""
    mine: Any = getattr(first, "index", None)
    theirs: Any = getattr(second, "index", None)
    if not (hasattr(mine, "equals") and hasattr(theirs, "equals")):
        return False
    if len(mine) != len(theirs) or mine.equals(theirs):
        return False
    return bool(mine.isin(theirs).all() and theirs.isin(mine).all())


def check_row_order(table: Any, name: str, **columns: Any) -> set[Misreading]:
    """Warn where the members of a dict, or columns beside a table, are out of step."""
    parts = list(table.items()) if is_dict(table) else [(None, table)]
    indexed = [p for p in parts if hasattr(getattr(p[1], "index", None), "equals")]
    if not indexed:
        return set()
    (first, reference), *others = indexed
    if odd := [key for key, part in others if _is_reordered(part, reference)]:
        warn(
            f"In {name}, {first!r} and {abbreviate(map(repr, odd), 4)} have the same "
            "index in different orders, and rows are matched by position. To match "
            "them by index, use .loc[index] on each; if the positions are right, "
            ".to_numpy()."
        )
        return {"row order"}
    for argument, column in columns.items():
        if _is_reordered(column, reference):
            warn(
                f"{argument} and the table of answers have the same index in different "
                "orders, and rows are matched by position. To match them by index, "
                f"pass {argument}.loc[table.index]; if the positions are right, "
                f"{argument}.to_numpy()."
            )
            return {"row order"}
    return set()


def _as_numbers(values: Array) -> Array | None:
    try:
        numbers = np.asarray(values).astype(float)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def check_bookkeeping(
    values: Array, keys: Keys | None, y: Array | None, name: str
) -> set[Misreading]:
    """Find a column that numbers the rows or the folds, and would pass for a member.

    It is an error if the column's name says so too, and else a warning.
    """
    doubts: set[Misreading] = set()
    if keys is None or values.ndim != 2:
        return doubts
    head = np.asarray(values[:200])
    target = None if y is None or len(y) != len(values) else _as_numbers(y[:200, 0])
    for i, key in enumerate(map(str, keys)):
        is_index, is_fold = _INDEX_NAME.fullmatch(key), _FOLD_NAME.fullmatch(key)
        # Most columns repeat a value within a few rows, and need no further look.
        if not is_fold and len(set(map(str, head[:5, i]))) < 5:
            continue
        if (column := _as_numbers(head[:, i])) is None or (column % 1).any():
            continue
        if target is not None and np.abs(column - target).mean() < column.std() / 4:
            continue  # it predicts the targets
        if is_fold:
            raise ValueError(
                f"The column {key!r} of {name} seems to number the folds, and is no "
                "member. Drop it, or rename it if it is one."
            )
        message = (
            f"The column {key!r} of {name} seems to number the rows, and is no member. "
            "Drop it, or read the file with index_col=0."
        )
        if is_index and len(np.unique(column)) == len(column):
            raise ValueError(message)
        if len(column) >= 20 and (np.diff(column) == 1).all():
            warn(message)
            doubts.add("row numbers")
    return doubts


def check_gap_markers(
    table: Predictions, possible: Array, name: str
) -> set[Misreading]:
    """Warn of a value such as -1 that stands for no answer, and is read as one.

    `possible` holds the truths, or any other values that an answer may take.
    """
    values = table.y_pred
    rows = spread_rows(len(values), max(500, 2**16 // values.shape[1]))
    sample = (
        values[rows] if table.answered is None else values[rows][table.answered[rows]]
    )
    if not sample.size or family(values) != family(possible):
        return set()
    if family(values) == "numbers":
        if sample.min() > -1:
            return set()
        # Where the truth or the other answers reach as low, it may be a real answer.
        counts = {m: np.count_nonzero(sample == m) for m in _NUMBER_MARKERS}
        others = sample[~np.isin(sample, _NUMBER_MARKERS)]
        floor = min(possible.min(), others.min(initial=0))
        markers = [m for m, count in counts.items() if count >= 3 and m < floor - 0.5]
    else:
        markers = [
            label
            for label in distinct_labels(sample).tolist()
            if str(label).strip().casefold() in _TEXT_MARKERS and label not in possible
        ]
    if not markers:
        return set()
    warn(
        f"{name} holds {markers[0]!r}, which the truth never is, and it counts as an "
        f"answer. If it means no answer, replace it with NaN or None, and pass "
        'missing="skip" or missing="wrong" where there is such an argument.'
    )
    return {"gap marker"}


def check_class_order(table: Predictions, name: str) -> set[Misreading]:
    """Warn where the scores are lower for the true class than for the others."""
    assert table.labels is not None
    rows, labels = spread_rows(len(table.y_pred), 2000), table.labels
    scores = table.y_pred[rows]
    truth = encode(table.targets()[rows], labels) == np.arange(len(labels))
    if scores.ndim == 2:
        scores, truth = scores[:, :, None], truth[:, 1:]
    there = (
        np.ones(scores.shape[:2]) if table.answered is None else table.answered[rows]
    )
    shares = there / np.maximum(there.sum(axis=1, keepdims=True), 1)
    mean, centred = np.einsum("smc,sm->sc", scores, shares), truth - truth.mean(axis=0)
    products = np.einsum("sc,sc->s", mean - mean.mean(axis=0), centred)
    is_significant = products.sum() < -3.5 * np.sqrt(products @ products)
    # Out of fold, a member that knows nothing leans a little the wrong way.
    if (
        len(rows) < 20
        or not is_significant
        or products.sum() > -0.02 * (centred**2).sum()
    ):
        return set()
    message = (
        f"The members give a class less where it is true than where it is not, so the "
        f"columns of {name} seem to be for other classes. "
    )
    if table.y_pred.ndim == 2:
        first, second = labels.tolist()
        message += (
            f"Each was read as that of {second!r}. If it is that of {first!r}, pass "
            f"labels=[{second!r}, {first!r}]."
        )
    else:
        message += (
            f"They were read in the order {abbreviate(labels)}. Give the true order in "
            "labels."
        )
    warn(message)
    return {"other class"}
