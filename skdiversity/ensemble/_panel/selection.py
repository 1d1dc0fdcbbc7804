"""Which members of a panel to keep.

`truth` has each row's weight, on its true class or spread as the whole panel believes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._losses.loss import confusion_loss
from ..._losses.scoring import Scoring
from ..._utils.validation import Array
from .._budget import Budget
from .votes import Votes

# The scorer is called only on this many top members by accuracy, and as many by
# balanced accuracy.
_SHORTLIST = 15


def first_best(values: Array, allowed: Array) -> int:
    """The position of the greatest allowed value. The first wins a near tie."""
    top = values[allowed].max()
    return int(np.argmax(allowed & (values >= top - 1e-9 * abs(top))))


def prefer_proven(allowed: Array, proven: Array) -> Array:
    return allowed & proven if (allowed & proven).any() else allowed


def best_member(
    votes: Votes, truth: Array, budget: Budget, proven: Array, scoring: Scoring | None
) -> int:
    """The member that does best alone, guessing evenly where it casts no vote."""
    allowed = prefer_proven(budget.additions([]), proven)
    totals = truth.sum(axis=0)
    plain, balanced = (
        votes.collect(mass - mass.mean(axis=1, keepdims=True))
        for mass in (truth, truth / np.where(totals > 0, totals, 1))
    )
    if scoring is None or scoring.fit_by in ("error", "log"):
        return first_best(plain, allowed)
    if scoring.fit_by == "balanced error":
        return first_best(balanced, allowed)
    scores = np.full(votes.n_members, -np.inf)
    candidates = np.flatnonzero(allowed)
    ranked = [
        np.argsort(-v[candidates].round(9), kind="stable") for v in (plain, balanced)
    ]
    for member in np.unique(candidates[np.array(ranked)[:, :_SHORTLIST]]):
        scores[member] = _score_alone(_codes_of(votes, member), truth, scoring)
    return first_best(scores if np.isfinite(scores).any() else plain, allowed)


def _codes_of(votes: Votes, member: int) -> Array:
    """A member's vote in each row, and the number of classes where it casts none."""
    answers, codes = votes.answers, np.full(votes.n_rows, votes.n_classes)
    theirs = np.flatnonzero(answers.members == member)
    codes[answers.rows[theirs]] = answers.codes[theirs]
    return codes


def _score_alone(codes: Array, truth: Array, scoring: Scoring) -> float:
    """One member's score, with an even guess where it casts no vote."""
    assert scoring.classes is not None
    k = len(scoring.classes)  # the scoring's classes come first among the codes
    counts = np.array([np.bincount(codes.clip(max=k), t, k + 1) for t in truth.T[:k]])
    counts = counts[:, :k] + counts[:, k:] / k
    return -confusion_loss(scoring, counts)


class LeastSquares(NamedTuple):
    """The sums with which the members' votes are regressed on the truth."""

    #: The covariance of each member's votes with the truth.
    covariance: Array
    variance: Array
    #: The covariances of each member's votes with one member's.
    with_member: Callable[[int], Array]


def least_squares(votes: Votes, truth: Array) -> LeastSquares:
    """The regression of the truth on votes for classes, with a bias for each."""
    k, weight = votes.n_classes, truth.sum(axis=1, keepdims=True)

    def covariances(values: Array) -> Array:
        values = values - values.mean(axis=1, keepdims=True)
        return votes.collect(values - weight * values.sum(axis=0) / weight.sum())

    def with_member(member: int) -> Array:
        return covariances(weight * (_codes_of(votes, member)[:, None] == np.arange(k)))

    totals = votes.totals(weight[:, 0])
    bias = totals - totals.mean(axis=1, keepdims=True)
    variance = totals.sum(axis=1) * (1 - 1 / k) - (bias**2).sum(axis=1) / weight.sum()
    return LeastSquares(covariances(truth), variance, with_member)


def forward_selection(
    problem: LeastSquares,
    budget: Budget,
    proven: Array,
    *,
    by_price: bool,
    contrary: bool,
) -> tuple[list[int], Array]:
    """Select members greedily by least squares. Return them in order, with the gains.

    Each step is one pass over the votes, and a copy of a chosen member gains nothing. A
    member that is reliably wrong counts as useful only if `contrary` is True.
    """
    # The 1 is a ridge penalty, against overfitting a few rows.
    covariance, variance = problem.covariance.copy(), 1 + problem.variance
    price = budget.costs + 1e-9 * (budget.costs.max() or 1) if by_price else 1
    chosen: list[int] = []
    gains, basis = [], np.empty((0, len(variance)))
    while (allowed := budget.additions(chosen)).any():
        gain = covariance * (covariance if contrary else np.abs(covariance)) / variance
        if not chosen:
            allowed = prefer_proven(allowed, proven)
        elif not (allowed := allowed & (gain > 0)).any():
            break
        member = first_best(gain / price, allowed)
        chosen.append(member)
        gains.append(gain[member])
        with_member = problem.with_member(member)
        direction = (with_member - basis[:, member] @ basis) / np.sqrt(variance[member])
        covariance -= direction * covariance[member] / np.sqrt(variance[member])
        variance = np.maximum(variance - direction**2, 1)
        basis = np.vstack([basis, direction])
    return chosen, np.array(gains)
