"""Warnings about values that the samples cannot support."""

import warnings

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._utils.validation import Array
from ._overlap import MIN_SHARED

WHY_UNDEFINED = (
    "as happens where a member is never wrong, always wrong or constant, or where gaps "
    f"leave a pair too few shared samples (under {MIN_SHARED})"
)


class SaturationWarning(UserWarning):
    """Over a tenth of the samples sit alone in their cell.

    The plug-in estimate then tends to ``sum of entropies - log(n_samples)``,
    whatever the dependence. Only ``method="plugin"`` gives it.
    """


class FewErrorsWarning(UserWarning):
    """The members err too seldom for ``method="heldout"`` to learn from."""


class UndefinedError(ValueError):
    """Why a measure has no value. The caller gets NaN, and this as a warning."""


def warn_undefined(matrix: Array, names: list[str], measure: str) -> None:
    """Name, in one warning, the members on which a pairwise measure is NaN."""
    undefined = np.isnan(matrix)
    np.fill_diagonal(undefined, False)
    if not undefined.any():
        return
    always = undefined.sum(axis=1) == len(names) - 1
    pairs = np.argwhere(np.triu(undefined & ~always & ~always[:, None]))
    culprits = [repr(names[i]) for i in np.flatnonzero(always)]
    n_culprits = len(culprits) + len(pairs)
    culprits += [f"{names[i]!r} with {names[j]!r}" for i, j in pairs[:8]]
    rest = f" and {n_culprits - 8} more" if n_culprits > 8 else ""
    warnings.warn(
        f"{measure} is undefined for {', '.join(culprits[:8])}{rest}, {WHY_UNDEFINED}. "
        "Those pairs are NaN, and are left out of any mean or sum.",
        UndefinedMetricWarning,
        stacklevel=4,
    )
