"""A table encoded once for all candidates, and each candidate's view of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from ..._utils.persistence import Versioned
from ..._utils.splitting import take_rows
from ..._utils.validation import Array

#: The most levels of a category that get a column each.
MOST_LEVELS = 30


class Category(NamedTuple):
    #: Each row's level, from the commonest; `n_levels` or more for an unknown one.
    codes: Array
    n_levels: int
    #: The number of levels with rows enough for a column of their own.
    n_common: int
    #: For each row, its level's mean targets; None where the levels are very few.
    means: Array | None


@dataclass(frozen=True)
class EncodedTable:
    """An encoded table: scaled finite numbers, and categories not yet expanded."""

    numbers: Array
    #: A mask of the columns of `numbers` that may have extreme values.
    is_unbounded: Array
    categories: list[Category]
    #: The features of texts, and the components of a wide table's other columns.
    components: Array
    #: All columns, if they are many and mostly 0.
    sparse: Any = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "EncodedTable":
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            numbers=self.numbers[rows],
            categories=[
                c._replace(codes=c.codes[rows], means=take_rows(c.means, rows))
                for c in self.categories
            ],
            components=self.components[rows],
            sparse=take_rows(self.sparse, rows),
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.dense(), dtype)

    def dense(self, squash: bool = False, most_levels: int = MOST_LEVELS) -> Array:
        """Build the dense feature matrix. `ModelInput` describes the options."""
        numbers = self.numbers
        if squash:
            numbers = numbers / np.hypot(1, numbers * self.is_unbounded / 3)
        blocks = [numbers]
        for codes, n_levels, n_common, means in self.categories:
            blocks.append(codes[:, None] == np.arange(min(n_common, most_levels)))
            if means is not None and n_levels > most_levels:
                blocks.append(means)
        features = np.hstack([*blocks, self.components])
        return features if features.shape[1] else np.zeros((len(self), 1))


class ModelInput(TransformerMixin, Versioned, BaseEstimator):
    """Turn an `EncodedTable` into one candidate's features. Other input is unchanged.

    The `most_levels` most frequent levels of a category are one-hot encoded, and a
    category with more levels also gets target means. With `squash`, extreme values are
    compressed, so that they do not dominate distances. With `keep_wide`, a wide table
    that is mostly 0 keeps all its columns.
    """

    def __init__(
        self,
        squash: bool = False,
        keep_wide: bool = False,
        most_levels: int = MOST_LEVELS,
    ) -> None:
        self.squash = squash
        self.keep_wide = keep_wide
        self.most_levels = most_levels

    def fit(self, X: Any, y: Any = None) -> "ModelInput":
        return self

    def transform(self, X: Any) -> Any:
        if not isinstance(X, EncodedTable):
            return X
        if self.keep_wide and X.sparse is not None:
            return X.sparse
        return X.dense(self.squash, self.most_levels)

    def __sklearn_is_fitted__(self) -> bool:
        return True
