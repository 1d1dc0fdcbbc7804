"""Any scikit-learn scorer, applied to stored predictions in place of a model."""

import warnings
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, NoReturn

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from .._utils.validation import Array
from .replay import RESPONSES, Replay

#: A model's outputs on some samples, keyed by the name of the method that gave them.
#: Scores have a column for each class, except that a binary margin is one-dimensional.
#: The optional key "tied" holds a mask of each row's top classes, and overrides
#: "predict".
OutputsByMethod = dict[str, Array]


class _ReadsX(TypeError):
    pass


class _Samples:
    """A placeholder for X, which raises an error if a scorer tries to read it."""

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


def check_scoring(scoring: Any) -> Callable[..., float]:
    """The scorer for a name or a callable."""
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name, got {scoring!r}.")
    return get_scorer(scoring)


def _replay(responses: OutputsByMethod, classes: Array | None) -> Replay:
    return Replay(responses, classes, is_regressor=classes is None)


def takes_weights(scorer: Any) -> bool:
    """Whether a scorer, or the function that it wraps, accepts ``sample_weight``."""
    if not type(scorer).__module__.startswith("sklearn."):
        parameters = signature(scorer).parameters.values()
        return any(
            p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters
        )
    # scikit-learn's scorers hide their function, so it is called with and without them.
    y = np.arange(2)
    model = Replay(dict(zip(RESPONSES, (y, np.eye(2), y - 0.5))), y)

    def is_refused(**weights: Array) -> bool:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                scorer(model, _Samples(2), y, **weights)
            except Exception as error:
                return isinstance(error, TypeError)
        return False

    return not is_refused(sample_weight=np.ones(2)) or is_refused()


def declines_weights(scorer: Any) -> bool:
    """Whether the scorer has ``set_score_request(sample_weight=False)``."""
    method = getattr(get_routing_for_object(scorer), "score", None)
    return getattr(method, "requests", {}).get("sample_weight") is False


def score(
    scorer: Callable[..., float],
    responses: OutputsByMethod,
    classes: Array | None,
    y: Array,
    weight: Array | None = None,
) -> float:
    """Apply the scorer to stored responses; greater is better."""
    weights = {} if weight is None else {"sample_weight": weight}
    try:
        return float(
            scorer(_replay(responses, classes), _Samples(len(y)), y, **weights)
        )
    except TypeError as error:
        if weight is None or takes_weights(scorer):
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
            except Exception:  # any real error is raised later, on the real samples
                pass
        if not model.calls:
            break
        used += dict.fromkeys(name for name, _ in model.calls)
        offered = {k: v for k, v in offered.items() if k not in used}
    return used


def margins_of(proba: Array) -> Array:
    """Log probabilities; for two classes, the log odds of the second."""
    logs = np.log(np.maximum(proba, np.finfo(np.float64).tiny))
    return logs[:, 1] - logs[:, 0] if proba.shape[1] == 2 else logs


def responses_of_proba(
    proba: Array, classes: Array, wanted: Sequence[str]
) -> OutputsByMethod:
    """Derive the `wanted` responses from class probabilities."""
    responses = {"predict_proba": proba}
    if "predict" in wanted or not wanted:
        responses["predict"] = classes[proba.argmax(axis=1)]
    if "predict_proba" not in wanted:
        responses["decision_function"] = margins_of(proba)
    return responses
