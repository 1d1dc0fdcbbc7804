"""The stopping rules, against enumeration, simulation and scipy's optimiser."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from skdiversity._losses.estimate import Units
from skdiversity.ensemble._early_exit import stages
from skdiversity.ensemble._early_exit.cascade import fit_cascade
from skdiversity.ensemble._early_exit.risk import Paths
from skdiversity.ensemble._early_exit.sequential import plan_vote


def run_vote(answers, tolerance):
    """For probabilities of shape (rows, members, classes)."""

    def add(totals, rows, members):
        totals += answers[rows, members].sum(axis=1)

    n_rows, n_members, n_classes = answers.shape
    return plan_vote(n_members, tolerance).run(add, n_rows, n_classes)[:2]


@pytest.mark.parametrize("tolerance", [0.001, 0.01, 0.05, 0.3])
@pytest.mark.parametrize("size", [2, 3, 6, 11, 14])
def test_every_order_of_a_small_vote(size, tolerance):
    for n_against in range(size // 2 + 1):
        orders = combinations(range(size), n_against)
        votes = np.array([[i in against for i in range(size)] for against in orders])
        codes, _ = run_vote(np.eye(2)[votes.astype(int)], tolerance)
        assert codes.mean() <= tolerance


@pytest.mark.parametrize(
    "kinds",
    [
        [[1, 0], [0, 1]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0]] * 2 + [[0, 0, 0.5, 0.5, 0]] * 2,
        [[1, 0], [0.25, 0.75], [0.25, 0.75]],
    ],
)
def test_a_tie_changes_no_more_often_than_promised(kinds):
    members, rng = np.tile(kinds, (120 // len(kinds), 1)), np.random.default_rng(0)
    orders = rng.random((10_000, 120)).argsort(axis=1)
    changed = np.mean(run_vote(members.astype("f4")[orders], 0.05)[0] != 0)
    assert changed < 0.055
    if kinds == [[1, 0], [0, 1]]:  # the worst case, in which little is wasted
        assert changed > 0.04


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(20, 99), st.floats(0.02, 0.4), st.integers(0, 99))
def test_the_threshold_is_the_lowest_that_keeps_the_bound(n_rows, tolerance, seed):
    rng = np.random.default_rng(seed)
    confidence, is_wrong = (
        rng.integers(15, size=(3, n_rows)),
        rng.random((3, n_rows)) < 0.3,
    )

    def changes(row, threshold):
        passed = [s for s in range(3) if confidence[s, row] > threshold]
        return bool(passed) and is_wrong[passed[0], row]

    grid, expected = [-np.inf, *range(15)], np.inf
    ever = np.zeros(n_rows, bool)
    for threshold in reversed(grid):
        ever |= [changes(row, threshold) for row in range(n_rows)]
        if (ever.sum() + 1) / (n_rows + 1) <= tolerance:
            expected = threshold
    paths = Paths(confidence.astype(float), is_wrong, np.ones((4, n_rows)))
    assert paths.threshold(Units.of(n_rows), tolerance, None) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("n_classes", [2, 4, 8])
def test_a_stage_minimises_the_log_loss(n_classes):
    rng = np.random.default_rng(0)
    codes, weight = rng.integers(n_classes, size=1500), rng.uniform(1, 5000, 1500)
    signal = np.eye(n_classes)[:, codes]
    belief, logs = log_softmax(signal + rng.normal(size=(2, *signal.shape)), axis=1)
    support = np.exp(logs)
    stage, _ = stages._fit_stage(np.arange(1), belief, support, codes, weight)

    def loss(theta):
        other = stages.Stage(stage.members, theta[:3], theta[3:].reshape(n_classes, -1))
        logs = log_softmax(other.update(belief, support), axis=0)
        return -np.average((logs * signal).sum(axis=0), weights=weight)

    ours = np.r_[stage.shared, stage.separate.ravel()]
    assert_allclose(
        loss(ours),
        minimize(loss, 0 * ours, tol=1e-3, options={"eps": 1e-4}).fun,
        rtol=3e-3,
    )


def test_the_promise_holds_on_average_and_is_used():
    group_size = 2
    rng, shares = np.random.default_rng(0), []

    def draw(n_groups):
        margins = rng.normal(size=n_groups) + 0.7 * rng.normal(size=(3, n_groups))
        proba = expit(2 * margins).repeat(group_size, axis=1)
        return np.stack([1 - proba, proba], axis=1), (proba.mean(0) > 0.5).astype(int)

    new, whole = draw(2000)
    units = Units.of(100 * group_size, None, np.arange(100 * group_size) // group_size)
    for _ in range(30):
        cascade = fit_cascade(
            *draw(100),
            units,
            np.ones(3),
            classes=np.arange(2),
            expected=np.arange(2),
            tolerance=0.05,
            class_weight=None,
            rng=np.random.RandomState(0),
        )
        codes, _ = cascade.run(lambda m, rows: new[m[0]][:, rows], len(whole), 2)
        shares.append(np.mean((codes >= 0) & (codes != whole)))
    # The standard error of this mean is 0.004.
    assert 0.025 < np.mean(shares) < 0.058


def test_answers_that_many_samples_share_do_not_slip_through():
    """To stop after the first of these votes would change 1.7% of the labels."""
    rng, stops = np.random.default_rng(0), []
    for _ in range(5):
        whole = rng.integers(2, size=3000)
        first = whole ^ (np.arange(3000) < 51)
        votes = np.stack([first, whole ^ (rng.random(3000) < 0.4)])
        support = np.stack([1 - votes, votes], axis=1).astype("f4")
        cascade = fit_cascade(
            support,
            whole,
            Units.of(3000),
            np.ones(2),
            classes=np.arange(2),
            expected=np.arange(2),
            tolerance=0.015,
            class_weight=None,
            rng=np.random.RandomState(0),
        )
        codes, _ = cascade.run(lambda m, rows, s=support: s[m[0]][:, rows], 3000, 2)
        stops.append(np.mean((codes >= 0) & (codes != whole)))
    assert max(stops) <= 0.015
