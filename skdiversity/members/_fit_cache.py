"""Fit a model, or load the same fit from the user's ``memory``."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import joblib
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_memory

from .._data.samples import Samples
from .._utils.fingerprints import code_version, content_of
from .._utils.metadata import fit_weighted
from .._utils.validation import abbreviate, warn
from ._libraries.early_stopping import with_validation_set


class FitsMembers:
    """An estimator of this package that seeds and caches its members' fits itself."""

    memory: Any
    random_state: Any


@dataclass(frozen=True)
class FitCache:
    """The user's `memory`, which keeps only the fits whose code cannot have changed."""

    memory: joblib.Memory
    #: The members that cannot be cached. A warning has named them already.
    refused: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, memory: Any) -> "FitCache | None":
        """Wrap a ``joblib.Memory`` or a folder. Return None if caching is off."""
        if memory is None:
            return None
        is_path = isinstance(memory, os.PathLike)
        memory = check_memory(os.fspath(memory) if is_path else memory)
        return None if memory.location is None else cls(memory)

    def for_member(self, name: str) -> "FitCache | None":
        return None if name in self.refused else self

    def warn_of_own_code(self, models: Sequence[tuple[str, Any]]) -> None:
        """Warn, once per member, about those whose fits cannot be cached."""
        names = [
            name
            for name, model in models
            if name not in self.refused
            and not isinstance(model, FitsMembers | FrozenEstimator)
            and code_version(model) is None
        ]
        self.refused.update(names)
        if names:
            warn(
                f"memory does not keep the fits of {abbreviate(map(repr, names))}: "
                "they use a class or a function from outside the installed packages, "
                "and an edit to it could not be noticed. To have them kept, put that "
                "code in a package, and install it without --editable."
            )


def fit_model(
    model: Any, samples: Samples, cache: FitCache | None = None, method: str = "fit"
) -> tuple[Any, Any, float]:
    """Fit a fresh clone; return it, the result of `method`, and the time taken."""
    if cache is None or isinstance(model, FrozenEstimator):
        return _fit(None, model, samples, method)
    if isinstance(model, FitsMembers):
        model.memory = cache.memory if model.memory is None else model.memory
        return _fit(None, model, samples, method)
    columns = samples.X, samples.y, samples.weight, samples.groups
    inputs = [model, *map(content_of, columns), dict(samples.fit_params)]
    if (version := code_version(inputs)) is None:
        return _fit(None, model, samples, method)
    settings = samples.is_in_time_order, get_config(), version
    key = joblib.hash([inputs, settings], coerce_mmap=True)
    cached = cache.memory.cache(_fit, ignore=["model", "samples"])
    if method != "fit" and not cached.check_call_in_cache(key, model, samples, method):
        # The next step's key is a hash of this result, which a round trip through the
        # cache may change. So the result is always loaded from the cache.
        cached(key, model, samples, method)
    return cached(key, model, samples, method)


def _fit(
    key: str | None, model: Any, samples: Samples, method: str
) -> tuple[Any, Any, float]:
    """Fit the model. The unused `key` identifies the call in the cache."""
    start = perf_counter()
    X, y, weight, groups = samples.X, samples.y, samples.weight, samples.groups
    with with_validation_set(model, samples):
        result = fit_weighted(model, X, y, weight, groups, samples.fit_params, method)
    return model, result, perf_counter() - start
