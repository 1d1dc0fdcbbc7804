"""One timed report, for report.py: ``python _report_cases.py CASE``."""

import json
import resource
import sys
from functools import partial

import numpy as np
from _common import load, timed
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import skdiversity
from skdiversity.inspection import DiversityReport, diversity_report


def table(n_samples, n_members, scoring):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_samples)
    noise = rng.normal(size=(n_samples, 1)) + rng.normal(size=(n_samples, n_members))
    proba = expit(np.linspace(0.5, 1.5, n_members) * (2 * y[:, None] - 1) + noise)
    return partial(DiversityReport.from_predictions, y, proba, scoring=scoring)


def forest(n_trees):
    X, y = load("digits", None)
    X, X_test, y, y_test = train_test_split(X, y, test_size=1000, random_state=0)
    model = RandomForestClassifier(n_trees, random_state=0).fit(X, y)
    return partial(diversity_report, model, X_test, y_test)


def crowd(n_items=50_000, n_workers=750):
    """Three answers for each item, from three different workers."""
    rng, labels = np.random.default_rng(0), np.array(list("ABCD"))
    y, items = rng.choice(labels, n_items), np.repeat(np.arange(n_items), 3)
    workers = (
        3 * rng.integers(n_workers // 3, size=len(items)) + np.arange(len(items)) % 3
    )
    knows = rng.random(len(items)) < rng.uniform(0.4, 0.95, n_workers)[workers]
    answers = np.where(knows, y[items], rng.choice(labels, len(items)))
    log = skdiversity.AnswerLog(items, workers, answers)
    return partial(DiversityReport.from_predictions, y, log)


COMPARED = {
    "table, 50 x 100,000, log loss": partial(table, 100_000, 50, "neg_log_loss"),
    "forest, 500 x 1000, error rate": partial(forest, 500),
}
CASES = COMPARED | {
    "table, 50 x 100,000, error rate": partial(table, 100_000, 50, None),
    "table, 12 x 2700, log loss": partial(table, 2700, 12, "neg_log_loss"),
    "table, 12 x 2700, error rate": partial(table, 2700, 12, None),
    "forest, 100 x 1000, error rate": partial(forest, 100),
    "log, 750 x 50,000, error rate": crowd,
}

if __name__ == "__main__":
    seconds = timed(CASES[sys.argv[1]](), 1)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in kB on Linux
    print(json.dumps({"seconds": seconds, "MB": peak // 1000}))
