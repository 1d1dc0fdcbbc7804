"""Answers that differ by item, and the confidence of a panel."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import DiversityReport, PanelCombiner
from skdiversity._data.reader import read_table
from skdiversity.ensemble._panel.combiner import tied_answers
from skdiversity.members._from_table import outputs_of_table
from skdiversity.metrics import diversity_score

SKILLS = np.array([0.3, 0.7, 0.2, 0.4])


def sums(n=1500, skills=SKILLS, n_wrong=20, seed=0):
    """Independent members, each wrong in one of `n_wrong` ways."""
    rng, shape = np.random.default_rng(seed), (n, len(skills))
    y = rng.integers(10**6, size=n) / 4
    errors = rng.choice(np.r_[-n_wrong // 2 : 0, 1 : n_wrong // 2 + 1], shape)
    return y[:, None] + errors * (rng.random(shape) > skills), y


def first(y, n):
    return np.where(np.arange(len(y)) < n, y, np.nan)


@pytest.mark.parametrize("n_labels", [0, 100, 1500])
def test_open_answers_near_the_bayes_rule(n_labels):
    X, y = sums()
    panel = PanelCombiner(labels="open").fit(X, first(y, n_labels))
    expected = SKILLS if n_labels else np.nan
    assert_allclose(panel.member_accuracy_, expected, atol=0.06)
    X, y = sums(3000, seed=1)
    odds = np.log(20 * SKILLS / (1 - SKILLS))
    ideal = X[np.arange(3000), ((X[:, :, None] == X[:, None]) @ odds).argmax(axis=1)]
    assert panel.score(X, y) > np.mean(ideal == y) - 0.005
    if n_labels:
        assert abs(panel.confidence(X).mean() - panel.score(X, y)) < 0.05
    assert not hasattr(panel, "classes_") and not hasattr(panel, "predict_proba")


@settings(max_examples=20, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["93", "4", "-3", "x", None]), min_size=4, max_size=4),
        min_size=1,
        max_size=6,
    )
)
def test_the_answer_is_one_that_was_given_and_a_vote_is_counted(rows):
    X, y = (part.astype(str) for part in sums(60))
    blend = PanelCombiner(labels="open").fit(X, y)
    vote = PanelCombiner(labels="open", strategy="average").fit(X, y)
    results = blend.predict(rows), vote.predict(rows), vote.confidence(rows)
    for row, blended, voted, share in zip(rows, *results):
        counts = Counter(filter(None, row))
        assert blended in (counts or [None])
        assert voted == min(counts, key=lambda a: (-counts[a], a), default=None)
        assert share == pytest.approx(counts[voted] / max(counts.total(), 1))


def test_numbers_and_strings_are_the_same_answers():
    X, y = sums(300)
    words, truth = X.astype(str), y.astype(str)
    panel = PanelCombiner(labels="open")
    expected = panel.fit(words, truth).confidence(words)
    assert_allclose(panel.fit(X, y).confidence(X), expected, atol=1e-6)
    wrong = np.corrcoef((y[:, None] != X).T)[np.triu_indices(4, 1)].mean()
    for pair in ((y, X), (truth, words)):
        worth = diversity_score(*pair, measure="effective_members", labels="open")
        assert worth == pytest.approx(4 / (1 + 3 * wrong))
    with pytest.raises(ValueError, match="could never match"):
        panel.predict(words)


def test_fewer_open_members_pass_over_a_copy():
    X, y = sums(skills=np.array([0.7, 0.6, 0.55, 0.1]))
    X = X[:, [3, 0, 0, 1, 2]]
    one, three = PanelCombiner(labels="open").fit_path(X, y, [1, 3])
    best = PanelCombiner(labels="open", strategy="best").fit(X, y)
    assert one.support_.tolist() == best.support_.tolist() == [0, 1, 0, 0, 0]
    assert three.support_.tolist() == [0, 1, 0, 1, 1]
    assert_array_equal(one.predict(X), X[:, 1])
    for panel in (one, best):
        assert_allclose(panel.confidence(X), np.mean(X[:, 1] == y), atol=0.005)
    assert cross_val_score(three, X, y, scoring=None, cv=2).min() > 0.73


def test_numbering_within_rows_gives_the_truth_no_advantage():
    X, y = sums(400)
    X[::7, 1:] = np.nan
    outputs = outputs_of_table(read_table(X, y, labels="open", missing="skip"))
    table = outputs.table
    assert_array_equal((table.y_pred == table.y_true) & table.answered, y[:, None] == X)
    for strategy in ("blend", "average"):
        panel = PanelCombiner(labels="open", strategy=strategy)
        expected = panel.fit(X, y).confidence(X)
        assert_allclose(panel.fit(table).confidence(table), expected, atol=1e-6)
    votes = (X[:, :, None] == X[:, None]).sum(axis=2)
    leads = votes == votes.max(axis=1, keepdims=True)
    tied = tied_answers(panel, table, outputs.classes)
    chance = (leads & (y[:, None] == X)).sum(axis=1) / leads.sum(axis=1)
    assert_allclose(tied[:, -1] / tied.sum(axis=1), chance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "correct"}, "nothing to combine"),
        ({"labels": "open", "scoring": "f1"}, 'scoring must be None or "accuracy"'),
    ],
)
def test_bad_options_change_nothing(options, message):
    panel = PanelCombiner(**options)
    with pytest.raises(ValueError, match=message):
        panel.fit([[0, 1], [1, 1]], [0, 1])
    assert vars(panel) == panel.get_params()


def judges(n, seed):
    """Nine judges of unequal skill, who find the same items hard."""
    rng = np.random.default_rng(seed)
    y = rng.integers(6, size=n)
    scores = rng.normal(size=(n, 9, 6)) + rng.normal(size=(n, 1, 6))
    scores += np.linspace(1, 3, 9)[:, None] * np.eye(6)[y, None]
    return scores.argmax(axis=2).astype(float), y


@pytest.mark.parametrize("labels", [None, "open"])
def test_confidence_holds_when_fewer_members_answer(labels):
    panel = PanelCombiner(labels=labels).fit(*judges(2500, 0))
    X, y = judges(4000, 1)
    for members in ([0], [4], [8], [0, 1], [2, 7], [1, 3, 5, 6], range(9)):
        some = np.where(np.isin(np.arange(9), members), X, np.nan)
        confidence, is_right = panel.confidence(some), panel.predict(some) == y
        assert confidence.mean() == pytest.approx(is_right.mean(), abs=0.05)


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_confidence_is_the_probability_of_the_prediction(scoring):
    X, y = judges(300, 0)
    panel = PanelCombiner(scoring=scoring).fit(X.clip(max=1), y.clip(max=1))
    proba, answers = panel.predict_proba(X.clip(max=1)), panel.predict(X.clip(max=1))
    assert_array_equal(panel.confidence(X.clip(max=1)), proba[range(300), answers])


@settings(max_examples=8, deadline=None)
@given(st.permutations(range(4)), st.sampled_from(["blend", "average"]))
def test_the_order_of_the_columns_does_not_matter(order, strategy):
    X, y = judges(150, 0)
    # The labels show only the later classes, which must not win the ties.
    panel, truth = PanelCombiner(strategy=strategy), np.where(y > 3, y, np.nan)
    expected = panel.fit(X[:, :4], truth).predict(X[:, :4])
    assert_array_equal(panel.fit(X[:, order], truth).predict(X[:, order]), expected)
    if strategy == "average":
        votes = (X[:, :4, None] == np.arange(6)).sum(axis=1)
        assert_array_equal(expected, votes.argmax(axis=1))


def unlearnable(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    X = np.where(rng.random((600, 6)) < 0.8, y[:, None], 1 - y[:, None])
    if kind == "no overlap":
        return np.where(np.arange(600)[:, None] % 6 == np.arange(6), X, np.nan), y
    if kind == "one shared item":
        keep = np.arange(600)[:, None] % 6 == np.arange(6)
        keep[0] = True
        return np.where(keep, X, np.nan), y
    says = np.ones(6) if kind == "only ones" else np.arange(6) % 2
    return np.where(says == X, X, np.nan), y


@pytest.mark.parametrize(
    "kind", ["no overlap", "one shared item", "only ones", "one label each"]
)
def test_it_says_when_nothing_can_be_learned(kind):
    X, y = unlearnable(kind)
    panel = PanelCombiner(labels=[0, 1]).fit(X)
    assert np.isnan(panel.member_accuracy_).all()
    votes = (X[:, :, None] == [0, 1]).sum(axis=1)
    assert_allclose(panel.confidence(X), votes.max(axis=1) / votes.sum(axis=1).clip(1))
    clear = votes[:, 0] != votes[:, 1]
    assert_array_equal(panel.predict(X)[clear], votes.argmax(axis=1)[clear])
    expected = (y[:, None] == X)[:300].sum(axis=0) / np.isfinite(X[:300]).sum(axis=0)
    assert_allclose(panel.fit(X, first(y, 300)).member_accuracy_, expected)


@pytest.mark.parametrize("labels", [None, "open"])
def test_a_member_that_nobody_checks_has_no_accuracy(labels):
    X, y = judges(300, 0)
    y = np.where(np.arange(300) < 200, np.nan, y)
    X[:100, 1:] = X[100:, 0] = np.nan
    with pytest.warns(UserWarning, match="accuracy of 'member_0' cannot be learned"):
        panel = PanelCombiner(labels=labels, strategy="best").fit(X, y)
    assert np.flatnonzero(np.isnan(panel.member_accuracy_)).tolist() == [0]
    assert not panel.support_[0]


@parametrize_with_checks([PanelCombiner(labels="open")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_labels", [0, 100, 300])
def test_open_answers_that_are_not_declared_give_one_that_a_member_gave(n_labels):
    X, y = sums(300)
    truth = np.where(np.arange(300) < n_labels, y.astype(str), None)
    panel = PanelCombiner().fit(X.astype(str), truth)
    new, y_new = (part.astype(str) for part in sums(500, seed=1))
    assert (panel.predict(new)[:, None] == new).any(axis=1).all()
    vote = PanelCombiner(labels="open", strategy="average").fit(new)
    assert panel.score(new, y_new) > vote.score(new, y_new) - 0.03
    with pytest.raises(ValueError, match='labels="open"'):
        DiversityReport.from_predictions(y, X)
    with pytest.raises(ValueError, match="No answer in X equals its truth"):
        PanelCombiner(labels="open").fit(new, y_new.astype(object) + " kg")
