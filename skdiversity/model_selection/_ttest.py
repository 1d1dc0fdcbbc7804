"""Tests of whether two models differ, over folds or restarts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .._utils.arrays import as_array, family
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_real


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class TTestResult(Versioned):
    """Result of :func:`paired_ttest`.

    Each parameter is available as an attribute.

    Parameters
    ----------
    statistic : float
        The t statistic.
    pvalue : float
        Two-sided p-value.
    df : int
        Degrees of freedom.
    difference : float
        Mean of ``a - b``.
    standard_error : float
        Standard error of `difference`.

    See Also
    --------
    paired_ttest : Run the test.

    Examples
    --------
    >>> from skdiversity.model_selection import paired_ttest
    >>> a, b = [0.93, 0.95, 0.91, 0.96, 0.94], [0.91, 0.94, 0.91, 0.93, 0.92]
    >>> result = paired_ttest(a, b)
    >>> round(result.difference, 3), result.df
    (0.016, 4)
    >>> [round(end, 3) for end in result.confidence_interval()]
    [0.002, 0.03]
    """

    statistic: float
    pvalue: float
    df: int
    difference: float
    standard_error: float

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """Compute a confidence interval for the mean of ``a - b``.

        Parameters
        ----------
        confidence_level : float, default=0.95
            Confidence level, strictly between 0 and 1.

        Returns
        -------
        interval : named tuple
            The ends of the interval, ``low`` and ``high``.
        """
        check_real("confidence_level", confidence_level, 0, 1, ends="()")
        reach = float(stats.t.ppf((1 + confidence_level) / 2, self.df))
        reach *= self.standard_error
        return ConfidenceInterval(self.difference - reach, self.difference + reach)


def t_result(difference: float, variance: float, df: int) -> TTestResult:
    """Build a t-test result. With no variance, p is 1 for no difference, else 0."""
    error = float(np.sqrt(variance))
    with np.errstate(divide="ignore"):
        statistic = float(np.divide(difference, error)) if difference else 0.0
    pvalue = float(2 * stats.t.sf(abs(statistic), df))
    return TTestResult(statistic, pvalue, df, float(difference), error)


def unpaired_ttest(a: Array, b: Array) -> TTestResult:
    """Student's test for two equally long samples."""
    variance = (a.var(ddof=1) + b.var(ddof=1)) / len(a)
    return t_result(a.mean() - b.mean(), variance, 2 * len(a) - 2)


def holm(pvalues: Array) -> Array:
    """Apply Holm's correction. A NaN does not count as a test, and stays NaN."""
    order = np.argsort(pvalues)
    remaining = np.count_nonzero(~np.isnan(pvalues)) - np.arange(len(pvalues))
    corrected = np.empty(len(pvalues))
    corrected[order] = np.maximum.accumulate(pvalues[order] * remaining)
    return np.minimum(corrected, 1)


def paired_ttest(
    a: ArrayLike, b: ArrayLike, *, test_train_ratio: float | None = None
) -> TTestResult:
    """Test whether two models' scores on the same runs differ.

    This is the two-sided paired t-test. The folds of a cross-validation share training
    data, so their scores are not independent and the plain test finds too many
    differences. Pass `test_train_ratio` to apply the correction of Nadeau and Bengio
    [1]_.

    Read more in the :doc:`User Guide </guide/comparing>`.

    Parameters
    ----------
    a : array-like of shape (n_runs,)
        Scores of the first model, from at least two runs.
    b : array-like of shape (n_runs,)
        Scores of the second model, on the same runs.
    test_train_ratio : float, default=None
        Size of a test set divided by the size of a training set, which is
        ``1 / (k - 1)`` for k folds. The variance of the differences is then multiplied
        by ``1 / n_runs + test_train_ratio`` instead of ``1 / n_runs``. If None, no
        correction is applied.

    Returns
    -------
    result : TTestResult
        Object with the attributes ``statistic``, ``pvalue``, ``df``, ``difference`` and
        ``standard_error``, and the method ``confidence_interval``.

    See Also
    --------
    compare_models : Fit several models and test their differences.

    References
    ----------
    .. [1] C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine
           Learning 52, 2003.

    Examples
    --------
    >>> from skdiversity.model_selection import paired_ttest
    >>> a, b = [0.93, 0.95, 0.91, 0.96, 0.94], [0.91, 0.94, 0.91, 0.93, 0.92]
    >>> round(paired_ttest(a, b).pvalue, 3)
    0.035

    If the scores come from five folds, the difference is no longer significant:

    >>> round(paired_ttest(a, b, test_train_ratio=1 / 4).pvalue, 3)
    0.105
    """
    a, b = as_array(a, "a"), as_array(b, "b")
    numbers = family(a) == family(b) == "numbers"
    if a.ndim != 1 or a.shape != b.shape or len(a) < 2 or not numbers:
        raise ValueError(
            "a and b must each hold one number for each of two or more runs; got "
            f"{family(a)} of shape {a.shape} and {family(b)} of shape {b.shape}."
        )
    ratio = 0.0
    if test_train_ratio is not None:
        ratio = check_real("test_train_ratio", test_train_ratio, 0)
    differences = a.astype(float) - b.astype(float)
    variance = differences.var(ddof=1) * (1 / len(a) + ratio)
    return t_result(differences.mean(), variance, len(a) - 1)
