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
    """The interface of `MemberOutputs`, which cannot be imported without a cycle."""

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
    """Measure how much the members disagree on each sample.

    Members tend to disagree on samples that are unlike the training data, so the result
    can rank such samples without true labels. The default measure separates that
    disagreement from the uncertainty that all members share [1]_ [2]_.

    A sample gets the same value alone and in a batch. To guarantee this, the layout of
    `y_pred` is determined from the arguments, its shape and its column names, and never
    from its values.

    Read more in the :doc:`User Guide </guide/uncertainty>`.

    Parameters
    ----------
    y_pred : MemberOutputs, AnswerLog or array-like
        The members' probabilities, logits, labels or real outputs, of shape (n_samples,
        n_members[, n_classes]). With two classes, the probability or logit of the
        second class is enough. With a result of :func:`.member_outputs`, only `measure`
        needs to be set.
    measure : str, default="mutual_information"
        What to compute. Entropies are in nats.

        - "mutual_information": "predictive_entropy" minus "member_entropy". It is high
          where the members contradict each other (epistemic uncertainty).
        - "member_entropy": the mean of the members' entropies. It is high where each
          member is unsure (aleatoric uncertainty).
        - "predictive_entropy": the entropy of the mean probabilities, or of the votes.
        - "label_disagreement": the fraction of pairs of members whose labels differ.
        - "variance": the variance of the members' real outputs.
    response : str, default="predict_proba"
        The method that produced `y_pred`: "predict_proba", "decision_function" or
        "predict". With "decision_function", it holds logits, which are converted with
        the softmax. Labels and real outputs are also recognised under the default.
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        How the probabilities or logits in `y_pred` are arranged.

        - "member_class": a column for each class of the first member, then of the
          second, and so on. Unnamed columns also require `labels`.
        - "member": one column per member.
        - "members_first": an array of shape (n_members, n_samples, n_classes).
        - "auto": each column of a two-dimensional table is a member, unless the columns
          have names like ``name__class``.
    labels : array-like of shape (n_classes,) or "open", default=None
        The classes, or "open" if the possible answers differ by sample. Strings that
        differ only in case are the same answer, unless both spellings are listed.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How to treat NaN or None in `y_pred`. "raise" raises an error. Both "skip" and
        "wrong" leave that member out for that sample.

    Returns
    -------
    values : ndarray of shape (n_samples,)
        Value of the measure for each sample. NaN where no member answered, and for
        "label_disagreement" also where only one did.

    See Also
    --------
    diversity_score : Compute one value over all samples.
    skdiversity.members.DiversityTransformer : Compute these measures in a pipeline.

    References
    ----------
    .. [1] N. Houlsby, F. Huszár, Z. Ghahramani and M. Lengyel, "Bayesian active
           learning for classification and preference learning", arXiv:1112.5745, 2011.
    .. [2] S. Depeweg, J. M. Hernández-Lobato, F. Doshi-Velez and S. Udluft,
           "Decomposition of uncertainty in Bayesian deep learning for efficient and
           risk-sensitive learning", ICML, 2018.

    Examples
    --------
    Both members are unsure about the first sample, and they contradict each other on
    the second:

    >>> from skdiversity.metrics import diversity_samples
    >>> proba = [[[0.5, 0.5], [0.5, 0.5]], [[1.0, 0.0], [0.0, 1.0]]]
    >>> diversity_samples(proba).round(3)
    array([0.   , 0.693])
    """
    check_choice("measure", measure, SAMPLE_MEASURES)
    check_choice("response", response, (*TASKS, "predict"))
    if isinstance(y_pred, _Outputs):
        return _measure_outputs(y_pred, measure)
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


def _measure_outputs(outputs: Any, measure: str) -> Array:
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "The members each have a target of their own, so their answers on a sample "
            "cannot be compared."
        )
    values = np.full(len(outputs.y_pred), np.nan)
    if np.ma.count(outputs.y_pred):
        table = outputs.table  # without the samples that no member was asked about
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
        present = np.ones(block.shape[:2], bool)
        present = present if table.answered is None else table.answered[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            values[rows] = _measure_block(block, present, table.task, measure)
    return np.maximum(values, 0) + 0.0


def _measure_block(block: Array, present: Array, task: str, measure: str) -> Array:
    share = present / present.sum(axis=1, keepdims=True)
    if measure == "variance":
        mean = (share * block).sum(axis=1, keepdims=True)
        return (share * (block - mean) ** 2).sum(axis=1)
    if task == "labels":
        return _measure_votes(block, present, measure)
    proba = as_probabilities(block, task)
    if measure == "label_disagreement":
        return _measure_votes(proba.argmax(axis=2), present, measure)
    if measure == "member_entropy":
        return (share * _entropy(proba)).sum(axis=1)
    whole = _entropy((share.astype(proba.dtype)[:, None] @ proba)[:, 0])
    if measure == "predictive_entropy":
        return whole
    return whole - (share * _entropy(proba)).sum(axis=1)


def _entropy(proba: Array) -> Array:
    logs = np.maximum(proba, np.finfo(proba.dtype).tiny)
    return -np.einsum("...k,...k", proba, np.log(logs, out=logs))


def _measure_votes(labels: Array, present: Array, measure: str) -> Array:
    rows, size = np.nonzero(present)[0], present.sum(axis=1)
    codes = encode_by_appearance(labels[present]).astype(np.int64)
    cells, votes = np.unique(codes * len(present) + rows, return_counts=True)
    rows = cells % len(present)
    if measure == "label_disagreement":
        agreeing = np.bincount(rows, votes * (votes - 1), len(present))
        return 1 - agreeing / (size * (size - 1))
    return np.bincount(rows, votes * np.log(size[rows] / votes), len(present)) / size
