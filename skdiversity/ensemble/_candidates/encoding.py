"""Turn any table into numbers that the candidates can learn from."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    TransformerMixin,
)
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.features import Feature, FeatureTable
from ..._utils.arrays import encode
from ..._utils.persistence import Versioned
from ..._utils.validation import Array

_MOST_LEVELS = 30
#: A level's mean target is shrunk as by so many rows with the mean of all.
_PRIOR = 10
#: The columns beyond so many are reduced to `_COMPONENTS`.
WIDE, _COMPONENTS = 500, 100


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


def _check_spelling(feature: Feature, levels: Array, key: Any) -> None:
    """Refuse numbers where there was text, and text where there were numbers."""
    values = feature.values[~feature.gaps][:1000].tolist()
    was, now = ({isinstance(v, str) for v in each} for each in (levels, values))
    if was and now and not was & now:
        raise ValueError(
            f"Column {key!r} of X held {'text' if True in was else 'numbers'} in fit, "
            "and does not now. Give it the same type, as with dtype= in read_csv."
        )


def _calendar(feature: Feature) -> Array:
    """The day of the week, the day of the year and the hour, each in [0, 1]."""
    if feature.kind != "date":  # only gaps
        return np.zeros((len(feature.values), 3))
    dates = feature.values
    spans = (
        (dates - dates.astype(f"M8[{unit}]")) / np.timedelta64(days, "D")
        for unit, days in (("W", 7), ("Y", 366), ("D", 1))
    )
    week, year, day = spans
    return np.nan_to_num(np.column_stack([np.floor(week * 7) / 7, year, day]))


def _targets(y: Array) -> Array:
    """Standardised columns: floats as they are, or a mark for each common class."""
    if y.dtype.kind != "f":
        classes, counts = np.unique(y, return_counts=True)
        y = y[:, None] == classes[np.argsort(-counts)[: 10 if len(counts) > 2 else 1]]
    return scale(y.reshape(len(y), -1).astype(float))


def _level_means(codes: Array, targets: Array, n_levels: int) -> Array:
    """Each level's mean targets, shrunk to 0. The last row is for unknown levels."""
    sums = [np.bincount(codes, column, n_levels + 1) for column in targets.T]
    means = np.transpose(sums / (np.bincount(codes, minlength=n_levels + 1) + _PRIOR))
    return np.vstack([means[:-1], 0 * means[-1]])


class TableEncoder(TransformerMixin, Versioned, BaseEstimator):
    """Any table as finite numbers on one scale.

    Numbers are standardised and kept within the range seen in `fit`; a gap gets the
    mean, and a column that marks it. The commonest categories get a column each. A
    column with over `most_levels` gets its levels' mean targets, which `fit_transform`
    takes from other rows. With `squash`, far values are pulled in, so that they do not
    rule distances.

    Of a wide table, the columns most correlated with y are kept, and the others are
    reduced to their leading components, unless it may `keep_wide` one that is mostly 0.
    """

    def __init__(
        self,
        squash: bool = False,
        keep_wide: bool = False,
        random_state: Any = None,
        most_levels: int = _MOST_LEVELS,
    ) -> None:
        self.squash = squash
        self.keep_wide = keep_wide
        self.random_state = random_state
        self.most_levels = most_levels

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        table = table_of(X)
        validate_data(self, X, skip_check_array=True)
        targets = None if y is None else _targets(np.asarray(y))
        self.levels_: dict[int, Array] = {}
        self.means_: dict[int, tuple[Array, Array]] = {}
        self.ranges_: dict[int, tuple[float, float, float, float, bool]] = {}
        self.dates_: list[int] = []
        for position in self._fit_wide(table, targets):
            feature = table.column(position)
            if feature.kind == "category":
                self._fit_category(position, feature, targets)
                continue
            values = _numbers(feature, table.keys[position])
            seen = values[~np.isnan(values)]
            if len(seen):
                spread = seen.std() if seen.min() < seen.max() else 1.0
                self.ranges_[position] = (
                    seen.min(), seen.max(), seen.mean(), spread, len(seen) < len(values)
                )  # fmt: skip
                self.dates_ += [position] * (feature.kind == "date")
        return self

    def _fit_category(
        self, position: int, feature: Feature, targets: Array | None
    ) -> None:
        size = len(feature.values)
        levels = np.fromiter(feature.levels(size), dtype=object)
        most = _MOST_LEVELS
        if targets is not None and len(levels) > self.most_levels:
            codes = encode(feature.values, levels)
            self.means_[position] = levels, _level_means(codes, targets, len(levels))
            most = self.most_levels
        common = feature.levels(most, min(size // 150, 10))
        self.levels_[position] = np.fromiter(common, dtype=object)

    def _fit_wide(self, table: FeatureTable, targets: Array | None) -> list[int]:
        """Learn to reduce a wide table, and give the columns to encode singly."""
        self.wide_scale_ = self.svd_ = None
        if len(table.keys) <= WIDE:
            return list(range(len(table.keys)))
        matrix, is_other = _matrix(table)
        largest = abs(matrix).max(axis=0).toarray().ravel()
        self.wide_scale_ = 1 / np.where(largest > 0, largest, np.inf)
        if self.keep_wide and _is_empty(matrix, is_other):
            return []
        merit = (largest > 0) * 1.0
        if targets is not None:
            spread = StandardScaler(with_mean=False).fit(matrix).scale_
            merit = np.square(matrix.T @ targets / spread[:, None]).sum(axis=1)
        singly = np.argsort(-np.where(is_other, np.inf, merit), kind="stable")
        singly = np.sort(singly[: max(WIDE, is_other.sum())])
        self.wide_scale_[singly] = 0
        size = min(_COMPONENTS, table.n_rows, np.count_nonzero(self.wide_scale_))
        if not size:
            self.wide_scale_ = None
            return singly.tolist()
        self.svd_ = TruncatedSVD(size, n_iter=2, random_state=self.random_state)
        rest = matrix @ sparse.diags(self.wide_scale_)
        is_full = rest.nnz > 0.3 * table.n_rows * len(table.keys)
        parts = self.svd_.fit_transform(rest.toarray() if is_full else rest)
        self.svd_mean_ = parts.mean(axis=0)
        self.svd_scale_ = parts.std(axis=0).mean() or 1.0
        return singly.tolist()

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        targets = None if y is None else _targets(np.asarray(y))
        return self.fit(X, y)._encoded(table_of(X), targets)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = table_of(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._encoded(table, None)

    def _encoded(self, table: FeatureTable, targets: Array | None) -> Any:
        blocks: list[Array] = []
        for position, (low, high, mean, spread, has_gaps) in self.ranges_.items():
            feature = table.column(position)
            values = _numbers(feature, table.keys[position])
            scaled = np.nan_to_num((values.clip(low, high) - mean) / spread)
            blocks.append(scaled / np.hypot(1, scaled / 3) if self.squash else scaled)
            if has_gaps:
                blocks.append(np.isnan(values))
            if position in self.dates_:
                blocks.append(2 * _calendar(feature))
        for position, levels in self.levels_.items():
            feature = table.column(position)
            values = feature.values.astype(object)
            known, means = self.means_.get(position, (levels, None))
            _check_spelling(feature, known, table.keys[position])
            blocks.append(encode(values, levels)[:, None] == np.arange(len(levels)))
            if means is not None:
                blocks.append(_mean_targets(encode(values, known), means, targets))
        if self.wide_scale_ is not None:
            matrix, is_other = _matrix(table)
            if self.wide_scale_[is_other].any():
                raise ValueError("X holds text where it held numbers in fit.")
            matrix = matrix @ sparse.diags(self.wide_scale_)
            if self.svd_ is None:
                return matrix
            parts = self.svd_.transform(matrix)
            blocks.append((parts - self.svd_mean_) / self.svd_scale_)
        return np.column_stack(blocks or [np.zeros(table.n_rows)]).astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _mean_targets(codes: Array, means: Array, targets: Array | None) -> Array:
    """The levels' means. The training rows get those of the other four fifths."""
    encoded = means[codes]
    if targets is not None:
        fold = np.arange(len(codes)) % 5
        for is_held in (fold == number for number in range(5)):
            others = _level_means(codes[~is_held], targets[~is_held], len(means) - 1)
            encoded[is_held] = others[codes[is_held]]
    return encoded


def is_wide_and_empty(table: FeatureTable) -> bool:
    """Whether it is like counts of words, in whatever container."""
    return len(table.keys) > WIDE and _is_empty(*_matrix(table))


def _is_empty(matrix: Any, is_other: Array) -> bool:
    return not is_other.any() and matrix.nnz < 0.1 * matrix.shape[0] * matrix.shape[1]


def _matrix(table: FeatureTable) -> tuple[Any, Array]:
    """The numbers as a sparse matrix with 0 in the gaps, and which columns are not."""
    source, is_other = table.source, np.zeros(len(table.keys), bool)
    if not sparse.issparse(source):
        source = np.zeros((table.n_rows, len(is_other)), order="F")
        for position in range(len(is_other)):
            feature = table.column(position)
            is_other[position] = feature.kind != "number"
            source[:, position] = 0 if is_other[position] else feature.values
    matrix = sparse.csr_matrix(source, dtype=float)
    matrix.data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
    return matrix, is_other
