"""Models whose members are their outputs, each with a target of its own."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.neural_network import MLPClassifier

from .._arrays import as_array, encode
from .._validation import Array
from ._outputs import MemberOutputs, read_y
from ._rules import Decoding, Greatest, SideBySide


def check_dichotomies(n_classes: int, model: Any) -> None:
    """With two classes there is one output, and nothing to compare it with."""
    if n_classes < 3:
        raise ValueError(
            f"With two classes, {type(model).__name__} has a single dichotomy, and "
            "diversity needs two members or more. It has some from three classes up."
        )


def _two_class_outputs(p: Array, response: str) -> Array:
    return np.stack([1 - p, p], axis=2) if response == "predict_proba" else p


def coded_outputs(
    p: Array, y: Any, bits: Array, classes: Array, names: list[str], response: str
) -> MemberOutputs:
    """Outputs whose targets are the bits of each sample's codeword."""
    target, y_true = read_y(y, len(p), classes), None
    if target is not None:
        if target.ndim > 1:
            raise ValueError(
                f"y must hold one class for each sample, got {target.shape}."
            )
        index = encode(target, classes)
        # A class that training never saw has no codeword: every output errs on it.
        opposite = p <= (0 if response == "decision_function" else 0.5)
        known = (index < len(classes))[:, None]
        y_true = np.where(known, bits.take(index, axis=0, mode="clip"), opposite)
        y_true = y_true.astype(int)
    return MemberOutputs(
        y_true, _two_class_outputs(p, response), names, classes, target
    )


def _check_response(model: Any, response: str) -> None:
    if not hasattr(model, response):
        raise ValueError(
            f"{type(model).__name__} has no {response}. Use response='predict', or a "
            "measure on errors."
        )


def _ask(model: Any, X: Any, response: str) -> Array:
    """One two-class model's decision score, or its probability, or else 0 or 1."""
    _check_response(model, response)
    if response == "decision_function":
        return np.ravel(model.decision_function(X))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    return (model.predict(X) > 0).astype(float)


def _output_code(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    bits = model.code_book_ > 0
    p = np.column_stack([_ask(member, X, response) for member in model.estimators_])
    names = [f"bit_{i}" for i in range(p.shape[1])]
    outputs = coded_outputs(p, y, bits, model.classes_, names, response)
    on_scores = response == "decision_function"
    low = -1 if on_scores else 0
    rule = Decoding(-((p - 1) ** 2), -((p - low) ** 2), bits, model.classes_)
    outputs._predict = partial(model.predict, X)
    uses_scores = hasattr(model.estimator, "decision_function")
    return outputs._with_rule(rule, own=on_scores == uses_scores)


def _one_for_each_class(model: Any, X: Any, y: Any, response: str) -> MemberOutputs:
    classes = model.classes_
    check_dichotomies(len(classes), model)
    p = _all_outputs(model, X, response)
    bits, names = np.eye(len(classes), dtype=bool), [str(c) for c in classes]
    outputs = coded_outputs(p, y, bits, classes, names, response)
    on_scores = response == "decision_function"
    # Which of two tied classes wins differs between versions of scikit-learn.
    outputs._predict = partial(model.predict, X)
    own = on_scores == hasattr(model, "decision_function")
    return outputs._with_rule(Greatest(p, 0.0 if on_scores else 0.5, classes), own)


def _all_outputs(model: Any, X: Any, response: str) -> Array:
    """The two-class outputs as columns."""
    if isinstance(model, OneVsRestClassifier):
        return np.column_stack([_ask(m, X, response) for m in model.estimators_])
    _check_response(model, response)
    values = getattr(model, "predict_proba" if response == "predict" else response)(X)
    if isinstance(values, list):
        return np.column_stack([output[:, -1] for output in values])
    return np.asarray(values)


def _many_targets(
    model: Any, X: Any, y: Any, response: str, labels: Array
) -> MemberOutputs:
    target = read_y(y, len(labels))
    if target is not None and target.shape != labels.shape:
        raise ValueError(
            f"y must have shape {labels.shape}, a column for each output of the model; "
            f"got {target.shape}."
        )
    names = [str(c) for c in getattr(y, "columns", [])]
    names = names or [f"output_{i}" for i in range(labels.shape[1])]
    y_true, y_pred, classes = target, labels, None
    two_class = False
    if is_classifier(model):
        each = model.classes_
        if not isinstance(each, list):
            each = [np.array([0, 1])] * len(names)
        classes = np.unique(np.concatenate(each))
        two_class = max(map(len, each)) == 2
    if two_class:
        positive = np.array([own[-1] for own in each])
        if response == "predict" and not hasattr(model, "predict_proba"):
            p = (labels == positive).astype(float)
        else:
            p = _all_outputs(model, X, response)
        y_pred, y_true = _two_class_outputs(p, response), None
        if (target := read_y(target, len(labels), classes)) is not None:
            known = (target == positive) | (target == np.array([c[0] for c in each]))
            y_true = np.where(known, target == positive, labels != positive).astype(int)
    elif response != "predict":
        raise ValueError(
            f"response={response!r} needs outputs with two classes each. Use 'predict'."
        )
    outputs = MemberOutputs(y_true, y_pred, names, classes, target)
    return outputs._with_rule(SideBySide(labels), own=True)


def outputs_as_members(
    model: Any, X: Any, y: Any, response: str
) -> MemberOutputs | None:
    """Read a model with many outputs; None if it has just one."""
    response = "predict" if response == "auto" else response
    if isinstance(model, OutputCodeClassifier):
        check_dichotomies(len(model.classes_), model)
        return _output_code(model, X, y, response)
    if isinstance(model, OneVsRestClassifier) and not model.multilabel_:
        return _one_for_each_class(model, X, y, response)
    if not (is_classifier(model) or is_regressor(model)):
        return None
    labels = as_array(model.predict(X), "model.predict(X)")
    if labels.ndim == 2:
        return _many_targets(model, X, y, response, labels)
    if isinstance(model, MLPClassifier):
        return _one_for_each_class(model, X, y, response)
    return None
