"""The report's time and its advice on satimage, and the memory of streamed counts."""

from functools import partial

import numpy as np
from _common import load, parser, peak_megabytes, show, timed
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import diversity_report
from skdiversity.datasets import make_dependent_errors
from skdiversity.inspection import DiversityReport
from skdiversity.metrics import PairwiseCounts


def report_time():
    X, y = load("digits", None)
    fit = timed(lambda: RandomForestClassifier(random_state=0).fit(X, y))[0]
    X, X_test, y, y_test = train_test_split(X, y, test_size=1000, random_state=0)
    forest = RandomForestClassifier(random_state=0).fit(X, y)
    ours = timed(lambda: str(diversity_report(forest, X_test, y_test)), 3)[0]
    return {"report (s)": ours, "one fit (s)": fit, "fits": ours / fit}


def probabilities(n_samples, n_members):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_samples)
    noise = rng.normal(size=(n_samples, 1)) + rng.normal(size=(n_samples, n_members))
    return y, expit(np.linspace(0.5, 1.5, n_members) * (2 * y[:, None] - 1) + noise)


def time_by_scoring(n_samples, n_members):
    data, repeats = probabilities(n_samples, n_members), 3 if n_samples < 10_000 else 1
    for scoring in (None, "roc_auc", "neg_log_loss"):
        report = partial(DiversityReport.from_predictions, *data, scoring=scoring)
        row = {
            "samples": n_samples,
            "members": n_members,
            "scoring": scoring or "default",
        }
        row["seconds"] = timed(report, repeats)[0]
        row["without remedies"] = timed(partial(report, remedies=False), repeats)[0]
        yield row | {"peak MB": peak_megabytes(report)}


def large_forest():
    X, y = load("digits", None)
    X, X_test, y, y_test = train_test_split(X, y, test_size=1000, random_state=0)
    forest = RandomForestClassifier(1000, random_state=0).fit(X, y)
    report = partial(diversity_report, forest, X_test, y_test)
    return {
        "seconds": timed(report, 1)[0],
        "without remedies": timed(partial(report, remedies=False), 1)[0],
    }


def streaming():
    batches = [
        make_dependent_errors(100_000, 50, structure="twins", random_state=seed)[:2]
        for seed in range(4)
    ]
    counts = PairwiseCounts()

    def stream():
        for i in range(1000):  # each a fresh copy, as if it had been read
            counts.update(*map(np.copy, batches[i % 4]))

    seconds, memory = timed(partial(peak_megabytes, stream), 1)
    expected = sum(PairwiseCounts().update(*batch) for batch in batches)
    np.testing.assert_allclose(counts.pairwise(), expected.pairwise(), atol=1e-12)
    return {"samples": int(counts.n_samples), "seconds": seconds, "peak MB": memory}


def stands_out(X, y, n_trees, seed):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.4, random_state=seed)
    forest = RandomForestClassifier(n_trees, random_state=seed).fit(X, y)
    quick = {"method": "plugin", "n_permutations": 19, "remedies": False}
    found = diversity_report(forest, X_test, y_test, **quick).to_dict()
    return any(found[key] for key in ("drop", "weak", "needed", "pair"))


def false_alarms(folder):
    for name in ("digits", "breast_cancer_wisconsin", "vehicle", "satimage"):
        data, row = load(name, folder), {"data": name}
        for n_trees in (5, 20, 100):
            jobs = (delayed(stands_out)(*data, n_trees, seed) for seed in range(20))
            row[f"{n_trees} trees"] = sum(Parallel(n_jobs=-1)(jobs))
        yield row


def satimage(folder):
    X, y = load("satimage", folder)
    members = [
        ("logistic", LogisticRegression(max_iter=1000)),
        ("tree", DecisionTreeClassifier(random_state=0)),
        ("neighbours", KNeighborsClassifier()),
        ("bayes", GaussianNB()),
        ("svc", CalibratedClassifierCV(SVC(), ensemble=False)),
    ]
    vote = make_pipeline(StandardScaler(), VotingClassifier(members, voting="soft"))
    report = diversity_report(vote.fit(X[:4435], y[:4435]), X[4435:], y[4435:])
    print(f"\n{report}")
    means = (report.correlation.sum(axis=0) - 1) / 4
    rows = [
        {"member": name, "correlation": mean} for (name, _), mean in zip(members, means)
    ]
    show("Mean correlation with the other members' errors", rows)


if __name__ == "__main__":
    folder = parser(__doc__, data=True).parse_args().data
    show("The report on 100 trees and 1000 samples", [report_time()], 2)
    show("On 1000 trees", [large_forest()], 1)
    tables = [*time_by_scoring(2700, 12), *time_by_scoring(100_000, 50)]
    show("On a table of probabilities", tables, 2)
    show("100,000,000 x 50 through PairwiseCounts", [streaming()], 1)
    show(
        "Forests, of 20, in which a tree or a pair is named", list(false_alarms(folder))
    )
    satimage(folder)
