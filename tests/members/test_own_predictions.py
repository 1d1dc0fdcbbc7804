"""Models that do not predict as their class suggests."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import read_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC

from skdiversity import BKSClassifier, BKSCombiner, MemberTransformer, member_outputs
from skdiversity.members import MemberOutputs
from skdiversity.members._discovery import prunable_pool
from skdiversity.members._subsets import of_member, of_model

FOREST = en.RandomForestClassifier(10, random_state=0)
PAIR = [("nb", GaussianNB()), ("lr", LogisticRegression())]


class Cautious(en.RandomForestClassifier):
    def predict(self, X):
        """Differs from a forest on one sample only."""
        labels = super().predict(X)
        labels[X[:, 0] > 99] = self.classes_[self.classes_ != labels[1]][0]
        return labels


def test_a_subclass_with_its_own_predict(wine):
    X_train, X, y_train, y = wine
    X, model = X.copy(), Cautious(10, random_state=0).fit(X_train, y_train)
    X[1, 0] = 100
    outputs = member_outputs(model, X, y, response="auto")
    assert_array_equal(outputs.combine(), model.predict(X))
    assert outputs.origin == "learned" and "for fewer" in outputs.rule
    assert_array_equal(of_model(read_model(model, X, y))["predict"], model.predict(X))
    with pytest.raises(TypeError, match="also applies to a subset"):
        prunable_pool(model)
    with pytest.raises(ValueError, match="overrides predict"):
        member_outputs(model, X_train, y_train, oob=True)


def test_outputs_hold_answers_and_not_the_samples(wine):
    X_train, X, y_train, _ = wine
    model, X = BKSClassifier(PAIR).fit(X_train, y_train), X.copy()
    outputs, expected = member_outputs(model, X), model.predict(X)
    X[:] = 0
    outputs.combine()[:] = "w"
    assert_array_equal(outputs.combine(), expected)
    assert b"BKSClassifier" not in pickle.dumps(outputs)
    assert MemberOutputs(None, [[1, 2]], predict=[7]).combine() == [7]


@pytest.mark.filterwarnings("ignore:y contains no unlabeled samples")
@pytest.mark.parametrize(
    ("model", "origin", "size"),
    [
        (FixedThresholdClassifier(FOREST, threshold=0.15), "learned", 10),
        (CalibratedClassifierCV(FOREST, ensemble=False, cv=2), "learned", 10),
        (CalibratedClassifierCV(make_pipeline(PCA(2), FOREST), cv=2), "learned", 20),
        (CalibratedClassifierCV(GaussianNB(), cv=3), "fixed", 3),
        (RFE(FOREST, n_features_to_select=3), "exchangeable", 10),
        (SelfTrainingClassifier(FOREST), "exchangeable", 10),
        (make_pipeline(MemberTransformer(PAIR), LogisticRegression()), "learned", 2),
    ],
)
def test_a_wrapper_has_the_last_word_also_on_frames(wine, model, origin, size):
    X_train, X = (pd.DataFrame(part, columns=list("abcd")) for part in wine[:2])
    y_train, y = ((part == "w").astype(int) for part in wine[2:])
    model = clone(model).fit(X_train, y_train)
    outputs = read_model(model, X, y, responses=["predict_proba"])
    assert (outputs.origin, len(outputs.names)) == (origin, size)
    assert_array_equal(of_model(outputs)["predict_proba"], model.predict_proba(X))
    public = member_outputs(model, X, response="auto")
    assert_array_equal(public.combine(), model.predict(X))


def test_a_combiners_members_are_found_in_the_step_before_it(wine):
    X_train, X, y_train, y = wine
    model = make_pipeline(MemberTransformer(PAIR), BKSCombiner()).fit(X_train, y_train)
    outputs = read_model(model, X, y, responses=["predict_proba"])
    expected = GaussianNB().fit(X_train, y_train).predict_proba(X)
    assert_allclose(of_member(outputs, 0)["predict_proba"], expected)


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        KNeighborsClassifier(4),
        en.StackingClassifier([("knn", KNeighborsClassifier()), ("trees", FOREST)]),
        MultiOutputClassifier(FixedThresholdClassifier(GaussianNB(), threshold=0.05)),
        ClassifierChain(LogisticRegression(), order=[2, 0, 1]),
    ],
)
def test_each_label_errs_where_predict_does(wine, model):
    X_train, X = wine[:2]
    Y_train, Y = (
        (part[:, :3] + 2 * part[::-1, 3:] > 0).astype(int) for part in wine[:2]
    )
    if isinstance(model, en.StackingClassifier):
        model = clone(model).set_params(final_estimator=KNeighborsClassifier())
    model = clone(model).fit(X_train, Y_train)
    outputs = member_outputs(model, X, Y)
    wrong = abs(outputs.y_true - outputs.y_pred) >= 0.5
    assert_array_equal(wrong, model.predict(X) != Y)
    proba = model.predict_proba(X)
    proba = np.array(proba)[:, :, 1].T if isinstance(proba, list) else proba
    # They are still the model's probabilities, where its threshold is not in the way.
    sure = abs(outputs.y_pred - 0.5) > 0.01
    assert sure.mean() > 0.3
    assert_allclose(abs(outputs.y_pred - 0.5)[sure], abs(proba - 0.5)[sure])


def test_a_label_that_training_never_saw(wine):
    X = wine[0]
    Y = np.c_[X[:, 0] > 0, np.zeros(len(X))].astype(int)
    outputs = member_outputs(clone(FOREST).fit(X, Y), X, 1 - Y)
    assert outputs.y_true[:, 1].all() and not outputs.y_pred[:, 1].any()


@pytest.mark.parametrize("kind", ["frozen", "prefit", "hard"])
def test_a_member_that_saw_some_classes_keeps_its_labels(kind):
    X, y = load_iris(return_X_y=True)
    y = y + 1
    fitted = [GaussianNB().fit(X[rows], y[rows]) for rows in (y < 3, y > 0, y > 1)]
    frozen = list(zip("abc", map(FrozenEstimator, fitted)))
    model = {
        "frozen": en.VotingClassifier(frozen, voting="soft"),
        "prefit": en.StackingClassifier(list(zip("abc", fitted)), cv="prefit"),
        "hard": en.VotingClassifier(frozen),
    }[kind].fit(X, y)
    outputs = member_outputs(model, X, y)
    assert_array_equal(outputs.y_pred.T, [member.predict(X) for member in fitted])
    assert outputs.is_own_rule == (kind == "prefit")


@pytest.mark.filterwarnings("ignore:Label .* is present in all training examples")
@pytest.mark.parametrize("base", [GaussianNB(), SVC(), LogisticRegression()])
def test_a_constant_bit_is_never_wrong(wine, base):
    X_train, X, y_train, y = wine
    model = OutputCodeClassifier(base, code_size=8, random_state=0).fit(
        X_train, y_train
    )
    outputs, bits = member_outputs(model, X, y), model.code_book_ > 0
    assert bits.all(axis=0).any() and not bits.any(axis=0).all()
    constant = bits.all(axis=0) | ~bits.any(axis=0)
    assert_array_equal(outputs.y_pred[:, constant], outputs.y_true[:, constant])
    assert outputs.origin == "fixed"


@pytest.mark.parametrize("n_classes", [3, 4])
def test_an_svcs_pairs_are_not_classes(digits, n_classes):
    X, y = digits[0][:150], digits[2][:150] % n_classes
    models = [
        SVC().fit(X, y),
        make_pipeline(SVC(decision_function_shape="ovo")).fit(X, y),
    ]
    scores = member_outputs(models, X, response="decision_function").y_pred
    assert_allclose(scores[:, 1], scores[:, 0])


def test_a_target_of_fewer_components(diabetes):
    X, _, y, _ = diabetes
    Y = np.c_[y, np.sqrt(y), X[:, 0]]
    model = TransformedTargetRegressor(Ridge(), transformer=PCA(2), check_inverse=False)
    assert_allclose(member_outputs(model.fit(X, Y), X, Y).y_pred, model.predict(X))


@pytest.mark.parametrize("kind", ["array", "frame", "kernel"])
def test_one_against_one_is_asked_only_about_its_pair(wine, kind):
    X_train, X, y_train, y = wine
    given = {
        "array": (X_train, X),
        "frame": [pd.DataFrame(part, columns=list("abcd")) for part in (X_train, X)],
        "kernel": (X_train @ X_train.T, X @ X_train.T),
    }[kind]
    base = SVC(kernel="precomputed" if kind == "kernel" else "linear")
    model = OneVsOneClassifier(base).fit(given[0], y_train)
    outputs = member_outputs(model, given[1], y)
    for i, name in enumerate(outputs.names):
        pair = name.split(" vs ")
        train, asked = np.isin(y_train, pair), np.isin(y, pair)
        own = SVC(kernel="linear").fit(X_train[train], y_train[train]).predict(X[asked])
        assert_array_equal(~outputs.y_pred.mask[:, i], asked)
        wrong = abs(outputs.y_true - outputs.y_pred)[asked, i] >= 0.5
        assert_array_equal(wrong, own != y[asked])
    assert_array_equal(outputs.combine(), model.predict(given[1]))
    assert outputs.origin == "fixed"
    # The mask depends on the truth, which the rule must not learn from it.
    blind = member_outputs(model, given[1])
    assert_array_equal(outputs.combine([0, 2]), blind.combine([0, 2]))


class Judge:
    tree_ = "of another library"

    def __init__(self, *answers):
        self.answers = answers

    def predict(self, X):
        return list(self.answers)


@pytest.mark.parametrize("missing", ["skip", "wrong"])
def test_members_of_a_list_may_give_no_answer(missing):
    judges, y = [Judge("a", None, "b"), Judge("a", "b", None)], ["a", "b", "b"]
    outputs = read_model(judges, [0, 1, 2], y, missing=missing)
    assert_array_equal(outputs.table.answered, [[1, 1], [0, 1], [1, 0]])
    assert (outputs.table.failed is None) == (missing == "skip")
    assert of_model(outputs)["predict"].tolist() == y
    with pytest.raises(ValueError, match='missing="skip"'):
        read_model(judges, [0, 1, 2], y)


def test_members_trained_on_other_labels_are_pointed_out(wine):
    X, y = wine[0], np.unique(wine[2], return_inverse=True)[1] + 100
    forest = clone(FOREST).fit(X, y)
    X = X + np.random.default_rng(0).normal(0, 0.5, X.shape)
    with pytest.raises(ValueError, match=r"\{0.0, 1.0, 2.0\}.*\{100, 101, 102\}"):
        read_model(forest.estimators_, X, y)
    with pytest.raises(ValueError, match="not classes of y"):
        read_model(forest, X, y - 1)
    read_model(forest, X, np.maximum(y, 101))  # a test set may lack a class


def test_a_pool_from_inside_a_wrapper_keeps_only_its_own_members(wine):
    X_train, X, y_train, _ = wine
    model = RFE(FOREST, n_features_to_select=3).fit(X_train, y_train)
    stored = pickle.dumps(prunable_pool(model).subset([3]))
    expected = model.estimator_[3].predict_proba(model.transform(X))
    assert_array_equal(pickle.loads(stored).predict_proba(X), expected)
    assert len(stored) < len(pickle.dumps(model)) / 3
