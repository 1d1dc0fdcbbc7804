"""An estimator's class weights and thresholds mean what they mean without a code."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from skdiversity import ECOCClassifier, member_outputs

X, INDEX = make_classification(
    300, 6, n_informative=4, n_classes=4, weights=[0.5, 0.3, 0.12], random_state=0
)
Y = np.array(list("abcd"))[INDEX]
RARE = (INDEX == 2).astype(int)
WEIGHT = np.random.RandomState(0).randint(1, 4, len(Y))


def logistic(class_weight=None):
    return LogisticRegression(class_weight=class_weight, tol=1e-10, max_iter=1000)


def outputs(estimator, y=Y, weight=None, code="auto"):
    model = ECOCClassifier(estimator, code=code, random_state=0)
    return model.fit(X, y, weight).transform(X)


def nested(estimator):
    return make_pipeline(StandardScaler(), make_pipeline("passthrough", estimator))


@pytest.mark.parametrize("wrap", [clone, nested])
@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("code", ["auto", "ovo"])
def test_class_weights_are_sample_weights(wrap, weight, code):
    given = {"a": 0.5, "d": 20}
    both = compute_sample_weight(given, Y) * (1 if weight is None else weight)
    estimator = wrap(logistic(given))
    expected = outputs(wrap(logistic()), Y, both, code)
    assert_allclose(outputs(estimator, Y, weight, code), expected, atol=1e-5)
    assert given in estimator.get_params().values()


def test_two_classes_are_weighed_as_without_a_code():
    base = logistic({0: 1, 1: 20})
    ours = ECOCClassifier(base).fit(X, RARE).predict_proba(X)
    assert_allclose(ours, base.fit(X, RARE).predict_proba(X), atol=1e-5)


def test_balanced_balances_the_classes():
    expected = outputs(logistic(), weight=compute_sample_weight("balanced", Y))
    assert_allclose(outputs(logistic("balanced")), expected, atol=1e-5)
    repeated = ECOCClassifier(logistic("balanced"))
    repeated.fit(X.repeat(WEIGHT, axis=0), Y.repeat(WEIGHT))
    weighted = outputs(logistic("balanced"), weight=WEIGHT)
    assert_allclose(weighted, repeated.transform(X), atol=1e-5)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda given: BaggingClassifier(logistic(given), 2),
        lambda given: GridSearchCV(logistic(), {"class_weight": [given]}, cv=2),
    ],
)
def test_class_weights_inside_another_estimator(wrap):
    def held(model):
        inner = getattr(model, "best_estimator_", model.estimator)
        return inner.class_weight

    model = ECOCClassifier(wrap({"b": 9}), code="ovo").fit(X, Y)
    assert held(model.estimators_[0]) == {0: 1, 1: 9}  # a against b
    assert held(model.estimators_[3]) == {0: 9, 1: 1}  # b against c


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {"max_iter": [200]}, cv=2),
        lambda model: make_pipeline(StandardScaler(), GridSearchCV(model, {}, cv=2)),
    ],
)
def test_a_search_gets_the_weights_of_the_classes(wrap):
    found = ECOCClassifier(wrap(logistic({"b": 9})), random_state=0).fit(X, Y)
    expected = ECOCClassifier(wrap(logistic()), random_state=0)
    expected.fit(X, Y, sample_weight=compute_sample_weight({"b": 9}, Y))
    assert np.abs(found.predict_proba(X) - expected.predict_proba(X)).mean() < 0.01


def test_bagging_gets_the_weights_of_the_classes():
    def fit(class_weight, weight):
        bagging = BaggingClassifier(logistic(class_weight), 5, random_state=0)
        return ECOCClassifier(bagging, random_state=0).fit(X, Y, weight)

    found = fit({"b": 9}, None)
    expected = fit(None, compute_sample_weight({"b": 9}, Y))
    # The bit of "b" against the rest keeps class_weight, and so draws other bootstraps.
    keeps = np.array([m.estimator.class_weight is not None for m in found.estimators_])
    assert keeps.sum() == 1
    gap = np.abs(found.transform(X) - expected.transform(X)).mean(axis=0)
    assert_allclose(gap[~keeps], 0, atol=1e-6)
    assert gap[keeps] < 0.05
    # Without the weights, the probabilities differ by about 0.18.
    assert np.abs(found.predict_proba(X) - expected.predict_proba(X)).mean() < 0.05


def test_class_weights_that_cannot_reach_the_classes_are_refused():
    search = GridSearchCV(logistic(), {"class_weight": [None, "balanced"]}, cv=2)
    with pytest.raises(ValueError, match="sample_weight=compute_sample_weight"):
        ECOCClassifier(search).fit(X, Y)


@pytest.mark.parametrize(
    ("given", "message"),
    [({0: 1, 1: 5}, "names 0, 1, but the classes are 'a'"), ({"a": -1}, "negative")],
)
def test_bad_class_weights(given, message):
    with pytest.raises(ValueError, match=message):
        outputs(logistic(given))


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize("given", [None, {"d": 20}, "balanced"])
def test_an_estimator_that_declines_weights_keeps_its_class_weights(given, routed):
    # In scikit-learn 1.10, LogisticRegression itself fails on such a request.
    with config_context(enable_metadata_routing=True):
        base = RidgeClassifier(class_weight=given).set_fit_request(sample_weight=False)
    expected = outputs(RidgeClassifier(class_weight=given))
    with config_context(enable_metadata_routing=routed):
        assert_allclose(outputs(base, weight=WEIGHT), expected)


def test_class_weights_need_no_request_in_a_routed_pipeline():
    expected = outputs(nested(logistic({"d": 20})))
    with config_context(enable_metadata_routing=True):
        assert_allclose(outputs(nested(logistic({"d": 20}))), expected)


THRESHOLDED = [
    FixedThresholdClassifier(logistic(), threshold=0.15),
    FixedThresholdClassifier(logistic(), threshold=0.15, pos_label=0),
    FixedThresholdClassifier(
        logistic(), threshold=-1, response_method="decision_function"
    ),
    FixedThresholdClassifier(DecisionTreeClassifier(random_state=0), threshold=1.0),
    nested(TunedThresholdClassifierCV(logistic(), cv=2, thresholds=10)),
]


@pytest.mark.parametrize("base", [*THRESHOLDED, KNeighborsClassifier(4)])
def test_a_dichotomizer_errs_as_its_own_predict_does(base):
    model = ECOCClassifier(base, code="ova").fit(X, Y)
    read = member_outputs(model, X, Y)
    own = np.transpose([member.predict(X) for member in model.estimators_])
    assert_array_equal(abs(read.y_true - read.y_pred) >= 0.5, own != read.y_true)


@pytest.mark.parametrize("base", [*THRESHOLDED, GaussianNB(priors=[0.1, 0.9])])
def test_with_two_classes_a_setting_is_for_the_second(base):
    ours = ECOCClassifier(base).fit(X, RARE).predict(X)
    assert_array_equal(ours, clone(base).fit(X, RARE).predict(X))


def test_a_threshold_shifts_the_odds():
    p = outputs(logistic())
    odds = p / (1 - p) * 0.85 / 0.15
    assert_allclose(outputs(THRESHOLDED[0]), odds / (1 + odds), atol=1e-5)
