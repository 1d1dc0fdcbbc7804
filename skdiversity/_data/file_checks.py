"""Refuse a frame that still has a file's header, its ids, or a row for each answer."""

import re
from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np

from .._utils.arrays import has_fractions, is_absent
from .._utils.validation import Array
from .names import Keys

_UNNAMED = re.compile(r"|Unnamed: \d+(_level_\d+)?|_duplicated_\d+")
_INDEX = re.compile(
    r"level_\d+|__index_level_\d+__|index|idx|(.*[_ ])?id|row([_ ]?n.*)?", re.I
)
_FOLD = re.compile(r"(cv|k)?[_ -]?(fold|split)s?([_ ]?(id|idx|no|number))?", re.I)
_ID = r"([_ .-]?(id|idx|key|name|no))?"
_ITEM = re.compile(
    rf"(item|task|question|sample|example|instance|doc|prompt){_ID}", re.I
)
_MEMBER = re.compile(
    rf"(member|worker|judge|annotator|rater|user|model|llm){_ID}", re.I
)


def check_frame(
    values: Array,
    keys: Keys | None,
    y: Array | None,
    name: str,
    labels: Array | None = None,
) -> None:
    """Run all checks of this module on a table whose gaps are not yet handled.

    The checks need many rows. A value listed in `labels` counts as an answer, whatever
    its column is called.
    """
    if values.ndim != 2:
        return
    check_names(keys, name)
    listed = set() if labels is None else set(labels.tolist())
    if keys is not None:
        _check_header(np.asarray(values), list(map(str, keys)), listed, name)
    _check_long(np.asarray(values), keys or tuple(range(values.shape[1])), listed, name)
    for i, key in enumerate(map(str, keys or ())):
        if not _are_listed(head := np.asarray(values[:200, i]), listed):
            _check_numbering(head, key, y, name)


def check_names(keys: Keys | None, name: str) -> None:
    """Refuse a column that pandas or polars had to name. This needs no rows."""
    if unnamed := list(filter(_UNNAMED.fullmatch, map(str, keys or ()))):
        raise ValueError(
            f"The column {unnamed[0]!r} of {name} had no name in its file. If the file "
            "has a title line above the header, read it with header= or skip_rows=. If "
            "the column holds row numbers, or is empty because of a trailing "
            "separator, drop it."
        )


def _are_listed(column: Array, listed: set[Any]) -> bool:
    """Whether labels were listed, and a column has no other answers."""
    return bool(listed) and all(
        isinstance(value, Hashable) and (is_absent(value) or value in listed)
        for value in column.tolist()
    )


def _check_header(values: Array, names: list[str], listed: set[Any], name: str) -> None:
    if values.dtype.kind not in "OU" or len(names) < 2 or listed.issuperset(names):
        return
    rows = np.flatnonzero([str(value) == names[0] for value in values[:, 0].tolist()])
    is_header = (values[rows].astype(str) == names).all(axis=1)
    # A member may be named like a class, which it then answers in other rows too.
    if len(rows) and is_header.all() and names[0] not in values[:200, 1].astype(str):
        raise ValueError(
            f"Row {rows[0]} of {name} repeats the names of the columns. Drop it, or if "
            "the file has a title line above it, read the file with header=. If those "
            "are answers, list the classes in labels."
        )


def _check_numbering(head: Array, key: str, y: Array | None, name: str) -> None:
    """Refuse a column that numbers the rows or the folds, and does not predict y."""
    try:
        column = head.astype(float) if head.dtype.kind in "iufO" else np.array([0.5])
    except (TypeError, ValueError):
        return
    if not (np.isfinite(column) & (column == np.rint(column))).all():
        return
    counts_up = len(column) >= 20 and (np.diff(column) == 1).all()
    is_id = _INDEX.fullmatch(key) and len(np.unique(column)) == len(column)
    if not (counts_up or is_id or _FOLD.fullmatch(key)):
        return
    target = np.inf if y is None or y.dtype.kind not in "biuf" else y[: len(column), 0]
    if np.abs(column - target).mean() < column.std() / 4:
        return
    raise ValueError(
        f"The column {key!r} of {name} seems to number the rows or the folds. Drop it, "
        "or read the file with index_col=0. If it is a member, rename it, or list the "
        "classes in labels."
    )


def _check_long(values: Array, keys: Keys, listed: set[Any], name: str) -> None:
    """Refuse a table in long format, recognised by its two columns of ids."""
    if not 3 <= len(keys) <= 8 or len(values) < 4:
        return
    heads = {
        i: list(map(str, head.tolist()))
        for i, head in enumerate(values[:200].T)
        if not (has_fractions(head) or _are_listed(head, listed))
    }
    for pair in combinations(heads, 2):
        item, member = sorted(pair, key=lambda i: bool(_MEMBER.fullmatch(str(keys[i]))))
        n_pairs, size = len(set(zip(heads[item], heads[member]))), len(heads[item])
        if _ITEM.fullmatch(str(keys[item])) and _MEMBER.fullmatch(str(keys[member])):
            is_long = n_pairs >= 0.9 * size and not set(heads[item]) & set(
                heads[member]
            )
        else:
            is_long = False
        if is_long or (n_pairs == size and _are_ids(values[:100_000, [item, member]])):
            raise ValueError(
                f"{name} seems to have a row for each answer, with the ids of items "
                f"and members in the columns {keys[item]!r} and {keys[member]!r}. "
                "Pass AnswerLog(items, members, answers), made from three columns."
            )


def _are_ids(pair: Array) -> bool:
    """Whether all value pairs are unique, though chance would give 15 repeats."""
    size = len(pair)
    first, second = (np.unique(c, return_inverse=True)[1] for c in pair.T.astype(str))
    ties = [
        (n := np.bincount(codes).astype(float)) @ (n - 1) for codes in (first, second)
    ]
    is_unique = len(np.unique(first.astype(np.int64) * size + second)) == size
    return bool(is_unique and ties[0] * ties[1] / (2 * size * (size - 1)) >= 15)
