"""Scores of probabilities on a test set that lacks a class, or has one too many."""

from typing import Any

import numpy as np

from .._losses.loss import Loss
from .._losses.scorers import score
from .._losses.scoring import Scoring
from .._utils.arrays import as_array, distinct_labels, family
from .._utils.validation import Array
from ..members._member import align


def score_on_all_classes(
    scoring: Any, model: Any, X: Any, y: Any, weight: Array | None
) -> float | None:
    """The score over the classes of the model and of y together.

    It is None where scikit-learn's own scorer can be called as it is.
    """
    classes = getattr(model, "classes_", None)
    if not (isinstance(classes, np.ndarray) and hasattr(model, "predict_proba")):
        return None
    if y is None or (y := as_array(y, "y")).ndim > 1 or family(y) != family(classes):
        return None
    present = distinct_labels(y)
    # scikit-learn's Brier score needs to be told which of two names is positive.
    if np.array_equal(present, classes) and scoring != "neg_brier_score":
        return None
    everything = np.union1d(classes, present)
    try:
        known = Scoring.of(scoring, everything)
    except TypeError:  # it reads X, so it must see the model itself
        return None
    if known.responses[:1] != ("predict_proba",):
        return None
    proba = align(
        np.asarray(model.predict_proba(X)), classes, everything, "predict_proba"
    )
    if known.exact is not None:
        loss = Loss.of(known.check(), y, weight).estimate({"predict_proba": proba})
        return known.best_score - loss.value
    # A row without weight for each class tells the scorer of it.
    proba, y = (
        np.vstack([proba, np.eye(len(everything))]),
        np.concatenate([y, everything]),
    )
    weight = np.ones(len(y) - len(everything)) if weight is None else weight
    padded = np.pad(weight, (0, len(everything)))
    return score(known.scorer, {"predict_proba": proba}, everything, y, padded)
