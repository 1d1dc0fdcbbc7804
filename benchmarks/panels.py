"""PanelCombiner beside the vote, crowd-kit, logistic stacking and BKS.

crowd-kit needs an environment of its own, and its Dawid-Skene needs no PyTorch:
pip install --no-deps crowd-kit; pip install attrs nltk pandas scikit-learn tqdm

The part on agreement needs the package krippendorff. All times are CPU times.
"""

import json
import subprocess
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, peak_megabytes, show
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

from skdiversity import AnswerLog, BKSCombiner, DiversityReport, PanelCombiner
from skdiversity._data.reader import read_table
from skdiversity.inspection._report.findings.agreement import how_much_agreement
from skdiversity.metrics import diversity_score

KINDS = ["crowd", "crowd with spammers", "independent", "shared errors", "one family"]
#: The panels whose answers differ by item.
OPEN = ["gsm8k"]
PARTS = ["real", "labels", "open", "fewer", "simulated", "agreement"]
PARTS += ["speed", "logs", "report"]


def timed(function, repeats):
    """The least CPU time of several calls, and the result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def log_of(table):
    long = table.stack().dropna()
    return AnswerLog(*map(long.index.get_level_values, (0, 1)), long)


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
    answers, seconds = crowd_kit_on_long(python, long, repeats)
    return answers.reindex(table.index), seconds


def crowd_kit_on_long(python, long, repeats):
    run = subprocess.run(
        [python, Path(__file__).with_name("_dawid_skene.py"), str(repeats)],
        input=long.rename("label").to_csv(),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    result = json.loads(run.stdout)
    return pd.Series(result["answers"]), result["seconds"]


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


def label_gains(panels, n_draws=50):
    """What labels add to the combiner, on the items that have none."""
    for name, (table, y) in panels.items():
        rng = np.random.default_rng(0)
        without = right(PanelCombiner().fit(table), table, y)
        vote = right(PanelCombiner(strategy="average").fit(table), table, y)
        row = {"panel": name, "no labels, over the vote": 100 * (without - vote).mean()}
        for n_labels in (30, 100, 300):
            if n_labels > 0.75 * len(y):
                continue
            gains = []
            for _ in range(n_draws):
                draw = rng.choice(len(y), n_labels, replace=False)
                gains.append(
                    with_labels(table, y, draw) - np.delete(without, draw).mean()
                )
            row[f"{n_labels} labels"] = 100 * np.mean(gains)
            row[f"worst of {n_labels}"] = 100 * np.min(gains)
        yield row


def same_as_wide(panels):
    for name, (table, y) in panels.items():
        log, few = log_of(table), y.iloc[::10]
        labels = "open" if name in OPEN else None
        wide = PanelCombiner(labels=labels).fit(table, few.reindex(y.index))
        long = PanelCombiner(labels=labels).fit(log, few)
        yield {
            "panel": name,
            "other answers": np.sum(wide.predict(table) != long.predict(log)),
            "confidence": np.abs(wide.confidence(table) - long.confidence(log)).max(),
        }


def open_answers(table, y, n_draws=50):
    rng, is_right = np.random.default_rng(0), table.eq(y, axis=0)
    yield {"method": "best member", "accuracy": is_right.mean().max()}
    yield {"method": "some member", "accuracy": is_right.any(axis=1).mean()}
    # As everywhere in this file, a tied vote is an even guess.
    counts = np.array([table.eq(table[c], axis=0).sum(axis=1) for c in table]).T
    leads = counts == counts.max(axis=1, keepdims=True)
    vote = (is_right.to_numpy() & leads).sum(axis=1) / leads.sum(axis=1)
    yield {"method": "vote", "accuracy": vote.mean()}
    for n_labels in (0, 30, 100, 300):
        scores = []
        for _ in range(n_draws if n_labels else 1):
            known = rng.permutation(len(y)) < n_labels
            panel = PanelCombiner(labels="open").fit(table, y.where(known))
            rest = table[~known]
            scores.append([panel.score(rest, y[~known]), panel.confidence(rest).mean()])
        means = dict(zip(["accuracy", "confidence"], np.mean(scores, axis=0)))
        yield {"method": f"{n_labels} labels"} | means


def fewer_answers(name, table, y, n_splits=5):
    """Fit on a labelled half, and hide all but some answers of the other half."""
    rng, size = np.random.default_rng(0), table.shape[1]
    random, fixed = {j: [] for j in (1, 2, 3, size)}, {1: [], 2: []}
    for _ in range(n_splits):
        train = rng.permutation(len(y)) < len(y) / 2
        panel = PanelCombiner(labels="open" if name in OPEN else None)
        panel.fit(table[train], y[train])
        test, truth = table[~train], y[~train]

        def outcome(kept, panel=panel, test=test, truth=truth):
            some = test.where(np.broadcast_to(kept, test.shape))
            rows = some.notna().any(axis=1)
            some = some[rows]
            return panel.score(some, truth[rows]), panel.confidence(some).mean()

        turn = np.where(test.notna(), rng.random(test.shape), 2).argsort().argsort()
        for j, outcomes in random.items():
            outcomes.append(outcome(turn < j))
        for j, outcomes in fixed.items() if size < 10 else ():
            subsets = combinations(range(size), j)
            outcomes.append([outcome(np.isin(range(size), s)) for s in subsets])
    for j, outcomes in random.items():
        accuracy, confidence = np.mean(outcomes, axis=0)
        row = {"panel": name, "answers": "all" if j == size else j}
        row |= {"accuracy": accuracy, "confidence": confidence}
        if fixed.get(j):
            gaps = np.abs(np.diff(np.mean(fixed[j], axis=0)))
            row |= {
                "worst fixed members": gaps.max(),
                "within 0.05": np.mean(gaps < 0.05),
            }
        yield row


def alpha_errors():
    import krippendorff

    rng = np.random.default_rng(0)
    for level in ("nominal", "ordinal", "interval"):
        errors = []
        for _ in range(200):
            shape = rng.integers(10, 300), rng.integers(2, 12)
            table = (
                rng.integers(4, size=(shape[0], 1)) + rng.integers(3, size=shape) ** 2
            )
            table = np.where(rng.random(shape) < rng.uniform(0, 0.5), np.nan, table)
            ours = diversity_score(
                None, table, measure="krippendorff_alpha", level=level, missing="skip"
            )
            errors.append(
                ours - krippendorff.alpha(table.T, level_of_measurement=level)
            )
        yield {"level": level, "greatest difference": f"{np.abs(errors).max():.0e}"}


def ratings(rng, n, m=5, shares=(0.5, 0.5), skill=0.7, gaps=0.0, group=1, kind=None):
    """A table without truth, its weights and its groups."""
    groups, shape = np.arange(n) // group, (n, m)
    if kind == "numbers":
        table = rng.normal(size=(n, 1)) + rng.standard_t(6, shape) * 0.5
    else:
        y, guesses = (rng.choice(len(shares), s, p=shares) for s in ((n, 1), shape))
        skills = rng.beta(2 * skill, 2 - 2 * skill, n)[groups, None]
        table = np.where(rng.random(shape) < skills, y, guesses)
    table = np.where(rng.random(shape) < gaps, np.nan, table)
    weight = rng.lognormal(size=n) if kind == "weights" else None
    return table, weight, groups if group > 1 else None


def alpha_coverage(n_runs=500):
    def alpha(table, weight, groups):
        options = {"sample_weight": weight, "groups": groups, "missing": "skip"}
        return how_much_agreement(read_table(table, **options), None)[0]["alpha"]

    cases = {
        "5 members": {},
        "2 members": {"m": 2},
        "chance": {"skill": 0.01},
        "near perfect": {"skill": 0.985},
        "5 classes, 60% gaps": {"shares": [0.2] * 5, "gaps": 0.6, "m": 8},
        "a class of 5%": {"shares": (0.95, 0.05)},
        "groups of 5": {"group": 5},
        "weights": {"kind": "weights"},
        "numbers": {"kind": "numbers"},
    }
    for name, options in cases.items():
        rng, row = np.random.default_rng(0), {"case": name}
        truth = alpha(*ratings(rng, 500_000, **options))["value"]
        for n in (30, 100, 1000):
            runs = [alpha(*ratings(rng, n, **options)) for _ in range(n_runs)]
            shown = [run for run in runs if run and run["low"] is not None]
            covers = [run["low"] <= truth <= run["high"] for run in shown]
            row[f"shown, {n}"] = len(shown) / n_runs
            row[f"covers, {n}"] = np.mean(covers) if covers else np.nan
        yield row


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


def crowd(n_items, n_workers, n_each, labels=("cat", "dog", "emu")):
    """The three columns of a log, and the truth."""
    rng, labels = np.random.default_rng(0), np.array(labels, object)
    y, item = rng.integers(len(labels), size=n_items), np.arange(n_items).repeat(n_each)
    steps = rng.integers(1, n_workers // n_each, (n_items, n_each)).cumsum(axis=1)
    worker = (rng.integers(n_workers, size=(n_items, 1)) + steps).ravel() % n_workers
    knows = rng.random(len(item)) < rng.uniform(0.1, 0.9, n_workers)[worker]
    answer = np.where(knows, y[item], rng.integers(len(labels), size=len(item)))
    order = rng.permutation(len(item))
    return (item[order], worker[order], labels[answer[order]]), labels[y]


def large_logs(python):
    for n_items in (10_000, 100_000, 1_000_000):
        columns, y = crowd(n_items, n_items // 20, 5)
        reading, log = timed(partial(AnswerLog, *columns), 3)

        def combine(log=log):
            return PanelCombiner().fit(log).predict(log)

        seconds, answers = timed(combine, 3)
        row = {
            "answers": 5 * n_items,
            "AnswerLog (s)": reading,
            "fit and predict (s)": seconds,
            "peak MB": peak_megabytes(combine),
            "accuracy": np.mean(answers == y),
        }
        if n_items <= 100_000:
            index = pd.MultiIndex.from_arrays(columns[:2], names=["task", "worker"])
            theirs, seconds = crowd_kit_on_long(python, pd.Series(columns[2], index), 1)
            is_right = theirs.rename(int).sort_index().to_numpy() == y
            row |= {"crowd-kit (s)": seconds, "its accuracy": is_right.mean()}
        yield row


def report_on_a_log():
    columns, y = crowd(50_000, 750, 3)
    for name, truth in {"none": None, "all": y}.items():

        def report(truth=truth):
            return str(DiversityReport.from_predictions(truth, AnswerLog(*columns)))

        seconds, _ = timed(report, 1)
        yield {"labels": name, "seconds": seconds, "peak MB": peak_megabytes(report)}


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
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    args = arguments.parse_args()
    every = {path.stem: read_panel(path) for path in sorted(args.panels.glob("*.csv"))}
    panels = {name: panel for name, panel in every.items() if name not in OPEN}
    if "real" in args.only:
        rows = [
            {"panel": name} | accuracy(*panel, args.crowd_kit, 50, 3)
            for name, panel in panels.items()
        ]
        show("Accuracy on real panels", with_mean(rows), 4)
        show("A log beside its wide table", list(same_as_wide(every)), 12)
    if "labels" in args.only:
        rows = list(label_gains(panels))
        median = pd.DataFrame(rows).median(numeric_only=True).to_dict()
        show("Points gained", [*with_mean(rows), {"panel": "median"} | median], 1)
    if "open" in args.only:
        for name in every.keys() & OPEN:
            show(f"Open answers: {name}", list(open_answers(*every[name])))
    if "fewer" in args.only:
        rows = [row for name in every for row in fewer_answers(name, *every[name])]
        show("Fewer answers at predict than in fit", rows)
    if "simulated" in args.only:
        show("Accuracy on simulated panels", with_mean(list(simulated(args.crowd_kit))))
    if "agreement" in args.only:
        show("Alpha beside the package krippendorff", list(alpha_errors()))
        show("Coverage of alpha's interval", list(alpha_coverage()))
    if "speed" in args.only:
        show("Without labels", list(speed(panels, args.crowd_kit)), 1)
        show("Fit and predict, 100,000 x 300, 97% missing", list(large_table()), 2)
    if "logs" in args.only:
        show("Logs with five answers to an item", list(large_logs(args.crowd_kit)))
    if "report" in args.only:
        show("The report, 50,000 items x 750 workers x 3", list(report_on_a_log()), 1)
