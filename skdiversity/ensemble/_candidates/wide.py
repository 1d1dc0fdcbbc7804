"""Reduce a very wide table: keep the best columns, and compress the rest by SVD."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import StandardScaler

from ..._utils.validation import Array

#: `WIDE` columns are kept, and the rest are reduced to `_COMPONENTS` components.
WIDE, _COMPONENTS = 500, 100


def as_sparse(numbers: Any) -> Any:
    """Convert to a CSR matrix, with 0 in place of non-finite values."""
    matrix = sparse.csr_matrix(numbers, dtype=float, copy=True)
    matrix.data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
    return matrix


@dataclass(frozen=True)
class WideReduction:
    """The leading components of the columns that are not encoded singly."""

    #: For each column, the factor that takes its values to at most 1 in size.
    scale: Array
    #: Whether the table is mostly 0, so that a linear model can take it whole.
    is_empty: bool
    #: From the scaled columns to the components, with zeros for the single columns.
    projection: Array
    centre: Array

    @classmethod
    def fit(
        cls, matrix: Any, is_number: Array, targets: Array
    ) -> "tuple[WideReduction, Array]":
        """Return the reduction, and the indices of the columns to encode one by one.

        Those are the non-numeric columns, and the ones most correlated with y.
        """
        largest = abs(matrix).max(axis=0).toarray().ravel()
        scale = 1 / np.where(largest > 0, largest, np.inf)
        matrix = matrix @ sparse.diags(scale)
        spread = StandardScaler(with_mean=False).fit(matrix).scale_
        merit = np.square(matrix.T @ targets / spread[:, None]).sum(axis=1)
        singly = np.argsort(-np.where(is_number, merit, np.inf), kind="stable")
        singly = np.sort(singly[: max(WIDE, (~is_number).sum())])
        is_rest = largest > 0
        is_rest[singly] = False
        n_cells = matrix.shape[0] * matrix.shape[1]
        is_empty = bool(is_number.all() and matrix.nnz < 0.1 * n_cells)
        size = min(_COMPONENTS, matrix.shape[0], is_rest.sum())
        projection = np.zeros((len(scale), size))
        if size:
            rest = matrix @ sparse.diags(is_rest * 1.0)
            svd = TruncatedSVD(size, n_iter=2, random_state=0)
            parts = svd.fit_transform(
                rest.toarray() if rest.nnz > 0.3 * n_cells else rest
            )
            projection = (
                svd.components_.T * is_rest[:, None] / (parts.std(axis=0).mean() or 1)
            )
        centre = np.ravel(matrix.mean(axis=0)) @ projection
        return cls(scale, is_empty, projection, centre), singly

    def transform(self, matrix: Any) -> tuple[Array, Any]:
        """The components, and the scaled matrix if it is mostly 0."""
        matrix = matrix @ sparse.diags(self.scale)
        return matrix @ self.projection - self.centre, matrix if self.is_empty else None
