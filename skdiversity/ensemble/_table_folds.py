"""Cross-validate a combiner on a table of predictions."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._data.predictions import Predictions
from .._losses.scorers import OutputsByMethod, margins_of
from .._losses.scoring import Scoring
from .._losses.ties import top_classes
from .._utils.arrays import encode
from .._utils.splitting import Splits
from .._utils.validation import Array
from ._panel.combiner import tied_answers


def over_folds(
    splits: Splits, ask: Callable[[Array, Array], Sequence[OutputsByMethod]]
) -> tuple[Array, list[OutputsByMethod]]:
    """Return the sorted test rows, and each combiner's out-of-fold outputs for them.

    ``ask(train, test)`` fits the combiners on the `train` rows, and returns their
    outputs on the `test` rows. This is the counterpart of `CrossFit` for a table of
    predictions.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit on all rows has already warned
        folds = [ask(train, test) for train, test in splits]
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    return rows[order], [
        {
            name: np.concatenate([part[name] for part in parts])[order]
            for name in parts[0]
        }
        for parts in zip(*folds)
    ]


def combiner_responses(
    combiner: Any, table: Predictions, classes: Array | None, is_shifted: bool = False
) -> OutputsByMethod:
    """The outputs of a fitted blender or panel, with a column for each of `classes`.

    Pass `is_shifted` if its `predict` differs from the most probable class for a reason
    that its parameters do not show.
    """
    if classes is None:
        return {"predict": combiner.predict(table)}
    if table.answer_kind == "open":
        tied = tied_answers(combiner, table, classes)
        return {"predict": classes[tied.argmax(axis=1)], "tied": tied}
    # A class that is not among them gets the spare last column.
    proba = np.zeros((len(table.y_pred), len(classes) + 1))
    proba[:, encode(combiner.classes_, classes)] = combiner.predict_proba(table)
    proba = proba[:, :-1]
    scoring, tied = Scoring.of(combiner.scoring, classes), top_classes(proba)
    if (
        combiner.threshold is not None
        or is_shifted
        or (combiner.strategy == "blend" and scoring.shifts_decision)
    ):
        tied = combiner.predict(table)[:, None] == classes
        tied[~tied.any(axis=1)] = True
    responses = {
        "predict": classes[tied.argmax(axis=1)],
        "predict_proba": proba,
        "tied": tied,
    }
    if scoring.responses == ("decision_function",):
        responses["decision_function"] = margins_of(proba)
    return responses
