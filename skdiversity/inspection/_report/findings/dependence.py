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
from .types import Dependence, Errors
from .worth import Likeness, how_much_worth

_MIN_SAMPLES = 80
# A class's I_E is from a random sample of so many rows x members, or of so many rows,
# or of as many as give each member so many errors. Its interval is that of the sample.
_INFORMATION_CELLS, _FEWEST_INFORMATION_ROWS, _ENOUGH_ERRORS = 150_000, 1_000, 200
# Classes get an I_E of their own, up to so many members x classes, and members.
_CLASS_BUDGET, _MOST_MEMBERS_BY_CLASS = 1_000, 200
# The held-out estimate falls short by about this share where samples are plenty.
_SHORTFALL = 0.05


def errors_of(evaluation: Evaluation, is_regression: bool) -> Array:
    """0 or 1, or for regressors the residuals; 0 where a member was not asked."""
    if not is_regression:
        return evaluation.data("right_or_wrong").codes
    table = evaluation.predictions
    if table.failed is not None:
        raise ValueError(
            "missing='wrong' is for classes: a number that is missing has no error of "
            "any size. Use missing='skip'."
        )
    residuals = np.subtract(table.y_pred, table.targets(), dtype=float)
    return residuals if table.asked is None else residuals * table.asked


def _method(evaluation: Evaluation) -> str:
    return evaluation.params.get("method", "auto")


def _why_no_information(evaluation: Evaluation, units: Units) -> str | None:
    table = evaluation.predictions
    if table.task == "regression" and "delta" not in evaluation.params:
        return "they need a delta"
    data = evaluation.data("binned_errors")
    if not has_enough_errors(data):
        return "there are too few errors"
    if len(data.codes) < _MIN_SAMPLES:
        return f"there are under {_MIN_SAMPLES} samples"
    if units.count < 10:
        return "there are under 10 groups or blocks of rows"
    too_large = len(data.names) * (data.n_bins - 1) > MAX_NODES
    if too_large and _method(evaluation) != "plugin":
        return f"members x (bins - 1) is past {MAX_NODES:,}"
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
    slack = (short * specific, short)
    return replace(estimate, slack=slack, unseen=(step, step), doubt=doubt).interval()


def _information(evaluation: Evaluation, units: Units) -> tuple[Any, Any, str | None]:
    """I_E and I_SE, or the reason why they are not shown."""
    if why_not := _why_no_information(evaluation, units):
        return None, None, why_not
    if _method(evaluation) != "plugin":
        whole, specific = (_with_interval(evaluation, units, s) for s in (False, True))
    elif is_saturated(evaluation.data("binned_errors")):
        return None, None, "the plug-in is saturated; use method='auto'"
    else:
        whole, specific = (
            interval(evaluation.score(MEASURES[name])) for name in ("I_E", "I_SE")
        )
    return whole, specific, None


def _information_rows(n_members: int) -> int:
    """The most rows for an estimate of I_E, whose cost grows with rows x members."""
    return max(_FEWEST_INFORMATION_ROWS, _INFORMATION_CELLS // n_members)


def _describe(
    ensemble: MemberLosses, rows: Array, evaluation: Evaluation, most: int
) -> Errors:
    """The errors on some rows, with their information on at most `most` of those."""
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
    if _method(evaluation) != "plugin" and len(rows) > most > 0:
        # Rare errors need more rows.
        most = max(
            most,
            int(_ENOUGH_ERRORS / max(member_error.value if are_errors else 1, 1e-9)),
        )
        rows = rows[some_rows(units, most, np.random.RandomState(ensemble.loss.seed))]
    if not most:
        why_not = "they would take too long for every class"
    elif asked is not None:
        why_not = "they need every member's answer on every sample"
    else:
        if len(rows) < len(ensemble.errors):
            table = replace(evaluation.predictions, scores=None).take(rows)
            evaluation, units = (
                Evaluation(table, evaluation.params),
                ensemble.loss.units.take(rows),
            )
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


def _by_class(ensemble: MemberLosses, evaluation: Evaluation) -> list[dict[str, Any]]:
    """The classes that hold the most errors come first, and get an I_E."""
    target = ensemble.loss.y
    index = encode_by_appearance(target)
    wrong = np.bincount(index, ensemble.loss.units.share * ensemble.errors.sum(axis=1))
    classes = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index)))
    n_estimated = min(len(wrong), _CLASS_BUDGET // ensemble.size)
    if ensemble.size > _MOST_MEMBERS_BY_CLASS:
        n_estimated = 0
    parts = []
    for rank, k in enumerate(np.argsort(-wrong.round(12), kind="stable")):
        most = 0
        if rank < n_estimated:
            most = _information_rows(ensemble.size * max(2, n_estimated))
        label = ensemble.outputs.table.decode(target[classes[k][:1]])
        label = label.item() if label.dtype.kind in "biuf" else str(label[0])
        parts.append(
            {"class": label} | _describe(ensemble, classes[k], evaluation, most)
        )
    return parts


def _score_correlation(ensemble: MemberLosses, scores: Array) -> Interval | None:
    """Pearson's correlation of the scores for the true class, within the classes."""
    loss, centred = ensemble.loss, np.empty(scores.shape, order="F")
    for member, column in enumerate(scores.T):
        share = loss.units.weighted(ensemble.rows_of(member)).share
        sums, mass = (np.bincount(loss.codes, share * x) for x in (column, 1))
        column = column - (sums / np.where(mass, mass, 1))[loss.codes]
        centred[:, member] = column * (
            np.abs(column) >= 1e-12 * np.abs(scores[:, member]).max()
        )
    estimate = mean_correlation(centred, ensemble.asked, loss.units, False)
    return estimate.interval() if estimate else None


def how_dependent(
    ensemble: MemberLosses, evaluation: Evaluation, alike: Likeness, counted: Array
) -> Dependence:
    """The worth is that of the `counted` members."""
    units, kind = ensemble.loss.units, ensemble.outputs.kind
    everything = np.arange(len(ensemble.errors))
    overall = _describe(ensemble, everything, evaluation, len(everything))
    size, decomposition = float(ensemble.asked_share.sum()), None
    if kind == "regressor" and ensemble.asked is None:
        keys = "ensemble_loss", "member_loss", "diversity"
        terms = LOSSES["squared"](evaluation.predictions)
        decomposition = {k: units.unbounded(t).interval() for k, t in zip(keys, terms)}
    has_classes = (
        kind in ("classifier", "output code") and ensemble.answer_kind == "classes"
    )
    on_scores = alike.basis == "scores"
    return {
        **overall,
        **how_much_worth(ensemble, alike, counted, overall),
        "by_class": _by_class(ensemble, evaluation) if has_classes else [],
        "decomposition": decomposition,
        "effective_members": effective_members(overall["correlation"], size),
        "answers_per_sample": size,
        "score_correlation": _score_correlation(ensemble, alike.responses)
        if on_scores
        else None,
    }


def some_rows(units: Units, most: int, rng: np.random.RandomState) -> Array:
    """A random sample of whole units; or where they are large, of the rows."""
    n_rows = len(units.share)
    if units.unit is None or n_rows > most / 200 * len(units.unit_share):
        return np.sort(rng.permutation(n_rows)[:most])
    turn = rng.permutation(len(units.unit_share))[units.unit]
    return np.sort(np.argsort(turn, kind="stable")[:most])
