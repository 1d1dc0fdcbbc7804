"""What is known about scikit-learn's ensembles, and about lists of models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from .._validation import Array
from ._member import Member, check_fitted, library_of
from ._named import is_pair
from ._pool import Pool

FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
ADABOOST = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
STACKING = (ensemble.StackingClassifier, ensemble.StackingRegressor)
_GRADIENT_BOOSTING = (
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)


def refuse_gradient_boosting(model: Any) -> None:
    """Its stages predict corrections, so they have no errors to compare."""
    others = {"xgboost", "lightgbm", "catboost"}
    if isinstance(model, _GRADIENT_BOOSTING) or library_of(model) & others:
        raise TypeError(
            f"{type(model).__name__} is gradient boosting: its stages do not predict "
            "the target, so they have no errors of their own to compare. It can be "
            "one member of a list or of a voting ensemble."
        )


@dataclass
class InputCheck:
    """Turns X into the array that an ensemble gives its members."""

    shell: Any
    dtype: Any

    @classmethod
    def of(cls, model: Any, dtype: Any) -> "InputCheck":
        # An unfitted copy knows the columns, without holding on to any member.
        shell = clone(model)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(shell, name, getattr(model, name))
        return cls(shell, dtype)

    def transform(self, X: Any) -> Any:
        finite: bool | str = False
        if self.dtype is not None:
            finite = "allow-nan" if get_tags(self.shell).input_tags.allow_nan else True
        return validate_data(
            self.shell,
            X,
            reset=False,
            dtype=self.dtype,
            accept_sparse="csr",
            ensure_all_finite=finite,
            allow_nd=self.dtype is None,
        )


def named_models(models: Any) -> list[tuple[str, Any]]:
    """Name the items of a dict, of a list of pairs or of a plain list."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    if all(map(is_pair, models)):
        return [(str(name), model) for name, model in models]
    kinds = [type(model).__name__.lower() for model in models]
    return [
        (f"{kind}_{i}" if kinds.count(kind) > 1 else kind, model)
        for i, (kind, model) in enumerate(zip(kinds, models))
    ]


def pool_of(model: Any) -> Pool | None:
    """The members of a list, or of an ensemble with one target; else None."""
    if isinstance(model, Mapping | list | tuple):
        members = [Member(*pair) for pair in named_models(model)]
        for member in members:
            check_fitted(member.name, member.model)
        return Pool.of(members)
    if not isinstance(model, FORESTS + BAGGING + ADABOOST + VOTING + STACKING):
        return None
    classes = model.classes_ if is_classifier(model) else None
    if getattr(model, "n_outputs_", 1) > 1 or isinstance(classes, list):
        return None
    if isinstance(model, VOTING + STACKING):
        pool = _named_pool(model, classes)
    else:
        pool = _generated_pool(model, classes)
    if classes is not None and not isinstance(model, ADABOOST):
        indices = set(range(len(classes)))
        for member in pool.members:
            # Frozen and prefit members answer in labels; all others in class indices.
            own = member.classes
            if own is None or (own.dtype.kind != "b" and set(own.tolist()) <= indices):
                member.labels = classes
    return pool


def _named_pool(model: Any, classes: Array | None) -> Pool:
    weights = getattr(model, "weights", None)
    kept = [i for i, (_, member) in enumerate(model.estimators) if member != "drop"]
    members = [
        Member(model.estimators[i][0], m) for i, m in zip(kept, model.estimators_)
    ]
    weights = (
        np.ones(len(kept)) if weights is None else np.asarray(weights, float)[kept]
    )
    if isinstance(model, STACKING):
        return Pool(members, classes, weights)
    soft = getattr(model, "voting", None) == "soft"
    return Pool(members, classes, weights, "predict_proba" if soft else "predict")


def _generated_pool(model: Any, classes: Array | None) -> Pool:
    is_forest, fitted = isinstance(model, FORESTS), model.estimators_
    columns = getattr(model, "estimators_features_", [None] * len(fitted))
    word = "tree" if is_forest else "member"
    members = [
        Member(f"{word}_{i}", member, own, is_forest_tree=is_forest)
        for i, (member, own) in enumerate(zip(fitted, columns))
    ]
    steps = [InputCheck.of(model, np.float32 if is_forest else None)]
    pool = Pool(members, classes, np.ones(len(members)), "predict", steps=steps)
    if isinstance(model, ADABOOST):
        pool.weights = model.estimator_weights_[: len(members)]
        pool.uses_median = classes is None
    elif classes is not None and hasattr(fitted[0], "predict_proba"):
        pool.combines = "predict_proba"
    return pool
