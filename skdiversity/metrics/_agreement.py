"""Measures that count how many members agree, on a label or on being wrong."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._utils.validation import Array
from ._counts import Binned
from ._overlap import cross_counts
from ._sparse_pairs import agreeing_weight, chance_products

# With more labels than this, one sparse product is faster than a dense product per
# label.
_MANY_LABELS = 200


def label_disagreement(data: Binned) -> Array:
    if (overlap := data.overlap) is not None:
        if data.is_sparse:
            differ = overlap.weight - agreeing_weight(data.answers, data.weight)
            return np.where(differ < 1e-13 * data.total, 0, differ) / overlap.weight
        # If a gap is treated as a label, it counts as a disagreement wherever only one
        # of the two members was asked. Those samples are subtracted again.
        differ = label_disagreement(data.with_gaps_in_a_bin()) * data.total
        n_asked = np.diag(overlap.weight)
        differ -= n_asked[:, None] + n_asked - 2 * overlap.weight
        return np.where(differ < 1e-13 * data.total, 0, differ) / overlap.weight
    members = np.ascontiguousarray(data.codes.T)
    if data.weight is not None:
        return squareform(pdist(members, "hamming", w=data.weight))
    differ = np.array(
        [
            np.count_nonzero(member != other)
            for i, member in enumerate(members)
            for other in members[i + 1 :]
        ]
    )
    return squareform(differ / data.total)


def _agreement_by_chance(data: Binned) -> Array:
    if data.asked is None or data.overlap is None:
        return data.marginals.T @ data.marginals
    shared = data.overlap.weight
    if data.is_sparse or data.n_bins > _MANY_LABELS:
        return chance_products(data.answers, data.weight) / shared**2
    agreement, rest = np.zeros(shared.shape), np.ones(shared.shape)
    for label in range(1, data.n_bins):
        gave = data.codes == label
        rows = gave.any(axis=1)
        weight = None if data.weight is None else data.weight[rows]
        share = cross_counts(gave[rows], data.asked[rows], weight) / shared
        agreement += share * share.T
        rest -= share
    return agreement + rest * rest.T


def label_kappa(data: Binned) -> Array:
    by_chance = 1 - _agreement_by_chance(data)
    kappa = 1 - label_disagreement(data) / by_chance
    return np.where(by_chance > 1e-12, kappa, np.nan)


def _failures(data: Binned) -> tuple[Array, Array, Any]:
    """The possible numbers of wrong members, their frequencies, and members asked.

    A sample that only one member was asked about says nothing about diversity, and is
    left out.
    """
    if data.asked is None:
        size = data.codes.shape[1]
        frequency = np.bincount(data.n_wrong, data.weight, size + 1) / data.total
        return np.arange(size + 1), frequency, size
    sizes = np.count_nonzero(data.asked, axis=1)
    weight = (sizes > 1) * (1.0 if data.weight is None else data.weight)
    return data.n_wrong, weight / weight.sum(), np.maximum(sizes, 2)


def entropy(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ (np.minimum(wrong, size - wrong) / (size // 2))


def kohavi_wolpert(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ (wrong * (size - wrong) / size**2)


def interrater_kappa(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    by_chance = (frequency @ (wrong / size)) * (frequency @ ((size - wrong) / size))
    return 1 - frequency @ (wrong * (size - wrong) / (size * (size - 1))) / by_chance


def difficulty(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ (wrong / size - frequency @ (wrong / size)) ** 2


def generalized_diversity(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    both = frequency @ (wrong * (wrong - 1) / (size * (size - 1)))
    return 1 - both / (frequency @ (wrong / size))


def coincident_failure(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    frequency = frequency * (wrong > 0)
    if not frequency.any():
        return 0.0
    return frequency @ ((size - wrong) / (size - 1)) / frequency.sum()
