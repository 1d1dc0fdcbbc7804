"""Read the arguments of a measure into `Predictions`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.predictions import Predictions
from .._data.reader import read_table
from .._data.task import TASKS
from .._utils.arrays import encode
from .._utils.logistic import softmax
from .._utils.validation import Array, check_choice


def as_probabilities(scores: Array, task: str) -> Array:
    """Probabilities or logits as floats, with a last axis for the classes."""
    scores = scores if scores.dtype == np.float32 else scores.astype(float, copy=False)
    if scores.ndim == 2:
        first = np.zeros_like(scores) if task == "margins" else 1 - scores
        scores = np.stack([first, scores], axis=2)
    return softmax(scores, 2, floor=-60) if task == "margins" else scores


def read_predictions(
    y_true: Any,
    y_pred: Any,
    sample_weight: ArrayLike | None = None,
    labels: Any = None,
    *,
    delta: Any = None,
    as_numbers: bool = False,
    expect: str | None = "labels",
    response: str | None = None,
    **options: Any,
) -> Predictions:
    """`read_table`, without the rows that have no weight, no truth or no answer.

    If `delta` is given, even as 0, whole numbers are read as a regression. A single
    probability per member is expanded to both classes, unless `as_numbers` is set: then
    the task is "bits", and the second class is 1. With
    ``response="decision_function"``, logits are converted to probabilities.
    """
    check_choice("response", response, (None, *TASKS))
    if response is not None:
        options["task"] = TASKS[response]
    table = read_table(
        y_pred,
        y_true,
        labels=labels,
        sample_weight=sample_weight,
        expect=expect if delta is None else "regression",
        as_codes=True,
        **options,
    ).usable_rows()
    if response == "decision_function":
        proba = as_probabilities(table.y_pred, "margins")
        proba = proba if table.y_pred.ndim == 3 else proba[:, :, 1]
        table = replace(table, y_pred=proba, task="probabilities")
    if not as_numbers or table.task != "probabilities" or table.y_pred.ndim == 3:
        return table.with_both_classes()
    assert table.labels is not None
    bits = None if table.y_true is None else encode(table.y_true, table.labels)
    return replace(table, y_true=bits, task="bits")
