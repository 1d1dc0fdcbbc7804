"""What the user could do next: the findings that come with lines of code."""

from dataclasses import replace

import numpy as np

from ..._losses.estimate import Estimate
from ...ensemble import BKSClassifier
from ...members._subsets import of_model
from .findings.early_exit import EarlyExit, early_exit
from .findings.member_losses import MemberLosses
from .findings.new_members import members_to_blend, try_new_members, with_new_members
from .findings.remedies import nothing_tried, try_remedies, why_too_little
from .findings.remedy_folds import BlendForm, RemedyFolds
from .findings.types import Ensemble, Options, Outcome, Remedies
from .render.code import code_for, early_exit_code, new_member_code


def _why_no_remedies(
    losses: MemberLosses, options: Options, leaks: bool
) -> Outcome | None:
    if losses.answer_kind == "correct":
        return "only marks"
    if leaks:
        return "suspected leak"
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


def what_would_help(
    losses: MemberLosses,
    options: Options,
    part: Ensemble,
    gain_over_best: Estimate | None,
    rng: np.random.RandomState,
    form: BlendForm,
    *,
    leaks: bool,
    are_identical: bool,
    has_blocks: bool,
) -> Remedies:
    """The remedies and any candidates, with the lines for the one that is advised."""
    if outcome := _why_no_remedies(losses, options, leaks):
        return nothing_tried(outcome)
    fitter, outputs = RemedyFolds(losses, options.splits, rng, form), losses.outputs
    if outcome := why_too_little(losses, fitter, has_blocks):
        return nothing_tried(outcome)
    remedies, advice = try_remedies(fitter, part, gain_over_best, are_identical)
    if advice is not None:
        remedies["code"] = code_for(advice, options, outputs)
    if options.candidates is None or not options.candidates.tables:
        return remedies
    members = members_to_blend(outputs, options.model)
    tried = try_new_members(members, options.candidates.tables, fitter)
    if losses.has_few_rows_for(len(members.names) + 1):
        tried = replace(tried, advised=None)
    remedies, added = with_new_members(remedies, tried, members.names)
    if added is not None:
        scoring = losses.loss.scoring.argument
        remedies["code"] = new_member_code(
            added, options, outputs.classes is None, scoring
        )
    return remedies


def what_would_save(
    losses: MemberLosses, options: Options, seed: int
) -> tuple[EarlyExit | None, str | None]:
    """What early exit would do, and the lines that build it."""
    outputs, model = losses.outputs, options.model
    if (
        outputs.kind != "classifier"
        or losses.answer_kind != "classes"
        or losses.loss.scoring.responses != ("predict",)
    ):
        return None, None
    methods = (getattr(model, name, None) for name in ("response", "stack_method"))
    reads_labels = isinstance(model, BKSClassifier) or "predict" in methods
    labels, response = of_model(outputs)["predict"], "predict" if reads_labels else None
    finding = early_exit(outputs, labels, losses.loss, seed, response=response)
    return finding, None if finding is None else early_exit_code(options, outputs)
