"""Turn calibrated probabilities into the labels that maximise a score."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .._losses.loss import confusion_loss
from .._losses.scoring import Scoring
from .._utils.validation import Array, check_real


def class_multipliers(
    scoring: Scoring, proba: Array, y: Array, weight: Array | None
) -> Array:
    """Find the factors for which ``argmax(proba * factors)`` scores best.

    `y` holds class indices. Each candidate is scored on the confusion matrix that is
    expected under `proba`. That is far less noisy than the observed one, on which a
    threshold overfits.
    """
    n_classes = proba.shape[1]
    if not (scoring.shifts_decision and tunes_decision(scoring)):
        return np.ones(n_classes)
    weight = np.ones(len(y)) if weight is None else weight / weight.mean()
    rarity = 1 / np.maximum(np.bincount(y, weight, n_classes), 0.5)
    if scoring.fit_by == "balanced error":
        return rarity / rarity.max()
    expected = proba.T * weight
    scores: dict[bytes, float] = {}

    def score(shift: Array) -> float:
        decided = (proba * np.exp(shift)).argmax(axis=1)
        counts = np.array([np.bincount(decided, row, n_classes) for row in expected])
        if (key := counts.tobytes()) not in scores:
            # Let the scorer raise on the first, unshifted decision, so that the user
            # sees a scorer that cannot work at all.
            scores[key] = -confusion_loss(scoring, counts, strict=not scores)
        return scores[key]

    shift = np.zeros(n_classes)
    if n_classes == 2:
        shift = _line_search(score, shift, np.array([-0.5, 0.5]))
    else:
        shift = _line_search(score, shift, np.log(rarity / rarity.max()) / 4)
        # Each class moves from the same point, so that their order does not matter.
        moves = [_line_search(score, shift, axis) for axis in np.eye(n_classes)]
        together = _line_search(score, shift, (np.sum(moves - shift, axis=0)) / 4)
        shift = max([together, *moves], key=score)
    plain, shifted = (
        np.bincount((proba * np.exp(each)).argmax(axis=1), weight, n_classes)
        for each in (0, shift)
    )
    if shifted.max() > 0.995 * weight.sum() >= plain.max():  # almost always one class
        return np.ones(n_classes)
    return np.exp(shift - shift.max())


def tunes_decision(scoring: Scoring) -> bool:
    """Whether `scoring` is a score of labels that penalises errors on every class.

    Precision and recall do not, so an almost constant prediction would maximise them.
    """
    if scoring.responses != ("predict",) or scoring.classes is None:
        return False
    if len(scoring.classes) > 2 or scoring.fit_by:
        return True
    perfect, *flawed = (
        confusion_loss(
            scoring, np.array([[100.0 - first, first], [second, 100 - second]])
        )
        for first, second in ((0, 0), (50, 0), (0, 50))
    )
    return not np.isclose(flawed, perfect).any()


def multipliers_for_shares(proba: Array, shares: Array, weight: Array) -> Array:
    """Factors for which ``argmax(proba * factors)`` gives each class its share."""
    logs, shift = np.log(proba + 1e-12), np.zeros(len(shares))
    for _ in range(1 if len(shares) == 2 else 10):
        for k, share in enumerate(shares):
            behind = np.delete(logs + shift, k, axis=1).max(axis=1) - logs[:, k]
            levels, level = np.unique(behind, return_inverse=True)
            wins = np.r_[0, np.cumsum(np.bincount(level, weight))] / weight.sum()
            cuts = np.r_[levels[0] - 1, (levels[1:] + levels[:-1]) / 2, levels[-1] + 1]
            shift[k] = cuts[np.abs(wins - share).argmin()]
    return np.exp(shift - shift.max())


def _line_search(score: Callable[[Array], float], start: Array, step: Array) -> Array:
    """Maximise `score` along a line, coarse to fine. The smallest move wins a tie."""
    best, at = 0.0, cache(lambda t: score(start + t * step))
    for moves in ([1, 2, 4, 6, 9], [1], [1 / 2], [1 / 4], [1 / 8], [1 / 16]):
        tried = [best] + [best + sign * move for move in moves for sign in (1, -1)]
        best = max(tried, key=lambda t: (at(t), -abs(t)))
    return start + best * step


def check_threshold(threshold: float | None, n_classes: int) -> None:
    if threshold is None:
        return
    check_real("threshold", threshold, 0, 1)
    if n_classes != 2:
        raise ValueError(
            f"threshold is for two classes, but there are {n_classes}. Leave it as "
            "None, and set scoring to the metric that predict should optimise."
        )


def decision_threshold(threshold: float | None, factors: Array) -> float:
    """The lowest probability at which the second of two classes is predicted."""
    if len(factors) != 2:
        raise AttributeError("threshold_ is only for two classes.")
    return float(factors[0] / factors.sum() if threshold is None else threshold)
