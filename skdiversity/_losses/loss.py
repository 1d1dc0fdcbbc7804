"""A scoring on some samples: a value to fit by, and an estimate to report."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.validation import Array
from .estimate import MIN_UNITS, Estimate
from .formulas import FORMULAS, ConfusionLoss
from .jackknife import jackknife
from .scorers import OutputsByMethod, responses_of_proba, score
from .scoring import Scoring, task_of_name
from .targets import Targets
from .ties import top_classes

# These weigh a sample alike whatever its class, so a rare class does not unsettle them.
_MEANS = "error", "log", "brier"


@dataclass(frozen=True)
class Loss(Targets):
    """The loss on a set of samples, where lower is better. A tie is an even guess."""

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

    def can_score(self, responses: OutputsByMethod) -> bool:
        needed = self.scoring.responses
        return not needed or any(name in responses for name in needed)

    def estimate(
        self, responses: OutputsByMethod, rows: Array | None = None
    ) -> Estimate:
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
    scoring: Scoring,
    responses: OutputsByMethod,
    y: Array,
    weight: Array | None,
    strict: bool,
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


def expected_task(scoring: Any) -> str | None:
    """Either "regression" or "classification", if the scoring tells; else None.

    A scorer of labels refuses fractions, or does not mind how far off they are.
    """
    if scoring is None or isinstance(scoring, str):
        return scoring and task_of_name(scoring)
    y = np.linspace(0.3, 0.7, 8)
    loss = Loss.of(Scoring.of(scoring, None), y)
    losses = np.array([loss.value(y * f) for f in (0.5, 0.75, 1, 1.2, 1.4)])
    if np.isinf(losses).all():
        return "classification"
    is_valley = losses[0] > losses[1] > losses[2] < losses[3] < losses[4]
    return "regression" if is_valley else None
