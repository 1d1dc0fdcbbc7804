"""Does the ensemble beat its members, and how does its loss fall with their number?"""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
from scipy.stats import rankdata

from ...._losses.estimate import Estimate, Interval, Units, interval
from ...._losses.loss import Loss, confusion_loss
from ...._losses.scorers import responses_of_proba
from ...._losses.targets import N_FOLDS
from ...._utils.validation import Array
from .member_losses import MemberLosses
from .types import Ensemble, Point, Verdict

#: The curve scores about so many numbers for each size, in 2 to 20 subsets.
_CURVE_CELLS, _SUBSETS, _MAX_SINGLES = 800_000, 20, 100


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
    """An interval for the best member that spans its own and a cross-fitted score."""
    count = ensemble.n_contenders
    if ensemble.has_few_rows_for(count * ensemble.asked_share.mean()):
        cross_fitted = cross_fitted.withheld("few rows for a fit")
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


def _subsets(
    size: int, count: int, most: int, rng: np.random.RandomState
) -> list[Array]:
    if comb(size, count) <= max(most, min(size, _MAX_SINGLES)):
        return list(map(np.array, combinations(range(size), count)))
    # Windows on one ring of the members use each of them about equally often.
    ring = rng.permutation(size)
    starts = np.linspace(0, size, min(size, most), endpoint=False).astype(int)
    return [np.sort(np.roll(ring, -start)[:count]) for start in starts]


def mean_of_subsets(
    ensemble: MemberLosses, count: int, rng: np.random.RandomState
) -> Estimate:
    """The rule's loss with `count` members drawn at random."""
    cells = len(ensemble.errors) * ensemble.loss.n_classes
    most = int(np.clip(_CURVE_CELLS // cells, 2, _SUBSETS))
    subsets = _subsets(ensemble.size, count, most, rng)
    losses = [ensemble.together(subset) for subset in subsets]
    undrawn = 1 - len(losses) / min(comb(ensemble.size, count), 10**9)
    spread = np.var([e.value for e in losses], ddof=1) if undrawn else 0
    return replace(Estimate.average(losses), noise=undrawn * spread / len(losses))


def _curve(ensemble: MemberLosses, rng: np.random.RandomState) -> list[Point]:
    """The loss against the number of members; empty where answers are skipped."""
    if not ensemble.holds_for_fewer or ensemble.asked is not None:
        return []
    steps = np.geomspace(1, ensemble.size, 6)
    points: list[Point] = []
    for count in sorted(set(steps.round().astype(int).tolist())):
        with suppress(ValueError):  # the scoring may refuse what few members predict
            loss = mean_of_subsets(ensemble, count, rng)
            points.append({"n_members": count, "loss": loss.interval()})
    return points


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


def against_a_constant(part: Ensemble, ensemble: MemberLosses) -> None:
    """Add the ensemble's loss, and its gain over the best constant prediction."""
    if not ensemble.is_combined:
        return
    part["loss"] = ensemble.whole.interval()
    if ensemble.answer_kind != "classes":
        return
    if constant := _constant_loss(ensemble.loss):
        # Some are known exactly, such as an AUC of 0.5.
        is_exact = np.abs(constant.deviations).sum() < 1e-6 * abs(constant.value)
        part["constant_loss"] = (
            interval(constant.value) if is_exact else constant.interval()
        )
        gain = constant - ensemble.whole
        part["gain_over_constant"] = gain.interval()
        # Where a heavy tail widens the interval, the units' ranks decide.
        terms = gain.contributions()
        ranks = Units.of(len(terms)).mean(np.sign(terms) * rankdata(np.abs(terms)))
        wins_by_ranks = gain.has_tails and ranks.exceeds_zero(5)
        is_doubted = gain.ends()[0] <= 0 and not wins_by_ranks
        part["beats_constant"] = bool(gain.value > 0 and not is_doubted)


def against_the_members(
    part: Ensemble, ensemble: MemberLosses, rng: np.random.RandomState
) -> Estimate | None:
    """Add the members' losses, and the ensemble's against their number.

    The result is its gain over the best member, for the remedies to rank by.
    """
    alone, part["curve"] = ensemble.alone, _curve(ensemble, rng)
    if not alone:
        return None
    weights = ensemble.asked_share[list(alone)]
    candidates = sorted(alone, key=ensemble.names.__getitem__)  # names break ties
    losses = [alone[member] for member in candidates]
    # Chosen on the samples that score it, the best of many equals would look too good.
    lowest, choice = _lowest(ensemble, losses, ensemble.loss.fold_of(losses[0]))
    best = candidates[lowest]
    average = Estimate.average([*alone.values()], weights)
    cross_fitted = Estimate.by_unit(losses, choice)
    # Among near equals the choice can be unlucky, but the best is never below average.
    is_unlucky = cross_fitted.value > average.value >= alone[best].value
    part["best_member"] = ensemble.names[best]
    chosen = average if is_unlucky else cross_fitted
    part["best_member_loss"] = _between(ensemble, alone[best], chosen)
    part["average_member_loss"] = average.interval()
    if not (ensemble.shares_a_target and ensemble.is_combined):
        return None

    def gain(member: int) -> Estimate:
        if (rows := ensemble.rows_of(member)) is None:
            return alone[member] - ensemble.whole
        return alone[member] - ensemble.loss.estimate(ensemble.current, rows)

    gains = {member: gain(member) for member in alone}
    average = Estimate.average([*gains.values()], weights)
    cross_fitted = Estimate.by_unit([gains[member] for member in candidates], choice)
    chosen = average if is_unlucky else cross_fitted
    over_best, over_average = (
        _between(ensemble, gains[best], chosen),
        average.interval(),
    )
    part["gain_over_best"], part["gain_over_average"] = over_best, over_average
    part["verdict"] = _verdict(over_best, over_average)
    return chosen
