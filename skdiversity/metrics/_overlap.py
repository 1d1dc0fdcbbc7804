"""The samples that each pair of members shares, when some answers were skipped."""

from dataclasses import dataclass

import numpy as np

from .._data.answers import SparseAnswers
from .._utils.arrays import row_blocks
from .._utils.validation import Array
from ._sparse_pairs import is_sparse, shared_weight

MIN_SHARED = 5


class NeedsWholeRows(ValueError):
    """A measure of all members at once was given skipped answers."""


def cross_counts(left: Array, right: Array, weight: Array | None) -> Array:
    """The weight of the rows where both are True, for each pair of boolean columns."""
    if is_sparse(left) and is_sparse(right):
        return shared_weight(
            SparseAnswers.of(left, left), SparseAnswers.of(right, right), weight
        )
    width = left.shape[1]
    counts = np.zeros((width, right.shape[1]))
    # A block has far fewer than the 2**24 rows that float32 counts exactly.
    for rows in row_blocks(len(left), width, max(2**18, 1024 * width)):
        first = left[rows].astype(np.float32)
        second = first if right is left else right[rows].astype(np.float32)
        counts += first.T @ (second if weight is None else second * weight[rows, None])
    return counts


@dataclass
class Overlap:
    """For each pair of members, the weight and the number of the shared samples."""

    weight: Array
    count: Array
    n_samples: float

    @classmethod
    def of(cls, asked: Array, weight: Array | None) -> "Overlap":
        count = cross_counts(asked, asked, None)
        shared = count if weight is None else cross_counts(asked, asked, weight)
        return cls(shared, count, len(asked))

    @property
    def is_too_small(self) -> Array:
        """Mask of pairs sharing under `MIN_SHARED` samples, or half a tiny table."""
        return self.count < min(MIN_SHARED, max(2, self.n_samples / 2))


def require_whole_rows(asked: Array | None, what: str) -> None:
    """Raise if any answer was skipped, for a measure of all members at once."""
    if asked is not None:
        raise NeedsWholeRows(
            f"{what} needs whole rows, with an answer from every member, but "
            f"{asked.size - np.count_nonzero(asked):,} of {asked.size:,} answers were "
            "skipped or masked. Use a measure based on pairs, such as 'phi_R', "
            "'correlation' or 'effective_members'. If the members were asked and "
            'failed to answer, pass missing="wrong".'
        )
