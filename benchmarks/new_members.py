"""Follow the advice on new members, and judge it on rows that it never saw."""

import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, show
from _tables import as_numbers, held_out_loss, load_table, scoring_for
from scipy.stats import gmean
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdiversity import BlendedClassifier, BlendedRegressor, diversity_report
from skdiversity._data.predictions import MemberScores
from skdiversity._losses.loss import Loss
from skdiversity._losses.scoring import Scoring
from skdiversity._utils.splitting import make_splits
from skdiversity.inspection._report.findings.new_members import (
    fit_candidates,
    members_to_blend,
    try_new_members,
)
from skdiversity.members._unseen_outputs import read_model


def tree_pool(classify):
    kind = "Classifier" if classify else "Regressor"
    return {
        name: getattr(ensemble, name + kind)(random_state=0)
        for name in ("RandomForest", "ExtraTrees", "HistGradientBoosting")
    }


def columns(table):
    values = table.y_pred if table.labels is None else table.scores["predict_proba"][0]
    return dict(zip(table.names, values.swapaxes(0, 1)))


def advise(members, candidates, scoring, seed=0):
    y = members.y_true[:, 0]
    loss = Loss.of(Scoring.of(scoring, members.labels), y, seed=seed)
    folds = [loss.row_fold == fold for fold in range(5)]
    splits = [(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds]
    return try_new_members(members, candidates, loss, splits)


def useless(members, run):
    """Tables of pure noise, and of a member's answers with a trace of noise.

    An exact copy is recognised as one, so it would test nothing.
    """
    rng = np.random.default_rng(run)
    one = members.take_members(np.array([run % len(members.names)]))
    values = columns(members)[one.names[0]]
    if members.labels is None:
        noise = rng.normal(values.mean(), values.std(), len(values))
    else:
        noise = rng.dirichlet(np.ones(values.shape[1]), len(values))
    for kind, v in ("noise", noise), ("copy", values + 1e-6 * (noise - values)):
        if members.labels is None:
            yield kind, replace(one, y_pred=v[:, None])
        else:
            scores = {"predict_proba": MemberScores.of_all(v[:, None])}
            labels = members.labels[v.argmax(axis=1), None]
            yield kind, replace(one, y_pred=labels, scores=scores)


def follow_advice(path):
    """Run the printed lines, and compare the result with the pool's own blend."""
    name, classify, X, y, n = load_table(path)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    pool = {
        key: make_pipeline(FunctionTransformer(as_numbers), model)
        for key, model in tree_pool(classify).items()
    }
    scoring, names = scoring_for(classify), {"model": pool, "X": X[:n], "y": y[:n]}
    found = diversity_report(
        **names, scoring=scoring, cv=5, candidates="auto"
    ).to_dict()
    row = {"set": name, "classify": classify, "advised": None, "ratio": 1.0}
    for remedy in found["remedies"]:
        if remedy["recommended"] and remedy["added"]:
            exec(found["code"], names)
            blend = BlendedClassifier if classify else BlendedRegressor
            before, after = (
                held_out_loss(model, X[n:], y[n:], classify)
                for model in (
                    blend(pool, scoring=scoring).fit(X[:n], y[:n]),
                    names["better"],
                )
            )
            loss, gain = remedy["loss"]["value"], remedy["gain"]["value"]
            row |= {"advised": remedy["added"], "ratio": after / before}
            row["on the folds"] = loss / (loss + gain)
    print(row, flush=True)
    return row


def time_and_false_advice(path, runs):
    """The members are fitted once here, so that many candidates can be tried."""
    name, classify, X, y, n = load_table(path)
    scoring, pool = scoring_for(classify), tree_pool(classify)
    splits = make_splits(5, X[:n], y[:n], None, classify)
    outputs = read_model(
        pool, as_numbers(X)[:n], y[:n], responses=["predict_proba"], cv=splits
    )
    members, start = members_to_blend(outputs, pool), time.process_time()
    tables, _ = fit_candidates("auto", X[:n], y[:n], splits, classify=classify, seed=0)
    advise(members, tables, scoring)
    row = {"set": name, "seconds": time.process_time() - start, "noise": 0, "copy": 0}
    for run in range(runs):
        for kind, table in useless(members, run):
            row[kind] += (
                advise(members, {kind: table}, scoring, run).advised is not None
            )
    return row


def growth(path):
    """The candidates' time on ever more rows, drawn with noise from one set."""
    _, classify, X, y, _ = load_table(path)
    rng = np.random.default_rng(0)
    for n in (1500, 6000, 24000):
        rows = rng.integers(len(y), size=n)
        table = as_numbers(X)[rows]
        table += 0.1 * table.std(axis=0) * rng.normal(size=table.shape)
        splits = make_splits(5, table, y[rows], None, classify)
        start = time.process_time()
        fit_candidates("auto", table, y[rows], splits, classify=classify, seed=0)
        yield {"rows": n, "seconds": time.process_time() - start}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "tables", type=Path, help="a folder of NAME.csv.gz, with the column 'target'"
    )
    arguments.add_argument("--runs", type=int, default=3, help="of useless candidates")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted(args.tables.glob("*.csv.gz"))
    rows = list(map(follow_advice, paths))
    show("Test loss with the advice, over that of the pool's blend", rows)
    print(
        pd.DataFrame(rows).groupby("classify")["ratio"].agg([gmean, "max"]), flush=True
    )
    rows = [time_and_false_advice(path, args.runs) for path in paths]
    show(f"The candidates' time, and useless ones advised in {args.runs} runs", rows)
    show("Fitting the candidates on phoneme", growth(args.tables / "phoneme.csv.gz"))
