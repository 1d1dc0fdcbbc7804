"""What opens the report, and what it refuses to estimate."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from skdiversity import diversity_report
from skdiversity.inspection import DiversityReport

QUICK = {"method": "plugin", "n_permutations": 19}
DOUBTS = {"ordered rows", "suspected leak", "no better than chance"}


def pool(kind, n=800):
    rng = np.random.default_rng(0)
    noise = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 5))
    if kind == "numbers":
        y = 2 * rng.normal(size=n)
        return y, y[:, None] + noise
    y = rng.integers(2, size=n)
    proba = expit(1.4 * y[:, None] - 0.7 + noise)
    return y, proba if kind == "probabilities" else 1 * (proba > 0.5)


def opening(report):
    return " ".join(str(report).split("\n\n")[1].split("\n    ")[0].split())


KINDS = pytest.mark.parametrize("kind", ["numbers", "probabilities", "labels"])


@KINDS
def test_an_honest_pool_raises_no_doubt(kind):
    report = DiversityReport.from_predictions(*pool(kind), **QUICK)
    assert not DOUBTS & set(report.to_dict()["notes"])
    assert opening(report) == report.to_dict()["summary"]


@KINDS
def test_the_target_as_a_member_is_doubted_and_not_recommended(kind):
    y, table = pool(kind)
    table[:, 2] = y
    report = DiversityReport.from_predictions(y, table, names=list("abcde"), **QUICK)
    found = report.to_dict()
    assert found["suspected_leaks"] == ["c"]
    assert found["code"] is None
    assert "'c' errs far less than all others" in opening(report)


def test_predictions_on_training_rows_are_doubted():
    y, table = pool("probabilities")
    table[:, 2] = 0.63 * y + 0.37 * table[:, 2]
    report = DiversityReport.from_predictions(y, table, scoring="roc_auc", **QUICK)
    assert report.to_dict()["suspected_leaks"] == ["member_2"]
    assert "out-of-fold" in opening(report)


@KINDS
def test_a_member_in_another_row_order_is_doubted_and_adds_no_worth(kind):
    y, table = pool(kind)
    without = DiversityReport.from_predictions(y, table[:, 1:], **QUICK).to_dict()
    table[:, 0] = np.random.default_rng(1).permutation(table[:, 0])
    report = DiversityReport.from_predictions(y, table, names=list("abcde"), **QUICK)
    found = report.to_dict()
    assert found["no_better_than_chance"] == ["a"]
    assert "'a' is no better than chance" in opening(report)
    assert found["dependence"]["worth"] == pytest.approx(without["dependence"]["worth"])


def test_a_sorted_file_is_doubted_and_a_shuffled_one_is_not():
    rng = np.random.default_rng(0)
    city = np.repeat(np.arange(10), 60)
    X = np.c_[np.eye(10)[city], rng.normal(size=600)]
    y = 2 * rng.normal(size=10)[city] + X[:, -1] + 0.5 * rng.normal(size=600)
    members = [Ridge(), KNeighborsRegressor()]
    report = diversity_report(members, X, y, cv=5, **QUICK)
    assert "The rows are ordered" in opening(report)
    assert "shuffle" in opening(report)
    rows = rng.permutation(600)
    shuffled = diversity_report(members, X[rows], y[rows], cv=5, **QUICK)
    assert "ordered rows" not in shuffled.to_dict()["notes"]


def test_intervals_and_the_test_allow_for_rows_in_order():
    """The residuals are independent AR(1) series of variance 1: the MSE is 1/3."""
    covered = dependent = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shocks = rng.normal(size=(1100, 3)) * (1 - 0.9**2) ** 0.5
        y = 3 * rng.normal(size=1000)
        table = y[:, None] + lfilter([1], [1, -0.9], shocks, axis=0)[100:]
        found = DiversityReport.from_predictions(
            y, table, cv=TimeSeriesSplit(), remedies=False, n_permutations=39
        ).to_dict()
        loss = found["ensemble"]["loss"]
        covered += loss["low"] <= 1 / 3 <= loss["high"]
        dependent += bool(found["chance"]["dependent"])
    assert covered >= 35
    assert dependent <= 5


def test_out_of_bag_is_refused_where_it_would_flatter():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), np.arange(300) % 2
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="cv=5"):
        diversity_report(forest, X, y, cv="oob", groups=np.arange(300) // 5)


def test_a_class_that_is_in_every_bag_is_named():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.where(np.arange(600) % 60 == 0, "fraud", "fine")
    forest = RandomForestClassifier(20, class_weight="balanced", random_state=0)
    bags = forest.fit(X, y).estimators_samples_
    if not all(np.isin(np.flatnonzero(y == "fraud"), bag).all() for bag in bags):
        pytest.skip("This scikit-learn does not draw the bags by weight.")
    with pytest.raises(ValueError, match="fraud"):
        diversity_report(forest, X, y, cv="oob", scoring="balanced_accuracy")


def test_f1_without_a_true_positive_is_not_known_to_be_zero():
    rng = np.random.default_rng(0)
    y = 1 * (np.arange(600) % 50 == 0)
    table = 1 * ((rng.random((600, 3)) < 0.03) & (y[:, None] == 0))
    report = DiversityReport.from_predictions(y, table, scoring="f1", **QUICK)
    loss = report.to_dict()["ensemble"]["loss"]
    assert loss["value"] == 1
    assert loss["low"] is None or loss["low"] < 0.8


def test_nothing_is_advised_on_fewer_rows_than_members():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    skill = np.r_[1.0, np.zeros(49)]
    table = expit(skill * (2 * y[:, None] - 1) + rng.normal(size=(40, 50)))
    found = DiversityReport.from_predictions(
        y, table, scoring="neg_log_loss", **QUICK
    ).to_dict()
    assert (found["outcome"], found["code"]) == ("too few samples", None)
    equals = DiversityReport.from_predictions(y, table[:, 1:], **QUICK).to_dict()
    assert equals["ensemble"]["gain_over_best"]["low"] is None


def test_a_strong_member_beside_independent_ones_is_not_doubted():
    """Errors that the others do not share are no floor of noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    table = y[:, None] ^ (rng.random((1000, 3)) < [0.03, 0.2, 0.2])
    report = DiversityReport.from_predictions(y, table, **QUICK)
    assert report.to_dict()["suspected_leaks"] == []
