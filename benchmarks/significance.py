"""How often each test of compare_models rejects at 5%, for equal models."""

import numpy as np
from _common import parser, show
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skdiversity import compare_models

N_SIMULATIONS = 200
TESTS = ("paired", "corrected", "unpaired")
KEYS = ("accuracy", "member_error", "correlation")


def forest_on(columns):
    select = make_column_transformer(("passthrough", columns))
    return make_pipeline(select, RandomForestClassifier(5, max_depth=4))


def subspaces(seed):
    return BaggingClassifier(GaussianNB(), 5, max_features=2, random_state=seed)


def rejections(runs, seed):
    """Over folds two forests see different, equally good features; else the same.

    With fixed or new seeds, over folds, one model draws from features of unequal worth.
    """
    rng = np.random.default_rng(seed)
    y = np.arange(300) % 2
    worth = np.linspace(0, 1.2, 8) if "seeds" in runs else 0.8
    X = rng.normal(size=(300, 8)) + worth * y[:, None]
    models = {
        "folds": (forest_on(slice(4)), forest_on(slice(4, 8))),
        "restarts": (forest_on(slice(4)), forest_on(slice(4))),
        "fixed seeds": (subspaces(2 * seed), subspaces(2 * seed + 1)),
        "new seeds": (subspaces(None), subspaces(None)),
    }[runs]
    result = compare_models(
        dict(zip("ab", models)),
        X,
        y,
        measures="correlation",
        cv=3 if runs == "restarts" else 10,
        n_restarts=10 if runs == "restarts" else None,
        random_state=seed,
    )
    rejected = []
    for result.test in TESTS:
        rejected.append([result.pvalue("a", "b", key) < 0.05 for key in KEYS])
    return rejected


if __name__ == "__main__":
    parser(__doc__).parse_args()
    rows = []
    for runs in ("folds", "restarts", "fixed seeds", "new seeds"):
        auto = "paired" if runs == "restarts" else "corrected"
        jobs = (delayed(rejections)(runs, seed) for seed in range(N_SIMULATIONS))
        for test, rates in zip(TESTS, np.mean(Parallel(n_jobs=-1)(jobs), axis=0)):
            name = f"{test} (auto)" if test == auto else test
            rows.append({"runs": runs, "test": name} | dict(zip(KEYS, rates)))
    show(f"Rejection rates in {N_SIMULATIONS} simulations", rows)
