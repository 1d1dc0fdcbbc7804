"""Do the report's intervals cover the truth, and how often are its verdicts false?"""

import re
import warnings
from collections import defaultdict

import numpy as np
from _common import parser, show
from _populations import Classifiers, Regressors
from joblib import Parallel, delayed

from skdiversity import PanelCombiner, ProbabilityBlender, RegressionBlender
from skdiversity.inspection import DiversityReport

SETTINGS = {
    "3 independent, 2% error": Classifiers(3, 0, error=0.02),
    "25 independent, 2% error": Classifiers(25, 0, error=0.02),
    "9, 2% error, 5% positives": Classifiers(9, error=0.02, positives=0.05),
    "5 independent": Classifiers(5, 0),
    "4 independent, 5% positives": Classifiers(4, 0, positives=0.05),
    "25": Classifiers(25),
    "3, one as good as their vote": Classifiers(3, 0, first=0.15625),
    "5 independent, equal rows in groups": Classifiers(5, 0, groups="equal"),
    "5, uneven groups": Classifiers(5, groups="uneven"),
    "5, weighted rows": Classifiers(5, weights=True),
    "5, f1, 5% positives": Classifiers(5, scoring="f1", positives=0.05),
    "5, AUC, 5% positives": Classifiers(5, scoring="roc_auc", positives=0.05),
    "3, AUC, 2% error": Classifiers(3, scoring="roc_auc", error=0.02),
    "9, log loss, 2% error": Classifiers(9, scoring="neg_log_loss", error=0.02),
    "25 regressors": Regressors(25),
    "3 regressors, uneven groups": Regressors(3, groups="uneven", first=1.5),
    "5 regressors, t(5) residuals": Regressors(5, freedom=5),
    "5 regressors, t(3) residuals": Regressors(5, freedom=3),
    "5 independent regressors, AR(1) 0.5": Regressors(5, 0, autocorrelation=0.5),
    "5 independent regressors, AR(1) 0.9": Regressors(5, 0, autocorrelation=0.9),
    "5, AR(1) 0.5": Classifiers(5, autocorrelation=0.5),
    "5 independent, AR(1) 0.9": Classifiers(5, 0, autocorrelation=0.9),
    "5, f1, 2% positives": Classifiers(5, scoring="f1", positives=0.02, n_samples=600),
    "5, f1, 2% positives, few pass 0.5": Classifiers(
        5, scoring="f1", positives=0.02, n_samples=600, timid=3.5
    ),
    "50 on 40 rows, log loss": Classifiers(50, scoring="neg_log_loss", n_samples=40),
    "5, margins": Classifiers(5, margins=True),
    "5, margins, AUC": Classifiers(5, scoring="roc_auc", margins=True),
}
# Truths from many samples are this close.
NOISE = 0.01


def fitted_remedy(remedy, pool, y, y_pred, extra):
    params = {"best member": {"strategy": "best"}, "blend": {}}[remedy["name"]]
    if isinstance(pool, Regressors):
        model = RegressionBlender()
    elif y_pred.dtype.kind == "f":
        response = "decision_function" if pool.margins else "predict_proba"
        model = ProbabilityBlender(
            scoring=pool.scoring or "accuracy", layout="member", response=response
        )
    else:
        model = PanelCombiner(scoring=pool.scoring)
    return model.set_params(**params).fit(y_pred, y, **extra)


def intervals(found, pool):
    """Each estimate's kind, the estimate, and the truth."""
    size, part = pool.n_members, found["ensemble"]
    whole, own = pool.mean_loss(size), [pool.loss((0,)), pool.loss((1,))]
    yield "losses", "loss", part["loss"], whole
    yield "losses", "average member", part["average_member_loss"], pool.mean_loss(1)
    yield "losses", "best member", part["best_member_loss"], min(own)
    yield "gains", "over best", part["gain_over_best"], min(own) - whole
    yield "gains", "over average", part["gain_over_average"], pool.mean_loss(1) - whole
    for point in part["curve"]:
        yield "losses", "curve", point["loss"], pool.mean_loss(point["n_members"])
    for i, row in enumerate(found["members"]):
        yield "losses", "member", row["loss"], own[i > 0]
        yield "gains", "if dropped", row["change_if_dropped"], pool.without(i) - whole
    part, truth = found["dependence"], dict(pool.dependence)
    truth["effective_members"] = size / (1 + (size - 1) * truth["correlation"])
    truth["worth"] = size / (1 + (size - 1) * truth["worth_correlation"])
    # Timid members err mostly on one class, whose figures are not those of all.
    by_class = [] if getattr(pool, "timid", 0) else part["by_class"]
    for where, rows in (("", [part]), (" by class", by_class)):
        for row in rows:
            row = row | (row.get("decomposition") or {})
            for key in truth.keys() & row.keys():
                kind = "information" if key.startswith("I_") else "losses"
                if "correlation" in key or key in ("effective_members", "worth"):
                    kind = "correlations"
                yield kind, key + where, row[key], truth[key]


def false_verdicts(found, pool):
    size, verdict = pool.n_members, found["ensemble"]["verdict"]
    whole, own = pool.mean_loss(size), [pool.loss((0,)), pool.loss((1,))]
    close = NOISE * whole
    position = {row["name"]: i for i, row in enumerate(found["members"])}

    def change(name):
        return pool.without(position[name]) - whole

    return {
        "better": verdict == "better than the best member" and min(own) < whole + close,
        "worse": verdict == "worse than the best member" and whole < min(own) + close,
        "beats average": verdict == "better than the average member"
        and pool.mean_loss(1) < whole + close,
        "drop": found["drop_helps"] and change(found["drop"]) > -close,
        "weak": any(position[name] or pool.first <= 1 for name in found["weak"]),
        "needed": any(position[name] or pool.first >= 1 for name in found["needed"]),
        "doubt": bool({"suspected leak", "no better than chance"} & {*found["notes"]}),
        "ordered": "ordered rows" in found["notes"] and not pool.autocorrelation,
        "pair": found["pair"] is not None,
        "dependent": bool(found["chance"]["dependent"]) and not pool.shared,
    }


def run(pool, seed, remedies):
    y, y_pred, extra = pool.draw(np.random.default_rng(seed))
    options = {"scoring": pool.scoring, "n_permutations": 39, "remedies": remedies}
    if getattr(pool, "margins", False):
        options["response"] = "decision_function"
    found = DiversityReport.from_predictions(y, y_pred, **options, **extra).to_dict()
    checks, verdicts = list(intervals(found, pool)), false_verdicts(found, pool)
    # The truth of a remedy is what it gains once it is fitted on these samples.
    gains = {
        remedy["name"]: pool.gain_of(fitted_remedy(remedy, pool, y, y_pred, extra))
        for remedy in found["remedies"]
        if remedy["name"] in ("best member", "blend")
    }
    whole = pool.mean_loss(pool.n_members)
    for remedy in found["remedies"]:
        if remedy["name"] == "threshold":
            gains["threshold"] = pool.gain_of_threshold(remedy["threshold"])
        if (gain := gains.get(remedy["name"])) is not None:
            checks.append(("remedies", "remedy's gain", remedy["gain"], gain))
            checks.append(("remedies", "remedy's loss", remedy["loss"], whole - gain))
    best = max(gains.values(), default=0)
    verdicts["recommends"] = found["outcome"] == "helps" and best <= 0
    verdicts["will not help"] = (
        found["outcome"] == "will not help" and best > 0.02 * whole
    )
    return checks, verdicts


def calibrate(name, n_runs, remedies):
    warnings.simplefilter("ignore")
    covers, verdicts, n_withheld = defaultdict(list), defaultdict(list), 0
    for seed in range(n_runs):
        checks, false = run(SETTINGS[name], seed, remedies)
        for kind, key, estimate, truth in checks:
            if estimate is None or estimate["low"] is None:
                n_withheld += 1
            else:
                covers[kind, key].append(estimate["low"] <= truth <= estimate["high"])
        for key, value in false.items():
            verdicts[key].append(value)
    row, misses = {"members": name}, []
    for (kind, key), hits in covers.items():
        # A rate on a handful of intervals says nothing.
        if len(hits) >= n_runs / 5:
            row[kind] = min(row.get(kind, 100), 100 * np.mean(hits))
        if np.mean(hits) < 0.92:
            misses.append(f"{key} {sum(hits)}/{len(hits)}")
    n_shown = sum(map(len, covers.values()))
    worst = max(verdicts, key=lambda key: sum(verdicts[key]))
    row["withheld"] = 100 * n_withheld / (n_shown + n_withheld)
    row |= {"false": 100 * np.mean(verdicts[worst]), "which": worst}
    row["recommends"] = 100 * np.mean(verdicts["recommends"])
    print(f"{name}. Under 92%: {', '.join(misses) or 'none'}.", flush=True)
    return row


def level(name, n_runs):
    """How often independent members are called dependent."""
    warnings.simplefilter("ignore")
    quick, calls = {"method": "plugin", "remedies": False, "n_permutations": 39}, []
    for seed in range(n_runs):
        y, y_pred, extra = SETTINGS[name].draw(np.random.default_rng(seed))
        found = DiversityReport.from_predictions(y, y_pred, **quick, **extra).to_dict()
        calls.append(bool(found["chance"]["dependent"]))
    print(f"{name}: {np.mean(calls):.1%}", flush=True)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=200)
    options.add_argument("--jobs", type=int, default=-1)
    options.add_argument("--only", default="", help="settings whose name matches this")
    options.add_argument("--no-remedies", action="store_true")
    options.add_argument("--level", action="store_true", help="only the test's level")
    given = options.parse_args()
    if given.level:
        Parallel(n_jobs=given.jobs)(
            delayed(level)(name, given.runs)
            for name, pool in SETTINGS.items()
            if not pool.shared and re.search(given.only, name)
        )
        raise SystemExit
    rows = Parallel(n_jobs=given.jobs)(
        delayed(calibrate)(name, given.runs, not given.no_remedies)
        for name in SETTINGS
        if re.search(given.only, name)
    )
    show(
        "The least coverage of each kind, and the verdict most often false (%)", rows, 1
    )
