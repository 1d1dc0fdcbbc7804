"""The report's input, checked against scikit-learn's own methods and refits."""

from itertools import combinations

import numpy as np
import pytest
from helpers import read_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import BKSClassifier, ECOCClassifier
from skdiversity._data.reader import read_table
from skdiversity.inspection._report.report import DiversityReport
from skdiversity.members._from_table import outputs_of_table
from skdiversity.members._subsets import of_member, of_members, of_model, without_each

SCORES = ["predict_proba", "decision_function"]
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
SOFT = [("lr", LogisticRegression()), ("nb", GaussianNB()), ("tree", TREE)]
MIXED = [("ridge", RidgeClassifier()), *SOFT]


def from_table(y, answers, weights=None, **options):
    return outputs_of_table(read_table(answers, y, **options), weights)


def assert_same(ours, model, X):
    for response in ("predict", *SCORES):
        assert (response in ours) == hasattr(model, response)
        if response == "predict":
            assert_array_equal(ours[response], model.predict(X))
        elif response in ours:
            assert_allclose(ours[response], getattr(model, response)(X), atol=1e-9)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("model", "origin"),
    [
        (en.RandomForestClassifier(5, random_state=0), "exchangeable"),
        (en.BaggingClassifier(SVC(), 5, random_state=0), "exchangeable"),
        (en.BaggingClassifier(LogisticRegression(), 5, random_state=0), "exchangeable"),
        (en.AdaBoostClassifier(n_estimators=5, random_state=0), "boosted"),
        (en.VotingClassifier(SOFT, voting="soft", weights=[1, 2, 4]), "fixed"),
        (ECOCClassifier(GaussianNB(), decoder="likelihood"), "fixed"),
        (ECOCClassifier(GaussianNB(), random_state=0), "learned"),
        (en.StackingClassifier(MIXED, RidgeClassifier()), "learned"),
        (BKSClassifier(MIXED), "learned"),
    ],
)
def test_the_model_speaks_for_itself(wine, model, origin, binary):
    binary = binary and not isinstance(model, ECOCClassifier)
    X_train, X, y_train, y = *wine[:2], *(y == "w" if binary else y for y in wine[2:])
    model = clone(model).fit(X_train, y_train)
    outputs = read_model(model, X, y, responses=SCORES)
    assert outputs.origin == origin
    assert_same(of_model(outputs), model, X)
    if origin != "learned":
        assert_same(of_members(outputs, range(len(outputs.names))), model, X)


def test_each_member_gives_the_scores_that_it_has(wine):
    X_train, X, y_train, y = wine
    outputs = read_model(
        en.StackingClassifier(MIXED).fit(X_train, y_train), X, y, responses=SCORES
    )
    for i, (_, member) in enumerate(MIXED):
        assert_same(of_member(outputs, i), clone(member).fit(X_train, y_train), X)
    assert outputs.table.scores_of_all("predict_proba") is None


def test_scores_are_fetched_only_on_request(wine, monkeypatch):
    X_train, X, y_train, y = wine
    model = en.VotingClassifier(SOFT).fit(X_train, y_train)
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda *_: pytest.fail("asked"))
    assert list(of_model(read_model(model, X, y))) == ["predict"]


@pytest.mark.parametrize("cv", [None, KFold(3, shuffle=True, random_state=0)])
def test_fewer_members_are_the_model_refitted(wine, cv):
    X_train, X, y_train, y = wine
    model = en.VotingClassifier(SOFT, voting="soft", weights=[1, 2, 4])
    outputs = read_model(model.fit(X_train, y_train), X, y, responses=SCORES, cv=cv)
    for (name, _), found in zip(SOFT, without_each(outputs), strict=True):
        fewer = clone(model).set_params(**{name: "drop"})
        if cv is None:
            expected = fewer.fit(X_train, y_train).predict_proba(X)
        else:
            expected = cross_val_predict(fewer, X, y, cv=cv, method="predict_proba")
        assert_allclose(found["predict_proba"], expected, atol=1e-11)


def test_a_list_is_fitted_on_the_folds(wine, diabetes):
    X, _, y, _ = wine
    outputs = read_model(dict(SOFT), X, y, responses=SCORES, cv=3)
    each = [cross_val_predict(m, X, y, cv=3, method="predict_proba") for _, m in SOFT]
    assert (outputs.origin, outputs.names) == ("table", ["lr", "nb", "tree"])
    assert_allclose(outputs.table.scores_of_all("predict_proba").swapaxes(0, 1), each)
    assert_allclose(of_model(outputs)["predict_proba"], np.mean(each, axis=0))
    X, _, y, _ = diabetes
    models = [Ridge(), KNeighborsRegressor()]
    assert_allclose(
        of_model(read_model(models, X, y, cv=3))["predict"],
        np.mean([cross_val_predict(m, X, y, cv=3) for m in models], axis=0),
    )
    with pytest.raises(NotFittedError, match="pass cv=5"):
        read_model(models, X, y)


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)]
)
def test_any_splitter_keeps_the_rows_identity(wine, cv):
    X, _, y, _ = wine
    model, weight = en.VotingClassifier(SOFT, voting="soft"), np.arange(len(y)) % 4
    outputs = read_model(model, X, y, cv=cv, sample_weight=weight)
    expected = [
        (row, label)
        for train, test in cv.split(X)
        for row, label in zip(
            test,
            clone(model)
            .fit(X[train], y[train], sample_weight=weight[train])
            .predict(X[test]),
        )
        if weight[row]
    ]
    rows, labels = zip(*sorted(expected, key=lambda pair: pair[0]))
    table = outputs.table
    assert_array_equal(table.rows, rows)
    assert_array_equal(of_model(outputs)["predict"], labels)
    assert_array_equal(of_members(outputs, [0, 1, 2])["predict"], labels)
    assert_array_equal(outputs.target, y[table.rows])
    assert_array_equal(table.weight, weight[table.rows])
    if isinstance(cv, TimeSeriesSplit):
        assert table.groups is None
    else:
        assert_array_equal(table.groups, np.arange(len(rows)) // 2)


def test_samples_without_a_truth_neither_train_nor_count(wine):
    X, _, y, _ = wine
    holes, cv = np.where(np.arange(len(y)) % 5, y, None), KFold(3)
    outputs = read_model(dict(SOFT), X, holes, cv=cv, missing="skip")
    known = np.arange(len(y)) % 5 > 0
    expected = [
        GaussianNB().fit(X[a[known[a]]], y[a[known[a]]]).predict(X[b[known[b]]])
        for a, b in cv.split(X)
    ]
    assert_array_equal(outputs.table.y_pred[:, 1], np.concatenate(expected))
    assert outputs.table.n_left_out == (~known).sum()
    with pytest.raises(ValueError, match='missing="skip"'):
        read_model(dict(SOFT), X, holes, cv=cv)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_class_that_a_fold_misses(wine):
    X, y = wine[0], wine[2].copy()
    y[:2] = "rare"
    forest, cv = en.RandomForestClassifier(4, random_state=0), KFold(3)
    outputs = read_model(forest, X, y, responses=SCORES, cv=cv)
    expected = cross_val_predict(forest, X, y, cv=cv, method="predict_proba")
    assert_allclose(of_model(outputs)["predict_proba"], expected)
    assert_allclose(outputs.table.scores_of_all("predict_proba").mean(axis=1), expected)
    coded = read_model(OneVsRestClassifier(GaussianNB()), X, y, cv=cv)
    unasked = ~coded.table.asked
    assert_array_equal(np.flatnonzero(unasked.any(axis=0)), [coded.names.index("rare")])
    assert unasked.sum() == 30


def test_boosting_that_stops_early_in_some_folds():
    X, y = np.arange(60.0)[:, None], np.arange(60) % 20 >= 10
    X[y] += 100
    y[3] = True  # only the first fold trains without it, and so needs just one stump
    model, cv = en.AdaBoostClassifier(n_estimators=4, random_state=0), KFold(3)
    outputs = read_model(model, X, y, responses=SCORES, cv=cv)
    assert_array_equal(outputs.table.asked.sum(axis=1), np.repeat([1, 4, 4], 20))
    assert_allclose(
        of_members(outputs, range(4))["predict_proba"],
        cross_val_predict(model, X, y, cv=cv, method="predict_proba"),
    )
    assert next(without_each(outputs))["tied"][:20].all()


def naive_vote(answers, weights, classes):
    totals = [
        [sum(w for a, w in zip(row, weights) if a == label) for label in classes]
        for row in answers
    ]
    return np.array(totals) == np.max(totals, axis=1, keepdims=True)


@given(st.integers(0, 999), st.integers(2, 7), st.sampled_from([0.1, 1 / 3, 7e9]))
def test_a_vote_with_holes_is_the_naive_one_at_any_scale(seed, size, scale):
    rng = np.random.default_rng(seed)
    answers = rng.choice(np.array(["a", "b", "c", None]), (30, size))
    answers[:, 0] = rng.choice(["a", "b", "c"], 30)
    y, weights = np.resize(["a", "b", "c"], 30), rng.integers(1, 4, size)
    outputs = from_table(y, answers, weights=weights * scale, missing="skip")
    plain = from_table(y, answers, weights=weights, missing="skip")
    for i, found in enumerate(without_each(outputs)):
        rest = np.delete(np.arange(size), i)
        top = naive_vote(answers[:, rest], weights[rest], "abc")
        assert_array_equal(found["predict"], outputs.classes[top.argmax(axis=1)])
        assert_array_equal(found.get("tied", top), top)
        assert ("tied" in found) == (top.sum() > 30)
        # Equal shares must be equal exactly, or a score of ranks would move.
        ranks = (
            np.unique(own["predict_proba"], return_inverse=True)[1]
            for own in (found, of_members(plain, rest))
        )
        assert_array_equal(*ranks)


@pytest.mark.parametrize("size", [127, 128, 300])
def test_a_unanimous_vote_of_many(size):
    outputs = from_table([0, 1], np.tile([[0], [1]], size))
    assert_array_equal(of_model(outputs)["predict_proba"], np.eye(2))


def test_a_mean_divides_by_each_rows_own_weight():
    values = np.random.default_rng(0).normal(size=(20, 4))
    values[::2, 1] = values[::3, 2] = np.nan
    weights = np.array([1.0, 2, 3, 4])
    outputs = from_table(values[:, 0], values, weights=weights, missing="skip")
    for pair in map(list, combinations(range(4), 2)):
        held = np.ma.masked_invalid(values[:, pair])
        expected = np.ma.average(held, axis=1, weights=weights[pair]).filled(np.nan)
        assert_allclose(of_members(outputs, pair)["predict"], expected)
        assert_allclose(np.ma.filled(outputs.combine(pair), np.nan), expected)


def test_leaving_out_a_huge_member_leaves_no_trace():
    values = np.random.default_rng(0).normal(size=(9, 3)) * [1e18, 1, 1]
    found = next(without_each(from_table(values[:, 1], values)))
    assert_allclose(found["predict"], values[:, 1:].mean(axis=1))


@pytest.mark.parametrize("labels", [["no", "yes"], ["yes", "no"], [2, 1]])
def test_one_probability_for_each_member(labels):
    y = np.array(labels)[[0, 1, 1, 0]]
    p = np.array([[0.5, 0.1], [0.5, 0.7], [0.9, 0.2], [0.4, 0.6]])
    outputs = from_table(y, p, labels=labels)
    wrong = outputs.table.y_pred != y[:, None]
    assert_array_equal(wrong, [[1, 0], [1, 0], [0, 1], [0, 1]])
    second = outputs.classes.tolist().index(labels[1])
    assert_allclose(of_member(outputs, 1)["predict_proba"][:, second], p[:, 1])
    assert_allclose(of_model(outputs)["predict_proba"][:, second], p.mean(axis=1))
    assert_array_equal(of_model(outputs)["tied"].sum(axis=1), [1, 1, 1, 2])
    assert outputs.rule == "mean of probabilities"


def test_outputs_with_targets_of_their_own():
    outputs = from_table([[0, 1], [1, 1]], [[0.2, 0.5], [0.3, 0.9]])
    assert (outputs.kind, outputs.table.task) == ("separate outputs", "bits")
    assert_array_equal(of_model(outputs)["predict"], [[0, 0], [0, 1]])


def test_refusals(wine):
    X, _, y, _ = wine
    rows = np.arange(len(y))
    for params, message in [
        ({"cv": [(rows, rows[:9])]}, "also in that split's training set"),
        ({"cv": []}, "no test samples"),
        ({"cv": "loo"}, "must be a number or a splitter"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_model(dict(SOFT), X, y, **params)
    with pytest.raises(ValueError, match="not all 0"):
        from_table([0, 1], [[0, 1], [1, 1]], weights=[0, 0])
    with pytest.raises(ValueError, match="past the limit"):
        from_table(np.arange(20_000), np.arange(20_000).repeat(2).reshape(-1, 2))
    with pytest.raises(ValueError, match="softmax"):
        DiversityReport.from_predictions([0, 1, 2], np.arange(24.0).reshape(3, 2, 4))
