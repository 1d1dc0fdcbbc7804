"""Score a blend on rows that neither its members nor its weights were fitted on."""

import warnings

import numpy as np

from ..._data.predictions import Predictions
from ..._losses.loss import Loss
from ..._losses.scorers import OutputsByMethod, score
from ..._losses.scoring import Scoring
from ..._losses.targets import N_FOLDS
from ..._utils.splitting import Splits, in_time_order
from ..._utils.validation import Array
from .._table_folds import over_folds
from .plan import BlendPlan

#: The blend is fitted at most this many times, however many splits there are.
_MAX_FITS = 10


def _blend_splits(
    table: Predictions, splits: Splits, fold: Array, loss: Loss
) -> Splits:
    """Split the table's rows. `fold` is the split of X in which each was tested."""
    assert table.rows is not None
    if len(splits) > 1 and (in_time_order(splits) or len(splits) <= _MAX_FITS):
        runs = np.array_split(np.arange(len(splits)), min(len(splits), _MAX_FITS))
        masks = [
            (np.isin(table.rows, splits[run[0]][0]), np.isin(fold, run)) for run in runs
        ]
    else:
        masks = [(loss.row_fold != f, loss.row_fold == f) for f in range(N_FOLDS)]
    counts = loss.units.share > 0
    return [
        (np.flatnonzero(train), np.flatnonzero(test))
        for train, test in masks
        if test.any() and len(np.unique(loss.y[train & counts])) > 1
    ]


def mean_score(scores: dict[int, float]) -> float:
    """The mean of `fold_scores`, as for a candidate; NaN if there are none."""
    return float(np.mean(list(scores.values()))) if scores else np.nan


def fold_scores(
    plan: BlendPlan, table: Predictions, splits: Splits
) -> dict[int, float]:
    """The blend's score on each split, by index. Empty if it cannot be scored.

    A split is left out if there are no other out-of-fold rows to fit its blend on, as
    for the first split of a time series.
    """
    assert table.rows is not None
    tests = [test for _, test in splits]
    fold = np.repeat(np.arange(len(tests)), list(map(len, tests)))
    tested = np.concatenate(tests)
    order = np.argsort(tested, kind="stable")
    fold = fold[order][np.isin(tested[order], table.rows)]
    scoring, y = Scoring.of(plan.combiner.scoring, table.labels), table.targets()[:, 0]
    loss = Loss.of(scoring, y, table.weight, table.groups)
    if not (blend_splits := _blend_splits(table, splits, fold, loss)):
        return {}

    def ask(train: Array, test: Array) -> list[OutputsByMethod]:
        fitted = plan.fit(table.take(train))
        return [plan.responses(fitted, table.take(test), table.labels)]

    rows, (responses,) = over_folds(blend_splits, ask)
    scores = {}
    with warnings.catch_warnings():
        # The candidates' own scores on these folds have given the same warnings.
        warnings.simplefilter("ignore")
        for split in np.unique(fold[rows]):
            part = np.flatnonzero(fold[rows] == split)
            some = {name: values[part] for name, values in responses.items()}
            weight = None if table.weight is None else table.weight[rows[part]]
            try:
                scores[int(split)] = score(
                    scoring.scorer, some, table.labels, y[rows[part]], weight
                )
            except (ValueError, ZeroDivisionError):  # as where a fold lacks a class
                return {}
    return scores
