"""Gather the findings on an ensemble, one plain model, or a panel without truth."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import cast

import numpy as np
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from ..._data.predictions import Predictions
from ..._losses.estimate import Estimate
from ..._losses.row_order import ordered_blocks
from ..._utils.fitting import MAX_SEED
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._libraries.ensembles import is_made_of_trees
from ...members._outputs import with_answers
from ...metrics._counts import check_matrix_size
from ...metrics._evaluation import Evaluation
from ...metrics._registry import MEASURES
from .findings.agreement import how_much_agreement
from .findings.candidates import beside_the_model
from .findings.chance import beyond_chance
from .findings.dependence import how_dependent
from .findings.early_exit import early_exit
from .findings.failures import shared_failures
from .findings.gains import against_a_constant, against_the_members
from .findings.limit import with_more_members
from .findings.member_losses import MemberLosses
from .findings.remedies import what_would_help
from .findings.remedy_folds import RemedyFolds
from .findings.standouts import are_identical, closest_pair, who_matters
from .findings.suspects import no_better_than_chance, suspected_leaks
from .findings.types import Findings, Kind, Note, no_findings, take_doubts
from .findings.worth import likeness
from .options import Options
from .render.code import early_exit_code, remedy_code
from .render.summary import advise, summarize

_STAGES = "Losses", "Dependence", "Chance", "Members", "Failures", "Remedies"


def assemble(
    source: MemberOutputs | Predictions, options: Options
) -> tuple[Findings, Array, Array]:
    """The findings on some outputs, or on a bare table that has no truth.

    With them come the correlation of the members' errors, and the heat map's matrix.
    """
    table = source if isinstance(source, Predictions) else source.table
    check_matrix_size(len(table.names))
    findings = no_findings(table.names)
    findings["n_samples"], findings["n_left_out"] = len(table.y_pred), table.n_left_out
    findings["n_groups"] = None if table.groups is None else int(table.groups.max()) + 1
    findings["n_copies"], findings["answer_kind"] = options.n_copies, table.answer_kind
    if isinstance(source, Predictions):
        findings["agreement"], kappa = how_much_agreement(source, options.level)
        matrices = np.full(kappa.shape, np.nan), kappa
    else:
        matrices = _add_errors(findings, source, options)
    findings["notes"] += sorted(take_doubts(findings))
    findings["summary"], findings["advice"] = summarize(findings), advise(findings)
    return findings, *matrices


def _progress(verbose: bool) -> Iterator[None]:
    """Each step starts the next stage on a progress bar."""
    bar = tqdm(_STAGES, disable=not verbose)
    for stage in bar:
        bar.set_description(stage)
        yield


def _add_errors(
    findings: Findings, outputs: MemberOutputs, options: Options
) -> tuple[Array, Array]:
    """Add all that needs the truth, and give the two matrices of `assemble`."""
    stages, table = _progress(options.verbose), outputs.table
    next(stages)
    # The measures get the table as it came, and so equal those of the functions.
    evaluation = Evaluation.of_model(table, options.params)
    blocks = ordered_blocks(table, folds=options.fold_of(table))
    if blocks is not None and options.is_log and options.splits is None:
        findings["notes"].append("ordered items")  # only their ids put them in order
    elif blocks is not None:
        findings["notes"].append("ordered rows")
        findings["n_blocks"] = int(blocks.max()) + 1
        outputs = with_answers(outputs, replace(table, groups=blocks))
    # Each finding draws from its own stream, so that leaving one out changes no other.
    rng = check_random_state(evaluation.params.get("random_state", 0))
    seed, *seeds = rng.randint(MAX_SEED, size=5)
    *streams, for_remedies = map(np.random.RandomState, seeds)
    losses = MemberLosses.of(outputs, evaluation, options, int(seed))
    _describe_reading(findings, losses, options)
    against_a_constant(findings["ensemble"], losses)
    measure = "residual_correlation" if outputs.classes is None else "correlation"
    correlation = heat_map = evaluation.matrix(MEASURES[measure], warn=False)
    over_best, leaks = None, False
    if not options.is_one_model:
        over_best, leaks, heat_map = _add_members(
            findings, losses, evaluation, correlation, options, streams, stages
        )
    del evaluation  # it holds memory that the remedies need
    next(stages)
    folds = RemedyFolds(losses, table.groups, findings, options, for_remedies)
    if advised := what_would_help(findings, folds, options, over_best, leaks):
        findings["code"] = remedy_code(advised, folds.plan.combiner, options, outputs)
    if options.is_one_model:
        beside_the_model(findings, folds, correlation, options)
    list(stages)
    return correlation, heat_map


def _describe_reading(
    findings: Findings, losses: MemberLosses, options: Options
) -> None:
    """Add how the samples and the model were read."""
    outputs, scoring = losses.outputs, losses.loss.scoring
    findings["kind"] = "one model" if options.is_one_model else cast(Kind, outputs.kind)
    is_forest = outputs.origin == "exchangeable" and is_made_of_trees(options.model)
    word = "tree" if is_forest else "member"
    findings["member_word"] = "model" if options.is_one_model else word
    findings["loss"], findings["rule"] = scoring.loss_name, outputs.rule
    findings["scoring"] = options.scoring if isinstance(options.scoring, str) else None
    findings["score_key"] = None if options.scoring is None else scoring.key
    if outputs.classes is None:
        findings["dependence"]["worth_basis"] = "residuals"
    if options.has_model:
        findings["source"] = "fitted model" if options.is_fitted else "folds"
    elif outputs.classes is not None and not outputs.table.scores:
        findings["source"] = "labels"
    if options.candidates is not None:
        findings["failed_candidates"] = dict(options.candidates.failed)
        findings["columns"] = options.candidates.columns
    is_table, is_classifier = not options.has_model, outputs.kind == "classifier"
    tested = {row for _, test in options.splits or () for row in test.tolist()}
    applies: dict[Note, object] = {
        "learned": outputs.origin == "learned",
        "boosted": outputs.origin == "boosted",
        "out of bag": options.is_oob,
        "skipped": losses.asked is not None and not options.is_oob,
        "cut": is_classifier
        and losses.has_probabilities
        and (is_table or scoring.is_on_scores),
        "shifted decision": losses.loss.n_classes > 2
        and is_classifier
        and scoring.shifts_decision,
        "unscored": len(losses.alone) < np.count_nonzero(losses.asked_share),
        "later rows": tested and (not is_table or len(tested) < len(losses.errors)),
    }
    findings["notes"] += [note for note, holds in applies.items() if holds]


def _add_members(
    findings: Findings,
    losses: MemberLosses,
    evaluation: Evaluation,
    correlation: Array,
    options: Options,
    streams: list[np.random.RandomState],
    stages: Iterator[None],
) -> tuple[Estimate | None, bool, Array]:
    """Add what an ensemble's members show.

    The results are the gain over the best member, whether a member is too good to be
    honest beyond any doubt, and the heat map.
    """
    (for_curve, for_limit, for_test), part = streams, findings["ensemble"]
    over_best = against_the_members(part, losses, for_curve)
    part["limit"], part["enough_members"] = with_more_members(losses, for_limit)
    useless = no_better_than_chance(losses)
    leaking, is_flawless = suspected_leaks(losses, ~useless, correlation)
    findings["no_better_than_chance"] = list(compress(losses.names, useless))
    findings["suspected_leaks"] = list(compress(losses.names, leaking))
    findings["notes"] += ["suspected leak"] if leaking.any() else []
    findings["notes"] += ["no better than chance"] if useless.any() else []
    next(stages)
    alike, everyone = likeness(losses, correlation), range(losses.size)
    findings["dependence"] = how_dependent(losses, evaluation, alike, ~useless)
    findings["pair"] = closest_pair(losses, alike.responses, alike.values, alike.matrix)
    if losses.shares_a_target:
        findings["all_identical"] = are_identical(losses, alike.responses, everyone)
    next(stages)
    has_blocks = findings["n_blocks"] is not None
    findings["chance"] = beyond_chance(
        losses, options.n_permutations, for_test, has_blocks
    )
    next(stages)
    who_matters(findings, losses)
    findings["early_exit"] = early_exit(losses.outputs, losses.loss, options.model)
    if findings["early_exit"] is not None:
        findings["early_exit_code"] = early_exit_code(options, losses.outputs)
    next(stages)
    findings["failures"] = shared_failures(losses, options)
    return over_best, is_flawless, alike.matrix
