"""Which answers of a panel can be true."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.answers import Answers, LongTable
from ..._utils.arrays import (
    as_array,
    check_same_family,
    distinct_labels,
    encode,
    has_fractions,
)
from ..._utils.fitting import find_classes
from ..._utils.validation import Array, abbreviate, check_limit, warn

_MAX_PROBABILITIES = 20_000_000
# A complete y with this many samples of each class is taken to show all classes.
_WELL_SEEN = 5


def find_panel_classes(table: LongTable, labels: Any) -> tuple[Array, Array, Array]:
    """The sorted classes; the same in the order of their codes; all known answers."""
    answers, truth, n_rows = table.used_vocabulary(), table.truths, table.answers.n_rows
    classes, is_whole = answers, False
    if truth is not None:
        check_same_family(truth, "y", answers, "X")
        if has_fractions(truth):
            find_classes(truth)  # it refuses them
        classes, counts = np.unique(truth, return_counts=True)
        unanswered = set(classes.tolist()) - set(answers.tolist())
        if labels is None and (marks := unanswered & {-1, ""}):
            warn(
                f"y holds {marks.pop()!r}, which no member answers, and it counts "
                "as a class. Mark an unknown truth with None or NaN.",
            )
        is_whole = len(truth) == n_rows and counts.min() >= _WELL_SEEN
    in_y = classes[: 0 if truth is None else None]
    if labels is not None:
        classes = distinct_labels(as_array(labels, "labels"))
        check_same_family(classes, "labels", answers, "X")
        if len(strangers := np.setdiff1d(in_y, classes)):
            raise ValueError(
                f"y holds {abbreviate(strangers)}, which is not among labels. Add "
                "it there, or mark an unknown truth with None or NaN."
            )
    elif not is_whole:
        classes = np.union1d(classes, answers)
        if in_y.dtype.kind in "iu" and np.can_cast(np.int64, classes.dtype):
            classes = classes.astype(np.int64)  # gaps turn whole numbers to floats
    if len(classes) < 2:
        raise ValueError(
            f"There is only one class, {classes[0]}. List two or more in labels."
        )
    check_limit(
        "The number of samples times classes",
        n_rows * len(classes),
        _MAX_PROBABILITIES,
        'If the possible answers differ by item, pass labels="open". Else list them in '
        "labels, or fit on some of the samples.",
    )
    # Codes put the classes of y first, since a scorer is shown only those.
    coded = classes[np.argsort(~np.isin(classes, in_y), kind="stable")]
    return classes, coded, np.union1d(classes, answers)


def recoded(table: LongTable, labels: Array) -> Answers:
    """The answers as positions in `labels`; any other gets ``len(labels)``."""
    if not len(table.answers.rows):
        return table.answers
    codes = encode(table.vocabulary, labels)[table.answers.codes]
    return replace(table.answers, codes=codes)


def check_unknown_answers(table: LongTable, known: Array) -> None:
    """Warn where most of a sample's members agree on an answer that fit never saw."""
    is_new = encode(table.vocabulary, known) == len(known)
    if not is_new.any():
        return
    answers, size = table.answers.where(is_new[table.answers.codes]), len(is_new)
    keys, counts = np.unique(
        answers.rows.astype(np.int64) * size + answers.codes, return_counts=True
    )
    rows, codes = np.divmod(keys, size)
    if len(lost := codes[(counts > 1) & (counts > table.answers.sizes[rows] / 2)]):
        shown = abbreviate(map(repr, table.vocabulary[np.unique(lost)].tolist()), 4)
        warn(
            f"On {len(lost):,} samples of X most members give an answer that fit never "
            f"saw, and that cannot be predicted: {shown}. If the possible answers "
            'differ by item, pass labels="open". Else list those that can be true in '
            "labels."
        )
