"""How often each test of compare_models rejects at 5%, for equal models."""

import numpy as np
from _common import parser, show
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

from skdiversity import compare_models

N_SIMULATIONS = 200
TESTS = ("paired", "corrected", "unpaired")
KEYS = ("accuracy", "member_error", "correlation")


def forest_on(columns, seed=None):
    select = make_column_transformer(("passthrough", columns))
    return make_pipeline(
        select, RandomForestClassifier(5, max_depth=4, random_state=seed)
    )


def rejections(runs, seed):
    """Over folds the forests see different, equally good features; else the same.

    With fixed seeds they are two seeds of one forest, which keep them in every fold.
    """
    rng = np.random.default_rng(seed)
    y = np.arange(300) % 2
    X = rng.normal(size=(300, 8)) + 0.8 * y[:, None]
    other = slice(4, 8) if runs == "folds" else slice(4)
    seeds = (2 * seed, 2 * seed + 1) if runs == "fixed seeds" else (None, None)
    result = compare_models(
        {"a": forest_on(slice(4), seeds[0]), "b": forest_on(other, seeds[1])},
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
    for runs in ("folds", "fixed seeds", "restarts"):
        auto = "paired" if runs == "restarts" else "corrected"
        jobs = (delayed(rejections)(runs, seed) for seed in range(N_SIMULATIONS))
        for test, rates in zip(TESTS, np.mean(Parallel(n_jobs=-1)(jobs), axis=0)):
            name = f"{test} (auto)" if test == auto else test
            rows.append({"runs": runs, "test": name} | dict(zip(KEYS, rates)))
    show(f"Rejection rates in {N_SIMULATIONS} simulations", rows)
