"""Rules that turn some members' outputs into one prediction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit

from .._losses.scorers import OutputsByMethod
from .._losses.ties import top_classes
from .._utils.arrays import encode, row_blocks
from .._utils.logistic import softmax
from .._utils.validation import Array


class Rule:
    """A combining rule: `total` aggregates outputs, and `decide` predicts from it."""

    #: Whether the total of a group is the sum of its members' totals.
    additive: ClassVar[bool] = True
    #: Mask of the answers that the members gave; None if none is missing.
    answered: Array | None = None

    @property
    def description(self) -> str:
        raise NotImplementedError

    def total(self, members: Array) -> Array:
        raise NotImplementedError

    def decide(self, total: Array) -> Array:
        return total

    def predict(self, members: Array) -> Array:
        return self.decide(self.total(members))

    def support(self, total: Array) -> Array | None:
        """A score for each class, if the rule predicts the highest-scoring class."""
        return None

    def proba(self, total: Array) -> Array | None:
        """Class probabilities, or None if the rule has none."""
        return None

    def margins(self, total: Array) -> Array | None:
        """Decision scores, or None if the rule has none."""
        return None

    def without_each(self, members: Array) -> Iterator[Array]:
        """The total of all `members` but the first, all but the second, and so on.

        A negative position stands for a member that the rule does not have.
        """

        def total(some: Array) -> Array:
            return self.total(some[some >= 0])

        def halve(some: Array, others: Array) -> Iterator[Array]:
            # Subtracting from the whole would leave rounding errors where ties were.
            if len(some) == 1:
                yield others
                return
            left, right = some[: len(some) // 2], some[len(some) // 2 :]
            yield from halve(left, others + total(right))
            yield from halve(right, others + total(left))

        if self.additive:
            return halve(members, total(members[:0]))
        return (total(np.delete(members, i)) for i in range(len(members)))


def _weighted(weights: Array, name: str) -> str:
    return f"weighted {name}" if np.ptp(weights) else name


def shares(scores: Array) -> Array:
    """Normalise rows to sum to 1. A row of zeros becomes uniform."""
    scores = np.maximum(scores, 0)
    scores += ~scores.any(axis=1, keepdims=True)
    return scores / scores.sum(axis=1, keepdims=True)


def both_sides(margins: Array) -> Array:
    """Expand the single margin of a binary problem to a column per class."""
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


def from_log_odds(margins: Array) -> Array:
    """Convert margins to probabilities. Binary margins are one-dimensional."""
    return expit(both_sides(margins)) if margins.ndim == 1 else softmax(margins, axis=1)


class ByClass(Rule):
    """Predicts the class with the greatest support, or the first one in a tie."""

    classes: Array

    def support(self, total: Array) -> Array:
        return total

    def decide(self, total: Array) -> Array:
        return self.classes[self.support(total).argmax(axis=1)]


@dataclass
class Vote(ByClass):
    """The class with the greatest weight of votes."""

    labels: Array
    classes: Array
    weights: Array
    answered: Array | None = None

    @property
    def description(self) -> str:
        return _weighted(self.weights, "plurality vote")

    @cached_property
    def _ballots(self) -> Sequence[Any]:
        """For each member, the rows that it answered and the codes of its answers."""
        if self.answered is None:
            codes = np.ascontiguousarray(encode(self.labels, self.classes).T)
            return [(slice(None), each) for each in codes]
        answered = (np.flatnonzero(each).astype(np.int32) for each in self.answered.T)
        return [
            (rows, encode(labels[rows], self.classes))
            for rows, labels in zip(answered, self.labels.T)
        ]

    def total(self, members: Array) -> Array:
        # Unweighted votes are counted in small integers, as there may be thousands of
        # classes.
        plain = (self.weights == 1).all()
        dtype = np.min_scalar_type(-len(self.weights) - 1) if plain else np.float64
        size, width = len(self.labels), len(self.classes) + 1
        votes, starts = np.zeros(size * width, dtype), width * np.arange(size)
        for weight, member in zip(self.weights[members].astype(dtype), members):
            rows, codes = self._ballots[member]
            votes[starts[rows] + codes] += weight
        return votes.reshape(size, width)[:, :-1]

    def proba(self, total: Array) -> Array:
        return shares(total)


class Samme(Vote):
    """AdaBoost's vote, with the scores of Zhu, Zou, Rosset and Hastie (2009)."""

    def margins(self, total: Array) -> Array:
        share, k = shares(total), len(self.classes)
        margins = (k * share - 1) / max(k - 1, 1)
        return margins[:, 1] - margins[:, 0] if k == 2 else margins

    def proba(self, total: Array) -> Array:
        return from_log_odds(self.margins(total) / max(len(self.classes) - 1, 1))


@dataclass
class Mean(Rule):
    """The weighted mean. The total's last column is each row's sum of weights."""

    values: Array
    weights: Array
    answered: Array | None = field(default=None, kw_only=True)

    @property
    def description(self) -> str:
        return _weighted(self.weights, "mean")

    def total(self, members: Array) -> Array:
        # One member after another, as scikit-learn adds them, so that ties agree.
        width = self.values[0, 0].size
        # numpy is slow along a short last axis.
        total = np.empty((len(self.values), width + 1), order="F" if width < 8 else "C")
        for rows in row_blocks(len(total), width, 2**16):
            sums = np.zeros(total[rows, :-1].shape)
            mass = np.zeros(() if self.answered is None else len(sums))
            for member in members:
                weight = self.weights[member]
                values = self.values[rows, member].reshape(sums.shape)
                if self.answered is not None:
                    weight = weight * self.answered[rows, member]
                    values = weight[:, None] * values
                elif weight != 1:
                    values = weight * values
                sums += values
                mass += weight
            total[rows, :-1], total[rows, -1] = sums, mass
        return total

    def _mean(self, total: Array, empty: float) -> Array:
        is_empty = total[:, -1] <= 0
        mean = total[:, :-1] / np.where(is_empty, 1, total[:, -1])[:, None]
        mean[is_empty] = empty
        return mean

    def decide(self, total: Array) -> Array:
        return self._mean(total, np.nan)[:, 0]


@dataclass
class MeanScore(ByClass, Mean):
    """The class with the greatest mean probability or decision score."""

    classes: Array
    are_probabilities: bool

    @property
    def description(self) -> str:
        what = "probabilities" if self.are_probabilities else "decision scores"
        return _weighted(self.weights, f"mean of {what}")

    def support(self, total: Array) -> Array:
        mean = self._mean(total, self.are_probabilities / len(self.classes))
        return both_sides(mean[:, 0]) if self.values.ndim == 2 else mean

    def proba(self, total: Array) -> Array | None:
        return np.clip(self.support(total), 0, 1) if self.are_probabilities else None

    def margins(self, total: Array) -> Array | None:
        if self.are_probabilities:
            return None
        return self.support(total)[:, 1 if self.values.ndim == 2 else slice(None)]


class MeanLogOdds(MeanScore):
    """The mean of margins that are log-odds."""

    def proba(self, total: Array) -> Array | None:
        margins = self.margins(total)
        return None if margins is None else from_log_odds(margins)


@dataclass
class Median(Rule):
    """The weighted median, which boosting uses for regression."""

    values: Array
    weights: Array
    additive = False
    description = "weighted median"

    def total(self, members: Array) -> Array:
        if not len(members):
            return np.full(len(self.values), np.nan)
        values = self.values[:, members]
        order = np.argsort(values, axis=1)
        below = np.cumsum(self.weights[members][order], axis=1)
        middle = (below >= below[:, -1:] / 2).argmax(axis=1)
        rows = np.arange(len(values))
        return values[rows, order[rows, middle]]


@dataclass
class Decoding(ByClass):
    """The class whose codeword fits best.

    An output adds `if_one` to the classes whose bit is 1, and `if_zero` to those whose
    bit is -1. A class's score is its mean over the outputs where its bit is not 0. The
    last row of the total counts those outputs.
    """

    if_one: Array
    if_zero: Array
    bits: Array
    classes: Array
    description: str = "best-fitting codeword"

    def total(self, members: Array) -> Array:
        bits = self.bits[:, members].T
        one, zero = bits > 0, ~bits if bits.dtype == bool else bits < 0
        sums = self.if_one[:, members] @ one.astype(float)
        sums += self.if_zero[:, members] @ zero.astype(float)
        return np.vstack([sums, (one | zero).sum(axis=0)])

    def gaps(self, total: Array) -> Array:
        """Each codeword's score minus that of the best codeword."""
        counts = total[-1]
        fit = total[:-1] * (counts.mean() / np.maximum(counts, 1))
        # Rounded, so that a tie is broken by class order and not by summation order.
        return np.round(fit - fit.max(axis=1, keepdims=True), 9)

    def support(self, total: Array) -> Array:
        return softmax(self.gaps(total), axis=1)

    def proba(self, total: Array) -> Array:
        return self.support(total)


@dataclass
class Greatest(ByClass):
    """The class whose own output is greatest. A missing output counts as undecided."""

    values: Array
    undecided: float
    classes: Array
    additive = False
    description = "greatest output"

    def total(self, members: Array) -> Array:
        total = np.full((len(self.values), len(self.classes)), self.undecided)
        # With two classes, only the second has an output.
        first = total.shape[1] - self.values.shape[1]
        total[:, first + members] = self.values[:, members]
        return total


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
    """Applies another rule on the transformed target scale, and inverts the result."""

    inner: Rule
    inverse: Callable[[Array], Array]
    answered: Array | None = None

    @property
    def description(self) -> str:
        return f"{self.inner.description} on the transformed scale"

    def total(self, members: Array) -> Array:
        return self.inner.total(members)

    def without_each(self, members: Array) -> Iterator[Array]:
        return self.inner.without_each(members)

    def decide(self, total: Array) -> Array:
        values = self.inner.decide(total)
        known = ~np.isnan(values)
        if known.any():
            values[known] = self.inverse(values[known])
        return values


def vote_or_mean(
    y_pred: Array,
    classes: Array | None,
    weights: Array,
    response: str = "predict",
    answered: Array | None = None,
) -> Rule:
    """The default rule: a vote for labels, and a mean for numbers or scores."""
    if not np.ptp(weights):
        weights = np.ones(len(weights))
    if classes is None:
        return Mean(y_pred, weights, answered=answered)
    if response == "predict" and y_pred.ndim == 2:
        return Vote(y_pred, classes, weights, answered)
    are_probabilities = response != "decision_function"
    return MeanScore(y_pred, weights, classes, are_probabilities, answered=answered)


def same_numbers(ours: Array, theirs: Array) -> bool:
    """Whether two arrays are equal up to single-precision rounding."""
    if ours.shape != theirs.shape:
        return False
    tolerance = 1e-5 * np.ptp(theirs) + 1e-6 * np.abs(theirs).max()
    return bool((np.abs(ours - theirs) <= tolerance).all())


def explains(rule: Rule, total: Array, prediction: Array, rows: Array | slice) -> bool:
    """Whether the rule reproduces a model's `prediction` on `rows`, up to ties."""
    if isinstance(rule, ByClass):
        top = top_classes(rule.support(total)[rows], 1e-6)
        predicted = encode(prediction, rule.classes)
        if predicted.shape != top.shape[:1] or predicted.max() == len(rule.classes):
            return False
        return bool(top[np.arange(len(top)), predicted].all())
    return isinstance(rule, SideBySide) or same_numbers(
        rule.decide(total)[rows], prediction
    )


def flat(prediction: Any) -> Array:
    """Copy a model's prediction to a dense array, flattening a single column."""
    values = (
        prediction.toarray() if sparse.issparse(prediction) else np.array(prediction)
    )
    return values[:, 0] if values.shape[1:] == (1,) else values


@dataclass(frozen=True)
class ModelRule:
    """How a model combines its members, as far as that is known."""

    rule: Rule
    #: Whether `rule` reproduces the model's predictions. If not, it is a fallback.
    is_own: bool = False
    #: Where the rule comes from; see `MemberOutputs.origin`.
    origin: str = "table"
    #: The model's own outputs, if they were computed.
    responses: OutputsByMethod | None = None

    def learned(self, prediction: Any) -> "ModelRule":
        """A copy that stores the model's `prediction`, with `rule` as a fallback."""
        return ModelRule(self.rule, False, "learned", {"predict": flat(prediction)})
