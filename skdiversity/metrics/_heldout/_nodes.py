"""Binned errors as a sequence of yes-or-no questions.

A member's bin is told by asking "at least bin 1?", then "at least bin 2?", until the
answer is no. Each question is a node, so one binary model serves any number of bins.
"""

from dataclasses import dataclass

import numpy as np

from ..._utils.validation import Array
from .._counts import Binned


@dataclass
class Nodes:
    """The questions. Node k asks whether ``member[k]`` is above bin ``floor[k]``.

    It is asked only on the rows where that member reached that bin.
    """

    member: Array
    floor: Array

    @classmethod
    def of(cls, data: Binned) -> "Nodes":
        """Make a node for each occupied bin of each member, except its highest."""
        member, floor = np.nonzero(data.marginals.T)
        inner = np.append(member[1:] == member[:-1], False)
        return cls(member[inner], floor[inner].astype(data.codes.dtype))

    def ask(self, codes: Array) -> "NodeValues":
        bins = np.ascontiguousarray(codes.T)[self.member]
        floor = self.floor[:, None]
        yes, asked = bins > floor, bins >= floor
        return NodeValues(bins, yes.astype(np.float32), asked.astype(np.float32))


@dataclass
class NodeValues:
    """Per node and row: the member's bin, the answer, and whether it was asked."""

    bins: Array
    yes: Array
    asked: Array

    def rates(self, weight: Array) -> Array:
        """Each node's share of yes, as a column, kept away from 0 and 1."""
        return ((self.yes @ weight + 0.5) / (self.asked @ weight + 1))[:, None]

    def standardized(self, rate: Array) -> Array:
        """Values of mean 0 and, where asked, variance 1."""
        return (self.yes - rate * self.asked) / np.sqrt(rate * (1 - rate))

    def log_likelihood(self, log_odds: Array) -> Array:
        """The log-probability of each row's answers."""
        softplus = np.maximum(log_odds, 0) + np.log(1 + np.exp(-np.abs(log_odds)))
        terms = self.yes * log_odds - self.asked * softplus
        return terms.sum(axis=0, dtype=np.float64)


def logit(p: Array) -> Array:
    return np.log(p / (1 - p))
