"""Models that depart from the usual, each with the right value or a clear error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as en
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    brier_score_loss,
    class_likelihood_ratios,
    log_loss,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skdiversity import (
    BKSClassifier,
    BlendedClassifier,
    BlendedRegressor,
    MemberTransformer,
    ProbabilityBlender,
    compare_models,
    diversity_report,
    member_outputs,
)

QUICK = {"remedies": False, "n_permutations": 19, "method": "plugin"}
X, y = make_classification(400, 6, n_informative=4, flip_y=0.1, random_state=0)
Z = X[:, 0] + X[:, 1] ** 2
PAIR = [("linear", LogisticRegression()), ("bayes", GaussianNB())]


def findings(*args, **options):
    return diversity_report(*args, **QUICK | options).to_dict()


class LikeCatBoost(Ridge):
    """A regressor with an empty `classes_`."""

    classes_ = np.array([])


class CopiesItsList(GaussianNB):
    def __init__(self, cat_features=None):
        super().__init__()
        self.cat_features = cat_features[:]


class Fragile(GaussianNB):
    def fit(self, X, y):
        if len(y) < 400 and not np.array_equal(X[0], globals()["X"][0]):
            return super().fit(X, y)
        raise ArithmeticError("no luck")


class OnlyLabels(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


class SinglePrecision(DecisionTreeClassifier):
    def predict_proba(self, X, check_input=True):
        return super().predict_proba(X).astype(np.float32)


def test_a_regressor_with_empty_classes():
    blend, plain = (
        BlendedRegressor({"a": kind(), "b": Ridge(100)}).fit(X, Z)
        for kind in (LikeCatBoost, Ridge)
    )
    assert_allclose(blend.predict(X), plain.predict(X))
    assert member_outputs(blend.named_estimators_, X).kind == "regressor"


@pytest.mark.parametrize(
    "fit",
    [
        lambda members: BlendedClassifier(members).fit(X, y),
        lambda members: BlendedClassifier(members, random_state=0).fit(X, y),
        lambda members: BKSClassifier(members).fit(X, y),
        lambda members: diversity_report(members, X, y, cv=5),
    ],
)
def test_a_member_that_cannot_be_cloned_or_fitted_is_named(fit):
    with pytest.raises(RuntimeError, match="clone.* 'cb'.*a tuple works"):
        fit([*PAIR, ("cb", CopiesItsList([0]))])
    with pytest.raises(ArithmeticError, match="fold 2 of 5: Member 'odd' .*: no luck"):
        fit([*PAIR, ("odd", Fragile())])


def test_a_stack_has_probabilities_once_it_is_fitted():
    pairs = [*PAIR, ("stack", en.StackingClassifier(PAIR, cv=2))]
    table = [
        cross_val_predict(m.fit(X, y), X, y, method="predict_proba")
        for _, m in pairs[:2]
    ]
    stack = en.StackingClassifier(PAIR, LogisticRegression(), cv=2)
    table.append(cross_val_predict(stack, X, y, method="predict_proba"))
    expected = ProbabilityBlender().fit(np.stack(table, axis=1), y).weights_
    for response in "auto", "predict_proba":
        blend = BlendedClassifier(pairs, response=response).fit(X, y)
        assert_allclose(blend.weights_, expected)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("target", [y, np.array(["c", "a", "b"])[y + (X[:, 0] > 1)]])
def test_each_member_gives_its_best_scores(target, whole):
    pairs = [("bayes", GaussianNB()), ("svm", SVC()), ("labels", OnlyLabels())]
    model = make_pipeline(en.VotingClassifier(pairs)) if whole else pairs
    blend, classes = BlendedClassifier(model).fit(X, target), np.unique(target)

    def margins(ask):
        logs = np.log(ask(GaussianNB(), "predict_proba") + 1e-3)
        votes = 1.0 * (ask(OnlyLabels(), "predict")[:, None] == classes)
        if len(classes) == 2:
            logs, votes = logs @ [-1, 1], votes @ [-1, 1]
        return np.stack([logs, ask(SVC(), "decision_function"), votes], axis=1)

    held_out = margins(lambda m, method: cross_val_predict(m, X, target, method=method))
    expected = ProbabilityBlender(response="decision_function").fit(held_out, target)
    refitted = margins(lambda m, method: getattr(m.fit(X, target), method)(X))
    assert_allclose(blend.predict_proba(X), expected.predict_proba(refitted))


def test_margins_rank_better_than_labels():
    pairs = [*PAIR, ("svm", SVC())]
    best, labels = (
        BlendedClassifier(pairs, scoring="roc_auc", response=response).fit(
            X[:200], y[:200]
        )
        for response in ("auto", "predict")
    )
    auc = [
        roc_auc_score(y[200:], m.predict_proba(X[200:])[:, 1]) for m in (best, labels)
    ]
    assert auc[0] > auc[1]


@pytest.mark.parametrize("other", [GaussianNB(), SinglePrecision(random_state=1)])
def test_single_precision_under_log_loss(other):
    pairs = [("single", SinglePrecision(random_state=0)), ("other", other)]
    model = en.VotingClassifier(pairs, voting="soft").fit(X[:200], y[:200])
    found = findings(model, X[200:], y[200:], scoring="neg_log_loss")
    for row, fitted in zip(
        [found["ensemble"], *found["members"]], [model, *model.estimators_]
    ):
        expected = log_loss(y[200:], fitted.predict_proba(X[200:]))
        assert row["loss"]["value"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        make_scorer(log_loss, greater_is_better=False, response_method="predict_proba"),
    ],
)
def test_a_class_that_a_test_fold_lacks(scoring):
    target, cv = np.where(np.arange(400) % 300 < 6, 2, y), KFold(4)
    scores = compare_models(
        dict(PAIR), X, target, scoring={"log": scoring}, cv=cv
    ).scores
    proba = cross_val_predict(GaussianNB(), X, target, cv=cv, method="predict_proba")
    expected = [log_loss(target[t], proba[t], labels=[0, 1, 2]) for _, t in cv.split(X)]
    assert_allclose(-scores["bayes"]["log"], expected)


def test_two_classes_with_names():
    names = np.array(["ham", "spam"])[y]
    found = findings(PAIR, X, names, cv=3, scoring="neg_brier_score", remedies=True)
    proba = cross_val_predict(GaussianNB(), X, y, cv=3, method="predict_proba")[:, 1]
    assert found["members"][1]["loss"]["value"] == pytest.approx(
        brier_score_loss(y, proba)
    )
    blends = [
        BlendedClassifier(PAIR, scoring="neg_brier_score").fit(X, t) for t in (y, names)
    ]
    assert_allclose(blends[0].predict_proba(X), blends[1].predict_proba(X))
    compared = compare_models(dict(PAIR), X, names, scoring="neg_brier_score", cv=3)
    mean = -compared.scores["bayes"]["neg_brier_score"].mean()
    assert mean == pytest.approx(brier_score_loss(y, proba), rel=0.01)
    for fit in (
        lambda: findings(PAIR, X, names, cv=3, scoring="f1"),
        lambda: BlendedClassifier(PAIR, scoring="f1").fit(X, names),
    ):
        with pytest.raises(
            ValueError, match=r"make_scorer\(f1_score, pos_label='spam'"
        ):
            fit()


@pytest.mark.parametrize(
    "scoring", ["neg_mean_poisson_deviance", "neg_root_mean_squared_log_error"]
)
def test_a_member_that_the_scoring_refuses_has_no_loss_of_its_own(scoring):
    members = {"line": Ridge(), "mean": DummyRegressor()}
    counts = np.random.default_rng(0).poisson(np.maximum(6 + 2 * X[:, 0], 0.2))
    said = {n: cross_val_predict(m, X, counts, cv=KFold(2)) for n, m in members.items()}
    assert said["line"].min() < -1
    found = diversity_report(members, X, counts, cv=KFold(2), scoring=scoring).to_dict()
    assert [row["loss"]["value"] is None for row in found["members"]] == [True, False]
    assert "unscored" in found["notes"]
    assert all(remedy["loss"]["value"] > 0 for remedy in found["remedies"])
    for strategy in "average", "best", "blend":
        blend = BlendedRegressor(members, scoring=scoring, strategy=strategy)
        assert blend.fit(X, counts).predict(9 * X).min() > 0


def test_an_ensemble_that_the_scoring_refuses_gets_the_cause_and_the_cure():
    members = {
        "mean": DummyRegressor(),
        "low": DummyRegressor(strategy="constant", constant=-9),
    }
    options = {"cv": 2, "scoring": "neg_mean_poisson_deviance"}
    with pytest.raises(ValueError, match=r"for 'low'\. .* use a BlendedRegressor"):
        findings(members, X, np.abs(Z), **options)
    assert BlendedRegressor(members, **options).fit(X, np.abs(Z)).predict(X).min() > 0


def test_a_score_above_one_lies_in_its_interval():
    model = en.VotingClassifier(PAIR, voting="soft").fit(X[:200], y[:200])
    found = findings(model, X[200:], y[200:], scoring="positive_likelihood_ratio")
    loss, ratio = (
        found["ensemble"]["loss"],
        class_likelihood_ratios(y[200:], model.predict(X[200:]))[0],
    )
    assert loss["low"] < loss["value"] == pytest.approx(1 - ratio)
    assert loss["value"] < min(loss["high"], 0)


@pytest.mark.filterwarnings("ignore:.*(XGBRF|booster=dart).*` is deprecated")
def test_unusual_xgboost_forests(tmp_path):
    xgb = pytest.importorskip("xgboost")
    three = y + (X[:, 0] > 1)
    for model, target, words in [
        (
            xgb.XGBRFClassifier(n_estimators=3, multi_strategy="multi_output_tree"),
            three,
            "multi_output_tree",
        ),
        (
            xgb.XGBRFRegressor(n_estimators=3, objective="binary:hinge"),
            y,
            "binary:hinge",
        ),
    ]:
        with pytest.raises(TypeError, match=f"cannot be read with .*{words}"):
            member_outputs(model.fit(X, target), X, target)
    dart = xgb.XGBRFRegressor(n_estimators=3, booster="dart", rate_drop=0.3).fit(X, y)
    try:
        trees = member_outputs(dart, X, y).y_pred
    except TypeError as error:
        assert "cannot be read with booster='dart'" in str(error)
    else:  # newer versions of XGBoost store it as a plain forest
        assert_allclose(trees.mean(axis=1), dart.predict(X), atol=1e-5)
    logistic = xgb.XGBRFRegressor(n_estimators=5, objective="binary:logistic").fit(X, y)
    trees = member_outputs(logistic, X, y).y_pred
    assert 0 < trees.min() < trees.max() < 1
    assert_allclose(trees.mean(axis=1), logistic.predict(X), atol=0.1)
    saved = xgb.XGBClassifier(n_estimators=1, num_parallel_tree=4, subsample=0.5).fit(
        X, y
    )
    saved.save_model(tmp_path / "forest.json")
    loaded = xgb.XGBClassifier()
    loaded.load_model(tmp_path / "forest.json")
    assert_array_equal(
        member_outputs(loaded, X).y_pred, member_outputs(saved, X).y_pred
    )


def test_out_of_bag_is_refused_where_the_draws_are_unknown():
    bagging = en.BaggingClassifier(GaussianNB(), 3, warm_start=True).fit(X, y)
    bagging.set_params(n_estimators=6).fit(X, y).set_params(warm_start=False)
    with pytest.raises(ValueError, match="warm_start"):
        member_outputs(bagging, X, y, oob=True)
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.FunctionSampler(
        func=lambda X, y: (X[::-1], y[::-1]), validate=False
    )
    inner = TransformedTargetRegressor(en.BaggingRegressor(Ridge(), 3))
    model = imblearn.pipeline.make_pipeline(sampler, inner).fit(X, Z)
    with pytest.raises(ValueError, match="FunctionSampler chooses the rows"):
        member_outputs(model, X, Z, oob=True)


@pytest.mark.parametrize("share", [0.02, 0.2, 0.6])
@pytest.mark.parametrize("kind", [en.RandomForestClassifier, en.RandomForestRegressor])
def test_out_of_bag_with_nan(kind, share):
    holed = np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)
    forest = kind(30, oob_score=True, random_state=0).fit(holed, y)
    ours = member_outputs(forest, holed, y, response="auto", oob=True).y_pred.mean(
        axis=1
    )
    theirs = getattr(forest, "oob_prediction_", None)
    assert_allclose(ours, forest.oob_decision_function_ if theirs is None else theirs)
    with pytest.raises(ValueError, match="not the samples"):
        member_outputs(forest, holed[::-1], y[::-1], oob=True)


def test_groups_reach_a_stack_inside_a_pipeline():
    groups, cv = np.arange(400) // 10, list(KFold(2).split(X))
    stack = en.StackingClassifier(PAIR, cv=GroupKFold(3))
    found = findings(make_pipeline(StandardScaler(), stack), X, y, cv=cv, groups=groups)
    wrong = []
    for train, test in cv:
        folds = list(GroupKFold(3).split(train, groups=groups[train]))
        model = make_pipeline(StandardScaler(), en.StackingClassifier(PAIR, cv=folds))
        wrong += list(model.fit(X[train], y[train]).predict(X[test]) != y[test])
    assert found["ensemble"]["loss"]["value"] == pytest.approx(np.mean(wrong))
    assert isinstance(stack.cv, GroupKFold)


def test_a_split_without_test_rows_is_left_out():
    splits = list(KFold(3).split(X))
    more = [*splits, (np.arange(400), [])]
    assert findings(PAIR, X, y, cv=more) == findings(PAIR, X, y, cv=splits)
    compared = compare_models(dict(PAIR), X, y, cv=more)
    assert len(compared.scores["bayes"]["accuracy"]) == 3


@pytest.mark.parametrize("method", ["fit", "fit_transform"])
def test_weights_and_groups_by_position(method):
    step, weight = MemberTransformer(PAIR, response="predict_proba"), 1 + 5 * y
    expected = step.fit(X, y, sample_weight=weight).transform(X)
    getattr(step, method)(X, y, weight, np.arange(400) // 10)
    assert_allclose(step.transform(X), expected)
