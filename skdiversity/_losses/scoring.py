"""Parse a `scoring` argument, and look up the formulas for a named score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._utils.validation import Array, abbreviate
from .scorers import check_scoring, responses_of

_PROBA, _RANKS = ("predict_proba",), ("decision_function", "predict_proba")


class _Named(NamedTuple):
    #: The formula used for fitting, which ranks predictions as this score does.
    fit_by: str | None = None
    #: The formula that equals this score and gives its interval. If None, a jackknife
    #: is used.
    exact: str | None = None
    responses: tuple[str, ...] = ("predict",)


# fmt: off
_REGRESSION = {
    "neg_mean_squared_error": _Named("squared", "squared"),
    "neg_root_mean_squared_error": _Named("squared", "root squared"),
    "r2": _Named("squared", "unexplained variance"),
    "neg_mean_absolute_error": _Named("absolute", "absolute"),
    "d2_absolute_error_score": _Named("absolute"),
    **dict.fromkeys([
        "explained_variance", "max_error", "neg_max_error", "neg_median_absolute_error",
        "neg_mean_absolute_percentage_error", "neg_mean_gamma_deviance",
        "neg_mean_poisson_deviance", "neg_mean_squared_log_error",
        "neg_root_mean_squared_log_error",
    ], _Named()),
}
#: Any other name is a score of labels without a formula.
_CLASSIFICATION = {
    "accuracy": _Named("error", "error"),
    **dict.fromkeys(
        ["f1_micro", "precision_micro", "recall_micro", "recall_weighted"],
        _Named("error"),
    ),
    "balanced_accuracy": _Named("balanced error", "balanced error"),
    "recall_macro": _Named("balanced error"),
    "f1": _Named("f1 of the last", "f1 of the last"),
    "f1_macro": _Named("macro f1", "macro f1"),
    "f1_weighted": _Named("weighted f1"),
    "matthews_corrcoef": _Named("matthews"),
    "neg_log_loss": _Named("log", "log", _PROBA),
    "d2_log_loss_score": _Named("log", None, _PROBA),
    "neg_brier_score": _Named("brier", "brier", _PROBA),
    "d2_brier_score": _Named("brier", None, _PROBA),
    "roc_auc": _Named("auc", "auc", _RANKS),
    "roc_auc_ovr": _Named("auc of each class", "auc of each class", _PROBA),
    **dict.fromkeys(
        ["roc_auc_ovo", "roc_auc_ovo_weighted", "roc_auc_ovr_weighted"],
        _Named("ranks", None, _PROBA),
    ),
    "average_precision": _Named("ranks", None, _RANKS),
    "top_k_accuracy": _Named("ranks", None, _RANKS),
}
#: scikit-learn takes the label 1 for their positive class.
_OF_POSITIVES = {"f1", "precision", "recall", "jaccard"}
_OF_TWO_CLASSES = _OF_POSITIVES | {
    "roc_auc", "positive_likelihood_ratio", "neg_negative_likelihood_ratio"
}
# fmt: on
_UNBOUNDED = {"positive_likelihood_ratio", "mutual_info_score"}


@dataclass(frozen=True)
class Scoring:
    """A scorer for some classes, or for a regression, and what is known of it."""

    #: What the user passed, or the default.
    argument: Any
    scorer: Callable[..., float]
    classes: Array | None
    #: The methods that it can work from, the one that it prefers first.
    responses: tuple[str, ...]
    #: Keys of `FORMULAS`, as in `_Named`. `fit_by` may also be "ranks", for another
    #: score of the order of probabilities.
    fit_by: str | None = None
    exact: str | None = None

    @classmethod
    def of(cls, scoring: Any, classes: Array | None) -> "Scoring":
        """Read a `scoring`. None is the accuracy, or the mean squared error."""
        if scoring is None:
            scoring = "neg_mean_squared_error" if classes is None else "accuracy"
        scorer = check_scoring(scoring)
        if not isinstance(scoring, str):
            return cls(scoring, scorer, classes, tuple(responses_of(scorer, classes)))
        table = _REGRESSION if classes is None else _CLASSIFICATION
        named = table.get(scoring, _Named())
        if scoring == "f1" and classes is not None and classes.tolist()[0] == 1:
            named = _Named("f1 of the first", "f1 of the first")
        return cls(scoring, scorer, classes, named.responses, named.fit_by, named.exact)

    @property
    def key(self) -> str:
        """scikit-learn's name; empty for a callable."""
        return self.argument if isinstance(self.argument, str) else ""

    @property
    def best_score(self) -> float:
        """The constant for which ``loss = best_score - score``."""
        return float(bool(self.key) and not self.key.startswith("neg_"))

    @property
    def least_loss(self) -> float:
        return 0 if self.key and self.key not in _UNBOUNDED else -np.inf

    @property
    def loss_name(self) -> str:
        if self.key == (
            "neg_mean_squared_error" if self.classes is None else "accuracy"
        ):
            return "mean squared error" if self.classes is None else "error rate"
        if self.best_score:
            return f"1 - {self.key}"
        return self.key.removeprefix("neg_") or "negated score"

    @property
    def is_on_scores(self) -> bool:
        """Whether it reads probabilities or margins."""
        return any(response != "predict" for response in self.responses)

    @property
    def shifts_decision(self) -> bool:
        """Whether the most probable class may not be the best one to answer."""
        return self.fit_by != "error" and self.responses == ("predict",)

    def check(self) -> "Scoring":
        """Refuse a scoring that does not suit the classes."""
        if self.classes is None:
            if not self.responses or (self.key and self.key not in _REGRESSION):
                raise ValueError(
                    f"scoring={self.argument!r} cannot score the predictions of a "
                    "regressor. Use a regression metric, such as 'r2'."
                )
            return self
        labels = self.classes.tolist()
        if self.key in _OF_TWO_CLASSES and len(labels) > 2:
            other = f"{self.key}_macro" if self.key in _OF_POSITIVES else "roc_auc_ovr"
            raise ValueError(
                f"scoring={self.key!r} is for two classes, but there are "
                f"{len(labels)}: {abbreviate(labels)}. Use a multiclass score, such as "
                f"{other!r}."
            )
        of_positives = self.key in {*_OF_POSITIVES, "average_precision"}
        if of_positives and len(labels) == 2 and 1 not in labels:
            method = f", response_method={_RANKS}" if self.is_on_scores else ""
            raise ValueError(
                f"scoring={self.key!r} takes the label 1 for the positive class, but "
                f"the classes are {labels}. Say which one is positive: "
                f"scoring=make_scorer({self.key}_score, "
                f"pos_label={labels[1]!r}{method}), with both from sklearn.metrics."
            )
        return self


def task_of_name(scoring: str) -> str:
    """The task of a named score: "regression" or "classification"."""
    return "regression" if scoring in _REGRESSION else "classification"
