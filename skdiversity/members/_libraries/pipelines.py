"""Split pipelines, so that those with the same leading steps can share them."""

import hashlib
import io
import pickle
from collections.abc import Hashable, Mapping
from numbers import Integral
from types import FunctionType
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing


def leading_steps(model: Any) -> list[Any]:
    """The steps before the last, if the model is a pipeline that can be split.

    A subclass may do more than run its steps in turn, so it stays whole.
    """
    is_plain = type(model).__module__ in ("sklearn.pipeline", "imblearn.pipeline")
    if not is_plain or not hasattr(model, "steps"):
        return []
    return [step for _, step in model.steps[:-1]]


def with_steps(pipeline: Any, steps: list[tuple[str, Any]]) -> Any:
    """A pipeline of the same class and settings."""
    return type(pipeline)(**pipeline.get_params(deep=False) | {"steps": steps})


def after(model: Any, n_steps: int) -> Any:
    """The model without its first steps."""
    return with_steps(model, model.steps[n_steps:]) if n_steps else model


def resamples(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def apply_step(step: Any, X: Any) -> Any:
    """X after a fitted step, as in ``predict``. The given X stays as it is."""
    is_skipped = step is None or isinstance(step, str) or resamples(step)
    return X if is_skipped else step.transform(own_copy(X))


def own_copy(X: Any) -> Any:
    """A copy for a step that may write in place, as one with ``copy=False`` does."""
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    return X.copy() if hasattr(X, "copy") else X


def arguments_for(part: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a pipeline's ``fit`` that go to a part of that pipeline."""
    if arguments and get_config()["enable_metadata_routing"]:
        names = get_routing_for_object(part).consumes("fit", arguments)
    else:
        steps = dict(part.steps)
        names = [name for name in arguments if name.partition("__")[0] in steps]
    return {name: arguments[name] for name in names}


def _names_received(pipeline: Any, arguments: Mapping[str, Any]) -> set[str]:
    """The names under which steps receive the arguments of the pipeline's ``fit``.

    Raises an error if the arguments are invalid.
    """
    if not arguments or not get_config()["enable_metadata_routing"]:
        if len(arguments_for(pipeline, arguments)) < len(arguments):
            raise ValueError("An argument of fit names no step of the pipeline.")
        return {name.partition("__")[2] for name in arguments}
    routed = process_routing(pipeline, "fit", **arguments)
    return {
        name for step in routed.values() for given in step.values() for name in given
    }


def step_keys(model: Any, arguments: Mapping[str, Any]) -> list[Hashable]:
    """A key for each leading step, equal for steps whose fits must be identical.

    The list ends before the first step that is random and has no seed. It is empty if
    the `arguments` of ``fit`` are invalid, so that the whole pipeline raises the error,
    or if one of them has to pass through the earlier steps, as ``X_val`` does.
    """
    keys: list[Hashable] = []
    try:
        received = _names_received(model, arguments)
    except Exception:
        return []
    if received.intersection(getattr(model, "transform_input", None) or ()):
        return []
    for name, step in model.steps[:-1]:
        digest, is_random = settings_of(step)
        if digest is None or is_random:
            break
        prefix = f"{name}__"
        given = [k.removeprefix(prefix) for k in arguments if k.startswith(prefix)]
        keys.append((digest, *sorted(given)))
    return keys


def settings_of(model: Any) -> tuple[bytes | None, bool]:
    """A digest of an unfitted model, for this process only, and whether it is random.

    The digest is None if the model cannot be pickled.
    """
    buffer = io.BytesIO()
    pickler = _SettingsPickler(buffer)
    try:
        pickler.dump(model)
    except Exception:
        return None, True
    return hashlib.sha256(buffer.getvalue()).digest(), pickler.is_random


class _SettingsPickler(pickle.Pickler):
    is_random = False

    def persistent_id(self, item: Any) -> Any:
        # Plain pickling distinguishes equal strings by identity, and fails on a lambda.
        if isinstance(item, str):
            return hash(item)
        if isinstance(item, FunctionType | type):
            return id(item)
        if isinstance(item, FrozenEstimator):
            return id(item.estimator)
        self.is_random |= _lacks_a_seed(item)
        return None


def _lacks_a_seed(item: Any) -> bool:
    settings = getattr(item, "__dict__", {})
    seed = settings.get("random_state", 0)
    is_encoder = isinstance(item, TargetEncoder)
    if is_encoder and (isinstance(seed, str) or "random_state" not in settings):
        seed = None  # newer versions shuffle a number of folds, and take no seed
    if is_encoder and not isinstance(item.cv, Integral):
        return False
    only_shuffles = is_encoder or hasattr(item, "get_n_splits")
    return seed is None and not (only_shuffles and settings.get("shuffle") is False)
