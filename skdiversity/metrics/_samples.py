"""How far the members disagree on each sample."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.answer_log import AnswerLog
from .._data.predictions import Predictions
from .._data.probabilities import are_unit_outputs
from .._data.reader import read_table
from .._data.task import TASKS
from .._utils.arrays import encode_by_appearance, row_blocks
from .._utils.validation import Array, check_choice
from ._input import as_probabilities

SAMPLE_MEASURES: tuple[str, ...] = (
    "mutual_information",
    "member_entropy",
    "predictive_entropy",
    "label_disagreement",
    "variance",
)


def diversity_samples(
    y_pred: Any,
    *,
    measure: str = "mutual_information",
    response: str = "predict_proba",
    layout: str = "auto",
    labels: ArrayLike | str | None = None,
    missing: str = "raise",
) -> Array:
    """The members' disagreement on each sample. It needs no true labels.

    Parameters
    ----------
    y_pred : array-like of shape (n_samples, n_members[, n_classes]) or AnswerLog
        The members' probabilities, logits, labels or numbers. Of two classes, the
        second's probability or logit will do.
    measure : str, default="mutual_information"
        Entropies are in nats.

        - "mutual_information": "predictive_entropy" less "member_entropy". It is what
          the members disagree on (epistemic uncertainty).
        - "member_entropy": the mean of the members' entropies (aleatoric uncertainty).
        - "predictive_entropy": the entropy of the mean probabilities, or of the votes.
        - "label_disagreement": the share of pairs of members whose labels differ.
        - "variance": the variance of the members' numbers.
    response : str, default="predict_proba"
        "decision_function" is for logits, which go through the softmax. A table of
        labels or numbers is recognised by default, or with "predict".
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        As in :class:`.ProbabilityBlender`.
    labels : array-like of shape (n_classes,) or "open", default=None
        The classes of flat columns of scores; "open" for answers that differ by item.
    missing : {"raise", "skip", "wrong"}, default="raise"
        Unless it is "raise", a member with NaN or None is left out of that sample.

    Returns
    -------
    values : ndarray of shape (n_samples,)
        NaN where nobody answered, and for "label_disagreement" where only one did.

    Examples
    --------
    Both members are unsure of the first sample, and contradict each other on the
    second.

    >>> from skdiversity.metrics import diversity_samples
    >>> proba = [[[0.5, 0.5], [0.5, 0.5]], [[1.0, 0.0], [0.0, 1.0]]]
    >>> diversity_samples(proba).round(3)
    array([0.   , 0.693])
    """
    check_choice("measure", measure, SAMPLE_MEASURES)
    check_choice("response", response, (*TASKS, "predict"))
    task = "margins" if response == "decision_function" else None
    table = read_table(
        y_pred,
        task="regression" if measure == "variance" and task is None else task,
        layout=layout,
        labels=labels,
        missing=missing,
        as_codes=isinstance(y_pred, AnswerLog) and measure != "variance",
    )
    is_flat = table.task == "regression" and are_unit_outputs(None, table.y_pred)
    if table.task == "margins" and task is None:
        table.probabilities()  # it says how to pass logits
    elif is_flat and measure != "variance" and response == "predict_proba":
        if np.allclose(table.y_pred.sum(axis=1), 1):
            raise ValueError(
                "Each row of y_pred sums to 1, as one model's probabilities do. Pass "
                "those of each member: member_outputs(model, X, "
                "response='predict_proba').y_pred."
            )
        table = replace(table, task="probabilities", y_pred=table.y_pred.clip(0, 1))
    elif table.task == "regression" and measure != "variance":
        raise ValueError(
            "The members give numbers. Pass measure='variance', or for logits "
            "response='decision_function'."
        )
    return on_samples(table, measure)


def on_samples(table: Predictions, measure: str) -> Array:
    """`diversity_samples` of a table that has been read."""
    if table.task in TASKS.values():
        held, suitable = "scores of classes", SAMPLE_MEASURES[:4]
    elif table.task == "labels":
        held, suitable = "labels", SAMPLE_MEASURES[2:4]
    else:
        held, suitable = "numbers", SAMPLE_MEASURES[4:]
    if measure not in suitable:
        raise ValueError(
            f"The members give {held}, so the measure cannot be {measure!r}. Choose "
            f"from {list(suitable)}."
        )
    values = np.empty(len(table.y_pred))
    for rows in row_blocks(len(values), table.y_pred[0].size):
        block = table.y_pred[rows]
        there = np.ones(block.shape[:2], bool)
        there = there if table.answered is None else table.answered[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            values[rows] = _of_block(block, there, table.task, measure)
    return np.maximum(values, 0) + 0.0


def _of_block(block: Array, there: Array, task: str, measure: str) -> Array:
    share = there / there.sum(axis=1, keepdims=True)
    if measure == "variance":
        mean = (share * block).sum(axis=1, keepdims=True)
        return (share * (block - mean) ** 2).sum(axis=1)
    if task == "labels":
        return _of_votes(block, there, measure)
    proba = as_probabilities(block, task)
    if measure == "label_disagreement":
        return _of_votes(proba.argmax(axis=2), there, measure)
    if measure == "member_entropy":
        return (share * _entropy(proba)).sum(axis=1)
    whole = _entropy((share.astype(proba.dtype)[:, None] @ proba)[:, 0])
    if measure == "predictive_entropy":
        return whole
    return whole - (share * _entropy(proba)).sum(axis=1)


def _entropy(proba: Array) -> Array:
    logs = np.maximum(proba, np.finfo(proba.dtype).tiny)
    return -np.einsum("...k,...k", proba, np.log(logs, out=logs))


def _of_votes(labels: Array, there: Array, measure: str) -> Array:
    rows, size = np.nonzero(there)[0], there.sum(axis=1)
    codes = encode_by_appearance(labels[there]).astype(np.int64)
    cells, votes = np.unique(codes * len(there) + rows, return_counts=True)
    rows = cells % len(there)
    if measure == "label_disagreement":
        agreeing = np.bincount(rows, votes * (votes - 1), len(there))
        return 1 - agreeing / (size * (size - 1))
    return np.bincount(rows, votes * np.log(size[rows] / votes), len(there)) / size
