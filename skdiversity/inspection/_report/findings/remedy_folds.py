"""Remedies fitted on some rows of a table, and scored on the others."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Estimate, Interval
from ...._losses.loss import Loss
from ...._losses.scorers import Responses
from ...._losses.targets import N_FOLDS
from ...._utils.splitting import Splits
from ...._utils.validation import Array
from ....ensemble._blend.plan import BlendPlan
from ....ensemble._table_folds import combiner_responses, over_folds
from ....members._table_to_blend import best_response, table_to_blend
from .member_losses import MemberLosses
from .threshold import fit_threshold
from .types import RemedyName

# A blend gains little from more rows, and less data only understates its gain.
_TRAINING_ROWS, _TRAINING_CELLS, _FEWEST_ROWS = 8_000, 1_000_000, 1_000
#: A table with more numbers in a row is slow to blend, and gets three folds.
_WIDE = 2_000
_NAMES: dict[str, RemedyName] = {"best": "best member", "average": "average"}


@dataclass
class Tried:
    """A remedy, with the arguments that make it and its cross-fitted figures."""

    name: RemedyName
    params: dict[str, Any]
    loss: Estimate
    gain: Estimate
    #: A mask of the members that it keeps, in the last fold.
    kept: Array
    #: The loss and the gain as shown, where another finding has already given them.
    shown: tuple[Interval, Interval] | None = None
    #: Whether it gives nearly every sample one class, which is never advised.
    is_constant: bool = False

    def helps(self, n_tests: float) -> bool:
        if self.is_constant:
            return False
        if self.shown is not None:  # that interval allows for the choice of a member
            return (self.shown[1]["low"] or 0) > 0
        return self.gain.exceeds_zero(n_tests)


class BlendForm(NamedTuple):
    """What decides whether the blends are convex."""

    #: The caller's groups, or the copies of each row.
    groups: Array | None
    has_blocks: bool
    #: Whether the model's folds go forward in time.
    in_time_order: bool
    #: Whether a member is monotone or predicts a quantile.
    has_a_shape: bool


class RemedyFolds:
    """Fits the remedies on some rows of the table, and scores them on the others."""

    def __init__(
        self,
        ensemble: MemberLosses,
        folds: Splits | None,
        rng: np.random.RandomState,
        form: BlendForm,
    ) -> None:
        """Any given `folds` are over the caller's rows."""
        self.ensemble, self.rng, self.form = ensemble, rng, form
        table = ensemble.outputs.table
        are_logits = table.layout is not None and table.layout.task == "margins"
        response = "decision_function" if are_logits else best_response(table)
        self.table = table_to_blend(replace(table, asked=table.answered), response)
        self.plan = self.plan_for(self.table)
        self._is_open = table.answer_kind == "open"
        self.splits = self._splits(folds)

    def plan_for(self, table: Predictions) -> BlendPlan:
        """The blend of a table, as the printed lines would make it."""
        form, scoring = self.form, self.ensemble.loss.scoring.argument
        # The printed blend gets the caller's groups, and not the report's blocks.
        own = replace(table, groups=form.groups)
        plan = BlendPlan.of(own, in_time_order=form.in_time_order, scoring=scoring)
        if table.task == "labels":
            is_closed = table.answer_kind == "classes"
            return plan.with_params(labels=None) if is_closed else plan
        if form.has_a_shape or (form.has_blocks and not plan.context.is_ordered):
            return plan.with_params(convex=True)
        return plan

    def _thinned(self, rows: Array) -> Array:
        """A random sample of the rows, of as many as a blend gains from."""
        cells = self.table.y_pred[0].size
        if self.table.task == "labels":
            cells = int(self.ensemble.asked_share.sum()) + 1
        most = max(_TRAINING_CELLS // cells, _FEWEST_ROWS)
        if self.table.answered is None:
            most = min(most, _TRAINING_ROWS)
        return np.sort(self.rng.permutation(rows)[:most])

    def _splits(self, folds: Splits | None) -> Splits:
        loss, rows = self.ensemble.loss, self.table.rows
        if folds is None:
            n_folds = N_FOLDS if self.table.y_pred[0].size <= _WIDE else 3
            fold = loss.row_block % n_folds
            masks = [(fold != f, fold == f) for f in range(n_folds)]
        else:
            rows = np.arange(len(loss.y)) if rows is None else rows
            masks = [
                (np.isin(rows, train), np.isin(rows, test)) for train, test in folds
            ]
        splits = []
        for trains, tests in masks:
            if (trains & tests).any():
                raise ValueError("cv must not train on a sample that it tests.")
            train = self._thinned(np.flatnonzero(trains))
            n_targets = len(np.unique(loss.y[train]))
            if tests.any() and n_targets > (not self._is_open):
                splits.append((train, np.flatnonzero(tests)))
        return splits

    @cached_property
    def tested(self) -> Array:
        """The tested rows in order, with any repeats."""
        return np.sort(np.concatenate([test for _, test in self.splits]))

    @property
    def tests_all_rows(self) -> bool:
        return np.array_equal(self.tested, np.arange(len(self.table.y_pred)))

    @cached_property
    def loss(self) -> Loss:
        return self.ensemble.loss.on(self.tested)

    @cached_property
    def today(self) -> Estimate:
        """The present rule's loss on the tested rows."""
        rows = self.tested
        return self.loss.estimate({k: v[rows] for k, v in self.ensemble.today.items()})

    def _score(
        self,
        name: RemedyName,
        params: dict[str, Any],
        responses: Responses,
        kept: Array,
    ) -> Tried:
        """A remedy's figures, from its `responses` on the tested rows."""
        loss = self.loss.estimate(responses)
        change = loss - self.today
        if self.loss.scoring.exact in ("auc", "auc of each class"):
            slack = self._cost_of_pooling(loss, responses), 0
            loss, change = replace(loss, slack=slack), replace(change, slack=slack)
        elif self.loss.classes is not None:
            # Of a handful of errors, one may be due to a fold's fit and not the last.
            loss = replace(loss, slack=(loss.unseen[0], 0))
        # A member that is lucky on all rows is chosen in every fold.
        picks = self.ensemble.n_contenders if name == "best member" else 1
        return Tried(
            name,
            params,
            loss.as_least_of(picks),
            -change.as_least_of(picks),
            kept,
            is_constant=self.is_constant(responses["predict"]),
        )

    def is_constant(self, labels: Array) -> bool:
        """Whether labels that a scoring reads give all classes but one hardly ever."""
        if self.loss.classes is None or self._is_open or self.loss.scoring.is_on_scores:
            return False
        others = 1 - np.unique(labels, return_counts=True)[1].max() / len(labels)
        return bool(others < 0.05 * (1 - self.loss.class_share.max()))

    def _cost_of_pooling(self, pooled: Estimate, responses: Responses) -> float:
        """How much AUC is lost as each fold's fit has its own scale of scores."""
        tests, changes = [test for _, test in self.splits], []
        places = np.argsort(np.argsort(np.concatenate(tests), kind="stable"))
        for test, place in zip(
            tests, np.split(places, np.cumsum(list(map(len, tests))))
        ):
            part = {name: values[place] for name, values in responses.items()}
            loss = self.ensemble.loss.on(test)
            today = {k: v[test] for k, v in self.ensemble.today.items()}
            changes.append(loss.estimate(part).value - loss.estimate(today).value)
        known = [change for change in changes if np.isfinite(change)]
        within = float(np.mean(known)) if known else np.inf
        return max(pooled.value - self.today.value - within, 0)

    def _responses(self, combiner: Any, table: Predictions) -> Responses:
        responses = combiner_responses(combiner, table, self.loss.classes)
        if self.loss.scoring.responses == ("predict",):
            responses.pop("predict_proba", None)  # of many classes, they are large
        return responses

    def blend_loss(self, table: Predictions) -> Estimate:
        """The cross-fitted loss of the blend of another table of the same rows."""
        plan = self.plan_for(table)

        def ask(train: Array, test: Array) -> list[Responses]:
            fitted = plan.fit(table.take(train))
            return [self._responses(fitted, table.take(test))]

        return self.loss.estimate(over_folds(self.splits, ask)[1][0])

    def combiners(self, strategies: Sequence[str], sizes: Sequence[int]) -> list[Tried]:
        """The plain strategies, the blends of these sizes, and the whole blend."""
        models: list[Any] = []

        def ask(train: Array, test: Array) -> list[Responses]:
            table, tested = self.table.take(train), self.table.take(test)
            plain = (self.plan.with_params(strategy=s) for s in strategies)
            models[:] = [plan.fit(table) for plan in plain]
            models.extend(self.plan.fit_path(table, [*sizes, None]))
            return [self._responses(model, tested) for model in models]

        _, responses = over_folds(self.splits, ask)
        plans: list[tuple[RemedyName, dict[str, Any]]] = [
            *((_NAMES[strategy], {"strategy": strategy}) for strategy in strategies),
            *(("smaller blend", {"max_members": size}) for size in sizes),
            ("blend", {}),
        ]
        return [
            self._score(*plan, said, model.support_)
            for plan, said, model in zip(plans, responses, models)
        ]

    def members_kept(self, remedy: Tried) -> Array:
        """The mask of the members that a remedy keeps when fitted without folds."""
        if remedy.name in ("average", "threshold"):
            return remedy.kept
        table = self.table.take(self._thinned(np.arange(len(self.table.y_pred))))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return self.plan.with_params(**remedy.params).fit(table).support_

    def threshold(self) -> Tried | None:
        """Another cut of the model's own scores, or else of the members' average."""
        ensemble, loss = self.ensemble, self.ensemble.loss
        if (
            loss.n_classes != 2
            or self._is_open
            or loss.scoring.responses != ("predict",)
            or loss.class_share[-1]
        ):
            return None
        assert loss.classes is not None
        method = next(
            (m for m in TASKS if m in ensemble.model_methods and m in ensemble.today),
            None,
        )
        if method is None:
            average = self.plan.with_params(strategy="average")
            scores = average.fit(self.table).predict_proba(self.table)[:, 1]
        else:
            scores = ensemble.today[method].reshape(len(loss.y), -1)[:, -1]

        def fit(rows: Array) -> float:
            return fit_threshold(
                scores[rows].astype(float), method != "decision_function", loss.on(rows)
            )

        classes = loss.classes
        _, (responses,) = over_folds(
            self.splits,
            lambda train, test: [
                {"predict": classes[1 * (scores[test] >= fit(train))]}
            ],
        )
        params = {
            "threshold": fit(self._thinned(np.arange(len(scores)))),
            "method": method,
        }
        return self._score("threshold", params, responses, np.ones(ensemble.size, bool))
