"""Diversity as a tie-break among the candidates of a search."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._utils.validation import Array

# The parameters that set an ensemble's size, for results without "n_members".
_SIZES = (
    "n_estimators", "n_members", "max_members", "estimators", "population_size",
    "n_clusters", "n_bits", "code", "code_size",
)  # fmt: skip


def _same_size_mask(best: int, results: Mapping[str, Any]) -> Array:
    """A mask of the candidates that have as many members as the `best` one."""
    if "mean_test_n_members" in results:
        sizes = np.rint(results["mean_test_n_members"])
        return sizes == sizes[best]
    settings = [
        repr([(k, v) for k, v in sorted(params.items()) if k.split("__")[-1] in _SIZES])
        for params in results["params"]
    ]
    return np.array([setting == settings[best] for setting in settings])


def _most_diverse(score: str, diversity: str, results: Mapping[str, Any]) -> int:
    keys = [k.removeprefix("mean_test_") for k in results if k.startswith("mean_test_")]
    for name, key in (("score", score), ("diversity", diversity)):
        if key not in keys:
            raise ValueError(
                f"{name} must be one of the scoring keys {keys}; got {key!r}."
            )
    scores = np.asarray(results[f"mean_test_{score}"], dtype=float)
    diversities = np.asarray(results[f"mean_test_{diversity}"], dtype=float)
    # A halving search compares its candidates within the last round only.
    rounds = np.asarray(results.get("iter", np.zeros(len(scores))))
    scores = np.where(rounds == rounds.max(), scores, np.nan)
    if np.isnan(scores).all():
        raise ValueError(f"{score!r} is NaN for every candidate; see the warnings.")
    best = int(np.nanargmax(scores))
    n_splits = sum(f"split{i}_test_{score}" in results for i in range(len(results)))
    # The stored deviation divides by n, so this is the usual s / sqrt(n).
    error = results[f"std_test_{score}"][best] / np.sqrt(max(n_splits - 1, 1))
    close = np.flatnonzero(
        (scores >= scores[best] - error) & _same_size_mask(best, results)
    )
    ranked = np.lexsort((-scores[close], -diversities[close]))
    return int(close[ranked[0]])


def refit_most_diverse(
    score: str, diversity: str
) -> Callable[[Mapping[str, Any]], int]:
    """Make a ``refit`` rule that uses diversity to break near ties in a search.

    The rule selects the most diverse of the candidates whose score is within one
    standard error of the best. Diversity is only a tie-break because, on its own, it
    favours members that guess at random. The rule promises no gain in accuracy.

    Most measures depend on the number of members, so only candidates with as many
    members as the best one are considered. That number is the scorer's ``n_members``.
    If the scorer does not report it, parameters such as ``n_estimators`` are compared
    instead.

    Read more in the :doc:`User Guide </guide/tuning>`.

    Parameters
    ----------
    score : str
        Key of the search's ``scoring`` that measures performance, such as "accuracy".
        Greater must be better.
    diversity : str
        Key of the search's ``scoring`` that measures diversity, such as "neg_I_E".
        Greater must be more diverse.

    Returns
    -------
    refit : callable
        Function to pass as ``refit`` to ``GridSearchCV`` or a similar search. With a
        callable ``refit``, a search has no ``best_score_`` or ``score``, so nested
        cross-validation must pass its own ``scoring``.

    See Also
    --------
    make_diversity_scorer : Make the scorer that reports both keys.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skdiversity import make_diversity_scorer
    >>> from skdiversity.model_selection import refit_most_diverse
    >>> X, y = load_wine(return_X_y=True)
    >>> search = GridSearchCV(
    ...     RandomForestClassifier(30, random_state=0),
    ...     {"max_features": [1, 13]},
    ...     scoring=make_diversity_scorer("I_E", scoring="accuracy"),
    ...     refit=refit_most_diverse("accuracy", "neg_I_E"))
    >>> search.fit(X, y).best_params_
    {'max_features': 1}
    """
    if not (isinstance(score, str) and isinstance(diversity, str)):
        raise TypeError("score and diversity must be two keys of scoring, as strings.")
    return partial(_most_diverse, score, diversity)
