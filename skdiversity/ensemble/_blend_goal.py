"""What a scoring asks of a blend, found by trying it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._scoring import Responses, check_scoring, responses_of, score
from .._validation import Array

_TINY = np.finfo(np.float64).eps


def _log(y: Array, proba: Array) -> Array:
    return -np.log(np.maximum(proba[np.arange(len(y)), y], _TINY))


def _error(y: Array, proba: Array) -> Array:
    top = proba == proba.max(axis=1, keepdims=True)
    return 1 - top[np.arange(len(y)), y] / top.sum(axis=1)


def _balanced_error(y: Array, proba: Array) -> Array:
    return _error(y, proba) / np.bincount(y)[y]


_REGRESSION = {
    "squared": lambda y, prediction: (y - prediction) ** 2,
    "absolute": lambda y, prediction: np.abs(y - prediction),
}
_CLASSIFICATION = {"log": _log, "error": _error, "balanced error": _balanced_error}


@dataclass(frozen=True)
class Goal:
    """A scorer, and the loss that it is, where the blenders have a fit for that.

    A prediction is a number for each sample, or a row of probabilities; y is a number,
    or a position among the classes.
    """

    scorer: Callable[..., float]
    classes: Array | None
    #: The methods that the scorer can work from.
    responses: list[str]
    #: A key of the two tables of losses above, or None for any other score.
    loss: str | None = None

    @classmethod
    def of(cls, scoring: Any, classes: Array | None, y: Array | None = None) -> "Goal":
        """Recognise a loss by its values, so that it may come under any name.

        A regression needs `y`, since a loss may change its shape with the scale.
        """
        scorer = check_scoring(scoring)
        responses = responses_of(scorer, classes)
        if not responses:
            raise ValueError(
                f"scoring={scoring!r} does not score the predictions of a "
                f"{'regressor' if classes is None else 'classifier'}."
            )
        goal = cls(scorer, classes, responses)
        rng = np.random.RandomState(0)
        if classes is None:
            assert y is not None
            size = np.ptp(y) or 1.0
            y = y.min() + size * rng.uniform(size=24)
            trials = [y + size * s * rng.normal(size=24) for s in (0.01, 0.1, 1, 3)]
        else:
            k = len(classes)
            y = np.repeat(np.arange(k), (np.arange(k) % 3 + 2) * (1 + 16 // k))
            noise = rng.uniform(0.01, 1, (4, len(y), k))
            noise[:, np.arange(len(y)), y] += np.array([[0], [0.1], [0.3], [0.6]])
            trials = list(noise / noise.sum(axis=2, keepdims=True))
        # Probabilities are always valid, so a classification scorer's error is its own.
        strict = classes is not None
        scores = np.array([goal.score(y, trial, None, strict) for trial in trials])
        for name, loss in (_REGRESSION if classes is None else _CLASSIFICATION).items():
            losses = np.array([loss(y, trial).mean() for trial in trials])
            if _falls_in_line(scores, losses) or _falls_in_line(scores, losses**0.5):
                return cls(scorer, classes, responses, name)
        return goal

    @property
    def shifts_decision(self) -> bool:
        """Whether the most probable class may not be the best one to answer."""
        return self.loss != "error" and self.responses == ["predict"]

    def score(
        self, y: Array, prediction: Array, weight: Array | None, strict: bool = False
    ) -> float:
        """Greater is better. Unless `strict`, what the scorer refuses is the worst."""
        losses = {**_REGRESSION, "log": _log, "error": _error}
        if self.loss in losses:
            return -float(np.average(losses[self.loss](y, prediction), weights=weight))
        if self.classes is None:
            return self.call({"predict": prediction}, y, weight, strict)
        responses = {"predict_proba": prediction}
        if "predict" in self.responses:
            responses["predict"] = self.classes[prediction.argmax(axis=1)]
        if "predict_proba" not in self.responses:
            responses["decision_function"] = margins_of(prediction)
        return self.call(responses, self.classes[y], weight, strict)

    def call(
        self, responses: Responses, y: Array, weight: Array | None, strict: bool
    ) -> float:
        """The scorer's own value, in the user's labels."""
        # Trial predictions are ours, so what the scorer says of them is no news.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                value = score(self.scorer, responses, self.classes, y, weight)
            except Exception:
                if strict:
                    raise
                return -np.inf
        return -np.inf if np.isnan(value) else value


def margins_of(proba: Array) -> Array:
    """Log probabilities; for two classes, the log odds of the second."""
    logs = np.log(np.maximum(proba, np.finfo(np.float64).tiny))
    return logs[:, 1] - logs[:, 0] if proba.shape[1] == 2 else logs


def _falls_in_line(scores: Array, losses: Array) -> bool:
    if not (np.isfinite(scores).all() and np.ptp(scores) and np.ptp(losses)):
        return False
    rise, fall = ((v - v.min()) / np.ptp(v) for v in (scores, losses))
    return bool(np.abs(rise + fall - 1).max() < 1e-9)
