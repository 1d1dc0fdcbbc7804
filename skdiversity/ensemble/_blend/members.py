"""Where a blend of models gets its table from, and the members that it then keeps."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._utils.cross_fit import fit_clone
from ..._utils.splitting import make_splits, take_rows
from ..._utils.validation import Array
from ...members._ask_model import pool_with
from ...members._libraries.training_samples import was_trained_on
from ...members._member import align
from ...members._member_outputs import member_outputs
from ...members._outputs import MemberOutputs
from ...members._pool import Pool, fit_pool
from ...members._read_model import read_model
from ...members._responses import scores_of
from ...members._transformer import out_of_fold


@dataclass
class Training:
    """What `fit` was given, and how to use it."""

    X: Any
    y: Array
    weight: Array | None
    groups: Any
    #: Those of y; None for a regression.
    classes: Array | None
    cv: Any
    n_jobs: int | None


@dataclass
class Columns:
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
                align(own, every.classes, self.classes, response) for own in each
            ]
            answers = np.stack(aligned, axis=1)
        return MemberOutputs(every.y_true, answers, self.names, self.classes)


@dataclass
class HeldOut:
    """The members' answers on rows that they did not see. A row may come repeatedly."""

    rows: Array
    answers: Array
    names: list[str]
    classes: Array | None
    response: str
    #: From the positions of some members to those members, fitted on all rows.
    keep: Callable[[Array], Pool | Columns]


def of_models(pairs: list[tuple[str, Any]], response: str, data: Training) -> HeldOut:
    """Cross-fit separate models. If all are frozen, every row is held out."""
    if response == "auto":
        has = all(hasattr(model, "predict_proba") for _, model in pairs)
        response = "predict_proba" if has else "predict"
    for name, model in pairs:
        if response != "predict" and not hasattr(model, response):
            raise ValueError(f"Member {name!r} has no {response}. Use response='auto'.")
    X, y = data.X, data.y
    frozen = [pair for pair in pairs if isinstance(pair[1], FrozenEstimator)]
    ready = fit_pool(frozen, X, y, classes=data.classes)
    for name, model in frozen:
        if was_trained_on(model, X, y):
            warnings.warn(
                f"The frozen member {name!r} was trained on these samples, so it will "
                "get more weight than it deserves. Fit the blend on other samples, or "
                "pass that member unfrozen.",
                stacklevel=4,
            )
    if len(frozen) == len(pairs):
        rows, answers = np.arange(len(y)), ready.outputs(X, None, response).y_pred
    else:
        splits = make_splits(data.cv, X, y, data.groups, data.classes is not None)
        fitting = {
            "groups": data.groups,
            "n_jobs": data.n_jobs,
            "classes": ready.classes,
        }
        rows, answers = out_of_fold(
            pairs, X, y, response, splits, sample_weight=data.weight, **fitting
        )

    def keep(members: Array) -> Pool:
        kept, given = [pairs[i] for i in members], (X, y, data.weight, data.groups)
        return fit_pool(kept, *given, classes=ready.classes, n_jobs=data.n_jobs)

    names = [name for name, _ in pairs]
    return HeldOut(rows, answers, names, ready.classes, response, keep)


def of_ensemble(model: Any, response: str, data: Training) -> HeldOut:
    """Cross-fit a whole ensemble, unless it is frozen, and read its members."""
    X, y, is_frozen = data.X, data.y, isinstance(model, FrozenEstimator)
    if is_frozen:
        check_is_fitted(model.estimator)
    wanted = "predict_proba" if response == "auto" else response
    outputs = read_model(
        model,
        X,
        y,
        responses=[wanted],
        cv=None if is_frozen else 5 if data.cv is None else data.cv,
        groups=data.groups,
        sample_weight=data.weight,
        n_jobs=data.n_jobs,
    )
    if outputs.kind not in ("classifier", "regressor"):
        raise ValueError(
            "The members of estimators each have a target of their own, so they cannot "
            "be blended. Pass an ensemble whose members all predict y."
        )
    answers = None if wanted == "predict" else scores_of(outputs, wanted)
    if answers is None and response not in ("auto", "predict"):
        raise ValueError(f"Not every member has {response}. Use response='auto'.")
    response = "predict" if answers is None else wanted
    answers = outputs.table.y_pred if answers is None else answers

    fitted = model if is_frozen else fit_clone(model, X, y, data.weight, data.groups)
    names = outputs.names
    if not is_frozen:
        names = member_outputs(fitted, take_rows(X, np.arange(1))).names
    answers = _lined_up(answers, outputs, names)
    classes = outputs.classes
    if classes is not None and data.classes is not None:
        classes = np.union1d(classes, data.classes)
        if answers.ndim == 3 and len(classes) > answers.shape[2]:
            assert outputs.classes is not None
            wide = np.ma.zeros((*answers.shape[:2], len(classes)))
            wide[..., np.searchsorted(classes, outputs.classes)] = answers
            answers = wide

    def keep(members: Array) -> Pool | Columns:
        kept = [names[i] for i in members]
        if (pool := pool_with(fitted, kept)) is None:
            return Columns(fitted, members, kept, classes)
        return replace(pool, classes=classes)

    assert outputs.table.rows is not None
    return HeldOut(outputs.table.rows, answers, names, classes, response, keep)


def _lined_up(answers: Array, outputs: MemberOutputs, names: list[str]) -> Array:
    """The folds' answers for the final members; masked where a fold had none such."""
    asked = outputs.table.answered
    if asked is None and names == outputs.names:
        return answers
    columns = np.arange(len(names))
    if set(names) <= set(outputs.names):
        columns = np.array([outputs.names.index(name) for name in names])
    lined_up = np.ma.array(answers.take(columns, axis=1, mode="clip"))
    lined_up[:, columns >= len(outputs.names)] = np.ma.masked
    if asked is not None:
        lined_up[~asked.take(columns, axis=1, mode="clip")] = np.ma.masked
    return lined_up
