"""The bits' outputs on samples that their dichotomizers were not trained on."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.samples import Samples
from .._utils.fitting import MAX_SEED
from .._utils.splitting import Splits, hold_out, must_train, take_rows
from .._utils.validation import Array
from ..members._cross_fit import CrossFit
from ..members._fit_jobs import Fold
from ..members._member import Member

_MIN_ROWS, _MIN_PER_CLASS, _MIN_GROUPS = 50, 3, 20
# Two folds are the cheapest way to hold out every row. From `_MANY_ROWS` rows there are
# three folds, and only as many are fitted as it takes to hold out `_ENOUGH_ROWS`.
_MANY_ROWS, _ENOUGH_ROWS, _MAX_ROWS = 6_000, 4_000, 20_000


def _splits(samples: Samples, rng: np.random.RandomState) -> Splits:
    """The rows to train on and the rows to predict, for one or two folds.

    A group that holds most of a class is always in the training set. Its rows are still
    predicted, because a decoder that never saw a class would learn to rule it out.
    """
    everything = np.arange(len(samples))
    rows = everything if samples.weight is None else np.flatnonzero(samples.weight)
    y, units = samples.y[rows], take_rows(samples.units, rows)
    n_folds, seed = 2 if len(rows) < _MANY_ROWS else 3, rng.randint(MAX_SEED)
    always_trained = rng.permutation(rows[must_train(y, units)])
    splits: list[tuple[Array, Array]] = []
    while len(splits) < 2 and sum(len(read) for _, read in splits) < _ENOUGH_ROWS:
        part, same_rng = len(splits), np.random.RandomState(seed)
        held = rows[hold_out(y, 1 / n_folds, same_rng, units, part)[1]]
        read = rng.permutation(np.r_[held, always_trained[part::n_folds]])[:_MAX_ROWS]
        splits.append((np.setdiff1d(everything, held), np.sort(read)))
    return splits


def held_out_bits(
    model: Any, samples: Samples, classes: Array, rng: np.random.RandomState
) -> tuple[Array, Array] | None:
    """Return some rows, and their out-of-fold outputs from clones of `model`.

    The y of `samples` holds indices into `classes`. Returns None if there are too few
    rows to fit a decoder, or to fit the model on a fold.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit on all rows has already warned
        try:
            splits = _splits(samples, rng)
            held = np.concatenate([np.setdiff1d(read, train) for train, read in splits])
            units = held if samples.units is None else samples.units[held]
            fewest = max(_MIN_ROWS, _MIN_PER_CLASS * len(classes))
            if len(held) < fewest or len(np.unique(units)) < _MIN_GROUPS:
                return None
            cross = CrossFit(replace(samples, y=classes[samples.y]), splits)
            (fits,) = cross.run([("code", model)], _read_bits, keep_y=True)
        except ValueError:  # the fold is too small, say for inner folds or k-NN
            return None
    rows = np.concatenate([read for _, read in splits])
    return rows, np.vstack([fit.result for fit in fits])


def _read_bits(fitted: Member, fold: Fold) -> Array:
    return np.asarray(fitted.model.transform(fold.test.X))
