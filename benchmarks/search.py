"""BlendedSearchCV against RandomizedSearchCV, on the same 20 LightGBM settings."""

import time
import warnings
from pathlib import Path

import pandas as pd
from _common import parser, show
from _tables import as_numbers, held_out_loss, load_table, scoring_for
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean, loguniform, randint, uniform
from sklearn.model_selection import RandomizedSearchCV

from skdiversity import BlendedSearchCV

SPACE = {
    "n_estimators": randint(50, 200),
    "learning_rate": loguniform(0.02, 0.3),
    "num_leaves": randint(4, 40),
    "min_child_samples": randint(5, 50),
    "colsample_bytree": uniform(0.3, 0.7),
    "subsample": uniform(0.5, 0.5),
    "reg_lambda": loguniform(0.01, 10),
}


def one_set(path, seed):
    name, classify, X, y, n = load_table(path)
    X, kind = as_numbers(X), LGBMClassifier if classify else LGBMRegressor
    model = kind(subsample_freq=1, n_jobs=1, verbose=-1, random_state=0)
    options = {"n_iter": 20, "scoring": scoring_for(classify), "random_state": seed}
    losses, times = [], []
    for search in RandomizedSearchCV, BlendedSearchCV:
        start = time.process_time()
        fitted = search(model, param_distributions=SPACE, **options).fit(X[:n], y[:n])
        times.append(time.process_time() - start)
        losses.append(held_out_loss(fitted, X[n:], y[n:], classify))
    return {
        "set": name,
        "classify": classify,
        "loss": losses[1] / losses[0],
        "promised": fitted.blend_score_ / fitted.best_score_,
        "time": times[1] / times[0],
        "their seconds": times[0],
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "tables", type=Path, help="a folder of NAME.csv.gz, with the column 'target'"
    )
    arguments.add_argument("--seed", type=int, default=0)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for path in sorted(args.tables.glob("*.csv.gz")):
        rows.append(one_set(path, args.seed))
        print(rows[-1], flush=True)
    show("Our test loss and processor time, over RandomizedSearchCV's", rows)
    table = pd.DataFrame(rows)
    print(table.groupby("classify")[["loss", "time"]].agg([gmean, "max"]))
    print(table[["loss", "time"]].agg([gmean, "max"]))
