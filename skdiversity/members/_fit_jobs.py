"""The jobs behind `CrossFit`. A step that pipelines share is fitted once on each split.

The pipelines form a tree, whose root is a split's rows. A job fits one shared step, or
the rest of one model. The tree is walked depth first, with as many branches open as
there are jobs, so the transformed data in memory does not grow with the models.
"""

import traceback
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import delayed

from .._data.samples import Samples
from .._utils.fitting import clone_model
from .._utils.metadata import weight_arguments
from .._utils.parallel import Jobs
from .._utils.validation import Array, prefix_errors
from ._fit_cache import FitCache, fit_model
from ._libraries.pipelines import (
    after,
    apply_step,
    arguments_for,
    leading_steps,
    own_copy,
    resamples,
    step_keys,
    with_steps,
)
from ._libraries.quirks import needs_indices
from ._member import Member, check_fitted


class Fold(NamedTuple):
    """One split: its number, and its training and test samples."""

    number: int
    train: Samples
    test: Samples
    #: The positions of their rows.
    rows: tuple[Array, Array]
    #: The time that shared steps took to transform the test rows.
    transform_seconds: float = 0.0


class Failure(NamedTuple):
    """The message and the traceback of a failed fit."""

    message: str
    traceback: str


class Fit(NamedTuple):
    """The result of one model on one split."""

    result: Any
    #: The time of the fit, with that of any shared steps.
    seconds: float
    #: Set where a fit was allowed to fail and did.
    error: Failure | None = None


@dataclass(frozen=True)
class Task:
    """One model to fit on one split."""

    name: str
    model: Any
    split: int
    #: Whether it is trained on class indices in place of y.
    takes_indices: bool
    #: A key for each leading step. Tasks with equal keys can share that step.
    keys: Sequence[Hashable]


@dataclass(frozen=True)
class _Features:
    """A split's samples after some leading steps."""

    train: Samples
    #: None if each model has to transform the test rows itself.
    test: Samples | None
    labels: Array | None
    #: Arguments of the whole pipeline's ``fit``, from which each part takes its own.
    weight: Array | None
    fit_params: Any
    steps: tuple[Any, ...] = ()
    fit_seconds: float = 0.0
    transform_seconds: float = 0.0


@dataclass(frozen=True)
class FitJobs:
    """The settings that all jobs share, and the scheduling of those jobs."""

    samples: Samples
    splits: Sequence[tuple[Array, Array]]
    #: With None, a fit's result is the fitted `Member`.
    read: Callable[[Member, Fold], Any] | None
    #: The splits on which `read` may get the rest of a pipeline, with X transformed.
    on_features: Container[int]
    keep_y: bool
    may_fail: bool
    cache: FitCache | None

    def tasks(self, name: str, models: Sequence[Any]) -> list[Task]:
        """A task for each split and its model."""
        tasks: list[Task] = []
        for split, model in enumerate(models):
            if tasks and model is tasks[-1].model:
                tasks.append(replace(tasks[-1], split=split))
                continue
            takes_indices = not self.keep_y and needs_indices(model)
            keys = [(takes_indices, key) for key in self._keys(model)]
            tasks.append(Task(name, model, split, takes_indices, keys))
        return tasks

    def _keys(self, model: Any) -> list[Hashable]:
        if not leading_steps(model):
            return []
        try:
            weights = weight_arguments(model, self.samples.weight)
        except TypeError:  # its own fit will raise the error about weights
            return []
        return step_keys(model, weights | dict(self.samples.fit_params))

    def run(self, tasks: list[Task], jobs: Jobs) -> list[Fit]:
        """The result of each task."""
        fits: dict[int, Fit] = {}
        self._walk([(None, tasks)], jobs, fits)
        return [fits[id(task)] for task in tasks]

    def _walk(
        self,
        nodes: list[tuple[_Features | None, list[Task]]],
        jobs: Jobs,
        fits: dict[int, Fit],
    ) -> None:
        """Fit everything below some nodes of the tree. None stands for the root."""
        leaves, branches = [], []
        for features, tasks in nodes:
            depth = 0 if features is None else len(features.steps)
            by_step = defaultdict(list)
            for task in tasks:
                if depth < len(task.keys):
                    by_step[task.split, task.keys[depth]].append(task)
                else:
                    leaves.append((task, features))
            for alike in by_step.values():
                # With a cache, each step is fitted separately, so that its entry does
                # not depend on the other models.
                if len(alike) > 1 or self.cache is not None:
                    branches.append((alike, features))
                else:
                    leaves.append((alike[0], features))
        calls = (self._job(_fit_rest, *leaf) for leaf in leaves)
        for (task, features), fit in zip(leaves, jobs.run(calls, is_counted=True)):
            if self.read is None and features is not None:
                whole = _joined(task, features, fit.result.model)
                fit = fit._replace(result=replace(fit.result, model=whole))
            fits[id(task)] = fit
        for start in range(0, len(branches), jobs.at_once):
            self._open(branches[start : start + jobs.at_once], jobs, fits)

    def _open(
        self,
        branches: list[tuple[list[Task], _Features | None]],
        jobs: Jobs,
        fits: dict[int, Fit],
    ) -> None:
        calls = (self._job(_fit_step, tasks[0], before) for tasks, before in branches)
        nodes: list[Any] = []
        for (tasks, before), result in zip(branches, jobs.run(calls)):
            if isinstance(result, Fit):
                fits.update((id(task), result) for task in tasks)
                jobs.count(len(tasks))
            else:
                earlier = () if before is None else before.steps
                nodes.append(
                    (replace(result, steps=(*earlier, result.steps[-1])), tasks)
                )
        self._walk(nodes, jobs, fits)

    def _job(self, work: Any, task: Task, features: _Features | None) -> Any:
        """A delayed call that sends only the data it needs to another process."""
        plan = self
        if features is not None and (features.test is not None or self.read is None):
            features = replace(features, steps=(None,) * len(features.steps))
            plan = replace(self, samples=replace(self.samples, X=None))
        return delayed(_guarded)(work, plan, task, features)

    def fold(self, task: Task) -> Fold:
        """The task's split of the samples as they were given."""
        train, test = self.splits[task.split]
        train = self.samples.with_truth(train)
        take = partial(self.samples.take, model=task.model, train=train)
        return Fold(task.split, take(train), take(test), (train, test))

    def root(self, task: Task) -> _Features:
        """The task's split before any step."""
        fold, labels = self.fold(task), None
        train = fold.train
        if task.takes_indices:
            # Other models keep the labels, because their class_weight may refer to
            # them.
            labels, indices = np.unique(train.y, return_inverse=True)
            train = replace(train, y=indices)
        return _Features(train, fold.test, labels, train.weight, train.fit_params)


def _guarded(work: Any, plan: FitJobs, task: Task, features: _Features | None) -> Any:
    try:
        return work(plan, task, features or plan.root(task))
    except Exception as error:
        if not plan.may_fail:
            raise
        message = f"{type(error).__name__}: {error}".splitlines()[0]
        return Fit(None, 0.0, Failure(message, traceback.format_exc()))


def _fit_part(
    plan: FitJobs, task: Task, features: _Features, part: Any, method: str = "fit"
) -> tuple[Any, Any, float]:
    """Fit a clone of the model or of a part of it, and name the model if that fails."""
    train, cache = features.train, plan.cache and plan.cache.for_member(task.name)
    if features.steps or plan.read is None:  # other models get the same X
        train = replace(train, X=own_copy(train.X))
    if part is not task.model:
        given = weight_arguments(task.model, features.weight) | features.fit_params
        train = replace(train, weight=None, fit_params=arguments_for(part, given))
    with ExitStack() as context:
        if plan.read is not None:
            position = f"In fold {task.split + 1} of {len(plan.splits)}"
            context.enter_context(prefix_errors(position))
        word = "Model" if plan.keep_y else "Member"
        context.enter_context(prefix_errors(f"{word} {task.name!r} failed to fit"))
        if isinstance(part, FrozenEstimator):
            check_fitted(task.name, part)
        return fit_model(clone_model(repr(task.name), part), train, cache, method)


def _fit_step(plan: FitJobs, task: Task, features: _Features) -> _Features:
    """Fit the next step, and transform the split with it."""
    name, step = task.model.steps[len(features.steps)]
    train = features.train
    if resamples(step):
        part = with_steps(task.model, [(name, step)])
        part, (X, y), seconds = _fit_part(plan, task, features, part, "fit_resample")
        train = replace(train, X=X, y=y, groups=None, copies=None)
    else:
        # With a dummy last step, this step is fitted exactly as in the whole pipeline.
        last = "last" if name != "last" else "end"
        part = with_steps(task.model, [(name, step), (last, "passthrough")])
        part, X, seconds = _fit_part(plan, task, features, part, "fit_transform")
        train = replace(train, X=X)
    step, start = part.steps[0][1], perf_counter()
    test = None
    if features.test is not None and task.split in plan.on_features:
        with suppress(Exception):  # each model raises this error again when it predicts
            test = replace(features.test, X=apply_step(step, features.test.X))
    return replace(
        features,
        train=train,
        test=test,
        steps=(*features.steps, step),
        fit_seconds=features.fit_seconds + seconds,
        transform_seconds=features.transform_seconds + perf_counter() - start,
    )


def _fit_rest(plan: FitJobs, task: Task, features: _Features) -> Fit:
    """Fit what follows the shared steps, and read the model on the test rows."""
    rest = after(task.model, len(features.steps))
    rest, _, seconds = _fit_part(plan, task, features, rest)
    member = Member(task.name, rest, labels=features.labels)
    seconds += features.fit_seconds
    if plan.read is None:
        return Fit(member, seconds)
    if features.test is None:
        member = replace(member, model=_joined(task, features, rest))
        return Fit(plan.read(member, plan.fold(task)), seconds)
    train, test = plan.splits[task.split]
    rows = plan.samples.with_truth(train), test
    fold = Fold(
        task.split, features.train, features.test, rows, features.transform_seconds
    )
    return Fit(plan.read(member, fold), seconds)


def _joined(task: Task, features: _Features, rest: Any) -> Any:
    """The whole fitted pipeline, which holds the shared steps themselves."""
    names = [name for name, _ in task.model.steps]
    return with_steps(task.model, [*zip(names, features.steps), *rest.steps])
