"""Any scikit-learn scorer, applied to stored predictions in place of a model."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from .._utils.validation import Array

RESPONSES = ("predict", "predict_proba", "decision_function")

#: What a model says about some samples, by the name of the method that says it.
#: Scores have a column for each class, except that a two-class margin is flat. The
#: key "tied", if there, has a mask of each row's top classes, and overrides "predict".
Responses = dict[str, Array]


class _ReadsX(TypeError):
    pass


class _Samples:
    """Stands for X, which stored predictions no longer have."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples

    def __len__(self) -> int:
        return self.n_samples

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _ReadsX(
            "scoring reads X, but it is applied to stored predictions. Use a name, or "
            "make_scorer on a function of y and the predictions; for a weight that "
            "comes from X, pass sample_weight."
        )

    __array__ = __getitem__ = __getattr__ = _refuse


class _Replay(BaseEstimator):
    """Has just the methods whose results it holds, and notes which were called."""

    def __init__(self, responses: Responses, classes: Array | None) -> None:
        self.responses, self.classes = responses, classes
        self.called_: list[str] = []
        if classes is not None:
            self.classes_ = classes
        for name in responses.keys() & RESPONSES:
            setattr(self, name, self._method(name))

    def _method(self, name: str) -> Callable[[Any], Array]:
        responses, called = self.responses, self.called_

        def method(X: Any) -> Array:
            called.append(name)
            return responses[name]

        method.__name__ = name
        return method


class _ReplayClassifier(ClassifierMixin, _Replay):
    pass


class _ReplayRegressor(RegressorMixin, _Replay):
    pass


def check_scoring(scoring: Any) -> Callable[..., float]:
    """The scorer for a name or a callable."""
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name, got {scoring!r}.")
    return get_scorer(scoring)


def _replay(responses: Responses, classes: Array | None) -> _Replay:
    kind = _ReplayRegressor if classes is None else _ReplayClassifier
    return kind(responses, classes)


def score(
    scorer: Callable[..., float],
    responses: Responses,
    classes: Array | None,
    y: Array,
    weight: Array | None = None,
) -> float:
    """What the scorer gives for a model with these responses; greater is better."""
    weights = {} if weight is None else {"sample_weight": weight}
    try:
        return float(
            scorer(_replay(responses, classes), _Samples(len(y)), y, **weights)
        )
    except TypeError as error:
        if isinstance(error, _ReadsX) or "sample_weight" not in str(error):
            raise
        raise TypeError(
            "sample_weight was given, but scoring does not take it. Use a score that "
            "does, or pass no weights."
        ) from error


def responses_of(scorer: Callable[..., float], classes: Array | None) -> list[str]:
    """The methods that a scorer can work from, the one that it prefers first."""
    if classes is None:
        y = np.arange(1.0, 5)
        offered = {"predict": y}
    else:
        classes = classes[:3]
        y, hot = np.tile(classes, 2), np.tile(np.eye(len(classes)), (2, 1))
        margins = hot[:, 1] - 0.5 if len(classes) == 2 else hot
        offered = dict(zip(RESPONSES, (y, hot, margins)))
    used: list[str] = []
    while offered:
        model = _replay(offered, classes)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                scorer(model, _Samples(len(y)), y)
            except _ReadsX:
                raise
            except Exception:  # on the real samples, the scorer speaks for itself
                pass
        if not model.called_:
            break
        used += dict.fromkeys(model.called_)
        offered = {k: v for k, v in offered.items() if k not in used}
    return used


def margins_of(proba: Array) -> Array:
    """Log probabilities; for two classes, the log odds of the second."""
    logs = np.log(np.maximum(proba, np.finfo(np.float64).tiny))
    return logs[:, 1] - logs[:, 0] if proba.shape[1] == 2 else logs


def responses_of_proba(
    proba: Array, classes: Array, wanted: Sequence[str]
) -> Responses:
    """What a model with these probabilities says, as far as a scorer needs it."""
    responses = {"predict_proba": proba}
    if "predict" in wanted or not wanted:
        responses["predict"] = classes[proba.argmax(axis=1)]
    if "predict_proba" not in wanted:
        responses["decision_function"] = margins_of(proba)
    return responses
