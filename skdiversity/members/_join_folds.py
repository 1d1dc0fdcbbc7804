"""Join the readings of one or more folds into one table and one rule."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.predictions import Predictions
from .._utils.arrays import column_names, distinct_labels
from .._utils.splitting import take_rows
from .._utils.validation import Array
from ._ask_model import Reading
from ._member import align
from ._outputs import MemberOutputs, from_table
from ._responses import FoldRules, Pooled, end_to_end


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
    table = Predictions(y_true, y_pred, None, names, None, task, asked, answered)
    return table.suspected(doubt for said in each for doubt in said._misread)


def pool_readings(
    readings: list[Reading],
    rows: Array,
    has_truth: Array,
    weight: Array | None,
    units: Array | None,
) -> MemberOutputs:
    """The readings are of `rows`, laid end to end; the other arrays are of all rows."""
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
    parts = [
        FoldRules(reading.rules, reading.said.classes, members)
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
