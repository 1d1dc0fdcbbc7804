"""What would help: other ways to combine the members, fitted and scored apart."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ...._data.predictions import Predictions
from ...._losses.estimate import Estimate
from ...._losses.loss import N_FOLDS
from ...._losses.scorers import Responses
from ...._losses.ties import top_classes
from ...._utils.arrays import encode
from ...._utils.validation import Array
from ....ensemble._blend.base import MAX_BLENDED
from ....ensemble._blend.blended import blender_for
from ....members._best_scores import table_to_blend
from .member_losses import MemberLosses
from .types import Outcome, Remedies, RemedyName

Splits = list[tuple[Array, Array]]

_FEWEST_UNITS = 20
# A blend gains little from more rows, and less data only understates its gain.
_TRAINING_ROWS, _TRAINING_CELLS, _FEWEST_ROWS = 20_000, 10_000_000, 1_000
# A gain below this share of the loss is not worth a change.
NEGLIGIBLE = 0.02


@dataclass
class _Tried:
    name: RemedyName
    params: dict[str, Any]
    loss: Estimate
    gain: Estimate


def nothing_tried(outcome: Outcome) -> Remedies:
    return {"remedies": [], "outcome": outcome, "blend_curve": [], "code": None}


def _combiner(ensemble: MemberLosses) -> tuple[Any, Predictions]:
    """The estimator that suits what the members say, and their table for it."""
    table = ensemble.outputs.table
    response = (
        "predict" if table.scores_of_all("predict_proba") is None else "predict_proba"
    )
    table = table_to_blend(replace(table, asked=table.answered), response)
    combiner = blender_for(table, scoring=ensemble.loss.scoring.argument)
    if table.task == "labels":
        combiner.set_params(labels=None)
    return combiner, table


def _responses(model: Any, table: Predictions, classes: Array | None) -> Responses:
    responses = {"predict": model.predict(table)}
    if classes is not None:
        # A class that the ensemble does not know gets the spare last column.
        proba = np.zeros((len(table.y_pred), len(classes) + 1))
        proba[:, encode(model.classes_, classes)] = model.predict_proba(table)
        responses["predict_proba"] = proba = proba[:, :-1]
        responses["tied"] = responses["predict"][:, None] == classes
        # Under other scores, a blend may have moved its threshold.
        if model.strategy != "blend" or model.scoring == "accuracy":
            top = top_classes(proba)
            responses["tied"] = np.where(
                top.sum(axis=1, keepdims=True) > 1, top, responses["tied"]
            )
        responses["tied"][~responses["tied"].any(axis=1)] = True
    return responses


def _thinned(ensemble: MemberLosses, rows: Array, rng: np.random.RandomState) -> Array:
    most = _TRAINING_CELLS // (ensemble.size * ensemble.loss.n_classes)
    return np.sort(rng.permutation(rows)[: np.clip(most, _FEWEST_ROWS, _TRAINING_ROWS)])


def _splits(
    ensemble: MemberLosses, folds: Splits | None, rng: np.random.RandomState
) -> Splits:
    """Over the table's rows. Given `folds` are over the caller's."""
    if folds is None:
        fold = ensemble.loss.row_fold
        masks = [(fold != f, fold == f) for f in range(N_FOLDS)]
    else:
        rows = ensemble.outputs.table.rows
        rows = np.arange(len(ensemble.errors)) if rows is None else rows
        masks = [(np.isin(rows, train), np.isin(rows, test)) for train, test in folds]
    splits = []
    for trains, tests in masks:
        if (trains & tests).any():
            raise ValueError("cv must not train on a sample that it tests.")
        train = _thinned(ensemble, np.flatnonzero(trains), rng)
        if tests.any() and len(np.unique(ensemble.loss.y[train])) > 1:
            splits.append((train, np.flatnonzero(tests)))
    return splits


def _fit_all(combiner: Any, table: Predictions, sizes: list[int]) -> list[Any]:
    """The best member, the average, the blends of these sizes, and the whole blend."""
    plain = [clone(combiner).set_params(strategy=s) for s in ("best", "average")]
    fitted = [model.fit(table, None) for model in plain]
    return fitted + combiner.fit_path(table, None, [*sizes, None])


def _cross_fitted(
    ensemble: MemberLosses,
    combiner: Any,
    table: Predictions,
    splits: Splits,
    sizes: list[int],
) -> tuple[Estimate, list[_Tried]]:
    """Today's loss on the tested rows, and all that `_fit_all` fits."""
    folds = []
    for train, test in splits:
        models, tested = _fit_all(combiner, table.take(train), sizes), table.take(test)
        folds.append(
            [_responses(model, tested, ensemble.outputs.classes) for model in models]
        )
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    loss = ensemble.loss.on(rows[order])
    today = loss.estimate(
        {name: values[rows[order]] for name, values in ensemble.today.items()}
    )
    plans: list[tuple[RemedyName, dict[str, Any]]] = [
        ("best member", {"strategy": "best"}),
        ("average", {"strategy": "average"}),
        *(("smaller blend", {"max_members": size}) for size in sizes),
        ("blend", {}),
    ]
    tried = []
    for plan, parts in zip(plans, zip(*folds)):
        responses = {
            key: np.concatenate([p[key] for p in parts])[order] for key in parts[0]
        }
        # A member that is lucky on all rows is chosen in every fold.
        own, picks = (
            loss.estimate(responses),
            ensemble.n_contenders if plan is plans[0] else 1,
        )
        gain = -(own - today).as_least_of(picks)
        tried.append(_Tried(*plan, own.as_least_of(picks), gain))
    return today, tried


def _near_the_best(tried: list[_Tried]) -> list[_Tried]:
    best = max(tried, key=lambda t: t.gain.value).gain
    return [t for t in tried if t.gain.value >= best.value - math.sqrt(best.variance)]


def _shortlist(tried: list[_Tried], is_boosted: bool) -> list[_Tried]:
    """One of each name. Of the smaller blends, the smallest that is about as good."""
    best, average, *smaller, blend = tried
    if is_boosted:
        return [average, blend]
    small = [t for t in _near_the_best([*smaller, blend]) if t is not blend]
    return [best, average, blend, *(small[:1] or smaller[-1:])]


def _members_kept(
    ensemble: MemberLosses,
    combiner: Any,
    table: Predictions,
    tried: list[_Tried],
    rng: np.random.RandomState,
) -> dict[RemedyName, Array]:
    """Each remedy's support, once it is fitted without folds."""
    rows = _thinned(ensemble, np.arange(len(table.y_pred)), rng)
    sizes = [t.params["max_members"] for t in tried if t.name == "smaller blend"]
    best, average, *small, blend = _fit_all(combiner, table.take(rows), sizes)
    fits: list[tuple[RemedyName, Any]] = [("best member", best), ("average", average)]
    fits += [("blend", blend), *(("smaller blend", model) for model in small)]
    return {name: model.support_ for name, model in fits}


def _outcome(today: Estimate, tried: list[_Tried], alike: bool) -> Outcome:
    """Where nothing is recommended.

    An average that changes nothing is today's rule. A blend that changes nothing on
    these rows may still gain on others, as its interval says.
    """
    others = [t for t in tried if t.name != "average" or np.any(t.gain.deviations)]
    most = np.max([t.gain.ends()[1] for t in others])
    hopeless = alike or most <= NEGLIGIBLE * abs(today.value)
    return "will not help" if hopeless else "cannot tell"


def try_remedies(
    ensemble: MemberLosses,
    folds: Splits | None,
    alike: bool,
    rng: np.random.RandomState,
) -> tuple[Remedies, Any]:
    """The findings, and the unfitted estimator to recommend, if any."""
    splits = _splits(ensemble, folds, rng)
    fewest = max(_FEWEST_UNITS, 2 * ensemble.loss.n_classes)
    if ensemble.size > MAX_BLENDED:
        return nothing_tried("too many members"), None
    if ensemble.loss.units.count < fewest - 1e-6 or not splits:
        return nothing_tried("too few samples"), None
    combiner, table = _combiner(ensemble)
    is_boosted, most = (
        ensemble.outputs.origin == "boosted",
        min(2 * ensemble.size / 3, 32),
    )
    steps = np.geomspace(2, max(most, 2), 5).round().astype(int).tolist()
    sizes = (
        [] if is_boosted else sorted({size for size in steps if size < ensemble.size})
    )

    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # whatever the table calls for has been responses
        today, everything = _cross_fitted(ensemble, combiner, table, splits, sizes)
        tried = _shortlist(everything, is_boosted)
        kept = _members_kept(ensemble, combiner, table, tried, rng)

    # One-sided at 5% for all together, and never looser than the interval shown.
    n_tests = sum(bool(np.any(t.gain.deviations)) for t in tried) / 2
    helpful = [t for t in tried if t.gain.exceeds_zero(n_tests)]
    chosen = None
    if helpful:
        near = _near_the_best(helpful)
        chosen = min(near, key=lambda t: (kept[t.name].sum(), -t.gain.value))
    blends = [t for t in everything if "strategy" not in t.params]
    found: Remedies = {
        "remedies": [
            {
                "name": t.name,
                "members": [ensemble.names[i] for i in np.flatnonzero(kept[t.name])],
                "loss": t.loss.interval(),
                "gain": t.gain.interval(),
                "recommended": t is chosen,
            }
            for t in tried
        ],
        "outcome": "helps" if chosen else _outcome(today, tried, alike),
        "blend_curve": [
            {"n_members": size, "loss": t.loss.interval(), "gain": t.gain.interval()}
            for size, t in zip([*sizes, ensemble.size], blends)
        ],
        "code": None,
    }
    return found, chosen and clone(combiner).set_params(**chosen.params)
