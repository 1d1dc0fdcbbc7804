"""A user's X, in any container, as one array for each column."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from scipy import sparse

from ..._utils.frames import (
    column_keys,
    columns_of,
    is_categorical,
    is_dict,
    series_to_array,
)
from ..._utils.validation import Array


@dataclass(frozen=True)
class RawColumn:
    """One column as the user gave it."""

    name: Any
    #: Numbers, dates without a time zone, or objects.
    values: Array
    is_categorical: bool = False

    @cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        """The distinct values as Python objects, and each row's position among them."""
        if self.values.dtype.kind != "O":
            items, codes = np.unique(self.values, return_inverse=True)
            return items.tolist(), codes
        positions: dict[Any, int] = {}
        values = self.values.tolist()
        if set(map(type, values)) != {str}:
            values = [v if isinstance(v, Hashable) else str(v) for v in values]
        rows = [positions.setdefault(value, len(positions)) for value in values]
        return list(positions), np.array(rows, np.intp)


@dataclass(frozen=True)
class FeatureTable:
    """A frame, a dict of columns, a matrix or a list of rows, read by column."""

    source: Any
    #: A frame's column names, or else the positions.
    keys: list[Any]
    n_rows: int

    @classmethod
    def of(cls, X: Any) -> "FeatureTable | None":
        """Wrap X as a table; None if it is not tabular, such as texts or images."""
        if is_dict(X):
            shapes = {
                (len(c),) if isinstance(c, list) else np.shape(c) for c in X.values()
            }
            if len(shapes) != 1 or len(length := shapes.pop()) != 1:
                return None
            return cls(X, list(X), length[0])
        if not sparse.issparse(X) and column_keys(X) is None:
            try:
                X = X if isinstance(X, np.ndarray) else _as_matrix(X)
            except (TypeError, ValueError):
                return None
            X = X if np.ma.isMaskedArray(X) else np.asarray(X)
        shape = tuple(getattr(X, "shape", ()))
        if len(shape) != 2 or not all(isinstance(n, int) and n for n in shape):
            return None
        if sparse.issparse(X):
            return cls(sparse.csc_matrix(X), list(range(shape[1])), shape[0])
        return cls(X, list(column_keys(X) or range(shape[1])), shape[0])

    @property
    def has_names(self) -> bool:
        return self.keys != list(range(len(self.keys)))

    @property
    def is_numeric_matrix(self) -> bool:
        """Whether it is a plain array or a sparse matrix of numbers."""
        is_matrix = type(self.source) is np.ndarray or sparse.issparse(self.source)
        return is_matrix and self.source.dtype.kind in "biuf"

    @cached_property
    def _columns(self) -> list[Any]:
        return list(columns_of(self.source))

    def column(self, position: int) -> RawColumn:
        source, name = self.source, self.keys[position]
        if sparse.issparse(source):
            return RawColumn(name, source[:, position].toarray().ravel())
        is_array = isinstance(source, np.ndarray)
        column = source[:, position] if is_array else self._columns[position]
        if np.ma.isMaskedArray(column):
            column = np.ma.masked_array(column, dtype=object).tolist()
        if isinstance(column, list):
            return RawColumn(name, np.fromiter(column, object, len(column)))
        if not is_into_series(column):
            return RawColumn(name, _in_usual_types(np.asarray(column)))
        series = nw.from_native(column, series_only=True)
        # For a single row, narwhals' dtype lookup on a pandas column would dominate the
        # time.
        dtype = getattr(native := series.to_native(), "dtype", None)
        if isinstance(dtype, np.dtype) or getattr(dtype, "name", None) == "str":
            return RawColumn(name, _in_usual_types(np.asarray(native)))
        if getattr(series.dtype, "time_zone", None):  # an array would hold them in UTC
            return RawColumn(name, np.fromiter(series.to_list(), object, len(series)))
        values = _in_usual_types(series_to_array(series))
        return RawColumn(name, values, is_categorical(series))


def _as_matrix(X: Any) -> Array:
    # Use objects, because numpy would convert the numbers in a mixed list to strings.
    return np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)


def _in_usual_types(values: Array) -> Array:
    kind = values.dtype.kind
    if values.ndim != 1 or kind in "cV":
        return np.full(len(values), np.nan)
    if kind == "M":
        return values.astype("M8[us]")
    if kind == "m":
        return values / np.timedelta64(1, "s")
    return values if kind in "fiub" else values.astype(object, copy=False)
