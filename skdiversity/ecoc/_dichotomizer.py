"""Fit any estimator to one column of a code, and read its output."""

from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .._data.samples import Samples
from .._utils.metadata import declines
from .._utils.splitting import take_rows, take_samples
from .._utils.validation import Array
from ..members._fit_cache import fit_model
from ._base import FLOOR
from ._class_weight import ClassWeights, inner_estimator, last_step

_THRESHOLDED = FixedThresholdClassifier, TunedThresholdClassifierCV
_POSITIVE_CLASS_PARAMETERS = {
    "priors",
    "class_prior",
    "scale_pos_weight",
    "monotonic_cst",
    "monotone_constraints",
}


def fit_column(
    model: Any,
    X: Any,
    indices: Array,
    weight: Array | None,
    classes: Array,
    sides: Array,
) -> Any:
    """Fit `model`, a fresh clone, on the classes that the column does not leave out."""
    if not sides.all():
        rows = np.flatnonzero(sides[indices])
        X, indices = take_samples(model, X, rows, rows), indices[rows]
        weight = take_rows(weight, rows)
    bits, last = (sides[indices] > 0).astype(int), inner_estimator(model)
    unweighted = declines(last, "sample_weight")
    own_weight = None if unweighted else weight
    counts = np.bincount(indices, own_weight, len(classes))
    factors = ClassWeights(classes, sides, counts).rewrite(model)
    if factors is None:
        return fit_model(model, Samples(X, bits, weight))[0]
    # These weights replace the inner estimator's own class_weight, so it must get them
    # whatever metadata the steps have requested.
    if unweighted:
        with config_context(enable_metadata_routing=True):
            last.set_fit_request(sample_weight=True)
    weight = factors[indices] * (1 if own_weight is None else own_weight)
    with config_context(enable_metadata_routing=False):
        return fit_model(model, Samples(X, bits, weight))[0]


def has_threshold(estimator: Any) -> bool:
    """Whether the estimator, or one nested in it, has its own decision threshold."""
    parts = estimator, *estimator.get_params().values()
    return any(isinstance(part, _THRESHOLDED) for part in parts)


def has_positive_class_setting(estimator: Any) -> bool:
    """Whether any nested parameter depends on which class is the positive one."""
    return has_threshold(estimator) or any(
        name.rpartition("__")[2] in _POSITIVE_CLASS_PARAMETERS and value is not None
        for name, value in estimator.get_params().items()
    )


def _distance_from_threshold(model: Any, final: Any, X: Any) -> Array:
    """The distance of each score from the threshold, in log odds or as a margin."""
    is_tuned = isinstance(final, TunedThresholdClassifierCV)
    cut = final.best_threshold_ if is_tuned else final.threshold
    column = 0 if getattr(final, "pos_label", None) == 0 else 1
    if final.response_method != "decision_function" and hasattr(final, "predict_proba"):
        p, cut = model.predict_proba(X)[:, column], 0.5 if cut == "auto" else cut
        score, cut = (logit(np.clip(value, FLOOR, 1 - FLOOR)) for value in (p, cut))
    else:
        score = np.ravel(model.decision_function(X)) * (1 if column else -1)
    return np.abs(score - (0 if cut == "auto" else cut))


def bit_output(model: Any, X: Any) -> Array:
    """The model's output in [0, 1], shifted so that its decision threshold is 0.5."""
    final = last_step(model)
    while hasattr(final, "best_estimator_"):
        final = last_step(final.best_estimator_)
    if isinstance(final, _THRESHOLDED):
        distance = np.maximum(_distance_from_threshold(model, final, X), FLOOR)
        return expit(np.where(model.predict(X) == 1, distance, -distance))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function"):
        return expit(np.ravel(model.decision_function(X)))
    return np.clip(model.predict(X), 0, 1)
