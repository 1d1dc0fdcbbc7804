import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import __version__ as sklearn_version
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    RepeatedKFold,
    TimeSeriesSplit,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import (
    BKSClassifier,
    BlendedClassifier,
    EarlyExitClassifier,
    MemberTransformer,
    PanelCombiner,
    PrunedEnsembleClassifier,
)

FEATURES, CODES = make_classification(
    2400, 6, n_informative=4, n_classes=3, n_clusters_per_class=1, random_state=1
)
NAMES = np.array(["ant", "bee", "cat"])
X, X_NEW, y = FEATURES[:400], FEATURES[400:], NAMES[CODES[:400]]
#: The rows that each counting member was called on.
ROWS = Counter()


class Counting(ClassifierMixin, BaseEstimator):
    def __init__(self, model, name=""):
        self.model, self.name = model, name

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        ROWS[self.name] += len(X)
        return self.model_.predict(X)

    def predict_proba(self, X):
        ROWS[self.name] += len(X)
        return self.model_.predict_proba(X)


def tree(depth=4):
    return DecisionTreeClassifier(max_depth=depth, random_state=0)


def members():
    models = {"linear": LogisticRegression(), "bayes": GaussianNB(), "tree": tree()}
    models["knn"] = KNeighborsClassifier()
    return [(name, Counting(model, name)) for name, model in models.items()]


def early(model, tolerance=0.03, **options):
    options = {"cv": 3, "random_state": 0} | options
    return EarlyExitClassifier(model, tolerance=tolerance, **options)


class Contrary(RandomForestClassifier):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X) * [1, 6, 1]).argmax(axis=1)]


class Mirrored(VotingClassifier):
    """An ensemble that changes X before passing it to its members."""

    def predict(self, X):
        return super().predict(np.asarray(X) * [1, 1, 1, 1, 1, 0.9])


COUNTING = {
    "soft vote": VotingClassifier(members(), voting="soft", weights=[1, 1, 2, 3]),
    "hard vote": VotingClassifier(members()),
    "stack": StackingClassifier(members(), cv=2),
    "stack with X": StackingClassifier(members(), cv=2, passthrough=True),
    "blend": BlendedClassifier(members(), cv=2),
    "blend of three": BlendedClassifier(members(), cv=2, max_members=3),
    "blend of labels": BlendedClassifier(members(), cv=2, response="predict"),
    "BKS": BKSClassifier(members(), cv=2),
    "pruned list": PrunedEnsembleClassifier(members(), n_members=3),
    "pipeline": make_pipeline(StandardScaler(), VotingClassifier(members())),
    "search": GridSearchCV(VotingClassifier(members()), {"voting": ["soft"]}, cv=2),
    "transformer": make_pipeline(MemberTransformer(members(), cv=2), PanelCombiner()),
    "calibrated": CalibratedClassifierCV(
        VotingClassifier(members(), voting="soft"), cv=2, ensemble=False
    ),
}
OTHERS = {
    "forest": RandomForestClassifier(40),
    "extra trees": make_pipeline(StandardScaler(), ExtraTreesClassifier(40)),
    "bagging": BaggingClassifier(tree(), 30, max_features=4),
    "bagged votes": BaggingClassifier(RidgeClassifier(), 20),
    "AdaBoost": AdaBoostClassifier(tree(3), n_estimators=16),
    "subclass": Contrary(14),
    "other samples": Mirrored(members(), voting="soft"),
    "pruned forest": PrunedEnsembleClassifier(RandomForestClassifier(12), n_members=8),
    "calibrated copies": CalibratedClassifierCV(GaussianNB(), cv=3),
    "blended forest": BlendedClassifier(RandomForestClassifier(8), cv=2),
    "margins": BlendedClassifier(
        [SVC(decision_function_shape="ovo"), RidgeClassifier(), GaussianNB()], cv=2
    ),
}


@pytest.mark.parametrize("name", [*COUNTING, *OTHERS])
def test_it_keeps_the_label_and_skips_the_work(name):
    model = early((COUNTING | OTHERS)[name]).fit(X, y)
    whole, asked = model.estimator_.predict(X_NEW), model.members_asked(X_NEW)
    ROWS.clear()
    labels, size = model.predict(X_NEW), len(model.order_)
    if name in COUNTING:
        in_order = [ROWS[model.member_names_[member]] for member in model.order_]
        assert in_order == [np.sum(asked > place) for place in range(size)]
        assert ROWS.total() == asked.sum()
    # The promise holds in expectation; with 400 rows its deviation is under 0.01.
    assert np.mean(labels != whole) < 0.05
    assert asked.mean() < 0.7 * size
    assert_array_equal(labels[asked == size], whole[asked == size])
    copy = pickle.loads(pickle.dumps(model))
    for rows in np.argsort(asked)[[0, 1000, -1], None]:
        assert_array_equal(copy.predict(X_NEW[rows]), labels[rows])


def test_bagging_calls_its_members_only_on_open_rows():
    bagging = BaggingClassifier(Counting(tree()), 30, random_state=0)
    model = early(bagging).fit(X, y)
    ROWS.clear()
    assert model.members_asked(X_NEW).sum() == ROWS.total() < 15 * len(X_NEW)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(60, min_samples_leaf=2, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def fitted(forest):
    vote = early(COUNTING["soft vote"]).fit(X, y)
    models = vote, early(FrozenEstimator(forest)).fit(X, y)
    return [(m, m.predict(X_NEW), m.members_asked(X_NEW)) for m in models]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, len(X_NEW) - 1), min_size=1, max_size=30))
def test_a_label_does_not_depend_on_its_batch(fitted, rows):
    for model, labels, asked in fitted:
        assert_array_equal(model.predict(X_NEW[rows]), labels[rows])
        assert_array_equal(model.members_asked(X_NEW[rows].tolist()), asked[rows])


def test_threads_change_nothing(fitted):
    for model, labels, asked in fitted:
        model = pickle.loads(pickle.dumps(model)).set_params(n_jobs=2)
        assert_array_equal(model.predict(X_NEW), labels)
        assert_array_equal(model.members_asked(X_NEW), asked)


def test_a_frozen_forest_needs_no_particular_rows(forest, fitted, monkeypatch):
    monkeypatch.setattr(RandomForestClassifier, "fit", None)
    model = early(FrozenEstimator(forest)).fit(X[:1], y[:1])
    assert model.estimator_.estimator is forest
    assert_array_equal(model.predict(X_NEW), fitted[1][1])
    assert_array_equal(model.predict(sparse.csc_array(X_NEW)), fitted[1][1])
    assert model.n_features_in_ == 6
    assert not hasattr(model, "predict_proba")


def test_a_forest_that_grew_on_other_data_is_shuffled():
    forest = RandomForestClassifier(15, warm_start=True, random_state=0)
    forest.fit(X, np.roll(y, 1)).set_params(n_estimators=60).fit(X, y)
    model = early(FrozenEstimator(forest)).fit(X)
    assert sorted(model.order_) == list(range(60)) != list(model.order_)
    assert np.mean(model.predict(X_NEW) != forest.predict(X_NEW)) < 0.03


def test_ties_go_as_in_the_forest():
    rng = np.random.default_rng(0)
    coarse, noise = rng.integers(3, size=(300, 4)), rng.integers(3, size=300)
    for seed in range(10):
        forest = RandomForestClassifier(4, random_state=seed).fit(coarse, noise)
        model = early(FrozenEstimator(forest), 1e-6).fit(coarse)
        assert_array_equal(model.predict(coarse), forest.predict(coarse))


def test_frames_with_text_and_preprocessing_that_runs_once():
    def as_frame(features, frame):
        kind = np.where(features[:, 0] > 0, "high", "low")
        return frame(
            {"kind": kind.tolist()} | {f"x{i}": features[:, i] for i in (1, 2, 3)}
        )

    def count(features):
        ROWS["steps"] += len(features)
        return features

    encoder = make_column_transformer(
        (OneHotEncoder(), [0]), (StandardScaler(), [1, 2, 3])
    )
    shared = make_pipeline(encoder, FunctionTransformer(count), COUNTING["soft vote"])
    each = [(name, make_pipeline(encoder, member)) for name, member in members()]
    results = []
    # scikit-learn 1.6 cannot take columns from the newest polars.
    is_old = sklearn_version.startswith("1.6.")
    for frame, model in [
        (pd.DataFrame, VotingClassifier(each, voting="soft", weights=[1, 1, 2, 3])),
        (pd.DataFrame if is_old else pl.DataFrame, shared),
        (pd.DataFrame, shared),
    ]:
        model = early(model).fit(as_frame(X, frame), y)
        ROWS.clear()
        results.append(model.predict(as_frame(X_NEW, frame)))
        assert ROWS[model.member_names_[model.order_[-1]]] < len(X_NEW) / 2
        assert_array_equal(results[-1], results[0])
    assert ROWS["steps"] == len(X_NEW)
    assert list(model.feature_names_in_) == ["kind", "x1", "x2", "x3"]


def test_documents_and_sparse_features():
    words = np.floor(FEATURES * 1.5).astype(int) + 20
    texts = [" ".join(f"w{i}x{v}" for i, v in enumerate(row)) for row in words]
    models = [("nb", MultinomialNB()), ("linear", LogisticRegression()), ("t", tree())]
    vote, is_ant = VotingClassifier(models, voting="soft"), y == "ant"
    model = early(make_pipeline(TfidfVectorizer(), vote)).fit(texts[:400], is_ant)
    labels = model.predict(texts[400:])
    assert labels.dtype == bool
    assert np.mean(labels != model.estimator_.predict(texts[400:])) < 0.05
    assert model.members_asked(texts[400:]).mean() < 2
    matrix = model.estimator_[0].transform(texts)
    dense = early(vote).fit(matrix[:400].toarray(), is_ant)
    assert_array_equal(
        early(vote).fit(matrix[:400], is_ant).predict(matrix[400:].tocoo()),
        dense.predict(matrix[400:].toarray()),
    )


def test_a_step_that_learns_from_y_is_refitted_in_each_fold():
    class Memoriser(BaseEstimator):
        """Gives away the class of the rows that it was fitted on."""

        def fit(self, X, y):
            self.seen_ = dict(zip(X[:, 0], np.unique(y, return_inverse=True)[1]))
            return self

        def transform(self, X):
            shift = np.array([self.seen_.get(value, 1) - 1 for value in X[:, 0]])
            return X + shift[:, None] * (np.arange(6) == 5) * 4

    model = early(make_pipeline(Memoriser(), COUNTING["soft vote"])).fit(X, y)
    assert np.mean(model.predict(X_NEW) != model.estimator_.predict(X_NEW)) < 0.05


def test_a_moved_threshold_is_matched():
    forest = RandomForestClassifier(20, random_state=0)
    model = early(FixedThresholdClassifier(forest, threshold=0.12)).fit(X, y == "ant")
    whole = model.estimator_.predict(X_NEW)
    assert np.mean(whole != model.estimator_.estimator_.predict(X_NEW)) > 0.08
    assert np.mean(model.predict(X_NEW) != whole) < 0.05
    assert model.members_asked(X_NEW).mean() < 12


def test_rejections_are_labels_too():
    bks = BKSClassifier(members(), cv=2, threshold=0.8, reject_label="unsure")
    model = early(bks).fit(X, y)
    whole = model.estimator_.predict(X_NEW)
    assert np.mean(whole == "unsure") > 0.08
    assert np.mean(model.predict(X_NEW) != whole) < 0.05


def test_a_class_that_some_fold_lacks():
    rare = np.r_[["dog"], y[1:]]
    model = early(COUNTING["soft vote"], cv=RepeatedKFold(n_splits=2, n_repeats=2))
    model.fit(X, rare)
    assert np.mean(model.predict(X_NEW) != model.estimator_.predict(X_NEW)) < 0.05


def test_a_precomputed_kernel():
    models = [(f"c{C}", SVC(kernel="precomputed", C=C)) for C in (0.003, 0.03, 0.3)]
    model = early(BlendedClassifier(models, cv=2)).fit(X @ X.T, y)
    new = X_NEW @ X.T
    assert np.mean(model.predict(new) != model.estimator_.predict(new)) < 0.05
    assert model.members_asked(new).mean() < 2


def test_costs_by_name_position_and_time():
    blend, prices = COUNTING["blend of three"], np.ones(4)
    plain = early(blend).fit(X, y)
    assert sorted(plain.order_) == list(np.flatnonzero(plain.estimator_.support_))
    prices[plain.order_[0]] = 100
    by_name = dict(reversed(list(zip(plain.member_names_, prices))))
    frozen = FrozenEstimator(plain.estimator_)
    for costs in prices, by_name:
        model = early(frozen, costs=costs).fit(X_NEW[:400])
        assert_array_equal(model.costs_, prices)
        bills = [
            np.cumsum(prices[m.order_])[m.members_asked(X_NEW) - 1].mean()
            for m in (model, plain)
        ]
        assert bills[0] < bills[1] / 2
    timed = early(frozen, costs="time").fit(X_NEW[:400])
    assert_array_equal(timed.costs_ > 0, timed.estimator_.support_)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "60 samples are too few.* takes 99 samples"),
        ({"groups": np.arange(60) // 3}, "20 groups are too few.* takes 99 groups"),
    ],
)
def test_too_few_samples_ask_everyone(options, words):
    with pytest.warns(UserWarning, match=words):
        model = early(COUNTING["soft vote"], 0.01).fit(X[:60], y[:60], **options)
    assert set(model.members_asked(X_NEW)) == {4}
    assert_array_equal(model.predict(X_NEW), model.estimator_.predict(X_NEW))


def test_only_the_tested_rows_count():
    cv = TimeSeriesSplit(2, test_size=10)
    with pytest.warns(UserWarning, match="20 samples are too few"):
        early(COUNTING["soft vote"], cv=cv).fit(X, y)


def test_a_frozen_vote_needs_rows_that_it_has_not_seen():
    models = [("deep", tree(None)), ("bayes", GaussianNB()), ("knn", members()[3][1])]
    vote = VotingClassifier(models, voting="soft").fit(X, y)
    model = early(FrozenEstimator(vote)).fit(X_NEW[:1000])
    assert np.mean(model.predict(X_NEW[1000:]) != vote.predict(X_NEW[1000:])) < 0.05
    assert model.members_asked(X_NEW).mean() < 1.5
    for rows in slice(None), slice(None, None, -1):
        with pytest.raises(ValueError, match="trained on these samples"):
            model.fit(X[rows], y[rows])


def test_the_members_of_a_frozen_ensemble_in_a_blend_are_not_refitted(monkeypatch):
    vote = FrozenEstimator(clone(COUNTING["soft vote"]).fit(X, y))
    monkeypatch.setattr(Counting, "fit", None)
    model = early(BlendedClassifier(vote)).fit(X_NEW[:500], NAMES[CODES[400:900]])
    new = X_NEW[500:]
    assert np.mean(model.predict(new) != model.estimator_.predict(new)) < 0.05


def test_groups_reach_the_members_own_folds():
    inner = CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2))
    vote = VotingClassifier([("inner", inner), *members()[2:]], voting="soft")
    model = early(vote).fit(X, y, groups=np.arange(400) // 2)
    assert np.mean(model.predict(X_NEW) != model.estimator_.predict(X_NEW)) < 0.05


def test_weights_with_and_without_metadata_routing():
    weight, results = np.arange(400) % 3, []
    for is_routed in False, True:
        with config_context(enable_metadata_routing=is_routed):
            scaler, models = StandardScaler(), [("a", tree()), ("b", GaussianNB())]
            if is_routed:
                scaler.set_fit_request(sample_weight=False)
                for _, member in models:
                    member.set_fit_request(sample_weight=True)
            vote = make_pipeline(scaler, VotingClassifier(models, voting="soft"))
            results.append(early(vote).fit(X, y, weight).members_asked(X_NEW))
    assert_array_equal(*results)
    assert results[0].mean() < 1.6


def test_memory_does_not_grow_with_the_members():
    peaks, many = [], np.tile(X_NEW, (10, 1))
    for size in 10, 100:
        model = early(RandomForestClassifier(size, max_depth=3)).fit(X, y)
        tracemalloc.start()
        model.predict(many)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimator": GaussianNB()}, "GaussianNB has no members"),
        ({"estimator": OneVsRestClassifier(GaussianNB())}, "all predict one target"),
        ({"estimator": HistGradientBoostingClassifier()}, "gradient boosting"),
        ({"estimator": RandomForestRegressor()}, "must be a classifier"),
        ({"estimator": members()}, "estimator must be an estimator instance"),
        ({"tolerance": 0}, r"tolerance must be a number in \(0, 1\)"),
        ({"class_weight": {"ant": 2}}, "class_weight must be one of"),
        ({"costs": "money"}, "costs, if not numbers, must be one of 'time'"),
        ({"costs": [1, 2]}, "costs must be 4 finite numbers"),
        ({"costs": {"linear": 1}}, "costs has no entry for bayes"),
        ({"cv": "oob"}, "cv must be a number or a splitter"),
    ],
)
def test_refusals_change_nothing(options, words):
    model = EarlyExitClassifier(**{"estimator": COUNTING["hard vote"]} | options)
    with pytest.raises((TypeError, ValueError), match=words):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_other_libraries():
    lightgbm, xgboost = map(pytest.importorskip, ("lightgbm", "xgboost"))
    mlxtend = pytest.importorskip("mlxtend.classifier")
    with pytest.raises(TypeError, match="runs all its trees in one call"):
        early(lightgbm.LGBMClassifier(boosting_type="rf")).fit(X, CODES[:400])
    models = [
        xgboost.XGBClassifier(n_estimators=8, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1),
        GaussianNB(),
    ]
    frame, new = (pd.DataFrame(part).add_prefix("x") for part in (X, X_NEW))
    for ensemble in (
        BlendedClassifier(models, cv=2),
        mlxtend.EnsembleVoteClassifier([m for _, m in members()], voting="soft"),
    ):
        model = early(ensemble).fit(frame, y)
        assert np.mean(model.predict(new) != model.estimator_.predict(new)) < 0.05
        assert model.members_asked(new).mean() < 2


def expected_failures(model):
    reason = "class_weight weighs the promise; it takes no dict, and moves no label"
    return {"check_class_weight_classifiers": reason}


@pytest.mark.filterwarnings("ignore:Every member will be asked")
@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks(
    [
        EarlyExitClassifier(ExtraTreesClassifier(5)),
        EarlyExitClassifier(
            VotingClassifier([("a", tree(2)), ("b", tree())], voting="soft"),
            tolerance=0.05,
            cv=2,
        ),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
