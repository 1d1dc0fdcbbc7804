"""The default estimate: the best of the chain, a common factor and their mixtures.

Up to sampling noise, the held-out log ratio of any model is a lower bound on the mutual
information. So the model with the greatest mean log ratio is closest to the truth.
"""

import numpy as np

from ..._utils.validation import Array
from .._counts import Binned
from ._common_factor import agreement_log_ratios, difficulty_log_ratios
from ._estimate import (
    N_FOLDS,
    chain_log_ratios,
    check_estimable,
    effective_weights,
    fit_on_subsample,
)
from ._table import CellTable

_CHAIN_SHARES = (0.1, 0.5, 0.9)
# The gain that the chain can show by chance, in nats per node, before division by the
# number of samples.
_CHANCE_GAIN = 0.2
_MIN_CHAIN_SAMPLES = 20


def best_log_ratios(data: Binned, rng: np.random.RandomState) -> Array:
    """Each sample's term of the estimate; their weighted mean is the information."""
    check_estimable(data)
    return fit_on_subsample(_best_of_the_models, data, rng)


def _best_of_the_models(data: Binned, table: CellTable, fold: Array) -> Array:
    def mean(terms: Array) -> float:
        return float(np.average(terms, weights=data.weight))

    common, bias = difficulty_log_ratios(data)
    if data.n_bins > 2:
        common = max(common, agreement_log_ratios(data), key=mean)
    if len(data.codes) < _MIN_CHAIN_SAMPLES:
        return common + bias
    chain = chain_log_ratios(data, table, fold)
    chain += _shift_to_overall_rate(data, fold) * chain.any()
    # In a mixture, the common factor covers the few rows to which the chain gives a
    # tiny probability.
    mixtures = (
        np.logaddexp(chain + np.log(share), common + np.log1p(-share))
        for share in _CHAIN_SHARES
    )
    best = max(chain, *mixtures, key=mean)
    # A gain that could be chance counts only in part, so that the value does not jump.
    n_nodes = len(data.names) * (data.n_bins - 1)
    chance = _CHANCE_GAIN * n_nodes / effective_weights(data).sum()
    share = np.clip(mean(best - common) / chance, 0, 1)
    return common + share * (best - common) + bias


def _shift_to_overall_rate(data: Binned, fold: Array) -> Array:
    """The offset that gives the chain's log ratios the common factor's baseline.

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
