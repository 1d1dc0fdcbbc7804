"""Would another kind of model help? Each candidate as one more member of the blend."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...._data.predictions import MemberScores, Predictions
from ...._data.task import TASKS
from ...._losses.scorers import OutputsByMethod
from ....members import MemberOutputs
from ....members._libraries.ensembles import separate_members
from ....members._member import align
from ....members._subsets import of_model
from ....members._table_to_blend import best_response, table_to_blend
from .remedy_folds import RemedyFolds, Trial, count_tests
from .shared import NEGLIGIBLE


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


def _blended(table: Predictions, folds: RemedyFolds) -> OutputsByMethod:
    return folds.cross_fit(table, folds.plan_for(table), [None])[0][0]


def try_new_members(folds: RemedyFolds) -> list[Trial]:
    """The blend of the members with each candidate, the greatest gain first."""
    if folds.options.candidates is None or not folds.options.candidates.tables:
        return []
    members, trials = members_to_blend(folds.ensemble.outputs, folds.options.model), []
    baseline = _blended(table_to_blend(members, best_response(members)), folds)
    for name, candidate in folds.options.candidates.tables.items():
        table = _joined(members, _on_rows_of(candidate, members), name)
        table = table_to_blend(table, best_response(table))
        # A copy of a member brings nothing that other weights could not.
        *others, last = table.y_pred.swapaxes(0, 1)
        is_copy = any(np.array_equal(last, other) for other in others)
        responses = baseline if is_copy else _blended(table, folds)
        trial = folds.score("new member", {}, responses, baseline)
        trials.append(replace(trial, kept=table.names, added=name))
    return sorted(trials, key=lambda t: -np.nan_to_num(t.gain.value, nan=-np.inf))


def best_new_member(trials: list[Trial], folds: RemedyFolds) -> Trial | None:
    """The first with a significant gain, worth a model, that beats the present rule."""
    n_tests = count_tests(trials)
    # A user's own score has no known best value, and so no loss to take a share of.
    share = NEGLIGIBLE * bool(folds.loss.scoring.key)
    helpful = (
        t for t in trials if t.helps(n_tests) and t.gain.value > share * t.loss.value
    )
    return next((t for t in helpful if t.loss.value < folds.current_loss.value), None)
