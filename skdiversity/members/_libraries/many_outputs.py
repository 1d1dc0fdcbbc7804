"""Models whose members are their outputs, each with a target of its own."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.multiclass import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)
from sklearn.neural_network import MLPClassifier
from sklearn.utils import check_array

from ..._data.predictions import Predictions
from ..._data.task import TASKS
from ..._utils.arrays import as_array, column_names, encode
from ..._utils.validation import Array
from .._combining_rules import Decoding, Greatest, ModelRule, Rule, SideBySide, flat
from .._outputs import (
    MemberOutputs,
    TooFewMembers,
    make_outputs,
    read_y,
    with_prediction,
)
from .quirks import classifies

#: An offset from 0.5 that survives rounding to single precision.
_NUDGE = 1e-6


def check_dichotomies(n_classes: int, model: Any) -> None:
    """Refuse two classes, which make one output and so nothing to compare."""
    if n_classes < 3:
        raise TooFewMembers(
            f"With two classes, {type(model).__name__} has a single dichotomy (one "
            "binary problem), and diversity needs two members or more. Use it with "
            "three or more classes."
        )


def on_predicted_side(p: Array, predicted: Array) -> Array:
    """Move outputs in [0, 1] just across 0.5 where they contradict `predicted`."""
    return np.where(predicted, np.clip(p, 0.5 + _NUDGE, 1), np.clip(p, 0, 0.5 - _NUDGE))


def _two_class_table(
    y_true: Array | None,
    p: Array,
    names: list[str],
    response: str,
    asked: Array | None = None,
) -> Predictions:
    y_pred = np.stack([1 - p, p], axis=2) if response == "predict_proba" else p
    task = TASKS.get(response, "bits")
    return Predictions(y_true, y_pred, None, names, None, task, asked, asked)


def coded_outputs(
    p: Array,
    y: Any,
    code: Array,
    classes: Array,
    names: list[str],
    response: str,
    rule: Rule,
    prediction: Any = None,
) -> MemberOutputs:
    """Outputs whose targets are the bits of each sample's codeword, of -1, 0 and 1.

    An output is masked where its bit is 0. The model's own `rule` does not see the
    mask, because that would reveal the true class. `prediction` shows how the model
    breaks ties.
    """
    target, y_true, asked = read_y(y, len(p), classes), None, None
    if target is not None:
        if target.ndim > 1:
            raise ValueError(
                f"y must hold one class for each sample, got {target.shape}."
            )
        index = encode(target, classes)
        # A class that training never saw has no codeword: every output errs on it.
        opposite = p <= (0 if response == "decision_function" else 0.5)
        known, bits = (index < len(classes))[:, None], code.take(index, 0, mode="clip")
        y_true = np.where(known, bits > 0, opposite).astype(int)
        if not code.all():
            asked = ~known | (bits != 0)
    responses = None if prediction is None else {"predict": flat(prediction)}
    return make_outputs(
        _two_class_table(y_true, p, names, response, asked),
        classes,
        ModelRule(rule, True, "fixed", responses),
        target=target,
        kind="output code",
    )


def _check_response(model: Any, response: str) -> None:
    if not hasattr(model, response):
        raise ValueError(
            f"{type(model).__name__} has no {response}. Use response='predict', or a "
            "measure on errors."
        )


def _predicted_bit(model: Any, X: Any) -> Array:
    """The bit that a binary model predicts. A regressor was trained on 0 and 1."""
    return np.ravel(model.predict(X)) > 0.5


def _ask(model: Any, X: Any, response: str) -> Array:
    """One two-class model's decision score, or its probability, or else 0 or 1."""
    _check_response(model, response)
    if response == "decision_function":
        return np.ravel(model.decision_function(X))
    if not hasattr(model, "predict_proba"):
        return _predicted_bit(model, X).astype(float)
    # scikit-learn's predictor for a constant column returns its bit, which may be -1.
    p = np.clip(model.predict_proba(X)[:, 1], 0, 1)
    return (
        on_predicted_side(p, _predicted_bit(model, X)) if response == "predict" else p
    )


def _best_score(model: Any, X: Any) -> Array:
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X))
    return model.predict_proba(X)[:, 1]


def _output_code(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    book, classes = model.code_book_, model.classes_
    p = np.column_stack([_ask(member, X, response) for member in model.estimators_])
    scores = np.column_stack([_best_score(member, X) for member in model.estimators_])
    code, low = np.where(book > 0, 1, -1), min(book.min(), 0)
    rule = Decoding(-((scores - 1.0) ** 2), -((scores - low) ** 2.0), code, classes)
    names = [f"bit_{i}" for i in range(p.shape[1])]
    return coded_outputs(p, y, code, classes, names, response, rule, model.predict(X))


def _one_for_each_pair(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    classes = model.classes_
    features = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    first, second = np.triu_indices(len(classes), 1)
    code = (np.eye(len(classes))[second] - np.eye(len(classes))[first]).T.astype(int)
    columns = model.pairwise_indices_ or [slice(None)] * len(first)
    each = [(m, features[:, used]) for m, used in zip(model.estimators_, columns)]
    p = np.column_stack([_ask(*pair, response) for pair in each])
    if response == "predict":
        votes = np.sign(p - 0.5)
    else:
        votes = np.column_stack([2.0 * _predicted_bit(*pair) - 1 for pair in each])
    rule = Decoding(votes, -votes, code, classes, "vote of the pairs")
    names = [f"{classes[i]} vs {classes[j]}" for i, j in zip(first, second)]
    return coded_outputs(p, y, code, classes, names, response, rule, model.predict(X))


def _one_for_each_class(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    classes = model.classes_
    p = _all_outputs(model, X, response)
    with_output = slice(len(classes) == 2, None)
    p = p[:, -len(classes[with_output]) :]
    code = 2 * np.eye(len(classes), dtype=int)[:, with_output] - 1
    names = [str(label) for label in classes[with_output]]
    rule = Greatest(p, 0.0 if response == "decision_function" else 0.5, classes)
    outputs = coded_outputs(p, y, code, classes, names, response, rule)
    # Every class needs its own output, so the model's rule does not apply to subsets.
    return with_prediction(outputs, model.predict(X))


def _all_outputs(model: Any, X: Any, response: str) -> Array:
    """The two-class outputs as columns."""
    if isinstance(model, OneVsRestClassifier):
        return np.column_stack([_ask(m, X, response) for m in model.estimators_])
    _check_response(model, response)
    values = getattr(model, "predict_proba" if response == "predict" else response)(X)
    if isinstance(values, list):
        return np.column_stack([output[:, -1] for output in values])
    return np.asarray(values)


def _classes_of_each(model: Any, n_outputs: int) -> list[Array]:
    each = getattr(model, "classes_", None)
    if not isinstance(each, list):
        return [np.array([0, 1])] * n_outputs
    if hasattr(model, "order_"):  # a chain lists them in chain order
        each = [each[i] for i in np.argsort(model.order_)]
    classes = np.unique(np.concatenate(each))
    return [classes] * n_outputs if len(classes) == 2 else each


def _label_scores(model: Any, X: Any, response: str, predicted: Array) -> Array:
    """The scores of a multilabel model whose predictions are `predicted`."""
    if isinstance(model, OneVsRestClassifier) or response == "decision_function":
        return _all_outputs(model, X, response)
    if response == "predict" and not hasattr(model, "predict_proba"):
        return predicted.astype(float)
    p = _all_outputs(model, X, response)
    # Stacking returns the first class's probability, and so does an output that saw
    # only that class. Such a column is lower where `predict` is positive, or always
    # contradicts it, and is flipped.
    on_yes, on_no = (
        np.ma.masked_array(p, m).mean(axis=0) for m in (~predicted, predicted)
    )
    against = ((p > 0.5) != predicted).all(axis=0) & (p != 0.5).any(axis=0)
    thresholds = hasattr(getattr(model, "estimator", None), "response_method")
    flipped = (on_yes < on_no).filled(against & (not thresholds))
    p = np.where(flipped, 1 - p, p)
    return on_predicted_side(p, predicted) if response == "predict" else p


def many_targets(
    model: Any, X: Any, y: Any, response: str, labels: Array | None = None
) -> MemberOutputs:
    """Read a multi-output model. `labels` is its prediction, if already known."""
    response = "predict" if response == "auto" else response
    labels = (
        as_array(model.predict(X), "model.predict(X)") if labels is None else labels
    )
    target = read_y(y, len(labels))
    if target is not None and target.reshape(len(target), -1).shape != labels.shape:
        raise ValueError(
            f"y must have shape {labels.shape}, a column for each output of the model; "
            f"got {target.shape}."
        )
    names = [f"output_{i}" for i in range(labels.shape[1])]
    names = column_names(y, len(names)) if hasattr(y, "columns") else names
    each = _classes_of_each(model, len(names)) if classifies(model) else []
    classes = np.unique(np.concatenate(each)) if each else None
    if classes is not None and max(map(len, each)) <= 2:
        negative, positive = (np.array([pair[i] for pair in each]) for i in (0, -1))
        p, y_true = _label_scores(model, X, response, labels == positive), None
        if (target := read_y(target, len(labels), classes)) is not None:
            known = (target == positive) | (target == negative)
            y_true = np.where(known, target == positive, labels != positive).astype(int)
        table = _two_class_table(y_true, p, names, response)
    elif response == "predict":
        task = "regression" if classes is None else "labels"
        table = Predictions(target, labels, None, names, None, task)
    else:
        raise ValueError(
            f"response={response!r} needs outputs with two classes each. Use 'predict'."
        )
    rule = ModelRule(SideBySide(labels), True, "fixed")
    return make_outputs(table, classes, rule, target=target)


def outputs_as_members(
    model: Any, X: Any, y: Any, response: str
) -> MemberOutputs | None:
    """Read a model with many outputs; None if it has just one."""
    response = "predict" if response == "auto" else response
    if isinstance(model, OutputCodeClassifier):
        return _output_code(model, X, y, response)
    if isinstance(model, OneVsOneClassifier):
        return _one_for_each_pair(model, X, y, response)
    if isinstance(model, OneVsRestClassifier) and not model.multilabel_:
        return _one_for_each_class(model, X, y, response)
    if not (classifies(model) or is_regressor(model)):
        return None
    labels = as_array(model.predict(X), "model.predict(X)")
    if labels.ndim == 2:
        return many_targets(model, X, y, response, labels)
    if isinstance(model, MLPClassifier):
        return _one_for_each_class(model, X, y, response)
    return None
