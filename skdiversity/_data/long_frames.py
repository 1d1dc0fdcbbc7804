"""Refuse a frame with a row for each answer, whose ids would pass for members."""

import re
from itertools import combinations
from typing import NoReturn

import numpy as np

from .._utils.arrays import has_fractions
from .._utils.validation import Array
from .answers import factorize
from .names import Keys

_ID = r"([_ .-]?(id|idx|key|name|no))?"
_ITEM_NAME = re.compile(
    rf"(item|task|question|sample|example|instance|unit|doc|hit|prompt){_ID}", re.I
)
_MEMBER_NAME = re.compile(
    rf"(member|worker|judge|annotator|rater|coder|labell?er|user|model|llm){_ID}", re.I
)
_MOST_COLUMNS, _FEWEST_ROWS, _FEWEST_IDS = 8, 50, 20
# Unrelated members would repeat a pair of answers at least this often.
_EXPECTED_REPEATS = 15


def _refuse(name: str, item: object, member: object) -> NoReturn:
    raise ValueError(
        f"{name} seems to have a row for each answer, with the ids of items and "
        f"members in the columns {item!r} and {member!r}, but every column is read as "
        "a member. Pass AnswerLog(items, members, answers), made from three columns."
    )


def check_column_names(keys: Keys | None, name: str) -> None:
    """Refuse a table with a column named for items, and one named for members."""
    items, members = (
        [key for key in keys or () if isinstance(key, str) and pattern.fullmatch(key)]
        for pattern in (_ITEM_NAME, _MEMBER_NAME)
    )
    if items and members:
        _refuse(name, items[0], members[0])


def check_column_values(values: Array, keys: Keys | None, name: str) -> None:
    """Refuse two columns that each repeat their values, but never repeat a pair."""
    if values.ndim != 2 or np.ma.is_masked(values):
        return
    (n_rows, width), values = values.shape, np.asarray(values)
    if n_rows < _FEWEST_ROWS or not 3 <= width <= _MOST_COLUMNS:
        return
    heads = {
        i: list(map(str, head.tolist()))
        for i, head in enumerate(values[:200].T)
        if not has_fractions(head)
    }
    codes: dict[int, Array] = {}
    for pair in combinations(heads, 2):
        if len(set(zip(*map(heads.__getitem__, pair)))) < len(heads[pair[0]]):
            continue
        for i in set(pair) - set(codes):
            column = values[:100_000, i]
            column = column.astype(str) if column.dtype.kind == "O" else column
            codes[i] = factorize(column)[1].astype(np.int64)
        item, member = sorted(pair, key=lambda i: -codes[i].max())
        if _are_ids(codes[item], codes[member]):
            _refuse(name, *(i if keys is None else keys[i] for i in (item, member)))


def _are_ids(items: Array, members: Array) -> bool:
    size = len(items)
    counts = [np.bincount(codes).astype(float) for codes in (items, members)]
    first, second = (count @ (count - 1) for count in counts)
    return bool(
        items.max() >= _FEWEST_IDS
        and first * second / (2 * size * (size - 1)) >= _EXPECTED_REPEATS
        and len(np.unique(items * (members.max() + 1) + members)) == size
    )
