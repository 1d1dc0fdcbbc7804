"""The public functions: arrays in, numbers out."""

from typing import Any

from numpy.typing import ArrayLike

from .._utils.validation import Array
from ._effective import effective_members
from ._evaluation import Evaluation, check_parameters
from ._input import read_predictions
from ._registry import Measure, get_measure


def evaluation_of(
    y_true: Any,
    y_pred: Any,
    measure: Measure,
    params: dict[str, Any],
    pairwise: bool,
    **reading: Any,
) -> Evaluation:
    """Check the arguments that the public functions have in common."""
    params = dict(params)
    for key in ("sample_weight", "labels", "groups", "layout", "response"):
        if key in params:
            reading[key] = params.pop(key)
    check_parameters([measure], params, pairwise)
    on_outputs = measure.input == "binned_outputs"
    on_labels = on_outputs and params.get("n_bins") is None
    on_numbers = measure.input in ("signed_residuals", "real_outputs")
    if measure.whole is effective_members:  # it alone takes a regression without delta
        reading["expect"] = None
    table = read_predictions(
        y_true,
        y_pred,
        delta=0
        if on_numbers or (on_outputs and not on_labels)
        else params.get("delta"),
        as_numbers=not on_labels and measure.input != "probabilities",
        **reading,
    )
    return Evaluation(table, params)


def diversity_score(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    measure: str | Measure = "I_E",
    missing: str = "raise",
    random_state: Any = None,
    **params: Any,
) -> float:
    """One number for the diversity, or the dependence, of all members.

    A pairwise measure gives its mean over the pairs i < j, without those on which it
    is undefined. I_E, I_SE and I_O are joint, not a mean. Nothing is negated.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        The targets. Measures on outputs alone accept None.
    y_pred : array-like of shape (n_samples, n_members)
        Each member's labels or real outputs. Probabilities have the shape
        (n_samples, n_members, n_classes), or for two classes may be just those of the
        second. A frame or a dict names the members. It may be an :class:`.AnswerLog`.
    measure : str or Measure, default="I_E"
        A name from :func:`list_measures`, or a result of :func:`make_measure`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        What NaN, None or ``pd.NA`` in `y_pred` means: a mistake in the table; that the
        member was not asked; or that it failed to answer, which is an error. A masked
        answer was not asked. See :ref:`missing`.
    random_state : int, RandomState instance or None, default=None
        Draws the folds of I_E, I_SE and I_O. With None they are the same in every call.
    **params : dict
        The measure's parameters, which :ref:`measures` describes. All take
        ``sample_weight``, and ``labels``: the class of each column of probabilities,
        with which a measure on labels uses each member's most probable class.
        ``labels="open"`` is for answers that are only compared for equality, numbers
        too, and ``labels="correct"`` for a table of right (1) and wrong (0).
        ``groups`` marks samples that belong together, for the information measures.
        ``layout`` is as in :class:`.ProbabilityBlender`, and with
        ``response="decision_function"`` logits go through the softmax.

    Returns
    -------
    score : float
        NaN, with a warning, if the measure is undefined.

    Examples
    --------
    >>> from skdiversity.metrics import diversity_score
    >>> y_pred = [["a", "a"], ["b", "a"], ["a", "a"], ["b", "b"]]
    >>> diversity_score(["a", "a", "b", "b"], y_pred, measure="double_fault")
    0.25
    """
    measure = get_measure(measure)
    evaluation = evaluation_of(y_true, y_pred, measure, params, False, missing=missing)
    evaluation.params = {**evaluation.params, "random_state": random_state}
    return evaluation.score(measure)


def pairwise_diversity(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    measure: str | Measure = "I_E",
    missing: str = "raise",
    **params: Any,
) -> Array:
    """A measure for every pair of members.

    ``"I_E"``, ``"I_SE"`` and ``"I_O"`` give the published matrices R, S and M.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        The targets. Measures on outputs alone accept None.
    y_pred : array-like of shape (n_samples, n_members)
        As in :func:`diversity_score`.
    measure : str or Measure, default="I_E"
        A pairwise measure.
    missing : {"raise", "skip", "wrong"}, default="raise"
        As in :func:`diversity_score`. A pair is measured on the samples that both
        members were asked about.
    **params : dict
        As in :func:`diversity_score`. A pair's table is small, so its information is
        always the plug-in estimate, and there is no ``method``.

    Returns
    -------
    matrix : ndarray of shape (n_members, n_members)
        Symmetric, with each member against itself on the diagonal. Undefined pairs
        are NaN, and one warning names them.

    Examples
    --------
    >>> from skdiversity.metrics import pairwise_diversity
    >>> y_pred = [[0, 0, 1], [1, 0, 0], [0, 0, 1], [1, 1, 1]]
    >>> pairwise_diversity([0, 0, 1, 1], y_pred, measure="disagreement")
    array([[0.  , 0.25, 0.75],
           [0.25, 0.  , 0.5 ],
           [0.75, 0.5 , 0.  ]])
    """
    measure = get_measure(measure)
    return evaluation_of(y_true, y_pred, measure, params, True, missing=missing).matrix(
        measure
    )


def mutual_information_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    delta: ArrayLike | None = None,
    n_bins: int = 2,
    max_error: float | None = None,
    method: str = "auto",
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = None,
    groups: ArrayLike | None = None,
    missing: str = "raise",
    labels: ArrayLike | str | None = None,
) -> float:
    """I_E: the mutual information among the members' errors, in nats.

    It is 0 for members that fail independently, and grows as they fail together.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members)
        The targets; a column for each member where each has its own.
    y_pred : array-like of shape (n_samples, n_members)
        Each member's labels or real outputs.
    delta : float or sequence of floats, default=None
        None for labels of any type, where an error is a mismatch. For real outputs,
        an error is ``abs(y_true - y_pred) >= delta``. An increasing sequence gives
        all the inner bin edges.
    n_bins : int, default=2
        Bin 0 is ``[0, delta)``. The others have equal width up to `max_error`, and
        the last takes whatever lies beyond.
    max_error : float, default=None
        By default the greatest error of any member. Values of different models
        compare only under the same edges.
    method : {"auto", "plugin", "heldout"}, default="auto"
        "plugin" is the published sum over the observed cells, which is far too high
        unless the samples fill them. "auto" is the plug-in where its bias is
        negligible, and otherwise the best of several models, judged on held-out
        samples. "heldout" is the most flexible of those models alone, on more
        samples. See :ref:`heldout`.
    normalize : {"size", "entropy"}, default=None
        Divide by ``(n_members - 1) * log(n_bins)``, or by the members' summed
        entropies less the greatest, which makes clones score 1 at any error rate.
    sample_weight : array-like of shape (n_samples,), default=None
        Only their proportions matter, and each row is one sample. If they count
        repeated rows, repeat the rows or use ``method="plugin"``.
    random_state : int, RandomState instance or None, default=None
        Draws the folds. With None they are the same in every call.
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together, such as those of one patient. Without it, their
        likeness is taken for dependence among the members. A few exact copies of a row
        need no groups.
    missing : {"raise", "skip", "wrong"}, default="raise"
        As in :func:`diversity_score`. Skipped answers are refused, since a joint
        measure needs whole rows.
    labels : array-like of shape (n_classes,), "open" or "correct", default=None
        As in :func:`diversity_score`.

    Returns
    -------
    information : float
        Never negative, except that "heldout" can fall below 0.

    Warns
    -----
    SaturationWarning
        If "plugin" finds over a tenth of the samples alone in their cell.
    FewErrorsWarning
        If "heldout" has too few errors to learn from.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import mutual_information_error
    >>> y_true, y_pred, truth = make_dependent_errors(
    ...     5000, 30, structure="difficulty", random_state=0)
    >>> estimate = mutual_information_error(y_true, y_pred)
    >>> abs(estimate - truth) < 0.1 * truth
    True
    """
    return diversity_score(
        y_true, y_pred, measure="I_E", delta=delta, n_bins=n_bins, max_error=max_error,
        method=method, normalize=normalize, sample_weight=sample_weight,
        random_state=random_state, groups=groups, missing=missing, labels=labels,
    )  # fmt: skip


def mutual_information_specific_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    delta: ArrayLike | None = None,
    n_bins: int = 2,
    max_error: float | None = None,
    method: str = "auto",
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = None,
    groups: ArrayLike | None = None,
    missing: str = "raise",
    labels: ArrayLike | str | None = None,
) -> float:
    """I_SE: the part of I_E that comes from samples with two errors or more.

    Parameters
    ----------
    y_true, y_pred : array-like
        As in :func:`mutual_information_error`.
    delta, n_bins, max_error, method, normalize, sample_weight, random_state
        As in :func:`mutual_information_error`.
    groups, missing, labels
        As in :func:`mutual_information_error`.

    Returns
    -------
    information : float
        In nats. It is negative where members fail together less than by chance.

    Examples
    --------
    Two clones that err on a quarter of the samples give ``log(4) / 4``:

    >>> from skdiversity.metrics import mutual_information_specific_error
    >>> y_pred = [[1, 1]] * 2 + [[0, 0]] * 6
    >>> round(mutual_information_specific_error([0] * 8, y_pred), 4)
    0.3466
    """
    return diversity_score(
        y_true, y_pred, measure="I_SE", delta=delta, n_bins=n_bins, max_error=max_error,
        method=method, normalize=normalize, sample_weight=sample_weight,
        random_state=random_state, groups=groups, missing=missing, labels=labels,
    )  # fmt: skip


def mutual_information_outputs(
    y_pred: ArrayLike,
    *,
    n_bins: int | None = None,
    method: str = "auto",
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = None,
    groups: ArrayLike | None = None,
    missing: str = "raise",
    labels: ArrayLike | str | None = None,
) -> float:
    """I_O: the mutual information among the members' outputs, in nats.

    Accurate members share their outputs whatever their errors, so I_E is the better
    guide to an ensemble.

    Parameters
    ----------
    y_pred : array-like of shape (n_samples, n_members)
        Each member's labels or real outputs.
    n_bins : int, default=None
        None for labels. For real outputs, the number of bins of equal width between
        the least and the greatest output.
    method, normalize, sample_weight, random_state, groups, missing, labels
        As in :func:`mutual_information_error`.

    Returns
    -------
    information : float
        Never negative, except that "heldout" can fall below 0.

    Examples
    --------
    >>> from skdiversity.metrics import mutual_information_outputs
    >>> round(mutual_information_outputs([["a", "a"], ["b", "b"]] * 5), 4)
    0.6931
    """
    return diversity_score(
        None, y_pred, measure="I_O", n_bins=n_bins, method=method, normalize=normalize,
        sample_weight=sample_weight, random_state=random_state, groups=groups,
        missing=missing, labels=labels,
    )  # fmt: skip
