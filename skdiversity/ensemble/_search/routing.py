"""Metadata routing for the search, as in ``GridSearchCV``."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from .scorers import by_name


def make_router(search: Any, scorers: Any) -> MetadataRouter:
    """Routes from `fit` to the estimator, the splitter and each scorer."""
    router = MetadataRouter(owner=type(search).__name__)
    to_fit, to_split, to_score = (
        MethodMapping().add(caller="fit", callee=callee)
        for callee in ("fit", "split", "score")
    )
    router.add(estimator=search.estimator, method_mapping=to_fit)
    router.add(splitter=search.cv, method_mapping=to_split)
    to_score.add(caller="score", callee="score")
    for key, scorer in by_name(scorers).items():
        router.add(method_mapping=to_score, **{f"scorer_{key}": scorer})
    return router


def route(
    search: Any, method: str, scorers: Any, params: Mapping[str, Any]
) -> tuple[Any, dict[str, dict[str, Any]]]:
    """Return the routed metadata, and the keyword arguments of each named scorer."""
    given = {name: value for name, value in params.items() if value is not None}
    if search.cv is None or isinstance(search.cv, Integral):
        router = search.get_metadata_routing()
        if not router.consumes(method, ["groups"]):
            given.pop("groups", None)  # a number of folds keeps them together anyway
    routed = process_routing(search, method, **given)
    return routed, {key: routed[f"scorer_{key}"]["score"] for key in by_name(scorers)}
