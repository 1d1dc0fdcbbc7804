import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import member_outputs
from skdiversity.members import MemberOutputs
from skdiversity.members._discovery import prunable_pool
from skdiversity.members._outputs import with_rule

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
NAMED = [
    ("lr", LogisticRegression()),
    ("x", "drop"),
    ("tree", TREE),
    ("nb", GaussianNB()),
]
FOREST = en.RandomForestClassifier(8, random_state=0)
REGRESSORS = [
    ("ridge", Ridge()),
    ("x", "drop"),
    ("knn", KNeighborsRegressor()),
    ("tree", DecisionTreeRegressor(random_state=0)),
]


def bagging(estimator=None, **params):
    return en.BaggingClassifier(estimator, random_state=0, **params)


def logged(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (FOREST, "predict_proba"),
        (en.ExtraTreesClassifier(8, max_depth=3, random_state=0), "predict_proba"),
        (bagging(max_features=0.5), "predict_proba"),
        (bagging(RidgeClassifier(), bootstrap_features=True), "predict"),
        (en.AdaBoostClassifier(n_estimators=9, random_state=0), "predict"),
        (en.VotingClassifier(NAMED, weights=[1, 9, 2, 1]), "predict"),
        (
            en.VotingClassifier(NAMED, voting="soft", weights=[1, 9, 3, 2]),
            "predict_proba",
        ),
        (en.StackingClassifier(NAMED, passthrough=True), "predict_proba"),
        (OneVsRestClassifier(LogisticRegression()), "decision_function"),
        (OneVsRestClassifier(TREE), "predict"),
        (
            OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0),
            "decision_function",
        ),
        (OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0), "predict"),
        (MLPClassifier(5, max_iter=50, random_state=0), "predict"),
        (make_pipeline(StandardScaler(), "passthrough", FOREST), "predict_proba"),
        (
            GridSearchCV(
                make_pipeline(
                    StandardScaler(), GridSearchCV(FOREST, {"max_depth": [3]})
                ),
                {"standardscaler__with_std": [True, False]},
                cv=2,
            ),
            "predict_proba",
        ),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_classifiers_combine_to_their_own_predictions(wine, model, response, as_frame):
    X_train, X, y_train, y = wine
    if as_frame:
        X_train, X = (pd.DataFrame(part, columns=list("abcd")) for part in (X_train, X))
    model = clone(model).fit(X_train, y_train)
    outputs = member_outputs(FrozenEstimator(model), X, y, response=response)
    assert outputs.is_own_rule
    assert_array_equal(outputs.combine(), model.predict(X))
    assert_array_equal(outputs.target, y)
    # The rule for fewer members must be the same one; only stacking has none.
    if not isinstance(model, en.StackingClassifier | OneVsRestClassifier):
        outputs = with_rule(outputs, replace(outputs._model_rule, responses=None))
        assert_array_equal(outputs.combine(), model.predict(X))
    assert_array_equal(
        member_outputs(model, X, response="auto").combine(), model.predict(X)
    )


@pytest.mark.parametrize(
    "model",
    [
        en.RandomForestRegressor(5, random_state=0),
        en.ExtraTreesRegressor(5, random_state=0),
        en.BaggingRegressor(Ridge(), max_features=0.5, random_state=0),
        en.AdaBoostRegressor(n_estimators=9, random_state=0),
        en.VotingRegressor(REGRESSORS, weights=[3, 9, 2, 1]),
        en.StackingRegressor(REGRESSORS),
        logged(en.StackingRegressor(REGRESSORS, Ridge())),
        make_pipeline(StandardScaler(), logged(en.VotingRegressor(REGRESSORS))),
    ],
)
def test_regressors_combine_to_their_own_predictions(diabetes, model):
    X_train, X, y_train, y = diabetes
    outputs = member_outputs(model.fit(X_train, y_train), X, y)
    assert_allclose(outputs.combine(), model.predict(X))
    assert_allclose(outputs.combine([1]), outputs.y_pred[:, 1])
    assert outputs.classes is None
    assert outputs.y_pred.mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputRegressor(Ridge()),
        Ridge(),
        logged(Ridge()),
        en.RandomForestRegressor(3, random_state=0),
    ],
)
def test_each_regression_output_is_a_member(diabetes, model):
    X, _, y, _ = diabetes
    Y = pd.DataFrame({"plain": y, "root": np.sqrt(y)})
    outputs = member_outputs(model.fit(X, Y), X, Y)
    assert_allclose(outputs.y_pred, model.predict(X))
    assert_allclose(outputs.combine(), model.predict(X))
    assert_array_equal(outputs.y_true, Y)


@pytest.mark.parametrize(
    "model",
    [
        MultiOutputClassifier(LogisticRegression()),
        MultiOutputClassifier(RidgeClassifier()),
        OneVsRestClassifier(LogisticRegression()),
        MLPClassifier(5, max_iter=30, random_state=0),
        FOREST,
    ],
)
def test_each_label_of_many_is_a_member(wine, model):
    X = wine[0]
    Y = (X[:, :3] + X[:, 3:] > 0).astype(int)
    model = clone(model).fit(X[:, :3], Y)
    outputs = member_outputs(model, X[:, :3], Y)
    assert_array_equal(outputs.y_true, Y)
    assert_array_equal(outputs.y_pred > 0.5, model.predict(X[:, :3]))
    assert_array_equal(outputs.combine(), model.predict(X[:, :3]))
    assert (outputs.y_pred % 1).any() == hasattr(model, "predict_proba")


def test_outputs_with_many_classes_stay_labels(wine):
    X, _, y, _ = wine
    Y = np.c_[y, y[::-1]]
    model = MultiOutputClassifier(TREE).fit(X, Y)
    assert_array_equal(member_outputs(model, X, Y).y_pred, model.predict(X))


@pytest.mark.parametrize(
    "labels", [np.arange(100, 110), np.array(["x" * (10 - i) for i in range(10)])]
)
@pytest.mark.parametrize("model", [FOREST, bagging()])
@pytest.mark.parametrize(
    "container", [np.asarray, sparse.csc_matrix, np.ndarray.tolist]
)
def test_members_answer_in_the_users_labels(digits, labels, model, container):
    X_train, X, y_train, y = digits
    model = clone(model).fit(X_train, labels[y_train])
    outputs = member_outputs(model, container(X), labels[y])
    expected = [model.classes_[tree.predict(X).astype(int)] for tree in model]
    assert_array_equal(outputs.y_pred.T, expected)
    assert (outputs.y_pred == outputs.y_true[:, None]).mean() > 0.6


def test_a_forest_passes_missing_values_to_its_trees(wine):
    X, y = np.where(wine[0] > 1, np.nan, wine[0]), wine[2]
    forest = clone(FOREST).fit(X, y)
    expected = [forest.classes_[tree.predict(X).astype(int)] for tree in forest]
    assert_array_equal(member_outputs(forest, X).y_pred.T, expected)


@pytest.mark.filterwarnings("ignore:Using the fractional value")
def test_a_missed_class_is_a_zero_column(digits):
    X, _, y, _ = digits
    base = make_pipeline(DecisionTreeClassifier())  # no weights: bagging resamples
    model = bagging(base, max_samples=12).fit(X, y + 100)
    proba = member_outputs(model, X, response="predict_proba").y_pred
    missed = np.setdiff1d(np.arange(10), model[0].classes_)
    assert len(missed) and not proba[:, 0, missed].any()
    assert_allclose(proba.mean(axis=1), model.predict_proba(X))


def test_frozen_members_of_a_vote_keep_their_labels(wine):
    X, _, y, _ = wine
    fitted = [GaussianNB().fit(X, y), clone(TREE).fit(X, y)]
    named = [(name, FrozenEstimator(model)) for name, model in zip("ab", fitted)]
    vote = en.VotingClassifier(named, voting="soft").fit(X, y)
    assert_array_equal(member_outputs(vote, X).y_pred.T, [m.predict(X) for m in fitted])


@pytest.mark.parametrize("model", [FOREST, OneVsRestClassifier(GaussianNB())])
def test_an_unseen_class_is_an_error_of_every_member(wine, model):
    X_train, X, y_train, _ = wine
    with warnings.catch_warnings():
        outputs = member_outputs(
            clone(model).fit(X_train, y_train), X, ["new"] * len(X)
        )
    if outputs.y_true.ndim == 1:
        assert (outputs.y_pred != "new").all()
    else:
        assert (abs(outputs.y_true - outputs.y_pred) >= 0.5).all()


class Foreign:
    def __init__(self, column):
        self.column = column

    def predict(self, X):
        return ["w" if row[self.column] > 0 else "rosé" for row in X]


def test_lists_and_dicts_from_any_library(wine):
    X, _, y, _ = wine
    forest, boosted = clone(FOREST).fit(X, y), en.GradientBoostingClassifier().fit(X, y)
    outputs = member_outputs(
        {"forest": forest, "boosted": boosted, "own": Foreign(0)}, X, y
    )
    assert outputs.names == ["forest", "boosted", "own"]
    assert_array_equal(outputs.y_pred[:, 0], forest.predict(X))
    assert_array_equal(outputs.combine(["own"]), Foreign(0).predict(X))
    assert not outputs.is_own_rule and "plurality vote" in outputs.rule
    foreign = member_outputs([Foreign(0), Foreign(1)], X, y)
    assert foreign.names == ["foreign_0", "foreign_1"]
    assert foreign.classes.tolist() == ["rosé", "w"]


def test_an_object_that_knows_its_members():
    class Own:
        def member_outputs(self, X, y, response):
            return MemberOutputs(y, X, classes=[0, 1], weights=[1, 1, 3])

    assert member_outputs(Own(), [[0, 0, 1]], [1]).combine() == [1]


def test_refusals(wine):
    X, _, y, _ = wine
    bayes, forest = GaussianNB().fit(X, y), clone(FOREST).fit(X, y)
    for model, error, message in [
        ([bayes], ValueError, "two members"),
        (clone(FOREST).set_params(n_estimators=1).fit(X, y), ValueError, "two members"),
        ({"ok": bayes, "raw": GaussianNB()}, NotFittedError, "'raw'"),
        (FOREST, NotFittedError, "RandomForest"),
        (bayes, TypeError, "GaussianNB, which is not an ensemble"),
        ("forest", TypeError, "not an ensemble"),
        ([y, y, y], TypeError, "predict method"),
        (
            en.HistGradientBoostingClassifier().fit(X, y),
            TypeError,
            "stages do not predict",
        ),
        ([bayes, Ridge().fit(X, X[:, 0])], ValueError, "one kind"),
        ([bayes, GaussianNB().fit(X, y == "w")], ValueError, "same labels"),
        (OneVsRestClassifier(TREE).fit(X, y == "w"), ValueError, "single dichotomy"),
        (GridSearchCV(FOREST, {}, refit=False).fit(X, y), ValueError, "refit=True"),
    ]:
        with pytest.raises(error, match=message):
            member_outputs(model, X)
    with pytest.raises(ValueError, match="y holds numbers"):
        member_outputs(forest, X, np.zeros(len(X)))
    with pytest.raises(ValueError, match="y has 3"):
        member_outputs(forest, X, y[:3])
    with pytest.raises(ValueError, match="3 features"):
        member_outputs(forest, X[:, :3])
    with pytest.raises(ValueError, match="'tree_0' has no decision_function"):
        member_outputs(forest, X, response="decision_function")
    for bad in ([], [8], ["oak"], [0.5]):
        with pytest.raises(ValueError, match="members must be"):
            member_outputs(forest, X).combine(bad)


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        bagging(RidgeClassifier(), max_features=20),
        en.AdaBoostClassifier(n_estimators=9, random_state=0),
        en.VotingClassifier(NAMED, voting="soft", weights=[1, 9, 3, 2]),
    ],
)
def test_a_pool_predicts_as_its_ensemble(digits, model):
    X_train, X, y_train, _ = digits
    model, X = clone(model).fit(X_train, y_train + 5), np.tile(X, (7, 1))
    pool = prunable_pool(model)
    assert_array_equal(pool.predict(X), model.predict(X))
    if not isinstance(model, en.AdaBoostClassifier):
        assert_allclose(pool.predict_proba(X), model.predict_proba(X), atol=1e-12)


def test_ensembles_that_predict_no_target(wine):
    for model in (en.IsolationForest(n_estimators=2), en.RandomTreesEmbedding(2)):
        with pytest.raises(TypeError, match="known to predict y"):
            member_outputs(model.fit(wine[0]), wine[1])
