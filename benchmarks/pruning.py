"""Pruning beside a random subset of the same size, and the whole ensemble."""

import pickle
import warnings

import numpy as np
from _common import ALL_SETS, load, parser, show, timed
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import PrunedEnsembleClassifier, member_outputs

STRATEGIES = ("greedy", "reduced_error", "cluster")


def mixed_pool(seed):
    """Seven kinds of model; the cheap ones come in near copies, as after a search."""
    models = [
        *(LogisticRegression(C=C, max_iter=300) for C in (0.5, 0.7, 1, 1.4, 2)),
        *(GaussianNB(var_smoothing=s) for s in (1e-3, 2e-3, 5e-3, 1e-2)),
        *(LinearDiscriminantAnalysis("lsqr", s) for s in (0.01, 0.02, 0.05, 0.1)),
        *(KNeighborsClassifier(k) for k in (3, 5)),
        *(DecisionTreeClassifier(random_state=seed + i) for i in range(3)),
        ExtraTreesClassifier(30, random_state=seed),
        SVC(),
    ]
    return VotingClassifier([(f"m{i}", model) for i, model in enumerate(models)])


def forest(seed):
    return RandomForestClassifier(100, random_state=seed)


def errors_on_split(make, size, X, y, seed):
    """All see the same members, trained on 3/4 of the training part."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=seed
    )
    clean = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
    X, X_test = clean.transform(X), clean.transform(X_test)
    X, X_held, y, y_held = train_test_split(X, y, stratify=y, random_state=seed)
    whole = FrozenEstimator(make(seed).fit(X, y))
    errors = {}
    for strategy in STRATEGIES:
        pruned = PrunedEnsembleClassifier(whole, n_members=size, strategy=strategy)
        errors[strategy] = 1 - pruned.fit(X_held, y_held).score(X_test, y_test)
    outputs, rng = (
        member_outputs(whole, X_test, response="auto"),
        np.random.default_rng(seed),
    )
    subsets = [rng.choice(len(outputs.names), size, replace=False) for _ in range(20)]
    errors["random"] = np.mean([outputs.combine(s) != y_test for s in subsets])
    return errors | {"whole": np.mean(outputs.combine() != y_test)}


def table(make, size, folder):
    rows = []
    for name in ALL_SETS:
        X, y = load(name, folder)
        runs = Parallel(n_jobs=-1)(
            delayed(errors_on_split)(make, size, X, y, seed)
            for seed in range(2 if len(y) > 5000 else 10)
        )
        rows.append(
            {"data": name} | {k: np.mean([r[k] for r in runs]) for k in runs[0]}
        )
    return [
        *rows,
        {"data": "mean"} | {k: np.mean([r[k] for r in rows]) for k in runs[0]},
    ]


def cost():
    X, y = load("digits", None)
    for name, model in {
        "100 trees": forest(0),
        "pruned to 15": PrunedEnsembleClassifier(
            forest(0), n_members=15, random_state=0
        ),
    }.items():
        model.fit(X, y)
        seconds = timed(lambda model=model: model.predict(X))[0]
        yield {
            "model": name,
            "predict (s)": seconds,
            "pickle MB": len(pickle.dumps(model)) / 1e6,
        }


if __name__ == "__main__":
    folder = parser(__doc__, data=True).parse_args().data
    show("Test error: 15 of 100 trees", table(forest, 15, folder))
    show("Test error: 5 of a mixed pool of 20", table(mixed_pool, 5, folder))
    show("Cost on digits", list(cost()), 4)
