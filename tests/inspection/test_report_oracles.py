"""Every number of the report, against scikit-learn's scorers and real refits."""

from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, mutual_info_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import BKSClassifier, ECOCClassifier, diversity_report, member_outputs
from skdiversity.inspection import DiversityReport
from skdiversity.metrics import diversity_score

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}
CLASSIFIERS = [
    ("logistic", LogisticRegression()),
    ("tree", DecisionTreeClassifier(min_samples_leaf=15, random_state=0)),
    ("bayes", GaussianNB()),
]
REGRESSORS = [
    ("ridge", Ridge()),
    ("tree", DecisionTreeRegressor(max_depth=4, random_state=0)),
    ("stump", DecisionTreeRegressor(max_depth=1, random_state=0)),
]
FOR_CLASSES = [None, "balanced_accuracy", "f1", "neg_log_loss", "roc_auc"]
FOR_NUMBERS = [
    None,
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "r2",
    "explained_variance",
]
WEIGHT = np.random.default_rng(0).integers(1, 5, 300).astype(float)


def halves(n_classes):
    if n_classes:
        X, y = make_classification(
            600, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=0
        )
    else:
        X, y = make_friedman1(600, 6, noise=1, random_state=0)
    return (X[:300], y[:300]), (X[300:], y[300:])


def loss_of(model, test, scoring, weight=None):
    name = scoring or (
        "accuracy" if hasattr(model, "classes_") else "neg_mean_squared_error"
    )
    score = get_scorer(name)(model, *test, sample_weight=weight)
    return (not name.startswith("neg_")) - score


def value(estimate):
    if estimate["low"] is not None:
        assert estimate["low"] <= estimate["value"] <= estimate["high"]
    return pytest.approx(estimate["value"], abs=1e-6)


def only(vote, names):
    return clone(vote).set_params(
        **{n: "drop" for n, _ in vote.estimators if n not in names}
    )


def check_against(found, names, loss_with, own):
    """`loss_with` gives the loss of some members together, `own` that of each."""
    part, whole = found["ensemble"], loss_with(names)
    for row, name, loss in zip(found["members"], names, own, strict=True):
        others = [other for other in names if other != name]
        assert (row["name"], value(row["loss"])) == (name, loss)
        assert value(row["change_if_dropped"]) == loss_with(others) - whole
    assert [point["n_members"] for point in part["curve"]] == [1, 2, 3]
    for point in part["curve"]:
        subsets = combinations(names, point["n_members"])
        assert value(point["loss"]) == np.mean([loss_with(s) for s in subsets])
    assert own[names.index(part["best_member"])] == pytest.approx(min(own))
    assert value(part["average_member_loss"]) == np.mean(own)
    loss, best = part["loss"]["value"], part["best_member_loss"]
    assert value(part["gain_over_average"]) == np.mean(own) - loss
    assert value(part["gain_over_best"]) == best["value"] - loss
    assert best["low"] < min(own) < best["value"] + 1e-6 < np.mean(own) + 2e-6


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [*((2, s) for s in FOR_CLASSES), *((0, s) for s in FOR_NUMBERS)],
)
def test_a_mean_equals_its_refits(n_classes, scoring, weight):
    train, test = halves(n_classes)
    vote = en.VotingRegressor(REGRESSORS, weights=[1, 3, 2])
    if n_classes:
        vote = en.VotingClassifier(CLASSIFIERS, voting="soft", weights=[1, 3, 2])
    found = diversity_report(
        vote.fit(*train), *test, scoring=scoring, sample_weight=weight, **QUICK
    ).to_dict()
    assert value(found["ensemble"]["loss"]) == loss_of(vote, test, scoring, weight)
    check_against(
        found,
        list(vote.named_estimators_),
        lambda names: loss_of(only(vote, names).fit(*train), test, scoring, weight),
        [loss_of(member, test, scoring, weight) for member in vote.estimators_],
    )


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "recall_weighted"])
def test_a_vote_equals_its_refits_over_all_orders_of_a_tie(scoring, weight):
    (X_train, y_train), (X, y) = train, test = halves(3)
    vote = en.VotingClassifier(CLASSIFIERS).fit(*train)

    def loss_with(names):
        losses = []
        for order in map(np.array, permutations(range(3))):
            refit = only(vote, names).fit(X_train, order[y_train])
            losses.append(loss_of(refit, (X, order[y]), scoring, weight))
        return np.mean(losses)

    found = diversity_report(
        vote, *test, scoring=scoring, sample_weight=weight, **QUICK
    ).to_dict()
    assert value(found["ensemble"]["loss"]) == loss_of(vote, test, scoring, weight)
    own = [loss_of(member, test, scoring, weight) for member in vote.estimators_]
    check_against(found, list(vote.named_estimators_), loss_with, own)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    "cv",
    [
        KFold(3),
        TimeSeriesSplit(3),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
def test_cv_equals_refits_on_the_tested_rows(cv, weight):
    (X, y), _ = halves(2)
    vote = en.VotingClassifier(CLASSIFIERS, voting="soft")
    every = np.ones(len(y)) if weight is None else weight

    def loss_with(names):
        losses, masses = [], []
        for train, test in cv.split(X):
            fit = only(vote, names).fit(X[train], y[train], sample_weight=every[train])
            losses.append(loss_of(fit, (X[test], y[test]), "neg_log_loss", every[test]))
            masses.append(every[test].sum())
        return np.average(losses, weights=masses)

    found = diversity_report(
        vote, X, y, cv=cv, scoring="neg_log_loss", sample_weight=weight, **QUICK
    ).to_dict()
    names = [name for name, _ in CLASSIFIERS]
    assert value(found["ensemble"]["loss"]) == loss_with(names)
    check_against(found, names, loss_with, [loss_with([name]) for name in names])
    assert found["n_samples"] == sum(len(test) for _, test in cv.split(X))
    assert found["n_groups"] == (len(y) if isinstance(cv, RepeatedKFold) else None)


def test_groups_reach_the_splitter_and_the_models_own_folds():
    (X, y), _ = halves(2)
    groups, model = np.arange(300) // 6, BKSClassifier(CLASSIFIERS, cv=GroupKFold(3))
    found = diversity_report(model, X, y, cv=GroupKFold(2), groups=groups, **QUICK)
    said = cross_val_predict(
        model, X, y, cv=GroupKFold(2), groups=groups, params={"groups": groups}
    )
    assert value(found.to_dict()["ensemble"]["loss"]) == np.mean(said != y)
    assert "300 samples in 50 groups" in str(found)


@pytest.mark.parametrize("scoring", FOR_CLASSES)
@pytest.mark.parametrize(
    "model",
    [
        en.StackingClassifier(CLASSIFIERS),
        en.StackingClassifier(CLASSIFIERS, RidgeClassifier()),
        en.AdaBoostClassifier(n_estimators=4, random_state=0),
        en.BaggingClassifier(SVC(), 3, random_state=0),
        BKSClassifier(CLASSIFIERS),
    ],
)
def test_the_model_and_each_member_get_what_the_scorer_gives(model, scoring):
    train, test = halves(2)
    model = clone(model).fit(*train)
    if scoring == "neg_log_loss" and not hasattr(model, "predict_proba"):
        with pytest.raises(ValueError, match="scoring asks for more"):
            diversity_report(model, *test, scoring=scoring, **QUICK)
        return
    found = diversity_report(model, *test, scoring=scoring, **QUICK).to_dict()
    assert value(found["ensemble"]["loss"]) == loss_of(model, test, scoring)
    members = getattr(model, "estimators_", None) or model.named_estimators_.values()
    for row, member in zip(found["members"], members, strict=True):
        if scoring == "neg_log_loss" and not hasattr(member, "predict_proba"):
            assert row["loss"]["value"] is None
        else:
            assert value(row["loss"]) == loss_of(member, test, scoring)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    "scoring", [None, "balanced_accuracy", "f1_macro", "neg_log_loss", "roc_auc_ovr"]
)
def test_an_output_code_equals_its_refit_without_a_column(scoring, weight):
    train, (X, y) = halves(4)
    model = ECOCClassifier(GaussianNB(), decoder="likelihood").fit(*train)
    found = diversity_report(
        model, X, y, scoring=scoring, sample_weight=weight, **QUICK
    ).to_dict()
    whole = loss_of(model, (X, y), scoring, weight)
    assert value(found["ensemble"]["loss"]) == whole
    assert value(found["ensemble"]["curve"][-1]["loss"]) == whole
    for bit, row in enumerate(found["members"]):
        own = model.estimators_[bit], (X, model.code_book_[y, bit] > 0)
        assert value(row["loss"]) == loss_of(*own, None, weight)
        shorter = clone(model).set_params(code=np.delete(model.code_book_, bit, 1))
        without = loss_of(shorter.fit(*train), (X, y), scoring, weight)
        assert value(row["change_if_dropped"]) == without - whole


def mean_correlation(columns):
    matrix = np.corrcoef(columns.T)
    return matrix[np.triu_indices(len(matrix), 1)].mean()


def test_dependence_equals_naive_formulas_on_repeated_rows():
    train, (X, y) = halves(2)
    vote = en.VotingClassifier(CLASSIFIERS, voting="soft").fit(*train)
    report = diversity_report(
        vote, X, y, scoring="roc_auc", sample_weight=WEIGHT, **QUICK
    )
    found = report.to_dict()
    X, y = (np.repeat(data, WEIGHT.astype(int), axis=0) for data in (X, y))
    proba = np.column_stack([m.predict_proba(X)[:, 1] for m in vote.estimators_])
    wrong, part = (proba > 0.5) != y[:, None], found["dependence"]
    assert_allclose(report.correlation, np.corrcoef(wrong.T))
    by_class = {row["class"]: row for row in part["by_class"]}
    for row, own in ((part, wrong), *((by_class[k], wrong[y == k]) for k in (0, 1))):
        assert value(row["member_error"]) == own.mean()
        assert value(row["correlation"]) == mean_correlation(own)
        a, b, c = own.T
        assert value(row["I_E"]) == mutual_info_score(a, b) + mutual_info_score(
            2 * a + b, c
        )
        cell = own @ [1, 2, 4]
        apart = np.where(own, own.mean(axis=0), 1 - own.mean(axis=0)).prod(axis=1)
        ratio = np.log(np.bincount(cell)[cell] / len(cell) / apart)
        assert value(row["I_SE"]) == np.mean(ratio * (own.sum(axis=1) > 1))
    assert value(part["effective_members"]) == 3 / (1 + 2 * mean_correlation(wrong))
    assert part["score_correlation"] == part["worth_correlation"]
    pairs = [mutual_info_score(*wrong.T[[i, j]]) for i, j in permutations(range(3), 2)]
    assert found["chance"]["statistic"] == pytest.approx(sum(pairs), abs=0.02)
    assert found["chance"]["statistic"] < sum(pairs)  # by what chance gives
    assert found["chance"]["pvalue"] == 1 / 20
    assert 0 < found["chance"]["expected"] < found["chance"]["statistic"] / 3


def test_the_information_is_that_of_the_measures():
    train, (X, y) = halves(2)
    vote = en.VotingClassifier(CLASSIFIERS).fit(*train)
    part = diversity_report(vote, X, y, remedies=False).to_dict()["dependence"]
    for measure in ("I_E", "I_SE"):
        assert value(part[measure]) == diversity_score(
            y,
            member_outputs(vote, X).y_pred,
            measure=measure,
        )
    assert part["score_correlation"] is None


def test_a_regression_equals_naive_formulas():
    train, (X, y) = halves(0)
    table = en.VotingRegressor(REGRESSORS).fit(*train).transform(X)
    found = DiversityReport.from_predictions(y, table, sample_weight=WEIGHT, **QUICK)
    part = found.to_dict()["dependence"]
    residuals = np.repeat(table - y[:, None], WEIGHT.astype(int), axis=0)
    assert value(part["member_error"]) == np.mean(residuals**2)
    assert value(part["correlation"]) == mean_correlation(residuals)
    assert value(part["effective_members"]) == 3 / (1 + 2 * mean_correlation(residuals))
    assert {key: value(e) for key, e in part["decomposition"].items()} == {
        "ensemble_loss": np.mean(residuals.mean(axis=1) ** 2),
        "member_loss": np.mean(residuals**2),
        "diversity": residuals.var(axis=1).mean(),
    }


def test_skipped_answers_equal_naive_formulas():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    wrong = rng.random((400, 5)) < rng.beta(1, 2, (400, 1))
    table = np.where(wrong, (y[:, None] + rng.integers(1, 3, (400, 5))) % 3, y[:, None])
    asked = rng.random((400, 5)) < [0.9, 0.5, 0.5, 0.3, 0.3]
    holes, kept = np.where(asked, table, np.nan), asked.any(axis=1)
    votes = np.stack([(holes == k).sum(axis=1) for k in range(3)], axis=1)
    top = votes == votes.max(axis=1, keepdims=True)
    vote_errs = 1 - top[np.arange(400), y] / top.sum(axis=1)

    found = DiversityReport.from_predictions(
        y, holes, missing="skip", **QUICK
    ).to_dict()
    assert (found["n_samples"], found["n_left_out"]) == (kept.sum(), np.sum(~kept))
    assert value(found["ensemble"]["loss"]) == vote_errs[kept].mean()
    assert value(found["dependence"]["member_error"]) == wrong[asked].mean()
    gains = (wrong - vote_errs[:, None])[asked]
    assert value(found["ensemble"]["gain_over_average"]) == gains.mean()
    for row, errs, own in zip(found["members"], wrong.T, asked.T):
        assert value(row["loss"]) == errs[own].mean()
    assert value(found["dependence"]["effective_members"]) == diversity_score(
        y, holes, measure="effective_members", missing="skip"
    )
    assert found["dependence"]["I_E"] is None

    found = DiversityReport.from_predictions(
        y, holes, missing="wrong", **QUICK
    ).to_dict()
    assert value(found["ensemble"]["loss"]) == np.where(kept, vote_errs, 1).mean()
    for row, errs in zip(found["members"], (wrong | ~asked).T):
        assert value(row["loss"]) == errs.mean()


def test_the_curve_is_the_mean_loss_of_the_subsets_of_each_size():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    table = y[:, None] + rng.normal(size=(200, 30))
    for size, slack in (6, 1e-9), (30, 0.05):  # of 30, subsets are drawn at random
        residuals = table[:, :size] - y[:, None]
        products = residuals.T @ residuals / 200
        alone, together = products.trace() / size, products.mean()
        pairs = (together * size - alone) / (size - 1)
        report = DiversityReport.from_predictions(y, table[:, :size], **QUICK)
        for point in report.to_dict()["ensemble"]["curve"]:
            expected = pairs + (alone - pairs) / point["n_members"]
            assert point["loss"]["value"] == pytest.approx(expected, rel=slack)
