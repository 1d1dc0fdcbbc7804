"""One reader for each family of ensembles whose members share a target."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from ..._utils.validation import Array
from .._combining_rules import Samme
from .._member import Member, check_fitted
from .._named_estimators import is_pair
from .._outputs import NotAnEnsemble
from .._pool import Pool, own_pool
from .booster_forests import forest_pool, is_forest
from .quirks import library_of
from .wrappers import look_inside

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


def is_made_of_trees(model: Any) -> bool:
    """Whether a model, fitted or not, is a forest or hands its samples on to one."""
    if isinstance(model, Pipeline):
        return is_made_of_trees(model.steps[-1][1])
    if isinstance(model, FORESTS + BAGGING + ADABOOST):
        return isinstance(model, FORESTS)
    inner = getattr(model, "regressor", getattr(model, "estimator", None))
    return is_forest(model) if inner is None else is_made_of_trees(inner)


def refuse_gradient_boosting(model: Any) -> None:
    """Refuse gradient boosting, whose stages predict corrections and not y."""
    others = library_of(model) & {"xgboost", "lightgbm", "catboost"}
    if isinstance(model, _GRADIENT_BOOSTING) or (others and not is_forest(model)):
        raise NotAnEnsemble(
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
        # An unfitted clone can validate the features without keeping the members in
        # memory.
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


def separate_members(model: Any) -> list[tuple[str, Any]] | None:
    """The named members of a list, a dict, a vote or a stack; None for any other model.

    These can be fitted one by one. In a frozen list each member is frozen.
    """
    models = model.estimators if type(model) in VOTING + STACKING else model
    inner = models.estimator if isinstance(models, FrozenEstimator) else models
    if not isinstance(inner, Mapping | list | tuple):
        return None
    pairs = [(name, m) for name, m in named_models(inner) if m != "drop"]
    return pairs if inner is models else [(n, FrozenEstimator(m)) for n, m in pairs]


def pool_of(model: Any) -> Pool | None:
    """The members of a list, or of an ensemble with one target; else None."""
    if (pool := own_pool(model)) is not None:
        return pool
    if isinstance(model, Mapping | list | tuple):
        members = [Member(*pair) for pair in named_models(model)]
        for member in members:
            check_fitted(member.name, member.model)
        return Pool.of(members)
    classes = getattr(model, "classes_", None)
    if getattr(model, "n_outputs_", 1) > 1 or isinstance(classes, list):
        return None
    if isinstance(model, FORESTS + BAGGING + ADABOOST):
        return _generated_pool(model, classes)
    if isinstance(model, VOTING + STACKING):
        return _named_pool(model, classes)
    if isinstance(model, CalibratedClassifierCV):
        return _calibrated_pool(model)
    if "mlxtend" in library_of(model):
        return _mlxtend_pool(model)
    return forest_pool(model) if is_forest(model) else None


def _in_labels(members: list[Member], classes: Array | None, prefit: bool) -> Pool:
    """Pool the members, mapping class indices back to labels where they use them."""
    if classes is None:
        return Pool(members, None, np.ones(len(members)))
    labels, indices = set(classes.tolist()), set(range(len(classes)))

    def in_labels(member: Member) -> Member:
        seen = indices if member.classes is None else set(member.classes.tolist())
        is_prefit = prefit or look_inside(member.model).is_frozen
        uses_indices = seen <= indices and not (is_prefit and seen <= labels)
        return replace(member, labels=classes) if uses_indices else member

    pool = Pool.of(list(map(in_labels, members)), classes)
    return replace(pool, classes=classes) if pool.classes is None else pool


def with_vote(pool: Pool, model: Any, kept: Any) -> Pool:
    """Give the pool a voting model's rule. `kept` selects the model's weights."""
    if model.weights is not None:
        pool = replace(pool, weights=np.asarray(model.weights, float)[kept])
    soft = getattr(model, "voting", None) == "soft"
    return replace(pool, combines="predict_proba" if soft else "predict")


def _named_pool(model: Any, classes: Array | None) -> Pool:
    kept = [i for i, (_, member) in enumerate(model.estimators) if member != "drop"]
    members = [
        Member(model.estimators[i][0], m) for i, m in zip(kept, model.estimators_)
    ]
    pool = _in_labels(members, classes, getattr(model, "cv", None) == "prefit")
    return pool if isinstance(model, STACKING) else with_vote(pool, model, kept)


def _generated_pool(model: Any, classes: Array | None) -> Pool:
    of_trees, fitted = isinstance(model, FORESTS), model.estimators_
    columns = getattr(model, "estimators_features_", [None] * len(fitted))
    word = "tree" if of_trees else "member"
    members = [
        Member(f"{word}_{i}", member, features, classes if of_trees else None, of_trees)
        for i, (member, features) in enumerate(zip(fitted, columns))
    ]
    pool = Pool(members, classes, np.ones(len(members)))
    if isinstance(model, BAGGING):
        pool = _in_labels(members, classes, prefit=False)
    pool = replace(pool, steps=[InputCheck.of(model, np.float32 if of_trees else None)])
    if of_trees and getattr(model, "is_categorical_", None) is not None:
        # Only the forest can encode categories as its trees know them.
        alone = [Member(m.name, _forest_of(m.model, model)) for m in members]
        pool = replace(pool, members=alone, steps=[])
    if isinstance(model, ADABOOST):
        return replace(
            pool,
            weights=model.estimator_weights_[: len(members)],
            combines="predict",
            uses_median=classes is None,
            origin="boosted",
            variant=Samme,
        )
    soft = classes is not None and hasattr(fitted[0], "predict_proba")
    combines = "predict_proba" if soft else "predict"
    return replace(pool, combines=combines, origin="exchangeable")


def _forest_of(tree: Any, forest: Any) -> Any:
    alone = copy(forest).set_params(n_estimators=1, n_jobs=None, verbose=0)
    alone.estimators_, alone.tree_ = [tree], tree.tree_
    return alone


@dataclass
class CalibratedCopy:
    predict_proba: Callable[[Any], Array]
    classes_: Array

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _calibrated_pool(model: Any) -> Pool:
    """Pool each fold's calibrated model, or its members if it is an ensemble."""
    members, copies = [], []
    for i, fold in enumerate(model.calibrated_classifiers_):
        whole = CalibratedCopy(fold.predict_proba, model.classes_)
        copies.append(Member(f"fold_{i}", whole))
        inside = look_inside(fold.estimator)
        if (pool := pool_of(inside.model)) is not None:
            steps = inside.steps + pool.steps
            members += [
                replace(member, name=f"fold_{i}/{member.name}", steps=steps)
                for member in pool.members
            ]
    if members:
        return Pool.of(members, model.classes_)
    return replace(Pool.of(copies), combines="predict_proba")


def _mlxtend_pool(model: Any) -> Pool | None:
    fitted = getattr(model, "clfs_", None) or getattr(model, "regr_", None)
    if fitted is None:
        return None
    members = [Member(*pair) for pair in named_models(fitted)]
    if not hasattr(model, "voting"):
        return Pool.of(members)
    pool = _in_labels(members, model.classes_, not model.fit_base_estimators)
    return with_vote(pool, model, slice(None))
