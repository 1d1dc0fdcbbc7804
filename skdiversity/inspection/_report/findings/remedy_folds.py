"""Remedies fitted on some rows of a table, and scored on the others."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Estimate, Interval, Units
from ...._losses.loss import Loss
from ...._losses.scorers import OutputsByMethod
from ...._losses.targets import N_FOLDS
from ...._utils.splitting import Splits, in_time_order
from ...._utils.validation import Array
from ....ensemble._blend.plan import BlendPlan
from ....ensemble._table_folds import combiner_responses, over_folds
from ....members._libraries.quirks import is_constrained
from ....members._subsets import of_member
from ....members._table_to_blend import best_response, table_to_blend
from ..options import Options
from .member_losses import MemberLosses
from .shared import some_rows
from .threshold import fit_threshold
from .types import Findings, RemedyName


@dataclass
class Trial:
    """A remedy, with the arguments that make it and its cross-fitted figures."""

    name: RemedyName
    params: dict[str, Any]
    loss: Estimate
    gain: Estimate
    #: The names of the members that it keeps.
    kept: list[str] = field(default_factory=list)
    #: For a new member, its name. Its gain is over the blend without it.
    added: str | None = None
    #: The loss and the gain as shown, where another finding has already given them.
    shown: tuple[Interval, Interval] | None = None
    #: Whether it gives nearly every sample one class, which is never advised.
    is_constant: bool = False
    #: Whether it is far ahead in every fold of a time series; see `_wins_throughout`.
    wins_throughout: bool = False

    def helps(self, n_tests: float) -> bool:
        if self.shown is not None:  # that interval allows for the choice of a member
            return (self.shown[1]["low"] or 0) > 0
        return self.wins_throughout or self.gain.exceeds_zero(n_tests)


def count_tests(trials: list[Trial]) -> float:
    """The correction that tests them all one-sidedly at 5%, for `Trial.helps`."""
    return sum(bool(np.any(trial.gain.deviations)) for trial in trials) / 2


@dataclass
class RemedyFolds:
    """Fits the remedies on some rows of the table, and scores them on the others."""

    ensemble: MemberLosses
    #: The caller's groups, which the printed blend gets in place of any blocks.
    groups: Array | None
    findings: Findings
    options: Options
    rng: np.random.RandomState

    @cached_property
    def is_pooled(self) -> bool:
        """Whether the members' mean stands for them all.

        A forest's trees are all alike, so their blend only calibrates that mean.
        """
        outputs = self.ensemble.outputs
        has_numbers = outputs.classes is None or best_response(outputs.table) in TASKS
        is_alike = outputs.origin == "exchangeable" and self.ensemble.answered is None
        return is_alike and has_numbers

    @cached_property
    def table(self) -> Predictions:
        table = self.ensemble.outputs.table
        are_logits = table.layout is not None and table.layout.task == "margins"
        response = "decision_function" if are_logits else best_response(table)
        table = table_to_blend(replace(table, asked=table.answered), response)
        if not self.is_pooled:
            return table
        return replace(
            table, y_pred=table.y_pred.mean(1, keepdims=True), names=["mean"]
        )

    @cached_property
    def is_in_time(self) -> bool:
        return self.options.splits is not None and in_time_order(self.options.splits)

    @cached_property
    def plan(self) -> BlendPlan:
        return self.plan_for(self.table)

    def plan_for(self, table: Predictions) -> BlendPlan:
        """The blend of a table, as the printed lines would make it."""
        plan = BlendPlan.of(
            replace(table, groups=self.groups),
            in_time_order=self.is_in_time and self.options.has_model,
            scoring=self.ensemble.loss.scoring.argument,
        )
        # The headline leaves these members out, and so does every remedy.
        costs = [int(n in self.findings["no_better_than_chance"]) for n in table.names]
        if 0 < sum(costs) < len(costs):
            plan = plan.with_params(costs=costs, budget=0)
        if table.task == "labels":
            is_open = table.answer_kind == "open"
            return plan if is_open else plan.with_params(labels=None)
        is_missed = self.findings["n_blocks"] and not plan.context.is_ordered
        is_convex = is_missed or is_constrained(self.options.model)
        return plan.with_params(convex=True) if is_convex else plan

    def _thinned(self, rows: Array) -> Array:
        """A subsample to fit a blend on. More rows would only add a little gain."""
        cells = self.table.y_pred[0].size
        least = 6 if self.table.answered is None else 0
        if self.table.task == "labels":
            cells = int(self.ensemble.asked_share.sum()) + 1
        units = Units.of(len(rows))
        return rows[some_rows(units, max(cells / 20, least), self.rng)]

    @cached_property
    def splits(self) -> Splits:
        loss, everything = self.ensemble.loss, np.arange(len(self.table.y_pred))
        if self.options.splits is None:
            # Two folds do where half of the rows are more than a fit takes.
            is_long = 2 * len(self._thinned(everything)) < len(everything)
            n_folds = 2 if is_long else N_FOLDS
            fold = loss.row_block % n_folds
            masks = [(fold != f, fold == f) for f in range(n_folds)]
        else:
            rows = everything if self.table.rows is None else self.table.rows
            masks = [
                (np.isin(rows, a), np.isin(rows, b)) for a, b in self.options.splits
            ]
        if any((trains & tests).any() for trains, tests in masks):
            raise ValueError("cv must not train on a sample that it tests.")
        n_targets = 1 if self.table.answer_kind == "open" else 2
        splits = [
            (everything[a], everything[b]) for a, b in masks if a.any() and b.any()
        ]
        splits = [(self._thinned(train), test) for train, test in splits]
        return [s for s in splits if len(np.unique(loss.y[s[0]])) >= n_targets]

    @cached_property
    def tested(self) -> Array:
        """The tested rows in order, with any repeats."""
        return np.sort(np.concatenate([test for _, test in self.splits]))

    @cached_property
    def loss(self) -> Loss:
        return self.ensemble.loss.on(self.tested)

    @cached_property
    def current(self) -> OutputsByMethod:
        """The ensemble's own predictions and scores on the tested rows."""
        return self._tested(self.ensemble.current)

    def _tested(self, responses: OutputsByMethod) -> OutputsByMethod:
        return {name: values[self.tested] for name, values in responses.items()}

    @cached_property
    def current_loss(self) -> Estimate:
        return self.loss.estimate(self.current)

    def score(
        self,
        name: RemedyName,
        params: dict[str, Any],
        responses: OutputsByMethod,
        baseline: OutputsByMethod | None = None,
    ) -> Trial:
        """A remedy's figures, against the present rule or another `baseline`."""
        before = self.current_loss if baseline is None else self.loss.estimate(baseline)
        both = responses, baseline or self.current
        loss = self.loss.estimate(responses)
        change = loss - before
        if self.loss.scoring.exact in ("auc", "auc of each class"):
            # Each fold's fit has its own scale of scores, which costs some AUC.
            within = np.subtract(*map(self._by_fold, both))
            known = within[np.isfinite(within)]
            cost = max(change.value - known.mean(), 0) if len(known) else 0
            loss, change = (replace(each, bias=(cost, 0)) for each in (loss, change))
        elif self.loss.classes is not None:
            # Of a handful of errors, one may be due to a fold's fit and not the last.
            loss = replace(loss, bias=(loss.unseen[0], 0))
        # A member that is lucky on all rows is chosen in every fold.
        picks = self.ensemble.n_contenders if name == "best member" else 1
        trial = Trial(name, params, loss.as_least_of(picks), -change.as_least_of(picks))
        trial.is_constant = self.is_constant(responses["predict"])
        if self.is_in_time:
            trial.wins_throughout = self._wins_throughout(*both)
        return trial

    def _by_fold(self, responses: OutputsByMethod) -> Array:
        """The loss on each fold's test rows."""
        tests = [test for _, test in self.splits]
        places = np.argsort(np.argsort(np.concatenate(tests), kind="stable"))
        parts = np.split(places, np.cumsum(list(map(len, tests))))
        said = ({name: all[part] for name, all in responses.items()} for part in parts)
        losses = map(self.ensemble.loss.on, tests)
        return np.array([loss.estimate(each).value for loss, each in zip(losses, said)])

    def _wins_throughout(
        self, responses: OutputsByMethod, baseline: OutputsByMethod
    ) -> bool:
        """Whether a gain is plain, even where a time series has too few blocks to test.

        It must be significant with the rows taken as independent, and halve the loss in
        every fold. Four in five will do if one member alone halves it in every fold,
        and half of the folds if the whole loss falls to a tenth.
        """
        rows = replace(self.loss, units=Units(self.loss.units.share))
        if not (rows.estimate(baseline) - rows.estimate(responses)).exceeds_zero():
            return False
        half, after = self._by_fold(baseline) / 2, np.abs(self._by_fold(responses))
        share, losses = np.mean(after <= half), self.ensemble
        if share >= 0.5 and after.sum() <= half.sum() / 5:
            return True
        each = (self._tested(of_member(losses.outputs, m)) for m in losses.alone)
        wins = ((np.abs(self._by_fold(said)) <= half).all() for said in each)
        return bool(share == 1 or (share >= 0.8 and any(wins)))

    def is_constant(self, labels: Array) -> bool:
        """Whether nearly all labels are one class, under a scoring of labels."""
        loss, is_open = self.ensemble.loss, self.ensemble.answer_kind == "open"
        if loss.classes is None or is_open or loss.scoring.is_on_scores:
            return False
        others = 1 - np.unique(labels, return_counts=True)[1].max() / len(labels)
        return bool(others < 0.05 * (1 - loss.class_share.max()))

    def cross_fit(
        self, table: Predictions, plan: BlendPlan, sizes: Sequence[int | None]
    ) -> list[tuple[OutputsByMethod, Array]]:
        """For each `max_members`, the responses and the last fold's mask of members."""
        fitted: list[Any] = []

        def ask(train: Array, test: Array) -> list[OutputsByMethod]:
            fitted[:], rows = plan.fit_path(table.take(train), sizes), table.take(test)
            responses = [combiner_responses(f, rows, self.loss.classes) for f in fitted]
            if self.loss.scoring.responses == ("predict",):
                for each in responses:
                    each.pop("predict_proba", None)  # of many classes, they are large
            return responses

        return list(zip(over_folds(self.splits, ask)[1], [f.support_ for f in fitted]))

    def names_of(self, support: Array) -> list[str]:
        names = self.ensemble.names
        return names if self.is_pooled else [names[i] for i in np.flatnonzero(support)]

    def members_kept(self, params: dict[str, Any]) -> list[str]:
        """The members that a remedy keeps when it is fitted without folds."""
        table = self.table.take(self._thinned(np.arange(len(self.table.y_pred))))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return self.names_of(self.plan.with_params(**params).fit(table).support_)

    def threshold(self) -> Trial | None:
        """Try another threshold on the model's scores, or else on the members' mean."""
        loss, current = self.ensemble.loss, self.ensemble.current
        classes = loss.classes if self.ensemble.answer_kind != "open" else None
        if classes is None or len(classes) != 2 or loss.class_share[-1]:
            return None
        if loss.scoring.responses != ("predict",):
            return None
        own = (m for m in TASKS if hasattr(self.options.model, m) and m in current)
        method, kept = next(own, None), self.ensemble.names
        if method is None:
            average = self.plan.with_params(strategy="average").fit(self.table)
            kept = self.names_of(average.support_)
            scores = average.predict_proba(self.table)[:, 1]
        else:
            scores = current[method].reshape(len(loss.y), -1)[:, -1].astype(float)

        def fit(rows: Array) -> float:
            return fit_threshold(
                scores[rows], method != "decision_function", loss.on(rows)
            )

        def ask(train: Array, test: Array) -> list[OutputsByMethod]:
            return [{"predict": classes[1 * (scores[test] >= fit(train))]}]

        (responses,) = over_folds(self.splits, ask)[1]
        cut = fit(self._thinned(np.arange(len(scores))))
        trial = self.score("threshold", {"threshold": cut, "method": method}, responses)
        return replace(trial, kept=kept)
