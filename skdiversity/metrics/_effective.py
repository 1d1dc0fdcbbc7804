"""How many independent members an ensemble is worth (Kish's design effect)."""

import numpy as np

from ._counts import Binned, check_matrix_size
from ._real import Real, pearson
from ._tables import correlation
from ._warnings import UndefinedError, warn_undefined


def effective_members(data: Binned | Real) -> float:
    """k / (1 + (k - 1) rho), with rho the mean correlation of errors or residuals."""
    check_matrix_size(len(data.names))
    matrix = data.pairwise(correlation) if isinstance(data, Binned) else pearson(data)
    size, shared = float(len(matrix)), np.ones(matrix.shape)
    if data.overlap is not None:
        matrix[data.overlap.is_too_small] = np.nan
        shared = data.overlap.weight
        size = np.trace(shared) / data.total
    pairs = np.triu(~np.isnan(matrix), 1)
    if not pairs.any():
        return np.nan
    warn_undefined(matrix, data.names, "The correlation in effective_members")
    inflation = 1 + (size - 1) * np.average(matrix[pairs], weights=shared[pairs])
    if inflation < 1e-9:
        raise UndefinedError(
            "as they take turns to err. They are worth more than independent ones"
        )
    return size / inflation
