"""The observed frequencies of the cells, and how far to trust them.

The rows of one cell may be separate samples with the same errors, or duplicates of one
sample, and the errors alone cannot tell which. A model that is scored on a duplicate of
a training row mistakes the match for dependence. So the first few rows of every cell
are treated as duplicates, and a cell's frequency is trusted only if it has more rows.
"""

import numpy as np

from ..._utils.validation import Array
from .._counts import Binned

# The most rows of a cell that are treated as duplicates. Without a limit, no cell would
# ever be trusted.
_MAX_COPIES = 20
# Candidate weights of the observed frequencies in their mixture with the chain.
_TABLE_SHARES = np.array([0.1, 0.5, 0.9, 0.99, 0.999])[:, None]


def log_independent(data: Binned, rows: Array) -> Array:
    """The log-probabilities of some rows' cells, if the members were independent."""
    with np.errstate(divide="ignore"):
        logs = np.log(data.marginals.T)
    return np.asarray(sum(map(np.take, logs, data.codes[rows].T)))


class CellTable:
    """The size, in the whole data, of the cell of each of the given `rows`."""

    def __init__(self, data: Binned, rows: Array) -> None:
        sizes = np.bincount(data.cells) / data.design_effect
        self.size = sizes[data.cells[rows]]
        # Duplicating all rows enlarges the small cells, which the harmonic mean tracks.
        # The more cells there are, the further one can exceed that mean by chance.
        typical, n_cells = 1 / np.mean(1 / sizes), len(sizes)
        most = min(typical + np.sqrt(n_cells) / 4, _MAX_COPIES)
        # Equal rows do not suggest duplicates if there are only a few cells, or if
        # independent members would usually fill the cell too.
        most = min(most, n_cells / 4)
        left_empty = np.exp(-sizes.sum() * np.exp(log_independent(data, rows)))
        #: How many rows of the cell may be copies of one.
        self.copies = np.maximum(most * left_empty, 0.5)

    def trust(self, more_rows: int = 0) -> Array:
        """How far each cell's frequency counts as its probability, from 0 to 1."""
        return np.clip((self.size + more_rows) / (2 * self.copies) - 1, 0, 1)

    def keep_copies_together(self, fold: Array, sample: Binned) -> Array:
        """The folds, with each cell's possible copies in the fold of its first row."""
        unit = np.arange(len(fold)) if sample.groups is None else sample.groups
        order, counts = np.lexsort((unit, sample.cells)), np.bincount(sample.cells)
        start = (np.cumsum(counts) - counts)[sample.cells]
        position = (np.argsort(order) - start + 0.5) / counts[sample.cells]
        return np.where(position < self.copies / self.size, fold[order[start]], fold)

    def mix_in(self, chain: Array, fold: Array, cell: Array, weight: Array) -> Array:
        """The `chain`'s log-probabilities, mixed with the other folds' frequencies.

        Given enough samples, the frequencies capture any interaction. They get the
        mixture weight that fits best, which may be 0.
        """
        key = cell * (fold.max() + 1) + fold
        seen = np.bincount(cell, weight)[cell] - np.bincount(key, weight)[key]
        seen /= weight.sum() - np.bincount(fold, weight)[fold]
        # The chain is scaled down by the mass that the table assigns to cells that
        # would be trusted with one more row, so the probabilities sum to at most 1.
        spent = _TABLE_SHARES * np.average(self.trust(more_rows=1), weights=weight)
        rest = chain + np.log1p(-spent)
        with np.errstate(divide="ignore"):
            mixed = np.logaddexp(np.log(_TABLE_SHARES * seen.clip(0)), rest)
        return max(chain, *(rest + self.trust() * (mixed - rest)), key=weight.dot)
