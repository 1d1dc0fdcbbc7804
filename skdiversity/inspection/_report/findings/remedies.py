"""What would help: which remedies to try, and which one to recommend."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...._losses.estimate import (
    MIN_UNITS,
    Estimate,
    as_numbers,
    effective_count,
    interval,
)
from ....ensemble._blend.base import MAX_BLENDED
from .member_losses import MemberLosses
from .remedy_folds import RemedyFolds, Tried
from .types import Ensemble, Outcome, Remedies, Remedy, RemedyName

_FEWEST_UNITS = 20
# A gain below this share of the loss is not worth a change.
NEGLIGIBLE = 0.02


class Advice(NamedTuple):
    """What to build: a remedy, and the unfitted combiner with its arguments."""

    name: RemedyName
    combiner: Any
    #: For a threshold: its value, and the model's method that it is for, if any.
    threshold: float | None = None
    method: str | None = None


def nothing_tried(outcome: Outcome) -> Remedies:
    return {"remedies": [], "outcome": outcome, "blend_curve": [], "code": None}


def near_the_best(tried: list[Tried]) -> list[Tried]:
    best = max(tried, key=lambda t: t.gain.value).gain
    return [t for t in tried if t.gain.value >= best.value - math.sqrt(best.variance)]


def _smallest_good_blend(blends: list[Tried]) -> list[Tried]:
    """The smallest blend that is about as good as the best, the whole one aside."""
    small = [t for t in near_the_best(blends) if t is not blends[-1]]
    return small[:1] or blends[-2:-1]


def recommend(tried: list[Tried]) -> Tried | None:
    """The simplest of the best remedies whose gain holds, given how many were tried."""
    # One-sided at 5% for all together, and never looser than the interval shown.
    n_tests = sum(bool(np.any(t.gain.deviations)) for t in tried) / 2
    helpful = [t for t in tried if t.helps(n_tests)]
    threshold = next((t for t in helpful if t.name == "threshold"), None)
    if threshold is not None:  # anything else has to add to it
        helpful = [
            t for t in helpful if (threshold.loss - t.loss).exceeds_zero(n_tests)
        ]
    if not helpful:
        return threshold
    return min(near_the_best(helpful), key=lambda t: (t.kept.sum(), -t.gain.value))


def _outcome(
    today: Estimate, remedies: list[Remedy], tried: list[Tried], alike: bool
) -> Outcome:
    """The outcome, where no remedy is recommended.

    An average that changes nothing is today's rule. A blend that changes nothing on
    these rows may still gain on others, as its interval says.
    """
    ends = [
        remedy["gain"]["high"]
        for remedy, t in zip(remedies, tried)
        if (t.name != "average" or np.any(t.gain.deviations)) and not t.is_constant
    ]
    is_slight = all(
        end is not None and end <= NEGLIGIBLE * abs(today.value) for end in ends
    )
    return "will not help" if alike or is_slight else "cannot tell"


def _best_member(
    part: Ensemble, gain_over_best: Estimate, fitter: RemedyFolds
) -> Tried:
    """The comparison with the best member as a remedy, so that it is made only once."""
    loss, over_best = part["best_member_loss"], part["gain_over_best"]
    assert loss is not None and over_best is not None
    value, low, high = as_numbers(over_best)
    shown = loss.copy(), interval(0.0 - value, 0.0 - high, 0.0 - low)
    gain, today = -gain_over_best, fitter.today
    kept = np.array(fitter.ensemble.names) == part["best_member"]
    is_constant = fitter.is_constant(
        fitter.ensemble.outputs.table.y_pred[:, kept.argmax()]
    )
    return Tried(
        "best member",
        {"strategy": "best"},
        today - gain,
        gain,
        kept,
        shown,
        is_constant,
    )


def why_too_little(
    ensemble: MemberLosses, fitter: RemedyFolds, has_blocks: bool
) -> Outcome | None:
    """Why no remedy can be tried. Blocks of rows may be fewer than groups."""
    if ensemble.size > MAX_BLENDED:
        return "too many members"
    units = ensemble.loss.units
    fewest = max(_FEWEST_UNITS, 2 * int(np.count_nonzero(ensemble.loss.class_share)))
    count = effective_count(units.share) if has_blocks else units.count
    is_enough = count >= fewest - 1e-6 and units.count >= MIN_UNITS - 1e-6
    return None if is_enough and fitter.splits else "too few samples"


def try_remedies(
    fitter: RemedyFolds, part: Ensemble, gain_over_best: Estimate | None, alike: bool
) -> tuple[Remedies, Advice | None]:
    """The findings, and what to build. `alike` members say the same on every sample."""
    ensemble = fitter.ensemble
    is_boosted = ensemble.outputs.origin == "boosted"
    steps = (
        np.geomspace(2, np.clip(2 * ensemble.size / 3, 2, 32), 5).round().astype(int)
    )
    sizes = [] if is_boosted else sorted({int(s) for s in steps if s < ensemble.size})
    # On other rows, or where it has to guess, the best member is another comparison.
    is_known = (
        fitter.tests_all_rows
        and ensemble.answered is None
        and len(ensemble.alone) == ensemble.size
    )
    tried, strategies = [], ["average"]
    if is_known and gain_over_best is not None and not is_boosted:
        tried.append(_best_member(part, gain_over_best, fitter))
    elif not is_boosted:
        strategies.insert(0, "best")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the reader has already warned of this table
        combiners = fitter.combiners(strategies, sizes)
        blends = combiners[len(strategies) :]
        tried += [
            *combiners[: len(strategies)],
            blends[-1],
            *_smallest_good_blend(blends),
        ]
        if threshold := fitter.threshold():
            tried.append(threshold)

    has_few_rows = ensemble.has_few_rows_for(ensemble.asked_share.sum())
    for t in {
        id(t): t for t in tried + blends if has_few_rows and not t.shown
    }.values():
        t.loss, t.gain = (
            replace(e, doubt="few rows for a fit") for e in (t.loss, t.gain)
        )
    chosen = None if has_few_rows else recommend(tried)
    if chosen is not None and not chosen.shown:
        chosen.kept = fitter.members_kept(chosen)
    remedies: list[Remedy] = []
    tried = [t for t in tried if not t.is_constant or t.name == "average"]
    for t in tried:
        loss, gain = t.shown or (t.loss.interval(), t.gain.interval())
        is_compared = threshold is not None and t is not threshold and not t.shown
        remedies.append(
            {
                "name": t.name,
                "members": [ensemble.names[i] for i in np.flatnonzero(t.kept)],
                "loss": loss,
                "gain": gain,
                "gain_over_threshold": (threshold.loss - t.loss).interval()
                if threshold and is_compared
                else None,
                "threshold": t.params.get("threshold"),
                "added": None,
                "recommended": t is chosen,
            }
        )
    # Copies can still gain from a threshold, or from being calibrated.
    loss_is_plain = (
        fitter.table.task == "labels" or ensemble.loss.scoring.fit_by == "auc"
    )
    findings: Remedies = {
        "remedies": remedies,
        "outcome": "helps"
        if chosen
        else _outcome(fitter.today, remedies, tried, alike and loss_is_plain),
        "blend_curve": [
            {"n_members": size, "loss": t.loss.interval(), "gain": t.gain.interval()}
            for size, t in zip([*sizes, ensemble.size], blends)
        ],
        "code": None,
    }
    if chosen is None:
        return findings, None
    if chosen.name == "threshold":
        average = fitter.plan.with_params(strategy="average").combiner
        return findings, Advice("threshold", average, **chosen.params)
    return findings, Advice(
        chosen.name, fitter.plan.with_params(**chosen.params).combiner
    )
