"""A substitute for a fitted model whose predictions are already known."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, TargetTags, get_tags

from .._utils.validation import Array

RESPONSES = ("predict", "predict_proba", "decision_function")


class Replay:
    """Returns the stored `answers` of each method, whatever X is passed.

    Scorers, ensembles and `Member` treat it as a fitted model. If the real `model` is
    given, all other methods and attributes are delegated to it.
    """

    def __init__(
        self,
        answers: Mapping[str, Any],
        classes: Array | None = None,
        *,
        is_regressor: bool = False,
        model: Any = None,
    ) -> None:
        self._answers, self._is_regressor, self._model = answers, is_regressor, model
        #: The name and the result of each call so far.
        self.calls: list[tuple[str, Any]] = []
        if classes is not None:
            self.classes_ = classes

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_model" not in vars(self):  # as while unpickling
            raise AttributeError(name)
        is_stored = name in RESPONSES and name in self._answers
        if not is_stored and self._model is None:
            raise AttributeError(f"The model has no {name}.")
        attribute: Any = None if is_stored else getattr(self._model, name)
        if name not in RESPONSES:
            return attribute

        def method(*args: Any, **kwargs: Any) -> Any:
            answer = self._answers[name] if is_stored else attribute(*args, **kwargs)
            self.calls.append((name, answer if is_stored else copy(answer)))
            return answer

        method.__name__ = name
        return method

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        usual = r2_score if self._is_regressor else accuracy_score
        return usual(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        if self._model is not None:
            return get_tags(self._model)
        kind = "classifier" if hasattr(self, "classes_") else None
        return Tags("regressor" if self._is_regressor else kind, TargetTags(False))

    def __sklearn_is_fitted__(self) -> bool:
        return True
