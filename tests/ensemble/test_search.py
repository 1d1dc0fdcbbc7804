import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import (
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import (
    accuracy_score,
    f1_score,
    get_scorer,
    log_loss,
    make_scorer,
    max_error,
    r2_score,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RandomizedSearchCV,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import (
    BlendedSearchCV,
    DiversityReport,
    ECOCClassifier,
    ProbabilityBlender,
    diversity_report,
    make_diversity_scorer,
    member_outputs,
)
from skdiversity.model_selection import refit_most_diverse

X, CODES = make_classification(240, 8, n_informative=5, random_state=0)
LABELS = np.array(["no", "yes"])[CODES]
Z, NUMBERS = make_friedman1(240, 6, noise=0.2, random_state=0)
TREE = DecisionTreeClassifier(min_samples_leaf=5, max_features=3, random_state=0)
REGRESSOR = DecisionTreeRegressor(min_samples_leaf=5, max_features=3, random_state=0)
GRID = {"max_depth": [3, 6], "random_state": [0, 1]}


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(map(str, ours.cv_results_[key])) == list(map(str, expected))
        elif not key.endswith("_time"):
            assert_allclose(ours.cv_results_[key], expected, rtol=1e-12, err_msg=key)
    for name in "best_index_", "best_score_", "n_splits_", "multimetric_":
        assert getattr(ours, name, None) == getattr(theirs, name, None)


def refit_by_hand(search, X, y):
    settings = np.array(search.cv_results_["params"])
    return [
        clone(search.estimator).set_params(**params).fit(X, y) for params in settings
    ]


@parametrize_with_checks(
    [
        BlendedSearchCV(
            DecisionTreeClassifier(random_state=0), {"max_depth": [2, 5]}, cv=2
        ),
        BlendedSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.filterwarnings("ignore::UserWarning")  # of fits that fail on purpose
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "neg_log_loss"},
        {"scoring": "roc_auc", "return_train_score": True},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"},
        {
            "scoring": {"a": "accuracy", "f": make_scorer(f1_score, pos_label="no")},
            "refit": "f",
        },
        {"scoring": ["accuracy", "f1_macro"], "refit": False},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": 1}, "refit": "a"},
        {"refit": lambda results: 2, "cv": ShuffleSplit(2, random_state=0)},
    ],
)
def test_the_results_are_those_of_a_grid_search(options):
    grids = [
        {"max_depth": [2, None]},
        {"criterion": ["entropy"], "class_weight": [{"no": 2}]},
    ]
    options = {"cv": 3} | options
    ours = BlendedSearchCV(TREE, grids, **options).fit(X, LABELS)
    theirs = GridSearchCV(TREE, grids, **options).fit(X, LABELS)
    assert_same_results(ours, theirs)
    assert hasattr(ours, "predict") == hasattr(theirs, "predict")
    if ours.refit:
        assert ours.best_params_ == theirs.best_params_
        assert_array_equal(
            ours.best_estimator_.predict_proba(X), theirs.predict_proba(X)
        )
        assert np.isfinite([ours.blend_score_, ours.score(X, LABELS)]).all()


@pytest.mark.parametrize("argument", ["param_grid", "param_distributions"])
def test_the_results_are_those_of_a_randomized_search(argument):
    model = make_pipeline(StandardScaler(), Ridge())
    space, options = (
        {"ridge__alpha": stats.loguniform(1, 1e3)},
        {"cv": 2, "random_state": 3, "scoring": "r2"},
    )
    ours = BlendedSearchCV(model, **{argument: space}, **options).fit(Z, NUMBERS)
    assert_same_results(
        ours, RandomizedSearchCV(model, space, **options).fit(Z, NUMBERS)
    )


def test_the_blend_is_one_made_by_hand():
    options = {"scoring": "neg_log_loss", "max_members": 2}
    search = BlendedSearchCV(TREE, GRID, cv=3, **options).fit(X, LABELS)
    models = refit_by_hand(search, X, LABELS)
    table = np.stack(
        [cross_val_predict(m, X, LABELS, cv=3, method="predict_proba") for m in models],
        1,
    )
    assert_allclose(np.stack([*search.oof_predictions_.values()], 1), table)
    blend = ProbabilityBlender(**options).fit(table, LABELS)
    assert_allclose(search.weights_, blend.weights_)
    assert (
        search.support_.tolist() == blend.support_.tolist()
        and blend.support_.sum() == 2
    )
    proba = blend.predict_proba(np.stack([m.predict_proba(X) for m in models], 1))
    assert_allclose(pickle.loads(pickle.dumps(search)).predict_proba(X), proba)
    assert_allclose(search.score(X, LABELS), -log_loss(LABELS, proba))
    scores = cross_val_score(
        blend, table, LABELS, cv=StratifiedKFold(3), scoring="neg_log_loss"
    )
    assert_allclose(search.blend_score_, scores.mean())


def test_in_time_the_blend_is_scored_on_later_rows_only():
    cv = TimeSeriesSplit(3)
    search = BlendedSearchCV(REGRESSOR, GRID, cv=cv).fit(Z, NUMBERS)
    assert_array_equal(search.oof_rows_, np.arange(60, 240))
    table = pd.DataFrame(search.oof_predictions_)
    # The first fold is only learned from, and the blend is near its members.
    later = [
        [r2_score(NUMBERS[60:][rows], table[name][rows]) for name in table]
        for _, rows in TimeSeriesSplit(2).split(table)
    ]
    members = np.mean(later, axis=0)
    assert members.min() < search.blend_score_ < members.max() + 0.1


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedKFold(n_splits=3, n_repeats=4, random_state=0),
        ShuffleSplit(1, test_size=0.5, random_state=0),
        LeaveOneOut(),
    ],
)
def test_any_splitter_scores_the_blend_near_its_members(cv):
    search = BlendedSearchCV(
        Ridge(), {"alpha": [0.1, 0.2]}, cv=cv, scoring="neg_mean_absolute_error"
    )
    search.fit(Z[:60], NUMBERS[:60])
    assert len(search.oof_rows_) == sum(len(test) for _, test in cv.split(Z[:60]))
    assert_allclose(search.blend_score_, search.best_score_, rtol=0.15)


class Spy(RegressorMixin, BaseEstimator):
    """Predicts one column, and notes what each fit is given."""

    fits = []  # noqa: RUF012

    def __init__(self, column=0, factor=1.0):
        self.column, self.factor = column, factor

    def fit(self, X, y, sample_weight=None, tag=None, ids=None):
        self.fits.append((self.column, y, sample_weight, tag, ids))
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return self.factor * X[:, self.column]


@pytest.fixture
def answers():
    Spy.fits.clear()
    rng = np.random.default_rng(0)
    y = rng.normal(size=120)
    return y[:, None] + rng.normal(size=(120, 5)) * [0.3, 0.3, 3, 3, 3], y


def test_each_candidate_is_fitted_once_a_fold_with_its_parameters(answers):
    table, y = answers
    model, grid = Pipeline([("spy", Spy())]), {"spy__column": range(5)}
    search = BlendedSearchCV(model, grid, cv=3, max_members=2)
    search.fit(table, y, sample_weight=y**2, spy__tag="all", spy__ids=list(y))
    assert [fit[0] for fit in Spy.fits] == [*np.repeat(range(5), 3), 0, 1]
    for _, seen, weight, tag, ids in Spy.fits:
        assert tag == "all"
        assert_array_equal([ids, weight], [seen, seen**2])


@pytest.mark.parametrize("scoring", [None, "r2", make_scorer(r2_score)])
def test_weights_and_groups_reach_the_folds_the_scores_and_the_blend(answers, scoring):
    (table, y), groups = answers, np.arange(120) % 12
    weight = np.arange(120) % 5.0
    search = BlendedSearchCV(Spy(), {"column": range(5)}, cv=3, scoring=scoring)
    search.fit(table, y, groups=groups, sample_weight=weight)
    tests = [test for _, test in GroupKFold(3).split(y, groups=groups)]
    scores = [r2_score(y[t], table[t, 0], sample_weight=weight[t]) for t in tests]
    assert_allclose(search.cv_results_["mean_test_score"][0], np.mean(scores))
    expected = r2_score(y, search.predict(table), sample_weight=weight)
    assert_allclose(search.score(table, y, sample_weight=weight), expected)
    before = search.predict(table)
    search.fit(table, np.where(weight, y, 99), groups=groups, sample_weight=weight)
    assert_allclose(search.predict(table), before)


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(max_error, greater_is_better=False),
        "neg_max_error",
        lambda m, X, y: m.score(X, y),
    ],
)
def test_a_scorer_that_takes_no_weights_is_warned_of(answers, scoring):
    search = BlendedSearchCV(Spy(), {"column": [0, 1]}, cv=2, scoring=scoring)
    with pytest.warns(UserWarning, match="does not take sample_weight"):
        search.fit(*answers, sample_weight=np.arange(120) + 1)
    assert search.blend_score_ > search.cv_results_["mean_test_score"].min()


def test_metadata_routing():
    weight = np.arange(240) % 3 + 1.0
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True),
            Ridge().set_fit_request(sample_weight=True),
        )
        scoring = get_scorer("r2").set_score_request(sample_weight=False)
        ours, theirs = (
            kind(model, {"ridge__alpha": [1, 300]}, cv=2, scoring=scoring).fit(
                Z, NUMBERS, sample_weight=weight
            )
            for kind in (BlendedSearchCV, GridSearchCV)
        )
    assert_same_results(ours, theirs)


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_candidate_that_fails_stays_out(error_score):
    searches = []
    for kind in BlendedSearchCV, GridSearchCV:
        search = kind(TREE, {"max_depth": [2, -1, 5]}, cv=2, error_score=error_score)
        with pytest.warns(FitFailedWarning, match="2 fits failed out of a total of 6"):
            searches.append(search.fit(X, LABELS))
    assert_same_results(*searches)
    ours = searches[0]
    assert list(ours.oof_predictions_) == ["candidate_0", "candidate_2"]
    without = BlendedSearchCV(TREE, {"max_depth": [2, 5]}, cv=2).fit(X, LABELS)
    assert_allclose(ours.weights_, np.insert(without.weights_, 1, 0))
    assert_allclose(ours.predict_proba(X), without.predict_proba(X))
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        ours.set_params(error_score="raise").fit(X, LABELS)
    with pytest.raises(ValueError, match="All the 2 fits failed"):
        ours.set_params(error_score=0, param_grid={"max_depth": [-1]}).fit(X, LABELS)
    assert_allclose(ours.predict_proba(X), without.predict_proba(X))


@pytest.mark.filterwarnings("ignore:(Scoring failed|One or more|2 of 8 fits gave no)")
@pytest.mark.parametrize("factor", [np.nan, 1e3, 1e15])
def test_a_candidate_that_diverges_does_no_harm(answers, factor):
    table, y = answers
    grid = [{"column": [0, 1, 2]}, {"column": [3], "factor": [factor]}]
    search = BlendedSearchCV(Spy(), grid, cv=2).fit(table, y)
    assert search.score(table, y) > r2_score(y, table[:, :2].mean(axis=1)) - 0.01
    assert search.blend_score_ > search.best_score_


def test_unlike_models_are_blended_by_their_best_responses():
    model = Pipeline([("model", None)])
    grid = {"model": [TREE, RidgeClassifier(), SVC()]}
    search = BlendedSearchCV(model, grid, cv=3, scoring="roc_auc").fit(
        X[::2], LABELS[::2]
    )
    assert_allclose(
        search.oof_predictions_["candidate_2"],
        cross_val_predict(SVC(), X[::2], LABELS[::2], cv=3, method="decision_function"),
    )
    assert search.score(X[1::2], LABELS[1::2]) > 0.85
    assert_array_equal(search.predict(X) == "yes", search.predict_proba(X)[:, 1] > 0.5)


def test_a_precomputed_kernel_frames_lists_and_sparse():
    grid, options = {"C": [0.01, 1]}, {"cv": 2}
    expected = BlendedSearchCV(SVC(kernel="linear"), grid, **options).fit(X, CODES)
    frame = pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(240)[::-1])
    for kernel, data, y in [
        ("precomputed", X @ X.T, CODES),
        ("linear", frame, pd.Series(LABELS, frame.index)),
        ("linear", X.tolist(), (CODES == 1).tolist()),
        ("linear", sparse.coo_matrix(X), LABELS),
    ]:
        search = BlendedSearchCV(SVC(kernel=kernel), grid, **options).fit(data, y)
        assert_allclose(
            search.decision_function(data), expected.decision_function(X), atol=0.02
        )


class OnlyLabels(ClassifierMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, self.column]


def test_bare_labels_are_blended_by_a_panel():
    table = CODES[:, None] ^ (np.random.default_rng(0).random((240, 3)) < 0.15)
    search = BlendedSearchCV(OnlyLabels(), {"column": range(3)}, cv=2).fit(table, CODES)
    assert_array_equal(search.predict(table), table.sum(axis=1) > 1)
    assert_allclose(search.weights_, 1 / 3)


def test_a_class_that_a_fold_lacks():
    y = np.r_[2, CODES[1:]]
    search = BlendedSearchCV(TREE, GRID, cv=KFold(3)).fit(X, y)
    assert search.predict_proba(X).shape == (240, 3)
    assert not search.oof_predictions_["candidate_0"][:80, 2].any()
    assert search.blend_score_ > 0.6


def test_the_report_reads_the_blend_and_its_table():
    search = BlendedSearchCV(TREE, GRID, cv=2, scoring="neg_log_loss").fit(
        X[::2], LABELS[::2]
    )
    outputs = member_outputs(search, X[1::2], LABELS[1::2])
    assert outputs.names == [f"candidate_{i}" for i in np.flatnonzero(search.support_)]
    assert_array_equal(outputs.combine(), search.predict(X[1::2]))
    quick = {"remedies": False, "method": "plugin", "n_permutations": 19}
    findings = diversity_report(search, X[1::2], LABELS[1::2], **quick).to_dict()
    assert_allclose(
        findings["ensemble"]["loss"]["value"],
        np.mean(search.predict(X[1::2]) != LABELS[1::2]),
    )
    report = DiversityReport.from_predictions(
        LABELS[::2], search.oof_predictions_, **quick
    )
    assert report.to_dict()["n_members"] == 4


@pytest.mark.parametrize(
    "refit", ["accuracy", refit_most_diverse("accuracy", "disagreement")]
)
def test_diversity_scorers(refit):
    forest, grid = RandomForestClassifier(3, random_state=0), {"max_features": [1, 8]}
    scoring = make_diversity_scorer("disagreement", scoring="accuracy")
    ours, theirs = (
        kind(forest, grid, cv=2, scoring=scoring, refit=refit).fit(X, LABELS)
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    assert ours.score(X, LABELS) == accuracy_score(LABELS, ours.predict(X))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (PoissonRegressor(), None),
        (Ridge(), lambda m, X, y: -np.average(abs(m.predict(X) - y), weights=X[:, 0])),
    ],
)
def test_a_score_that_needs_more_than_predictions(model, scoring):
    search = BlendedSearchCV(model, {"alpha": [0.1, 1]}, cv=2, scoring=scoring)
    with pytest.warns(UserWarning, match="best candidate predicts alone"):
        search.fit(Z, NUMBERS)
    plain = GridSearchCV(model, {"alpha": [0.1, 1]}, cv=2, scoring=scoring)
    assert search.score(Z, NUMBERS) == plain.fit(Z, NUMBERS).score(Z, NUMBERS)


def test_without_refit_only_the_tables_are_kept(capsys):
    search = BlendedSearchCV(TREE, GRID, cv=2, verbose=1)
    with pytest.raises(NotFittedError):
        search.predict(X)
    search.fit(X, LABELS).set_params(refit=False).fit(X, LABELS)
    assert "8/8" in capsys.readouterr().err
    assert len(search.oof_predictions_) == 4 and search.best_params_
    assert not any(
        hasattr(search, n) for n in ("predict", "best_estimator_", "weights_")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": None}, "either param_grid or"),
        ({"param_distributions": GRID}, "either param_grid or"),
        ({"param_grid": "column"}, "dict or a list of dicts"),
        ({"param_grid": [{"column": [0]}, {"row": [1]}]}, "Invalid parameter 'row'"),
        ({"param_grid": dict.fromkeys("abcdefghijk", range(100))}, "n_iter"),
        (
            {"param_grid": {"column": range(900)}, "cv": [([0], range(1, 120))] * 1000},
            "fewer",
        ),
        ({"n_iter": 0}, "n_iter must be"),
        ({"max_members": 0}, "max_members must be"),
        ({"error_score": "skip"}, "error_score must be"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must name"),
        ({"scoring": "accuracy"}, "cannot score the predictions of a regressor"),
        ({"scoring": []}, "scoring must be"),
        ({"cv": "oob"}, "cv must be"),
        ({"estimator": KMeans()}, "classifier or a regressor"),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(answers, options, message):
    search = BlendedSearchCV(
        **{"estimator": Spy(), "param_grid": {"column": [0]}} | options
    )
    with pytest.raises(ValueError, match=message):
        search.fit(*answers)
    assert not Spy.fits and not hasattr(search, "cv_results_")


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 4), min_size=1, max_size=4, unique=True), st.integers(1, 3)
)
def test_the_order_of_the_candidates_does_not_matter(columns, most):
    table = NUMBERS[:, None] + np.random.default_rng(0).normal(size=(240, 5))
    a, b = (
        BlendedSearchCV(Spy(), {"column": order}, cv=2, max_members=most).fit(
            table, NUMBERS
        )
        for order in (columns, columns[::-1])
    )
    assert 1 <= a.support_.sum() <= most and not a.weights_[~a.support_].any()
    assert_allclose(a.weights_, b.weights_[::-1], atol=1e-8)
    assert_allclose(a.blend_score_, b.blend_score_)


def test_on_dask():
    distributed = pytest.importorskip("distributed")
    search = BlendedSearchCV(TREE, GRID, cv=2)
    alone = clone(search).fit(X, LABELS)
    address = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    address["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, **address
        ) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        search.set_params(n_jobs=-1, verbose=1).fit(X, LABELS)
    assert stream.data
    assert_same_results(search, alone)
    assert_allclose(search.predict_proba(X), alone.predict_proba(X))


def test_a_search_can_learn_the_bits_of_a_code():
    features, labels = load_iris(return_X_y=True)
    search = BlendedSearchCV(
        DecisionTreeClassifier(random_state=0), {"max_depth": [2, 4]}
    )
    model = ECOCClassifier(search, random_state=0).fit(features[::2], labels[::2])
    assert model.score(features[1::2], labels[1::2]) > 0.9
