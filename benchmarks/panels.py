"""PanelCombiner beside the vote, crowd-kit, logistic stacking and BKS.

crowd-kit needs an environment of its own, and its Dawid-Skene needs no PyTorch:
pip install --no-deps crowd-kit; pip install attrs nltk pandas scikit-learn tqdm
"""

import json
import subprocess
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, peak_megabytes, show, timed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

from skdiversity import BKSCombiner, PanelCombiner

KINDS = ["crowd", "crowd with spammers", "independent", "shared errors", "one family"]


def read_panel(path):
    long = pd.read_csv(path, dtype=str)
    table = long.pivot(index="item", columns="member", values="answer")
    return table, long.groupby("item")["truth"].first().loc[table.index]


def simulate(kind, seed, n_items=800):
    """Each member answers with its best score: skill, a bias of its own, and noise."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    k, is_crowd = rng.choice([2, 2, 3, 5]), kind.startswith("crowd")
    m = rng.choice([30, 100] if is_crowd else [3, 5, 9, 15])
    y = rng.choice(k, n_items, p=rng.dirichlet(np.full(k, 5)))
    skill = rng.uniform(0.5, 2.5, (m, 1))
    if kind == "crowd with spammers":
        skill[rng.random(m) < 0.4] = 0
    scores = skill * np.eye(k)[y, None] + rng.normal(0, 0.5, (m, k))
    scores += rng.normal(size=scores.shape)
    if kind == "shared errors":
        scores += rng.normal(size=(n_items, 1, k))
    if kind == "one family":
        scores[:, : m // 2 + 1] += 2 * rng.normal(size=(n_items, 1, k))
    table = pd.DataFrame(scores.argmax(axis=2).astype(str)).rename(
        index=str, columns=str
    )
    if is_crowd:
        table = table.where(rng.random((n_items, m)).argsort(axis=1) < 5)
    return table, pd.Series(y.astype(str), table.index)


def crowd_kit(python, table, repeats=1):
    """Its answers, and its time from the long table that it takes."""
    long = table.rename_axis(index="task", columns="worker").stack().dropna()
    run = subprocess.run(
        [python, Path(__file__).with_name("_dawid_skene.py"), str(repeats)],
        input=long.rename("label").to_csv(),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    result = json.loads(run.stdout)
    return pd.Series(result["answers"]).reindex(table.index), result["seconds"]


def right(model, table, y):
    """For each item whether the model is right. A tie is an even guess."""
    proba = model.predict_proba(table)
    top = proba == proba.max(axis=1, keepdims=True)
    return (top & (model.classes_ == y.to_numpy()[:, None])).sum(1) / top.sum(1)


def with_labels(table, y, labelled):
    """The panel sees all answers and some labels, and is scored on the other items."""
    known = np.isin(np.arange(len(y)), labelled)
    return right(PanelCombiner().fit(table, y.where(known)), table, y)[~known].mean()


def accuracy(table, y, python, n_draws, n_repeats):
    rng = np.random.default_rng(0)
    draws = [rng.choice(len(y), 30, replace=False) for _ in range(n_draws)]
    one_hot = OneHotEncoder().fit_transform(table.fillna(""))
    folds = []
    for seed in range(n_repeats):
        for train, test in KFold(5, shuffle=True, random_state=seed).split(y):
            stack = LogisticRegression(max_iter=1000).fit(one_hot[train], y.iloc[train])
            bks = BKSCombiner(missing="skip").fit(table.iloc[train], y.iloc[train])
            folds.append(
                [
                    with_labels(table, y, train),
                    stack.score(one_hot[test], y.iloc[test]),
                    right(bks, table.iloc[test], y.iloc[test]).mean(),
                ]
            )
    return {
        "vote": right(PanelCombiner(strategy="average").fit(table), table, y).mean(),
        "crowd-kit": (crowd_kit(python, table)[0] == y).mean(),
        "no labels": right(PanelCombiner().fit(table), table, y).mean(),
        "30 labels": np.mean([with_labels(table, y, draw) for draw in draws]),
    } | dict(zip(["80% labelled", "stacking, 80%", "BKS, 80%"], np.mean(folds, axis=0)))


def with_mean(rows):
    means = pd.DataFrame(rows).mean(numeric_only=True).to_dict()
    return [*rows, {"panel": "mean"} | means]


def simulated(python):
    for kind in KINDS:
        runs = [accuracy(*simulate(kind, seed), python, 5, 1) for seed in range(6)]
        yield {"panel": kind} | pd.DataFrame(runs).mean().to_dict()


def speed(panels, python):
    for name, (table, _) in panels.items():
        ours, model = timed(partial(PanelCombiner().fit, table), 15)
        both = ours + timed(partial(model.predict, table), 15)[0]
        bare = timed(partial(PanelCombiner().fit, table.to_numpy()), 15)[0]
        theirs = crowd_kit(python, table, 15)[1]
        yield {
            "panel": name,
            "fit (ms)": 1000 * ours,
            "with predict (ms)": 1000 * both,
            "crowd-kit (ms)": 1000 * theirs,
            "ratio, fit": theirs / ours,
            "ratio, both": theirs / both,
            "ratio, fit on an array": theirs / bare,
        }


def large_table():
    rng, shape = np.random.default_rng(0), (100_000, 300)
    y, (item, member) = (
        rng.integers(5, size=shape[0]),
        np.nonzero(rng.random(shape) < 0.03),
    )
    knows = rng.random(len(item)) < rng.uniform(0.1, 0.8, shape[1])[member]
    said = np.where(knows, y[item], rng.integers(5, size=len(item)))
    for name, labels in {
        "floats": np.arange(5.0),
        "strings": np.array([*"abcde"], object),
    }.items():
        table = np.full(shape, np.nan, labels.dtype)
        table[item, member] = labels[said]
        table = pd.DataFrame(table, dtype=labels.dtype)

        def combine(table=table):
            return PanelCombiner().fit(table).predict(table)

        seconds, answers = timed(combine, 1)
        yield {
            "answers": name,
            "accuracy": np.mean(answers == labels[y]),
            "seconds": seconds,
            "input MB": table.size * 8 / 1e6,
            "peak MB": peak_megabytes(combine),
        }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--panels",
        type=Path,
        required=True,
        metavar="DIR",
        help="a folder of CSV files with the columns item, member, answer and truth",
    )
    arguments.add_argument(
        "--crowd-kit", required=True, metavar="PYTHON", help="a python with crowd-kit"
    )
    arguments.add_argument("--only", choices=["real", "simulated", "speed"])
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", "Without true labels")
    panels = {path.stem: read_panel(path) for path in sorted(args.panels.glob("*.csv"))}
    if args.only in (None, "real"):
        rows = [
            {"panel": name} | accuracy(*panel, args.crowd_kit, 50, 3)
            for name, panel in panels.items()
        ]
        show("Accuracy on real panels", with_mean(rows), 4)
    if args.only in (None, "simulated"):
        show("Accuracy on simulated panels", with_mean(list(simulated(args.crowd_kit))))
    if args.only in (None, "speed"):
        show("Without labels", list(speed(panels, args.crowd_kit)), 1)
        show("Fit and predict, 100,000 x 300, 97% missing", list(large_table()), 2)
