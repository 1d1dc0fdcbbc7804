"""From a model or a table to one checked table and one rule."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from .._arrays import column_names, distinct_labels, encode, n_rows, read_with_gaps
from .._splitting import make_splits, take_rows, tested_rows
from .._validation import Array, check_choice, check_limit, check_weights
from ..metrics._predictions import (
    MISSING,
    Predictions,
    check_predictions,
    check_same_index,
    read_groups,
)
from ._cross_fit import cross_fit, fit_clone
from ._ensembles import named_models
from ._kind import classifies
from ._member import align, check_fittable
from ._outputs import TASKS, MemberOutputs, check_member_weights, from_table
from ._pool import fit_pool
from ._read import check_enough_members
from ._reading import Reading, examine
from ._responses import Part, Pooled, end_to_end
from ._rules import SideBySide, both_sides, top_classes, vote_or_mean
from ._training import was_trained_on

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
    check_same_index(y, X, "y")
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
    outputs = _pool_readings(readings, rows, has_truth, weight, units, model)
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


def _match_members(each: list[MemberOutputs]) -> tuple[list[str], list[Array]]:
    """The pooled names, and each one's position in each fold, or -1.

    Members are matched by name, unless each fold chose its own: then by position.
    """
    longest = max((said.names for said in each), key=len)
    if all(said.names == longest for said in each):
        return longest, [np.arange(len(longest))] * len(each)
    names = list(dict.fromkeys(longest + [n for said in each for n in said.names]))
    if len(names) == len(longest) or each[0].kind == "output code":
        places = [{name: i for i, name in enumerate(said.names)} for said in each]
        return names, [np.array([own.get(n, -1) for n in names]) for own in places]
    everyone = np.arange(len(longest))
    positions = [np.where(everyone < len(s.names), everyone, -1) for s in each]
    return column_names(None, len(longest)), positions


def _columns(values: Array, members: Array) -> Array:
    """The pooled members' columns. An absent one gets the last, as a filler."""
    same = np.array_equal(members, np.arange(values.shape[1]))
    return values if same else values[:, members]


def _pool_table(
    each: list[MemberOutputs], names: list[str], positions: list[Array]
) -> Predictions:
    """The folds' tables end to end, with all their rows."""
    blocks: dict[str, list[Array]] = {"y_true": [], "y_pred": [], "asked": [], "ok": []}
    for said, members in zip(each, positions):
        assert said.y_true is not None
        values, asked, answered = said._cells()
        y_true = said.y_true.reshape(len(values), -1)
        own_targets = y_true.shape[1] > 1 or said.kind == "output code"
        blocks["y_true"].append(y_true[:, members] if own_targets else y_true)
        blocks["y_pred"].append(_columns(values, members))
        blocks["asked"].append(_columns(asked, members) & (members >= 0))
        blocks["ok"].append(_columns(answered, members) & (members >= 0))
    y_true, y_pred, asked, answered = (
        end_to_end(own, slice(None)) for own in blocks.values()
    )
    answered = asked if np.array_equal(asked, answered) else answered
    task = each[0]._find_task()
    return Predictions(y_true, y_pred, None, names, None, task, asked, answered)


def _pool_readings(
    readings: list[Reading],
    rows: Array,
    has_truth: Array,
    weight: Array | None,
    units: Array | None,
    model: Any,
) -> MemberOutputs:
    each, first = [reading.said for reading in readings], readings[0]
    names, positions = _match_members(each)
    target = np.concatenate([np.asarray(said.target) for said in each])
    classes = None
    if first.said.classes is not None:
        seen = [np.asarray(said.classes) for said in each]
        if len(each) > 1 and target.ndim == 1:
            seen.append(distinct_labels(target[has_truth[rows]]))
        classes = seen[0] if len(each) == 1 else np.unique(np.concatenate(seen))

    table = _pool_table(each, names, positions)
    assert table.asked is not None
    weighty = np.ones(len(rows), bool) if weight is None else weight[rows] > 0
    kept = np.flatnonzero(weighty & has_truth[rows] & table.asked.any(axis=1))
    if not len(kept):
        raise ValueError(
            "No tested sample has a truth, an answer and a weight above 0."
        )
    kept = kept[np.argsort(rows[kept], kind="stable")]
    order: Any = slice(None) if np.array_equal(kept, np.arange(len(rows))) else kept
    table = replace(
        table,
        weight=take_rows(weight, rows),
        groups=take_rows(units, rows),
        rows=rows,
        labels=classes if first.said.kind == "classifier" else None,
        n_left_out=int(weighty.sum()) - len(kept),
    ).take(order)

    outputs = from_table(table, classes)
    outputs.target, outputs.kind = target[order], first.said.kind
    check_enough_members(outputs, model)
    parts = [
        Part(reading.rules, reading.said.classes, members)
        for reading, members in zip(readings, positions)
    ]
    separate = outputs.kind == "separate outputs"
    rule = Pooled(parts, None if separate else classes, order)
    origins = {reading.origin for reading in readings}
    origin = "learned" if "learned" in origins else max(origins, key="fixed".__eq__)
    outputs._with_rule(rule, origin not in ("learned", "table"))
    outputs.origin = origin
    if first.whole is not None:
        outputs._whole = rule.join([reading.whole or {} for reading in readings])
    outputs._scores = {
        response: _pool_scores(readings, rule, response)
        for response in first.scores
        if all(response in reading.scores for reading in readings)
    }
    return outputs


def _pool_scores(
    readings: list[Reading], rule: Pooled, response: str
) -> tuple[Array, Array]:
    blocks, everywhere = [], []
    for reading, part in zip(readings, rule.parts):
        assert part.classes is not None and rule.classes is not None
        scores, has = reading.scores[response]
        if not np.array_equal(part.classes, rule.classes):
            each = scores.swapaxes(0, 1)
            scores = np.stack(
                [align(own, part.classes, rule.classes, response) for own in each], 1
            )
        blocks.append(_columns(scores, part.members))
        everywhere.append(has[part.members] | (part.members < 0))
    return end_to_end(blocks, rule.order), np.all(everywhere, axis=0)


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
    part = Part(rules, classes, np.arange(len(weights)))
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
