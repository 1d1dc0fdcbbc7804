"""Route predictions and parameters to measures, sharing the counts among them."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._data.predictions import Predictions
from .._data.probabilities import are_unit_outputs
from .._utils.validation import Array, abbreviate, check_choice, check_parameter_names
from ._alpha import LEVELS, krippendorff_alpha, on_scale
from ._counts import check_matrix_size
from ._effective import effective_members
from ._real import real_outputs
from ._registry import ERROR_INPUTS, INPUTS, Measure, keywords
from ._warnings import WHY_UNDEFINED, UndefinedError, warn_undefined

_MEANINGS = {
    "delta": "the least absolute difference that counts as an error",
    "n_bins": "the number of bins that divide the outputs",
}


def check_parameters(
    measures: Iterable[Measure], params: Mapping[str, Any], pairwise: bool = False
) -> None:
    """Refuse a parameter that none of the measures takes."""
    measures = list(measures)
    valid = frozenset().union(*(m.parameters(pairwise) for m in measures))
    owner = "the matrix of " if pairwise else ""
    owner += abbreviate(m.name for m in measures)
    check_parameter_names(params, sorted(valid), owner)


def _accepted_params(function: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    return {key: params[key] for key in sorted(keywords(function)) if key in params}


def matrix_of(measure: Measure, data: Any, params: Mapping[str, Any]) -> Array:
    """Compute a measure's matrix from prepared input. The caller warns about NaN."""
    function = measure.function(pairwise=True)
    check_matrix_size(len(data.names))
    with np.errstate(divide="ignore", invalid="ignore"):
        matrix = function(data, **_accepted_params(function, params))
    if data.overlap is not None:
        matrix[data.overlap.is_too_small] = np.nan
    return matrix


def score_of(measure: Measure, data: Any, params: Mapping[str, Any]) -> float:
    """A measure's single value on its prepared input."""
    if measure.whole is None:
        matrix = matrix_of(measure, data, params)
        warn_undefined(matrix, data.names, measure.name)
        pairs = matrix[np.triu_indices(len(matrix), 1)]
        return np.nan if np.isnan(pairs).all() else float(np.nanmean(pairs))
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(
                measure.whole(data, **_accepted_params(measure.whole, params))
            )
        why = WHY_UNDEFINED
    except UndefinedError as error:
        value, why = np.nan, f"as {error}"
    if np.isnan(value):
        warnings.warn(
            f"{measure.name} is undefined for {abbreviate(map(repr, data.names))}, "
            f"{why}.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    return value


class Evaluation:
    """Measures of one set of predictions. Each kind of input is prepared once."""

    def __init__(self, predictions: Predictions, params: Mapping[str, Any]) -> None:
        self.predictions = predictions
        self.params = params
        self._prepared: dict[str, Any] = {}
        self._has_delta = params.get("delta") is not None
        self._is_of_model = False

    @classmethod
    def of_model(
        cls, predictions: Predictions, params: Mapping[str, Any]
    ) -> "Evaluation":
        """Evaluate a model's members, with default bins for outputs in [0, 1]."""
        defaults: dict[str, Any] = {}
        task, y_true, y_pred = predictions.task, predictions.y_true, predictions.y_pred
        is_real = task == "regression" or (y_true is None and y_pred.dtype.kind == "f")
        if task == "bits" or (is_real and are_unit_outputs(y_true, y_pred)):
            defaults |= {"delta": 0.5, "max_error": 1, "n_bins": 2}
        passed = {key: value for key, value in params.items() if value is not None}
        evaluation = cls(predictions, defaults | passed)
        evaluation._has_delta, evaluation._is_of_model = "delta" in passed, True
        return evaluation

    def input_of(self, measure: Measure) -> Any:
        """Prepare the input that a measure needs, or raise if that is impossible."""
        if measure.whole is krippendorff_alpha:
            level = self.params.get("level", "nominal")
            check_choice("level", level, LEVELS)
            if level != "nominal":
                return real_outputs(on_scale(self.predictions, level))
            if self.predictions.task == "regression" and not self.params.get("n_bins"):
                raise ValueError(
                    'y_pred holds real numbers, not labels. Pass level="interval" or '
                    '"ordinal", or pass labels="open" to count only equal numbers as '
                    "agreement."
                )
        if self.predictions.task != "regression":
            return self.data(measure.input)
        if measure.whole is effective_members and not self._has_delta:
            return self.data("signed_residuals")
        # A regressor's outputs are never labels, even if they are whole numbers.
        needed = "n_bins" if measure.input == "binned_outputs" else "delta"
        binned = measure.input in (*ERROR_INPUTS, "binned_outputs")
        if self._is_of_model and binned and self.params.get(needed) is None:
            raise ValueError(
                f"For regressors and other real outputs, {measure.name} needs "
                f"{needed}. Pass {needed}, {_MEANINGS[needed]}. 'residual_correlation' "
                "and 'effective_members' need no bins."
            )
        return self.data(measure.input)

    def data(self, kind: str) -> Any:
        if kind not in self._prepared:
            params = _accepted_params(INPUTS[kind], self.params)
            self._prepared[kind] = INPUTS[kind](self.predictions, **params)
        return self._prepared[kind]

    def matrix(self, measure: Measure, *, warn: bool = True) -> Array:
        measure.function(pairwise=True)
        check_matrix_size(len(self.predictions.names))
        matrix = matrix_of(measure, self.input_of(measure), self.params)
        if warn:
            warn_undefined(matrix, self.predictions.names, measure.name)
        return matrix

    def score(self, measure: Measure) -> float:
        return score_of(measure, self.input_of(measure), self.params)

    def member_error(self) -> float:
        """The error rate over all answers; for a regression, the mean squared error."""
        if self.predictions.task == "regression":
            losses = self.data("signed_residuals").take(slice(None)) ** 2
        else:
            losses = self.data("right_or_wrong").codes
        asked, weight = self.predictions.asked, self.predictions.weight
        asked = np.broadcast_to(True if asked is None else asked, losses.shape)
        sums = losses.sum(axis=1, where=asked, dtype=float), asked.sum(axis=1)
        return float(np.divide(*np.average(sums, axis=1, weights=weight)))
