"""Duplicate rows do not count as dependence, but shared error patterns do."""

import numpy as np
import pytest
from scipy.special import entr

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import diversity_score, mutual_information_outputs

REPEATS = {
    "a tenth": lambda rows, _: np.r_[rows, rows[: len(rows) // 10]],
    "twice": lambda rows, _: np.tile(rows, 2),
    "adjacent": lambda rows, _: np.repeat(rows, 2),
    "three times, shuffled": lambda rows, rng: rng.permutation(np.tile(rows, 3)),
}


def score(wrong, **params):
    return diversity_score(np.zeros(len(wrong), bool), wrong, **params)


@pytest.mark.parametrize("way", REPEATS)
@pytest.mark.parametrize(
    ("n_rows", "n_members", "rate"),
    [(300, 30, 0.2), (300, 30, 0.03), (300, 12, 0.4), (100, 100, 0.2), (40, 30, 0.2)],
)
def test_independent_members_stay_independent(n_rows, n_members, rate, way):
    rng = np.random.default_rng(0)
    wrong = rng.random((n_rows, n_members)) < rate
    assert score(wrong[REPEATS[way](np.arange(n_rows), rng)]) < 0.1


def test_every_joint_measure_allows_for_copies():
    labels = np.tile(np.random.default_rng(0).integers(4, size=(300, 30)), (2, 1))
    assert mutual_information_outputs(labels) < 0.1
    assert abs(score(labels == 0, measure="I_SE")) < 0.1
    assert abs(score(labels == 0, method="heldout")) < 0.1


def test_a_bootstrap_sample_and_a_table_too_large_to_fit_whole():
    rng = np.random.default_rng(0)
    wrong = rng.random((4000, 60)) < 0.2
    assert score(wrong[rng.integers(300, size=300)]) < 0.1
    assert score(np.tile(wrong, (3, 1))) < 0.1


def test_copies_in_different_groups():
    wrong = np.tile(np.random.default_rng(0).random((300, 30)) < 0.2, (2, 1))
    assert score(wrong, groups=np.arange(600) // 7) < 0.1


@pytest.mark.parametrize("structure", ["difficulty", "twins", "chain"])
def test_dependent_members_keep_their_value(structure):
    y, y_pred, truth = make_dependent_errors(
        1000, 30, structure=structure, random_state=0
    )
    wrong = y_pred != y[:, None]
    assert score(np.tile(wrong, (2, 1))) == pytest.approx(truth, rel=0.08)


@pytest.mark.parametrize("n_distinct", [1, 3, 10])
def test_clones_make_equal_rows_that_are_dependence(n_distinct):
    wrong = np.random.default_rng(0).random((1000, n_distinct)) < 0.2
    rates = wrong.mean(axis=0)
    truth = 4 * np.sum(entr(rates) + entr(1 - rates))
    assert score(np.tile(wrong, 5)) == pytest.approx(truth, rel=0.02)


def test_parity_shows_where_the_samples_fill_the_cells():
    wrong = np.random.default_rng(0).random((1000, 7)) < 0.5
    wrong[:, 0] = wrong[:, 1:].sum(axis=1) % 2
    assert score(wrong) == pytest.approx(np.log(2), rel=0.1)


def test_ever_more_copies_become_the_distribution_without_a_jump():
    wrong = np.random.default_rng(0).random((100, 30)) < 0.3
    rates = wrong.mean(axis=0)
    truth = np.sum(entr(rates) + entr(1 - rates)) - np.log(100)
    values = [score(np.tile(wrong, (times, 1))) for times in range(2, 90, 4)]
    assert values[0] < 0.1
    assert values[-1] == pytest.approx(truth)
    assert np.abs(np.diff(values)).max() < 0.15 * truth
