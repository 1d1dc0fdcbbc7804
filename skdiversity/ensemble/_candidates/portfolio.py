"""Models of unlike kinds that blend well."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_random_state

from ..._utils.fitting import MAX_SEED, seeded
from ..._utils.validation import check_choice
from .bounded import BoundedClassifier, BoundedRegressor
from .encoding import TableEncoder, is_wide_and_empty, table_of
from .features import ByRelevance, RBFFeatures, Splines

#: The most rows that a model learns from. The deep boosting takes all.
_MOST_ROWS = {"neighbors": 5_000, "kernel": 20_000, "deep_boosting": 10**9}


def _linear(classify: bool, C: float, is_wide: bool = False) -> Any:
    if not classify:
        # Choosing the penalty on a wide matrix is quadratic in the samples.
        return Ridge() if is_wide else RidgeCV(np.logspace(-3, 3, 13))
    # scikit-learn 1.10 replaces C with its inverse.
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(
        max_iter=200, **{"alpha": 1 / C} if has_alpha else {"C": C}
    )


def _steps(classify: bool, is_wide: bool) -> dict[str, list[Any]]:
    """Each candidate's steps, from the table to the model."""
    Boosting = (
        HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    )
    Trees = ExtraTreesClassifier if classify else ExtraTreesRegressor
    Neighbors = KNeighborsClassifier if classify else KNeighborsRegressor
    Network = MLPClassifier if classify else MLPRegressor
    boosting = partial(Boosting, min_samples_leaf=10, l2_regularization=1.0)
    stopping = partial(
        boosting, max_iter=1000, early_stopping=True, n_iter_no_change=15, max_bins=127
    )
    squashed = partial(TableEncoder, squash=True)
    trees = {"criterion": "entropy"} if classify else {"min_samples_leaf": 2}
    network = {"hidden_layer_sizes": (64,), "solver": "lbfgs", "max_iter": 120}
    steps = {
        "linear": [TableEncoder(keep_wide=True), _linear(classify, 1, is_wide)],
        "splines": [squashed(), Splines(), _linear(classify, 0.5)],
        "kernel": [squashed(), ByRelevance(), RBFFeatures(), _linear(classify, 30)],
        "neighbors": [squashed(), ByRelevance(), Neighbors(10, weights="distance")],
        "mlp": [squashed(), Network(alpha=1.0 if classify else 3.0, **network)],
        "extra_trees": [
            TableEncoder(most_levels=8),
            Trees(60, max_features=0.5, **trees),
        ],
        "boosting": [
            TableEncoder(),
            boosting(
                max_iter=50, learning_rate=0.15, max_leaf_nodes=8, early_stopping=False
            ),
        ],
        "deep_boosting": [
            TableEncoder(most_levels=4),
            stopping(learning_rate=0.07, max_leaf_nodes=24, max_features=0.35),
        ],
    }
    if classify:
        return steps | {"naive_bayes": [TableEncoder(), GaussianNB(var_smoothing=0.01)]}
    shallow = stopping(
        learning_rate=0.12, max_depth=4, max_features=0.3, min_samples_leaf=5
    )
    return steps | {"log_boosting": [TableEncoder(), shallow]}


def make_candidates(
    X: Any, task: str, *, random_state: Any = None
) -> dict[str, Pipeline]:
    """Strong models of unlike kinds, to blend or to try as new members.

    They are chosen for what they add to a blend, and need only scikit-learn.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        The samples. Columns may hold text, categories, dates and gaps. The models take
        X as it is, and learn its encoding in `fit`.
    task : {"classification", "regression"}
        What they are to predict.
    random_state : int, RandomState or None, default=None
        Seeds the models.

    Returns
    -------
    candidates : dict of str to Pipeline
        Unfitted models, named ``"linear"``, ``"splines"``, ``"kernel"`` (RBF),
        ``"neighbors"``, ``"mlp"``, ``"extra_trees"``, ``"boosting"`` and
        ``"deep_boosting"``. A classification also gets ``"naive_bayes"``, and a
        regression ``"log_boosting"``, which learns the logarithm of a positive y. All
        take ``sample_weight`` in their last step, ``"model"``.

    Notes
    -----
    No model is quadratic in the samples. The deep boosting learns from all rows, the
    kernel from at most 20,000, the neighbours from 5,000, and the others from 50,000.
    A column of text is a category: common values get a feature each, and where there
    are many, each value also gets its mean target. A date adds the day of the week, the
    day of the year and the hour. Of over 500 columns, the 500 most correlated with y
    are kept and the others become 100 components; the linear model keeps all columns of
    a matrix that is mostly 0.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdiversity import make_candidates
    >>> X, y = load_wine(return_X_y=True)
    >>> candidates = make_candidates(X, "classification", random_state=0)
    >>> candidates["kernel"].fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """
    check_choice("task", task, ("classification", "regression"))
    table, classify = table_of(X), task == "classification"
    is_wide = is_wide_and_empty(table)
    rng, candidates = check_random_state(random_state), {}
    for name, steps in _steps(classify, is_wide).items():
        arguments = make_pipeline(*steps), _MOST_ROWS.get(name, 50_000)
        model = (
            BoundedClassifier(*arguments)
            if classify
            else BoundedRegressor(*arguments, log=name == "log_boosting")
        )
        candidates[name] = Pipeline([("model", model)])
        if random_state is not None:
            seeded(candidates[name], rng.randint(MAX_SEED))
    return candidates
