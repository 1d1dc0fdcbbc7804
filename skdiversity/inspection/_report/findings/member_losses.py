"""The members on one test set, under one loss."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ...._losses.estimate import Estimate, effective_count
from ...._losses.loss import Loss
from ...._losses.replay import RESPONSES
from ...._losses.scorers import OutputsByMethod
from ...._losses.scoring import Scoring
from ...._utils.validation import Array, abbreviate, prefix_errors
from ....members import MemberOutputs
from ....members._subsets import (
    of_member,
    of_members,
    of_model,
    precision_of,
    without_each,
)
from ....metrics._evaluation import Evaluation
from ..options import Options

#: Two rows for each member are enough to choose among them, and so are this many.
_ENOUGH_ROWS = 100


class MemberLosses:
    """The losses of the model, of each member, and of the rule on some members."""

    def __init__(self, outputs: MemberOutputs, loss: Loss, errors: Array) -> None:
        """`errors` are 0 or 1, or for regressors the residuals."""
        self.outputs, self.loss, self.errors = outputs, loss, np.asfortranarray(errors)
        self.names, self.size = outputs.names, len(outputs.names)
        # Most findings go through the members one at a time.
        asked = outputs.table.asked
        self.asked = None if asked is None else np.asfortranarray(asked)
        self.answered: Any = outputs.table.answered
        self._failed: Any = outputs.table.failed
        self._needed = loss.scoring.responses if self._failed is None else ()
        self._needed = self._needed or RESPONSES
        self.shares_a_target = outputs.kind in ("classifier", "regressor")
        self.answer_kind = outputs.table.answer_kind
        # Marks of right and wrong do not say what a vote would answer.
        self.is_combined = (
            outputs.kind != "separate outputs" and self.answer_kind != "correct"
        )
        self.holds_for_fewer = self.is_combined and outputs.origin != "learned"

    @classmethod
    def of(
        cls, outputs: MemberOutputs, evaluation: Evaluation, options: Options, seed: int
    ) -> "MemberLosses":
        """Score the outputs by the caller's scoring, or refuse an unsuitable one."""
        table, scoring = outputs.table, Scoring.of(options.scoring, outputs.classes)
        if table.answer_kind != "classes" and scoring.key != "accuracy":
            raise ValueError(
                f'With labels="{table.answer_kind}" an answer is only right or wrong, '
                f'so scoring must be None or "accuracy"; got {options.scoring!r}.'
            )
        if outputs.kind != "separate outputs":
            scoring.check()
        assert outputs.target is not None
        y, eps = outputs.target, precision_of(outputs)
        loss = Loss.of(scoring, y, table.weight, table.groups, seed=seed, eps=eps)
        if outputs.classes is not None:
            return cls(outputs, loss, evaluation.data("right_or_wrong").codes)
        table.refuse_failures("size")
        residuals = np.subtract(table.y_pred, table.targets(), dtype=float)
        return cls(
            outputs, loss, residuals if table.asked is None else residuals * table.asked
        )

    @cached_property
    def has_probabilities(self) -> bool:
        return "predict_proba" in of_member(self.outputs, 0)

    def rows_of(self, member: int) -> Array | None:
        return None if self.asked is None else self.asked[:, member]

    def _failing(
        self, responses: OutputsByMethod, members: Array, *, but: int | None = None
    ) -> OutputsByMethod:
        """Where the members were asked and none answered, guess a wrong class."""
        if self._failed is None or self.outputs.kind != "classifier":
            return responses
        if but is None:
            n_answers = self.answered[:, members].sum(axis=1)
            n_failures = self._failed[:, members].sum(axis=1)
        else:
            n_answers = self._row_counts[0] - self.answered[:, but]
            n_failures = self._row_counts[1] - self._failed[:, but]
        failed = (n_answers == 0) & (n_failures > 0)
        if not failed.any():
            return responses
        classes, loss = self.outputs.classes, self.loss
        tied = responses.get("tied", responses["predict"][:, None] == classes).copy()
        tied[failed] = loss.codes[failed, None] != np.arange(loss.n_classes)
        tied[~tied.any(axis=1)] = True
        return responses | {"tied": tied}

    @cached_property
    def _row_counts(self) -> tuple[Array, Array]:
        """The number of answers, and of failures to answer, in each row."""
        return self.answered.sum(axis=1), self._failed.sum(axis=1)

    @cached_property
    def n_answers(self) -> Array:
        """The number of samples that each member was asked."""
        if self.asked is None:
            return np.full(self.size, len(self.errors))
        return self.asked.sum(axis=0)

    @cached_property
    def current(self) -> OutputsByMethod:
        """The model's own predictions and scores."""
        responses = of_model(self.outputs)
        is_table = self.outputs.origin == "table"
        return self._failing(responses, np.arange(self.size)) if is_table else responses

    @cached_property
    def whole(self) -> Estimate:
        cause = "scoring cannot be computed for the ensemble"
        refused = [repr(n) for i, n in enumerate(self.names) if i not in self.alone]
        if self.outputs.classes is None and refused and self.loss.y.min() >= 0:
            cause += (
                f" or for {abbreviate(refused)}. If they predict 0 or less, use a "
                "BlendedRegressor with this scoring, which stays above 0. The cause"
            )
        with prefix_errors(cause):
            return self.loss.estimate(self.current)

    def together(self, members: Array, rows: Array | None = None) -> Estimate:
        responses = self._failing(
            of_members(self.outputs, members, self._needed), members
        )
        return self.loss.estimate(responses, rows)

    def changes_if_dropped(self) -> Iterator[Estimate]:
        everyone = np.arange(self.size)
        with_all = self.together(everyone)
        for member, responses in enumerate(without_each(self.outputs, self._needed)):
            without = self.loss.estimate(self._failing(responses, everyone, but=member))
            if self.outputs.classes is None and np.isnan(responses["predict"]).any():
                yield without - self.together(everyone, ~np.isnan(responses["predict"]))
            else:
                yield without - with_all

    def _score_member(self, member: int) -> Estimate | None:
        rows, alone = self.rows_of(member), np.array([member])
        if not self.shares_a_target:
            units, errors = self.loss.units.weighted(rows), self.errors[:, member]
            is_regression = self.outputs.classes is None
            estimate = (
                units.unbounded(errors**2) if is_regression else units.rate(errors)
            )
        elif self.loss.can_score(responses := of_member(self.outputs, member)):
            estimate = self.loss.estimate(self._failing(responses, alone), rows)
        elif self.outputs.origin == "table" and len(self.loss.scoring.responses) > 1:
            estimate = self.together(alone, rows)  # labels do rank, if coarsely
        else:
            return None
        return estimate if np.isfinite(estimate.value) else None

    @cached_property
    def alone(self) -> dict[int, Estimate]:
        """The loss of each member that can be scored, on the samples it was asked."""
        losses = {}
        for member in range(self.size):
            with suppress(ValueError):  # a deviance refuses a tree's prediction of 0
                if (loss := self._score_member(member)) is not None:
                    losses[member] = loss
        return losses

    @cached_property
    def n_contenders(self) -> int:
        """How many members are not clearly worse than the one that looks best."""
        losses = sorted(self.alone.values(), key=lambda loss: loss.value)
        return sum(not (loss - losses[0]).exceeds_zero(len(losses)) for loss in losses)

    def has_few_rows_for(self, n_members: float) -> bool:
        """Whether a choice or fit among so many varies more than an interval shows."""
        return effective_count(self.loss.units.share) < min(2 * n_members, _ENOUGH_ROWS)

    @cached_property
    def asked_share(self) -> Array:
        """The weight of the samples that each member was asked."""
        if self.asked is None:
            return np.ones(self.size)
        return np.array([self.loss.units.share @ column for column in self.asked.T])
