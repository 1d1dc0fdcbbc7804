"""A small change in the rows makes only a small change in a blend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    BlendedSearchCV,
    DiversityReport,
    ProbabilityBlender,
    RegressionBlender,
)


def two_files():
    """Ten equal judges, on a file that is hard and one that is easy."""
    rng = np.random.RandomState(0)
    y = rng.randint(2, size=2000)
    skill = np.tile(np.repeat([0.7, 1.3], 500), 2)[:, None]
    return expit(rng.randn(2000, 10) - skill * (0.5 - y[:, None])), y


def biased(size=2000, seed=0):
    rng = np.random.RandomState(seed)
    y = rng.randn(size)
    return 0.7 * y[:, None] + 2 + 0.3 * rng.randn(size, 4), y


def test_equal_judges_keep_equal_weights_on_two_joined_files():
    P, y = two_files()
    blend = ProbabilityBlender().fit(P[:1000], y[:1000])
    assert blend.convex_ and blend.weights_.max() < 0.2
    mean = P[1000:].mean(axis=1)
    assert blend.score(P[1000:], y[1000:]) > np.mean((mean > 0.5) == y[1000:]) - 0.01
    sharpened = log_loss(y[1000:], blend.predict_proba(P[1000:]))
    assert sharpened < 0.6 * log_loss(y[1000:], mean)


def test_rows_in_order_are_never_softened():
    P, y = two_files()
    too_sure = expit(30 * (P[:, :1] - 0.5) + np.zeros(2))
    blend = ProbabilityBlender().fit(
        too_sure[np.argsort(P[:, 0])], y[np.argsort(P[:, 0])]
    )
    assert blend.convex_
    assert_allclose(blend.predict_proba(too_sure)[:, 1], too_sure[:, 0], atol=0.005)


def test_a_steady_bias_is_removed_from_sorted_rows():
    (X, y), (X_new, y_new) = biased(), biased(seed=1)
    order = np.argsort(y)
    blend = RegressionBlender().fit(X[order], y[order])
    assert blend.convex_ and blend.weights_.sum() == pytest.approx(1)
    # The constant m (1 - 9 s^2 / m^2), with s from five runs of rows.
    residuals = y[order] - X[order] @ blend.weights_
    m, runs = residuals.mean(), residuals.reshape(5, -1).mean(axis=1)
    assert blend.intercept_ == pytest.approx(m - 9 * runs.var(ddof=1) / 5 / m, abs=0.01)
    assert mean_squared_error(y_new, blend.predict(X_new)) < 0.2


def test_convex_true_is_a_weighted_mean():
    (X, y), (P, labels) = biased(), two_files()
    blend = RegressionBlender(convex=True).fit(X, y)
    assert blend.intercept_ == 0 and blend.weights_.sum() == pytest.approx(1)
    blend = ProbabilityBlender(convex=True).fit(P, labels)
    assert_allclose(blend.predict_proba(P)[:, 1], P @ blend.weights_)
    with pytest.raises(ValueError, match="convex must be"):
        RegressionBlender(convex="yes").fit(X, y)


@pytest.mark.parametrize("size", [500, 9000])
def test_a_free_blend_is_the_same_in_any_order(size):
    X, y = biased(size)
    P = expit(np.tile(X, 10) - 2 + np.random.RandomState(1).randn(size, 40))
    for blender, table, truth, method in (
        (RegressionBlender(convex=False), X, y, "predict"),
        (ProbabilityBlender(convex=False), P, y > 0, "predict_proba"),
    ):
        order = np.argsort(table[:, 0])
        plain = clone(blender).fit(table, truth)
        blender.fit(table[order], truth[order])
        assert not blender.convex_
        assert_allclose(
            *(getattr(b, method)(table) for b in (plain, blender)), atol=1e-4
        )


def test_auto_is_convex_for_a_shape_and_in_time():
    X, y = biased(200)
    members = {"ridge": Ridge(), "tree": DecisionTreeRegressor(max_depth=2)}
    quantile = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, max_iter=3)
    blends = [
        BlendedRegressor(members),
        BlendedRegressor(members, cv=TimeSeriesSplit()),
        BlendedRegressor(members | {"median": quantile}),
        BlendedRegressor(members, cv=TimeSeriesSplit(), convex=False),
    ]
    assert [blend.fit(X, y).convex_ for blend in blends] == [False, True, True, False]


def test_the_report_prints_the_blend_that_it_scored_on_sorted_rows():
    X, y = biased()
    scope = {"y_pred": X[np.argsort(y)], "y_true": np.sort(y)}
    scope["y_pred"] = scope["y_pred"] - 2 + [0, 0, 0, 3] * biased(seed=2)[1][:, None]
    findings = DiversityReport.from_predictions(**scope).to_dict()
    exec(findings["code"], scope)
    (advised,) = [remedy for remedy in findings["remedies"] if remedy["recommended"]]
    loss = mean_squared_error(scope["y_true"], scope["better"].predict(scope["y_pred"]))
    assert scope["better"].convex_
    assert loss == pytest.approx(advised["loss"]["value"], rel=0.1)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_poisson_deviance"])
@pytest.mark.parametrize("seed", range(3))
def test_claims_keep_their_total_and_their_sign(scoring, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5000, 2))
    y = (rng.random(5000) < expit(X[:, 0] / 2 - 3)) * rng.lognormal(X[:, 1] / 4, 1.6)
    members = {
        "poisson": PoissonRegressor(alpha=1e-3),
        "tree": DecisionTreeRegressor(min_samples_leaf=500),
    }
    blend = BlendedRegressor(members, scoring=scoring).fit(X, y)
    assert blend.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert blend.predict(5 * X).min() >= 0


@pytest.mark.parametrize("bias", [0, 2])
def test_a_typo_that_the_members_never_saw_does_no_harm(bias):
    (X, y), (X_new, y_new) = biased(), biased(seed=1)
    X, X_new = X + 98 + bias, X_new + 98 + bias
    losses = [
        mean_squared_error(y_new + 100, RegressionBlender().fit(X, each).predict(X_new))
        for each in (y + 100, np.r_[999_999, y[1:] + 100])
    ]
    assert losses[1] < 1.05 * losses[0]


def test_a_blend_of_counts_is_negative_only_where_a_member_is():
    rng = np.random.default_rng(0)
    y = rng.poisson(1, 500).astype(float)
    blend = RegressionBlender().fit(y[:, None] + 1 + rng.random((500, 2)), y)
    assert blend.intercept_ < -1
    assert_array_equal(blend.predict([[0, 0], [0.1, 0], [-0.2, 0]]), [0, 0, -0.2])


def test_a_scorer_is_not_taken_for_a_loss_that_it_resembles():
    def wary(y, prediction):
        return np.average((y - prediction) ** 2, weights=np.where(y == 0, 20, 1))

    rng = np.random.RandomState(0)
    mean = rng.uniform(0.2, 2, 4000)
    y, X = rng.poisson(mean), mean[:, None] * [1, 0.8] + 0.1 * rng.randn(4000, 2)
    blend = RegressionBlender(scoring=make_scorer(wary, greater_is_better=False))
    best = min(wary(y, column) for column in X.T)
    assert wary(y, blend.fit(X, y).predict(X)) < 0.6 * best


def test_a_few_rows_without_errors_do_not_make_a_blend_sure():
    X, y = load_iris(return_X_y=True)
    members = [
        LogisticRegression(),
        GaussianNB(),
        DecisionTreeClassifier(random_state=0),
    ]
    losses = []
    for step in 5, 6, 7, 8:
        train = np.arange(150) % step == 1
        models = [BlendedClassifier(members), *map(clone, members)]
        proba = [m.fit(X[train], y[train]).predict_proba(X[~train]) for m in models]
        blend, *alone = [log_loss(y[~train], each) for each in proba]
        losses.append([blend, min(alone)])
    blend, best = np.mean(losses, axis=0)
    assert blend < best


def test_the_search_predicts_alone_unless_the_blend_is_better():
    X, y = make_classification(600, 6, random_state=0)
    search, theirs = (
        kind(LinearSVC(), {"tol": [1e-4, 1e-4]}, scoring="roc_auc").fit(X, y)
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    assert search.blender_ is None
    assert_array_equal(search.decision_function(X), theirs.decision_function(X))
    # It had predict_proba before fit, and so calibrates the margins.
    proba = search.predict_proba(X)
    reference = LogisticRegression().fit(theirs.decision_function(X)[:, None], y)
    expected = reference.predict_proba(theirs.decision_function(X)[:, None])
    assert np.abs(proba - expected).mean() < 0.03


def test_copies_do_not_make_the_search_choose_a_model_that_memorises():
    X, y = make_classification(150, 5, flip_y=0.3, random_state=0)
    grid, data = {"n_neighbors": [1, 45]}, (np.tile(X, (3, 1)), np.tile(y, 3))
    search = BlendedSearchCV(KNeighborsClassifier(), grid)
    assert search.fit(*data).best_params_ == {"n_neighbors": 45}
    assert search.set_params(cv=StratifiedKFold()).fit(*data).best_score_ == 1
    # The one repeated row of iris leaves the scores as they are in scikit-learn.
    ours, theirs = (
        kind(KNeighborsClassifier(), grid).fit(*load_iris(return_X_y=True)).cv_results_
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])


def test_positive_members_give_a_positive_blend_of_counts():
    rng = np.random.default_rng(0)
    rate = rng.exponential(size=2000) ** 2
    y, table = rng.poisson(rate), 1 + rate[:, None] * rng.uniform(0.8, 1.2, (2000, 3))
    blender = RegressionBlender().fit(table, y)
    assert blender.intercept_ < -0.5 and blender.predict(table / 2).min() > 0


def test_a_blend_of_sorted_rows_rules_out_no_class():
    proba, y = two_files()
    votes = (proba[:, :2] > 0.5).astype(float)
    order = np.argsort(np.abs(votes - y[:, None]).sum(axis=1), kind="stable")
    blend = ProbabilityBlender().fit(votes[order], y[order])
    assert blend.convex_
    # Where both vote for the other class, the truth has about this probability.
    wrong = (votes != y[:, None]).all(axis=1).mean()
    assert wrong / 3 < blend.predict_proba([[0.0, 0.0], [1.0, 1.0]]).min() < 2 * wrong
