"""Score probabilities when the model and the test set have different classes."""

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
    """Compute the score over the union of the model's classes and those of y.

    Return None if scikit-learn's own scorer can be called directly.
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
    except TypeError:  # the scorer reads X, so it needs the real model
        return None
    if known.responses[:1] != ("predict_proba",):
        return None
    proba = align(
        np.asarray(model.predict_proba(X)), classes, everything, "predict_proba"
    )
    if known.exact is not None:
        loss = Loss.of(known.check(), y, weight).estimate({"predict_proba": proba})
        return known.best_score - loss.value
    # Add a row of weight 0 for each class, so that the scorer sees every class.
    proba, y = (
        np.vstack([proba, np.eye(len(everything))]),
        np.concatenate([y, everything]),
    )
    weight = np.ones(len(y) - len(everything)) if weight is None else weight
    padded = np.pad(weight, (0, len(everything)))
    return score(known.scorer, {"predict_proba": proba}, everything, y, padded)
