"""What the fits of one panel share, whatever the number of members kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._losses.scoring import Scoring
from ..._losses.ties import top_classes
from ..._utils.arrays import count_votes, row_blocks
from ..._utils.validation import Array
from .._budget import Budget
from .._decision import class_multipliers
from .model import PanelModel
from .selection import best_member, forward_selection
from .votes import Votes, merge_rows

# Fewer answers than this say little, unless no member has twice as many.
_FEW_ANSWERS = 20


@dataclass
class PanelFit:
    """A table's codes, with the number of classes for no vote or an unknown truth."""

    codes: Array
    answered: Array | None
    y: Array
    weight: Array
    n_classes: int
    strategy: str

    def __post_init__(self) -> None:
        truth = (self.y[:, None] == np.arange(self.n_classes)) * self.weight[:, None]
        unknown = self.weight * (self.y == self.n_classes)
        distinct, self._unknown, self._known = merge_rows(self.codes, unknown, truth)
        self._weight = self._unknown + self._known.sum(axis=1)
        self._votes = Votes(distinct, self.n_classes)
        there = self.answered
        there = np.broadcast_to(True, self.codes.shape) if there is None else there
        self._n_answers = np.count_nonzero(there, axis=0)
        blocks = row_blocks(*there.shape)
        self._answered_weight = np.sum([self.weight[r] @ there[r] for r in blocks], 0)
        self._enough = min(_FEW_ANSWERS, self._n_answers.max() / 2)

    @cached_property
    def _whole(self) -> PanelModel:
        return PanelModel(self._votes, self._weight, self._known)

    @cached_property
    def _truth(self) -> Array:
        """The labels, and the whole panel's belief where there are none."""
        if not self._unknown.any():
            return self._known
        return self._known + self._unknown[:, None] * self._whole.belief(self._votes)

    def member_accuracy(self) -> Array:
        """The share of right answers. With few, it is shrunk toward the mean."""
        right, total = self._votes.collect(self._truth), self._answered_weight
        observed = right / np.where(total > 0, total, 1)
        trust = np.minimum(1, self._n_answers / self._enough)
        return trust * observed + (1 - trust) * right.sum() / total.sum()

    def choose(
        self, budget: Budget, sizes: list[int], scoring: Scoring | None
    ) -> list[Array]:
        """The positions of the members to keep, for each greatest number."""
        everyone = np.arange(self._votes.n_members)
        proven = self._n_answers >= self._enough
        if self.strategy == "best":
            best = best_member(self._votes, self._truth, budget, proven, scoring)
            return [everyone[[best]] for _ in sizes]
        bounded = [s for s in sizes if not replace(budget, size=s).allows(everyone)]
        if not bounded:
            return [everyone for _ in sizes]
        # Either order alone can spend a budget badly.
        runs = [
            forward_selection(
                self._votes,
                self._truth,
                replace(budget, size=max(bounded)),
                proven,
                by_price=by_price,
                contrary=self.strategy == "blend" and bool(self._known.any()),
            )
            for by_price in ([False, True] if np.ptp(budget.costs) else [False])
        ]

        def kept(size: int) -> Array:
            order, _ = max(runs, key=lambda run: run[1][:size].sum())
            return np.sort(order[:size])

        return [kept(size) if size in bounded else everyone for size in sizes]

    def model(self, members: Array) -> PanelModel | None:
        """How these members are combined; None for their plain vote."""
        if self.strategy != "blend":
            return None
        if len(members) == self._votes.n_members:
            return self._whole
        # EM is unreliable on few members, so they are fitted to the whole panel's
        # belief.
        codes, truth = merge_rows(self._votes.codes[:, members], self._truth)
        votes = Votes(codes, self.n_classes)
        return PanelModel(votes, truth.sum(axis=1), truth, em=False)

    def multipliers(self, model: Any, members: Array, scoring: Scoring | None) -> Array:
        """The factors on the probabilities with which decisions serve the scoring."""
        factors = np.ones(self.n_classes)
        if model is None or scoring is None or not scoring.shifts_decision:
            return factors
        assert scoring.classes is not None
        k, known = len(scoring.classes), self.y < self.n_classes
        proba = probabilities(model, self.codes[:, members][known], self.n_classes)
        factors[:k] = class_multipliers(
            scoring, proba[:, :k], self.y[known], self.weight[known]
        )
        factors[k:] = factors[:k].min()
        return factors


def probabilities(model: PanelModel | None, codes: Array, n_classes: int) -> Array:
    """The model's probabilities, or the shares of the vote."""
    proba = np.empty((len(codes), n_classes))
    for rows in row_blocks(len(codes), codes.shape[1] + n_classes, 2**20):
        if model is None:
            votes = count_votes(codes[rows], n_classes)
            votes += ~votes.any(axis=1, keepdims=True)
            proba[rows] = votes / votes.sum(axis=1, keepdims=True)
        else:
            block = model.predict_proba(Votes(codes[rows], n_classes))
            # Sums in another order must not break a tie.
            top = block.max(axis=1, keepdims=True)
            proba[rows] = np.where(top_classes(block), top, block)
    return proba
