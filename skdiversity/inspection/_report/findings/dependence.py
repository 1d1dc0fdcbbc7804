"""How dependent are the errors, and is that more than chance?"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ...._data.predictions import Predictions
from ...._losses.estimate import LEVEL, Interval, Units, interval
from ...._utils.arrays import encode_by_appearance
from ...._utils.fitting import MAX_SEED
from ...._utils.splitting import take_rows
from ...._utils.validation import Array
from ....members._responses import of_member
from ....metrics import SaturationWarning
from ....metrics._counts import cell_ids
from ....metrics._decomposition import LOSSES
from ....metrics._evaluation import Evaluation
from ....metrics._heldout import MAX_NODES, has_enough_errors
from ....metrics._independence import permutation_test
from ....metrics._information import heldout_terms
from ....metrics._registry import MEASURES
from .correlation import MIN_EVENTS, effective_members, mean_correlation, n_events
from .member_losses import MemberLosses
from .types import Chance, Dependence, Errors

_MIN_SAMPLES = 80
# The classes with most errors get an I_E, for so many members x classes, or three.
_CLASS_BUDGET = 2_000
# The test is as valid on a random part of the data, and already very powerful.
_TEST_SAMPLES, _TEST_MEMBERS = 5_000, 200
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


def _why_no_information(evaluation: Evaluation, units: Units) -> str | None:
    table = evaluation.predictions
    if table.task == "regression" and "delta" not in evaluation.params:
        return "they need a delta"
    if table.asked is not None:
        return "they need every member's answer on every sample"
    data = evaluation.data("binned_errors")
    if not has_enough_errors(data):
        return "there are too few errors"
    if len(data.codes) < _MIN_SAMPLES:
        return f"there are under {_MIN_SAMPLES} samples"
    if units.count < 10:
        return "there are under 10 groups"
    too_large = len(data.names) * (data.n_bins - 1) > MAX_NODES
    if too_large and evaluation.params["method"] != "plugin":
        return f"members x (bins - 1) is past {MAX_NODES:,}"
    return None


def _heldout(evaluation: Evaluation, units: Units, specific: bool) -> Interval:
    data = evaluation.data("binned_errors")
    found = units.mean(heldout_terms(data, specific, evaluation.params["random_state"]))
    events = n_events(data.codes > 0, units)
    # What the models could not learn is not counted: about a parameter for each node.
    n_nodes = len(data.names) * (data.n_bins - 1)
    step = 1 / (units.count * found.rows_per_unit)
    short = _SHORTFALL * abs(found.value) + 2 * n_nodes * step
    doubt: Any = "few errors" if events < MIN_EVENTS else None
    slack = (short * specific, short)
    return replace(found, slack=slack, unseen=(step, step), doubt=doubt).interval()


def _information(evaluation: Evaluation, units: Units) -> tuple[Any, Any, str | None]:
    """I_E and I_SE, or the reason why they are not shown."""
    if why_not := _why_no_information(evaluation, units):
        return None, None, why_not
    if evaluation.params["method"] != "plugin":
        return (
            _heldout(evaluation, units, False),
            _heldout(evaluation, units, True),
            None,
        )
    with warnings.catch_warnings():
        warnings.simplefilter("error", SaturationWarning)
        try:
            values = [evaluation.score(MEASURES[name]) for name in ("I_E", "I_SE")]
        except SaturationWarning:
            return None, None, "the plug-in is saturated; use method='heldout'"
    return interval(values[0]), interval(values[1]), None


def _describe(
    ensemble: MemberLosses, rows: Any, evaluation: Evaluation | None
) -> Errors:
    """Of some rows; with their `evaluation`, also the information."""
    units, errors = ensemble.loss.units.take(rows), ensemble.errors[rows]
    asked = None if ensemble.asked is None else ensemble.asked[rows]
    count = np.full(len(errors), ensemble.size) if asked is None else asked.sum(axis=1)
    are_errors = ensemble.outputs.classes is not None
    if are_errors:
        member_error = units.weighted(count).rate(errors.sum(axis=1) / count)
    else:
        squares = np.einsum("sm,sm->s", errors, errors)
        member_error = units.weighted(count).unbounded(squares / count)
    correlation = mean_correlation(errors, asked, units, are_errors)
    whole, specific, why_not = (
        (None, None, "harder classes came first")
        if evaluation is None
        else _information(evaluation, units)
    )
    return {
        "n_samples": len(errors),
        "member_error": member_error.interval(),
        "correlation": correlation.interval() if correlation else None,
        "I_E": whole,
        "I_SE": specific,
        "why_not": why_not,
    }


def _by_class(ensemble: MemberLosses, evaluation: Evaluation) -> list[dict[str, Any]]:
    """Those with most errors first."""
    target = ensemble.loss.y
    index = encode_by_appearance(target)
    wrong = np.bincount(index, ensemble.loss.units.share * ensemble.errors.sum(axis=1))
    members = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index)))
    found = []
    for rank, k in enumerate(np.argsort(-wrong.round(12), kind="stable")):
        rows, own = members[k], None
        if rank < max(3, _CLASS_BUDGET // ensemble.size):
            own = Evaluation(evaluation.predictions.take(rows), evaluation.params)
        label = target[rows[0]]
        label = label.item() if target.dtype.kind in "biuf" else str(label)
        found.append({"class": label} | _describe(ensemble, rows, own))
    return found


def scores_within_classes(ensemble: MemberLosses) -> tuple[Array, Array] | None:
    """Each member's score for the true class; and the same, less the class's mean."""
    if ensemble.outputs.kind != "classifier" or not ensemble.loss.scoring.is_on_scores:
        return None
    loss = ensemble.loss
    scores, centred = np.empty((2, ensemble.size, len(loss.y)))
    for member in range(ensemble.size):
        responses = of_member(ensemble.outputs, member)
        own = responses.get("predict_proba", responses.get("decision_function"))
        if own is None:
            return None
        own = np.column_stack([-own, own]) if own.ndim == 1 else own
        scores[member] = loss.of_true_class(own)
        share = loss.units.weighted(ensemble.rows_of(member)).share
        sums, mass = (np.bincount(loss.codes, share * x) for x in (scores[member], 1))
        centred[member] = scores[member] - (sums / np.where(mass, mass, 1))[loss.codes]
    centred[np.abs(centred) < 1e-12 * np.abs(scores).max(axis=1, keepdims=True)] = 0
    return scores.T, centred.T


def how_dependent(
    ensemble: MemberLosses, evaluation: Evaluation, centred_scores: Array | None
) -> Dependence:
    units, kind = ensemble.loss.units, ensemble.outputs.kind
    overall = _describe(ensemble, slice(None), evaluation)
    size = float(ensemble.asked_share.sum())
    decomposition = on_scores = None
    if kind == "regressor" and ensemble.asked is None:
        keys = "ensemble_loss", "member_loss", "diversity"
        terms = LOSSES["squared"](evaluation.predictions)
        decomposition = {k: units.unbounded(t).interval() for k, t in zip(keys, terms)}
    if centred_scores is not None:
        on_scores = mean_correlation(centred_scores, ensemble.asked, units, False)
    has_classes = kind in ("classifier", "output code")
    return {
        **overall,
        "by_class": _by_class(ensemble, evaluation) if has_classes else [],
        "decomposition": decomposition,
        "effective_members": effective_members(overall["correlation"], size),
        "answers_per_sample": size,
        "score_correlation": on_scores.interval() if on_scores else None,
    }


def _some_rows(units: Units, rng: np.random.RandomState) -> Array:
    """Whole units; or where they are large, a part of each."""
    n_rows = len(units.share)
    if units.unit is None or n_rows > 25 * len(units.unit_share):
        return np.sort(rng.permutation(n_rows)[:_TEST_SAMPLES])
    turn = rng.permutation(len(units.unit_share))[units.unit]
    return np.sort(np.argsort(turn, kind="stable")[:_TEST_SAMPLES])


def beyond_chance(
    ensemble: MemberLosses, n_permutations: int, rng: np.random.RandomState
) -> Chance:
    """A permutation test, within the true classes where they have samples to swap."""
    table, rows = ensemble.outputs.table, _some_rows(ensemble.loss.units, rng)
    varying = np.flatnonzero(np.ptp(ensemble.errors[rows], axis=0) > 0)
    cells = np.ix_(rows, rng.permutation(varying)[:_TEST_MEMBERS])
    errors = ensemble.errors[cells]
    params: dict[str, Any] = {"measure": "residual_correlation"}
    if ensemble.outputs.classes is not None:
        params = {"measure": "phi_R", "diagonal": False}
        if ensemble.asked is not None:  # phi_R is mostly noise where pairs share little
            params = {"measure": "correlation"}
        columns = ensemble.loss.y[rows].reshape(len(rows), -1).T
        codes = np.column_stack(list(map(encode_by_appearance, columns)))
        strata = encode_by_appearance(cell_ids(codes, int(codes.max()) + 1))
        if strata.max() < len(rows) / 2:
            params["strata"] = strata
    found: Chance = {
        "n_samples": len(rows),
        "n_members": errors.shape[1],
        "within_classes": "strata" in params,
        "measure": None,
        "statistic": None,
        "expected": None,
        "pvalue": None,
        "dependent": None,
    }
    if errors.shape[1] < 2 or np.count_nonzero(errors.any(axis=1)) < 5:
        return found
    is_regression = ensemble.outputs.classes is None
    asked = None if ensemble.asked is None else ensemble.asked[cells]
    some = Predictions(
        np.zeros((len(rows), 1), errors.dtype),
        errors,
        take_rows(table.weight, rows),
        [""] * errors.shape[1],
        task="regression" if is_regression else "labels",
        asked=asked,
        answered=asked,
        groups=take_rows(table.groups, rows),
    )
    used, _ = some.find_usable()
    some, measure = some.take(used), MEASURES[params["measure"]]
    strata = encode_by_appearance(params.get("strata", np.zeros(len(rows)))[used])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about a table that nobody has seen
        result = permutation_test(
            measure,
            Evaluation(some, {}).input_of(measure),
            params,
            strata,
            some.groups,
            n_permutations,
            int(rng.randint(MAX_SEED)),
        )
    if np.isfinite(result.pvalue):
        found["measure"], found["statistic"] = params["measure"], result.statistic
        found["expected"] = float(np.nanmean(result.null_distribution))
        found["pvalue"], found["dependent"] = result.pvalue, result.pvalue <= LEVEL
    return found
