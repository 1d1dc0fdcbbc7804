"""How many independent members an ensemble is worth (Kish's design effect)."""

import numpy as np

from .._utils.validation import Array
from ._counts import Binned, check_matrix_size
from ._real import Real, pearson
from ._tables import correlation
from ._warnings import UndefinedError, warn_undefined


def _correlations(data: Binned | Real) -> Array:
    check_matrix_size(len(data.names))
    with np.errstate(divide="ignore", invalid="ignore"):
        matrix = (
            data.pairwise(correlation) if isinstance(data, Binned) else pearson(data)
        )
    if data.overlap is not None:
        matrix[data.overlap.is_too_small] = np.nan
    return matrix


def mean_pair_correlation(
    data: Binned | Real, matrix: Array | None = None
) -> tuple[float, float]:
    """The mean correlation over pairs, and the mean number of answers per sample.

    Pairs are weighted by their shared samples. The correlation is NaN, without a
    warning, if it is undefined for every pair.
    """
    matrix = _correlations(data) if matrix is None else matrix
    pairs, overlap = np.triu(~np.isnan(matrix), 1), data.overlap
    size = len(matrix) if overlap is None else np.trace(overlap.weight) / data.total
    if not pairs.any():
        return np.nan, float(size)
    shared = None if overlap is None else overlap.weight[pairs]
    return float(np.average(matrix[pairs], weights=shared)), float(size)


def effective_members(data: Binned | Real) -> float:
    """k / (1 + (k - 1) rho), with rho the mean correlation of errors or residuals."""
    matrix = _correlations(data)
    rho, size = mean_pair_correlation(data, matrix)
    if np.isnan(rho):
        return np.nan
    inflation = 1 + (size - 1) * rho
    if inflation < 1e-9:
        raise UndefinedError(
            "they take turns to err, so their errors cancel out. They are worth more "
            "than any number of independent members"
        )
    warn_undefined(matrix, data.names, "The correlation in effective_members")
    return size / inflation
