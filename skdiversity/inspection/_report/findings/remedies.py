"""What would help: which remedies to try, and which one to recommend."""

import math
import warnings

import numpy as np

from ...._losses.estimate import (
    MIN_UNITS,
    Estimate,
    as_numbers,
    effective_count,
    interval,
)
from ....ensemble._blend.base import MAX_BLENDED
from ..options import Options
from .new_members import best_new_member, try_new_members
from .remedy_folds import RemedyFolds, Trial, count_tests
from .shared import NEGLIGIBLE
from .types import BLENDS, Findings, Outcome, Remedy, RemedyName


def _near_the_best(trials: list[Trial]) -> list[Trial]:
    best = max(trials, key=lambda t: t.gain.value).gain
    return [t for t in trials if t.gain.value >= best.value - math.sqrt(best.variance)]


def recommend(trials: list[Trial]) -> Trial | None:
    """The simplest of the best remedies whose gain holds, given how many were tried."""
    n_tests = count_tests(trials)
    helpful = [t for t in trials if t.helps(n_tests) and not t.is_constant]
    threshold = next((t for t in helpful if t.name == "threshold"), None)
    if threshold is not None:  # anything else has to add to it
        helpful = [
            t for t in helpful if (threshold.loss - t.loss).exceeds_zero(n_tests)
        ]
    if not helpful:
        return threshold
    return min(_near_the_best(helpful), key=lambda t: (len(t.kept), -t.gain.value))


def _why_not_tried(folds: RemedyFolds, options: Options, leaks: bool) -> Outcome | None:
    losses, loss = folds.ensemble, folds.ensemble.loss
    is_flawless = losses.is_combined and loss.scoring.key and losses.whole.value == 0
    # Blocks of rows may be few where the rows are many.
    has_blocks = folds.findings["n_blocks"] is not None
    count = effective_count(loss.units.share) if has_blocks else loss.units.count
    fewest = 2 * max(MIN_UNITS, loss.n_classes * (losses.answer_kind == "classes"))
    reasons: dict[Outcome, object] = {
        "only marks": losses.answer_kind == "correct",
        "suspected leak": leaks,
        "no error": is_flawless
        or not (losses.errors.any() or loss.scoring.is_on_scores),
        "not asked": not options.remedies,
        "own targets": not losses.shares_a_target,
        "out of bag": options.is_oob,
        "too many members": losses.size > MAX_BLENDED,
        "too few samples": count < fewest - 1e-6
        or losses.has_few_rows_for(losses.asked_share.sum())
        or not (loss.units.are_enough or folds.is_in_time),
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    return reason or (None if folds.splits else "too few samples")


def _combined(
    folds: RemedyFolds, name: RemedyName, sizes: list[int], **params: str
) -> list[Trial]:
    """A trial for each of these sizes, and last for the combiner without a limit."""
    results = folds.cross_fit(
        folds.table, folds.plan.with_params(**params), [*sizes, None]
    )
    smaller = [
        folds.score("smaller blend", {"max_members": size}, said)
        for size, (said, _) in zip(sizes, results)
    ]
    trials = [*smaller, folds.score(name, params, results[-1][0])]
    for trial, (_, support) in zip(trials, results):
        trial.kept = folds.names_of(support)
    return trials


def _best_member(folds: RemedyFolds, over_best: Estimate | None) -> list[Trial]:
    """The comparison with the best member as a remedy, made anew only if it must be."""
    losses, part = folds.ensemble, folds.findings["ensemble"]
    name, loss = part["best_member"], part["best_member_loss"]
    shown = part["gain_over_best"]
    # On other rows, or where it has to guess, the best member is another comparison.
    is_known = np.array_equal(folds.tested, np.arange(len(losses.errors)))
    is_known &= losses.answered is None and len(losses.alone) == losses.size
    if not (is_known and over_best and name is not None and loss and shown):
        if folds.is_pooled:  # one tree of a forest is of no use
            return []
        return _combined(folds, "best member", [], strategy="best")
    value, low, high = 0.0 - as_numbers(shown)
    trial = Trial(
        "best member", {"strategy": "best"}, folds.current_loss + over_best, -over_best
    )
    trial.kept, trial.shown = [name], (loss.copy(), interval(value, high, low))
    labels = losses.outputs.table.y_pred[:, losses.names.index(name)]
    trial.is_constant = folds.is_constant(labels)
    return [trial]


def _recombinations(folds: RemedyFolds, over_best: Estimate | None) -> list[Trial]:
    """The remedies to list. The curve of all blends goes into the findings."""
    size, is_boosted = folds.ensemble.size, folds.ensemble.outputs.origin == "boosted"
    steps = np.geomspace(2, np.clip(2 * size / 3, 2, 32), 5).round().astype(int)
    sizes = sorted({int(step) for step in steps if step < size})
    if is_boosted or folds.is_pooled:
        sizes = []
    *smaller, whole = blends = _combined(folds, "blend", sizes)
    folds.findings["blend_curve"] = [
        {"n_members": n, "loss": t.loss.interval(), "gain": t.gain.interval()}
        for n, t in zip([*sizes, size], blends)
    ]
    if folds.options.is_one_model:
        return blends
    good = [t for t in _near_the_best(blends) if t is not whole]
    return [
        *([] if is_boosted else _best_member(folds, over_best)),
        *_combined(folds, "average", [], strategy="average"),
        whole,
        *(good[:1] or smaller[-1:]),
        *filter(None, [folds.threshold()]),
    ]


def _as_remedy(trial: Trial, threshold: Trial | None, is_advised: bool) -> Remedy:
    loss, gain = trial.shown or (trial.loss.interval(), trial.gain.interval())
    over_threshold = None
    if threshold and not (trial is threshold or trial.shown or trial.added):
        over_threshold = (threshold.loss - trial.loss).interval()
    return {
        "name": trial.name,
        "members": list(trial.kept),
        "loss": loss,
        "gain": gain,
        "gain_over_threshold": over_threshold,
        "threshold": trial.params.get("threshold"),
        "added": trial.added,
        "seconds": None,
        "recommended": is_advised,
    }


def what_would_help(
    findings: Findings,
    folds: RemedyFolds,
    options: Options,
    over_best: Estimate | None,
    leaks: bool,
) -> Trial | None:
    """Add the remedies and their outcome to the findings, and give any to advise."""
    if reason := _why_not_tried(folds, options, leaks):
        findings["outcome"] = reason
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the reader has already warned of this table
        trials = _recombinations(folds, over_best)
        additions = [] if options.is_one_model else try_new_members(folds)
    advised = recommend(trials)
    if advised and advised.name in (*BLENDS, "best member") and not advised.shown:
        advised.kept = folds.members_kept(advised.params)
    if advised and options.is_one_model and len(advised.kept) < 2:
        # The printed blend needs two members.
        advised.kept = list(dict.fromkeys([*advised.kept, *folds.ensemble.names]))[:2]
    added = best_new_member(additions, folds)
    if added and not (advised and advised.loss.value <= added.loss.value):
        advised = added
    threshold = next((t for t in trials if t.name == "threshold"), None)
    trials = [t for t in trials if not t.is_constant or t.name == "average"]
    remedies = [_as_remedy(t, threshold, t is advised) for t in trials + additions]
    # An average that changes nothing is the present rule. A blend that changes nothing
    # on these rows may still gain on others, as its interval says.
    ends = [
        remedy["gain"]["high"]
        for remedy, t in zip(remedies, trials)
        if (t.name != "average" or np.any(t.gain.deviations)) and not t.is_constant
    ]
    least = NEGLIGIBLE * abs(folds.current_loss.value)
    # Identical members can still gain from a threshold, or from being calibrated.
    is_plain = folds.table.task == "labels" or folds.loss.scoring.fit_by == "auc"
    is_slight = all(end is not None and end <= least for end in ends)
    is_slight |= findings["all_identical"] and is_plain
    findings["remedies"] = remedies
    findings["outcome"] = (
        "helps" if advised else "will not help" if is_slight else "cannot tell"
    )
    return advised
