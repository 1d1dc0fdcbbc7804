"""Would another kind of model help? Each candidate as one more member of the blend."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._data.predictions import MemberScores, Predictions
from ...._data.task import TASKS
from ...._losses.estimate import Estimate
from ....members import MemberOutputs
from ....members._libraries.ensembles import separate_members
from ....members._member import align
from ....members._subsets import of_model
from ....members._table_to_blend import best_response, table_to_blend
from .remedy_folds import RemedyFolds
from .types import Remedies

#: A smaller share of the loss is not worth one more model. A near copy of a good member
#: can gain that much, only by drawing more of the weight.
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class NewMember:
    """The cross-fitted blend of the members and one candidate."""

    name: str
    loss: Estimate
    #: How far its loss is below that of the blend without the candidate.
    gain: Estimate
    #: The same against the ensemble as it is.
    gain_over_today: Estimate
    #: The member that gives the very same answers, if any.
    copy_of: str | None


@dataclass(frozen=True)
class NewMembers:
    """All that were tried, the greatest gain first."""

    baseline: Estimate
    tried: list[NewMember]
    advised: NewMember | None


def members_to_blend(outputs: MemberOutputs, model: Any) -> Predictions:
    """The table that a candidate joins, as the printed lines build the blend.

    A model that makes its own members, as a forest does, counts as one member.
    """
    table = outputs.table
    if separate_members(model) is not None:
        return replace(table, asked=table.answered)
    responses = of_model(outputs)
    assert outputs.target is not None
    return replace(
        table,
        y_true=outputs.target[:, None],
        y_pred=responses["predict"][:, None],
        names=["model"],
        labels=outputs.classes,
        task="regression" if outputs.classes is None else "labels",
        asked=None,
        answered=None,
        scores={
            response: MemberScores.of_all(responses[response][:, None])
            for response in TASKS
            # A hard vote's shares are no method that a blend could call.
            if response in responses
            and (hasattr(model, response) or outputs.origin == "learned")
        },
    )


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"new_{name}"
    return name


def _on_rows_of(candidate: Predictions, members: Predictions) -> Predictions:
    """The candidate's table, without the rows that the members' table leaves out."""
    if len(candidate.y_pred) == len(members.y_pred):
        return candidate
    assert candidate.rows is not None and members.rows is not None
    wanted, have = members.rows, candidate.rows
    repeat = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    return candidate.take(np.searchsorted(have, wanted) + repeat)


def _joined(members: Predictions, candidate: Predictions, name: str) -> Predictions:
    """The members' table with the candidate's column last."""
    scores = {}
    for response in TASKS:
        left, right = ((t.scores or {}).get(response) for t in (members, candidate))
        if right is not None:
            assert candidate.labels is not None and members.labels is not None
            values = align(
                right.values[:, 0], candidate.labels, members.labels, response
            )
            right = right._replace(values=values[:, None])
        if (either := left or right) is None:
            continue
        parts = [
            part or _no_scores(either, size)
            for part, size in ((left, len(members.names)), (right, 1))
        ]
        scores[response] = MemberScores(
            np.concatenate([part.values for part in parts], axis=1),
            np.concatenate([part.available for part in parts]),
            np.concatenate([part.is_single for part in parts]),
        )
    answered = members.answered
    if answered is not None:
        answered = np.column_stack([answered, np.ones(len(answered), bool)])
    return replace(
        members,
        y_pred=np.column_stack([members.y_pred, candidate.y_pred]),
        names=[*members.names, free_name(name, members.names)],
        asked=answered,
        answered=answered,
        scores=scores,
    )


def _no_scores(like: MemberScores, size: int) -> MemberScores:
    shape = len(like.values), size, *like.values.shape[2:]
    return MemberScores(np.zeros(shape), np.zeros(size, bool), np.zeros(size, bool))


def _to_blend(table: Predictions) -> Predictions:
    return table_to_blend(table, best_response(table))


def _copy_of(table: Predictions) -> str | None:
    """The member that the last one repeats."""
    last = table.y_pred[:, -1]
    for member, name in enumerate(table.names[:-1]):
        if np.array_equal(table.y_pred[:, member], last):
            return name
    return None


def try_new_members(
    members: Predictions, candidates: Mapping[str, Predictions], folds: RemedyFolds
) -> NewMembers:
    """Measure each candidate beside the `members_to_blend`, and choose the best."""
    loss, baseline = folds.loss, folds.blend_loss(_to_blend(members))
    tried = []
    for name, candidate in candidates.items():
        table = _to_blend(_joined(members, _on_rows_of(candidate, members), name))
        # A copy brings nothing that other weights could not.
        copy_of = _copy_of(table)
        with_it = folds.blend_loss(table) if copy_of is None else baseline
        over_today = -(with_it - folds.today)
        tried.append(
            NewMember(name, with_it, -(with_it - baseline), over_today, copy_of)
        )
    tried.sort(key=lambda member: -np.nan_to_num(member.gain.value, nan=-np.inf))

    # One-sided at 5% for all together, and never looser than the interval shown.
    n_tests = sum(member.copy_of is None for member in tried) / 2
    # A user's own score has no known best value, and so no loss to take a share of.
    least = _LEAST_GAIN * abs(baseline.value) if loss.scoring.key else 0.0
    helpful = (
        member
        for member in tried
        if member.gain.exceeds_zero(n_tests)
        and member.gain.value > least
        and member.gain_over_today.value > 0
    )
    return NewMembers(baseline, tried, next(helpful, None))


def with_new_members(
    remedies: Remedies, outcome: NewMembers, names: Sequence[str]
) -> tuple[Remedies, str | None]:
    """The remedies with one for each candidate, and the name of any to add."""
    advised = outcome.advised
    rivals = [r["loss"]["value"] for r in remedies["remedies"] if r["recommended"]]
    if advised is not None and rivals and (rivals[0] or 0) <= advised.loss.value:
        advised = None
    rows = [r.copy() for r in remedies["remedies"]]
    for row in rows if advised else ():
        row["recommended"] = False
    rows += [
        {
            "name": "new member",
            "members": [*names, free_name(member.name, names)],
            "loss": member.loss.interval(),
            "gain": member.gain.interval(),
            "gain_over_threshold": None,
            "threshold": None,
            "added": member.name,
            "recommended": member is advised,
        }
        for member in outcome.tried
    ]
    if advised is None:
        return {**remedies, "remedies": rows}, None
    return {**remedies, "remedies": rows, "outcome": "helps"}, advised.name
