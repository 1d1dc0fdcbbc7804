"""The bits' outputs on samples that their dichotomizers were not trained on."""

import warnings
from typing import Any

import numpy as np

from .._data.samples import Samples
from .._utils.splitting import tested_rows
from .._utils.validation import Array
from ..members._cross_fit import CrossFit, Fold
from ..members._member import Member, fit_whole

_FEWEST_ROWS, _FEWEST_PER_CLASS, _FEWEST_UNITS = 50, 3, 20
# Two folds hold out every row at the least cost. From so many rows there are three, of
# which only as many are fitted as it takes to hold out `_ENOUGH_ROWS`.
_MANY_ROWS, _ENOUGH_ROWS, _MOST_ROWS = 6_000, 4_000, 20_000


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
    n_units = len(np.unique(units[np.concatenate([indices[:0], *tests])]))
    if n_units < _FEWEST_UNITS or sum(map(len, tests)) < max(
        _FEWEST_ROWS, _FEWEST_PER_CLASS * len(classes)
    ):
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
            cross = CrossFit(Samples(X, y, weight), splits)
            (fits,) = cross.run([("code", model)], _read_bits, fit=fit_whole)
        except ValueError:  # as from a learner with inner folds, or many neighbours
            return None
    return tested_rows(splits), np.vstack([fit.result for fit in fits])


def _read_bits(fitted: Member, fold: Fold) -> Array:
    return np.asarray(fitted.model.transform(fold.test.X))
