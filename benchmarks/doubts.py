"""How often the report raises each doubt: on the plain pools, and when planted."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, show
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from skdiversity import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}
DOUBTS = "ordered rows", "suspected leak", "no better than chance"


def notes(y, table):
    scoring = "neg_log_loss" if table.ndim == 3 else None
    report = DiversityReport.from_predictions(y, table, scoring=scoring, **QUICK)
    return report.to_dict()["notes"]


def with_member(table, column):
    return np.concatenate([table, column[:, None]], axis=1)


def in_sample(table, y):
    """A forest's predictions on its training rows, whose features are the members'."""
    X = table.reshape(len(y), -1)
    if table.ndim == 2:
        return (
            RandomForestRegressor(30, max_features=0.3, random_state=0)
            .fit(X, y)
            .predict(X)
        )
    return RandomForestClassifier(30, random_state=0).fit(X, y).predict_proba(X)


def planted(table, y, rng):
    """Each fault, the doubt that it should raise, and the spoilt data."""
    truth = y if table.ndim == 2 else np.eye(table.shape[2])[y]
    yield "the target", DOUBTS[1], y, with_member(table, truth)
    yield "in-sample forest", DOUBTS[1], y, with_member(table, in_sample(table, y))
    shuffled, member = table.copy(), rng.integers(table.shape[1])
    shuffled[:, member] = rng.permutation(table[:, member])
    yield "a member's rows shuffled", DOUBTS[2], y, shuffled
    mean = table.mean(axis=1)
    order = np.argsort(y - mean if table.ndim == 2 else mean[np.arange(len(y)), y])
    yield "sorted by residual", DOUBTS[0], y[order], table[order]


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--pools", type=Path, required=True, metavar="DIR")
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), []
    for path in sorted(options.parse_args().pools.glob("*.npz")):
        pool = np.load(path)
        for part, target in ("oof", "y"), ("test", "y_test"):
            table, y = pool[part].astype(float), pool[target]
            as_it_is = notes(y, table)
            cases = [(f"as it is: {doubt}", doubt in as_it_is) for doubt in DOUBTS]
            cases += [
                (fault, doubt in notes(*data))
                for fault, doubt, *data in planted(table, y, rng)
            ]
            rows += [(case, part, path.stem, raised) for case, raised in cases]
    frame = pd.DataFrame(rows, columns=["case", "rows", "pool", "raised"])
    counts = frame.pivot_table("raised", "case", "rows", "sum").reset_index()
    show("Pools in which the doubt is raised", counts)
    show("Wrong calls", frame[frame["raised"] == frame["case"].str.startswith("as it")])
