"""The counting kernels: pair tables from one product, cells from packed keys."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import row_blocks
from .._validation import Array, check_limit

MAX_MEMBERS = 10_000
MAX_MEMBER_BINS = 50_000
MAX_BINS = 2_000
MAX_PRODUCT_COLUMNS = 10_000
# The product's cost grows with the square of the bins; that of np.bincount does not.
_MAX_PRODUCT_BINS = 12

#: Maps joint frequencies of shape (bins, bins, n_pairs) to a value for each pair.
Formula = Callable[[Array], Array]


def check_matrix_size(n_members: int) -> None:
    """Refuse a pairwise matrix that would not fit in memory."""
    check_limit(
        "The number of members in a pairwise matrix",
        n_members,
        MAX_MEMBERS,
        "Measure a random subset of the members, or use 'kohavi_wolpert', which "
        "needs no pairs. If the rows are members, pass y_pred.T.",
    )


@dataclass
class Cooccurrence:
    """The weight of the samples where two members fall in given bins above 0."""

    product: Array  # (bins - 1, members, bins - 1, members)
    total: float
    names: list[str]

    def pairwise(self, formula: Formula) -> Array:
        """Apply a formula to the table of every pair."""
        inner, n_members = self.product.shape[:2]
        own = np.einsum("aiai->ai", self.product)
        matrix = np.empty((n_members, n_members))
        for rows in row_blocks(n_members, n_members * (inner + 1) ** 2):
            both = self.product[:, rows].transpose(0, 2, 1, 3)
            table = np.empty((inner + 1, inner + 1, *both.shape[2:]))
            table[1:, 1:] = both
            table[1:, 0] = own[:, rows, None] - both.sum(axis=1)
            table[0, 1:] = own[:, None, :] - both.sum(axis=0)
            table[0, 0] = self.total - own[:, rows].sum(axis=0)[:, None]
            table[0, 0] -= table[0, 1:].sum(axis=0)
            table /= self.total
            # With real weights an empty cell comes out of the subtraction as noise.
            table[table < 1e-13] = 0
            values = formula(table.reshape(inner + 1, inner + 1, -1))
            matrix[rows] = values.reshape(-1, n_members)
        return np.triu(matrix) + np.triu(matrix, 1).T


@dataclass
class Binned:
    """An integer code for each sample and member, and the counts that follow."""

    codes: Array
    n_bins: int
    weight: Array | None
    names: list[str]
    cache: dict[Any, Any] = field(default_factory=dict)
    #: False where a member has no code, and 0 stands in; None if that is nowhere.
    asked: Array | None = None
    groups: Array | None = None

    @cached_property
    def total(self) -> float:
        return float(len(self.codes) if self.weight is None else self.weight.sum())

    @cached_property
    def n_wrong(self) -> Array:
        """For each sample, the number of members outside bin 0."""
        blocks = row_blocks(*self.codes.shape)
        return np.concatenate([np.count_nonzero(self.codes[b], axis=1) for b in blocks])

    @cached_property
    def marginals(self) -> Array:
        """Each member's frequencies, of shape (bins, members)."""
        return self.count_bins(self.weight) / self.total

    def count_bins(self, weight: Array | None) -> Array:
        """The `weight` in each bin of each member."""
        n_samples, n_members = self.codes.shape
        counts = np.zeros((self.n_bins, n_members))
        for rows in row_blocks(n_samples, max(n_members, 8)):
            block = self.codes[rows]
            if weight is None and self.n_bins == 2:
                wrong = block.sum(axis=0, dtype=np.uint16)
                counts += [len(block) - wrong, wrong]
            else:
                keys = block.astype(np.intp) * n_members + np.arange(n_members)
                each = None if weight is None else np.repeat(weight[rows], n_members)
                found = np.bincount(keys.ravel(), each, counts.size)
                counts += found.reshape(counts.shape)
        return counts

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        """All pair tables, from one product of one-hot columns."""
        n_samples, n_members = self.codes.shape
        inner = self.n_bins - 1
        width = inner * n_members
        levels = np.arange(1, self.n_bins, dtype=self.codes.dtype)[:, None]
        product = np.zeros((width, width))
        # A block has far fewer than the 2**24 rows that float32 counts exactly.
        for rows in row_blocks(n_samples, width, max(2**19, 1024 * width)):
            block = self.codes[rows]
            hot = block if inner == 1 else block[:, None, :] == levels
            hot = hot.reshape(len(block), width).astype(np.float32)
            weighted = hot if self.weight is None else hot * self.weight[rows, None]
            product += hot.T @ weighted
        shape = (inner, n_members, inner, n_members)
        return Cooccurrence(product.reshape(shape), self.total, self.names)

    def pairwise(self, formula: Formula) -> Array:
        """Apply a formula to the table of every pair."""
        n_members = self.codes.shape[1]
        check_matrix_size(n_members)
        cure = "Use fewer bins or members; for labels, 'label_kappa' needs no tables."
        check_limit("The number of bins or labels", self.n_bins, MAX_BINS, cure)
        check_limit("Members x bins", n_members * self.n_bins, MAX_MEMBER_BINS, cure)
        columns = n_members * (self.n_bins - 1)
        if 1 < self.n_bins <= _MAX_PRODUCT_BINS and columns <= MAX_PRODUCT_COLUMNS:
            return self.cooccurrence.pairwise(formula)
        matrix = np.empty((n_members, n_members))
        for i, others, table in self._tables_by_member():
            matrix[i, others] = matrix[others, i] = formula(table)
        return matrix

    def _tables_by_member(self) -> Iterator[tuple[int, Array, Array]]:
        members = np.ascontiguousarray(self.codes.T)
        n_cells = self.n_bins**2
        for i, member in enumerate(members):
            first = member.astype(np.intp) * self.n_bins
            later = np.arange(i, len(members))
            for part in row_blocks(len(later), n_cells):
                counts = [
                    np.bincount(first + members[j], self.weight, n_cells)
                    for j in later[part]
                ]
                table = np.transpose(counts).reshape(self.n_bins, self.n_bins, -1)
                yield i, later[part], table / self.total


def pack_rows(codes: Array, n_bins: int) -> Array:
    """Each row of codes as a few 64-bit words; equal rows give equal words."""
    n_samples, n_members = codes.shape
    bits = max(1, (n_bins - 1).bit_length())
    per_word = 64 // bits
    words = np.zeros((n_samples, -(-n_members // per_word)), dtype=np.uint64)
    shifts = np.uint64(1) << (bits * np.arange(per_word)).astype(np.uint64)
    for rows in row_blocks(n_samples, n_members):
        block = codes[rows]
        if bits == 1:
            packed = np.packbits(np.ascontiguousarray(block), axis=1)
            words.view(np.uint8)[rows, : packed.shape[1]] = packed
            continue
        for word, start in enumerate(range(0, n_members, per_word)):
            part = block[:, start : start + per_word].astype(np.uint64)
            words[rows, word] = part @ shifts[: part.shape[1]]
    return words


def cell_ids(codes: Array, n_bins: int) -> Array:
    """Number the distinct rows from 0, exactly, for any number of members."""
    first, *others = pack_rows(codes, n_bins).T
    _, ids, sizes = np.unique(first, return_inverse=True, return_counts=True)
    if not others:
        return ids
    # Only rows that still share a cell need their next word looked at.
    tied, n_ids = np.flatnonzero(sizes[ids] > 1), len(sizes)
    for word in others:
        rank = np.unique(word[tied], return_inverse=True)[1]
        _, split, sizes = np.unique(
            ids[tied] * len(tied) + rank, return_inverse=True, return_counts=True
        )
        ids[tied] = n_ids + split
        tied, n_ids = tied[sizes[split] > 1], n_ids + len(sizes)
    used = np.zeros(n_ids, dtype=bool)
    used[ids] = True
    return (np.cumsum(used) - 1)[ids]
