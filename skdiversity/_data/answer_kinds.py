"""Answers that are not classes: open-ended answers, and right-or-wrong marks."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import distinct_labels, encode
from .._utils.validation import Array, abbreviate
from .answers import LongTable, SparseAnswers
from .predictions import AnswerKind, Predictions
from .probabilities import are_bits


def read_kind(labels: Any) -> tuple[AnswerKind, Any]:
    """The kind of answer that `labels` names, and the classes that it lists."""
    if not isinstance(labels, str):
        return "classes", labels
    if labels not in ("open", "correct"):
        raise ValueError(
            f'labels must list the classes, or be "open" or "correct"; got {labels!r}.'
        )
    return "open" if labels == "open" else "correct", None


def check_kind(
    kind: AnswerKind, task: str | None, expect: str | None, layout: str
) -> None:
    if task not in (None, "labels") or expect == "regression" or layout != "auto":
        raise ValueError(
            f'With labels="{kind}" an answer is only right or wrong, so it cannot be '
            "combined with probabilities, layout, delta or a regression score. Leave "
            "those out."
        )


def truth_of_marks(marks: Array, y: Array | None, n_rows: int, name: str) -> Array:
    """The truth under ``labels="correct"``, which is 1 in every row."""
    if not are_bits(marks):
        raise ValueError(
            f'With labels="correct", {name} must hold 1 or True for right, and 0 or '
            f"False for wrong; it has {abbreviate(distinct_labels(marks))}."
        )
    if y is not None and not (are_bits(y) and y.all()):
        raise ValueError(
            f'With labels="correct", {name} already says which answers are right. Pass '
            "None as the true labels."
        )
    return np.ones((n_rows, 1), np.int8)


def refuse_unstated_marks(table: Predictions) -> None:
    """Refuse a constant y with 0/1 answers, which may be right-or-wrong marks."""
    y = table.y_true
    if table.answer_kind != "classes" or table.task != "labels" or y is None:
        return
    y = y if table.has_truth is None else y[table.has_truth]
    is_constant = len(y) > 50 and are_bits(y) and y.min() == y.max()
    if (
        is_constant
        and table.labels is None
        and table.vocabulary is None
        and are_bits(table.y_pred)
    ):
        raise ValueError(
            "y_true is constant, and the answers are 0 or 1. If they mark right and "
            'wrong, pass labels="correct" and None as y_true; if they are classes, '
            "pass labels=[0, 1]."
        )


def in_codes(table: LongTable, labels: Array | None) -> Predictions:
    """The wide table, with small integers for the answers, the truth and `labels`."""
    parts = [table.vocabulary, table.y_true, labels]
    distinct = [distinct_labels(part) for part in parts if part is not None]
    vocabulary = distinct_labels(np.concatenate(distinct))
    values, y_true, labels = (
        None if part is None else encode(part, vocabulary) for part in parts
    )
    return replace(
        table.widen(values), y_true=y_true, labels=labels, vocabulary=vocabulary
    )


def open_in_codes(table: Predictions, y_name: str) -> Predictions:
    """Encode open answers as integers, so that numbers are not read as regression."""
    if table.y_true is not None and table.y_true.shape[1] > 1:
        raise ValueError(f'With labels="open", {y_name} must be one column.')
    coded = in_codes(LongTable.of(table), None)
    return replace(
        table, y_true=coded.y_true, y_pred=coded.y_pred, vocabulary=coded.vocabulary
    )


def numbered_within_rows(table: Predictions) -> tuple[Predictions, Array]:
    """Encode open answers as a few classes; the last class is always the truth.

    Equal answers in a row stay equal. A tie goes to the first class, so it is never
    correct by chance.
    """
    answers = SparseAnswers.of(table.y_pred, table.answered)
    is_wrong = answers.codes != table.targets()[answers.rows, 0]
    wrong, size = answers.where(is_wrong), int(answers.codes.max(initial=0)) + 1
    keys = wrong.rows.astype(np.int64) * size
    distinct, position = np.unique(keys + wrong.codes, return_inverse=True)
    ranks = position - np.searchsorted(distinct, keys)
    last = int(ranks.max(initial=0)) + 1
    classes = np.arange(last + 1, dtype=np.min_scalar_type(last + 1))
    codes = np.full(len(is_wrong), last, classes.dtype)
    codes[is_wrong] = ranks
    numbered = replace(
        table,
        y_true=np.full((answers.n_rows, 1), last, classes.dtype),
        y_pred=answers.spread(codes, 0, classes.dtype),
        vocabulary=None,
    )
    return numbered, classes
