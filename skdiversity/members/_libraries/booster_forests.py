"""The random forests of XGBoost and LightGBM, read without importing either."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit

from ..._utils.validation import Array
from .._combining_rules import MeanLogOdds, both_sides, from_log_odds
from .._member import Member
from .._outputs import NotAnEnsemble
from .._pool import Pool
from .quirks import library_of

#: From an XGBoost regressor's margins to its predictions, for each objective.
_LINKS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], np.exp),
    **dict.fromkeys(["reg:logistic", "binary:logistic"], expit),
    **dict.fromkeys(
        [
            "reg:squarederror",
            "reg:squaredlogerror",
            "reg:pseudohubererror",
            "reg:absoluteerror",
            "reg:quantileerror",
            "binary:logitraw",
        ],
        np.asarray,
    ),
}
_FOR_CLASSES = "binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax"


def is_forest(model: Any) -> bool:
    """Whether a fitted XGBoost or LightGBM model is a random forest."""
    libraries = library_of(model)
    if "lightgbm" in libraries and hasattr(model, "booster_"):
        params = model.booster_.params
        names = "boosting", "boost", "boosting_type"
        mode = next((params[name] for name in names if name in params), None)
        return mode in ("rf", "random_forest")
    if "xgboost" in libraries and hasattr(model, "get_booster"):
        if not model.__sklearn_is_fitted__():
            return False
        if model.get_booster().num_boosted_rounds() != 1:
            return False
        # A model that was loaded from a file has its parameters only in the booster.
        booster = _learner(model)["gradient_booster"]
        dump = booster.get("gbtree", booster)["model"]
        return int(dump.get("gbtree_model_param", {}).get("num_parallel_tree", 1)) > 1
    return False


def _learner(model: Any) -> dict[str, Any]:
    return json.loads(model.get_booster().save_raw("json"))["learner"]


def _refuse_unknown(learner: dict[str, Any], model: Any, is_classifier: bool) -> None:
    """Refuse the XGBoost forests whose trees cannot predict separately."""
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] != "gbtree" or "weight_drop" in booster:
        setting = "booster='dart'"
    elif int(booster["model"]["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
        setting = "multi_strategy='multi_output_tree'"
    elif objective not in (_FOR_CLASSES if is_classifier else _LINKS):
        setting = f"objective={objective!r}"
    else:
        return
    raise NotAnEnsemble(
        f"The trees of {type(model).__name__} cannot be read with {setting}. Use the "
        "default, or pass the model as one member of a list."
    )


def forest_pool(model: Any) -> Pool | None:
    """The trees of an XGBoost or LightGBM forest; None if it has several targets."""
    classes, steps = getattr(model, "classes_", None), []
    if "lightgbm" in library_of(model):
        size = model.booster_.current_iteration()
        trees = [_lightgbm_tree(model, i, classes) for i in range(size)]
    else:
        learner = _learner(model)
        if int(learner["learner_model_param"]["num_target"]) > 1:
            return None
        _refuse_unknown(learner, model, classes is not None)
        forest = _XGBoostMargins(model, learner["gradient_booster"]["model"])
        steps.append(forest)
        link = _LINKS.get(learner["objective"]["name"], np.asarray)
        trees = [_xgboost_tree(i, classes, link) for i in range(forest.size)]
    members = [Member(f"tree_{i}", tree) for i, tree in enumerate(trees)]
    return Pool(
        members,
        classes,
        np.ones(len(members)),
        "predict" if classes is None else "decision_function",
        steps=steps,
        origin="exchangeable",
        variant=None if classes is None else MeanLogOdds,
    )


def _lightgbm_tree(model: Any, i: int, classes: Array | None) -> Any:
    alone = {"start_iteration": i, "num_iteration": 1}
    tree = SimpleNamespace(predict=partial(model.predict, **alone))
    if classes is None:
        tree.is_regressor = True
    else:
        tree.classes_ = classes
        tree.predict_proba = partial(model.predict_proba, **alone)
        tree.decision_function = partial(model.predict, raw_score=True, **alone)
    return tree


@dataclass
class _XGBoostMargins:
    """Turns X into the margins that each tree would give alone."""

    model: Any
    dump: dict[str, Any]

    @property
    def size(self) -> int:
        return self.dump["tree_info"].count(0)

    def transform(self, X: Any) -> Array:
        # A leaf holds its value where an inner node holds its threshold.
        leaves = (
            self.model.apply(X).astype(np.intp).reshape(-1, len(self.dump["trees"]))
        )
        values = np.array(
            [
                np.take(tree["split_conditions"], reached)
                for tree, reached in zip(self.dump["trees"], leaves.T)
            ]
        )
        by_class = np.argsort(self.dump["tree_info"], kind="stable")
        values = values[by_class].reshape(-1, self.size, len(leaves)).transpose(1, 2, 0)
        whole = self.model.predict(X, output_margin=True).reshape(len(leaves), -1)
        start = np.mean(whole - values.sum(axis=0), axis=0)
        margins = start + self.size * values
        return margins[:, :, 0] if margins.shape[2] == 1 else margins


def _xgboost_tree(i: int, classes: Array | None, link: Callable[[Array], Array]) -> Any:
    if classes is None:
        return SimpleNamespace(predict=lambda all_: link(all_[i]), is_regressor=True)
    return SimpleNamespace(
        classes_=classes,
        predict=lambda all_: classes[both_sides(all_[i]).argmax(axis=1)],
        predict_proba=lambda all_: from_log_odds(all_[i]),
        decision_function=lambda all_: all_[i],
    )
