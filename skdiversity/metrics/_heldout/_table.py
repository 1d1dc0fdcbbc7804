"""The table of whole cells, and how far to trust it where rows may be repeated.

The rows of one cell may be separate samples that err alike, or copies of one sample,
and the errors alone cannot tell which. A model that is scored on a copy of a training
row takes that for dependence. So in every table the first few rows of a cell are
treated as copies, and only a cell with more rows is evidence of its own probability.
"""

import numpy as np

from ..._utils.validation import Array
from .._counts import Binned

# Without a limit, no number of samples would fill a cell.
_MOST_COPIES = 20
# The shares of the probability that the table may take over from the chain.
_TABLE_SHARES = np.array([0.1, 0.5, 0.9, 0.99, 0.999])[:, None]


def log_independent(data: Binned, rows: Array) -> Array:
    """The log-probabilities of some rows' cells, if the members were independent."""
    with np.errstate(divide="ignore"):
        logs = np.log(data.marginals.T)
    return np.asarray(sum(map(np.take, logs, data.codes[rows].T)))


class CellTable:
    """For some `rows` of the data, the size of each one's cell in all of the data."""

    def __init__(self, data: Binned, rows: Array) -> None:
        sizes = np.bincount(data.cells) / data.design_effect
        self.size = sizes[data.cells[rows]]
        # Repeating all rows raises the size of the small cells, which the harmonic mean
        # follows. The more cells there are, the further one may stand out from that.
        typical, n_cells = 1 / np.mean(1 / sizes), len(sizes)
        most = min(typical + np.sqrt(n_cells) / 4, _MOST_COPIES)
        # Equal rows are no sign of copies where there are only a handful of cells, or
        # in a cell that independent members would seldom leave empty.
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

        The table finds any interaction that there are enough samples for. Its share is
        the one that fits best, which may be none.
        """
        key = cell * (fold.max() + 1) + fold
        seen = np.bincount(cell, weight)[cell] - np.bincount(key, weight)[key]
        seen /= weight.sum() - np.bincount(fold, weight)[fold]
        # The chain gives up what the table spends on cells that a new row would find
        # trusted, so the probabilities sum to at most 1.
        spent = _TABLE_SHARES * np.average(self.trust(more_rows=1), weights=weight)
        rest = chain + np.log1p(-spent)
        with np.errstate(divide="ignore"):
            mixed = np.logaddexp(np.log(_TABLE_SHARES * seen.clip(0)), rest)
        return max(chain, *(rest + self.trust() * (mixed - rest)), key=weight.dot)
