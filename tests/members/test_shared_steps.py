"""Pipelines that start alike fit and run those steps once, with the same results."""

import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier

from skdiversity import (
    BKSClassifier,
    BlendedClassifier,
    BlendedSearchCV,
    DiversityTransformer,
    EarlyExitClassifier,
    MemberTransformer,
    diversity_report,
)
from skdiversity.members._libraries.pipelines import settings_of

X, y = make_classification(600, 6, n_informative=4, class_sep=1.5, random_state=0)
X = X * 3 + 5
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(town=X[:, 0].round().astype(str))
WEIGHT = np.random.default_rng(0).exponential(size=600)
CALLS = Counter()


class Counting(TransformerMixin, BaseEstimator):
    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y=None):
        CALLS["fit", self.factor] += 1
        self.mean_ = X.mean(axis=0)
        return self

    def fit_transform(self, X, y=None):
        return (X - self.fit(X).mean_) * self.factor

    def transform(self, X):
        CALLS["transform", self.factor] += 1
        return (X - self.mean_) * self.factor


def calls_of(work):
    CALLS.clear()
    work()
    return dict(CALLS)


def members_after(*steps):
    models = {
        "linear": LogisticRegression(),
        "bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
    }
    return [(name, clone(make_pipeline(*steps, m))) for name, m in models.items()]


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda m: BlendedClassifier(m, strategy="average"), "predict_proba"),
        (BKSClassifier, "predict"),
        (lambda m: make_pipeline(MemberTransformer(m), GaussianNB()), "predict"),
        (DiversityTransformer, "transform"),
    ],
)
def test_six_fits_and_one_transform(make, method):
    model = make(members_after(Counting()))
    assert calls_of(lambda: model.fit(X, y))["fit", 1] == 6
    for each in model, pickle.loads(pickle.dumps(model)):
        assert calls_of(lambda m=each: getattr(m, method)(X)) == {("transform", 1): 1}


def test_the_report_and_early_exit_share_too():
    members = members_after(Counting())
    report = calls_of(lambda: diversity_report(members, X, y, cv=5, remedies=False))
    assert report == {("fit", 1): 5, ("transform", 1): 5}
    early = EarlyExitClassifier(
        BlendedClassifier(members, strategy="average"), tolerance=0.03
    )
    assert calls_of(lambda: early.fit(X, y))["fit", 1] == 6 + 5
    assert 1 < early.members_asked(X).mean() < 3
    assert calls_of(lambda: early.predict(X)) == {("transform", 1): 1}
    assert early.score(X, early.estimator_.predict(X)) > 0.96


def test_a_grid_fits_each_distinct_step_once_on_each_fold():
    model = make_pipeline(
        Counting(3), StandardScaler(), Counting(), LogisticRegression()
    )
    grid = {"counting-2__factor": [1, 2], "logisticregression__tol": [1e-4, 1e-3, 1e-2]}
    search = BlendedSearchCV(model, grid, refit=False)
    assert calls_of(lambda: search.fit(X, y)) == {
        (call, factor): 5 for call in ("fit", "transform") for factor in (1, 2, 3)
    }


def target_encoder():
    if isinstance(TargetEncoder().get_params().get("random_state", ""), str):
        return TargetEncoder(cv=KFold(3, shuffle=True, random_state=0))
    return TargetEncoder(random_state=0)


def in_place(X):
    X *= 2
    return X


def fails_on_the_first_row(X):
    if len(X) > 200 and X[0, 0] == FRAME["a"][0]:
        raise ValueError("No.")
    return X


STEPS = {
    "target encoder": [
        make_column_transformer((target_encoder(), ["town"]), remainder="passthrough")
    ],
    "unknown level": [make_column_transformer((OneHotEncoder(), ["town"]))],
    "in place": [StandardScaler(copy=False), FunctionTransformer(in_place)],
    "seeded": [StandardScaler(), GaussianRandomProjection(3, random_state=0)],
    "passthrough": ["passthrough", FunctionTransformer(lambda X: X - 5)],
    "failing": [
        StandardScaler(with_mean=False, with_std=False),
        FunctionTransformer(fails_on_the_first_row),
    ],
}


def assert_as_in_scikit_learn(model, data, params=None, **options):
    grid = {"model__tol": [1e-4, 1], "model__fit_intercept": [True, False]}
    ours, theirs = (
        kind(model, grid, cv=KFold(4), **options).fit(data.copy(), y, **params or {})
        for kind in (BlendedSearchCV, GridSearchCV)
    )
    for key, values in theirs.cv_results_.items():
        if key.endswith("_score"):
            assert_allclose(ours.cv_results_[key], values, err_msg=key)
    if options.get("refit", True):
        best = (s.best_estimator_.predict_proba(data.copy()) for s in (ours, theirs))
        assert_allclose(*best)
    return ours


def ending_in_a_model(steps, kind=Pipeline):
    return kind(
        [
            *((f"step{i}", s) for i, s in enumerate(steps)),
            ("model", LogisticRegression()),
        ]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", STEPS)
@pytest.mark.parametrize("scoring", [None, "neg_log_loss", lambda m, X, y: m[-1].tol])
def test_the_scores_are_those_of_a_grid_search(case, scoring):
    data = FRAME if case in ("target encoder", "unknown level") else X
    model = ending_in_a_model(STEPS[case])
    assert_as_in_scikit_learn(model, data, scoring=scoring, refit=case != "failing")


def test_train_scores_two_jobs_and_memory(tmp_path):
    model = ending_in_a_model(STEPS["target encoder"])
    plain = assert_as_in_scikit_learn(model, FRAME, return_train_score=True)
    for options in {"n_jobs": 2}, {"memory": tmp_path}, {"memory": tmp_path}:
        search = clone(plain).set_params(return_train_score=False, **options)
        assert_allclose(
            search.fit(FRAME, y).predict_proba(FRAME), plain.predict_proba(FRAME)
        )


def test_weights_reach_the_steps_that_they_are_for():
    model = ending_in_a_model([StandardScaler(), PCA(2, random_state=0)])
    for key in "step0__sample_weight", "model__sample_weight":
        assert_as_in_scikit_learn(model, X, {key: WEIGHT}, scoring="neg_log_loss")
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(log_loss, response_method="predict_proba")
        scorer.set_score_request(sample_weight=False)
        model[0].set_fit_request(sample_weight="for_scaler")
        model[-1].set_fit_request(sample_weight=True)
        params = {"for_scaler": WEIGHT, "sample_weight": WEIGHT[::-1]}
        assert_as_in_scikit_learn(model, X, params, scoring=scorer)
        assert settings_of(clone(model[0])) == (settings_of(clone(model[0]))[0], False)


class WithValidation(LogisticRegression):
    def fit(self, X, y, X_val=None):
        super().fit(X, y)
        if X_val is not None:
            self.intercept_ += X_val.mean()
        return self


@pytest.mark.parametrize("name", ["X_val", "alias"])
def test_a_validation_set_passes_through_the_earlier_steps(name):
    with config_context(enable_metadata_routing=True):
        last = WithValidation().set_fit_request(X_val=name == "X_val" or name)
        model = Pipeline(
            [("step0", Counting()), ("model", last)], transform_input=["X_val"]
        )
        assert_as_in_scikit_learn(model, X, {name: X[:50]}, scoring="neg_log_loss")
        search = assert_as_in_scikit_learn(model, X, scoring="neg_log_loss")
        assert calls_of(lambda: search.fit(X, y))["fit", 1] == 5
        assert search.best_estimator_.transform_input == ["X_val"]


def test_a_validation_set_without_routing_is_treated_as_in_scikit_learn():
    model = Pipeline([("step0", Counting()), ("model", WithValidation())])
    params = {"model__X_val": X[:50]}
    assert_as_in_scikit_learn(model, X, params, scoring="neg_log_loss")


@pytest.mark.parametrize("n_rows", [599, 600])
def test_a_validation_set_stays_whole_even_if_it_is_as_long_as_x(n_rows):
    model, X_val = Pipeline([("model", WithValidation())]), X[:n_rows] / 9
    search = BlendedSearchCV(model, {}, cv=KFold(2), scoring="neg_log_loss")
    search.fit(X, y, model__X_val=X_val)
    fitted = WithValidation().fit(X[300:], y[300:], X_val)
    expected = log_loss(y[:300], fitted.predict_proba(X[:300]))
    assert_allclose(search.cv_results_["split0_test_score"], -expected)


def test_a_sampler_is_shared_and_skipped_in_predict():
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.under_sampling.RandomUnderSampler(
        sampling_strategy={0: 50}, random_state=0
    )
    model = ending_in_a_model([sampler, Counting()], imblearn.pipeline.Pipeline)
    search = assert_as_in_scikit_learn(model, X, scoring="neg_log_loss")
    assert calls_of(lambda: search.fit(X, y))["fit", 1] == 5


@pytest.mark.parametrize("start", [[], [Counting()]])
def test_a_step_that_writes_in_place_harms_no_other_member(start):
    writer = make_pipeline(*start, FunctionTransformer(in_place), RidgeClassifier())
    members = [("writer", writer), *members_after(*start, "passthrough")]
    given, model = X.copy(), MemberTransformer(members, response="auto", cv=KFold())
    held_out, columns = model.fit_transform(given, y), model.transform(given)
    assert_array_equal(given, X)
    linear = members[1][1]
    expected = cross_val_predict(linear, X, y, cv=KFold(), method="predict_proba")
    assert_allclose(held_out[:, 1:3], expected)
    assert_allclose(columns[:, 1:3], linear.fit(X, y).predict_proba(X))
    assert_allclose(columns[:, 0], writer.fit(X.copy(), y).decision_function(X.copy()))


def test_a_random_step_is_shared_only_with_a_seed():
    members = members_after(GaussianRandomProjection(2), Counting())
    twins = [(name, members[0][1]) for name in "abc"]
    for models, seed, n_fits in (members, None, 18), (members, 0, 6), (twins, 0, 18):
        blend = BlendedClassifier(models, strategy="average", random_state=seed)
        assert calls_of(lambda b=blend: b.fit(X, y))["fit", 1] == n_fits
    assert settings_of(TargetEncoder())[1] and not settings_of(target_encoder())[1]


def test_refitting_a_member_changes_no_other():
    model = make_pipeline(Counting(), DecisionTreeClassifier(max_features=2))
    grid = {"decisiontreeclassifier__random_state": range(4)}
    search = BlendedSearchCV(model, grid, scoring="neg_log_loss").fit(X, y)
    first, *others = search.named_estimators_.values()
    before = [each.predict_proba(X) for each in (search, *others)]
    for member in search.best_estimator_, first:
        member.set_params(counting__factor=-1).fit(X + 9, y)
    assert others
    assert_array_equal([each.predict_proba(X) for each in (search, *others)], before)
    assert search.fit(X, y).best_estimator_[0].factor == 1


def test_a_vote_in_the_report_has_the_answers_of_its_own_folds():
    vote = VotingClassifier(members_after(Counting()), voting="soft")
    findings = diversity_report(
        vote, X, y, cv=KFold(), scoring="neg_log_loss", remedies=False
    )
    proba = cross_val_predict(vote, X, y, cv=KFold(), method="predict_proba")
    assert findings.to_dict()["ensemble"]["loss"]["value"] == pytest.approx(
        log_loss(y, proba)
    )


def widened(X, width):
    return np.tile(X, width)


def test_the_memory_does_not_grow_with_the_candidates():
    model, peaks = make_pipeline(FunctionTransformer(widened), DummyClassifier()), []
    for size in 2, 10:
        grid = {
            "functiontransformer__kw_args": [{"width": 500 + i} for i in range(size)],
            "dummyclassifier__random_state": [0, 1],
        }
        tracemalloc.start()
        BlendedSearchCV(model, grid, cv=2, refit=False).fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_two_jobs_also_fit_a_step_six_times():
    blend = BlendedClassifier(members_after(Counting()), n_jobs=2)
    with parallel_config(backend="threading"):
        assert calls_of(lambda: blend.fit(X, y))["fit", 1] == 6
