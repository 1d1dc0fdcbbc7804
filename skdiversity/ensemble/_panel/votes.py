"""A table of answers as sparse sums, so that a missing answer costs nothing."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.validation import Array


def merge_rows(codes: Array, *amounts: Array) -> tuple[Array, ...]:
    """The distinct rows of `codes`, and each of the `amounts` summed over copies."""
    keys = np.ascontiguousarray(codes).view(f"V{codes[0].nbytes}")[:, 0]
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    add = sparse.csc_array((np.ones(len(keys)), copy_of, np.arange(len(keys) + 1)))
    return codes[first], *(add @ amount for amount in amounts)


def _cells(mask: Array) -> tuple[Array, Array]:
    """The columns of the true cells, row by row, and where each row starts."""
    columns = np.broadcast_to(np.arange(mask.shape[1], dtype=np.int32), mask.shape)
    starts = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(np.count_nonzero(mask, axis=1), out=starts[1:])
    return columns[mask], starts


class Votes:
    """Who voted for which class. A code of `n_classes` or more is no vote.

    Scores and amounts have a row for each sample and a column for each class.
    """

    def __init__(self, codes: Array, n_classes: int) -> None:
        self.codes, self.n_classes = codes, n_classes
        self.n_rows, self.n_members = codes.shape
        by_member = np.ascontiguousarray(codes.T)
        cast = by_member < n_classes
        rows, starts = _cells(cast)
        self._by_member = sparse.csr_array(
            (np.ones(len(rows)), rows * n_classes + by_member[cast], starts),
            shape=(self.n_members, self.n_rows * n_classes),
        )
        self._by_class = self._by_member.T
        self.counts = self.weigh(np.ones(self.n_members))

    def weigh(self, weights: Array) -> Array:
        """The total weight of the members that voted for each class."""
        return (self._by_class @ weights).reshape(-1, self.n_classes)

    def collect(self, amounts: Array) -> Array:
        """For each member, the sum of the amounts that it voted for."""
        return self._by_member @ amounts.ravel()

    @cached_property
    def _one_hot(self) -> tuple[Any, Any]:
        cast = self.codes < self.n_classes
        members, starts = _cells(cast)
        columns = members * self.n_classes + self.codes[cast]
        one_hot = sparse.csr_array(
            (self._by_member.data, columns, starts),
            shape=(self.n_rows, self.n_members * self.n_classes),
        )
        return one_hot, one_hot.T

    def look_up(self, tables: Array) -> Array:
        """The sum over members of ``tables[member, answer]``."""
        return self._one_hot[0] @ tables.reshape(-1, self.n_classes)

    def tabulate(self, amounts: Array) -> Array:
        """The rows of `amounts` summed into ``[member, answer]``."""
        return (self._one_hot[1] @ amounts).reshape(self.n_members, self.n_classes, -1)
