"""The report on time series, and on rows that only seem to be in order."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit

from skdiversity import DiversityReport, diversity_report


def series(seed, n_rows=700):
    """A weekly pattern, and noise that wanders slowly."""
    rng = np.random.default_rng(seed)
    X = np.c_[np.arange(n_rows) % 7 > 4, rng.normal(size=n_rows)]
    noise = np.convolve(rng.normal(size=n_rows + 59), np.ones(60), "valid") / 60**0.5
    return X, 8 * X[:, 0] + noise


@pytest.mark.parametrize("n_splits", range(3, 21))
def test_a_remedy_that_halves_the_loss_in_every_block_is_advised(n_splits):
    X, y = series(n_splits)
    options = {"cv": TimeSeriesSplit(n_splits), "candidates": {"line": Ridge()}}
    report = diversity_report(DummyRegressor(), X, y, **options)
    found = report.to_dict()
    assert found["outcome"] == "helps" and "'line'" in found["code"]


def test_a_remedy_that_gains_nothing_is_seldom_advised():
    advised = [
        diversity_report(
            LinearRegression(),
            *series(seed),
            cv=TimeSeriesSplit(3 + seed % 18),
            candidates={"ridge": Ridge(), "mean": DummyRegressor()},
        ).to_dict()["code"]
        for seed in range(36)
    ]
    assert sum(code is not None for code in advised) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_learned_nothing_does_not_make_the_rows_ordered(seed):
    """Its predictions differ only by fold, and the folds are runs of rows."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(600, 3)), rng.integers(2, size=600)
    candidates = {"prior": DummyClassifier(), "weak": LogisticRegression(C=0.01)}
    report = diversity_report(LogisticRegression(), X, y, cv=5, candidates=candidates)
    assert "ordered rows" not in report.to_dict()["notes"]


def test_a_vast_gain_is_advised_although_one_fold_gains_little():
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.normal(size=600))
    drift = 30 * np.abs(np.sin(np.arange(600) / 400)) * (np.arange(600) > 200)
    table = y[:, None] + rng.normal(size=(600, 3)) + np.outer(drift + 2, [0, 1, 1])
    report = DiversityReport.from_predictions(y, table, cv=TimeSeriesSplit())
    assert report.to_dict()["outcome"] == "helps"
