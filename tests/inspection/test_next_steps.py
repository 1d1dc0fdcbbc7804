"""New members, shared failures and early exit, as the report gives them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from skdiversity import DiversityReport, diversity_report

QUICK = {"method": "plugin", "n_permutations": 19}
X, Y = make_regression(600, 5, noise=10, random_state=0)
TREES = [
    (f"tree{d}", DecisionTreeRegressor(max_depth=d, random_state=0)) for d in (3, 6)
]


def words(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize("gaps", [False, True])
def test_the_candidate_that_helps_is_named_and_built(gaps):
    candidates = {
        "line": LinearRegression(),
        "flat": DummyRegressor(),
        "bad": Ridge(-1),
    }
    y = np.where(gaps & (np.arange(300) % 7 == 0), np.nan, Y[:300])
    missing = "skip" if gaps else "raise"
    report = diversity_report(
        TREES, X[:300], y, cv=3, candidates=candidates, missing=missing, **QUICK
    )
    found = report.to_dict()
    (remedy,) = (r for r in found["remedies"] if r["recommended"])
    assert (remedy["name"], remedy["added"]) == ("new member", "line")
    assert list(found["failed_candidates"]) == ["bad"]
    assert "Adding 'line'" in words(report)
    assert "'bad' could not be used" in words(report)
    (blend,) = (r for r in found["remedies"] if r["name"] == "blend")
    without = remedy["loss"]["value"] + remedy["gain"]["value"]
    assert without == pytest.approx(blend["loss"]["value"])
    names = {"model": TREES, "X": X[:300], "y": y, "candidates": candidates}
    exec(found["code"], names)
    error = np.mean((names["better"].predict(X[300:]) - Y[300:]) ** 2)
    assert error == pytest.approx(10**2, rel=0.25)
    assert report.plot().axes


def test_where_nothing_helps_candidates_are_suggested_and_then_accounted_for():
    lines = [LinearRegression(), Ridge(0.01)]
    assert 'candidates="auto"' in words(diversity_report(lines, X, Y, cv=3, **QUICK))
    report = diversity_report(lines, X, Y, cv=3, candidates=dict(TREES), **QUICK)
    found = report.to_dict()
    assert found["code"] is None
    assert "none is advised" in found["summary"]
    assert "'tree3'" in found["summary"]
    most = max(r["gain"]["high"] for r in found["remedies"] if r["added"])
    stated = found["summary"].removesuffix(" at most.").split()[-1]
    assert float(stated) == pytest.approx(max(most, 0), rel=0.05)
    assert 'candidates="auto"' not in words(report)


@pytest.mark.parametrize("given", [{}, {"cv": "oob"}, {"cv": 3, "remedies": False}])
def test_candidates_that_could_not_be_tried_are_refused(given):
    with pytest.raises(ValueError, match="candidates"):
        diversity_report(TREES, X, Y, candidates="auto", **given)


def test_failures_are_shown_by_the_frames_own_names():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        {"<b>plan": rng.choice(["home", "intl"], 2000), "calls": rng.random(2000)},
        index=[f"<i>id{i}" for i in range(2000)],
    )
    y, is_hard = rng.integers(2, size=2000), features["<b>plan"].eq("intl").to_numpy()
    margins = np.where(is_hard, 0.3, 2)[:, None] + rng.normal(size=(2000, 3))
    margins[77] = -8
    table = expit(margins * (2 * y[:, None] - 1))
    report = DiversityReport.from_predictions(y, table, X=features, **QUICK)
    found = json.loads(json.dumps(report.to_dict()))["failures"]
    assert found["share"]["value"] == pytest.approx((margins < 0).all(axis=1).mean())
    assert found["rows"][0] == 77
    assert found["slices"][0]["rule"] == "<b>plan is 'intl'"
    for text in words(report), words(report.details()):
        assert "rows, by index: <i>id77," in text
        assert "Where <b>plan is 'intl'" in text
    page = report._repr_html_()
    assert "&lt;i&gt;id77" in page
    assert "<b>plan" not in page
    with pytest.raises(ValueError, match="X has 10 samples"):
        DiversityReport.from_predictions(y, table, X=features[:10])


def test_failing_rows_are_positions_in_the_callers_y():
    y = Y.copy()
    y[[5, 400]], y[2] = y[[5, 400]] + [900, -600], np.nan
    folds = KFold(3, shuffle=True, random_state=0)
    report = diversity_report(TREES, X, y, cv=folds, missing="skip", remedies=False)
    assert report.to_dict()["failures"]["rows"][:2] == [5, 400]


@pytest.mark.parametrize(
    "case", ["forest", "folds", "oob", "list", "fitted list", "labels", "scores"]
)
def test_early_exit_is_offered_with_lines_that_keep_the_labels(case):
    X, y = make_classification(3000, 8, class_sep=2, flip_y=0, random_state=0)
    X, X_new, y, y_new = X[:1500], X[1500:], y[:1500], y[1500:]
    model, cv = RandomForestClassifier(60, max_depth=4, random_state=0), None
    if case in ("forest", "oob"):
        model.fit(*((X, y) if case == "oob" else (X_new, y_new)))
    else:
        model = (
            model
            if case == "folds"
            else [LogisticRegression(tol=t) for t in np.geomspace(1e-4, 0.1, 7)]
        )
    if case in ("labels", "scores"):
        table = np.column_stack(
            [
                cross_val_predict(m, X, y, cv=2, method="predict_proba")[:, 1]
                for m in model
            ]
        )
        table = table if case == "scores" else 1 * (table > 0.5)
        report = DiversityReport.from_predictions(y, table, **QUICK)
        names, X_new = {"y_pred": table, "y_true": y}, table
        whole = 1 * (table.mean(axis=1) > 0.5)
    else:
        cv = {"folds": 2, "list": 2, "oob": "oob"}.get(case)
        if case == "fitted list":
            model = [m.fit(X_new, y_new) for m in model]
        report = diversity_report(model, X, y, cv=cv, remedies=False, **QUICK)
        names, whole = {"model": model, "X": X, "y": y}, None
    found = report.to_dict()
    assert found["early_exit"]["members"] <= found["n_members"] / 2
    assert found["early_exit"]["agreement"]["value"] > 0.985
    assert words(found["early_exit_code"]) in words(report)
    exec(found["early_exit_code"], names)
    if whole is None:
        members = model if isinstance(model, list) else [model]
        fitted = [m.fit(X, y) if cv == 2 else m for m in members]
        whole = 1 * (np.mean([m.predict(X_new) for m in fitted], axis=0) > 0.5)
    assert np.mean(names["cheaper"].predict(X_new) == whole) > 0.985


def test_early_exit_is_not_for_a_score_of_probabilities():
    table = expit(np.random.default_rng(0).normal(size=(300, 3)))
    report = DiversityReport.from_predictions(
        np.arange(300) % 2, table, scoring="roc_auc", **QUICK
    )
    assert report.to_dict()["early_exit"] is None


def test_a_rare_class_under_the_error_rate_names_a_better_scoring():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=2000)
    y = rng.random(2000) < expit(0.6 * signal - 2.4)
    table = expit(0.6 * (signal[:, None] + rng.normal(size=(2000, 3)) / 2) - 2.4)
    text = words(DiversityReport.from_predictions(y, table))
    assert '"neg_log_loss"' in text and '"roc_auc"' in text
    asked = DiversityReport.from_predictions(y, table, scoring="roc_auc")
    assert "commonest class" not in words(asked)


def test_a_member_no_better_than_chance_is_left_out_of_headline_and_blend():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1500)
    skill = np.array([0.8, 0.8, 0.8, 0])
    table = expit(skill * (2 * y[:, None] - 1) + rng.normal(size=(1500, 4)))
    report = DiversityReport.from_predictions(y, table, scoring="neg_log_loss")
    found = report.to_dict()
    assert "The other 3 members" in found["summary"]
    assert all("member_3" not in remedy["members"] for remedy in found["remedies"])
    exec(found["code"], scope := {"y_pred": table, "y_true": y})
    assert scope["better"].support_.tolist() == [True, True, True, False]


def test_the_report_lists_the_columns_that_it_read_as_text_not_markup():
    rng = np.random.default_rng(0)
    kilos = rng.integers(40, 400, size=150)
    frame = pd.DataFrame(
        {
            "<b>when</b>": pd.date_range("2020-01-13", periods=150).astype(str),
            "weight": [f"{value} kg" for value in kilos],
            "id": rng.permutation(150),
        }
    )
    target = kilos + rng.normal(size=150)
    report = diversity_report(DummyRegressor(), frame, target, cv=2, candidates="auto")
    assert report.to_dict()["columns"] == {
        "date": ["<b>when</b>"],
        "text": [],
        "number": ["weight"],
        "ignore": ["id"],
    }
    assert "Read as dates: '<b>when</b>'" in words(report)
    assert "<b>when" not in report.to_html()


def test_trees_that_the_poisson_deviance_refuses_do_not_stop_the_report():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 3))
    counts = rng.poisson(3 * np.exp(features[:, 0] / 3))
    forest = RandomForestRegressor(30, random_state=0).fit(features[:200], counts[:200])
    new = features[200:], counts[200:]
    found = diversity_report(
        forest, *new, scoring="neg_mean_poisson_deviance"
    ).to_dict()
    expected = mean_poisson_deviance(new[1], forest.predict(new[0]))
    assert found["ensemble"]["loss"]["value"] == pytest.approx(expected)
    assert "unscored" in found["notes"]
