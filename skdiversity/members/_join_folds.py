"""Join the outputs of one or more folds into one table and one rule."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from .._data.predictions import MemberScores, Predictions
from .._utils.arrays import column_names, distinct_labels
from .._utils.splitting import take_rows
from .._utils.validation import Array
from ._combining_rules import ModelRule
from ._member import align
from ._outputs import MemberOutputs, make_outputs
from ._subsets import OutOfFoldRule, end_to_end


def join_folds(
    folds: list[MemberOutputs],
    rows: Array,
    weight: Array | None = None,
    groups: Array | None = None,
    has_truth: Array | None = None,
) -> MemberOutputs:
    """Join the folds' outputs in the caller's row order, dropping unusable rows.

    `rows` holds the folds' concatenated row positions. The other arrays cover all rows.
    """
    names, positions = _match_members(folds)
    kind, classes = folds[0].kind, folds[0].classes
    target = np.concatenate([np.asarray(fold.target) for fold in folds])
    has_truth = take_rows(has_truth, rows)
    if classes is not None and len(folds) > 1:
        seen = [np.asarray(fold.classes) for fold in folds]
        if target.ndim == 1:
            seen.append(
                distinct_labels(target if has_truth is None else target[has_truth])
            )
        classes = np.unique(np.concatenate(seen))
    if groups is not None:
        groups = groups[rows]
    elif len(np.unique(rows)) < len(rows):
        groups = rows  # the repeats of a row are one unit

    table = replace(
        _join_tables(folds, names, positions),
        weight=take_rows(weight, rows),
        groups=groups,
        has_truth=has_truth,
        rows=rows,
    )
    usable, n_left_out = table.find_usable()
    kept = np.flatnonzero(usable)
    kept = kept[np.argsort(rows[kept], kind="stable")]
    order: Any = slice(None) if np.array_equal(kept, np.arange(len(rows))) else kept
    scores = {
        response: _join_scores(folds, positions, classes, response, order)
        for response in folds[0]._answers.scores or {}
        if all(response in (fold._answers.scores or {}) for fold in folds)
    }
    table = replace(table.take(order), scores=scores, n_left_out=n_left_out)
    rule = _join_rules(
        folds, positions, None if kind == "separate outputs" else classes, order
    )
    return make_outputs(table, classes, rule, target=target[order], kind=kind)


def _match_members(folds: list[MemberOutputs]) -> tuple[list[str], list[Array]]:
    """The pooled names, and each one's position in each fold, or -1.

    Members are matched by name, unless each fold chose its own: then by position.
    """
    longest = max((fold.names for fold in folds), key=len)
    if all(fold.names == longest for fold in folds):
        return longest, [np.arange(len(longest))] * len(folds)
    names = list(dict.fromkeys(longest + [n for fold in folds for n in fold.names]))
    if len(names) == len(longest) or folds[0].kind == "output code":
        places = [{name: i for i, name in enumerate(fold.names)} for fold in folds]
        return names, [np.array([place.get(n, -1) for n in names]) for place in places]
    everyone = np.arange(len(longest))
    positions = [np.where(everyone < len(s.names), everyone, -1) for s in folds]
    return column_names(None, len(longest)), positions


def _columns(values: Array, members: Array) -> Array:
    """Select the members' columns. An absent member gets a placeholder column."""
    same = np.array_equal(members, np.arange(values.shape[1]))
    return values if same else values[:, members]


def _join_tables(
    folds: list[MemberOutputs], names: list[str], positions: list[Array]
) -> Predictions:
    """The folds' tables end to end. A member that a fold lacks was not asked there."""
    blocks = []
    for fold, members in zip(folds, positions):
        table = fold._answers
        y_true = table.targets()
        if y_true.shape[1] > 1 or fold.kind == "output code":
            y_true = y_true[:, members]
        everywhere = np.ones(table.y_pred.shape[:2], bool)
        masks = [
            _columns(everywhere if mask is None else mask, members) & (members >= 0)
            for mask in (table.asked, table.answered)
        ]
        blocks.append([y_true, _columns(table.y_pred, members), *masks])
    y_true, y_pred, asked, answered = (end_to_end(b, slice(None)) for b in zip(*blocks))
    answered = asked if np.array_equal(asked, answered) else answered
    task = folds[0]._answers.task
    return Predictions(y_true, y_pred, None, names, None, task, asked, answered)


def _join_scores(
    folds: list[MemberOutputs],
    positions: list[Array],
    classes: Array | None,
    response: str,
    order: Array | slice,
) -> MemberScores:
    blocks, available, is_single = [], [], []
    for fold, members in zip(folds, positions):
        assert fold.classes is not None and classes is not None
        scores = (fold._answers.scores or {})[response]
        values = scores.values
        if not np.array_equal(fold.classes, classes):
            columns = [
                align(v, fold.classes, classes, response) for v in values.swapaxes(0, 1)
            ]
            values = np.stack(columns, axis=1)
        blocks.append(_columns(values, members))
        available.append(scores.available[members] | (members < 0))
        is_single.append(scores.is_single[members] | (members < 0))
    return MemberScores(
        end_to_end(blocks, order), np.all(available, 0), np.all(is_single, 0)
    )


def _join_rules(
    folds: list[MemberOutputs],
    positions: list[Array],
    classes: Array | None,
    order: Array | slice,
) -> ModelRule:
    model_rules = [fold._model_rule for fold in folds]
    parts = [
        replace(cast(OutOfFoldRule, each.rule).parts[0], members=members)
        for each, members in zip(model_rules, positions)
    ]
    rule, origins = (
        OutOfFoldRule(parts, classes, order),
        {r.origin for r in model_rules},
    )
    origin = "learned" if "learned" in origins else max(origins, key="fixed".__eq__)
    responses = None
    if model_rules[0].responses is not None:
        responses = rule.join([each.responses or {} for each in model_rules])
    return ModelRule(rule, origin not in ("learned", "table"), origin, responses)
