"""Does the ensemble beat its members, and how does its loss fall with their number?"""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
from scipy.stats import rankdata

from ...._losses.estimate import Estimate, Interval, interval
from ...._losses.loss import Loss, confusion_loss
from ...._losses.scorers import responses_of_proba
from ...._losses.targets import N_FOLDS
from ...._utils.validation import Array
from .member_losses import MemberLosses
from .types import Ensemble, Point, Verdict

#: With more rows times classes, two subsets of each size have to do.
_MOST_SCORES = 5_000_000
_SUBSETS, _MOST_SINGLES = 20, 100
# With fewer answers than this, and than half the busiest member's, one is not the best.
_FEW_ANSWERS = 30


def _candidates(ensemble: MemberLosses) -> list[int]:
    """The members that may be called the best, by name, so that order breaks no tie."""
    scored = sorted(ensemble.alone, key=ensemble.names.__getitem__)
    if ensemble.asked is None:
        return scored
    counts = ensemble.n_answers
    least = min(_FEW_ANSWERS, counts[scored].max() / 2)
    return [member for member in scored if counts[member] >= least]


def _lowest(
    ensemble: MemberLosses, losses: list[Estimate], fold: Array
) -> tuple[int, Array]:
    """The position of the least loss; and for each fold, of the least on the others."""
    shares = np.array([np.bincount(fold, e.units.unit_share, N_FOLDS) for e in losses])
    totals = np.array([np.bincount(fold, e.contributions(), N_FOLDS) for e in losses])
    kept = np.column_stack([np.ones(N_FOLDS), 1 - np.eye(N_FOLDS)])
    shares, totals = shares @ kept, totals @ kept
    with np.errstate(divide="ignore", invalid="ignore"):
        values = totals / shares
        if ensemble.asked is not None:
            # A member with few answers may be lucky, so each has its upper end.
            worst = np.nan_to_num([e.ends()[1] - e.value for e in losses], nan=1e9)
            values += worst[:, None] / np.sqrt(shares)
    values = np.where(shares > 0, values, np.inf)
    least = values.min(axis=0)
    positions = np.argmax(values <= least + 1e-7 * np.abs(least), axis=0)
    return int(positions[0]), positions[1:][fold]


def _between(
    ensemble: MemberLosses, in_sample: Estimate, cross_fitted: Estimate
) -> Interval:
    """The best of several lies between its score and that of a cross-fitted choice."""
    count = ensemble.n_contenders
    if ensemble.has_few_rows_for(count * ensemble.asked_share.mean()):
        cross_fitted = replace(cross_fitted, doubt="few rows for a fit")
    both = in_sample.as_least_of(count).interval(), cross_fitted.interval()
    low, high = np.array([[e["low"], e["high"]] for e in both], dtype=float).T
    doubts = [doubt for e in both for doubt in e.get("doubts", ())]
    return interval(cross_fitted.value, low.min(), high.max(), doubts)


def _verdict(over_best: Interval, over_average: Interval) -> Verdict:
    if (over_best["low"] or 0) > 0:
        return "better than the best member"
    if (over_best["high"] or 0) < 0:
        return "worse than the best member"
    if (over_average["low"] or 0) > 0:
        return "better than the average member"
    return "no clear difference"


def _subsets(size: int, count: int, rng: np.random.RandomState) -> list[Array]:
    if comb(size, count) <= max(_SUBSETS, min(size, _MOST_SINGLES)):
        return list(map(np.array, combinations(range(size), count)))
    # Windows on one ring of the members use each of them about equally often.
    ring = rng.permutation(size)
    starts = np.linspace(0, size, min(size, _SUBSETS), endpoint=False).astype(int)
    return [np.sort(np.roll(ring, -start)[:count]) for start in starts]


def _is_wide(ensemble: MemberLosses) -> bool:
    return len(ensemble.errors) * ensemble.loss.n_classes > _MOST_SCORES


def mean_of_subsets(
    ensemble: MemberLosses, count: int, rng: np.random.RandomState
) -> Estimate:
    """The rule's loss with `count` members drawn at random."""
    subsets = _subsets(ensemble.size, count, rng)
    if _is_wide(ensemble) and count > 1:
        subsets = subsets[:1] + subsets[1:][-1:]  # the interval allows for the others
    losses = [ensemble.together(subset) for subset in subsets]
    undrawn = 1 - len(losses) / min(comb(ensemble.size, count), 10**9)
    spread = np.var([e.value for e in losses], ddof=1) if undrawn else 0
    return replace(Estimate.average(losses), noise=undrawn * spread / len(losses))


def _curve(ensemble: MemberLosses, rng: np.random.RandomState) -> list[Point]:
    """The loss against the number of members; empty where answers are skipped."""
    if not ensemble.holds_for_fewer or ensemble.asked is not None:
        return []
    steps = np.geomspace(1, ensemble.size, 3 if _is_wide(ensemble) else 6)
    counts = sorted(set(steps.round().astype(int).tolist()))
    return [
        {"n_members": count, "loss": mean_of_subsets(ensemble, count, rng).interval()}
        for count in counts
    ]


def _constant_loss(loss: Loss) -> Estimate | None:
    """The loss of the best prediction that is the same for all samples."""
    size, share = len(loss.y), loss.units.share
    if loss.classes is None:
        levels = [0.5] if loss.scoring.fit_by else np.linspace(0.025, 0.975, 39)
        order = np.argsort(loss.y)
        quantiles = loss.y[order][
            np.searchsorted(share[order].cumsum(), levels).clip(max=size - 1)
        ]
        best = min(
            [share @ loss.y, *quantiles],
            key=lambda c: loss.value(np.full(size, c, float)),
        )
        responses = {"predict": np.full(size, best, float)}
    elif loss.scoring.is_on_scores:
        proba = np.broadcast_to(
            loss.class_share[:-1] / loss.class_share[:-1].sum(), (size, loss.n_classes)
        )
        responses = responses_of_proba(proba, loss.classes, loss.scoring.responses)
    else:
        commonest = np.argsort(-loss.class_share[:-1].round(12), kind="stable")
        best = commonest[0]
        if loss.n_classes == 2 and loss.scoring.shifts_decision:
            confusions = np.zeros((2, 2, 2))
            confusions[0, :, 0] = confusions[1, :, 1] = size * loss.class_share[:-1]
            best = min(
                commonest, key=lambda k: confusion_loss(loss.scoring, confusions[k])
            )
        responses = {"predict": np.repeat(loss.classes[[best]], size)}
    with suppress(ValueError):  # a scorer may refuse a constant
        estimate = loss.estimate(responses)
        return estimate if np.isfinite(estimate.value) else None
    return None


def _is_clear(gain: Estimate) -> bool:
    """Whether a gain is shown. Where a heavy tail widens its interval, ranks decide."""
    low = gain.ends()[0]
    if not gain.value > 0 or low > 0 or np.isnan(low) or not gain.has_tails:
        return bool(gain.value > 0 and not low <= 0)
    terms = gain.contributions()
    ranks = np.sign(terms) * rankdata(np.abs(terms))
    return bool(ranks.sum() > 2.6 * np.sqrt(ranks @ ranks))


def does_it_help(
    ensemble: MemberLosses, rng: np.random.RandomState
) -> tuple[Ensemble, Estimate | None]:
    """The ensemble's loss beside its members', and against their number.

    The estimate is its gain over the best member, for the remedies to rank by.
    """
    alone = ensemble.alone  # first, so that a scorer's error names the member at fault
    part: Ensemble = {
        "loss": ensemble.whole.interval() if ensemble.is_combined else None,
        "best_member": None,
        "best_member_loss": None,
        "average_member_loss": None,
        "gain_over_best": None,
        "gain_over_average": None,
        "verdict": None,
        "curve": _curve(ensemble, rng),
        "limit": None,
        "enough_members": None,
        "constant_loss": None,
        "gain_over_constant": None,
        "beats_constant": False,
    }
    has_constant = ensemble.is_combined and ensemble.answer_kind == "classes"
    if has_constant and (constant := _constant_loss(ensemble.loss)):
        # Some are known exactly, such as an AUC of 0.5.
        is_exact = np.abs(constant.deviations).sum() < 1e-6 * abs(constant.value)
        part["constant_loss"] = (
            interval(constant.value) if is_exact else constant.interval()
        )
        part["gain_over_constant"] = (constant - ensemble.whole).interval()
        part["beats_constant"] = _is_clear(constant - ensemble.whole)
    if not alone:
        return part, None
    weights = ensemble.asked_share[list(alone)]
    candidates = _candidates(ensemble)
    losses = [alone[member] for member in candidates]
    # Chosen on the samples that score it, the best of many equals would look too good.
    lowest, choice = _lowest(ensemble, losses, ensemble.loss.fold_of(losses[0]))
    best = candidates[lowest]
    average, cross_fitted = (
        Estimate.average([*alone.values()], weights),
        Estimate.by_unit(losses, choice),
    )
    # Among near equals the choice can be unlucky, but the best is never below average.
    is_unlucky = cross_fitted.value > average.value >= alone[best].value
    part["best_member"] = ensemble.names[best]
    part["best_member_loss"] = _between(
        ensemble,
        alone[best],
        average if is_unlucky else cross_fitted,
    )
    part["average_member_loss"] = average.interval()
    if not (ensemble.shares_a_target and ensemble.is_combined):
        return part, None

    def gain(member: int) -> Estimate:
        rows = ensemble.rows_of(member)
        return alone[member] - (
            ensemble.whole
            if rows is None
            else ensemble.loss.estimate(ensemble.today, rows)
        )

    gains = {member: gain(member) for member in alone}
    average = Estimate.average([*gains.values()], weights)
    cross_fitted = Estimate.by_unit([gains[member] for member in candidates], choice)
    over_best = _between(
        ensemble,
        gains[best],
        average if is_unlucky else cross_fitted,
    )
    over_average = average.interval()
    part["gain_over_best"], part["gain_over_average"] = over_best, over_average
    part["verdict"] = _verdict(over_best, over_average)
    return part, average if is_unlucky else cross_fitted
