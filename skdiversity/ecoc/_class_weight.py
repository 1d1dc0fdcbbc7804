"""Make an estimator's class_weight act on the classes, though it learns bits."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._utils.validation import Array, abbreviate

_BALANCED = "balanced", "balanced_subsample"


def last_step(estimator: Any) -> Any:
    """The step of any nested pipelines that predicts."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _converted(name: str, value: Any, convert: Callable[[Any], Any]) -> Any:
    """A parameter's value with each class_weight converted, also in a search's grid."""
    name = name.rpartition("__")[2]
    if name not in ("class_weight", "param_grid", "param_distributions"):
        return value
    if isinstance(value, list | tuple):
        return [_converted(name, item, convert) for item in value]
    if name == "class_weight":
        return convert(value)
    return {key: _converted(key, item, convert) for key, item in value.items()}


@dataclass
class ClassWeights:
    """The class weights of one column of a code."""

    classes: Array
    #: -1, 0 or +1 for each class.
    sides: Array
    #: The total sample weight of each class.
    counts: Array

    def _of_classes(self, class_weight: Any) -> Array:
        if isinstance(class_weight, dict):
            known = self.classes.tolist()
            unknown = [repr(label) for label in class_weight if label not in known]
            # As in scikit-learn, a spare label may be a class that a fold lacks.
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
        weight = self._of_classes(class_weight)
        return any(np.ptp(weight[self.sides == side]) for side in (-1, 1))

    def _of_bits(self, class_weight: Any) -> Any:
        if not self._needs_change(class_weight):
            return class_weight
        if self._varies_within_a_side(class_weight):
            warnings.warn(
                "class_weight is set inside another estimator or before the last step "
                "of a pipeline, where it can only weigh the two sides of a bit. Each "
                "side gets the mean weight of its samples. To weigh each class, pass "
                "sample_weight=compute_sample_weight(class_weight, y) to fit instead.",
                stacklevel=2,
            )
        weight, sides = self._of_classes(class_weight), (self.sides < 0, self.sides > 0)
        counts = np.maximum(self.counts, np.finfo(float).tiny)
        return {
            bit: float(np.average(weight[side], weights=counts[side]))
            for bit, side in enumerate(sides)
        }

    def move(self, model: Any) -> Array | None:
        """Rewrite the model's class weights in terms of bits, in place.

        Where the classes of one side differ in weight, the last step loses its
        class_weight, and each class's factor for the sample weights is returned.
        """
        last = last_step(model)
        class_weight, factors = last.get_params(deep=False).get("class_weight"), None
        if self._needs_change(class_weight) and self._varies_within_a_side(
            class_weight
        ):
            factors = self._of_classes(class_weight)
            last.set_params(class_weight=None)
        for name, value in model.get_params().items():
            if (new := _converted(name, value, self._of_bits)) is not value:
                model.set_params(**{name: new})
        return factors
