from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from skdiversity import BKSClassifier, BKSCombiner, member_outputs

# aaa: always a. aab: a tie. abb: a at 7 in 10, against the vote. bba: never seen.
LABELS = [list(cell) for cell in ["aaa"] * 2 + ["aab"] * 2 + ["abb"] * 10]
Y = list("aa" + "ab" + "aaaaaaabbb")
ASKED = [list(cell) for cell in ("aaa", "aab", "abb", "bba")]


def test_the_published_rule_by_hand():
    bks = BKSCombiner(smoothing=0).fit(LABELS, Y)
    assert bks.counts_.toarray().tolist() == [[2, 0], [1, 1], [7, 3]]
    assert bks.cells_.tolist() == ASKED[:3]
    assert_allclose(bks.predict_proba(ASKED)[:, 0], [1, 0.5, 0.7, 1 / 3])
    assert bks.predict(ASKED).tolist() == list("aaab")
    for threshold, rejected in (
        (0, "0001"),
        (0.5, "0001"),
        (0.7, "0101"),
        (0.71, "0111"),
    ):
        mask = [flag == "1" for flag in rejected]
        bks.set_params(threshold=threshold, reject_label="unsure").fit(LABELS, Y)
        assert bks.rejected(ASKED).tolist() == mask
        assert_array_equal(bks.predict(ASKED), np.where(mask, "unsure", "a"))


def test_smoothing_is_worth_five_samples():
    prior = BKSCombiner(smoothing=1e12).fit(LABELS, Y).predict_proba(ASKED)
    counts = np.array([[2, 0], [1, 1], [7, 3], [0, 0]]) + 5 * prior
    bks = BKSCombiner().fit(LABELS, Y)
    assert_allclose(
        bks.predict_proba(ASKED), counts / counts.sum(axis=1, keepdims=True)
    )
    assert not bks.rejected(ASKED).any()


@pytest.mark.filterwarnings("ignore:In X, .* often answered")
@given(st.integers(0, 999), st.sampled_from([1, 3, 50]), st.integers(2, 26))
def test_equals_a_dictionary_of_cells(seed, n_members, n_classes):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=(20, n_members))[rng.integers(20, size=200)]
    labels[:, -1] = rng.integers(2, size=200)
    y, table = rng.integers(n_classes, size=200), defaultdict(Counter)
    for cell, label in zip(map(tuple, labels), y):
        table[cell][label] += 1
    expected = [
        max(sorted(table[cell]), key=table[cell].get) for cell in map(tuple, labels)
    ]
    bks = BKSCombiner(smoothing=0).fit(labels, y)
    assert_array_equal(bks.predict(labels), expected)
    assert len(bks.cells_) == len(table)
    assert bks.rejected(labels + 100).all()


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_learns_xor(smoothing):
    labels = np.random.default_rng(0).integers(2, size=(400, 3))
    y = labels[:, 0] ^ labels[:, 1]
    bks = BKSCombiner(smoothing=smoothing).fit(labels[:200], y[:200])
    assert bks.score(labels[200:], y[200:]) == 1


@pytest.mark.parametrize("n_classes", [5, 400])
def test_unseen_cells_follow_the_better_members(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % n_classes
    right = rng.random((3000, 9)) < [0.9, 0.9] + [0.1] * 7
    labels = np.where(right, y[:, None], rng.integers(n_classes, size=(3000, 9)))
    assert (
        BKSCombiner().fit(labels[:2000], y[:2000]).score(labels[2000:], y[2000:]) > 0.88
    )


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_weights_equal_repeated_rows(smoothing):
    weight = np.arange(len(Y)) % 3
    bks = BKSCombiner(smoothing=smoothing)
    expected = bks.fit(
        np.repeat(LABELS, weight, 0), np.repeat(Y, weight)
    ).predict_proba(ASKED)
    assert_allclose(bks.fit(LABELS, Y, weight).predict_proba(ASKED), expected)


@pytest.mark.parametrize(
    "bad",
    [
        {"reject_label": "a"},
        {"reject_label": -1},
        {"threshold": 2},
        {"smoothing": "much"},
    ],
)
def test_bad_parameters(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        BKSCombiner(**bad).fit(LABELS, Y)


def test_bad_labels():
    with pytest.raises(ValueError, match="MemberTransformer"):
        BKSCombiner().fit([[0.2], [0.7]], [0, 1])
    with pytest.raises(ValueError, match=r"X\[1, 0\] is nan"):
        BKSCombiner().fit([["a"], [np.nan]], [0, 1])
    with pytest.raises(ValueError, match="X holds numbers"):
        BKSCombiner().fit(LABELS, Y).predict([[0, 0, 1]])


def test_the_table_never_trusts_a_member_that_memorised(digits):
    X_train, _, y_train, _ = digits
    noisy = np.where(np.arange(len(y_train)) % 2, y_train, np.roll(y_train, 1))
    members = [(name, KNeighborsClassifier(1)) for name in "ab"]
    combiner = BKSClassifier(members).fit(X_train, noisy).combiner_
    counts, said = combiner.counts_.toarray(), combiner.cells_[:, 0]
    assert counts[np.arange(len(said)), said].sum() < 0.5 * len(noisy)


def test_search_over_members_of_which_one_is_frozen(wine):
    X_old, X, y_old, y = wine
    frozen = GaussianNB().fit(X_old, y_old)
    model = BKSClassifier(
        [("old", FrozenEstimator(frozen)), ("knn", KNeighborsClassifier())]
    )
    best = (
        GridSearchCV(model, {"knn__n_neighbors": [7]}, cv=2).fit(X, y).best_estimator_
    )
    assert best.named_estimators_["knn"].n_neighbors == 7
    outputs = member_outputs(best, X, y)
    assert_array_equal(outputs.y_pred[:, 0], frozen.predict(X))
    assert_array_equal(outputs.combine(), best.predict(X))


@pytest.mark.parametrize("missing", ["skip", "wrong"])
def test_no_answer_is_a_label_that_casts_no_vote(missing):
    labels = [["a", None, "a"]] * 3 + [["a", "a", "a"], ["b", "b", "a"]]
    bks = BKSCombiner(smoothing=0, missing=missing)
    bks.fit(labels, ["b", "b", None, "a", "b"])
    assert counts_of(bks) == {
        tuple("aaa"): [1, 0],
        ("a", None, "a"): [0, 2],
        tuple("bba"): [0, 1],
    }
    asked = [["a", np.nan, "a"], [None, None, "b"], ["a", "b", None]]
    assert_allclose(bks.predict_proba(asked)[:, 1], [1, 1, 0.5])
    assert_allclose(bks.predict_proba([[None] * 3]), 0.5)
    table = member_outputs(bks, asked, list("bbb")).table
    assert table.answered.sum() == 5
    assert (table.asked is None) == (missing == "wrong")


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_a_mask_needs_no_option_and_hides_what_is_under_it(smoothing):
    rng = np.random.default_rng(0)
    labels, y = rng.integers(3, size=(200, 4)), rng.integers(3, size=200)
    gaps = rng.random(labels.shape) < 0.3
    hidden = np.ma.array(np.where(gaps, 7, labels), mask=gaps)
    holed = np.where(gaps, np.nan, labels)
    bks = BKSCombiner(smoothing=smoothing)
    expected = bks.fit(hidden, y).predict_proba(hidden)
    with pytest.raises(ValueError, match='missing="skip"'):
        bks.predict(holed)
    bks.set_params(missing="skip").fit(holed, y)
    assert_allclose(bks.predict_proba(holed), expected)


def test_outputs_outlive_their_X():
    X = np.array(LABELS)
    outputs = member_outputs(BKSCombiner().fit(X, Y), X)
    X[:] = "b"
    assert outputs.combine().tolist() == ["a"] * len(Y)
    assert outputs.y_pred.tolist() == LABELS


PAIR = [("nb", GaussianNB()), ("knn", KNeighborsClassifier(3))]


def counts_of(table):
    return dict(
        zip(map(tuple, table.cells_.tolist()), table.counts_.toarray().tolist())
    )


def counted(X, y, splits, weight=1):
    counts = defaultdict(lambda: [0] * len(set(y)))
    for train, test in splits:
        said = [m.fit(X[train], y[train]).predict(X[test]) for _, m in PAIR]
        for cell, label in zip(zip(*said), y[test]):
            counts[cell][sorted(set(y)).index(label)] += weight
    return counts


def test_the_table_is_filled_from_what_any_splitter_tests(wine):
    X, _, y, _ = wine
    cv = TimeSeriesSplit(3)
    model = BKSClassifier(PAIR, cv=cv).fit(X, y)
    assert counts_of(model.combiner_) == counted(X, y, cv.split(X))
    twice = [s for i in (0, 1) for s in KFold(3, shuffle=True, random_state=i).split(X)]
    model = BKSClassifier(PAIR, cv=twice).fit(X, y)
    assert counts_of(model.combiner_) == counted(X, y, twice, weight=0.5)
    groups = np.arange(len(y)) % 7
    model = BKSClassifier(PAIR, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert counts_of(model.combiner_) == counted(
        X, y, GroupKFold(3).split(X, y, groups)
    )


def test_a_class_that_is_never_tested_keeps_its_column(wine):
    X, _, y, _ = wine
    y = np.r_[["early"] * 4, y[4:]]
    model = BKSClassifier(PAIR, cv=TimeSeriesSplit(3)).fit(X, y)
    assert_array_equal(model.combiner_.classes_, np.unique(y))
    assert model.predict_proba(X).shape == (len(y), 4)


def test_a_precomputed_kernel_equals_the_kernel(wine):
    X, _, y, _ = wine
    X = (X - X.mean(axis=0)) / X.std(axis=0)

    def predictions(kernel, X):
        members = [(f"C{C}", SVC(kernel=kernel, C=C)) for C in (0.01, 1)]
        model = BKSClassifier(members, cv=3)
        return cross_val_predict(model, X, y, cv=2, method="predict_proba")

    assert_allclose(predictions("precomputed", X @ X.T), predictions("linear", X))


@pytest.mark.parametrize(
    "model", [BKSClassifier(PAIR), BKSCombiner(), BKSCombiner(missing="skip")]
)
def test_multilabel_is_refused_in_our_words(model):
    bits = np.random.default_rng(0).integers(2, size=(30, 3))
    with pytest.raises(ValueError, match="MultiOutput"):
        model.fit(bits, bits)
