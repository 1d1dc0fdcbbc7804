"""What the fits of one panel share, whatever the number of members kept."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._data.answers import SparseAnswers
from ..._losses.scoring import Scoring
from ..._utils.validation import Array
from .._budget import Budget
from .selection import LeastSquares, forward_selection

# A member needs this many answers to be trusted, or half as many as the most active
# one.
_FEW_ANSWERS = 20
# Agreement is used only if this many rows have two or more votes, or half of the rows
# do.
_FEW_COMPARISONS = 10


class SharedFit:
    """Base class of the fits for classes and for open answers."""

    #: How many ways there are to be wrong; for open answers, a typical number.
    _n_wrong_answers = 20

    def __init__(
        self,
        answers: SparseAnswers,
        votes: SparseAnswers,
        known: Array,
        weight: Array,
        strategy: str,
    ) -> None:
        """The `votes` are those of the `answers` that can be true."""
        self.strategy, self.has_labels = strategy, bool(known.any())
        self.n_members = size = answers.n_members
        #: Whether the members' agreement can say anything about their accuracy.
        self.can_compare = self._n_comparisons(votes) >= min(
            _FEW_COMPARISONS, max(1, np.count_nonzero(votes.sizes) / 2)
        )
        # An answer that stands alone would only confirm itself.
        is_checked = known | ((votes.sizes > 1) & self.can_compare)
        checked = answers.where(is_checked[answers.rows])
        self._n_checked = np.bincount(checked.members, minlength=size)
        self._checked_weight = np.bincount(checked.members, weight[checked.rows], size)
        self._n_answers = np.bincount(answers.members, minlength=size)
        self._enough = min(_FEW_ANSWERS, self._n_answers.max() / 2)

    def _n_comparisons(self, votes: SparseAnswers) -> int:
        """The number of rows in which two votes can be compared."""
        return int(np.count_nonzero(votes.sizes > 1))

    def _checked_right(self) -> Array:
        """The weight of each member's right answers, in the rows that check them."""
        raise NotImplementedError

    def _best(self, budget: Budget, proven: Array, scoring: Scoring | None) -> int:
        raise NotImplementedError

    def _least_squares(self) -> LeastSquares:
        raise NotImplementedError

    @cached_property
    def member_accuracy(self) -> Array:
        """The share of right answers. With few, it is shrunk toward the mean.

        It is NaN for a member with many answers of which none can be checked.
        """
        total = self._checked_weight
        if not total.any():
            return np.full(self.n_members, np.nan)
        right = self._checked_right()
        observed = right / np.where(total > 0, total, 1)
        trust = np.minimum(1, self._n_checked / self._enough)
        accuracy = trust * observed + (1 - trust) * right.sum() / total.sum()
        is_unknown = (self._n_checked == 0) & (self._n_answers >= _FEW_ANSWERS)
        return np.where(is_unknown, np.nan, accuracy)

    def vote_weights(self, members: Array) -> Array:
        """The log odds of some members' agreement, against that of a guess."""
        accuracy = self.member_accuracy[members].clip(0.01, 0.99)
        if self.strategy != "blend" or np.isnan(accuracy).all():
            return np.ones(len(members))
        weights = np.log(accuracy / (1 - accuracy) * self._n_wrong_answers)
        return np.nan_to_num(weights, nan=np.nanmean(weights)).clip(0.01)

    def choose(
        self, budget: Budget, sizes: list[int], scoring: Scoring | None
    ) -> list[Array]:
        """The indices of the members to keep, for each maximum size in `sizes`."""
        everyone = np.arange(self.n_members)
        proven = (self._n_answers >= self._enough) & (self._n_checked > 0)
        if self.strategy == "best":
            best = self._best(budget, proven, scoring)
            return [everyone[[best]] for _ in sizes]
        bounded = [s for s in sizes if not replace(budget, size=s).allows(everyone)]
        if not bounded:
            return [everyone for _ in sizes]
        problem = self._least_squares()
        # Select both by gain and by gain per cost, since either can spend a budget
        # badly.
        runs = [
            forward_selection(
                problem,
                replace(budget, size=max(bounded)),
                proven,
                by_price=by_price,
                contrary=self.strategy == "blend" and self.has_labels,
            )
            for by_price in ([False, True] if np.ptp(budget.costs) else [False])
        ]

        def kept(size: int) -> Array:
            order, _ = max(runs, key=lambda run: run[1][:size].sum())
            return np.sort(order[:size])

        return [kept(size) if size in bounded else everyone for size in sizes]
