import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier

from skdiversity import (
    ECOCClassifier,
    ECOCMonolithicClassifier,
    ECOCParallelClassifier,
    make_diversity_scorer,
    member_outputs,
)

QUICK = {"n_bits": 15, "tol": 0.02, "n_iter_no_change": 3, "random_state": 0}
MODELS = [
    ECOCMonolithicClassifier(**QUICK),
    ECOCParallelClassifier(hidden_units=120, **QUICK),  # enough for two groups
    ECOCClassifier(ExtraTreeClassifier(), n_bits=31, random_state=0),
]


class PredictOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = RidgeClassifier().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    "model",
    MODELS
    + [ECOCClassifier(base) for base in (RidgeClassifier(), PredictOnly(), Ridge())],
)
def test_learns_and_can_be_measured(digits, model):
    X_train, X, y_train, y = digits
    labels = np.array(list("jihgfedcba"))
    model, y = clone(model).fit(X_train, labels[y_train]), labels[y]
    assert model.score(X, y) > 0.85
    proba = model.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.classes_[proba.argmax(axis=1)], model.predict(X))
    outputs = member_outputs(model, X, y)
    assert_allclose(outputs.y_pred, model.transform(X), atol=2e-6)
    assert_array_equal(
        outputs.y_true, model.code_book_[np.searchsorted(model.classes_, y)] > 0
    )
    assert_array_equal(outputs.combine(), model.predict(X))
    scores = make_diversity_scorer(["I_E", "symmetric_kl", "phi_M"])(model, X, y)
    assert scores["neg_I_E"] < 0 < scores["symmetric_kl"]


def test_decoders_equal_their_definitions(digits):
    X_train, X, y_train, _ = digits
    model = ECOCClassifier(RidgeClassifier(), n_bits=15).fit(X_train, y_train)
    p, bits = model.transform(X), model.code_book_ > 0
    for decoder, scores in {
        "likelihood": np.log(np.where(bits, p[:, None], 1 - p[:, None])).sum(axis=2),
        "hamming": -15 * cdist(p > 0.5, bits, "hamming"),
        "l1": -cdist(p, bits, "cityblock"),
        "euclidean": -cdist(p, bits, "sqeuclidean"),
    }.items():
        proba = model.set_params(decoder=decoder).predict_proba(X)
        assert_allclose(proba, softmax(scores, axis=1), atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_the_same_for_any_n_jobs_and_for_sparse_X(digits, model):
    X_train, X, y_train, _ = digits
    model = clone(model).set_params(code="random")
    expected = model.fit(X_train, y_train).predict_proba(X)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=2)
    if not isinstance(model, ECOCClassifier):  # a tree splits sparse X differently
        X_train = sparse.coo_matrix(X_train)
    assert_allclose(model.fit(X_train, y_train).predict_proba(X), expected, atol=1e-12)
    other = model.set_params(random_state=1).fit(X_train, y_train).predict_proba(X)
    assert not np.allclose(other, expected)


@pytest.mark.parametrize("model", MODELS)
def test_two_classes_are_one_dichotomy(digits, model):
    X, _, y, _ = digits
    model = clone(model).set_params(n_bits=None).fit(X, y == 0)
    assert model.code_book_.shape == (2, 1)
    assert model.score(X, y == 0) > 0.95
    with pytest.raises(ValueError, match="single dichotomy"):
        make_diversity_scorer()(model, X, y == 0)


@pytest.mark.parametrize("model", MODELS[:2])
def test_warns_if_not_converged(digits, model):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert (
            clone(model).set_params(max_iter=2).fit(digits[0], digits[2]).n_iter_ == 2
        )


@pytest.mark.parametrize("model", MODELS)
def test_weights_decide_between_conflicting_labels(digits, model):
    X, _, y, _ = digits
    weight = np.repeat([1, 1e-3], len(y))
    model = clone(model).fit(np.r_[X, X], np.r_[y, (y + 1) % 10], sample_weight=weight)
    assert model.score(X, y) > 0.9


def test_a_frozen_estimator_is_refused(wine):
    frozen = FrozenEstimator(RidgeClassifier().fit(wine[0], wine[2]))
    with pytest.raises(TypeError, match="cannot be frozen"):
        ECOCClassifier(frozen).fit(wine[0], wine[2])


def test_raw_text():
    text, y = ["red apple", "green leaf", "blue sky"] * 4, list("rgb") * 4
    model = ECOCClassifier(make_pipeline(CountVectorizer(), LogisticRegression()))
    assert model.fit(text, y, np.ones(12)).predict(["sky", "apple"]).tolist() == [
        "b",
        "r",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        {"hidden_units": 0},
        {"hidden_units": 10**9},
        {"decoder": "nearest"},
        {"activation": "gelu"},
        {"batch_size": 0},
        {"learning_rate_init": 1e30},
        {"code": np.ones((3, 3))},
        {"validation_fraction": 1},
    ],
)
def test_a_failed_fit_names_the_argument_and_changes_nothing(wine, bad):
    X, _, y, _ = wine
    good = {"tol": 0.1, "hidden_units": 5}
    model = ECOCParallelClassifier(**good).fit(X, y)
    before, params = model.predict_proba(X), model.get_params()
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.set_params(**bad).fit(X[:, :2], np.arange(len(y)) % 3)
    assert_array_equal(model.set_params(**params).predict_proba(X), before)
