"""Standardise the networks' input, with the same result for dense and sparse X."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.validation import Array


@dataclass(frozen=True)
class Scaler:
    """Scale each column to mean 0 and variance 1, unless it is mostly zero.

    Such a column keeps its zeros, and its other values get a mean square of 1. Sparse X
    then stays sparse, and a rare word or pixel does not outweigh all other features.
    """

    offset: Array
    scale: Array

    @classmethod
    def fit(cls, X: Any, weight: Array | None) -> "Scaler":
        share = np.ones(X.shape[0]) if weight is None else weight
        share = share / share.sum()
        filled = np.round((X != 0).T @ share, 9)
        offset = np.where(filled > 0.5, X.T @ share, 0)
        centred = cls(offset, np.ones(len(offset))).transform(X)
        squares = (centred.power(2) if sparse.issparse(X) else centred**2).T @ share
        scale = np.sqrt(squares / np.where((filled > 0.5) | (filled == 0), 1, filled))
        # A constant column has only rounding errors left, so it is mapped to 0.
        return cls(offset, np.where(scale > 1e-12 * np.abs(offset), scale, np.inf))

    def transform(self, X: Any) -> Any:
        if not sparse.issparse(X):
            return (X - self.offset) / self.scale
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        X = sparse.csr_array(X) - ones @ sparse.csr_array(self.offset[None])
        X.data /= self.scale[X.indices]
        return X
