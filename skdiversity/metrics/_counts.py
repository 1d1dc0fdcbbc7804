"""Binned answers, and the contingency tables of all pairs from one matrix product."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.answers import SparseAnswers
from .._data.predictions import Predictions
from .._losses.estimate import MIN_UNITS, effective_count
from .._losses.row_order import ordered_blocks
from .._utils.arrays import row_blocks
from .._utils.cells import cell_ids
from .._utils.validation import Array, check_limit
from ._overlap import Overlap
from ._sparse_pairs import is_sparse, shared_weight

MAX_MEMBERS = 10_000
MAX_MEMBER_BINS = 50_000
MAX_BINS = 2_000
MAX_PRODUCT_COLUMNS = 10_000
# The product's cost grows with the square of the bins; that of np.bincount does not.
_MAX_PRODUCT_BINS = 12
# Two counts below this fit in one float32 as digits in this base, so one matrix product
# gives both.
_BASE = 2**12

#: Maps joint frequencies of shape (bins, bins, n_pairs) to a value for each pair.
Formula = Callable[[Array], Array]
#: Like `Formula`, but also takes the number of samples behind each pair's table.
CountFormula = Callable[[Array, Array], Array]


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
    """Weighted counts of the samples for each pair of members and of bins above 0."""

    product: Array  # (bins - 1, members, bins - 1, members)
    total: float
    names: list[str]
    #: Set only if some answers were skipped: the weight of the samples on which one
    #: member falls in a bin and another was asked, of shape (bins - 1, members,
    #: members).
    beside: Array | None = None
    overlap: Overlap | None = None

    def _with_gaps(self) -> tuple[Array, Overlap]:
        """Return `beside` and `overlap`, deriving them if no answer was skipped."""
        if self.beside is not None and self.overlap is not None:
            return self.beside, self.overlap
        inner, size = self.product.shape[:2]
        marginal = np.einsum("aiai->ai", self.product)[:, :, None]
        shared = np.broadcast_to(self.total, (size, size))
        beside = np.broadcast_to(marginal, (inner, size, size))
        return beside, Overlap(shared, shared, self.total)

    def __add__(self, other: "Cooccurrence") -> "Cooccurrence":
        both = Cooccurrence(
            self.product + other.product, self.total + other.total, self.names
        )
        if self.overlap is None and other.overlap is None:
            return both
        (beside, a), (more, b) = self._with_gaps(), other._with_gaps()
        overlap = Overlap(
            a.weight + b.weight, a.count + b.count, a.n_samples + b.n_samples
        )
        return replace(both, beside=beside + more, overlap=overlap)

    def take_members(self, members: Sequence[int]) -> "Cooccurrence":
        """The counts of these members, in this order."""
        if list(members) == list(range(len(self.names))):
            return self
        rows, columns = np.ix_(members, members)
        overlap = self.overlap and replace(
            self.overlap,
            weight=self.overlap.weight[rows, columns],
            count=self.overlap.count[rows, columns],
        )
        return Cooccurrence(
            self.product.take(members, axis=1).take(members, axis=3),
            self.total,
            [self.names[member] for member in members],
            None if self.beside is None else self.beside[:, rows, columns],
            overlap,
        )

    def right_or_wrong(self) -> "Cooccurrence":
        """A copy in which all the bins above 0 are merged."""
        beside = None if self.beside is None else self.beside.sum(0, keepdims=True)
        product = self.product.sum((0, 2), keepdims=True)
        return replace(self, product=product, beside=beside)

    def pairwise(self, formula: Formula) -> Array:
        """Apply a formula to the table of every pair."""
        return self.pairwise_with_counts(lambda table, _: formula(table), self.total)

    def pairwise_with_counts(self, formula: CountFormula, n_samples: float) -> Array:
        """Apply a formula to each pair's table and its share of `n_samples`."""
        inner, n_members = self.product.shape[:2]
        beside, overlap = self._with_gaps()
        matrix = np.empty((n_members, n_members))
        for rows in row_blocks(n_members, n_members * (inner + 1) ** 2):
            both = self.product[:, rows].transpose(0, 2, 1, 3)
            total = overlap.weight[rows]
            table = np.empty((inner + 1, inner + 1, *both.shape[2:]))
            table[1:, 1:] = both
            table[1:, 0] = beside[:, rows] - both.sum(axis=1)
            table[0, 1:] = beside.transpose(0, 2, 1)[:, rows] - both.sum(axis=0)
            table[0, 0] = total - beside[:, rows].sum(axis=0)
            table[0, 0] -= table[0, 1:].sum(axis=0)
            table /= total
            # With real weights an empty cell comes out of the subtraction as noise.
            table[table < 1e-13] = 0
            counts = total.ravel() * (n_samples / self.total)
            values = formula(table.reshape(inner + 1, inner + 1, -1), counts)
            matrix[rows] = values.reshape(-1, n_members)
        return np.triu(matrix) + np.triu(matrix, 1).T


@dataclass
class Binned:
    """An integer code for each sample and member, with cached counts of the codes."""

    codes: Array
    n_bins: int
    weight: Array | None
    names: list[str]
    cache: dict[Any, Any] = field(default_factory=dict)
    #: False where a member was not asked, and its code is a placeholder 0. None if all
    #: members were always asked.
    asked: Array | None = None
    groups: Array | None = None
    #: The predictions that these errors come from, used to detect ordered rows.
    source: Predictions | None = None

    @cached_property
    def cells(self) -> Array:
        """An id for each sample's cell, that is, for its row of codes."""
        return cell_ids(self.codes, self.n_bins)

    @cached_property
    def units(self) -> Array | None:
        """Each sample's independent unit; None if each sample is its own.

        A unit is a group or, where the rows are in order, a block of neighbours.
        """
        if self.source is None:
            return self.groups
        n_asked = 1 if self.asked is None else self.asked.sum(axis=1).clip(1)
        blocks = ordered_blocks(self.source, [self.n_wrong / n_asked], MIN_UNITS)
        return self.groups if blocks is None else blocks

    @cached_property
    def design_effect(self) -> float:
        """Kish's design effect: how many rows are worth one independent sample.

        It exceeds 1 if a member's errors are correlated within a unit.
        """
        if self.units is None:
            return 1.0
        weight = np.ones(len(self.codes)) if self.weight is None else self.weight
        together = apart = 0.0
        for member, codes in enumerate(self.codes.T):
            share = weight if self.asked is None else weight * self.asked[:, member]
            wrong = codes > 0
            deviations = share * (wrong - share @ wrong / (share.sum() or 1))
            together += np.sum(np.bincount(self.units, deviations) ** 2)
            apart += deviations @ deviations
        return max(1.0, together / apart) if apart else 1.0

    @cached_property
    def effective_samples(self) -> float:
        """How many independent, equally weighted samples a pair's table is worth.

        A pair's table is affected only as far as the rows of a unit are alike for both
        members, so the correlation within a unit enters squared.
        """
        weight = np.ones(len(self.codes)) if self.weight is None else self.weight
        count = effective_count(weight)
        if self.units is None or self.design_effect == 1:
            return count
        others = count / effective_count(np.bincount(self.units, weight)) - 1
        return count / (1 + (self.design_effect - 1) ** 2 / max(others, 1e-9))

    @cached_property
    def total(self) -> float:
        return float(len(self.codes) if self.weight is None else self.weight.sum())

    @cached_property
    def overlap(self) -> Overlap | None:
        return None if self.asked is None else Overlap.of(self.asked, self.weight)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether so few answers were given that the sparse `answers` are faster."""
        return self.asked is not None and is_sparse(self.asked)

    @cached_property
    def answers(self) -> SparseAnswers:
        return SparseAnswers.of(self.codes, self.asked)

    @cached_property
    def n_wrong(self) -> Array:
        """For each sample, the number of members outside bin 0."""
        blocks = row_blocks(*self.codes.shape)
        return np.concatenate([np.count_nonzero(self.codes[b], axis=1) for b in blocks])

    @cached_property
    def marginals(self) -> Array:
        """Each member's frequencies, of shape (bins, members); NaN if never asked."""
        if self.asked is None:
            return self.count_bins(self.weight) / self.total
        counts = self.with_gaps_in_a_bin().count_bins(self.weight)[:-1]
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=0)

    def with_gaps_in_a_bin(self) -> "Binned":
        """A copy with one more bin, which means not asked."""
        codes = self.codes.astype(np.min_scalar_type(self.n_bins))
        if self.asked is not None:
            codes += ~self.asked * codes.dtype.type(self.n_bins)
        return Binned(codes, self.n_bins + 1, self.weight, self.names)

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
                in_block = np.bincount(keys.ravel(), each, counts.size)
                counts += in_block.reshape(counts.shape)
        return counts

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        """All pair tables, from one product of one-hot columns."""
        n_samples, n_members = self.codes.shape
        inner = self.n_bins - 1
        if self.is_sparse:
            return self._sparse_cooccurrence()
        width = inner * n_members
        levels = np.arange(1, self.n_bins, dtype=self.codes.dtype)[:, None]
        product = np.zeros((width, width))
        beside = None if self.asked is None else np.zeros((inner, n_members, n_members))
        # A block has far fewer than the 2**24 rows that float32 counts exactly.
        cells = max(2**19, 1024 * width)
        if beside is not None:
            cells = min(cells, (_BASE - 1) * width)
        for rows in row_blocks(n_samples, width, cells):
            block = self.codes[rows]
            hot = block if inner == 1 else block[:, None, :] == levels
            hot = hot.reshape(len(block), width).astype(np.float32)
            weighted = hot if self.weight is None else hot * self.weight[rows, None]
            if beside is None or self.asked is None:
                product += hot.T @ weighted
            elif inner == 1 and self.weight is None:
                digits = self.asked[rows] * np.uint16(_BASE) + block
                high, low = np.divmod(
                    (hot.T @ digits.astype(np.float32)).astype(np.int32), _BASE
                )
                product += low
                beside += high
            else:
                product += hot.T @ weighted
                asked = self.asked[rows].astype(np.float32)
                beside += (weighted.T @ asked).reshape(beside.shape)
        shape = (inner, n_members, inner, n_members)
        return Cooccurrence(
            product.reshape(shape), self.total, self.names, beside, self.overlap
        )

    def _sparse_cooccurrence(self) -> Cooccurrence:
        inner, size = self.n_bins - 1, self.codes.shape[1]
        above = self.answers.where(self.answers.codes > 0)
        columns = (above.codes.astype(np.int32) - 1) * size + above.members
        hot = replace(above, members=columns, n_members=inner * size)
        return Cooccurrence(
            shared_weight(hot, hot, self.weight).reshape(inner, size, inner, size),
            self.total,
            self.names,
            shared_weight(hot, self.answers, self.weight).reshape(inner, size, size),
            self.overlap,
        )

    def pairwise(self, formula: Formula) -> Array:
        """Apply a formula to the table of every pair."""
        return self.pairwise_with_counts(lambda table, _: formula(table), self.total)

    def pairwise_with_counts(self, formula: CountFormula, n_samples: float) -> Array:
        """Apply a formula to each pair's table and its share of `n_samples`."""
        n_members = self.codes.shape[1]
        check_matrix_size(n_members)
        cure = "Use fewer bins or members; for labels, 'label_kappa' needs no tables."
        check_limit("The number of bins or labels", self.n_bins, MAX_BINS, cure)
        check_limit("Members x bins", n_members * self.n_bins, MAX_MEMBER_BINS, cure)
        columns = n_members * (self.n_bins - 1)
        if 1 < self.n_bins <= _MAX_PRODUCT_BINS and columns <= MAX_PRODUCT_COLUMNS:
            return self.cooccurrence.pairwise_with_counts(formula, n_samples)
        matrix = np.empty((n_members, n_members))
        for i, others, table in self._tables_by_member():
            total = (
                self.total if self.overlap is None else self.overlap.weight[i, others]
            )
            counts = np.full(len(others), total * (n_samples / self.total))
            matrix[i, others] = matrix[others, i] = formula(table / total, counts)
        return matrix

    def _tables_by_member(self) -> Iterator[tuple[int, Array, Array]]:
        data = self if self.asked is None else self.with_gaps_in_a_bin()
        members, size = np.ascontiguousarray(data.codes.T), data.n_bins
        for i, member in enumerate(members):
            first = member.astype(np.intp) * size
            later = np.arange(i, len(members))
            for part in row_blocks(len(later), size**2):
                others = later[part]
                counts = [
                    np.bincount(first + members[j], self.weight, size**2)
                    for j in others
                ]
                table = np.transpose(counts).reshape(size, size, -1)
                yield i, others, table[: self.n_bins, : self.n_bins]
