"""Permute each member's errors separately, within strata and by whole groups.

Two groups can swap a member's errors only if they have equally many answers in each
stratum. Groups with equal counts form a block. The other groups are put in small blocks
of similar ones, and trimmed to the counts that they have in common. Trimming does not
look at the errors, so the test on the remaining answers is exact.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils.validation import Array
from ._counts import Binned
from ._real import Real

# The number of groups in a block. A larger block loses more answers to trimming. In a
# smaller one, more groups get their own errors back, which leaves part of the
# dependence in the null distribution.
_GROUPS_PER_BLOCK = 4


class Blocks(NamedTuple):
    """The answers kept after trimming, ordered by block, and the blocks by shape."""

    order: Array
    #: For each run of equally shaped blocks: the number of blocks, of groups per block,
    #: and of answers per group.
    shapes: list[tuple[int, int, int]]


def _starts(ordered: Array) -> Array:
    return np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])


def _ranks(ordered: Array) -> tuple[Array, Array]:
    """Each item's position in its run of equal ones, and that run's length."""
    starts = _starts(ordered)
    lengths = np.diff(starts, append=len(ordered))
    return np.arange(len(ordered)) - starts.repeat(lengths), lengths.repeat(lengths)


def _numbered(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


def _assign_blocks(group: Array, stratum: Array, count: Array, owner: Array) -> Array:
    """Assign each group to a block, by its `count` of answers in each stratum.

    Groups with different `owner` never share a block.
    """
    starts = _starts(group)
    salt = np.random.default_rng(0).integers(2**62, size=stratum.max() + 1)
    block = _numbered(np.add.reduceat(salt[stratum] * count, starts))
    odd = np.flatnonzero(np.bincount(block)[block] < _GROUPS_PER_BLOCK)
    if not len(odd):
        return block
    by_count = np.lexsort((-count, group))
    ends = np.append(starts[1:], len(group)) - 1
    first, second = by_count[starts[odd]], by_count[np.minimum(starts + 1, ends)[odd]]
    # Groups with the same largest stratum always keep some answers after trimming.
    chief = stratum[first]
    family = np.where(np.bincount(chief)[chief] > 1, chief, -1 - owner[odd])
    order = np.lexsort((count[second], stratum[second], count[first], family))
    rank, size = _ranks(family[order])
    part = rank * np.maximum(size // _GROUPS_PER_BLOCK, 1) // size
    block[odd[order]] = len(block) + np.cumsum(
        (rank == 0) | (np.diff(part, prepend=0) > 0)
    )
    return _numbered(block)


def _in_blocks(kept: Array, block: Array, n_groups: Array) -> Blocks:
    """Sort the `kept` answers by block shape, keeping their order within a block."""
    width = np.bincount(block, minlength=len(n_groups)) // n_groups
    shape = n_groups * (width.max() + 1) + width
    place = np.argsort(np.argsort(shape, kind="stable"))
    _, first, number = np.unique(shape, return_index=True, return_counts=True)
    shapes = zip(number.tolist(), n_groups[first].tolist(), width[first].tolist())
    order = kept[np.argsort(place[block], kind="stable")]
    return Blocks(order, [shape for shape in shapes if shape[2]])


def _blocks_of(strata: Array, groups: Array | None, owner: Array) -> Blocks:
    """Form the blocks, separately for the answers of each `owner`."""
    strata = _numbered(owner * (strata.max() + 1) + strata)
    if groups is None:
        return _in_blocks(np.arange(len(strata)), strata, np.bincount(strata))
    groups, n_strata = _numbered(owner * (groups.max() + 1) + groups), strata.max() + 1
    keys = groups * n_strata + strata
    order = np.argsort(keys, kind="stable")
    rank, size = _ranks(keys[order])
    first, count = order[rank == 0], size[rank == 0]
    group, stratum = groups[first], strata[first]
    block = _assign_blocks(group, stratum, count, owner[first][_starts(group)])
    n_groups = np.bincount(block)
    part = _numbered(block[group] * n_strata + stratum)
    least = np.full(part.max() + 1, len(keys))
    np.minimum.at(least, part, count)
    in_common = least[part] * (np.bincount(part)[part] == n_groups[block[group]])
    kept = order[rank < in_common.repeat(count)]
    return _in_blocks(kept, block[groups[kept]], n_groups)


class Shuffler:
    """Permutes the data in place. `table()` returns the current permutation."""

    def __init__(
        self, data: Binned | Real, strata: Array, groups: Array | None
    ) -> None:
        if groups is not None and groups.max() == len(groups) - 1:
            groups = None
        values = data.codes if isinstance(data, Binned) else data.take(slice(None))
        self._cells = None
        rows: Any
        if data.asked is None:
            rows, shapes = _blocks_of(strata, groups, np.zeros_like(strata))
            self._values = self._buffer = np.ascontiguousarray(values[rows].T)
            asked, n_answers = None, len(strata)
        else:
            # Gaps stay where they are, so each member has blocks of its own.
            member, row = np.nonzero(data.asked.T)
            row_groups = None if groups is None else groups[row]
            order, shapes = _blocks_of(strata[row], row_groups, member)
            rows, n_answers = slice(None), len(row)
            self._cells = (member * len(strata) + row)[order]
            self._buffer = values[row[order], member[order]][None]
            self._values = np.zeros(values.shape[::-1], dtype=values.dtype)
            asked = np.zeros(self._values.shape, dtype=bool)
            asked.ravel()[self._cells] = True
            asked = asked.T
        weight = None if data.weight is None else data.weight[rows]
        self._data = (
            replace(
                data,
                codes=self._values.T,
                weight=weight,
                asked=asked,
                source=None,
                groups=None if groups is None else _numbered(groups[rows]),
            )
            if isinstance(data, Binned)
            else Real(self._values.T, weight, data.names, asked=asked)
        )
        self._parts = list(self._views(shapes))
        moving = sum(np.prod(shape) for shape in shapes if shape[1] > 1)
        #: The share of the answers that can change places.
        self.share = moving / n_answers

    def _views(self, shapes: list[tuple[int, int, int]]) -> Iterator[Array]:
        """Views of the buffer's blocks, in which a group's answers are one item."""
        start = 0
        for n_blocks, n_groups, width in shapes:
            part = self._buffer[:, start : start + n_blocks * n_groups * width]
            start += part.shape[1]
            if n_groups > 1:
                items = part.view(f"V{width * part.itemsize}")
                yield items.reshape(len(part), n_blocks, n_groups)

    def shuffle(self, rng: np.random.Generator) -> None:
        for part in self._parts:
            rng.permuted(part, axis=2, out=part)

    def table(self) -> Binned | Real:
        if self._cells is not None:
            self._values.ravel()[self._cells] = self._buffer[0]
        data = self._data
        fresh = replace(data, cache={}) if isinstance(data, Binned) else replace(data)
        fresh.overlap = data.overlap
        return fresh
