import numpy as np
import pytest
from helpers import read_model
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    RidgeClassifier,
)
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skdiversity import ProbabilityBlender, RegressionBlender, diversity_report
from skdiversity.inspection._report.findings.new_members import members_to_blend

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6))
NUMBERS = X.sum(axis=1) + 0.5 * rng.normal(size=300)
LABELS = np.where(NUMBERS > 0, "yes", "no")
SPLITS = list(KFold(3).split(X))
TREES = {
    f"depth{d}": DecisionTreeClassifier(max_depth=d, random_state=0) for d in (2, 4)
}
PAIRS = list(TREES.items())


def measure(model, candidates, y, scoring, cv=SPLITS, **data):
    """The findings, and the remedies that add a candidate, by its name."""
    options = {"scoring": scoring, "cv": cv, "candidates": candidates, **data}
    found = diversity_report(model, X, y, n_permutations=19, **options).to_dict()
    return found, {r["added"]: r for r in found["remedies"] if r["added"]}


def by_hand(blender, models, y, method):
    """The report draws other folds for the blend, so its figures are only near."""
    options = {"cv": SPLITS, "method": method}
    table = np.stack([cross_val_predict(m, X, y, **options) for m in models], axis=1)
    return y, cross_val_predict(blender, table, y, cv=5, method=method)


def test_the_losses_are_those_of_blends_fitted_by_hand():
    candidates = {"line": LogisticRegression(), "guess": DummyClassifier()}
    found, added = measure(TREES, candidates, LABELS, "neg_log_loss")
    without, with_it = (
        log_loss(*by_hand(ProbabilityBlender(), ms, LABELS, "predict_proba"))
        for ms in ([*TREES.values()], [*TREES.values(), candidates["line"]])
    )
    assert list(added) == ["line", "guess"] and not found["failed_candidates"]
    assert added["line"]["recommended"]
    assert_allclose(added["line"]["loss"]["value"], with_it, rtol=0.05)
    assert_allclose(added["line"]["gain"]["value"], without - with_it, rtol=0.1)


def test_a_forest_is_one_member():
    forest, line = RandomForestRegressor(5, random_state=0), LinearRegression()
    _, added = measure(forest, {"line": line}, NUMBERS, None)
    blended = by_hand(RegressionBlender(), [forest, line], NUMBERS, "predict")
    assert added["line"]["members"] == ["model", "line"]
    expected = mean_squared_error(*blended)
    assert_allclose(added["line"]["loss"]["value"], expected, rtol=0.05)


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
    found, added = measure(TREES, candidates, LABELS, "roc_auc")
    assert {name: r["recommended"] for name, r in added.items()} == {
        "noise": False,
        "depth4": False,
    }
    assert added["depth4"]["gain"]["value"] == 0
    failed = found["failed_candidates"]
    assert "'tol' parameter" in failed["broken"] and "regressor" in failed["other task"]


def test_a_candidate_whose_predictions_the_scoring_refuses_is_skipped():
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0]))
    members = [PoissonRegressor(), PoissonRegressor(alpha=10)]
    candidates = {"line": LinearRegression(), "mild": PoissonRegressor(alpha=0.01)}
    found, added = measure(members, candidates, counts, "neg_mean_poisson_deviance")
    assert list(added) == ["mild"]
    assert "refused" in found["failed_candidates"]["line"]


def test_nothing_is_advised_that_loses_to_the_present_ensemble():
    trees = [(f"d{d}", DecisionTreeRegressor(max_depth=d)) for d in (1, 2)]
    stack = StackingRegressor(trees, LinearRegression(), passthrough=True)
    found, added = measure(stack, {"knn": KNeighborsRegressor()}, NUMBERS, "r2")
    assert added["knn"]["gain"]["low"] > 0 and found["code"] is None


def test_margins_weights_groups_and_repeats():
    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    weight, ridge = np.arange(300) % 3.0, {"ridge": RidgeClassifier()}
    found, added = measure(TREES, ridge, LABELS, None, splits, sample_weight=weight)
    assert added["ridge"]["recommended"]
    assert added["ridge"]["loss"]["value"] < 0.15 < found["ensemble"]["loss"]["value"]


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
            [DummyClassifier(), PAIRS[0][1]],
            ["dummyclassifier", "decisiontreeclassifier", "logisticregression"],
        ),
        (RandomForestClassifier(3, random_state=0), ["model", "depth2"]),
    ],
)
def test_the_code_builds_the_blend(model, names):
    data = {"sample_weight": np.ones(300), "groups": np.arange(300)}
    candidates = {"depth2": LogisticRegression()}
    found, _ = measure(model, candidates, LABELS, "f1_macro", **data)
    scope = {"model": model, "X": X, "y": LABELS, "cv": SPLITS, **data}
    exec(found["code"], scope := scope | {"candidates": candidates})
    better = scope["better"]
    assert (better.member_names_, better.scoring) == (names, "f1_macro")
    assert better.weights_.argmax() == len(names) - 1


def test_the_code_for_auto_builds_the_candidate_that_was_measured():
    forest = RandomForestRegressor(3, random_state=0)
    found, added = measure(forest, "auto", NUMBERS, "r2", 2, random_state=7)
    exec(found["code"], scope := {"model": forest, "X": X, "y": NUMBERS})
    (name,) = (name for name, remedy in added.items() if remedy["recommended"])
    assert scope["better"].member_names_ == ["model", name]
    assert not found["failed_candidates"] and "random_state=7" in found["code"]
    measured = added[name]["loss"]
    assert measured["low"] < 1 - scope["better"].blend_score_ < measured["high"]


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
        diversity_report(TREES, X, LABELS, candidates=candidates, cv=cv)
