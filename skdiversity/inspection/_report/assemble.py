"""Gather the findings on one table of outputs."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from sklearn.utils import check_random_state

from ..._losses.estimate import Units
from ..._losses.formulas import eps_of
from ..._losses.loss import Loss
from ..._utils.fitting import MAX_SEED
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._responses import scores_of
from ...metrics._counts import check_matrix_size
from ...metrics._evaluation import Evaluation
from ...metrics._registry import MEASURES
from .advice import advise, code_for, summarize
from .findings.correlation import correlation_matrix
from .findings.dependence import (
    beyond_chance,
    errors_of,
    how_dependent,
    scores_within_classes,
)
from .findings.gains import does_it_help
from .findings.limit import with_more_members
from .findings.member_losses import Trial
from .findings.remedies import Splits, nothing_tried, try_remedies
from .findings.standouts import are_identical, closest_pair, who_matters
from .findings.types import Findings, Kind, Note, Outcome

N_PERMUTATIONS = 199


def _notes(trial: Trial, given: Mapping[str, Any], splits: Splits | None) -> list[Note]:
    outputs = trial.outputs
    is_table, is_classifier = "model" not in given, outputs.kind == "classifier"
    tested = None if splits is None else np.concatenate([test for _, test in splits])
    applies: dict[Note, Any] = {
        "learned": outputs.origin == "learned",
        "boosted": outputs.origin == "boosted",
        "training samples": outputs.saw_samples,
        "out of bag": given["is_oob"],
        "skipped": trial.asked is not None and not given["is_oob"],
        "cut": is_classifier
        and trial.has_probabilities
        and (is_table or trial.loss.is_on_scores),
        "ordered scores": is_table
        and not trial.has_probabilities
        and outputs.table.looks_like_scores,
        "unscored": len(trial.own) < np.count_nonzero(trial.asked_share),
        "later rows": tested is not None
        and (not is_table or len(set(tested)) < len(trial.errors)),
    }
    return [note for note, holds in applies.items() if holds]


def _why_no_remedies(trial: Trial, given: Mapping[str, Any]) -> Outcome | None:
    if trial.outputs.saw_samples:
        return "training samples"
    is_flawless = trial.is_combined and trial.loss.key and trial.whole.value == 0
    if is_flawless or not (trial.errors.any() or trial.loss.is_on_scores):
        return "no error"
    if not given["remedies"]:
        return "not asked"
    if not trial.shares_a_target:
        return "own targets"
    return "out of bag" if given["is_oob"] else None


def assemble(
    outputs: MemberOutputs,
    given: Mapping[str, Any],
    splits: Splits | None,
    params: Mapping[str, Any],
) -> tuple[Findings, Array]:
    """The findings and the matrix of correlations.

    `given` holds the caller's arguments, and `splits` any folds for the remedies.
    """
    table, names, is_regression = outputs.table, outputs.names, outputs.classes is None
    check_matrix_size(len(names))
    evaluation = Evaluation.trusted(table, params)
    # Each part draws from its own stream, so that leaving one out changes no other.
    seeds = check_random_state(evaluation.params["random_state"]).randint(
        MAX_SEED, size=5
    )
    for_curve, for_limit, for_test, for_remedies = map(np.random.RandomState, seeds[1:])
    units = Units.of(len(table.y_pred), table.weight, table.groups)
    assert outputs.target is not None
    proba = scores_of(outputs, "predict_proba")
    eps = 0.0 if proba is None else eps_of(proba)
    loss = Loss(given["scoring"], outputs.target, outputs.classes, units, seeds[0], eps)
    trial = Trial(outputs, loss, errors_of(evaluation, is_regression))

    ensemble = does_it_help(trial, for_curve)
    if not outputs.saw_samples:
        ensemble["limit"], ensemble["enough_members"] = with_more_members(
            trial, for_limit
        )
    measure = MEASURES["residual_correlation" if is_regression else "correlation"]
    correlation = evaluation.matrix(measure, warn=False)
    said, centred, pairs = table.y_pred, None, (trial.errors, correlation)
    if scores := scores_within_classes(trial):
        said, centred = scores
        pairs = centred, correlation_matrix(centred, trial.asked, units)
    all_identical = trial.shares_a_target and are_identical(
        trial, said, range(len(names))
    )
    dependence = how_dependent(trial, evaluation, centred)
    standouts = who_matters(trial)

    if outcome := _why_no_remedies(trial, given):
        remedies = nothing_tried(outcome)
    else:
        remedies, combiner = try_remedies(trial, splits, all_identical, for_remedies)
        remedies["code"] = None if combiner is None else code_for(combiner, given)
    n_permutations = params.get("n_permutations", N_PERMUTATIONS)
    found: Findings = {
        "summary": "",
        "kind": cast(Kind, outputs.kind),
        "is_regression": is_regression,
        "n_samples": len(trial.errors),
        "n_left_out": table.n_left_out,
        "n_groups": None if table.groups is None else int(table.groups.max()) + 1,
        "n_members": len(names),
        "member_word": "tree" if names[:2] == ["tree_0", "tree_1"] else "member",
        "loss": loss.name,
        "rule": outputs.rule,
        "rule_is_fixed": outputs.origin != "learned",
        "ensemble": ensemble,
        "dependence": dependence,
        "chance": beyond_chance(trial, n_permutations, for_test),
        **standouts,
        "pair": closest_pair(trial, said, *pairs),
        "all_identical": all_identical,
        **remedies,
        "notes": [
            *sorted(table.misread),
            *_notes(trial, given, splits),
            *sorted(units.doubts),
        ],
        "advice": [],
    }
    found["summary"], found["advice"] = summarize(found), advise(found)
    return found, correlation
