"""What a search keeps of one candidate on one fold: its scores and its answers."""

import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, r2_score

from ..._data.probabilities import check_probabilities
from ..._data.samples import Samples, take_params
from ..._losses.scorers import OutputsByMethod, score
from ..._utils.fitting import clone_model
from ..._utils.validation import Array, warn
from ...members._fit_jobs import Fit, Fold
from ...members._libraries.pipelines import own_copy
from ...members._member import Member
from ...members._recorded_member import record
from ...members._table_to_blend import BEST_FIRST
from .scorers import Scores, apply_scorer, by_name


def with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted copy. A value may itself be an estimator, so it is copied too."""
    return clone_model("estimator", estimator).set_params(**clone(params, safe=False))


@dataclass
class FoldFit:
    """One candidate on one fold. A score that failed is absent, or None."""

    fit_time: float = 0.0
    score_time: float = 0.0
    test_scores: Scores | None = None
    train_scores: Scores | None = None
    #: Its recorded answers on the test rows.
    member: Member | None = None
    #: Whether the estimator's own score was found to be neither accuracy nor R^2.
    has_other_score: bool = False
    #: Tracebacks, by what failed: "fit", "score" or "predict".
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FoldReader:
    """Score a fitted candidate on a fold, and record its predictions."""

    scorers: Any
    #: The keyword arguments of each scorer, for all `n_samples` samples.
    score_params: Mapping[str, Mapping[str, Any]]
    n_samples: int
    classes: Array | None
    raises: bool
    scores_train: bool
    #: For a single named score, the methods that it can call, in order of preference.
    responses: tuple[str, ...]
    #: Whether the scorer is the estimator's own, which may not be the usual one.
    uses_own_score: bool

    @property
    def reads_only_predictions(self) -> bool:
        """Whether scoring needs only predictions, not the pipeline or the raw X."""
        is_routed = get_config()["enable_metadata_routing"]
        if self.scores_train or (is_routed and any(self.score_params.values())):
            return False
        scorers = by_name(self.scorers).values()
        return all(type(s).__module__.startswith("sklearn.") for s in scorers)

    def _attempt(self, fold: FoldFit, step: str, work: Any, *args: Any) -> Any:
        try:
            return work(*args)
        except Exception:
            if self.raises:
                raise
            fold.errors[step] = traceback.format_exc()
            return None

    def _params(self, key: str, rows: Array) -> dict[str, Any]:
        return take_params(self.score_params[key], rows, self.n_samples)

    def _scores(self, fold: FoldFit, model: Any, part: Samples, rows: Array) -> Any:
        scores = {
            key: self._attempt(
                fold,
                "score",
                apply_scorer,
                scorer,
                model,
                own_copy(part.X),
                part.y,
                self._params(key, rows),
            )
            for key, scorer in by_name(self.scorers).items()
        }
        if not isinstance(self.scorers, dict):
            return scores["score"]
        return {key: value for key, value in scores.items() if value is not None}

    def _record(self, member: Member, X: Any) -> Member:
        if self.classes is None:
            return record(member, X, ())
        answers = record(member, X, BEST_FIRST, classes=self.classes, first_only=True)
        if hasattr(answers.model, "predict_proba"):  # some objectives give raw margins
            proba = answers.model.predict_proba(X)[:, None]
            check_probabilities(proba, None, [member.name], "predict_proba")
        if (
            hasattr(answers.model, "decision_function")
            and not np.isfinite(answers.model.decision_function(X)).all()
        ):
            raise ValueError(
                f"The decision_function of {member.name} gives infinite margins or "
                "NaN, which cannot be blended."
            )
        return answers

    def _reusable(
        self, member: Member, answers: Member | None
    ) -> OutputsByMethod | None:
        """The recorded answers, if the scorer would ask the model for just those."""
        response = next((r for r in self.responses if hasattr(member.model, r)), None)
        if answers is None or response is None or not hasattr(answers.model, response):
            return None
        # Recorded labels follow from the scores, which have a column for every class.
        if self.classes is not None and (
            response == "predict"
            or member.classes is None
            or not np.array_equal(member.classes, self.classes)
            or (response == "decision_function" and len(self.classes) > 2)
        ):
            return None
        return {response: getattr(answers.model, response)(None)}

    def __call__(self, member: Member, split: Fold) -> FoldFit:
        model, fold, start = member.model, FoldFit(), perf_counter()
        test, (train_rows, test_rows) = split.test, split.rows
        weight = self._params(next(iter(self.score_params)), test_rows).get(
            "sample_weight"
        )
        try:
            fold.member = self._record(member, test.X)
        except Exception:  # it may still have a score, and be the best candidate
            fold.errors["predict"] = traceback.format_exc()
        if (responses := self._reusable(member, fold.member)) is None:
            fold.test_scores = self._scores(fold, model, test, test_rows)
        else:
            fold.test_scores = self._attempt(
                fold,
                "score",
                score,
                self.scorers,
                responses,
                self.classes,
                test.y,
                weight,
            )
        fold.score_time = perf_counter() - start + split.transform_seconds
        if self.scores_train:
            fold.train_scores = self._scores(fold, model, split.train, train_rows)
        checks_score = self.uses_own_score and split.number == 0
        if checks_score and not fold.errors and isinstance(fold.test_scores, float):
            usual = r2_score if self.classes is None else accuracy_score
            value = usual(test.y, model.predict(own_copy(test.X)), sample_weight=weight)
            fold.has_other_score = np.isfinite(value) and not isclose(
                value, fold.test_scores, rel_tol=1e-5, abs_tol=1e-6
            )
        return fold


class SearchFailed(ValueError, TypeError):
    """No candidate could be fitted, for reasons that may be of either type."""


def by_candidate(folds: Sequence[FoldFit], n_splits: int) -> list[list[Member]]:
    """The recorded answers of each candidate that gave them on every fold."""
    members: list[Any] = [fold.member for fold in folds]
    runs = (members[i : i + n_splits] for i in range(0, len(folds), n_splits))
    return [run for run in runs if all(member is not None for member in run)]


def report_errors(folds: Sequence[FoldFit], error_score: Any) -> None:
    """Warn of each kind of failure once, or raise if the search cannot go on."""

    def failures(step: str) -> tuple[int, str]:
        counts = Counter(fold.errors[step] for fold in folds if step in fold.errors)
        details = (f"{n} with this error:\n{text}" for text, n in counts.most_common(5))
        return counts.total(), "\n".join(details)

    cure = "Pass error_score='raise' to stop at the first error."
    count, details = failures("fit")
    if count == len(folds):
        raise SearchFailed(f"All the {count} fits failed. {cure}\n{details}")
    if count:
        warn(
            f"{count} fits failed out of a total of {len(folds)}. Their score is "
            f"{error_score}, and those candidates stay out of the blend. {cure}\n"
            f"{details}",
            FitFailedWarning,
        )
    count, details = failures("score")
    if count:
        warn(
            f"Scoring failed on {count} of {len(folds)} fits, whose score is "
            f"{error_score}. {cure}\n{details}"
        )
    count, details = failures("predict")
    if count:
        warn(
            f"{count} of {len(folds)} fits gave no usable predictions, so those "
            f"candidates stay out of the blend.\n{details}"
        )


def fold_fit(fit: Fit) -> FoldFit:
    """Convert a `Fit` to a `FoldFit`, with its fit time or its traceback."""
    if fit.error is not None:
        return FoldFit(errors={"fit": fit.error.traceback})
    return replace(fit.result, fit_time=fit.seconds)
