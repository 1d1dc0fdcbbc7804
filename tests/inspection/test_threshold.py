"""The threshold is a remedy of its own, and remedies use the members' best scores."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from skdiversity import PanelCombiner, ProbabilityBlender, diversity_report
from skdiversity.inspection import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19}


def timid(rho, n=6000, size=2):
    """Calibrated for 5% positives, so that few probabilities pass one half."""
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(n) < 0.05)
    noise = rho**0.5 * rng.normal(size=(n, 1))
    noise = noise + (1 - rho) ** 0.5 * rng.normal(size=(n, size))
    return y, expit(1.2 * (1.2 * y[:, None] + noise) - 3.7)


def advised(report, **names):
    found = report.to_dict()
    (remedy,) = (r for r in found["remedies"] if r["recommended"])
    exec(found["code"], names)
    return remedy, names["better"]


def test_near_copies_under_f1_are_told_to_move_the_threshold():
    y, table = timid(0.9999)
    report = DiversityReport.from_predictions(
        y[:3000], table[:3000], scoring="f1", **QUICK
    )
    remedy, better = advised(report, y_pred=table[:3000], y_true=y[:3000])
    assert remedy["name"] == "threshold"
    assert "Moving the threshold" in report.to_dict()["summary"]
    fresh = table[3000:].mean(axis=1)
    assert np.array_equal(better.predict(table[3000:]), fresh >= remedy["threshold"])
    precision, recall, _ = precision_recall_curve(y[3000:], fresh)
    best = np.max(2 * precision * recall / (precision + recall + 1e-12))
    assert f1_score(y[3000:], better.predict(table[3000:])) > best - 0.05


def test_a_blend_is_credited_only_with_what_it_adds_to_the_threshold():
    y, table = timid(0, size=4)
    table[:, 3] = table[:, 3] ** 0.1  # it drowns the others in the mean
    table[:, :3] /= 5
    found = DiversityReport.from_predictions(y, table, scoring="f1", **QUICK).to_dict()
    by_name = {r["name"]: r for r in found["remedies"]}
    (blend,) = (r for r in found["remedies"] if r["recommended"])
    added = by_name["threshold"]["loss"]["value"] - blend["loss"]["value"]
    assert blend["gain_over_threshold"]["value"] == pytest.approx(added)
    assert "Moving the threshold alone" in found["summary"]


@pytest.mark.parametrize("voting", ["soft", None])
@pytest.mark.parametrize("cv", [None, 3])
def test_the_threshold_of_a_model_is_applied_by_the_printed_lines(voting, cv):
    y, table = timid(0.9999, n=4000)
    X = np.log(table)
    model = [("a", LogisticRegression()), ("b", LogisticRegression(tol=1e-3))]
    if voting:
        model = VotingClassifier(model, voting=voting)
    for estimator in [model] if voting else dict(model).values():
        estimator.fit(X, y)
    report = diversity_report(model, X, y, cv=cv, scoring="f1", **QUICK)
    remedy, better = advised(report, model=model, X=X, y=y)
    assert remedy["name"] == "threshold"
    scores = better.predict_proba(X)[:, 1]
    assert np.array_equal(better.predict(X), scores >= remedy["threshold"])
    assert remedy["loss"]["low"] < 1 - f1_score(y, better.predict(X))
    assert 1 - f1_score(y, better.predict(X)) < remedy["loss"]["high"]


def test_members_with_margins_alone_are_blended_on_their_margins():
    """Each sees one feature, and the vote of two cannot use how sure they are."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    X = 2 * y[:, None] - 1 + rng.normal(size=(3000, 2))
    model = [
        make_pipeline(make_column_transformer(("passthrough", [i])), RidgeClassifier())
        for i in range(2)
    ]
    report = diversity_report(model, X[:1000], y[:1000], cv=3, **QUICK)
    _, better = advised(report, model=model, X=X[:1000], y=y[:1000])
    assert 1 - better.score(X[1000:], y[1000:]) == pytest.approx(0.079, abs=0.015)


def test_a_table_of_logits_is_blended_on_them():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2000)
    logits = 1.5 * np.eye(3)[y][:, None] + rng.normal(size=(2000, 3, 3))
    logits[:, 0] = 10 * (logits[:, 0] + [1.5, 0, 0])
    report = DiversityReport.from_predictions(
        y[:1000], logits[:1000], response="decision_function", **QUICK
    )
    _, better = advised(report, y_pred=logits[:1000], y_true=y[:1000])
    assert better.score(logits[1000:], y[1000:]) > 0.91  # 0.94 is the most possible


@pytest.mark.parametrize("case", ["generator", "named cv", "gaps in y"])
def test_the_printed_lines_run(case):
    X, y = make_classification(400, 6, class_sep=2, random_state=0)
    model = [("cv" if case == "named cv" else "good", LogisticRegression())]
    model += [
        (f"guess{i}", DummyClassifier(strategy="stratified", random_state=i))
        for i in range(2)
    ]
    given, truth = {"cv": 3}, y
    if case == "generator":
        given["cv"] = KFold(3).split(X)
    if case == "gaps in y":
        y, given["missing"] = np.where(np.arange(400) % 9 == 0, np.nan, y), "skip"
    report = diversity_report(model, X, y, **given, **QUICK)
    _, better = advised(report, model=model, X=X, y=y, cv=given["cv"])
    assert np.mean(better.predict(X) == truth) > 0.93


def test_a_vote_that_seldom_errs_is_not_told_to_cut_elsewhere():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=500)
        table = y[:, None] ^ (rng.random((500, 3)) < 0.04)
        found = DiversityReport.from_predictions(y, table, **QUICK).to_dict()
        cuts = [r["threshold"] for r in found["remedies"] if r["name"] == "threshold"]
        assert all(1 / 3 < cut <= 2 / 3 for cut in cuts)


@pytest.mark.parametrize("combiner", [ProbabilityBlender, PanelCombiner])
def test_a_combiner_cuts_at_its_threshold(combiner):
    y, table = timid(0, size=4)
    table = table if combiner is ProbabilityBlender else 1 * (table > 0.05)
    for model in combiner(scoring="f1"), combiner(threshold=0.2):
        proba = model.fit(table, y).predict_proba(table)[:, 1]
        assert model.threshold_ < 0.45
        assert np.array_equal(model.predict(table), proba >= model.threshold_)
    with pytest.raises(ValueError, match="threshold must be a number in"):
        combiner(threshold=20).fit(table, y)
    with pytest.raises(ValueError, match="threshold is for two classes"):
        PanelCombiner(threshold=0.2).fit(
            np.arange(60).reshape(20, 3) % 3, np.arange(20) % 3
        )


def test_the_threshold_of_a_model_is_fitted_without_the_gaps_in_y():
    y, table = timid(0.9999, n=4000)
    X, y = np.log(table), np.where(np.arange(4000) % 9 == 0, np.nan, y)
    members = [("a", LogisticRegression()), ("b", LogisticRegression(tol=1e-3))]
    model = VotingClassifier(members, voting="soft")
    report = diversity_report(model, X, y, cv=3, scoring="f1", missing="skip", **QUICK)
    remedy, better = advised(report, model=model, X=X, y=y)
    scores = better.predict_proba(X)[:, 1]
    assert np.array_equal(better.predict(X), scores >= remedy["threshold"])
