"""The part of the reader that takes an `AnswerLog`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import check_same_family, family, has_fractions
from .._utils.validation import Array, abbreviate, check_weights, warn
from .answer_kinds import check_open_answers, in_codes, truth_of_marks
from .answer_log import AnswerLog, by_item, long_table
from .answers import LongTable
from .label_checks import check_answers
from .layout import Layout
from .names import spelling
from .predictions import AnswerKind, Misreading, Predictions
from .truth import read_truth


def read_log(
    log: AnswerLog,
    y: Any,
    sample_weight: Any,
    arguments: tuple[str, str],
    missing: str,
) -> LongTable:
    """A log with its truth and weights. Any item may lack a truth."""
    name, y_name = arguments
    truth, no_truth = read_truth(by_item(log, y, y_name), y_name, "skip", True)
    weight = by_item(log, sample_weight, "sample_weight", needs_all=True)
    return replace(
        long_table(log, name, missing),
        y_true=truth,
        has_truth=None if no_truth is None else ~no_truth[:, 0],
        weight=check_weights(weight, len(log.items)),
    )


def check_log(
    table: LongTable,
    kind: AnswerKind,
    labels: Array | None,
    arguments: tuple[str, str],
    for_estimator: bool,
) -> set[Misreading]:
    """The checks that a wide table of labels gets, on a part of the log."""
    name, y_name = arguments
    for part, part_name in ((table.y_true, y_name), (labels, "labels")):
        if part is not None:
            check_same_family(part, part_name, table.vocabulary, name)
    if kind == "correct":
        return set()
    sample = replace(table.sample(), labels=labels)
    if kind == "open":
        return check_open_answers(sample, name, y_name)
    return check_answers(sample, table.truths, arguments, for_estimator)


def widen_log(
    table: LongTable, kind: AnswerKind, labels: Array | None, as_codes: bool
) -> Predictions:
    """The wide table of a log of labels, in as few bytes as its values allow."""
    values = table.vocabulary
    if kind == "correct":
        y = truth_of_marks(values, table.y_true, table.answers.n_rows, "y_pred")
        return replace(table, y_true=y, has_truth=None).widen(values.astype(np.int8))
    is_text = family(values) != "numbers"
    if kind == "open" or (as_codes and is_text):
        return in_codes(table, labels)
    if is_text:
        values = values.astype(object)
    elif as_codes and values.dtype.kind != "b" and -128 < values[0] <= values[-1] < 128:
        values = values.astype(np.int8)
    return replace(table.widen(values), labels=labels)


def holds_labels(log: LongTable, task: str | None, expect: str | None) -> bool:
    """Whether `infer_task` would say so of the wide table."""
    if family(log.vocabulary) != "numbers":
        return True
    parts = [part for part in (log.vocabulary, log.y_true) if part is not None]
    is_real = expect == "regression" or any(map(has_fractions, parts))
    return task == "labels" or (task is None and not is_real)


def numbers_of_log(log: LongTable) -> tuple[Array, Array | None, Array | None]:
    """The table, the truth and the weights, as a user would have passed them."""
    table = log.widen(log.vocabulary.astype(float))
    if (failed := table.failed) is not None:
        table.y_pred[failed] = np.nan
    values = np.ma.masked_array(table.y_pred, table.asked is not None and ~table.asked)
    y = None if log.y_true is None else np.ma.masked_array(log.y_true[:, 0], ~log.known)
    return values, y, log.weight


def read_log_like(log: AnswerLog, layout: Layout, kept: Array) -> LongTable:
    """The answers of the `kept` members, by a mask, in the columns that fit gave them.

    If all were kept, the members that fit never saw share one more column.
    """
    table = long_table(log, "X", "skip")
    ids = log.members.tolist()
    fitted = layout.keys or range(len(layout.names))
    places = {spelling(fitted[i]): j for j, i in enumerate(np.flatnonzero(kept))}
    size = int(kept.sum())
    columns = np.array([places.get(spelling(key), size) for key in ids], np.int32)
    if (columns == size).all():
        effect = "counts as an average one" if kept.all() else "casts a vote"
        warn(
            f"X has the members {abbreviate(map(repr, ids), 4)}, and fit kept "
            f"{abbreviate(map(repr, places), 4)}. They share none, so "
            f"{'each' if kept.all() else 'none'} {effect}. Give them the ids of fit."
        )
    names = [layout.names[member] for member in np.flatnonzero(kept)]
    answers = replace(table.answers, members=columns[table.answers.members])
    if kept.all() and (columns == size).any():
        names.append("new members")
    else:
        answers = answers.where(answers.members < size)
    return LongTable(replace(answers, n_members=len(names)), table.vocabulary, names)
