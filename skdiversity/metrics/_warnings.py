"""Warnings about values that the samples cannot support."""

import warnings

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._validation import Array, abbreviate


class SaturationWarning(UserWarning):
    """Over a tenth of the samples sit alone in their cell.

    The plug-in estimate then tends to ``sum of entropies - log(n_samples)``,
    whatever the dependence. Use ``method="heldout"``.
    """


class FewErrorsWarning(UserWarning):
    """The members err too seldom for the held-out estimate to learn from."""


def warn_undefined(matrix: Array, names: list[str], measure: str) -> None:
    """Name, in one warning, the members on which a pairwise measure is NaN."""
    undefined = np.isnan(matrix)
    np.fill_diagonal(undefined, False)
    if not undefined.any():
        return
    always = undefined.sum(axis=1) == len(names) - 1
    first, second = np.nonzero(np.triu(undefined & ~always & ~always[:, None]))
    culprits = [repr(names[i]) for i in np.flatnonzero(always)]
    culprits += [f"{names[i]!r} with {names[j]!r}" for i, j in zip(first, second)]
    warnings.warn(
        f"{measure} is undefined for {abbreviate(culprits)}, as happens where a member "
        "is never wrong, always wrong or constant. Those pairs are NaN, and are left "
        "out of the mean.",
        UndefinedMetricWarning,
        stacklevel=4,
    )
