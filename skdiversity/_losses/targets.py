"""The true values of a test set, in the forms that a loss needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from .._utils.arrays import encode
from .._utils.validation import Array
from .estimate import Estimate, Units, effective_count
from .scoring import Scoring

N_FOLDS = 5
_N_BLOCKS = 4 * N_FOLDS
_Self = TypeVar("_Self", bound="Targets")


@dataclass(frozen=True)
class Targets:
    """y with its classes, weights and groups, and random folds of whole groups."""

    scoring: Scoring
    y: Array
    #: Each target's position among the classes, or `n_classes` if it is none of them.
    codes: Array
    units: Units
    #: Seeds the folds, and the breaking of ties for scorers that take no weights.
    seed: int = 0
    #: Probabilities are clipped here, if that is more than their own precision.
    eps: float = 0.0

    @classmethod
    def of(
        cls: type[_Self],
        scoring: Scoring,
        y: Array,
        weight: Array | None = None,
        groups: Array | None = None,
        *,
        seed: int = 0,
        eps: float = 0.0,
    ) -> _Self:
        classes = scoring.classes
        codes = np.zeros(len(y), np.uint8) if classes is None else encode(y, classes)
        units = Units.of(len(y), weight, groups)
        return cls(scoring, y, codes.astype(np.intp), units, seed, eps)

    def on(self: _Self, rows: Array) -> _Self:
        """A copy for some of the rows. The repeats of a row are one unit."""
        if np.array_equal(rows, np.arange(len(self.y))):
            return self
        unit = rows if self.units.unit is None else self.units.unit[rows]
        units = replace(
            self.units.take(rows), unit=np.unique(unit, return_inverse=True)[1]
        )
        return replace(self, y=self.y[rows], codes=self.codes[rows], units=units)

    @property
    def classes(self) -> Array | None:
        return self.scoring.classes

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @cached_property
    def class_share(self) -> Array:
        """Each class's share of the weight, followed by that of all other labels."""
        return np.bincount(self.codes, self.units.share, self.n_classes + 1)

    @cached_property
    def rarest(self) -> float:
        """The effective number of units in the rarest class that occurs."""
        units = self.units
        return min(
            effective_count(units.sums(units.share * (self.codes == k)))
            for k in np.flatnonzero(self.class_share)
        )

    def of_true_class(self, columns: Array) -> Array:
        """Each row's entry for its own class; 0 for a class without a column."""
        column = np.minimum(self.codes, self.n_classes - 1)
        return columns[np.arange(len(column)), column] * (self.codes < self.n_classes)

    @cached_property
    def _unit_block(self) -> Array:
        n_units = len(self.units.unit_share)
        return np.random.RandomState(self.seed).permutation(n_units) % _N_BLOCKS

    @cached_property
    def row_block(self) -> Array:
        """A random block for each row, which keeps units whole."""
        unit = self.units.unit
        return self._unit_block if unit is None else self._unit_block[unit]

    @property
    def row_fold(self) -> Array:
        """A random fold for each row, made of whole blocks."""
        return self.row_block % N_FOLDS

    def fold_of(self, estimate: Estimate) -> Array:
        """The fold of each of an estimate's units."""
        if self.scoring.exact is None:
            return np.arange(len(estimate.deviations)) % N_FOLDS
        return self._unit_block % N_FOLDS
