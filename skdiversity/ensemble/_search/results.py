"""A search's `cv_results_`, laid out as scikit-learn's."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..._utils.splitting import Splits, in_time_order
from ..._utils.validation import Array, warn
from .folds import FoldFit


def _parameter_columns(settings: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """A column for each parameter, masked for the candidates that do not set it."""
    columns = {}
    for name in dict.fromkeys(name for params in settings for name in params):
        values = {
            i: params[name] for i, params in enumerate(settings) if name in params
        }
        is_numeric = all(
            isinstance(v, int | float | np.number | np.bool_) for v in values.values()
        )
        dtype = np.array([*values.values()]).dtype if is_numeric else object
        columns[f"param_{name}"] = column = np.ma.masked_all(len(settings), dtype)
        for row, value in values.items():
            column[row] = value
    return columns


def _ranks(means: Array) -> Array:
    """From 1 for the best. Those that failed tie for the last place."""
    worst = -np.inf if np.isnan(means).all() else np.nanmin(means) - 1
    ranks = rankdata(-np.where(np.isnan(means), worst, means), method="min")
    return ranks.astype(np.int32)


def tabulate(
    settings: list[dict[str, Any]],
    folds: Sequence[FoldFit],
    keys: Sequence[str] | None,
    error_score: Any,
    parts: Sequence[str],
) -> dict[str, Any]:
    """Build `cv_results_`.

    `folds` is ordered by candidate, and then by split. `parts` has "test", and may have
    "train".
    """
    results: dict[str, Any] = {}

    def add(name: str, values: list[Any], by_split: bool) -> None:
        table = np.array(values, dtype=float).reshape(len(settings), -1)
        for split, column in enumerate(table.T if by_split else ()):
            results[f"split{split}_{name}"] = column
        with np.errstate(invalid="ignore", over="ignore"):
            results[f"mean_{name}"] = means = table.mean(axis=1)
            results[f"std_{name}"] = table.std(axis=1)
        if not np.isfinite(means).all():
            part = name.partition("_")[0]
            warn(f"One or more of the {part} scores are non-finite: {means}")

    add("fit_time", [fold.fit_time for fold in folds], False)
    add("score_time", [fold.score_time for fold in folds], False)
    results |= _parameter_columns(settings) | {"params": settings}
    for key in keys or ["score"]:
        for part in parts:
            scores = [getattr(fold, f"{part}_scores") for fold in folds]
            if keys:
                scores = [(each or {}).get(key) for each in scores]
            add(
                f"{part}_{key}", [error_score if s is None else s for s in scores], True
            )
            if part == "test":
                results[f"rank_test_{key}"] = _ranks(results[f"mean_test_{key}"])
    return results


def best_index(results: dict[str, Any], refit: Any, key: str) -> int:
    """The row that a callable `refit` picks, or else the first of rank 1."""
    if not callable(refit):
        return int(results[f"rank_test_{key}"].argmin())
    index, size = refit(results), len(results["params"])
    if not (isinstance(index, Integral) and 0 <= int(index) < size):
        raise ValueError(
            f"refit must return a row of cv_results_, from 0 to {size - 1}; got "
            f"{index!r}."
        )
    return int(index)


def nested_best_scores(results: dict[str, Any], key: str, splits: Splits) -> Array:
    """On each split, the score of the candidate that is best on the other splits.

    For splits in order of time, only the earlier ones are used. Unlike `best_score_`,
    this has no selection bias, and so compares fairly with a blend.
    """
    scores = np.array([results[f"split{i}_test_{key}"] for i in range(len(splits))])
    # Ignore a split on which no candidate can be scored, such as one that lacks a
    # class.
    known = np.where(np.isfinite(scores).any(axis=1, keepdims=True), scores, 0)
    known = np.nan_to_num(known, nan=-1e100, neginf=-1e100)
    is_other = (
        np.tri(len(splits), k=-1) if in_time_order(splits) else 1 - np.eye(len(splits))
    )
    return scores[np.arange(len(splits)), (is_other @ known).argmax(axis=1)]
