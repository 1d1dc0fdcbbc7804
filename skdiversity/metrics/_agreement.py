"""Measures that count how many members agree, on a label or on being wrong."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._validation import Array
from ._counts import Binned


def label_disagreement(data: Binned) -> Array:
    members = np.ascontiguousarray(data.codes.T)
    if data.weight is not None:
        return squareform(pdist(members, "hamming", w=data.weight))
    differ = [
        np.count_nonzero(member != other)
        for i, member in enumerate(members)
        for other in members[i + 1 :]
    ]
    return squareform(np.array(differ) / data.total)


def label_kappa(data: Binned) -> Array:
    by_chance = 1 - data.marginals.T @ data.marginals
    kappa = 1 - label_disagreement(data) / by_chance
    return np.where(by_chance > 1e-12, kappa, np.nan)


def _failures(data: Binned) -> tuple[Array, Array, int]:
    """Each number of failing members, its frequency, and the number of members."""
    size = data.codes.shape[1]
    frequency = np.bincount(data.n_wrong, data.weight, size + 1) / data.total
    return np.arange(size + 1), frequency, size


def entropy(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ np.minimum(wrong, size - wrong) / (size // 2)


def kohavi_wolpert(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ (wrong * (size - wrong)) / size**2


def interrater_kappa(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    by_chance = (frequency @ wrong) * (frequency @ (size - wrong)) * (size - 1) / size
    return 1 - frequency @ (wrong * (size - wrong)) / by_chance


def difficulty(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return frequency @ (wrong - frequency @ wrong) ** 2 / size**2


def generalized_diversity(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    return 1 - frequency @ (wrong * (wrong - 1)) / (size - 1) / (frequency @ wrong)


def coincident_failure(data: Binned) -> float:
    wrong, frequency, size = _failures(data)
    if not frequency[1:].any():
        return 0.0
    return frequency[1:] @ (size - wrong[1:]) / (size - 1) / frequency[1:].sum()
