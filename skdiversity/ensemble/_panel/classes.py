"""Decide which of a panel's answers are classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.answers import LongTable, SparseAnswers
from ..._utils.arrays import (
    as_array,
    check_same_family,
    distinct_labels,
    encode,
    has_fractions,
)
from ..._utils.fitting import find_classes
from ..._utils.validation import Array, abbreviate, check_limit

_MAX_PROBABILITIES = 20_000_000
# A complete y with this many samples of each class is taken to show all classes.
_MIN_PER_CLASS = 5


def find_panel_classes(table: LongTable, labels: Any) -> tuple[Array, Array, Array]:
    """Return the sorted classes, the classes in code order, and all known answers."""
    answers, truth, n_rows = table.used_vocabulary(), table.truths, table.answers.n_rows
    classes, is_whole = answers, False
    if truth is not None:
        check_same_family(truth, "y", answers, "X")
        if has_fractions(truth):
            find_classes(truth)  # raises the error for a continuous y
        classes, counts = np.unique(truth, return_counts=True)
        if labels is None and -1 in set(classes.tolist()) - set(answers.tolist()):
            raise ValueError(
                "y holds -1, which no member answers. Mark an unknown truth with None "
                "or NaN; or if it is a class, list the classes in labels."
            )
        is_whole = len(truth) == n_rows and counts.min() >= _MIN_PER_CLASS
    in_y = classes[: 0 if truth is None else None]
    if labels is not None:
        classes = distinct_labels(as_array(labels, "labels"))
        check_same_family(classes, "labels", answers, "X")
        if len(unlisted := np.setdiff1d(in_y, classes)):
            raise ValueError(
                f"y holds {abbreviate(unlisted)}, which is not among labels. Add "
                "it there, or mark an unknown truth with None or NaN."
            )
    elif not is_whole:
        classes = np.union1d(classes, _plausible_classes(table))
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


def _plausible_classes(table: LongTable) -> Array:
    """The answers in X, except those that y shows to be common but never true."""
    answers, used = table.answers, table.used_vocabulary()
    if (truth := table.truths) is None:
        return used
    share, size = 1 / answers.sizes[answers.rows], len(table.vocabulary)
    n_labelled = np.bincount(answers.codes, share * table.known[answers.rows], size)
    expected = np.bincount(answers.codes, share, size) * table.known.mean()
    # A class that nobody has labelled is answered far less often in the labelled rows.
    is_common = n_labelled >= np.maximum(_MIN_PER_CLASS, 0.7 * expected)
    is_other = ~np.isin(table.vocabulary, truth)
    is_untrue = is_common & is_other & (n_labelled @ is_other < 0.4 * len(truth))
    return np.setdiff1d(used, table.vocabulary[is_untrue])


def recoded(table: LongTable, labels: Array) -> SparseAnswers:
    """The answers as positions in `labels`; any other gets ``len(labels)``."""
    if not len(table.answers.rows):
        return table.answers
    codes = encode(table.vocabulary, labels)[table.answers.codes]
    return replace(table.answers, codes=codes)
