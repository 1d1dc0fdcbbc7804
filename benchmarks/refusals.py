"""How often the reader refuses a table that is correct, and how long it takes."""

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, show, timed
from scipy.special import softmax
from sklearn import datasets
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skdiversity._data.reader import read_table

rng = np.random.default_rng(0)


def real_tables(folder):
    """A kind, a name, y, a table, and what its owner would state."""
    for path in sorted(folder.glob("pools/*.npz")):
        pool = np.load(path)
        y, table = pool["y"], pool["oof"]
        if table.ndim == 2:
            yield "pools", path.stem, y, table, {}
            continue
        yield "pools", path.stem, y, table, {}
        yield "pools", path.stem, y, table.argmax(axis=2), {}
        if table.shape[2] == 2:
            yield "pools", path.stem, y, table[:, :, 1], {}
    for path in sorted(folder.glob("panels/*.csv")):
        log = pd.read_csv(path, dtype=str)
        table = log.pivot(index="item", columns="member", values="answer")
        y = log.groupby("item")["truth"].first()
        stated = {"labels": "open"} if path.stem == "gsm8k" else {}
        yield "panels", path.stem, y.to_numpy(), table.to_numpy(), stated
    for name in "iris", "wine", "breast_cancer", "digits":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        models = (
            GaussianNB(),
            KNeighborsClassifier(),
            DecisionTreeClassifier(max_depth=3),
        )
        table = np.column_stack([cross_val_predict(m, X, y) for m in models])
        yield "bundled", name, y, table, {}


def generated(n_tables):
    for _ in range(n_tables):
        n_classes = rng.choice([2, 3, 5, 10, 26, 100, 1000])
        n_rows = rng.choice([20, 50, 200, 1000])
        shares = rng.dirichlet(np.full(n_classes, rng.choice([1, 10])))
        y = rng.choice(n_classes, n_rows, p=shares)
        if n_classes <= 10 and rng.random() < 0.5:
            skill = rng.uniform(0, 3) * np.eye(n_classes)[y][:, None]
            noise = rng.normal(size=(n_rows, 5, n_classes))
            yield y, softmax(skill + noise + np.log(shares), axis=2)
        else:
            guesses = rng.choice(n_classes, (n_rows, 5), p=shares)
            errs = rng.random((n_rows, 5)) < rng.uniform(0.05, 0.7, 5)
            yield y, np.where(errs, guesses, y[:, None])


def counts(n_tables):
    """Small counts, and members that are rounded, so that some give -1."""
    for _ in range(n_tables):
        rate = rng.gamma(2, rng.choice([0.2, 1, 5]), rng.choice([20, 50, 200, 1000]))
        noise = rng.normal(0, rng.uniform(0.2, 1), (len(rate), 5))
        yield rng.poisson(rate), np.rint(rate[:, None] + noise)


def refusal(y, table, **stated):
    try:
        read_table(table, y, missing="skip", **stated)
    except ValueError as error:
        return str(error)[:90]


def reading_times():
    y, labels = rng.integers(3, size=100_000), rng.integers(3, size=(100_000, 100))
    words, numbers = np.array(["ant", "bee", "cat"]), rng.normal(size=labels.shape)
    for name, truth, table in (
        ("integers", y, labels),
        ("floats", numbers[:, 0], numbers),
        ("a frame of integers", y, pd.DataFrame(labels)),
        ("a frame of floats", numbers[:, 0], pd.DataFrame(numbers)),
        ("a frame of text", words[y], pd.DataFrame(words[labels], dtype=object)),
        ("an array of text", words[y], words[labels]),
    ):
        seconds = timed(lambda table=table, truth=truth: read_table(table, truth), 3)[0]
        yield {"table": name, "ms": 1000 * seconds}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "folder", type=Path, help="with the folders pools and panels"
    )
    arguments.add_argument("--speed", action="store_true", help="only time the reader")
    args = arguments.parse_args()
    show("Reading 100,000 x 100", reading_times(), 0)
    if not args.speed:
        warnings.simplefilter("error")
        tried, refused = Counter(), Counter()
        for kind, name, y, table, stated in real_tables(args.folder):
            folds = [rng.choice(len(y), 20, replace=False) for _ in range(100)]
            for rows in slice(None), *folds:
                tried[kind] += 1
                if why := refusal(y[rows], table[rows], **stated):
                    refused[kind, name, len(y[rows]), why] += 1
        for y, table in generated(10_000):
            tried["generated"] += 1
            if why := refusal(y, table):
                refused["generated", table.shape[2:], len(y), why[:50]] += 1
        for y, table in counts(2000):
            tried["counts"] += 1
            if why := refusal(y, table, expect="regression"):
                refused["counts", len(y), why[:15]] += 1
        print("Tried:", dict(tried), "Refused:", *refused.items(), sep="\n")
