"""Fit a panel whose answers are classes, and compute its probabilities."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._data.answers import SparseAnswers
from ..._losses.scoring import Scoring
from ..._losses.ties import top_classes
from ..._utils.validation import Array
from .._budget import Budget
from .._decision import class_multipliers
from .model import PanelModel
from .selection import LeastSquares, best_member, least_squares
from .shared_fit import SharedFit
from .votes import Votes, merge_rows


class PanelFit(SharedFit):
    """The fit of a panel whose answers are classes.

    The code `n_classes` marks an answer that casts no vote, or an unknown true label.
    """

    def __init__(
        self,
        answers: SparseAnswers,
        y: Array,
        weight: Array,
        n_classes: int,
        strategy: str,
    ) -> None:
        self.y, self.weight, self.n_classes = y, weight, n_classes
        self._n_wrong_answers = n_classes - 1
        self._cast, known = answers.where(answers.codes < n_classes), y < n_classes
        super().__init__(answers, self._cast, known, weight, strategy)
        truth = (y[:, None] == np.arange(n_classes)) * weight[:, None]
        distinct, (self._unknown, self._known) = merge_rows(
            self._cast, n_classes, weight * ~known, truth
        )
        self._weight = self._unknown + self._known.sum(axis=1)
        self._votes = Votes(distinct, n_classes)

    def _n_comparisons(self, votes: SparseAnswers) -> int:
        """Count comparable rows, ignoring members that always give the same answer."""
        some_code = np.zeros(votes.n_members, votes.codes.dtype)
        some_code[votes.members] = votes.codes
        varies = np.zeros(votes.n_members, bool)
        varies[votes.members[votes.codes != some_code[votes.members]]] = True
        return super()._n_comparisons(votes.where(varies[votes.members]))

    @cached_property
    def _whole(self) -> PanelModel:
        return PanelModel(self._votes, self._weight, self._known, em=self.can_compare)

    @cached_property
    def _soft_labels(self) -> Array:
        """The whole panel's weighted class probabilities on the unlabelled rows."""
        if not self._unknown.any():
            return np.zeros(self._known.shape)
        return self._unknown[:, None] * self._whole.belief(self._votes)

    @cached_property
    def _truth(self) -> Array:
        return self._known + self._soft_labels

    def _checked_right(self) -> Array:
        is_compared = (self._votes.answers.sizes > 1) & self.can_compare
        return self._votes.collect(
            self._known + self._soft_labels * is_compared[:, None]
        )

    def _best(self, budget: Budget, proven: Array, scoring: Scoring | None) -> int:
        return best_member(self._votes, self._truth, budget, proven, scoring)

    def _least_squares(self) -> LeastSquares:
        return least_squares(self._votes, self._truth)

    def model(self, members: Array) -> PanelModel | None:
        """The model that combines these members; None for their plain vote."""
        if self.strategy != "blend":
            return None
        if len(members) == self.n_members:
            return self._whole
        # EM is unreliable on few members, so they are fitted to the whole panel's
        # belief.
        answers = self._votes.answers.take_members(members)
        answers, (truth,) = merge_rows(answers, self.n_classes, self._truth)
        votes = Votes(answers, self.n_classes)
        return PanelModel(votes, truth.sum(axis=1), truth, em=False)

    def multipliers(self, model: Any, members: Array, scoring: Scoring | None) -> Array:
        """Factors on the class probabilities that tune the decision to `scoring`."""
        factors = np.ones(self.n_classes)
        if model is None or scoring is None or not scoring.shifts_decision:
            return factors
        assert scoring.classes is not None
        k, known = len(scoring.classes), np.flatnonzero(self.y < self.n_classes)
        answers = self._cast.take(known).take_members(members)
        proba = probabilities(model, answers, self.n_classes, len(members))
        factors[:k] = class_multipliers(
            scoring, proba[:, :k], self.y[known], self.weight[known]
        )
        factors[k:] = factors[:k].min()
        return factors


def probabilities(
    model: PanelModel | None, answers: SparseAnswers, n_classes: int, n_members: int
) -> Array:
    """The model's probabilities, or the shares of the vote."""
    proba = np.empty((answers.n_rows, n_classes))
    for rows, some in answers.where(answers.codes < n_classes).blocks(n_classes):
        votes = Votes(some, n_classes, n_members)
        if model is None:
            counts = votes.counts + ~votes.counts.any(axis=1, keepdims=True)
            proba[rows] = counts / counts.sum(axis=1, keepdims=True)
        else:
            block = model.predict_proba(votes)
            # Sums in another order must not break a tie.
            top = block.max(axis=1, keepdims=True)
            proba[rows] = np.where(top_classes(block), top, block)
    return proba
