"""The plug-in measures against their equations, cell by cell."""

import warnings
from collections import Counter
from itertools import product
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

from skdiversity.metrics import (
    SaturationWarning,
    diversity_score,
    mutual_information_error,
    mutual_information_outputs,
    mutual_information_specific_error,
    pairwise_diversity,
)

pytestmark = pytest.mark.filterwarnings("ignore::skdiversity.metrics.SaturationWarning")
PLUGIN = {"method": "plugin"}


def naive(codes, least_errors=0):
    n = len(codes)
    own = [Counter(column) for column in codes.T.tolist()]
    total = 0.0
    for cell, count in Counter(map(tuple, codes.tolist())).items():
        if sum(c > 0 for c in cell) >= least_errors:
            alone = sum(log(own[k][c] / n) for k, c in enumerate(cell))
            total += count / n * (log(count / n) - alone)
    return total


def naive_matrix(codes, least_errors=0):
    size = codes.shape[1]
    pairs = product(range(size), repeat=2)
    return np.reshape([naive(codes[:, p], least_errors) for p in pairs], (size, size))


def naive_bins(errors, delta, n_bins):
    width = (errors.max() - delta) / (n_bins - 1)
    above = 1 + np.minimum((errors - delta) // width, n_bins - 2)
    return np.where(errors < delta, 0, above).astype(int)


def regression(seed, n_samples, n_members):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_samples)
    noise = rng.normal(size=(n_samples, n_members)) + rng.normal(size=(n_samples, 1))
    return y, y[:, None] + noise


@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from([2, 3, 6, 13, 40]))
def test_error_measures_equal_their_equations(seed, n_members, n_bins):
    y, y_pred = regression(seed, 80, n_members)
    codes = naive_bins(abs(y_pred - y[:, None]), 0.7, n_bins)
    bins = {"delta": 0.7, "n_bins": n_bins}
    for name, index, least in (("I_E", "phi_R", 0), ("I_SE", "phi_S", 2)):
        matrix = naive_matrix(codes, least)
        joint = diversity_score(y, y_pred, measure=name, **bins, **PLUGIN)
        assert joint == pytest.approx(naive(codes, least), abs=1e-9)
        ours = pairwise_diversity(y, y_pred, measure=name, **bins)
        assert_allclose(ours, matrix, atol=1e-9)
        phi = diversity_score(y, y_pred, measure=index, diagonal=True, **bins, **PLUGIN)
        assert phi == pytest.approx(matrix.sum(), abs=1e-9)
        phi = diversity_score(y, y_pred, measure=index, **bins, **PLUGIN)
        assert phi == pytest.approx(matrix.sum() - matrix.trace(), abs=1e-9)


@given(st.integers(0, 999), st.integers(2, 20))
def test_output_measures_equal_their_equations(seed, n_bins):
    y_pred = regression(seed, 60, 3)[1]
    scaled = (y_pred - y_pred.min()) / np.ptp(y_pred)
    codes = np.minimum(scaled * n_bins, n_bins - 1).astype(int)
    for values, params in ((y_pred, {"n_bins": n_bins}), (codes.astype(str), {})):
        joint = mutual_information_outputs(values, **params, **PLUGIN)
        assert joint == pytest.approx(naive(codes), abs=1e-9)
        phi = diversity_score(
            None, values, measure="phi_M", diagonal=True, **params, **PLUGIN
        )
        assert phi == pytest.approx(naive_matrix(codes).sum(), abs=1e-9)


@pytest.mark.parametrize("n_bins", [2, 5])
@pytest.mark.parametrize("n_members", [64, 65, 200])
def test_rows_that_differ_only_past_64_bits(n_members, n_bins):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_bins, size=(4, n_members))[rng.integers(4, size=400)]
    for column in (-1, n_members // 2):
        codes[:, column] = rng.integers(n_bins, size=400)
    y, edges = np.zeros(400), np.arange(1, n_bins)
    joint = mutual_information_error(y, codes, delta=edges, **PLUGIN)
    assert joint == pytest.approx(naive(codes), abs=1e-9)
    specific = mutual_information_specific_error(y, codes, delta=edges, **PLUGIN)
    assert specific == pytest.approx(naive(codes, 2), abs=1e-9)


@pytest.mark.parametrize("shape", [(50, 200), (9001, 7), (70_001, 3)])
@pytest.mark.parametrize("order", "CF")
def test_R_equals_scikit_learn_on_every_kernel(shape, order):
    y, y_pred = regression(0, *shape)
    y_pred = np.asarray(y_pred, order=order)
    for edges in ([1], [1, 2]):
        codes = np.digitize(abs(y_pred - y[:, None]), edges)
        R = pairwise_diversity(y, y_pred, delta=edges)
        for i, j in ((0, 0), (0, 1), (2, -1)):
            expected = mutual_info_score(codes[:, i], codes[:, j])
            assert R[i, j] == pytest.approx(expected, abs=1e-9)


def test_bins_are_closed_on_the_left_and_the_last_is_open():
    errors = np.array([0.99, 1, 1.99, 2, 3, 50])
    R = pairwise_diversity(
        np.zeros(6), np.c_[errors, -errors], delta=1, n_bins=3, max_error=3
    )
    assert_allclose(R, entropy([1, 2, 3]))


def test_unsigned_errors_do_not_wrap_around():
    y, y_pred = np.uint8([5, 5]), np.uint8([[4, 4], [9, 9]])
    assert diversity_score(y, y_pred, measure="double_fault", delta=2) == 0.5


def test_each_member_may_have_its_own_target():
    y, y_pred = regression(0, 100, 3)
    shift = np.arange(3)
    own = mutual_information_error(y[:, None] + shift, y_pred + shift, delta=1)
    assert own == pytest.approx(mutual_information_error(y, y_pred, delta=1))


def test_normalising():
    y, y_pred = regression(0, 200, 4)
    bins = {"delta": [1, 2]}
    codes = np.digitize(abs(y_pred - y[:, None]), [1, 2])
    by_size = mutual_information_error(y, y_pred, normalize="size", **bins, **PLUGIN)
    assert by_size == pytest.approx(naive(codes) / (3 * log(3)))
    index = diversity_score(
        y, y_pred, measure="phi_R", normalize="size", diagonal=True, **bins, **PLUGIN
    )
    assert index == pytest.approx(naive_matrix(codes).sum() / (16 * log(3)))
    R = pairwise_diversity(y, y_pred, normalize="entropy", **bins)
    expected = normalized_mutual_info_score(*codes.T[:2], average_method="geometric")
    assert R[0, 1] == pytest.approx(expected)
    index = diversity_score(
        y, y_pred, measure="phi_R", normalize="entropy", **bins, **PLUGIN
    )
    assert index == pytest.approx((R.sum() - 4) / 12)


@pytest.mark.parametrize("n_wrong", [2, 30])
def test_clones_have_a_normalised_I_E_of_one(n_wrong):
    wrong = np.tile(np.arange(100)[:, None] < n_wrong, 5)
    value = mutual_information_error(np.zeros(100), wrong, normalize="entropy")
    assert value == pytest.approx(1)


def test_saturation_warns_past_a_tenth():
    def with_alone(n_alone):
        return np.zeros(100), np.vstack(
            [np.eye(20)[:n_alone], np.zeros((100 - n_alone, 20))]
        )

    with pytest.warns(SaturationWarning, match="auto"):
        mutual_information_error(*with_alone(11), **PLUGIN)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        mutual_information_error(*with_alone(10), **PLUGIN)
