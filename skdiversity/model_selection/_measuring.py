"""Helpers that the scorers and `compare_models` use to measure a fitted model."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._data.predictions import Predictions
from .._utils.validation import check_choice
from ..members import MemberOutputs, member_outputs
from ..members._outputs import NotAnEnsemble
from ..metrics._binning import check_error_bins
from ..metrics._evaluation import Evaluation, check_parameters
from ..metrics._information import METHODS, NORMALIZATIONS
from ..metrics._registry import Measure, get_measure


def check_measures(
    measures: Any, params: Mapping[str, Any], name: str
) -> list[Measure]:
    """Check one measure or several, and their parameters, before any model is asked."""
    many = isinstance(measures, Iterable) and not isinstance(measures, str)
    chosen = [get_measure(m, name) for m in (measures if many else [measures])]
    if not chosen or len({m.name for m in chosen}) < len(chosen):
        raise ValueError(f"{name} must name one or more different measures.")
    check_parameters(chosen, {k: params[k] for k in params if k != "random_state"})
    check_choice("method", params.get("method", "auto"), METHODS)
    check_choice("normalize", params.get("normalize"), NORMALIZATIONS)
    # A missing delta is checked later, because some models have a default for it.
    delta, n_bins = params.get("delta"), params.get("n_bins")
    check_error_bins(
        [1.0] if delta is None else delta,
        2 if n_bins is None or delta is None else n_bins,
        params.get("max_error"),
    )
    if n_bins is not None:
        check_error_bins(1.0, n_bins, None)
    return chosen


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
    """An `Evaluation` per response, so that measures on it share their counts."""
    return {key: Evaluation.of_model(table, params) for key, table in tables.items()}
