"""What the blenders of tables share: reading, choosing members, and the strategies."""

from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..._data.misreadings import check_row_numbers, check_same_index
from ..._data.predictions import MISSING, read_groups
from ..._utils.arrays import given_names, read_with_gaps
from ..._utils.fitting import all_or_nothing
from ..._utils.splitting import take_rows
from ..._utils.validation import Array, check_choice, check_limit, check_weights
from .._budget import Budget, check_budget
from .._goal import Goal
from .input import Layout, check_distinct, make_table, read_members, read_numbers
from .solver import Quadratic
from .view import Samples, Table

STRATEGIES = ("blend", "average", "best")
MAX_MEMBERS = 5000
_Self = TypeVar("_Self", bound="TableBlender")


class TableBlender(BaseEstimator):
    """A subclass says what X and y are, and fits a rule: `weights` and `apply`."""

    scoring: Any
    strategy: str
    max_members: int | None
    costs: Any
    budget: float | None
    missing: str

    def _read(
        self, values: Array, holes: Array | None, names: Any, y: Array
    ) -> tuple[Layout, Array, Goal]:
        """X's layout, y as numbers or positions among the classes, and the goal."""
        raise NotImplementedError

    def _baseline(self, samples: Samples) -> Array:
        """The prediction that needs no member."""
        raise NotImplementedError

    def _fit_rule(
        self, table: Table, samples: Samples, goal: Goal
    ) -> tuple[Any, Quadratic]:
        raise NotImplementedError

    def _plain_rule(self, weights: Array) -> Any:
        raise NotImplementedError

    def _finish(self, table: Table, samples: Samples, goal: Goal) -> None:
        """Set what depends on the final rule; the table holds the members kept."""
        raise NotImplementedError

    @all_or_nothing
    def fit(
        self: _Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> _Self:
        """Learn the blend from predictions on samples that the members never saw.

        Parameters
        ----------
        X : array-like, frame or dict
            The members' predictions.
        y : array-like of shape (n_samples,)
            The truth.
        sample_weight : array-like of shape (n_samples,), default=None
            Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Rows of a group that err alike count as fewer, so the weights are shrunk
            more.

        Returns
        -------
        self : object
            The fitted blender.
        """
        (fitted,) = self._path(X, y, [self.max_members], sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def _path(
        self: _Self,
        X: Any,
        y: Any,
        sizes: list[int | None],
        sample_weight: Any = None,
        groups: Any = None,
    ) -> list[_Self]:
        """A fitted copy for each ``max_members`` in `sizes`; they share the work."""
        base = copy(self)
        table, samples, goal = base._prepare(X, y, sample_weight, groups)
        names = base._layout.names
        budgets = [check_budget(size, self.costs, self.budget, names) for size in sizes]
        plan = base._blends if self.strategy == "blend" else base._plain
        path, done = [], {}
        for size, chosen in zip(sizes, plan(table, samples, goal, budgets)):
            members, rule, stand_in = chosen
            if (key := tuple(members)) not in done:
                done[key] = own = copy(base)
                own._rule, own._stand_in = rule, stand_in
                own.support_ = np.isin(np.arange(len(names)), members)
                own.weights_ = np.zeros(len(names))
                own.weights_[members] = rule.weights
                own._finish(table.keep(members, stand_in), samples, goal)
            path.append(copy(done[key]))
            path[-1].max_members = size
        return path

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Table, Samples, Goal]:
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("missing", self.missing, MISSING)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        X = _checked_shape(X)
        values, holes = read_numbers(X, self.missing)
        cure = "Pass missing='skip' to leave such rows out."
        target, _, unknown = read_with_gaps(
            y, "y", cure if self.missing == "raise" else None
        )
        target = column_or_1d(target, warn=True) if target.ndim > 1 else target
        if len(target) != len(values):
            raise ValueError(
                f"X has shape {values.shape} and y has {len(target)} samples; X needs "
                "a row for each sample. Join members with np.stack(members, axis=1)."
            )
        check_same_index(y, X, "y")
        check_row_numbers(X, target, "X")
        names = _names_of(X)
        check_distinct(names or [])
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = values.shape[1]
        self._layout, target, goal = self._read(values, holes, names, target)
        self.member_names_ = self._layout.names
        cure = "Pass fewer, such as the best ones, or means of similar ones."
        check_limit("The number of members", len(self.member_names_), MAX_MEMBERS, cure)
        table = make_table(values, holes, self._layout)

        weight = check_weights(sample_weight, len(target))
        groups = read_groups(groups, len(target))
        used = np.ones(len(target), bool) if unknown is None else ~unknown.ravel()
        if weight is not None:
            used &= weight > 0
        if table.answered is not None:
            used &= table.answered.any(axis=1)
        if not used.any():
            raise ValueError("No row of X has an answer, a known y and a weight.")
        if not used.all():
            rows = np.flatnonzero(used)
            table, target = replace(table, rows=rows), target[rows]
            weight, groups = take_rows(weight, rows), take_rows(groups, rows)
        self._fallback = self._baseline(Samples.of(table, target, weight, None))
        table = self._with_neutral(table)
        return table, Samples.of(table, target, weight, groups), goal

    def _with_neutral(self, table: Table) -> Table:
        return replace(table, neutral=self._fallback * (table.kind != "margins"))

    def _plain(
        self, table: Table, samples: Samples, goal: Goal, budgets: list[Budget]
    ) -> list[tuple[Array, Any, Array]]:
        """The mean of the members with the least losses that each budget allows."""
        ranking = everyone = np.arange(len(table.members))
        if self.strategy == "best":
            budgets = [replace(budget, size=1) for budget in budgets]
        if not all(budget.allows(everyone) for budget in budgets):
            ranking = self._ranking(table, samples, goal)
        plans = []
        for budget in budgets:
            chosen: list[int] = []
            for member in ranking.tolist():
                chosen += [member] if budget.allows([*chosen, member]) else []
            equal = np.full(len(chosen), 1 / len(chosen))
            plans.append((np.sort(chosen), self._plain_rule(equal), equal))
        return plans

    def _ranking(self, table: Table, samples: Samples, goal: Goal) -> Array:
        """From the best member down. A hole earns what knowing nothing would."""
        alone, scores = self._plain_rule(np.ones(1)), []
        # A smooth loss settles ties, so that the members' order does not.
        smooth = replace(goal, loss="squared" if goal.classes is None else "log")
        for member in range(len(table.members)):
            answer = alone.apply(table.keep(np.array([member])))
            own = (samples.y, answer, samples.given_weight)
            scores.append((smooth.score(*own), goal.score(*own)))
        # Some scores are undefined while a class is absent; any other fault is told.
        is_whole = goal.classes is None or len(set(samples.y)) == len(goal.classes)
        if is_whole and max(score for _, score in scores) == -np.inf:
            goal.score(*own, strict=True)
        return np.lexsort(-np.array(scores).T)

    def _blends(
        self, table: Table, samples: Samples, goal: Goal, budgets: list[Budget]
    ) -> list[tuple[Array, Any, Array]]:
        """The whole blend, or that of the members chosen for each budget."""

        def blend(members: Array) -> tuple[tuple[Array, Any, Array], Quadratic]:
            rule, quadratic = self._fit_rule(table.keep(members), samples, goal)
            if table.answered is not None:
                # Even a member of no weight is of use where the others are silent.
                stand_in = rule.stand_in + 0.01 / len(members)
                rule, _ = self._fit_rule(table.keep(members, stand_in), samples, goal)
                return (members, rule, stand_in), quadratic
            used = np.flatnonzero(rule.weights)
            if 0 < len(used) < len(members):
                members, rule = members[used], replace(rule, weights=rule.weights[used])
            return (members, rule, rule.stand_in + 1e-9), quadratic

        # A member that never varies says nothing that the constant term cannot.
        varies = table.varies()
        useful = np.flatnonzero(varies | ~varies.any())
        whole, quadratic = blend(useful)
        if table.answered is not None and not all(b.allows(whole[0]) for b in budgets):
            # In the choice, a member gets no credit for what others fill in for it.
            unfilled = replace(table.keep(useful), stand_in=None)
            quadratic = self._fit_rule(unfilled, samples, goal)[1]
        plans = []
        for budget in budgets:
            among = replace(budget, costs=budget.costs[useful])
            if budget.allows(whole[0]):
                plans.append(whole)
            elif budget.size == 1 or not among.additions([]).any():
                ranking = self._ranking(table, samples, goal)
                plans.append(blend(ranking[budget.additions([])[ranking]][:1])[0])
            else:
                plans.append(blend(useful[quadratic.choose(among)])[0])
        return plans

    def _apply(self, X: Any) -> Array:
        check_is_fitted(self)
        X, names = _checked_shape(X), getattr(self, "feature_names_in_", None)
        if names is None or _names_of(X) is None:
            # For scikit-learn's own words on missing names and the number of columns.
            if not isinstance(X, dict) and len(getattr(X, "shape", ())) > 1:
                validate_data(self, X, reset=False, skip_check_array=True)
            names = None
        members = np.flatnonzero(self.support_)
        table = read_members(X, self._layout, members, names, self.missing)
        prediction = self._rule.apply(
            replace(self._with_neutral(table), stand_in=self._stand_in)
        )
        if table.answered is not None:
            prediction[~table.answered.any(axis=1)] = self._fallback
        return prediction

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "raise"
        tags.input_tags.sparse = True
        return tags


def _checked_shape(X: Any) -> Any:
    if getattr(X, "shape", (1, 1))[1:] == (0,):
        raise ValueError(
            f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return X


def _names_of(X: Any) -> list[str] | None:
    """Columns that pandas merely numbered are matched by position."""
    names = given_names(X)
    numbered = names == [str(i) for i in range(len(names or ()))]
    return None if numbered and 0 in getattr(X, "columns", ()) else names
