import numpy as np
import pytest
from helpers import cross_fit_of, read_model
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import ProbabilityBlender, RegressionBlender
from skdiversity._losses.loss import Loss
from skdiversity._losses.scoring import Scoring
from skdiversity.inspection._report.findings.candidates import (
    check_candidates,
    fit_candidates,
)
from skdiversity.inspection._report.findings.member_losses import MemberLosses
from skdiversity.inspection._report.findings.new_members import (
    members_to_blend,
    try_new_members,
)
from skdiversity.inspection._report.findings.remedy_folds import BlendForm, RemedyFolds
from skdiversity.inspection._report.findings.types import Candidates, Options
from skdiversity.inspection._report.render.code import new_member_code
from skdiversity.members._subsets import of_model

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6))
NUMBERS = X.sum(axis=1) + 0.5 * rng.normal(size=300)
LABELS = np.where(NUMBERS > 0, "yes", "no")
SPLITS = list(KFold(3).split(X))
TREES = {
    f"depth{d}": DecisionTreeClassifier(max_depth=d, random_state=0) for d in (2, 4)
}
PAIRS = list(TREES.items())


def measure(model, candidates, y, scoring, splits=SPLITS, today=None, **data):
    responses = "predict_proba", "decision_function"
    outputs = read_model(model, X, y, responses=responses, cv=splits, **data)
    table, cross = outputs.table, cross_fit_of(model, X, y, splits, seed=0, **data)
    tried = fit_candidates(candidates, cross, outputs.kind)
    scoring = Scoring.of(scoring, outputs.classes)
    loss = Loss.of(scoring, outputs.target, table.weight, table.groups)
    losses = MemberLosses(outputs, loss, np.zeros(table.y_pred.shape))
    losses.today = today or of_model(outputs)
    form = BlendForm(table.groups, False, False, False)
    folds = RemedyFolds(losses, SPLITS, np.random.RandomState(0), form)
    members = members_to_blend(outputs, model)
    return try_new_members(members, tried.tables, folds), tried.failed


def test_the_losses_are_those_of_blends_fitted_by_hand():
    candidates = {"line": LogisticRegression(), "guess": DummyClassifier()}
    result, failed = measure(TREES, candidates, LABELS, "neg_log_loss")
    options = {"cv": SPLITS, "method": "predict_proba"}

    def by_hand(*models):
        table = np.stack(
            [cross_val_predict(m, X, LABELS, **options) for m in models], 1
        )
        return log_loss(
            LABELS, cross_val_predict(ProbabilityBlender(), table, LABELS, **options)
        )

    without, with_it = (
        by_hand(*TREES.values()),
        by_hand(*TREES.values(), candidates["line"]),
    )
    assert (result.advised.name, failed) == ("line", {})
    assert [member.name for member in result.tried] == ["line", "guess"]
    assert_allclose(
        [result.baseline.value, result.advised.loss.value], [without, with_it]
    )
    assert_allclose(result.advised.gain.value, without - with_it)


def test_a_forest_is_one_member():
    forest, line = RandomForestRegressor(5, random_state=0), LinearRegression()
    result, _ = measure(forest, {"line": line}, NUMBERS, None)
    table = np.c_[
        tuple(cross_val_predict(m, X, NUMBERS, cv=SPLITS) for m in (forest, line))
    ]
    blended = cross_val_predict(RegressionBlender(), table, NUMBERS, cv=SPLITS)
    expected = mean_squared_error(NUMBERS, blended)
    assert_allclose(result.advised.loss.value, expected)
    assert_allclose(
        result.advised.gain_over_today.value,
        mean_squared_error(NUMBERS, table[:, 0]) - expected,
    )


def test_a_hard_vote_in_a_pipeline_gives_only_its_labels():
    model = make_pipeline(StandardScaler(), VotingClassifier(PAIRS))
    outputs = read_model(model, X, LABELS, responses=["predict_proba"], cv=SPLITS)
    table = members_to_blend(outputs, model)
    assert not table.scores
    assert (table.y_pred[:, 0] == cross_val_predict(model, X, LABELS, cv=SPLITS)).all()


def test_noise_copies_and_failures_are_not_advised():
    candidates = {
        "noise": DummyClassifier(strategy="stratified"),
        "depth4": TREES["depth4"],
        "broken": LogisticRegression(tol=-1),
        "other task": DummyRegressor(),
    }
    result, failed = measure(TREES, candidates, LABELS, "roc_auc")
    assert result.advised is None
    assert {m.name: m.copy_of for m in result.tried} == {
        "noise": None,
        "depth4": "depth4",
    }
    assert "'tol' parameter" in failed["broken"] and "regressor" in failed["other task"]


def test_nothing_is_advised_that_loses_to_the_present_ensemble():
    trees = [DecisionTreeRegressor(max_depth=d, random_state=0) for d in (1, 2)]
    candidates = {"line": LinearRegression()}
    result, _ = measure(trees, candidates, NUMBERS, "r2", today={"predict": NUMBERS})
    assert result.tried[0].gain.exceeds_zero() and result.advised is None


def test_margins_weights_groups_and_repeats():
    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    weight = np.arange(300) % 3.0
    result, failed = measure(
        TREES, {"ridge": RidgeClassifier()}, LABELS, None, splits, sample_weight=weight
    )
    assert (result.advised.name, failed) == ("ridge", {})
    assert result.advised.loss.value < 0.15 < result.baseline.value
    assert_allclose(result.baseline.units.count, weight.sum() ** 2 / (weight @ weight))


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (TREES, ["depth2", "depth4", "new_depth2"]),
        (PAIRS, ["depth2", "depth4", "new_depth2"]),
        (
            VotingClassifier([*PAIRS, ("gone", "drop")]),
            ["depth2", "depth4", "new_depth2"],
        ),
        (StackingClassifier(PAIRS), ["depth2", "depth4", "new_depth2"]),
        (
            [GaussianNB(), PAIRS[0][1]],
            ["gaussiannb", "decisiontreeclassifier", "logisticregression"],
        ),
        (RandomForestClassifier(3, random_state=0), ["model", "depth2"]),
    ],
)
def test_the_code_builds_the_blend(model, names):
    candidates = Candidates({}, {}, None, {})
    passed = "sample_weight", "groups"
    options = Options(
        None, True, "raise", passed, {}, model, KFold(3), candidates=candidates
    )
    code = new_member_code("depth2", options, False, "f1_macro")
    scope = {
        "model": model,
        "X": X,
        "y": LABELS,
        "cv": SPLITS,
        "groups": np.arange(300),
    }
    scope |= {
        "candidates": {"depth2": LogisticRegression()},
        "sample_weight": np.ones(300),
    }
    exec(code, scope)
    better = scope["better"]
    assert (better.member_names_, better.scoring) == (names, "f1_macro")
    assert better.weights_.argmax() == len(names) - 1 or "gaussiannb" in names


def test_the_code_for_auto_builds_the_candidate_that_was_measured():
    forest = RandomForestRegressor(3, random_state=0)
    options = Options(
        None, True, "raise", (), {}, forest, 3, candidates=Candidates({}, {}, 7, {})
    )
    code = new_member_code("kernel", options, True, "r2")
    scope = {"model": forest, "X": X[:90], "y": NUMBERS[:90]}
    exec(code, scope)
    splits = list(KFold(2).split(X[:90]))
    cross = cross_fit_of(forest, X[:90], NUMBERS[:90], splits, seed=7)
    tried = fit_candidates("auto", cross, "regressor")
    tables, failed = tried.tables, tried.failed
    kernel = scope["better"].estimators["kernel"]
    assert not failed
    assert_allclose(
        tables["kernel"].y_pred[:, 0],
        cross_val_predict(kernel, X[:90], NUMBERS[:90], cv=splits),
    )


@pytest.mark.parametrize(
    ("candidates", "cv", "message"),
    [
        ("all", 5, "candidates must be"),
        ([GaussianNB()], 5, "candidates must be"),
        ({}, 5, "candidates must be"),
        ({"nb": GaussianNB}, 5, "estimator instance"),
        ("auto", None, "cv=5"),
        ("auto", "oob", "cv=5"),
    ],
)
def test_wrong_arguments(candidates, cv, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check_candidates(candidates, cv)
