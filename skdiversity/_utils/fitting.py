"""Helpers that the estimators share to read targets, fit and set seeds."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .arrays import as_array, has_fractions
from .validation import Array

MAX_SEED = np.iinfo(np.int32).max
_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def all_or_nothing(fit: _Fit) -> _Fit:
    """Make a fit that fails leave the estimator as it was."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(_Fit, guarded)


def inherit_tags(tags: Tags, estimators: Iterable[Any]) -> Tags:
    """Set a meta-estimator's input tags to what all of its estimators accept."""
    inner = [
        get_tags(e).input_tags for e in estimators if hasattr(e, "__sklearn_tags__")
    ]
    tags.input_tags.sparse = all(each.sparse for each in inner)
    tags.input_tags.allow_nan = all(each.allow_nan for each in inner)
    tags.input_tags.positive_only = any(each.positive_only for each in inner)
    tags.input_tags.pairwise = any(each.pairwise for each in inner)
    return tags


def check_input_features(estimator: Any, input_features: Any) -> None:
    """Refuse names for `get_feature_names_out` that are not those seen in fit."""
    if input_features is not None and hasattr(estimator, "n_features_in_"):
        OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)


def read_target(X: Any, y: Any) -> Array:
    """One label or number for each sample of X."""
    require_target(y)
    target = one_target(as_array(y, "y"))
    check_consistent_length(X, target)
    return target


def require_target(y: Any) -> None:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")


def one_target(y: Array) -> Array:
    """Refuse several columns, and flatten a single one as scikit-learn does."""
    if y.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"y should be a 1d array, one label or number for each sample; got shape "
            f"{y.shape}. For several targets, wrap the model in "
            "MultiOutputClassifier or MultiOutputRegressor."
        )
    return column_or_1d(y, warn=True) if y.ndim > 1 else y


def find_classes(target: Array) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    if has_fractions(target):
        raise ValueError(
            f"Unknown label type: y is {type_of_target(target)}, and a classifier "
            "needs class labels."
        )
    classes, indices = np.unique(target, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; two or more are needed.")
    return classes, indices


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


def clone_model(name: str, model: Any) -> Any:
    """Clone a model, and name it in the error if that fails."""
    try:
        return clone(model)
    except RuntimeError as error:
        raise RuntimeError(
            f"scikit-learn cannot clone {name}: {error}. If that parameter is a list, "
            "as CatBoost's cat_features, a tuple works."
        ) from error
