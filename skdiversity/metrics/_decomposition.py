"""The ensemble's loss as its members' loss less their diversity (Wood et al., 2023)."""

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
    """The result of :func:`diversity_decomposition`.

    Attributes
    ----------
    ensemble_loss, member_loss, diversity : float
        The first is the second less the third.
    """

    ensemble_loss: float
    member_loss: float
    diversity: float


def _split(centroid: Centroid, answers: Array, table: Predictions) -> list[Array]:
    """The centroid's loss, and the mean loss of the members that were asked."""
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
    # The diversity is never negative here, and clones have none but for rounding.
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
    """Unlike elsewhere, a tie goes to the first label, as this function promises."""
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
    """Split an ensemble's loss exactly into its members' mean loss less diversity.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The targets.
    y_pred : array-like of shape (n_samples, n_members[, n_classes])
        Real outputs, probabilities or labels, as the loss needs.
    loss : {"squared", "log", "zero_one"}, default="squared"
        The loss fixes the combiner: the arithmetic mean; the normalised geometric
        mean, of probabilities clipped at 1e-12; or the plurality vote, with ties to
        the first label. Only the vote's diversity can be negative.
    labels : array-like of shape (n_classes,), default=None
        The class of each column of probabilities. By default those of `y_true`, sorted.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each sample.
    missing : {"raise", "skip", "wrong"}, default="raise"
        As in :func:`diversity_score`. Each sample combines the members that answered
        it. ``"wrong"`` needs ``loss="zero_one"``.
    response : {"predict_proba", "decision_function"}, default=None
        With "decision_function", `y_pred` holds logits, which go through the softmax.
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        As in :class:`.ProbabilityBlender`.

    Returns
    -------
    decomposition : Decomposition
        With ``ensemble_loss``, ``member_loss`` and ``diversity``.

    Examples
    --------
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
            "y_true must have one column: members are combined on one target."
        )
    terms = LOSSES[loss](table)
    return Decomposition(*(float(np.average(t, weights=table.weight)) for t in terms))
