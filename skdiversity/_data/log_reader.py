"""Read an `AnswerLog`, at fit and at predict."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import NoSamplesError, check_same_family, family, has_fractions
from .._utils.validation import Array, check_weights
from .answer_kinds import in_codes, truth_of_marks
from .answer_log import AnswerLog, by_item, fitted_columns, long_table
from .answers import LongTable
from .layout import Layout
from .predictions import AnswerKind, Predictions
from .spelling import Speller
from .truth import read_truth, speller_for


def read_log(
    log: AnswerLog,
    y: Any,
    sample_weight: Any,
    arguments: tuple[str, str],
    missing: str,
    labels: Array | None,
    kind: AnswerKind,
) -> LongTable:
    """Read a log with its true labels and weights. Any item may lack a label."""
    name, y_name = arguments
    truth, no_truth = read_truth(by_item(log, y, y_name), y_name, "skip", True, labels)
    weight = by_item(log, sample_weight, "sample_weight", needs_all=True)
    speller = speller_for(truth, no_truth, labels, kind == "open")
    table = replace(
        long_table(log, name, missing, speller),
        y_true=truth,
        has_truth=None if no_truth is None else ~no_truth[:, 0],
        weight=check_weights(weight, len(log.items)),
    )
    if not (table.answers.codes < len(table.vocabulary)).any():
        raise NoSamplesError(f"Every value of {name} is missing, so it has no answer.")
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
    """Whether `infer_task` would find that the log's wide table holds labels."""
    if family(log.vocabulary) != "numbers":
        return True
    parts = [part for part in (log.vocabulary, log.y_true) if part is not None]
    is_real = expect == "regression" or any(map(has_fractions, parts))
    return task == "labels" or (task is None and not is_real)


def numbers_of_log(log: LongTable) -> tuple[Array, Array | None, Array | None]:
    """Convert a numeric log to a masked wide table, its targets and its weights."""
    table = log.widen(log.vocabulary.astype(float))
    if (failed := table.failed) is not None:
        table.y_pred[failed] = np.nan
    values = np.ma.masked_array(table.y_pred, table.asked is not None and ~table.asked)
    y = None if log.y_true is None else np.ma.masked_array(log.y_true[:, 0], ~log.known)
    return values, y, log.weight


def read_log_like(
    log: AnswerLog, layout: Layout, kept: Array, labels: Array, kind: AnswerKind
) -> LongTable:
    """Read a log at predict, for the members in the mask `kept`, in fit's order.

    If all members were kept, those not seen in fit share one extra column.
    """
    table = long_table(
        log, "X", "skip", Speller.after_fit(labels, kind == "open"), labels
    )
    columns = fitted_columns(log, layout, bool(kept.all()))
    answers = replace(
        table.answers, members=columns[table.answers.members], n_members=len(kept) + 1
    )
    used = np.flatnonzero(np.append(kept, kept.all() and len(kept) in columns))
    names = np.array([*layout.names, "new members"], object)[used].tolist()
    return LongTable(answers.take_members(used), table.vocabulary, names)
