"""Early exit keeps its promise on awkward data."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skdiversity import EarlyExitClassifier, EarlyExitCombiner, PanelCombiner

TREES = [
    (f"t{i}", DecisionTreeClassifier(max_features=3, random_state=i)) for i in range(4)
]
VOTE = VotingClassifier([*TREES, ("knn", KNeighborsClassifier(1))])


def data(seed, **options):
    return make_classification(5000, 8, n_informative=5, random_state=seed, **options)


def changed(model, X):
    return model.predict(X) != model.estimator_.predict(X)


@pytest.mark.parametrize("n_copies", [5, 21])
def test_repeated_rows(n_copies):
    X, y = data(0)
    model = EarlyExitClassifier(VOTE, random_state=0)
    model.fit(np.tile(X[:400], (n_copies, 1)), np.tile(y[:400], n_copies))
    assert changed(model, X[400:]).mean() < 0.02
    assert model.members_asked(X[400:]).mean() < 4.5


def test_adaboost_of_stumps():
    shares = []
    for X, y in map(data, range(5)):
        model = EarlyExitClassifier(AdaBoostClassifier(n_estimators=25), random_state=0)
        shares.append(changed(model.fit(X[:600], y[:600]), X[600:]).mean())
    assert np.mean(shares) < 0.011


def test_a_rare_class_keeps_nine_tenths():
    lost = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.random(12_000) < 0.02
        table = 1 * (2.5 * y[:, None] + rng.normal(size=(12_000, 7)) > 1.6)
        early = EarlyExitCombiner(PanelCombiner()).fit(table[:2000], 1 * y[:2000])
        is_positive = early.combiner_.predict(table[2000:]) == 1
        lost.append(1 - early.predict(table[2000:])[is_positive].mean())
    assert np.mean(lost) < 0.11


def test_the_promise_is_for_the_weighted_share():
    X, y = data(0)
    vote = VotingClassifier([*TREES, ("nb", GaussianNB())]).fit(X[:500], y[:500])
    votes = vote.transform(X).sum(axis=1)
    weight = np.where((votes == 2) | (votes == 3), 1.0, 0.02)
    model = EarlyExitClassifier(FrozenEstimator(vote), tolerance=0.03, random_state=0)
    model.fit(X[500:3000], sample_weight=weight[500:3000])
    assert np.average(changed(model, X[3000:]), weights=weight[3000:]) < 0.05


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"tol": [1]}),
        OneVsRestClassifier(LogisticRegression()),
    ],
)
def test_a_model_without_members_is_refused_before_any_fit(model, monkeypatch):
    monkeypatch.setattr(
        LogisticRegression, "fit", lambda *_, **__: pytest.fail("fitted")
    )
    with pytest.raises(TypeError, match="cannot exit early"):
        EarlyExitClassifier(model).fit(*data(0))


def test_open_answers_are_asked_for_until_they_agree():
    rng = np.random.default_rng(0)
    truth, ease = rng.integers(10**6, size=6000), rng.beta(3, 1, 6000)
    errors = rng.integers(1, 6, (6000, 9)) * (rng.random((6000, 9)) > ease[:, None])
    table = (truth[:, None] + errors).astype(str).astype(object)
    early = EarlyExitCombiner(PanelCombiner(labels="open")).fit(table[:2000])
    new, answers = table[2000:], np.full((4000, 9), None)
    answers[:, early.order_[0]] = new[:, early.order_[0]]
    while len(rows := np.flatnonzero((ask := early.next_member(answers)) != None)):  # noqa: E711
        members = ask[rows].astype(int)
        answers[rows, members] = new[rows, members]
    labels = early.predict(answers)
    assert_array_equal(labels, early.predict(new))
    assert (labels[:, None] == answers).any(axis=1).all()
    assert np.mean(labels != early.combiner_.predict(new)) < 0.018
    assert (answers != None).sum(axis=1).mean() < 4.5  # noqa: E711
