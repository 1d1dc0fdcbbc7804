"""Fit a model, or load the same fit from the user's ``memory``."""

import os
import sys
from collections.abc import Iterator
from time import perf_counter
from types import CodeType
from typing import Any

import joblib
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_memory

from .._data.samples import Samples
from .._utils.metadata import fit_weighted
from ._libraries.early_stopping import with_validation_set


class FitsMembers:
    """An estimator of this package that seeds and caches its members' fits itself."""

    memory: Any
    random_state: Any


def read_memory(memory: Any) -> Any:
    """A ``joblib.Memory`` from that or from a folder; None stays None."""
    if memory is None:
        return None
    return check_memory(
        os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    )


def fit_model(model: Any, samples: Samples, memory: Any = None) -> tuple[Any, float]:
    """The `model`, which must be a fresh clone, fitted; and the seconds it took."""
    if memory is None or isinstance(model, FrozenEstimator):
        return _fit(None, model, samples)
    if isinstance(model, FitsMembers):
        model.memory = memory if model.memory is None else model.memory
        return _fit(None, model, samples)
    data = samples.X, samples.y, samples.weight, samples.groups, samples.fit_params
    try:
        key = joblib.hash(
            [model, data, get_config(), sorted(map(repr, _code_of(model)))]
        )
    except Exception:  # what cannot be pickled, such as a lambda, cannot be hashed
        return _fit(None, model, samples)
    return memory.cache(_fit, ignore=["model", "samples"])(key, model, samples)


def _fit(key: str | None, model: Any, samples: Samples) -> tuple[Any, float]:
    """`key` stands for the other arguments in the cache."""
    start = perf_counter()
    X, y, weight, groups = samples.X, samples.y, samples.weight, samples.groups
    with with_validation_set(model, groups):
        fit_weighted(model, X, y, weight, groups, samples.fit_params)
    return model, perf_counter() - start


def _code_of(item: Any) -> Iterator[Any]:
    """What identifies the code of a model's classes and functions.

    A pickle holds only their names. Without this, a function that was edited in a
    notebook, or an upgraded library, would be served the fits of the old one.
    """
    if isinstance(item, CodeType):
        yield item.co_code, item.co_names
        for value in item.co_consts:
            if isinstance(value, CodeType):
                yield from _code_of(value)
            else:
                yield (
                    item.co_name,
                    sorted(map(repr, value)) if isinstance(value, frozenset) else value,
                )
    elif isinstance(item, list | tuple | dict):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _code_of(part)
    elif hasattr(item, "__code__"):
        yield from _code_of(item.__code__)
        yield item.__defaults__
    elif hasattr(item, "get_params") and not isinstance(item, type):
        for base in type(item).__mro__:
            package = sys.modules.get(base.__module__.partition(".")[0])
            if version := getattr(package, "__version__", None):
                yield version
            else:
                yield from _code_of(
                    [v for v in vars(base).values() if hasattr(v, "__code__")]
                )
        yield from _code_of(item.get_params(deep=False))
