import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom
from sklearn import ensemble as en
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skdiversity import BKSClassifier, ECOCClassifier, diversity_report
from skdiversity.datasets import make_dependent_errors
from skdiversity.inspection import DiversityReport
from skdiversity.inspection._report.render.formatting import spans

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}


def assert_words_agree_with_figures(found, text):
    assert not re.search(r"-0\.0*(?![\d.])|\bnan\b|\bNone\b", text)
    for low, high in re.findall(r"(?<!X)\[(\S+), (\S+)\]", text):
        assert float(low) < float(high) or float(low) in (0, 1)
    assert found["summary"].count(". ") <= 2
    part = found["ensemble"]
    if part["verdict"] is not None:
        low, high = (part["gain_over_best"][end] or 0 for end in ("low", "high"))
        assert ("beats even its best" in text) == (low > 0)
        assert ("does better alone" in text) == (high < 0)
    for row in found["members"]:
        if found["drop_helps"] and row["name"] == found["drop"]:
            assert row["change_if_dropped"]["high"] < 0
    recommended = [r["gain"]["low"] for r in found["remedies"] if r["recommended"]]
    assert len(recommended) == (found["code"] is not None) <= 1
    assert all(low > 0 for low in recommended)
    if "can gain 2%" in " ".join(text.split()):
        shown = [r for r in found["remedies"] if r["name"] != "average"]
        assert max(r["gain"]["high"] for r in shown) <= 0.02 * part["loss"]["value"]


def read(report):
    """The findings and the text, after checking what holds for every report."""
    found, lines = report.to_dict(), str(report).splitlines()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    text = f"{report}\n{report.details()}"
    assert len(lines) <= 25
    assert max(map(len, text.splitlines())) <= 100
    assert found["advice"]
    assert_words_agree_with_figures(found, " ".join(text.split()))
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    return found, " ".join(text.split())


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


def test_the_interval_of_the_correlation_covers_the_truth():
    covered = []
    for seed in range(100):
        y, y_pred, _ = make_dependent_errors(
            300, 5, structure="difficulty", random_state=seed
        )
        report = DiversityReport.from_predictions(y, y_pred, **QUICK)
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
    assert found["weak"] == ["bayes"]
    assert "Dropping 'bayes' lowers the error rate" in text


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
    assert "A class that is hard for all members" in text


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
    assert "the plug-in needs more samples" in text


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
    assert "pass delta" in text
    with pytest.raises(ValueError, match="cannot score the predictions"):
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
    assert all(flat[k] == cube.to_dict()[k] for k in flat.keys() - {"code", "advice"})
    assert "probabilities were cut at 0.5" in read(cube)[1]


def test_training_samples_and_unfitted_models_point_to_cv(wine):
    X, _, y, _ = wine
    forest = en.RandomForestClassifier(50, random_state=0)
    with pytest.raises(NotFittedError, match="cv=5"):
        diversity_report(forest, X, y)
    found, text = read(diversity_report(forest.fit(X, y), X, y))
    assert found == diversity_report(forest, X, y, cv="oob").to_dict()
    assert "training samples, read out of bag" in text


def test_refusals(wine):
    X, _, y, _ = wine
    forest = en.RandomForestClassifier(3).fit(wine[1], wine[3])
    for params, message in [
        ({"cv": [([0, 1, 2, 3], [3, 4])]}, "also in that split"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"bins": 3}, "bins is not a parameter"),
        ({"groups": y[1:]}, "groups"),
        ({"sample_weight": 0 * X[:, 0]}, "all zero"),
        ({"remedies": "no"}, "remedies must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            diversity_report(forest, X, y, **params)


def test_equal_members_are_not_told_apart():
    """Rare positives make a vote of four look better, if ties go to the first class."""
    named, covered, dependent = [], [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y, wrong = 1 * (rng.random(500) < 0.1), rng.random((500, 5)) < 0.2
        found = DiversityReport.from_predictions(
            y, y[:, None] ^ wrong, **QUICK
        ).to_dict()
        named.append(bool(found["drop"] or found["weak"] or found["needed"]))
        best = found["ensemble"]["best_member_loss"]
        covered.append([best["value"], best["low"] < 0.2 < best["high"]])
        dependent.append(found["chance"]["dependent"])
    assert sum(named) <= 2 and sum(dependent) <= 5
    # Scored where it was chosen, the best of five would average 0.179.
    assert np.mean(covered, axis=0) == pytest.approx([0.2, 1], rel=0.05)


def test_equal_rows_in_groups_are_one_sample():
    groups, covered, dependent = np.repeat(np.arange(100), 5), [], []
    truth = binom.sf(2, 5, 0.3)
    for seed in range(40):
        wrong = (np.random.default_rng(seed).random((100, 5)) < 0.3)[groups]
        found = DiversityReport.from_predictions(
            groups % 2, (groups % 2)[:, None] ^ wrong, groups=groups, **QUICK
        ).to_dict()
        loss = found["ensemble"]["loss"]
        covered.append(loss["low"] < truth < loss["high"])
        dependent.append(found["chance"]["dependent"])
    assert sum(covered) >= 35 and sum(dependent) <= 5


def test_rare_errors_give_a_wide_interval_or_none_and_say_so():
    shown = []
    for seed in range(20):
        wrong = np.random.default_rng(seed).random((500, 3)) < 0.02
        found, text = on_errors(wrong, **QUICK | {"remedies": True})
        correlation = found["dependence"]["correlation"]
        shown.append(correlation["low"] is not None)
        if shown[-1]:
            assert correlation["low"] < 0.01 and correlation["high"] > 0.1
        else:
            assert "need 10 errors for each member" in text
    assert 0 < sum(shown) < 20


def test_the_member_that_the_others_lean_on_is_needed():
    rng = np.random.default_rng(0)
    y = rng.normal(size=600)
    shared = rng.normal(size=(600, 1)) * [1, 1, 1, -1] + rng.normal(size=(600, 4)) / 10
    found, text = read(DiversityReport.from_predictions(y, y[:, None] + shared))
    assert (found["needed"], found["weak"]) == (["member_3"], [])
    assert "would suffer most without 'member_3'" in text


def test_a_learned_rule_is_not_judged_on_a_stand_in():
    rng = np.random.default_rng(0)
    s, n, small = rng.normal(size=(3, 600))
    X = np.column_stack([s + n, s + n + small / 20, n + 0.3 * s])
    members = [
        (f"m{i}", make_pipeline(make_column_transformer(("passthrough", [i])), Ridge()))
        for i in range(3)
    ]
    stack = en.StackingRegressor(members).fit(X[:300], s[:300])
    found, text = read(diversity_report(stack, X[300:], s[300:]))
    assert found["drop"] is None and found["ensemble"]["curve"] == []
    assert [row["change_if_dropped"] for row in found["members"]] == [None] * 3
    assert "learned how to combine all of them" in text


def test_no_boosted_member_is_to_be_dropped(digits):
    X_train, X, y_train, y = digits
    boosted = en.AdaBoostClassifier(n_estimators=6, random_state=0)
    found, _ = read(
        diversity_report(boosted.fit(X_train, y_train), X, y, method="plugin")
    )
    assert (found["drop"], found["weak"]) == (None, [])
    assert [remedy["name"] for remedy in found["remedies"]] == ["average", "blend"]


def test_copies_are_judged_on_what_the_score_reads():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(2000) < 0.05)
    proba = expit(y[:, None] + rng.normal(size=(2000, 4))) * [0.45, 0.45, 1, 1]
    found, _ = read(DiversityReport.from_predictions(y, proba, scoring="roc_auc"))
    assert found["pair"] is None
    proba[:, 3] = proba[:, 0] * 2
    found, text = read(DiversityReport.from_predictions(y, proba, scoring="roc_auc"))
    assert found["pair"]["names"] == ["member_0", "member_3"]
    assert "are near copies" in text


def test_clones_are_worth_one():
    found, text = on_errors(np.tile(np.arange(300)[:, None] % 7 == 0, 4))
    assert found["summary"] == (
        "These 4 members are identical, and worth one. Recombining them will not help."
    )
    assert found["dependence"]["effective_members"]["value"] == pytest.approx(1)
    assert "stands out" not in text


def test_members_that_take_turns_are_corrected():
    found, _ = on_errors(np.arange(300)[:, None] % 10 == np.arange(10))
    assert found["dependence"]["effective_members"] is None
    assert found["summary"] == (
        "These 10 members are worth at least 10 independent ones. The members make "
        "errors, and the ensemble corrects them all."
    )


def test_answers_that_differ_by_question_are_tested_without_strata():
    y, y_pred, _ = make_dependent_errors(200, 5, structure="difficulty", random_state=0)
    ids = np.array([f"q{i}-" for i in range(200)], dtype=object)
    answers = ids[:, None] + y_pred.astype(str).astype(object)
    with pytest.raises(ValueError, match='labels="open"'):
        DiversityReport.from_predictions(ids + y.astype(str), answers)
    report = DiversityReport.from_predictions(
        ids + y.astype(str), answers, labels="open"
    )
    found, text = read(report)
    assert found["chance"]["dependent"] and "given the class" not in text


def test_a_handful_of_answers_is_never_the_best():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    table = (y[:, None] ^ (rng.random((300, 4)) < [0, 0.45, 0.45, 0.4])).astype(float)
    table[8:, 0] = np.nan
    found, _ = read(DiversityReport.from_predictions(y, table, missing="skip"))
    assert found["members"][0]["loss"]["value"] == 0
    assert found["ensemble"]["best_member"] != "member_0"
    assert found["remedies"][0]["members"] != ["member_0"]


def test_constant_residuals_and_dates_are_json():
    y = np.linspace(0, 1, 50)
    found, _ = read(DiversityReport.from_predictions(y, y[:, None] + [0.5, 1, 2]))
    assert found["dependence"]["correlation"] is None
    y, y_pred, _ = make_dependent_errors(100, 3, structure="chain", random_state=0)
    days = np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[ns]")
    found, _ = read(DiversityReport.from_predictions(days[y], days[y_pred]))
    assert {row["class"][:4] for row in found["dependence"]["by_class"]} == {
        "2020",
        "2021",
    }


@given(st.floats(-1e9, 1e9), st.floats(1e-7, 1), st.floats(0, 1), st.floats(1e-9, 1e9))
def test_an_interval_shows_its_width_and_its_side_of_zero(low, width, at, other):
    high = low + width * max(abs(low), 1e-9)
    estimate = {"value": low + at * (high - low), "low": low, "high": high}
    text = spans([estimate, {"value": 0, "low": -other, "high": other}])[0]
    shown = np.array(re.fullmatch(r"(\S+) \[(\S+), (\S+)\]", text).groups(), float)
    assert shown[1] <= shown[0] <= shown[2] and shown[1] < shown[2]
    assert np.sign(shown[1:]).tolist() == np.sign([low, high]).tolist()
