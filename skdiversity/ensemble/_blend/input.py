"""Reading a blender's X: which column is whose, and whether it holds what it should."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._utils.arrays import family, given_names, read_with_gaps, row_blocks
from ..._utils.validation import Array, abbreviate
from .view import Table

#: How far from 1 a member's probabilities may sum, as after rounding in a file.
_ROUNDING = 0.02


@dataclass(frozen=True)
class Layout:
    """Where each member's outputs are in X."""

    kind: str
    names: list[str]
    #: The shape of a row of X.
    shape: tuple[int, ...]
    #: Each member's positions along X's second axis: (members,) or (members, classes).
    columns: Array
    #: Each sorted class's position among a member's outputs, if that is not its own.
    order: Array | None = None


def read_numbers(X: Any, missing: str, used: Any = None) -> tuple[Array, Array | None]:
    """X as floats, and a mask of its holes. Only the `used` columns may be refused."""
    refusal = "Pass missing='skip' if that member casts no vote there."
    strict = missing == "raise"
    values, masked, holes = read_with_gaps(
        X, "X", refusal if strict and used is None else None
    )
    if strict and used is not None and holes is not None and values.ndim > 1:
        refused = holes if masked is None else holes & ~masked
        if refused[:, np.isin(np.arange(values.shape[1]), used)].any():
            return read_numbers(X, missing)
    if family(values) != "numbers":
        raise ValueError(
            f"X must hold the members' numbers or probabilities, but it holds "
            f"{family(values)}. To combine labels, use PanelCombiner."
        )
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    if values.ndim not in (2, 3):
        raise ValueError(
            "X must have a row for each sample and a column for each member, but its "
            f"shape is {values.shape}. Reshape your data, as with np.column_stack."
        )
    return values, holes


def numbers_layout(values: Array, names: list[str] | None) -> Layout:
    """A column for each member."""
    if values.ndim != 2:
        raise ValueError(
            f"X must have shape (n_samples, n_members), got {values.shape}. Blend one "
            "target at a time; for probabilities, use ProbabilityBlender."
        )
    size = values.shape[1]
    return Layout("numbers", names or _numbered(size), (size,), np.arange(size))


def scores_layout(
    values: Array,
    holes: Array | None,
    names: list[str] | None,
    labels: Array,
    layout: str,
    kind: str,
) -> Layout:
    """Find the members among scores for the `labels`, which are in X's order."""
    shape, n_classes = values.shape[1:], len(labels)
    columns: Array = np.arange(shape[0])
    order = np.argsort(labels)
    run = None
    cure = "If y lacks a class that has a column, list them all in labels."
    if values.ndim == 3:
        if shape[1] != n_classes:
            raise ValueError(
                f"X of shape {values.shape} must be (n_samples, n_members, n_classes), "
                f"but there are {n_classes} classes: {abbreviate(labels)}. {cure}"
            )
    elif layout != "member" and (found := _by_class_names(names, labels)):
        names, columns = found
    elif layout == "member_class" or (
        layout == "auto" and (n_classes > 2 or (run := _run_of(values, holes, kind)))
    ):
        if run not in (None, n_classes):
            raise ValueError(
                f"Each {run} columns of X sum to 1, but there are two classes. {cure}"
            )
        if shape[0] % n_classes:
            raise ValueError(
                f"X has {shape[0]} columns, which is not one for each member and each "
                f"of the {n_classes} classes. {cure} To combine labels, use "
                "PanelCombiner."
            )
        names, columns = None, columns.reshape(-1, n_classes)
    elif n_classes > 2:
        raise ValueError(
            "Only binary classification is supported with layout='member', but there "
            f"are {n_classes} classes. Give a column for each member and class."
        )
    is_sorted = (order == np.arange(n_classes)).all()
    names = names or _numbered(len(columns))
    return Layout(kind, names, shape, columns, None if is_sorted else order)


def _numbered(size: int) -> list[str]:
    return [f"member_{i}" for i in range(size)]


def _by_class_names(
    names: list[str] | None, labels: Array
) -> tuple[list[str], Array] | None:
    """The members and their columns, if the columns are called ``name__class``."""
    if names is None or not all("__" in name for name in names):
        return None
    spellings = [_spelling(str(label)) for label in labels.tolist()]
    members: dict[str, dict[str, int]] = {}
    for position, name in enumerate(names):
        # Either part may hold the separator itself.
        cuts = [i for i in range(len(name)) if name.startswith("__", i)]
        known = [i for i in cuts if _spelling(name[i + 2 :]) in spellings]
        cut = known[0] if known else cuts[-1]
        members.setdefault(name[:cut], {})[_spelling(name[cut + 2 :])] = position
    found = {spelling for own in members.values() for spelling in own}
    if len(members) == len(names) and len(labels) == 2:
        if found == {spellings[0]}:
            raise ValueError(
                f"The columns of X are named for the first class, {labels[0]}, but a "
                f"member's one column must be for the second, {labels[1]}. Reverse the "
                "classes with labels."
            )
        return None
    if not found & set(spellings):
        return None
    for member, own in members.items():
        if set(own) != set(spellings):
            raise ValueError(
                f"X has columns of {member!r} for {abbreviate(own)}, but the classes "
                f"are {abbreviate(labels)}. Give each member a column for each class, "
                "and list in labels any class that y lacks."
            )
    columns = [[own[spelling] for spelling in spellings] for own in members.values()]
    return list(members), np.array(columns)


def _spelling(label: str) -> str:
    return label.removesuffix(".0")


def _run_of(values: Array, holes: Array | None, kind: str) -> int | None:
    """The length of the runs of columns that sum to 1, faults apart, if they do."""
    width, step = values.shape[1], len(values) // 1000 + 1
    some = np.ma.array(values[::step], mask=False if holes is None else holes[::step])
    for run in range(2, width + 1) if kind == "probabilities" else ():
        if width % run == 0:
            totals = some.reshape(len(some), -1, run).sum(axis=2)
            shares = (np.abs(totals - 1) <= _ROUNDING).mean(axis=0)
            if np.ma.filled((shares > 0.9).mean(), 0) >= 0.5:
                return run
    return None


def make_table(values: Array, holes: Array | None, layout: Layout) -> Table:
    """The layout's members, with their probabilities checked."""

    def arrange(array: Array) -> Array:
        flat = layout.columns.ravel()
        if not np.array_equal(flat, np.arange(array.shape[1])):
            array = array[:, flat]
        return array.reshape(len(array), *layout.columns.shape, *array.shape[2:])

    values = arrange(values)
    answered: Any = None
    if holes is not None and (holes := arrange(holes)).any():
        answered = ~(holes.any(axis=2) if holes.ndim == 3 else holes)
    if layout.kind == "probabilities":
        _check_probabilities(values, answered, layout.names)
    members = np.arange(values.shape[1])
    return Table(values, answered, layout.kind, members, order=layout.order)


def _check_probabilities(values: Array, answered: Any, names: list[str]) -> None:
    for rows in row_blocks(len(values), values[0].size):
        block = values[rows]
        bad: Any = np.zeros(block.shape[:2], bool)
        if block.min() < -1e-5 or block.max() > 1 + 1e-5:
            outside = (block < -1e-5) | (block > 1 + 1e-5)
            bad = outside.any(axis=2) if block.ndim == 3 else outside
        if block.ndim == 3:
            totals = block.reshape(-1, block.shape[2]) @ np.ones(block.shape[2], "f4")
            bad |= np.abs(totals - 1).reshape(bad.shape) > _ROUNDING
        if answered is not None:
            bad &= answered[rows]
        if bad.any():
            row, member = np.argwhere(bad)[0]
            raise ValueError(
                "X must hold probabilities, from 0 to 1 and summing to 1 over the "
                f"classes, but in row {rows.start + row} {names[member]!r} has "
                f"{abbreviate(np.atleast_1d(block[row, member]))}. Check layout; for "
                "margins, pass response='decision_function'."
            )


def read_members(
    X: Any, layout: Layout, members: Array, fitted_names: Any, missing: str
) -> Table:
    """Some members of a new X: by name if it has names, as X had in fit."""
    names, columns = given_names(X), layout.columns[members]
    expected = layout.shape
    if names is not None and fitted_names is not None:
        wanted = fitted_names[columns.ravel()].tolist()
        keys = dict(zip(names, X if isinstance(X, Mapping) else _keys(X)))
        if absent := [name for name in wanted if name not in keys]:
            raise ValueError(
                f"X lacks the columns {abbreviate(map(repr, absent))}, which the blend "
                f"uses. It has {abbreviate(map(repr, names))}."
            )
        check_distinct([name for name in names if name in set(wanted)])
        X = {name: X[keys[name]] for name in wanted}
        columns = np.arange(columns.size).reshape(columns.shape)
        expected = (columns.size, *expected[1:])
    values, holes = read_numbers(X, missing, columns)
    if values.shape[1:] != expected:
        raise ValueError(
            f"Each row of X must have shape {expected}, as in fit; got "
            f"{values.shape[1:]}."
        )
    kept = [layout.names[member] for member in members]
    return make_table(values, holes, replace(layout, names=kept, columns=columns))


def _keys(frame: Any) -> Any:
    return frame.column_names if hasattr(type(frame), "column_names") else frame.columns


def check_distinct(names: list[str], what: str = "X has several columns") -> None:
    """Refuse columns that could not be told apart."""
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise ValueError(f"{what} called {abbreviate(twice)}. Rename them.")
