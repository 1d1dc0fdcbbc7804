"""Tables that are easy to misread silently, each with its correct value."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.metrics import make_scorer, mean_squared_error, roc_auc_score

from skdiversity import (
    BKSCombiner,
    DiversityReport,
    PanelCombiner,
    ProbabilityBlender,
    RegressionBlender,
    diversity_report,
)
from skdiversity._data.containers import Cells
from skdiversity.metrics import PairwiseCounts, diversity_score, pairwise_diversity

QUICK = {"remedies": False, "n_permutations": 19, "method": "plugin"}
rng = np.random.default_rng(0)
Y = rng.integers(2, size=600)
MARGINS = 2 * Y[:, None] - 1 + rng.normal(size=(600, 1)) + rng.normal(size=(600, 4))
PROBA = pd.DataFrame(expit(MARGINS), columns=list("abcd"))
VOTES, GAPS = (MARGINS > 0).astype(int), rng.random((600, 4)) < 0.4
PRICE = np.exp(rng.normal(12, 0.4, size=600))
PRICES = pd.DataFrame(
    PRICE[:, None] * rng.lognormal(0, 0.1, (600, 4)), columns=[*"abcd"]
)


def findings(y, table, **options):
    return DiversityReport.from_predictions(y, table, **QUICK | options).to_dict()


def loss(y, table, **options):
    return findings(y, table, **options)["ensemble"]["loss"]["value"]


def test_two_columns_for_each_member():
    columns = {f"{m}__{k}": abs(1 - k - PROBA[m]) for m in PROBA for k in (0, 1)}
    expected = np.mean((PROBA.mean(axis=1) > 0.5) != Y)
    assert loss(Y, pd.DataFrame(columns)) == pytest.approx(expected)
    assert loss(Y, pd.DataFrame(columns).to_numpy()) == pytest.approx(expected)


def test_response_and_layout_say_what_a_table_holds():
    expected = 1 - roc_auc_score(Y, MARGINS.mean(axis=1))
    options = {"scoring": "roc_auc", "response": "decision_function"}
    assert loss(Y, MARGINS, **options) == pytest.approx(expected)
    both = np.stack([0 * MARGINS, MARGINS], axis=2).reshape(600, 8)
    assert loss(Y, both, layout="member_class", **options) == pytest.approx(expected)
    opposed = np.c_[PROBA["a"], 1 - PROBA["a"], PROBA["b"], 1 - PROBA["b"]]
    assert findings(Y, opposed, layout="member")["n_members"] == 4


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
@pytest.mark.parametrize(
    "column", [{"part": np.arange(600) % 5}, {"kfold": Y[::-1]}, {"c": MARGINS[:, 2]}]
)
def test_a_column_that_is_no_probability_is_named(scoring, column):
    with pytest.raises(ValueError, match=f"'{next(iter(column))}'"):
        findings(Y, PROBA.assign(**column), scoring=scoring)


def test_two_classes_are_never_a_regression_in_silence():
    with pytest.raises(ValueError, match="response='decision_function'"):
        findings(Y, MARGINS, scoring="roc_auc")
    with pytest.raises(ValueError, match="scoring is for classifiers"):
        findings(PRICE, PRICES, scoring="accuracy")
    with pytest.raises(ValueError, match="neither labels nor probabilities"):
        findings(Y, MARGINS)
    with pytest.raises(ValueError, match="neither labels nor probabilities"):
        diversity_score(Y, MARGINS, measure="effective_members")


@pytest.mark.parametrize("table", [MARGINS, PROBA, VOTES])
@pytest.mark.parametrize(
    "scoring",
    [
        "neg_mean_squared_error",
        make_scorer(mean_squared_error, greater_is_better=False),
    ],
)
def test_a_regressions_scoring_settles_the_task(table, scoring):
    expected = mean_squared_error(Y, table.mean(axis=1))
    assert loss(Y, table, scoring=scoring) == pytest.approx(expected)


@given(st.integers(0, 99), st.sampled_from([3, 5, 10, 26]), st.sampled_from([2, 3]))
def test_rounded_probabilities_are_renormalised(seed, k, decimals):
    y = np.arange(4 * k) % k
    logits = np.random.default_rng(seed).normal(size=(4 * k, 3, k))
    rounded = softmax(logits + np.eye(k)[y][:, None], axis=2).round(decimals)
    kept, exact = rounded.copy(), rounded / rounded.sum(axis=2, keepdims=True)
    blend = ProbabilityBlender(strategy="average").fit(rounded.reshape(4 * k, -1), y)
    assert_allclose(blend.predict_proba(rounded.reshape(4 * k, -1)), exact.mean(axis=1))
    kl = [diversity_score(y, p, measure="jensen_shannon") for p in (rounded, exact)]
    assert kl[0] == pytest.approx(kl[1])
    assert_array_equal(rounded, kept)


@pytest.mark.parametrize(
    "matrix", [sparse.csr_array, sparse.coo_matrix, sparse.dok_array]
)
def test_an_empty_cell_that_cannot_be_an_answer_was_not_asked(matrix):
    table, holed = matrix((VOTES + 1) * ~GAPS), np.where(GAPS, np.nan, VOTES + 1)
    for model in PanelCombiner(), BKSCombiner(missing="skip"):
        expected = model.fit(holed, Y + 1).predict_proba(holed)
        assert_allclose(model.predict_proba(table), expected)
        assert_allclose(model.fit(table, Y + 1).predict_proba(table), expected)
    assert loss(Y + 1, table) == loss(Y + 1, holed, missing="skip")
    kappa = {"measure": "label_kappa"}
    expected = diversity_score(None, holed, missing="skip", **kappa)
    assert diversity_score(None, table, labels=[1, 2], **kappa) == expected
    with pytest.raises(ValueError, match="empty cells may mean"):
        diversity_score(None, table, **kappa)
    assert loss(Y, matrix(VOTES)) == loss(Y, VOTES)


def test_a_sparse_table_of_numbers_far_from_zero():
    with pytest.raises(ValueError, match="empty cells"):
        RegressionBlender().fit(sparse.csr_array(PRICES.mask(GAPS, 0)), PRICE + 1e5)


@pytest.mark.parametrize("size", [3, 4])
def test_a_member_that_changed_since_fit_is_named(size):
    proba, prices = PROBA.iloc[:, :size], PRICES.iloc[:, :size]
    blend = ProbabilityBlender().fit(proba[:300], Y[:300])
    with pytest.warns(UserWarning, match="In X, 'b' is negatively correlated"):
        blend.predict(proba.assign(b=1 - proba["b"])[300:])
    blend = RegressionBlender().fit(prices[:300], PRICE[:300])
    for change in np.log, lambda x: x / 1000:
        with pytest.warns(UserWarning, match="In X, 'b' seems to be on another scale"):
            blend.predict(prices.assign(b=change(prices["b"]))[300:])


def test_new_samples_may_differ_from_the_old_ones():
    blend = ProbabilityBlender().fit(PROBA, Y)
    unsure = np.abs(logit(blend.predict_proba(PROBA)[:, 1])).argsort()[:150]
    for rows in unsure, np.flatnonzero(Y), np.flatnonzero(Y == 0):
        assert len(blend.predict(PROBA.iloc[rows])) == len(rows)
    blend = RegressionBlender().fit(PRICES, PRICE)
    for table in PRICES * 50, PRICES.iloc[PRICE.argsort()[:120]]:
        formula = table @ blend.weights_ + blend.intercept_
        assert np.corrcoef(blend.predict(table), formula)[0, 1] > 0.9


@pytest.mark.parametrize("combiner", [PanelCombiner, RegressionBlender])
@pytest.mark.parametrize("container", [dict, pd.Series])
def test_costs_by_worker_id(combiner, container):
    table = pd.DataFrame(VOTES, columns=[42, 7, 1000, 3])
    costs = container({3: 1, 42: 5, 1000: 1, 7: 5})
    model = combiner(costs=costs, budget=2).fit(table, Y)
    assert table.columns[model.support_].tolist() == [1000, 3]
    with pytest.raises(ValueError, match="no entry for 7"):
        combiner(costs=container({3: 1, 42: 5, 1000: 1}), budget=2).fit(table, Y)


def test_frames_for_other_classes_are_refused():
    frames = {m: pd.DataFrame({"no": 1 - p, "Yes": p}) for m, p in PROBA.items()}
    with pytest.raises(ValueError, match="columns for no, Yes, but the classes are"):
        ProbabilityBlender().fit(frames, np.array(["no", "yes"])[Y])


def test_batches_are_matched_by_name():
    table = pd.DataFrame(np.where(GAPS, np.nan, VOTES), columns=[42, 7, 1000, 3])
    counts = PairwiseCounts(missing="skip").update(Y[:300], table[:300])
    counts.update(Y[300:], table[300:][[3, 42, 7, 1000]])
    assert_allclose(counts.pairwise(), pairwise_diversity(Y, table, missing="skip"))


def test_a_report_reads_its_table_once(monkeypatch, members):
    reads, read = [], Cells.of.__func__
    counted = classmethod(
        lambda *args, **kw: reads.append(args[2]) or read(*args, **kw)
    )
    monkeypatch.setattr(Cells, "of", counted)
    for table in PROBA, VOTES:
        assert DiversityReport.from_predictions(Y, table).to_dict()["remedies"]
    assert diversity_report(members, MARGINS, Y, cv=2).to_dict()["remedies"]
    assert reads == ["y_pred", "y_pred"]
