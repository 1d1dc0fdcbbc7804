"""How many members early exit would ask, and how often its label is the ensemble's."""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Interval, Units
from ...._losses.loss import Loss
from ...._utils.arrays import encode
from ...._utils.validation import Array
from ....ensemble._early_exit.cascade import Training
from ....ensemble._early_exit.risk import allowed_share
from ....ensemble._early_exit.sequential import plan_vote
from ....ensemble._early_exit.stages import batches
from ....ensemble._early_exit.support import support_in_table
from ....members import MemberOutputs
from ....members._subsets import combined_response

#: The default of both estimators, which the printed line of code leaves as it is.
TOLERANCE = 0.01
#: Rows are sampled down to so many rows times classes, for a vote and for stages.
_CELLS_FOR_A_VOTE, _CELLS_FOR_STAGES = 20_000, 5000
_FEWEST_ROWS = 1000
_MOST_CELLS = 30_000_000
#: Stages for more classes take too long to fit for a side finding.
_MOST_CLASSES_FOR_STAGES = 100
#: With fewer members out of bag, their vote says too little of the whole one's.
_FEWEST_OUT_OF_BAG = 15


class EarlyExit(TypedDict):
    """The mean number of members asked, and the share of labels that stay the same."""

    members: float
    agreement: Interval


def early_exit(
    outputs: MemberOutputs,
    labels: Array,
    loss: Loss,
    seed: int,
    *,
    response: str | None = None,
) -> EarlyExit | None:
    """Simulate early exit on a classifier's table; None where it does not apply.

    `labels` are the ensemble's own, for the rows of ``outputs.table``. `response` is
    what the ensemble takes from its members: "predict", or by default their best scores
    unless it is a plain vote.
    """
    table, classes = outputs.table, outputs.classes
    assert classes is not None
    is_vote = outputs.origin == "exchangeable"
    if is_vote and combined_response(outputs) == "decision_function":
        return None  # the forests of XGBoost and LightGBM run all trees in one call
    if not is_vote and table.asked is not None:
        return None  # nobody knows what the members that were not asked would say
    if not is_vote and len(classes) > _MOST_CLASSES_FOR_STAGES:
        return None

    rng = np.random.RandomState(seed)
    cells = _CELLS_FOR_A_VOTE if is_vote else _CELLS_FOR_STAGES
    most = max(cells // len(classes), _FEWEST_ROWS)
    rows = np.arange(len(labels))
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(seed).choice(len(rows), most, False))
    if len(rows) * len(table.names) * len(classes) > _MOST_CELLS:
        return None
    if outputs.origin != "learned" and combined_response(outputs) == "predict":
        response = "predict"
    support = _support(table.take(rows), classes, response)
    codes, units = encode(np.asarray(labels)[rows], classes), _units_of(loss, rows)
    if (codes == len(classes)).any():  # a label for rejections, which no member gives
        support = np.pad(support, [(0, 0), (0, 1), (0, 0)])

    if not is_vote:
        asked, differs = _run_stages(
            support, codes.astype(np.intp), units, loss.row_fold[rows], outputs.origin
        )
    elif table.asked is None:
        asked, differs = _run_vote(support[rng.permutation(len(support))], codes)
    elif table.asked[rows].sum(axis=1).mean() >= _FEWEST_OUT_OF_BAG:
        support = _redraw(support, table.asked[rows], rng)
        asked, differs = _run_vote(support, support.sum(axis=0).argmax(axis=0))
    else:
        return None
    # The shares add up to 1 only but for rounding.
    agreement = units.rate(1.0 - differs)
    agreement = replace(agreement, value=max(1 - units.share @ differs, 0))
    members = np.clip(units.share @ asked, asked.min(), asked.max())
    return {"members": float(members), "agreement": agreement.interval()}


def _units_of(loss: Loss, rows: Array) -> Units:
    units = loss.units.take(rows)
    if units.unit is None:
        return units
    return replace(units, unit=np.unique(units.unit, return_inverse=True)[1])


def _support(table: Predictions, classes: Array, response: str | None) -> Array:
    """Each member's support from its best kind of answer, by class and sample."""
    table, scores = replace(table, labels=classes), table.scores or {}
    sources = [replace(table, y_pred=table.answers(), task="labels")] * len(table.names)
    for name in ("decision_function", "predict_proba"):
        if name in scores and response in (None, name):
            source = replace(table, y_pred=scores[name].values, task=TASKS[name])
            sources = [
                source if has_them else other
                for has_them, other in zip(scores[name].available, sources)
            ]
    return np.stack(
        [
            support_in_table(source, member, slice(None), classes)
            for member, source in enumerate(sources)
        ]
    )


def _redraw(support: Array, asked: Array, rng: np.random.RandomState) -> Array:
    """A whole ensemble for each row, drawn from the members that did not see it."""
    n_members, _, n_rows = support.shape
    unseen_first, rows = np.argsort(~asked, axis=1, kind="stable"), np.arange(n_rows)
    draws = (rng.random_sample((n_members, n_rows)) * asked.sum(axis=1)).astype(np.intp)
    return support[unseen_first[rows, draws], :, rows].swapaxes(1, 2)


def _run_vote(support: Array, codes: Array) -> tuple[Array, Array]:
    """For each row the members asked, and whether its label differs."""

    def add(totals: Array, rows: Array, members: slice) -> None:
        totals += support[members].take(rows, axis=2).sum(axis=0).T

    n_members, n_classes, n_rows = support.shape
    early, asked, _ = plan_vote(n_members, TOLERANCE).run(add, n_rows, n_classes)
    return asked, (early != codes) & (asked < n_members)


def _run_stages(
    support: Array, codes: Array, units: Units, fold: Array, origin: str
) -> tuple[Array, Array]:
    """As `_run_vote`, for stages that each fold gets from the other folds."""
    n_members, keeps_order = len(support), origin == "boosted"
    if allowed_share(units, TOLERANCE) < 0:
        return np.full(len(codes), n_members), np.zeros(len(codes), bool)
    costs = np.ones(n_members)
    if keeps_order:
        costs = np.array([costs[batch].sum() for batch in batches(n_members)])
        support = np.stack([support[b].mean(axis=0) for b in batches(n_members)])
    return Training(support, codes, units, costs, TOLERANCE, keeps_order).evaluate(fold)
