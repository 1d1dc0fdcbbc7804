"""Another decision threshold: the cheapest remedy where there are two classes."""

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from ...._losses.loss import Loss
from ...._utils.validation import Array
from ....ensemble._decision import class_multipliers

_CLIP = 1e-6


def fit_threshold(scores: Array, is_proba: bool, loss: Loss) -> float:
    """The least score at which the second class is the better answer.

    The scores are calibrated first, and then cut as a blend cuts its probabilities. So
    a blend gains over this only by what it does to the order of the samples.
    """
    values = np.unique(scores)
    if len(values) < 2:
        return float(values[0])

    # The shares of a vote reach 0 and 1, which must not lie far beyond the others.
    inner = np.minimum(values, 1 - values)
    clip = max(inner[inner > 0].min(initial=0.5) / 2, _CLIP)

    levels = logit(values.clip(clip, 1 - clip)) if is_proba else values
    level = np.searchsorted(values, scores)
    levels = (levels - levels[level].mean()) / (levels[level].std() or 1)
    weight = loss.units.share * len(scores)
    # Ten times the weight makes the penalty slight, in every version of scikit-learn.
    model = LogisticRegression().fit(levels[level, None], loss.codes, 10 * weight)
    proba = model.predict_proba(levels[:, None])
    factors = class_multipliers(loss.scoring, proba[level], loss.codes, weight)
    is_second = (proba * factors).argmax(axis=1) == 1
    if is_second.all():
        return float(values[0])
    # Where the scores fall with the class, no cut is of use, and all get the first.
    first = int(is_second.argmax()) if is_second[-1] else len(values)
    low = values[first - 1]
    beyond = 1.0 if is_proba else np.nextafter(low, np.inf)
    high = values[first] if first < len(values) else beyond
    fitted, usual = _short_number(float(low), float(high)), 0.5 if is_proba else 0.0
    # The calibration may not suit the scores, and its cut then does worse than none.
    return min(
        fitted, usual, key=lambda cut: loss.value(np.eye(2)[1 * (scores >= cut)])
    )


def _short_number(low: float, high: float) -> float:
    """A number with few digits that is above `low`, and at most `high`."""
    for digits in range(2, 17):
        if low < (middle := float(f"{(low + high) / 2:.{digits}g}")) <= high:
            return middle
    return high
