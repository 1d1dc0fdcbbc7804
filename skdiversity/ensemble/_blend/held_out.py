"""What a blend says on rows of a table that it was not fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._data.predictions import Predictions
from ..._losses.scorers import Responses, margins_of
from ..._losses.ties import top_classes
from ..._utils.arrays import encode
from ..._utils.validation import Array


def blend_responses(blend: Any, table: Predictions, classes: Array | None) -> Responses:
    """What a fitted combiner says, with a column for each of these classes."""
    responses = {"predict": blend.predict(table)}
    if classes is None:
        return responses
    # A class that is not among them gets the spare last column.
    proba = np.zeros((len(table.y_pred), len(classes) + 1))
    proba[:, encode(blend.classes_, classes)] = blend.predict_proba(table)
    responses["predict_proba"] = proba = proba[:, :-1]
    tied = responses["predict"][:, None] == classes
    # Under other scores, a blend may have moved its threshold.
    if blend.strategy != "blend" or blend.scoring == "accuracy":
        top = top_classes(proba)
        tied = np.where(top.sum(axis=1, keepdims=True) > 1, top, tied)
    tied[~tied.any(axis=1)] = True
    return responses | {"tied": tied}


def cross_fit_blend(
    blend: Any,
    table: Predictions,
    splits: Sequence[tuple[Array, Array]],
    wanted: Sequence[str] = (),
) -> tuple[Array, Responses]:
    """The tested rows in order, and the responses there of blends fitted apart.

    Margins are added where a scorer that has these `wanted` responses needs them.
    """
    folds = [
        blend_responses(
            clone(blend).fit(table.take(train), None), table.take(test), table.labels
        )
        for train, test in splits
    ]
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    responses = {
        name: np.concatenate([fold[name] for fold in folds])[order] for name in folds[0]
    }
    if "decision_function" in wanted and "predict_proba" not in wanted:
        responses["decision_function"] = margins_of(responses["predict_proba"])
    return rows[order], responses
