"""A blend of make_candidates beside AutoGluon's TabularPredictor and LightGBM.

Each learns from the first two thirds of a table on one core, and is scored on the rest
by the log loss or the RMSE. AutoGluon runs in the environment of --autogluon.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from _tables import held_out_loss, load_table, scoring_for
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor

from skdiversity import BlendedClassifier, BlendedRegressor, make_candidates

#: The candidates were chosen on these tables.
TUNED = [
    "ames",
    "churn",
    "concrete",
    "cps",
    "diamonds",
    "hmda",
    "hpc",
    "phoneme",
    "segment",
    "spambase",
]


def stored(path, compute):
    """What `compute` gives, or gave in an earlier run."""
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def timed(model, X, y, size, classify):
    start = time.process_time()
    model.fit(X[:size], y[:size])
    seconds = time.process_time() - start
    return {
        "loss": held_out_loss(model, X[size:], y[size:], classify),
        "seconds": seconds,
    }


def run_table(path, arguments):
    name, classify, X, y, _ = load_table(path)
    size, task = len(y) * 2 // 3, "classification" if classify else "regression"
    problem = "binary" if len(set(y)) == 2 else "multiclass"

    def autogluon(preset, limit):
        script = Path(__file__).with_name("_tabular_predictor.py")
        given = path, size, problem if classify else task, preset, limit
        command = [arguments.autogluon, script, *map(str, given)]
        output = subprocess.run(command, capture_output=True, text=True, check=True)
        return json.loads(output.stdout.splitlines()[-1])

    def ours():
        Blend = BlendedClassifier if classify else BlendedRegressor
        members = make_candidates(X, task, random_state=0)
        return timed(
            Blend(members, scoring=scoring_for(classify)), X, y, size, classify
        )

    def result(key, compute):
        return stored(arguments.results / f"{name}-{key}.json", compute)

    texts = dict.fromkeys(
        X.columns.difference(X.select_dtypes("number").columns), "category"
    )
    booster = (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, n_jobs=1)
    plain = X.astype(texts).set_axis(range(X.shape[1]), axis=1)
    results = {
        "ours": result("ours", ours),
        "LightGBM": timed(booster, plain, y, size, classify),
        "default": result("medium_quality", lambda: autogluon("medium_quality", 0)),
    }
    if name in arguments.best_quality:
        limit = 5 * results["ours"]["seconds"]
        results["best"] = result(
            "best_quality", lambda: autogluon("best_quality", limit)
        )
    return name, results


def summarize(title, tables, peer):
    pairs = [(each["ours"], each[peer]) for each in tables if peer in each]
    if pairs:
        ratios = np.array([ours["loss"] / theirs["loss"] for ours, theirs in pairs])
        ours, theirs = np.sum([[a["seconds"], b["seconds"]] for a, b in pairs], axis=0)
        print(
            f"{title:9} over {peer:9} {len(pairs):2} tables: geometric mean "
            f"{np.exp(np.log(ratios).mean()):.3f}, median {np.median(ratios):.3f}, "
            f"worst {ratios.max():.3f}, {(ratios < 1).sum()} won; {ours:.0f} s to "
            f"{theirs:.0f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--autogluon", required=True, help="its Python")
    parser.add_argument("--results", type=Path, required=True, help="kept between runs")
    parser.add_argument("--best-quality", nargs="*", default=[], help="table names")
    parser.add_argument("--n-jobs", type=int)
    arguments = parser.parse_args()
    arguments.results.mkdir(exist_ok=True)
    paths = sorted(arguments.tables.glob("*.csv.gz"))
    run = Parallel(arguments.n_jobs)(delayed(run_table)(p, arguments) for p in paths)
    for name, results in run:
        ours = results["ours"]
        ratios = (
            f"{peer} {ours['loss'] / r['loss']:.3f}"
            for peer, r in results.items()
            if r is not ours
        )
        print(f"{name:14} {ours['seconds']:5.1f} s  over", *ratios)
    for peer in "default", "best", "LightGBM":
        summarize("all", [r for _, r in run], peer)
        summarize("tuned", [r for name, r in run if name in TUNED], peer)
        summarize("not tuned", [r for name, r in run if name not in TUNED], peer)
