"""Wrappers that bound a model's training rows, and let it take sample weights."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    RegressorMixin,
    clone,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..._utils.fitting import read_target
from ..._utils.persistence import Versioned
from ..._utils.validation import Array, check_weights


class _Bounded(Versioned, BaseEstimator):
    """A model that is fitted on at most `max_samples` rows, and takes weights.

    Where the model itself takes none, the rows are drawn in proportion to them.
    """

    def __init__(
        self, estimator: Any, max_samples: int = 50_000, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.max_samples = max_samples
        self.random_state = random_state

    def _fit(self, X: Any, y: Array, weight: Array | None) -> None:
        model, rng = clone(self.estimator), check_random_state(self.random_state)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        if len(rows) > self.max_samples:
            rows = np.sort(rng.choice(rows, self.max_samples, replace=False))
        params = {}
        if weight is not None and has_fit_parameter(model, "sample_weight"):
            params["sample_weight"] = weight[rows] / weight[rows].mean()
        elif weight is not None:
            ends = np.cumsum(weight[rows] / weight[rows].mean())
            draws = np.searchsorted(ends, np.arange(len(rows)) + 0.5)
            rows = rows[draws.clip(max=len(rows) - 1)]
        if hasattr(model, "n_neighbors"):
            model.set_params(n_neighbors=min(model.n_neighbors, len(rows)))
        with warnings.catch_warnings():
            # The iterations are few on purpose.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.estimator_ = model.fit(X[rows], y[rows], **params)


class BoundedClassifier(ClassifierMixin, _Bounded):
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BoundedClassifier":
        self.classes_, codes = np.unique(read_target(X, y), return_inverse=True)
        self._fit(X, codes, check_weights(sample_weight, len(codes)))
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        proba = np.zeros((X.shape[0], len(self.classes_)))
        proba[:, self.estimator_.classes_] = self.estimator_.predict_proba(X)
        return proba

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class BoundedRegressor(RegressorMixin, _Bounded):
    """It also standardises y, so that one penalty suits any unit."""

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BoundedRegressor":
        target = read_target(X, y).astype(float)
        weight = check_weights(sample_weight, len(target))
        self.mean_ = np.average(target, weights=weight)
        centred = target - self.mean_
        self.scale_ = np.sqrt(np.average(centred**2, weights=weight)) or 1.0
        self._fit(X, centred / self.scale_, weight)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.mean_ + self.scale_ * self.estimator_.predict(X)
