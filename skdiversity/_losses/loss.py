"""A scoring on some samples: a value to fit by, and an estimate to report."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.arrays import encode
from .._utils.validation import Array
from .estimate import MIN_UNITS, Estimate, Units, effective_count
from .formulas import FORMULAS, ConfusionLoss
from .jackknife import jackknife
from .scorers import Responses, responses_of_proba, score
from .scoring import Scoring
from .ties import top_classes

N_FOLDS = 5
_N_BLOCKS = 4 * N_FOLDS
# These weigh a sample alike whatever its class, so a rare class does not unsettle them.
_MEANS = "error", "log", "brier"


@dataclass(frozen=True)
class Loss:
    """The loss on a set of samples, where lower is better. A tie is an even guess."""

    scoring: Scoring
    y: Array
    #: Each target's position among the classes, or `n_classes` if it is none of them.
    codes: Array
    units: Units
    #: Draws the folds, and any tie that a scorer cannot be told to share.
    seed: int = 0
    #: Probabilities are clipped here, if that is more than their own precision.
    eps: float = 0.0

    @classmethod
    def of(
        cls,
        scoring: Scoring,
        y: Array,
        weight: Array | None = None,
        groups: Array | None = None,
        *,
        seed: int = 0,
        eps: float = 0.0,
    ) -> "Loss":
        classes = scoring.classes
        codes = np.zeros(len(y), np.uint8) if classes is None else encode(y, classes)
        units = Units.of(len(y), weight, groups)
        return cls(scoring, y, codes.astype(np.intp), units, seed, eps)

    def on(self, rows: Array) -> "Loss":
        """The same loss on some of the rows. The repeats of a row are one unit."""
        if np.array_equal(rows, np.arange(len(self.y))):
            return self
        unit = rows if self.units.unit is None else self.units.unit[rows]
        units = replace(
            self.units.take(rows), unit=np.unique(unit, return_inverse=True)[1]
        )
        return replace(self, y=self.y[rows], codes=self.codes[rows], units=units)

    @property
    def classes(self) -> Array | None:
        return self.scoring.classes

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @cached_property
    def class_share(self) -> Array:
        """Each class's share of the weight, and last that of the other labels."""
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
        column = np.minimum(self.codes, self.n_classes - 1)
        return columns[np.arange(len(column)), column] * (self.codes < self.n_classes)

    def value(self, prediction: Array, *, strict: bool = False) -> float:
        """A number that orders predictions as the scoring does, to fit by.

        A prediction is a number for each sample, or a row of probabilities. What the
        scorer refuses is infinitely bad, or with `strict`, the scorer's own error.
        """
        formula = FORMULAS.get(self.scoring.fit_by or "")
        if self.classes is None:
            responses = {"predict": prediction}
        elif formula is None:
            responses = responses_of_proba(
                prediction, self.classes, self.scoring.responses
            )
        elif formula.response == "predict":
            responses = {"tied": top_classes(prediction)}
        else:
            responses = {"predict_proba": prediction}
        if formula is not None:
            value = formula.value(responses, self)
            return np.inf if np.isnan(value) else value
        share = self.units.share
        weight = share / share.mean() if np.ptp(share) else None
        return scorer_loss(self.scoring, responses, self.y, weight, strict)

    def can_score(self, responses: Responses) -> bool:
        needed = self.scoring.responses
        return not needed or any(name in responses for name in needed)

    def estimate(self, responses: Responses, rows: Array | None = None) -> Estimate:
        """The loss with its interval, on the `rows` of a mask. NaN is no prediction."""
        if not self.can_score(responses):
            raise ValueError(
                f"scoring asks for more than the model gives: it needs "
                f"{' or '.join(self.scoring.responses)}. Use a score on predict."
            )
        if self.classes is None and (gaps := np.isnan(responses["predict"])).any():
            rows = ~gaps if rows is None else rows & ~gaps
            responses = {"predict": np.where(gaps, self.y, responses["predict"])}
        loss = self if rows is None else replace(self, units=self.units.weighted(rows))
        if self.scoring.exact is None:
            estimate = jackknife(responses, self, loss.units)
        elif loss.units.count:
            estimate = FORMULAS[self.scoring.exact].estimate(responses, loss)
        else:
            return loss.units.mean(loss.units.share)
        if self.classes is None or self.scoring.exact in _MEANS or not loss.units.count:
            return estimate
        # Among many classes, one of them has too little weight to unsettle the loss.
        if loss.rarest * max(1, self.n_classes / 4) < MIN_UNITS - 1e-6:
            return replace(estimate, doubt=estimate.doubt or "rare class")
        return estimate

    @cached_property
    def _unit_block(self) -> Array:
        n_units = len(self.units.unit_share)
        return np.random.RandomState(self.seed).permutation(n_units) % _N_BLOCKS

    @cached_property
    def row_block(self) -> Array:
        """A random block for each row, which keeps units whole."""
        unit = self.units.unit
        return self._unit_block if unit is None else self._unit_block[unit]

    @property
    def row_fold(self) -> Array:
        """A random fold for each row, made of whole blocks."""
        return self.row_block % N_FOLDS

    def fold_of(self, estimate: Estimate) -> Array:
        """The same folds, for each of an estimate's units."""
        if self.scoring.exact is None:
            return np.arange(len(estimate.deviations)) % N_FOLDS
        return self._unit_block % N_FOLDS


def confusion_loss(
    scoring: Scoring, confusion: Array, *, strict: bool = False
) -> float:
    """`Loss.value` for a score of labels, from counts with a row for each truth."""
    formula, classes = FORMULAS.get(scoring.fit_by or ""), scoring.classes
    if isinstance(formula, ConfusionLoss):
        return formula.of_matrix(confusion)
    assert classes is not None
    # Repeated rows in place of weights, which a scorer may not take.
    counts = np.rint(confusion * max(1, 4000 / confusion.sum())).astype(int).ravel()
    true, predicted = np.divmod(np.repeat(np.arange(len(counts)), counts), len(classes))
    if scoring.responses == ("predict",):
        responses = {"predict": classes[predicted]}
        return scorer_loss(scoring, responses, classes[true], None, strict)
    one_hot = np.eye(len(classes))[predicted]
    return Loss.of(scoring, classes[true]).value(one_hot, strict=strict)


def scorer_loss(
    scoring: Scoring, responses: Responses, y: Array, weight: Array | None, strict: bool
) -> float:
    """The scorer's own value, negated. Unless `strict`, an error is infinitely bad."""
    # These predictions are only candidates, so the user need not hear its warnings.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            value = score(scoring.scorer, responses, scoring.classes, y, weight)
        except Exception:
            if strict:
                raise
            return np.inf
    return np.inf if np.isnan(value) else -value
