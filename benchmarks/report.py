"""The report's time and its advice on satimage, and the memory of streamed counts."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from _common import load, parser, peak_megabytes, show, timed
from _report_cases import CASES, COMPARED
from joblib import Parallel, delayed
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
from skdiversity.metrics import PairwiseCounts


def time_and_memory(case, checkout):
    """In a process of its own, which imports the package from this checkout."""
    script = Path(__file__).with_name("_report_cases.py")
    result = subprocess.run(
        [sys.executable, script, case],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(result.stdout)


def speed(earlier):
    for case in CASES:
        row = {"case": case} | time_and_memory(case, Path(__file__).parents[1])
        if earlier is not None and case in COMPARED:
            before = time_and_memory(case, earlier)
            row |= {f"earlier, {key}": value for key, value in before.items()}
            row["times faster"] = before["seconds"] / row["seconds"]
        yield row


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
    options = parser(__doc__, data=True)
    options.add_argument(
        "--earlier", type=Path, metavar="DIR", help="a checkout of an earlier commit"
    )
    options.add_argument("--speed", action="store_true", help="only time the report")
    given = options.parse_args()
    show(
        "The report's time, and the process's peak memory",
        list(speed(given.earlier)),
        2,
    )
    if given.speed:
        sys.exit()
    folder = given.data
    show("100,000,000 x 50 through PairwiseCounts", [streaming()], 1)
    show(
        "Forests, of 20, in which a tree or a pair is named", list(false_alarms(folder))
    )
    satimage(folder)
