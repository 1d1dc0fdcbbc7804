"""The default decoder, and the networks' own scaling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from skdiversity import (
    ECOCClassifier,
    ECOCMonolithicClassifier,
    ECOCParallelClassifier,
    member_outputs,
)


def blobs(n_rows, seed, share=(1 / 6,) * 6):
    """Classes on a circle, so that few splits are linear, and their probabilities."""
    rng = np.random.default_rng(seed)
    angles = np.arange(len(share)) * 2 * np.pi / len(share)
    centres = 2.5 * np.c_[np.cos(angles), np.sin(angles)]
    y = rng.choice(len(share), n_rows, p=share)
    X = centres[y] + rng.normal(size=(n_rows, 2))
    return X, y, softmax(X @ centres.T + np.log(share), axis=1)


X, Y, _ = blobs(900, 0)
X_NEW, Y_NEW, TRUTH = blobs(4000, 1)


def fixed(model):
    return clone(model).set_params(decoder="likelihood")


@pytest.mark.parametrize(
    ("model", "slack"),
    [
        (ECOCClassifier(LogisticRegression()), 1.08),
        (ECOCClassifier(LogisticRegression(), code="ovo"), 1.08),
        (ECOCClassifier(DecisionTreeClassifier(min_samples_leaf=20)), 1.25),
        (ECOCMonolithicClassifier(tol=0.01), 1.1),
        (ECOCParallelClassifier(tol=0.01, hidden_units=10), 1.15),
    ],
)
def test_the_log_loss_is_near_that_of_the_true_probabilities(model, slack):
    proba = model.set_params(random_state=0).fit(X, Y).predict_proba(X_NEW)
    assert log_loss(Y_NEW, proba) < slack * log_loss(Y_NEW, TRUTH)
    assert_array_equal(model.predict(X_NEW), proba.argmax(axis=1))
    assert_array_equal(member_outputs(model, X_NEW).combine(), model.predict(X_NEW))


def test_it_makes_up_for_columns_that_a_line_cannot_fit(digits):
    X_train, X, y_train, y = digits
    features = slice(20, 36)
    models = [
        ECOCClassifier(LogisticRegression(), n_bits=31, random_state=seed)
        for seed in range(4)
    ]
    *each, plain, alone = (
        model.fit(X[:, features], y).score(X_train[:, features], y_train)
        for model in (*models, fixed(models[0]), LogisticRegression())
    )
    learned = np.mean(each)
    assert learned > max(plain + 0.04, alone - 0.01)


def test_labels_stay_unless_the_map_is_shown_to_help():
    model = ECOCClassifier(KNeighborsClassifier(25), code="ova", random_state=0).fit(
        X, Y
    )
    assert_array_equal(model.predict(X_NEW), fixed(model).fit(X, Y).predict(X_NEW))


def test_class_weights_and_sample_weights_reach_the_decoder():
    share = 0.5, 0.3, 0.15, 0.02, 0.03
    (X, y, _), (X_new, y_new, _) = (blobs(2500, seed, share) for seed in (0, 1))
    learner = LogisticRegression(class_weight="balanced")
    weighted = ECOCClassifier(learner, random_state=0).fit(X, y).predict(X_new)
    alone = learner.fit(X, y).predict(X_new)
    recalls = [
        recall_score(y_new, each, average=None)[3:] for each in (weighted, alone)
    ]
    assert_allclose(*recalls, atol=0.1)
    by_rows = ECOCClassifier(LogisticRegression(), random_state=0)
    by_rows.fit(X, y, sample_weight=len(y) / 5 / np.bincount(y)[y])
    assert np.mean(by_rows.predict(X_new) == weighted) > 0.99


@pytest.mark.parametrize("by", ["equal rows", "groups"])
@pytest.mark.parametrize("n_distinct", [40, 200])
def test_copies_of_a_row_do_not_make_it_sure(by, n_distinct):
    rows = np.random.default_rng(0).permutation(
        np.repeat(np.arange(n_distinct), 1000 // n_distinct)
    )
    noise = 1e-6 * np.random.default_rng(1).normal(size=(1000, 2)) * (by == "groups")
    model = ECOCClassifier(DecisionTreeClassifier(), code="ova", random_state=0)
    model.fit(X[rows] + noise, Y[rows], groups=rows if by == "groups" else None)
    assert log_loss(Y_NEW, model.predict_proba(X_NEW)) < 1.6


@pytest.mark.parametrize(
    ("learner", "rows"),
    [
        (LogisticRegression(), Y < 2),
        (LogisticRegression(), slice(40)),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.3), slice(200)),
        (KNeighborsClassifier(45), slice(60)),  # a fold is too small for it
    ],
)
def test_where_it_is_the_likelihood_decoder(learner, rows):
    model = ECOCClassifier(learner, n_bits=None, random_state=0).fit(X[rows], Y[rows])
    expected = fixed(model).fit(X[rows], Y[rows]).predict_proba(X_NEW)
    assert_array_equal(model.predict_proba(X_NEW), expected)


@pytest.mark.parametrize("code", ["ova", "ovo"])
def test_a_class_of_one_sample(code):
    y = np.r_[6, Y[1:300]]
    model = ECOCClassifier(LogisticRegression(), code=code, random_state=0).fit(
        X[:300], y
    )
    assert log_loss(Y_NEW, model.predict_proba(X_NEW), labels=range(7)) < 0.7


@pytest.mark.parametrize("decoder", ["likelihood", "auto"])
def test_a_class_without_weight_is_not_predicted(decoder):
    model = ECOCMonolithicClassifier(tol=0.01, decoder=decoder, random_state=0)
    model.fit(X, Y, sample_weight=Y != 2)
    assert model.score(X_NEW[Y_NEW != 2], Y_NEW[Y_NEW != 2]) > 0.75


def test_switching_a_fitted_model():
    model = ECOCClassifier(LogisticRegression(), code="ova", random_state=0).fit(X, Y)
    plain = fixed(model).fit(X, Y)
    model.set_params(decoder="likelihood")
    assert_array_equal(model.predict_proba(X_NEW), plain.predict_proba(X_NEW))
    with pytest.raises(ValueError, match="Fit it again"):
        plain.set_params(decoder="auto").predict(X_NEW)


@pytest.mark.parametrize("network", [ECOCMonolithicClassifier, ECOCParallelClassifier])
def test_the_networks_standardise_X(network):
    X, y = load_wine(return_X_y=True)
    model = network(tol=0.01, random_state=0)
    raw = clone(model).fit(X, y).transform(X)
    expected = clone(model).set_params(scale=False).fit(scale(X), y).transform(scale(X))
    assert_allclose(raw, expected, atol=1e-4)
    X = np.c_[X, np.full(len(X), 0.1), np.zeros(len(X)), 1e4 * (X[:, 0] > 14)]
    dense = model.fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert np.mean(dense.argmax(axis=1) == y[1::2]) > 0.93
    X = sparse.csr_array(X)
    assert_allclose(model.fit(X[::2], y[::2]).predict_proba(X[1::2]), dense, atol=1e-6)
