"""A fitted member of an ensemble, which predicts in the user's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils.arrays import check_same_family, encode, read_with_gaps
from .._utils.validation import Array
from ._combining_rules import both_sides
from ._libraries.pipelines import own_copy
from ._libraries.quirks import pairs_to_classes, scores_pairs

_ABOUT_GAPS = (
    "Make the member predict every sample. For a list of models, diversity_report also "
    'accepts missing="skip" or missing="wrong".'
)


def check_fitted(name: str, model: Any) -> None:
    """Refuse a member that cannot predict yet."""
    if not hasattr(model, "predict"):
        raise TypeError(
            f"Member {name!r} must be a fitted model with a predict method, got "
            f"{type(model).__name__}. For bare predictions use skdiversity.metrics or "
            "DiversityReport.from_predictions."
        )
    if hasattr(model, "fit") and hasattr(model, "__sklearn_tags__"):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise NotFittedError(
                f"Member {name!r} is not fitted; fit it first."
            ) from error


def check_fittable(name: str, estimator: Any) -> None:
    """Refuse what cannot be cloned and fitted."""
    # A stacking model's predict shows only on its class until it is fitted.
    has = [
        hasattr(estimator, method) or hasattr(type(estimator), method)
        for method in ("fit", "predict", "get_params")
    ]
    if isinstance(estimator, type) or not all(has):
        raise TypeError(
            f"{name} must be an estimator instance with fit and predict, got "
            f"{estimator!r}."
        )


class ManyTargets(ValueError):
    """A member predicts more than one target."""


def align(scores: Array, seen: Array, classes: Array, response: str) -> Array:
    """Reorder scores to a column per class. Classes not `seen` get the lowest score."""
    if np.array_equal(seen, classes):
        return scores
    if scores.ndim == 1 and len(classes) == 2:
        return scores if seen[-1] == classes[-1] else -scores
    scores = both_sides(scores)
    aligned = np.zeros((len(scores), len(classes)), scores.dtype)
    if response == "decision_function":
        aligned += scores.min(axis=1, keepdims=True) - 1
    aligned[:, encode(seen, classes)] = scores
    return aligned


@dataclass
class Member:
    """A fitted model, with the features it uses and the labels it predicts."""

    name: str
    model: Any
    columns: Array | None = None
    #: The label of each index, for a model that was trained on class indices.
    labels: Array | None = None
    #: Whether X arrives checked and as float32, as a forest hands it to its trees.
    is_forest_tree: bool = False
    #: Transformers applied to X first. Adjacent members may share the same list.
    steps: Sequence[Any] = ()

    @property
    def classes(self) -> Array | None:
        seen = getattr(self.model, "classes_", None)
        if seen is None or not len(seen):  # CatBoost's regressor has an empty one
            return None
        seen = np.asarray(seen)
        return seen if self.labels is None else self.labels[seen.astype(np.intp)]

    def _call(self, method: str, X: Any) -> Any:
        if not hasattr(self.model, method):
            raise ValueError(
                f"Member {self.name!r} has no {method}. Use response='predict', or a "
                "measure on labels."
            )
        if self.columns is not None:
            X = X[:, self.columns]
        if isinstance(self.model, Pipeline):  # other members get the same X
            X = own_copy(X)
        if self.is_forest_tree and isinstance(X, np.ndarray):
            return getattr(self.model, method)(X, check_input=False)
        try:
            return getattr(self.model, method)(X)
        except NotFittedError as error:
            raise NotFittedError(
                f"Member {self.name!r} is not fitted: {error}"
            ) from error

    def predict(self, X: Any, missing: str = "raise") -> Array:
        """The member's labels or numbers, masked where `missing` allows a gap."""
        if (
            self.is_forest_tree
            and (classes := self.classes) is not None
            and isinstance(X, np.ndarray)
        ):
            # A class for each leaf is far cheaper than one for each sample.
            leaf_labels = classes[self.model.tree_.value[:, 0].argmax(axis=1)]
            return leaf_labels[self.model.apply(X, check_input=False)]
        answers, _, gaps = read_with_gaps(
            self._call("predict", X),
            f"{self.name}.predict(X)",
            _ABOUT_GAPS if missing == "raise" else None,
        )
        if answers.shape[1:] not in ((), (1,)):
            raise ManyTargets(
                f"Member {self.name!r} must give one answer for each sample, but its "
                f"predictions have shape {answers.shape}. Measure one target at a time."
            )
        answers = answers.reshape(-1)
        if self.labels is not None:
            answers = self.labels[answers.astype(np.intp)]
        return answers if gaps is None else np.ma.masked_array(answers, gaps.ravel())

    def scores(
        self, X: Any, response: str, classes: Array, *, fill: bool = False
    ) -> Array:
        """Probabilities or decision scores, with columns in the order of `classes`.

        With `fill`, a class that the member never saw gets a placeholder decision
        score. Otherwise such a class is an error.
        """
        return self.in_order(self._call(response, X), response, classes, fill=fill)

    def in_order(
        self, scores: Any, response: str, classes: Array, *, fill: bool = False
    ) -> Array:
        """Check scores that this member gave, and order their columns as `classes`."""
        scores = np.asarray(scores)
        # The log loss clips probabilities at their own precision.
        if response != "predict_proba" or scores.dtype != np.float32:
            scores = scores.astype(np.float64, copy=False)
        if np.isnan(scores).any():
            raise ValueError(
                f"Member {self.name!r} gives NaN in {response}. Fix that member, or "
                "remove it from the ensemble."
            )
        seen = classes if (seen := self.classes) is None else seen
        shape, has_all = seen.shape, np.array_equal(seen, classes)
        if not has_all:
            check_same_family(seen, f"member {self.name!r}", classes, "the pool")
        if response == "decision_function":
            if len(seen) != len(classes) and not fill:
                raise ValueError(
                    f"Member {self.name!r} did not see every class, so its decision "
                    "scores cannot be aligned with those of the other members. Use "
                    "response='predict_proba'."
                )
            if len(seen) == 2:
                shape = ()
                if scores.shape[1:] in ((1,), (2,)):
                    scores = scores @ [-1.0, 1.0][-scores.shape[1] :]
            elif scores_pairs(self.model):
                scores = pairs_to_classes(scores, len(seen))
        known = has_all or encode(seen, classes).max() < len(classes)
        if scores.shape[1:] != shape or not known:
            raise ValueError(
                f"Member {self.name!r} gives {response} of shape {scores.shape}, which "
                f"does not match the {len(classes)} classes. Give it a classes_ "
                "attribute, or use response='predict'."
            )
        return align(scores, seen, classes, response)
