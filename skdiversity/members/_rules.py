"""Rules that turn some members' outputs into one prediction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from .._arrays import count_votes, encode
from .._validation import Array


class Rule:
    """Sums up the outputs of some members in `total`, and then decides."""

    #: Whether the total of a group is the sum of its members' totals.
    additive: ClassVar[bool] = True

    @property
    def description(self) -> str:
        raise NotImplementedError

    def total(self, members: Array) -> Array:
        raise NotImplementedError

    def decide(self, total: Array) -> Array:
        return total

    def proba(self, total: Array) -> Array | None:
        """Class probabilities, where the rule has them."""
        return None

    def without_each(self, n_members: int) -> Iterator[Array]:
        """The total of all members but the first, all but the second, and so on."""
        everyone = np.arange(n_members)
        whole = self.total(everyone)
        for member in everyone:
            if self.additive:
                yield whole - self.total(everyone[[member]])
            else:
                yield self.total(np.delete(everyone, member))


def _weighted(weights: Array, name: str) -> str:
    return f"weighted {name}" if np.ptp(weights) else name


def _shares(scores: Array) -> Array:
    """Rows that sum to 1; equal shares where no member has any weight."""
    scores = np.maximum(scores, 0)
    scores += ~scores.any(axis=1, keepdims=True)
    return scores / scores.sum(axis=1, keepdims=True)


@dataclass
class Vote(Rule):
    """The class with the greatest weight of votes; the first one in a tie."""

    labels: Array
    classes: Array
    weights: Array

    @property
    def description(self) -> str:
        return _weighted(self.weights, "plurality vote")

    @cached_property
    def _codes(self) -> Array:
        return encode(self.labels, self.classes)

    def total(self, members: Array) -> Array:
        votes = self._codes[:, members]
        return count_votes(votes, len(self.classes), self.weights[members])

    def decide(self, total: Array) -> Array:
        return self.classes[total.argmax(axis=1)]

    def proba(self, total: Array) -> Array:
        return _shares(total)


@dataclass
class Mean(Rule):
    """The weighted mean. The total's last column is the sum of the weights."""

    values: Array
    weights: Array

    @property
    def description(self) -> str:
        return _weighted(self.weights, "mean")

    def total(self, members: Array) -> Array:
        # One member after another, as scikit-learn adds them, so that ties agree.
        total = np.zeros((len(self.values), self.values[0, 0].size))
        for member in members:
            total += self.weights[member] * self.values[:, member].reshape(total.shape)
        return np.column_stack(
            [total, np.full(len(total), self.weights[members].sum())]
        )

    def _mean(self, total: Array) -> Array:
        return total[:, :-1] / (total[0, -1] or 1)

    def decide(self, total: Array) -> Array:
        return self._mean(total)[:, 0]


@dataclass
class MeanScore(Mean):
    """The class with the greatest mean probability or decision score."""

    classes: Array
    are_probabilities: bool

    @property
    def description(self) -> str:
        what = "probabilities" if self.are_probabilities else "decision scores"
        return _weighted(self.weights, f"mean of {what}")

    def decide(self, total: Array) -> Array:
        mean = self._mean(total)
        if self.values.ndim == 2:
            return self.classes[(mean[:, 0] > 0).astype(np.intp)]
        return self.classes[mean.argmax(axis=1)]

    def proba(self, total: Array) -> Array | None:
        if not self.are_probabilities:
            return None
        mean = self._mean(total)
        return np.clip(mean, 0, 1) if total[0, -1] else _shares(mean)


@dataclass
class Median(Rule):
    """The weighted median, which boosting uses for regression."""

    values: Array
    weights: Array
    additive = False
    description = "weighted median"

    def total(self, members: Array) -> Array:
        values = self.values[:, members]
        order = np.argsort(values, axis=1)
        below = np.cumsum(self.weights[members][order], axis=1)
        rows, middle = (
            np.arange(len(values)),
            (below >= below[:, -1:] / 2).argmax(axis=1),
        )
        return values[rows, order[rows, middle]]


@dataclass
class Decoding(Rule):
    """The class whose codeword fits best.

    An output adds `if_one` to the classes whose bit is 1, and `if_zero` to the rest.
    """

    if_one: Array
    if_zero: Array
    bits: Array
    classes: Array
    description = "best-fitting codeword"

    def total(self, members: Array) -> Array:
        bits = self.bits[:, members].T.astype(float)
        return self.if_one[:, members] @ bits + self.if_zero[:, members] @ (1 - bits)

    def proba(self, total: Array) -> Array:
        # Rounded, so that a tie is broken by class order and not by summation order.
        return softmax(np.round(total - total.max(axis=1, keepdims=True), 9), axis=1)

    def decide(self, total: Array) -> Array:
        return self.classes[self.proba(total).argmax(axis=1)]


@dataclass
class Greatest(Rule):
    """The class whose own output is greatest. A missing output counts as undecided."""

    values: Array
    undecided: float
    classes: Array
    additive = False
    description = "greatest output"

    def total(self, members: Array) -> Array:
        total = np.full(self.values.shape, self.undecided)
        total[:, members] = self.values[:, members]
        return total

    def decide(self, total: Array) -> Array:
        return self.classes[total.argmax(axis=1)]

    def proba(self, total: Array) -> Array | None:
        return _shares(total) if self.undecided else None


@dataclass
class SideBySide(Rule):
    """Outputs with separate targets are not combined: each stays a column."""

    predictions: Array
    additive = False
    description = "separate outputs"

    def total(self, members: Array) -> Array:
        return self.predictions[:, members]


@dataclass
class Transformed(Rule):
    """Another rule, applied where the members were trained and then mapped back."""

    inner: Rule
    inverse: Callable[[Array], Array]

    @property
    def description(self) -> str:
        return f"{self.inner.description} on the transformed scale"

    def total(self, members: Array) -> Array:
        return self.inner.total(members)

    def without_each(self, n_members: int) -> Iterator[Array]:
        return self.inner.without_each(n_members)

    def decide(self, total: Array) -> Array:
        return self.inverse(self.inner.decide(total))


def vote_or_mean(
    y_pred: Array, classes: Array | None, weights: Array, response: str = "predict"
) -> Rule:
    """The plain rule for this response."""
    if classes is None:
        return Mean(y_pred, weights)
    if response == "predict" and y_pred.ndim == 2:
        return Vote(y_pred, classes, weights)
    return MeanScore(y_pred, weights, classes, response != "decision_function")
