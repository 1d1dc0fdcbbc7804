import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1, make_moons
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skdiversity import diversity_report

X, y = make_friedman1(1400, 5, noise=0.5, random_state=0)
CANDIDATES = {
    "knn": KNeighborsRegressor(),
    "model": DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    "ridge": Ridge(),
}


def follow(report, **names):
    exec(report.to_dict()["code"], names)
    return names["better"]


def test_its_figures_and_its_lines():
    model, (A, a) = LinearRegression(), (X[:400], y[:400])
    report = diversity_report(model, A, a, cv=5, candidates=CANDIDATES)
    findings = pickle.loads(pickle.dumps(report)).to_dict()
    errors = [cross_val_predict(m, A, a) - a for m in (model, *CANDIDATES.values())]
    assert_allclose(findings["model_loss"]["value"], np.mean(errors[0] ** 2))
    correlations = [member["correlation"] for member in findings["members"]]
    assert_allclose(correlations, np.corrcoef(errors)[0])
    (advised,) = (r for r in findings["remedies"] if r["recommended"])
    better = follow(report, model=model, candidates=CANDIDATES, X=A, y=a)
    assert sorted(better.member_names_) == sorted(advised["members"])
    before, after = (
        mean_squared_error(y[400:], m.predict(X[400:]))
        for m in (model.fit(A, a), better)
    )
    assert advised["gain"]["low"] < before - after < advised["gain"]["high"]
    assert len(str(report).splitlines()) <= 25 and "blend of" in report.to_html()


def test_a_model_that_cannot_be_beaten_gets_no_advice():
    target = X @ np.arange(5) + np.random.default_rng(0).normal(size=len(X))
    report = diversity_report(
        LinearRegression(), X, target, cv=3, candidates=CANDIDATES
    )
    assert report.to_dict()["code"] is None and "will not help" in str(report)


def test_a_classifier_with_the_default_candidates():
    A, a = make_moons(400, noise=0.2, random_state=0)
    model = LogisticRegression()
    report = diversity_report(model, A[:150], a[:150], cv=2, candidates="auto")
    better = follow(report, model=model, X=A[:150], y=a[:150])
    assert better.score(A[150:], a[150:]) > model.fit(A, a).score(A, a) + 0.05
    assert len(str(report).splitlines()) <= 25


def test_boosting_is_one_model_and_time_is_kept():
    model = HistGradientBoostingRegressor(max_iter=5)
    others = CANDIDATES | {"wrong": KNeighborsClassifier()}
    report = diversity_report(model, X, y, cv=TimeSeriesSplit(4), candidates=others)
    text = " ".join(str(report).split())
    assert "on the folds after the first" in text and "'wrong' could not" in text
    findings = report.to_dict()
    assert findings["members"][0]["loss"] == findings["model_loss"]
    with pytest.raises(TypeError, match='candidates="auto"'):
        diversity_report(model, X, y, cv=2)
