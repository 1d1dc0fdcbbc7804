"""Choose the combiner for a table, ready to be fitted on any subset of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._data.predictions import Predictions
from ..._losses.scorers import OutputsByMethod
from ..._losses.scoring import Scoring
from ..._utils.arrays import encode
from ..._utils.validation import Array
from .._decision import tunes_decision
from .._panel import PanelCombiner
from .._table_folds import combiner_responses
from .base import Blender
from .blenders import ProbabilityBlender, RegressionBlender
from .options import BlendContext
from .safety import is_in_order


@dataclass(frozen=True)
class BlendPlan:
    """An unfitted combiner, and the context that it is given in each fit."""

    combiner: Any
    context: BlendContext

    @classmethod
    def of(
        cls,
        table: Predictions,
        *,
        in_time_order: bool = False,
        convex: Any = "auto",
        **params: Any,
    ) -> "BlendPlan":
        """Choose the combiner for the table's task. `params` are its parameters.

        The order of the rows is tested once, so that all folds get the same form.
        """
        if table.task == "labels":
            labels = "open" if table.answer_kind == "open" else table.labels
            return cls(PanelCombiner(labels=labels, **params), BlendContext())
        context = BlendContext(in_time_order or is_in_order(table), in_time_order)
        if table.task == "regression":
            return cls(RegressionBlender(convex=convex, **params), context)
        is_proba = table.task == "probabilities"
        params["response"] = "predict_proba" if is_proba else "decision_function"
        blender = ProbabilityBlender(labels=table.labels, convex=convex, **params)
        return cls(blender, context)

    def with_params(self, **params: Any) -> "BlendPlan":
        return replace(self, combiner=clone(self.combiner).set_params(**params))

    def favouring_best_member(self) -> "BlendPlan":
        return replace(self, context=replace(self.context, favours_best_member=True))

    def matching_class_shares(
        self, table: Predictions, labels: Array, scoring: Any
    ) -> "BlendPlan":
        """Return a plan whose blend predicts each class as often as `labels` has it.

        A `scoring` of labels that the user chose takes precedence.
        """
        assert table.labels is not None
        classes = np.unique(table.labels)
        if scoring is not None and tunes_decision(Scoring.of(scoring, classes)):
            return self
        counts = np.bincount(encode(labels, classes), table.weight, len(classes))
        shares = counts[: len(classes)] / counts.sum()
        return replace(self, context=replace(self.context, decision_shares=shares))

    def fit_path(self, table: Predictions, sizes: Sequence[int | None]) -> list[Any]:
        """A fitted combiner for each value of `max_members`."""
        combiner = clone(self.combiner)
        if isinstance(combiner, Blender):
            combiner._context = self.context
        return combiner.fit_path(table, None, sizes)

    def fit(self, table: Predictions) -> Any:
        return self.fit_path(table, [self.combiner.max_members])[0]

    def responses(
        self, fitted: Any, table: Predictions, classes: Array | None
    ) -> OutputsByMethod:
        """The outputs on other rows of a combiner that this plan fitted."""
        has_shares = self.context.decision_shares is not None
        return combiner_responses(fitted, table, classes, has_shares)
