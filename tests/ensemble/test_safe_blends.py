"""A blend is no worse than its best member, and keeps what that does on purpose."""

import numpy as np
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import HuberRegressor, LogisticRegression, Ridge
from sklearn.metrics import (
    get_scorer,
    make_scorer,
    mean_squared_error,
    recall_score,
)
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from xgboost import XGBClassifier

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    BlendedSearchCV,
    RegressionBlender,
    diversity_report,
)

rng = np.random.default_rng(0)
RIDGES = {f"ridge{alpha}": Ridge(alpha) for alpha in (0.01, 0.1, 1, 10)}
XC, YC = make_classification(4000, 6, weights=[0.93], class_sep=0.5, random_state=1)
TRAIN, TEST = (XC[:1500], YC[:1500]), (XC[1500:], YC[1500:])


def over_the_best(members, train, test, cv=5):
    blend = BlendedRegressor(members, cv=cv).fit(*train)
    best = clone(blend).set_params(strategy="best").fit(*train)
    errors = [mean_squared_error(test[1], m.predict(test[0])) for m in (blend, best)]
    return np.sqrt(errors[0] / errors[1]), blend


def test_a_sorted_file_gets_a_mean_without_offset():
    X, y = load_diabetes(return_X_y=True)
    order = np.argsort(y[:300])
    ratio, blend = over_the_best(RIDGES, (X[order], y[order]), (X[300:], y[300:]))
    assert ratio < 1.01 and blend.blender_.intercept_ == 0
    assert blend.weights_.min() >= 0 and blend.weights_.sum() == pytest.approx(1)
    assert len(blend.named_estimators_) == np.count_nonzero(blend.weights_) < 4


def test_noise_with_a_sorted_y_explains_nothing():
    X, y = rng.normal(size=(300, 3)), np.sort(rng.normal(size=300))
    assert -BlendedRegressor(RIDGES).fit(X, y).blend_score_ > y.var()


def test_a_drift_in_time_is_not_learned_twice():
    X = np.c_[np.arange(700), rng.normal(size=700)]
    y = np.minimum(X[:, 0], 480) / 50 + X[:, 1] + rng.normal(0, 0.3, 700)
    trees = {f"{d}": DecisionTreeRegressor(min_samples_leaf=d) for d in (3, 10)}
    data = (X[:600], y[:600]), (X[600:], y[600:])
    assert over_the_best(trees, *data, TimeSeriesSplit())[0] < 1.02


@pytest.mark.parametrize("seed", range(4))
def test_a_member_that_extrapolates_is_clipped(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(3300, 2))
    y = np.sqrt(X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, 3300)
    members = {
        f"{d}": make_pipeline(PolynomialFeatures(d), Ridge()) for d in range(1, 6)
    }
    assert over_the_best(members, (X[:300], y[:300]), (X[300:], y[300:]))[0] < 1.1


def test_the_formula_holds_where_nothing_is_clipped():
    y = rng.normal(size=1000)
    X = y[:, None] + rng.normal(size=(1000, 3)) * [1, 1.5, 2]
    blend = RegressionBlender().fit(X, y)
    is_plain = np.isclose(blend.predict(X), X @ blend.weights_ + blend.intercept_)
    assert 0.975 < is_plain.mean() < 1
    reach = np.quantile(np.abs(X[:, 2] - X[:, 0]), 0.99, method="higher")
    assert_allclose(blend.predict([[0, 0, 1e9 + 0.5]]), blend.predict([[0, 0, reach]]))


def test_one_wild_target_does_not_move_the_blend():
    X = rng.normal(size=(1400, 3))
    y = X.sum(axis=1) + rng.normal(size=1400)
    wild = np.r_[1e4, y[1:400]]
    members = {f"{e}": HuberRegressor(epsilon=e) for e in (1.2, 1.5, 2)}
    assert over_the_best(members, (X[:400], wild), (X[400:], y[400:]))[0] < 1.03


BALANCED = LogisticRegression(class_weight="balanced")
CUT = FixedThresholdClassifier(GaussianNB(), threshold=0.08)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "recall", "precision"])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (BALANCED, {"fit_intercept": [True], "tol": [1e-4, 1e-2]}),
        (CUT, {"estimator__var_smoothing": [1e-9, 0.1]}),
        (LinearSVC(class_weight="balanced"), {"C": [0.01, 1]}),
    ],
)
def test_recall_is_kept(model, grid, scoring):
    search = BlendedSearchCV(model, grid, scoring=scoring, cv=3).fit(*TRAIN)
    members = [model, clone(model).set_params(**{k: v[-1] for k, v in grid.items()})]
    blend = BlendedClassifier(members, scoring=scoring or "neg_log_loss").fit(*TRAIN)
    theirs = search.best_estimator_.predict(TEST[0])
    for ours in search.predict(TEST[0]), blend.predict(TEST[0]):
        assert ours.mean() == pytest.approx(theirs.mean(), abs=0.04)
        assert recall_score(TEST[1], ours) > recall_score(TEST[1], theirs) - 0.07
    if hasattr(model, "decision_function"):
        assert_array_equal(
            search.decision_function(TEST[0]) > 0, search.predict(TEST[0])
        )


def test_a_named_score_of_labels_comes_before_the_class_weights():
    blend = BlendedClassifier([BALANCED, CUT], scoring="accuracy").fit(*TRAIN)
    assert blend.predict(TEST[0]).mean() < 0.07


@pytest.mark.parametrize("scoring", ["precision", "recall", "accuracy"])
def test_the_report_never_advises_a_constant(scoring):
    noise = rng.normal(size=(1500, 3))
    for X in noise, TRAIN[0]:
        scope = {"model": [BALANCED, CUT], "X": X, "y": TRAIN[1]}
        report = diversity_report(**scope, scoring=scoring, cv=3, n_permutations=19)
        if code := report.to_dict()["code"]:
            exec(code, scope)
            assert 0.002 < scope["better"].predict(X).mean() < 0.9


def test_a_quantile_keeps_its_coverage_and_a_monotone_model_its_order():
    X = rng.uniform(size=(3000, 1))
    y = 3 * X[:, 0] + rng.normal(size=3000)
    grid, line = {"max_leaf_nodes": [2, 4, 16]}, np.linspace(0, 1, 200)[:, None]
    upper = HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=25)
    search = BlendedSearchCV(upper, grid, cv=3).fit(X[:1000], y[:1000])
    assert np.mean(y[1000:] < search.predict(X[1000:])) == pytest.approx(0.89, abs=0.03)
    options = {"monotonic_cst": [1], "max_iter": 25}
    search = BlendedSearchCV(HistGradientBoostingRegressor(**options), grid, cv=3)
    assert np.diff(search.fit(X[:400], y[:400]).predict(line)).min() > -1e-12
    search.set_params(estimator=HistGradientBoostingClassifier(**options))
    proba = search.fit(X[:400], y[:400] > 1.5).predict_proba(line)
    assert np.diff(proba[:, 1]).min() > -1e-12


def reads_X(model, X, y):
    return np.mean((model.predict(X) == y)[X[:, 0] > 0])


def logistic(y, margin):
    p = 1 / (1 + np.exp(-margin))
    return p - y, p * (1 - p)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "grid", "scoring"),
    [
        (GaussianNB(), {"var_smoothing": [1e-9, 1]}, reads_X),
        (
            XGBClassifier(n_estimators=5, objective="binary:logitraw"),
            {"max_depth": [2, 3]},
            "roc_auc",
        ),
        (
            LGBMClassifier(n_estimators=5, objective=logistic, verbose=-1),
            {"max_depth": [2, 3]},
            "roc_auc",
        ),
    ],
)
def test_what_cannot_be_blended_is_as_in_scikit_learn(model, grid, scoring):
    ours, theirs = (
        kind(model, grid, scoring=scoring, cv=2).fit(*TRAIN)
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    assert ours.blender_ is None and ours.support_.sum() == 1
    assert_allclose(ours.blend_score_, theirs.best_score_)
    assert_array_equal(ours.predict(TEST[0]), theirs.predict(TEST[0]))
    assert_allclose(ours.score(*TEST), theirs.score(*TEST))


def test_every_public_name_of_a_grid_search_is_there():
    model, grid = LinearDiscriminantAnalysis(), {"tol": [1e-4, 1e-3]}
    ours, theirs = (
        kind(model, grid, scoring="f1", verbose=0).fit(*TRAIN)
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    names = {n for n in dir(theirs) if not n.startswith("_") and hasattr(theirs, n)}
    assert {n for n in names if not hasattr(ours, n)} <= {"set_callbacks"}
    assert_array_equal(ours.transform(TEST[0]), theirs.transform(TEST[0]))
    assert ours.score(*TEST) == get_scorer("f1")(ours, *TEST)


def test_metadata_is_routed_as_in_scikit_learn():
    X, y = load_diabetes(return_X_y=True)
    params = {"w": rng.uniform(size=442), "v": rng.uniform(size=442)}
    params["groups"] = np.arange(442) % 20
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_squared_error, greater_is_better=False)
        options = {
            "scoring": scorer.set_score_request(sample_weight="v"),
            "cv": GroupKFold(3),
        }
        model = Ridge().set_fit_request(sample_weight="w")
        ours, theirs = (
            cross_validate(
                kind(model, {"alpha": [0.01, 1]}, **options),
                X,
                y,
                cv=KFold(2),
                params=params,
                return_estimator=True,
            )
            for kind in (BlendedSearchCV, GridSearchCV)
        )
    for pair in zip(ours["estimator"], theirs["estimator"]):
        assert_allclose(*(each.cv_results_["mean_test_score"] for each in pair))
    assert_allclose(ours["test_score"], theirs["test_score"], rtol=0.02)


def test_blend_score_is_weighted():
    y, weight = rng.normal(size=400), np.tile([1.0, 1e-9], 200)
    y[1::2] *= 3
    members = {
        "mean": DummyRegressor(),
        "zero": DummyRegressor(strategy="constant", constant=0),
    }
    blend = BlendedRegressor(members).fit(np.zeros((400, 1)), y, weight)
    assert -blend.blend_score_ == pytest.approx(np.mean(y[::2] ** 2), rel=0.05)


def test_a_progress_bar_under_multiprocessing_and_too_many_splits(capsys):
    search = BlendedSearchCV(Ridge(), {"alpha": [1, 2]}, verbose=1, n_jobs=2, cv=2)
    with parallel_config(backend="multiprocessing"):
        assert search.fit(*TRAIN).n_splits_ == 2
    with pytest.raises(ValueError, match="splits times samples"):
        search.set_params(cv=LeaveOneOut()).fit(np.zeros((10**5, 1)), np.zeros(10**5))


def test_copies_of_a_row_share_a_fold_in_the_blend_and_the_report():
    X, y = make_friedman1(1500, noise=2, random_state=0)
    rows = np.random.default_rng(0).integers(150, size=600)
    members = {"ridge": Ridge(), "tree": DecisionTreeRegressor(random_state=0)}
    blend, ridge = (
        m.fit(X[rows], y[rows]) for m in (BlendedRegressor(members), Ridge())
    )
    assert blend.score(X[400:], y[400:]) > ridge.score(X[400:], y[400:]) - 0.02
    findings = diversity_report(members, X[rows], y[rows], cv=5).to_dict()
    assert findings["n_groups"] == len(set(rows))
    assert findings["ensemble"]["best_member"] == "ridge"
    coarse = diversity_report(
        members, X[:600, :5].round(), y[:600], cv=5, remedies=False
    )
    assert coarse.to_dict()["n_groups"] is None


def test_in_time_order_only_the_search_gives_its_best_half_of_the_weight():
    X = np.random.default_rng(0).normal(size=(400, 1))
    members = {f"{k}": ExtraTreeRegressor(random_state=k) for k in range(5)}
    X = X + np.random.default_rng(1).normal(0, 0.3, size=(400, 4))
    grid, y = {"random_state": range(5)}, X.sum(axis=1)
    for cv, is_halved in (5, False), (TimeSeriesSplit(), True):
        assert BlendedRegressor(members, cv=cv).fit(X, y).weights_.max() < 0.5
        search = BlendedSearchCV(ExtraTreeRegressor(), grid, cv=cv).fit(X, y)
        assert (0.5 < search.weights_.max() < 1) == is_halved
