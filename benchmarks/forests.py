"""What the report foretells from 20 trees, against the forest grown to 1000."""

import warnings
from copy import copy

import numpy as np
from _common import ALL_SETS, load, parser, show
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer

from skdiversity import diversity_report

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}
REGRESSIONS = {
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman1": lambda: datasets.make_friedman1(4000, noise=1, random_state=0),
    "friedman2": lambda: datasets.make_friedman2(4000, noise=125, random_state=0),
    "friedman3": lambda: datasets.make_friedman3(4000, noise=0.1, random_state=0),
}
GROWN, SMALL, N_FORESTS, N_RUNS = 1000, 20, 10, 200


def some_trees(forest, trees):
    part = copy(forest)
    part.estimators_, part.n_estimators = [forest[i] for i in trees], len(trees)
    return part


def loss(said, y, scoring):
    """Of mean predictions or probabilities."""
    if said.ndim == 1:
        return np.mean((said - y) ** 2)
    if scoring == "accuracy":
        return np.mean(said.argmax(axis=1) != y)
    squares = np.sum((said - np.eye(said.shape[1])[y]) ** 2, axis=1)
    return squares.mean() / (1 + (said.shape[1] == 2))


def measure(name, folder):
    warnings.simplefilter("ignore")
    rng, is_regression = np.random.default_rng(0), name in REGRESSIONS
    X, y = REGRESSIONS[name]() if is_regression else load(name, folder)
    X = SimpleImputer().fit_transform(X)
    y = y if is_regression else np.unique(y, return_inverse=True)[1]
    train, test = np.array_split(rng.permutation(len(y))[:4000], 2)
    kind = RandomForestRegressor if is_regression else RandomForestClassifier
    forest = kind(GROWN, oob_score=True, random_state=0).fit(X[train], y[train])
    ask = "predict" if is_regression else "predict_proba"
    said = np.array([getattr(tree, ask)(X[test]) for tree in forest], np.float32)
    out_of_bag = getattr(
        forest, "oob_prediction_" if is_regression else "oob_decision_function_"
    )

    def report(trees, rows, scoring, cv=None):
        model = some_trees(forest, trees)
        found = diversity_report(
            model, X[rows], y[rows], scoring=scoring, cv=cv, **QUICK
        )
        return found.to_dict()["ensemble"]

    def miss(parts, key, truth):
        values = [part[key]["value"] for part in parts if part[key]]
        return 100 * np.mean(np.abs(np.divide(values, truth) - 1))

    rows = []
    smalls = np.arange(N_FORESTS * SMALL).reshape(N_FORESTS, SMALL)
    for scoring in [None] if is_regression else ["neg_brier_score", "accuracy"]:
        truth = loss(said.mean(axis=0), y[test], scoring)
        tested = [report(trees, test, scoring) for trees in smalls]
        bagged = [report(trees, train, scoring, "oob") for trees in smalls]
        row = {"data": name, "scoring": scoring or "squared error"}
        row["20 trees"], row["limit"] = (
            miss(tested, k, truth) for k in ("loss", "limit")
        )
        row["out of bag"] = miss(bagged, "limit", loss(out_of_bag, y[train], scoring))
        if counts := [
            part["enough_members"] for part in tested if part["enough_members"]
        ]:
            row["enough"] = count = int(np.median(counts))
            # With replacement, the 1000 trees are the endless supply.
            draws = rng.multinomial(count, np.full(GROWN, 1 / GROWN), 200) / count
            means = np.tensordot(draws.astype(np.float32), said, 1)
            grown = np.mean([loss(mean, y[test], scoring) for mean in means])
            row["grown to that"] = 100 * (grown / truth - 1)
        # The test rows are the population, from which each run draws 500.
        limits = [
            report(rng.choice(GROWN, SMALL), rng.choice(test, 500), scoring)["limit"]
            for _ in range(N_RUNS)
        ]
        covers = [e["low"] <= truth <= e["high"] for e in limits if e]
        rows.append(row | {"shown": len(covers), "covered": 100 * np.mean(covers)})
    return rows


if __name__ == "__main__":
    options = parser(__doc__, data=True)
    options.add_argument("--jobs", type=int, default=-1)
    given = options.parse_args()
    jobs = (delayed(measure)(name, given.data) for name in (*REGRESSIONS, *ALL_SETS))
    rows = [row for some in Parallel(n_jobs=given.jobs)(jobs) for row in some]
    show("Distance from the loss of 1000 trees, and coverage of the limit (%)", rows, 1)
    keys = "20 trees", "limit", "out of bag", "grown to that"
    medians = [
        {"scoring": scoring}
        | {
            k: np.median([r[k] for r in rows if r["scoring"] == scoring and k in r])
            for k in keys
        }
        for scoring in dict.fromkeys(row["scoring"] for row in rows)
    ]
    show("Medians", medians, 1)
