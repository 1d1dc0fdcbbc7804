"""No two sentences of a report disagree, and every cure can be followed."""

import re

import numpy as np
import pytest

from skdiversity import AnswerLog, DiversityReport
from skdiversity._losses.estimate import Units
from skdiversity.inspection._report.findings.slices import find_slices


def report(*data, **options):
    found = DiversityReport.from_predictions(*data, n_permutations=19, **options)
    return found.to_dict(), " ".join(str(found).split())


def test_a_log_whose_ids_sort_by_topic_keeps_its_findings():
    rng = np.random.default_rng(0)
    y, is_hard = rng.integers(2, size=600), np.arange(600) < 150
    votes = y[:, None] ^ (rng.random((600, 4)) < np.where(is_hard, 0.5, 0.1)[:, None])
    log = AnswerLog(np.repeat(np.arange(600), 4), [*"abcd"] * 600, votes.ravel())
    found, text = report(y, log, X=is_hard[:, None] * 1)
    assert "shuffle" not in text and "groups" in text
    assert found["failures"]["slices"][0]["share"] == pytest.approx(0.25)


def test_a_constant_judge_with_the_best_score():
    rng = np.random.default_rng(0)
    y = rng.choice([1, 2, 3, 4, 5], 800, p=[0.1, 0.1, 0.15, 0.5, 0.15])
    ratings = np.clip(np.rint(y[:, None] + rng.normal(0, 1.3, (800, 4))), 1, 5)
    found, text = report(y, np.c_[ratings, np.full(800, 4)])
    assert found["ensemble"]["best_member"] == "member_4"
    assert "no member beats a constant" in text and "Check that the rows" not in text
    assert "Using only" not in text


def test_a_mean_that_is_as_good_as_a_blend():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 20, 5000)
    _, text = report(y, y[:, None] + rng.normal(size=(5000, 4)))
    assert "already do as well as a blend" in text and "will not help" not in text


def test_a_heavy_tail_does_not_hide_the_gain_over_a_constant():
    rng = np.random.default_rng(3)
    y = rng.lognormal(0, 2, 300)
    found, text = report(y, y[:, None] * rng.lognormal(0, 0.3, (300, 3)))
    assert found["ensemble"]["gain_over_constant"]["low"] < 0
    assert "constant guess." not in text


@pytest.mark.parametrize("seed", range(3))
def test_the_headline_quotes_the_table(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(0, 30, 500)
    _, text = report(y, y[:, None] + rng.normal(size=(500, 4)) * [10, 11, 30, 40])
    before, after = re.search(r"from (\S+) to (\S+)\. ", text).groups()
    assert f"mean {before} [" in text and re.search(rf"blend of \d {after} \[", text)


def test_a_slice_has_one_condition_for_a_bound():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 10, (4000, 1))
        losses = 1.0 * (rng.random(4000) < 0.02 + (X[:, 0] / 10) ** 6)
        for part in find_slices(X, losses, Units.of(4000, None, None), seed=seed):
            operators = [condition["op"] for condition in part["conditions"]]
            assert len(set(operators)) == len(operators)


def test_a_slice_is_measured_on_the_half_that_did_not_find_it():
    rng = np.random.default_rng(0)
    X, losses = rng.integers(2, size=(400, 1)), rng.random(400)
    losses += X[:, 0]
    (part,) = find_slices(X, losses, Units.of(400, None, None), seed=0)
    is_tested = np.random.RandomState(0).permutation(400) % 2 == 1
    assert part["loss"] == pytest.approx(losses[is_tested & (X[:, 0] == 1)].mean())
