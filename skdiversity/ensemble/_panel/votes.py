"""A table of answers as sparse sums, so that a missing answer costs nothing."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.answers import SparseAnswers
from ..._utils.validation import Array

# Rows seldom repeat where there are more members than this.
_MAX_MERGED_MEMBERS = 200


def merge_rows(
    answers: SparseAnswers, n_classes: int, *amounts: Array
) -> tuple[SparseAnswers, list[Array]]:
    """The distinct rows, and each of the `amounts` summed over a row's copies."""
    if answers.n_members > _MAX_MERGED_MEMBERS or (
        answers.n_rows * answers.n_members > 20 * len(answers.rows) + 10**6
    ):
        return answers, list(amounts)
    codes = np.full(
        (answers.n_rows, answers.n_members), n_classes, np.min_scalar_type(n_classes)
    )
    codes[answers.rows, answers.members] = answers.codes
    keys = codes.view(f"V{codes[0].nbytes}")[:, 0]
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    add = sparse.csc_array((np.ones(len(keys)), copy_of, np.arange(len(keys) + 1)))
    return answers.take(first), [add @ amount for amount in amounts]


def with_unseen_member(parameters: Array, answers: SparseAnswers) -> Array:
    """The members' parameters, and their mean for a column that fit never saw."""
    if len(parameters) == answers.n_members:
        return parameters
    return np.concatenate([parameters, parameters.mean(axis=0, keepdims=True)])


class Votes:
    """Who voted for which class. Every code is below `n_classes`.

    Scores and amounts have a row for each sample and a column for each class. Where a
    fitted model has `n_members`, the answers may have one more column, of newcomers.
    """

    def __init__(
        self, answers: SparseAnswers, n_classes: int, n_members: int | None = None
    ) -> None:
        self.answers, self.n_classes, self.n_rows = answers, n_classes, answers.n_rows
        self.n_members = n_members or answers.n_members
        # The entries are in row order, so only the member index is accessed at random.
        self._by_class = sparse.coo_array(
            (
                np.ones(len(answers.rows)),
                (answers.rows * np.int32(n_classes) + answers.codes, answers.members),
            ),
            shape=(self.n_rows * n_classes, answers.n_members),
        )
        self.counts = self.weigh(np.ones(self.n_members))

    @cached_property
    def _by_member(self) -> Any:
        return self._by_class.T

    def take(self, rows: Array) -> "Votes":
        """The votes in the rows of a mask."""
        if rows.all():
            return self
        answers = self.answers.take(np.flatnonzero(rows))
        return Votes(answers, self.n_classes, self.n_members)

    def weigh(self, weights: Array) -> Array:
        """The total weight of the members that voted for each class."""
        totals = self._by_class @ with_unseen_member(weights, self.answers)
        return np.reshape(totals, (-1, self.n_classes))

    def collect(self, amounts: Array) -> Array:
        """Sum, for each member, the amounts that it voted for."""
        return np.atleast_1d(self._by_member @ amounts.ravel())

    def totals(self, weight: Array) -> Array:
        """The weight of the rows in which each member voted for each class."""
        return (self._one_hot[1] @ weight).reshape(-1, self.n_classes)

    @cached_property
    def _one_hot(self) -> tuple[Any, Any]:
        answers = self.answers
        columns = answers.members * np.int32(self.n_classes) + answers.codes
        one_hot = sparse.csr_array(
            (self._by_class.data, columns, answers.starts.astype(np.int32)),
            shape=(self.n_rows, answers.n_members * self.n_classes),
        )
        return one_hot, one_hot.T

    def look_up(self, tables: Array) -> Array:
        """The sum over members of ``tables[member, answer]``."""
        tables = with_unseen_member(tables.reshape(self.n_members, -1), self.answers)
        return self._one_hot[0] @ tables.reshape(-1, self.n_classes)

    def tabulate(self, amounts: Array) -> Array:
        """The rows of `amounts` summed into ``[member, answer]``."""
        return (self._one_hot[1] @ amounts).reshape(self.n_members, self.n_classes, -1)
