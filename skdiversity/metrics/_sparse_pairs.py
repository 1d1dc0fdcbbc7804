"""Sums over pairs of members, at a cost in proportion to the pairs of answers."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.answers import SparseAnswers
from .._utils.validation import Array

# Up to this share of cells, a sparse product is faster than a dense one.
_SPARSE_SHARE = 0.03


def is_sparse(mask: Array) -> bool:
    return int(np.count_nonzero(mask)) < _SPARSE_SHARE * mask.size


def _matrix(rows: Array, columns: Array, values: Any, shape: tuple[int, int]) -> Any:
    values = np.ones(len(rows)) if values is None else values
    return sparse.csr_array((values, (rows, columns)), shape=shape)


def _of_answers(answers: SparseAnswers, weight: Array | None) -> Any:
    weights = None if weight is None else weight[answers.rows]
    shape = answers.n_rows, answers.n_members
    return _matrix(answers.rows, answers.members, weights, shape)


def shared_weight(
    left: SparseAnswers, right: SparseAnswers, weight: Array | None
) -> Array:
    """The weight of the rows shared by each member of `left` and each of `right`."""
    return (_of_answers(left, None).T @ _of_answers(right, weight)).toarray()


def agreeing_weight(answers: SparseAnswers, weight: Array | None) -> Array:
    """The weight of the rows where two members agree, for each pair of members."""
    keys = answers.rows * (int(answers.codes.max()) + np.int64(1)) + answers.codes
    _, first, camp = np.unique(keys, return_index=True, return_inverse=True)
    camps = SparseAnswers(
        camp, answers.members, answers.codes, len(first), answers.n_members
    )
    weights = None if weight is None else weight[answers.rows[first]]
    return shared_weight(camps, camps, weights)


def chance_products(answers: SparseAnswers, weight: Array | None) -> Array:
    """The numerator of each pair's chance agreement, on their shared rows.

    It is the sum, over labels, of the product of the two members' weights on that
    label.
    """
    size, n_labels = answers.n_members, int(answers.codes.max()) + 1
    keys = answers.codes.astype(np.int64) * size + answers.members
    keys, position = np.unique(keys, return_inverse=True)
    gave = _matrix(position, answers.rows, None, (len(keys), answers.n_rows))
    counts = (gave @ _of_answers(answers, weight)).tocoo()
    label, member = np.divmod(keys[counts.row], size)
    other = counts.col.astype(np.int64)
    first, second = (
        _matrix(label, pair, counts.data, (n_labels, size**2))
        for pair in (member * size + other, other * size + member)
    )
    products = first.multiply(second).tocoo()
    return np.bincount(products.col, products.data, size**2).reshape(size, size)
