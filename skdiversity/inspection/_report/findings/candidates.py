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
from ....members._cross_fit import CrossFit, Named
from ....members._fit_jobs import Fold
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


def record_on_folds(
    models: Named, cross: CrossFit, *, may_fail: bool, is_timed: bool, **options: Any
) -> tuple[dict[str, Recorded], dict[str, str]]:
    """Each model's answers on each fold, and why any failed.

    The `options` are those of `record`. Models are timed on the last fold, whole.
    """
    timed = len(cross.splits) - 1 if is_timed else len(cross.splits)
    read = partial(_record_and_time, options, timed)
    recorded, failed = {}, {}
    by_model = cross.run(models, read, may_fail=may_fail, on_features=range(timed))
    for (name, _), fits in zip(models, by_model):
        if error := next((fit.error for fit in fits if fit.error), None):
            failed[name] = error.message
        else:
            recorded[name] = Recorded([f.result[0] for f in fits], fits[-1].result[1])
    return recorded, failed


def _record_and_time(
    options: dict[str, Any], timed: int, member: Member, fold: Fold
) -> tuple[Member, Array]:
    answers, seconds = record(member, fold.test.X, **options), []
    for size in (1, 1000) if fold.number == timed else ():
        X = take_rows(fold.test.X, np.arange(size) % len(fold.test))
        seconds.append(min(repeat(partial(member.predict, X), number=1, repeat=2)))
    return answers, np.array(seconds)


def fit_candidates(
    candidates: Any, cross: CrossFit, kind: str, *, is_timed: bool = False
) -> Candidates:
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
    failed = {
        name: _why_unsuited(model, classify) for name, model in candidates.items()
    }
    models = [pair for pair in candidates.items() if not failed[pair[0]]]
    options = {"responses": responses, "first_only": classify}
    recorded, errors = record_on_folds(
        models, cross, may_fail=True, is_timed=is_timed, **options
    )
    tables = {}
    for name, fits in recorded.items():
        try:
            tables[name] = cross.join([fits.folds], responses).table
        except ValueError as error:
            errors[name] = f"ValueError: {error}".splitlines()[0]
    failed = {name: why for name, why in (failed | errors).items() if why}
    return Candidates(tables, failed, seed, {name: recorded[name] for name in tables})


def _why_unsuited(model: Any, classify: bool) -> str:
    if isinstance(model, FrozenEstimator):
        return "it is frozen, and may have seen these samples"
    is_other = is_regressor if classify else is_classifier
    if hasattr(model, "__sklearn_tags__") and is_other(model):
        return f"it is a {'regressor' if classify else 'classifier'}"
    return ""
