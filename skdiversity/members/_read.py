"""Find the ensemble inside a model, and ask its members."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._validation import Array, check_choice
from ._ensembles import STACKING, pool_of, refuse_gradient_boosting
from ._many_outputs import outputs_as_members
from ._outputs import MemberOutputs, check_two_members, read_y
from ._rules import SideBySide, Transformed

RESPONSES = ("predict", "predict_proba", "decision_function")


def unwrap(model: Any) -> tuple[Any, list[Any]]:
    """The model inside pipelines, searches and freezers, and the steps before it."""
    steps: list[Any] = []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(type(model), "member_outputs"):
            return model, steps
        elif isinstance(model, Pipeline):
            # A resampler has no transform: it acts in training only.
            steps += [
                step for _, step in model.steps[:-1] if hasattr(step, "transform")
            ]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "cv_results_") and hasattr(model, "refit"):
            raise ValueError("The search kept no fitted model. Fit it with refit=True.")
        else:
            return model, steps


def member_outputs(
    model: Any, X: Any, y: Any = None, *, response: str = "predict"
) -> MemberOutputs:
    """Each member's own answer, in the user's labels.

    Parameters
    ----------
    model : fitted ensemble, or list or dict of fitted models
        A forest, bagging, AdaBoost, voting or stacking; a one-vs-rest, output-code
        or multi-output model; an estimator of this package; or any object with a
        ``member_outputs(X, y, response)`` method. It may sit inside ``Pipeline``, a
        search, ``FrozenEstimator`` or ``TransformedTargetRegressor``, at any depth.
        An ensemble that is one item of a list is one member.
    X : object
        Samples in any form that the model takes. Use samples it was not trained on.
    y : array-like, default=None
        Their targets.
    response : {"predict", "predict_proba", "decision_function", "auto"}
        What to ask for; ``"auto"`` is what the model itself combines. Where each
        output has its own target, ``"predict"`` gives a two-class output's
        probability if it has one, else 0 or 1.

    Returns
    -------
    outputs : MemberOutputs
        Its ``y_true`` and ``y_pred`` go to the functions of
        :mod:`skdiversity.metrics`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import member_outputs
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(10, random_state=0).fit(X[::2], y[::2])
    >>> member_outputs(forest, X[1::2], y[1::2]).y_pred.shape
    (75, 10)
    """
    check_choice("response", response, (*RESPONSES, "auto"))
    model, steps = unwrap(model)
    if isinstance(model, type):
        raise TypeError(f"model must be a fitted instance, got the class {model}.")
    is_estimator = hasattr(model, "fit") and hasattr(model, "__sklearn_tags__")
    if is_estimator:
        check_is_fitted(model)
    for step in steps:
        X = step.transform(X)

    if hasattr(model, "member_outputs"):
        outputs = _ask_model_itself(model, X, y, response)
        if is_estimator and steps and get_tags(model).input_tags.categorical:
            _name_after_steps(outputs, steps)
    elif isinstance(model, TransformedTargetRegressor):
        outputs = _on_target_scale(model, X, y, response)
    elif (pool := pool_of(model)) is not None:
        check_two_members(len(pool.members), "model")
        outputs = pool.outputs(X, y, response)
        if isinstance(model, STACKING):
            outputs._predict = partial(model.predict, X)
    else:
        refuse_gradient_boosting(model)
        found = outputs_as_members(model, X, y, response) if is_estimator else None
        if found is None:
            raise TypeError(
                f"model is a {type(model).__name__}, which is not an ensemble. Pass a "
                "forest, bagging, voting or stacking, a model with many outputs, or a "
                "list of two or more fitted models."
            )
        outputs = found
    check_two_members(len(outputs.names), "model")
    return outputs


def _ask_model_itself(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    if response == "auto":
        response = getattr(model, "combined_response_", "predict")
    outputs = model.member_outputs(X, y, response)
    if not isinstance(outputs, MemberOutputs):
        raise TypeError(
            f"{type(model).__name__}.member_outputs must return a "
            f"skdiversity.members.MemberOutputs, got {type(outputs).__name__}."
        )
    return outputs


def _name_after_steps(outputs: MemberOutputs, steps: list[Any]) -> None:
    """Columns of labels lose their names in an array; the steps still know them."""
    makers = [i for i, step in enumerate(steps) if hasattr(step, "member_outputs")]
    if makers and all(i in makers for i in range(makers[0], len(steps))):
        names = None
        for step in steps[makers[0] :]:
            names = step.get_feature_names_out(names)
        if names is not None and len(names) == len(outputs.names):
            outputs.names = list(names)


def _inverse(transformer: Any, values: Array) -> Array:
    columns = values.reshape(-1, getattr(transformer, "n_features_in_", 1))
    return np.asarray(transformer.inverse_transform(columns)).reshape(values.shape)


def _on_target_scale(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    inner = member_outputs(model.regressor_, X, None, response=response)
    inverse = partial(_inverse, model.transformer_)
    y_pred = inverse(inner.y_pred)
    outputs = MemberOutputs(read_y(y, len(y_pred)), y_pred, inner.names)
    if isinstance(inner._rule, SideBySide):
        return outputs._with_rule(SideBySide(y_pred), own=True)
    if inner._predict is not None:
        outputs._predict = partial(model.predict, X)
    return outputs._with_rule(Transformed(inner._rule, inverse), inner._rule_is_own)
