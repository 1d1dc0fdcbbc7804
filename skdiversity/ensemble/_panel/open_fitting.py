"""Fit a panel whose answers differ by item, and find its leading answers."""

from functools import cached_property

import numpy as np

from ..._data.answers import SparseAnswers
from ..._losses.scoring import Scoring
from ..._utils.validation import Array
from .._budget import Budget
from .open_model import OpenModel, Proposals
from .selection import LeastSquares, first_best, prefer_proven
from .shared_fit import SharedFit


class OpenFit(SharedFit):
    """The fit of a panel with open answers. `y` is the true code in `known` rows."""

    def __init__(
        self,
        answers: SparseAnswers,
        y: Array,
        known: Array,
        weight: Array,
        strategy: str,
    ) -> None:
        super().__init__(answers, answers, known, weight, strategy)
        self._proposals, self._known, self._weight = Proposals(answers), known, weight
        self._is_right = (answers.codes == y[answers.rows]).astype(float)

    @cached_property
    def _whole(self) -> OpenModel:
        return OpenModel(self._proposals, self._weight, self._is_right, self._known)

    @cached_property
    def _right(self) -> Array:
        """The chance that each answer is right: by its label, or the panel's belief."""
        if self._known.all():
            return self._is_right
        proposals = self._proposals
        belief = self._whole.predict_proba(proposals)[proposals.slot]
        return np.where(self._known[proposals.answers.rows], self._is_right, belief)

    def _right_by_member(self, weight: Array) -> Array:
        answers = self._proposals.answers
        mass = self._right * weight[answers.rows]
        return np.bincount(answers.members, mass, self.n_members)

    def _checked_right(self) -> Array:
        is_compared = (self._proposals.answers.sizes > 1) & self.can_compare
        return self._right_by_member(self._weight * (self._known | is_compared))

    def _best(self, budget: Budget, proven: Array, scoring: Scoring | None) -> int:
        allowed = prefer_proven(budget.additions([]), proven)
        return first_best(self._right_by_member(self._weight), allowed)

    def _least_squares(self) -> LeastSquares:
        proposals = self._proposals
        weight = proposals.slots.spread(self._weight)

        def with_member(member: int) -> Array:
            is_theirs = proposals.answers.members == member
            return proposals.collect(weight * proposals.sums(is_theirs))

        right = self._right_by_member(self._weight)
        return LeastSquares(right, proposals.collect(weight), with_member)

    def model(self, members: Array) -> OpenModel | None:
        """The model that combines these members; None for their plain vote."""
        if self.strategy != "blend":
            return None
        if len(members) == self.n_members:
            return self._whole
        answers, everywhere = self._proposals.answers, np.ones(len(self._known), bool)
        right = self._right[np.isin(answers.members, members)]
        proposals = Proposals(answers.take_members(members))
        return OpenModel(proposals, self._weight, right, everywhere)


def leading_answers(model: OpenModel | None, answers: SparseAnswers) -> list[Array]:
    """The row, the code and the probability of each answer that is first in its row."""
    parts = []
    for rows, block in answers.blocks(1):
        proposals = Proposals(block)
        slots = proposals.slots
        proba = proposals.shares() if model is None else model.predict_proba(proposals)
        proba *= proposals.is_answer
        # Sums in another order must not break a tie.
        top = slots.spread(slots.greatest(proba))
        leads = proposals.is_answer & (proba >= top * (1 - 1e-9))
        row = slots.spread(rows.start + np.arange(block.n_rows))
        parts.append((row[leads], proposals.codes[leads], top[leads]))
    return list(map(np.concatenate, zip(*parts)))
