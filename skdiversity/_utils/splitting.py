"""Split samples into folds, for any kind of container."""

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
#: The limit on row positions stored over all splits, at 8 bytes each.
_MAX_POSITIONS = 200_000_000


def take_rows(data: Any, rows: Array) -> Any:
    """Rows of an array, a frame, a sparse matrix or a list, by position."""
    if data is None:
        return None
    if type(data) is np.ndarray:
        return data[rows]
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
    """Whether the model takes a precomputed kernel or distance matrix as X."""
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


def is_number_of_folds(cv: Any) -> bool:
    """Whether `cv` is an int or None, rather than a splitter or splits."""
    return cv is None or isinstance(cv, Integral)


def make_splits(
    cv: Any,
    X: Any,
    y: Any,
    groups: Any,
    classify: bool,
    shuffle: np.random.RandomState | None = None,
    copies: Array | None = None,
) -> list[tuple[Array, Array]]:
    """The training and test rows of each split that has test rows.

    A number of folds keeps any `groups` together, or else any `copies`, which are as
    `find_copies` gives them.
    """
    if isinstance(cv, str):
        raise ValueError(f"cv must be a number or a splitter, got {cv!r}.")
    y = as_array(y, "y")
    check_consistent_length(X, y, groups)
    stratify = classify and y.shape[1:] in ((), (1,))
    if is_number_of_folds(cv):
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
            "The number of splits times samples", size, _MAX_POSITIONS, "Use cv=5."
        )
    splits, rows = splitter.split(X, y, groups), np.arange(len(y))
    if copies is not None:
        strata = encode_by_appearance(y.ravel()) if stratify else 0 * rows
        splits = _with_copies_together(list(splits), copies, strata)
    kept = [(rows[train], rows[test]) for train, test in splits if len(rows[test])]
    if not kept:
        raise ValueError(
            "cv gave no test samples. Pass a splitter or a list of splits."
        )
    return kept


def _with_copies_together(splits: Splits, copies: Array, strata: Array) -> Splits:
    """Move the rows that have copies, and no others, so that copies share a fold.

    They swap places within their stratum, so each fold keeps about its size and mix.
    """
    fold = np.empty(len(copies), np.intp)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    rows = np.flatnonzero(np.bincount(copies)[copies] > 1)
    _, first, unit = np.unique(copies[rows], return_index=True, return_inverse=True)
    leader = rows[first][unit]
    # Sort the duplicates so that each set is contiguous, deal out their folds in order,
    # and give each set the fold of its middle row.
    line = np.lexsort((leader, fold[leader], strata[leader]))
    places = fold[rows][np.lexsort((fold[rows], strata[leader]))]
    _, starts, sizes = np.unique(unit[line], return_index=True, return_counts=True)
    fold[rows] = places[starts + sizes // 2][unit]
    return [
        (np.flatnonzero(fold != number), np.flatnonzero(fold == number))
        for number in range(len(splits))
    ]


def in_time_order(splits: Splits) -> bool:
    """Whether every split trains only on rows before those that it tests."""
    return all(train.max(initial=-1) < test.min() for train, test in splits)


def tested_rows(splits: Sequence[tuple[Array, Array]]) -> Array:
    """The concatenated test rows of all splits. A row may be in several, or none."""
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "cv tests some samples that are also in that split's training set, so the "
            "members would have seen them. Keep the two parts of each split apart."
        )
    return np.concatenate([test for _, test in splits])


def must_train(strata: Array, units: Array | None) -> Array:
    """A mask of the rows whose unit holds most of some class, and so is not held out.

    Without that unit a model could hardly learn the class.
    """
    sizes = np.bincount(strata)
    if units is None:
        return sizes[strata] == 1
    cells = units.astype(np.int64) * len(sizes) + strata
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.isin(units, units[2 * counts[cell] > sizes[strata]])


def hold_out(
    strata: Array,
    fraction: float,
    rng: np.random.RandomState,
    units: Array | None = None,
    part: int = 0,
) -> tuple[Array, Array]:
    """Training and validation rows, stratified, with the rows of a unit on one side.

    `strata` and `units` are numbered from 0. Every stratum has training rows, also one
    with a single sample. With equal states of `rng` and a `fraction` of 1/k, the parts
    0 to k - 1 hold out different rows.
    """
    unit = np.arange(len(strata)) if units is None else encode_by_appearance(units)
    # A unit is assigned to the rarest stratum among its rows.
    by_size = np.argsort(np.bincount(strata), kind="stable")
    rarest = np.full(unit.max() + 1, len(by_size))
    np.minimum.at(rarest, unit, np.argsort(by_size)[strata])
    order = rng.permutation(len(rarest))
    order = order[np.argsort(by_size[rarest[order]], kind="stable")]
    steps = np.floor(fraction * (np.arange(len(order) + 1) + part) + 0.5)
    is_held = np.isin(unit, order[np.diff(steps) > 0]) & ~must_train(strata, units)
    for stratum in np.setdiff1d(strata, strata[~is_held]):
        is_held &= unit != unit[np.argmax(strata == stratum)]
    if not is_held.any():
        what = "samples" if units is None else "groups"
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the {len(order)} {what} "
            f"for validation. Raise it, or pass more {what}."
        )
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
