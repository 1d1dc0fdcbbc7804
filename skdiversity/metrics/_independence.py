"""A permutation test of whether members fail independently."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._arrays import as_array, distinct_labels, encode
from .._fitting import MAX_SEED
from .._validation import Array, check_integer
from ._counts import Binned
from ._evaluation import score_of
from ._real import Real
from ._registry import Measure, get_measure
from ._scores import evaluation_of


@dataclass(frozen=True)
class IndependenceResult:
    """The result of :func:`independence_test`.

    Attributes
    ----------
    statistic : float
        The measure on the predictions as they are.
    pvalue : float
        NaN if the measure is undefined.
    null_distribution : ndarray of shape (n_permutations,)
        The measure after each permutation.
    """

    statistic: float
    pvalue: float
    null_distribution: Array = field(repr=False)


def _read_strata(strata: Any, n_samples: int) -> Array:
    if strata is None:
        return np.zeros(n_samples, dtype=np.intp)
    values = as_array(strata, "strata")
    if values.shape != (n_samples,):
        raise ValueError(
            f"strata must have shape ({n_samples},), a label for each sample; got "
            f"{values.shape}."
        )
    return encode(values, distinct_labels(values))


def independence_test(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    measure: str | Measure = "phi_R",
    strata: ArrayLike | None = None,
    n_permutations: int = 999,
    random_state: Any = None,
    **params: Any,
) -> IndependenceResult:
    """Test whether the members' errors are more dependent than chance makes them.

    Each member's errors are permuted on their own. The test is one-sided, toward
    dependence, with ``p = (1 + as extreme) / (1 + n_permutations)``.

    Parameters
    ----------
    y_true, y_pred : array-like
        As in :func:`diversity_score`.
    measure : str or Measure, default="phi_R"
        The statistic: any measure but those on probabilities.
    strata : array-like of shape (n_samples,), default=None
        Permute within these groups only. With ``strata=y_true``, a class that is hard
        for all members does not count as dependence.
    n_permutations : int, default=999
        The least possible p-value is ``1 / (1 + n_permutations)``.
    random_state : int, RandomState instance or None, default=None
        Draws the permutations.
    **params : dict
        The measure's parameters.

    Returns
    -------
    result : IndependenceResult
        With ``statistic``, ``pvalue`` and ``null_distribution``.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import independence_test
    >>> y_true, y_pred, _ = make_dependent_errors(
    ...     200, 10, structure="difficulty", random_state=0)
    >>> independence_test(y_true, y_pred, random_state=0).pvalue
    0.001
    """
    measure = get_measure(measure)
    if measure.input == "probabilities":
        raise ValueError(
            f"measure {measure.name!r} is on probabilities, which have no errors to "
            "permute. Use 'phi_R' or 'correlation', with labels=."
        )
    check_integer("n_permutations", n_permutations, 1, 10**7)
    seed = int(check_random_state(random_state).randint(MAX_SEED))
    evaluation = evaluation_of(y_true, y_pred, measure, params, False)
    evaluation.params = {**evaluation.params, "random_state": seed}
    data, weight = evaluation.data(measure.input), params.get("sample_weight")
    kept = np.ones(len(evaluation.predictions.y_pred)) if weight is None else weight
    groups = _read_strata(strata, len(kept))[np.asarray(kept) > 0]
    statistic = evaluation.score(measure)

    order = np.argsort(groups, kind="stable")
    values = data.codes if isinstance(data, Binned) else data.take(slice(None))
    values = np.ascontiguousarray(values[order].T)
    parts = np.split(values, np.flatnonzero(np.diff(groups[order])) + 1, axis=1)
    weight = None if data.weight is None else data.weight[order]
    rng, null = np.random.default_rng(seed), np.empty(n_permutations)
    with warnings.catch_warnings():
        # The statistic itself has raised whatever applies.
        warnings.simplefilter("ignore", UserWarning)
        for i in range(n_permutations):
            for part in parts:
                rng.permuted(part, axis=1, out=part)
            shuffled = (
                replace(data, codes=values.T, weight=weight, cache={})
                if isinstance(data, Binned)
                else Real(values.T, weight, data.names)
            )
            null[i] = score_of(measure, shuffled, evaluation.params)
    beyond = null < statistic if measure.greater_is_diverse else null > statistic
    extreme = np.sum(
        beyond | np.isclose(null, statistic, 1e-11, 1e-14) | np.isnan(null)
    )
    pvalue = np.nan if np.isnan(statistic) else (1 + extreme) / (1 + n_permutations)
    return IndependenceResult(statistic, float(pvalue), null)
