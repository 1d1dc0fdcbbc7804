"""The first step of every candidate, which reads any table and learns its encoding."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import scale
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._data.columns.kinds import kinds_of, table_of
from ..._data.columns.levels import level_of
from ..._data.columns.reading import Column, read_column
from ..._data.columns.table import FeatureTable
from ..._data.samples import Samples
from ..._utils.persistence import Versioned
from ..._utils.splitting import Splits
from ..._utils.validation import Array, abbreviate
from .column_features import Levels, Scale, outlier_radius
from .encoded import Category, EncodedTable
from .text import TextFeatures
from .wide import WIDE, WideReduction, as_sparse

_N_FOLDS = 5


def _targets(y: Array, classify: bool) -> Array:
    """Standardised targets: y with outliers clipped, or one-hot frequent classes."""
    if classify:
        classes, counts = np.unique(y, return_counts=True)
        y = y[:, None] == classes[np.argsort(-counts)[: 10 if len(counts) > 2 else 1]]
    else:
        centre, reach = outlier_radius(y := y.astype(float))
        y = y.clip(centre - reach, centre + reach) - centre
    return scale(y.reshape(len(y), -1).astype(float))


def _inner_splits(samples: Samples, classify: bool) -> Splits:
    """Random folds that keep groups, or else the copies of a row, together."""
    units = samples.with_copies(is_regression=not classify).units
    units = np.arange(len(samples)) if units is None else units
    fold = (np.random.RandomState(0).permutation(units.max() + 1) % _N_FOLDS)[units]
    masks = [fold == number for number in range(_N_FOLDS)]
    return [(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks if 0 < m.mean() < 1]


class ColumnEncoder(TransformerMixin, Versioned, BaseEstimator):
    """Read each column of a table as its kind, and encode it as finite numbers.

    `columns` maps column names to kinds that are already decided. With ``task="auto"``,
    a y of floats means regression. Features that depend on y are cross-fitted in
    `fit_transform`, so that no row sees its own target. All seeds are fixed, so that
    the candidates can share this step.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def __init__(self, columns: Any = None, task: str = "auto") -> None:
        self.columns = columns
        self.task = task

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "ColumnEncoder":
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> EncodedTable:
        """Fit and encode. Rows of weight 0 are ignored; the others count equally."""
        table = table_of(X)
        self.keys_, self.n_features_in_ = table.keys, len(table.keys)
        if all(isinstance(key, str) for key in table.keys):
            self.feature_names_in_ = np.array(table.keys, dtype=object)
        self.kinds_ = kinds_of(table, self.columns or {})
        X = table.source.tocsr() if hasattr(table.source, "tocsr") else table.source
        samples = Samples.read(X, y, sample_weight, groups)
        if samples.weight is None or samples.weight.all():
            return self._fit(table, samples)
        rows = np.flatnonzero(samples.weight)
        some = samples.take(rows)
        # The models skip the other rows, so those may hold any row's features.
        places = np.searchsorted(rows, np.arange(len(samples))).clip(max=len(rows) - 1)
        return self._fit(table_of(some.X), some)[places]

    def _fit(self, table: FeatureTable, samples: Samples) -> EncodedTable:
        is_guessed = self.task == "auto" and samples.y.dtype.kind != "f"
        classify = is_guessed or self.task == "classification"
        targets = _targets(samples.y, classify)
        used = [i for i, kind in enumerate(self.kinds_) if kind.name != "ignore"]
        self.wide_ = None
        if len(used) > WIDE:
            is_number = np.array([k.name in ("number", "ignore") for k in self.kinds_])
            matrix = self._matrix(table, range(len(table.keys)))
            self.wide_, singly = WideReduction.fit(matrix, is_number, targets)
            used = np.intersect1d(used, singly).tolist()
        columns = {i: read_column(table.column(i), self.kinds_[i]) for i in used}
        has_items = any(column.codes is not None for column in columns.values())
        splits = _inner_splits(samples, classify) if has_items else []
        self.scales_: dict[int, Scale] = {}
        self.levels_: dict[int, Levels] = {}
        self.texts_: dict[int, TextFeatures] = {}
        categories, components = [], []
        for i, column in columns.items():
            if column.values is not None and (fitted := Scale.fit(column.values)):
                self.scales_[i] = fitted
            is_text = self.kinds_[i].name == "text"
            # Texts that never recur would only fill the stored model.
            if levels := Levels.fit(column, targets, splits, 1 + is_text):
                self.levels_[i] = levels[0]
                categories.append(levels[1])
            if is_text and (text := TextFeatures.fit(*_texts(column), targets, splits)):
                self.texts_[i] = text[0]
                components.append(text[1])
        return self._encoded(
            table, range(len(table.keys)), columns, categories, components
        )

    def transform(self, X: Any) -> EncodedTable:
        check_is_fitted(self)
        table = table_of(X)
        places, columns = self._column_positions(table), {}
        for i in {*self.scales_, *self.levels_, *self.texts_}:
            known = self.levels_[i].numbers if i in self.levels_ else ()
            columns[i] = read_column(table.column(places[i]), self.kinds_[i], known)
        categories = [
            levels.transform(columns[i], table.n_rows)
            for i, levels in self.levels_.items()
        ]
        components = [
            text.transform(*_texts(columns[i])) for i, text in self.texts_.items()
        ]
        return self._encoded(table, places, columns, categories, components)

    def _column_positions(self, table: FeatureTable) -> Any:
        """The position in `table` of each column seen in `fit`, by name if possible."""
        has_names = self.keys_ != list(range(len(self.keys_)))
        # A CSV file turns names that are numbers into text.
        now, before = (list(map(str, keys)) for keys in (table.keys, self.keys_))
        by_name = (has_names and table.has_names) or set(now) == set(before)
        if now == before or not by_name:
            if len(table.keys) != len(self.keys_):
                raise ValueError(
                    f"X has {len(table.keys)} features, but the candidates are "
                    f"expecting {len(self.keys_)} features as input."
                )
            return range(len(self.keys_))
        if any(len(set(keys)) < len(keys) for keys in (now, before)):
            raise ValueError(
                "X has different columns than in fit, and they cannot be matched by "
                "name because some names are duplicated. Give each column a unique "
                "name."
            )
        places = {key: place for place, key in enumerate(now)}
        needed = (key for key, k in zip(before, self.kinds_) if k.name != "ignore")
        if absent := [key for key in needed if key not in places]:
            raise ValueError(
                f"X lacks the columns {abbreviate(map(repr, absent))}, which were "
                f"there in fit. It has {abbreviate(map(repr, table.keys))}."
            )
        return [places.get(key) for key in before]

    def _matrix(self, table: FeatureTable, places: Any) -> Any:
        """The columns of numbers as a sparse matrix, with 0 in place of the others."""
        is_number = np.array([kind.name == "number" for kind in self.kinds_])
        if table.is_numeric_matrix:
            return as_sparse(as_sparse(table.source).multiply(is_number[None]))
        numbers = np.zeros((table.n_rows, len(is_number)), order="F")
        for i in np.flatnonzero(is_number):
            numbers[:, i] = read_column(table.column(places[i]), self.kinds_[i]).values
        return as_sparse(numbers)

    def _encoded(
        self,
        table: FeatureTable,
        places: Any,
        columns: dict[int, Any],
        categories: list[Category],
        components: list[Array],
    ) -> EncodedTable:
        parts = [each.features(columns[i].values) for i, each in self.scales_.items()]
        numbers = np.array([f for part in parts for f in part], float)
        is_unbounded = np.array([j == 0 for part in parts for j in range(len(part))])
        whole, nothing = None, np.zeros((table.n_rows, 0))
        if self.wide_ is not None:
            rest, whole = self.wide_.transform(self._matrix(table, places))
            components = [*components, rest]
        return EncodedTable(
            np.ascontiguousarray(numbers.T) if parts else nothing,
            is_unbounded,
            categories,
            np.hstack([nothing, *components]),
            whole,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags


def _texts(column: Column) -> tuple[list[str], Array]:
    """The distinct normalised texts, and each row's index among them."""
    assert column.codes is not None
    positions: dict[str, int] = {}
    found = [positions.setdefault(level_of(i), len(positions)) for i in column.items]
    return list(positions), np.array(found)[column.codes]
