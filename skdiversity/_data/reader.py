"""Read a table of answers, at fit and at predict.

In both cases rows are matched by index label, the container is converted to an array,
and its columns are assigned to members. `read_table` decides from all rows how to read
them, and refuses input that was probably meant differently. `read_like` reuses those
decisions, so it reads a row in the same way alone and in a batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import (
    NoSamplesError,
    as_array,
    check_same_family,
    column_names,
    distinct_labels,
    encode,
    family,
    gather,
    has_fractions,
)
from .._utils.fitting import find_classes
from .._utils.frames import category_order, column_keys, is_dict, take_columns
from .._utils.validation import Array, abbreviate, check_choice, check_weights, warn
from .answer_kinds import check_kind, open_in_codes, read_kind, truth_of_marks
from .answer_log import AnswerLog, as_columns, by_item
from .answers import LongTable
from .containers import MISSING, Cells, has_sparse_gaps, lacks_zero, read_sparse
from .file_checks import check_frame, check_names
from .layout import Layout
from .log_reader import holds_labels, numbers_of_log, read_log, widen_log
from .names import Keys, align_classes, are_default
from .predictions import AnswerKind, Predictions
from .probabilities import are_unit_outputs, check_probabilities, finite_logits
from .refusals import (
    check_class_order,
    check_labels,
    check_no_marker,
    check_open_answers,
    check_truth_is_not_masked,
    marker_bound,
    warn_of_new_labels,
)
from .row_labels import matched
from .score_columns import LAYOUTS, columns_of_scores, detect_class_columns
from .spelling import Speller, check_one_spelling, numbers_as_text
from .task import TASKS, infer_task, two_classes
from .truth import read_groups, read_truth, speller_for


def read_table(
    table: Any,
    y: Any = None,
    *,
    task: str | None = None,
    expect: str | None = None,
    layout: str = "auto",
    labels: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    missing: str = "raise",
    for_estimator: bool = False,
    as_codes: bool = False,
) -> Predictions:
    """Read and check a table, with all its rows; `usable_rows` drops the empty ones.

    Parameters
    ----------
    table, y : object
        The answers in any container, and the truth, which may have gaps.
    task : str, default=None
        What the table holds, as in `Predictions.task`. By default it is inferred.
    expect : {"regression", "classification", "labels"}, default=None
        The task that `scoring` or `delta` suggests, to guide inference. With "labels",
        the caller itself refuses a regression.
    layout, labels : as in `ProbabilityBlender`
        `labels` may also be "open" or "correct"; see `Predictions.answer_kind`.
    as_codes : bool, default=False
        Whether the labels of an `AnswerLog` may become small integers, which saves most
        of the time and memory; see `Predictions.vocabulary`.
    for_estimator : bool, default=False
        If True, messages say X and y, y must be one column, and one member is enough.
    """
    check_choice("missing", missing, MISSING)
    check_choice("layout", layout, LAYOUTS)
    name, y_name = arguments = ("X", "y") if for_estimator else ("y_pred", "y_true")
    kind, labels = read_kind(labels)
    labels = listed = None if labels is None else as_array(labels, "labels")
    if kind != "classes":
        check_kind(kind, task, expect, layout)
        task = "labels"
    if isinstance(table, AnswerLog) and not (for_estimator and task != "regression"):
        log = read_log(table, y, sample_weight, arguments, missing, listed, kind)
        groups = by_item(table, groups, "groups", needs_all=True)
        if kind != "classes" or holds_labels(log, task, expect):
            return _table_of_log(log, table, kind, listed, names, groups, as_codes)
        table, y, sample_weight = numbers_of_log(log)
        table = dict(zip(log.layout.keys, table.T))  # type: ignore[union-attr, arg-type]
        missing = "skip" if missing == "raise" else missing
    beside = {y_name: y, "sample_weight": sample_weight, "groups": groups}
    table, y, sample_weight, groups = matched(**{name: table}, **beside)
    keys = column_keys(table)
    values = table if is_dict(table) or sparse.issparse(table) else gather(table, name)
    truth, no_truth = read_truth(y, y_name, missing, for_estimator, listed)
    known = truth if truth is None or no_truth is None else truth[~no_truth][:, None]

    @cache
    def classes() -> Array | None:
        if listed is not None or known is None or has_fractions(known):
            return listed
        return distinct_labels(known)

    class_keys: tuple[Keys, ...] = ()
    if is_dict(table) and any(map(column_keys, table.values())):
        values, class_keys = align_classes(table, name, classes())
    sparse_gaps = False
    if sparse.issparse(table) and task not in TASKS.values():
        sparse_gaps = has_sparse_gaps(table, name, known, labels)
        values = read_sparse(table, name, sparse_gaps)
    values = gather(values, name)
    members_first = layout == "members_first"  # kept for arrays at predict
    if keys is None and (
        members_first := has_members_first(values, truth, layout, name)
    ):
        values = values.swapaxes(0, 1)
    if task == "margins" and values.shape[2:] == (1,) and not for_estimator:
        values, layout = values[:, :, 0], "auto"  # a network's one output
    if values.ndim == 2 and truth is not None and len(truth) != len(values):
        check_frame(values, keys, None, name)  # may raise a more specific error
    check_shapes(values, truth, arguments)
    stated = np.arange(2) if kind == "correct" else listed
    check_frame(values, keys, truth, name, None if task in TASKS.values() else stated)
    cells = Cells.of(
        values,
        name,
        missing,
        keys,
        for_blend=for_estimator and task != "labels",
        speller=speller_for(known, no_truth, listed, kind == "open"),
        finite=task != "margins",
    )
    if cells.is_empty:
        raise NoSamplesError(f"Every value of {name} is missing, so it has no answer.")

    layout = "auto" if values.ndim == 3 else layout
    if task is None and layout != "auto":
        task = "probabilities" if are_unit_outputs(None, cells.values) else None
    check_values(cells.values, task, name, kind)
    if kind == "correct":
        truth, no_truth = truth_of_marks(cells.values, truth, len(values), name), None
        cells = replace(cells, values=cells.values.astype(np.int8))
    has_one_target = truth is None or truth.shape[1] == 1
    member_names, columns = None, np.arange(values.shape[1])
    if task in TASKS.values() or layout != "auto":
        given = classes()
        if given is None and known is None and layout == "auto":
            given = np.arange(values.shape[2] if values.ndim == 3 else 2)
        labels = _classes_of_scores(known, given, labels, y_name)
        member_names, columns = columns_of_scores(
            cells, keys, labels, layout, task or "margins", name
        )
    elif task is None and has_one_target and expect != "regression":
        is_flat = values.ndim == 2 and family(cells.values) == "numbers"
        if is_flat and (known is None or not has_fractions(known)):
            detected = detect_class_columns(cells, keys, classes, name)
            member_names, columns = detected or (None, columns)
    if names is not None:
        member_names = _read_names(names, len(columns))
    if member_names is None and keys is not None and columns.ndim == 1:
        is_unnamed = for_estimator and are_default(keys) and not is_dict(table)
        member_names = None if is_unnamed else list(map(str, keys))
    member_names = member_names or column_names(None, len(columns))
    if not for_estimator:
        check_members(len(columns), values.shape, truth)

    answers, asked, answered = cells.grouped(columns).answers(missing)
    logits = answers
    if task == "margins":
        answers = finite_logits(logits, member_names, name, for_estimator)
    has_truth = None
    if no_truth is not None and has_one_target:
        has_truth = ~no_truth[:, 0]
    elif no_truth is not None:
        asked, answered = (
            ~no_truth if m is None else m & ~no_truth for m in (asked, answered)
        )
    predictions = Predictions(
        truth,
        answers,
        check_weights(sample_weight, len(answers)),
        member_names,
        labels,
        asked=asked,
        answered=answered,
        groups=read_groups(groups, len(answers)),
        has_truth=has_truth,
    )
    # A combiner learns what a label means, and the sign of a margin.
    is_stated = listed is not None or (for_estimator and task != "probabilities")
    task = task or infer_task(predictions, expect, name)
    if task == "labels" and labels is None and not for_estimator and kind == "classes":
        predictions = replace(predictions, labels=_as_labels(category_order(table)))
    predictions = replace(predictions, task=task, answer_kind=kind)
    if task in TASKS.values():
        fill_in = expect != "regression"
        predictions = _with_classes(
            predictions, classes, fill_in, arguments, for_estimator
        )
    elif truth is not None and (kind == "open" or not for_estimator):
        check_same_family(truth, y_name, answers, name)
    if for_estimator and answers is not logits:
        check_truth_is_not_masked(replace(predictions, y_pred=logits), name)
    bound = -np.inf
    if task == "regression":
        check_no_marker(predictions, bound := marker_bound(answers, known), name)
    else:
        _refuse_misreadings(predictions, known, arguments, is_stated)
    if kind == "open" and not for_estimator:
        predictions = open_in_codes(predictions, y_name)
    where = Layout(
        task,
        member_names,
        values.shape[1:],
        columns,
        predictions.labels if task in TASKS.values() else None,
        keys,
        class_keys,
        members_first,
        sparse_gaps,
        bound,
    )
    return replace(predictions, layout=where)


def _as_labels(order: list[Any] | None) -> Array | None:
    return None if order is None else as_array(order, "The categories")


def _refuse_misreadings(
    table: Predictions, known: Array | None, arguments: tuple[str, str], is_stated: bool
) -> None:
    """Run the checks for the table's task. `is_stated` means the classes are given."""
    if table.answer_kind == "open":
        check_open_answers(table, arguments)
    elif is_stated or known is None or table.answer_kind != "classes":
        return
    elif table.task == "labels":
        check_one_spelling(known, arguments[1])
        check_labels(table, known, arguments)
    elif table.task != "bits" and table.labels is not None and known.shape[1] == 1:
        check_class_order(table, arguments[0])


def has_members_first(values: Array, y: Array | None, layout: str, name: str) -> bool:
    """Whether an array has the shape (members, rows, classes), by y or by `layout`."""
    if layout == "members_first" and values.ndim != 3:
        raise ValueError(
            f'With layout="members_first", {name} must have the shape (n_members, '
            f"n_samples, n_classes); got {values.shape}. Without classes, pass "
            f"{name}.T."
        )
    if values.ndim != 3 or layout != "auto":
        return layout == "members_first"
    if y is None and len(values) < values.shape[1]:
        raise ValueError(
            f"{name} of shape {values.shape} may have its samples or its members "
            'first. Pass layout="members_first" for (n_members, n_samples, n_classes), '
            'or layout="member_class" for (n_samples, n_members, n_classes).'
        )
    return y is not None and len(values) != len(y) == values.shape[1]


def _read_names(names: Sequence[str], n_members: int) -> list[str]:
    if len(names) != n_members:
        raise ValueError(f"names must have {n_members} items, got {len(names)}.")
    return [str(member) for member in names]


def _table_of_log(
    log: LongTable,
    source: AnswerLog,
    kind: AnswerKind,
    labels: Array | None,
    names: Sequence[str] | None,
    groups: Any,
    as_codes: bool,
) -> Predictions:
    """Like `read_table`, for a log of labels. It never scans the empty cells."""
    shape = log.answers.n_rows, log.answers.n_members
    check_members(shape[1], shape, log.y_true)
    if names is not None:
        log = replace(log, names=_read_names(names, shape[1]))
    if kind != "correct" and log.y_true is not None:
        sample, arguments = (
            replace(log.sample(), answer_kind=kind),
            ("y_pred", "y_true"),
        )
        if sample.y_true is not None and log.truths is not None:
            _refuse_misreadings(sample, log.truths, arguments, labels is not None)
    if labels is None and kind == "classes":
        labels = _as_labels(source._order)
    return replace(
        widen_log(log, kind, labels, as_codes),
        answer_kind=kind,
        groups=read_groups(groups, shape[0]),
    )


def read_like(
    table: Any,
    layout: Layout,
    members: Array,
    *,
    owner: str,
    missing: str = "raise",
    labels: Array | None = None,
    kind: AnswerKind = "classes",
) -> Predictions:
    """Read the `members` at some positions from a new X, as it was read in fit.

    The other columns may hold anything, and a table with names may omit them. `labels`
    holds the answers seen in fit; for open answers one is enough, to give their type.
    `owner` is the estimator's name, for messages.
    """
    if isinstance(table, AnswerLog) and layout.task == "regression":
        table, missing = as_columns(table, "X", layout), "skip"
    try:
        return _read_like(table, layout, members, owner, missing, labels, kind)
    except ValueError:
        keys = column_keys(table)
        if not sparse.issparse(table) and (keys is None or keys != layout.keys):
            # May name the cause.
            check_frame(gather(table, "X"), keys, None, "X", labels)
        raise


def _read_like(
    table: Any,
    layout: Layout,
    members: Array,
    owner: str,
    missing: str,
    labels: Array | None,
    kind: AnswerKind,
) -> Predictions:
    columns, keys = layout.columns[members], column_keys(table)
    positions = layout.find_columns(keys, columns.ravel(), "X")
    if positions is None:
        check_names(keys, "X")
        _warn_of_lost_names(table, keys, layout.keys, owner)
        positions, shape = columns.ravel(), layout.shape
    else:
        shape = (len(keys or ()), *layout.shape[1:])
    is_whole = np.array_equal(positions, np.arange(shape[0]))
    if keys is not None and len(keys) == shape[0] and not is_whole:
        table, is_whole = take_columns(table, positions.tolist()), True
        keys, shape = column_keys(table), (len(positions), *shape[1:])
    (table,) = matched(X=table)
    if is_dict(table) and any(map(column_keys, table.values())):
        table, _ = align_classes(table, "X", layout.labels, layout.class_keys)
    if sparse.issparse(table):
        has_gaps = layout.sparse_gaps or (kind == "classes" and lacks_zero(labels))
        table = read_sparse(table, "X", has_gaps)
    values = gather(table, "X")
    if values.ndim == 3 and keys is None and layout.members_first:
        values = values.swapaxes(0, 1)
    check_shapes(values, None, ("X", "y"))
    if values.shape[1:] != shape:
        first = "members" if layout.members_first else "samples"
        raise ValueError(
            f"X has {values.shape[1]} features, but {owner} is expecting {shape[0]} "
            f"features as input. Each row must have shape {shape}, as in fit; got "
            f"{values.shape[1:]}."
            + f" As in fit, the first axis must be the {first}."
            * (values.ndim == 3)
        )
    values = values if is_whole else values[:, positions]
    cells = Cells.of(
        numbers_as_text(values, labels, kind == "open"),
        "X",
        missing,
        keys,
        for_blend=layout.task in ("regression", *TASKS.values()),
        speller=Speller.after_fit(labels, kind == "open"),
        finite=layout.task != "margins",
    )
    if cells.is_empty:  # give it the dtype that answers would have
        filler = np.zeros(1) if labels is None else labels[:1]
        cells = replace(cells, values=np.tile(filler, values.shape))
    check_values(cells.values, layout.task, "X", kind)
    grouped = cells.grouped(np.arange(columns.size).reshape(columns.shape))
    answers, asked, answered = grouped.answers(missing)
    names = [layout.names[member] for member in members]
    if layout.task == "probabilities":
        answers = check_probabilities(answers, answered, names, "X")
    elif layout.task == "margins":
        answers = finite_logits(answers, names, "X", for_estimator=True)
    elif layout.task == "regression":  # so that all containers round alike
        answers = np.ascontiguousarray(answers)
    read = Predictions(
        None, answers, None, names, layout.labels, layout.task, asked, answered
    )
    if layout.task == "regression":
        check_no_marker(read, layout.marker_bound, "X")
    elif labels is not None:
        check_same_family(answers, "X", labels, "the X of fit")
        if kind == "classes" and not has_fractions(answers):
            warn_of_new_labels(read, labels)
    return read


def check_shapes(values: Array, y: Array | None, arguments: tuple[str, str]) -> None:
    name, y_name = arguments
    if values.ndim not in (2, 3):
        raise ValueError(
            f"{name} must have a row for each sample and a column for each member, but "
            f"its shape is {values.shape}. Reshape your data: join the predictions of "
            "two members or more with np.column_stack."
        )
    if y is not None and len(y) != len(values):
        cure = "Give both the same samples, as with y.reindex(table.index)."
        if values.shape[1] == len(y):
            cure = f"It seems to have a row for each member: pass {name}.T."
        raise ValueError(
            f"Found inconsistent numbers of samples: {y_name} has {len(y)} samples, so "
            f"{name} must have shape ({len(y)}, n_members); got {values.shape}. {cure}"
        )


def check_members(n_members: int, shape: tuple[int, ...], y: Array | None) -> None:
    if n_members < 2:
        raise ValueError(
            f"Diversity needs two members or more, but y_pred of shape {shape} has "
            "one. Give it a column for each member."
        )
    if y is not None and y.shape[1] not in (1, n_members):
        raise ValueError(
            f"y_true must have shape ({len(y)},), or {(len(y), n_members)} where each "
            f"member has its own target; got {y.shape}."
        )


def check_values(values: Array, task: str | None, name: str, kind: AnswerKind) -> None:
    """Refuse values that the task cannot have."""
    if kind != "classes" and values.ndim != 2:
        raise ValueError(
            f'With labels="{kind}", {name} must have shape (n_samples, n_members); got '
            f"{values.shape}."
        )
    is_closed = task == "labels" and kind == "classes"
    if is_closed and (values.ndim != 2 or has_fractions(values)):
        raise ValueError(
            f"{name} must hold the members' class labels, but it holds real numbers. "
            "If these are probabilities, use ProbabilityBlender. If they are features, "
            "put a MemberTransformer first. If they are answers that differ by item, "
            'use PanelCombiner with labels="open".'
        )
    if task in ("regression", *TASKS.values()) and family(values) != "numbers":
        raise ValueError(
            f"{name} must hold the members' numbers or probabilities, but it holds "
            f"{family(values)}. To combine labels, use PanelCombiner."
        )
    if task == "regression" and values.ndim != 2:
        raise ValueError(
            f"{name} must have shape (n_samples, n_members), got {values.shape}. Blend "
            "one target at a time; for probabilities, use ProbabilityBlender."
        )


def _classes_of_scores(
    y: Array | None, classes: Array | None, labels: Array | None, y_name: str
) -> Array:
    """The classes, for a table that is known to hold scores."""
    if labels is None and y is not None and (classes is None or len(classes) < 2):
        find_classes(y.ravel())  # raises an error that explains the problem
    if classes is None:
        raise ValueError(
            f"The classes of the score columns are unknown. Pass {y_name}, or labels."
        )
    if classes.ndim != 1 or not 2 <= len(distinct_labels(classes)) == len(classes):
        raise ValueError(
            f"labels must list two or more classes, once each; got {classes}."
        )
    return classes


def _with_classes(
    table: Predictions,
    classes: Callable[[], Array | None],
    fill_in: bool,
    arguments: tuple[str, str],
    needs_all: bool,
) -> Predictions:
    """A table of scores with its classes, and with its probabilities checked."""
    (name, y_name), y, scores, labels = (
        arguments,
        table.y_true,
        table.y_pred,
        table.labels,
    )
    if scores.ndim == 2:
        labels = two_classes(y, labels)
        if labels is None or labels[0] == labels[1]:
            raise ValueError(
                "With one score from each member, there must be exactly two classes. "
                "List two different labels."
            )
    elif labels is not None:
        n_distinct = len(distinct_labels(labels))
        if labels.shape != scores.shape[2:] or n_distinct != len(labels):
            raise ValueError(
                f"labels must name each of the {scores.shape[2]} columns of "
                f"probabilities once; got {n_distinct} distinct in shape "
                f"{labels.shape}."
            )
    elif fill_in and (seen := classes()) is not None and len(seen) == scores.shape[2]:
        labels = seen
    if y is not None and labels is not None:
        check_same_family(y, y_name, labels, "labels")
        unknown = encode(y, labels) == len(labels)
        if needs_all and unknown.any():
            raise ValueError(
                f"{y_name} holds {abbreviate(distinct_labels(y[unknown]))}, which "
                f"labels lacks: it has {abbreviate(labels)}. List every class in "
                "labels."
            )
        if scores.ndim == 2 and unknown.any():
            raise ValueError(
                f"{name} holds one score from each member, that of {labels[1]} against "
                f"{labels[0]}, but {y_name} holds {abbreviate(distinct_labels(y))}. "
                "Pass its two classes as labels, or scores with a last axis for the "
                "classes."
            )
    if table.task == "probabilities":
        scores = check_probabilities(scores, table.answered, table.names, name)
    return replace(table, y_pred=scores, labels=labels)


def _warn_of_lost_names(
    table: Any, keys: Keys | None, fitted: Keys | None, owner: str
) -> None:
    """Warn, like scikit-learn, if only one of fit and predict has feature names."""
    has_names, had_names = (
        each is not None and all(isinstance(key, str) for key in each)
        for each in (keys, fitted)
    )
    if had_names and not has_names and not is_dict(table):
        warn(
            f"X does not have valid feature names, but {owner} was fitted with feature "
            "names"
        )
    elif has_names and not had_names and not is_dict(table):
        warn(f"X has feature names, but {owner} was fitted without feature names")
