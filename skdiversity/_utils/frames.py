"""Frames and series of any library, through narwhals, a column at a time."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_like_dataframe,
    is_pandas_like_series,
    is_pyarrow_chunked_array,
)
from scipy import sparse

from .validation import Array


def is_dict(table: Any) -> bool:
    """Whether a table is a dict of columns. One sparse format is a dict of cells."""
    return isinstance(table, Mapping) and not sparse.issparse(table)


def column_keys(table: Any) -> tuple[Hashable, ...] | None:
    """The column names of a frame, or the keys of a dict, in their own types."""
    if is_dict(table):
        return tuple(table)
    if is_pandas_like_dataframe(table):  # narwhals refuses names that repeat
        return tuple(table.columns) or None
    return tuple(as_frame(table).columns) or None if is_into_dataframe(table) else None


def as_frame(table: Any) -> Any:
    """Convert to a narwhals frame, numbering the columns of a pandas frame.

    pandas allows column names that narwhals rejects.
    """
    if is_pandas_like_dataframe(table):
        table = table.copy(deep=False)
        table.columns = range(table.shape[1])
    return nw.from_native(table, eager_only=True)


def columns_of(table: Any) -> Iterable[Any]:
    """The columns of a frame or a dict, or a series as the one column; else none."""
    if is_dict(table):
        return table.values()
    if is_into_dataframe(table):
        return as_frame(table).iter_columns()
    return [table] if is_into_series(table) else []


def take_columns(table: Any, positions: Sequence[int]) -> Any:
    """Some columns of a frame or a dict, in the same kind of container."""
    if is_dict(table):
        items = list(table.items())
        return dict(items[position] for position in positions)
    if is_pandas_like_dataframe(table):
        return table.iloc[:, list(positions)]
    return as_frame(table)[:, list(positions)].to_native()


def holds_own_gaps(dtype: Any) -> bool:
    """Whether numpy's array of a column shows its nulls, as NaN or as objects."""
    return dtype.is_float() or isinstance(dtype, nw.String | nw.Object)


def series_to_array(column: Any) -> Array:
    """A column in its own type, with NaN, NaT or None for each null.

    Integers with a null become objects, since floats would merge large ids.
    """
    series = nw.from_native(column, series_only=True)
    if holds_own_gaps(series.dtype) or not (nulls := series.is_null().to_numpy()).any():
        return series.to_numpy()
    known = series.drop_nulls().to_numpy()
    values = np.full(len(nulls), None, known.dtype if known.dtype.kind in "mM" else "O")
    values[~nulls] = known
    return values


def is_categorical(column: Any) -> bool:
    """Whether a column has a categorical dtype, whatever its values."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    return is_into_series(column) and isinstance(series.dtype, nw.Categorical | nw.Enum)


def category_order(table: Any) -> list[Any] | None:
    """The categories from the lowest up, if all columns have the same ordered ones."""
    orders = list(map(_ordered_categories, columns_of(table)))
    return orders[0] if orders and all(o == orders[0] for o in orders) else None


def _ordered_categories(column: Any) -> list[Any] | None:
    """A column's categories, if its type gives them an order.

    narwhals' ``is_ordered_categorical`` fails on pandas columns that Arrow backs. Its
    old versions also fail on a polars Categorical, or call that one ordered.
    """
    if not is_categorical(column):
        return None
    series = nw.from_native(column, series_only=True)
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    native = series.to_native()
    dtype = native.type if is_pyarrow_chunked_array(native) else native.dtype
    if not getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False):
        return None
    arrow = series.to_arrow()
    arrow = arrow.combine_chunks() if is_pyarrow_chunked_array(arrow) else arrow
    return arrow.dictionary.to_pylist()


def row_index(data: Any) -> Any:
    """The row labels of a frame or a series that has them; of a dict, the first."""
    if is_dict(data):
        indexes = (row_index(column) for column in data.values())
        return next((index for index in indexes if index is not None), None)
    has_index = is_pandas_like_dataframe(data) or is_pandas_like_series(data)
    return data.index if has_index else None
