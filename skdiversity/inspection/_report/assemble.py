"""Gather the findings on one table of outputs."""

from typing import Any, cast

import numpy as np
from sklearn.utils import check_random_state

from ..._data.label_checks import looks_like_scores
from ..._losses.loss import Loss
from ..._losses.scoring import Scoring
from ..._utils.fitting import MAX_SEED
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._responses import precision_of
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
from .findings.member_losses import MemberLosses
from .findings.remedies import nothing_tried, try_remedies
from .findings.standouts import are_identical, closest_pair, who_matters
from .findings.types import Findings, Kind, Note, Options, Outcome, take_doubts

N_PERMUTATIONS = 199


def _notes(losses: MemberLosses, options: Options) -> list[Note]:
    outputs = losses.outputs
    is_table, is_classifier = not options.has_model, outputs.kind == "classifier"
    splits = options.splits
    tested = None if splits is None else np.concatenate([test for _, test in splits])
    applies: dict[Note, Any] = {
        "learned": outputs.origin == "learned",
        "boosted": outputs.origin == "boosted",
        "training samples": outputs.saw_samples,
        "out of bag": options.is_oob,
        "skipped": losses.asked is not None and not options.is_oob,
        "cut": is_classifier
        and losses.has_probabilities
        and (is_table or losses.loss.scoring.is_on_scores),
        "ordered scores": is_table
        and not losses.has_probabilities
        and looks_like_scores(outputs.table),
        "unscored": len(losses.alone) < np.count_nonzero(losses.asked_share),
        "later rows": tested is not None
        and (not is_table or len(set(tested)) < len(losses.errors)),
    }
    return [note for note, holds in applies.items() if holds]


def _why_no_remedies(losses: MemberLosses, options: Options) -> Outcome | None:
    if losses.outputs.saw_samples:
        return "training samples"
    is_flawless = (
        losses.is_combined and losses.loss.scoring.key and losses.whole.value == 0
    )
    if is_flawless or not (losses.errors.any() or losses.loss.scoring.is_on_scores):
        return "no error"
    if not options.remedies:
        return "not asked"
    if not losses.shares_a_target:
        return "own targets"
    return "out of bag" if options.is_oob else None


def assemble(outputs: MemberOutputs, options: Options) -> tuple[Findings, Array]:
    """The findings and the matrix of correlations."""
    params = options.params
    table, names, is_regression = outputs.table, outputs.names, outputs.classes is None
    check_matrix_size(len(names))
    evaluation = Evaluation.trusted(table, params)
    # Each part draws from its own stream, so that leaving one out changes no other.
    seeds = check_random_state(evaluation.params["random_state"]).randint(
        MAX_SEED, size=5
    )
    for_curve, for_limit, for_test, for_remedies = map(np.random.RandomState, seeds[1:])
    assert outputs.target is not None
    scoring = Scoring.of(options.scoring, outputs.classes)
    if outputs.kind != "separate outputs":
        scoring.check()
    loss = Loss.of(
        scoring,
        outputs.target,
        table.weight,
        table.groups,
        seed=seeds[0],
        eps=precision_of(outputs),
    )
    losses = MemberLosses(outputs, loss, errors_of(evaluation, is_regression))

    ensemble = does_it_help(losses, for_curve)
    if not outputs.saw_samples:
        ensemble["limit"], ensemble["enough_members"] = with_more_members(
            losses, for_limit
        )
    measure = MEASURES["residual_correlation" if is_regression else "correlation"]
    correlation = evaluation.matrix(measure, warn=False)
    responses, centred, pairs = table.y_pred, None, (losses.errors, correlation)
    if scores := scores_within_classes(losses):
        responses, centred = scores
        pairs = centred, correlation_matrix(centred, losses.asked, loss.units)
    all_identical = losses.shares_a_target and are_identical(
        losses, responses, range(len(names))
    )
    dependence = how_dependent(losses, evaluation, centred)
    standouts = who_matters(losses)

    if outcome := _why_no_remedies(losses, options):
        remedies = nothing_tried(outcome)
    else:
        remedies, combiner = try_remedies(
            losses, options.splits, all_identical, for_remedies
        )
        remedies["code"] = (
            None if combiner is None else code_for(combiner, options, table.layout)
        )
    n_permutations = params.get("n_permutations", N_PERMUTATIONS)
    findings: Findings = {
        "summary": "",
        "kind": cast(Kind, outputs.kind),
        "is_regression": is_regression,
        "n_samples": len(losses.errors),
        "n_left_out": table.n_left_out,
        "n_groups": None if table.groups is None else int(table.groups.max()) + 1,
        "n_members": len(names),
        "member_word": "tree" if names[:2] == ["tree_0", "tree_1"] else "member",
        "loss": loss.scoring.loss_name,
        "rule": outputs.rule,
        "rule_is_fixed": outputs.origin != "learned",
        "ensemble": ensemble,
        "dependence": dependence,
        "chance": beyond_chance(losses, n_permutations, for_test),
        **standouts,
        "pair": closest_pair(losses, responses, *pairs),
        "all_identical": all_identical,
        **remedies,
        "notes": [
            *sorted(table.misread),
            *_notes(losses, options),
        ],
        "advice": [],
    }
    findings["notes"] += sorted(take_doubts(findings))
    findings["summary"], findings["advice"] = summarize(findings), advise(findings)
    return findings, correlation
