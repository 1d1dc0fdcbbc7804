"""Remedies fitted on some rows of a table, and scored on the others."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Estimate, Interval
from ...._losses.loss import N_FOLDS, Loss
from ...._losses.recognition import scoring_to_fit
from ...._losses.scorers import Responses
from ...._utils.splitting import Splits
from ...._utils.validation import Array
from ....ensemble._blend.blended import blender_for
from ....ensemble._blend.held_out import blend_responses
from ....ensemble._panel.combiner import tied_answers
from ....members._best_scores import best_response, table_to_blend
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

    def helps(self, n_tests: float) -> bool:
        if self.shown is not None:  # that interval allows for the choice of a member
            return (self.shown[1]["low"] or 0) > 0
        return self.gain.exceeds_zero(n_tests)


class CrossFitter:
    """Fits the remedies on some rows of the table, and scores them on the others."""

    def __init__(
        self, ensemble: MemberLosses, folds: Splits | None, rng: np.random.RandomState
    ) -> None:
        """Any given `folds` are over the caller's rows."""
        self.ensemble, self.rng = ensemble, rng
        table = ensemble.outputs.table
        self.table = table_to_blend(
            replace(table, asked=table.answered), best_response(table)
        )
        self.combiner = blender_for(self.table, scoring=ensemble.loss.scoring.argument)
        self._is_open = table.answer_kind == "open"
        if self.table.task == "labels":
            self.combiner.set_params(labels="open" if self._is_open else None)
        self.splits = self._splits(folds)

    def _thinned(self, rows: Array) -> Array:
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
    def _tested(self) -> tuple[Array, Array]:
        """The tested rows in order, and where each is among the folds' rows."""
        rows = np.concatenate([test for _, test in self.splits])
        order = np.argsort(rows, kind="stable")
        return rows[order], order

    @property
    def tests_all_rows(self) -> bool:
        return np.array_equal(self._tested[0], np.arange(len(self.table.y_pred)))

    @cached_property
    def loss(self) -> Loss:
        return self.ensemble.loss.on(self._tested[0])

    @cached_property
    def today(self) -> Estimate:
        """The present rule's loss on the tested rows."""
        rows = self._tested[0]
        return self.loss.estimate({k: v[rows] for k, v in self.ensemble.today.items()})

    def _score(
        self,
        name: RemedyName,
        params: dict[str, Any],
        parts: Sequence[Responses],
        kept: Array,
    ) -> Tried:
        order = self._tested[1]
        loss = self.loss.estimate(
            {k: np.concatenate([p[k] for p in parts])[order] for k in parts[0]}
        )
        change = loss - self.today
        if self.loss.scoring.exact in ("auc", "auc of each class"):
            slack = self._cost_of_pooling(loss, parts), 0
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
        )

    def _cost_of_pooling(self, pooled: Estimate, parts: Sequence[Responses]) -> float:
        """Each fold's fit has its own scale, which spoils the ranks between folds."""
        changes = []
        for (_, test), part in zip(self.splits, parts):
            loss = self.ensemble.loss.on(test)
            today = {k: v[test] for k, v in self.ensemble.today.items()}
            changes.append(loss.estimate(part).value - loss.estimate(today).value)
        known = [change for change in changes if np.isfinite(change)]
        within = float(np.mean(known)) if known else np.inf
        return max(pooled.value - self.today.value - within, 0)

    def _responses(self, model: Any, table: Predictions) -> Responses:
        classes = self.ensemble.loss.classes
        if classes is None or not self._is_open:
            return blend_responses(model, table, classes)
        tied = tied_answers(model, table, classes)
        return {"predict": classes[tied.argmax(axis=1)], "tied": tied}

    def combiners(self, strategies: Sequence[str], sizes: Sequence[int]) -> list[Tried]:
        """The plain strategies, the blends of these sizes, and the whole blend."""
        folds = []
        for train, test in self.splits:
            table, tested = self.table.take(train), self.table.take(test)
            models = [
                clone(self.combiner).set_params(strategy=s).fit(table, None)
                for s in strategies
            ]
            models += self.combiner.fit_path(table, None, [*sizes, None])
            folds.append([self._responses(model, tested) for model in models])
        plans: list[tuple[RemedyName, dict[str, Any]]] = [
            *((_NAMES[strategy], {"strategy": strategy}) for strategy in strategies),
            *(("smaller blend", {"max_members": size}) for size in sizes),
            ("blend", {}),
        ]
        return [
            self._score(*plan, parts, model.support_)
            for plan, parts, model in zip(plans, zip(*folds), models)
        ]

    def members_kept(self, remedy: Tried) -> Array:
        """The mask of the members that a remedy keeps when fitted without folds."""
        if remedy.name in ("average", "threshold"):
            return remedy.kept
        table = self.table.take(self._thinned(np.arange(len(self.table.y_pred))))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return (
                clone(self.combiner)
                .set_params(**remedy.params)
                .fit(table, None)
                .support_
            )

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
            average = clone(self.combiner).set_params(strategy="average")
            scores = average.fit(self.table, None).predict_proba(self.table)[:, 1]
        else:
            scores = ensemble.today[method].reshape(len(loss.y), -1)[:, -1]
        scoring = scoring_to_fit(loss.scoring.argument, loss.classes, loss.y)

        def fit(rows: Array) -> float:
            part = replace(loss.on(rows), scoring=scoring)
            return fit_threshold(
                scores[rows].astype(float), method != "decision_function", part
            )

        parts = [
            {"predict": loss.classes[1 * (scores[test] >= fit(train))]}
            for train, test in self.splits
        ]
        params = {
            "threshold": fit(self._thinned(np.arange(len(scores)))),
            "method": method,
        }
        return self._score("threshold", params, parts, np.ones(ensemble.size, bool))
