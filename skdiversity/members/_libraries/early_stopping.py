"""A validation set, from its own training rows, for a booster that stops early."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from ..._utils.splitting import take_rows
from ..._utils.validation import Array
from .quirks import library_of

_SETTINGS = (
    "early_stopping_rounds", "early_stopping_round", "early_stopping",
    "n_iter_no_change", "od_wait", "od_pval", "use_best_model",
)  # fmt: skip
#: The share of the rows, or of the groups, to stop on.
_SHARE = 0.1


@contextmanager
def with_validation_set(model: Any, groups: Array | None) -> Iterator[None]:
    """Meanwhile, a booster holds rows out in ``fit``, also at the end of a pipeline."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    if not library_of(model) & {"lightgbm", "xgboost", "catboost"}:
        yield
        return
    # Only its own fit sees the rows as the steps before it have transformed them.
    model.fit = partial(_fit, model, groups)
    try:
        yield
    finally:
        del model.fit


def _stops_early(settings: dict[str, Any]) -> bool:
    callbacks = [type(each).__name__ for each in settings.get("callbacks") or ()]
    return any("EarlyStopping" in name for name in callbacks) or any(
        (settings.get(name) or 0) > 0 for name in _SETTINGS
    )


def _held_out(y: Array, groups: Array | None, classify: bool) -> Array:
    """A mask of whole groups, or else of each class alike. Every class is left over."""
    rng = np.random.RandomState(0)
    if groups is not None and len(groups) == len(y) and len(set(groups.tolist())) > 1:
        names, group = np.unique(groups.astype(str), return_inverse=True)
        is_held = rng.permutation(len(names))[group] < _SHARE * len(names)
    else:
        order = rng.permutation(len(y))
        order = order[np.argsort(y[order], kind="stable")]
        is_held = np.isin(np.arange(len(y)), order[1 :: round(1 / _SHARE)])
    return is_held & np.isin(y, y[~is_held]) if classify else is_held


def _fit(model: Any, groups: Array | None, X: Any, y: Any, **params: Any) -> Any:
    fit = partial(type(model).fit, model)
    has_one = any(params.get(name) is not None for name in ("eval_set", "eval_X"))
    if has_one or not _stops_early(model.get_params() | params):
        return fit(X, y, **params)
    y, weight = np.asarray(y), params.get("sample_weight")
    rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
    groups = groups[rows] if groups is not None and len(groups) == len(y) else None
    classify = is_classifier(model) or hasattr(model, "predict_proba")
    is_held = _held_out(y[rows].reshape(len(rows), -1)[:, 0], groups, classify)
    train, held = rows[~is_held], rows[is_held]
    params["eval_set"] = [(take_rows(X, held), y[held])]
    if weight is not None:
        params["sample_weight"] = np.asarray(weight)[train]
        for name in {"eval_sample_weight", "sample_weight_eval_set"} & set(
            signature(fit).parameters
        ):
            params[name] = [np.asarray(weight)[held]]
    if "xgboost" in library_of(model):
        params.setdefault("verbose", False)
    with warnings.catch_warnings():
        # LightGBM 4.7 prefers eval_y, whose classes it does not encode.
        warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
        return fit(take_rows(X, train), y[train], **params)
