"""The bits' outputs on samples that their dichotomizers were not trained on."""

import warnings
from typing import Any

import numpy as np

from .._utils.cross_fit import cross_fit
from .._utils.splitting import equal_rows
from .._utils.validation import Array

_FEWEST_ROWS, _FEWEST_PER_CLASS = 50, 3
# Two folds hold out every row at the least cost. From so many rows there are three, of
# which only as many are fitted as it takes to hold out `_ENOUGH_ROWS`.
_MANY_ROWS, _ENOUGH_ROWS, _MOST_ROWS = 6_000, 4_000, 20_000


def independent_units(X: Any, groups: Array | None, n_classes: int) -> Array:
    """A number for each row, the same for those that must share a fold.

    These are the `groups`, or else the copies of a row. If X has few distinct rows, new
    samples repeat them too, so each row then counts on its own.
    """
    if groups is not None:
        return groups
    units = equal_rows(X)
    is_varied = units.max() + 1 >= max(_FEWEST_ROWS, 10 * n_classes)
    return units if is_varied else np.arange(len(units))


def _test_rows(
    y: Array, weight: Array, units: Array, rng: np.random.RandomState
) -> list[Array]:
    """The rows of each fold that is held out, stratified by the class indices `y`."""
    rows = np.flatnonzero(weight)
    n_folds = 2 if len(rows) < _MANY_ROWS else 3
    class_of_unit = np.full(units.max() + 1, -1)
    class_of_unit[units[rows]] = y[rows]
    order = rng.permutation(len(class_of_unit))
    order = order[np.argsort(class_of_unit[order], kind="stable")]
    fold = (np.argsort(order) % n_folds)[units]
    tests: list[Array] = []
    while len(tests) < 2 and sum(map(len, tests)) < _ENOUGH_ROWS:
        is_test = fold[rows] == len(tests)
        # The units of a class that would leave the training rows stay in them.
        lost = ~np.isin(y[rows], y[rows[~is_test]])
        tests.append(rows[is_test & ~np.isin(units[rows], units[rows[lost]])])
    return [test for test in tests if len(test)]


def held_out_bits(
    model: Any,
    X: Any,
    y: Array,
    weight: Array | None,
    units: Array,
    rng: np.random.RandomState,
) -> tuple[Array, Array] | None:
    """Some rows, and the outputs for them of copies of `model` that did not see them.

    None where the rows are too few: for a decoder, or for the learner to fit on a fold.
    """
    classes, indices = np.unique(y, return_inverse=True)
    tests = _test_rows(
        indices, np.ones(len(y)) if weight is None else weight, units, rng
    )
    n_rows = sum(map(len, tests))
    if n_rows < max(_FEWEST_ROWS, _FEWEST_PER_CLASS * len(classes)) or units.max() < 9:
        return None
    splits = [
        (
            np.setdiff1d(np.arange(len(y)), test),
            np.sort(rng.permutation(test)[:_MOST_ROWS]),
        )
        for test in tests
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit on all rows has raised what applies
        try:
            folds = cross_fit(model, X, y, splits, _read_bits, sample_weight=weight)
        except ValueError:  # as from a learner with inner folds, or many neighbours
            return None
    return np.concatenate([f.rows for f in folds]), np.vstack([f.result for f in folds])


def _read_bits(model: Any, X: Any, y: Any, weight: Array | None) -> Array:
    return np.asarray(model.transform(X))
