"""Take the report's advice on half of a pool's test rows, and judge it on the rest."""

import warnings
from pathlib import Path

import numpy as np
from _common import parser, show
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import get_scorer

from skdiversity import ProbabilityBlender, RegressionBlender
from skdiversity.inspection import DiversityReport

FOR_CLASSES = "neg_log_loss", "accuracy", "roc_auc_ovr"
FOR_NUMBERS = "neg_root_mean_squared_error", "neg_mean_absolute_error"
QUICK = {"method": "plugin", "n_permutations": 19}


def gain(model, today, X, y, scoring):
    return get_scorer(scoring)(model, X, y) - get_scorer(scoring)(today, X, y)


def one_half(path, scoring, seed, turn):
    warnings.simplefilter("ignore")
    pool, rng = np.load(path), np.random.default_rng(seed)
    table, y = pool["test"], pool["y_test"]
    halves = np.array_split(rng.permutation(len(y)), 2)
    (y_pred, y_true), fresh = ((table[r], y[r]) for r in halves[:: 1 - 2 * turn])
    if table.shape[2:] == (2,) and scoring == "roc_auc_ovr":
        scoring = "roc_auc"
    found = DiversityReport.from_predictions(y_true, y_pred, scoring=scoring, **QUICK)
    found, names = found.to_dict(), {"y_pred": y_pred, "y_true": y_true}
    blend = (ProbabilityBlender if table.ndim == 3 else RegressionBlender)(
        scoring=scoring
    )
    today = clone(blend).set_params(strategy="average").fit(y_pred, y_true)
    blend.fit(y_pred, y_true)
    # The whole blend's gain on the other half stands for the true one.
    resamples = rng.integers(len(fresh[1]), size=(30, len(fresh[1])))
    gains = [gain(blend, today, fresh[0][r], fresh[1][r], scoring) for r in resamples]
    is_clear = gain(blend, today, *fresh, scoring) > 4 * np.std(gains, ddof=1)
    helped = None
    if found["code"] is not None:
        exec(found["code"], names)
        helped = gain(names["better"], today, *fresh, scoring) > 0
    return helped, is_clear


def summary(name, results):
    advised = [helped for helped, _ in results if helped is not None]
    clear = [helped is not None for helped, is_clear in results if is_clear]
    return {
        "scoring": name,
        "halves": len(results),
        "advised": len(advised),
        "of them helped": sum(advised),
        "gain over 4 errors": len(clear),
        "of them advised": sum(clear),
    }


def advised_in_vain(n_members, n_samples, seed):
    """The vote of equal, independent members on balanced classes is the best rule."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_samples)
    y_pred = y[:, None] ^ (rng.random((n_samples, n_members)) < 0.3)
    return (
        DiversityReport.from_predictions(y, y_pred, **QUICK).to_dict()["code"]
        is not None
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--pools", type=Path, required=True, metavar="DIR")
    options.add_argument("--seeds", type=int, default=2)
    options.add_argument("--jobs", type=int, default=-1)
    given = options.parse_args()
    run, results = Parallel(n_jobs=given.jobs), {}
    for scoring in FOR_CLASSES + FOR_NUMBERS:
        results[scoring] = run(
            delayed(one_half)(path, scoring, seed, turn)
            for path in sorted(given.pools.glob("*.npz"))
            if (np.load(path)["test"].ndim == 3) == (scoring in FOR_CLASSES)
            for seed in range(given.seeds)
            for turn in (0, 1)
        )
    results["all"] = [result for some in results.values() for result in some]
    show("Advice on the pools", [summary(*item) for item in results.items()])
    rows = [
        {
            "members": size,
            "samples": n,
            "advised, of 200": sum(
                run(delayed(advised_in_vain)(size, n, s) for s in range(200))
            ),
        }
        for size, n in ((4, 300), (9, 2000))
    ]
    show("Where the vote is the best rule", rows)
