"""How many members early exit would ask, and how often its label is the ensemble's."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Units
from ...._losses.loss import Loss
from ...._utils.arrays import encode
from ...._utils.validation import Array
from ....ensemble import BKSClassifier
from ....ensemble._early_exit.cascade import Training
from ....ensemble._early_exit.risk import allowed_share
from ....ensemble._early_exit.sequential import plan_vote
from ....ensemble._early_exit.stages import batches
from ....ensemble._early_exit.support import support_in_table
from ....members import MemberOutputs
from ....members._subsets import combined_response, of_model
from .shared import some_rows
from .types import EarlyExit

#: The default of both estimators, which the printed line of code leaves as it is.
TOLERANCE = 0.01
_MAX_CELLS = 30_000_000
#: Stages for more classes take too long to fit for a side finding.
_MAX_CLASSES_FOR_STAGES = 100
#: With fewer members out of bag, their vote says too little of the whole one's.
_MIN_OUT_OF_BAG = 15


def early_exit(
    outputs: MemberOutputs, loss: Loss, model: Any = None
) -> EarlyExit | None:
    """Simulate early exit on a classifier's table; None where it does not apply."""
    if outputs.kind != "classifier" or outputs.table.answer_kind != "classes":
        return None
    table, classes = outputs.table, outputs.classes
    if classes is None or loss.scoring.responses != ("predict",):
        return None
    is_vote = outputs.origin == "exchangeable"
    if is_vote and combined_response(outputs) == "decision_function":
        return None  # the forests of XGBoost and LightGBM run all trees in one call
    if not is_vote and table.asked is not None:
        return None  # nobody knows what the members that were not asked would say
    if not is_vote and len(classes) > _MAX_CLASSES_FOR_STAGES:
        return None

    rng = np.random.RandomState(loss.seed)
    rows = some_rows(loss.units, len(classes) * (2.5 if is_vote else 10), rng)
    if len(rows) * len(table.names) * len(classes) > _MAX_CELLS:
        return None
    methods = [getattr(model, name, None) for name in ("response", "stack_method")]
    methods += [combined_response(outputs)] * (outputs.origin != "learned")
    reads_labels = isinstance(model, BKSClassifier) or "predict" in methods
    support = _support(table.take(rows), classes, "predict" if reads_labels else None)
    codes = encode(of_model(outputs)["predict"][rows], classes)
    units = loss.on(rows).units
    if (codes == len(classes)).any():  # a label for rejections, which no member gives
        support = np.pad(support, [(0, 0), (0, 1), (0, 0)])

    if not is_vote:
        asked, differs = _run_stages(
            support, codes.astype(np.intp), units, loss.row_fold[rows], outputs.origin
        )
    elif table.asked is None:
        asked, differs = _run_vote(support[rng.permutation(len(support))], codes)
    elif table.asked[rows].sum(axis=1).mean() >= _MIN_OUT_OF_BAG:
        support = _redraw(support, table.asked[rows], rng)
        asked, differs = _run_vote(support, support.sum(axis=0).argmax(axis=0))
    else:
        return None
    # The shares add up to 1 only but for rounding.
    agreement = units.rate(1.0 - differs)
    agreement = replace(agreement, value=max(1 - units.share @ differs, 0))
    members = np.clip(units.share @ asked, asked.min(), asked.max())
    return {"members": float(members), "agreement": agreement.interval()}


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
    """Like `_run_vote`, for a cascade that is fitted on the other folds."""
    n_members, keeps_order = len(support), origin == "boosted"
    if allowed_share(units, TOLERANCE) < 0:
        return np.full(len(codes), n_members), np.zeros(len(codes), bool)
    costs = np.ones(n_members)
    if keeps_order:
        costs = np.array([costs[batch].sum() for batch in batches(n_members)])
        support = np.stack([support[b].mean(axis=0) for b in batches(n_members)])
    return Training(support, codes, units, costs, TOLERANCE, keeps_order).evaluate(fold)
