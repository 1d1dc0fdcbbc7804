"""Models of unlike kinds that blend well."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_random_state

from ..._data.columns.kinds import check_columns, kinds_of, table_of
from ..._utils.fitting import MAX_SEED, seeded
from ..._utils.validation import check_choice
from .bounded import BoundedClassifier, BoundedRegressor, NaiveBayes
from .encoded import ModelInput
from .encoding import ColumnEncoder
from .features import ByRelevance, RBFFeatures, Splines

#: The most rows that a model learns from. The deep boosting takes all.
_MAX_ROWS = {"neighbors": 5_000, "kernel": 20_000, "deep_boosting": 10**9}


def _linear(classify: bool, C: float) -> Any:
    if not classify:
        return RidgeCV(np.logspace(-3, 3, 13))
    # scikit-learn 1.10 replaces C with its inverse.
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(
        max_iter=200, **{"alpha": 1 / C} if has_alpha else {"C": C}
    )


def _steps(classify: bool) -> dict[str, list[Any]]:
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
    squashed = partial(ModelInput, squash=True)
    # With min_samples_leaf, a tree would stop where it draws only very rare columns.
    trees = {"criterion": "entropy"} if classify else {"min_samples_split": 5}
    network = {"hidden_layer_sizes": (64,), "solver": "lbfgs", "max_iter": 120}
    steps = {
        "linear": [ModelInput(keep_wide=True), _linear(classify, 1)],
        "splines": [squashed(), Splines(), _linear(classify, 0.5)],
        "kernel": [squashed(), ByRelevance(), RBFFeatures(), _linear(classify, 30)],
        "neighbors": [squashed(), ByRelevance(), Neighbors(10, weights="distance")],
        "mlp": [squashed(), Network(alpha=1.0 if classify else 3.0, **network)],
        "extra_trees": [
            ModelInput(most_levels=8),
            Trees(60, max_features=0.5, **trees),
        ],
        "boosting": [
            ModelInput(),
            boosting(
                max_iter=50, learning_rate=0.15, max_leaf_nodes=8, early_stopping=False
            ),
        ],
        "deep_boosting": [
            ModelInput(most_levels=4),
            stopping(learning_rate=0.07, max_leaf_nodes=24, max_features=0.35),
        ],
    }
    if classify:
        return steps | {"naive_bayes": [ModelInput(), NaiveBayes(var_smoothing=0.01)]}
    shallow = stopping(
        learning_rate=0.12, max_depth=4, max_features=0.3, min_samples_leaf=5
    )
    return steps | {"log_boosting": [ModelInput(), shallow]}


def describe_columns(
    X: Any, *, columns: Mapping[Any, str] | None = None
) -> dict[Any, str]:
    """Say how :func:`make_candidates` reads each column of a table.

    The kinds are decided from X alone. See :ref:`columns` for the rules.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        The samples, for example as ``read_csv`` gives them.
    columns : dict, default=None
        Kinds that override the default, as in :func:`make_candidates`.

    Returns
    -------
    kinds : dict
        For each column's name, or its position if X has no names, one of ``"number"``,
        ``"date"``, ``"text"``, ``"category"`` and ``"ignore"``.

    See Also
    --------
    make_candidates : Models that read a table in this way.

    Examples
    --------
    >>> from skdiversity import describe_columns
    >>> describe_columns({
    ...     "id": [1, 2, 3],
    ...     "when": ["2024-01-31", "2024-02-29", ""],
    ...     "price": ["$1,200", "$90", "?"],
    ...     "zip": ["02134", "10001", "02134"],
    ... })
    {'id': 'ignore', 'when': 'date', 'price': 'number', 'zip': 'category'}
    """
    table = table_of(X)
    check_columns(columns := {} if columns is None else columns, table)
    return {key: kind.name for key, kind in zip(table.keys, kinds_of(table, columns))}


def make_candidates(
    X: Any,
    task: str,
    *,
    columns: Mapping[Any, str] | None = None,
    random_state: Any = None,
) -> dict[str, Pipeline]:
    """Make strong models of different kinds, to blend or to try as new members.

    They are chosen for what they add to a blend, and need only scikit-learn. They take
    a table as ``read_csv`` gives it, with dates, free text, units and gaps.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        The samples. The kind of each column is decided here, once and without y, so
        that every fold reads it alike. :func:`describe_columns` shows the kinds.
    task : {"classification", "regression"}
        What the models are to predict.
    columns : dict, default=None
        Overrides the kinds of some columns, by name. A kind is ``"number"``,
        ``"date"``, ``"text"``, ``"category"``, ``"ignore"``, or the ``strptime`` format
        of a date, such as ``"%d/%m/%Y"``.
    random_state : int, RandomState instance or None, default=None
        Seeds the models.

    Returns
    -------
    candidates : dict of str to Pipeline
        Unfitted models, named ``"linear"``, ``"splines"``, ``"kernel"`` (RBF),
        ``"neighbors"``, ``"mlp"``, ``"extra_trees"``, ``"boosting"`` and
        ``"deep_boosting"``. A classification also gets ``"naive_bayes"``, and a
        regression ``"log_boosting"``, which learns the logarithm of a positive y. Each
        has the steps ``"columns"``, which a blend fits once for all, and ``"model"``.
        Both take ``sample_weight``.

    See Also
    --------
    describe_columns : Shows how each column is read.
    BlendedClassifier, BlendedRegressor : Fit the candidates and blend them.

    Notes
    -----
    No model is quadratic in the samples. The deep boosting learns from all rows, the
    kernel from at most 20,000, the neighbours from 5,000, and the others from 50,000.
    Of over 500 columns, the 500 most correlated with y are kept and the others become
    100 components; the linear model keeps all columns of a matrix that is mostly 0.

    Where y is never negative, every prediction is positive, and ``"boosting"`` is
    fitted with the Poisson loss.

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
    check_columns(columns := {} if columns is None else columns, table)
    repeats = Counter(table.keys)
    kinds = {
        key: kind
        for key, kind in zip(table.keys, kinds_of(table, columns))
        # The others need no decision, or have no name to keep one under.
        if key in columns or not (table.is_numeric_matrix or repeats[key] > 1)
    }
    rng, candidates = check_random_state(random_state), {}
    for name, steps in _steps(classify).items():
        arguments = make_pipeline(*steps), _MAX_ROWS.get(name, 50_000)
        model = (
            BoundedClassifier(*arguments)
            if classify
            else BoundedRegressor(
                *arguments, log=name == "log_boosting", poisson=name == "boosting"
            )
        )
        if random_state is not None:
            seeded(model, rng.randint(MAX_SEED))
        reader = ColumnEncoder(dict(kinds), task)
        candidates[name] = Pipeline([("columns", reader), ("model", model)])
    return candidates
