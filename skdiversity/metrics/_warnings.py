"""Warnings about values that the samples cannot support."""

import warnings

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._utils.validation import Array
from ._overlap import MIN_SHARED

WHY_UNDEFINED = (
    "which happens if a member is never wrong, always wrong or constant, or if missing "
    f"answers leave a pair with fewer than {MIN_SHARED} shared samples"
)


class SaturationWarning(UserWarning):
    """Warning that there are too few samples for the plug-in estimate.

    The plug-in estimate of mutual information counts how often each pattern of errors
    or outputs occurs. If over a tenth of the samples have a pattern that no other
    sample has, it tends to ``sum of entropies - log(n_samples)``, whatever the
    dependence. Only ``method="plugin"`` gives this warning; use ``method="auto"``
    instead.

    See Also
    --------
    mutual_information_error : Compute the mutual information among errors.
    FewErrorsWarning : The corresponding warning for ``method="heldout"``.

    Examples
    --------
    >>> import warnings
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import mutual_information_error
    >>> y_true, y_pred, _ = make_dependent_errors(
    ...     100, 30, structure="independent", random_state=0)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     _ = mutual_information_error(y_true, y_pred, method="plugin")
    >>> caught[0].category.__name__
    'SaturationWarning'
    """


class FewErrorsWarning(UserWarning):
    """Warning that there are too few errors for the held-out estimate.

    ``method="heldout"`` fits a model of the members' joint errors. It needs 5 errors
    per member on average, and at least two members that make errors. Use more samples,
    or ``method="auto"``.

    See Also
    --------
    mutual_information_error : Compute the mutual information among errors.
    SaturationWarning : The corresponding warning for ``method="plugin"``.

    Examples
    --------
    >>> import warnings
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import mutual_information_error
    >>> y_true, y_pred, _ = make_dependent_errors(
    ...     100, 3, structure="independent", error_rate=0.02, random_state=0)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     _ = mutual_information_error(y_true, y_pred, method="heldout")
    >>> caught[0].category.__name__
    'FewErrorsWarning'
    """


class UndefinedError(ValueError):
    """Raised with the reason why a measure is undefined; becomes NaN and a warning."""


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
