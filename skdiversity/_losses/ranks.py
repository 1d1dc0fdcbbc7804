"""Ranks within each class, which no rescaling of the values changes."""

import numpy as np

from .._utils.validation import Array


def ranks_within(values: Array, strata: Array, weight: Array | None = None) -> Array:
    """Mid-ranks within each stratum, with a weighted mean of 0 and variance of 1 there.

    A stratum whose values are all equal gets 0, as does a row without weight.
    """
    order = np.argsort(values)
    if strata.any():
        order = order[
            np.argsort(
                strata[order].astype(np.min_scalar_type(strata.max())), kind="stable"
            )
        ]
    values, strata = values[order], strata[order]
    mass = np.ones(len(order)) if weight is None else weight[order]
    is_new = np.r_[True, (values[1:] != values[:-1]) | (strata[1:] != strata[:-1])]
    level = np.cumsum(is_new) - 1
    level_mass, stratum = np.bincount(level, mass), strata[is_new]
    total = np.bincount(stratum, level_mass)
    centred = (
        np.cumsum(level_mass) - level_mass / 2 - (np.cumsum(total) - total / 2)[stratum]
    )
    varies = np.bincount(stratum, level_mass > 0) > 1
    variance = np.bincount(stratum, level_mass * centred**2) / np.where(
        varies, total, 1
    )
    centred /= np.sqrt(np.where(varies, variance, np.inf))[stratum]
    ranks = np.empty(len(order))
    ranks[order] = centred[level] * (mass > 0)
    return ranks
