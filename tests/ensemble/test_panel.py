import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import run_check
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.metrics import fbeta_score, get_scorer, log_loss, make_scorer
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import PanelCombiner, member_outputs
from skdiversity.ensemble._panel import combiner as _panel
from skdiversity.ensemble._panel import model as _panel_model

SKILLS = [0.9, 0.8, 0.55, 0.5, 0.5, 0.45]


def panel(skills=SKILLS, n=1500, k=3, gaps=0.0, seed=0, shares=None):
    """Independent members, each right with its own probability; NaN is a gap."""
    rng, shape = np.random.default_rng(seed), (n, len(skills))
    y = rng.choice(k, n, p=shares)
    wrong = (y[:, None] + rng.integers(1, k, shape)) % k
    X = np.where(rng.random(shape) < skills, y[:, None], wrong)
    return np.where(rng.random(shape) < gaps, np.nan, X), y


def bayes(X, skills, k):
    odds = np.log((k - 1) * np.array(skills) / (1 - np.array(skills)))
    return softmax(np.stack([(c == X) @ odds for c in range(k)], axis=1), axis=1)


def first(y, n):
    return None if n == 0 else np.where(np.arange(len(y)) < n, y, np.nan)


def test_without_labels_it_is_the_equations():
    X, _ = panel(n=60, gaps=0.3)
    hot = X[:, :, None] == np.arange(3)
    votes = hot.sum(axis=1)
    frequency = votes.sum(axis=0) / votes.sum(axis=1).mean() + 1 / 3
    frequency /= frequency.sum()
    belief = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
    for _ in range(10):
        counts = np.einsum("ic,ija->jca", belief, hot)
        pool = (np.einsum("jcc->", counts) + 1) / (hot.sum() + 2)
        joint = np.tile(belief.sum(axis=0) + 1, (60, 1))
        for j, c in np.ndindex(6, 3):
            accuracy = (np.trace(counts[j]) + 2 * pool) / (hot[:, j].sum() + 2)
            typical = (1 - accuracy) * frequency / (1 - frequency[c])
            typical[c] = accuracy
            row = counts[j, c] + 4 * typical
            joint[:, c] *= np.prod((row / row.sum()) ** hot[:, j], axis=1)
        belief = joint / joint.sum(axis=1, keepdims=True)
    shares = (votes + frequency) / (votes.sum(axis=1, keepdims=True) + 1)
    assert_allclose(PanelCombiner().fit(X).predict_proba(X), (2 * shares + belief) / 3)


@pytest.mark.parametrize("confusions", [0, 10**6])
@pytest.mark.parametrize("n_labels", [0, 30, 3000])
def test_nears_the_bayes_rule_and_finds_the_accuracies(
    n_labels, confusions, monkeypatch
):
    monkeypatch.setattr(_panel_model, "_MAX_CONFUSIONS", confusions)
    X, y = panel(n=3000, gaps=0.2)
    model = PanelCombiner().fit(X, first(y, n_labels))
    X, y = panel(n=5000, gaps=0.2, seed=1)
    ideal = bayes(X, SKILLS, 3)
    assert model.score(X, y) > np.mean(ideal.argmax(axis=1) == y) - 0.02
    excess = log_loss(y, model.predict_proba(X)) - log_loss(y, ideal)
    assert excess < (0.01 if n_labels == 3000 else 0.25)
    assert_allclose(
        model.member_accuracy_,
        SKILLS if n_labels else np.nan,
        atol=0.13 if n_labels == 30 else 0.04,
    )


def test_only_labels_show_an_error_that_most_share():
    pair, y = panel([0.85, 0.4], n=600, k=2)
    X = np.where(
        np.random.default_rng(1).random((600, 5)) < 0.9, pair[:, [0, 1, 1, 1, 1]], 0
    )
    assert PanelCombiner().fit(X).score(X, y) < 0.55
    assert PanelCombiner().fit(X, first(y, 30)).score(X, y) > 0.75


def test_a_few_labels_do_not_spoil_a_good_panel():
    changes = []
    for seed in range(10):
        X, y = panel([0.55] * 9, n=500, k=4, seed=seed)
        scores = [PanelCombiner().fit(X, first(y, n)).score(X, y) for n in (0, 30)]
        changes.append(scores[1] - scores[0])
    assert np.mean(changes) > -0.015


def test_labels_teach_a_members_confusions():
    X, y = panel([0.95, 0.5, 0.5])
    X[:, 0] = (X[:, 0] + 1) % 3
    assert PanelCombiner().fit(X, y).score(X, y) > 0.93


def test_accuracy_with_all_labels_is_the_share_of_right_answers():
    X, y = panel(n=300, gaps=0.3)
    X[:40, 0] = 9
    weight = np.arange(300) % 4
    expected = weight @ (y[:, None] == X) / (weight @ ~np.isnan(X))
    assert_allclose(PanelCombiner().fit(X, y, weight).member_accuracy_, expected)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.permutations("abc"),
    st.sampled_from([0, 10, 80]),
    st.sampled_from(["blend", "average", "best"]),
    st.sampled_from([None, 2]),
)
def test_spelling_and_row_order_do_not_matter(seed, names, n_labels, strategy, size):
    X, y = panel([0.7] * 4, n=80, gaps=0.1, seed=seed)
    spell = np.array([*names, None])
    words = spell[np.nan_to_num(X, nan=3).astype(int)]
    truth = spell[np.where(np.arange(80) < n_labels, y, 3)]
    model = PanelCombiner(strategy=strategy, max_members=size)
    plain, spelt = (
        clone(model).fit(X, first(y, n_labels)),
        model.fit(words[::-1], truth[::-1]),
    )
    columns = np.searchsorted(spelt.classes_, names)
    assert_allclose(
        spelt.predict_proba(words)[:, columns], plain.predict_proba(X), atol=1e-6
    )
    proba = np.sort(plain.predict_proba(X), axis=1)
    clear = proba[:, -1] > proba[:, -2] + 1e-5
    assert_array_equal(
        spelt.predict(words)[clear], spell[plain.predict(X).astype(int)][clear]
    )


@pytest.mark.parametrize("strategy", ["blend", "average"])
def test_a_tie_is_shown_and_goes_to_the_first_label(strategy):
    X = [["a", "a"], ["b", "b"]] * 9 + [["a", "b"], ["b", "a"]]
    model = PanelCombiner(strategy=strategy).fit(X)
    proba = model.predict_proba([*X[-2:], [None, None]])
    assert_array_equal(proba[:, 0], proba[:, 1])
    assert model.predict(X[-2:]).tolist() == ["a", "a"]
    assert_allclose(model.confidence(X[-2:]), 0.5)
    assert_allclose(model.predict_proba([[None, None]]), 0.5)


@pytest.mark.parametrize("n_labels", [0, 600])
def test_rounding_does_not_break_a_tie(n_labels):
    X, y = panel(n=200)
    X, y = (np.concatenate([(part + i) % 3 for i in range(3)]) for part in (X, y))
    proba = PanelCombiner().fit(X, first(y, n_labels)).predict_proba([[None] * 6])
    assert np.ptp(proba) == 0


def test_the_average_is_the_vote_and_the_best_is_untouched():
    X, y = panel(SKILLS[::-1], n=300, gaps=0.1)
    votes = (X[:, :, None] == np.arange(3)).sum(axis=1)
    average = PanelCombiner(strategy="average").fit(X, y)
    assert_allclose(average.predict_proba(X), votes / votes.sum(axis=1, keepdims=True))
    best, heard = PanelCombiner(strategy="best").fit(X, y), ~np.isnan(X[:, 5])
    assert np.flatnonzero(best.support_).tolist() == [5]
    assert_array_equal(best.predict(X)[heard], X[heard, 5])


def test_answers_that_are_never_true():
    X, y = panel(n=300)
    junk = np.random.default_rng(1).random(X.shape) < 0.1
    odd, holed = np.where(junk, 10, X), np.where(junk, np.nan, X)
    assert PanelCombiner().fit(odd).classes_.tolist() == [0, 1, 2, 10]
    assert PanelCombiner().fit(odd, y).classes_.tolist() == [0, 1, 2]
    few = PanelCombiner().fit(odd[y < 2][:6], y[y < 2][:6])
    assert 2 in few.classes_ and few.classes_.dtype == y.dtype
    model = PanelCombiner(labels=[2, 1, 0])
    assert_allclose(
        model.fit(odd).predict_proba(odd), model.fit(holed).predict_proba(holed)
    )


@pytest.mark.parametrize("n_labels", [0, 30, 1500])
@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "best"},
        {"max_members": 1},
        {"costs": [0.1, 1, 1, 1, 1], "budget": 1},
    ],
)
def test_a_handful_of_answers_is_never_the_best(options, n_labels):
    X, y = panel([1, 0.6, 0.8, 0.6, 0.6], k=2)
    X[4:, 0] = np.nan
    model = PanelCombiner(**options).fit(X, first(y, n_labels))
    assert np.flatnonzero(model.support_).tolist() == [2]
    assert not n_labels or model.member_accuracy_.argmax() == 2


def test_nor_is_it_where_the_others_are_worse_than_a_guess():
    X, y = panel([1, 0.3, 0.45], k=2)
    X[4:, 0] = np.nan
    assert PanelCombiner(strategy="best").fit(X, y).support_.tolist() == [0, 0, 1]


def test_members_are_chosen_as_by_least_squares():
    X, y = panel([0.8, 0.75, 0.7, 0.65, 0.6, 0.5], gaps=np.linspace(0.3, 0, 6))
    X = X[:, [5, 0, 0, 3, 1, 1, 2, 4]]
    hot = np.dstack([X, np.tile(y[:, None], 8)])[..., None] == np.arange(3)
    hot = hot - hot.mean(axis=3, keepdims=True)
    hot -= hot.mean(axis=0)
    votes, truth = hot[:, :, 0].swapaxes(1, 2).reshape(-1, 8), hot[:, 0, 1].ravel()

    def residual(members):
        part = votes[:, members]
        return (
            np.square(truth - part @ np.linalg.lstsq(part, truth, rcond=None)[0])
            .sum()
            .round(6)
        )

    chosen = []
    for model in PanelCombiner().fit_path(X, y, [1, 2, 3, 4]):
        chosen.append(min(range(8), key=lambda j: residual([*chosen, j])))
        assert np.flatnonzero(model.support_).tolist() == sorted(chosen)


@pytest.mark.parametrize(
    ("skills", "costs", "kept"),
    [
        ([0.8, 0.75, 0.75, 0.75], [3, 1, 1, 1], [0, 1, 1, 1]),
        ([0.95, 0.6, 0.6, 0.6], [3, 0.1, 0.1, 0.1], [1, 0, 0, 0]),
    ],
)
def test_a_budget_buys_the_better_panel_and_others_have_no_effect(skills, costs, kept):
    X, y = panel(skills, k=2)
    model = PanelCombiner(costs=costs, budget=3).fit(X, y)
    assert model.support_.tolist() == kept
    others = np.where(model.support_, X, 7)
    assert_array_equal(model.predict_proba(others), model.predict_proba(X))
    outputs = member_outputs(model.set_params(budget=9).fit(X, y), X, y)
    assert_array_equal(outputs.combine(), model.predict(X))


@pytest.mark.parametrize("strategy", ["blend", "average", "best"])
@pytest.mark.parametrize("n_labels", [0, 200])
def test_the_path_equals_separate_fits(strategy, n_labels):
    X, y = panel(n=200, gaps=0.1)
    model, sizes = PanelCombiner(strategy=strategy), [2, 4, 9, None]
    for size, fitted in zip(sizes, model.fit_path(X, first(y, n_labels), sizes)):
        alone = PanelCombiner(strategy=strategy, max_members=size).fit(
            X, first(y, n_labels)
        )
        assert fitted.get_params() == alone.get_params()
        assert_array_equal(fitted.predict_proba(X), alone.predict_proba(X))
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "scoring", ["balanced_accuracy", "f1", make_scorer(fbeta_score, beta=2)]
)
def test_decisions_serve_the_scoring(scoring):
    X, y = panel([0.75] * 4, n=3000, k=2, shares=[0.95, 0.05])
    scorer = get_scorer(scoring)
    plain, aimed = (PanelCombiner(scoring=s).fit(X, y) for s in (None, scoring))
    assert_array_equal(plain.predict_proba(X), aimed.predict_proba(X))
    metric = scorer._score_func
    ideal = max(metric(y, X.sum(axis=1) > t, **scorer._kwargs) for t in range(4))
    assert scorer(aimed, X, y) > ideal - 0.02
    X[:, 0] = 0  # the most accurate member, and of no use
    best = PanelCombiner(strategy="best", scoring=scoring).fit(X, y)
    assert best.support_.argmax() == np.argmax(
        [metric(y, x, **scorer._kwargs) for x in X.T]
    )
    assert best.set_params(scoring=None).fit(X, y).support_[0]


def test_weights_count_but_their_scale_does_not():
    X, y = panel([0.9, 0.6], n=400, k=2)
    X[200:] = X[200:, ::-1].copy()
    model, weight = PanelCombiner(), np.repeat([1, 50], 200)
    proba = model.fit(X, y, weight).predict_proba(X)
    assert_array_equal(model.predict(X), X[:, 1])
    assert_allclose(model.fit(X, y, weight * 1e-9).predict_proba(X), proba)
    expected = model.fit(X[:200], y[:200]).predict_proba(X)
    assert_allclose(model.fit(X, y, weight == 1).predict_proba(X), expected)


def test_containers_agree():
    X, y = panel(n=100, gaps=0.2)
    expected = PanelCombiner().fit(X, first(y, 30)).predict_proba(X)
    frame = pd.DataFrame(X, columns=list("uvwxyz")).astype("Int64")
    columns = {c: [None if v is pd.NA else int(v) for v in frame[c]] for c in frame}
    truths = np.ma.masked_invalid(first(y, 30)), pd.Series(first(y, 30)).astype("Int64")
    tables = np.ma.masked_invalid(X), X.tolist(), frame, columns, pl.DataFrame(columns)
    for table, truth in itertools.product(tables, truths):
        model = pickle.loads(pickle.dumps(PanelCombiner().fit(table, truth)))
        assert_allclose(model.predict_proba(table), expected)
    reordered = dict(reversed(columns.items()))
    assert_array_equal(model.predict(reordered), model.predict(columns))


@pytest.mark.parametrize("n_labels", [0, 30, 200])
def test_other_spellings_are_read_and_other_numbers_refused(n_labels):
    X, y = panel(n=200, k=2)
    words, truth = (np.array(["no", "yes"], object)[v.astype(int)] for v in (X, y))
    truth[n_labels:] = None
    model = PanelCombiner().fit(words, truth)
    expected, untidy = model.predict_proba(words), words.copy()
    untidy[150:, 2] = [f" {word.title()}" for word in words[150:, 2]]
    assert_array_equal(model.predict_proba(untidy), expected)
    assert_array_equal(model.fit(untidy, truth).predict_proba(words), expected)
    if n_labels:
        with pytest.raises(ValueError, match="in the same labels"):
            model.fit(X, first(y + 1, n_labels))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"strategy": "vote"}, None, "strategy must be"),
        ({"max_members": 0}, None, "max_members"),
        ({"budget": 1}, None, "costs and budget"),
        ({"labels": [0]}, None, "only one class"),
        ({"labels": ["a", "b"]}, None, "labels holds strings"),
        ({"labels": [0, 1]}, [0, 1, 2], "y holds 2, which is not among labels"),
        ({"scoring": "f1"}, None, "scoring needs true labels"),
        ({"scoring": "f1"}, [0, 1, 2], "multiclass"),
        ({}, list("abc"), "y holds strings"),
        ({}, [0, 1], "inconsistent numbers"),
    ],
)
def test_bad_input_changes_nothing(options, y, message):
    model = PanelCombiner(**options)
    with pytest.raises(ValueError, match=message):
        model.fit([[0, 0], [1, 1], [2, 2]], y)
    assert vars(model) == model.get_params()


def test_minus_one_is_not_taken_for_a_gap_in_silence():
    X, y = panel(n=100)
    y[30:] = -1
    with pytest.raises(ValueError, match="y holds -1, which no member answers"):
        PanelCombiner().fit(X, y)


def test_limits(monkeypatch):
    with pytest.raises(ValueError, match="no answer"):
        PanelCombiner().fit([[None, None]])
    with pytest.raises(ValueError, match='pass labels="open"'):
        PanelCombiner().fit(np.arange(10_000).reshape(-1, 2))
    monkeypatch.setattr(_panel, "_MAX_ANSWERS", 3)
    with pytest.raises(ValueError, match="answers is 4, past the limit"):
        PanelCombiner().fit([[0, 1], [1, 1]])


def expected_failures(estimator):
    fractions = "the check passes fractions as labels, despite the categorical tag"
    return {
        "check_sample_weight_equivalence_on_dense_data": fractions,
        "check_sample_weight_equivalence_on_sparse_data": fractions,
        "check_positive_only_tag_during_fit": fractions,
        "check_classifiers_train": "where none of its features is a class, predict "
        "gives one of them",
        "check_classifiers_classes": "it passes numbers as answers to a y of strings",
    }


@parametrize_with_checks([PanelCombiner()], expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    run_check(check, estimator)


def test_an_answer_does_not_vouch_for_itself_where_few_answered():
    """Many guessers with three labelled answers each: none is known to be good."""
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=400), np.full((400, 400), np.nan)
    X[
        np.repeat(np.arange(400), 3),
        (np.arange(400)[:, None] + [0, 7, 19]).ravel() % 400,
    ] = rng.integers(2, size=1200)
    alone = np.where(np.eye(400), 1.0, np.nan)
    assert PanelCombiner().fit(X, y).confidence(alone).mean() < 0.6
