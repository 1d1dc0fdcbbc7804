"""Fit each candidate of a search on each fold, and keep its scores and its answers."""

import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, r2_score

from ..._data.predictions import Predictions
from ..._losses.scorers import Responses, score
from ..._utils.arrays import n_rows
from ..._utils.fitting import clone_model
from ..._utils.metadata import fit_weighted
from ..._utils.splitting import take_rows, take_samples
from ..._utils.validation import Array, warn
from ...members._ask_model import ask_model
from ...members._best_scores import BEST_FIRST
from ...members._join_folds import join_folds
from ...members._member import Member
from ...members._pool import Pool
from ...members._recording import record
from .search_scorers import Scores, apply_scorer


def with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted copy. A value may itself be an estimator, so it is copied too."""
    return clone_model("estimator", estimator).set_params(**clone(params, safe=False))


def fit_model(
    model: Any,
    X: Any,
    y: Any,
    weight: Array | None,
    groups: Any,
    params: dict[str, Any],
) -> tuple[Any, float]:
    """The fitted model, and the seconds that it took."""
    start = perf_counter()
    fit_weighted(model, X, y, weight, groups, params)
    return model, perf_counter() - start


def _on_rows(params: Mapping[str, Any], rows: Array, size: int) -> dict[str, Any]:
    """A fit parameter with an item for each sample is divided as X is."""

    def is_by_sample(value: Any) -> bool:
        is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ()))
        return bool(is_sized) and n_rows(value) == size

    return {k: take_rows(v, rows) if is_by_sample(v) else v for k, v in params.items()}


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
class FoldFitter:
    """What all fits of a search share, apart from the data."""

    estimator: Any
    scorers: Any
    classes: Array | None
    raises: bool
    scores_train: bool
    #: For one score by name, the methods that it reads, the one that it prefers first.
    responses: tuple[str, ...]

    def _attempt(self, fold: FoldFit, step: str, work: Any, *args: Any) -> Any:
        try:
            return work(*args)
        except Exception:
            if self.raises:
                raise
            fold.errors[step] = traceback.format_exc()
            return None

    def _scores(self, fold: FoldFit, *args: Any) -> Scores | None:
        if not isinstance(self.scorers, dict):
            return self._attempt(fold, "score", apply_scorer, self.scorers, *args)
        scores = {
            key: self._attempt(fold, "score", apply_scorer, scorer, *args)
            for key, scorer in self.scorers.items()
        }
        return {key: value for key, value in scores.items() if value is not None}

    def _record(self, member: Member, X: Any) -> Member:
        if self.classes is None:
            return record(member, X, ())
        answers = record(member, X, BEST_FIRST, classes=self.classes, first_only=True)
        if (
            hasattr(answers.model, "decision_function")
            and not np.isfinite(answers.model.decision_function(X)).all()
        ):
            raise ValueError(f"{member.name} gives infinite margins.")
        return answers

    def _reusable(self, member: Member, answers: Member | None) -> Responses | None:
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

    def fit(
        self,
        name: str,
        params: Mapping[str, Any],
        split: tuple[Array, Array],
        X: Any,
        y: Any,
        weight: Array | None,
        groups: Any,
        fit_params: Mapping[str, Any],
        checks_score: bool,
    ) -> FoldFit:
        model, fold = with_params(self.estimator, params), FoldFit()
        train, test = (
            (
                take_samples(model, X, rows, split[0]),
                take_rows(y, rows),
                take_rows(weight, rows),
            )
            for rows in split
        )
        options = take_rows(groups, split[0]), _on_rows(fit_params, split[0], n_rows(y))
        start = perf_counter()
        self._attempt(fold, "fit", fit_model, model, *train, *options)
        fold.fit_time = perf_counter() - start
        if fold.errors:
            return fold
        member = Member(name, model)
        fold.member = self._attempt(fold, "predict", self._record, member, test[0])
        if (responses := self._reusable(member, fold.member)) is None:
            fold.test_scores = self._scores(fold, model, *test)
        else:
            fold.test_scores = self._attempt(
                fold, "score", score, self.scorers, responses, self.classes, *test[1:]
            )
        fold.score_time = perf_counter() - start - fold.fit_time
        if self.scores_train:
            fold.train_scores = self._scores(fold, model, *train)
        if checks_score and not fold.errors and isinstance(fold.test_scores, float):
            usual = r2_score if self.classes is None else accuracy_score
            value = usual(test[1], model.predict(test[0]), sample_weight=test[2])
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


def report_errors(folds: Sequence[FoldFit], error_score: Any, is_fatal: bool) -> None:
    """Warn of each kind of failure once, or raise if the search cannot go on."""

    def failures(step: str) -> tuple[int, str]:
        counts = Counter(fold.errors[step] for fold in folds if step in fold.errors)
        details = (f"{n} with this error:\n{text}" for text, n in counts.most_common(5))
        return counts.total(), "\n".join(details)

    cure = "Pass error_score='raise' to stop at the first."
    count, details = failures("fit")
    if count == len(folds):
        raise SearchFailed(f"All the {count} fits failed. {cure}\n{details}")
    if is_fatal:
        raise SearchFailed(
            "Every candidate failed on some fold, so there is nothing to blend. "
            f"{cure}\n{details or failures('predict')[1]}"
        )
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
            f"candidates stay out of the blend. {cure}\n{details}"
        )


def join_answers(
    members: Sequence[Sequence[Member]], y: Array, tests: Sequence[Array], groups: Any
) -> Predictions:
    """One table from each fold's recorded members, with every tested row, in order."""
    folds = [
        ask_model(Pool.of(list(fold)), None, y[test], BEST_FIRST[:-1], "raise")
        for fold, test in zip(members, tests)
    ]
    return join_folds(folds, np.concatenate(tests), groups=groups).table
