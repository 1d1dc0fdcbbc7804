"""The ensemble's loss as its members' loss minus diversity (Wood et al., 2023)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.predictions import Predictions
from .._losses.centroids import ArithmeticMean, Centroid, GeometricMean, PluralityVote
from .._losses.formulas import ErrorRate
from .._utils.arrays import check_same_family, count_votes, distinct_labels, encode
from .._utils.persistence import Versioned
from .._utils.validation import Array, check_choice
from ._binning import right_or_wrong
from ._input import read_predictions
from ._real import signed_residuals

_FLOOR = 1e-12


@dataclass(frozen=True)
class Decomposition(Versioned):
    """Result of :func:`diversity_decomposition`.

    The three attributes satisfy ``ensemble_loss = member_loss - diversity``.

    Parameters
    ----------
    ensemble_loss : float
        Loss of the combined prediction.
    member_loss : float
        Mean loss of the individual members.
    diversity : float
        Reduction in loss from combining the members.

    See Also
    --------
    diversity_decomposition : Compute the decomposition.

    Examples
    --------
    >>> from skdiversity.metrics import diversity_decomposition
    >>> result = diversity_decomposition([0, 10], [[-1, 3], [9, 13]])
    >>> result.member_loss, result.diversity, result.ensemble_loss
    (5.0, 4.0, 1.0)
    """

    ensemble_loss: float
    member_loss: float
    diversity: float


def _split(centroid: Centroid, answers: Array, table: Predictions) -> list[Array]:
    """Each sample's ensemble loss, mean loss of the members asked, and diversity."""
    loss = centroid.loss_on(table.targets()[:, 0])
    asked = np.ones(answers.shape[:2], bool) if table.asked is None else table.asked
    shares = (asked / asked.sum(axis=1, keepdims=True)).T
    mean: Any = 0.0
    members: Any = 0.0
    for share, member in zip(shares, answers.swapaxes(0, 1)):
        scaled = centroid.scaled(member)
        mean += (share * scaled.T).T
        members += share * centroid.terms(scaled, loss)
    ensemble = centroid.terms(mean, loss)
    # The diversity is never negative here. For identical members it is only a rounding
    # error, which is set to 0.
    diversity = np.where(members - ensemble > 1e-12 * members, members - ensemble, 0)
    return [ensemble, members, diversity]


def _squared(table: Predictions) -> list[Array]:
    return _split(ArithmeticMean(), signed_residuals(table).outputs, table)


def _log(table: Predictions) -> list[Array]:
    proba, labels = table.probabilities(), table.with_labels().labels
    assert labels is not None
    check_same_family(table.targets(), "y_true", labels, "labels")
    truth = encode(table.targets()[:, 0], labels)
    if truth.max() == len(labels):
        unknown = table.targets()[truth.argmax(), 0]
        raise ValueError(
            f"y_true holds {unknown}, whose log loss is infinite: it is not in labels."
        )
    table.refuse_failures("log loss")
    return _split(GeometricMean(labels, _FLOOR), proba, table)


def _zero_one(table: Predictions) -> list[Array]:
    """The terms of the 0-1 loss. Unlike elsewhere, a tie goes to the first label."""
    table = table.with_labels()
    asked = True if table.asked is None else table.asked
    members = right_or_wrong(table).codes.mean(axis=1, where=asked)
    labels = distinct_labels(table.answers())
    votes = count_votes(table.encode_answers(labels), len(labels))
    vote = {"predict": labels[votes.argmax(axis=1)]}
    ensemble = ErrorRate().terms(
        vote, PluralityVote(labels).loss_on(table.targets()[:, 0])
    )
    ensemble[~votes.any(axis=1)] = 1
    return [ensemble, members, members - ensemble]


#: For each sample: the ensemble's loss, the members' mean loss and the diversity.
LOSSES: dict[str, Callable[[Predictions], list[Array]]] = {
    "squared": _squared,
    "log": _log,
    "zero_one": _zero_one,
}


def diversity_decomposition(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    loss: str = "squared",
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    missing: str = "raise",
    response: str | None = None,
    layout: str = "auto",
) -> Decomposition:
    """Split an ensemble's loss into its members' mean loss minus their diversity.

    Combining members lowers the loss when they disagree. For each supported loss there
    is a way to combine them for which ``ensemble_loss = member_loss - diversity`` holds
    exactly [1]_. The diversity is thus what the ensemble gains over its average member,
    in the units of the loss.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True targets.
    y_pred : array-like of shape (n_samples, n_members[, n_classes])
        Each member's real outputs, class probabilities or labels, depending on `loss`.
    loss : {"squared", "log", "zero_one"}, default="squared"
        The loss, which also determines how the members are combined.

        - "squared": the arithmetic mean of real outputs.
        - "log": the normalised geometric mean of probabilities, which are clipped at
          1e-12.
        - "zero_one": the plurality vote, with ties going to the first label. Only with
          this loss can the diversity be negative.
    labels : array-like of shape (n_classes,), default=None
        The classes, in the order of the probability columns. If None, the sorted
        classes of `y_true`.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. If None, all samples have equal weight.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN, None or ``pd.NA`` in `y_pred`. See :ref:`missing`.

        - "raise": raise an error.
        - "skip": the member was not asked. Each sample combines the members that
          answered it.
        - "wrong": the member failed to answer, which counts as an error. This requires
          ``loss="zero_one"``.
    response : {"predict_proba", "decision_function"}, default=None
        The method that produced `y_pred`. It is needed only for logits: with
        "decision_function", they are converted with the softmax.
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        How the probabilities in `y_pred` are arranged.

        - "member_class": a column for each class of the first member, then of the
          second, and so on.
        - "member": one column per member, for the second of two classes.
        - "members_first": an array of shape (n_members, n_samples, n_classes).
        - "auto": infer it from the shape, from column names like ``name__class``, or
          from which columns sum to 1.

    Returns
    -------
    decomposition : Decomposition
        Object with the attributes ``ensemble_loss``, ``member_loss`` and ``diversity``.

    See Also
    --------
    skdiversity.model_selection.bias_variance_diversity : Retrain a model to also split
        the members' loss into bias and variance.

    References
    ----------
    .. [1] D. Wood, T. Mu, A. Webb, H. Reeve, M. Luján and G. Brown, "A unified theory
           of diversity in ensemble learning", Journal of Machine Learning Research 24,
           2023.

    Examples
    --------
    One member is 1 too low and the other 3 too high, so their mean is 1 too high:

    >>> from skdiversity.metrics import diversity_decomposition
    >>> diversity_decomposition([0, 10], [[-1, 3], [9, 13]])
    Decomposition(ensemble_loss=1.0, member_loss=5.0, diversity=4.0)
    """
    check_choice("loss", loss, LOSSES)
    table = read_predictions(
        y_true,
        y_pred,
        sample_weight,
        labels,
        missing=missing,
        response=response,
        layout=layout,
        delta=0 if loss == "squared" else None,
        as_numbers=loss == "squared",
    )
    if table.targets().shape[1] > 1:
        raise ValueError(
            "y_true must have one column, because the members are combined for one "
            "target. Decompose each target separately."
        )
    terms = LOSSES[loss](table)
    return Decomposition(*(float(np.average(t, weights=table.weight)) for t in terms))
