"""How far the members disagree on each sample."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .._data.predictions import Predictions
from .._data.row_reader import read_rows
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


@runtime_checkable
class _Outputs(Protocol):
    """A `MemberOutputs`, whose package imports this one."""

    y_pred: Array

    def combine(self) -> Array: ...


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

    A sample gets the same value alone and among others. So the arguments, the shape and
    the columns' names say how `y_pred` is read, and its values do not.

    Parameters
    ----------
    y_pred : MemberOutputs, AnswerLog or array-like
        The result of :func:`.member_outputs`, which needs only `measure` beside it. Or
        the members' probabilities, logits, labels or numbers, of shape (n_samples,
        n_members[, n_classes]). Of two classes, the second's probability or logit will
        do.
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
        As in :class:`.ProbabilityBlender`, but "auto" does not look at the values. It
        takes each column of a flat table for a member, unless the columns have names
        like ``name__class``. Pass "member_class" and `labels` for unnamed columns of
        each member's classes.
    labels : array-like of shape (n_classes,) or "open", default=None
        The classes, or "open" for answers that differ by item. Text that differs only
        in case is the same answer, unless both spellings are listed.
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
    if isinstance(y_pred, _Outputs):
        return _of_outputs(y_pred, measure)
    task: str | None = None  # labels or probabilities, for the measures that take both
    if response == "decision_function":
        task = "margins"
    elif measure == "variance":
        task = "regression"
    elif response == "predict":
        task = "labels"
    elif measure in SAMPLE_MEASURES[:2]:
        task = "probabilities"
    table = read_rows(y_pred, "y_pred", task, layout, labels, missing)
    if table.answered is not None and not table.answered.any():
        return np.full(len(table.y_pred), np.nan)
    return on_samples(table, measure)


def _of_outputs(outputs: Any, measure: str) -> Array:
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "The members each have a target of their own, so their answers on a sample "
            "cannot be compared."
        )
    values = np.full(len(outputs.y_pred), np.nan)
    if np.ma.count(outputs.y_pred):
        table = outputs.table  # which lacks the samples that no member was asked about
        values[... if table.rows is None else table.rows] = on_samples(table, measure)
    return values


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
            + " For logits, pass response='decision_function'."
            * (held == "numbers")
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
