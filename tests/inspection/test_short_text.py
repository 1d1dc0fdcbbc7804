"""The printed report fits one screen, in the user's terms, and agrees with itself."""

import html

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from skdiversity import diversity_report
from skdiversity.inspection import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19}


def words(text):
    return " ".join(text.split())


def uneven(n=600):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    skill = np.array([1.2, 1.0, 0.3, 0.3, 0.3])
    return y, expit(skill * (2 * y[:, None] - 1) + rng.normal(size=(n, 5)))


@pytest.fixture(scope="module")
def report():
    return DiversityReport.from_predictions(*uneven(), scoring="roc_auc", **QUICK)


def test_scores_appear_as_the_user_knows_them(report):
    y, table = uneven()
    assert f"{roc_auc_score(y, table.mean(axis=1)):.3f}" in str(report)
    assert "1 - roc_auc" not in str(report) + report.details()
    assert "I_E" in str(report)
    assert "I_SE" in str(report)


def test_every_form_opens_with_the_same_answer(report):
    summary = report.to_dict()["summary"]
    for text in str(report), report.details():
        assert words(text.split("\n\n")[1]).startswith(summary)
    assert summary in html.unescape(report._repr_html_()).split("<details")[0]


def test_it_fits_one_screen_with_every_doubt_and_long_names():
    y, table = uneven()
    table = np.c_[table, 0.63 * y + 0.37 * table[:, 0], table[::-1, 1]]
    drift = np.abs(table[:, :5].mean(axis=1) - y) + 0.3 * table[::-1, 0]
    order = np.argsort(drift).reshape(-1, 10)[np.random.default_rng(0).permutation(60)]
    order = order.ravel()
    names = [f"a model with a very long name, number {i}" for i in range(7)]
    report = DiversityReport.from_predictions(
        y[order], table[order], names=names, scoring="neg_log_loss", **QUICK
    )
    assert len(report.to_dict()["notes"]) >= 3
    lines = str(report).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100


def test_the_ensemble_is_compared_with_its_best_member_once(report):
    found = report.to_dict()
    (remedy,) = (r for r in found["remedies"] if r["name"] == "best member")
    gain = found["ensemble"]["gain_over_best"]
    assert remedy["loss"] == found["ensemble"]["best_member_loss"]
    assert remedy["gain"] == {
        "value": -gain["value"],
        "low": -gain["high"],
        "high": -gain["low"],
    }


def test_it_says_why_the_blend_keeps_a_member_that_harms_the_mean():
    rng = np.random.default_rng(0)
    y = rng.normal(size=600)
    table = y[:, None] + 0.5 * rng.normal(size=(600, 3))
    table[:, 2] += 3
    report = DiversityReport.from_predictions(y, table, **QUICK)
    assert report.to_dict()["drop"] == "member_2"
    assert "the blend keeps it" in words(str(report))


def test_a_seed_repeats_the_report_of_unseeded_members():
    X, y = make_classification(120, 6, random_state=0)
    members = [ExtraTreesClassifier(2), ExtraTreesClassifier(3)]
    first, second = (
        diversity_report(members, X, y, cv=3, random_state=0, **QUICK).to_dict()
        for _ in range(2)
    )
    assert first == second
    assert members[0].random_state is None


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_is_shown_only_on_request(verbose, members, wine, capsys):
    diversity_report(members, wine[0], wine[2], cv=2, verbose=verbose, **QUICK)
    shown = capsys.readouterr()
    assert not shown.out
    assert [word in shown.err for word in ("8/8", "Remedies")] == [verbose] * 2
