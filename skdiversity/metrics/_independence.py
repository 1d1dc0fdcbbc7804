"""A permutation test of whether members fail independently."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import check_random_state

from .._data.answer_log import AnswerLog, by_item
from .._data.predictions import Predictions
from .._data.row_labels import matched
from .._losses.row_order import ordered_blocks
from .._utils.arrays import encode_by_appearance, n_rows, read_with_gaps
from .._utils.fitting import MAX_SEED
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice, check_integer, warn
from ._counts import Binned
from ._evaluation import score_of
from ._information import is_saturated
from ._real import Real
from ._registry import Measure, get_measure
from ._scores import evaluation_of
from ._shuffling import Shuffler

# If a smaller fraction of the answers can be permuted, the test has almost no power.
_MIN_SHUFFLED_FRACTION = 0.1
# The test also has almost no power with fewer groups, or blocks of rows, than this.
_MIN_GROUPS = 5


@dataclass(frozen=True)
class IndependenceResult(Versioned):
    """Result of :func:`independence_test`.

    Each parameter is available as an attribute.

    Parameters
    ----------
    statistic : float
        Value of the measure on the original predictions.
    pvalue : float
        One-sided p-value. NaN if the measure is undefined, if under a tenth of the
        predictions can be permuted, or if there are fewer than 5 groups.
    null_distribution : ndarray of shape (n_permutations,)
        Value of the measure after each permutation. The values are shifted to the scale
        of `statistic`, to offset the bias of the plug-in estimate and any effect of
        trimming groups to a common size.

    See Also
    --------
    independence_test : Run the test.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import independence_test
    >>> y_true, y_pred, _ = make_dependent_errors(
    ...     200, 10, structure="twins", random_state=0)
    >>> result = independence_test(y_true, y_pred, n_permutations=99)
    >>> result.pvalue, result.null_distribution.shape
    (0.01, (99,))
    """

    statistic: float
    pvalue: float
    null_distribution: Array = field(repr=False)


def _read_strata(strata: Any, y_true: Any, y_pred: Any, table: Predictions) -> Array:
    """An integer stratum for each row. Dropped samples may lack a stratum."""
    if isinstance(strata, str):
        check_choice("strata", strata, ("auto",))
        if (classes := table.true_classes()) is not None:
            return classes
    if strata is None or isinstance(strata, str):
        return np.zeros(len(table.y_pred), dtype=np.intp)
    if isinstance(y_pred, AnswerLog):
        strata, y_pred = by_item(y_pred, strata, "strata"), y_pred.items
    strata = matched(y_pred=y_pred, y_true=y_true, strata=strata)[2]
    n_samples, kept = n_rows(y_pred), slice(None) if table.rows is None else table.rows
    values, _, gaps = read_with_gaps(strata, "strata")
    if values.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(
            f"strata must have shape ({n_samples},), a label for each sample; got "
            f"{values.shape}."
        )
    if gaps is not None and gaps[kept].any():
        raise ValueError("strata has missing values. Give each sample a label.")
    return encode_by_appearance(values.ravel()[kept])


def _can_permute_with_plugin(
    measure: Measure, data: Binned | Real, params: Mapping[str, Any]
) -> bool:
    """Whether the permutations can use the plug-in estimate, which is much faster.

    They can if its bias is about the same in every permutation, and so cancels out.
    """
    if "method" not in measure.parameters() or params.get("method", "auto") != "auto":
        return False
    assert isinstance(data, Binned)
    return not (measure.is_joint and is_saturated(data))


def blocks_to_permute(blocks: Array) -> Array:
    """Merge neighbouring blocks of ordered rows in pairs, if enough blocks remain.

    Permuting breaks the correlation across each block boundary, which narrows the null
    distribution. So the test needs longer blocks than a confidence interval does.
    """
    number = np.unique(blocks, return_inverse=True)[1]
    count = number.max() + 1
    return number * min(count, max(count // 2, _MIN_GROUPS)) // count


def permutation_test(
    measure: Measure,
    data: Binned | Real,
    params: Mapping[str, Any],
    strata: Array,
    groups: Array | None,
    n_permutations: int,
    seed: int,
) -> IndependenceResult:
    """The test on prepared input. `strata` and `groups` are codes from 0."""
    statistic = score_of(measure, data, params)
    if _can_permute_with_plugin(measure, data, params):
        params = {**params, "method": "plugin"}
    shuffler = Shuffler(data, strata, groups)
    n_groups = np.inf if groups is None else len(np.unique(groups))
    null, observed = np.full(n_permutations, np.nan), np.nan
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings():
        # Any warning was already given when the statistic was computed.
        warnings.simplefilter("ignore", UserWarning)
        if shuffler.share >= _MIN_SHUFFLED_FRACTION and n_groups >= _MIN_GROUPS:
            observed = score_of(measure, shuffler.table(), params)
            for i in range(n_permutations):
                shuffler.shuffle(rng)
                null[i] = score_of(measure, shuffler.table(), params)
    if np.isnan(statistic):
        return IndependenceResult(statistic, np.nan, null)
    if n_groups < _MIN_GROUPS:
        warn(
            "The test cannot run, and its p-value is NaN: the rows make only "
            f"{n_groups} groups, or blocks of similar consecutive rows. Pass more "
            "groups or rows. If the rows are independent but sorted, shuffle them.",
            UndefinedMetricWarning,
        )
        return IndependenceResult(statistic, np.nan, null)
    if np.isnan(observed):
        warnings.warn(
            f"The test cannot run, and its p-value is NaN: only {shuffler.share:.0%} "
            "of the answers can be shuffled, because shuffling needs two samples of "
            "the same stratum, from different groups if there are groups. Use more "
            "groups or fewer strata. If each question has its own possible answers, "
            "pass strata=None.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
        return IndependenceResult(statistic, np.nan, null)
    beyond = null < observed if measure.greater_is_diverse else null > observed
    extreme = np.sum(beyond | np.isclose(null, observed, 1e-11, 1e-14) | np.isnan(null))
    if observed != statistic:
        null += statistic - observed
    return IndependenceResult(
        statistic, float(1 + extreme) / (1 + n_permutations), null
    )


def independence_test(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    measure: str | Measure = "phi_R",
    strata: ArrayLike | str | None = "auto",
    groups: ArrayLike | None = None,
    missing: str = "raise",
    n_permutations: int = 999,
    random_state: Any = None,
    **params: Any,
) -> IndependenceResult:
    """Test whether the members' errors are more dependent than expected by chance.

    This is a permutation test. Permuting each member's errors separately keeps its
    error rate but removes any dependence on the other members. The p-value says how
    often the permuted errors look at least as dependent as the real ones:
    ``(1 + n_as_extreme) / (1 + n_permutations)``. The test is one-sided, and a small
    p-value is evidence of dependence.

    Read more in the :ref:`User Guide <independence>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members)
        True targets. Pass one column per member if each member has its own target, as
        the outputs of an error-correcting code do.
    y_pred : array-like of shape (n_samples, n_members[, n_classes]), or AnswerLog
        Each member's predicted labels, real outputs or class probabilities. With two
        classes, the probability of the second class is enough. The columns of a
        dataframe or the keys of a dict name the members. See :ref:`tables`.
    measure : str or Measure, default="phi_R"
        The test statistic. It can be any measure except those on probabilities.
    strata : "auto", None or array-like of shape (n_samples,), default="auto"
        Errors are permuted only among samples of the same stratum. "auto" uses the true
        classes, if there are any, so that a class that is hard for all members does not
        count as dependence. None permutes among all samples.
    groups : array-like of shape (n_samples,), default=None
        Group labels for related samples, such as those of one patient. Whole groups are
        permuted, among groups of the same size and strata. If there are few such
        groups, similar ones are trimmed to a common size. If neighbouring rows have
        similar errors, as in a time series, blocks of consecutive rows are permuted in
        the same way.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. Its errors are permuted among the samples
          that it was asked about.
        - "wrong": the member failed to answer, which counts as an error.
    n_permutations : int, default=999
        Number of permutations. The smallest possible p-value is
        ``1 / (1 + n_permutations)``.
    random_state : int, RandomState instance or None, default=None
        Controls the permutations. If None, they are the same in every call.
    **params : dict
        Parameters of the measure, as in :func:`diversity_score`. ``sample_weight``
        weights the statistic, but each sample is permuted as one unit whatever its
        weight.

    Returns
    -------
    result : IndependenceResult
        Object with the attributes ``statistic``, ``pvalue`` and ``null_distribution``.

    See Also
    --------
    diversity_score : Measure how strong the dependence is.
    skdiversity.model_selection.compare_models : Test whether two ensembles differ in
        dependence.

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
    seed = int(
        check_random_state(0 if random_state is None else random_state).randint(
            MAX_SEED
        )
    )
    evaluation = evaluation_of(
        y_true, y_pred, measure, params, False, groups=groups, missing=missing
    )
    table = evaluation.predictions
    data = evaluation.input_of(measure)
    blocks = None if table.y_true is None else ordered_blocks(table)
    return permutation_test(
        measure,
        data,
        evaluation.params,
        _read_strata(strata, y_true, y_pred, table),
        table.groups if blocks is None else blocks_to_permute(blocks),
        n_permutations,
        seed,
    )
