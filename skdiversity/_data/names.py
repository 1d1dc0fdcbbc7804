"""Matching members and classes by name.

Equal sets of names are matched by name. Where the sets differ and either is 0 to n - 1,
as the columns of a frame made from an array are, they are matched by position.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .._utils.frames import column_keys, take_columns
from .._utils.validation import Array, abbreviate

Keys = tuple[Hashable, ...]


def spelling(name: Hashable) -> str:
    """A name as text, so that 1, 1.0 and the "1" of a CSV file's header are equal."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(name))


def are_positions(keys: Sequence[Hashable]) -> bool:
    """Whether the names are 0 to n - 1, in any order."""
    return set(keys) == set(range(len(keys)))


def are_default(keys: Sequence[Hashable]) -> bool:
    """Whether the names are 0 to n - 1 in order, as pandas numbers unnamed columns."""
    return tuple(keys) == tuple(range(len(keys)))


def find_names(wanted: Sequence[Any], keys: Sequence[Any]) -> list[int] | None:
    """The wanted names' positions among the keys; None unless each is there once."""
    spelt = list(map(spelling, wanted)), list(map(spelling, keys))
    are_text = all(isinstance(name, str) for name in (*wanted, *keys))
    for names, available in [(wanted, keys), spelt][: 2 - are_text]:
        counts = Counter(available)
        if len(set(names)) == len(names) and all(counts[name] == 1 for name in names):
            position = {name: i for i, name in enumerate(available)}
            return [position[name] for name in names]
    return None


def same_names(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether they are the same names, in any order."""
    return len(first) == len(second) and find_names(first, second) is not None


def check_distinct(names: Sequence[Any], what: str) -> None:
    """Raise if any name is repeated."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} called {abbreviate(repeated)}. Rename them.")


def align_classes(
    members: Mapping[Any, Any],
    name: str,
    classes: Array | None,
    fitted: Sequence[Keys] = (),
) -> tuple[dict[Any, Any], tuple[Keys, ...]]:
    """Put the columns of each member's frame in one order, and return those orders.

    Columns named after the `classes` are put in class order. Other names get the order
    that they had in fit, or else the most common order among members with those names.
    """
    keys_of = {member: column_keys(frame) for member, frame in members.items()}
    orders = [keys for keys, _ in Counter(filter(None, keys_of.values())).most_common()]
    labels = () if classes is None else tuple(classes.tolist())
    # Unnamed columns are in the order of `classes`, whatever those are called.
    references = [*filter(are_default, [*orders, *fitted]), labels, *fitted, *orders]
    aligned, used = dict(members), {}
    for member, keys in keys_of.items():
        if keys is None:
            continue
        order = next((other for other in references if same_names(other, keys)), keys)
        if order is not labels and len(keys) == len(labels):
            _refuse_other_classes(f"{name}[{member!r}]", keys, labels)
        if order != keys:
            aligned[member] = take_columns(
                members[member], find_names(order, keys) or []
            )
        used[order] = True
    return aligned, tuple(used)


def _refuse_other_classes(name: str, keys: Keys, labels: Keys) -> None:
    """Refuse a frame in which only some columns are named after the classes."""
    shared = set(map(spelling, keys)) & set(map(spelling, labels))
    numbered = set(map(spelling, range(len(keys))))
    if shared and all(set(map(spelling, each)) != numbered for each in (keys, labels)):
        raise ValueError(
            f"{name} has columns for {abbreviate(keys)}, but the classes are "
            f"{abbreviate(labels)}. Name its columns for the classes, or pass an array."
        )
