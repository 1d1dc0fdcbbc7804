"""The information that two independent members show by chance.

With both members' counts fixed, the count in a cell of their table is hypergeometric.
The mean of each cell's term follows, as in the adjusted mutual information (Vinh, Epps
and Bailey, 2010).
"""

import numpy as np
from scipy.special import gammaln

from .._losses.estimate import effective_count
from .._utils.arrays import row_blocks
from .._utils.validation import Array
from ._counts import Binned, Formula
from ._shuffling import Shuffler
from ._tables import pair_information, pair_specific_information

# A cell whose expected count exceeds the first number is approximated by a Taylor
# series. The others are summed exactly, over counts up to the second number.
_MAX_EXPECTED, _MAX_COUNT = 10, 40
# With this many effective samples, unequal weights can be treated as a smaller number
# of equal ones. With fewer, the mean is estimated by shuffling.
_MANY_SAMPLES, _N_SHUFFLES = 1_000, 20


def information_by_chance(data: Binned, specific: bool) -> Array:
    """The mean of R, M or, if `specific`, S under independence; 0 on the diagonal."""
    counted = slice(1, None) if specific else slice(None)

    def mean(table: Array, n_samples: Array) -> Array:
        return _cell_means(table, n_samples)[counted, counted].sum((0, 1))

    weight = data.weight
    if weight is None or not np.ptp(weight) or effective_count(weight) > _MANY_SAMPLES:
        chance = data.pairwise_with_counts(mean, data.effective_samples)
    else:
        formula = pair_specific_information if specific else pair_information
        chance = (
            _by_shuffling(data, formula)
            * effective_count(weight)
            / data.effective_samples
        )
    np.fill_diagonal(chance, 0)
    return chance


def _by_shuffling(data: Binned, formula: Formula) -> Array:
    """The mean matrix over shuffles of each member's answers, for unequal weights."""
    shuffler = Shuffler(data, np.zeros(len(data.codes), np.intp), None)
    rng, total = np.random.default_rng(0), np.zeros(())
    for _ in range(_N_SHUFFLES):
        shuffler.shuffle(rng)
        table = shuffler.table()
        assert isinstance(table, Binned)
        total = total + table.pairwise(formula)
    return total / _N_SHUFFLES


def _cell_means(table: Array, n_samples: Array) -> Array:
    """Each cell's mean term under independence, in the shape of `table`.

    `table` holds frequencies of shape (bins, bins, pairs), and `n_samples` the number
    of samples behind each pair.
    """
    n = np.maximum(np.rint(np.nan_to_num(n_samples)), 1)
    table = np.nan_to_num(table)
    rows, columns = (np.rint(table.sum(axis) * n) for axis in (1, 0))
    a, b, n = np.broadcast_arrays(rows[:, None], columns[None], n)
    expected = a * b / n
    means = np.zeros(table.shape)
    large = expected > _MAX_EXPECTED
    means[large] = _approximate_cell_mean(a[large], b[large], n[large])
    small = ~large & (expected > 0)
    # Many pairs have the same three counts, and each is computed once.
    a, b, n = np.minimum(a, b)[small], np.maximum(a, b)[small], n[small]
    pair = np.unique(a * (b.max(initial=0) + 1) + b, return_inverse=True)[1]
    keys = pair * (n.max(initial=0) + 1) + n
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    exact = np.empty(len(first))
    for part in row_blocks(len(first), _MAX_COUNT):
        exact[part] = _exact_cell_mean(a[first[part]], b[first[part]], n[first[part]])
    means[small] = exact[position]
    return means


def _approximate_cell_mean(a: Array, b: Array, n: Array) -> Array:
    """The mean of ``count / n * log(count / expected)``, by its Taylor series."""
    p, q, mean = a / n, b / n, a * b / n
    variance = mean * (1 - p) * (1 - q) * n / (n - 1)
    third = variance * (1 - 2 * p) * (1 - 2 * q) * n / (n - 2)
    return (
        variance / (2 * mean) - third / (6 * mean**2) + variance**2 / (4 * mean**3)
    ) / n


def _exact_cell_mean(a: Array, b: Array, n: Array) -> Array:
    """The mean that `_approximate_cell_mean` estimates, summed over the counts."""
    count = np.arange(1, _MAX_COUNT + 1)[:, None]
    # gammaln is infinite where a count is impossible, which gives it no probability.
    log_p = sum(gammaln(each + 1) for each in (a, b, n - a, n - b)) - gammaln(n + 1)
    for each in (count, a - count, b - count, n - a - b + count):
        log_p = log_p - gammaln(each + 1)
    return np.sum(np.exp(log_p) * count * np.log(count * n / (a * b)), axis=0) / n
