"""The columns of a user's X, each as numbers, dates or categories."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from narwhals.dependencies import is_into_series
from scipy import sparse

from .._utils.arrays import is_absent
from .._utils.frames import (
    column_keys,
    columns_of,
    is_categorical,
    is_dict,
    series_to_array,
)
from .._utils.validation import Array


@dataclass(frozen=True)
class Feature:
    """One column. Numbers have NaN in a gap, dates NaT, and categories None."""

    kind: Literal["number", "date", "category"]
    values: Array

    @property
    def gaps(self) -> Array:
        if self.kind == "category":
            return np.equal(self.values, np.array(None))
        return np.isnan(self.values)

    def levels(self, most: int, fewest_rows: int = 1) -> list[Any]:
        """The commonest categories, in an order that the rows' order does not set."""
        counts = Counter(self.values.tolist())
        counts.pop(None, None)
        common = [level for level, count in counts.items() if count >= fewest_rows]
        return sorted(common, key=lambda level: (-counts[level], str(level)))[:most]


@dataclass(frozen=True)
class FeatureTable:
    """A frame, a dict of columns, a matrix or a list of rows, read by column."""

    source: Any
    #: A frame's column names, or else the positions.
    keys: list[Any]
    n_rows: int

    @classmethod
    def of(cls, X: Any) -> "FeatureTable | None":
        """Read X as a table; None if it is none, as texts and images are not."""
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

    @cached_property
    def _columns(self) -> list[Any]:
        return list(columns_of(self.source))

    def column(self, position: int, rows: Array | slice = slice(None)) -> Feature:
        """Some rows of one column."""
        source = self.source
        if sparse.issparse(source):
            column = source[:, position].toarray().ravel()
        elif isinstance(source, np.ndarray):
            column = source[:, position]
        else:
            column = self._columns[position]
        if np.ma.isMaskedArray(column):
            column = np.where(np.ma.getmaskarray(column), None, column.data)  # type: ignore[call-overload]
        is_category = is_categorical(column)
        if isinstance(column, list):
            values = np.fromiter(column, dtype=object, count=len(column))
        else:
            values = (series_to_array if is_into_series(column) else np.asarray)(column)
        values = values.astype(object) if is_category else values
        return _feature(values[rows], is_category)


def _as_matrix(X: Any) -> Array:
    # As objects, since numpy would spell a list's numbers as text beside its strings.
    return np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)


def _feature(values: Array, is_category: bool) -> Feature:
    kind = values.dtype.kind
    if values.ndim != 1 or kind in "cV":
        return Feature("number", np.full(len(values), np.nan))
    if kind in "fiub":
        return Feature("number", values)
    if kind == "M":
        return Feature("date", values.astype("M8[us]"))
    if kind == "m":
        return Feature("number", values / np.timedelta64(1, "s"))
    items = values.tolist()
    if set(map(type, items)) != {str}:
        # Lists and the like may not be hashable, and JSON would not take them.
        plain = str, Real, np.bool_, Decimal, date
        items = [str(v) if hasattr(v, "__len__") else v for v in items]
        items = [
            None if is_absent(v) else v if isinstance(v, plain) else str(v)
            for v in items
        ]
    types = set(map(type, items)) - {type(None)}
    if not is_category and all(issubclass(t, Real | np.bool_ | Decimal) for t in types):
        is_whole = types <= {bool} or types <= {int}
        return Feature(
            "number", np.array(items, None if is_whole and None not in items else float)
        )
    if not is_category and all(issubclass(t, date) for t in types):
        local = [
            v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in items
        ]
        return Feature("date", np.array(local, dtype="M8[us]"))
    return Feature("category", np.fromiter(items, dtype=object, count=len(items)))
