"""Wrappers that bound a model's time and memory, and let it take sample weights."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..._utils.arrays import n_rows
from ..._utils.fitting import read_target
from ..._utils.persistence import Versioned
from ..._utils.splitting import take_rows
from ..._utils.validation import Array, check_weights

#: Predict in batches of this many rows, since the features are wider than X.
_BATCH = 10_000
#: With fewer rows than this, no validation set is held out for early stopping.
_MIN_ROWS_FOR_EARLY_STOPPING = 300


class _Bounded(Versioned, BaseEstimator):
    """A model that is fitted on at most `max_samples` rows, and takes sample weights.

    If the model itself takes none, rows are resampled in proportion to their weights.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self, estimator: Any, max_samples: int = 50_000, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.max_samples = max_samples
        self.random_state = random_state

    def _last_step(self, model: Pipeline, X: Any, y: Array) -> Any:
        """The model to fit at the end of the pipeline."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Array, weight: Array | None) -> None:
        model, rng = clone(self.estimator), check_random_state(self.random_state)
        if isinstance(model, Pipeline):
            model.steps[-1] = model.steps[-1][0], self._last_step(model, X, y)
        name, last = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        rows, params = rng.permutation(rows), {}
        if len(rows) > self.max_samples and y.dtype.kind != "f":
            # A row of each class comes first, so that a rare one is not lost.
            firsts = np.unique(y[rows], return_index=True)[1]
            rows = np.r_[rows[firsts], np.delete(rows, firsts)]
        rows = rows[: self.max_samples]
        if weight is not None and has_fit_parameter(last, "sample_weight"):
            key = f"{name}__sample_weight" if name else "sample_weight"
            params[key] = weight[rows] / weight[rows].mean()
        elif weight is not None:
            ends = np.cumsum(weight[rows] / weight[rows].mean())
            draws = np.searchsorted(ends, np.arange(len(rows)) + 0.5)
            rows = rows[draws.clip(max=len(rows) - 1)]
        _adapt_to_data(last, y[rows])
        with (
            warnings.catch_warnings(),
            config_context(transform_output="default", enable_metadata_routing=False),
        ):
            # The iterations are few on purpose.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.estimator_ = model.fit(take_rows(X, rows), y[rows], **params)

    def _answers(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        answer, size = getattr(self.estimator_, method), n_rows(X)
        with config_context(transform_output="default"):
            if size <= _BATCH:
                return answer(X)
            X = X.tocsr() if sparse.issparse(X) else X
            batches = np.array_split(np.arange(size), size // _BATCH)
            return np.concatenate([answer(take_rows(X, rows)) for rows in batches])


def _adapt_to_data(model: Any, y: Array) -> None:
    """Adapt the settings to the number of rows and classes."""
    if hasattr(model, "n_neighbors"):
        model.set_params(n_neighbors=min(model.n_neighbors, len(y)))
    if hasattr(model, "n_estimators"):  # the size of a tree stays bounded
        model.set_params(min_samples_split=max(model.min_samples_split, len(y) // 700))
    if getattr(model, "early_stopping", False):
        counts = (
            [len(y)] if y.dtype.kind == "f" else np.unique(y, return_counts=True)[1]
        )
        # A tree is grown for each class, and each class needs a validation row.
        model.set_params(max_iter=min(model.max_iter, max(20, 2000 // len(counts))))
        if (
            len(y) < max(_MIN_ROWS_FOR_EARLY_STOPPING, 10 * len(counts))
            or min(counts) < 2
        ):
            model.set_params(early_stopping=False, max_iter=min(model.max_iter, 100))


class NaiveBayes(GaussianNB):
    """A `GaussianNB` that predicts the class priors, not NaN, if X is constant."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NaiveBayes":
        super().fit(X, y, sample_weight)
        if not np.ptp(X, axis=0).any():
            self.var_ = np.ones_like(self.theta_)
        return self


class BoundedClassifier(ClassifierMixin, _Bounded):
    def _last_step(self, model: Pipeline, X: Any, y: Array) -> Any:
        return model[-1] if np.ptp(y) else DummyClassifier()

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BoundedClassifier":
        self.classes_, codes = np.unique(read_target(X, y), return_inverse=True)
        self._fit(X, codes, check_weights(sample_weight, len(codes)))
        return self

    def predict_proba(self, X: Any) -> Array:
        seen = self._answers("predict_proba", X)
        proba = np.zeros((len(seen), len(self.classes_)))
        proba[:, self.estimator_.classes_] = seen
        return proba

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class BoundedRegressor(RegressorMixin, _Bounded):
    """A bounded regressor that standardises y, so that one penalty suits any unit.

    With `log`, a positive y is modelled by its logarithm. With `poisson`, a
    non-negative y is fitted with the Poisson loss. A non-negative y always gets
    positive predictions.
    """

    def __init__(
        self,
        estimator: Any,
        max_samples: int = 50_000,
        random_state: Any = None,
        log: bool = False,
        poisson: bool = False,
    ) -> None:
        super().__init__(estimator, max_samples, random_state)
        self.log = log
        self.poisson = poisson

    def _last_step(self, model: Pipeline, X: Any, y: Array) -> Any:
        if self.poisson and self.floor_ > 0:
            return model[-1].set_params(loss="poisson")
        is_wide = getattr(X, "sparse", None) is not None and model[0].keep_wide
        # Choosing the penalty is quadratic on a wide matrix, and needs two rows.
        return Ridge() if is_wide or len(y) < 2 else model[-1]

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BoundedRegressor":
        target = read_target(X, y).astype(float)
        weight = check_weights(sample_weight, len(target))
        if weight is not None:
            target = np.where(weight > 0, target, target[weight.argmax()])
        self.log_range_, self.floor_ = None, -np.inf
        if target.min() >= 0:  # a deviance refuses a prediction of 0
            self.floor_ = target.min(initial=target.mean() / 100, where=target > 0)
        if self.log and target.min() > 0:
            target = np.log(target)
            self.log_range_ = target.min(), target.max()
        self.mean_ = np.average(target, weights=weight)
        if self.poisson and self.floor_ > 0:
            self.mean_ = 0.0
        centred = target - self.mean_
        self.scale_ = np.sqrt(np.average(centred**2, weights=weight)) or 1.0
        self._fit(X, centred / self.scale_, weight)
        return self

    def predict(self, X: Any) -> Array:
        standardised = self._answers("predict", X)
        values = self.mean_ + self.scale_ * standardised
        if self.log_range_ is None:
            return np.maximum(values, self.floor_)
        return np.exp(values.clip(*self.log_range_))
