"""A report travels without the warnings of its making, so it repeats their doubts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from skdiversity import diversity_report
from skdiversity.inspection import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}
WORDS = {
    "other labels": "other labels than the truth",
    "row order": "same index in different orders",
    "other class": "those of the other class",
    "row numbers": "seems to number the rows",
}
rng = np.random.RandomState(0)
Y = pd.Series(rng.randint(2, size=300))
X = pd.DataFrame(Y.to_numpy()[:, None] * 3 - 1.5 + rng.randn(300, 3), columns=[*"abc"])
VOTES, NAMED = (X > 0).astype(int), Y.map({0: "ok", 1: "fraud"})


def assert_doubts(report, expected):
    report = pickle.loads(pickle.dumps(report))
    assert WORDS.keys() & report.to_dict()["notes"] == expected
    for page in (" ".join(str(report).split()), report.to_html()):
        assert {note for note, words in WORDS.items() if words in page} == expected
        assert ("may be wrong" in page) == bool(expected)
        assert page.find("may be wrong") < page.index(report.to_dict()["summary"])


@pytest.mark.parametrize(
    ("expected", "y_true", "y_pred"),
    [
        ({"other labels"}, Y + 1, VOTES),
        ({"row order"}, Y[::-1], VOTES),
        ({"other class"}, NAMED, expit(X)),
        ({"row numbers"}, X["a"], X.assign(question=np.arange(300))),
        ({"other labels", "row order"}, (Y + 1)[::-1], VOTES + 10),
    ],
)
def test_a_misread_table(expected, y_true, y_pred):
    with pytest.warns(UserWarning) as caught:
        report = DiversityReport.from_predictions(y_true, y_pred, **QUICK)
    assert len(caught) == len(expected)
    assert_doubts(report, expected)


def test_input_that_is_right_raises_no_doubt():
    for y_true, y_pred in [
        (Y, VOTES),
        (NAMED, expit(-X)),
        (X["a"], X + X[::-1].values),
    ]:
        assert_doubts(DiversityReport.from_predictions(y_true, y_pred, **QUICK), set())
    assert_doubts(
        diversity_report(RandomForestClassifier(3), X, Y, cv=2, **QUICK), set()
    )


def test_a_misread_model():
    forest = RandomForestClassifier(5, random_state=0).fit(X[:100], Y[:100])
    for note, y in {"other labels": Y[100:] + 1}.items():
        with pytest.warns(UserWarning, match="do not seem to be|different orders"):
            report = diversity_report(forest, X[100:], y, **QUICK)
        assert_doubts(report, {note})


@pytest.mark.filterwarnings("ignore:The labels in model")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_doubt_comes_back_from_the_folds(n_jobs):
    members = {
        "new": GaussianNB(),
        "old": FrozenEstimator(LogisticRegression().fit(X, Y)),
    }
    report = diversity_report(members, X, Y + 1, cv=2, n_jobs=n_jobs, **QUICK)
    assert_doubts(report, {"other labels"})
