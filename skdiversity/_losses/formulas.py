"""The usual losses, with each sample's influence on them in closed form.

They equal scikit-learn's scorers, at the cost of one pass where a jackknife takes 21.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._utils.validation import Array
from .estimate import Estimate, Units, effective_count
from .scorers import Responses


@dataclass
class Truth:
    """The targets of some samples."""

    y: Array
    #: Each target's position among the `classes`, or `n_classes` if it is none.
    codes: Array
    classes: Array | None
    units: Units
    #: Probabilities are clipped here, as scikit-learn clips those of the members' type.
    eps: float = 0.0

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @cached_property
    def class_share(self) -> Array:
        return np.bincount(self.codes, self.units.share, self.n_classes + 1)

    @cached_property
    def rarest(self) -> float:
        """The effective number of units in the rarest class that occurs."""
        units = self.units
        return min(
            effective_count(units.sums(units.share * (self.codes == k)))
            for k in np.flatnonzero(self.class_share)
        )

    def of_true_class(self, columns: Array) -> Array:
        """Each row's entry for its own class; 0 for a class without a column."""
        own = np.minimum(self.codes, self.n_classes - 1)
        return columns[np.arange(len(own)), own] * (self.codes < self.n_classes)


def _errors(said: Responses, truth: Truth) -> Array:
    if "tied" in said:
        return 1 - truth.of_true_class(said["tied"]) / said["tied"].sum(axis=1)
    return (said["predict"] != truth.y).astype(float)


def error_rate(said: Responses, truth: Truth) -> Estimate:
    return truth.units.rate(_errors(said, truth))


def balanced_error(said: Responses, truth: Truth) -> Estimate:
    wrong, share, codes = _errors(said, truth), truth.class_share, truth.codes
    n_present, share = np.count_nonzero(share), np.where(share > 0, share, 1)
    rates = np.bincount(codes, truth.units.share * wrong, len(share)) / share
    influence = (wrong - rates[codes]) / (share[codes] * n_present)
    step = 1 / (n_present * truth.rarest)
    found = truth.units.linear(rates.sum() / n_present, influence)
    return found.within(0, 1, unseen=(step, step))


def _f1_loss(said: Responses, truth: Truth, scored: slice) -> Estimate:
    """The mean over some classes, without those that are neither true nor said."""
    share, codes = truth.units.share, truth.codes
    guess = said.get("tied", said["predict"][:, None] == truth.classes)
    guess = np.pad(
        guess / np.maximum(guess.sum(axis=1, keepdims=True), 1), [(0, 0), (0, 1)]
    )
    hit, mass = guess[np.arange(len(codes)), codes], share @ guess + truth.class_share
    slope = np.zeros(len(mass))
    slope[scored] = mass[scored] > 0
    slope /= max(slope.sum(), 1) * np.where(mass > 0, mass, 1)
    hits = 2 * np.bincount(codes, share * hit, len(mass))
    cost = slope * hits / np.where(mass > 0, mass, 1)
    influence = guess @ cost + cost[codes] - 2 * hit * slope[codes]
    found = truth.units.linear(1 - slope @ hits, influence)
    step = float(slope.max()) / truth.units.count
    return found.within(0, 1, unseen=(step, step))


def eps_of(values: Array) -> float:
    return float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps)


def log_loss(said: Responses, truth: Truth) -> Estimate:
    proba = said["predict_proba"]
    eps = max(truth.eps, eps_of(proba))
    terms = -np.log(np.clip(truth.of_true_class(proba).astype(float), eps, 1 - eps))
    # Who rules a class out may be wrong on the next sample, at a great cost.
    risk = -np.log(eps) / max(truth.units.count, 1) * (proba.min() <= eps)
    return truth.units.mean(terms).within(0, np.inf, unseen=(0, risk))


def brier(said: Responses, truth: Truth) -> Estimate:
    proba = said["predict_proba"].astype(float, copy=False)
    terms = np.einsum("sk,sk->s", proba, proba) - 2 * truth.of_true_class(proba) + 1
    top = 1 if truth.n_classes == 2 else 2
    found = truth.units.mean(np.maximum(terms, 0) * top / 2)
    return found.within(0, top, unseen=(0, 0.5 / max(truth.units.count, 1)))


def _misranked(scores: Array, positive: Array, share: Array) -> tuple[float, Array]:
    """1 - AUC, and the influences of DeLong, DeLong and Clarke-Pearson (1988)."""
    order = np.argsort(scores)
    level = np.empty(len(order), dtype=np.intp)
    level[order] = np.cumsum(np.r_[0, np.diff(scores[order]) != 0])
    mass = [np.bincount(level, share * own) for own in (~positive, positive)]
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


def _rank_loss(columns: dict[int, Array], truth: Truth) -> Estimate:
    values, influences = zip(
        *(
            _misranked(s, truth.codes == k, truth.units.share)
            for k, s in columns.items()
        )
    )
    found = truth.units.linear(np.mean(values), np.mean(influences, axis=0))
    # Near 0, the next sample of the rarest class may well be the first to rank badly.
    risk = 0.25 / (len(columns) * truth.rarest) - found.deviations.max() * found.crowd
    return found.within(0, 1, unseen=(0, max(float(risk), 0)))


def two_class_auc(said: Responses, truth: Truth) -> Estimate:
    if "decision_function" in said:
        return _rank_loss({1: said["decision_function"]}, truth)
    return _rank_loss({1: said["predict_proba"][:, 1]}, truth)


def one_against_rest_auc(said: Responses, truth: Truth) -> Estimate:
    present = np.flatnonzero(truth.class_share[:-1]).tolist()
    return _rank_loss({k: said["predict_proba"][:, k] for k in present}, truth)


def _residuals(said: Responses, truth: Truth) -> Array:
    return np.subtract(said["predict"], truth.y, dtype=float)


def squared_error(said: Responses, truth: Truth) -> Estimate:
    return truth.units.unbounded(_residuals(said, truth) ** 2)


def absolute_error(said: Responses, truth: Truth) -> Estimate:
    return truth.units.unbounded(np.abs(_residuals(said, truth)))


def root_squared_error(said: Responses, truth: Truth) -> Estimate:
    squared = squared_error(said, truth)
    root = np.sqrt(squared.value)
    return replace(squared, value=root, deviations=squared.deviations / (2 * root or 1))


def unexplained_variance(said: Responses, truth: Truth) -> Estimate:
    squared = squared_error(said, truth)
    spread = truth.units.unbounded((truth.y - truth.units.share @ truth.y) ** 2)
    scale = spread.value or np.nan
    ratio = squared.value / scale
    deviations = (squared.deviations - ratio * spread.deviations) / scale
    return replace(squared, value=ratio, deviations=deviations)


Formula = Callable[[Responses, Truth], Estimate]

FOR_CLASSES: dict[str, Formula] = {
    "accuracy": error_rate,
    "balanced_accuracy": balanced_error,
    "neg_log_loss": log_loss,
    "neg_brier_score": brier,
    "roc_auc_ovr": one_against_rest_auc,
    "f1_macro": partial(_f1_loss, scored=slice(None)),
}
FOR_TWO_CLASSES = FOR_CLASSES | {"roc_auc": two_class_auc}
#: Where the second of two classes is 1, which scikit-learn takes for the positive one.
FOR_POSITIVES = FOR_TWO_CLASSES | {"f1": partial(_f1_loss, scored=slice(1, 2))}
FOR_NUMBERS: dict[str, Formula] = {
    "neg_mean_squared_error": squared_error,
    "neg_root_mean_squared_error": root_squared_error,
    "neg_mean_absolute_error": absolute_error,
    "r2": unexplained_variance,
}
