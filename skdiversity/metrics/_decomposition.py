"""The ensemble's loss as its members' loss less their diversity (Wood et al., 2023)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from .._data.predictions import Predictions, check_predictions
from .._utils.arrays import check_same_family, count_votes, distinct_labels, encode
from .._utils.validation import Array, check_choice
from ._binning import right_or_wrong
from ._real import signed_residuals

_FLOOR = 1e-12


@dataclass(frozen=True)
class Decomposition:
    """The result of :func:`diversity_decomposition`.

    Attributes
    ----------
    ensemble_loss, member_loss, diversity : float
        The first is the second less the third.
    """

    ensemble_loss: float
    member_loss: float
    diversity: float


def _mean(values: Array, asked: Array | None) -> Array:
    """Over the members that were asked."""
    if asked is None:
        return values.mean(axis=1)
    return values.mean(axis=1, where=asked if values.ndim == 2 else asked[:, :, None])


def _squared(given: Predictions) -> list[Array]:
    residuals = signed_residuals(given).take(slice(None))
    mean = _mean(residuals, given.asked)
    return [
        mean**2,
        _mean(residuals**2, given.asked),
        _mean((residuals - mean[:, None]) ** 2, given.asked),
    ]


def _log(given: Predictions) -> list[Array]:
    proba, labels = given.probabilities(), given.with_labels().labels
    assert labels is not None
    check_same_family(given.targets(), "y_true", labels, "labels")
    truth = encode(given.targets()[:, 0], labels)
    if truth.max() == len(labels):
        unknown = given.targets()[truth.argmax(), 0]
        raise ValueError(
            f"y_true holds {unknown}, whose log loss is infinite: it is not in labels."
        )
    given.refuse_failures("log loss")
    logs = log_softmax(np.log(np.maximum(proba, _FLOOR, dtype=float)), axis=2)
    members = _mean(logs, given.asked)
    ensemble, rows = log_softmax(members, axis=1), np.arange(len(truth))
    divergence = np.sum(np.exp(ensemble) * (ensemble - members), axis=1)
    return [-ensemble[rows, truth], -members[rows, truth], divergence]


def _zero_one(given: Predictions) -> list[Array]:
    given = given.with_labels()
    members = _mean(right_or_wrong(given).codes, given.asked)
    answers = given.answers()
    labels = distinct_labels(answers)
    codes = encode(answers, labels)
    if given.answered is not None:
        codes[~given.answered] = len(labels)
    votes = count_votes(codes, len(labels))
    ensemble = labels[votes.argmax(axis=1)] != given.targets()[:, 0]
    ensemble |= ~votes.any(axis=1)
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
    given = check_predictions(
        y_true,
        y_pred,
        sample_weight,
        labels,
        missing=missing,
        delta=0 if loss == "squared" else None,
        as_numbers=loss == "squared",
    )
    if given.targets().shape[1] > 1:
        raise ValueError(
            "y_true must have one column: members are combined on one target."
        )
    terms = LOSSES[loss](given)
    return Decomposition(*(float(np.average(t, weights=given.weight)) for t in terms))
