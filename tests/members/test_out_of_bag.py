import numpy as np
import pandas as pd
import pytest
from helpers import read_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble as en
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from skdiversity import MemberTransformer, diversity_report, member_outputs
from skdiversity.members._libraries.training_samples import was_trained_on
from skdiversity.members._subsets import of_model
from skdiversity.metrics import diversity_score

X, Y = make_classification(400, 6, n_informative=4, flip_y=0.1, random_state=0)
(X, X_NEW), (Y, Y_NEW) = np.split(X, 2), np.split(np.array(["no", "yes"])[Y], 2)
Z = np.exp(X[:, 0] / 4) + X[:, 1] ** 2
FEW = {"n_estimators": 5, "random_state": 0}
FOREST = en.RandomForestClassifier(**FEW)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.filterwarnings("ignore:invalid value encountered:RuntimeWarning:sklearn")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        en.RandomForestClassifier(class_weight="balanced", max_samples=90, **FEW),
        en.ExtraTreesClassifier(bootstrap=True, max_depth=2, **FEW),
        en.BaggingClassifier(max_features=3, **FEW),
        en.BaggingClassifier(RidgeClassifier(), **FEW),
        en.RandomForestRegressor(**FEW),
        en.RandomForestRegressor(criterion="absolute_error", max_depth=3, **FEW),
        en.RandomForestRegressor(monotonic_cst=[-1] * 6, **FEW),
        en.BaggingRegressor(Ridge(), **FEW),
    ],
)
def test_it_predicts_what_scikit_learn_does_out_of_bag(model, weighted):
    y, weight = (
        Y if is_classifier(model) else Z,
        np.arange(200) % 3 if weighted else None,
    )
    model = clone(model).set_params(oob_score=True).fit(X, y, sample_weight=weight)
    outputs = read_model(model, X, y, cv="oob", responses=["predict_proba"])
    in_bag = np.array(
        [np.isin(range(200), rows) for rows in model.estimators_samples_]
    ).T
    rows = np.flatnonzero(~in_bag.all(axis=1))
    assert_array_equal(outputs.table.rows, rows)
    assert outputs.table.n_left_out == 200 - len(rows)
    assert outputs.origin == "exchangeable"
    if is_classifier(model):
        expected = model.oob_decision_function_[rows]
        assert_allclose(of_model(outputs)["predict_proba"], expected)
    else:
        assert_allclose(of_model(outputs)["predict"], model.oob_prediction_[rows])
    public = member_outputs(model, X, y, oob=True)
    assert_array_equal(public.y_pred.mask, in_bag)
    assert_array_equal(public.y_pred.data, member_outputs(model, X).y_pred)
    assert_array_equal(np.ma.getmaskarray(public.combine()), in_bag.all(axis=1))


@pytest.mark.parametrize("classify", [True, False])
def test_the_correlation_is_that_of_a_large_test_set(classify):
    if classify:
        X, y = make_classification(12_000, 8, n_informative=5, random_state=0)
        model, measure = en.RandomForestClassifier(30, random_state=0), "correlation"
    else:
        X, y = make_friedman1(12_000, 5, noise=1, random_state=0)
        model = en.RandomForestRegressor(30, max_features=2, random_state=0)
        measure = "residual_correlation"
    model.fit(X[:2000], y[:2000])
    inside = member_outputs(model, X[:2000], y[:2000], oob=True)
    outside = member_outputs(model, X[2000:], y[2000:])
    found = [
        diversity_score(o.y_true, o.y_pred, measure=measure) for o in (inside, outside)
    ]
    assert found[1] > 0.1
    assert found[0] == pytest.approx(found[1], abs=0.03)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix])
def test_inside_pipelines_and_searches(container):
    forest = clone(FOREST).set_params(n_estimators=30, oob_score=True)
    model = GridSearchCV(make_pipeline(PCA(4, random_state=0), forest), {}, cv=2)
    model.fit(container(X), Y)
    outputs = member_outputs(model, container(X), Y, response="auto", oob=True)
    assert np.mean(outputs.combine() == Y) == model.best_estimator_[-1].oob_score_


def test_on_a_transformed_target():
    forest = en.RandomForestRegressor(30, oob_score=True, random_state=0)
    model = TransformedTargetRegressor(forest, func=np.log, inverse_func=np.exp)
    outputs = read_model(model.fit(X, Z), X, Z, cv="oob")
    expected = np.exp(model.regressor_.oob_prediction_)
    assert_allclose(of_model(outputs)["predict"], expected)


ENCODER = make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")
MEMBERS = [("nb", GaussianNB()), ("knn", KNeighborsClassifier())]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (en.ExtraTreesClassifier(**FEW), "bootstrap=True"),
        (en.AdaBoostClassifier(**FEW), "needs a forest or bagging"),
        (make_pipeline(ENCODER, FOREST), "fit_transform of TargetEncoder differs"),
        (
            make_pipeline(MemberTransformer(MEMBERS, response="auto"), FOREST),
            "fit_transform of MemberTransformer differs",
        ),
        (FixedThresholdClassifier(FOREST), "no out-of-bag prediction"),
    ],
)
def test_models_that_have_no_out_of_bag(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        member_outputs(clone(model).fit(X, Y), X, Y, oob=True)


def test_resampled_rows_have_no_out_of_bag():
    imblearn = pytest.importorskip("imblearn")
    balanced = {"sampling_strategy": "all", "replacement": True, "bootstrap": True}
    sampler = imblearn.under_sampling.RandomUnderSampler()
    for model in (
        imblearn.pipeline.make_pipeline(sampler, clone(FOREST)),
        imblearn.ensemble.BalancedRandomForestClassifier(**balanced, **FEW),
    ):
        with pytest.raises(ValueError, match="chooses the rows"):
            member_outputs(model.fit(X, Y), X, Y, oob=True)


@pytest.mark.skipif(
    "categorical_features" not in FOREST.get_params(), reason="new in scikit-learn 1.10"
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # in fit
@pytest.mark.parametrize("levels", [[30, 10, 20], ["c", "a", "b"]])
def test_a_forest_that_encodes_categories_itself(levels):
    frame = pd.DataFrame(X[:, :2], columns=["u", "v"])
    frame["kind"] = pd.Categorical(np.take(levels, (Y == "yes") + (X[:, 2] > 1) * 1))
    params = {"n_estimators": 30, "oob_score": True, "categorical_features": ["kind"]}
    model = clone(FOREST).set_params(**params).fit(frame, Y)
    outputs = read_model(model, frame, Y, cv="oob", responses=["predict_proba"])
    assert_allclose(of_model(outputs)["predict_proba"], model.oob_decision_function_)
    assert was_trained_on(model, frame, Y)


class Noisy(PCA):
    def fit_transform(self, X, y=None):
        return super().fit_transform(X) + np.random.default_rng(0).normal(size=X.shape)


@pytest.mark.parametrize(
    ("model", "X_given", "y_given"),
    [
        (FOREST, X_NEW, Y_NEW),
        (FOREST, X[::-1], Y[::-1]),
        (FOREST, X, Y[::-1]),
        (FOREST, X[:150], Y[:150]),
        (en.BaggingClassifier(**FEW), X_NEW, Y_NEW),
        (en.BaggingClassifier(GaussianNB(), **FEW), np.r_[X, X], np.r_[Y, Y]),
        (make_pipeline(Noisy(), FOREST), X, Y),
    ],
)
def test_samples_that_are_not_the_training_ones(model, X_given, y_given):
    with pytest.raises(ValueError, match="not the samples that"):
        member_outputs(clone(model).fit(X, Y), X_given, y_given, oob=True)


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        en.ExtraTreesClassifier(**FEW),
        en.AdaBoostClassifier(FOREST.estimator, **FEW).set_params(
            estimator__max_depth=6
        ),
        make_pipeline(PCA(), en.BaggingClassifier(**FEW)),
        en.VotingClassifier([*MEMBERS, ("forest", FOREST)]),
        TransformedTargetRegressor(en.RandomForestRegressor(**FEW)),
    ],
)
def test_a_model_tells_its_training_samples(model):
    y, y_new = (Y, Y_NEW) if is_classifier(model) else (Z, Z[::-1])
    model = clone(model).fit(X, y)
    assert was_trained_on(model, X, y, any_order=False)
    assert not was_trained_on(model, X_NEW, y_new)


def test_the_same_design_with_new_targets_is_no_training_set():
    model = en.RandomForestRegressor(**FEW).fit(X, Z)
    assert not was_trained_on(model, X, Z + X_NEW[:, 0])


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_the_report_never_scores_training_samples(task):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(600, 5)), rng.integers(2, size=600)
    forest = getattr(en, f"RandomForest{task}")(30, random_state=0)
    forest.fit(noise[:400], y[:400])

    def report(rows, model=forest, **options):
        found = diversity_report(model, noise[rows], y[rows], remedies=False, **options)
        return found.to_dict()

    for rows in np.arange(400), rng.permutation(400):
        found = report(rows)
        assert "out of bag" in found["notes"]
        assert found["ensemble"]["loss"]["value"] > 0.42 / (1 + (task == "Regressor"))
    assert "out of bag" not in report(np.arange(400, 600))["notes"]
    extra = getattr(en, f"ExtraTrees{task}")(10).fit(noise[:400], y[:400])
    for rows, model in (np.arange(500), forest), (rng.permutation(400), extra):
        with pytest.raises(ValueError, match="was trained on.*cv=5"):
            report(rows, model)
    selected = make_pipeline(SelectKBest(k=2), forest).fit(noise, y)
    with pytest.raises(ValueError, match="SelectKBest has learned from the y"):
        report(np.arange(600), selected, cv="oob")
