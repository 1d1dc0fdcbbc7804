"""The losses that split exactly into the members' loss minus their diversity.

Each has a scale on which its combiner is a plain mean (Wood et al., JMLR 24, 2023): the
outputs, the log-probabilities or the votes. A mean on that scale is a centroid.
"""

import numpy as np

from .._utils.logistic import softmax
from .._utils.validation import Array
from .formulas import ErrorRate, LogLoss, SquaredError
from .loss import Loss
from .scoring import Scoring
from .ties import top_classes


class Centroid:
    """A loss, and the scale on which its centroid is a mean."""

    rule: str
    response = "predict"

    def __init__(self, classes: Array | None = None) -> None:
        self.classes = classes

    def scaled(self, answers: Array) -> Array:
        """Transform answers to the scale on which the centroid is a mean."""
        raise NotImplementedError

    def terms(self, scaled: Array, loss: Loss) -> Array:
        """Each sample's loss, for one member or a centroid."""
        raise NotImplementedError

    def agrees(self, scaled: Array, answers: Array) -> bool:
        """Whether a centroid gives these answers."""
        raise NotImplementedError

    def loss_on(self, y: Array) -> Loss:
        return Loss.of(Scoring.of(None, self.classes), y)


class ArithmeticMean(Centroid):
    rule = "mean"

    def scaled(self, answers: Array) -> Array:
        return answers.astype(float)

    def terms(self, scaled: Array, loss: Loss) -> Array:
        return SquaredError().terms({"predict": scaled}, loss)

    def agrees(self, scaled: Array, answers: Array) -> bool:
        rounding = 100 * np.spacing(np.abs(answers).max())
        return np.allclose(scaled, answers, 0, 1e-4 * answers.std() + rounding)


class GeometricMean(Centroid):
    rule, response = "normalised geometric mean", "predict_proba"

    def __init__(self, classes: Array, eps: float | None) -> None:
        self.classes, self.eps = classes, eps

    def scaled(self, answers: Array) -> Array:
        if self.eps is None and not answers.all():
            raise ValueError(
                "A member gives a class a probability of 0, which has no logarithm. "
                "Use loss='zero_one', or pass eps to clip the probabilities. The "
                "results then depend on eps."
            )
        return np.log(np.maximum(answers, self.eps or 0, dtype=float))

    def terms(self, scaled: Array, loss: Loss) -> Array:
        proba = softmax(scaled, axis=1)
        return LogLoss(clips=False).terms({"predict_proba": proba}, loss)

    def agrees(self, scaled: Array, answers: Array) -> bool:
        ours, theirs = (
            softmax(logs, axis=1) for logs in (scaled, self.scaled(answers))
        )
        return np.allclose(ours, theirs, atol=1e-6)


class PluralityVote(Centroid):
    rule = "plurality vote"

    def scaled(self, answers: Array) -> Array:
        return (answers[..., None] == self.classes).astype(float)

    def terms(self, scaled: Array, loss: Loss) -> Array:
        return ErrorRate().terms({"tied": top_classes(scaled) & (scaled > 0)}, loss)

    def agrees(self, scaled: Array, answers: Array) -> bool:
        return bool((top_classes(scaled) * self.scaled(answers)).any(axis=1).all())
