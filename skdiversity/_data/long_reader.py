"""Read any table of labels in long form, keeping logs and sparse matrices sparse."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import as_array, check_same_family, column_names, has_fractions
from .._utils.validation import Array, check_weights
from .answer_kinds import read_kind
from .answer_log import AnswerLog
from .answers import LongTable, SparseAnswers, factorize
from .containers import has_sparse_gaps, lacks_zero
from .layout import Layout
from .log_reader import read_log, read_log_like
from .predictions import AnswerKind, Predictions
from .reader import check_values, read_like, read_table
from .refusals import check_not_renamed, check_open_answers, warn_of_new_labels
from .spelling import check_one_spelling
from .truth import read_truth


def read_long(
    X: Any, y: Any, sample_weight: Any, groups: Any, labels: Any
) -> LongTable:
    """Like `read_table`, in long form, and treating every gap as not asked."""
    if isinstance(X, Predictions):
        return LongTable.of(X)
    kind, listed = read_kind(labels)
    listed = None if listed is None else as_array(listed, "labels")
    table = None
    if isinstance(X, AnswerLog):
        table = read_log(X, y, sample_weight, ("X", "y"), "skip", listed, kind)
        check_values(table.vocabulary[None], "labels", "X", kind)
        if kind == "open":
            check_open_answers(table.sample(), ("X", "y"))
    elif sparse.issparse(X) and kind == "classes":
        table = _read_sparse(X, y, sample_weight, listed)
    if table is None:
        options: Any = {"sample_weight": sample_weight, "groups": groups}
        options |= {"labels": labels, "missing": "skip", "for_estimator": True}
        table = LongTable.of(read_table(X, y, task="labels", **options))
    if labels is None and (truths := table.truths) is not None:
        check_one_spelling(truths, "y")
        check_not_renamed(table.used_vocabulary(), truths, ("X", "y"))
    return table


def read_long_like(
    X: Any, layout: Layout, kept: Array, owner: str, labels: Array, kind: AnswerKind
) -> LongTable:
    """Like `read_like`, in long form, for the members in the mask `kept`."""
    members = np.flatnonzero(kept)
    if isinstance(X, Predictions):
        table = LongTable.of(X)
        if len(X.names) == len(members):
            return table
        return replace(table, answers=table.answers.take_members(members))
    has_gaps = layout.sparse_gaps or (kind == "classes" and lacks_zero(labels))
    if isinstance(X, AnswerLog):
        table = read_log_like(X, layout, kept, labels, kind)
    elif has_gaps and _holds_labels(X) and X.shape[1:] == layout.shape:
        table = _of_sparse(X)
        names = [layout.names[member] for member in members]
        table = replace(table, answers=table.answers.take_members(members), names=names)
    else:
        wide = read_like(
            X, layout, members, owner=owner, missing="skip", labels=labels, kind=kind
        )
        return LongTable.of(wide)
    if len(table.answers.rows):
        check_values(table.used_vocabulary()[None], "labels", "X", kind)
        check_same_family(table.vocabulary, "X", labels, "the X of fit")
        if kind == "classes":
            warn_of_new_labels(table.sample(), labels)
    return table


def _holds_labels(X: Any) -> bool:
    """Whether X is a sparse matrix of whole numbers."""
    if not sparse.issparse(X) or X.ndim != 2 or not X.nnz:
        return False
    stored = X.tocoo().data
    is_plain = stored.dtype.kind in "biuf" and np.isfinite(stored).all()
    return bool(is_plain and not has_fractions(stored))


def _read_sparse(
    X: Any, y: Any, sample_weight: Any, labels: Array | None
) -> LongTable | None:
    """A sparse X in long form; None unless its empty cells are known to be gaps."""
    truth, no_truth = read_truth(y, "y", "skip", True)
    known = truth if truth is None or no_truth is None else truth[~no_truth][:, None]
    is_aligned = truth is None or len(truth) == X.shape[0]
    if not (is_aligned and _holds_labels(X) and has_sparse_gaps(X, "X", known, labels)):
        return None
    return replace(
        _of_sparse(X),
        y_true=truth,
        has_truth=None if no_truth is None else ~no_truth[:, 0],
        weight=check_weights(sample_weight, X.shape[0]),
    )


def _of_sparse(X: Any) -> LongTable:
    cells, size = X.tocoo(copy=True).tocsr().tocoo(), X.shape[1]
    cells.eliminate_zeros()
    vocabulary, codes = factorize(cells.data)
    rows, members = cells.row.astype(np.int32), cells.col.astype(np.int32)
    names = column_names(None, size)
    layout = Layout("labels", names, (size,), np.arange(size), sparse_gaps=True)
    answers = SparseAnswers(rows, members, codes, *X.shape)
    return LongTable(answers, vocabulary, names, layout=layout)
