"""Build `MemberOutputs` from a table without a model, using a vote or a mean."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._data.answer_kinds import (
    numbered_within_rows,
)
from .._data.predictions import MemberScores, Predictions
from .._data.task import TASKS
from .._losses.ties import top_classes
from .._utils.arrays import distinct_labels, encode
from .._utils.validation import Array, check_limit
from ..metrics._input import as_probabilities
from ._combining_rules import ModelRule, SideBySide, both_sides, vote_or_mean
from ._outputs import MemberOutputs, check_member_weights, make_outputs, with_answers
from ._subsets import OutOfFoldRule

_MAX_VOTE_CELLS = 2 * 10**8


def outputs_of_logits(
    table: Predictions, weights: ArrayLike | None, responses: Collection[str]
) -> MemberOutputs:
    """The mean of the members' softmax, with their logits kept for a blend."""
    proba = as_probabilities(table.y_pred, "margins")
    outputs = outputs_of_table(
        replace(table, y_pred=proba, task="probabilities"), weights, responses
    )
    logits = outputs_of_table(table, weights).table.scores or {}
    scores = {**logits, **(outputs.table.scores or {})}
    return with_answers(outputs, replace(outputs.table, scores=scores))


def outputs_of_table(
    table: Predictions,
    weights: ArrayLike | None = None,
    responses: Collection[str] = ("predict_proba",),
) -> MemberOutputs:
    """Build the outputs of a table from `read_table`, deriving labels from scores.

    A vote gives its vote fractions only if "predict_proba" is among the `responses`.
    Open answers are encoded by `numbered_within_rows`.
    """
    table = table.usable_rows().with_both_classes()
    classes = None
    if table.answer_kind == "open":
        table, classes = numbered_within_rows(table)
    truth, values = table.targets(), table.y_pred
    weights = check_member_weights(weights, len(table.names))
    if truth.shape[1] > 1:
        return _separate_outputs(table)
    response = {task: name for name, task in TASKS.items()}.get(table.task, "predict")
    if response != "predict":
        classes = table.with_labels().labels
        assert classes is not None
        if table.task == "margins" and values.shape[2:] == (2,):
            values = values[:, :, 1] - values[:, :, 0]
        if (classes[:-1] > classes[1:]).any():  # scorers take classes to be sorted
            ranks = np.argsort(classes)
            classes = classes[ranks]
            values = values[..., ranks] if values.ndim == 3 else -values
        table = replace(
            table,
            y_pred=_most_probable(table, values, classes),
            task="labels",
            scores={response: MemberScores.of_all(values)},
        )
    elif table.answer_kind == "correct":
        classes = np.array([0, 1], values.dtype)
    elif table.task == "labels" and classes is None:
        answers = values if table.answered is None else values[table.answered]
        classes = np.union1d(
            distinct_labels(truth), distinct_labels(answers if answers.size else values)
        )
        check_limit(
            "The number of samples times the number of distinct labels",
            len(truth) * len(classes),
            _MAX_VOTE_CELLS,
            'If the possible answers differ by sample, pass labels="open". If they are '
            "measurements, pass delta.",
        )
    rule = vote_or_mean(values, classes, weights, response, table.answered)
    rules = dict.fromkeys(["predict", response, *responses], rule)
    joined = OutOfFoldRule.of_one_model(rules, classes, len(weights))
    return make_outputs(table, classes, ModelRule(joined, is_own=True))


def _most_probable(table: Predictions, scores: Array, classes: Array) -> Array:
    """Each member's label. A tie counts as wrong, so class order does not matter."""
    truth = encode(table.targets()[:, 0], classes)[:, None]
    others = np.arange(len(classes)) != truth
    codes = np.empty(scores.shape[1::-1], dtype=truth.dtype)
    for member, column in enumerate(codes):
        top = top_classes(both_sides(scores[:, member]), tolerance=0)
        column[:] = (top * (1 + others.view(np.uint8))).argmax(axis=1)
    return classes[codes].T


def _separate_outputs(table: Predictions) -> MemberOutputs:
    if table.y_pred.ndim == 3:
        raise ValueError(
            "Where each member has its own target, y_pred must have shape (n_samples, "
            f"n_members), got {table.y_pred.shape}. Pass each output's label, or its "
            "probability of 1."
        )
    truth, labels, classes = table.targets(), table.y_pred, None
    if table.task == "bits":
        classes = np.array([0, 1])
        labels = np.where(np.abs(truth - labels) < 0.5, truth, 1 - truth).astype(int)
    elif table.task == "labels":
        classes = np.union1d(distinct_labels(truth), distinct_labels(labels))
    return make_outputs(table, classes, ModelRule(SideBySide(labels), is_own=True))
