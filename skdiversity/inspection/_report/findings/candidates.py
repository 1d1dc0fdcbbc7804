"""Fit the candidates on the folds of the report."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Interval
from ...._losses.loss import Loss
from ...._losses.scorers import OutputsByMethod
from ...._losses.scoring import Scoring
from ...._utils.splitting import take_rows
from ...._utils.validation import Array
from ....ensemble import make_candidates
from ....members import MemberOutputs
from ....members._cross_fit import CrossFit, Named
from ....members._fit_jobs import Fit, Fold
from ....members._member import Member, check_fittable
from ....members._pool import regresses
from ....members._recorded_member import record
from ....members._subsets import answering_as, of_member
from ....members._table_to_blend import BEST_FIRST
from ..options import Candidates, Options
from .new_members import free_name
from .remedy_folds import RemedyFolds
from .types import Columns, Findings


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


def _record_and_time(
    options: dict[str, Any], timed: int, member: Member, fold: Fold
) -> tuple[Member, list[float]]:
    answers, seconds = record(member, fold.test.X, **options), []
    for size in (1, 1000) if fold.number == timed else ():
        X = take_rows(fold.test.X, np.arange(size) % len(fold.test))
        seconds.append(min(repeat(partial(member.predict, X), number=1, repeat=2)))
    return answers, seconds


def _run(
    models: Named, cross: CrossFit, is_timed: bool, may_fail: bool, **options: Any
) -> list[list[Fit]]:
    """Each model's answers on each fold. It is timed on the last one, if at all."""
    timed = len(cross.splits) - is_timed
    read = partial(_record_and_time, options, timed)
    return cross.run(models, read, may_fail=may_fail, on_features=range(timed))


def _table_of(
    fits: list[Fit], cross: CrossFit, classify: bool, scoring: Any
) -> Predictions:
    """A candidate's answers, unless the scoring refuses them."""
    outputs = cross.join([[fit.result[0] for fit in fits]], BEST_FIRST * classify)
    if not classify:
        loss = Loss.of(Scoring.of(scoring, None), outputs.table.targets()[:, 0])
        loss.value(outputs.table.y_pred[:, 0], strict=True)
    return outputs.table


def fit_candidates(
    candidates: Any,
    cross: CrossFit,
    classify: bool,
    scoring: Any,
    is_timed: bool = False,
) -> tuple[Candidates, dict[str, list[Fit]]]:
    """Each candidate's table or the reason why it has none, and the usable fits."""
    seed, columns, cross = None, None, replace(cross, missing="raise")
    if isinstance(candidates, str):
        task, seed = "classification" if classify else "regression", cross.seed or 0
        candidates = make_candidates(cross.samples.X, task, random_state=seed)
        columns = _notable_columns(candidates["linear"]["columns"].columns)
    failed, is_other = {}, is_regressor if classify else is_classifier
    for name, model in candidates.items():
        if isinstance(model, FrozenEstimator):
            failed[name] = "it is frozen, and may have seen these samples"
        elif hasattr(model, "__sklearn_tags__") and is_other(model):
            failed[name] = f"it is a {'regressor' if classify else 'classifier'}"
    models = [pair for pair in candidates.items() if pair[0] not in failed]
    options = {"responses": BEST_FIRST * classify, "first_only": classify}
    tables, usable = {}, {}
    for (name, _), fits in zip(models, _run(models, cross, is_timed, True, **options)):
        if error := next((fit.error for fit in fits if fit.error), None):
            failed[name] = error.message
            continue
        try:
            tables[name], usable[name] = _table_of(fits, cross, classify, scoring), fits
        except ValueError as refusal:
            failed[name] = f"its predictions are refused: {refusal}".splitlines()[0]
    return Candidates(tables, failed, seed, columns), usable


def _notable_columns(kinds: Mapping[Any, Any]) -> Columns:
    def named(name: str) -> list[str]:
        found = ((str(key), kind) for key, kind in kinds.items() if kind.name == name)
        return [key for key, kind in found if kind.was_text or name != "number"]

    dates, texts, numbers, ignored = map(named, ("date", "text", "number", "ignore"))
    return {"date": dates, "text": texts, "number": numbers, "ignore": ignored}


def model_and_candidates(
    options: Options, candidates: Any, cross: CrossFit
) -> tuple[MemberOutputs, Candidates]:
    """One plain model and the candidates as members, where the model alone answers."""
    classify = not regresses(options.model)
    wanted = list(TASKS) * classify
    (own,) = _run([("model", options.model)], cross, True, False, responses=wanted)
    found, usable = fit_candidates(candidates, cross, classify, options.scoring, True)
    if not usable:
        raise ValueError(f"None of the candidates could be fitted: {found.failed}")
    fits = {"model": own} | {free_name(k, ["model"]): f for k, f in usable.items()}
    members = [[replace(f.result[0], name=k) for f in each] for k, each in fits.items()]
    seconds = np.array([each[-1].result[1] for each in fits.values()])
    return answering_as(cross.join(members, wanted), 0), replace(found, seconds=seconds)


def beside_the_model(
    findings: Findings, folds: RemedyFolds, correlation: Array, options: Options
) -> None:
    """Add each one's loss on the rows that scored the blends, its likeness and cost."""
    assert options.candidates is not None and options.candidates.seconds is not None
    losses, seconds = folds.ensemble, options.candidates.seconds
    rows = folds.tested if findings["remedies"] else np.arange(len(losses.errors))

    def loss_of(said: OutputsByMethod) -> Interval:
        on_rows = {name: values[rows] for name, values in said.items()}
        return losses.loss.on(rows).estimate(on_rows).interval()

    findings["model_loss"] = loss_of(losses.current)
    for member, row in enumerate(findings["members"]):
        if member in losses.alone:
            row["loss"] = loss_of(of_member(losses.outputs, member))
        alike = float(correlation[0, member])
        row["correlation"] = alike if np.isfinite(alike) else None
        row["seconds"] = seconds[member].tolist()
    for remedy in findings["remedies"]:
        is_kept = np.isin(losses.names, remedy["members"])
        remedy["seconds"] = seconds[is_kept].sum(axis=0).tolist()
