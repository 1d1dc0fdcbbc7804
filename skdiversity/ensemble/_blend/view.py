"""A table of numbers or scores as the blend's solvers read it, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..._data.predictions import Predictions
from ..._utils.arrays import row_blocks
from ..._utils.validation import Array
from .options import Constraints


@dataclass(frozen=True)
class BlockView:
    """A view of some members of a table, which is never copied whole or changed."""

    table: Predictions
    #: The positions of the members in view.
    members: Array
    #: The uninformative output: a value for each class, or one for a regression.
    neutral: Array | None = None
    #: A gap is filled with the mean of the members that answered, with these weights.
    #: If None, it is filled with `neutral`.
    stand_in: Array | None = None
    #: For fitting: the targets, as numbers or as indices into the sorted classes, and
    #: sample weights that sum to the effective number of independent samples.
    y: Array = field(default_factory=lambda: np.empty(0))
    weight: Array = field(default_factory=lambda: np.empty(0))
    constraints: Constraints = field(default_factory=Constraints)
    #: The number of the fit's rows that each row in view stands for.
    step: int = 1
    dtype: type = np.float64
    #: For regression: each member is clipped to within its `reach` of the prediction of
    #: the `anchor` member, which is the best one.
    anchor: int = 0
    reach: Array | None = None

    @classmethod
    def of(cls, table: Predictions, baseline: Array) -> "BlockView":
        """A view of all members. `baseline` is the best constant prediction."""
        neutral = np.zeros_like(baseline) if table.task == "margins" else baseline
        return cls(table, np.arange(len(table.names)), neutral)

    def for_fitting(self, y: Array, groups: Array | None) -> "BlockView":
        """Add y to the view, and scale the weights to the effective sample size."""
        weight = self.table.weight
        scaled = np.ones(len(y)) if weight is None else weight / weight.max()
        scaled = scaled * scaled.sum() / (scaled @ scaled)
        if groups is not None:
            # Kish's design effect, on what the plain mean leaves unexplained.
            size = len(self.members)
            mean = self.keep(np.arange(size)).combine(np.full(size, 1 / size))
            if self.task == "regression":
                left = y - mean[0]
            else:
                left = mean[y, np.arange(len(y))] - mean.mean(axis=0)
            left = scaled * (left - np.average(left, weights=scaled))
            totals = np.bincount(groups, left)
            if totals @ totals > left @ left:
                scaled *= (left @ left) / (totals @ totals)
        return replace(self, y=y, weight=scaled)

    def __len__(self) -> int:
        return len(self.table.y_pred)

    @property
    def task(self) -> str:
        return self.table.task

    @property
    def n_outputs(self) -> int:
        """The number of classes, or 1."""
        return 1 if self.table.labels is None else len(self.table.labels)

    def every(self, step: int) -> "BlockView":
        """Subsample one row in `step`, evenly over the range of y and the outputs."""
        if step == 1:
            return self
        outputs = self.combine(np.full(len(self.members), 1 / len(self.members)))
        key = np.cos(np.arange(self.n_outputs)) @ outputs + np.pi * self.y
        rows = np.sort(np.argsort(key)[step // 2 :: step])
        return replace(self.take(rows), step=self.step * step)

    def take(self, rows: Array) -> "BlockView":
        """The rows at these positions."""
        table, y, weight = self.table.take(rows), self.y[rows], self.weight[rows]
        return replace(self, table=table, y=y, weight=weight)

    def keep(self, members: Array, stand_in: Array | None = None) -> "BlockView":
        """Select members. They fill each other's gaps, by default equally weighted."""
        stand_in = np.ones(len(members)) if stand_in is None else stand_in
        return replace(
            self, members=self.members[members], stand_in=stand_in, reach=None
        )

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Slices of rows, and their outputs as (sorted classes or 1, members, rows)."""
        values, answered, labels = (
            self.table.y_pred,
            self.table.answered,
            self.table.labels,
        )
        is_sorted = labels is None or (labels[:-1] < labels[1:]).all()
        width = values[0].size
        for rows in row_blocks(len(self), width, max(2**17, 512 * width)):
            block = self._part(values, rows).T
            if block.ndim == 3:
                block = np.ascontiguousarray(block, dtype=self.dtype)
            elif self.task == "regression":
                block = block[None].astype(self.dtype, copy=False)
            else:
                second, block = block, np.empty((2, *block.shape), self.dtype)
                block[1] = second
                block[0] = 1 - block[1] if self.task == "probabilities" else 0
            if labels is not None and not is_sorted:
                block = block[np.argsort(labels)]
            if answered is not None:
                block = self._fill(block, self._part(answered, rows).T)
            if self.reach is not None:
                centre, reach = block[:, [self.anchor]], self.reach[:, None]
                block = block - centre
                block.clip(-reach, reach, out=block)
                block += centre
            yield rows, block

    def _part(self, array: Array, rows: slice) -> Array:
        part = array[rows]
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
        """A mask of the members whose output is not constant."""
        # Most members show it in the first block.
        varies, first = np.zeros(len(self.members), bool), None
        for _, block in replace(self, stand_in=None).blocks():
            first = block[..., :1] if first is None else first
            varies |= (block != first).any(axis=(0, 2))
            if varies.all():
                break
        return varies

    def class_shares(self) -> Array:
        """The class frequencies, smoothed so that none is 0."""
        counts = np.bincount(self.y, self.weight, self.n_outputs) + 0.5
        return counts / counts.sum()

    def mean(self, values: Array) -> float:
        """The weighted mean of a value for each row."""
        return float(self.weight @ values / self.weight.sum())
