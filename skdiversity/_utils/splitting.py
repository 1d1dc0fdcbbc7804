"""Dividing samples, in whatever container they come."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import check_consistent_length, get_tags, indexable

from .arrays import as_array, encode_by_appearance
from .frames import is_dict, row_index
from .validation import Array, check_integer, check_limit

#: The training and the test positions of each fold.
Splits = Sequence[tuple[Array, Array]]
#: Over all splits; they take 8 bytes each.
_MOST_POSITIONS = 200_000_000


def take_rows(data: Any, rows: Array) -> Any:
    """Rows of an array, a frame, a sparse matrix or a list, by position."""
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if row_index(data) is not None and not is_dict(data):
        return data.iloc[rows]
    if is_into_dataframe(data) or is_into_series(data):
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows
        return nw.from_native(data, eager_only=True, allow_series=True)[
            positions
        ].to_native()
    return indexable(data)[0][rows]


def takes_kernel(model: Any) -> bool:
    """Whether the columns of X are the training samples."""
    if isinstance(model, list | tuple):
        return any(map(takes_kernel, model))
    # A frozen model's columns are the samples that it was once trained on.
    if isinstance(model, FrozenEstimator) or not hasattr(model, "__sklearn_tags__"):
        return False
    return get_tags(model).input_tags.pairwise


def take_samples(model: Any, X: Any, rows: Array, train: Array) -> Any:
    """Rows of X for a model that trains on `train`, as cross-validation takes them.

    A precomputed kernel or distance matrix keeps the columns of the training rows.
    `model` may be a list of models, or of (name, model).
    """
    if not takes_kernel(model):
        return take_rows(X, rows)
    X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.shape[0] != X.shape[1]:
        raise ValueError(
            "The model takes a precomputed kernel or distances, so X must be square: "
            f"a row and a column for each sample. Got shape {X.shape}."
        )
    return X[np.ix_(rows, train)]


def equal_rows(X: Any) -> Array:
    """A number for each row of X, from 0, which is the same for equal rows."""
    rng = np.random.RandomState(0)
    if sparse.issparse(X):
        return encode_by_appearance(X.tocsr() @ rng.rand(X.shape[1]))
    rows = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    rows = rows.reshape(len(rows), -1)
    if rows.dtype.kind in "biuf":
        rows = np.ascontiguousarray(rows + 0)  # which makes -0.0 equal to 0.0
        keys = [hash(row.tobytes()) for row in rows]
    else:
        keys = [hash(repr(row.tolist())) for row in rows]
    return encode_by_appearance(np.array(keys))


def find_copies(X: Any, y: Array) -> tuple[Array, int, int]:
    """`equal_rows`, the number of repeats, and of those with another y."""
    units, y = equal_rows(X), y.reshape(len(y), -1)
    first = np.unique(units, return_index=True)[1]
    return units, len(y) - len(first), int((y != y[first][units]).any(axis=1).sum())


def independent_units(X: Any, y: Array, groups: Array | None) -> Array:
    """A number for each row, the same for those that must share a fold.

    These are the `groups`, or else the copies of a row. Where rows recur many times and
    often differ in their class y, they are no copies but a coarse X, which new samples
    repeat too.
    """
    if groups is not None:
        return groups
    units, n_copies, n_other = find_copies(X, y)
    is_coarse = n_other > 0.05 * n_copies and len(y) >= 4 * (len(y) - n_copies)
    return np.arange(len(y)) if is_coarse else units


def make_splits(
    cv: Any,
    X: Any,
    y: Any,
    groups: Any,
    classify: bool,
    shuffle: np.random.RandomState | None = None,
) -> list[tuple[Array, Array]]:
    """The training and test rows. A number of folds keeps any groups together.

    A split without test rows is left out.
    """
    if isinstance(cv, str):
        raise ValueError(f"cv must be a number or a splitter, got {cv!r}.")
    y = as_array(y, "y")
    check_consistent_length(X, y, groups)
    if cv is None or isinstance(cv, Integral):
        stratify = classify and y.shape[1:] in ((), (1,))
        if groups is None:
            kind = StratifiedKFold if stratify else KFold
        else:
            kind = StratifiedGroupKFold if stratify else GroupKFold
        n_folds = 5 if cv is None else check_integer("cv", cv, 2)
        cv = kind(n_folds, shuffle=shuffle is not None, random_state=shuffle)
    splitter = check_cv(cv)
    if hasattr(splitter, "get_n_splits"):
        size = splitter.get_n_splits(X, y, groups) * len(y)
        check_limit(
            "The number of splits times samples", size, _MOST_POSITIONS, "Use cv=5."
        )
    splits, rows = splitter.split(X, y, groups), np.arange(len(y))
    kept = [(rows[train], rows[test]) for train, test in splits if len(rows[test])]
    if not kept:
        raise ValueError(
            "cv gave no test samples. Pass a splitter or a list of splits."
        )
    return kept


def in_time_order(splits: Splits) -> bool:
    """Whether every split trains only on rows before those that it tests."""
    return all(train.max(initial=-1) < test.min() for train, test in splits)


def tested_rows(splits: Sequence[tuple[Array, Array]]) -> Array:
    """The test parts, laid end to end. A row may be in several, or in none."""
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "cv tests some samples that are also in that split's training set, so the "
            "members would have seen them. Keep the two parts of each split apart."
        )
    return np.concatenate([test for _, test in splits])


def hold_out(
    strata: Array, fraction: float, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Training and validation rows, stratified.

    Unlike `train_test_split` it accepts a class with one sample, which trains.
    """
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    chosen = np.diff(np.floor(fraction * np.arange(len(order) + 1) + 0.5)) > 0
    starts = np.unique(strata[order], return_index=True)[1]
    chosen[starts[np.logical_and.reduceat(chosen, starts)]] = False
    if not chosen.any():
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the {len(strata)} samples "
            "for validation. Raise it, or pass more samples."
        )
    return np.sort(order[~chosen]), np.sort(order[chosen])
