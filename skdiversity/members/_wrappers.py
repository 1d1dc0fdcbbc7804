"""Models that hand their samples on to one other model."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.validation import check_array, check_is_fitted

#: The step of a wrapper that hands on plain arrays.
AS_ARRAY = SimpleNamespace(
    transform=partial(
        check_array, accept_sparse="csr", dtype=None, ensure_all_finite=False
    )
)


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
    if isinstance(model, RFE):
        check_is_fitted(model)
        # Without the model, which a pruned ensemble must not keep.
        inside.steps.append(selector := copy(model))
        return vars(selector).pop("estimator_")
    if isinstance(model, SelfTrainingClassifier | RANSACRegressor):
        check_is_fitted(model)
        inside.steps.append(AS_ARRAY)
        inside.resamplers.append(model)
        return model.estimator_
    return None
