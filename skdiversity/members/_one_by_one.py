"""Query an ensemble's members one at a time, and let the ensemble combine them.

Every ensemble has its own rule for turning the members' answers into a label. To avoid
reimplementing those rules, the ensemble itself predicts, in a shallow copy whose
members replay their stored answers.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from .._data.samples import Samples
from .._losses.replay import Replay
from .._utils.arrays import encode
from .._utils.fitting import clone_model, inherit_tags
from .._utils.metadata import is_search
from .._utils.validation import Array
from ._combining_rules import flat, same_numbers
from ._cross_fit import CrossFit
from ._fit_cache import FitsMembers
from ._libraries.ensembles import (
    BAGGING,
    FORESTS,
    InputCheck,
    pool_of,
    refuse_gradient_boosting,
)
from ._libraries.quirks import library_of
from ._libraries.wrappers import (
    HandedOn,
    Inside,
    _unwrap,
    look_inside,
    predicts_in_a_known_way,
    transform,
)
from ._member import Member
from ._outputs import NotAnEnsemble
from ._pool import HasPool, Pool, own_pool
from ._shared_steps import SharedSteps
from ._table_to_blend import BEST_FIRST

#: The paths from an object to the members inside it, as nested dicts. A key is an
#: attribute name, a dict key or a list index. A leaf is the member's position.
Route = dict[Any, "Route | int"]
_BOOSTERS = {"xgboost", "lightgbm", "catboost"}
_THRESHOLDS = FixedThresholdClassifier, TunedThresholdClassifierCV
_BY_CLASS = OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier


def refuse_boosters(model: Any) -> None:
    """Refuse the models, fitted or not, that run all their trees in one call."""
    if library_of(model) & _BOOSTERS:
        raise NotAnEnsemble(
            f"{type(model).__name__} runs all its trees in one call, so they cannot be "
            "asked one at a time. It can be one member of a vote, a stack or a blend."
        )
    refuse_gradient_boosting(model)


def refuse_before_fitting(model: Any) -> None:
    """Refuse an unfitted model that cannot have members to query after fitting."""
    if isinstance(model, Pipeline):
        if not any(isinstance(step, HasPool) for _, step in model.steps):
            refuse_before_fitting(model.steps[-1][1])
        return
    refuse_boosters(model)
    is_plain_search = is_search(model) and not isinstance(model.estimator, Pipeline)
    if is_plain_search or isinstance(model, _THRESHOLDS):
        refuse_before_fitting(model.estimator)
    elif isinstance(model, _BY_CLASS) or (
        type(model).__module__.startswith("sklearn.")
        and not isinstance(
            model, MetaEstimatorMixin | CalibratedClassifierCV | FrozenEstimator
        )
    ):
        raise _no_members(model)


def _no_members(model: Any) -> NotAnEnsemble:
    return NotAnEnsemble(
        f"{type(model).__name__} has no members that all predict one target and can "
        "be asked one at a time. Pass a forest, bagging, a vote, a stack or a blend, "
        "which may be the last step of a pipeline."
    )


def _find_route(item: Any, members: Mapping[int, int], above: set[int]) -> Any:
    if id(item) in members:
        return members[id(item)]
    if type(item) in (list, tuple):
        parts: Any = enumerate(item)
    elif type(item) is dict:
        parts = item.items()
    elif callable(item) or type(item).__module__.startswith(("pandas", "numpy")):
        return {}
    else:
        parts = getattr(item, "__dict__", {}).items()
    if id(item) in above or len(above) > 20:
        return {}
    above = above | {id(item)}
    routes = ((key, _find_route(part, members, above)) for key, part in parts)
    return {key: route for key, route in routes if route != {}}


def _member_positions(route: Any) -> list[int]:
    if isinstance(route, int):
        return [route]
    return [end for rest in route.values() for end in _member_positions(rest)]


def _substitute(item: Any, route: Any, stand_ins: Mapping[int, Any]) -> Any:
    """A shallow copy with members replaced. Only objects on the route are copied."""
    if isinstance(route, int):
        return stand_ins.get(route, item)

    def part(key: Any, value: Any) -> Any:
        return _substitute(value, route[key], stand_ins) if key in route else value

    if type(item) in (list, tuple):
        return type(item)(part(*pair) for pair in enumerate(item))
    if type(item) is dict:
        return {key: part(key, value) for key, value in item.items()}
    twin = object.__new__(type(item))
    vars(twin).update({key: part(key, value) for key, value in vars(item).items()})
    return twin


@dataclass(frozen=True)
class OneByOne:
    """A fitted classifier whose members can be queried one at a time."""

    #: The ensemble itself, inside any pipeline or search.
    ensemble: Any
    #: Objects whose ``transform`` X passes through on its way to `decider`.
    steps: list[Any]
    #: The model that predicts the label: the ensemble, or a wrapper that changes its
    #: decision.
    decider: Any
    #: The members. The pool's steps transform the X of `decider` into the members' X.
    pool: Pool
    #: The method that `decider` calls on each member.
    responses: list[str] = field(default_factory=list)
    route: Route = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> "OneByOne":
        """Find the members. `traced` then finds which method is called on each."""
        inside = look_inside(model)
        ensemble, steps, decides = inside.model, inside.steps, inside.decides
        makers = [i for i, step in enumerate(steps) if own_pool(step)]
        is_booster = library_of(ensemble) & _BOOSTERS
        if makers and (is_booster or pool_of(ensemble) is None):
            # A model that follows a step such as MemberTransformer combines that step's
            # members.
            ensemble, steps, decides = steps[makers[-1]], steps[: makers[-1]], True
        refuse_boosters(ensemble)
        pool = pool_of(ensemble)
        if pool is None or pool.classes is None or not pool.members:
            raise _no_members(ensemble)
        if decides or not predicts_in_a_known_way(_outermost(model)):
            return cls(ensemble, [], model, replace(pool, steps=steps + pool.steps))
        return cls(ensemble, steps, ensemble, pool)

    @property
    def is_plain_vote(self) -> bool:
        """Whether the ensemble averages exchangeable members, as a forest does."""
        return (
            self.decider is self.ensemble
            and isinstance(self.ensemble, FORESTS + BAGGING)
            and predicts_in_a_known_way(self.ensemble)
        )

    @property
    def has_named_members(self) -> bool:
        """Whether a member is the same model in each fit, unlike a forest's tree."""
        is_drawn = (
            isinstance(self.ensemble, CalibratedClassifierCV)
            or any(isinstance(step, InputCheck) for step in self.pool.steps)
            or any(
                not hasattr(m.model, "get_params")
                or (isinstance(m.model, FORESTS) and hasattr(m.model, "tree_"))
                for m in self.pool.members
            )
        )
        return not is_drawn

    def frozen_members(self, model: Any) -> list[int]:
        """The positions of the members that refitting `model` would not change."""
        models = [member.model for member in self.pool.members]
        positions = {id(each): i for i, each in enumerate(models)}
        route = _find_route(clone_model("estimator", model), positions, set())
        shared = set(_member_positions(route))
        return [
            i for i, m in enumerate(models) if i in shared or look_inside(m).is_frozen
        ]

    def traced(self, X: Any) -> "OneByOne":
        """A copy that knows each member's method, found by predicting a few samples.

        A third-party subclass may check its members' types, or call them on other
        samples. It then gets no route, and calls its members again. That is slower, but
        gives the model's own label.
        """
        members, X = self.pool.members, transform(self.steps, X)
        positions = {id(member.model): i for i, member in enumerate(members)}
        expected, decider = flat(self.decider.predict(X)), self.decider
        route = _find_route(decider, positions, set())
        is_plain = decider is self.ensemble and predicts_in_a_known_way(decider)
        if not route and self.pool.combines and is_plain:
            # The members are our own wrappers, as for the folds of a calibrated model.
            decider, route = self.pool, _find_route(self.pool, positions, set())
        best = [next(r for r in BEST_FIRST if hasattr(m.model, r)) for m in members]
        spies = {i: Replay({}, model=member.model) for i, member in enumerate(members)}
        with suppress(AttributeError, TypeError, ValueError):
            _substitute(decider, route, spies).predict(X)
            calls = [spy.calls for spy in spies.values()]
            responses = [c[0][0] if c else other for c, other in zip(calls, best)]
            traced = replace(self, decider=decider, responses=responses, route=route)
            features = transform(self.pool.steps, X)
            answers = dict(traced.ask(np.arange(len(members)), features))
            if np.array_equal(traced.combine(X, answers), expected) and all(
                _are_alike(answer, answers[i])
                for i, each in enumerate(calls)
                for name, answer in each
                if name == responses[i]
            ):
                return traced
        return replace(self, responses=best)

    def shared_steps(self) -> SharedSteps | None:
        """A cache for `ask`, so that a shared step runs once over several calls."""
        if any(member.steps for member in self.pool.members):
            return None
        return SharedSteps(member.model for member in self.pool.members)

    def ask(
        self,
        members: Array,
        features: Any,
        shared: SharedSteps | None = None,
        rows: Array | None = None,
    ) -> Iterator[tuple[int, Array]]:
        """Each member's position and answer, on X after all steps; see `Pool.each`."""
        some = [self.pool.members[i] for i in members]
        each = replace(self.pool, members=some, steps=[]).each(features, shared, rows)
        for i, (member, X) in zip(members.tolist(), each):
            yield i, np.asarray(member._call(self.responses[i], X))

    def aligned(self, member: int, answer: Array, classes: Array) -> Array:
        """An answer as scores in the order of `classes`, or as positions among them."""
        source, response = self.pool.members[member], self.responses[member]
        if response == "predict" and source.labels is not None:
            return encode(source.labels, classes)[answer.ravel().astype(np.intp)]
        if response == "predict":
            return encode(answer.ravel(), classes)
        return source.in_order(answer, response, classes, fill=True)

    def combine(self, X: Any, answers: Mapping[int, Array]) -> Array:
        """The labels for X after `steps`. Members without an answer are asked now."""
        stand_ins = {
            i: Replay({self.responses[i]: answer}, model=self.pool.members[i].model)
            for i, answer in answers.items()
        }
        return flat(_substitute(self.decider, self.route, stand_ins).predict(X))

    def members_alone(self, model: Any) -> Any:
        """An unfitted model that fits just these members, behind the same steps.

        It is None if they cannot be fitted without their ensemble.
        """
        inner = pool_of(self.ensemble)
        is_separate = (
            inner is not None
            and not inner.steps
            and self.has_named_members
            and not any(_has_ready_splits(m.model) for m in self.pool.members)
            and not any(isinstance(s, HandedOn) for s in look_inside(model).steps)
            and look_inside(model).model is self.ensemble
        )
        if not is_separate:
            return None
        frozen = self.frozen_members(model)
        templates = [
            replace(
                m,
                model=FrozenEstimator(m.model)
                if i in frozen
                else clone_model(repr(m.name), m.model),
            )
            for i, m in enumerate(self.pool.members)
        ]
        return _replace_ensemble(model, self.ensemble, MembersAlone(templates))

    def ask_refitted(self, refitted: Any, X: Any) -> dict[int, Array]:
        """The answers of a fitted `members_alone`, in the form of the members' own."""
        inside, answers = look_inside(refitted), {}
        refitted = replace(self.pool, members=inside.model.members_, steps=inside.steps)
        each = zip(self.pool.members, refitted.each(X))
        for i, (final, (member, X)) in enumerate(each):
            response = self.responses[i]
            seen = getattr(final.model, "classes_", None)
            if response == "predict":
                answers[i] = member.predict(X)
            elif seen is None or np.array_equal(member.classes, seen):
                answers[i] = np.asarray(member._call(response, X))
            else:  # its training rows lack a class
                answers[i] = member.scores(X, response, np.asarray(seen), fill=True)
        return answers


def _are_alike(first: Any, second: Array) -> bool:
    if second.dtype.kind == "f":  # parallel sums may differ by rounding
        return same_numbers(np.asarray(first), second)
    return np.array_equal(first, second)


def _has_ready_splits(model: Any) -> bool:
    """Whether a model has precomputed splits, which are invalid inside a fold."""
    params = model.get_params().items()
    return any(k.split("__")[-1] == "cv" and isinstance(v, list) for k, v in params)


def _outermost(model: Any) -> Any:
    return model.estimator if isinstance(model, FrozenEstimator) else model


class MembersAlone(FitsMembers, BaseEstimator):
    """Fits members as their ensemble would, without fitting the ensemble."""

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def __init__(self, templates: list[Member], memory: Any = None) -> None:
        self.templates = templates
        self.memory = memory

    def fit(
        self, X: Any, y: Array, sample_weight: Array | None = None, groups: Any = None
    ) -> "MembersAlone":
        target, self.members_ = np.asarray(y), []
        # A vote trains its members on class indices.
        for is_coded, run in groupby(self.templates, lambda m: m.labels is not None):
            members = list(run)
            labels: Any = members[0].labels
            codes = encode(target, labels).astype(np.intp) if is_coded else target
            cross = CrossFit.of(
                Samples(X, codes, sample_weight, groups), None, self.memory
            )
            fits = cross.fit_all([(member.name, member.model) for member in members])
            self.members_ += [fit.result for fit in fits]
        return self

    def __sklearn_tags__(self) -> Tags:
        models = [member.model for member in self.templates]
        return inherit_tags(super().__sklearn_tags__(), models)


def _replace_ensemble(model: Any, ensemble: Any, last: Any) -> Any:
    """The pipelines around a fitted ensemble, with another estimator in its place."""
    if model is ensemble:
        return last
    if isinstance(model, Pipeline):
        *before, (name, inner) = model.steps
        return type(model)([*before, (name, _replace_ensemble(inner, ensemble, last))])
    return _replace_ensemble(_unwrap(model, Inside(model)), ensemble, last)
