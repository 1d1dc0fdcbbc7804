"""The one place where targets, predictions and weights are read and checked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import (
    as_array,
    check_same_family,
    column_names,
    distinct_labels,
    family,
    row_blocks,
)
from .._validation import Array, check_weights, drop_weightless


@dataclass(frozen=True)
class Predictions:
    """Checked input. `y_true` has one column, or one for each member."""

    y_true: Array | None
    y_pred: Array
    weight: Array | None
    names: list[str]
    labels: Array | None = None

    def targets(self) -> Array:
        """`y_true`, for the measures that cannot do without it."""
        if self.y_true is None:
            raise ValueError("This measure is about errors, so y_true cannot be None.")
        return self.y_true

    def answers(self) -> Array:
        """One answer for each sample and member: a label or a number."""
        if self.y_pred.ndim == 2:
            return self.y_pred
        if self.labels is None:
            raise ValueError(
                "This measure takes y_pred of shape (n_samples, n_members), got "
                f"{self.y_pred.shape}. For probabilities pass labels=, the class of "
                "each column, and the most probable class is used."
            )
        return self.labels[self.y_pred.argmax(axis=2)]

    def numbers(self, purpose: str) -> Array:
        """`answers`, which have to be numbers for this `purpose`."""
        answers = self.answers()
        if family(answers) != "numbers":
            raise ValueError(
                f"{purpose} is for real outputs, but y_pred holds {family(answers)}. "
                "Leave it out for labels."
            )
        return answers

    def probabilities(self) -> Array:
        """`y_pred`, which has to hold a distribution for each sample and member."""
        proba = self.y_pred
        if proba.ndim != 3 or family(proba) != "numbers":
            raise ValueError(
                "y_pred must hold probabilities of shape (n_samples, n_members, "
                f"n_classes), got {family(proba)} of shape {proba.shape}. Use "
                "member_outputs(..., response='predict_proba')."
            )
        ones = np.ones(proba.shape[2])
        for rows in row_blocks(len(proba), proba[0].size):
            block = proba[rows].reshape(-1, len(ones))
            if block.min() < -1e-9 or np.abs(block @ ones - 1).max() > 1e-3:
                raise ValueError(
                    "y_pred must hold probabilities: not negative, and summing to 1 "
                    "over the last axis. Apply a softmax to scores."
                )
        return proba

    def with_labels(self) -> "Predictions":
        """The same, with the classes of probabilities inferred from `y_true`."""
        if self.labels is not None or self.y_pred.ndim == 2:
            return self
        seen, n_classes = distinct_labels(self.targets()), self.y_pred.shape[2]
        if len(seen) != n_classes:
            raise ValueError(
                f"y_pred has {n_classes} classes and y_true has {len(seen)}. Pass "
                "labels=, the class of each column of probabilities."
            )
        return replace(self, labels=seen)


def check_predictions(
    y_true: Any,
    y_pred: Any,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> Predictions:
    """Check the shapes and values. Rows of weight zero are left out."""
    pred = as_array(y_pred, "y_pred")
    true = None if y_true is None else as_array(y_true, "y_true")
    _check_shapes(true, pred)
    classes = None if labels is None else as_array(labels, "labels")
    if classes is not None and pred.ndim == 3:
        distinct = len(distinct_labels(classes))
        if classes.shape != pred.shape[2:] or distinct != len(classes):
            raise ValueError(
                f"labels must name each of the {pred.shape[2]} columns of "
                f"probabilities once; got {distinct} distinct in shape {classes.shape}."
            )
    if true is not None:
        true = true.reshape(len(true), -1)
        if pred.ndim == 2:
            check_same_family(true, "y_true", pred, "y_pred")
        elif classes is not None:
            check_same_family(true, "y_true", classes, "labels")
    weight = check_weights(sample_weight, len(pred))
    weight, true, pred = drop_weightless(weight, true, pred)
    return Predictions(true, pred, weight, column_names(y_pred, pred.shape[1]), classes)


def _check_shapes(true: Array | None, pred: Array) -> None:
    if pred.ndim not in (2, 3):
        raise ValueError(
            f"y_pred must have shape (n_samples, n_members), got {pred.shape}. "
            "Diversity needs two members or more: stack their predictions with "
            "np.column_stack."
        )
    if true is not None and len(true) != len(pred):
        cure = "Give both the same samples."
        if pred.shape[1] == len(true):
            swap = "y_pred.T" if pred.ndim == 2 else "y_pred.swapaxes(0, 1)"
            cure = f"It seems to have a row for each member: pass {swap}."
        raise ValueError(
            f"y_true has {len(true)} samples, so y_pred must have shape "
            f"({len(true)}, n_members); got {pred.shape}. {cure}"
        )
    if pred.shape[1] < 2:
        raise ValueError(
            f"Diversity needs two members or more, but y_pred has shape {pred.shape}. "
            "Give it a column for each member."
        )
    if true is not None and true.shape[1:] not in ((), (1,), pred.shape[1:2]):
        raise ValueError(
            f"y_true must have shape ({len(pred)},), or {pred.shape[:2]} where each "
            f"member has its own target; got {true.shape}."
        )
