"""In a flat table of scores, which columns belong to which member and class."""

from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from .._utils.arrays import family, has_fractions, spread_rows
from .._utils.validation import Array, abbreviate
from .containers import Cells
from .names import Keys, spelling
from .probabilities import are_unit_outputs, sum_tolerance

LAYOUTS = ("auto", "member_class", "member", "members_first")
_ABOUT_LABELS = "If y lacks a class that has a column, list them all in labels."


def columns_of_scores(
    cells: Cells, keys: Keys | None, classes: Array, layout: str, task: str, name: str
) -> tuple[list[str] | None, Array]:
    """The members' columns in a table that is known to hold scores for the `classes`.

    The names are None if they are the table's own column names, or if it has none.
    """
    shape, n_classes = cells.values.shape, len(classes)
    columns = np.arange(shape[1])
    if len(shape) == 3:
        if shape[2] != n_classes:
            raise ValueError(
                f"{name} of shape {shape} must be (n_samples, n_members, n_classes), "
                f"but there are {n_classes} classes: {abbreviate(classes)}. "
                + _ABOUT_LABELS
            )
        return None, columns
    if layout != "member" and (named := _by_class_names(keys, classes, name)):
        return named
    run = _run_length(cells) if layout == "auto" and task == "probabilities" else None
    if run not in (None, n_classes):
        raise ValueError(
            f"Each {run} columns of {name} sum to 1, but there are {n_classes} "
            "classes. " + _ABOUT_LABELS
        )
    if layout == "member_class" or (layout == "auto" and (n_classes > 2 or run)):
        if shape[1] % n_classes:
            raise ValueError(
                f"{name} has {shape[1]} columns, which is not one for each member and "
                f"each of the {n_classes} classes. {_ABOUT_LABELS} To combine labels, "
                "use PanelCombiner."
            )
        return None, columns.reshape(-1, n_classes)
    if n_classes > 2:
        raise ValueError(
            "Only binary classification is supported with layout='member', but there "
            f"are {n_classes} classes. Give a column for each member and class."
        )
    return None, columns


def stated_columns(
    cells: Cells,
    keys: Keys | None,
    classes: Array | None,
    layout: str,
    task: str | None,
    name: str,
) -> tuple[list[str] | None, Array]:
    """`columns_of_scores` by the arguments and the names alone, never by the values.

    With no `task` the table may hold labels, which have one column for each member.
    """
    shape = cells.values.shape
    if len(shape) == 2:
        named = None if layout == "member" else _by_class_names(keys, classes, name)
        if named is not None and len(named[0]) > 1:
            return named
    if classes is None:
        if layout == "member_class" and len(shape) == 2:
            raise ValueError('With layout="member_class", list the classes in labels.')
        classes = np.arange(max((2, *shape[2:])))
    may_be_labels = len(shape) == 2 and task is None and family(classes) == "numbers"
    if layout != "auto" or not may_be_labels:
        # Passing "margins" skips the check of which columns sum to 1.
        return columns_of_scores(cells, None, classes, layout, "margins", name)
    if len(classes) > 2 and has_fractions(cells.values):
        raise ValueError(
            f"{name} holds fractions, which are not among labels. If it has a column "
            'for each member and class, pass layout="member_class".'
        )
    return None, np.arange(shape[1])


def check_one_column_each(cells: Cells, name: str) -> None:
    """Refuse a table read as a column per member if groups of columns sum to 1."""
    if not has_fractions(cells.values) or (run := _run_length(cells)) is None:
        return
    if run == cells.values.shape[1]:
        raise ValueError(
            f"Each row of {name} sums to 1, as one model's probabilities do. Pass "
            "those of each member: member_outputs(model, X, response='predict_proba'). "
            'If each column is a member, pass layout="member".'
        )
    raise ValueError(
        f"Each {run} columns of {name} sum to 1. If they are a member's classes, pass "
        f'layout="member_class" and labels=range({run}). If each column is a member, '
        'pass layout="member".'
    )


def detect_class_columns(
    cells: Cells, keys: Keys | None, get_classes: Callable[[], Array | None], name: str
) -> tuple[list[str] | None, Array] | None:
    """The members' columns, if a flat table shows that it has one for each class."""
    head = cells.values[spread_rows(len(cells.values), 200)]
    is_real, in_unit_range = has_fractions(head), are_unit_outputs(None, head)
    has_pairs = keys is not None and _split(keys[0], ()) is not None
    if not (has_pairs or (is_real and in_unit_range and _run_length(cells))):
        return None
    classes = get_classes()
    if is_real and not in_unit_range:  # margins, if the names say so beyond doubt
        with suppress(ValueError):
            return None if classes is None else _by_class_names(keys, classes, name)
    if not in_unit_range:
        return None
    named = _by_class_names(keys, classes, name) if is_real else None
    if not is_real:  # labels of 0 and 1, unless each member has a single 1 in a row
        with suppress(ValueError):
            named = _by_class_names(keys, classes, name)
    if named is not None:
        is_sure = is_real and classes is not None
        return named if is_sure or _sum_to_one(cells.grouped(named[1])) else None
    width = head.shape[1]
    if not is_real or (run := _run_length(cells)) in (None, width):
        return None
    if classes is None:
        return None, np.arange(width).reshape(-1, run or 1)
    return columns_of_scores(cells, None, classes, "auto", "probabilities", name)


def _split(key: Hashable, spellings: Collection[str]) -> tuple[str, str] | None:
    """The member and the class in ``name__class``, or in a pair from a MultiIndex."""
    if isinstance(key, tuple) and len(key) == 2:
        return str(key[0]), spelling(key[1])
    name = str(key)
    # Either part may hold the separator itself.
    cuts = [i for i in range(len(name)) if name.startswith("__", i)]
    if not cuts:
        return None
    cut = next((i for i in cuts if spelling(name[i + 2 :]) in spellings), cuts[-1])
    return name[:cut], spelling(name[cut + 2 :])


def _by_class_names(
    keys: Keys | None, classes: Array | None, name: str
) -> tuple[list[str], Array] | None:
    """The members and their columns, if each column names a member and a class."""
    spellings = [] if classes is None else list(map(spelling, classes.tolist()))
    members: dict[str, dict[str, int]] = {}
    for position, key in enumerate(keys or ()):
        if (parts := _split(key, spellings)) is None:
            return None
        members.setdefault(parts[0], {})[parts[1]] = position
    named = {label for columns in members.values() for label in columns}
    if keys is None or len(members) == len(keys):
        if len(spellings) == 2 and named == {spellings[0]}:
            raise ValueError(
                f"The columns of {name} are named for the first class, {spellings[0]}, "
                "but a single column per member must be for the second, "
                f"{spellings[1]}. Pass labels with the classes in reverse order."
            )
        return None
    numbered = list(map(str, range(len(spellings))))
    if classes is None:
        spellings = list(next(iter(members.values())))
    elif named != set(spellings) and named == set(numbered):
        spellings = numbered
    if not named & set(spellings):
        return None
    for member, columns in members.items():
        if set(columns) == set(spellings):
            continue
        if classes is None:
            return None
        raise ValueError(
            f"{name} has columns of {member!r} for {abbreviate(columns)}, but the "
            f"classes are {abbreviate(classes)}. Give each member a column for each "
            "class, and list in labels any class that y lacks."
        )
    positions = [[each[label] for label in spellings] for each in members.values()]
    return list(members), np.array(positions)


def _sum_to_one(cells: Cells) -> bool:
    """Whether most members' columns sum to 1 in nearly all rows."""
    rows = spread_rows(len(cells.values), 200)
    proba = cells.values[rows].astype(float)
    complete: Any = np.ones(proba.shape[:2], bool)
    if cells.gaps is not None:
        complete = ~cells.gaps[rows].any(axis=2)
    hits = (np.abs(proba.sum(axis=2) - 1) <= sum_tolerance(proba)) & complete
    counts = complete.sum(axis=0)
    return bool(
        counts.any() and (hits.sum(axis=0) > 0.9 * counts)[counts > 0].mean() >= 0.5
    )


def _run_length(cells: Cells) -> int | None:
    """The length of the runs of columns that sum to 1, if there are such runs."""
    columns = np.arange(cells.values.shape[1])
    for run in range(2, len(columns) + 1):
        if len(columns) % run == 0 and _sum_to_one(
            cells.grouped(columns.reshape(-1, run))
        ):
            return run
    return None
