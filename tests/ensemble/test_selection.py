import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdiversity import (
    BKSCombiner,
    DiversitySelector,
    MemberTransformer,
    PrunedEnsembleClassifier,
    member_outputs,
)
from skdiversity.ensemble._linkage import Linkage
from skdiversity.metrics import diversity_score, list_measures, pairwise_diversity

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
        assert value == diversity_score(
            y, labels, measure=name, method="heldout", random_state=0
        )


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


def test_refusals(wine, members):
    X, _, y, _ = wine
    for estimator, params, message in [
        (GaussianNB(), {}, "must be a forest"),
        (StackingClassifier(members), {}, "prune the list"),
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
