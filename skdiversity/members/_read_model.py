"""From a model or a table to one checked table and one rule."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from .._data.misreadings import check_same_index
from .._data.predictions import MISSING, Predictions, check_predictions, read_groups
from .._utils.arrays import distinct_labels, encode, n_rows, read_with_gaps
from .._utils.cross_fit import cross_fit, fit_clone
from .._utils.splitting import make_splits, tested_rows
from .._utils.validation import Array, check_choice, check_limit, check_weights
from ._ask_model import Reading, examine
from ._join_folds import pool_readings
from ._libraries.ensembles import named_models
from ._libraries.quirks import classifies
from ._libraries.training_samples import was_trained_on
from ._member import check_fittable
from ._member_outputs import check_enough_members
from ._outputs import TASKS, MemberOutputs, check_member_weights, from_table
from ._pool import fit_pool
from ._responses import FoldRules, Pooled
from ._rules import SideBySide, both_sides, top_classes, vote_or_mean

_MOST_VOTE_CELLS = 2 * 10**8


def read_model(
    model: Any,
    X: Any,
    y: Any,
    *,
    responses: Collection[str] = (),
    cv: Any = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    missing: str = "raise",
) -> MemberOutputs:
    """The members' answers on samples that they did not see, pooled over any folds.

    `responses` are the kinds of score to fetch, of the model and of its members.
    """
    check_choice("missing", missing, MISSING)
    if y is None:
        raise ValueError("y cannot be None: the report is about errors.")
    cure = 'Pass missing="skip" to leave out the samples that have no truth.'
    target, _, gaps = read_with_gaps(y, "y", cure if missing == "raise" else None)
    size = len(target)
    if hasattr(X, "shape") and n_rows(X) != size:
        raise ValueError(
            f"X has {n_rows(X)} samples but y has {size}; pass the same samples."
        )
    misread = check_same_index(y, X, "y")
    weight, units = check_weights(sample_weight, size), read_groups(groups, size)
    wanted = [response for response in TASKS if response in responses]
    has_truth: Any = (
        np.ones(size, bool) if gaps is None else ~gaps.reshape(size, -1).any(1)
    )
    y = y if gaps is None else target
    oob, ask = isinstance(cv, str), partial(examine, wanted=wanted, missing=missing)
    if oob:
        check_choice("cv, if not a number or a splitter,", cv, ["oob"])
    if cv is None or oob:
        try:
            readings, rows = [ask(model, X, y, oob=oob)], np.arange(size)
        except NotFittedError as error:
            raise NotFittedError(
                f"{error} Or pass cv=5, and the report fits the model itself."
            ) from error
    else:
        data = X, y, has_truth, weight, groups
        readings, rows = _on_folds(model, *data, ask, cv, n_jobs)
    if units is None and len(np.unique(rows)) < len(rows):
        units = np.arange(size)
    outputs = pool_readings(readings, rows, has_truth, weight, units)
    outputs.table = outputs.table.suspected(misread)
    check_enough_members(outputs, model)
    if cv is None and was_trained_on(model, X, readings[0].said.target):
        outputs.saw_samples = True
        warnings.warn(
            "These are the samples that the model was trained on, so its errors here "
            'say little about new ones. Pass other samples, or cv=5, or cv="oob" for a '
            "forest or bagging.",
            stacklevel=3,
        )
    return outputs


def _on_folds(
    model: Any,
    X: Any,
    y: Any,
    has_truth: Array,
    weight: Array | None,
    groups: Any,
    ask: Callable[[Any, Any, Any], Reading],
    cv: Any,
    n_jobs: int | None,
) -> tuple[list[Reading], Array]:
    """A reading of each fold, and their rows laid end to end."""
    fit: Any = fit_clone
    if isinstance(model, Mapping | list | tuple):
        model, fit = named_models(model), fit_pool
        for name, member in model:
            check_fittable(f"With cv, member {name!r}", member)
        classify = any(classifies(member) for _, member in model)
    else:
        check_fittable("With cv, model", model)
        classify = classifies(model)
    splits = [
        (train[has_truth[train]], test)
        for train, test in make_splits(cv, X, y, groups, classify)
        if len(test)
    ]
    rows = tested_rows(splits)
    folds = cross_fit(
        [model] * len(splits),
        X,
        y,
        splits,
        lambda fitted, X, y, _: ask(fitted, X, y),
        sample_weight=weight,
        groups=groups,
        n_jobs=n_jobs,
        fit=fit,
    )
    return [fold.result for fold in folds], rows


def _most_probable(table: Predictions, scores: Array, classes: Array) -> Array:
    """Each member's label. A tie is never right, so that spelling does not matter."""
    truth = encode(table.targets()[:, 0], classes)[:, None]
    others = np.arange(len(classes)) != truth
    codes = np.empty(scores.shape[1::-1], dtype=truth.dtype)
    for member, own in enumerate(codes):
        top = top_classes(both_sides(scores[:, member]), tolerance=0)
        own[:] = (top * (1 + others.view(np.uint8))).argmax(axis=1)
    return classes[codes].T


def read_table(
    y_true: Any,
    y_pred: Any,
    *,
    names: Sequence[str] | None = None,
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    missing: str = "raise",
    delta: Any = None,
    responses: Collection[str] = ("predict_proba",),
) -> MemberOutputs:
    """Bare predictions under the plain vote or mean. Scores become labels too.

    A vote gives its shares only if "predict_proba" is among the `responses`.
    """
    table = check_predictions(
        y_true,
        y_pred,
        sample_weight,
        labels,
        groups=groups,
        missing=missing,
        names=None if names is None else [str(name) for name in names],
        delta=delta,
    )
    truth, values, task = table.targets(), table.y_pred, table.task
    weights = check_member_weights(weights, len(table.names))
    if truth.shape[1] > 1:
        return _separate_outputs(table)
    response = {task: name for name, task in TASKS.items()}.get(task, "predict")
    classes, scores = None, {}
    if response != "predict":
        if task == "margins" and table.labels is None:
            table.probabilities()
        values = table.probabilities() if task == "probabilities" else values
        classes = table.with_labels().labels
        assert classes is not None
        if (classes[:-1] > classes[1:]).any():  # scorers take classes to be sorted
            ranks = np.argsort(classes)
            classes, values = (
                classes[ranks],
                values[..., ranks] if values.ndim == 3 else -values,
            )
        scores[response] = values, np.ones(len(weights), dtype=bool)
        answers = _most_probable(table, values, classes)
        table = replace(table, y_pred=answers, task="labels", labels=classes)
    elif task == "labels":
        classes = np.union1d(distinct_labels(truth), distinct_labels(values))
        check_limit(
            "The number of samples times that of distinct labels",
            len(truth) * len(classes),
            _MOST_VOTE_CELLS,
            "If each sample has options of its own, number them 0, 1, 2 and so on "
            "within each sample. If they are measurements, pass delta.",
        )
    outputs = from_table(table, classes)
    rule = vote_or_mean(values, classes, weights, response, table.answered)
    rules = dict.fromkeys(["predict", *scores, *responses], rule)
    part = FoldRules(rules, classes, np.arange(len(weights)))
    outputs._scores = scores
    return outputs._with_rule(Pooled([part], classes, slice(None)), True, "table")


def _separate_outputs(table: Predictions) -> MemberOutputs:
    if table.y_pred.ndim == 3:
        raise ValueError(
            "Where each member has its own target, y_pred must have shape (n_samples, "
            f"n_members), got {table.y_pred.shape}. Pass each output's label, or its "
            "probability of 1."
        )
    truth, whole, classes = table.targets(), table.y_pred, None
    if table.task == "bits":
        classes = np.array([0, 1])
        whole = np.where(np.abs(truth - whole) < 0.5, truth, 1 - truth).astype(int)
    elif table.task == "labels":
        classes = np.union1d(distinct_labels(truth), distinct_labels(whole))
    return from_table(table, classes)._with_rule(SideBySide(whole), True, "table")
