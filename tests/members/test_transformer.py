import numpy as np
import pandas as pd
import pytest
from helpers import read_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import get_tags

from skdiversity import MemberTransformer

MEMORISERS = [(name, KNeighborsClassifier(1)) for name in "ab"]


@pytest.mark.parametrize("response", ["predict", "predict_proba"])
def test_fit_transform_is_out_of_fold(wine, members, response):
    X, _, y, _ = wine
    step = MemberTransformer(members, response=response, n_jobs=2)
    expected = np.column_stack(
        [cross_val_predict(m, X, y, method=response) for _, m in members]
    )
    same = assert_array_equal if response == "predict" else assert_allclose
    same(step.fit_transform(X, y), expected)
    refitted = [getattr(m.fit(X, y), response)(X) for _, m in members]
    same(step.transform(X), np.column_stack(refitted))


def test_groups_stay_together():
    groups = np.repeat(np.arange(100), 3)
    X, y = groups[:, None], np.random.default_rng(0).integers(2, size=100)[groups]
    step = MemberTransformer(MEMORISERS)
    assert (y == step.fit_transform(X, y, groups=groups).T).mean() < 0.65


def test_names_and_a_class_that_a_fold_misses():
    X, y = np.arange(6.0)[:, None], list("aabbbc")
    step = MemberTransformer(MEMORISERS, cv=KFold(6), response="predict_proba")
    frame = step.set_output(transform="pandas").fit_transform(X, y)
    assert list(frame) == ["a__a", "a__b", "a__c", "b__a", "b__b", "b__c"]
    assert frame.iloc[-1].tolist() == [0, 1, 0, 0, 1, 0]


def test_members_get_X_as_it_was_given():
    text, y = ["red apple", "green leaf"] * 5, ["fruit", "plant"] * 5
    models = [("nb", MultinomialNB()), ("lr", LogisticRegression())]
    on_frame = make_column_transformer((CountVectorizer(), "text"))
    for X, reader in (
        (text, CountVectorizer()),
        (pd.DataFrame({"text": text}), on_frame),
    ):
        step = MemberTransformer(
            [(name, make_pipeline(reader, m)) for name, m in models]
        )
        assert step.fit_transform(X, y).T.tolist() == [y, y]


def test_regressors(diabetes):
    X, _, y, _ = diabetes
    step = MemberTransformer([("ridge", Ridge()), ("knn", KNeighborsRegressor())])
    assert_allclose(step.fit_transform(X, y)[:, 0], cross_val_predict(Ridge(), X, y))


def test_members_are_parameters(members):
    step = MemberTransformer(members).set_params(knn__n_neighbors=2, bayes="drop")
    assert step.get_params()["knn__n_neighbors"] == 2
    assert dict(step.estimators)["bayes"] == "drop" != dict(members)["bayes"]


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"cv": ShuffleSplit()}, ValueError, "cv must partition"),
        ({"response": "votes"}, ValueError, "response must be"),
        ({"estimators": MEMORISERS[:1]}, ValueError, "two members"),
        ({"estimators": MEMORISERS * 2}, ValueError, "'a' in estimators is repeated"),
        (
            {"estimators": [GaussianNB()] * 2},
            ValueError,
            r"list of \(name, estimator\)",
        ),
        ({"b": GaussianNB}, TypeError, "Member 'b' must be an estimator instance"),
        ({"b": FrozenEstimator(GaussianNB())}, NotFittedError, "'b'"),
    ],
)
def test_refusals(wine, params, error, message):
    with pytest.raises(error, match=message):
        MemberTransformer(MEMORISERS).set_params(**params).fit_transform(
            wine[0], wine[2]
        )


def test_auto_takes_each_members_best_scores(wine):
    X, X_new, y, _ = wine
    members = [("svm", LinearSVC()), ("nb", GaussianNB())]
    stack = StackingClassifier(members).fit(X, y)
    vote = ("vote", VotingClassifier(MEMORISERS))
    step = MemberTransformer([*members, vote], response="auto")
    methods = "decision_function", "predict_proba"
    expected = [
        cross_val_predict(m, X, y, method=r) for (_, m), r in zip(members, methods)
    ]
    assert_allclose(step.fit_transform(X, y)[:, :6], np.hstack(expected))
    assert_allclose(step.transform(X_new)[:, :6], stack.transform(X_new))
    assert_array_equal(step.transform(X)[:, 6:], y[:, None] == step.classes_)
    names = step.fit(X, y == "w").get_feature_names_out()
    assert names[:3].tolist() == ["svm", "nb__False", "nb__True"]
    assert step.transform(X).shape[1] == len(names)


def test_repeated_folds_give_the_mean_or_the_first_labels(wine):
    X, _, y, _ = wine
    repeats = [KFold(3, shuffle=True, random_state=seed) for seed in (0, 1)]
    step = MemberTransformer(MEMORISERS, cv=[s for cv in repeats for s in cv.split(X)])
    knn = KNeighborsClassifier(1)
    assert_array_equal(
        step.fit_transform(X, y)[:, 0], cross_val_predict(knn, X, y, cv=repeats[0])
    )
    each = [
        cross_val_predict(knn, X, y, cv=cv, method="predict_proba") for cv in repeats
    ]
    step.set_params(response="predict_proba")
    assert_allclose(step.fit_transform(X, y)[:, :3], np.mean(each, axis=0))


def test_time_ordered_folds_never_train_on_the_future():
    X, y = np.arange(12.0)[:, None], np.arange(12.0)
    pairs = [(name, KNeighborsRegressor(1)) for name in "ab"]
    table = read_model(pairs, X, y, cv=TimeSeriesSplit(3)).table
    assert_array_equal(table.rows, range(3, 12))
    assert_array_equal(table.y_pred[:, 0], np.repeat([2, 5, 8], 3))


def test_a_precomputed_kernel(wine):
    X, _, y, _ = wine
    step = MemberTransformer([(name, SVC(kernel="precomputed")) for name in "ab"])
    expected = cross_val_predict(SVC(kernel="linear"), X, y)
    assert_array_equal(step.fit_transform(X @ X.T, y)[:, 0], expected)
    assert get_tags(step).input_tags.pairwise


def test_many_targets_are_refused_with_the_cure(wine):
    with pytest.raises(ValueError, match="wrap the model in MultiOutputClassifier"):
        MemberTransformer(MEMORISERS).fit(wine[0], wine[0] > 0)
