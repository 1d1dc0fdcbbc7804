"""Tables that can be read, but most likely not as their owner meant them.

Each check warns, and returns what it suspects, for a report to repeat.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from .._utils.arrays import (
    column_names,
    distinct_labels,
    encode,
    family,
    given_names,
    is_dict,
)
from .._utils.validation import Array, abbreviate

Misreading = Literal["other labels", "row order", "other class", "row numbers"]

_INDEX_NAME = re.compile(
    r"|unnamed: \d+|level_\d+|__index_level_\d+__|index|idx|(.*[_ ])?id|row([_ ]?n.*)?",
    re.IGNORECASE,
)


def check_same_index(column: Any, table: Any, name: str = "y_true") -> set[Misreading]:
    """Warn where two pandas objects hold the same rows in different orders."""
    for part in table.values() if is_dict(table) else [table]:
        mine: Any = getattr(column, "index", None)
        theirs: Any = getattr(part, "index", None)
        if not (hasattr(mine, "equals") and hasattr(theirs, "equals")):
            continue
        if len(mine) != len(theirs) or mine.equals(theirs):
            continue
        if mine.isin(theirs).all() and theirs.isin(mine).all():
            warnings.warn(
                f"{name} and the table of answers have the same index in different "
                "orders, and rows are matched by position. To match them by index, "
                f"pass {name}.loc[table.index]; if the positions are right, "
                f"{name}.to_numpy().",
                UserWarning,
                stacklevel=3,
            )
            return {"row order"}
    return set()


def _as_numbers(values: Any) -> Array | None:
    try:
        return np.asarray(values).astype(float)
    except (TypeError, ValueError):
        return None


def check_row_numbers(
    table: Any, y: Any = None, name: str = "y_pred"
) -> set[Misreading]:
    """Find a frame's column that numbers the rows, and would pass for a member.

    It is an error if the column is also named like an index, and else a warning.
    """
    names, most = given_names(table), 200
    found: set[Misreading] = set()
    if names is None:
        return found
    columns: Any
    if is_dict(table):
        columns = [_as_numbers(column) for column in table.values()]
    else:
        head = table.head(most) if hasattr(table, "head") else table[:most]
        columns = [_as_numbers(column) for column in np.asarray(head).T]
    for column_name, column in zip(names, columns):
        if column is None or column.ndim != 1 or not np.isfinite(column[:most]).all():
            continue
        column, is_named = column[:most], _INDEX_NAME.fullmatch(column_name)
        if is_named:
            counts = len(np.unique(column)) == len(column) > 4 and not any(column % 1)
        else:
            counts = len(column) >= 20 and (np.diff(column) == 1).all()
        if not counts or _follows(column, y):
            continue
        message = (
            f"The column {column_name!r} of {name} seems to number the rows, and is no "
            "member. Drop it, or read the file with index_col=0."
        )
        if is_named:
            raise ValueError(message)
        warnings.warn(message, UserWarning, stacklevel=3)
        found.add("row numbers")
    return found


def _follows(column: Array, y: Any) -> bool:
    """Whether a column is near enough to the targets to be a prediction of them."""
    target = _as_numbers(y)
    if target is None or target.ndim == 0 or target.size < len(column):
        return False
    target = target.reshape(len(target), -1)[: len(column), 0]
    return (
        len(target) == len(column) and np.abs(column - target).mean() < column.std() / 4
    )


def check_second_class(
    is_second: Array, proba: Array, answered: Array | None, labels: Array
) -> set[Misreading]:
    """Warn where probabilities fall with the class that they are taken to be of."""
    rows = _spread_rows(len(proba), 2000)
    mean = proba[rows].mean(
        1, float, where=True if answered is None else answered[rows]
    )
    products = (mean - mean.mean()) * (is_second[rows] - is_second[rows].mean())
    if len(rows) >= 20 and products.sum() < -3.5 * np.sqrt(products @ products):
        first, second = labels.tolist()
        warnings.warn(
            f"y_pred is read as the probability of {second!r}, which sorts last, but "
            f"it is higher for {first!r}. If it is that of {first!r}, pass "
            f"labels=[{second!r}, {first!r}].",
            UserWarning,
            stacklevel=4,
        )
        return {"other class"}
    return set()


def _spread_rows(n_rows: int, most: int) -> Array:
    """Rows from all over a table, at steps that no period in the data follows."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.unique((np.arange(most) * 0.6180339887 % 1 * n_rows).astype(np.intp))


def check_labels_match(
    y: Array | None,
    answers: Array,
    answered: Array | None = None,
    names: Sequence[str] | None = None,
    *,
    labels: Array | None = None,
    name: str = "y_pred",
    source: str = "y_true",
) -> set[Misreading]:
    """Warn where members seem to spell or number the classes in another way than `y`.

    `labels` are further classes that are known. Without `y`, as when a fitted
    combiner predicts, the answers are compared with those alone. An answer that is
    merely no class, like "unsure" or a 10 on a scale to 3, is an honest error.
    """
    n_members = answers.shape[1]
    cells = 2**16 if family(answers) == "numbers" else 2**19
    rows = _spread_rows(len(answers), max(500, cells // n_members))
    given = answers[rows]
    known = [part for part in (y, labels) if part is not None]
    known = [part for part in known if family(part) == family(known[0])]
    quick = known[0] if y is None else y[rows]
    if family(given) == family(quick) == "numbers" and np.isin(given, quick).all():
        return set()
    classes = distinct_labels(np.concatenate([distinct_labels(k) for k in known]))
    there = np.ones(given.shape, dtype=bool) if answered is None else answered[rows]
    strange = (encode(given, classes) == len(classes)) & there
    truth = None if y is None else encode(y[rows].reshape(len(rows), -1), classes)
    spellings = set(map(_plain, classes.tolist()))
    nothing_matches = bool((strange == there).all())
    culprits: list[int] = []
    for i in np.flatnonzero(strange.any(axis=0)).tolist():
        said = given[there[:, i], i]
        strangers = distinct_labels(given[strange[:, i], i])
        target = None if truth is None else truth[there[:, i], i % truth.shape[1]]
        if spellings.intersection(map(_plain, strangers.tolist())):
            culprits.append(i)
        elif len(classes) > 1 and strange[:, i].sum() == len(said):
            culprits += [i] if nothing_matches or len(said) >= 10 else []
        elif len(classes) > 1 and _is_renamed(said, target, classes):
            culprits.append(i)
    if culprits:
        names = column_names(None, n_members) if names is None else names
        who = abbreviate((repr(names[i]) for i in culprits), 4)
        used = distinct_labels(given[:, culprits][there[:, culprits]])
        warnings.warn(
            f"The labels in {name} do not seem to be those of {source}, and an answer "
            f"in other labels counts as wrong. {source} has {_show(classes)}, but "
            f"{'the members' if len(culprits) == n_members else who} answered "
            f"{_show(used)}. Give both in the same labels: mind case and spaces, and "
            "turn indices into labels with classes_[indices].",
            UserWarning,
            stacklevel=3,
        )
        return {"other labels"}
    return set()


def _show(labels: Array) -> str:
    return "{" + abbreviate(repr(label)[:40] for label in labels.tolist()) + "}"


def _plain(label: Any) -> Any:
    """A label without what a typist, a parser or a CSV file may have added."""
    if not isinstance(label, str):
        return label
    return label.strip().strip("\"'").casefold().removesuffix(".0").removesuffix(".")


def _renamings(own: Array, classes: Array) -> Iterator[Array]:
    """The positions in `classes` that a member's distinct answers may stand for."""
    codes, n_classes = encode(own, classes), len(classes)
    unused = np.setdiff1d(np.arange(n_classes), codes)
    if len(own) == n_classes and len(unused) == 1:
        yield np.where(codes == n_classes, unused[0], codes)
    if family(own) == family(classes) == "numbers" and len(unused):
        own = own.astype(float)
        yield encode(own, np.arange(n_classes))
        yield from (encode(own + shift, classes) for shift in (-1, 1))


def _is_renamed(said: Array, target: Array | None, classes: Array) -> bool:
    """Whether other names for a member's answers make sense of all of them."""
    own, codes = distinct_labels(said), encode(said, classes)
    for renaming in _renamings(own, classes):
        if renaming.max() == len(classes):
            continue
        if target is None:
            if len(said) >= 10 and np.mean(codes == len(classes)) >= 0.1:
                return True
            continue
        was, would_be = codes == target, renaming[encode(said, own)] == target
        gained, lost = np.sum(would_be & ~was), np.sum(was & ~would_be)
        never_given = np.sum(~np.isin(target, codes))
        explained = np.sum(would_be & (codes == len(classes)))
        if explained >= 3 and gained >= max(2 * lost, never_given / 8):
            return True
    return False


def looks_like_scores(y_true: Array, y_pred: Array, answered: Array | None) -> bool:
    """Whether labels are whole numbers on a scale, where most misses are near."""
    if y_pred.ndim != 2 or {family(y_true), family(y_pred)} != {"numbers"}:
        return False
    rows = _spread_rows(len(y_pred), max(500, 2**16 // y_pred.shape[1]))
    said = y_pred[rows].astype(float)
    truth = np.broadcast_to(y_true[rows], said.shape).astype(float)
    wrong = (said != truth) & (True if answered is None else answered[rows])
    truth, said = truth[wrong], said[wrong].clip(truth.min(), truth.max())
    levels, index = np.unique(np.r_[truth, said], return_inverse=True)
    if len(levels) < 4 or len(np.unique(said)) < 2 or len(said) < 20:
        return False
    # Among classes in no order, a wrong answer says nothing of which one was right.
    counts = np.bincount(index[len(truth) :], minlength=len(levels))
    below, mass = np.cumsum(counts), np.cumsum(counts * levels)
    distance = levels * (2 * below - below[-1]) + mass[-1] - 2 * mass
    by_chance = (distance / (below[-1] - counts))[index[: len(truth)]]
    excess = np.abs(said - truth) - 0.94 * by_chance
    noise = excess.std() / np.sqrt(np.count_nonzero(wrong.any(axis=1)))
    return bool(excess.mean() < -2 * noise)
