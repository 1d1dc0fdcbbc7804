"""Find the ensemble inside a model, and ask its members."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._data.refusals import check_labels
from .._losses.replay import RESPONSES
from .._utils.arrays import distinct_labels, n_rows
from .._utils.splitting import take_rows
from .._utils.validation import Array, check_choice, check_flag
from ._combining_rules import ModelRule, Transformed, explains, flat
from ._libraries.booster_forests import is_forest
from ._libraries.ensembles import pool_of, refuse_gradient_boosting
from ._libraries.many_outputs import check_dichotomies, many_targets, outputs_as_members
from ._libraries.training_samples import check_training_repeats, out_of_bag
from ._libraries.wrappers import Inside, look_inside, predicts_in_a_known_way, transform
from ._member import ManyTargets
from ._outputs import (
    MemberOutputs,
    NotAnEnsemble,
    check_two_members,
    make_outputs,
    read_y,
    with_answers,
    with_prediction,
    with_rule,
)
from ._pool import Pool, own_pool

_CHECKED_ROWS = 32


def member_outputs(
    model: Any, X: Any, y: Any = None, *, response: str = "predict", oob: bool = False
) -> MemberOutputs:
    """Get the predictions of each member of a fitted ensemble.

    Ensembles store their members in different ways, and often train them on class
    indices or on subsets of the features. This function finds the members, gives each
    the input that it expects, and returns their predictions in your own labels, ready
    for the functions of :mod:`skdiversity.metrics`.

    Read more in the :doc:`User Guide </reference/models>`.

    Parameters
    ----------
    model : fitted ensemble, or list or dict of fitted models
        A forest, bagging, AdaBoost, voting or stacking model; a one-vs-rest,
        one-vs-one, output-code or multi-output model; an estimator of this package; or
        any object with a ``member_outputs(X, y, response)`` method. It can be nested at
        any depth in pipelines, searches, calibration and other wrappers. An ensemble
        that is an item of a list counts as one member.
    X : array-like of shape (n_samples, n_features)
        Samples, in any form that `model` accepts. Unless `oob` is True, use samples
        that it was not trained on.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        True targets. They are needed for measures on errors.
    response : str, default="predict"
        The method to call on each member: "predict", "predict_proba" or
        "decision_function". "auto" selects the one whose results the model itself
        combines.

        If each member has its own binary target, "predict" gives its probability, or 0
        or 1 if it has none. The value is always on the same side of 0.5 as that
        member's own ``predict``.
    oob : bool, default=False
        Whether to keep only out-of-bag predictions, by masking each member's
        predictions on the samples that it was trained on. `model` must be a forest or
        bagging, and `X` its training samples in their original order.

    Returns
    -------
    outputs : MemberOutputs
        The members' predictions. Pass its ``y_true`` and ``y_pred`` to a measure.

    See Also
    --------
    MemberTransformer : Fit several models and get their out-of-fold predictions.
    skdiversity.metrics.diversity_score : Measure the diversity of the predictions.
    skdiversity.inspection.diversity_report : Diagnose an ensemble in one call.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import member_outputs
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(10, random_state=0).fit(X[::2], y[::2])
    >>> outputs = member_outputs(forest, X[1::2], y[1::2])
    >>> outputs.y_pred.shape
    (75, 10)
    >>> outputs.names[:2]
    ['tree_0', 'tree_1']
    """
    check_choice("response", response, (*RESPONSES, "auto"))
    check_flag("oob", oob)
    outputs = ask_members(model, X, y, response, oob)
    check_enough_members(outputs, model)
    return outputs


def check_enough_members(outputs: MemberOutputs, model: Any) -> None:
    if outputs.kind == "output code" and outputs.classes is not None:
        check_dichotomies(len(outputs.classes), look_inside(model).model)
    check_two_members(len(outputs.names), "model")


def check_same_labels(outputs: MemberOutputs, is_list: bool = False) -> None:
    """Refuse a fitted classifier that was trained on other labels than those of y.

    Scorers skip this check, because one fold may lack the classes of another.
    """
    y, classes = outputs.target, outputs.classes
    is_labels = outputs.kind == "classifier" and outputs.table.task == "labels"
    if not is_labels or y is None or classes is None:
        return
    known = distinct_labels(outputs.table.y_pred) if is_list else classes
    if not np.isin(y, known).all():
        check_labels(outputs.table, y, ("model", "y"), takes_labels=False)


def is_estimator(model: Any) -> bool:
    return hasattr(model, "fit") and hasattr(model, "__sklearn_tags__")


def ask_members(
    model: Any, X: Any, y: Any, response: str, oob: bool = False
) -> MemberOutputs:
    """Like `member_outputs`, but without the check for at least two members."""
    inside = look_inside(model)
    if isinstance(inside.model, type):
        raise TypeError(f"model must be a fitted instance, got the class {model}.")
    if is_estimator(inside.model):
        check_is_fitted(inside.model)
    try:
        outputs = _ask_inside(inside, X, y, response, oob)
    except NotAnEnsemble:
        # A model that follows a step such as MemberTransformer combines that step's
        # members.
        makers = [i for i, step in enumerate(inside.steps) if own_pool(step)]
        if not (makers and hasattr(model, "predict")):
            raise
        *before, maker = inside.steps[: makers[-1] + 1]
        inside = Inside(maker, before, decides=True)
        outputs = _ask_inside(inside, X, y, response, oob)
    try:
        holds = oob or inside.decides or _rule_holds(outputs, model, X)
    except (TypeError, ValueError):
        # A hard vote of frozen members cannot predict, though its members can.
        stand_in = replace(outputs._model_rule, is_own=False, origin="table")
        return with_rule(outputs, stand_in)
    if inside.decides or not holds:
        return with_prediction(outputs, model.predict(X))
    return outputs


def _ask_inside(
    inside: Inside, X: Any, y: Any, response: str, oob: bool
) -> MemberOutputs:
    model, X = inside.model, transform(inside.steps, X)
    if isinstance(model, TransformedTargetRegressor):
        return _on_target_scale(inside, X, y, response, oob)
    asked = out_of_bag(inside, X, y) if oob else None
    if hasattr(model, "member_outputs"):
        return _ask_model_itself(inside, X, y, response)
    if (pool := pool_of(model)) is not None:
        if not pool.members:
            check_two_members(0, "model")
        try:
            outputs = pool.outputs(X, y, response, asked)
        except ManyTargets:
            if oob or not is_estimator(model):
                raise
            return many_targets(model, X, y, response)
        if pool.combines is None and is_estimator(model):
            return with_prediction(outputs, model.predict(X))
        return outputs
    refuse_gradient_boosting(model)
    if is_estimator(model) and (many := outputs_as_members(model, X, y, response)):
        return many
    what = "is not an ensemble"
    if hasattr(model, "estimators_"):
        what = "is not an ensemble of models that are known to predict y"
    raise NotAnEnsemble(
        f"model is a {type(model).__name__}, which {what}. Pass a forest, bagging, "
        "voting or stacking, a model with many outputs, or a list of two or more "
        "fitted models."
    )


def _rule_holds(outputs: MemberOutputs, model: Any, X: Any) -> bool:
    """Whether the rule assumed for the model reproduces its predictions."""
    rule, responses = outputs._model_rule.rule, outputs._model_rule.responses
    is_only_a_rule = isinstance(model, Pool) or not hasattr(model, "predict")
    if not outputs._model_rule.is_own or is_only_a_rule:
        return True
    if responses is not None:
        rows: Any = slice(None)
        prediction = responses["predict"]
    else:
        # A third-party subclass may differ on only a few samples, so all of them are
        # checked.
        parts = model, look_inside(model).model
        libraries = {type(part).__module__.partition(".")[0] for part in parts}
        rows = slice(None)
        if libraries <= {"sklearn", "skdiversity"} and hasattr(X, "shape"):
            rows = np.arange(0, n_rows(X), n_rows(X) // _CHECKED_ROWS + 1)
            X = take_rows(X, rows)
        prediction = flat(model.predict(X))
    total = rule.total(np.arange(len(outputs.names)))
    return explains(rule, total, prediction, rows)


def _ask_model_itself(inside: Inside, X: Any, y: Any, response: str) -> MemberOutputs:
    model = inside.model
    if response == "auto":
        response = getattr(model, "combined_response_", "predict")
    outputs = model.member_outputs(X, y, response)
    if not isinstance(outputs, MemberOutputs):
        raise TypeError(
            f"{type(model).__name__}.member_outputs must return a "
            f"skdiversity.members.MemberOutputs, got {type(outputs).__name__}."
        )
    if response == "decision_function" and outputs.y_pred.dtype.kind == "f":
        outputs = with_answers(outputs, replace(outputs._answers, task="margins"))
    if is_estimator(model) and inside.steps and get_tags(model).input_tags.categorical:
        return _named_after_steps(outputs, inside.steps)
    return outputs


def _named_after_steps(outputs: MemberOutputs, steps: list[Any]) -> MemberOutputs:
    """Restore the member names, which an array loses, from the preceding steps."""
    makers = [i for i, step in enumerate(steps) if hasattr(step, "member_outputs")]
    if makers and all(i in makers for i in range(makers[0], len(steps))):
        names = None
        for step in steps[makers[0] :]:
            names = step.get_feature_names_out(names)
        if names is not None and len(names) == len(outputs.names):
            return with_answers(outputs, replace(outputs._answers, names=list(names)))
    return outputs


def _inverse(transformer: Any, values: Array) -> Array:
    columns = values.reshape(-1, getattr(transformer, "n_features_in_", 1))
    return np.asarray(transformer.inverse_transform(columns)).reshape(values.shape)


def _on_target_scale(
    inside: Inside, X: Any, y: Any, response: str, oob: bool
) -> MemberOutputs:
    model, transformer = inside.model, inside.model.transformer_
    if getattr(transformer, "n_features_in_", 1) > 1 and not oob:
        return many_targets(model, X, y, response)
    if oob:
        check_training_repeats(inside)
    inner = ask_members(model.regressor_, X, None, response, oob)
    inverse, inner_rule = partial(_inverse, transformer), inner._model_rule
    y_pred = inverse(inner._answers.y_pred)
    target = read_y(y, len(y_pred))
    y_true = None if target is None else target.reshape(len(target), -1)
    answers = replace(inner._answers, y_true=y_true, y_pred=y_pred, task="regression")
    transformed = Transformed(inner_rule.rule, inverse, answers.answered)
    rule = ModelRule(transformed, inner_rule.is_own, inner_rule.origin)
    if inner.origin == "learned":
        rule = rule.learned(model.predict(X))
    return make_outputs(answers, None, rule)


def prunable_pool(model: Any) -> Pool:
    """The members of a fitted model; raise unless its rule applies to subsets."""
    inside = look_inside(model)
    refuse_gradient_boosting(inside.model)
    pool, kind = pool_of(inside.model), type(inside.model)
    if is_forest(inside.model):
        raise TypeError(
            f"The trees of {kind.__name__} cannot be stored separately, so pruning "
            "would save nothing. Lower n_estimators, or prune a RandomForestClassifier."
        )
    known = predicts_in_a_known_way(inside.model)
    if pool is None or pool.combines is None or inside.decides or not known:
        raise TypeError(
            "estimator must be a forest, bagging, AdaBoost, voting or a list, whose "
            "combining rule also applies to a subset of the members; got "
            f"{type(model if inside.decides else inside.model).__name__}. For stacking "
            "or BKS, prune the list of its members. Calibrate or set a threshold after "
            "pruning."
        )
    return replace(pool, steps=inside.steps + pool.steps)
