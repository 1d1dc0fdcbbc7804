"""Where the members fail together: how often, on which rows, in which slices of X."""

from typing import Any, TypedDict

import numpy as np

from ...._data.predictions import Predictions
from ...._losses.estimate import Interval, Units
from ...._losses.formulas import FORMULAS, MeanLoss
from ...._losses.loss import Loss
from ...._losses.scorers import Responses
from ...._utils.arrays import encode
from ...._utils.validation import Array
from .slices import Slice, find_slices

N_ROWS = 100
_NAMES = {
    "error": "error",
    "log": "log loss",
    "brier": "Brier score",
    "squared": "squared error",
    "absolute": "absolute error",
}


class Failures(TypedDict):
    #: Of the samples on which every member errs. None for a regression without delta.
    share: Interval | None
    #: Positions in the caller's y, worst first.
    rows: list[int]
    slices: list[Slice]


def row_losses(loss: Loss, responses: Responses) -> tuple[str, Array]:
    """The name of the loss by which slices are found, and its value on each row.

    It is the scoring's own if that is a mean over the samples. It is NaN on a row
    without a prediction.
    """
    key = loss.scoring.fit_by
    if key not in _NAMES:
        if loss.classes is None:
            key = "squared"
        elif loss.scoring.is_on_scores and "predict_proba" in responses:
            key = "brier"
        else:
            key = "error"
    formula = FORMULAS[key]
    assert isinstance(formula, MeanLoss)
    return _NAMES[key], formula.terms(responses, loss)


def _asked(table: Predictions) -> Array:
    everywhere = np.ones(table.y_pred.shape[:2], bool)
    return everywhere if table.asked is None else table.asked


def _distances(table: Predictions) -> Array:
    """How far each number is from the truth; infinitely far where there is none."""
    distances = np.abs(np.subtract(table.y_pred, table.targets(), dtype=float))
    if table.answered is not None:
        distances[~table.answered] = np.inf
    return distances


def _wrong(table: Predictions, delta: float | None) -> Array | None:
    """Where a member that was asked errs; None if no size of error counts as one."""
    if table.task == "bits":
        wrong = _distances(table) >= (0.5 if delta is None else delta)
    elif table.task == "regression":
        if delta is None:
            return None
        wrong = _distances(table) >= delta
    else:
        wrong = table.answers() != table.targets()
    if table.answered is not None:
        wrong = (wrong | ~table.answered) & _asked(table)
    return wrong


def _true_class_probability(table: Predictions) -> Array | None:
    """The members' mean probability of the true class; None if they have none."""
    scores = (table.scores or {}).get("predict_proba")
    if scores is None or table.labels is None or table.targets().shape[1] > 1:
        return None
    codes, size = encode(table.targets()[:, 0], table.labels), len(table.labels)
    proba = scores.values[np.arange(len(codes)), :, codes.clip(max=size - 1)]
    proba = proba * (codes < size)[:, None]
    if not scores.available.all():
        proba = np.where(scores.available, proba, table.y_pred == table.targets())
    if table.answered is not None:
        proba = proba * table.answered
    return proba.sum(axis=1, dtype=float) / _asked(table).sum(axis=1)


def _worst_rows(
    table: Predictions, wrong: Array | None, losses: Array | None
) -> list[int]:
    """The worst rows by the first key; the others break ties. Repeats are averaged."""
    if table.task == "regression":
        least = _distances(table).min(axis=1)
        keys, has_error = [least], least > 0
    else:
        assert wrong is not None
        counts = wrong.sum(axis=1)
        keys, has_error = [counts / _asked(table).sum(axis=1), counts], counts > 0
        if (proba := _true_class_probability(table)) is not None:
            keys.insert(0, -proba)
    if losses is not None:
        keys.append(np.nan_to_num(losses))
    positions = np.arange(len(has_error)) if table.rows is None else table.rows
    rows, row, repeats = np.unique(positions, return_inverse=True, return_counts=True)
    order = np.lexsort([-np.bincount(row, key) / repeats for key in reversed(keys)])
    order = order[np.bincount(row, has_error)[order] > 0]
    return rows[order[:N_ROWS]].tolist()


def shared_failures(
    table: Predictions,
    losses: Array | None,
    X: Any = None,
    *,
    delta: float | None = None,
    seed: int = 0,
) -> Failures:
    """The findings on a table as `MemberOutputs.table` has it, and the caller's X.

    `losses` has the ensemble's loss on each of its rows. Where the members make no one
    prediction it is None, and slices are found by their mean error or squared error.
    """
    units = Units.of(len(table.y_pred), table.weight, table.groups)
    wrong, asked, share = _wrong(table, delta), _asked(table), None
    if wrong is not None:
        share = units.rate((wrong | ~asked).all(axis=1).astype(float)).interval()
    rows = _worst_rows(table, wrong, losses)
    if X is None:
        return {"share": share, "rows": rows, "slices": []}
    if losses is None:
        terms = _distances(table) ** 2 if table.task == "regression" else wrong
        assert terms is not None
        losses = np.where(asked, terms, 0).sum(axis=1) / asked.sum(axis=1)
    slices = find_slices(X, losses, units, rows=table.rows, seed=seed)
    return {"share": share, "rows": rows, "slices": slices}
