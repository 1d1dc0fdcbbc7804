"""What a scoring asks of a blend, found by trying it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._losses.scorers import Responses, check_scoring, responses_of, score
from .._utils.validation import Array

_TINY = np.finfo(np.float64).eps


def _log(y: Array, proba: Array) -> Array:
    return -np.log(np.maximum(proba[np.arange(len(y)), y], _TINY))


def _error(y: Array, proba: Array) -> Array:
    top = proba == proba.max(axis=1, keepdims=True)
    return 1 - top[np.arange(len(y)), y] / top.sum(axis=1)


def _brier(y: Array, proba: Array) -> Array:
    return (proba**2).sum(axis=1) - 2 * proba[np.arange(len(y)), y] + 1


def _auc(y: Array, proba: Array, weight: Array | None) -> float:
    """The mean over the classes that are there, each against the rest."""
    weight, areas = np.ones(len(y)) if weight is None else weight, []
    for c in [1] if proba.shape[1] == 2 else range(proba.shape[1]):
        rank = np.unique(proba[:, c], return_inverse=True)[1]
        hits, rest = (np.bincount(rank, weight * side) for side in (y == c, y != c))
        if hits.any() and rest.any():
            areas.append(hits @ (rest.cumsum() - rest / 2) / hits.sum() / rest.sum())
    return float(np.mean(areas or 0.5))


def _confusion(y: Array, proba: Array, weight: Array | None) -> Array:
    k = proba.shape[1]
    return np.bincount(y * k + proba.argmax(axis=1), weight, k * k).reshape(k, k)


def _f1(counts: Array) -> Array:
    totals = counts.sum(axis=0) + counts.sum(axis=1)
    return 2 * counts.diagonal() / np.maximum(totals, _TINY)


def _balanced_accuracy(counts: Array) -> float:
    totals = counts.sum(axis=1)
    return np.mean(counts.diagonal()[totals > 0] / totals[totals > 0])


def _matthews(counts: Array) -> float:
    shares = counts / counts.sum()
    said, true = shares.sum(axis=0), shares.sum(axis=1)
    spreads = (1 - said @ said) * (1 - true @ true)
    return (shares.trace() - said @ true) / max(spreads, _TINY) ** 0.5


#: The loss of each sample.
_REGRESSION = {
    "squared": lambda y, prediction: (y - prediction) ** 2,
    "absolute": lambda y, prediction: np.abs(y - prediction),
}
_CLASSIFICATION = {"log": _log, "error": _error, "brier": _brier}
#: Scores of a confusion matrix. They only spare the time of many calls to a scorer.
OF_CONFUSION: dict[str | None, Callable[[Array], float]] = {
    "balanced error": _balanced_accuracy,
    "f1 of the first": lambda counts: _f1(counts)[0],
    "f1 of the last": lambda counts: _f1(counts)[-1],
    "macro f1": lambda counts: _f1(counts).mean(),
    "weighted f1": lambda counts: _f1(counts) @ counts.sum(axis=1) / counts.sum(),
    "matthews": _matthews,
}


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
    #: A key of the tables above; "auc"; "ranks" for another score of the order of
    #: probabilities; or None.
    loss: str | None = None

    @classmethod
    def of(cls, scoring: Any, classes: Array | None, y: Array | None = None) -> "Goal":
        """Recognise a loss by its values, so that it may come under any name.

        A regression needs `y`, since a user's loss may change its shape with the scale.
        """
        if not isinstance(scoring, str):
            return cls._tried(scoring, classes, y)
        labels = None if classes is None else (classes.dtype, tuple(classes.tolist()))
        return _named(scoring, labels)

    @classmethod
    def _tried(cls, scoring: Any, classes: Array | None, y: Array | None) -> "Goal":
        scorer = check_scoring(scoring)
        responses = responses_of(scorer, classes)
        if not responses and classes is None:
            raise ValueError(
                f"scoring={scoring!r} does not score the predictions of a regressor."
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
            y = np.repeat(np.arange(k), (np.arange(k) % 3 + 2) * (1 + 40 // k))
            noise = rng.uniform(0.01, 1, (4, len(y), k))
            noise[:, np.arange(len(y)), y] += np.array([[0], [0.1], [0.2], [0.4]])
            trials = list(noise / noise.sum(axis=2, keepdims=True))
        # Probabilities are always valid, so a classification scorer's error is its own.
        strict = classes is not None
        scores = np.array([goal.score(y, trial, None, strict) for trial in trials])
        known = (
            _REGRESSION if classes is None else [*_CLASSIFICATION, *OF_CONFUSION, "auc"]
        )
        for name in known:
            guess = replace(goal, loss=name)
            ours = np.array([guess.score(y, trial, None) for trial in trials])
            if _in_line(scores, ours) or _in_line(scores, -(np.abs(ours) ** 0.5)):
                return guess
        if classes is not None and not goal.shifts_decision:
            flatter = (trials[1] + 1 / len(classes)) / 2
            if goal.score(y, flatter, None) == scores[1]:
                return replace(goal, loss="ranks")
        return goal

    @property
    def shifts_decision(self) -> bool:
        """Whether the most probable class may not be the best one to answer."""
        return self.loss != "error" and self.responses == ["predict"]

    def score(
        self, y: Array, prediction: Array, weight: Array | None, strict: bool = False
    ) -> float:
        """Greater is better. Unless `strict`, what the scorer refuses is the worst."""
        losses = {**_REGRESSION, **_CLASSIFICATION}
        if self.loss in losses:
            return -float(np.average(losses[self.loss](y, prediction), weights=weight))
        if self.loss == "auc":
            return _auc(y, prediction, weight)
        if self.loss in OF_CONFUSION:
            return float(OF_CONFUSION[self.loss](_confusion(y, prediction, weight)))
        if self.classes is None:
            return self.call({"predict": prediction}, y, weight, strict)
        responses = {"predict_proba": prediction}
        if "predict" in self.responses or not self.responses:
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


@lru_cache(maxsize=64)
def _named(scoring: str, labels: Any) -> Goal:
    """A name always means the same, so it is tried once, and at any scale."""
    classes = None if labels is None else np.array(labels[1], labels[0])
    return Goal._tried(scoring, classes, np.array([1.0, 2.0]))


def margins_of(proba: Array) -> Array:
    """Log probabilities; for two classes, the log odds of the second."""
    logs = np.log(np.maximum(proba, np.finfo(np.float64).tiny))
    return logs[:, 1] - logs[:, 0] if proba.shape[1] == 2 else logs


def _in_line(scores: Array, ours: Array) -> bool:
    """Whether one is a rising linear function of the other."""
    if not (np.isfinite(scores).all() and np.ptp(scores) and np.ptp(ours)):
        return False
    first, second = (
        (values - values.min()) / np.ptp(values) for values in (scores, ours)
    )
    return bool(np.abs(first - second).max() < 1e-9)
