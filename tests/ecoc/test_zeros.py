"""Codes that leave classes out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import (
    ECOCClassifier,
    ECOCMonolithicClassifier,
    ECOCParallelClassifier,
    member_outputs,
)
from skdiversity.ecoc import make_code

LOSSES = {
    "likelihood": lambda p: -np.log(np.maximum(p, 1e-6)),
    "hamming": lambda p: p < 0.5,
    "l1": lambda p: 1 - p,
    "euclidean": lambda p: (1 - p) ** 2,
}
# A tree of classes: the first has three zeros, and the last two have none.
UNEVEN = np.array(
    [[1, 0, 0, 0], [-1, 1, 0, 0], [-1, -1, 1, 0], [-1, -1, -1, 1], [-1, -1, -1, -1]]
)


class Echo(ClassifierMixin, BaseEstimator):
    """A classifier whose probability is the column of X that the test assigns."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X[:, self.column] > 0.5).astype(int)

    def predict_proba(self, X):
        return np.c_[1 - X[:, self.column], X[:, self.column]]


def decoder_of(code, decoder):
    model = ECOCClassifier(Echo(), code=code, decoder=decoder)
    model.fit(code, np.arange(len(code)))
    for column, member in enumerate(model.estimators_):
        member.column = column
    return model


@pytest.mark.parametrize("decoder", LOSSES)
def test_decoding_is_the_mean_loss_over_a_codewords_own_bits(decoder):
    p = np.random.RandomState(0).rand(50, 4)
    losses = [
        LOSSES[decoder](np.where(word > 0, p, 1 - p))[:, word != 0].mean(axis=1)
        for word in UNEVEN
    ]
    expected = softmax(-np.transpose(losses) * np.count_nonzero(UNEVEN) / 5, axis=1)
    assert_allclose(decoder_of(UNEVEN, decoder).predict_proba(p), expected, atol=1e-8)


@pytest.mark.parametrize("decoder", LOSSES)
def test_zeros_favour_no_class(decoder):
    model = decoder_of(UNEVEN, decoder)
    assert_allclose(model.predict_proba(np.full((1, 4), 0.5)), 0.2)
    # Over all sixteen patterns of sure outputs, each class has the same mean score.
    patterns = np.where(np.arange(16)[:, None] >> np.arange(4) & 1, 0.9, 0.1)
    scores = np.log(model.predict_proba(patterns)).mean(axis=0)
    assert_allclose(scores, scores[0])


@given(st.integers(3, 12), st.sampled_from(list(LOSSES)), st.integers(0, 99))
def test_a_class_wins_if_all_that_know_it_are_right(n_classes, decoder, seed):
    code = make_code(n_classes, "sparse", random_state=seed)
    noise = np.random.RandomState(seed).randint(2, size=code.shape)
    outputs = np.where(code == 0, noise, code > 0).astype(float)
    assert_array_equal(decoder_of(code, decoder).predict(outputs), range(n_classes))


@given(st.integers(3, 12), st.integers(0, 99))
def test_coupling_recovers_the_probabilities_behind_the_pairs(n_classes, seed):
    rng = np.random.RandomState(seed)
    code = rng.permutation(make_code(n_classes, "ovo").T).T
    code *= rng.choice([-1, 1], code.shape[1])
    proba = rng.dirichlet(np.full(n_classes, 2), 5)
    pairs = proba @ (code > 0) / (proba @ (code != 0))
    assert_allclose(decoder_of(code, "likelihood").predict_proba(pairs), proba)


def test_coupling_of_pairs_that_contradict_each_other():
    code, r = make_code(4, "ovo"), np.random.RandomState(0).rand(6)
    best = minimize(
        lambda q: np.sum(((1 - r) * (q @ (code > 0)) - r * (q @ (code < 0))) ** 2),
        np.full(4, 0.25),
        constraints={"type": "eq", "fun": lambda q: q.sum() - 1},
        tol=1e-14,
    )
    proba = decoder_of(code, "likelihood").predict_proba(r[None])
    assert_allclose(proba[0], best.x, atol=1e-6)
    circle = decoder_of(make_code(3, "ovo"), "likelihood")
    assert_allclose(circle.predict_proba(np.array([[1.0, 0, 1]])), 1 / 3)


def test_one_against_one_has_scikit_learns_members(digits):
    X_train, X, y_train, y = digits
    base = LogisticRegression(class_weight="balanced")
    model = ECOCClassifier(base, code="ovo").fit(X_train, y_train)
    peer = OneVsOneClassifier(base).fit(X_train, y_train)
    expected = np.transpose([m.predict_proba(X)[:, 1] for m in peer.estimators_])
    assert_allclose(model.transform(X), expected, atol=1e-6)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("code", ["ovo", "sparse"])
def test_members_are_masked_on_classes_they_leave_out(wine, code):
    X_train, X, y_train, y = wine
    model = ECOCClassifier(GaussianNB(), code=code, random_state=0)
    outputs = member_outputs(model.fit(X_train, y_train), X, y)
    words = model.code_book_[np.searchsorted(model.classes_, y)]
    asked = words != 0
    assert_array_equal(np.ma.getmaskarray(outputs.y_pred), ~asked)
    assert_array_equal(outputs.y_true[asked], words[asked] > 0)
    assert_allclose(outputs.y_pred[asked], model.transform(X)[asked])
    # The mask comes from y, so the rule must not see it.
    assert_array_equal(outputs.combine(), model.predict(X))


def test_fewer_members_decode_as_the_shorter_code(digits):
    X_train, X, y_train, y = digits
    model = ECOCClassifier(GaussianNB(var_smoothing=0.1), code="sparse", random_state=0)
    outputs = member_outputs(model.fit(X_train, y_train), X, y)
    model.set_params(decoder="likelihood")
    model.set_params(code=model.code_book_[:, :35]).fit(X_train, y_train)
    assert_array_equal(outputs.combine(range(35)), model.predict(X))


def test_lists_frames_sparse_X_and_weights(wine):
    X_train, X, y_train, _ = wine
    repeats = np.arange(len(y_train)) % 3
    model = ECOCClassifier(LogisticRegression(tol=1e-10), code="ovo")
    expected = model.fit(X_train.repeat(repeats, 0), y_train.repeat(repeats)).transform(
        X
    )
    for form in (np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix):
        model.fit(form(X_train), y_train, repeats)
        assert_allclose(model.transform(form(X)), expected, atol=1e-5)


@pytest.mark.parametrize("code", ["auto", "ovo", "sparse"])
def test_a_precomputed_kernel(wine, code):
    X, _, y, _ = wine
    given, computed = (
        cross_val_predict(
            ECOCClassifier(SVC(kernel=kernel), code=code, random_state=0),
            data,
            y,
            method="predict_proba",
            cv=2,
        )
        for kernel, data in (("precomputed", X @ X.T), ("linear", X))
    )
    assert_allclose(given, computed, atol=1e-6)


def test_a_kernel_of_the_wrong_shape_is_refused(wine):
    X, _, y, _ = wine
    model = ECOCClassifier(SVC(kernel="precomputed"), code="ovo")
    with pytest.raises(ValueError, match="square"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="expecting 89 features"):
        model.fit(X @ X.T, y).predict(np.ones((2, 90)))


@pytest.mark.parametrize("machine", [ECOCMonolithicClassifier, ECOCParallelClassifier])
def test_the_networks_refuse_zeros(wine, machine):
    with pytest.raises(ValueError, match="leaves classes out.*ECOCClassifier"):
        machine(code="ovo").fit(wine[0], wine[2])


@parametrize_with_checks([ECOCClassifier(LogisticRegression(tol=1e-10), code="ovo")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
