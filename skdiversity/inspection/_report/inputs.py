"""From the arguments of the two entry points to what the findings work on."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from ..._data.answer_log import AnswerLog
from ..._data.predictions import Predictions
from ..._losses.scorers import RESPONSES
from ..._losses.scoring import Scoring
from ..._utils.arrays import read_with_gaps
from ..._utils.fitting import MAX_SEED
from ..._utils.splitting import make_splits, takes_kernel
from ..._utils.validation import (
    check_flag,
    check_integer,
    check_parameter_names,
    check_weights,
)
from ...members import MemberOutputs
from ...members._libraries.ensembles import named_models
from ...model_selection._measuring import check_measures
from .assemble import N_PERMUTATIONS
from .findings.new_members import fit_candidates
from .findings.types import Candidates

_MEASURE_PARAMETERS = ("delta", "n_bins", "max_error", "method", "random_state")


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
    """With each member's scores together in memory, as most findings read them."""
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
        if hasattr(data, "iloc"):
            return data.index
    return None


def features_of(model: Any, X: Any) -> Any:
    """X, unless its columns are the samples of a precomputed kernel."""
    inner = model.estimator if isinstance(model, FrozenEstimator) else model
    is_list = isinstance(inner, Mapping | list | tuple)
    models = [member for _, member in named_models(inner)] if is_list else [inner]
    return None if any(map(takes_kernel, models)) else X


def read_candidates(
    candidates: Any,
    outputs: MemberOutputs,
    X: Any,
    y: Any,
    folds: Any,
    *,
    random_state: Any,
    sample_weight: Any,
    groups: Any,
    n_jobs: int | None,
) -> Candidates:
    """Fit them on the `folds` on which the members gave these `outputs`."""
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "candidates are tried in a blend, but this model's members each have a "
            "target of their own. Leave candidates out."
        )
    target, _, gaps = read_with_gaps(y, "y")
    classify = outputs.kind == "classifier"
    seed = random_state
    if not isinstance(seed, Integral):
        seed = 0 if seed is None else check_random_state(seed).randint(MAX_SEED)
    tables, failed = fit_candidates(
        candidates,
        X,
        y if gaps is None else target,
        make_splits(folds, X, target, groups, classify),
        classify=classify,
        seed=int(seed),
        sample_weight=check_weights(sample_weight, len(target)),
        groups=groups,
        has_truth=None if gaps is None else ~gaps.ravel(),
        n_jobs=n_jobs,
    )
    return Candidates(
        tables, failed, int(seed) if isinstance(candidates, str) else None
    )
