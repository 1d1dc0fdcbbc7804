"""Quick models of unlike kinds, to try as new members."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from .._data.features import Feature, FeatureTable
from .._utils.arrays import encode
from .._utils.fitting import MAX_SEED, read_target, seeded
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice, check_weights

_MOST_LEVELS = 30
#: A matrix with more columns is kept sparse, or reduced to `_COMPONENTS`.
_WIDE, _COMPONENTS = 500, 100
_LANDMARKS = 500


def _table_of(X: Any) -> FeatureTable:
    if (table := FeatureTable.of(X)) is None:
        raise ValueError(
            "X must be a table, with a row for each sample and a column for each "
            "feature. For texts or images, make the candidates yourself, as a dict of "
            "pipelines."
        )
    return table


def _numbers(feature: Feature, key: Any) -> Array:
    """As floats, with NaN for whatever is not finite."""
    if feature.kind == "category":
        raise ValueError(
            f"Column {key!r} of X holds text or categories, but it held numbers in "
            "fit. Give it the same type."
        )
    values = feature.values.astype(float)
    return np.where(feature.gaps | np.isinf(values), np.nan, values)


class TableEncoder(TransformerMixin, Versioned, BaseEstimator):
    """Any table as finite numbers on one scale.

    Numbers are standardised and kept within the range seen in `fit`; a gap gets the
    mean, and a column that marks it. The commonest categories get a column each. With
    `squash`, far values are pulled in, so that they do not rule distances. A wide
    matrix is reduced to its leading components, unless it may `keep_wide`.
    """

    def __init__(
        self, squash: bool = False, keep_wide: bool = False, random_state: Any = None
    ) -> None:
        self.squash = squash
        self.keep_wide = keep_wide
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        table = _table_of(X)
        validate_data(self, X, skip_check_array=True)
        self.levels_: dict[int, Array] = {}
        self.ranges_: dict[int, tuple[float, float, float, float, bool]] = {}
        self.wide_scale_ = self.svd_ = None
        if len(table.keys) > _WIDE and (matrix := self._matrix(table)) is not None:
            largest = abs(matrix).max(axis=0).toarray().ravel()
            self.wide_scale_ = 1 / np.where(largest > 0, largest, np.inf)
            if not self.keep_wide:
                size = min(_COMPONENTS, table.n_rows)
                self.svd_ = TruncatedSVD(size, random_state=self.random_state)
                parts = self.svd_.fit_transform(matrix @ sparse.diags(self.wide_scale_))
                self.svd_scale_ = parts.std(axis=0).mean() or 1.0
            return self
        for position, key in enumerate(table.keys):
            feature = table.column(position)
            if feature.kind == "category":
                levels = feature.levels(_MOST_LEVELS, min(table.n_rows // 150, 10))
                self.levels_[position] = np.fromiter(levels, dtype=object)
                continue
            values = _numbers(feature, key)
            seen = values[~np.isnan(values)]
            if len(seen):
                spread = seen.std() if seen.min() < seen.max() else 1.0
                self.ranges_[position] = (
                    seen.min(), seen.max(), seen.mean(), spread, len(seen) < len(values)
                )  # fmt: skip
        return self

    @staticmethod
    def _matrix(table: FeatureTable) -> Any:
        """All columns as one sparse matrix with 0 in the gaps; None if some is text."""
        try:
            source = table.source
            dense = None if sparse.issparse(source) else np.asarray(source, float)
        except (TypeError, ValueError):
            return None
        matrix = sparse.csr_matrix(source if dense is None else dense, dtype=float)
        matrix.data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
        return matrix

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = _table_of(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        if self.wide_scale_ is not None:
            if (matrix := self._matrix(table)) is None:
                raise ValueError("X holds text, but it held only numbers in fit.")
            matrix = matrix @ sparse.diags(self.wide_scale_)
            if self.svd_ is None:
                return matrix
            return self.svd_.transform(matrix) / self.svd_scale_
        blocks: list[Array] = []
        for position, (low, high, mean, spread, has_gaps) in self.ranges_.items():
            values = _numbers(table.column(position), table.keys[position])
            scaled = np.nan_to_num((values.clip(low, high) - mean) / spread)
            blocks.append(scaled / np.hypot(1, scaled / 3) if self.squash else scaled)
            if has_gaps:
                blocks.append(np.isnan(values))
        for position, levels in self.levels_.items():
            codes = encode(table.column(position).values.astype(object), levels)
            blocks.append(codes[:, None] == np.arange(len(levels)))
        return np.column_stack(blocks or [np.zeros(table.n_rows)]).astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class RBFFeatures(TransformerMixin, Versioned, BaseEstimator):
    """Nystroem's features of an RBF kernel as wide as the samples' spread."""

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


def _models(task: str, is_wide: bool) -> dict[str, Any]:
    network = {"hidden_layer_sizes": (64,), "solver": "lbfgs", "max_iter": 120}
    boosting = {
        "max_iter": 50,
        "learning_rate": 0.15,
        "max_leaf_nodes": 8,
        "min_samples_leaf": 10,
        "l2_regularization": 1.0,
        "early_stopping": False,
    }
    if task == "classification":
        # scikit-learn 1.10 replaces C with its inverse.
        has_alpha = "alpha" in LogisticRegression().get_params()
        weak_penalty = {"alpha": 1 / 30} if has_alpha else {"C": 30}
        return {
            "linear": LogisticRegression(max_iter=200),
            "kernel": LogisticRegression(max_iter=200, **weak_penalty),
            "neighbors": KNeighborsClassifier(10, weights="distance"),
            "mlp": MLPClassifier(alpha=1.0, **network),
            "naive_bayes": GaussianNB(var_smoothing=0.01),
            "extra_trees": ExtraTreesClassifier(60, min_samples_leaf=2),
            "boosting": HistGradientBoostingClassifier(**boosting),
        }
    return {
        # Choosing the penalty on a wide matrix is quadratic in the samples.
        "linear": Ridge() if is_wide else RidgeCV(np.logspace(-2, 3, 11)),
        "kernel": RidgeCV(np.logspace(-3, 1, 9)),
        "neighbors": KNeighborsRegressor(10, weights="distance"),
        "mlp": MLPRegressor(alpha=3.0, **network),
        "extra_trees": ExtraTreesRegressor(60, min_samples_leaf=2, max_features=1 / 3),
        "boosting": HistGradientBoostingRegressor(**boosting),
    }


def make_candidates(
    X: Any, task: str, *, random_state: Any = None
) -> dict[str, Pipeline]:
    """Quick models of unlike kinds, to try as new members of an ensemble.

    They are not tuned: one that helps shows which kind of model is worth tuning.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        The samples. Columns may hold text, categories, dates and gaps. The models take
        X as it is, and learn its encoding in `fit`.
    task : {"classification", "regression"}
        What they are to predict.
    random_state : int, RandomState or None, default=None
        Seeds the models.

    Returns
    -------
    candidates : dict of str to Pipeline
        Unfitted models, named ``"linear"``, ``"kernel"`` (RBF), ``"neighbors"``,
        ``"mlp"``, ``"extra_trees"``, ``"boosting"`` and, for a classification,
        ``"naive_bayes"``. All take ``sample_weight`` in their last step, ``"model"``.

    Notes
    -----
    No model is quadratic in the samples. The kernel has 500 landmarks, the neighbours
    are sought among at most 5,000 rows, and the others learn from at most 50,000. A
    column of text counts as a category, with a feature for each of up to 30 common
    values. A matrix of over 500 columns is reduced to 100 components for all models but
    the linear one.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdiversity.ensemble import make_candidates
    >>> X, y = load_wine(return_X_y=True)
    >>> candidates = make_candidates(X, "classification", random_state=0)
    >>> candidates["kernel"].fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """
    check_choice("task", task, ("classification", "regression"))
    is_wide = len(_table_of(X).keys) > _WIDE
    bounded = BoundedClassifier if task == "classification" else BoundedRegressor
    rng, candidates = check_random_state(random_state), {}
    for name, model in _models(task, is_wide).items():
        encoder = TableEncoder(
            squash=name in ("kernel", "neighbors", "mlp"), keep_wide=name == "linear"
        )
        steps: list[tuple[str, Any]] = [("encode", encoder)]
        if name == "kernel":
            steps.append(("rbf", RBFFeatures()))
        steps.append(
            ("model", bounded(model, 5_000 if name == "neighbors" else 50_000))
        )
        candidates[name] = Pipeline(steps)
        if random_state is not None:
            seeded(candidates[name], rng.randint(MAX_SEED))
    return candidates
