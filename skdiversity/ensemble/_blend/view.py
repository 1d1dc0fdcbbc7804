"""The members' real outputs, read a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.validation import Array


@dataclass(frozen=True)
class Table:
    """A view of the caller's array, which is never copied whole or changed."""

    #: Of shape (samples, members) for numbers and for the second of two classes; else
    #: (samples, members, classes).
    values: Array
    #: Of shape (samples, members), or None if there is no hole.
    answered: Array | None
    kind: str  # "numbers", "probabilities" or "margins"
    #: The positions of the members in view, and of the rows (None for all).
    members: Array
    rows: Array | None = None
    #: The column of each sorted class.
    order: Array | None = None
    #: What an output says when it knows nothing, for each class or the one number.
    neutral: Array | None = None
    #: Each member's share in filling the holes of its row. If None they are neutral.
    stand_in: Array | None = None
    dtype: type = np.float64

    def __len__(self) -> int:
        return len(self.values if self.rows is None else self.rows)

    @property
    def n_outputs(self) -> int:
        """The number of classes, or 1."""
        if self.values.ndim == 3:
            return self.values.shape[2]
        return 1 if self.kind == "numbers" else 2

    def every(self, step: int) -> "Table":
        """Some of the rows."""
        rows = np.arange(len(self)) if self.rows is None else self.rows
        return replace(self, rows=rows[::step])

    def keep(self, members: Array, stand_in: Array | None = None) -> "Table":
        """Some of the members, who stand in for each other; equally by default."""
        stand_in = np.ones(len(members)) if stand_in is None else stand_in
        return replace(self, members=self.members[members], stand_in=stand_in)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Slices of rows, and their outputs as (classes or 1, members, rows)."""
        width = self.values[0].size
        for rows in row_blocks(len(self), width, max(2**17, 512 * width)):
            block = self._part(self.values, rows).T
            if block.ndim == 3:
                block = block if self.order is None else block[self.order]
                block = np.ascontiguousarray(block, dtype=self.dtype)
            elif self.kind == "numbers":
                block = block[None].astype(self.dtype, copy=False)
            else:
                second, block = block, np.empty((2, *block.shape), self.dtype)
                block[1] = second
                block[0] = 1 - block[1] if self.kind == "probabilities" else 0
                block = block if self.order is None else block[self.order]
            if self.answered is not None:
                block = self._fill(block, self._part(self.answered, rows).T)
            yield rows, block

    def _part(self, array: Array, rows: slice) -> Array:
        part = array[rows if self.rows is None else self.rows[rows]]
        return part if len(self.members) == part.shape[1] else part[:, self.members]

    def _fill(self, block: Array, answered: Array) -> Array:
        assert self.neutral is not None
        filler = self.neutral[:, None]
        if self.stand_in is not None:
            total = self.stand_in @ answered
            votes = self.stand_in @ np.where(answered, block, 0)
            filler = np.where(total > 0, votes / np.where(total > 0, total, 1), filler)
        return np.where(answered, block, filler[:, None].astype(self.dtype))

    def combine(self, weights: Array) -> Array:
        """The weighted sum of the members, as (classes or 1, rows)."""
        return np.concatenate([weights @ block for _, block in self.blocks()], axis=1)

    def columns(self) -> Iterator[Array]:
        """Each member's outputs, as (classes or 1, rows)."""
        for member in range(len(self.members)):
            yield self.keep(np.array([member])).combine(np.ones(1))

    def varies(self) -> Array:
        """A mask of the members that do not always say the same."""
        # Most members show it in the first block.
        varies, first = np.zeros(len(self.members), bool), None
        for _, block in replace(self, stand_in=None).blocks():
            first = block[..., :1] if first is None else first
            varies |= (block != first).any(axis=(0, 2))
            if varies.all():
                break
        return varies


@dataclass(frozen=True)
class Samples:
    """The truth, as numbers or positions among the classes, and the rows' weights."""

    y: Array
    #: They sum to the number of independent samples that the rows are worth.
    weight: Array
    #: As the caller gave them, for a scorer.
    given_weight: Array | None

    @classmethod
    def of(
        cls, table: Table, y: Array, weight: Array | None, groups: Array | None
    ) -> "Samples":
        """Weigh the rows, so that shrinkage ignores the weights' scale."""
        scaled = np.ones(len(y)) if weight is None else weight / weight.max()
        scaled = scaled * scaled.sum() / (scaled @ scaled)
        if groups is not None:
            # Kish's design effect, on what the plain mean leaves unexplained.
            size = len(table.members)
            mean = table.keep(np.arange(size)).combine(np.full(size, 1 / size))
            if table.kind == "numbers":
                left = y - mean[0]
            else:
                left = mean[y, np.arange(len(y))] - mean.mean(axis=0)
            left = scaled * (left - np.average(left, weights=scaled))
            totals = np.bincount(groups, left)
            if totals @ totals > left @ left:
                scaled *= (left @ left) / (totals @ totals)
        return cls(y, scaled, weight)

    def shares(self, n_classes: int) -> Array:
        """Each class's share of the samples, and never 0."""
        counts = np.bincount(self.y, self.weight, n_classes) + 0.5
        return counts / counts.sum()

    def mean(self, values: Array) -> float:
        return float(self.weight @ values / self.weight.sum())
