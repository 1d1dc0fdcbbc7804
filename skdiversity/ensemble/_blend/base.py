"""The base class of the two blenders: the strategies, and member selection."""

from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._data.drift import Profile
from ..._data.names import check_distinct
from ..._data.predictions import Predictions
from ..._losses.loss import Loss
from ..._losses.scoring import Scoring
from ..._utils.fitting import all_or_nothing
from ..._utils.validation import Array, check_limit
from .._budget import Budget
from .._combiner import TableCombiner
from .options import BlendContext, Constraints, check_convex, is_auto
from .safety import is_in_order
from .solver import Quadratic
from .view import BlockView

MAX_BLENDED = 5000
_Self = TypeVar("_Self", bound="Blender")


class _Plan(NamedTuple):
    """The members kept, their combining rule, and their weights for filling gaps."""

    members: Array
    rule: Any
    stand_in: Array


def _take_within_budget(ranking: Array, budget: Budget) -> Array:
    """Take members in `ranking` order while the budget allows; return them sorted."""
    chosen: list[int] = []
    for member in ranking.tolist():
        if budget.allows([*chosen, member]):
            chosen.append(member)
    return np.sort(np.array(chosen, dtype=np.intp))


class Blender(TableCombiner):
    """Base class of the blenders.

    A subclass encodes y, and fits a combining rule that has `weights` and `apply`.
    """

    scoring: Any
    strategy: str
    max_members: int | None
    convex: Any
    #: `BlendPlan` sets it for one fit.
    _context = BlendContext()

    def _targets(self, table: Predictions) -> tuple[Array, Array | None]:
        """Return y as numbers or as class indices, and the classes if there are any."""
        raise NotImplementedError

    def _baseline(self, view: BlockView) -> Array:
        """The constant prediction, which is used where no member answered."""
        raise NotImplementedError

    def _fit_rule(self, view: BlockView, loss: Loss) -> tuple[Any, Quadratic]:
        raise NotImplementedError

    def _plain_rule(self, weights: Array, loss: Loss) -> Any:
        raise NotImplementedError

    def _finish(self, view: BlockView, loss: Loss) -> None:
        """Set the attributes that depend on the final rule and the members kept."""
        raise NotImplementedError

    @all_or_nothing
    def fit(
        self: _Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> _Self:
        """Learn the blend from the members' out-of-sample predictions.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' predictions for samples that they were not trained on, with a
            row for each sample. :ref:`tables` lists the accepted forms.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Group labels. Samples of one group with correlated errors count as fewer
            independent samples, so the weights are regularised more strongly.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        (fitted,) = self.fit_path(X, y, [self.max_members], sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def _fit_each(
        self: _Self, table: Predictions, budgets: list[Budget]
    ) -> list[_Self]:
        view, loss = self._prepare(table)
        plan = self._blends if self.strategy == "blend" else self._averages
        size, done = len(table.names), {}
        path = []
        for members, rule, stand_in in plan(view, loss, budgets):
            if (key := tuple(members)) not in done:
                done[key] = fitted = copy(self)
                fitted._rule, fitted._stand_in = rule, stand_in
                fitted.support_ = np.isin(np.arange(size), members)
                fitted.weights_ = np.zeros(size)
                fitted.weights_[members] = rule.weights
                fitted._finish(view.keep(members, stand_in), loss)
                fitted.__dict__.pop("_context", None)
            path.append(done[key])
        return path

    def _prepare(self, table: Predictions) -> tuple[BlockView, Loss]:
        """Return a view of the usable rows, and the loss on them."""
        check_convex(self.convex)
        check_distinct(self._layout.keys or (), "X has several columns")
        cure = "Pass fewer members: keep the best, or average similar ones."
        check_limit("The number of members", len(table.names), MAX_BLENDED, cure)
        if table.y_true is None:
            raise ValueError("Every value of y is missing. Pass some targets.")
        # To a blend, a failure to answer is a gap like any other.
        table = replace(table, asked=table.answered).usable_rows()
        self._profile = Profile.of(table)
        y, classes = self._targets(table)
        view = BlockView(table, np.arange(len(table.names)))
        self._fallback = self._baseline(view.for_fitting(y, None))
        view = BlockView.of(table, self._fallback).for_fitting(y, table.groups)
        view = replace(view, constraints=self._constraints(table))
        self.convex_ = view.constraints.is_convex
        scoring = Scoring.of(self.scoring, classes).check()
        return view, Loss.of(
            scoring, y if classes is None else classes[y], table.weight
        )

    def _constraints(self, table: Predictions) -> Constraints:
        if self.strategy != "blend":
            return Constraints(is_convex=True)
        if not self.convex:
            return Constraints()
        is_ordered = self._context.is_ordered
        is_ordered = is_in_order(table) if is_ordered is None else is_ordered
        return Constraints(
            is_convex=is_ordered or not is_auto(self.convex),
            may_calibrate=is_ordered and is_auto(self.convex),
            is_ordered=is_ordered,
            is_in_time=self._context.is_in_time,
            favours_best_member=is_ordered and self._context.favours_best_member,
        )

    def _averages(
        self, view: BlockView, loss: Loss, budgets: list[Budget]
    ) -> list[_Plan]:
        """The unweighted mean of the best members that each budget allows."""
        ranking = everyone = np.arange(len(view.members))
        if self.strategy == "best":
            budgets = [replace(budget, size=1) for budget in budgets]
        if not all(budget.allows(everyone) for budget in budgets):
            ranking = self._ranking(view, loss)
        plans = []
        for budget in budgets:
            chosen = _take_within_budget(ranking, budget)
            equal = np.full(len(chosen), 1 / len(chosen))
            plans.append(_Plan(chosen, self._plain_rule(equal, loss), equal))
        return plans

    def _ranking(self, view: BlockView, loss: Loss) -> Array:
        """Sort the members, best first. A gap is scored as the baseline prediction."""
        alone, losses = self._plain_rule(np.ones(1), loss), []
        # A smooth loss settles ties, so that the members' order does not.
        smooth = replace(
            loss.scoring, fit_by="squared" if loss.classes is None else "log"
        )
        tie_break = replace(loss, scoring=smooth)
        for member in range(len(view.members)):
            prediction = alone.apply(view.keep(np.array([member])))
            losses.append((tie_break.value(prediction), loss.value(prediction)))
        # Some scores are undefined while a class is absent; any other fault is raised.
        if loss.class_share[:-1].all() and min(value for _, value in losses) == np.inf:
            loss.value(prediction, strict=True)
        return np.lexsort(np.array(losses).T)

    def _blends(
        self, view: BlockView, loss: Loss, budgets: list[Budget]
    ) -> list[_Plan]:
        """A blend for each budget: of all members, or of a subset that fits it."""
        has_gaps = view.table.answered is not None

        def blend(members: Array) -> tuple[_Plan, Quadratic]:
            rule, quadratic = self._fit_rule(view.keep(members), loss)
            if has_gaps:
                # A member of weight 0 is still useful where no other has answered.
                stand_in = rule.stand_in + 0.01 / len(members)
                rule, _ = self._fit_rule(view.keep(members, stand_in), loss)
                return _Plan(members, rule, stand_in), quadratic
            used = np.flatnonzero(rule.weights)
            if 0 < len(used) < len(members):
                # Refit without the unused members, since the anchor may change.
                return blend(members[used])[0], quadratic
            return _Plan(members, rule, rule.stand_in + 1e-9), quadratic

        # A member that never varies adds nothing to the constant term.
        varies = view.varies()
        useful = np.flatnonzero(varies | ~varies.any())
        whole, quadratic = blend(useful)
        if has_gaps and not all(budget.allows(whole.members) for budget in budgets):
            # When selecting, give a member no credit for gaps that others fill in.
            quadratic = self._fit_rule(replace(view.keep(useful), stand_in=None), loss)[
                1
            ]
        plans = []
        for budget in budgets:
            among = replace(budget, costs=budget.costs[useful])
            if budget.allows(whole.members):
                plans.append(whole)
            elif budget.size == 1 or not among.additions([]).any():
                ranking = self._ranking(view, loss)
                plans.append(blend(ranking[budget.additions([])[ranking]][:1])[0])
            else:
                chosen = useful[quadratic.choose(among)]
                if self.convex_:  # that choice may count on negative weights
                    heaviest = whole.members[np.argsort(-whole.rule.weights)]
                    kept = _take_within_budget(heaviest, budget)
                    chosen = kept if len(kept) else chosen
                plans.append(blend(chosen)[0])
        return plans

    def _apply(self, X: Any) -> Array:
        check_is_fitted(self)
        table = self._read_new(X, self.support_)
        view = replace(BlockView.of(table, self._fallback), stand_in=self._stand_in)
        prediction = self._rule.apply(view)
        if table.answered is not None:
            prediction[~table.answered.any(axis=1)] = self._fallback
        return prediction
