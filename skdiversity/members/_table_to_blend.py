"""What to blend: each member's probabilities, else its margins, else its labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.predictions import Predictions
from .._data.task import TASKS
from .._utils.validation import Array
from ._labels_and_scores import ask_model
from ._pool import Pool
from ._recorded_member import record

#: The methods in the order of preference.
BEST_FIRST = "predict_proba", "decision_function", "predict"
#: Added to a probability before its logarithm, so that a 0 cannot rule out a class.
_FLOOR = 1e-3


def best_response(table: Predictions) -> str:
    """The best method that all members share; "mixed" if some have a better one."""
    for response in TASKS:
        if scores := (table.scores or {}).get(response):
            return response if scores.available.all() else "mixed"
    return "predict"


def table_to_blend(table: Predictions, response: str) -> Predictions:
    """The table of one response. For "mixed", each member's best one as margins."""
    if response == "predict":
        return replace(table, scores=None, layout=None)
    values = (
        _as_margins(table) if response == "mixed" else table.scores_of_all(response)
    )
    if values is None:
        raise ValueError(f"Not every member has {response}. Use response='auto'.")
    task = TASKS.get(response, "margins")
    return replace(table, y_pred=values, task=task, scores=None, layout=None)


def _as_margins(table: Predictions) -> Array:
    """Each member's log-probabilities, margins or one-hot label; 1-D if binary."""
    assert table.labels is not None
    scores = table.scores or {}
    margins = (table.y_pred[:, :, None] == table.labels).astype(float)
    if proba := scores.get("predict_proba"):
        margins[:, proba.available] = np.log(proba.values[:, proba.available] + _FLOOR)
    if len(table.labels) == 2:
        margins = margins[:, :, 1] - margins[:, :, 0]
    if decision := scores.get("decision_function"):
        members = decision.available & ~proba.available if proba else decision.available
        margins[:, members] = decision.values[:, members]
    return margins


def ask_best(
    pool: Pool,
    X: Any,
    responses: Sequence[str],
    *,
    fill: bool = True,
    missing: str = "raise",
) -> Predictions:
    """Call only the first of the `responses` that each member has."""
    options: Any = {"classes": pool.classes, "first_only": True, "fill": fill}
    members = [
        record(m, features, responses, missing=missing, **options)
        for m, features in pool.each(X)
    ]
    wanted = [response for response in responses if response in TASKS]
    return ask_model(Pool.of(members), None, None, wanted, missing).table
