"""Read a table for a per-row result, when there was no fit to fix its layout.

The layout follows from the arguments, the shape and the column names, and never from
other rows. A row is therefore read in the same way alone and in a batch. A mistake that
only shows over many rows raises an error, and never changes how the table is read.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import as_array, column_names, family, gather, has_fractions
from .._utils.frames import column_keys, is_dict
from .._utils.validation import Array, check_choice
from .answer_kinds import check_kind, read_kind
from .answer_log import AnswerLog, long_table
from .containers import MISSING, Cells, has_sparse_gaps, lacks_zero, read_sparse
from .file_checks import check_frame, check_names
from .names import Keys, align_classes
from .predictions import Predictions
from .probabilities import are_unit_outputs, check_probabilities, finite_logits
from .reader import check_members, check_shapes, check_values, has_members_first
from .refusals import check_no_marker, marker_bound
from .row_labels import matched
from .score_columns import LAYOUTS, check_one_column_each, stated_columns
from .spelling import Speller
from .task import TASKS

#: Fewer rows than this may look like a mistake by chance.
_ENOUGH_ROWS = 10


def read_rows(
    table: Any, name: str, task: str | None, layout: str, labels: Any, missing: str
) -> Predictions:
    """Read a table without a truth. The arguments are those of `read_table`.

    With no `task`, it holds labels or probabilities. A row of only 0 and 1 may be read
    as either, so the caller's result must be the same for both.
    """
    check_choice("missing", missing, MISSING)
    check_choice("layout", layout, LAYOUTS)
    kind, labels = read_kind(labels)
    labels = None if labels is None else as_array(labels, "labels")
    if kind != "classes":
        check_kind(kind, None if task == "probabilities" else task, None, layout)
        task = "labels"
    speller = Speller(labels, kind == "open", True, may_lack_classes=labels is None)
    keys, is_log = column_keys(table), isinstance(table, AnswerLog)
    if is_log:
        table, is_text = _widen(table, name, missing, speller)
        task, layout = "labels" if is_text else task, "member"
    else:
        if sparse.issparse(table) and task in (None, "labels") and lacks_zero(labels):
            table, task = read_sparse(table, name, True), "labels"
        table = _gather(table, name, keys, task, layout, labels)
    cells = Cells.of(
        table, name, missing, keys, speller=speller, finite=task != "margins"
    )
    names, columns = None, np.arange(table.shape[1])
    # If every answer is missing, the dtype says nothing about the task.
    may_be_scores = family(cells.values) == "numbers" and not (is_log or cells.is_empty)
    if may_be_scores and task not in ("labels", "regression"):
        names, columns = stated_columns(cells, keys, labels, layout, task, name)
    if names is None and keys is not None and columns.ndim == 1:
        names = list(map(str, keys))
    names = names or column_names(None, len(columns))
    answers, asked, answered = cells.grouped(columns).answers(missing)
    task = _task_of(answers, task) if kind == "classes" else "labels"
    has_many_rows = len(answers) >= _ENOUGH_ROWS
    check_values(answers, task, name, kind)
    if task == "probabilities":
        if has_many_rows and layout == "auto" and answers.ndim == 2:
            check_one_column_each(cells, name)
        answers = check_probabilities(answers, answered, names, name)
    elif task == "margins":
        answers = finite_logits(answers, names, name)
    read = Predictions(None, answers, None, names, None, task, asked, answered)
    if task == "regression" and has_many_rows:
        check_no_marker(read, marker_bound(answers, None), name)
    return read


def _task_of(answers: Array, task: str | None) -> str:
    """The `task` that was asked for, unless the answers cannot be of that kind."""
    if family(answers) != "numbers":
        return "labels"
    if task in ("margins", "regression"):
        return task
    if answers.ndim == 3 or (task != "labels" and are_unit_outputs(None, answers)):
        return "probabilities"
    return "regression" if has_fractions(answers) else "labels"


def _widen(
    log: AnswerLog, name: str, missing: str, speller: Speller
) -> tuple[Array, bool]:
    """A log as a masked table, and whether it has codes in place of text."""
    table = long_table(log, name, missing, speller).without_failures()
    answers, is_text = table.answers, family(table.vocabulary) != "numbers"
    values = answers.codes if is_text else table.vocabulary[answers.codes]
    wide = answers.spread(values, 0, values.dtype)
    return np.ma.masked_array(wide, answers.spread(False, True, bool)), is_text


def _gather(
    table: Any,
    name: str,
    keys: Keys | None,
    task: str | None,
    layout: str,
    labels: Array | None,
) -> Array:
    """Any other container as a checked array, with the rows on its first axis."""
    (table,) = matched(**{name: table})
    if is_dict(table) and any(map(column_keys, table.values())):
        table, _ = align_classes(table, name, labels)
    if sparse.issparse(table):
        is_unclear = labels is None and task not in TASKS.values()
        if is_unclear and table.shape[0] >= _ENOUGH_ROWS:
            # Raises if the zeros are ambiguous.
            has_sparse_gaps(table, name, None, None)
        table = read_sparse(table, name, False)
    values = gather(table, name)
    if (
        keys is None
        and layout != "auto"
        and has_members_first(values, None, layout, name)
    ):
        values = values.swapaxes(0, 1)
    if task == "margins" and values.shape[2:] == (1,):
        values = values[:, :, 0]  # a network's one output
    check_shapes(values, None, (name, "y"))
    check_names(keys, name)
    check_members(values.shape[1], values.shape, None)
    if len(values) >= _ENOUGH_ROWS:
        check_frame(values, keys, None, name, labels)
    return values
