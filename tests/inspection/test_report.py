import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skdiversity import BKSClassifier, ECOCClassifier, diversity_report, member_outputs
from skdiversity.datasets import make_dependent_errors
from skdiversity.inspection import DiversityReport
from skdiversity.metrics import diversity_score


def read(report):
    """The findings and the text, after checking what holds for every report."""
    found, lines = report.to_dict(), str(report).splitlines()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 100
    assert found["advice"]
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    return found, " ".join(str(report).split())


def on_errors(wrong, y=None, **params):
    y = np.arange(len(wrong)) % 2 if y is None else y
    return read(DiversityReport.from_predictions(y, y[:, None] ^ wrong, **params))


@pytest.mark.parametrize(
    "make",
    [
        lambda m: en.VotingClassifier(m, weights=[1, 5, 1, 2]),
        lambda m: en.VotingClassifier(m, voting="soft", weights=[1, 5, 1, 2]),
        lambda m: en.AdaBoostClassifier(n_estimators=5, random_state=0),
        en.StackingClassifier,
        BKSClassifier,
        lambda m: ECOCClassifier(GaussianNB()),
    ],
)
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "neg_log_loss"])
def test_the_loss_is_the_models_own(wine, members, make, scoring):
    X_train, X, y_train, y = wine
    model = make(members).fit(X_train, y_train)
    if scoring == "neg_log_loss" and not hasattr(model, "predict_proba"):
        scoring = "f1_macro"
    found, _ = read(diversity_report(model, X, y, scoring=scoring, n_permutations=19))
    score, loss = (
        get_scorer(scoring or "accuracy")(model, X, y),
        found["ensemble"]["loss"],
    )
    assert loss["value"] == pytest.approx((scoring != "neg_log_loss") - score)
    assert loss["low"] < loss["value"] < loss["high"]


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_each_figure_equals_a_refit(wine, members, voting):
    X_train, X, y_train, y = wine
    vote = en.VotingClassifier(members, voting=voting, weights=[1, 2, 1, 2])
    found, _ = read(diversity_report(vote.fit(X_train, y_train), X, y))
    for (name, member), row in zip(members, found["members"]):
        without = clone(vote).set_params(**{name: "drop"}).fit(X_train, y_train)
        change = vote.score(X, y) - without.score(X, y)
        assert row["change_if_dropped"]["value"] == pytest.approx(change)
        wrong = int(np.sum(member.fit(X_train, y_train).predict(X) != y))
        wilson = binomtest(wrong, len(y)).proportion_ci(method="wilson")
        assert list(row["loss"].values()) == pytest.approx([wrong / len(y), *wilson])
    data = y, member_outputs(vote, X).y_pred
    for key, params in (
        ("correlation", {}),
        ("I_E", {"method": "heldout", "random_state": 0}),
    ):
        expected = diversity_score(*data, measure=key, **params)
        assert found["dependence"][key]["value"] == pytest.approx(expected, abs=1e-6)


def test_the_interval_of_the_correlation_covers_the_truth():
    covered = []
    for seed in range(100):
        y, y_pred, _ = make_dependent_errors(
            300, 5, structure="difficulty", random_state=seed
        )
        report = DiversityReport.from_predictions(
            y, y_pred, method="plugin", n_permutations=19
        )
        found = report.to_dict()["dependence"]["correlation"]
        covered.append(found["low"] < 0.2 * 0.8 * 0.5**2 / 0.16 < found["high"])
    assert 0.88 <= np.mean(covered) < 1


def test_a_weak_member_is_dropped_not_a_dependent_one(digits):
    X_train, X, y_train, y = digits
    members = [
        ("logistic", LogisticRegression()),
        ("knn", KNeighborsClassifier()),
        ("forest", en.RandomForestClassifier(30, random_state=0)),
        ("bayes", GaussianNB()),
    ]
    vote = en.VotingClassifier(members, voting="soft").fit(X_train, y_train)
    report = diversity_report(vote, X, y)
    found, text = read(report)
    assert report.correlation.sum(axis=0).argmin() == 3
    assert found["drop"] == "bayes"
    assert "Drop 'bayes'" in text


@pytest.mark.parametrize("n_trees", [5, 12, 40])
def test_nothing_stands_out_in_a_forest(digits, n_trees):
    X_train, X, y_train, y = digits
    forest = en.RandomForestClassifier(n_trees, random_state=0).fit(X_train, y_train)
    found, text = read(diversity_report(forest, X, y, method="plugin"))
    assert "No tree or pair stands out" in text
    assert found["ensemble"]["verdict"] == "better than the best member"
    assert found["chance"]["dependent"]


def test_a_duplicate_is_named(wine, members):
    X_train, X, y_train, y = wine
    pool = {name: model.fit(X_train, y_train) for name, model in members}
    assert read(diversity_report(pool, X, y))[0]["pair"] is None
    found, text = read(diversity_report(pool | {"again": pool["knn"]}, X, y))
    assert found["pair"]["names"] == ["knn", "again"]
    assert "'knn' and 'again' give the same answer" in text


def test_a_near_copy_is_named_among_many():
    rng = np.random.default_rng(0)
    wrong = rng.random((1000, 30)) < rng.beta(1, 4, (1000, 1))
    wrong[50:, 7] = wrong[50:, 20]
    found, _ = on_errors(wrong, method="plugin")
    assert found["pair"]["names"] == ["member_7", "member_20"]


def test_a_hard_class_is_not_dependence():
    rng, y = np.random.default_rng(0), (np.arange(1000) < 150).astype(int)
    found, text = on_errors(rng.random((1000, 7)) < np.where(y, 0.6, 0.05)[:, None], y)
    assert found["dependence"]["I_E"]["low"] > 0.2
    assert found["chance"]["dependent"] is False
    assert "do not show it" in text


@pytest.mark.parametrize("n_samples", [1, 2, 50])
@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_small_samples_say_what_is_missing(n_samples, rate):
    wrong = np.random.default_rng(0).random((n_samples, 5)) < rate
    found, text = on_errors(wrong, (np.arange(n_samples) == 0).astype(int))
    assert found["dependence"]["I_E"] is None
    assert "cannot be estimated" in text
    assert found["ensemble"]["average_member_loss"]["value"] == pytest.approx(
        wrong.mean()
    )
    assert found["drop"] is found["pair"] is None


def test_a_class_with_one_sample_and_a_member_that_never_errs():
    wrong = np.random.default_rng(0).random((300, 4)) < [0, 0.2, 0.2, 0.2]
    found, text = on_errors(wrong, np.r_[2, np.arange(299) % 2])
    assert [row["I_E"] is None for row in found["dependence"]["by_class"]] == [
        False,
        False,
        True,
    ]
    assert "cannot be estimated for 1 of the classes" in text


def test_a_thousand_members_fit_one_screen_without_a_saturated_value():
    wrong = np.random.default_rng(0).random((200, 1000)) < 0.3
    found, text = on_errors(
        wrong,
        method="plugin",
        n_permutations=19,
        names=[f"{'long ' * 30}{i}" for i in range(1000)],
    )
    assert len(found["members"]) == 1000
    assert found["dependence"]["I_E"] is None
    assert "saturated" in text


def test_cv_pools_the_folds(wine, members):
    X, _, y, _ = wine
    y = np.r_[["once"], y[1:]]
    vote, cv = en.VotingClassifier(members[1:], voting="soft"), KFold(3)
    vote.set_params(bayes="drop")
    found, _ = read(diversity_report(vote, pd.DataFrame(X), y, cv=cv))
    expected = np.mean(cross_val_predict(vote, X, y, cv=cv) != y)
    assert found["ensemble"]["loss"]["value"] == pytest.approx(expected)
    assert found["n_samples"] == len(y)
    assert (
        read(diversity_report(vote, X, y, cv=cv, scoring="neg_log_loss"))[0]["loss"]
        == "log_loss"
    )
    assert not hasattr(vote, "estimators_")


def test_regressors(diabetes):
    X_train, X, y_train, y = diabetes
    vote = en.VotingRegressor([("ridge", Ridge()), ("knn", KNeighborsRegressor())])
    found, text = read(diversity_report(vote.fit(X_train, y_train), X, y))
    loss = pytest.approx(mean_squared_error(y, vote.predict(X)))
    assert found["ensemble"]["loss"]["value"] == loss
    assert found["dependence"]["decomposition"]["ensemble_loss"]["value"] == loss
    assert "need a delta" in text
    with pytest.raises(ValueError, match="scoring asks for more"):
        diversity_report(vote, X, y, scoring="neg_log_loss")
    assert (
        read(diversity_report(vote, X, y, delta=50))[0]["dependence"]["I_E"]["value"]
        > 0
    )
    bare = DiversityReport.from_predictions(
        y, vote.transform(X), names=["ridge", "knn"]
    )
    assert bare.to_dict()["members"] == found["members"]


def test_separate_outputs(wine):
    X = wine[0]
    for model, Y in (
        (Ridge(), X[:, 2:]),
        (MultiOutputClassifier(GaussianNB()), X[:, 2:] > 0),
    ):
        found, text = read(diversity_report(model.fit(X[:, :2], Y), X[:, :2], Y))
        assert found["ensemble"]["loss"] is None
        assert "nothing combines them" in text


def test_bare_probabilities_of_two_classes():
    rng = np.random.default_rng(0)
    y, p = rng.integers(2, size=60), rng.random((60, 3))
    flat = DiversityReport.from_predictions(y, p, scoring="roc_auc").to_dict()
    cube = DiversityReport.from_predictions(
        y, np.stack([1 - p, p], 2), scoring="roc_auc"
    )
    assert flat == cube.to_dict()


def test_training_samples_and_unfitted_models_point_to_cv(wine):
    X, _, y, _ = wine
    forest = en.RandomForestClassifier(50, random_state=0)
    with pytest.raises(NotFittedError, match="cv=5"):
        diversity_report(forest, X, y)
    assert "not training samples" in read(diversity_report(forest.fit(X, y), X, y))[1]


def test_refusals(wine):
    X, _, y, _ = wine
    forest = en.RandomForestClassifier(3).fit(X, y)
    for params, message in [
        ({"cv": ShuffleSplit()}, "cv must partition"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"bins": 3}, "bins is no parameter"),
        ({"groups": y}, "pass cv too"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            diversity_report(forest, X, y, **params)
