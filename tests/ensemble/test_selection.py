import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skdiversity import (
    BKSCombiner,
    DiversitySelector,
    MemberTransformer,
    PrunedEnsembleClassifier,
    member_outputs,
)
from skdiversity.ensemble._linkage import Linkage
from skdiversity.ensemble._prune.strategies import select
from skdiversity.metrics import diversity_score, list_measures, pairwise_diversity
from skdiversity.metrics._input import read_predictions

STRATEGIES = ["greedy", "reduced_error", "cluster"]


def noisy(labels, rate, rng):
    return np.where(
        rng.random(labels.shape) < rate, rng.integers(4, size=labels.shape), labels
    )


def five_kinds(seed=0, drift=0.0):
    """Column j is a copy of model j % 5."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=600)
    return noisy(np.tile(noisy(np.tile(y[:, None], 5), 0.25, rng), 4), drift, rng), y


@pytest.mark.parametrize(
    ("strategy", "drift"),
    [*((s, 0) for s in STRATEGIES), ("greedy", 0.02), ("cluster", 0.02)],
)
@given(seed=st.integers(0, 999))
def test_takes_one_of_each_kind(strategy, drift, seed):
    selector = DiversitySelector(5, strategy=strategy).fit(*five_kinds(seed, drift))
    assert sorted(selector.selected_ % 5) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "measure",
    [
        m.name
        for m in list_measures()
        if m.pairwise and m.input.startswith(("bin", "right"))
    ],
)
def test_any_pairwise_measure_on_labels_serves(measure):
    selector = DiversitySelector(5, measure=measure).fit(*five_kinds(drift=0.02))
    assert sorted(selector.selected_ % 5) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("strategy", ["greedy", "reduced_error"])
def test_guessing_is_not_diversity(strategy):
    labels, y = five_kinds()
    labels[:, 5:] = np.random.default_rng(1).integers(4, size=(600, 15))
    assert DiversitySelector(strategy=strategy).fit(labels, y).selected_.max() < 5


@given(seed=st.integers(0, 999))
def test_greedy_does_not_buy_distance_with_much_accuracy(seed):
    """Three good judges share hard items; the poor ones err apart."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=(2000, 1))
    good = noisy(np.tile(noisy(y, 0.3, rng), 3), 0.1, rng)
    labels = np.hstack([noisy(np.tile(y, 3), 0.65, rng), good])
    assert DiversitySelector(3).fit(labels, y.ravel()).selected_.tolist() == [3, 4, 5]


@given(seed=st.integers(0, 999), size=st.integers(1, 6), soft=st.booleans())
def test_reduced_error_equals_a_plain_search(seed, size, soft):
    rng = np.random.default_rng(seed)
    y, weight, says = rng.integers(3, size=60), rng.random(60), rng.integers(1, 4, 7)
    proba = rng.dirichlet(np.ones(3), (60, 7)) + 0.3 * np.eye(3)[y, None]
    labels = proba.argmax(axis=2)
    answered = rng.random((60, 7)) < (1 if soft else 0.8)
    votes = proba / 1.3 if soft else np.eye(3)[labels] * answered[..., None]
    errors = weight @ ~(answered & (labels == y[:, None]))

    def error(members):
        total = np.tensordot(votes[:, members], says[members], (1, 0))
        top = total == total.max(axis=1, keepdims=True)
        return round(weight @ (1 - top[np.arange(60), y] / top.sum(axis=1)), 9)

    chosen = []
    for _ in range(size):
        left = sorted(set(range(7)) - set(chosen))
        chosen.append(min(left, key=lambda m: (error([*chosen, m]), errors[m])))
    given = votes if soft else np.where(answered, labels, np.nan)
    table = read_predictions(y, given, weight, [0, 1, 2], missing="wrong")
    found = select(DiversitySelector(size, strategy="reduced_error"), table, says / 7)
    assert found.tolist() == sorted(chosen)


def panel_with_gaps():
    """Members 0 to 3 are right about as often; 4 is perfect on five items."""
    labels, y = five_kinds()
    answers = labels[:, :5].astype(float)
    answers[np.random.default_rng(0).random(answers.shape) < 0.3] = np.nan
    answers[:, 4] = np.where(np.arange(600) < 5, y, np.nan)
    return answers, y


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("size", [1, 4, "auto"])
@pytest.mark.parametrize("n_items", [25, 600])
def test_a_handful_of_answers_is_chosen_last(strategy, size, n_items):
    answers, y = panel_with_gaps()
    selector = DiversitySelector(size, strategy=strategy, missing="skip")
    assert 4 not in selector.fit(answers[:n_items], y[:n_items]).selected_


@pytest.mark.parametrize(("missing", "is_best"), [("skip", True), ("wrong", False)])
def test_a_gap_is_an_error_only_if_the_member_failed(missing, is_best):
    labels, y = five_kinds()
    answers = np.column_stack([np.where(np.arange(600) % 2, y, np.nan), labels[:, :3]])
    selector = DiversitySelector(1, missing=missing).fit(answers, y)
    assert selector.get_support()[0] == is_best
    expected = pairwise_diversity(y, answers, measure="I_E", missing=missing)
    assert_allclose(selector.R_, expected)


@pytest.mark.parametrize("form", ["masked", "list", "pandas", "polars"])
def test_gaps_in_any_form_stay_gaps(form):
    answers, y = panel_with_gaps()
    expected = DiversitySelector(3, missing="skip").fit(answers, y).selected_
    gaps, spelling = np.isnan(answers), np.array(list("dcba"))
    words = spelling[np.nan_to_num(answers).astype(int)]
    X = {
        "masked": np.ma.masked_array(words, gaps),
        "list": np.where(gaps, np.nan, words.astype(object)).tolist(),
        "pandas": pd.DataFrame(words, dtype="string").mask(gaps),
        "polars": pl.DataFrame(np.where(gaps, None, words).tolist(), orient="row"),
    }[form]
    selector = DiversitySelector(3, missing="raise" if form == "masked" else "skip")
    kept = selector.fit_transform(X, spelling[y])
    assert_array_equal(selector.selected_, expected)
    found = kept.mask if form == "masked" else pd.isna(kept)
    assert_array_equal(found, gaps[:, expected])


def test_samples_without_a_truth_are_left_out():
    labels, y = five_kinds(drift=0.1)
    holed = np.where(np.arange(600) < 300, y, np.nan)
    assert_array_equal(
        DiversitySelector(missing="skip").fit(labels, holed).selected_,
        DiversitySelector().fit(labels[:300], y[:300]).selected_,
    )


def test_the_selector_says_what_it_may_misread():
    answers, y = panel_with_gaps()
    with pytest.raises(ValueError, match='missing="skip"'):
        DiversitySelector().fit(answers, y)
    with pytest.raises(ValueError, match="missing must be"):
        DiversitySelector(missing="drop").fit(answers, y)
    labels, y = five_kinds()
    with pytest.raises(ValueError, match=r"y are \{1, 2, 3, 4\}.*\{0, 1, 2, 3\}"):
        DiversitySelector().fit(labels, y + 1)
    with pytest.raises(ValueError, match="same index in different orders"):
        DiversitySelector().fit(pd.DataFrame(labels), pd.Series(y)[::-1])
    frame = pd.DataFrame(labels).add_prefix("m").reset_index()
    with pytest.raises(ValueError, match="'index' of X seems to number the rows"):
        DiversitySelector().fit(frame, y)


def test_weights_equal_repeated_rows():
    (labels, y), weight = five_kinds(drift=0.1), np.arange(600) % 3
    repeated = DiversitySelector().fit(
        np.repeat(labels, weight, 0), np.repeat(y, weight)
    )
    assert_array_equal(
        DiversitySelector().fit(labels, y, weight).selected_, repeated.selected_
    )


def test_all_measures_and_drops_nothing():
    labels, y = five_kinds()
    selector = DiversitySelector("all").fit(labels[:, :3], y)
    assert selector.I_E_ < 0.1
    assert_array_equal(selector.fit_transform(labels, y), labels)
    for name, matrix in (
        ("I_E", selector.R_),
        ("I_SE", selector.S_),
        ("I_O", selector.M_),
    ):
        assert_allclose(matrix, pairwise_diversity(y, labels, measure=name))
    for name, value in (("I_E", selector.I_E_), ("I_SE", selector.I_SE_)):
        assert value == diversity_score(y, labels, measure=name)


@given(st.integers(0, 999), st.integers(1, 8))
def test_linkage_equals_scipy(seed, n_clusters):
    rng = np.random.default_rng(seed)
    distances, loss = pdist(rng.random((8, 2))), rng.random(8)
    tree = Linkage.of(squareform(distances), loss)
    clusters = tree.clusters(n_clusters)
    heights = np.append(0, linkage(distances)[:, 2])
    expected = fcluster(linkage(distances), heights[8 - n_clusters], "distance")
    assert adjusted_rand_score(clusters, expected) == 1
    for cluster, best in enumerate(tree.order[:n_clusters]):
        assert loss[best] == loss[clusters == cluster].min()


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_the_three_step_pipeline(wine, members, output):
    X_train, X, y_train, y = wine
    steps = MemberTransformer(members, cv=3), DiversitySelector(), BKSCombiner()
    grid = {"diversityselector__n_members": [2, 3], "membertransformer__knn__p": [1]}
    search = GridSearchCV(
        make_pipeline(*steps).set_output(transform=output), grid, cv=2
    )
    best = search.fit(X_train, pd.Series(y_train)).best_estimator_
    assert search.score(X, y) > 0.6
    kept = [members[i][0] for i in best[1].selected_]
    assert best[:-1].get_feature_names_out().tolist() == kept
    outputs = member_outputs(search, X, y)
    assert outputs.names == kept
    assert_array_equal(outputs.combine(), search.predict(X))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "kind", ["forest", "bagging", "adaboost", "soft", "hard", "pipeline"]
)
def test_pruning_keeps_the_original_rule(wine, members, kind, strategy):
    X_train, X, y_train, y = wine
    whole = {
        "forest": RandomForestClassifier(9, max_depth=2, random_state=0),
        "bagging": BaggingClassifier(max_features=0.5, random_state=0),
        "adaboost": AdaBoostClassifier(n_estimators=9, random_state=0),
        "soft": VotingClassifier(members, voting="soft", weights=[1, 2, 3, 4]),
        "hard": VotingClassifier(members, weights=[1, 2, 3, 4]),
        "pipeline": make_pipeline(StandardScaler(), BaggingClassifier(random_state=0)),
    }[kind].fit(X_train, y_train)
    pruned = PrunedEnsembleClassifier(
        FrozenEstimator(whole), n_members=3, strategy=strategy
    )
    expected = member_outputs(whole, X, response="auto").combine(
        pruned.fit(X, y).selected_
    )
    assert_array_equal(pruned.predict(X), expected)
    assert_array_equal(
        pruned.classes_[pruned.predict_proba(X).argmax(axis=1)], expected
    )
    assert_array_equal(member_outputs(pruned, X, response="auto").combine(), expected)
    everyone = pruned.set_params(n_members="all").fit(X, y)
    assert_array_equal(everyone.predict(X), whole.predict(X))


def test_only_the_chosen_members_are_stored(digits):
    X, _, y, _ = digits
    small, large = (
        PrunedEnsembleClassifier(
            RandomForestClassifier(30), n_members=n, measure="jensen_shannon"
        )
        for n in (3, "all")
    )
    assert len(pickle.dumps(small.fit(X, y))) < 0.15 * len(
        pickle.dumps(large.fit(X, y))
    )


@pytest.mark.parametrize("form", [list, dict, lambda pairs: [m for _, m in pairs]])
def test_members_train_without_the_validation_part(wine, members, form):
    X, _, y, _ = wine
    pruned = PrunedEnsembleClassifier(form(members), n_members="all").fit(X, y)
    assert pruned.estimators_[-1].n_samples_fit_ == 67  # of 89


@pytest.mark.parametrize("fraction", [0.25, 0.6])
def test_groups_stay_on_one_side(wine, members, fraction):
    X, _, y, _ = wine
    groups, seen = np.arange(len(y)) % 20, []

    class Noting(GaussianNB):
        def fit(self, X, y):
            seen.extend(X[:, -1])
            return super().fit(X, y)

    pruned = PrunedEnsembleClassifier(
        [*members, ("noting", Noting())], validation_fraction=fraction, random_state=0
    )
    pruned.fit(np.column_stack([X, groups]), y, groups=[f"g{g}" for g in groups])
    assert len(set(seen)) == 20 * (1 - fraction)
    assert len(seen) == np.isin(groups, seen).sum()
    with pytest.raises(ValueError, match="none of the 1 groups"):
        pruned.fit(X, y, groups=np.zeros(len(y)))


def test_a_precomputed_kernel(wine):
    X, _, y, _ = wine
    kernel, linear = (
        cross_val_predict(
            PrunedEnsembleClassifier(
                [SVC(C=C, kernel=kind) for C in (0.01, 0.1, 1, 10)],
                n_members=3,
                random_state=0,
            ),
            data,
            y,
            cv=2,
            method="predict_proba",
        )
        for kind, data in (("precomputed", X @ X.T), ("linear", X))
    )
    assert_allclose(kernel, linear)


@pytest.mark.parametrize("form", [list, VotingClassifier])
def test_a_frozen_member_beside_xgboost_on_labels_from_one(wine, form):
    xgboost = pytest.importorskip("xgboost")
    X_train, X, y_train, y = wine
    y_train, y = (np.unique(v, return_inverse=True)[1] + 1 for v in (y_train, y))
    frozen = GaussianNB().fit(X_train, y_train)
    boosted = xgboost.XGBClassifier(n_estimators=3, n_jobs=1)
    pairs = [("frozen", FrozenEstimator(frozen)), ("xgb", boosted)]
    pruned = PrunedEnsembleClassifier(form(pairs), n_members=2, random_state=0)
    said = member_outputs(pruned.fit(X, y), X).y_pred
    assert_array_equal(said[:, 0], frozen.predict(X))
    assert_array_equal(said[:, 1], pruned.estimators_[1].predict(X) + 1)
    assert_array_equal(pruned.predict(X), said.min(axis=1))


def test_a_vote_of_mlxtend_is_a_classifier(wine, members):
    library = pytest.importorskip("mlxtend.classifier")
    X_train, X, y_train, y = wine
    vote = library.EnsembleVoteClassifier([m for _, m in members], voting="soft")
    whole = make_pipeline(StandardScaler(), vote).fit(X_train, y_train)
    pruned = PrunedEnsembleClassifier(FrozenEstimator(whole), n_members="all")
    assert_allclose(pruned.fit(X, y).predict_proba(X), whole.predict_proba(X))


def test_pruning_predicts_in_less_memory(digits):
    X_train, X, y_train, y = digits
    whole = RandomForestClassifier(12, random_state=0).fit(X_train, y_train)
    pruned = PrunedEnsembleClassifier(FrozenEstimator(whole), n_members=6).fit(X, y)
    X, peaks = np.tile(X, (20, 1)).astype(np.float32), []
    for model in (pruned, whole):
        tracemalloc.start()
        model.predict(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < peaks[1]


def test_refusals(wine, members):
    X, _, y, _ = wine
    for estimator, params, message in [
        (GaussianNB(), {}, "must be a forest"),
        (StackingClassifier(members), {}, "prune the list"),
        (CalibratedClassifierCV(BaggingClassifier(), cv=2), {}, "after pruning"),
        ([*members, ("ridge", Ridge())], {}, "ridge must be a classifier"),
        (members, {"n_members": 5}, "n_members must be an integer from 1 to 4"),
        (members, {"strategy": "best"}, "strategy must be"),
        (members, {"measure": "entropy"}, "no matrix"),
        (members, {"validation_fraction": 0.001}, "validation_fraction"),
        (members[:1], {}, "two members"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            PrunedEnsembleClassifier(estimator, **params).fit(X, y)
    with pytest.raises(ValueError, match="y holds strings but X holds numbers"):
        DiversitySelector().fit(np.zeros((len(y), 3)), y)
