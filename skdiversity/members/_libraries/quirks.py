"""Where other libraries' models depart from scikit-learn's conventions."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier, is_regressor
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from ..._utils.validation import Array
from .wrappers import look_inside


def classifies(model: Any) -> bool:
    """Whether a model is a classifier; also mlxtend's, whose tags are hidden."""
    if isinstance(model, ClassifierMixin) or is_classifier(model):
        return True
    inner = (
        model[-1] if isinstance(model, Pipeline) else getattr(model, "estimator", None)
    )
    has_tags = hasattr(inner, "__sklearn_tags__")
    return has_tags and not is_regressor(model) and classifies(inner)


_NEVER_NEED_INDICES = (
    type,
    FrozenEstimator,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)


def library_of(model: Any) -> set[str]:
    """The packages that define a model's class and its bases."""
    return {base.__module__.partition(".")[0] for base in type(model).__mro__}


def scores_pairs(model: Any) -> bool:
    """Whether a model's decision scores are one-vs-one, as an SVC's can be."""
    model = look_inside(model).model
    if isinstance(model, BaggingClassifier):
        return scores_pairs(model.estimators_[0])
    return getattr(model, "decision_function_shape", None) == "ovo"


def pairs_to_classes(pairs: Array, n_classes: int) -> Array:
    """Convert one-vs-one scores to one per class, as an SVC does by default."""
    first, second = (np.eye(n_classes)[side] for side in np.triu_indices(n_classes, 1))
    margins = pairs @ (first - second)
    wins = (pairs >= 0) @ first + (pairs < 0) @ second
    return wins + margins / (3 * (np.abs(margins) + 1))


def needs_indices(model: Any) -> bool:
    """Whether y reaches XGBoost, which takes class indices only."""
    if isinstance(model, list | tuple):
        return any(map(needs_indices, model))
    if not hasattr(model, "get_params") or isinstance(model, _NEVER_NEED_INDICES):
        return False
    if "xgboost" in library_of(model):
        return is_classifier(model)
    inner = list(model.get_params(deep=False).values())
    return "skdiversity" not in library_of(model) and needs_indices(inner)


# The parameters that move a classifier's labels toward some classes, and the values at
# which they do not.
_CLASS_SETTINGS: dict[str, Any] = {
    "class_weight": None, "class_weights": None, "auto_class_weights": None,
    "scale_pos_weight": 1, "is_unbalance": False, "priors": None, "class_prior": None,
    "fit_prior": True, "sampling_strategy": None,
}  # fmt: skip


_LOSSES = "loss", "objective", "loss_function"


def favours_classes(model: Any) -> bool:
    """Whether any part sets class weights, priors or a threshold, or resamples.

    Its labels are then not the most probable classes, on purpose.
    """
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return True
    if isinstance(model, list | tuple):
        return any(map(favours_classes, model))
    if hasattr(model, "fit_resample") and not isinstance(model, Pipeline):
        return True
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return False
    params = model.get_params(deep=False)
    grids = [params.get(name) for name in ("param_grid", "param_distributions")]
    grids = [g for grid in grids for g in (grid if isinstance(grid, list) else [grid])]
    settings = [
        *params.items(),
        *(pair for grid in grids if grid for pair in grid.items()),
    ]
    for name, value in settings:
        neutral = _CLASS_SETTINGS.get(name.rpartition("__")[2], value)
        if (
            value is not None
            and value is not neutral
            and not np.array_equal(value, neutral)
        ):
            return True
    return favours_classes(list(params.values()))


def is_constrained(model: Any) -> bool:
    """Whether any part of a model is monotonic or predicts a quantile.

    Only a blend with positive weights that sum to 1 preserves that property.
    """
    if isinstance(model, QuantileRegressor | IsotonicRegression):
        return True
    if isinstance(model, list | tuple | dict):
        return any(
            map(is_constrained, model.values() if isinstance(model, dict) else model)
        )
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return False
    params = model.get_params(deep=False)
    return is_constrained(list(params.values())) or any(
        (name.startswith("monoton") and value is not None)
        or (isinstance(value, str) and name in _LOSSES and "quantile" in value.lower())
        for name, value in params.items()
    )


def refers_to_labels(vote: Any, y: Array) -> bool:
    """Whether a vote's members could fit differently on y than on class indices.

    A voting classifier trains them on indices, and a parameter may refer to a class.
    """
    if not is_classifier(vote):
        return False
    if y.dtype.kind in "iu" and np.array_equal(np.unique(y), np.arange(y.max() + 1)):
        return False
    names = "pos_label", "constant", "scoring", "param_grid", "param_distributions"
    return any(
        isinstance(value, dict | FrozenEstimator)
        or (key.rpartition("__")[2] in names and value is not None)
        for key, value in vote.get_params().items()
    )
