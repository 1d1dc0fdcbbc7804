"""What a blend says on rows of a table that it was not fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._data.predictions import Predictions
from ..._losses.scorers import Responses, margins_of
from ..._losses.scoring import Scoring
from ..._losses.ties import top_classes
from ..._utils.arrays import encode
from ..._utils.validation import Array


def blend_responses(blend: Any, table: Predictions, classes: Array | None) -> Responses:
    """What a fitted combiner says, with a column for each of these classes."""
    if classes is None:
        return {"predict": blend.predict(table)}
    # A class that is not among them gets the spare last column.
    proba = np.zeros((len(table.y_pred), len(classes) + 1))
    proba[:, encode(blend.classes_, classes)] = blend.predict_proba(table)
    proba = proba[:, :-1]
    tied = top_classes(proba)
    if blend.strategy == "blend" and Scoring.of(blend.scoring, classes).shifts_decision:
        tied = blend.predict(table)[:, None] == classes
        tied[~tied.any(axis=1)] = True
    return {
        "predict": classes[tied.argmax(axis=1)],
        "predict_proba": proba,
        "tied": tied,
    }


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
