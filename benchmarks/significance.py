"""How often each test of compare_models rejects at 5%, for equal models."""

import numpy as np
from _common import parser, show
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

from skdiversity import compare_models

N_SIMULATIONS = 400
TESTS = ("paired", "corrected", "unpaired")
KEYS = ("accuracy", "correlation")


def forest_on(columns):
    select = make_column_transformer(("passthrough", columns))
    return make_pipeline(select, RandomForestClassifier(5, max_depth=4))


def rejections(runs, seed):
    """Over folds the forests see different, equally good features; else the same."""
    rng = np.random.default_rng(seed)
    y = np.arange(300) % 2
    X = rng.normal(size=(300, 8)) + 0.8 * y[:, None]
    other = slice(4, 8) if runs == "folds" else slice(4)
    result = compare_models(
        {"a": forest_on(slice(4)), "b": forest_on(other)},
        X,
        y,
        measures="correlation",
        cv=10 if runs == "folds" else 3,
        n_restarts=None if runs == "folds" else 10,
        random_state=seed,
    )
    rejected = []
    for result.test in TESTS:
        rejected.append([result.pvalue("a", "b", key) < 0.05 for key in KEYS])
    return rejected


if __name__ == "__main__":
    parser(__doc__).parse_args()
    rows = []
    for runs, auto in (("folds", "corrected"), ("restarts", "paired")):
        jobs = (delayed(rejections)(runs, seed) for seed in range(N_SIMULATIONS))
        for test, rates in zip(TESTS, np.mean(Parallel(n_jobs=-1)(jobs), axis=0)):
            name = f"{test} (auto)" if test == auto else test
            rows.append({"runs": runs, "test": name} | dict(zip(KEYS, rates)))
    show(f"Rejection rates in {N_SIMULATIONS} simulations", rows)
