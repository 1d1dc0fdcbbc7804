import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    MemberTransformer,
    PanelCombiner,
    ProbabilityBlender,
    RegressionBlender,
    member_outputs,
)

X, codes = make_classification(240, 6, n_informative=4, n_classes=3, random_state=0)
y = np.array(["ant", "bee", "cow"])[codes]
XR, yr = load_diabetes(return_X_y=True)
CLASSIFIERS = [
    ("nb", GaussianNB()),
    ("knn", KNeighborsClassifier()),
    ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
]
TREES = [(str(d), DecisionTreeClassifier(max_depth=d, random_state=0)) for d in (2, 9)]
REGRESSORS = [
    ("line", LinearRegression()),
    ("ridge", Ridge()),
    ("tree", DecisionTreeRegressor(max_depth=3, random_state=0)),
]


def stacked(models, X, method="predict"):
    return np.stack([getattr(model, method)(X) for model in models], axis=1)


def fitted(pairs, X, y, **weights):
    return [clone(model).fit(X, y, **weights) for _, model in pairs]


@parametrize_with_checks(
    [BlendedClassifier(TREES, cv=2), BlendedRegressor(REGRESSORS[1:], cv=2)],
    # The check's folds test on training rows. The regressor's tree then fits exactly.
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a row is one sample to the "
        "shrinkage, whatever its weight"
        for kind in ("dense", "sparse")
        if isinstance(model, BlendedClassifier)
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimators",
    [
        CLASSIFIERS,
        dict(CLASSIFIERS),
        [m for _, m in CLASSIFIERS],
        VotingClassifier(CLASSIFIERS),
        make_pipeline(VotingClassifier(CLASSIFIERS)),
    ],
)
def test_it_is_the_blend_of_out_of_fold_probabilities(estimators):
    held_out = [
        cross_val_predict(m, X, y, cv=3, method="predict_proba") for _, m in CLASSIFIERS
    ]
    blend = ProbabilityBlender().fit(np.stack(held_out, axis=1), y)
    new = stacked(fitted(CLASSIFIERS, X, y), X + 0.1, "predict_proba")
    model = pickle.loads(pickle.dumps(BlendedClassifier(estimators, cv=3).fit(X, y)))
    assert_allclose(model.predict_proba(X + 0.1), blend.predict_proba(new))
    assert_array_equal(model.predict(X + 0.1), blend.predict(new))
    assert_allclose(model.weights_, blend.weights_)


def test_a_pipeline_of_the_two_steps_is_the_same():
    members = MemberTransformer(CLASSIFIERS, response="predict_proba")
    steps = make_pipeline(members, ProbabilityBlender()).set_output(transform="pandas")
    expected = BlendedClassifier(CLASSIFIERS).fit(X, y).predict_proba(X)
    assert_allclose(steps.fit(X, y).predict_proba(X), expected)
    assert steps[-1].member_names_ == ["nb", "knn", "tree"]


def test_weights_and_groups_reach_the_folds_the_members_and_the_blend():
    groups, weight = np.argsort(np.argsort(yr)) // 6, 1.0 + np.arange(len(yr)) % 3
    folds = {"cv": GroupKFold(3), "groups": groups, "params": {"sample_weight": weight}}
    held_out = [cross_val_predict(m, XR, yr, **folds) for _, m in REGRESSORS]
    blend = RegressionBlender().fit(np.transpose(held_out), yr, weight, groups)
    new = stacked(fitted(REGRESSORS, XR, yr, sample_weight=weight), XR)
    model = BlendedRegressor(REGRESSORS, cv=3).fit(XR, yr, weight, groups)
    assert_allclose(model.predict(XR), blend.predict(new))


@pytest.mark.parametrize("whole", [False, True])
def test_time_ordered_folds_learn_from_the_past_only(whole):
    splits = list(TimeSeriesSplit(3).split(XR))
    table = [stacked(fitted(REGRESSORS, XR[a], yr[a]), XR[b]) for a, b in splits]
    members = make_pipeline(VotingRegressor(REGRESSORS)) if whole else REGRESSORS
    model = BlendedRegressor(members, cv=TimeSeriesSplit(3)).fit(XR, yr)
    assert_allclose(
        np.transpose(list(model.oof_predictions_.values())), np.vstack(table)
    )
    assert model.weights_.min() >= 0 and model.weights_.max() >= 0.5


def test_repeated_folds_are_no_new_samples():
    splits = list(KFold(3).split(XR))
    once = BlendedRegressor(REGRESSORS, cv=splits).fit(XR, yr)
    thrice = BlendedRegressor(REGRESSORS, cv=splits * 3).fit(XR, yr)
    assert_allclose(thrice.weights_, once.weights_)


CALLS = Counter()


class Counted(DummyClassifier):
    def fit(self, X, y):
        CALLS["fit"] += 1
        return super().fit(X, y)

    def predict_proba(self, X):
        CALLS["asked"] += 1
        return super().predict_proba(X)

    def predict(self, X):
        CALLS["asked"] += 1
        return super().predict(X)


@pytest.mark.parametrize("response", ["predict_proba", "predict"])
@pytest.mark.parametrize("wrap", [list, VotingClassifier])
def test_members_left_out_are_neither_refitted_nor_called(wrap, response):
    CALLS.clear()
    members = wrap([("dummy", Counted()), *CLASSIFIERS[:2]])
    model = BlendedClassifier(members, cv=3, max_members=2, response=response)
    assert model.fit(X, y).score(X, y) > 0.7
    assert member_outputs(model, X, y).names == ["nb", "knn"]
    assert list(model.named_estimators_) == ["nb", "knn"]
    assert CALLS == {"fit": 3, "asked": 3}


def test_frozen_members_are_blended_on_all_rows():
    models = fitted(REGRESSORS, XR[:200], yr[:200])
    table = stacked(models, XR[200:])
    expected = RegressionBlender().fit(table, yr[200:]).predict(table)
    vote = VotingRegressor(REGRESSORS).fit(XR[:200], yr[:200])
    each = [FrozenEstimator(model) for model in models]
    for frozen in (each, FrozenEstimator(models), FrozenEstimator(vote)):
        model = BlendedRegressor(frozen, cv=TimeSeriesSplit())
        assert_allclose(model.fit(XR[200:], yr[200:]).predict(XR[200:]), expected)


def test_a_frozen_forest_keeps_only_the_trees_chosen():
    forest = RandomForestClassifier(20, random_state=0).fit(X[:120], y[:120])
    table = stacked(forest.estimators_, X[120:], "predict_proba")
    blend = ProbabilityBlender(max_members=3).fit(table, y[120:])
    model = BlendedClassifier(FrozenEstimator(forest), max_members=3)
    model.fit(X[120:], y[120:])
    assert_allclose(model.predict_proba(X[120:]), blend.predict_proba(table))
    assert len(model.named_estimators_) == 3


@pytest.mark.parametrize("whole", [False, True])
def test_a_frozen_model_on_its_training_samples_is_refused(whole):
    forest = FrozenEstimator(RandomForestClassifier(5, random_state=0).fit(X, y))
    with pytest.raises(ValueError, match="trained on"):
        BlendedClassifier(forest if whole else [forest, GaussianNB()]).fit(X, y)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("absent_from", ["y", "members"])
def test_frozen_members_and_y_may_know_different_classes(whole, absent_from):
    old, new = np.arange(120), np.arange(120, 240)
    if absent_from == "y":
        new = new[y[new] != "bee"]
    else:
        old = old[y[old] != "bee"]
    members = [FrozenEstimator(model) for model in fitted(CLASSIFIERS, X[old], y[old])]
    if whole:
        members = FrozenEstimator(VotingClassifier(CLASSIFIERS).fit(X[old], y[old]))
    model = BlendedClassifier(members).fit(X[new], y[new])
    assert model.classes_.tolist() == ["ant", "bee", "cow"]
    assert np.mean(model.predict(X)[y == "cow"] == "cow") > 0.5


def test_an_ensemble_that_does_not_hand_out_its_members():
    forest = RandomForestRegressor(6, max_depth=3, random_state=0)
    whole = TransformedTargetRegressor(forest, func=np.log, inverse_func=np.exp)
    whole.fit(XR[:200], yr[:200])
    table = np.exp(stacked(whole.regressor_.estimators_, XR[200:]))
    expected = RegressionBlender(max_members=2).fit(table, yr[200:]).predict(table)
    model = BlendedRegressor(FrozenEstimator(whole), max_members=2)
    assert_allclose(model.fit(XR[200:], yr[200:]).predict(XR[200:]), expected)


@pytest.mark.parametrize("seed", range(3))
def test_folds_may_have_other_numbers_of_members(seed):
    boost = AdaBoostClassifier(DecisionTreeClassifier(max_depth=7), n_estimators=8)
    model = BlendedClassifier(boost, cv=3, random_state=seed).fit(X, y)
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize("whole", [False, True])
def test_labels_are_blended_by_a_panel(whole):
    pairs = [*CLASSIFIERS, ("ridge", RidgeClassifier())]
    held_out = np.transpose([cross_val_predict(m, X, y) for _, m in pairs])
    panel = PanelCombiner().fit(held_out, y)
    model = BlendedClassifier(
        make_pipeline(VotingClassifier(pairs)) if whole else pairs, response="predict"
    )
    expected = panel.predict_proba(stacked(fitted(pairs, X, y), X))
    assert_allclose(model.fit(X, y).predict_proba(X), expected)
    assert model.weights_ is None


@pytest.mark.parametrize("target", [y, y == "ant"])
def test_margins(target):
    bagging = BaggingClassifier(RidgeClassifier(), 4, random_state=0)
    bagging = make_pipeline(StandardScaler(), bagging)
    model = BlendedClassifier(bagging, response="decision_function", cv=3)
    margins = model.fit(X, target).decision_function(X)
    decided = margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0) * 1
    assert_array_equal(model.classes_[decided], model.predict(X))
    assert model.score(X, target) > bagging.fit(X, target).score(X, target) - 0.05


def test_member_outputs_has_the_members_answers_and_the_blends_prediction():
    model = BlendedClassifier(CLASSIFIERS).fit(X, y)
    outputs = member_outputs(model, X, y, response="predict_proba")
    expected = stacked(fitted(CLASSIFIERS, X, y), X, "predict_proba")
    assert_allclose(outputs.y_pred, expected)
    assert_array_equal(outputs.combine(), model.predict(X))


def test_random_state_seeds_members_and_leaves_the_given_ones_alone():
    members = [DecisionTreeRegressor(splitter="random"), KNeighborsRegressor()]
    first, again, other = (
        BlendedRegressor(members, random_state=seed).fit(XR, yr).weights_
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).all()
    assert members[0].random_state is None


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"estimators": REGRESSORS}, "BlendedRegressor"),
        ({"estimators": CLASSIFIERS[:1]}, "two members"),
        ({"estimators": VotingClassifier(CLASSIFIERS * 2)}, "several members called"),
        ({"estimators": GaussianNB()}, "not an ensemble"),
        ({"estimators": OneVsRestClassifier(GaussianNB())}, "target of their own"),
        ({"response": "decision_function"}, "'dummy' has no decision_function"),
        ({"response": "labels"}, "response must be one of"),
        ({"strategy": "mean"}, "strategy must be one of"),
        ({"scoring": "auc"}, "auc"),
        ({"scoring": "f1"}, "multiclass|pos_label"),
        ({"cv": "oob"}, "cv must be"),
        ({"budget": 1}, "costs and budget go together"),
    ],
)
def test_bad_parameters_are_refused_before_any_member_is_fitted(parameters, message):
    CALLS.clear()
    model = BlendedClassifier([("dummy", Counted()), *CLASSIFIERS])
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**parameters).fit(X, y)
    assert not CALLS
    assert not hasattr(model, "n_features_in_")
