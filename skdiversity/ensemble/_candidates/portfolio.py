"""A varied set of models that blend well."""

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

#: The maximum number of training rows of each model. Deep boosting uses all.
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
    """Show how the models of :func:`make_candidates` read each column of a table.

    Each column is read as a number, a date, free text or a category, or is ignored, as
    an id is. The kind is inferred from X alone; :ref:`columns` gives the rules. Use
    this function to check the result, and override any wrong kind with `columns`.

    Parameters
    ----------
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The samples, for example as returned by ``read_csv``.
    columns : dict, default=None
        Overrides the kinds of some columns, by name. A kind is "number", "date",
        "text", "category", "ignore", or the ``strptime`` format of a date, such as
        ``"%d/%m/%Y"``.

    Returns
    -------
    kinds : dict
        Maps each column's name, or its position if X has no names, to "number", "date",
        "text", "category" or "ignore".

    See Also
    --------
    make_candidates : Make models that read a table in this way.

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
    """Make nine strong models of different kinds, to blend or to try as new members.

    Models of different kinds tend to fail on different samples, which is what a blend
    gains from. These are chosen for what they add to a blend, and need only
    scikit-learn. They accept a table as returned by ``read_csv``, with dates, free
    text, units and missing values, so no encoder is needed.

    Read more in the :doc:`User Guide </guide/columns>`.

    Parameters
    ----------
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The samples. The kind of each column is decided here, once and without y, so
        that every fold reads it in the same way. :func:`describe_columns` shows the
        kinds.
    task : {"classification", "regression"}
        Whether to make classifiers or regressors.
    columns : dict, default=None
        Overrides the kinds of some columns, by name. A kind is "number", "date",
        "text", "category", "ignore", or the ``strptime`` format of a date, such as
        ``"%d/%m/%Y"``.
    random_state : int, RandomState instance or None, default=None
        Seeds the models. Pass an int for reproducible results.

    Returns
    -------
    candidates : dict of str to Pipeline
        Unfitted models, named "linear", "splines", "kernel" (RBF), "neighbors", "mlp",
        "extra_trees", "boosting" and "deep_boosting". The ninth is "naive_bayes" for
        classification, and "log_boosting" for regression, which models the logarithm of
        a positive y. Each pipeline has two steps: "columns", which a blend fits once
        for all candidates, and "model". Both accept ``sample_weight``.

    See Also
    --------
    describe_columns : Show how each column is read.
    BlendedClassifier : Fit and blend the classifiers.
    BlendedRegressor : Fit and blend the regressors.

    Notes
    -----
    No model takes time quadratic in the number of samples. "deep_boosting" is trained
    on all rows, "kernel" on at most 20,000, "neighbors" on at most 5,000, and the
    others on at most 50,000. With more than 500 columns, the 500 most correlated with y
    are kept and the others are reduced to 100 components; "linear" keeps all columns of
    a matrix that is mostly 0.

    If y is never negative, every prediction is positive, and "boosting" is fitted with
    the Poisson loss.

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
