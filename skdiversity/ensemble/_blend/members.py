"""Where a blend of models gets its table from, and the members that it then keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._data.predictions import Predictions
from ..._data.truth import read_groups
from ..._utils.splitting import make_splits
from ..._utils.validation import Array, warn
from ...members._best_scores import ask_best
from ...members._libraries.training_samples import was_trained_on
from ...members._member import align
from ...members._member_outputs import member_outputs
from ...members._out_of_fold import out_of_fold
from ...members._outputs import MemberOutputs, all_answers, with_answers
from ...members._pool import fit_pool
from ...members._read_model import read_model


@dataclass
class SomeMembers:
    """Some members of a model that can only ask them all at once."""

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


def table_of_models(
    pairs: list[tuple[str, Any]],
    X: Any,
    y: Array,
    responses: Sequence[str],
    *,
    classes: Array | None,
    cv: Any,
    sample_weight: Array | None,
    groups: Any,
    n_jobs: int | None,
    missing: str,
    has_truth: Array | None,
) -> Predictions:
    """Each member's first response, out of fold. If all are frozen, on every row."""
    for name, model in pairs:
        # Some models, such as a stack, have a method only once they are fitted.
        if not any(hasattr(owner, responses[-1]) for owner in (model, type(model))):
            raise ValueError(
                f"Member {name!r} has no {responses[-1]}. Use response='auto'."
            )
    frozen = [pair for pair in pairs if isinstance(pair[1], FrozenEstimator)]
    ready = fit_pool(frozen, X, y, classes=classes)
    for name, model in frozen:
        if was_trained_on(model, X, y):
            warn(
                f"The frozen member {name!r} was trained on these samples, so it will "
                "get more weight than it deserves. Fit the blend on other samples, or "
                "pass that member unfrozen."
            )
    if len(frozen) == len(pairs):
        table = ask_best(ready, X, responses, missing=missing)
        units = read_groups(groups, len(y))
        table = replace(table, y_true=y[:, None], weight=sample_weight, groups=units)
        return table if has_truth is None else table.take(np.flatnonzero(has_truth))
    return out_of_fold(
        pairs,
        X,
        y,
        make_splits(cv, X, y, groups, classes is not None),
        responses,
        sample_weight=sample_weight,
        groups=groups,
        has_truth=has_truth,
        missing=missing,
        n_jobs=n_jobs,
        classes=ready.classes,
        first_only=True,
    ).table


def table_of_ensemble(
    model: Any, X: Any, y: Any, responses: Sequence[str], *, cv: Any, **options: Any
) -> Predictions:
    """The answers of an ensemble's members; out of fold, unless it is frozen."""
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        cv = None
    elif cv is None:
        cv = 5
    outputs = read_model(model, X, y, responses=responses, cv=cv, **options)
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "The members of estimators each have a target of their own, so they cannot "
            "be blended. Pass an ensemble whose members all predict y."
        )
    return outputs.table


def with_all_classes(table: Predictions, classes: Array) -> Predictions:
    """With a column for each of these classes too, if a frozen ensemble lacks some."""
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


def for_members(table: Predictions, names: list[str]) -> Predictions:
    """The folds' answers for the members of the final fit, which may be other ones."""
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
