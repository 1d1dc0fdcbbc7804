"""Match rows by the labels of their index, where both sides have one."""

from typing import Any

import numpy as np

from .._utils.frames import is_dict, row_index
from .._utils.validation import abbreviate


def in_order_of(index: Any, data: Any, name: str) -> Any:
    """`data`, or each column of a dict, with its rows in the order of the `index`.

    Rows are matched by label if both indexes hold the same unique labels, and otherwise
    by position. Ambiguous cases raise an error.
    """
    if index is None or (own := row_index(data)) is None:
        return data
    if is_dict(data):
        return {k: in_order_of(index, v, f"{name}[{k!r}]") for k, v in data.items()}
    if len(own) != len(index) or own.equals(index):
        return data
    if not (own.is_unique and index.is_unique) or own.nlevels != index.nlevels:
        return data
    positions = own.get_indexer(index)
    is_numbered = any(each.tolist() == list(range(len(own))) for each in (own, index))
    if (positions >= 0).all() and not is_numbered:
        return data.iloc[positions]
    if (positions >= 0).all():
        raise ValueError(
            f"{name} and the table have the same index in different orders, and one is "
            "just 0 to n - 1, so rows may be meant to match by position or by label. "
            f"To match by position, pass {name}.to_numpy(). To match by label, pass "
            f"{name}.loc[table.index]."
        )
    if not is_numbered and _look_like_ids(own, index, positions):
        odd = [*own.difference(index, sort=False), *index.difference(own, sort=False)]
        raise ValueError(
            f"{name} and the table have mostly the same index in different orders, but "
            f"{abbreviate(map(repr, odd), 6)} are in only one of them. Give both the "
            f"same ids, or to match rows by position, pass {name}.to_numpy()."
        )
    return data


def _look_like_ids(own: Any, index: Any, positions: Any) -> bool:
    """Whether two indexes that partly overlap were meant to match by label."""
    is_shared = positions >= 0
    if own.dtype.kind in "iu":
        # Integer indexes left by dropna or cross-validation overlap less, or are in the
        # same relative order.
        are_parallel = np.array_equal(own.argsort(), index.argsort())
        return bool(is_shared.mean() >= 0.98 and not are_parallel)
    if own.dtype.kind == "M":  # a forecast may be dated a step before its target
        is_moved = np.diff(positions[is_shared]) < 0
    else:
        is_moved = positions[is_shared] != np.flatnonzero(is_shared)
    return bool(is_shared.mean() > 0.5 and is_moved.any())


def matched(**inputs: Any) -> list[Any]:
    """The inputs, each in the order of the first one that has an index."""
    index = row_index(inputs)
    return [in_order_of(index, data, name) for name, data in inputs.items()]
