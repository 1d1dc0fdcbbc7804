"""Fit the candidates on the folds of the report."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from ...._utils.splitting import take_rows
from ...._utils.validation import Array
from ....ensemble import make_candidates
from ....members._cross_fit import CrossFit, Fold
from ....members._member import Member, check_fittable
from ....members._recorded_member import record
from ....members._table_to_blend import BEST_FIRST
from .types import Candidates


def check_candidates(candidates: Any, cv: Any) -> None:
    """Refuse a wrong argument before anything is fitted."""
    if isinstance(candidates, Mapping) and candidates:
        for name, model in candidates.items():
            if not isinstance(name, str):
                raise TypeError(f"The keys of candidates must be names, got {name!r}.")
            check_fittable(f"candidates[{name!r}]", model)
    elif not (isinstance(candidates, str) and candidates == "auto"):
        raise ValueError(
            'candidates must be "auto" or a dict of unfitted models by name, got '
            f"{candidates!r}."
        )
    if cv is None or isinstance(cv, str):
        raise ValueError(
            "candidates are fitted on the same folds as the members, so they need cv. "
            "Pass cv=5, with the training samples as X and y."
        )


class Recorded(NamedTuple):
    """A model's answers on each fold, and what it costs to predict."""

    folds: list[Member]
    #: For one row and for 1,000.
    seconds: Array


def record_on_folds(name: str, model: Any, cross: CrossFit, **options: Any) -> Recorded:
    """Fit a model on each fold. The `options` are those of `record`."""
    (fits,) = cross.run([(name, model)], partial(_record_and_time, options))
    return Recorded([fit.result[0] for fit in fits], fits[-1].result[1])


def _record_and_time(
    options: dict[str, Any], member: Member, fold: Fold
) -> tuple[Member, Array]:
    answers, seconds = record(member, fold.test.X, **options), []
    for size in (1, 1000) if fold.is_last else ():
        X = take_rows(fold.test.X, np.arange(size) % len(fold.test))
        seconds.append(min(repeat(partial(member.predict, X), number=1, repeat=2)))
    return answers, np.array(seconds)


def fit_candidates(candidates: Any, cross: CrossFit, kind: str) -> Candidates:
    """Each candidate's table on the members' folds, or the reason why it failed.

    `kind` is that of the members' outputs.
    """
    if kind not in ("classifier", "regressor"):
        raise ValueError(
            "candidates are tried in a blend, but this model's members each have a "
            "target of their own. Leave candidates out."
        )
    classify, seed = kind == "classifier", None
    if isinstance(candidates, str):
        task, seed = "classification" if classify else "regression", cross.seed or 0
        candidates = make_candidates(cross.samples.X, task, random_state=seed)
    responses, cross = BEST_FIRST if classify else (), replace(cross, missing="raise")
    tables, recorded, failed = {}, {}, {}
    for name, model in candidates.items():
        try:
            _check_kind(model, classify)
            fits = record_on_folds(
                name, model, cross, responses=responses, first_only=classify
            )
            tables[name] = cross.join([fits.folds], responses).table
            recorded[name] = fits
        except Exception as error:
            failed[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    return Candidates(tables, failed, seed, recorded)


def _check_kind(model: Any, classify: bool) -> None:
    if isinstance(model, FrozenEstimator):
        raise ValueError("it is frozen, and may have seen these samples")
    is_other = is_regressor if classify else is_classifier
    if hasattr(model, "__sklearn_tags__") and is_other(model):
        raise ValueError(f"it is a {'regressor' if classify else 'classifier'}")
