"""A cascade: stages in order, and the confidence threshold at which a sample stops.

The threshold must meet the tolerance in two checks. The first uses cross-fitted stages
and orders, which accounts for overfitting. The second uses the final stages, which
accounts for patterns of answers that many samples share: those samples all stop or all
continue, whereas the folds would let some of them stop.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._losses.estimate import Units
from ..._utils.arrays import spread_rows
from ..._utils.validation import Array, abbreviate, check_choice, check_real, warn
from .._budget import check_budget
from .risk import Paths, has_enough_samples
from .stages import Stage, confidence_of, fit_stages

N_FOLDS = 5
#: The stages are small models that gain nothing from more rows. The threshold uses all
#: rows.
_MAX_ROWS_TO_FIT = 6000
#: Last stages that together save less than this share of the cost are not run.
_MIN_SAVING = 0.005
#: A greedy order can overrate cheap members. So the costs are raised to each of these
#: powers, and the order that then costs least is taken.
_COST_POWERS = 1, 0.5, 0


def check_guarantee(tolerance: Any, class_weight: Any) -> None:
    check_real("tolerance", tolerance, 0, 1, ends="()")
    check_choice("class_weight", class_weight, (None, "balanced"))


def read_costs(costs: Any, names: list[str]) -> Array:
    """One cost for each member, matched by position or by name; by default 1."""
    if costs is None:
        return np.ones(len(names))
    return check_budget(None, costs, 1e300, names).costs


@dataclass(frozen=True)
class Cascade:
    """The order of the members, and the stages after which a sample may stop."""

    order: Array
    stages: tuple[Stage, ...] = ()
    #: A sample stops where its confidence is above this.
    threshold: float = math.inf

    def of_members(self, columns: list[Array]) -> "Cascade":
        """Translate table positions to members; `columns` has the members of each."""

        def members_in(positions: Array) -> Array:
            return np.concatenate([columns[position] for position in positions])

        stages = [replace(s, members=members_in(s.members)) for s in self.stages]
        return replace(self, order=members_in(self.order), stages=tuple(stages))

    def run(
        self, ask: Callable[[Array, Array], Array], n_rows: int, n_classes: int
    ) -> tuple[Array, Array]:
        """Return each row's class index, and the number of members that it asked.

        The class is -1 if all members are needed. ``ask(members, rows)`` returns the
        mean support of some members on the undecided rows. `rows` is the same object
        until some row stops.
        """
        codes, asked = np.full(n_rows, -1), np.full(n_rows, len(self.order))
        rows, size = np.arange(n_rows), 0
        belief = np.zeros((n_classes, n_rows), np.float32)
        for stage in self.stages:
            support, size = ask(stage.members, rows), size + len(stage.members)
            belief = stage.update(belief, support)
            stops = confidence_of(belief, support) > self.threshold
            if stops.any():
                codes[rows[stops]] = belief.compress(stops, axis=1).argmax(axis=0)
                asked[rows[stops]] = size
                rows, belief = rows[~stops], belief.compress(~stops, axis=1)
            if not len(rows):
                break
        return codes, asked


@dataclass(frozen=True)
class Training:
    """The table that the stages learn from."""

    #: Of shape (members, classes, samples).
    support: Array
    #: The whole ensemble's labels, as positions among the classes.
    codes: Array
    units: Units
    costs: Array
    tolerance: float
    keeps_order: bool = False
    #: False where the codes only number a row's own answers.
    has_classes: bool = True

    def threshold(self, paths: Paths, units: Units) -> float:
        codes = self.codes if self.has_classes else None
        return paths.threshold(units, self.tolerance, codes)

    @cached_property
    def _weight(self) -> Array:
        """Row weights for fitting. Large classes are subsampled; rare ones are not."""
        counts, weight = np.bincount(self.codes), self.units.share * len(self.codes)
        if len(weight) > _MAX_ROWS_TO_FIT:
            most = max(_MAX_ROWS_TO_FIT // int(np.count_nonzero(counts)), 10)
            for code in np.flatnonzero(counts > most):
                rows = np.flatnonzero(self.codes == code)
                kept = rows[spread_rows(len(rows), most)]
                total = weight[rows].sum()
                weight[np.setdiff1d(rows, kept)] = 0
                weight[kept] *= total / weight[kept].sum()
        return weight

    def fit(self, mask: Array) -> list[Stage]:
        """Fit the stages on the rows in `mask`."""
        # With the same total weight, the confidence of all fits is on one scale.
        weight = self._weight * mask
        weight *= len(weight) / (weight.sum() or 1)
        fit = partial(
            fit_stages, self.support, self.codes, weight, np.flatnonzero(weight)
        )
        if self.keeps_order:
            return fit(None)
        prices = np.maximum(self.costs / (self.costs.max() or 1), 1e-9)
        if not np.ptp(prices):
            return fit(prices)
        units = self.units.weighted(mask)

        def mean_cost(stages: list[Stage]) -> float:
            paths = self.follow(stages)
            _, cost, _ = paths.outcome(self.threshold(paths, units))
            return float(np.vdot(units.share, cost))

        return min((fit(prices**power) for power in _COST_POWERS), key=mean_cost)

    def follow(self, stages: list[Stage], rows: Array | slice = slice(None)) -> Paths:
        return Paths.of(stages, self.support[:, :, rows], self.codes[rows], self.costs)

    def cross_fit(self, fold: Array) -> Paths:
        """Each row's path through stages that were fitted on the other folds."""
        rows = [np.flatnonzero(fold == each) for each in np.unique(fold)]
        parts = [self.follow(self.fit(fold != fold[test[0]]), test) for test in rows]
        return Paths.joined(parts, rows)

    def evaluate(self, fold: Array) -> tuple[Array, Array]:
        """Each row's out-of-fold cost, and whether its label changes."""
        rows = [np.flatnonzero(fold == each) for each in np.unique(fold)]
        others = [fold != fold[test[0]] for test in rows]
        whole = [self.follow(self.fit(train)) for train in others]
        paths = Paths.joined([p.take(test) for p, test in zip(whole, rows)], rows)
        thresholds = np.empty(len(fold))
        for test, train, fitted in zip(rows, others, whole):
            units = self.units.weighted(train)
            thresholds[test] = max(self.threshold(p, units) for p in (paths, fitted))
        return paths.outcome(thresholds)[1:]


def fit_cascade(
    support: Array,
    codes: Array,
    units: Units,
    costs: Array,
    *,
    classes: Array,
    expected: Array,
    tolerance: float,
    class_weight: str | None,
    rng: np.random.RandomState,
    keeps_order: bool = False,
    has_classes: bool = True,
    final_table: tuple[Array, Array] | None = None,
) -> Cascade:
    """Order the members, fit the stages and set the threshold.

    All rows must have a positive weight. `expected` has the indices in `classes` of the
    labels that the ensemble is known to be able to predict. `final_table` has the
    support and the codes of the final ensemble on the same rows, if its members differ
    from those of the folds.
    """
    everyone = np.arange(len(support))
    cheapest_first = everyone if keeps_order else np.argsort(costs, kind="stable")
    shares, reason = np.bincount(codes, units.share, len(classes)), ""
    if class_weight == "balanced":
        if len(absent := expected[shares[expected] == 0]):
            warn(
                "Every member will be asked: on these samples the ensemble never "
                f"answers {abbreviate(classes[absent])}, so the tolerance cannot be "
                "guaranteed for that class. That takes about "
                f"{1 / (tolerance * len(expected)):,.0f} predictions of it. Pass more "
                "samples, or class_weight=None."
            )
            return Cascade(cheapest_first)
        units = units.weighted(1 / shares[codes])
        rarest = classes[np.where(shares > 0, shares, np.inf).argmin()]
        reason = (
            f", since the ensemble's rarest label, {rarest}, has the same weight as "
            "any other class"
        )
    if len(everyone) < 2 or not has_enough_samples(units, tolerance, reason):
        return Cascade(cheapest_first)

    fold = rng.permutation(len(units.unit_share)) % N_FOLDS
    fold = fold if units.unit is None else fold[units.unit]
    training = Training(
        support, codes, units, costs, tolerance, keeps_order, has_classes
    )
    stages = training.fit(fold >= 0)
    final, crossed = training.follow(stages), training.cross_fit(fold)
    threshold = max(training.threshold(paths, units) for paths in (final, crossed))
    if final_table is not None:
        own = replace(training, support=final_table[0], codes=final_table[1])
        threshold = max(threshold, own.threshold(own.follow(stages), units))

    stop, cost, _ = final.outcome(threshold)
    saved = np.bincount(stop, units.share * (final.spent[-1] - cost))
    from_here_on = np.cumsum(saved[::-1])[::-1]
    n_useful = np.count_nonzero(from_here_on > _MIN_SAVING * (units.share @ cost))
    first = np.concatenate([stage.members for stage in stages])
    order = np.r_[first, cheapest_first[~np.isin(cheapest_first, first)]]
    return Cascade(order, tuple(stages[:n_useful]), threshold)
