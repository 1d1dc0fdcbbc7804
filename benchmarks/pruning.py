"""The selection strategies beside the most accurate members, and what pruning saves."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _common import ALL_SETS, load, parser, peak_megabytes, show, timed
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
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

from skdiversity import DiversitySelector, PrunedEnsembleClassifier, member_outputs

STRATEGIES = ("greedy", "reduced_error", "cluster")


def vote_error(answers, y):
    """In percent. NaN casts no vote, and a tie is an even guess."""
    votes = np.stack([(answers == c).sum(axis=1) for c in range(y.max() + 1)], axis=1)
    top = votes == votes.max(axis=1, keepdims=True)
    return 100 * (1 - np.mean(top[np.arange(len(y)), y] / top.sum(axis=1)))


def errors_of_choices(size, answers, y, test, y_test, missing="raise"):
    """Each way of choosing on one table, scored on another."""
    chosen = {
        strategy: DiversitySelector(size, strategy=strategy, missing=missing)
        .fit(answers, y)
        .selected_
        for strategy in STRATEGIES
    }
    asked = ~np.isnan(answers) if missing == "skip" else np.ones(answers.shape)
    accuracy = (answers == y[:, None]).sum(axis=0) / np.maximum(asked.sum(axis=0), 1)
    ranked = np.lexsort((-accuracy, asked.sum(axis=0) < 20))
    if size == "auto":
        sizes = range(3, min(len(ranked), 100) + 1)
        size = min(sizes, key=lambda n: vote_error(answers[:, ranked[:n]], y))
    chosen["most accurate"] = ranked[:size]
    errors = {name: vote_error(test[:, kept], y_test) for name, kept in chosen.items()}
    rng = np.random.default_rng(0)
    subsets = [rng.choice(len(ranked), size, replace=False) for _ in range(10)]
    errors["random"] = np.mean([vote_error(test[:, s], y_test) for s in subsets])
    return errors | {"all": vote_error(test, y_test)}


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


def fitted_split(make, X, y, seed):
    """Members train on 3/4 of the training part, and are chosen on the rest."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=seed
    )
    clean = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
    X, X_test = clean.transform(X), clean.transform(X_test)
    X, X_held, y, y_held = train_test_split(X, y, stratify=y, random_state=seed)
    whole = make(seed).fit(X, y)
    held, test = (member_outputs(whole, part).y_pred for part in (X_held, X_test))
    return held, y_held, test, y_test


def fitted_tables(make, folder):
    for name in ALL_SETS:
        X, y = load(name, folder)
        y = np.unique(y, return_inverse=True)[1]
        seeds = range(2 if len(y) > 5000 else 20)
        jobs = (delayed(fitted_split)(make, X, y, seed) for seed in seeds)
        yield name, Parallel(n_jobs=-1)(jobs)


def pool_tables(folder, n_rows=None):
    """Chosen on the out-of-fold labels, or on 10 draws of `n_rows` of them."""
    for path in sorted(folder.glob("*.npz")):
        pool = np.load(path)
        if pool["oof"].ndim == 3:
            labels, y = pool["oof"].argmax(axis=2), pool["y"]
            test = pool["test"].argmax(axis=2), pool["y_test"]
            rng = np.random.default_rng(1)
            draws = [rng.permutation(len(y))[:n_rows] for _ in range(10)]
            draws = draws if n_rows else draws[:1]
            yield path.stem, [(labels[rows], y[rows], *test) for rows in draws]


def panel_tables(folder, missing):
    """Chosen on a random half of the items, 20 times.

    "wrong" gives the tables where all were asked everything, and "skip" the others.
    """
    for path in sorted(folder.glob("*.csv")):
        long = pd.read_csv(path, dtype=str)
        wide = long.pivot(index="item", columns="member", values="answer")
        truth = long.groupby("item")["truth"].first()[wide.index]
        y, classes = pd.factorize(truth)
        codes = dict(zip(classes, range(len(classes))))
        answers = wide.map(lambda a, c=codes: c.get(a, len(c)), na_action="ignore")
        answers = answers.to_numpy(dtype=float)
        if (len(long) == wide.size) != (missing == "wrong"):
            continue
        rng = np.random.default_rng(1)
        halves = [np.array_split(rng.permutation(len(y)), 2) for _ in range(20)]
        yield (
            path.stem,
            [(answers[a], y[a], answers[b], y[b], missing) for a, b in halves],
        )


def compare(title, tables, sizes):
    rows = [
        {"members": size, "data": name}
        | dict(pd.DataFrame([errors_of_choices(size, *s) for s in splits]).mean())
        for name, splits in tables
        for size in sizes
    ]
    each = pd.DataFrame(rows)
    means = each.groupby("members", sort=False).mean(numeric_only=True).reset_index()
    show(f"Test error (%): {title}", [*rows, *means.to_dict("records")], 2)


def prediction_cost():
    X, y = make_classification(
        28_000, n_informative=10, n_classes=20, n_clusters_per_class=1, random_state=0
    )
    whole = RandomForestClassifier(60, random_state=0).fit(X[:6000], y[:6000])
    pruned = PrunedEnsembleClassifier(FrozenEstimator(whole), n_members=30)
    pruned.fit(X[6000:8000], y[6000:8000])
    for name, model, stored in (
        ("60 trees", whole, whole),
        ("pruned to 30", pruned, pruned.estimators_),
    ):
        yield {
            "model": name,
            "predict (s)": timed(lambda model=model: model.predict(X[8000:]))[0],
            "peak MB": peak_megabytes(lambda model=model: model.predict(X[8000:])),
            "members' pickle MB": len(pickle.dumps(stored)) / 1e6,
        }


def selection_cost():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=(5000, 1))
    errs = rng.random((5000, 200)) < rng.beta(1, 2, size=(5000, 1))
    labels = np.where(errs, rng.integers(10, size=errs.shape), y)
    for size in (20, 200):
        fits = {s: DiversitySelector(strategy=s).fit for s in STRATEGIES}
        yield {"members": size} | {
            name: timed(lambda fit=fit, m=size: fit(labels[:, :m], y.ravel()), 3)[0]
            for name, fit in fits.items()
        }


if __name__ == "__main__":
    arguments = parser(__doc__, data=True)
    for name, holds in (
        ("--pools", "NAME.npz with the arrays oof, y, test and y_test"),
        ("--panels", "NAME.csv with the columns item, member, answer and truth"),
    ):
        arguments.add_argument(name, type=Path, metavar="DIR", help=f"holds {holds}")
    arguments.add_argument("--timed", action="store_true", help="only the costs")
    given = arguments.parse_args()
    if not given.timed:
        sizes = 3, 5, "auto"
        if given.pools:
            compare("pools of 12", pool_tables(given.pools), sizes)
            compare("pools, 250 rows", pool_tables(given.pools, 250), sizes)
        if given.panels:
            compare("panels", panel_tables(given.panels, "wrong"), sizes)
            compare("sparse crowds", panel_tables(given.panels, "skip"), sizes)
        compare("20 with near copies", fitted_tables(mixed_pool, given.data), sizes)
        compare("100 trees", fitted_tables(forest, given.data), [15])
    show("Predicting 20,000 samples of 20 classes", list(prediction_cost()))
    show("Seconds to select, on 5000 samples of 10 classes", list(selection_cost()))
