"""A sequential test to stop a vote of exchangeable members, without calibration.

The members are asked in random order, so the first t of m are a sample without
replacement. With summed probabilities a and b for the two leading classes, a sample
stops once ``a - b >= z * sqrt((a + b) * (1 - t / m))``, or once the others could not
overturn the lead. The worst case is a sample on which all m end in a tie between two
classes. z is the least value at which such a sample stops on the losing class with a
chance of at most the tolerance, over all tests together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from ..._utils.validation import Array

_GROWTH = 1.4
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(64)
#: Under this z, a tie of many classes would be a worse case than a tie of two.
_MIN_Z = 1.0


def growing_sizes(first: int, n_members: int) -> list[int]:
    """The numbers of members after which to test, excluding `n_members` itself."""
    sizes = []
    while first < n_members:
        sizes.append(first)
        first = max(first + 1, round(first * _GROWTH))
    return sizes


@dataclass(frozen=True)
class SequentialVote:
    """The tests for one number of members and one tolerance."""

    n_members: int
    #: The numbers of members after which there is a test.
    sizes: tuple[int, ...]
    z: float

    def is_settled(self, first: Array, second: Array, size: int) -> Array:
        """Whether to stop, from the two greatest totals of `size` members."""
        lead, left = first - second, self.n_members - size
        is_clear = lead**2 >= self.z**2 * left / self.n_members * (first + second)
        return is_clear | (lead > left + 1e-6)

    def run(
        self, add: Callable[[Array, Array, slice], None], n_rows: int, n_classes: int
    ) -> tuple[Array, Array, Array]:
        """Return each row's class and members asked, and the rows tied by rounding.

        ``add(totals, rows, members)`` adds some members' probabilities for the
        undecided rows to their totals. `rows` is the same object until some row stops.
        """
        codes, asked = np.empty((2, n_rows), np.intp)
        rows, totals, start = np.arange(n_rows), np.zeros((n_rows, n_classes)), 0
        for size in self.sizes:
            add(totals, rows, slice(start, size))
            start, (first, second) = size, _two_greatest(totals)
            stops = self.is_settled(first, second, size)
            if stops.any():
                codes[rows[stops]] = totals.compress(stops, axis=0).argmax(axis=1)
                asked[rows[stops]] = size
                rows, totals = rows[~stops], totals.compress(~stops, axis=0)
            if not len(rows):
                return codes, asked, rows
        add(totals, rows, slice(start, self.n_members))
        codes[rows], asked[rows] = totals.argmax(axis=1), self.n_members
        first, second = _two_greatest(totals)
        # Whole votes add up exactly in any order. Fractions do not.
        close = np.flatnonzero(first - second < 1e-6)
        return codes, asked, rows[close[(totals[close] % 0.5).any(axis=1)]]


def _two_greatest(totals: Array) -> tuple[Array, Array]:
    n_rows, n_classes = totals.shape
    if n_classes > 32 or (n_classes > 1 and n_rows < 4 * n_classes):
        top = np.partition(totals, -2, axis=1)
        return top[:, -1], top[:, -2]
    # numpy reduces a short last axis slowly.
    first, second = np.zeros((2, n_rows))
    for column in np.ascontiguousarray(totals.T):
        np.maximum(second, np.minimum(first, column), out=second)
        np.maximum(first, column, out=first)
    return first, second


def _risk_if_normal(z: float, sizes: list[int], n_members: int) -> float:
    """The chance that a Brownian bridge first leaves the band on its upper side."""
    times = np.array(sizes) / (n_members - np.array(sizes))
    nodes, widths = z * _NODES, z * _NODE_WEIGHTS / math.sqrt(2 * math.pi)
    mass, risk = widths * np.exp(-(nodes**2) / 2), ndtr(-z)
    for correlation in np.sqrt(times[:-1] / times[1:]):
        spread = math.sqrt(1 - correlation**2)
        risk += mass @ ndtr((correlation * nodes - z) / spread)
        steps = (nodes[:, None] - correlation * nodes) / spread
        mass = widths / spread * (np.exp(-(steps**2) / 2) @ mass)
    return float(risk)


def _risk_if_votes(vote: SequentialVote) -> float:
    """The exact chance of stopping on the loser of the closest vote of two classes."""
    n_members, risk = vote.n_members, 0.0
    votes = np.arange(n_members // 2 + 1.0)
    chance = (votes == 0).astype(float)
    for size in range(1, vote.sizes[-1] + 1):
        moved = chance * (votes[-1] - votes) / (n_members - size + 1)
        chance -= moved
        chance[1:] += moved[:-1]
        if size in vote.sizes:
            leader = np.maximum(votes, size - votes)
            stops = vote.is_settled(leader, size - leader, size)
            risk += chance[stops & (2 * votes > size)].sum()
            chance[stops] = 0
    return risk


@lru_cache(maxsize=64)
def plan_vote(n_members: int, tolerance: float) -> SequentialVote:
    """Plan the tests. The first comes as soon as a unanimous vote could pass it."""
    for first in range(1, n_members):
        sizes = growing_sizes(first, n_members)
        unanimous = math.sqrt(first / (1 - first / n_members))
        z = max(-ndtri(tolerance), _MIN_Z)
        if 2 * first <= n_members and z > unanimous:
            continue

        def excess(z: float, sizes: list[int] = sizes) -> float:
            return _risk_if_normal(z, sizes, n_members) - tolerance

        if excess(z) > 0:
            z = brentq(excess, z, z + 3, xtol=1e-4) + 1e-4
        vote = SequentialVote(n_members, tuple(sizes), float(z))
        # Whole votes can land just past the boundary more often than a normal sum.
        while _risk_if_votes(vote) > tolerance:
            vote = SequentialVote(n_members, vote.sizes, vote.z + 0.02)
        if vote.z <= unanimous or 2 * first > n_members:
            return vote
    return SequentialVote(n_members, (), math.inf)
