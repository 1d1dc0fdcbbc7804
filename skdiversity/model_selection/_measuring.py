"""Measure a fitted model, with the defaults that can be trusted on a test set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import family
from .._validation import check_choice
from ..members import MemberOutputs, member_outputs
from ..members._outputs import NotAnEnsemble
from ..metrics._binning import check_error_bins
from ..metrics._evaluation import TRUSTED, Evaluation, check_parameters
from ..metrics._information import METHODS, NORMALIZATIONS
from ..metrics._predictions import Predictions, check_predictions
from ..metrics._real import signed_residuals
from ..metrics._registry import ERROR_INPUTS, Measure, get_measure


def check_measures(
    measures: Any, params: Mapping[str, Any], name: str
) -> list[Measure]:
    """Check one measure or several, and their parameters, before any model is asked."""
    many = isinstance(measures, Iterable) and not isinstance(measures, str)
    found = [get_measure(m, name) for m in (measures if many else [measures])]
    if not found or len({m.name for m in found}) < len(found):
        raise ValueError(f"{name} must name one or more different measures.")
    check_parameters(found, params)
    check_choice("method", params.get("method", "heldout"), METHODS)
    check_choice("normalize", params.get("normalize"), NORMALIZATIONS)
    # A missing delta is judged later, since some models have a default for it.
    delta, n_bins = params.get("delta"), params.get("n_bins")
    check_error_bins(
        [1.0] if delta is None else delta,
        2 if n_bins is None or delta is None else n_bins,
        params.get("max_error"),
    )
    if n_bins is not None:
        check_error_bins(1.0, n_bins, None)
    return found


def response_for(measure: Measure) -> str:
    return "predict_proba" if measure.input == "probabilities" else "predict"


def members_if_any(model: Any, X: Any, y: Any, response: str) -> MemberOutputs | None:
    """The members' answers; None for a plain model, and for gradient boosting."""
    try:
        return member_outputs(model, X, y, response=response)
    except NotAnEnsemble:
        return None


def evaluations(
    tables: Mapping[str, Predictions], params: Mapping[str, Any]
) -> dict[str, Evaluation]:
    """One for each response, so that its measures share their counts."""
    return {key: Evaluation.trusted(table, params) for key, table in tables.items()}


@dataclass
class Answers:
    """One response of a model's members, with what it implies for the defaults."""

    predictions: Predictions
    is_regression: bool

    @classmethod
    def of(cls, outputs: MemberOutputs, weight: ArrayLike | None = None) -> "Answers":
        has_labels = outputs.y_pred.ndim == 3 and not _has_own_targets(outputs)
        labels = outputs.classes if has_labels else None
        checked = check_predictions(outputs.y_true, outputs.y_pred, weight, labels)
        return cls(replace(checked, names=outputs.names), outputs.classes is None)

    @property
    def is_unit(self) -> bool:
        """Whether these are outputs in [0, 1] with targets of 0 or 1."""
        y_true, y_pred = self.predictions.y_true, self.predictions.y_pred
        if y_pred.ndim == 3 or family(y_pred) != "numbers":
            return False
        if y_true is None:
            return y_pred.dtype.kind == "f" and y_pred.min() >= 0 and y_pred.max() <= 1
        if not self.is_regression and y_true.shape[1] == 1:
            return False
        in_range = y_pred.min() >= 0 and y_pred.max() <= 1
        return bool(in_range and ((y_true == 0) | (y_true == 1)).all())

    def with_defaults(self, params: Mapping[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = dict(TRUSTED)
        if self.is_unit:
            defaults |= {"delta": 0.5, "max_error": 1, "n_bins": 2}
        return defaults | {k: v for k, v in params.items() if v is not None}

    def evaluation(
        self, measures: Sequence[Measure], params: Mapping[str, Any]
    ) -> Evaluation:
        params = self.with_defaults(params)
        for measure in measures if self.is_regression else ():
            needed = "n_bins" if measure.input == "binned_outputs" else "delta"
            binned = measure.input in (*ERROR_INPUTS, "binned_outputs")
            if binned and needed not in params:
                raise ValueError(
                    f"For regressors, {measure.name} needs {needed}: delta is the "
                    "least absolute difference that counts as an error, and n_bins "
                    "divides the outputs. 'residual_correlation' needs neither."
                )
        return Evaluation(self.predictions, params)

    def member_error(self, params: Mapping[str, Any]) -> float:
        """The members' mean error rate; for regressors, their mean squared error."""
        if self.is_regression:
            residuals = signed_residuals(self.predictions).take(slice(None))
            return float(np.mean(residuals**2))
        wrong = Evaluation(self.predictions, self.with_defaults(params))
        return float(wrong.data("right_or_wrong").codes.mean())


def _has_own_targets(outputs: MemberOutputs) -> bool:
    if outputs.y_true is not None:
        return outputs.y_true.ndim == 2
    return outputs.classes is None or len(outputs.classes) != outputs.y_pred.shape[2]
