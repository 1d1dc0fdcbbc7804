"""The members on one test set, under one loss."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...._losses.estimate import Estimate
from ...._losses.loss import Loss
from ...._losses.scorers import Responses
from ...._utils.validation import Array, prefix_errors
from ....members import MemberOutputs
from ....members._responses import of_member, of_members, of_model, without_each


class MemberLosses:
    """The losses of the model, of each member, and of the rule on some members."""

    def __init__(self, outputs: MemberOutputs, loss: Loss, errors: Array) -> None:
        """`errors` are 0 or 1, or for regressors the residuals."""
        self.outputs, self.loss, self.errors = outputs, loss, errors
        self.names, self.size = outputs.names, len(outputs.names)
        self.asked, self.answered = outputs.table.asked, outputs.table.answered
        self.shares_a_target = outputs.kind in ("classifier", "regressor")
        self.is_combined = outputs.kind != "separate outputs"
        self.holds_for_fewer = self.is_combined and outputs.origin != "learned"

    @cached_property
    def has_probabilities(self) -> bool:
        return "predict_proba" in of_member(self.outputs, 0)

    def rows_of(self, member: int) -> Array | None:
        return None if self.asked is None else self.asked[:, member]

    def _failing(self, responses: Responses, members: Array) -> Responses:
        """Where the members were asked and none answered, guess a wrong class."""
        if self.answered is None or self.outputs.kind != "classifier":
            return responses
        failed = ~self.answered[:, members].any(axis=1)
        if self.asked is not None:
            failed &= self.asked[:, members].any(axis=1)
        if not failed.any():
            return responses
        classes, loss = self.outputs.classes, self.loss
        tied = responses.get("tied", responses["predict"][:, None] == classes).copy()
        tied[failed] = loss.codes[failed, None] != np.arange(loss.n_classes)
        tied[~tied.any(axis=1)] = True
        return responses | {"tied": tied}

    @cached_property
    def today(self) -> Responses:
        """What the model says."""
        responses = of_model(self.outputs)
        is_table = self.outputs.origin == "table"
        return self._failing(responses, np.arange(self.size)) if is_table else responses

    @cached_property
    def whole(self) -> Estimate:
        return self.loss.estimate(self.today)

    def together(self, members: Array, rows: Array | None = None) -> Estimate:
        responses = self._failing(of_members(self.outputs, members), members)
        return self.loss.estimate(responses, rows)

    def changes_if_dropped(self) -> Iterator[Estimate]:
        everyone = np.arange(self.size)
        with_all = self.together(everyone)
        for member, responses in enumerate(without_each(self.outputs)):
            without = self.loss.estimate(
                self._failing(responses, np.delete(everyone, member))
            )
            if self.outputs.classes is None and np.isnan(responses["predict"]).any():
                yield without - self.together(everyone, ~np.isnan(responses["predict"]))
            else:
                yield without - with_all

    def _score_member(self, member: int) -> Estimate | None:
        rows, alone = self.rows_of(member), np.array([member])
        if not self.shares_a_target:
            units, errors = self.loss.units.weighted(rows), self.errors[:, member]
            is_regression = self.outputs.classes is None
            found = units.unbounded(errors**2) if is_regression else units.rate(errors)
        elif self.loss.can_score(responses := of_member(self.outputs, member)):
            found = self.loss.estimate(self._failing(responses, alone), rows)
        elif self.outputs.origin == "table" and len(self.loss.scoring.responses) > 1:
            found = self.together(alone, rows)  # labels do rank, if coarsely
        else:
            return None
        return found if np.isfinite(found.value) else None

    @cached_property
    def alone(self) -> dict[int, Estimate]:
        """The loss of each member that can be scored, on the samples it was asked."""
        losses = {}
        for member, name in enumerate(self.names):
            with prefix_errors(f"scoring refuses the predictions of member {name!r}"):
                if (loss := self._score_member(member)) is not None:
                    losses[member] = loss
        return losses

    @cached_property
    def n_contenders(self) -> int:
        """How many members are not clearly worse than the one that looks best."""
        own = sorted(self.alone.values(), key=lambda loss: loss.value)
        return sum(not (loss - own[0]).exceeds_zero(len(own)) for loss in own)

    @cached_property
    def asked_share(self) -> Array:
        """The weight of the samples that each member was asked."""
        share = self.loss.units.share
        return np.ones(self.size) if self.asked is None else share @ self.asked
