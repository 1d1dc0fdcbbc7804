"""Pairwise measures as formulas over joint frequencies of shape (bins, bins, pairs).

In a right-or-wrong table, index 0 is right and index 1 is wrong.
"""

import numpy as np
from scipy.special import rel_entr

from .._utils.validation import Array


def _expected(table: Array) -> Array:
    return table.sum(axis=1)[:, None] * table.sum(axis=0)[None]


def _occupied(table: Array) -> Array:
    """The smaller of the two members' numbers of occupied bins."""
    return np.minimum(*(table.any(axis=axis).sum(axis=0) for axis in (0, 1)))


def pair_information(table: Array) -> Array:
    information = rel_entr(table, _expected(table)).sum(axis=(0, 1))
    return np.where(_occupied(table) > 1, np.maximum(information, 0), 0)


def pair_specific_information(table: Array) -> Array:
    terms = rel_entr(table[1:, 1:], _expected(table)[1:, 1:])
    return np.where(_occupied(table) > 1, terms.sum(axis=(0, 1)), 0)


def _phi_squared(table: Array) -> Array:
    expected = _expected(table)
    return np.nansum((table - expected) ** 2 / expected, axis=(0, 1))


def cramers_v(table: Array) -> Array:
    freedom = _occupied(table) - 1
    return np.where(freedom > 0, np.sqrt(_phi_squared(table) / freedom), np.nan)


def contingency(table: Array) -> Array:
    phi_squared = _phi_squared(table)
    return np.sqrt(phi_squared / (1 + phi_squared))


def q(table: Array) -> Array:
    (a, b), (c, d) = table
    return (a * d - b * c) / (a * d + b * c)


def correlation(table: Array) -> Array:
    (a, b), (c, d) = table
    return (a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d))


def disagreement(table: Array) -> Array:
    return table[0, 1] + table[1, 0]


def double_fault(table: Array) -> Array:
    return table[1, 1]


def ratio_errors(table: Array) -> Array:
    return np.where(table[1, 1] > 0, disagreement(table) / table[1, 1], np.nan)


def error_consistency(table: Array) -> Array:
    (a, b), (c, d) = table
    return 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))
