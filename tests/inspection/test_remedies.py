"""What the report advises was measured, and its line of code does it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import ensemble as en
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, log_loss, make_scorer, mean_absolute_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import ProbabilityBlender, RegressionBlender, diversity_report
from skdiversity._losses.estimate import Units
from skdiversity.inspection import DiversityReport
from skdiversity.inspection._report.findings.remedies import recommend
from skdiversity.inspection._report.findings.remedy_folds import Trial

QUICK = {"method": "plugin", "n_permutations": 19}
SKILL = np.array([1.2, 1.0, 0.1, 0.1, 0.1])
N = 600


def table(kind, n=2 * N):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    margins = SKILL * (2 * y[:, None] - 1) + rng.normal(size=(n, 5))
    labels = np.array(["no", "yes"], dtype=object)
    if kind == "numbers":
        y = rng.normal(size=n)
        return y, y[:, None] + rng.normal(size=(n, 5)) / SKILL
    if kind == "flat":
        return labels[y], pd.DataFrame(expit(margins), columns=list("abcde"))
    if kind == "cube":
        return y, expit(np.stack([-margins, margins], axis=2))
    answers = labels[1 * (margins > 0)]
    if kind == "holes":
        answers[:, 1:][rng.random((n, 4)) < 0.2] = None
    return labels[y], answers


def run_advice(found, **names):
    """The recommended remedy, and the estimator that the printed line gives."""
    (remedy,) = (r for r in found["remedies"] if r["recommended"])
    assert found["code"] in found["advice"]
    exec(found["code"], names)
    return remedy, names["better"]


def loss_of(model, X, y, scoring):
    score = get_scorer(scoring)(model, X, y)
    return (isinstance(scoring, str) and not scoring.startswith("neg_")) - score


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("numbers", {"scoring": "neg_mean_squared_error"}),
        (
            "numbers",
            {"scoring": make_scorer(mean_absolute_error, greater_is_better=False)},
        ),
        ("flat", {"scoring": "neg_log_loss", "labels": ["no", "yes"]}),
        ("cube", {"scoring": "roc_auc", "groups": np.arange(N) // 2}),
        ("cube", {"scoring": "accuracy", "sample_weight": 1.0 + np.arange(N) % 2}),
        ("labels", {"scoring": "accuracy"}),
        ("labels", {"scoring": "balanced_accuracy"}),
        ("holes", {"scoring": "accuracy", "missing": "skip"}),
        ("holes", {"scoring": "accuracy", "missing": "wrong"}),
    ],
)
def test_the_line_for_a_table_does_what_was_measured(kind, given):
    y, y_pred = table(kind)
    report = DiversityReport.from_predictions(y[:N], y_pred[:N], **given, **QUICK)
    found = report.to_dict()
    remedy, better = run_advice(found, y_true=y[:N], y_pred=y_pred[:N], **given)
    assert all(line in str(report) for line in found["code"].splitlines())
    names = np.array([row["name"] for row in found["members"]])
    assert names[better.support_].tolist() == remedy["members"]
    fresh, loss = loss_of(better, y_pred[N:], y[N:], given["scoring"]), remedy["loss"]
    assert fresh < found["ensemble"]["loss"]["value"]
    assert fresh == pytest.approx(loss["value"], abs=loss["high"] - loss["low"])


def vote_of(good, dummy, **params):
    return en.VotingClassifier(
        [("good", good), ("tree", DecisionTreeClassifier(max_depth=1))]
        + [
            (f"dummy{i}", DummyClassifier(strategy=dummy, random_state=i))
            for i in (0, 1)
        ],
        **params,
    )


@pytest.mark.parametrize("cv", [None, 3, TimeSeriesSplit(3)])
@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (vote_of(GaussianNB(), "prior", voting="soft"), "neg_log_loss"),
        (
            make_pipeline(StandardScaler(), vote_of(RidgeClassifier(), "uniform")),
            "accuracy",
        ),
        (vote_of(LogisticRegression(), "stratified"), "f1_macro"),
        (
            en.VotingRegressor(
                [
                    ("a", Ridge()),
                    ("b", DummyRegressor()),
                    ("c", DecisionTreeRegressor(max_depth=1)),
                ]
            ),
            "r2",
        ),
    ],
)
def test_the_line_for_a_model_helps_on_fresh_samples(model, scoring, cv):
    if scoring == "r2":
        X, y = make_friedman1(3 * N, random_state=0)
    else:
        X, y = make_classification(
            3 * N,
            6,
            n_informative=4,
            n_classes=3,
            n_clusters_per_class=1,
            random_state=0,
        )
        y = np.array(["x", "y", "z"])[y]
    model.fit(X[N : 2 * N], y[N : 2 * N])
    given = {"scoring": scoring, "cv": cv}
    found = diversity_report(model, X[:N], y[:N], **given, **QUICK).to_dict()
    _, better = run_advice(found, model=model, X=X[:N], y=y[:N], **given)
    fresh = X[2 * N :], y[2 * N :], scoring
    assert loss_of(better, *fresh) < loss_of(model, *fresh)


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(3)])
def test_each_remedy_equals_its_estimator_on_the_same_folds(cv):
    y, proba = table("cube", 400)
    found = DiversityReport.from_predictions(
        y, proba, scoring="neg_log_loss", cv=cv, **QUICK
    ).to_dict()
    tested = np.concatenate([test for _, test in cv.split(y)])

    def oracle(**params):
        params |= {"costs": [0, 0, 0, 1, 1], "budget": 0}
        said = [
            ProbabilityBlender(**params).fit(proba[a], y[a]).predict_proba(proba[b])
            for a, b in cv.split(y)
        ]
        return pytest.approx(log_loss(y[tested], np.concatenate(said)))

    remedies = {remedy["name"]: remedy for remedy in found["remedies"]}
    today = log_loss(y[tested], proba[tested].mean(axis=1))
    assert found["no_better_than_chance"] == ["member_3", "member_4"]
    assert remedies["average"]["loss"]["value"] == oracle(strategy="average")
    assert remedies["best member"]["loss"]["value"] == oracle(strategy="best")
    assert remedies["blend"]["loss"]["value"] == oracle()
    assert remedies["smaller blend"]["loss"]["value"] == oracle(max_members=2)
    for remedy in remedies.values():
        assert remedy["gain"]["value"] == pytest.approx(today - remedy["loss"]["value"])
    for point in found["blend_curve"]:
        assert point["loss"]["value"] == oracle(max_members=point["n_members"])
    assert remedies["smaller blend"]["recommended"]
    assert remedies["smaller blend"]["members"] == ["member_0", "member_1"]
    assert f"from {today:.3f} to" in found["summary"]


def test_groups_stay_together_in_the_remedies():
    """Each group has an answer of its own, which only a leak could learn."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    y, answers = (
        rng.integers(2, size=60)[groups],
        rng.integers(2, size=(60, 30))[groups],
    )
    order = rng.permutation(
        600
    )  # side by side, the report would see that they are alike
    y, answers, groups = y[order], answers[order], groups[order]
    outcomes = [
        DiversityReport.from_predictions(y, answers, groups=own, **QUICK).to_dict()[
            "outcome"
        ]
        for own in (None, groups)
    ]
    assert outcomes == ["helps", "cannot tell"]


def test_the_best_rule_is_left_alone():
    def outcome(seed, n):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=n)
        table = y[:, None] + rng.normal(size=(n, 1)) + rng.normal(size=(n, 4)) / 3
        report = DiversityReport.from_predictions(
            1000 * y, table + 999 * y[:, None], **QUICK
        )
        return report.to_dict()["outcome"], report.to_dict()["advice"][0]

    assert sum(outcome(seed, 100)[0] == "helps" for seed in range(20)) <= 2
    assert "They err on the same samples" in outcome(0, 5000)[1]
    assert "cannot tell" in outcome(0, 30)[1] and "[" in outcome(0, 30)[1]


def test_without_remedies_the_rest_is_the_same():
    y, answers = table("labels", 200)
    with_them, without = (
        DiversityReport.from_predictions(y, answers, remedies=r).to_dict()
        for r in (True, False)
    )
    assert (without["remedies"], without["advice"]) == ([], [])
    assert all(without[k] == with_them[k] for k in ("ensemble", "chance", "members"))


def test_the_picture_has_the_measured_losses_and_none_below_zero():
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    y_pred = y[:, None] + rng.normal(size=(60, 4)) * [0.1, 0.1, 3, 3]
    report = DiversityReport.from_predictions(y, y_pred, **QUICK)
    found, ax = report.to_dict(), report.plot().axes[3]
    today, curve = found["ensemble"]["loss"]["value"], found["blend_curve"]
    assert ax.lines[0].get_ydata() == pytest.approx([p["loss"]["value"] for p in curve])
    assert ax.lines[1].get_ydata()[0] == pytest.approx(today)
    assert curve[0]["gain"]["high"] > today
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.min() == 0
    assert band.max() == pytest.approx(today - min(p["gain"]["low"] for p in curve))


@pytest.mark.parametrize(
    ("n", "outcome"), [(300, "cannot tell"), (20_000, "will not help")]
)
def test_a_blend_that_changes_no_row_is_dismissed_only_on_many_rows(n, outcome):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    y_pred = y[:, None] ^ (rng.random((n, 3)) < 0.15)
    found = DiversityReport.from_predictions(y, y_pred, **QUICK).to_dict()
    (gain,) = (r["gain"] for r in found["remedies"] if r["name"] == "blend")
    assert gain["value"] == 0
    assert found["outcome"] == outcome
    is_slight = gain["high"] <= 0.02 * found["ensemble"]["loss"]["value"]
    assert is_slight == (outcome == "will not help")


def test_remedies_are_fitted_with_the_weights():
    """Each member is exact on half of the rows; one half has nearly all weight."""
    rng, cv = np.random.default_rng(0), KFold(3, shuffle=True, random_state=0)
    y, is_heavy = rng.normal(size=300), rng.random(300) < 0.5
    table = y[:, None] + rng.normal(size=(300, 2)) * (0.6 + np.c_[is_heavy, ~is_heavy])
    weight, blended = np.where(is_heavy, 50.0, 1.0), np.empty(300)
    for train, test in cv.split(y):
        blend = RegressionBlender().fit(table[train], y[train], weight[train])
        blended[test] = blend.predict(table[test])
    found = DiversityReport.from_predictions(
        y, table, sample_weight=weight, cv=cv
    ).to_dict()
    (loss,) = (r["loss"]["value"] for r in found["remedies"] if r["name"] == "blend")
    assert loss == pytest.approx(np.average((blended - y) ** 2, weights=weight))


@pytest.mark.parametrize(
    ("z", "alone", "among_six"),
    [(1.9, False, False), (2.1, True, False), (2.6, True, True)],
)
def test_a_gain_must_hold_for_the_number_of_remedies(z, alone, among_six):
    """The one-sided 5% of six tests is a z of 2.39, and a lone one needs 1.96."""
    units, noise = Units.of(10_000), np.tile([-1.0, 1.0], 5000)
    gain, none = (units.mean(noise + shift / 100) for shift in (z, 0))
    good = Trial("blend", {}, gain, gain)
    useless = Trial("average", {}, none, none)
    assert (recommend([good]) is good) == alone
    assert (recommend([good, *[useless] * 5]) is good) == among_six
