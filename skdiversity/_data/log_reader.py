"""The part of the reader that takes an `AnswerLog`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import check_same_family, family, has_fractions
from .._utils.validation import Array, abbreviate, check_weights, warn
from .answer_kinds import in_codes, truth_of_marks
from .answer_log import AnswerLog, by_item, long_table
from .answers import LongTable
from .layout import Layout
from .names import spelling
from .predictions import AnswerKind, Predictions
from .truth import read_truth


def read_log(
    log: AnswerLog,
    y: Any,
    sample_weight: Any,
    arguments: tuple[str, str],
    missing: str,
    labels: Array | None,
) -> LongTable:
    """A log with its truth and weights. Any item may lack a truth."""
    name, y_name = arguments
    truth, no_truth = read_truth(by_item(log, y, y_name), y_name, "skip", True, labels)
    weight = by_item(log, sample_weight, "sample_weight", needs_all=True)
    table = replace(
        long_table(log, name, missing, truth if labels is None else labels),
        y_true=truth,
        has_truth=None if no_truth is None else ~no_truth[:, 0],
        weight=check_weights(weight, len(log.items)),
    )
    for part, part_name in ((truth, y_name), (labels, "labels")):
        if part is not None:
            check_same_family(part, part_name, table.vocabulary, name)
    return table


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


def read_log_like(
    log: AnswerLog, layout: Layout, kept: Array, labels: Array | None
) -> LongTable:
    """The answers of the `kept` members, by a mask, in the columns that fit gave them.

    If all were kept, the members that fit never saw share one more column.
    """
    table = long_table(log, "X", "skip", labels)
    ids = log.members.tolist()
    fitted = [(layout.keys or range(len(kept)))[i] for i in np.flatnonzero(kept)]
    size = len(fitted)
    # A CSV file's header spells numbers as text.
    if isinstance(ids[0], str) != isinstance(fitted[0], str):
        ids, fitted = list(map(spelling, ids)), list(map(spelling, fitted))
    places = {key: j for j, key in enumerate(fitted)}
    columns = np.array([places.get(key, size) for key in ids], np.int32)
    if (columns == size).all():
        effect = "each counts as an average one" if kept.all() else "none casts a vote"
        message = (
            f"X has the members {abbreviate(map(repr, ids), 4)}, and fit kept "
            f"{abbreviate(map(repr, fitted), 4)}. They share none, so {effect}. Give "
            "them the ids of fit."
        )
        if not kept.all():
            raise ValueError(message)
        warn(message)
    names = [layout.names[member] for member in np.flatnonzero(kept)]
    answers = replace(table.answers, members=columns[table.answers.members])
    if kept.all() and (columns == size).any():
        names.append("new members")
    else:
        answers = answers.where(answers.members < size)
    return LongTable(replace(answers, n_members=len(names)), table.vocabulary, names)
