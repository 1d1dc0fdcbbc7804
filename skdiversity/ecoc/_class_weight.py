"""Apply an estimator's class_weight to the original classes, not to the bits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import Pipeline

from .._utils.metadata import is_search
from .._utils.validation import Array, abbreviate
from ..members._libraries.quirks import favours_classes

_BALANCED = "balanced", "balanced_subsample"


def last_step(estimator: Any) -> Any:
    """The final estimator of a pipeline, which may be nested."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def inner_estimator(estimator: Any) -> Any:
    """The model inside any pipelines, searches and bagging, which pass weights on."""
    last = last_step(estimator)
    passes_on = is_search(last) or isinstance(last, BaggingClassifier)
    return (
        inner_estimator(last.estimator)
        if passes_on and last.estimator is not None
        else last
    )


def effective_class_weights(
    estimator: Any, classes: Array, counts: Array
) -> Array | None:
    """The weight that the estimator gives to each class.

    `counts` is the total sample weight of each class. Returns None if the estimator
    favours some classes in a way that is not a simple weight: by resampling, by priors,
    or by class weights anywhere but in its `inner_estimator`.
    """
    estimator = clone(estimator)
    learner, weights = inner_estimator(estimator), np.ones(len(classes))
    if (class_weight := learner.get_params().get("class_weight")) is not None:
        weights = ClassWeights(classes, weights, counts).per_class(class_weight)
        learner.set_params(class_weight=None)
    return None if favours_classes(estimator) else weights


def _convert_class_weights(name: str, value: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to each class_weight in a parameter, including a search grid."""
    name = name.rpartition("__")[2]
    if value is None or name not in (
        "class_weight",
        "param_grid",
        "param_distributions",
    ):
        return value
    if isinstance(value, list | tuple):
        return [_convert_class_weights(name, item, convert) for item in value]
    if name == "class_weight":
        return convert(value)
    return {
        key: _convert_class_weights(key, item, convert) for key, item in value.items()
    }


@dataclass
class ClassWeights:
    """The class weights of one column of a code."""

    classes: Array
    #: -1, 0 or +1 for each class.
    sides: Array
    #: The total sample weight of each class.
    counts: Array

    def per_class(self, class_weight: Any) -> Array:
        if isinstance(class_weight, dict):
            known = self.classes.tolist()
            unknown = [repr(label) for label in class_weight if label not in known]
            # As in scikit-learn, allow extra keys: a fold may lack one of the classes.
            if unknown and not all(label in class_weight for label in known):
                raise ValueError(
                    f"class_weight names {abbreviate(unknown)}, but the classes are "
                    f"{abbreviate(map(repr, known))}. Use the labels of y as its keys."
                )
            weight = np.array([class_weight.get(label, 1) for label in known], float)
            if not (np.isfinite(weight) & (weight >= 0)).all():
                raise ValueError(
                    f"class_weight must be finite and not negative, got {class_weight}."
                )
            return weight
        used = (self.sides != 0) & (self.counts > 0)
        return self.counts[used].mean() / np.where(used, self.counts, np.inf)

    def _needs_change(self, class_weight: Any) -> bool:
        if isinstance(class_weight, str):
            return class_weight in _BALANCED and int(np.count_nonzero(self.sides)) > 2
        return isinstance(class_weight, dict)

    def _varies_within_a_side(self, class_weight: Any) -> bool:
        weight = self.per_class(class_weight)
        return any(np.ptp(weight[self.sides == side]) for side in (-1, 1))

    def _per_side(self, class_weight: Any) -> Any:
        if not self._needs_change(class_weight):
            return class_weight
        if self._varies_within_a_side(class_weight):
            raise ValueError(
                "class_weight cannot be applied to the classes of y when it is set in "
                "a search's grid, before the last step of a pipeline, or inside an "
                "estimator other than a search or bagging: there it would weight the "
                "two sides of each bit instead. Remove it, and pass "
                "sample_weight=compute_sample_weight(class_weight, y) to fit; or use "
                'code="ovo", where each side is a single class.'
            )
        weight = self.per_class(class_weight)
        return {
            bit: float(weight[self.sides == side][0])
            for bit, side in enumerate((-1, 1))
        }

    def rewrite(self, model: Any) -> Array | None:
        """Rewrite the model's class weights as weights of the bits 0 and 1, in place.

        That is impossible if classes on the same side have different weights. Then
        class_weight is removed from the model, and the weight of each class is
        returned, to multiply the sample weights by. Otherwise returns None.
        """
        last = inner_estimator(model)
        class_weight, factors = last.get_params(deep=False).get("class_weight"), None
        if self._needs_change(class_weight) and self._varies_within_a_side(
            class_weight
        ):
            factors = self.per_class(class_weight)
            last.set_params(class_weight=None)
        for name, value in model.get_params().items():
            if (
                new := _convert_class_weights(name, value, self._per_side)
            ) is not value:
                model.set_params(**{name: new})
        return factors
