"""Turn any table into numbers that the candidates can learn from."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    TransformerMixin,
)
from sklearn.decomposition import TruncatedSVD
from sklearn.kernel_approximation import Nystroem
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.features import Feature, FeatureTable
from ..._utils.arrays import encode
from ..._utils.persistence import Versioned
from ..._utils.validation import Array

_MOST_LEVELS = 30
#: A matrix with more columns is kept sparse, or reduced to `_COMPONENTS`.
WIDE, _COMPONENTS = 500, 100
_LANDMARKS = 500


def table_of(X: Any) -> FeatureTable:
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
        table = table_of(X)
        validate_data(self, X, skip_check_array=True)
        self.levels_: dict[int, Array] = {}
        self.ranges_: dict[int, tuple[float, float, float, float, bool]] = {}
        self.wide_scale_ = self.svd_ = None
        if len(table.keys) > WIDE and (matrix := self._matrix(table)) is not None:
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
        table = table_of(X)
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
