"""Hold out a validation set for boosters that use early stopping."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import Signature, signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.class_weight import compute_sample_weight

from ..._data.samples import Samples, take_params
from ..._utils.arrays import encode_by_appearance
from ..._utils.copies import find_copies
from ..._utils.splitting import hold_out, take_rows
from ..._utils.validation import Array
from .quirks import library_of

_BOOSTERS = {"lightgbm", "xgboost", "catboost"}
_SETTINGS = (
    "early_stopping_rounds", "early_stopping_round", "early_stopping",
    "n_iter_no_change", "od_wait", "od_pval", "use_best_model",
)  # fmt: skip
#: The per-row arguments of ``fit``, and their counterparts for ``eval_set``.
_EVAL_ARGUMENTS = {
    "sample_weight": ("eval_sample_weight", "sample_weight_eval_set"),
    "init_score": ("eval_init_score",),
    "base_margin": ("base_margin_eval_set",),
}
#: The fraction of the rows, or of the groups, in the validation set.
_VALIDATION_FRACTION = 0.1


@contextmanager
def with_validation_set(model: Any, samples: Samples) -> Iterator[None]:
    """Context in which each booster in `model` holds out rows for early stopping.

    Only a booster's own ``fit`` sees the rows as the steps before it have transformed
    them, so that method is wrapped, also in any clones that `model` makes.
    """
    groups = None if samples.groups is None else samples.units
    boosters = list(_boosters_in(model, samples.is_in_time_order))
    for booster, is_in_time_order in boosters:
        _FitWithValidation(booster, groups, is_in_time_order).attach()
    try:
        yield
    finally:
        for booster, _ in boosters:
            _detach(booster)


def _boosters_in(item: Any, is_in_time_order: bool) -> Iterator[tuple[Any, bool]]:
    """Each booster at any depth, and whether its rows are in order of time."""
    if isinstance(item, list | tuple | dict):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _boosters_in(part, is_in_time_order)
    elif isinstance(item, type | FrozenEstimator) or not hasattr(item, "get_params"):
        return
    elif library_of(item) & _BOOSTERS:
        yield item, is_in_time_order
    elif "skdiversity" not in library_of(item):  # ours handle their own members
        params = item.get_params(deep=False)
        is_in_time_order |= isinstance(params.get("cv"), TimeSeriesSplit)
        yield from _boosters_in(params, is_in_time_order)


def _detach(booster: Any) -> None:
    for name in "fit", "__sklearn_clone__":
        vars(booster).pop(name, None)


@dataclass(frozen=True)
class _FitWithValidation:
    """Takes the place of a booster's ``fit`` for one call."""

    booster: Any
    groups: Array | None
    is_in_time_order: bool

    def attach(self) -> Any:
        vars(self.booster).update(fit=self, __sklearn_clone__=self._clone)
        return self.booster

    def _clone(self) -> Any:
        bare = object.__new__(type(self.booster))
        vars(bare).update(vars(self.booster))
        _detach(bare)
        return replace(self, booster=clone(bare)).attach()

    @property
    def __signature__(self) -> Signature:
        return signature(type(self.booster).fit.__get__(self.booster))

    def __call__(self, X: Any, y: Any, **params: Any) -> Any:
        booster = self.booster
        _detach(booster)
        has_one = any(params.get(name) is not None for name in ("eval_set", "eval_X"))
        if has_one or not _stops_early(booster.get_params() | params):
            return booster.fit(X, y, **params)
        y = np.asarray(y)
        train, held = self._split(X, y, params.get("sample_weight"))
        validation = _validation_arguments(booster, X, y, params, held)
        params = take_params(params, train, len(y)) | validation
        if "xgboost" in library_of(booster):
            params.setdefault("verbose", False)
        with warnings.catch_warnings():
            # LightGBM 4.7 prefers eval_y, whose classes it does not encode.
            warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
            return booster.fit(take_rows(X, train), y[train], **params)

    def _split(self, X: Any, y: Array, weight: Any) -> tuple[Array, Array]:
        """The training and validation rows. Every class is in the training rows."""
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        first = y.reshape(len(y), -1)[rows, 0]
        classify = is_classifier(self.booster) or hasattr(self.booster, "predict_proba")
        strata = encode_by_appearance(first) if classify else np.zeros_like(rows)
        if self.is_in_time_order:
            is_held = np.arange(len(rows)) >= int(
                (1 - _VALIDATION_FRACTION) * len(rows)
            )
            is_held &= np.isin(strata, strata[~is_held])
            return rows[~is_held], rows[is_held]
        units = self.groups
        if units is None or len(units) != len(y):
            units = find_copies(X, y, is_regression=not classify)
        units = take_rows(units, rows)
        n_units = len(rows if units is None else np.unique(units))
        share, rng = max(_VALIDATION_FRACTION, 1 / n_units), np.random.RandomState(0)
        try:
            train, held = hold_out(strata, share, rng, units)
        except ValueError:  # no group can be held out
            train, held = hold_out(
                strata, max(_VALIDATION_FRACTION, 1 / len(rows)), rng
            )
        return rows[train], rows[held]


def _stops_early(settings: dict[str, Any]) -> bool:
    callbacks = [type(each).__name__ for each in settings.get("callbacks") or ()]
    return (
        any("EarlyStopping" in name for name in callbacks)
        or settings.get("od_type") == "Iter"
        or any((settings.get(name) or 0) > 0 for name in _SETTINGS)
    )


def _validation_arguments(
    booster: Any, X: Any, y: Array, params: dict[str, Any], held: Array
) -> dict[str, Any]:
    """The arguments of ``fit`` that make the booster stop on the `held` rows."""
    X, given = take_rows(X, held), take_params(params, held, len(y))
    if "catboost" in library_of(booster):  # which applies its class weights itself
        kinds = "cat_features", "text_features", "embedding_features"
        columns = {kind: (booster.get_params() | params).get(kind) for kind in kinds}
        weight, baseline = given.get("sample_weight"), given.get("baseline")
        pool = sys.modules["catboost"].Pool(
            X, y[held], weight=weight, baseline=baseline, **columns
        )
        return {"eval_set": [pool]}
    if (factors := _class_factors(booster.get_params(), y)) is not None:
        weight = given.get("sample_weight")
        given["sample_weight"] = factors[held] * (1 if weight is None else weight)
    accepted = signature(booster.fit).parameters
    return {"eval_set": [(X, y[held])]} | {
        twin: [np.asarray(given[name])]
        for name, twins in _EVAL_ARGUMENTS.items()
        for twin in twins
        if twin in accepted and given.get(name) is not None
    }


def _class_factors(settings: dict[str, Any], y: Array) -> Array | None:
    """Each row's class weight, which LightGBM and XGBoost apply in training only."""
    class_weight = "balanced" if settings.get("is_unbalance") else None
    class_weight = settings.get("class_weight") or class_weight
    positive = settings.get("scale_pos_weight") or 1
    if y.ndim > 1 or (class_weight is None and positive == 1):
        return None
    is_last = y == np.unique(y)[-1]
    return compute_sample_weight(class_weight, y) * np.where(is_last, positive, 1)
