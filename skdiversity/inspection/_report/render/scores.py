"""Losses as the scores that the user knows: an AUC of 0.92, not a loss of 0.08."""

from dataclasses import dataclass, replace

from ...._losses.estimate import Interval, as_numbers, interval
from ..findings.types import Findings, is_regression

_NAMES = {
    "roc_auc": "AUC",
    "r2": "R^2",
    "f1": "F1",
    "matthews_corrcoef": "Matthews correlation",
    "root_mean_squared_error": "RMSE",
    "mean_absolute_error": "MAE",
    "root_mean_squared_log_error": "RMSLE",
    "mean_absolute_percentage_error": "MAPE",
    "brier_score": "Brier score",
}
_AVERAGES = "macro", "micro", "weighted", "ovr", "ovo"


@dataclass(frozen=True)
class Score:
    """A score is ``offset + sign * loss``."""

    name: str
    offset: float = 0
    sign: int = 1

    @classmethod
    def of(cls, findings: Findings) -> "Score":
        key = findings["score_key"]
        if key is None:
            return cls(findings["loss"])
        if not key:  # the user's own scorer
            return cls("score", 0, -1)
        is_loss, words = key.startswith("neg_"), key.removeprefix("neg_").split("_")
        averages = [word for word in words if word in _AVERAGES]
        key = "_".join(word for word in words if word not in _AVERAGES)
        name = _NAMES.get(key, key.replace("_", " "))
        name += f" ({', '.join(averages)})" if averages else ""
        return cls(name) if is_loss else cls(name, 1, -1)

    @classmethod
    def of_members(cls, findings: Findings) -> "Score":
        """A member with a target of its own is not judged by `scoring`."""
        if findings["kind"] not in ("output code", "separate outputs"):
            return cls.of(findings)
        return cls("mean squared error" if is_regression(findings) else "error rate")

    def value(self, loss: float | None) -> float:
        return self.offset + self.sign * (loss or 0)

    def __call__(self, loss: Interval | None) -> Interval | None:
        if loss is None:
            return None
        value, *ends = self.offset + self.sign * as_numbers(loss)
        return interval(value, *ends[:: self.sign])

    def change(self, loss: Interval | None) -> Interval | None:
        """A change in the loss, as one in the score."""
        return replace(self, offset=0)(loss)

    @property
    def improve(self) -> str:
        return "lower" if self.sign > 0 else "raise"

    @property
    def improves(self) -> str:
        return f"{self.improve}s the {self.name}"
