"""Collect the out-of-fold predictions that a blend of models is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._data.predictions import Predictions
from ..._utils.validation import Array
from ...members._cross_fit import CrossFit, Named
from ...members._discovery import member_outputs
from ...members._libraries.training_samples import was_trained_on
from ...members._member import align
from ...members._outputs import MemberOutputs, all_answers, masked, with_answers
from ...members._unseen_outputs import unseen_outputs


@dataclass
class SomeMembers:
    """A subset of the members of a model that can only call all of them at once."""

    model: Any
    positions: Array
    names: list[str]
    classes: Array | None

    def outputs(self, X: Any, y: Any, response: str) -> MemberOutputs:
        every = member_outputs(self.model, X, y, response=response)
        answers = every.y_pred[:, self.positions]
        if answers.ndim == 3:
            assert every.classes is not None and self.classes is not None
            each = answers.swapaxes(0, 1)
            aligned = [
                align(scores, every.classes, self.classes, response) for scores in each
            ]
            answers = np.stack(aligned, axis=1)
        outputs = MemberOutputs(every.y_true, answers, self.names, self.classes)
        return with_answers(
            outputs, replace(all_answers(outputs), task=all_answers(every).task)
        )


def _refuse_training_samples(what: str, model: Any, cross: CrossFit) -> None:
    if was_trained_on(model, cross.samples.X, cross.samples.y):
        raise ValueError(
            f"The frozen {what} was trained on these samples, so the blend would "
            "trust it too much. Fit the blend on other samples, or pass it unfrozen, "
            "with cv=5."
        )


def table_of_models(
    cross: CrossFit, pairs: Named, responses: Sequence[str], classes: Array | None
) -> Predictions:
    """Each member's out-of-fold output, from the first of `responses` that it has."""
    for name, model in pairs:
        # Some models, such as a stack, have a method only once they are fitted.
        if not any(hasattr(owner, responses[-1]) for owner in (model, type(model))):
            raise ValueError(
                f"Member {name!r} has no {responses[-1]}. Use response='auto'."
            )
    frozen = [pair for pair in pairs if isinstance(pair[1], FrozenEstimator)]
    classes = replace(cross, n_jobs=None, verbose=False).pool(frozen, classes).classes
    for name, model in frozen:
        _refuse_training_samples(f"member {name!r}", model, cross)
    return cross.outputs(list(pairs), responses, classes=classes, first_only=True).table


def outputs_of_ensemble(
    cross: CrossFit, model: Any, responses: Sequence[str]
) -> MemberOutputs:
    """The answers of an ensemble's members; out of fold, unless it is frozen."""
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        _refuse_training_samples("ensemble", model, cross)
        cross = replace(cross, splits=())
    outputs = unseen_outputs(model, cross, responses)
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "The members of estimators each have a target of their own, so they cannot "
            "be blended. Pass an ensemble whose members all predict y."
        )
    return outputs


def with_all_classes(table: Predictions, classes: Array) -> Predictions:
    """The table with a column for each class, which a frozen ensemble may lack."""
    assert table.labels is not None
    labels, values = np.union1d(table.labels, classes), table.y_pred
    if table.task != "labels" and len(labels) > len(table.labels):
        response = (
            "predict_proba" if table.task == "probabilities" else "decision_function"
        )
        columns = [
            align(v, table.labels, labels, response) for v in values.swapaxes(0, 1)
        ]
        values = np.stack(columns, axis=1)
    return replace(table, y_pred=values, labels=labels)


def align_members(table: Predictions, names: list[str]) -> Predictions:
    """Align the out-of-fold table with the final fit's members, which may differ."""
    if names == table.names:
        return table
    columns = np.arange(len(names))
    if set(names) <= set(table.names):
        columns = np.array([table.names.index(name) for name in names])
    table, is_there = (
        table.take_members(columns.clip(max=len(table.names) - 1)),
        columns < len(table.names),
    )
    answered = np.broadcast_to(is_there, table.y_pred.shape[:2])
    answered = answered if table.answered is None else answered & table.answered
    mask = None if answered.all() else answered
    return replace(table, names=names, asked=mask, answered=mask)


def by_member(table: Predictions) -> dict[str, Array]:
    """Each member's column by name, masked where it gave no answer."""
    return dict(zip(table.names, masked(table.y_pred, table.answered).swapaxes(0, 1)))
