"""Values with 95% intervals, and the losses that the report compares."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._validation import Array
from ..model_selection._scorer import named_scorers
from ._evidence import Evidence, Prediction

LEVEL = 0.05
_JACKKNIFE_GROUPS = 20


def interval(value: float, low: float = np.nan, high: float = np.nan) -> dict[str, Any]:
    """As plain floats, with None for what is not known."""
    numbers = {"value": value, "low": low, "high": high}
    return {key: float(x) if np.isfinite(x) else None for key, x in numbers.items()}


@dataclass
class Estimate:
    """A value, with terms whose mean varies as it does between test sets."""

    value: float
    terms: Array
    #: Whether the terms count errors, and so are no proof of anything while few differ.
    counts: bool = False

    @classmethod
    def mean_of(cls, terms: Array, counts: bool = False) -> "Estimate":
        return cls(
            float(terms.mean()), terms.astype(np.float32 if counts else float), counts
        )

    @classmethod
    def average(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        terms = np.mean([e.terms for e in estimates], axis=0)
        return cls(
            float(np.mean([e.value for e in estimates])), terms, estimates[0].counts
        )

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.terms, self.counts)

    def __sub__(self, other: "Estimate") -> "Estimate":
        # Clones differ from their own mean by rounding, which is no gain.
        same = math.isclose(self.value, other.value, rel_tol=1e-12)
        difference = 0.0 if same else self.value - other.value
        return Estimate(difference, self.terms - other.terms, self.counts)

    def _reach(self, level: float) -> float:
        n = len(self.terms)
        if n < 2:
            return np.nan
        # Two imagined disagreements keep a handful of real ones from seeming certain.
        variance = self.terms.var(ddof=1, dtype=float) / n + 2 * self.counts / n**2
        return float(special.stdtrit(n - 1, 1 - level / 2) * np.sqrt(variance))

    def exceeds_zero(self, n_tests: int = 1) -> bool:
        """Whether it is significantly positive, as the best of so many candidates."""
        return bool(self.value > self._reach(LEVEL / n_tests))

    def interval(self) -> dict[str, Any]:
        reach = self._reach(LEVEL)
        return interval(self.value, self.value - reach, self.value + reach)

    def loss_interval(self) -> dict[str, Any]:
        """Wilson's interval for an error rate, and otherwise the usual one."""
        if not self.counts:
            return self.interval()
        if ((self.terms > 0) & (self.terms < 1)).any():
            reach = self._reach(LEVEL)
            return interval(
                self.value, max(self.value - reach, 0), min(self.value + reach, 1)
            )
        p, k = self.value, special.ndtri(LEVEL / 2) ** 2 / len(self.terms)
        reach = np.sqrt(k * p * (1 - p) + k**2 / 4)
        low, high = ((p + k / 2 + r) / (1 + k) for r in (-reach, reach))
        return interval(p, min(max(low, 0), p), max(min(high, 1), p))


class _Replay(BaseEstimator):
    """Gives a scorer a stored prediction; its X is a column of row numbers."""

    def __init__(self, prediction: Prediction, classes_: Array | None) -> None:
        self.prediction = prediction
        self.classes_ = classes_

    def predict(self, rows: Array) -> Array:
        return self.prediction.answers[rows[:, 0]]

    @available_if(lambda self: self.prediction.proba is not None)
    def predict_proba(self, rows: Array) -> Array:
        assert self.prediction.proba is not None
        return self.prediction.proba[rows[:, 0]]


class _ReplayClassifier(ClassifierMixin, _Replay):
    pass


class _ReplayRegressor(RegressorMixin, _Replay):
    pass


def needs_scorer(scoring: Any) -> bool:
    """Check `scoring`. The two default losses have a term for each sample instead."""
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name, got {scoring!r}.")
    return bool(named_scorers(scoring)) and scoring not in (
        "accuracy",
        "neg_mean_squared_error",
    )


class Loss:
    """Turns a prediction into an estimate of its loss, where lower is better."""

    def __init__(self, evidence: Evidence, scoring: Any, seed: int) -> None:
        self.target, self.classes = evidence.target, evidence.classes
        usual = "neg_mean_squared_error" if self.classes is None else "accuracy"
        self.name = "mean squared error" if self.classes is None else "error rate"
        self.scorer, self.best_score = None, 0.0
        if scoring in (None, usual):
            return
        (self.scorer,) = named_scorers(scoring).values()
        if not isinstance(scoring, str):
            self.name = "negated score"
        elif scoring.startswith("neg_"):
            self.name = scoring.removeprefix("neg_")
        else:
            self.name, self.best_score = f"1 - {scoring}", 1.0
        n_groups = min(
            _JACKKNIFE_GROUPS // (1 + (len(evidence.names) > 30)), len(self.target)
        )
        group = np.random.RandomState(seed).permutation(len(self.target)) % n_groups
        self.subsets = [np.flatnonzero(group != g) for g in range(n_groups)]

    def __call__(self, prediction: Prediction) -> Estimate:
        if self.scorer is None:
            if self.classes is None:
                terms = np.subtract(prediction.answers, self.target, dtype=float) ** 2
            else:
                terms = prediction.answers != self.target
            return Estimate.mean_of(terms, counts=self.classes is not None)
        kind = _ReplayRegressor if self.classes is None else _ReplayClassifier
        model, scorer = kind(prediction, self.classes), self.scorer

        def loss(rows: Array) -> float:
            return self.best_score - scorer(model, rows[:, None], self.target[rows])

        # The jackknife's pseudo-values stand in for the samples' own losses.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                value, n_groups = loss(np.arange(len(self.target))), len(self.subsets)
            except AttributeError as error:
                raise ValueError(
                    "scoring asks for more than the members' combination gives, which "
                    "is predict and, for most classifiers, predict_proba. Use a score "
                    "on those."
                ) from error
            try:
                partial = np.array([loss(rows) for rows in self.subsets])
            except ValueError:  # as where a subset has lost a class
                partial = np.full(n_groups, np.nan)
        return Estimate(value, n_groups * value - (n_groups - 1) * partial)
