"""Unwrap models that delegate to a single inner model."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.validation import check_is_fitted


class HandedOn:
    """A step that transforms X as a wrapper does before calling its ``estimator_``.

    It replaces that estimator in a copy of the wrapper, so the estimator is not kept.
    """

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = copy(wrapper)
        self.wrapper.estimator_ = self

    def predict(self, X: Any) -> Any:
        return X

    def transform(self, X: Any) -> Any:
        return self.wrapper.predict(X)


@dataclass
class Inside:
    """The innermost model, and what its wrappers do."""

    model: Any
    #: Objects whose ``transform`` X passes through on its way to the model.
    steps: list[Any] = field(default_factory=list)
    #: Whether a wrapper makes a prediction of its own from the model's scores.
    decides: bool = False
    #: The steps that change the rows in training only, such as resamplers.
    resamplers: list[Any] = field(default_factory=list)
    is_frozen: bool = False


def transform(steps: Iterable[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def predicts_in_a_known_way(model: Any) -> bool:
    """False for a third-party subclass that overrides how its base class predicts."""
    methods = (getattr(type(model), m, None) for m in ("predict", "predict_proba"))
    makers = {method.__module__.partition(".")[0] for method in methods if method}
    return makers <= {"sklearn", "skdiversity", "imblearn", "mlxtend"}


def look_inside(model: Any) -> Inside:
    """Go through pipelines, searches and other wrappers of a fitted model."""
    inside = Inside(model)
    while (inner := _unwrap(inside.model, inside)) is not None:
        inside.model = inner
    return inside


def _unwrap(model: Any, inside: Inside) -> Any:
    """The model that this one wraps, or None. What it does is noted in `inside`."""
    if isinstance(model, FrozenEstimator):
        inside.is_frozen = True
        return model.estimator
    if hasattr(type(model), "member_outputs"):
        return None
    if isinstance(model, Pipeline):
        before = [step for _, step in model.steps[:-1]]
        inside.resamplers += [step for step in before if hasattr(step, "fit_resample")]
        inside.steps += [step for step in before if hasattr(step, "transform")]
        return model.steps[-1][1]
    if hasattr(model, "best_estimator_"):
        return model.best_estimator_
    if hasattr(model, "cv_results_") and getattr(model, "refit", True) is False:
        raise ValueError("The search kept no fitted model. Fit it with refit=True.")
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        inside.decides = True
        return getattr(model, "estimator_", model.estimator)
    if isinstance(model, CalibratedClassifierCV):
        copies = getattr(model, "calibrated_classifiers_", [])
        inside.decides |= len(copies) == 1
        return copies[0].estimator if len(copies) == 1 else None
    if isinstance(model, RFE | SelfTrainingClassifier | RANSACRegressor):
        check_is_fitted(model)
        inside.steps.append(HandedOn(model))
        if not isinstance(model, RFE):
            inside.resamplers.append(model)
        return model.estimator_
    return None
