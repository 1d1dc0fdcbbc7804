"""The held-out estimate against closed forms, and the plug-in where that is good."""

from functools import partial

import numpy as np
import pytest
from scipy.special import entr

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import (
    FewErrorsWarning,
    diversity_score,
    mutual_information_error,
)

heldout = partial(diversity_score, method="heldout", random_state=0)


@pytest.mark.parametrize("n_members", [15, 100])
@pytest.mark.parametrize(
    "structure", ["independent", "difficulty", "families", "twins", "chain"]
)
def test_close_to_the_truth(structure, n_members):
    runs = [
        make_dependent_errors(1000, n_members, structure=structure, random_state=seed)
        for seed in range(3)
    ]
    mean = np.mean([heldout(y, y_pred) for y, y_pred, _ in runs])
    assert mean == pytest.approx(runs[0][2], rel=0.15, abs=0.3)


@pytest.mark.parametrize("measure", ["I_E", "I_SE"])
@pytest.mark.parametrize("n_bins", [2, 4])
@pytest.mark.parametrize("structure", ["independent", "difficulty", "xor"])
def test_agrees_with_the_plugin_where_samples_are_plenty(structure, n_bins, measure):
    rng = np.random.default_rng(0)
    scale = rng.choice([0.5, 1.5], (200_000, 1)) if structure == "difficulty" else 1
    errors = abs(rng.normal(size=(200_000, 5))) * scale
    if structure == "xor":
        wrong = (errors[:, 0] >= 0.7) ^ (errors[:, 1] >= 0.7)
        errors[:, 2] = wrong * (0.7 + errors[:, 2])
    data = np.zeros(200_000), errors
    params = {"measure": measure, "delta": 0.7, "n_bins": n_bins, "max_error": 2.5}
    plugin = diversity_score(*data, **params)
    assert heldout(*data, **params) == pytest.approx(plugin, rel=0.05, abs=0.01)


def test_finds_xor_among_many_members():
    wrong = np.random.default_rng(0).random((1000, 30)) < 0.5
    wrong[:, :10] = wrong[:, 10:20] ^ wrong[:, 20:]
    assert heldout(np.zeros(1000), wrong) == pytest.approx(10 * np.log(2), rel=0.05)


def test_finds_xor_among_members_that_also_depend_in_pairs():
    wrong = np.random.default_rng(0).random((1000, 30)) < 0.2
    wrong[:, :10] = wrong[:, 10:20] ^ wrong[:, 20:]
    truth = 10 * (entr(0.32) + entr(0.68))
    assert heldout(np.zeros(1000), wrong) == pytest.approx(truth, rel=0.05)


def test_many_bins_and_many_members():
    codes = np.random.default_rng(0).integers(4, size=(2000, 20))
    bins = {"delta": [1, 2, 3]}
    assert heldout(np.zeros(2000), codes, **bins) == pytest.approx(0, abs=0.1)
    twins = heldout(np.zeros(2000), np.tile(codes, 2), **bins)
    assert twins == pytest.approx(20 * np.log(4), rel=0.05)


def test_weights_choose_the_distribution_and_their_scale_does_not_matter():
    y, twins, truth = make_dependent_errors(3000, 8, structure="twins", random_state=0)
    y_2, apart, _ = make_dependent_errors(
        3000, 8, structure="independent", random_state=1
    )
    data, weight = (np.r_[y, y_2], np.r_[twins, apart]), np.repeat([1, 1e-3], 3000)
    value = heldout(*data, sample_weight=weight)
    assert value == pytest.approx(truth, rel=0.1)
    assert heldout(*data, sample_weight=weight * 1024) == pytest.approx(value)


def test_a_sample_of_rows_with_skewed_weights(monkeypatch):
    monkeypatch.setattr("skdiversity.metrics._heldout._estimate._MAX_CELLS", 1)
    y, y_pred, truth = make_dependent_errors(
        8000, 40, structure="twins", random_state=0
    )
    weight = np.random.default_rng(0).random(8000) ** 4
    assert heldout(y, y_pred, sample_weight=weight) == pytest.approx(truth, rel=0.1)


def test_is_reproducible():
    y, y_pred, _ = make_dependent_errors(300, 8, structure="chain", random_state=0)
    assert (
        heldout(y, y_pred) == heldout(y, y_pred) != heldout(y, y_pred, random_state=1)
    )


@pytest.mark.parametrize("n_samples", [1, 4, 5, 7, 100])
@pytest.mark.parametrize("n_wrong", [0, 1, 2])
def test_too_few_errors_warn_and_give_a_number(n_samples, n_wrong):
    wrong = np.tile(np.arange(n_samples)[:, None] < n_wrong, 3)
    with pytest.warns(FewErrorsWarning, match="too few errors"):
        value = mutual_information_error(np.zeros(n_samples), wrong, method="heldout")
    assert np.isfinite(value)
    assert n_wrong or value == 0


def test_constant_members_add_nothing():
    y, y_pred, _ = make_dependent_errors(500, 6, structure="chain", random_state=0)
    assert heldout(y, np.c_[y_pred, y, 1 - y]) == pytest.approx(
        heldout(y, y_pred), abs=0.02
    )


def test_too_many_members_are_refused():
    with pytest.raises(ValueError, match="past the limit.*phi_R"):
        heldout(np.zeros(10), np.ones((10, 4001)))


@pytest.mark.parametrize("structure", ["independent", "difficulty"])
def test_a_group_lies_in_one_fold(structure):
    y, y_pred, _ = make_dependent_errors(300, 20, structure=structure, random_state=0)
    rows, params = np.tile(np.arange(300), 5), {"method": "heldout", "random_state": 0}
    once = mutual_information_error(y, y_pred, **params)
    grouped = mutual_information_error(y[rows], y_pred[rows], groups=rows, **params)
    assert grouped == pytest.approx(once, abs=0.01)
    with pytest.warns(UserWarning, match="needs 5 groups and has 3"):
        assert np.isnan(
            mutual_information_error(y, y_pred, groups=np.arange(300) % 3, **params)
        )


def test_rows_of_a_group_that_are_alike_but_not_equal():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(40), 15))
    wrong = (rng.random((40, 60)) < 0.3)[groups] ^ (rng.random((600, 60)) < 0.05)
    assert heldout(np.zeros(600), wrong, groups=groups) < 0.5
    assert heldout(np.zeros(600), wrong) > 5
