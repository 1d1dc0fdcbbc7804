"""Whether a small change in the rows makes only a small change in a blend.

The rows are sorted, copied, made coarse, or given a heavy tail or a typo.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, show
from _tables import held_out_loss
from blending import loss_of
from scipy.special import expit
from scipy.stats import gmean
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    EarlyExitClassifier,
    ProbabilityBlender,
    RegressionBlender,
)

COPIES = 1, 2, 3, 5, 10, 20, 21, 30, 50


def blender_loss(X, y, test, y_test):
    if X.ndim == 2:
        return loss_of("RMSE", y_test, RegressionBlender().fit(X, y).predict(test))
    proba = ProbabilityBlender().fit(X, y).predict_proba(test)
    return loss_of("log loss", y_test, proba)


def orders(X, y):
    of_truth = X[np.arange(len(y)), :, y] if X.ndim == 3 else np.abs(X - y[:, None])
    first = X[:, 0, -1] if X.ndim == 3 else X[:, 0]
    keys = {"y": y, "one member": first, "difficulty": of_truth.mean(axis=1)}
    return {f"by {k}": np.argsort(key, kind="stable") for k, key in keys.items()}


def sorted_pools(folder):
    rows = []
    for path in sorted(folder.glob("*.npz")):
        pool = np.load(path)
        X, y = pool["oof"].astype(float), pool["y"]
        test = pool["test"].astype(float), pool["y_test"]
        plain = blender_loss(X, y, *test)
        row = {"pool": path.stem, "shuffled": plain}
        for name, order in orders(X, y).items():
            row[name] = blender_loss(X[order], y[order], *test) / plain
        if X.ndim == 2:
            row["a typo"] = blender_loss(X, np.r_[1e3 * y.max(), y[1:]], *test) / plain
        rows.append(row)
    table = pd.DataFrame(rows).set_index("pool")
    means = {key: gmean(column.dropna()) for key, column in table.items()}
    rows += [{"pool": "geometric mean", **means}, {"pool": "worst", **table.max()}]
    show("Test loss of shuffled pools, and over that after each change", rows, 4)


def equal_members():
    rows = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y, z = rng.integers(2, size=21_000), rng.normal(size=21_000)
        p = expit(rng.normal(size=(len(y), 10)) + y[:, None] - 0.5)
        numbers = z[:, None] + rng.normal(size=p.shape)
        for loss, X, truth in (
            ("log loss", np.stack([1 - p, p], 2), y),
            ("RMSE", numbers, z),
        ):
            test = X[1000:], truth[1000:]
            mean = loss_of(loss, test[1], test[0].mean(axis=1))
            each = {"shuffled": np.arange(1000), **orders(X[:1000], truth[:1000])}
            losses = {k: blender_loss(X[o], truth[o], *test) for k, o in each.items()}
            rows.append({"loss": loss} | {k: v / mean for k, v in losses.items()})
    worst = pd.DataFrame(rows).groupby("loss", as_index=False).max()
    show("Ten equal members: the blend's loss over their mean's, at worst", worst)


def members_for(classify):
    if classify:
        return {
            "linear": linear_model.LogisticRegression(),
            "bayes": GaussianNB(),
            "neighbour": neighbors.KNeighborsClassifier(1),
            "tree": tree.DecisionTreeClassifier(random_state=0),
        }
    return {
        "linear": linear_model.Ridge(),
        "neighbour": neighbors.KNeighborsRegressor(1),
        "tree": tree.DecisionTreeRegressor(random_state=0),
    }


def over_the_best(members, train, test, classify):
    blend = (BlendedClassifier if classify else BlendedRegressor)(members)
    alone = (clone(member).fit(*train) for member in members.values())
    best = min(held_out_loss(member, *test, classify) for member in alone)
    return held_out_loss(blend.fit(*train), *test, classify) / best


def copies(n_seeds=4):
    rows, changed = [], []
    for classify in True, False:
        for size in 80, 400:
            ratios, exits = np.zeros((2, n_seeds, len(COPIES)))
            for seed in range(n_seeds):
                X, y = make_friedman1(5400, noise=2, random_state=seed)
                if classify:
                    X, y = make_classification(5400, 8, flip_y=0.2, random_state=seed)
                members, test = members_for(classify), (X[400:], y[400:])
                for i, n in enumerate(COPIES):
                    order = (np.tile, np.repeat)[seed % 2](np.arange(size), n)
                    train = X[order], y[order]
                    ratios[seed, i] = over_the_best(members, train, test, classify)
                    if classify:
                        vote = ensemble.VotingClassifier(
                            [*members.items()], voting="soft"
                        )
                        early = EarlyExitClassifier(vote, random_state=0).fit(*train)
                        whole = early.estimator_.predict(test[0])
                        exits[seed, i] = 1 - early.score(test[0], whole)
            case = {"rows": size, "classes": classify}
            steps = np.abs(ratios[:, 1:] / ratios[:, :-1] - 1)
            rows.append(case | dict(zip(COPIES, gmean(ratios))) | {"step": steps.max()})
            changed += [case | dict(zip(COPIES, exits.mean(axis=0)))] * classify
    show("Test loss over the best member's, by the number of copies", rows)
    show("Share of labels that early exit changes, for a tolerance of 0.01", changed, 4)


def categorical():
    rows = []
    for levels in (3, 4), (6, 8), (4, 4, 4), (5, 6, 7):
        row = {"levels": " x ".join(map(str, levels))}
        for kind in "noisy classes", "clear classes", "numbers":
            ratios = []
            for seed in range(3):
                rng, classify = np.random.default_rng(seed), kind != "numbers"
                X = rng.integers(levels, size=(7000, len(levels)))
                signal = rng.normal(size=levels)[tuple(X.T)]
                signal += sum(rng.normal(size=n)[c] for n, c in zip(levels, X.T))
                y = signal + rng.logistic(size=len(X)) / (3 if "clear" in kind else 1)
                y = y > np.median(signal) if classify else y
                suffix = "Classifier" if classify else "Regressor"
                members = {
                    "linear": make_pipeline(
                        OneHotEncoder(), members_for(classify)["linear"]
                    ),
                    "forest": getattr(ensemble, f"RandomForest{suffix}")(
                        30, random_state=0
                    ),
                    "boosting": getattr(ensemble, f"GradientBoosting{suffix}")(
                        random_state=0
                    ),
                }
                if seed == 2:  # as a user would, before the blend
                    X = OneHotEncoder(sparse_output=False).fit_transform(X)
                data = (X[:2000], y[:2000]), (X[2000:], y[2000:])
                ratios.append(over_the_best(members, *data, classify))
            row[kind] = gmean(ratios)
        rows.append(row)
    show("Categorical columns: test loss over the best member's", rows)


def claims():
    rows = []
    for scoring in "neg_mean_squared_error", "neg_mean_poisson_deviance":
        totals = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(10_000, 4))
            has_claim = rng.random(len(X)) < expit(X[:, 0] / 2 - 3)
            y = has_claim * rng.lognormal(X[:, 1] / 4, 1.6)
            members = {
                "poisson": linear_model.PoissonRegressor(alpha=1e-3),
                "shrunk": linear_model.PoissonRegressor(alpha=1),
                "tree": tree.DecisionTreeRegressor(min_samples_leaf=500),
            }
            blend = BlendedRegressor(members, scoring=scoring).fit(X, y)
            totals.append(blend.predict(X).sum() / y.sum())
        rows.append({"scoring": scoring, "least": min(totals), "most": max(totals)})
    show("Simulated claims: the blend's total over the true one, in ten draws", rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("pools", type=Path, help="a folder of NAME.npz")
    parts = {f.__name__: f for f in (equal_members, copies, categorical, claims)}
    arguments.add_argument("--only", nargs="+", choices=["sorted_pools", *parts])
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    parts = {"sorted_pools": lambda: sorted_pools(args.pools), **parts}
    for name in args.only or parts:
        parts[name]()
