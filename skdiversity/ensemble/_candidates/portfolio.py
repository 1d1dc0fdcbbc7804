"""Quick models of unlike kinds, to try as new members."""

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
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from ..._utils.fitting import MAX_SEED, seeded
from ..._utils.validation import check_choice
from .bounded import BoundedClassifier, BoundedRegressor
from .encoding import WIDE, RBFFeatures, TableEncoder, table_of


def _models(task: str, is_wide: bool) -> dict[str, Any]:
    network = {"hidden_layer_sizes": (64,), "solver": "lbfgs", "max_iter": 120}
    boosting = {
        "max_iter": 50,
        "learning_rate": 0.15,
        "max_leaf_nodes": 8,
        "min_samples_leaf": 10,
        "l2_regularization": 1.0,
        "early_stopping": False,
    }
    if task == "classification":
        # scikit-learn 1.10 replaces C with its inverse.
        has_alpha = "alpha" in LogisticRegression().get_params()
        weak_penalty = {"alpha": 1 / 30} if has_alpha else {"C": 30}
        return {
            "linear": LogisticRegression(max_iter=200),
            "kernel": LogisticRegression(max_iter=200, **weak_penalty),
            "neighbors": KNeighborsClassifier(10, weights="distance"),
            "mlp": MLPClassifier(alpha=1.0, **network),
            "naive_bayes": GaussianNB(var_smoothing=0.01),
            "extra_trees": ExtraTreesClassifier(60, min_samples_leaf=2),
            "boosting": HistGradientBoostingClassifier(**boosting),
        }
    return {
        # Choosing the penalty on a wide matrix is quadratic in the samples.
        "linear": Ridge() if is_wide else RidgeCV(np.logspace(-2, 3, 11)),
        "kernel": RidgeCV(np.logspace(-3, 1, 9)),
        "neighbors": KNeighborsRegressor(10, weights="distance"),
        "mlp": MLPRegressor(alpha=3.0, **network),
        "extra_trees": ExtraTreesRegressor(60, min_samples_leaf=2, max_features=1 / 3),
        "boosting": HistGradientBoostingRegressor(**boosting),
    }


def make_candidates(
    X: Any, task: str, *, random_state: Any = None
) -> dict[str, Pipeline]:
    """Quick models of unlike kinds, to try as new members of an ensemble.

    They are not tuned: one that helps shows which kind of model is worth tuning.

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
        Unfitted models, named ``"linear"``, ``"kernel"`` (RBF), ``"neighbors"``,
        ``"mlp"``, ``"extra_trees"``, ``"boosting"`` and, for a classification,
        ``"naive_bayes"``. All take ``sample_weight`` in their last step, ``"model"``.

    Notes
    -----
    No model is quadratic in the samples. The kernel has 500 landmarks, the neighbours
    are sought among at most 5,000 rows, and the others learn from at most 50,000. A
    column of text counts as a category, with a feature for each of up to 30 common
    values. A matrix of over 500 columns is reduced to 100 components for all models but
    the linear one.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdiversity.ensemble import make_candidates
    >>> X, y = load_wine(return_X_y=True)
    >>> candidates = make_candidates(X, "classification", random_state=0)
    >>> candidates["kernel"].fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """
    check_choice("task", task, ("classification", "regression"))
    is_wide = len(table_of(X).keys) > WIDE
    bounded = BoundedClassifier if task == "classification" else BoundedRegressor
    rng, candidates = check_random_state(random_state), {}
    for name, model in _models(task, is_wide).items():
        encoder = TableEncoder(
            squash=name in ("kernel", "neighbors", "mlp"), keep_wide=name == "linear"
        )
        steps: list[tuple[str, Any]] = [("encode", encoder)]
        if name == "kernel":
            steps.append(("rbf", RBFFeatures()))
        steps.append(
            ("model", bounded(model, 5_000 if name == "neighbors" else 50_000))
        )
        candidates[name] = Pipeline(steps)
        if random_state is not None:
            seeded(candidates[name], rng.randint(MAX_SEED))
    return candidates
