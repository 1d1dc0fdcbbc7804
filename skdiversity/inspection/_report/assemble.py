"""Gather the findings on one table of outputs."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, cast

import numpy as np
from tqdm.auto import tqdm

from ..._data.predictions import Predictions
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...metrics._counts import check_matrix_size
from ...metrics._registry import MEASURES
from .advice import what_would_help, what_would_save
from .findings.agreement import how_much_agreement
from .findings.chance import beyond_chance
from .findings.dependence import how_dependent
from .findings.failures import row_losses, shared_failures
from .findings.gains import does_it_help
from .findings.limit import with_more_members
from .findings.member_losses import MemberLosses
from .findings.notes import notes_on
from .findings.standouts import are_identical, closest_pair, who_matters
from .findings.suspects import no_better_than_chance, suspected_leaks
from .findings.types import (
    Findings,
    Kind,
    Note,
    Options,
    SharedFailures,
    Source,
    take_doubts,
)
from .findings.worth import likeness
from .reading import read_losses
from .render.no_truth import NEEDS_LABELS, about_alpha
from .render.summary import advise, summarize

N_PERMUTATIONS = 199
#: The "kind" of a report on a table without any truth.
NO_TRUTH = "no truth"
_STAGES = (
    "Losses",
    "Dependence",
    "Chance",
    "Members",
    "Remedies",
    "Failures",
    "Early exit",
)


def _progress(verbose: bool) -> Iterator[None]:
    """Each step starts the next stage on a progress bar."""
    bar = tqdm(_STAGES, disable=not verbose)
    for stage in bar:
        bar.set_description(stage)
        yield


def _source(outputs: MemberOutputs, options: Options) -> Source:
    if options.has_model:
        return "fitted model" if options.cv is None or options.is_oob else "folds"
    return "table" if outputs.classes is None or outputs.table.scores else "labels"


def _failures(losses: MemberLosses, options: Options) -> SharedFailures:
    name, terms = "members' error", None
    if losses.is_combined:
        name, terms = row_losses(losses.loss, losses.today)
    elif losses.outputs.classes is None:
        name = "members' squared error"
    table, delta = losses.outputs.table, options.params.get("delta")
    failures = shared_failures(
        table, terms, options.X, delta=delta, seed=losses.loss.seed
    )
    index = None
    if options.index is not None:
        index = [str(options.index[row]) for row in failures["rows"]]
    return {**failures, "index": index, "loss": name}


def assemble(outputs: MemberOutputs, options: Options) -> tuple[Findings, Array, Array]:
    """The findings, the errors' correlations, and those that the heat map shows."""
    stages = _progress(options.verbose)
    next(stages)
    losses, evaluation, blocks, has_ordered_items, seeds, form = read_losses(
        outputs, options
    )
    groups, outputs, scoring = outputs.table.groups, losses.outputs, losses.loss.scoring
    table, names, is_regression = outputs.table, outputs.names, outputs.classes is None
    for_curve, for_limit, for_test, for_remedies = map(np.random.RandomState, seeds[1:])
    ensemble, gain_over_best = does_it_help(losses, for_curve)
    ensemble["limit"], ensemble["enough_members"] = with_more_members(losses, for_limit)
    useless = no_better_than_chance(losses)
    leaking, is_flawless = suspected_leaks(losses, ~useless)

    next(stages)
    measure = MEASURES["residual_correlation" if is_regression else "correlation"]
    correlation = evaluation.matrix(measure, warn=False)
    alike = likeness(losses, correlation)
    all_identical = losses.shares_a_target and are_identical(
        losses, alike.responses, range(len(names))
    )
    dependence = how_dependent(losses, evaluation, alike, ~useless)
    pair, heat_map = (
        closest_pair(losses, alike.responses, alike.values, alike.matrix),
        alike.matrix,
    )
    del alike, evaluation  # they hold the memory that the remedies need

    next(stages)
    n_permutations = options.params.get("n_permutations", N_PERMUTATIONS)
    chance = beyond_chance(
        losses, n_permutations, for_test, has_blocks=blocks is not None
    )
    next(stages)
    standouts = who_matters(losses)

    next(stages)
    remedies = what_would_help(
        losses,
        options,
        ensemble,
        gain_over_best,
        for_remedies,
        form,
        leaks=is_flawless,
        are_identical=all_identical,
        has_blocks=blocks is not None,
    )
    next(stages)
    failures = _failures(losses, options)
    next(stages)
    saving, saving_code = what_would_save(losses, options, int(seeds[0]))
    doubts: dict[Note, Any] = {
        "ordered rows": blocks is not None,
        "ordered items": has_ordered_items,
        "suspected leak": leaking.any(),
        "no better than chance": useless.any(),
    }
    findings: Findings = {
        "summary": "",
        "kind": cast(Kind, outputs.kind),
        "n_samples": len(losses.errors),
        "n_left_out": table.n_left_out,
        "n_groups": None if groups is None else int(groups.max()) + 1,
        "n_copies": options.n_copies,
        "n_blocks": None if blocks is None else int(blocks.max()) + 1,
        "n_members": len(names),
        "member_word": "tree" if names[:2] == ["tree_0", "tree_1"] else "member",
        "loss": scoring.loss_name,
        "scoring": options.scoring if isinstance(options.scoring, str) else None,
        "source": _source(outputs, options),
        "answer_kind": table.answer_kind,
        "rule": outputs.rule,
        "ensemble": ensemble,
        "dependence": dependence,
        "chance": chance,
        **standouts,
        "pair": pair,
        "all_identical": all_identical,
        "no_better_than_chance": list(compress(names, useless)),
        "suspected_leaks": list(compress(names, leaking)),
        **remedies,
        "failed_candidates": options.candidates.failed if options.candidates else {},
        "failures": failures,
        "early_exit": saving,
        "early_exit_code": saving_code,
        "notes": [
            *(doubt for doubt, holds in doubts.items() if holds),
            *notes_on(losses, options),
        ],
        "advice": [],
    }
    findings["notes"] += sorted(take_doubts(findings))
    findings["summary"], findings["advice"] = summarize(findings), advise(findings)
    next(stages, None)
    return findings, correlation, heat_map


def assemble_agreement(
    table: Predictions, level: str | None
) -> tuple[dict[str, Any], Array, Array]:
    """The findings, the errors' unknown correlations, and the pairs' kappas."""
    check_matrix_size(len(table.names))
    agreement, kappa = how_much_agreement(table, level)
    notes = sorted(take_doubts(agreement))
    findings = {
        "summary": f"{about_alpha(agreement, len(table.names))} {NEEDS_LABELS}",
        "kind": NO_TRUTH,
        "n_samples": len(table.y_pred),
        "n_groups": None if table.groups is None else int(table.groups.max()) + 1,
        "n_members": len(table.names),
        "member_word": "member",
        "members": [{"name": name, "loss": None} for name in table.names],
        "ensemble": {"loss": None, "verdict": None},
        "dependence": {**agreement, "worth": None, "effective_members": None},
        "remedies": [],
        "code": None,
        "notes": notes,
        "advice": [NEEDS_LABELS],
    }
    return findings, np.full(kappa.shape, np.nan), kappa
