"""What a user's own scorer is, found by calling it on made-up predictions.

A scorer that turns out to be a usual loss gets the fit for that loss, and is much
faster.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.validation import Array
from .formulas import FOR_CLASSES, FOR_NUMBERS
from .loss import Loss
from .scoring import Scoring, task_of_name


def scoring_to_fit(scoring: Any, classes: Array | None, y: Array) -> Scoring:
    """A checked `Scoring` that knows what to fit by.

    A regression needs `y`, since a user's loss may change its shape with the scale.
    """
    checked = Scoring.of(scoring, classes).check()
    return checked if checked.key else _recognised(checked, y)


def expected_task(scoring: Any) -> str | None:
    """Either "regression" or "classification", if the scoring tells; else None."""
    if scoring is None or isinstance(scoring, str):
        return scoring and task_of_name(scoring)
    for_numbers = Scoring.of(scoring, None)
    y = np.linspace(0.1, 0.9, 8)
    if Loss.of(for_numbers, y).value(y[::-1]) == np.inf:
        return "classification"
    return "regression" if _recognised(for_numbers, y).fit_by else None


def _recognised(scoring: Scoring, y: Array) -> Scoring:
    rng, classes = np.random.RandomState(0), scoring.classes
    if classes is None:
        size = np.ptp(y) or 1.0
        y = y.min() + size * rng.uniform(size=24)
        candidates = [y + size * s * rng.normal(size=24) for s in (0.01, 0.1, 1, 3)]
    else:
        k = len(classes)
        codes = np.repeat(np.arange(k), (np.arange(k) % 3 + 2) * (1 + 40 // k))
        noise = rng.uniform(0.01, 1, (4, len(codes), k))
        noise[:, np.arange(len(codes)), codes] += np.array([[0], [0.1], [0.2], [0.4]])
        y, candidates = classes[codes], list(noise / noise.sum(axis=2, keepdims=True))
    # Probabilities are always valid, so a classification scorer's error is its own.
    loss, strict = Loss.of(scoring, y), classes is not None
    theirs = np.array([loss.value(each, strict=strict) for each in candidates])
    for name in FOR_NUMBERS if classes is None else FOR_CLASSES:
        guess = replace(loss, scoring=replace(scoring, fit_by=name))
        ours = np.array([guess.value(each) for each in candidates])
        if _in_line(theirs, ours) or _in_line(theirs, np.abs(ours) ** 0.5):
            return guess.scoring
    if classes is not None and not scoring.shifts_decision:
        flatter = (candidates[1] + 1 / len(classes)) / 2
        if loss.value(flatter) == theirs[1]:
            return replace(scoring, fit_by="ranks")
    return scoring


def _in_line(theirs: Array, ours: Array) -> bool:
    """Whether one is a rising linear function of the other."""
    if not (np.isfinite(theirs).all() and np.ptp(theirs) and np.ptp(ours)):
        return False
    first, second = (
        (values - values.min()) / np.ptp(values) for values in (theirs, ours)
    )
    return bool(np.abs(first - second).max() < 1e-9)
