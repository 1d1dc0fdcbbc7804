"""What a table holds, where the caller has not said: labels, scores or a regression."""

import numpy as np

from .._utils.arrays import distinct_labels, family, has_fractions, spread_rows
from .._utils.validation import Array, abbreviate, warn
from .predictions import Misreading, Predictions
from .probabilities import ROUNDING, are_bits, are_unit_outputs, mostly_probabilities

#: The task of a table that holds each method's results.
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


def infer_task(
    table: Predictions, expect: str | None, name: str
) -> tuple[str, set[Misreading]]:
    """The task, and any doubt about it.

    `expect` is as in `read_table`.
    """
    y, values, labels = table.y_true, table.y_pred, table.labels
    if family(values) != "numbers":
        return "labels", set()
    if values.ndim == 3:
        is_proba = mostly_probabilities(values, table.answered)
        return "probabilities" if is_proba else "margins", set()
    is_real = has_fractions(values) or (y is not None and has_fractions(y))
    plain = "regression" if is_real or expect == "regression" else "labels"
    if y is not None and y.shape[1] > 1:
        return "bits" if are_unit_outputs(y, values) else plain, set()
    if expect == "regression" and labels is None and are_unit_outputs(y, values):
        return "regression", set()
    if not is_real:
        return plain, set()
    if expect is None and y is not None and _hits_exactly(table):
        warn(
            f"{name} holds real numbers, so it is read as a regression, but many of "
            "them equal the truth exactly. If an answer is only right or wrong, pass "
            'labels="open". A regression\'s scoring, or delta, says that this is meant.'
        )
        return "regression", {"open answers"}
    if has_fractions(values) and two_classes(y, labels) is not None:
        if are_unit_outputs(None, values):
            return "probabilities", set()
        if expect != "regression":
            _refuse_odd_columns(table, name)
        if labels is not None:
            return "margins", set()
        if (
            expect is None
            and y is not None
            and family(y) == "numbers"
            and np.ptp(y * 1)
        ):
            warn(
                f"The truth has two values, and {name} goes beyond 0 and 1, so it is "
                "read as a regression. If it holds margins, pass labels, or "
                "response='decision_function'. A regression's scoring, or delta, says "
                "that this is meant."
            )
            return "regression", {"two values"}
    if expect == "classification":
        raise ValueError(
            f"scoring is for classifiers, but {name} holds real numbers that are not "
            "probabilities of the classes, or the truth is no classes. For margins "
            "pass response='decision_function'; for a regression, a scoring such as "
            "'r2'."
        )
    return "regression", set()


def _hits_exactly(table: Predictions) -> bool:
    """Whether most members often give the very truth, and on many different values."""
    rows = spread_rows(len(table.y_pred), max(100, 2**15 // len(table.names)))
    some = table.take(rows)
    if family(some.targets()) != "numbers":
        return False
    there = np.ones(some.y_pred.shape, bool) if some.answered is None else some.answered
    there = there if some.has_truth is None else there & some.has_truth[:, None]
    hits = (some.y_pred == some.y_true) & there
    shares = hits.sum(axis=0)[there.any(axis=0)] / there.sum(axis=0)[there.any(axis=0)]
    # Members that are always exact have seen the samples, which is another doubt.
    is_often = (shares > 0.1) & (shares < 0.98)
    return len(np.unique(some.y_pred[hits])) >= 30 and is_often.mean() > 0.5


def _refuse_odd_columns(table: Predictions, name: str) -> None:
    """Refuse a table of probabilities in which some columns are something else."""
    there = True if table.answered is None else table.answered
    values = table.y_pred
    low = values.min(axis=0, where=there, initial=np.inf)
    high = values.max(axis=0, where=there, initial=-np.inf)
    # A linear regression on 0 and 1 overshoots a little.
    odd = np.flatnonzero((low < -0.5) | (high > 1.5))
    if len(odd) and ((low >= -ROUNDING) & (high <= 1 + ROUNDING)).any():
        columns = (f"{table.names[i]!r} ({low[i]:.3g} to {high[i]:.3g})" for i in odd)
        raise ValueError(
            f"There are two classes and {name} seems to hold probabilities, but not in "
            f"{abbreviate(columns, 4)}. Drop a column that is no member, and turn "
            "logits into probabilities with scipy.special.expit. For a regression, "
            "pass a scoring such as 'neg_mean_squared_error', or delta."
        )
