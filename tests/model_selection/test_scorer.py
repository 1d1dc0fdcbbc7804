import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_score,
    cross_validate,
    validation_curve,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

from skdiversity import make_diversity_scorer, member_outputs
from skdiversity.metrics import diversity_score
from skdiversity.model_selection import refit_most_diverse

FOREST = RandomForestClassifier(6, random_state=0)
SPLIT = [(np.arange(400), np.arange(400, 797))]


@pytest.fixture(scope="module")
def fitted(digits):
    X, _, y, _ = digits
    return clone(FOREST).fit(X[:400], y[:400]), X[400:], y[400:]


@pytest.mark.parametrize(
    ("measure", "sign"),
    [("I_E", -1), ("phi_R", -1), ("disagreement", 1), ("symmetric_kl", 1)],
)
def test_sign_and_defaults(fitted, measure, sign):
    response = "predict_proba" if measure == "symmetric_kl" else "predict"
    outputs = member_outputs(*fitted, response=response)
    expected = diversity_score(outputs.y_true, outputs.y_pred, measure=measure)
    scorer = pickle.loads(pickle.dumps(make_diversity_scorer(measure)))
    assert scorer(*fitted) == sign * expected


def test_random_features_make_a_forest_more_diverse(digits):
    X_train, X, y_train, y = digits
    one, every = (
        make_diversity_scorer()(
            RandomForestClassifier(max_features=m, random_state=0).fit(
                X_train, y_train
            ),
            X,
            y,
        )
        for m in (1, None)
    )
    assert one > every


def test_works_wherever_scorers_do(digits, fitted):
    X, _, y, _ = digits
    scorer, common = make_diversity_scorer(), {"cv": SPLIT, "n_jobs": 2}
    expected = pytest.approx([scorer(*fitted)], rel=1e-4)
    assert cross_val_score(FOREST, X, y, scoring=scorer, **common) == expected
    curve = validation_curve(
        FOREST,
        X,
        y,
        param_name="max_depth",
        param_range=[None],
        scoring=scorer,
        **common,
    )
    assert curve[1][0] == expected
    for scoring in (
        {"accuracy": "accuracy", "neg_I_E": scorer},
        make_diversity_scorer(scoring="accuracy"),
    ):
        results = cross_validate(FOREST, X, y, scoring=scoring, **common)
        assert results["test_neg_I_E"] == expected
        assert results["test_accuracy"] == fitted[0].score(*fitted[1:])
        refit = refit_most_diverse("accuracy", "neg_I_E")
        search = GridSearchCV(FOREST, {}, scoring=scoring, refit=refit, **common).fit(
            X, y
        )
        assert search.cv_results_["mean_test_neg_I_E"] == expected


def test_a_list_of_measures_asks_the_members_once(fitted):
    class Counting:
        calls = 0

        def member_outputs(self, X, y, response):
            self.calls += 1
            return member_outputs(fitted[0], X, y)

    model = Counting()
    scores = make_diversity_scorer(["I_E", "phi_S", "entropy"])(model, *fitted[1:])
    assert list(scores) == ["neg_I_E", "neg_phi_S", "entropy"]
    assert model.calls == 1


@pytest.mark.parametrize("routed", [False, True])
def test_weights_in_a_search(digits, routed):
    X, _, y, _ = digits
    weight = np.random.default_rng(0).integers(1, 4, len(y))
    with sklearn.config_context(enable_metadata_routing=routed):
        scorer, forest = make_diversity_scorer("q"), clone(FOREST)
        if routed:
            scorer.set_score_request(sample_weight=True)
            forest.set_fit_request(sample_weight=True)
        search = GridSearchCV(forest, {}, scoring={"q": scorer}, refit=False, cv=SPLIT)
        found = search.fit(X, y, sample_weight=weight).cv_results_["mean_test_q"]
    forest = clone(FOREST).fit(X[:400], y[:400], weight[:400])
    forwards = routed or not sklearn.__version__.startswith("1.6")
    rows = np.repeat(np.arange(400, 797), weight[400:] if forwards else 1)
    assert_allclose(found, scorer(forest, X[rows], y[rows]))


@pytest.mark.parametrize("outer", [True, False])
@pytest.mark.parametrize("inner", [True, False])
def test_each_scorer_may_decline_the_weights(digits, fitted, outer, inner):
    X, _, y, _ = digits
    weight = np.arange(len(y)) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        accuracy = make_scorer(accuracy_score).set_score_request(sample_weight=inner)
        scorer = make_diversity_scorer("q", scoring={"accuracy": accuracy})
        found = cross_validate(
            clone(FOREST).set_fit_request(sample_weight=False),
            X,
            y,
            scoring=scorer.set_score_request(sample_weight=outer),
            cv=SPLIT,
            params={"sample_weight": weight} if outer or inner else {},
        )
    a, b = (np.repeat(SPLIT[0][1], weight[400:] if w else 1) for w in (inner, outer))
    expected = {
        "accuracy": fitted[0].score(X[a], y[a]),
        "neg_q": make_diversity_scorer("q")(fitted[0], X[b], y[b]),
        "n_members": 6,
    }
    assert {key: found[f"test_{key}"][0] for key in expected} == pytest.approx(expected)
    assert scorer(*fitted, weight[400:]) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_members_that_skip_samples(wine):
    X_train, X, y_train, y = wine
    model = OneVsOneClassifier(GaussianNB()).fit(X_train, y_train)
    y, weight = np.append(y[1:], "unseen"), np.arange(len(y)) % 3
    outputs = member_outputs(model, X, y)
    for measure, key, sign in (
        ("correlation", "neg_correlation", -1),
        ("effective_members", "effective_members", 1),
    ):
        expected = diversity_score(
            outputs.y_true,
            outputs.y_pred,
            measure=measure,
            delta=0.5,
            sample_weight=weight,
        )
        found = make_diversity_scorer([measure])(model, X, y, weight)
        assert found == {key: pytest.approx(sign * expected)}
    assert make_diversity_scorer()(model, X, y) == make_diversity_scorer("correlation")(
        model, X, y
    )
    with pytest.raises(ValueError, match="effective_members"):
        make_diversity_scorer("I_E")(model, X, y)


def test_outputs_in_the_unit_interval_have_default_bins(digits):
    X_train, X, y_train, y = digits
    model = OneVsRestClassifier(LogisticRegression()).fit(X_train, y_train)
    outputs = member_outputs(model, X, y)
    bins = {"delta": 0.5, "n_bins": 3, "max_error": 1, "diagonal": False}
    expected = diversity_score(outputs.y_true, outputs.y_pred, measure="phi_R", **bins)
    assert make_diversity_scorer("phi_R", n_bins=3)(model, X, y) == -expected
    assert make_diversity_scorer("phi_R", delta=0.5, n_bins=3)(model, X, y) == -expected


def test_regressors_need_delta(diabetes):
    X_train, X, y_train, y = diabetes
    model = RandomForestRegressor(4, random_state=0).fit(X_train, y_train)
    with pytest.raises(ValueError, match="I_E needs delta"):
        make_diversity_scorer("I_E")(model, X, y)
    with pytest.raises(ValueError, match="needs max_error"):
        make_diversity_scorer(delta=0.5, n_bins=3)(model, X, y)
    assert make_diversity_scorer(delta=50)(model, X, y) < 0
    residuals = np.array([tree.predict(X) - y for tree in model])
    expected = np.corrcoef(residuals)[np.triu_indices(4, 1)].mean()
    assert make_diversity_scorer()(model, X, y) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"measure": "nope"}, "measure must be one of"),
        ({"measure": []}, "one or more"),
        ({"delta": 1, "n_bins": 4}, "needs max_error"),
        ({"delta": -1}, "delta"),
        ({"n_bins": 1}, "n_bins"),
        ({"metod": "plugin"}, "metod is not a parameter"),
        ({"method": "exact"}, "method must be"),
        ({"scoring": "acuracy"}, "acuracy"),
    ],
)
def test_mistakes_show_before_any_fit(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_diversity_scorer(**params)


def test_refit_breaks_ties_within_one_standard_error():
    splits = np.array(
        [[0.8, 1.0], [0.81, 0.81], [0.79, 0.79], [0.85, 0.85], [np.nan] * 2]
    )
    results = {f"split{i}_test_s": splits[:, i] for i in range(2)} | {
        "mean_test_s": splits.mean(axis=1),
        "std_test_s": splits.std(axis=1),  # the best one's standard error is 0.1
        "mean_test_d": [1, 2, 3, np.nan, 9],
        "params": [{}] * 5,
    }
    assert refit_most_diverse("s", "d")(results) == 1
    with pytest.raises(ValueError, match=r"diversity must be one of.*\['s', 'd'\]"):
        refit_most_diverse("s", "I_E")(results)


@pytest.mark.parametrize(
    "scoring",
    [
        make_diversity_scorer(scoring="accuracy"),
        {"accuracy": "accuracy", "neg_I_E": make_diversity_scorer()},
    ],
)
def test_size_plays_no_part_in_the_tie_break(scoring):
    search = GridSearchCV(
        FOREST,
        {"n_estimators": [3, 12], "max_features": [1, 4]},
        scoring=scoring,
        refit=refit_most_diverse("accuracy", "neg_I_E"),
        cv=3,
    ).fit(*load_iris(return_X_y=True))
    results = search.cv_results_ | {"std_test_accuracy": np.ones(4)}  # all are tied
    sizes, diversity = results["param_n_estimators"], results["mean_test_neg_I_E"]
    assert sizes[diversity.argmax()] == 3
    results["mean_test_accuracy"] = 0.9 + (sizes == 12) / 100
    assert search.refit(results) == np.where(sizes == 12, diversity, -np.inf).argmax()


def test_the_mean_over_tiny_folds_is_near_the_pooled_value():
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(30, random_state=0)
    found = cross_validate(
        forest,
        X,
        y,
        scoring=make_diversity_scorer(),
        return_estimator=True,
        return_indices=True,
    )
    wrong = [
        member_outputs(model, X[rows]).y_pred != y[rows, None]
        for model, rows in zip(found["estimator"], found["indices"]["test"])
    ]
    pooled = diversity_score(np.zeros(150, bool), np.vstack(wrong))
    assert (found["test_score"] <= 0).all()
    assert -found["test_score"].mean() == pytest.approx(pooled, rel=0.2)
