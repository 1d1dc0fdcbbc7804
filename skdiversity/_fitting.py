"""What the package's estimators share when they read labels, split and seed."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ._arrays import as_array, has_fractions
from ._validation import Array

MAX_SEED = np.iinfo(np.int32).max


def read_target(X: Any, y: Any) -> Array:
    """One label or number for each sample of X."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    target = as_array(y, "y")
    if target.ndim > 1:
        target = column_or_1d(target, warn=True)
    check_consistent_length(X, target)
    return target


def read_classes(X: Any, y: Any) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    target = read_target(X, y)
    if has_fractions(target):
        raise ValueError(
            f"Unknown label type: y is {type_of_target(target)}, and a classifier "
            "needs class labels."
        )
    classes, indices = np.unique(target, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; two or more are needed.")
    return classes, indices


def hold_out(
    strata: Array, fraction: float, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Training and validation rows, stratified.

    Unlike `train_test_split` it accepts a class with one sample, which trains.
    """
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    chosen = np.diff(np.floor(fraction * np.arange(len(order) + 1) + 0.5)) > 0
    left = np.bincount(strata[order], ~chosen)
    chosen[np.searchsorted(strata[order], np.flatnonzero(left == 0))] = False
    if not chosen.any():
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the {len(strata)} samples "
            "for validation. Raise it, or pass more samples."
        )
    return np.sort(order[~chosen]), np.sort(order[chosen])


def seed_names(estimator: Any) -> list[str]:
    """The names of all random_state parameters, at any depth."""
    names = estimator.get_params()
    return sorted(name for name in names if name.split("__")[-1] == "random_state")


def seeded(estimator: Any, seed: int, *, overwrite: bool = False) -> Any:
    """Give the random_state parameters of a fresh clone different seeds."""
    rng, current = np.random.RandomState(seed), estimator.get_params()
    seeds = {
        name: int(rng.randint(MAX_SEED))
        for name in seed_names(estimator)
        if overwrite or current[name] is None
    }
    if seeds:
        estimator.set_params(**seeds)
    return estimator
