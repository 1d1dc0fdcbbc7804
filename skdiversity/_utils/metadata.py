"""Pass sample weights and groups to the parts of a model that accept them."""

from collections.abc import Callable, Iterator, Mapping
from inspect import signature
from typing import Any

from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from .validation import Array


def _requests(routing: Any, name: str) -> Iterator[Any]:
    """Yield each consumer's request for a metadata: True, False, None or an alias."""
    if isinstance(routing, MetadataRouter):
        for _, route in routing:
            yield from _requests(route.router, name)
    else:
        for requests in (routing.fit.requests, routing.split.requests):
            if name in requests:
                yield requests[name]


def _requested(model: Any, name: str) -> set[Any]:
    try:
        return set(_requests(get_routing_for_object(model), name))
    except NotImplementedError:  # AdaBoost has no routing
        return set()


def declines(model: Any, name: str) -> bool:
    """Whether the model has declined a metadata with ``set_fit_request``."""
    return _requested(model, name) == {False}


def _takes(model: Any, name: str) -> bool:
    return name in signature(model.fit).parameters


def is_search(model: Any) -> bool:
    return hasattr(type(model), "n_features_in_") and hasattr(model, "refit")


def _is_part_of_the_model(step: Any) -> bool:
    """Whether a pipeline step is more than preprocessing, and so should get weights."""
    is_ours = type(step).__module__.startswith("skdiversity.")
    return hasattr(type(step), "member_outputs") or (
        is_ours and _takes(step, "sample_weight")
    )


def _weight_keys(model: Any) -> list[str]:
    if isinstance(model, FrozenEstimator):
        return []
    if isinstance(model, Pipeline):
        *before, last = model.steps
        steps = [pair for pair in before if _is_part_of_the_model(pair[1])]
        return [f"{name}__{k}" for name, s in (*steps, last) for k in _weight_keys(s)]
    if is_search(model):
        return _weight_keys(model.estimator)
    parameters = signature(model.fit).parameters.values()
    if not any(
        p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters
    ):
        raise TypeError(
            f"{type(model).__name__} does not take sample_weight. Replace it, or fit "
            "without weights."
        )
    return [] if declines(model, "sample_weight") else ["sample_weight"]


def _splits_by_group(model: Any) -> bool:
    return True in _requested(getattr(model, "cv", None), "groups")


def _group_keys(model: Any) -> list[str]:
    if isinstance(model, Pipeline):
        steps = [pair for pair in model.steps if hasattr(pair[1], "fit")]
        return [f"{name}__{key}" for name, step in steps for key in _group_keys(step)]
    if is_search(model):
        # A search keeps plain `groups` for its own splitter.
        inner = [key for key in _group_keys(model.estimator) if key != "groups"]
        return [*inner, "groups"] if _splits_by_group(model) else inner
    if not _takes(model, "groups") or declines(model, "groups"):
        return []
    # Given a number of folds, our estimators keep groups together; others warn.
    ours = type(model).__module__.startswith("skdiversity.")
    wants = ours or not hasattr(model, "cv") or _splits_by_group(model)
    return ["groups"] if wants else []


def _arguments(
    model: Any, name: str, value: Any, keys: Callable[[Any], list[str]]
) -> dict[str, Any]:
    if value is None:
        return {}
    if get_config()["enable_metadata_routing"] and (
        requests := _requested(model, name)
    ):
        return {} if requests == {False} else {name: value}
    return dict.fromkeys(keys(model), value)


def weight_arguments(model: Any, weight: Array | None) -> dict[str, Any]:
    """The arguments of ``fit`` that give the weights to a pipeline's last step.

    With metadata routing, they go to whatever asks for them.
    """
    return _arguments(model, "sample_weight", weight, _weight_keys)


def fit_weighted(
    model: Any,
    X: Any,
    y: Any,
    weight: Array | None,
    groups: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    method: str = "fit",
) -> Any:
    """Call ``fit``, or another such `method`, with the `weight_arguments`.

    Groups go wherever there are inner folds to keep them together, and nowhere else.
    """
    if isinstance(model, FrozenEstimator):
        return model.fit(X, y)
    params = weight_arguments(model, weight)
    params |= _arguments(model, "groups", groups, _group_keys)
    if groups is not None and "groups" not in params:
        for part in _parts_without_groups(model):
            part.set_params(cv=list(part.cv.split(y, y, groups)))
    return getattr(model, method)(X, y, **{**params, **(fit_params or {})})


def _parts_without_groups(model: Any, gets_groups: bool = True) -> Iterator[Any]:
    """Yield the parts with a group splitter that would not receive the groups.

    Only parts that train on all rows are yielded. Stacking and calibration take no
    groups, but they do accept precomputed splits.
    """
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            if hasattr(step, "fit_resample"):
                return  # the later steps get other rows
            yield from _parts_without_groups(step, gets_groups)
    elif isinstance(model, VotingClassifier | VotingRegressor):
        for _, member in model.estimators:
            yield from _parts_without_groups(member, False)
    elif isinstance(model, TransformedTargetRegressor):
        yield from _parts_without_groups(model.regressor, False)
    elif isinstance(model, FrozenEstimator) or not hasattr(model, "fit"):
        return
    elif _splits_by_group(model) and not (
        gets_groups and "groups" in _group_keys(model)
    ):
        yield model
