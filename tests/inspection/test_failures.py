import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.model_selection import RepeatedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skdiversity import diversity_report
from skdiversity._losses.estimate import Units
from skdiversity.inspection import DiversityReport
from skdiversity.inspection._report.findings.slices import find_slices

N = 3000


def failures_of(y_pred, y, **options):
    options |= {"remedies": False, "n_permutations": 19}
    return DiversityReport.from_predictions(y, y_pred, **options).to_dict()["failures"]


def errors_in(inside, seed=0, high=0.6):
    draws = np.random.default_rng(seed).random(len(inside))
    return (draws < np.where(inside, high, 0.04)).astype(float)


def slices_of(X, losses, weight=None, groups=None, **options):
    slices = find_slices(X, losses, Units.of(len(losses), weight, groups), **options)
    assert json.loads(json.dumps(slices, allow_nan=False)) == slices
    return slices


def rows_of(frame, conditions):
    inside = np.ones(len(frame), bool)
    for c in conditions:
        column, op, value = frame[c["column"]], c["op"], c["value"]
        if op in ("<=", ">"):
            inside &= (column <= value if op == "<=" else column > value).to_numpy()
        else:
            inside &= (column.isin(value) if op == "in" else column.isna()).to_numpy()
    return inside


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "plan": rng.choice(["home", "intl", "work", None], N),
            "calls": rng.integers(8, size=N),
            "age": np.where(rng.random(N) < 0.1, np.nan, rng.normal(40, 10, N)),
            "paid": rng.random(N) < 0.2,
            "note": [f"text {i}" for i in range(N)],
        },
        index=rng.permutation(N),
    )


def test_the_share_and_the_rows_of_labels():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 500)
    y_pred = np.where(rng.random((500, 3)) < 0.5, y[:, None], "a")
    wrong = (y_pred != y[:, None]).sum(axis=1)
    failures = failures_of(y_pred, y)
    test = stats.binomtest(int((wrong == 3).sum()), 500)
    ends = test.proportion_ci(method="wilson")
    assert_allclose(list(failures["share"].values()), [test.statistic, *ends])
    assert wrong[failures["rows"]].tolist() == sorted(wrong, reverse=True)[:100]
    assert failures["slices"] == []


def test_rows_go_by_the_mean_probability_and_keep_their_positions():
    rng = np.random.default_rng(0)
    y, proba = rng.integers(3, size=400), rng.dirichlet(np.ones(3), (400, 4))
    weight = (np.arange(400) % 3 > 0) * 1.0
    mean = np.where(weight, proba[np.arange(400), :, y].mean(axis=1), np.inf)
    failures = failures_of(proba, y, sample_weight=weight)
    assert failures["rows"] == np.argsort(mean)[:100].tolist()


def test_a_regression_needs_delta_for_a_share():
    rng = np.random.default_rng(0)
    y, weight = rng.normal(size=300), rng.random(300)
    y_pred = y[:, None] + rng.normal(size=(300, 3))
    least = np.abs(y_pred - y[:, None]).min(axis=1)
    assert failures_of(y_pred, y, sample_weight=weight)["share"] is None
    failures = failures_of(y_pred, y, sample_weight=weight, delta=0.5)
    assert_allclose(
        failures["share"]["value"], np.average(least >= 0.5, weights=weight)
    )
    assert failures["rows"] == np.argsort(-least)[:100].tolist()


@pytest.mark.parametrize(
    ("missing", "share", "rows"), [("skip", 2 / 4, [2, 0]), ("wrong", 2 / 4, [0, 2, 1])]
)
def test_gaps_and_rows_without_an_error(missing, share, rows):
    y_pred = [[1, None], [0, None], [0, 0], [1, 1]]
    failures = failures_of(y_pred, [0, 0, 1, 1], missing=missing)
    assert (failures["share"]["value"], failures["rows"]) == (share, rows)


def test_the_repeats_of_a_row_are_listed_once():
    y = np.arange(40) % 2
    X = y[:, None] + 0.0
    y[[5, 8]] = 1 - y[[5, 8]]
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    members = [DecisionTreeClassifier(), KNeighborsClassifier()]
    report = diversity_report(members, X, y, cv=cv, remedies=False)
    assert sorted(report.to_dict()["failures"]["rows"]) == [5, 8]


def test_members_with_targets_of_their_own():
    y, y_pred = [[0, 1], [1, 0], [1, 1]], [[0.1, 0.8], [0.2, 0.9], [0.9, 0.3]]
    failures = failures_of(y_pred, y, X=np.eye(3))
    assert (failures["share"]["value"], failures["rows"]) == (1 / 3, [1, 2])


@pytest.mark.parametrize(
    ("scoring", "name"),
    [
        ("accuracy", "error"),
        ("f1", "error"),
        ("neg_log_loss", "log loss"),
        ("roc_auc", "Brier score"),
        ("r2", "squared error"),
        ("neg_median_absolute_error", "squared error"),
        ("neg_mean_absolute_error", "absolute error"),
    ],
)
def test_a_slice_has_the_loss_that_suits_the_scoring(scoring, name):
    """Each side has one value of the loss, so any half of it gives that."""
    y, inside = np.arange(600) % 2, np.random.default_rng(0).random(600) < 0.3
    miss = np.where(inside, 0.7, 0.1)
    p = np.abs(y - miss)
    X = np.c_[inside]
    found = failures_of(np.c_[p, p], y, scoring=scoring, X=X)
    expected = {
        "error": 1,
        "log loss": -np.log(0.3),
        "Brier score": 0.49,
        "squared error": 0.49,
        "absolute error": 0.7,
    }
    assert found["loss"] == name
    assert_allclose(found["slices"][0]["loss"], expected[name])


@pytest.mark.parametrize(
    ("planted", "rule"),
    [
        (lambda X: (X.plan == "intl") & (X.calls > 3), "plan is 'intl' and calls > 3"),
        (lambda X: X.age.isna(), "age is missing"),
        (lambda X: X.plan.isna() & X.paid, "plan is missing and paid is True"),
        (lambda X: X.calls.between(3, 4), "calls > 2 and calls <= 4"),
        (
            lambda X: X.plan.isin(["home", "work"]) & (X.calls <= 1),
            "plan is 'home' or 'work' and calls <= 1",
        ),
    ],
)
def test_a_planted_slice_is_given_in_the_columns_own_terms(frame, planted, rule):
    inside = planted(frame).to_numpy()
    (first,) = slices_of(frame, errors_in(inside))
    assert first["rule"] == rule
    assert (rows_of(frame, first["conditions"]) == inside).all()
    assert_allclose(first["share"], inside.mean())
    assert_allclose([first["loss"], first["loss_elsewhere"]], [0.6, 0.04], rtol=0.3)


def test_all_containers_agree(frame):
    losses = errors_in((frame.plan == "intl") & (frame.age > 45))
    expected = slices_of(frame, losses)
    assert [c["column"] for c in expected[0]["conditions"]] == ["plan", "age"]
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    for X in (
        columns,
        pl.DataFrame(columns),
        frame.astype({"plan": "category"}),
        frame.convert_dtypes(),
    ):
        assert slices_of(X, losses) == expected
    by_position = slices_of(frame.to_numpy(), losses)
    assert by_position == slices_of(frame.to_numpy().tolist(), losses)
    assert by_position[0]["rule"].startswith("X[:, 0] is 'intl' and X[:, 2] > 4")
    assert by_position[0]["loss"] == expected[0]["loss"]


def test_sparse_and_single_precision():
    X = np.random.default_rng(0).choice([0, 0, 0.1, 0.3, 0.7], (N, 5))
    losses = errors_in((X[:, 1] > 0.3) & (X[:, 4] == 0))
    expected = slices_of(X, losses)
    assert expected[0]["rule"] == "X[:, 1] > 0.3 and X[:, 4] <= 0"
    for other in sparse.csr_array(X), sparse.coo_matrix(X), X.astype("f4"):
        assert slices_of(other, losses) == expected


def test_dates():
    days = pd.Series(pd.date_range("2020-01-01", periods=20).repeat(N // 20))
    X = days.where(np.arange(N) % 50 > 0).to_frame("day")
    (first,) = slices_of(X, errors_in(X.day > "2020-01-17"))
    assert first["rule"] == "day > 2020-01-17"


def test_two_slices_under_heavy_tails():
    rng = np.random.default_rng(0)
    X = rng.integers(10, size=(8000, 6))
    scale = np.where(X[:, 0] > 8, 30, np.where(X[:, 3] <= 0, 8, 1))
    slices = slices_of(X, scale * rng.standard_t(3, 8000) ** 2)
    assert [s["rule"] for s in slices] == ["X[:, 0] > 8", "X[:, 3] <= 0"]


def test_rows_weights_and_unknown_losses(frame):
    inside = (frame.calls > 5).to_numpy()
    rows = np.repeat(np.arange(0, N, 2), 2)
    losses, weight = errors_in(inside)[rows], 1.0 + inside[rows]
    losses[:10] = np.nan
    (first,) = slices_of(frame, losses, weight, rows=rows)
    assert first["rule"] == "calls > 5"
    assert_allclose(first["share"], np.average(inside[rows][10:], weights=weight[10:]))


def test_groups_that_differ_are_no_slices():
    reported = np.zeros(2)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        groups = np.arange(2000) % 100
        X, losses = rng.normal(size=(100, 5))[groups], rng.gamma(1, size=100)[groups]
        reported += [bool(slices_of(X, losses, groups=g)) for g in (groups, None)]
    assert reported[0] <= 2 and reported[1] >= 18


def test_what_is_no_table_gives_no_slices():
    x = np.arange(200.0)
    losses = (x > 150) * 1.0
    assert slices_of(x[:, None], losses)
    ragged = [[v] * (1 + i % 2) for i, v in enumerate(x)]
    images, kernel = np.tile(x[:, None, None], (1, 2, 2)), np.outer(x, x)
    nested = pd.DataFrame({"words": ragged})
    for X in list(map(str, x)), x, ragged, images, kernel, nested, object(), None:
        assert slices_of(X, losses) == []


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-9, 1, 1e12]),
    st.sampled_from([np.nan, np.inf, -np.inf]),
    st.integers(1, 600),
)
def test_the_conditions_select_the_share_that_is_reported(seed, scale, odd, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) * scale).mask(
        rng.random((n, 3)) < 0.2, odd
    )
    losses = errors_in(X[0] > 0.5 * scale, seed, 0.9)
    slices = slices_of(X, losses, seed=seed)
    assert slices or n < 400
    for each in slices:
        assert_allclose(rows_of(X, each["conditions"]).mean(), each["share"])
        assert each["loss"] > each["loss_elsewhere"]
    rescaled = slices_of(X, losses * 1024, seed=seed)
    assert [s["rule"] for s in rescaled] == [s["rule"] for s in slices]
