"""The measures' defaults against the truth: small, rare, ordered and large tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import entr, expit, logsumexp
from scipy.stats import hypergeom
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import adjusted_mutual_info_score

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import (
    diversity_score,
    independence_test,
    mutual_information_error,
    mutual_information_outputs,
)


def score(wrong, measure="I_E", **params):
    return diversity_score(np.zeros(len(wrong), bool), wrong, measure=measure, **params)


def mixture(n_rows, share, rates, seed=0):
    """Errors, and the mean exact log ratio of those very rows."""
    rng = np.random.default_rng(seed)
    kind = rng.permutation(
        np.repeat(np.arange(len(share)), np.rint(share * n_rows).astype(int))
    )
    wrong = rng.random((n_rows, rates.shape[1])) < rates[kind]
    given_kind = wrong @ np.log(rates).T + ~wrong @ np.log1p(-rates).T
    rate = share @ rates
    alone = wrong @ np.log(rate) + ~wrong @ np.log1p(-rate)
    return wrong, np.mean(logsumexp(given_kind + np.log(share), axis=1) - alone)


DIFFICULTIES = {
    "rare hard rows": (np.array([0.99, 0.01]), np.tile([[0.025], [0.9]], 20)),
    "two kinds": (np.array([0.8, 0.2]), np.tile([[0.1], [0.6]], 40)),
    "unequal members": (
        np.full(5, 0.2),
        expit(
            np.arange(-2, 3)[:, None] * np.linspace(0.1, 2.5, 40)
            - np.linspace(3, 1, 40)
        ),
    ),
}


@pytest.mark.parametrize("name", DIFFICULTIES)
def test_the_mean_over_folds_of_30_rows_is_the_truth(name):
    wrong, truth = mixture(600, *DIFFICULTIES[name])
    values = [score(fold) for fold in np.split(wrong, 20)]
    assert min(values) >= 0
    assert np.mean(values) == pytest.approx(truth, rel=0.07, abs=0.08)


@pytest.mark.parametrize(("n_rows", "n_members"), [(1000, 100), (1000, 12), (100, 30)])
def test_independent_members_share_nothing(n_rows, n_members):
    *table, _ = make_dependent_errors(
        n_rows, n_members, structure="independent", random_state=0
    )
    assert 0 <= mutual_information_error(*table) < 0.03


@pytest.mark.parametrize("structure", ["twins", "families", "chain"])
def test_it_sees_what_the_chain_model_sees(structure):
    *table, truth = make_dependent_errors(1000, 20, structure=structure, random_state=0)
    value = mutual_information_error(*table)
    assert value == pytest.approx(truth, rel=0.15)
    assert value >= 0.995 * mutual_information_error(*table, method="heldout")


def test_a_large_table_is_sampled_but_all_its_rows_count():
    wrong, truth = mixture(60_000, *DIFFICULTIES["two kinds"])
    assert score(wrong) == pytest.approx(truth, rel=0.005)
    weight = np.where(
        wrong.sum(axis=1) > 13, 1.0, 0.25
    )  # the kinds become equally common
    even = mixture(60_000, np.array([0.5, 0.5]), DIFFICULTIES["two kinds"][1])[1]
    assert score(wrong, sample_weight=weight) == pytest.approx(even, rel=0.02)


def test_well_filled_cells_get_the_plug_in():
    *table, _ = make_dependent_errors(5000, 4, structure="difficulty", random_state=0)
    assert mutual_information_error(*table) == mutual_information_error(
        *table, method="plugin"
    )


@given(st.integers(0, 999), st.integers(1, 40), st.integers(2, 8), st.floats(0, 1))
def test_any_table_has_one_value_that_is_not_negative(seed, n_rows, n_members, rate):
    rng = np.random.default_rng(seed)
    wrong = rng.random((n_rows, n_members)) < rate * rng.random((n_rows, 1))
    weight = rng.lognormal(size=n_rows)
    value = score(wrong, sample_weight=weight)
    assert 0 <= value <= n_members * np.log(2) + 1
    assert score(wrong, sample_weight=weight * 1024) == value


def test_outputs():
    rng = np.random.default_rng(0)
    assert 0 <= mutual_information_outputs(rng.integers(2, size=(1000, 30))) < 0.03
    # Each member gives the sample's label, or with a chance of 0.3 any label.
    label = rng.integers(8, size=(200, 1))
    answers = np.where(
        rng.random((200, 15)) < 0.7, label, rng.integers(8, size=(200, 15))
    )
    given_label = entr(np.r_[0.7 + 0.3 / 8, np.full(7, 0.3 / 8)]).sum()
    truth = 15 * (np.log(8) - given_label) - np.log(8)
    assert mutual_information_outputs(answers) == pytest.approx(truth, rel=0.12)


def in_runs(seed, n_rows=500, n_members=6):
    """Independent members, each of whose errors come in runs."""
    noise = np.random.default_rng(seed).normal(size=(n_rows, n_members))
    return lfilter([0.19**0.5], [1, -0.9], noise, axis=0) > 0.8


def test_runs_of_errors_are_no_dependence():
    tables = [in_runs(seed, n_members=12) for seed in range(8)]
    assert np.mean([score(t, method="heldout") for t in tables]) > 0.08
    assert np.mean([score(t) for t in tables]) < 0.03
    plain = np.mean([score(t, "phi_R", method="plugin") for t in tables])
    assert abs(np.mean([score(t, "phi_R") for t in tables])) < plain / 2


def test_equal_rows_in_groups_are_no_dependence():
    wrong = np.random.default_rng(0).random((150, 30)) < 0.2
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(150), 4))
    assert score(wrong[rows], groups=rows) < 0.1
    assert score(wrong[rows], "phi_R", groups=rows) == pytest.approx(
        score(wrong, "phi_R")
    )


def naive_excess(a, b, cells):
    """A pair's information in some cells, less its mean over all shuffles."""
    n, total = len(a), 0.0
    for i, j in cells:
        rows, columns = np.sum(a == i), np.sum(b == j)
        count = np.arange(1, n + 1)
        terms = np.r_[0, count / n * np.log(count * n / max(rows * columns, 1))]
        total += terms[np.sum((a == i) & (b == j))]
        total -= hypergeom.pmf(count, n, rows, columns) @ terms[1:]
    return total


@given(
    st.integers(0, 999), st.sampled_from([12, 39]), st.floats(0.1, 0.9), st.booleans()
)
def test_an_index_is_its_pairs_information_beyond_chance(seed, n_rows, rate, has_gaps):
    rng = np.random.default_rng(seed)
    wrong = rng.random((n_rows, 3)) < rate
    gaps = has_gaps & (np.arange(n_rows)[:, None] == [0, 1, 1])
    every_cell = [(0, 0), (0, 1), (1, 0), (1, 1)]
    for measure, cells in ("phi_R", every_cell), ("phi_S", [(1, 1)]):
        expected = 2 * sum(
            naive_excess(*wrong[~gaps[:, pair].any(axis=1)][:, pair].T, cells)
            for pair in ([0, 1], [0, 2], [1, 2])
        )
        found = score(np.ma.masked_array(wrong, gaps), measure)
        assert found == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("n_labels", [3, 20])
def test_the_normalised_index_is_the_adjusted_mutual_information(n_labels):
    a, noise = np.random.default_rng(0).integers(n_labels, size=(2, 300))
    b = np.where(np.arange(300) % 2, a, noise)
    found = diversity_score(None, np.c_[a, b], measure="phi_M", normalize="entropy")
    expected = adjusted_mutual_info_score(a, b, average_method="geometric")
    assert found == pytest.approx(expected, abs=1e-4)


def test_clones_outrank_independent_members_that_err_more():
    rng = np.random.default_rng(0)
    apart, clones = (
        rng.random((200, 100)) < 0.3,
        np.tile(rng.random((200, 1)) < 0.02, 5),
    )
    assert abs(score(apart, "phi_R")) < 1 < score(clones, "phi_R")
    assert score(apart, "phi_R", method="plugin") == pytest.approx(25, abs=2)
    with_diagonal = score(clones, "phi_R", diagonal=True) - score(clones, "phi_R")
    assert with_diagonal == pytest.approx(
        5 * entr([clones.mean(), 1 - clones.mean()]).sum()
    )


def rejected(tables, **params):
    results = [
        independence_test(*table, n_permutations=39, **params) for table in tables
    ]
    return np.mean([result.pvalue <= 0.05 for result in results])


def test_a_hard_class_is_no_dependence_by_default():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    wrong = rng.random((60, 200, 5)) < np.where(y, 0.5, 0.05)[:, None]
    tables = [(y, y[:, None] ^ each) for each in wrong]
    assert rejected(tables) <= 0.12
    assert rejected(tables[:10], strata=None) == 1


def test_rows_in_order_are_permuted_in_blocks():
    y = np.zeros(500, bool)
    assert rejected([(y, in_runs(seed)) for seed in range(60)]) <= 0.12
    shared = [
        (y, in_runs(seed) | in_runs(seed + 99, n_members=1)) for seed in range(10)
    ]
    assert rejected(shared) == 1


def test_too_few_stretches_of_alike_rows_give_no_p_value():
    wrong = (
        np.random.default_rng(0).random((600, 8)) < np.repeat([0.02, 0.6], 300)[:, None]
    )
    with pytest.warns(UndefinedMetricWarning, match="shuffle them"):
        assert np.isnan(independence_test(np.zeros(600, bool), wrong).pvalue)


def test_chance_under_uneven_weights():
    weight = np.r_[np.full(6, 49.0), np.ones(294)]
    tables = np.random.default_rng(0).random((30, 300, 10)) < 0.2
    values = [score(wrong, "phi_R", sample_weight=weight) for wrong in tables]
    assert abs(np.mean(values)) < 0.2


def test_independent_members_on_a_handful_of_rows():
    tables = np.random.default_rng(0).random((20, 10, 100)) < 0.2
    assert np.mean([score(wrong) for wrong in tables]) < 0.3
