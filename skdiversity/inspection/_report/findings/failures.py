"""Where the members fail together: how often, on which rows, in which slices of X."""

from typing import cast

import numpy as np

from ...._losses.formulas import FORMULAS, MeanLoss
from ...._losses.loss import Loss
from ...._losses.scorers import OutputsByMethod
from ...._utils.validation import Array
from ..options import Options
from .member_losses import MemberLosses
from .slices import find_slices
from .types import Failures

N_ROWS = 100
_NAMES = {
    "error": "error",
    "log": "log loss",
    "brier": "Brier score",
    "squared": "squared error",
    "absolute": "absolute error",
}


def _loss_key(loss: Loss, responses: OutputsByMethod) -> str:
    """The loss by which slices are found: the scoring's own, if it is a mean."""
    if loss.scoring.fit_by in _NAMES:
        return str(loss.scoring.fit_by)
    has_proba = loss.scoring.is_on_scores and "predict_proba" in responses
    return "squared" if loss.classes is None else "brier" if has_proba else "error"


def _worst_rows(ensemble: MemberLosses, asked: Array, losses: Array) -> list[int]:
    """The worst rows by the first key; the others break ties. Repeats are averaged."""
    table, errors = ensemble.outputs.table, ensemble.errors
    if ensemble.outputs.classes is None:
        least = np.abs(errors).min(axis=1, where=asked, initial=np.inf)
        keys, has_error = [least], least > 0
    else:
        counts, n_asked = errors.sum(axis=1), asked.sum(axis=1)
        keys, has_error = [counts / n_asked, counts], counts > 0
        proba = (table.scores or {}).get("predict_proba")
        if proba is not None and ensemble.shares_a_target:
            true = np.array(
                [ensemble.loss.of_true_class(p) for p in proba.values.swapaxes(0, 1)]
            )
            true = np.where(proba.available, true.T, 1 - errors)
            true = true if table.answered is None else true * table.answered
            keys.insert(0, -true.sum(axis=1, dtype=float) / n_asked)
    keys.append(np.nan_to_num(losses))
    positions = np.arange(len(has_error)) if table.rows is None else table.rows
    rows, row, repeats = np.unique(positions, return_inverse=True, return_counts=True)
    order = np.lexsort([-np.bincount(row, key) / repeats for key in reversed(keys)])
    order = order[np.bincount(row, has_error)[order] > 0]
    return rows[order[:N_ROWS]].tolist()


def shared_failures(ensemble: MemberLosses, options: Options) -> Failures:
    """How often all members err, on which rows, and in which slices of X.

    Where the members make no one prediction, slices are found by their mean loss.
    """
    loss, errors, delta = ensemble.loss, ensemble.errors, options.params.get("delta")
    asked = np.ones(errors.shape, bool) if ensemble.asked is None else ensemble.asked
    is_regression, share = ensemble.outputs.classes is None, None
    if delta is not None or not is_regression:
        wrong = np.abs(errors) >= delta if is_regression else errors > 0
        share = loss.units.rate((wrong | ~asked).all(axis=1).astype(float)).interval()
    if ensemble.is_combined:
        key = _loss_key(loss, ensemble.current)
        name, formula = _NAMES[key], cast(MeanLoss, FORMULAS[key])
        losses = formula.terms(ensemble.current, loss)
    else:
        key = "squared" if is_regression else "error"
        name, losses = f"members' {_NAMES[key]}", (errors**2).sum(1) / asked.sum(axis=1)
    rows, positions = _worst_rows(ensemble, asked, losses), ensemble.outputs.table.rows
    index = None if options.index is None else [str(options.index[r]) for r in rows]
    slices = find_slices(options.X, losses, loss.units, rows=positions, seed=loss.seed)
    return {
        "share": share,
        "rows": rows,
        "index": index,
        "slices": slices,
        "loss": name,
        "is_rate": key == "error",
    }
