"""A table as the measures take it."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._data.predictions import Predictions
from .._data.reader import read_table
from .._utils.arrays import encode


def read_predictions(
    y_true: Any,
    y_pred: Any,
    sample_weight: ArrayLike | None = None,
    labels: Any = None,
    *,
    delta: Any = None,
    as_numbers: bool = False,
    expect: str | None = "labels",
    **options: Any,
) -> Predictions:
    """`read_table`, without the rows that have no weight, no truth or no answer.

    With any `delta`, even 0, whole numbers are a regression. One probability from each
    member becomes two, unless it is wanted `as_numbers`: then the task is "bits", and
    the second class is 1.
    """
    table = read_table(
        y_pred,
        y_true,
        labels=labels,
        sample_weight=sample_weight,
        expect=expect if delta is None else "regression",
        as_codes=True,
        **options,
    ).usable_rows()
    if not as_numbers or table.task != "probabilities" or table.y_pred.ndim == 3:
        return table.with_both_classes()
    assert table.labels is not None
    bits = None if table.y_true is None else encode(table.y_true, table.labels)
    return replace(table, y_true=bits, task="bits")
