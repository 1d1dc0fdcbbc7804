import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdiversity._losses.estimate import Estimate, Units


def ends(estimate):
    found = estimate.interval()
    return found["low"], found["high"]


def test_symmetric_terms_get_students_interval():
    terms = np.random.default_rng(0).random(20)
    terms = np.r_[terms, -terms] + 3
    expected = stats.ttest_1samp(terms, 0).confidence_interval()
    assert ends(Units.of(40).mean(terms)) == pytest.approx(tuple(expected), rel=1e-6)


@given(st.integers(10, 300), st.floats(0, 1), st.integers(1, 4))
def test_a_rate_gets_wilsons_interval_on_its_groups(n, rate, repeats):
    wrong = np.arange(n) < n * rate
    units = Units.of(n * repeats, groups=np.repeat(np.arange(n), repeats))
    expected = stats.binomtest(int(wrong.sum()), n).proportion_ci(method="wilson")
    found = ends(units.rate(np.repeat(wrong, repeats).astype(float)))
    assert found == pytest.approx(tuple(expected), abs=1e-9)


@given(st.floats(1e-6, 1e6))
def test_weights_are_repeats_in_the_value_and_have_no_scale(scale):
    rng = np.random.default_rng(0)
    terms, weight = rng.exponential(size=60), rng.integers(1, 4, 60)
    found = Units.of(60, weight * scale).unbounded(terms).interval()
    assert found["value"] == pytest.approx(np.repeat(terms, weight).mean())
    assert found == pytest.approx(
        Units.of(60, 1.0 * weight).unbounded(terms).interval()
    )


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng: rng.normal(size=400) ** 2, 1),
        (lambda rng: rng.standard_t(3, 400) ** 2, 3),
        (lambda rng: rng.lognormal(size=400) ** 2, np.exp(2)),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_squared_errors_are_covered_however_heavy_the_tail(draw, truth, weighted):
    rng = np.random.default_rng(0)
    units = Units.of(400, rng.lognormal(size=400) if weighted else None)
    low, high = np.transpose([units.unbounded(draw(rng)).ends() for _ in range(400)])
    assert np.isnan(low).mean() < 0.1
    assert np.mean(~(low > truth) & ~(high < truth)) > 0.92
    assert np.nanmedian(low) > truth / 3


def test_a_handful_of_disagreements_is_no_proof():
    units, right = Units.of(1000), np.zeros(1000)
    for n_wrong, proven in ((0, False), (5, False), (12, True)):
        wrong = 1.0 * (np.arange(1000) < n_wrong)
        difference = units.rate(wrong) - units.rate(right)
        assert difference.exceeds_zero() == proven
        assert (-difference).ends() == pytest.approx(-np.flip(difference.ends()))
    assert not difference.exceeds_zero(n_tests=1000)


def test_large_groups_of_unlike_rows_keep_their_power():
    rng, groups = np.random.default_rng(0), np.arange(10_000) % 20
    units, draws = Units.of(10_000, groups=groups), rng.random((2, 10_000))
    gain = units.rate(1.0 * (draws[0] < 0.23)) - units.rate(1.0 * (draws[1] < 0.2))
    assert 0 < gain.ends()[0] < 0.03 < gain.ends()[1] < 0.06


def test_by_unit_takes_each_units_own_term():
    terms, choice = np.random.default_rng(0).random((3, 50)), np.arange(50) % 3
    units = Units.of(50)
    found = Estimate.by_unit([units.mean(t) for t in terms], choice)
    expected = units.mean(terms[choice, np.arange(50)])
    assert found.interval() == pytest.approx(expected.interval(), rel=1e-5)


@pytest.mark.parametrize(
    ("units", "terms", "doubt"),
    [
        (Units.of(90, groups=np.arange(90) % 9), np.arange(90.0), "few units"),
        (Units.of(90), np.r_[1000, np.ones(89)], "outlier"),
    ],
)
def test_an_interval_that_cannot_be_trusted_is_withheld(units, terms, doubt):
    found = units.unbounded(terms).interval()
    assert found.pop("doubts") == [doubt]
    assert found == {"value": pytest.approx(terms.mean()), "low": None, "high": None}
