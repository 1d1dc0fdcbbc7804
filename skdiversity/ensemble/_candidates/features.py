"""Feature transformers for the linear and the distance-based candidates."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import SplineTransformer

from ..._utils.arrays import spread_rows
from ..._utils.persistence import Versioned
from ..._utils.validation import Array

_LANDMARKS = 500


class ByRelevance(TransformerMixin, Versioned, BaseEstimator):
    """Scale each column by the square root of its importance in a small forest.

    Columns that are unrelated to y then hardly affect a distance.
    """

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> "ByRelevance":
        kind = ExtraTreesRegressor if y.dtype.kind == "f" else ExtraTreesClassifier
        forest = kind(
            10, min_samples_split=15, max_features=0.5, random_state=self.random_state
        )
        rows = spread_rows(len(X), 3000)
        with np.errstate(invalid="ignore"):  # where no split gains anything
            importance = np.nan_to_num(
                forest.fit(X[rows], y[rows]).feature_importances_
            )
        weights = (importance + 0.01 / X.shape[1]) ** 0.5 / np.maximum(
            X.std(axis=0), 0.25
        )
        self.scale_ = weights * np.sqrt(
            X.var(axis=0).sum() / ((X * weights).var(axis=0).sum() or 1)
        )
        return self

    def transform(self, X: Array) -> Array:
        return X * self.scale_


class RBFFeatures(TransformerMixin, Versioned, BaseEstimator):
    """Nystroem features of an RBF kernel whose width is the spread of the samples."""

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self, X: Array, y: Any = None) -> "RBFFeatures":
        self.nystroem_ = Nystroem(
            gamma=1 / (X.var(axis=0).sum() or 1),
            n_components=min(_LANDMARKS, len(X)),
            random_state=self.random_state,
        ).fit(X)
        return self

    def transform(self, X: Array) -> Array:
        return self.nystroem_.transform(X)


class Splines(TransformerMixin, Versioned, BaseEstimator):
    """The columns, and cubic splines of the first 100 that have many values."""

    def fit(self, X: Array, y: Any = None) -> "Splines":
        some = np.sort(X[spread_rows(len(X), 1000)], axis=0)
        n_steps = np.count_nonzero(np.diff(some, axis=0), axis=0)
        self.columns_ = np.flatnonzero(n_steps >= 6)[:100]
        if len(self.columns_):
            self.splines_ = SplineTransformer(6).fit(X[:, self.columns_])
        return self

    def transform(self, X: Array) -> Array:
        if not len(self.columns_):
            return X
        return np.hstack([X, 2 * self.splines_.transform(X[:, self.columns_])])
