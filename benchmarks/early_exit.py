"""Early exit: whether it keeps its promise, what it saves, and how fast it is.

"simulation" and "overhead" need no data. "pools", "panels" and "blends" need --data,
with those subfolders ("tables" for the blends), and "blends" needs LightGBM.
"""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from _common import OPENML_IDS, load, parser, peak_megabytes, show
from panels import read_panel
from scipy.special import expit
from scipy.stats import gmean
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import (
    BlendedClassifier,
    EarlyExitClassifier,
    EarlyExitCombiner,
    PanelCombiner,
    ProbabilityBlender,
)

N_TIMED = 20_000


def serve(model, table):
    """Run the user's loop on an array: the labels, and who was asked for each row."""
    fails = pd.isna(table).reshape(*table.shape[:2], -1).any(axis=2)
    so_far, asked = np.full(table.shape, np.nan, table.dtype), np.zeros_like(fails)
    rows = np.arange(len(table))
    while len(rows):
        members = model.next_member(so_far[rows], (asked & fails)[rows])
        rows, members = rows[pd.notna(members)], members[pd.notna(members)].astype(int)
        so_far[rows, members], asked[rows, members] = table[rows, members], True
    return model.predict(so_far, asked & fails), asked


def race(*functions, repeats=3):
    """The best wall and processor time of each, in turns: shape (functions, 2)."""
    best = np.full((len(functions), 2), np.inf)
    for _, (times, function) in product(range(repeats), zip(best, functions)):
        start = np.array([time.perf_counter(), time.process_time()])
        function()
        np.minimum(times, (time.perf_counter(), time.process_time()) - start, out=times)
    return best


def speedup(whole, early, X, repeats=3):
    slow, fast = race(*(partial(m.predict, X) for m in (whole, early)), repeats=repeats)
    return dict(zip(["wall", "cpu"], slow / fast))


def summarised(rows, name, function, columns):
    summary = {column: function([row[column] for row in rows]) for column in columns}
    return {next(iter(rows[0])): name} | summary


def draw(rng, n_rows, *, kind="probabilities", group_size=1, shift=0):
    """Eight members of unequal noise. A group's rows share most of all their noise."""

    def noise(width):
        shared = rng.normal(size=(n_rows // group_size, width)).repeat(group_size, 0)
        return 0.95 * shared + 0.31 * rng.normal(size=(n_rows, width))

    margin = noise(1) - shift
    scores = margin + 0.3 * noise(1) + noise(8) * np.linspace(0.25, 0.6, 8)
    table = (scores > 0).astype(float) if kind == "labels" else expit(3 * scores)
    return table, (margin[:, 0] > 0).astype(int)


def simulation(arguments):
    grid = product([0.001, 0.01, 0.05], [200, 1000, 5000])
    settings = [("probabilities", t, n) for t, n in grid if n * t >= 1]
    settings += [("labels", t, n) for t, n in product([0.01, 0.05], [200, 5000])]
    settings += [("groups of 10", 0.01, 5000), ("groups of 10", 0.05, 1000)]
    settings += [("2% positives", t, 5000) for t in (0.01, 0.05)]
    settings += [("2% positives", 0.05, 1000)]
    rows = []
    for seed, (name, tolerance, n_rows) in enumerate(settings):
        rng, is_rare = np.random.default_rng(seed), name == "2% positives"
        population = partial(draw, rng, kind=name, shift=2.054 * is_rare)
        size, results = 10 if name.startswith("groups") else 1, []
        for _ in range(arguments.runs // {200: 1, 1000: 2, 5000: 4}[n_rows]):
            model = EarlyExitCombiner(
                PanelCombiner() if name == "labels" else ProbabilityBlender(),
                tolerance=tolerance,
                class_weight="balanced" if is_rare else None,
            )
            groups = np.arange(n_rows) // size if size > 1 else None
            model.fit(*population(n_rows, group_size=size), groups=groups)
            new = population(20_000 if is_rare or tolerance < 0.01 else 5000)[0]
            whole = model.combiner_.predict(new)
            differs = pd.Series(model.predict(new) != whole)
            share = differs.groupby(whole).mean().mean() if is_rare else differs.mean()
            results.append((100 * share, serve(model, new[:1000])[1].sum(1).mean()))
        shares, asked = np.array(results).T
        rows.append(
            {"answers": name, "rows": n_rows, "tolerance %": 100 * tolerance}
            | {
                "differ %": shares.mean(),
                "s.e.": shares.std(ddof=1) / len(shares) ** 0.5,
            }
            | {"fewer": 8 / asked.mean()}
        )
    show("The promise, for a table of 8 members", rows)


def models(arguments):
    """Here the folds' members stand in for the final ones."""
    members = [
        ("linear", LogisticRegression()),
        ("bayes", GaussianNB()),
        ("knn", KNeighborsClassifier(15)),
        *((f"depth {d}", DecisionTreeClassifier(max_depth=d)) for d in (4, 8)),
    ]
    ensembles = {
        "soft vote": VotingClassifier(members, voting="soft"),
        "hard vote": VotingClassifier(members),
        "stack": StackingClassifier(members),
        "blend": BlendedClassifier(members),
        "AdaBoost": AdaBoostClassifier(members[3][1], n_estimators=20),
    }
    rows = []
    for (name, ensemble), n_rows in product(ensembles.items(), [300, 2000]):
        results = []
        for seed in range(arguments.runs // (5 if n_rows < 1000 else 15)):
            X, y = make_classification(
                n_rows + 5000, 8, n_informative=5, n_classes=3, random_state=seed
            )
            model = EarlyExitClassifier(ensemble, random_state=seed)
            model, new = model.fit(X[:n_rows], y[:n_rows]), X[n_rows:]
            differs = model.predict(new) != model.estimator_.predict(new)
            asked = model.members_asked(new).mean() / len(model.order_)
            results.append((100 * differs.mean(), asked))
        shares, asked = np.array(results).T
        rows.append(
            {"ensemble": name, "rows": n_rows, "differ %": shares.mean()}
            | {
                "s.e.": shares.std(ddof=1) / len(shares) ** 0.5,
                "fewer": 1 / asked.mean(),
            }
        )
    show("The promise, for fitted ensembles", rows)


def pools(arguments):
    rows, rng = [], np.random.default_rng(0)
    for path in sorted((arguments.data / "pools").glob("*.npz")):
        pool = np.load(path)
        if pool["oof"].ndim < 3:
            continue
        table, y, new, truth = (pool[key] for key in ("oof", "y", "test", "y_test"))
        model = EarlyExitCombiner(ProbabilityBlender()).fit(table, y)
        (labels, asked), whole = serve(model, new), model.combiner_.predict(new)
        mean, size = asked.sum(axis=1).mean(), table.shape[1]
        # A mixture of the two nearest sizes has the same mean cost.
        sizes, upper = [int(mean), int(mean) + 1], mean % 1
        fixed = [b.predict(new) for b in ProbabilityBlender().fit_path(table, y, sizes)]
        mixed = partial(np.average, weights=[1 - upper, upper])
        frozen, ratios = FrozenEstimator(model.combiner_), []
        for costs in 10 ** rng.uniform(0, 2, (5, size)):
            knowing = EarlyExitCombiner(frozen, costs=costs).fit(table)
            ratios.append(
                (asked @ costs).mean() / (serve(knowing, new)[1] @ costs).mean()
            )
        accuracy = np.mean(whole == truth)
        rows.append(
            {
                "pool": path.stem,
                "fewer": size / mean,
                "differ %": 100 * np.mean(labels != whole),
                "accuracy change": 100 * (np.mean(labels == truth) - accuracy),
                "fixed: differ %": 100 * mixed([np.mean(f != whole) for f in fixed]),
                "fixed: change": 100
                * (mixed([np.mean(f == truth) for f in fixed]) - accuracy),
                "cheaper with costs": gmean(ratios),
                "at least": min(ratios),
            }
        )
    columns = list(rows[0])[1:]
    ends = [summarised(rows, f.__name__, f, columns) for f in (np.mean, np.median)]
    show("Blends of 12 classifiers, beside max_members at the same cost", rows + ends)


def panels(arguments):
    rows = []
    for name in "llmbar", "llmjudge", "mmlupro":
        table, truth = read_panel(arguments.data / "panels" / f"{name}.csv")
        table, truth, results = table.to_numpy(object), truth.to_numpy(object), []
        for seed in range(arguments.runs // 2):
            past, new, y, y_new = train_test_split(
                table, truth, test_size=0.5, random_state=seed
            )
            model = EarlyExitCombiner(PanelCombiner()).fit(past, y)
            (labels, asked), whole = serve(model, new), model.combiner_.predict(new)
            change = np.mean(labels == y_new) - np.mean(whole == y_new)
            results.append((asked.mean(), 100 * np.mean(labels != whole), 100 * change))
        asked, shares, change = np.array(results).T
        rows.append(
            {"panel": name, "fewer": 1 / asked.mean(), "differ %": shares.mean()}
            | {"accuracy change": change.mean()}
            | {"s.e. of differ": shares.std(ddof=1) / len(shares) ** 0.5}
        )
    show("Judges", [*rows, summarised(rows, "mean", np.mean, list(rows[0])[1:4])])


def repeated(X, seed=0):
    """The rows to time: the test rows, drawn with replacement."""
    rows = np.random.default_rng(seed).integers(len(X), size=N_TIMED)
    return getattr(X, "iloc", X)[rows]


def forests(arguments):
    rows = []
    for name in OPENML_IDS:
        X, y = load(name, arguments.data)
        X, new, y, _ = train_test_split(X, y, test_size=0.5, random_state=0)
        forest = RandomForestClassifier(300, random_state=0).fit(X, y)
        model = EarlyExitClassifier(FrozenEstimator(forest), random_state=0).fit(X)
        row = {"data": name, "trees": model.members_asked(new).mean()}
        row["differ %"] = 100 * np.mean(model.predict(new) != forest.predict(new))
        row |= speedup(forest, model, many := repeated(new), 5)
        # Repeated rows take the same ways through the trees, which flatters sorting.
        noise = np.random.default_rng(0).normal(0, 0.1 * np.nanstd(new, 0), many.shape)
        row["distinct rows"] = speedup(forest, model, many + noise, 5)["cpu"]

        def one_by_one(predictor, new=new):
            return [predictor.predict(sample[None]) for sample in new[:30]]

        slow, fast = race(partial(one_by_one, forest), partial(one_by_one, model))
        row["one row"] = slow[0] / fast[0]
        forest.n_jobs = model.n_jobs = 2
        rows.append(row | {"2 threads": speedup(forest, model, repeated(new))["wall"]})
    mean = summarised(rows, "geometric mean", gmean, list(rows[0])[3:])
    show("Forests of 300 trees: times faster", [*rows, mean])


def blends(arguments):
    from lightgbm import LGBMClassifier
    from sklearn.calibration import CalibratedClassifierCV

    numbers = make_column_selector(dtype_include="number")
    text = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
    )
    members = {
        "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1),
        "forest": RandomForestClassifier(),
        "svm": CalibratedClassifierCV(SVC(), cv=3, ensemble=False),
        "neighbours": KNeighborsClassifier(15),
        "linear": LogisticRegression(max_iter=1000),
    }
    rows = []
    for path in sorted((arguments.data / "tables").glob("*.csv.gz")):
        name = path.name.partition(".")[0]
        if np.load(arguments.data / "pools" / f"{name}.npz")["oof"].ndim < 3:
            continue
        X = pd.read_csv(path)
        X, new, y, _ = train_test_split(
            X, X.pop("target"), test_size=1 / 3, random_state=0
        )
        blend = make_pipeline(encoder, BlendedClassifier(members))
        model = EarlyExitClassifier(blend, costs="time", random_state=0).fit(X, y)
        whole = model.estimator_
        rows.append(
            {
                "data": name,
                "order": " ".join(model.member_names_[i][:3] for i in model.order_),
                "members": model.members_asked(new).mean(),
                "differ %": 100 * np.mean(model.predict(new) != whole.predict(new)),
            }
            | speedup(whole, model, repeated(new))
        )
    ends = [summarised(rows, "mean", np.mean, ["members", "differ %"])]
    ends += [summarised(rows, "geometric mean", gmean, ["wall", "cpu"])]
    show("Blends of five models: times faster", rows + ends)


def overhead(arguments):
    """Time on the rows that need every member, and memory."""
    X, y = make_classification(62_000, 20, n_informative=10, flip_y=0.2, random_state=0)
    (X, new), y = np.split(X, [2000]), y[:2000]
    quick = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    quick += [("tree", DecisionTreeClassifier(max_depth=6))]
    usual = [
        *quick,
        ("forest", RandomForestClassifier()),
        ("knn", KNeighborsClassifier()),
    ]
    ensembles = {
        "forest of 300": (RandomForestClassifier(300), 0.01),
        "blend of 5": (BlendedClassifier(usual), 0.01),
        "vote of 3 quick models": (VotingClassifier(quick, voting="soft"), 0.01),
        "the same, too few rows": (VotingClassifier(quick, voting="soft"), 0.0001),
    }
    rows = []
    for name, (ensemble, tolerance) in ensembles.items():
        model = EarlyExitClassifier(ensemble, tolerance=tolerance, random_state=0)
        whole = model.fit(X, y).estimator_
        hard = repeated(new[model.members_asked(new) == len(model.order_)])
        row = {k: 1 / ratio for k, ratio in speedup(whole, model, hard, 7).items()}
        many = np.tile(new, (4, 1))
        for key, predictor in {"MB": model, "the ensemble's MB": whole}.items():
            row[key] = peak_megabytes(partial(predictor.predict, many))
        rows.append({"ensemble": name} | row)
    show("Where nothing exits: time over the ensemble's; memory for 240,000 rows", rows)


if __name__ == "__main__":
    parts = [simulation, models, pools, panels, forests, blends, overhead]
    parts = {part.__name__: part for part in parts}
    options = parser(__doc__, data=True)
    options.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options.add_argument(
        "--runs", type=int, default=60, help="of the smallest simulations"
    )
    arguments = options.parse_args()
    warnings.filterwarnings("ignore", "Every member will be asked")
    for name in arguments.only:
        if arguments.data is None and name in ("pools", "panels", "blends"):
            print(f"\n{name} needs --data.")
        else:
            parts[name](arguments)
