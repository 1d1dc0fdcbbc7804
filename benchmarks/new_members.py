"""Follow the report's advice on candidates, and judge it on rows that it never saw."""

import resource
import time
import warnings
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from _common import parser, show
from _tables import as_numbers, held_out_loss, load_table, scoring_for
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    diversity_report,
    make_candidates,
)


def starting_points(classify):
    """What the user has, and what they would predict with, without any candidate."""
    kind = "Classifier" if classify else "Regressor"
    encoded = FunctionTransformer(as_numbers)
    booster = (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, n_jobs=1)
    pool = {
        name: make_pipeline(encoded, getattr(ensemble, name + kind)(random_state=0))
        for name in ("RandomForest", "ExtraTrees", "HistGradientBoosting")
    }
    blend = BlendedClassifier if classify else BlendedRegressor
    yield "one model", *[make_pipeline(encoded, booster)] * 2
    yield "three ensembles", pool, blend(pool, scoring=scoring_for(classify))


def follow_advice(path):
    name, classify, X, y, n = load_table(path)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    warnings.simplefilter("ignore")
    rows, options = (
        [],
        {"scoring": scoring_for(classify), "cv": 5, "candidates": "auto"},
    )
    with TemporaryDirectory() as memory:
        for start, model, today in starting_points(classify):
            names = {"model": model, "X": X[:n], "y": y[:n]}
            found = diversity_report(**names, **options, memory=memory).to_dict()
            row = {"set": name, "start": start, "advised": False, "ratio": 1.0}
            for remedy in found["remedies"]:
                if remedy["recommended"] and (remedy["added"] or start == "one model"):
                    exec(found["code"], names)
                    before, after = (
                        held_out_loss(fitted, X[n:], y[n:], classify)
                        for fitted in (today.fit(X[:n], y[:n]), names["better"])
                    )
                    loss, gain = remedy["loss"]["value"], remedy["gain"]["value"]
                    row |= {"advised": True, "ratio": after / before}
                    row["on the folds"] = loss / (loss + gain)
            rows.append(row | {"helped": row["ratio"] < 1})
    return rows


def growth(shape):
    """One fit of each candidate on Friedman's first problem, in a new process."""
    X, y = make_friedman1(shape[0] + 2000, shape[1], noise=1, random_state=0)
    members = make_candidates(X, "regression", random_state=0).values()
    start = time.process_time()
    fitted = [member.fit(X[2000:], y[2000:]) for member in members]
    row = {
        "rows": shape[0],
        "columns": shape[1],
        "seconds": time.process_time() - start,
    }
    row["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    return row | {"best R2": max(m.score(X[:2000], y[:2000]) for m in fitted)}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "tables", type=Path, help="a folder of NAME.csv.gz, with the column 'target'"
    )
    arguments.add_argument("--growth", action="store_true", help="time and memory")
    arguments.add_argument("--n-jobs", type=int)
    args = arguments.parse_args()
    if args.growth:
        shapes = [(n, 10) for n in (10**4, 10**5, 10**6)]
        shapes += [(1000, k) for k in (10, 100, 500, 501, 5000)]
        with Pool(args.n_jobs or 1, maxtasksperchild=1) as pool:
            show("Fitting the candidates", pool.map(growth, shapes, 1))
    else:
        paths = sorted(args.tables.glob("*.csv.gz"))
        run = Parallel(args.n_jobs)
        rows = np.concatenate(run(map(delayed(follow_advice), paths))).tolist()
        show("Test loss with the advice, over that without", rows)
        totals = {"advised": "sum", "helped": "sum", "ratio": [gmean, "median", "max"]}
        print(pd.DataFrame(rows).groupby("start").agg(totals))
