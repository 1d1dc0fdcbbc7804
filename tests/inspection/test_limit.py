"""What the report says of more trees, against forests that have them."""

import math
from copy import copy
from itertools import combinations

import numpy as np
import pytest
from sklearn import ensemble as en
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import get_scorer

from skdiversity import diversity_report, member_outputs

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}
NUMBERS = make_friedman1(1300, noise=1, random_state=0)
CLASSES = make_classification(1300, 10, n_informative=6, random_state=0)


def first_trees(forest, count):
    part = copy(forest)
    part.estimators_, part.n_estimators = forest.estimators_[:count], count
    return part


@pytest.mark.parametrize(
    ("kind", "data", "scoring"),
    [
        (en.RandomForestRegressor, NUMBERS, "neg_mean_squared_error"),
        (en.RandomForestClassifier, CLASSES, "neg_brier_score"),
        (en.RandomForestClassifier, CLASSES, "accuracy"),
    ],
)
def test_a_few_trees_foretell_many(kind, data, scoring):
    (X_train, X), (y_train, y) = (np.split(part, [300]) for part in data)
    forest = kind(400, max_features=2, random_state=0).fit(X_train, y_train)

    def loss(count):
        return (scoring == "accuracy") - get_scorer(scoring)(
            first_trees(forest, count), X, y
        )

    report = diversity_report(first_trees(forest, 10), X, y, scoring=scoring, **QUICK)
    found = report.to_dict()
    limit, enough = found["ensemble"]["limit"], found["ensemble"]["enough_members"]
    assert limit["low"] < loss(400) < limit["high"]
    assert abs(limit["value"] - loss(400)) < abs(loss(10) - loss(400))
    assert "More trees would bring" in found["summary"]
    assert "with more members" in report.plot().axes[0].get_legend_handles_labels()[1]
    if scoring != "accuracy":
        trees = forest.estimators_[:10]
        ask = "predict" if kind is en.RandomForestRegressor else "predict_proba"
        said = np.array([getattr(t, ask)(X).reshape(1000, -1)[:, -1] for t in trees])
        variance = said.var(axis=0, ddof=1).mean()
        assert limit["value"] == pytest.approx(loss(10) - variance / 10)
        assert enough == math.ceil(100 * variance / limit["value"])
        many = diversity_report(forest, X, y, scoring=scoring, **QUICK).to_dict()
        assert "trees would do" in many["summary"]
        assert many["ensemble"]["enough_members"] == pytest.approx(enough, rel=0.2)


def test_out_of_bag_the_limit_is_that_of_the_whole_forest():
    X, y = (part[:400] for part in NUMBERS)
    forest = en.RandomForestRegressor(
        300, max_features=2, oob_score=True, random_state=0
    )
    truth = np.mean((forest.fit(X, y).oob_prediction_ - y) ** 2)
    small = en.RandomForestRegressor(20, max_features=2, random_state=1).fit(X, y)
    found = diversity_report(small, X, y, cv="oob").to_dict()
    assert found["ensemble"]["loss"]["value"] > 1.15 * truth
    assert found["ensemble"]["limit"]["value"] == pytest.approx(truth, rel=0.1)
    assert found["remedies"] == []


@pytest.mark.parametrize(
    ("model", "data", "scoring"),
    [
        (en.RandomForestClassifier(12), CLASSES, "neg_log_loss"),
        (en.RandomForestRegressor(12), NUMBERS, "neg_mean_absolute_error"),
        (en.AdaBoostRegressor(n_estimators=12), NUMBERS, None),
        (
            TransformedTargetRegressor(
                en.RandomForestRegressor(12), func=np.arcsinh, inverse_func=np.sinh
            ),
            NUMBERS,
            None,
        ),
    ],
)
def test_other_losses_and_rules_have_no_limit(model, data, scoring):
    X, y = data
    model.fit(X[:100], y[:100])
    part = diversity_report(
        model, X[-200:], y[-200:], scoring=scoring, **QUICK
    ).to_dict()
    assert part["ensemble"]["limit"] is part["ensemble"]["enough_members"] is None


def test_the_limit_of_the_error_rate_is_an_extrapolation_in_one_over_m(digits):
    X_train, X, y_train, y = digits
    forest = en.RandomForestClassifier(10, max_features=1, random_state=0).fit(
        X_train, y_train
    )
    outputs = member_outputs(forest, X, y, response="predict_proba").y_pred

    def loss(members):
        votes = outputs[:, list(members)].sum(axis=1)
        top = votes == votes.max(axis=1, keepdims=True)
        return 1 - np.mean(top[np.arange(len(y)), y] / top.sum(axis=1))

    of_five = np.mean(list(map(loss, combinations(range(10), 5))))
    limit = diversity_report(forest, X, y, **QUICK).to_dict()["ensemble"]["limit"]
    assert limit["value"] == pytest.approx(2 * loss(range(10)) - of_five, abs=0.01)
