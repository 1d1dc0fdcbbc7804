"""How dependent are the errors, and is that more than chance?"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._losses.estimate import Interval, Units, interval
from ...._utils.arrays import encode_by_appearance
from ...._utils.validation import Array
from ....metrics._decomposition import LOSSES
from ....metrics._evaluation import Evaluation
from ....metrics._heldout import MAX_NODES, has_enough_errors
from ....metrics._information import information_terms, is_saturated
from ....metrics._registry import MEASURES
from .correlation import MIN_EVENTS, effective_members, mean_correlation, n_events
from .member_losses import MemberLosses
from .shared import some_rows
from .types import ClassErrors, Dependence, Errors
from .worth import Likeness, how_much_worth

_MIN_SAMPLES = 80
#: The classes with the most errors get an I_E of their own, up to so many members x
#: classes. The first screen does not show those, so they must not take long.
_CLASS_BUDGET = 250
# The held-out estimate falls short by about this share where samples are plenty.
_SHORTFALL = 0.05


def _method(evaluation: Evaluation) -> str:
    return evaluation.params.get("method", "auto")


def _needs_delta(evaluation: Evaluation) -> bool:
    return (
        evaluation.predictions.task == "regression" and "delta" not in evaluation.params
    )


def _why_no_information(evaluation: Evaluation, units: Units) -> str | None:
    if _needs_delta(evaluation):
        return "for a regression, pass delta, the least miss that counts as an error"
    data = evaluation.data("binned_errors")
    if not has_enough_errors(data):
        return "there are too few errors"
    if len(data.codes) < _MIN_SAMPLES:
        return f"there are under {_MIN_SAMPLES} samples"
    if not units.are_enough:
        return "there are under 10 groups or blocks of rows"
    too_large = len(data.names) * (data.n_bins - 1) > MAX_NODES
    if too_large and _method(evaluation) != "plugin":
        return f"members x (bins - 1) is over {MAX_NODES:,}"
    return None


def _with_interval(evaluation: Evaluation, units: Units, specific: bool) -> Interval:
    data = evaluation.data("binned_errors")
    seed = evaluation.params.get("random_state")
    estimate = units.mean(information_terms(data, specific, _method(evaluation), seed))
    value = evaluation.score(MEASURES["I_SE" if specific else "I_E"])
    lowest = -np.inf if specific else min(value, 0)
    estimate = replace(estimate, value=value, bounds=(lowest, np.inf))
    events = n_events(data.codes > 0, units)
    # What the models could not learn is not counted: about a parameter for each node.
    n_nodes = len(data.names) * (data.n_bins - 1)
    step = 1 / (units.count * estimate.rows_per_unit)
    short = _SHORTFALL * abs(estimate.value) + 2 * n_nodes * step
    doubt: Any = "few errors" if events < MIN_EVENTS else None
    bias = (short * specific, short)
    return replace(estimate, bias=bias, unseen=(step, step), doubt=doubt).interval()


def _information(evaluation: Evaluation, units: Units) -> tuple[Any, Any, str | None]:
    """I_E and I_SE, or the reason why they are not shown."""
    if why_not := _why_no_information(evaluation, units):
        return None, None, why_not
    if _method(evaluation) != "plugin":
        whole, specific = (_with_interval(evaluation, units, s) for s in (False, True))
    elif is_saturated(evaluation.data("binned_errors")):
        return None, None, "the plug-in needs more samples; use method='auto'"
    else:
        whole, specific = (
            interval(evaluation.score(MEASURES[name])) for name in ("I_E", "I_SE")
        )
    return whole, specific, None


def _describe(
    ensemble: MemberLosses, rows: Array, evaluation: Evaluation, is_costly: bool = False
) -> Errors:
    """The errors on some rows, and their information unless that `is_costly`."""
    is_whole = len(rows) == len(ensemble.errors)
    part: Any = slice(None) if is_whole else rows
    units, errors = ensemble.loss.units.take(part), ensemble.errors[part]
    asked = None if ensemble.asked is None else ensemble.asked[part]
    count = np.full(len(errors), ensemble.size) if asked is None else asked.sum(axis=1)
    are_errors = ensemble.outputs.classes is not None
    if are_errors:
        member_error = units.weighted(count).rate(errors.sum(axis=1) / count)
    else:
        squares = np.einsum("sm,sm->s", errors, errors)
        member_error = units.weighted(count).unbounded(squares / count)
    correlation = mean_correlation(errors, asked, units, are_errors)

    whole = specific = why_not = None
    if not is_whole and _method(evaluation) != "plugin":
        # A class is estimated on a sample of its rows. Rare errors need more of them.
        cost = ensemble.size * min(1, 5 * max(member_error.value, 1e-6))
        rows = rows[some_rows(units, cost, np.random.RandomState(ensemble.loss.seed))]
    if is_costly:
        why_not = "only the classes with the most errors get them"
    elif asked is not None:
        why_not = "they need every member's answer on every sample"
    else:
        if len(rows) < len(ensemble.errors):
            table = replace(evaluation.predictions, scores=None).take(rows)
            evaluation = Evaluation(table, evaluation.params)
            units = ensemble.loss.units.take(rows)
        whole, specific, why_not = _information(evaluation, units)
    return {
        "n_samples": len(errors),
        "member_error": member_error.interval(),
        "correlation": correlation.interval() if correlation else None,
        "I_E": whole,
        "I_SE": specific,
        "n_samples_of_I_E": 0 if whole is None else len(rows),
        "why_not": why_not,
    }


def _by_class(ensemble: MemberLosses, evaluation: Evaluation) -> list[ClassErrors]:
    """The classes that hold the most errors come first, and get an I_E."""
    target = ensemble.loss.y
    index = encode_by_appearance(target)
    wrong = np.bincount(index, ensemble.loss.units.share * ensemble.errors.sum(axis=1))
    classes = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index)))
    parts: list[ClassErrors] = []
    for rank, k in enumerate(np.argsort(-wrong.round(12), kind="stable")):
        label = ensemble.outputs.table.decode(target[classes[k][:1]])
        label = label.item() if label.dtype.kind in "biuf" else str(label[0])
        is_costly = rank >= _CLASS_BUDGET // ensemble.size
        parts.append(
            {"class": label, **_describe(ensemble, classes[k], evaluation, is_costly)}
        )
    return parts


def how_dependent(
    ensemble: MemberLosses, evaluation: Evaluation, alike: Likeness, counted: Array
) -> Dependence:
    """All findings on dependence. Only the `counted` members enter the worth."""
    units, kind = ensemble.loss.units, ensemble.outputs.kind
    everything = np.arange(len(ensemble.errors))
    overall = _describe(ensemble, everything, evaluation)
    size, decomposition = float(ensemble.asked_share.sum()), None
    if kind == "regressor" and ensemble.asked is None:
        keys = "ensemble_loss", "member_loss", "diversity"
        terms = LOSSES["squared"](evaluation.predictions)
        decomposition = {k: units.unbounded(t).interval() for k, t in zip(keys, terms)}
    has_classes = kind in ("classifier", "output code")
    has_classes &= ensemble.answer_kind == "classes"
    on_scores = alike.basis == "scores"
    worth = how_much_worth(ensemble, alike, counted, overall)
    return {
        **overall,
        **worth,
        "by_class": _by_class(ensemble, evaluation) if has_classes else [],
        "needs_delta": _needs_delta(evaluation),
        "decomposition": decomposition,
        "effective_members": effective_members(overall["correlation"], size),
        "answers_per_sample": size,
        "score_correlation": worth["worth_correlation"] if on_scores else None,
    }
