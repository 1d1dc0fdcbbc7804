from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import (
    BKSClassifier,
    compare_models,
    make_diversity_scorer,
    member_outputs,
)
from skdiversity.inspection import ComparisonDisplay
from skdiversity.metrics import diversity_score
from skdiversity.model_selection import Comparison, paired_ttest

MODELS = {
    "forest": RandomForestClassifier(4, random_state=0),
    "bagging": BaggingClassifier(n_estimators=4, random_state=0),
}


def comparison(test, ratio=0.25, **runs):
    scores = {name: {"m": np.asarray(values)} for name, values in runs.items()}
    return Comparison(scores, test=test, runs="folds", test_train_ratio=ratio)


@given(st.integers(0, 999), st.integers(2, 30))
def test_plain_tests_equal_scipy(seed, n):
    a, b = np.random.default_rng(seed).normal(size=(2, n))
    ours, theirs = paired_ttest(a, b), stats.ttest_rel(a, b)
    assert_allclose([ours.statistic, ours.pvalue, ours.df], [*theirs, theirs.df])
    assert_allclose(ours.confidence_interval(0.9), theirs.confidence_interval(0.9))
    unpaired = comparison("unpaired", a=a, b=b).pvalue("a", "b", "m")
    assert unpaired == pytest.approx(stats.ttest_ind(a, b).pvalue)
    corrected = paired_ttest(a, b, test_train_ratio=0.25).statistic
    assert corrected == pytest.approx(theirs.statistic / np.sqrt(1 + n / 4))


def test_differences_without_spread():
    assert paired_ttest([1, 2], [1, 2]).pvalue == 1
    assert paired_ttest([1, 2], [0, 1]).pvalue == 0
    with pytest.raises(ValueError, match="two or more runs"):
        paired_ttest([1, 2, 3], [1, 2])


def test_holm_and_the_relative_difference():
    a, b, c = np.random.default_rng(0).normal([[3], [2], [0]], size=(3, 8))
    result = comparison("paired", a=a, b=b, c=c)
    raw = sorted(stats.ttest_rel(*pair).pvalue for pair in ((a, b), (a, c), (b, c)))
    ours = sorted(result.pvalue(*pair, "m") for pair in ("ba", "ac", "bc"))
    assert_allclose(ours, np.maximum.accumulate(np.multiply(raw, [3, 2, 1])))
    assert (
        comparison("paired", a=[3, 3], b=[-1, -1]).relative_difference("a", "b", "m")
        == 1
    )
    with pytest.raises(ValueError, match="two of the models"):
        result.pvalue("a", "z", "m")


def test_the_corrected_test_keeps_its_level_over_folds():
    """Nearest-mean rules on two equally good features, over 10 folds."""
    rng, fold, rejected = np.random.default_rng(0), np.arange(100) % 10, []
    for _ in range(300):
        y = rng.integers(2, size=100)
        X = rng.normal(size=(100, 2)) + 0.3 * y[:, None]
        scores = []
        for k in range(10):
            means = np.array([X[(fold != k) & (y == c)].mean(axis=0) for c in (0, 1)])
            guess = abs(X[fold == k] - means[:, None]).argmin(axis=0)
            scores.append((guess == y[fold == k, None]).mean(axis=0))
        tests = (
            paired_ttest(*np.transpose(scores), test_train_ratio=r) for r in (0, 1 / 9)
        )
        rejected.append([t.pvalue < 0.05 for t in tests])
    plain, corrected = np.mean(rejected, axis=0)
    assert corrected <= 0.06 < plain


def test_scores_equal_cross_validation(digits, capsys):
    X, _, y, _ = digits
    result = compare_models(
        MODELS,
        pd.DataFrame(X),
        pd.Series(y, index=-np.arange(len(y))),
        cv=3,
        verbose=True,
    )
    assert "6/6" in capsys.readouterr().err
    assert result.measures == ["accuracy", "member_error", "I_E", "I_SE", "correlation"]
    assert result.test == "corrected"
    assert result.test_train_ratio == pytest.approx(0.5, abs=0.01)
    for name, model in MODELS.items():
        assert_allclose(
            result.scores[name]["accuracy"], cross_val_score(model, X, y, cv=3)
        )
        negated = cross_val_score(model, X, y, cv=3, scoring=make_diversity_scorer())
        assert_allclose(result.scores[name]["I_E"], -negated)
    assert (
        result.to_frame().loc[("bagging", 2), "I_E"]
        == result.scores["bagging"]["I_E"][2]
    )


def test_one_fit_for_each_model_and_split(wine):
    fits = []

    class Counting(RandomForestClassifier):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    models = {"a": Counting(3), "b": Counting(4)}
    measures = ["disagreement", "phi_R", "symmetric_kl"]
    result = compare_models(models, wine[0], wine[2], cv=2, measures=measures)
    assert len(fits) == 4
    assert "sets of 3 of its members" in str(result)


def test_restarts(digits):
    X, _, y, _ = digits
    models = {"a": MODELS["forest"], "b": MODELS["forest"]}
    one, two = (
        compare_models(
            models, X, y, measures="q", n_restarts=3, n_jobs=n, random_state=0
        )
        for n in (1, 2)
    )
    assert_array_equal(one.scores["a"]["q"], two.scores["a"]["q"])
    assert len({*one.scores["a"]["q"], *one.scores["b"]["q"]}) == 6
    assert one.test == "paired"
    assert "on this split" in " ".join(str(one).split())


def test_regressors_share_groups_and_bin_edges(diabetes):
    X, _, y, _ = diabetes
    models = {
        "a": RandomForestRegressor(3, random_state=0),
        "b": ExtraTreesRegressor(3, max_depth=2, random_state=0),
    }
    groups, bins = np.arange(len(y)) % 7, {"delta": 30, "n_bins": 4, "diagonal": False}
    default = compare_models(models, X, y, cv=2)
    assert default.measures == ["r2", "member_error", "residual_correlation"]
    result = compare_models(models, X, y, cv=2, groups=groups, measures="phi_R", **bins)
    outputs = [
        member_outputs(clone(model).fit(X[train], y[train]), X[test], y[test])
        for model in models.values()
        for train, test in GroupKFold(2).split(X, y, groups)
    ]
    top = max(abs(o.y_pred.T - o.y_true).max() for o in outputs)
    expected = [
        diversity_score(o.y_true, o.y_pred, measure="phi_R", max_error=top, **bins)
        for o in outputs
    ]
    assert_allclose(result.to_frame()["phi_R"], expected)


def test_a_plain_model_has_scores_and_times(wine):
    X, _, y, _ = wine
    plain = {
        "bayes": GaussianNB(),
        "boosting": GradientBoostingClassifier(
            max_depth=1, n_estimators=5, random_state=0
        ),
    }
    result = compare_models({"forest": MODELS["forest"]} | plain, X, y, cv=3)
    for name, model in plain.items():
        scores = result.scores[name]
        assert_allclose(scores["accuracy"], cross_val_score(model, X, y, cv=3))
        assert np.isnan([scores[key] for key in result.measures[1:]]).all()
        assert f"'{name}' has no members" in str(result)
    assert list(result.to_frame()) == result.measures
    assert 0 < result.pvalue("forest", "bayes", "accuracy") <= 1
    assert np.isnan(result.pvalue("forest", "bayes", "I_E"))
    assert "nan" not in str(result)
    assert "I_E" not in str(compare_models(plain, X, y, cv=2))


def test_times_are_those_of_one_fit_and_one_predict(wine, monkeypatch):
    now = [0]

    class Slow(GaussianNB):
        def fit(self, X, y):
            now[0] += 100
            return super().fit(X, y)

        def predict(self, X):
            now[0] += 7
            return super().predict(X)

    for module in ("members._fit_cache", "model_selection._compare"):
        monkeypatch.setattr(f"skdiversity.{module}.perf_counter", lambda: now[0])
    result = compare_models({"a": Slow(), "b": GaussianNB()}, wine[0], wine[2], cv=2)
    times = result.to_frame(times=True)[["fit_time", "predict_time"]]
    assert_array_equal(times, [[100, 7], [100, 7], [0, 0], [0, 0]])


def test_the_display_leaves_out_what_no_model_has(wine):
    plain = {"bayes": GaussianNB(), "svc": SVC()}
    for models, expected in (
        (plain, ["accuracy"]),
        (plain | MODELS, ["accuracy", "member_error", "q"]),
    ):
        result = compare_models(models, wine[0], wine[2], cv=2, measures="q")
        display = ComparisonDisplay(result).plot()
        assert [ax.get_xlabel() for ax in display.axes_] == expected
        plt.close(display.figure_)
        assert display.plot(Figure().subplots()).ax_.get_xlabel() == expected[-1]
    assert len(display.ax_.texts) == 2
    display.plot(Figure().subplots(), measures="fit_time")
    assert display.ax_.lines[0].get_xdata()[0] == result.scores["bayes"]["fit_time"][0]


def test_weights_reach_the_fits_the_scores_and_the_measures(wine):
    X, _, y, _ = wine
    weight, split = np.arange(len(y)) % 3, (np.arange(50), np.arange(50, len(y)))
    with config_context(enable_metadata_routing=True):
        plain = make_scorer(accuracy_score).set_score_request(sample_weight=False)
    result = compare_models(
        MODELS,
        X,
        y,
        cv=[split, split[::-1]],
        sample_weight=weight.tolist(),
        measures="q",
        scoring={"weighted": "accuracy", "plain": plain},
    )
    forest = clone(MODELS["forest"]).fit(X[:50], y[:50], weight[:50])
    rows = np.repeat(split[1], weight[50:])
    said = member_outputs(forest, X[rows]).y_pred
    expected = [
        forest.score(X[rows], y[rows]),
        forest.score(X[50:], y[50:]),
        np.mean(y[rows] != said.T),
        diversity_score(y[rows], said, measure="q"),
    ]
    assert_allclose(result.to_frame().loc[("forest", 0)], expected)


def test_groups_reach_the_models_own_folds(wine, members):
    X, _, y, _ = wine
    groups, seen = np.arange(len(y)) % 9, []

    class Noting(GroupKFold):
        def split(self, X, y, groups):
            seen.append(set(np.asarray(groups).tolist()))
            return super().split(X, y, groups)

    models = {"bks": BKSClassifier(members, cv=Noting(2)), "bayes": GaussianNB()}
    compare_models(models, X, y, groups=groups, cv=GroupKFold(3), measures="phi_R")
    assert seen == [set(groups[a]) for a, _ in GroupKFold(3).split(X, y, groups)]


def test_a_precomputed_kernel(wine):
    X, _, y, _ = wine
    kernel, linear = (
        compare_models(
            {C: OneVsRestClassifier(SVC(C=C, kernel=kind)) for C in (1, 10)},
            data,
            y,
            cv=2,
            measures="disagreement",
        )
        for kind, data in (("precomputed", X @ X.T), ("linear", X))
    )
    assert_allclose(kernel.to_frame(), linear.to_frame())


def test_a_class_that_is_missing_from_a_fold(wine):
    X, _, y, _ = wine
    y = np.append(y[1:], "lonely")
    models = MODELS | {"ovr": OneVsRestClassifier(GaussianNB())}
    result = compare_models(models, X, y, cv=KFold(2), measures="disagreement")
    for name, model in models.items():
        expected = cross_val_score(model, X, y, cv=KFold(2))
        assert_allclose(result.scores[name]["accuracy"], expected)
    forest = clone(MODELS["forest"]).fit(X[:45], y[:45])
    wrong = y[45:] != member_outputs(forest, X[45:]).y_pred.T
    assert result.scores["forest"]["member_error"][1] == pytest.approx(wrong.mean())


@pytest.mark.filterwarnings("ignore:disagreement is undefined")
def test_one_vs_one_has_only_the_pairwise_measures(digits):
    X, _, y, _ = digits
    X, y = X[y < 4], y[y < 4]
    model = OneVsOneClassifier(DecisionTreeClassifier(max_depth=1, random_state=0))
    result = compare_models(
        {"ovo": model, "forest": MODELS["forest"]},
        X,
        y,
        cv=KFold(2),
        measures=["I_E", "disagreement"],
    )
    train, test = next(KFold(2).split(X))
    wrong = []
    for pair, member in zip(
        combinations(range(4), 2), model.fit(X[train], y[train]).estimators_
    ):
        rows = test[np.isin(y[test], pair)]
        wrong.extend(np.take(pair, member.predict(X[rows])) != y[rows])
    assert result.scores["ovo"]["member_error"][0] == pytest.approx(np.mean(wrong))
    assert np.isnan(result.scores["ovo"]["I_E"]).all()
    assert np.isfinite(result.scores["ovo"]["disagreement"]).all()
    assert result.notes[0].startswith("'ovo' has no I_E")


def test_fixed_seeds_are_noted(wine):
    models = {"fixed": MODELS["forest"], "free": RandomForestClassifier(4)}
    common = {"X": wine[0], "y": wine[2], "measures": "disagreement", "cv": 2}
    (note,) = compare_models(models, **common, random_state=0).notes
    assert note.startswith("The seeds of 'fixed' are the same")
    assert not compare_models(models, **common, n_restarts=2).notes


def test_refusals(wine):
    X, _, y, _ = wine
    fixed = VotingClassifier([("a", GaussianNB()), ("b", GaussianNB())])
    for models, params, message in [
        ({"a": fixed}, {}, "two or more"),
        (MODELS | {"vote": fixed}, {"n_restarts": 3}, "'vote' has no random_state"),
        (MODELS | {"bad": RandomForestClassifier(0)}, {}, "fold 1 .*'bad' failed"),
        (MODELS | {"r": RandomForestRegressor()}, {}, "one kind"),
        (MODELS, {"test": "wilcoxon"}, "test must be one of"),
        (MODELS, {"measures": ["I_X"]}, "measures must be one of"),
        (MODELS, {"sample_weight": [1, 2]}, "one weight for each"),
        (MODELS, {"scoring": {"fit_time": "accuracy"}}, "repeats the key"),
        (MODELS, {"cv": [([0, 1], [2])]}, "two splits"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare_models(models, X, y, **params)
