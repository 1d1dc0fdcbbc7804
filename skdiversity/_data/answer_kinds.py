"""Answers that are no classes: open ones, and marks of right and wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import distinct_labels, encode, family, spread_rows
from .._utils.validation import Array, abbreviate, warn
from .answers import Answers, LongTable
from .label_checks import plain_spelling
from .predictions import AnswerKind, Misreading, Predictions
from .probabilities import are_bits

# Answers look open if there are so many distinct ones, and this share of all answers
# occurs for one item only.
MANY_LABELS, _SHARE_OF_ONE_ITEM = 50, 0.05
_MOST_ROWS = 2000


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
            f'With labels="{kind}" an answer is only right or wrong, so it does not go '
            "with probabilities, a layout, a delta or a regression. Leave those out."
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
            f'With labels="correct", {name} already says who is right. Pass None as '
            "the truth."
        )
    return np.ones((n_rows, 1), np.int8)


def looks_like_marks(table: Predictions) -> bool:
    """Whether a constant truth and answers of 0 and 1 call for ``labels="correct"``."""
    y = table.y_true
    if table.answer_kind != "classes" or table.vocabulary is not None or y is None:
        return False
    is_constant = table.task == "labels" and are_bits(y) and y.min() == y.max()
    return bool(is_constant and are_bits(table.y_pred))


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
    """A wide table of open answers `in_codes`, so that numbers are no regression."""
    if table.y_true is not None and table.y_true.shape[1] > 1:
        raise ValueError(f'With labels="open", {y_name} must be one column.')
    coded = in_codes(LongTable.of(table), None)
    return replace(
        table, y_true=coded.y_true, y_pred=coded.y_pred, vocabulary=coded.vocabulary
    )


def numbered_within_rows(table: Predictions) -> tuple[Predictions, Array]:
    """Open answers as a few classes, of which the last is the truth in every row.

    Equal answers in a row stay equal. A tie goes to the first class, so it is never
    right by luck.
    """
    answers = Answers.of(table.y_pred, table.answered)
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


def check_classes_are_shared(table: LongTable, name: str) -> set[Misreading]:
    """Warn where the answers differ by item, and were not declared open."""
    answers, size = table.answers, len(table.vocabulary)
    if size <= MANY_LABELS:
        return set()
    some_row = np.zeros(size, answers.rows.dtype)
    some_row[answers.codes] = answers.rows
    recurs = np.zeros(size, bool)
    recurs[answers.codes[answers.rows != some_row[answers.codes]]] = True
    if (share := 1 - recurs[answers.codes].mean()) < _SHARE_OF_ONE_ITEM:
        return set()
    warn(
        f"{name} has {size:,} distinct answers, which are read as classes, and "
        f"{share:.0%} of its answers occur for one item only. If the possible answers "
        'differ by item, pass labels="open"; if they are classes, list them in labels.'
    )
    return {"open answers"}


def check_open_answers(table: Predictions, name: str, y_name: str) -> set[Misreading]:
    """Warn where open answers would agree much more often if they were tidied."""
    most = min(max(50, 2**16 // len(table.names)), _MOST_ROWS)
    some = LongTable.of(table.take(spread_rows(len(table.y_pred), most)))
    row, texts = some.answers.rows, some.vocabulary[some.answers.codes]
    if not len(row):
        return set()
    if some.y_true is not None and (labelled := some.known[row]).any():
        truths = some.y_true[row[labelled], 0]
        if len(set(row[labelled])) >= 10 and not (texts[labelled] == truths).any():
            warn(
                f"No answer in {name} equals its truth in {y_name}. One is "
                f"{texts[labelled].item(0)!r}, where the truth is {truths.item(0)!r}. "
                "Write both in the same way."
            )
            return {"other labels"}
        row = np.concatenate([row, np.flatnonzero(some.known)])
        texts = np.concatenate([texts, some.y_true[some.known, 0]])
    if family(texts) != "strings":
        return set()
    spellings: dict[tuple[int, str], set[str]] = {}
    for item, text in zip(row.tolist(), texts.tolist()):
        spellings.setdefault((item, plain_spelling(text)), set()).add(text)
    alike = [sorted(each) for each in spellings.values() if len(each) > 1]
    if len(alike) < max(3, 0.02 * some.answers.n_rows):
        return set()
    warn(
        "Open answers are compared for equality, and these differ only in spelling: "
        f"{abbreviate(alike, 3)}. Mind case, spaces and how numbers are written."
    )
    return {"other labels"}
