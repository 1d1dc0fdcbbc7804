"""A search's `scoring`: one scorer or several, and the one that the blend is for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer_names

from ..._losses.loss import Loss
from ..._losses.scorers import declines_weights, takes_weights
from ..._losses.scoring import Scoring
from ..._utils.validation import Array

Scores = float | dict[str, float]


def make_scorers(estimator: Any, scoring: Any) -> Any:
    """A scorer, or a dict of them by name."""
    if scoring is None or isinstance(scoring, str) or callable(scoring):
        return check_scoring(estimator, scoring)
    is_list = isinstance(scoring, list | tuple | set)
    if not (
        (is_list or isinstance(scoring, Mapping))
        and all(isinstance(key, str) for key in scoring)
        and 0 < len(scoring) == len(set(scoring))
    ):
        raise ValueError(
            "scoring must be a name, a callable, a list of distinct names or a dict of "
            f"scorers by name; got {scoring!r}."
        )
    return {k: check_scoring(estimator, k if is_list else scoring[k]) for k in scoring}


def check_refit(refit: Any, keys: Any) -> None:
    """Validate `refit`. `keys` has the names of several scores, or is None for one."""
    if not (isinstance(refit, bool | np.bool_ | str) or callable(refit)):
        raise ValueError(
            f"refit must be True, False, a score's name or a callable; got {refit!r}."
        )
    if keys is not None and refit and not callable(refit) and refit not in keys:
        raise ValueError(
            "With several scores, refit must name the one to blend for, among "
            f"{list(keys)}, or be False to keep only cv_results_ and oof_predictions_; "
            f"got {refit!r}."
        )


def by_name(scorers: Any) -> dict[str, Any]:
    """The result of `make_scorers` as a dict. One scorer is called "score"."""
    return scorers if isinstance(scorers, dict) else {"score": scorers}


def weight_params(scorer: Any, weight: Any) -> dict[str, Any]:
    """The keyword argument for any weights, if the scorer takes them."""
    is_weighted = weight is not None and takes_weights(scorer)
    return (
        {"sample_weight": weight}
        if is_weighted and not declines_weights(scorer)
        else {}
    )


def apply_scorer(scorer: Any, model: Any, X: Any, y: Any, params: Any) -> Scores:
    """One number, or a dict of them if that is what the scorer gives."""
    value = scorer(model, X, y, **params)
    if isinstance(value, Mapping):
        return {key: float(number) for key, number in value.items()}
    return float(value)


@dataclass
class OneOf:
    """One of the scores of a callable that gives a dict."""

    scorer: Callable[..., Any]
    key: str

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        params = weight_params(self.scorer, sample_weight)
        scores: Any = apply_scorer(self.scorer, model, X, y, params)
        return scores[self.key]


@dataclass
class Unweighted:
    """Wrap a scorer so that it accepts `sample_weight` and ignores it."""

    scorer: Callable[..., float]

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self.scorer(model, X, y)


def scoring_to_blend(
    scoring: Any, key: str | None, classes: Array | None, y: Array
) -> Any:
    """The `scoring`, or its item `key`, as a blender takes it.

    It is None for a scorer that needs more than predictions, such as X or the model.
    """
    if key is None:
        choices = [scoring]
    elif isinstance(scoring, Mapping):
        choices = [scoring[key]]
    elif callable(scoring):
        choices = [OneOf(scoring, key), *({key} & set(get_scorer_names()))]
    else:
        choices = [key]
    for choice in choices:
        if choice is None:
            return "r2" if classes is None else "accuracy"
        if isinstance(choice, str):
            scorer = Scoring.of(choice, classes).check().scorer
        elif not _scores_predictions(scorer := choice, classes, y):
            continue
        is_weighted = takes_weights(scorer) and not declines_weights(scorer)
        return choice if is_weighted else Unweighted(scorer)
    return None


def _scores_predictions(scorer: Any, classes: Array | None, y: Array) -> bool:
    try:
        loss = Loss.of(Scoring.of(scorer, classes).check(), y)
        if classes is None:
            guess = np.full(len(y), y.mean())
        else:
            guess = np.full((len(y), len(classes)), 1 / len(classes))
        loss.value(guess, strict=True)
    except Exception:
        return False
    return bool(loss.scoring.responses)
