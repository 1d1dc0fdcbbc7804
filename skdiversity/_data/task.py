"""Infer whether a table holds labels, class scores or regression outputs."""

from typing import NoReturn

import numpy as np

from .._utils.arrays import distinct_labels, family, has_fractions, spread_rows
from .._utils.validation import Array, abbreviate
from .predictions import Predictions
from .probabilities import ROUNDING, are_bits, are_unit_outputs, mostly_probabilities

#: The task that corresponds to each scoring method of a classifier.
TASKS = {"predict_proba": "probabilities", "decision_function": "margins"}


def two_classes(y: Array | None, labels: Array | None) -> Array | None:
    """The two classes that `labels` names or `y` shows, if there are two."""
    if labels is not None:
        return labels if labels.shape == (2,) else None
    if y is None or len(distinct_labels(y[:100])) > 2 or has_fractions(y):
        return None
    seen = distinct_labels(y)
    if len(seen) == 1 and are_bits(seen):
        return np.array([0, 1], dtype=seen.dtype)
    return seen if len(seen) == 2 else None


def infer_task(table: Predictions, expect: str | None, name: str) -> str:
    """The task that the values show. `expect` is as in `read_table`."""
    y, values, labels = table.y_true, table.y_pred, table.labels
    if family(values) != "numbers":
        return "labels"
    if values.ndim == 3:
        is_proba = mostly_probabilities(values, table.answered)
        return "probabilities" if is_proba else "margins"
    is_real = has_fractions(values) or (y is not None and has_fractions(y))
    plain = "regression" if is_real or expect == "regression" else "labels"
    if y is not None and y.shape[1] > 1:
        return "bits" if are_unit_outputs(y, values) else plain
    if expect == "regression" and labels is None and are_unit_outputs(y, values):
        return "regression"
    if not is_real:
        return plain
    if expect is None and y is not None and _often_equals_target(table):
        raise ValueError(
            f"{name} holds real numbers, many of which equal the truth exactly. If an "
            'answer is only right or wrong, pass labels="open". For a regression, pass '
            "a regression metric as scoring, or delta."
        )
    if has_fractions(values) and two_classes(y, labels) is not None:
        if are_unit_outputs(None, values):
            return "probabilities"
        if labels is not None:
            return "margins"
        if expect != "regression" and y is not None and len(distinct_labels(y)) == 2:
            _refuse_other_numbers(table, name)
    if expect == "classification":
        raise ValueError(
            f"scoring is for classifiers, but {name} holds real numbers that are not "
            "probabilities of the classes, or the targets are not class labels. For "
            "margins, pass response='decision_function'. For a regression, pass a "
            "scoring such as 'r2'."
        )
    return "regression"


def _often_equals_target(table: Predictions) -> bool:
    """Whether most members often equal the target exactly, on many distinct values."""
    rows = spread_rows(len(table.y_pred), max(100, 2**15 // len(table.names)))
    some = table.take(rows)
    if family(some.targets()) != "numbers":
        return False
    present = (
        np.ones(some.y_pred.shape, bool) if some.answered is None else some.answered
    )
    present = present if some.has_truth is None else present & some.has_truth[:, None]
    hits = (some.y_pred == some.y_true) & present
    shares = (
        hits.sum(axis=0)[present.any(axis=0)] / present.sum(axis=0)[present.any(axis=0)]
    )
    # Members that are always exact were probably trained on these samples, which is a
    # different problem.
    is_often = (shares > 0.1) & (shares < 0.98)
    return len(np.unique(some.y_pred[hits])) >= 30 and is_often.mean() > 0.5


def _refuse_other_numbers(table: Predictions, name: str) -> NoReturn:
    """Name the columns that are neither labels nor probabilities of two classes."""
    present = True if table.answered is None else table.answered
    low = table.y_pred.min(axis=0, where=present, initial=np.inf)
    high = table.y_pred.max(axis=0, where=present, initial=-np.inf)
    odd = np.flatnonzero((low < -ROUNDING) | (high > 1 + ROUNDING))
    columns = (f"{table.names[i]!r} ({low[i]:.3g} to {high[i]:.3g})" for i in odd)
    raise ValueError(
        f"There are two classes, but {name} holds neither labels nor probabilities in "
        f"{abbreviate(columns, 4)}. Drop any column that is not a member, and divide "
        "percentages by 100. For logits or margins pass response='decision_function'. "
        "For a regression, pass a scoring such as 'neg_mean_squared_error', or delta."
    )
