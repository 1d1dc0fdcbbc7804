import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import fisher_exact, hypergeom
from sklearn.exceptions import UndefinedMetricWarning

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import diversity_score, independence_test
from skdiversity.metrics._real import Real
from skdiversity.metrics._shuffling import Shuffler


def test_rejects_at_its_nominal_rate():
    pvalues = [
        independence_test(
            *make_dependent_errors(100, 5, structure="independent", random_state=seed)[
                :2
            ],
            n_permutations=39,
            random_state=seed,
        ).pvalue
        for seed in range(400)
    ]
    assert 0.025 <= np.mean(np.array(pvalues) <= 0.05) <= 0.075
    assert np.mean(pvalues) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("measure", ["phi_R", "q", "disagreement"])
def test_finds_difficulty_with_200_samples(measure):
    y, y_pred, _ = make_dependent_errors(200, 5, structure="difficulty", random_state=0)
    result = independence_test(
        y, y_pred, measure=measure, n_permutations=99, random_state=0
    )
    assert result.pvalue == 0.01
    assert result.statistic == diversity_score(y, y_pred, measure=measure)
    assert result.null_distribution.shape == (99,)


def test_two_members_give_fishers_exact_test():
    wrong = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [20, 6, 5, 4], axis=0)
    result = independence_test(
        np.zeros(35), wrong, measure="double_fault", n_permutations=2999, random_state=0
    )
    expected = fisher_exact([[20, 6], [5, 4]], alternative="greater")[1]
    assert result.pvalue == pytest.approx(expected, abs=0.02)


def test_strata_explain_a_hard_class():
    rng = np.random.default_rng(0)
    hard = rng.random(600) < 0.2
    data = np.zeros(600), rng.random((600, 6)) < np.where(hard, 0.6, 0.05)[:, None]
    params = {
        "n_permutations": 99,
        "random_state": 0,
        "sample_weight": np.arange(600) % 3,
    }
    assert independence_test(*data, **params).pvalue == 0.01
    assert independence_test(*data, strata=hard.astype(str), **params).pvalue > 0.05
    with pytest.raises(ValueError, match="strata must have shape"):
        independence_test(*data, strata=hard[:5])


def grouped(seed, *, unequal=False, skipped=0.0, shared=0.0):
    """Each member errs on whole groups, more in one class. Classes mix in a group."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(60), rng.geometric(0.2, 60) if unequal else 5)
    y = rng.integers(2, size=len(groups)) if unequal else groups % 2
    luck = np.where(
        rng.random((60, 4)) < shared, rng.random((60, 1)), rng.random((60, 4))
    )
    wrong = luck[groups] < np.where(y, 0.5, 0.2)[:, None]
    y_pred = np.ma.masked_array(y[:, None] ^ wrong, rng.random(wrong.shape) < skipped)
    weight = rng.lognormal(size=len(y)) if skipped else None
    return {
        "y_true": y,
        "y_pred": y_pred,
        "strata": y,
        "groups": groups,
        "sample_weight": weight,
    }


@pytest.mark.parametrize(
    "setting", [{}, {"unequal": True}, {"unequal": True, "skipped": 0.3}]
)
def test_groups_are_the_unit(setting):
    def pvalues(runs, shared=0.0, **changes):
        params = {"measure": "correlation", "n_permutations": 19, "random_state": 0}
        tables = (grouped(seed, shared=shared, **setting) for seed in range(runs))
        return np.array(
            [independence_test(**table | changes, **params).pvalue for table in tables]
        )

    independent = pvalues(200)
    assert 0.015 <= np.mean(independent <= 0.05) <= 0.09
    assert np.mean(independent) == pytest.approx(0.525, abs=0.06)
    assert np.mean(pvalues(20, shared=0.7) <= 0.05) >= 0.8


def test_groups_of_equal_rows_are_tested_as_single_rows():
    y, y_pred, _ = make_dependent_errors(60, 4, structure="chain", random_state=0)
    rows, params = np.tile(np.arange(60), 3), {"n_permutations": 30, "random_state": 0}
    once = independence_test(y, y_pred, **params)
    thrice = independence_test(y[rows], y_pred[rows], groups=rows, **params)
    assert_allclose(thrice.null_distribution, once.null_distribution)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 6), st.booleans())
def test_a_group_takes_the_answers_of_one_other(seed, n_groups, n_strata, has_gaps):
    rng = np.random.default_rng(seed)
    groups, strata = rng.integers(n_groups, size=90), rng.integers(n_strata, size=90)
    asked = rng.random((90, 3)) < 0.7 if has_gaps else None
    # Each answer is the number of its row, so it tells where it came from.
    data = Real(np.tile(np.arange(90.0), (3, 1)).T, None, list("abc"), asked=asked)
    shuffler = Shuffler(data, strata, groups)
    before = shuffler.table().outputs.astype(int)
    shuffler.shuffle(rng)
    after = shuffler.table()
    for member in range(3):
        used = after.asked[:, member] if has_gaps else slice(None)
        home, source = before[used, member], after.outputs[used, member].astype(int)
        assert_array_equal(np.sort(home), np.sort(source))
        assert_array_equal(strata[home], strata[source])
        moves = set(zip(groups[home], groups[source]))
        assert len(moves) == len(set(groups[home]))
        assert not has_gaps or asked[home, member].all()


def test_spelling_and_the_scale_of_weights_change_no_draw():
    table = grouped(0, unequal=True, skipped=0.3)
    words = np.array(["z", "a"])
    respelt = {
        "y_true": words[table["y_true"]],
        "y_pred": np.ma.masked_array(words[table["y_pred"].data], table["y_pred"].mask),
        "strata": words[table["y_true"]],
        "groups": [f"patient {-group}" for group in table["groups"]],
        "sample_weight": table["sample_weight"] / 1000,
    }
    a, b = (
        independence_test(**data, n_permutations=49, random_state=0)
        for data in (table, respelt)
    )
    assert_allclose(a.null_distribution, b.null_distribution)
    assert a.pvalue == b.pvalue == (1 + np.sum(a.null_distribution >= a.statistic)) / 50
    assert a.statistic == diversity_score(
        table["y_true"],
        table["y_pred"],
        measure="phi_R",
        sample_weight=table["sample_weight"],
        groups=table["groups"],
    )


def test_gaps_stay_where_they_are():
    # Member 0 errs on 4 of its 10 samples, and shares 6 with member 1, who always errs.
    y_pred = [[1, 1]] * 4 + [[0, 1]] * 2 + [[0, None]] * 4 + [[None, 1]] * 9
    result = independence_test(
        [0] * 19,
        y_pred,
        measure="double_fault",
        missing="skip",
        n_permutations=1999,
        random_state=0,
    )
    assert result.pvalue == pytest.approx(hypergeom.pmf(4, 10, 4, 6), abs=0.015)


@pytest.mark.parametrize("skipped", [0, 0.2])
def test_residuals_are_shuffled_by_group(skipped):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 10)
    y_pred = rng.normal(size=(40, 2))[groups]
    result = independence_test(
        np.zeros(400),
        np.ma.masked_array(y_pred, rng.random((40, 2))[groups] < skipped),
        measure="residual_correlation",
        groups=groups,
        n_permutations=299,
        random_state=0,
    )
    n_shared = 40 * (1 - skipped) ** 2
    assert result.null_distribution.std() == pytest.approx(n_shared**-0.5, rel=0.15)


@pytest.mark.parametrize(
    "params",
    [
        {"strata": np.arange(100)},
        {"strata": np.arange(100).clip(3)},
        {"strata": np.arange(100) // 5, "groups": np.arange(100) // 5},
        {"groups": np.zeros(100)},
    ],
)
def test_nothing_to_shuffle_is_no_evidence(params):
    y, y_pred, _ = make_dependent_errors(100, 4, structure="chain", random_state=0)
    with pytest.warns(UndefinedMetricWarning, match="cannot run"):
        result = independence_test(y, y_pred, **params)
    assert np.isnan(result.pvalue)
    assert result.statistic == diversity_score(y, y_pred, measure="phi_R")


def test_a_sample_without_a_truth_needs_no_stratum():
    y, y_pred, _ = make_dependent_errors(100, 4, structure="chain", random_state=0)
    truth, params = np.r_[np.nan, y[1:]], {"n_permutations": 9, "random_state": 0}
    assert_allclose(
        independence_test(
            truth, y_pred, strata=truth, missing="skip", **params
        ).null_distribution,
        independence_test(y[1:], y_pred[1:], strata=y[1:], **params).null_distribution,
    )
    with pytest.raises(ValueError, match="strata has missing values"):
        independence_test(y, y_pred, strata=truth)
