"""The default estimate: the best of the chain, a common factor and their mixtures.

No model of the joint distribution can claim more information than there is, up to
noise, so the one with the greatest mean log ratio is the closest to the truth.
"""

import numpy as np

from ..._utils.arrays import encode_by_appearance
from ..._utils.splitting import take_rows
from ..._utils.validation import Array
from .._counts import Binned
from ._common_factor import agreement_log_ratios, difficulty_log_ratios
from ._estimate import (
    N_FOLDS,
    chain_log_ratios,
    check_estimable,
    draw_folds,
    effective_weights,
)

# The models are fitted on so many rows x nodes, or on so many rows if that is more.
# Where most rows are equal, as with rare errors, they get up to 20 times as many.
_MOST_CELLS, _FEWEST_ROWS, _MOST_EXTRA = 300_000, 1_000, 20
_CHAIN_SHARES = (0.1, 0.5, 0.9)
# In nats for each node, over the number of samples. The whole overfit is about 0.6.
_OVERFIT = 0.15
_FEWEST_FOR_THE_CHAIN = 20


def best_log_ratios(data: Binned, rng: np.random.RandomState) -> Array:
    """Each sample's term of the estimate; their weighted mean is the information."""
    check_estimable(data)
    n_samples, n_members = data.codes.shape
    if data.cells.max() == 0:
        return np.zeros(n_samples)
    varied = 1 - np.bincount(data.cells).max() / n_samples
    most = max(_FEWEST_ROWS, _MOST_CELLS // (n_members * (data.n_bins - 1)))
    most = int(most / max(varied, 1 / _MOST_EXTRA))
    rows = np.arange(n_samples)
    if n_samples > most:
        rows = np.sort(rng.permutation(n_samples)[:most])
    units = None if data.units is None else encode_by_appearance(data.units[rows])
    weight = take_rows(data.weight, rows)
    sample = Binned(data.codes[rows], data.n_bins, weight, data.names, groups=units)
    terms = _best_of_the_models(sample, rng)
    return terms if len(rows) == n_samples else _spread(terms, rows, data)


def _best_of_the_models(data: Binned, rng: np.random.RandomState) -> Array:
    def mean(terms: Array) -> float:
        return float(np.average(terms, weights=data.weight))

    common, bias = difficulty_log_ratios(data)
    if data.n_bins > 2:
        common = max(common, agreement_log_ratios(data), key=mean)
    if len(data.codes) < _FEWEST_FOR_THE_CHAIN:
        return common + bias
    fold = draw_folds(data, rng)
    chain = chain_log_ratios(data, fold, rng)
    chain += _shift_to_overall_rate(data, fold) * chain.any()
    # In a mixture the common factor catches the few rows that the chain finds wild.
    mixtures = (
        np.logaddexp(chain + np.log(share), common + np.log1p(-share))
        for share in _CHAIN_SHARES
    )
    best = max(chain, *mixtures, key=mean)
    # The chain also gains a little by undoing its baseline's overfit, with no
    # dependence.
    n_nodes = len(data.names) * (data.n_bins - 1)
    margin = _OVERFIT * n_nodes / effective_weights(data).sum()
    return (best if mean(best) > mean(common) + margin else common) + bias


def _shift_to_overall_rate(data: Binned, fold: Array) -> Array:
    """What puts the chain's log ratios on the same baseline as the common factor's.

    The chain's baseline has the error rate of its training folds, and the common factor
    that of all samples. On few samples these differ, and a mixture would count the
    difference as dependence.
    """
    counts = np.column_stack([len(data.names) - data.n_wrong, data.n_wrong])
    weighted = counts * effective_weights(data)[:, None]
    by_fold = np.array([weighted[fold == part].sum(axis=0) for part in range(N_FOLDS)])
    # As in the chain, each member's rate has half a pseudo-sample of each kind.
    overall = by_fold.sum(axis=0)
    training = overall - by_fold + len(data.names) / 2
    shift = np.log(training / training.sum(axis=1, keepdims=True))
    shift -= np.log(np.maximum(overall / overall.sum(), 1e-12))
    return np.sum(counts * shift[fold], axis=1)


def _spread(terms: Array, rows: Array, data: Binned) -> Array:
    """Terms for all samples, from the `terms` of a random sample of `rows`.

    A term depends mostly on the number of errors, which is known for every sample. Each
    sample gets the mean term of those with its number (post-stratification). The rest
    of a drawn row's term is scaled up, so that the spread still gives the standard
    error.
    """
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    seen, level = np.unique(data.n_wrong[rows], return_inverse=True)
    means = np.bincount(level, weight * terms) / np.bincount(level, weight)
    spread = np.interp(data.n_wrong, seen, means)
    spread[rows] += (terms - means[level]) * (data.total / weight.sum())
    return spread
