"""Does the ensemble beat its members, and how does its loss fall with their number?"""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from ...._losses.estimate import Estimate, Interval, interval
from ...._losses.loss import N_FOLDS
from ...._utils.validation import Array
from .member_losses import MemberLosses
from .types import Ensemble, Point, Verdict

_SUBSETS, _MOST_SINGLES = 20, 100
# With fewer answers than this, and than half the busiest member's, one is not the best.
_HANDFUL = 30


def _candidates(ensemble: MemberLosses) -> list[int]:
    """The members that may be called the best, by name, so that order breaks no tie."""
    scored = sorted(ensemble.alone, key=ensemble.names.__getitem__)
    if ensemble.asked is None:
        return scored
    counts = ensemble.asked.sum(axis=0)
    least = min(_HANDFUL, counts[scored].max() / 2)
    return [member for member in scored if counts[member] >= least]


def _lowest(ensemble: MemberLosses, losses: list[Estimate], units: Array) -> int:
    """The position of the least loss on some units."""
    shares = np.array([e.units.unit_share[units].sum() for e in losses])
    totals = np.array([e.contributions()[units].sum() for e in losses])
    with np.errstate(divide="ignore", invalid="ignore"):
        values = totals / shares
        if ensemble.asked is not None:
            # Luck on few answers must not win, so each is taken at its worst.
            worst = np.nan_to_num([e.ends()[1] - e.value for e in losses], nan=1e9)
            values += worst / np.sqrt(shares)
    values = np.where(shares > 0, values, np.inf)
    return int(np.argmax(values <= values.min() + 1e-7 * abs(values.min())))


def _between(flattered: Estimate, fair: Estimate) -> Interval:
    """The best of several lies between its own score and that of a blind choice."""
    both = flattered.interval(), fair.interval()
    low, high = np.array([[e["low"], e["high"]] for e in both], dtype=float).T
    doubts = [doubt for e in both for doubt in e.get("doubts", ())]
    return interval(fair.value, low.min(), high.max(), doubts)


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


def mean_of_subsets(
    ensemble: MemberLosses, count: int, rng: np.random.RandomState
) -> Estimate:
    """The rule's loss with `count` members drawn at random."""
    losses = [ensemble.together(s) for s in _subsets(ensemble.size, count, rng)]
    undrawn = 1 - len(losses) / min(comb(ensemble.size, count), 10**9)
    spread = np.var([e.value for e in losses], ddof=1) if undrawn else 0
    return replace(Estimate.average(losses), noise=undrawn * spread / len(losses))


def _curve(ensemble: MemberLosses, rng: np.random.RandomState) -> list[Point]:
    """With skipped answers, a subset has another size on each sample."""
    if not ensemble.holds_for_fewer or ensemble.asked is not None:
        return []
    counts = sorted(set(np.geomspace(1, ensemble.size, 6).round().astype(int).tolist()))
    return [
        {"n_members": count, "loss": mean_of_subsets(ensemble, count, rng).interval()}
        for count in counts
    ]


def does_it_help(ensemble: MemberLosses, rng: np.random.RandomState) -> Ensemble:
    """The ensemble's loss beside its members', and against their number."""
    own = ensemble.alone  # first, so that a scorer's error names the member at fault
    found: Ensemble = {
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
    }
    if not own:
        return found
    weights = ensemble.asked_share[list(own)]
    candidates = _candidates(ensemble)
    losses = [own[member] for member in candidates]
    fold = ensemble.loss.fold_of(losses[0])
    best = candidates[_lowest(ensemble, losses, fold >= 0)]
    # Chosen on the samples that score it, the best of many equals would look too good.
    blind = np.array([_lowest(ensemble, losses, fold != f) for f in range(N_FOLDS)])[
        fold
    ]
    average, fair = (
        Estimate.average([*own.values()], weights),
        Estimate.by_unit(losses, blind),
    )
    # Among near equals the choice can be unlucky, but the best is never below average.
    is_unlucky = fair.value > average.value >= own[best].value
    found["best_member"] = ensemble.names[best]
    found["best_member_loss"] = _between(
        own[best].as_least_of(ensemble.n_contenders), average if is_unlucky else fair
    )
    found["average_member_loss"] = average.interval()
    if not ensemble.shares_a_target:
        return found

    def gain(member: int) -> Estimate:
        rows = ensemble.rows_of(member)
        return own[member] - (
            ensemble.whole
            if rows is None
            else ensemble.loss.estimate(ensemble.today, rows)
        )

    gains = {member: gain(member) for member in own}
    average = Estimate.average([*gains.values()], weights)
    fair = Estimate.by_unit([gains[member] for member in candidates], blind)
    over_best = _between(
        gains[best].as_least_of(ensemble.n_contenders), average if is_unlucky else fair
    )
    over_average = average.interval()
    found["gain_over_best"], found["gain_over_average"] = over_best, over_average
    found["verdict"] = _verdict(over_best, over_average)
    return found
