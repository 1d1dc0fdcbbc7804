"""A score on given samples, as a value for fitting or an estimate for reports."""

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

# These losses weight all samples equally, so a rare class does not make them unstable.
_MEANS = "error", "log", "brier"


@dataclass(frozen=True)
class Loss(Targets):
    """The loss on a set of samples; lower is better. A tie counts as a random guess."""

    def value(self, prediction: Array, *, strict: bool = False) -> float:
        """A number that ranks predictions as the scoring does, for use in fitting.

        A prediction is a number for each sample, or a row of probabilities. If the
        scorer raises an error, the result is infinity; with `strict`, the error
        propagates.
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
        """The loss and its interval on a mask of `rows`, skipping NaN predictions."""
        if not self.can_score(responses):
            raise ValueError(
                "scoring asks for more than the model gives: it needs "
                f"{' or '.join(self.scoring.responses)}. Use a score that only needs "
                "predict, such as 'accuracy'."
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
        # With many classes, a single rare one has too little weight to make the loss
        # unstable.
        if loss.rarest * max(1, self.n_classes / 4) < MIN_UNITS - 1e-6:
            return replace(estimate, doubt=estimate.doubt or "rare class")
        return estimate


def confusion_loss(
    scoring: Scoring, confusion: Array, *, strict: bool = False
) -> float:
    """Like `Loss.value`, from a confusion matrix with a row for each true class."""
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
    """The negated score. If the scorer raises, infinity, unless `strict` is True."""
    # These predictions are only candidates, so the scorer's warnings are not shown.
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
    """The task that a scoring implies: "regression", "classification" or None.

    A callable is probed with fractional targets. A classification scorer rejects them,
    and a regression scorer gets worse as the error grows.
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
