"""The public functions that compute a measure from predictions."""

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
    """Validate the arguments common to the public functions, and read the table."""
    params = dict(params)
    for key in ("sample_weight", "labels", "groups", "layout", "response"):
        if key in params:
            reading[key] = params.pop(key)
    check_parameters([measure], params, pairwise)
    on_outputs = measure.input == "binned_outputs"
    on_labels = on_outputs and params.get("n_bins") is None
    on_numbers = measure.input in ("signed_residuals", "real_outputs")
    # The only one that allows regression without delta.
    if measure.whole is effective_members:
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
    """Compute one measure of diversity or dependence for a whole ensemble.

    An ensemble gains most from members that fail on different samples. This function
    summarises in one number how far they do, given each member's predictions. A
    pairwise measure is averaged over all pairs of different members for which it is
    defined. I_E, I_SE and I_O are instead computed on all members jointly.

    The sign is never changed: some measures grow with diversity and others with
    dependence, as :func:`list_measures` shows.

    Read more in the :ref:`User Guide <measures>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        True targets. Pass one column per member if each member has its own target. May
        be None for a measure that only compares the members' outputs.
    y_pred : array-like of shape (n_samples, n_members[, n_classes]), or AnswerLog
        Each member's predicted labels, real outputs or class probabilities. With two
        classes, the probability of the second class is enough. The columns of a
        dataframe or the keys of a dict name the members. See :ref:`tables`.
    measure : str or Measure, default="I_E"
        A name from :func:`list_measures`, or a measure from :func:`make_measure`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked, so it makes no error. A masked value always
          has this meaning.
        - "wrong": the member failed to answer, which counts as an error.
    random_state : int, RandomState instance or None, default=None
        Controls the folds on which I_E, I_SE and I_O are estimated. If None, the folds
        are the same in every call.
    **params : dict
        Parameters of the measure, such as ``delta`` or ``n_bins``, which
        :ref:`measures` describes. Every measure also accepts:

        - ``sample_weight``: the weight of each sample.
        - ``labels``: the classes, in the order of the probability columns. A measure on
          labels then uses each member's most probable class. Use "open" for answers
          that are only compared for equality, even if they are numbers, and "correct"
          if `y_pred` holds 1 for right and 0 for wrong.
        - ``groups``: group labels for related samples, used by the information
          measures.
        - ``layout``: how the probability columns are arranged, as in
          :class:`.ProbabilityBlender`.
        - ``response``: "decision_function" if `y_pred` holds logits, which are
          converted with the softmax.

    Returns
    -------
    score : float
        Value of the measure. NaN, with a warning, if it is undefined.

    See Also
    --------
    pairwise_diversity : Compute a measure for every pair of members.
    diversity_samples : Measure the members' disagreement on each sample.
    list_measures : List the built-in measures.
    skdiversity.members.member_outputs : Get `y_pred` from a fitted ensemble.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.
    .. [2] L. I. Kuncheva and C. J. Whitaker, "Measures of diversity in classifier
           ensembles and their relationship with the ensemble accuracy", Machine
           Learning 51, 2003.

    Examples
    --------
    Both members are wrong on one of four samples:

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
    """Compute a measure of diversity or dependence for every pair of members.

    The matrix shows which members make the same errors and which complement each other.
    The measures "I_E", "I_SE" and "I_O" give the matrices that [1]_ calls R, S and M.

    Read more in the :ref:`User Guide <measures>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members), or None
        True targets. Pass one column per member if each member has its own target. May
        be None for a measure that only compares the members' outputs.
    y_pred : array-like of shape (n_samples, n_members[, n_classes]), or AnswerLog
        Each member's predicted labels, real outputs or class probabilities. With two
        classes, the probability of the second class is enough. The columns of a
        dataframe or the keys of a dict name the members. See :ref:`tables`.
    measure : str or Measure, default="I_E"
        The name of a pairwise measure from :func:`list_measures`, or a pairwise measure
        from :func:`make_measure`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. Each pair is measured on the samples that
          both members were asked about.
        - "wrong": the member failed to answer, which counts as an error.
    **params : dict
        Parameters of the measure, and ``sample_weight``, ``labels``, ``groups``,
        ``layout`` and ``response`` as in :func:`diversity_score`. There is no
        ``method``: the contingency table of a pair is small, so its mutual information
        is always the plug-in estimate.

    Returns
    -------
    matrix : ndarray of shape (n_members, n_members)
        Symmetric matrix of the measure. The diagonal compares each member with itself.
        Pairs for which the measure is undefined are NaN, and one warning names them.

    See Also
    --------
    diversity_score : Compute one value for the whole ensemble.
    PairwiseCounts : Compute the same matrix from batches of predictions.
    skdiversity.inspection.PairwiseDiversityDisplay : Plot the matrix.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.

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
    """Compute I_E, the mutual information among the members' errors.

    Each prediction is put in a bin by the size of its error: by default, right or
    wrong. I_E [1]_ is the Kullback-Leibler divergence between the joint distribution of
    these bins and the distribution that independent members would have. It is 0 if the
    members fail independently, and grows as they fail together. Unlike a correlation,
    it also captures dependence that involves more than two members.

    Read more in the :ref:`User Guide <measures>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members)
        True targets. Pass one column per member if each member has its own target, as
        the outputs of an error-correcting code do.
    y_pred : array-like of shape (n_samples, n_members[, n_classes]), or AnswerLog
        Each member's predicted labels, real outputs or class probabilities. With two
        classes, the probability of the second class is enough. The columns of a
        dataframe or the keys of a dict name the members. See :ref:`tables`.
    delta : float or sequence of float, default=None
        Smallest absolute difference that counts as an error, for real outputs: a
        prediction is wrong if ``abs(y_true - y_pred) >= delta``. An increasing sequence
        gives all the inner bin edges. Leave it at None for labels of any type, where
        any mismatch is an error.
    n_bins : int, default=2
        Number of bins for the size of an error. Bin 0 is ``[0, delta)`` and means
        correct. The others have equal width up to `max_error`, and the last also takes
        larger errors. More than two bins require `delta`.
    max_error : float, default=None
        Upper end of the binned range. If None, the largest error of any member. Results
        for different models are comparable only if they use the same bin edges.
    method : {"auto", "plugin", "heldout"}, default="auto"
        How to estimate the joint distribution. See :ref:`heldout`.

        - "plugin": use the observed frequencies, as published. The estimate is far too
          high unless most combinations of bins occur many times.
        - "auto": use the plug-in estimate if its bias is negligible. Otherwise fit
          several models and use the one that is best on held-out samples.
        - "heldout": use only the most flexible of those models, fitted on more samples.
    normalize : {"size", "entropy"}, default=None
        How to scale the result. If None, it is in nats.

        - "size": divide by ``(n_members - 1) * log(n_bins)``.
        - "entropy": divide by the sum of the members' entropies minus the largest one.
          Identical members then have an I_E or I_O of 1, whatever their error rate.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. Only their proportions matter: each row counts as one sample. If
        the weights count repeated rows, repeat the rows instead or use
        ``method="plugin"``.
    random_state : int, RandomState instance or None, default=None
        Controls the folds of the held-out estimate. If None, the folds are the same in
        every call.
    groups : array-like of shape (n_samples,), default=None
        Group labels for related samples, such as those of one patient. Without them,
        the similarity of related samples is mistaken for dependence among the members.
        A few exact duplicates of a row need no groups.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. This measure needs every member's prediction
          for every sample, so a skipped prediction raises an error.
        - "wrong": the member failed to answer, which counts as an error.
    labels : array-like of shape (n_classes,), "open" or "correct", default=None
        The classes, in the order of any probability columns; each member's most
        probable class is then its prediction. If None, they are the sorted classes of
        `y_true`. Use "open" if the possible answers differ by sample and are only
        compared for equality, even if they are numbers. Use "correct", with None as
        `y_true`, if `y_pred` holds 1 for right and 0 for wrong.

    Returns
    -------
    information : float
        I_E, in nats unless normalised. It is never negative, except with
        ``method="heldout"``.

    Warns
    -----
    SaturationWarning
        If ``method="plugin"`` and over a tenth of the samples have a combination of
        bins that no other sample has.
    FewErrorsWarning
        If ``method="heldout"`` and there are too few errors to fit its model.

    See Also
    --------
    mutual_information_specific_error : The part of I_E due to coincident errors.
    mutual_information_outputs : The same measure on outputs instead of errors.
    independence_test : Test whether the dependence is significant.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.

    Examples
    --------
    On simulated errors, the estimate is close to the known true value:

    >>> from skdiversity.datasets import make_dependent_errors
    >>> from skdiversity.metrics import mutual_information_error
    >>> y_true, y_pred, true_I_E = make_dependent_errors(
    ...     5000, 30, structure="difficulty", random_state=0)
    >>> estimate = mutual_information_error(y_true, y_pred)
    >>> abs(estimate - true_I_E) < 0.1 * true_I_E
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
    """Compute I_SE, the part of I_E that is due to coincident errors.

    I_SE [1]_ restricts the sum that defines I_E to the cases in which two or more
    members are wrong on the same sample. Those are the errors that can outvote the
    correct members. It is positive if they are more frequent than for independent
    members, and negative if they are less frequent.

    Read more in the :ref:`User Guide <measures>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_members)
        True targets. Pass one column per member if each member has its own target, as
        the outputs of an error-correcting code do.
    y_pred : array-like of shape (n_samples, n_members[, n_classes]), or AnswerLog
        Each member's predicted labels, real outputs or class probabilities. With two
        classes, the probability of the second class is enough. The columns of a
        dataframe or the keys of a dict name the members. See :ref:`tables`.
    delta : float or sequence of float, default=None
        Smallest absolute difference that counts as an error, for real outputs: a
        prediction is wrong if ``abs(y_true - y_pred) >= delta``. An increasing sequence
        gives all the inner bin edges. Leave it at None for labels of any type, where
        any mismatch is an error.
    n_bins : int, default=2
        Number of bins for the size of an error. Bin 0 is ``[0, delta)`` and means
        correct. The others have equal width up to `max_error`, and the last also takes
        larger errors. More than two bins require `delta`.
    max_error : float, default=None
        Upper end of the binned range. If None, the largest error of any member. Results
        for different models are comparable only if they use the same bin edges.
    method : {"auto", "plugin", "heldout"}, default="auto"
        How to estimate the joint distribution. See :ref:`heldout`.

        - "plugin": use the observed frequencies, as published. The estimate is far too
          high unless most combinations of bins occur many times.
        - "auto": use the plug-in estimate if its bias is negligible. Otherwise fit
          several models and use the one that is best on held-out samples.
        - "heldout": use only the most flexible of those models, fitted on more samples.
    normalize : {"size", "entropy"}, default=None
        How to scale the result. If None, it is in nats.

        - "size": divide by ``(n_members - 1) * log(n_bins)``.
        - "entropy": divide by the sum of the members' entropies minus the largest one.
          Identical members then have an I_E or I_O of 1, whatever their error rate.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. Only their proportions matter: each row counts as one sample. If
        the weights count repeated rows, repeat the rows instead or use
        ``method="plugin"``.
    random_state : int, RandomState instance or None, default=None
        Controls the folds of the held-out estimate. If None, the folds are the same in
        every call.
    groups : array-like of shape (n_samples,), default=None
        Group labels for related samples, such as those of one patient. Without them,
        the similarity of related samples is mistaken for dependence among the members.
        A few exact duplicates of a row need no groups.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. This measure needs every member's prediction
          for every sample, so a skipped prediction raises an error.
        - "wrong": the member failed to answer, which counts as an error.
    labels : array-like of shape (n_classes,), "open" or "correct", default=None
        The classes, in the order of any probability columns; each member's most
        probable class is then its prediction. If None, they are the sorted classes of
        `y_true`. Use "open" if the possible answers differ by sample and are only
        compared for equality, even if they are numbers. Use "correct", with None as
        `y_true`, if `y_pred` holds 1 for right and 0 for wrong.

    Returns
    -------
    information : float
        I_SE, in nats unless normalised. It can be negative.

    Warns
    -----
    SaturationWarning
        If ``method="plugin"`` and over a tenth of the samples have a combination of
        bins that no other sample has.
    FewErrorsWarning
        If ``method="heldout"`` and there are too few errors to fit its model.

    See Also
    --------
    mutual_information_error : The mutual information among all errors.
    pairwise_diversity : Compute I_SE for every pair of members.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.

    Examples
    --------
    Two identical members that are wrong on a quarter of the samples give
    ``log(4) / 4``:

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
    """Compute I_O, the mutual information among the members' outputs.

    I_O [1]_ measures how much the members' predictions tell about each other, and needs
    no true targets. Accurate members make similar predictions even if their errors are
    independent, so :func:`mutual_information_error` is the better guide to an ensemble
    when the targets are known.

    Read more in the :ref:`User Guide <measures>`.

    Parameters
    ----------
    y_pred : array-like of shape (n_samples, n_members), or AnswerLog
        Each member's predicted labels or real outputs. See :ref:`tables`.
    n_bins : int, default=None
        Number of bins of equal width between the smallest and the largest output, for
        real outputs. Leave it at None for labels, each of which is its own bin.
    method : {"auto", "plugin", "heldout"}, default="auto"
        How to estimate the joint distribution. See :ref:`heldout`.

        - "plugin": use the observed frequencies, as published. The estimate is far too
          high unless most combinations of bins occur many times.
        - "auto": use the plug-in estimate if its bias is negligible. Otherwise fit
          several models and use the one that is best on held-out samples.
        - "heldout": use only the most flexible of those models, fitted on more samples.
    normalize : {"size", "entropy"}, default=None
        How to scale the result. If None, it is in nats.

        - "size": divide by ``(n_members - 1) * log(n_bins)``.
        - "entropy": divide by the sum of the members' entropies minus the largest one.
          Identical members then have an I_E or I_O of 1, whatever their error rate.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. Only their proportions matter: each row counts as one sample. If
        the weights count repeated rows, repeat the rows instead or use
        ``method="plugin"``.
    random_state : int, RandomState instance or None, default=None
        Controls the folds of the held-out estimate. If None, the folds are the same in
        every call.
    groups : array-like of shape (n_samples,), default=None
        Group labels for related samples, such as those of one patient. Without them,
        the similarity of related samples is mistaken for dependence among the members.
        A few exact duplicates of a row need no groups.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. This measure needs every member's prediction
          for every sample, so a skipped prediction raises an error.
        - "wrong": the member failed to answer, which counts as one more possible
          output.
    labels : array-like of shape (n_classes,), "open" or "correct", default=None
        The classes, in the order of any probability columns; each member's most
        probable class is then its output. Use "open" if the possible answers differ by
        sample and are only compared for equality, even if they are numbers. Use
        "correct" if `y_pred` holds 1 for right and 0 for wrong.

    Returns
    -------
    information : float
        I_O, in nats unless normalised. It is never negative, except with
        ``method="heldout"``.

    See Also
    --------
    mutual_information_error : The same measure on errors instead of outputs.
    diversity_samples : Measure the members' disagreement on each sample.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.

    Examples
    --------
    Two identical members with two equally frequent labels give ``log(2)``:

    >>> from skdiversity.metrics import mutual_information_outputs
    >>> round(mutual_information_outputs([["a", "a"], ["b", "b"]] * 5), 4)
    0.6931
    """
    return diversity_score(
        None, y_pred, measure="I_O", n_bins=n_bins, method=method, normalize=normalize,
        sample_weight=sample_weight, random_state=random_state, groups=groups,
        missing=missing, labels=labels,
    )  # fmt: skip
