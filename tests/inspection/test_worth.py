"""The headline: how many independent members these are worth, under the scoring."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from skdiversity.inspection import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19, "remedies": False}


def rare_scores(rho, n=3000, size=5):
    """Margins with this correlation within a class; hardly any is above zero."""
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(n) < 0.05)
    noise = rho**0.5 * rng.normal(size=(n, 1))
    noise = noise + (1 - rho) ** 0.5 * rng.normal(size=(n, size))
    return y, 0.5 * (1.5 * y[:, None] + noise) - 3


def dependence(y, table, **given):
    report = DiversityReport.from_predictions(y, table, **QUICK, **given)
    return report.to_dict()["dependence"]


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_log_loss"])
def test_under_a_score_of_probabilities_the_worth_is_from_their_ranks(scoring):
    y, margins = rare_scores(0.6)
    rho = 6 / np.pi * np.arcsin(0.6 / 2)  # Spearman's, of a normal pair
    found = dependence(y, expit(margins), scoring=scoring)
    assert found["worth_basis"] == "scores"
    assert found["worth"]["low"] < 5 / (1 + 4 * rho) < found["worth"]["high"]
    rescaled = dependence(y, expit(4 * (margins + 3)), scoring=scoring)
    assert rescaled["worth"] == pytest.approx(found["worth"])


def test_the_text_and_the_heat_map_give_a_pair_one_figure():
    y, margins = rare_scores(0.3)
    margins[:, 1] = margins[:, 0] + 0.05 * margins[:, 1]
    report = DiversityReport.from_predictions(
        y, expit(margins), scoring="roc_auc", **QUICK
    )
    figure = report.to_dict()["pair"]["correlation"]
    within = [spearmanr(margins[y == k, :2])[0] for k in (0, 1)]
    assert figure == pytest.approx(np.bincount(y) @ within / len(y), abs=1e-3)
    assert report.pair_correlation[0, 1] == pytest.approx(figure)
    assert f"{figure:.3g}" in str(report)


def test_a_bias_that_the_members_share_is_no_independence():
    rng = np.random.default_rng(0)
    y = rng.normal(size=400)
    residuals = 5 + 0.3 * rng.normal(size=(400, 10))
    found = dependence(y, y[:, None] + residuals)
    ratio = np.mean(residuals**2) / np.mean(residuals.mean(axis=1) ** 2)
    assert found["worth"]["value"] == pytest.approx(ratio, rel=1e-3)
    assert abs(found["correlation"]["value"]) < 0.05


def test_members_that_never_err_give_no_claim_of_independence():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    table = np.repeat(y[:, None], 10, axis=1)
    table[:, 8:] ^= rng.random((400, 2)) < 0.2
    report = DiversityReport.from_predictions(y, table, **QUICK)
    assert report.to_dict()["dependence"]["worth"] is None
    assert "independent ones" not in str(report)


def test_the_constant_prediction_is_shown_beside_the_ensemble():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    table = 0.05 * y[:, None] + 0.5 * rng.normal(size=(300, 5))
    report = DiversityReport.from_predictions(y, table, **QUICK)
    part = report.to_dict()["ensemble"]
    assert part["constant_loss"]["value"] == pytest.approx(y.var())
    assert part["verdict"] == "better than the best member"
    assert "constant guess" in report.to_dict()["summary"]
    assert "But it is not shown to beat a constant guess" in " ".join(
        report.details().split()
    )


@pytest.mark.parametrize(
    ("scoring", "loss"),
    [
        (None, lambda p: p),
        ("f1", lambda p: 1 - 2 * p / (1 + p)),
        ("roc_auc", lambda p: 0.5),
        ("neg_brier_score", lambda p: p * (1 - p)),
    ],
)
def test_the_constant_is_the_best_one_for_the_scoring(scoring, loss):
    y, margins = rare_scores(0.3, n=800)
    report = DiversityReport.from_predictions(
        y, expit(margins), scoring=scoring, **QUICK
    )
    found = report.to_dict()["ensemble"]["constant_loss"]["value"]
    assert found == pytest.approx(loss(y.mean()))
