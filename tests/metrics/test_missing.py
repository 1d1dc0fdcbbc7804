"""Skipped and failed answers, against the same measures on complete tables."""

import pickle
import sys
import warnings
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gmean
from sklearn.exceptions import UndefinedMetricWarning

from skdiversity.metrics import (
    PairwiseCounts,
    diversity_decomposition,
    diversity_score,
    list_measures,
    make_measure,
    mutual_information_error,
    mutual_information_outputs,
    pairwise_diversity,
)
from skdiversity.metrics._input import read_predictions

PAIRWISE = [m for m in list_measures() if m.pairwise]
WHOLE = [m.name for m in list_measures() if m.input == "right_or_wrong"]


def table(kind, seed=0, n=120, size=4, n_classes=3):
    rng = np.random.default_rng(seed)
    y, gaps = rng.integers(n_classes, size=n), rng.random((n, size)) < 0.3
    if kind == "probabilities":
        return y, rng.dirichlet(np.ones(n_classes), (n, size)), gaps
    if kind in ("signed_residuals", "real_outputs"):
        noise = rng.normal(size=(n, size)) + rng.normal(size=(n, 1))
        return y + 1e5, (y[:, None] + noise).round(1) + 1e5, gaps
    guesses = rng.integers(n_classes, size=(n, size))
    return (
        y,
        np.where(rng.random((n, size)) < rng.random((n, 1)), guesses, y[:, None]),
        gaps,
    )


def holed(y_pred, gaps):
    y_pred = y_pred.astype(float)
    y_pred[gaps] = np.nan
    return y_pred


def on_shared_rows(y, y_pred, gaps, sample_weight=None, **params):
    matrix = np.empty((gaps.shape[1],) * 2)
    for i, j in combinations_with_replacement(range(len(matrix)), 2):
        rows = ~gaps[:, i] & ~gaps[:, j]
        weight = None if sample_weight is None else sample_weight[rows]
        matrix[i, j] = matrix[j, i] = pairwise_diversity(
            y[rows], y_pred[rows][:, [i, j]], sample_weight=weight, **params
        )[0, int(i != j)]
    return matrix


@pytest.mark.parametrize("weights", ["none", "whole", "real"])
@pytest.mark.parametrize("info", PAIRWISE, ids=lambda info: info.name)
def test_a_pair_is_measured_on_its_shared_rows(info, weights):
    y, y_pred, gaps = table(info.input)
    weight = {"whole": np.arange(120) % 3, "real": np.linspace(0.01, 2.1, 120)}
    params = {"measure": info.name, "sample_weight": weight.get(weights)}
    assert_allclose(
        pairwise_diversity(y, holed(y_pred, gaps), missing="skip", **params),
        on_shared_rows(y, y_pred, gaps, **params),
        rtol=1e-7,
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("kind", "n_classes", "params"),
    [
        ("labels", 20, {"measure": "I_O"}),
        ("labels", 20, {"measure": "label_kappa"}),
        ("real_outputs", 3, {"measure": "I_SE", "delta": [0.45, 1.05, 1.55]}),
        ("real_outputs", 3, {"delta": 0.15, "n_bins": 15, "max_error": 3}),
        ("probabilities", 3, {"measure": "symmetric_kl", "reduction": "mean"}),
        ("probabilities", 3, {"measure": "q"}),
    ],
)
def test_a_mask_means_not_asked_whatever_it_hides(kind, n_classes, params):
    y, y_pred, gaps = table(kind, n=400, n_classes=n_classes)
    masked = np.ma.masked_array(y_pred.astype(float))
    masked.data[gaps], masked[gaps] = np.inf, np.ma.masked
    expected = on_shared_rows(y, y_pred, gaps, **params)
    for missing in ("raise", "skip", "wrong"):
        found = pairwise_diversity(y, masked, missing=missing, **params)
        assert_allclose(found, expected, atol=1e-10)
    assert np.isinf(masked.data[gaps]).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(PAIRWISE), st.integers(25, 40))
def test_small_tables_are_undefined_where_their_shared_rows_are(seed, info, n):
    y, y_pred, gaps = table(info.input, seed, n, size=3, n_classes=2)
    gaps[:5] = False
    if y_pred.ndim == 2:
        y_pred[~gaps[:, 1], 0] = y_pred[0, 0]  # constant beside just one other member
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        found = pairwise_diversity(
            y, holed(y_pred, gaps), measure=info.name, missing="skip"
        )
        expected = on_shared_rows(y, y_pred, gaps, measure=info.name)
    assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("measure", [*WHOLE, "I_E", "I_SE", "phi_R"])
def test_a_failure_is_an_error(measure):
    y, y_pred, gaps = table("labels", n=400)
    gaps[0] = True
    filled = np.where(gaps, (y[:, None] + 1) % 3, y_pred)
    found = diversity_score(y, holed(y_pred, gaps), measure=measure, missing="wrong")
    assert found == pytest.approx(diversity_score(y, filled, measure=measure))


def test_a_failure_is_an_output_of_its_own_and_the_greatest_error():
    _, y_pred, gaps = table("labels", n=2000)
    found = mutual_information_outputs(holed(y_pred, gaps), missing="wrong")
    assert found == pytest.approx(mutual_information_outputs(np.where(gaps, 9, y_pred)))
    y, y_pred, gaps = table("real_outputs")
    assert_allclose(
        pairwise_diversity(y, holed(y_pred, gaps), delta=[1, 2], missing="wrong"),
        pairwise_diversity(y, np.where(gaps, y[:, None] + 2.5, y_pred), delta=[1, 2]),
    )
    with pytest.raises(ValueError, match="no residual"):
        diversity_score(
            y, holed(y_pred, gaps), measure="residual_correlation", missing="wrong"
        )


@pytest.mark.parametrize(
    "measure", [m for m in WHOLE if m not in {info.name for info in PAIRWISE}]
)
def test_a_sample_counts_with_the_members_that_were_asked(measure):
    # Three seats, each filled by one of two members: the table of the three again.
    y, y_pred, _ = table("labels", size=3)
    first = np.arange(120)[:, None] % 2 == 0
    wide = np.ma.masked_array(np.tile(y_pred, 2), np.repeat(np.c_[first, ~first], 3, 1))
    if measure == "effective_members":
        y, y_pred, wide.data[1::2] = y[::2].repeat(2), y_pred[::2], wide.data[::2]
        y_pred = y_pred.repeat(2, axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        found = diversity_score(y, wide, measure=measure)
    assert found == pytest.approx(diversity_score(y, y_pred, measure=measure))


def test_a_lone_answer_says_nothing_of_diversity():
    y_pred = [[0, 1, None], [1, 1, 1], [None, 1, None]]
    found = diversity_score([0] * 3, y_pred, measure="kohavi_wolpert", missing="skip")
    assert found == (1 / 4 + 0) / 2


@pytest.mark.parametrize("info", PAIRWISE, ids=lambda info: info.name)
def test_too_few_shared_samples_give_nan_and_one_warning(info):
    y, y_pred, gaps = table(info.input)
    gaps[:] = False
    gaps[:60, 0] = gaps[64:, 1] = gaps[:, 3] = True
    with pytest.warns(UndefinedMetricWarning) as caught:
        found = pairwise_diversity(
            y, holed(y_pred, gaps), measure=info.name, missing="skip"
        )
    assert len(caught) == 1
    assert "'member_3', 'member_0' with 'member_1'," in str(caught[0].message)
    assert np.isnan([found[0, 1], found[1, 0], *found[3]]).all()
    assert np.isfinite(found[:2, 2]).all()


def test_an_index_sums_the_pairs_that_are_defined():
    y, y_pred, gaps = table("labels")
    gaps[:60, 0] = gaps[60:, 1] = True
    masked = np.ma.masked_array(y_pred, gaps)
    with pytest.warns(UndefinedMetricWarning):
        assert diversity_score(
            y, masked, measure="phi_R", method="plugin", diagonal=True
        ) == pytest.approx(np.nansum(pairwise_diversity(y, masked)))
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(diversity_score(y, masked[:, :2], measure="phi_R"))


@pytest.mark.parametrize(
    "params", [{}, {"measure": "I_SE"}, {"measure": "I_O"}, {"method": "heldout"}]
)
def test_joint_measures_refuse_skipped_answers(params):
    y, y_pred, gaps = table("labels")
    with pytest.raises(ValueError, match="needs whole rows.*'phi_R'"):
        diversity_score(y, holed(y_pred, gaps), missing="skip", **params)


def test_rows_without_a_truth_or_an_answer_are_left_out():
    y, y_pred, _ = table("labels")
    weight, groups = np.arange(120.0), np.arange(120) // 7
    truth, answers = holed(y, np.arange(120) == 5), holed(y_pred, np.arange(120) < 3)
    read = read_predictions(truth, answers, weight, groups=-groups, missing="skip")
    kept = np.r_[3, 4, 6:120]
    assert (read.n_left_out, read.asked, read.answered) == (3, None, None)
    assert_array_equal(read.rows, kept)
    assert_array_equal(read.groups, groups[kept])
    assert mutual_information_error(
        truth, answers, sample_weight=weight, missing="skip"
    ) == mutual_information_error(y[kept], y_pred[kept], sample_weight=weight[kept])


@pytest.mark.parametrize("words", [["no", "yes", "maybe"], [3, 5, 8], [False, True]])
@pytest.mark.parametrize(
    "container",
    [
        lambda columns: columns,
        lambda columns: list(zip(*columns.values())),
        lambda columns: [
            [np.nan if answer is None else answer for answer in row]
            for row in zip(*columns.values())
        ],
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns, dtype="category"),
        pl.DataFrame,
        pa.table,
    ],
)
def test_every_container_has_its_own_way_to_say_missing(container, words):
    y, y_pred, gaps = table("labels", n_classes=len(words))
    columns = {
        name: [None if gap else words[code] for code, gap in zip(codes, holes)]
        for name, codes, holes in zip("abcd", y_pred.T, gaps.T)
    }
    data = [words[code] for code in y], container(columns)
    assert_allclose(
        pairwise_diversity(*data, missing="skip"), on_shared_rows(y, y_pred, gaps)
    )
    with pytest.raises(ValueError, match='missing="skip".*missing="wrong"'):
        pairwise_diversity(*data)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "missing", "message"),
    [
        ([0, 1], [[0, 1], [0, 1]], "drop", "missing must be one of"),
        ([0, 1], [[0, np.inf], [None, 1]], "skip", r"y_pred\[0, 1\] is inf"),
        ([0, 1], [[0, np.inf], [np.nan, 1]], "wrong", r"y_pred\[0, 1\] is inf"),
        ([0, 1], [[None, None], [None, None]], "skip", "Every value of y_pred"),
        ([0, None], [[None, None], [0, 1]], "skip", "No sample has"),
    ],
)
def test_bad_gaps(y_true, y_pred, missing, message):
    with pytest.raises(ValueError, match=message):
        diversity_score(y_true, y_pred, missing=missing)


def test_counts_are_exact_where_nearly_all_are_asked_and_wrong():
    y_pred = np.ones((20_000, 2))
    y_pred[0, 0], y_pred[1, 1] = np.nan, 0
    found = pairwise_diversity(
        np.zeros(20_000), y_pred, measure="double_fault", missing="skip"
    )
    assert_array_equal(
        found, [[1, 19_998 / 19_999], [19_998 / 19_999, 19_999 / 20_000]]
    )


def test_gaps_are_found_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    read = read_predictions(["a", "b"], [["a", None], [np.nan, "b"]], missing="skip")
    assert_array_equal(read.asked, np.eye(2))


def test_a_users_function_sees_the_shared_rows():
    y, y_pred, gaps = table("labels")
    masked = np.ma.masked_array(y_pred, gaps)
    how = {"input": "right_or_wrong", "greater_is_diverse": True}
    differ = make_measure(lambda a, b: np.mean(a != b), pairwise=True, **how)
    assert_allclose(
        pairwise_diversity(y, masked, measure=differ),
        on_shared_rows(y, y_pred, gaps, measure="disagreement"),
    )
    with pytest.raises(ValueError, match="needs whole rows"):
        diversity_score(y, masked, measure=make_measure(np.mean, pairwise=False, **how))


@pytest.mark.parametrize("missing", ["skip", "wrong"])
@pytest.mark.parametrize("measure", ["I_E", "q"])
def test_counts_add_batches_with_and_without_gaps(measure, missing):
    y, y_pred, gaps = table("real_outputs")
    gaps[:40], y[100:], weight = False, np.nan, np.linspace(1, 2, 120)
    y_pred, params = holed(y_pred, gaps), {"delta": [0.55, 1.55], "missing": missing}
    parts = [
        PairwiseCounts(**params).update(y[rows], y_pred[rows], weight[rows])
        for rows in np.split(np.arange(120), [20, 40, 43, 100])
    ]
    expected = pairwise_diversity(
        y, y_pred, measure=measure, sample_weight=weight, **params
    )
    for order in (parts, parts[::-1]):
        counts = pickle.loads(pickle.dumps(sum(order)))
        assert_allclose(counts.pairwise(measure), expected)


def test_counts_pickled_before_gaps_existed_take_some():
    y, y_pred, gaps = table("labels")
    gaps[:40] = False
    counts = PairwiseCounts().update(y[:40], y_pred[:40])
    del counts.missing, counts._counts.beside, counts._counts.overlap
    counts = pickle.loads(pickle.dumps(counts))
    counts.update(y[40:], holed(y_pred, gaps)[40:], missing="skip")
    assert_allclose(counts.pairwise(), on_shared_rows(y, y_pred, gaps))


@pytest.mark.parametrize(
    ("loss", "kind", "missing"),
    [
        ("squared", "real_outputs", "skip"),
        ("log", "probabilities", "skip"),
        ("zero_one", "labels", "skip"),
        ("zero_one", "labels", "wrong"),
    ],
)
def test_the_decomposition_combines_those_that_answered(loss, kind, missing):
    y, y_pred, gaps = table(kind)
    gaps[0] = True
    terms = []
    for truth, answers, gap in zip(y, y_pred, gaps):
        said = answers[~gap]
        if missing == "wrong":
            vote = np.bincount(said).argmax() if len(said) else None
            terms.append([vote != truth, np.mean(gap | (answers != truth))])
        elif len(said) and loss == "zero_one":
            terms.append([np.bincount(said).argmax() != truth, np.mean(said != truth)])
        elif len(said) and loss == "squared":
            terms.append([(said.mean() - truth) ** 2, np.mean((said - truth) ** 2)])
        elif len(said):
            ensemble = gmean(said)[truth] / gmean(said).sum()
            terms.append([-np.log(ensemble), -np.log(said[:, truth]).mean()])
    ensemble, members = np.mean(terms, axis=0)
    found = diversity_decomposition(y, holed(y_pred, gaps), loss=loss, missing=missing)
    assert_allclose(
        [found.ensemble_loss, found.member_loss, found.diversity],
        [ensemble, members, members - ensemble],
    )
