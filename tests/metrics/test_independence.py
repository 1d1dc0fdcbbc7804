import numpy as np
import pytest
from scipy.stats import fisher_exact

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import diversity_score, independence_test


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
