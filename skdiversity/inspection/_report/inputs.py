"""From the arguments of the two entry points to what the findings work on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._data.answer_log import AnswerLog
from ..._data.predictions import Predictions
from ..._losses.replay import RESPONSES
from ..._losses.scoring import Scoring
from ..._utils.frames import row_index
from ..._utils.splitting import takes_kernel
from ..._utils.validation import (
    check_flag,
    check_integer,
    check_parameter_names,
)
from ...members._libraries.ensembles import named_models
from ...model_selection._measuring import check_measures
from .options import N_PERMUTATIONS

_MEASURE_PARAMETERS = ("delta", "n_bins", "max_error", "method")


def check_arguments(
    scoring: Any, remedies: bool, params: Mapping[str, Any], *, has_model: bool
) -> list[str]:
    """Return the methods that the scoring and the findings may need."""
    check_flag("remedies", remedies)
    check_parameter_names(
        params, (*_MEASURE_PARAMETERS, "n_permutations"), "the report"
    )
    check_measures(
        "I_E", {k: params[k] for k in _MEASURE_PARAMETERS if k in params}, ""
    )
    check_integer("n_permutations", params.get("n_permutations", N_PERMUTATIONS), 19)
    needed = {*(Scoring.of(scoring, np.arange(2)).responses or RESPONSES)}
    if has_model or needed != {"predict"}:
        needed.add("predict_proba")
    return sorted(needed - {"predict"})


def by_member(table: Predictions) -> Predictions:
    """The table with each member's scores together in memory, as findings read them."""
    if table.task != "probabilities" or table.y_pred.ndim == 3:
        return table
    both = np.empty((*table.y_pred.shape[::-1], 2), table.y_pred.dtype)
    both[:, :, 1] = table.y_pred.T
    np.subtract(1, both[:, :, 1], out=both[:, :, 0])
    return replace(table, y_pred=both.swapaxes(0, 1))


def passed_among(**arguments: Any) -> tuple[str, ...]:
    return tuple(name for name, value in arguments.items() if value is not None)


def index_of(*inputs: Any) -> Any:
    """The names of the rows, from the first of the inputs that has some."""
    for data in inputs:
        if isinstance(data, AnswerLog):
            return data.items
        if (index := row_index(data)) is not None:
            return index
    return None


def features_of(model: Any, X: Any) -> Any:
    """X, unless its columns are the samples of a precomputed kernel."""
    inner = model.estimator if isinstance(model, FrozenEstimator) else model
    is_list = isinstance(inner, Mapping | list | tuple)
    models = [member for _, member in named_models(inner)] if is_list else [inner]
    return None if any(map(takes_kernel, models)) else X
