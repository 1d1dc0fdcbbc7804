"""The formula of each usual score, as a loss: lower is better.

A formula gives a plain value, used to fit combiners, and an `Estimate` with each
sample's influence in closed form. The values equal scikit-learn's. They take one pass
over the data, while a jackknife of the scorer takes 21.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import encode
from .._utils.validation import Array
from .estimate import Estimate
from .scorers import OutputsByMethod
from .targets import Targets
from .ties import even_guess


class Formula:
    """A loss of the responses on the samples that `Targets` holds."""

    #: The response that it is computed from.
    response = "predict"

    def value(self, responses: OutputsByMethod, targets: Targets) -> float:
        return self.estimate(responses, targets).value

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        raise NotImplementedError


class MeanLoss(Formula):
    """The mean of a term for each sample."""

    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        raise NotImplementedError

    def value(self, responses: OutputsByMethod, targets: Targets) -> float:
        return float(targets.units.share @ self.terms(responses, targets))

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        return targets.units.unbounded(self.terms(responses, targets))


class SquaredError(MeanLoss):
    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        return np.subtract(responses["predict"], targets.y, dtype=float) ** 2


class AbsoluteError(MeanLoss):
    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        return np.abs(np.subtract(responses["predict"], targets.y, dtype=float))


class RootSquaredError(Formula):
    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        squared = SquaredError().estimate(responses, targets)
        root = np.sqrt(squared.value)
        return replace(
            squared, value=root, deviations=squared.deviations / (2 * root or 1)
        )


class UnexplainedVariance(Formula):
    """1 - R^2: the squared error over that of the mean."""

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        squared = SquaredError().estimate(responses, targets)
        spread = SquaredError().estimate(
            {"predict": targets.units.share @ targets.y}, targets
        )
        scale = spread.value or np.nan
        ratio = squared.value / scale
        deviations = (squared.deviations - ratio * spread.deviations) / scale
        return replace(squared, value=ratio, deviations=deviations)


class ErrorRate(MeanLoss):
    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        if "tied" in responses:
            return 1 - targets.of_true_class(even_guess(responses["tied"]))
        return (responses["predict"] != targets.y).astype(float)

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        return targets.units.rate(self.terms(responses, targets))


def eps_of(values: Array) -> float:
    """The threshold at which scikit-learn clips probabilities of this dtype."""
    return float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps)


class LogLoss(MeanLoss):
    response = "predict_proba"

    def __init__(self, clips: bool = True) -> None:
        self.clips = clips

    def _eps(self, proba: Array, targets: Targets) -> float:
        return max(targets.eps, eps_of(proba)) if self.clips else 0.0

    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        proba = responses["predict_proba"]
        eps = self._eps(proba, targets)
        return -np.log(
            np.clip(targets.of_true_class(proba).astype(float), eps, 1 - eps)
        )

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        proba = responses["predict_proba"]
        eps = self._eps(proba, targets)
        # A model that rules a class out may be wrong on the next sample, at great cost.
        risk = -np.log(eps) / max(targets.units.count, 1) * (proba.min() <= eps)
        mean = targets.units.mean(self.terms(responses, targets))
        return mean.within(0, np.inf, unseen=(0, risk))


class BrierScore(MeanLoss):
    """The Brier score, halved for two classes as in scikit-learn."""

    response = "predict_proba"

    def terms(self, responses: OutputsByMethod, targets: Targets) -> Array:
        proba = responses["predict_proba"].astype(float, copy=False)
        squares = (
            np.einsum("sk,sk->s", proba, proba) - 2 * targets.of_true_class(proba) + 1
        )
        return np.maximum(squares, 0) / (2 if targets.n_classes == 2 else 1)

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        mean = targets.units.mean(self.terms(responses, targets))
        top = 1 if targets.n_classes == 2 else 2
        return mean.within(0, top, unseen=(0, 0.5 / max(targets.units.count, 1)))


def _levels(scores: Array) -> Array:
    """The rank of each score among the distinct ones."""
    order = np.argsort(scores)
    level = np.empty(len(order), dtype=np.intp)
    level[order] = np.cumsum(np.r_[0, np.diff(scores[order]) != 0])
    return level


def average_precision(scores: Array, positive: Array) -> Callable[[Array], float]:
    """A function from row weights to the score, so that a jackknife sorts only once."""
    level = _levels(-scores.astype(float))

    def with_weights(weight: Array) -> float:
        hits, seen = np.bincount(level, weight * positive), np.bincount(level, weight)
        return float(hits @ _ratio(hits.cumsum(), seen.cumsum()) / (hits.sum() or 1))

    return with_weights


def _auc_loss(scores: Array, positive: Array, share: Array) -> tuple[float, Array]:
    """1 - AUC, and the influences of DeLong, DeLong and Clarke-Pearson (1988)."""
    level = _levels(scores)
    mass = [np.bincount(level, share * side) for side in (~positive, positive)]
    total = [m.sum() for m in mass]
    if not all(total):
        return np.nan, np.zeros(len(scores))
    below = [(np.cumsum(m) - m / 2) / t for m, t in zip(mass, total)]
    value = float(mass[0] @ below[1] / total[0])
    influence = np.where(
        positive,
        ((1 - below[0] - value) / total[1])[level],
        ((below[1] - value) / total[0])[level],
    )
    return value, influence


class RankLoss(Formula):
    """1 - AUC, either binary or averaged over one-vs-rest problems."""

    response = "predict_proba"

    def __init__(self, each_class: bool) -> None:
        self.each_class = each_class

    def _by_class(
        self, responses: OutputsByMethod, targets: Targets
    ) -> list[tuple[float, Array]]:
        if self.each_class:
            present = np.flatnonzero(targets.class_share[:-1]).tolist()
            columns = {k: responses["predict_proba"][:, k] for k in present}
        elif "decision_function" in responses:
            columns = {1: responses["decision_function"]}
        else:
            columns = {1: responses["predict_proba"][:, 1]}
        share = targets.units.share
        return [
            _auc_loss(scores, targets.codes == k, share)
            for k, scores in columns.items()
        ]

    def value(self, responses: OutputsByMethod, targets: Targets) -> float:
        return float(
            np.mean([value for value, _ in self._by_class(responses, targets)])
        )

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        values, influences = zip(*self._by_class(responses, targets))
        mean = targets.units.linear(np.mean(values), np.mean(influences, axis=0))
        # Near 0, the next sample of the rarest class may be the first to rank badly.
        risk = (
            0.25 / (len(values) * targets.rarest)
            - mean.deviations.max() * mean.rows_per_unit
        )
        return mean.within(0, 1, unseen=(0, max(float(risk), 0)))


class ConfusionLoss(Formula):
    """A loss computed from each class's share of hits, predictions and true labels.

    The three arrays have an extra last item for labels that are not among the classes.
    """

    def of_shares(self, hits: Array, predicted: Array, true: Array) -> float:
        raise NotImplementedError

    def gradient(self, hits: Array, predicted: Array, true: Array) -> list[Array]:
        raise NotImplementedError

    def unseen(self, by_hits: Array, targets: Targets) -> float:
        """How far one more sample could move the loss."""
        raise NotImplementedError

    def of_matrix(self, confusion: Array) -> float:
        """The loss of a confusion matrix that has a row for each true class."""
        shares = np.zeros((3, len(confusion) + 1))
        shares[:, :-1] = confusion.diagonal(), confusion.sum(0), confusion.sum(1)
        return self.of_shares(*shares / confusion.sum())

    def _shares(
        self, responses: OutputsByMethod, targets: Targets
    ) -> tuple[Any, Array, Array]:
        """Each row's prediction, its chance of being right, and the class shares.

        A prediction is a class code, or a row of probabilities if there are ties.
        """
        share, size = targets.units.share, targets.n_classes + 1
        if "tied" in responses:
            guess = even_guess(responses["tied"])
            hit, predicted = targets.of_true_class(guess), np.append(share @ guess, 0)
        else:
            assert targets.classes is not None
            guess = encode(responses["predict"], targets.classes)
            hit = (guess == targets.codes) & (guess < targets.n_classes)
            predicted = np.append(np.bincount(guess, share, size)[:-1], 0)
        hits = np.bincount(targets.codes, share * hit, size)
        return guess, hit, np.array([hits, predicted, targets.class_share])

    def value(self, responses: OutputsByMethod, targets: Targets) -> float:
        return self.of_shares(*self._shares(responses, targets)[2])

    def estimate(self, responses: OutputsByMethod, targets: Targets) -> Estimate:
        guess, hit, shares = self._shares(responses, targets)
        by_hits, by_predicted, by_true = self.gradient(*shares)
        influence = hit * by_hits[targets.codes] + by_true[targets.codes]
        influence += (
            by_predicted[guess] if guess.ndim == 1 else guess @ by_predicted[:-1]
        )
        step = self.unseen(by_hits, targets)
        mean = targets.units.linear(self.of_shares(*shares), influence)
        return mean.within(0, 1, unseen=(step, step))


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


class BalancedError(ConfusionLoss):
    def of_shares(self, hits: Array, predicted: Array, true: Array) -> float:
        return float(_ratio(true - hits, true).sum() / np.count_nonzero(true))

    def gradient(self, hits: Array, predicted: Array, true: Array) -> list[Array]:
        slope = _ratio(np.ones(len(true)), true * np.count_nonzero(true))
        return [-slope, 0 * slope, slope * _ratio(hits, true)]

    def unseen(self, by_hits: Array, targets: Targets) -> float:
        return 1 / (np.count_nonzero(by_hits) * targets.rarest)


class F1Loss(ConfusionLoss):
    """1 - the mean F1 of the `scored` classes that are true or predicted at all."""

    def __init__(self, scored: slice) -> None:
        self.scored = scored

    def _class_weights(self, predicted: Array, true: Array) -> Array:
        counted = np.zeros(len(true))
        counted[self.scored] = (predicted + true)[self.scored] > 0
        return counted / max(counted.sum(), 1)

    def of_shares(self, hits: Array, predicted: Array, true: Array) -> float:
        f1 = _ratio(2 * hits, predicted + true)
        return float(1 - self._class_weights(predicted, true) @ f1)

    def gradient(self, hits: Array, predicted: Array, true: Array) -> list[Array]:
        slope = _ratio(self._class_weights(predicted, true), predicted + true)
        by_total = slope * _ratio(2 * hits, predicted + true)
        return [-2 * slope, by_total, by_total]

    def unseen(self, by_hits: Array, targets: Targets) -> float:
        return float(-by_hits.min()) / 2 / targets.units.count


class WeightedF1Loss(F1Loss):
    """1 - weighted F1. Only for fitting: `gradient` treats the weights as fixed."""

    def _class_weights(self, predicted: Array, true: Array) -> Array:
        return true


class MatthewsLoss(ConfusionLoss):
    """1 - the Matthews correlation. Only for fitting: it has no `gradient`."""

    def of_shares(self, hits: Array, predicted: Array, true: Array) -> float:
        spreads = (1 - predicted @ predicted) * (1 - true @ true)
        return float(1 - (hits.sum() - predicted @ true) / max(spreads, 1e-16) ** 0.5)


FOR_NUMBERS: dict[str, Formula] = {
    "squared": SquaredError(),
    "absolute": AbsoluteError(),
}
FOR_CLASSES: dict[str, Formula] = {
    "log": LogLoss(),
    "error": ErrorRate(),
    "brier": BrierScore(),
    "balanced error": BalancedError(),
    "f1 of the first": F1Loss(slice(1)),
    "f1 of the last": F1Loss(slice(-2, -1)),
    "macro f1": F1Loss(slice(None)),
    "weighted f1": WeightedF1Loss(slice(None)),
    "matthews": MatthewsLoss(),
    "auc of each class": RankLoss(each_class=True),
}
FORMULAS = (FOR_NUMBERS | FOR_CLASSES) | {
    "root squared": RootSquaredError(),
    "unexplained variance": UnexplainedVariance(),
    "auc": RankLoss(each_class=False),
}
