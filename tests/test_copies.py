"""One rule says which rows are copies, and every fold and hold-out keeps to it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from skdiversity import (
    BlendedClassifier,
    ECOCClassifier,
    MemberTransformer,
    diversity_report,
)
from skdiversity._utils.copies import find_copies
from skdiversity._utils.splitting import make_splits

X, Y = make_classification(3400, 6, flip_y=0.3, random_state=0)
MEMBERS = [("linear", LogisticRegression()), ("knn", KNeighborsClassifier(1))]


@given(st.lists(st.tuples(st.integers(0, 59), st.booleans()), min_size=1, max_size=40))
def test_the_rule_is_the_stated_one(repeats):
    rows = np.r_[np.arange(60), [row for row, _ in repeats]]
    y = np.r_[np.zeros(60, bool), [is_flipped for _, is_flipped in repeats]]
    found = find_copies(X[rows], y)
    found = np.arange(len(y)) if found is None else found
    for i, row in enumerate(rows):
        equal = rows == row
        n_recurring = np.count_nonzero(np.bincount(rows)[rows] > 1)
        is_small = equal.sum() <= max(len(y) / 20, n_recurring / 5)
        are_copies = len(set(y[equal])) == 1 and is_small
        assert_array_equal(
            found == found[i], equal if are_copies else np.arange(len(y)) == i
        )


def frame(rows):
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % 7, unit="D")
    value = np.where(rows % 3, rows // 7 * 0.5, np.nan)
    return pd.DataFrame({"when": when, "value": value, "text": rows.astype(str)})


@pytest.mark.parametrize(
    "make",
    [
        frame,
        lambda rows: pl.from_pandas(frame(rows)),
        lambda rows: pa.Table.from_pandas(frame(rows)),
        lambda rows: frame(rows).astype(object).to_numpy().tolist(),
        lambda rows: frame(rows).to_dict("records"),
        lambda rows: [f"text {row}" for row in rows],
        lambda rows: sparse.csr_matrix(np.eye(100)[rows]),
        lambda rows: X[rows].reshape(-1, 2, 3),
    ],
)
def test_copies_are_found_in_any_container(make):
    rows = np.r_[np.arange(100), 3, 4, 4]
    assert_array_equal(find_copies(make(rows), rows % 2), rows)
    assert find_copies(make(rows[:100]), rows[:100] % 2) is None


def test_the_cells_of_categorical_columns_are_no_copies():
    rng = np.random.default_rng(0)
    cells = rng.integers(6, size=(2000, 3))
    y = rng.normal(size=(6, 6, 6))[tuple(cells.T)] + rng.logistic(size=2000) / 3 > 0
    assert find_copies(cells, y) is None
    assert find_copies(np.eye(6)[cells].reshape(2000, -1), y) is None


@given(st.lists(st.integers(0, 199), max_size=200))
def test_only_copies_leave_the_folds_of_scikit_learn(repeats):
    rows = np.r_[np.arange(200), repeats].astype(int)
    copies = find_copies(X[rows], Y[rows])
    ours = make_splits(5, X[rows], Y[rows], None, True, copies=copies)
    is_single = np.bincount(rows)[rows] == 1
    for (train, test), (_, theirs) in zip(ours, StratifiedKFold().split(rows, Y[rows])):
        assert copies is None or not set(copies[train]) & set(copies[test])
        assert_array_equal(test[is_single[test]], theirs[is_single[theirs]])
        assert abs(len(test) - len(theirs)) <= 2 * np.bincount(rows).max()


def test_the_number_of_copies_hardly_changes_a_blend():
    losses = []
    for n in 1, 2, 20, 21:
        blend = BlendedClassifier(MEMBERS).fit(
            np.tile(X[:400], (n, 1)), np.tile(Y[:400], n)
        )
        losses.append(log_loss(Y[400:], blend.predict_proba(X[400:])))
        assert -blend.blend_score_ == pytest.approx(losses[-1], rel=0.15)
    assert max(losses) < 1.02 * min(losses)


def test_one_more_flipped_label_hardly_changes_the_claimed_loss():
    claims = []
    for n_flipped in 40, 41:
        y = np.tile(Y[:400], 3) ^ (np.arange(1200) < n_flipped)
        claims.append(
            BlendedClassifier(MEMBERS).fit(np.tile(X[:400], (3, 1)), y).blend_score_
        )
    assert claims[0] == pytest.approx(claims[1], rel=0.02)


def test_the_transformer_does_not_show_a_member_its_copy():
    twice = np.tile(X[:200], (2, 1)), np.tile(Y[:200], 2)
    labels = MemberTransformer(MEMBERS).fit_transform(*twice)
    assert np.mean(labels[:, 1] == twice[1]) < 0.8


def test_the_report_says_what_it_kept_together_and_how_to_stop_that():
    rows = np.r_[np.arange(200), 0, 1, 1]
    report = diversity_report(MEMBERS, X[rows], Y[rows], cv=5, remedies=False)
    assert report.to_dict()["n_copies"] == 5
    assert "5 rows" in str(report) and "splitter" in str(report)
    assert "groups" not in str(report).splitlines()[0]
    cv = StratifiedKFold()
    report = diversity_report(MEMBERS, X[rows], Y[rows], cv=cv, remedies=False)
    assert report.to_dict()["n_copies"] == 0


def test_a_frame_with_dates_can_be_split():
    rows = np.arange(60)
    for table in pl.from_pandas(frame(rows)), pa.Table.from_pandas(frame(rows)):
        blend = BlendedClassifier([DummyClassifier()] * 2, cv=2).fit(table, rows % 2)
        assert blend.predict(table).shape == (60,)


@pytest.mark.parametrize("n_outside", [0, 2])
def test_a_class_within_one_group_is_not_ruled_out_by_the_decoder(n_outside):
    X, y = load_digits(return_X_y=True)
    groups = np.arange(1000) % 50
    groups[np.flatnonzero(y[:1000] == 3)[n_outside:]] = 50
    model = ECOCClassifier(LogisticRegression(), random_state=0)
    model.fit(X[:1000] / 16, y[:1000], groups=groups)
    assert recall_score(y[1000:] == 3, model.predict(X[1000:] / 16) == 3) > 0.75


@pytest.mark.parametrize("n_distinct", [6, 9, 19, 20])
def test_few_rows_with_many_copies_are_still_copies(n_distinct):
    alone = np.tile(np.arange(n_distinct), 10)
    assert_array_equal(find_copies(X[alone], Y[alone]), alone)
    oversampled = np.r_[np.tile(np.arange(n_distinct), 400 // n_distinct), 20:420]
    assert find_copies(X[oversampled], Y[oversampled]).max() + 1 == 400 + n_distinct


def test_a_blank_record_and_the_cells_of_a_coarse_table_are_not_copies():
    blank = np.r_[np.zeros(40, int), 1:361]
    assert find_copies(X[blank], Y[blank]) is None
    cells = np.random.default_rng(0).integers(2, size=(400, 3))
    assert find_copies(cells, cells.sum(axis=1) % 2) is None


@pytest.mark.parametrize("n_levels", [3, 4, 6])
def test_a_full_grid_without_noise_has_hardly_any_copies(n_levels):
    rng = np.random.default_rng(0)
    cells = rng.integers(n_levels, size=(800, 3))
    y = rng.integers(2, size=[n_levels] * 3)[tuple(cells.T)]
    found = find_copies(cells, y)
    assert found is None or np.mean(np.bincount(found)[found] > 1) < 0.15


@pytest.mark.parametrize("n_distinct", [2, 3, 4])
def test_an_oversampled_class_of_very_few_rows_is_copies(n_distinct):
    rows = np.r_[0:300, 300 + np.arange(300) % n_distinct]
    assert_array_equal(find_copies(X[rows], rows >= 300), rows)


@pytest.mark.parametrize("levels", [(8, 5), (2, 2, 3, 4), (6, 6, 3)])
@pytest.mark.parametrize(
    "form", ["skewed", "one-hot", "drop first", "scaled", "sparse"]
)
def test_a_grid_without_noise_is_no_copies_however_it_is_encoded(levels, form):
    rng = np.random.default_rng(0)
    shares = [1 / np.arange(1, n + 1) ** (form == "skewed") for n in levels]
    codes = [rng.choice(len(p), 600, p=p / p.sum()) for p in shares]
    y = rng.integers(2, size=levels)[tuple(codes)]
    table = pd.DataFrame(np.transpose(codes)).astype(str)
    if form != "skewed":
        table = pd.get_dummies(table, drop_first=form == "drop first").astype(float)
    if form == "scaled":
        table = (table - table.mean()) / table.std()
    found = find_copies(sparse.csr_array(table) if form == "sparse" else table, y)
    assert found is None or np.mean(np.bincount(found)[found] > 1) < 0.05


@pytest.mark.parametrize("n_copies", [2, 5, 25])
def test_copies_of_rows_with_many_binary_columns_are_copies(n_copies):
    rng, rows = np.random.default_rng(0), np.tile(np.arange(200), n_copies)
    table = pd.get_dummies(pd.DataFrame(rng.integers(4, size=(200, 10))).astype(str))
    assert_array_equal(find_copies(table.iloc[rows], Y[rows]), rows)


def cells_and_targets(levels, size=400):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(size, len(levels)))
    signal = sum(rng.normal(size=n)[c] for n, c in zip(levels, codes.T))
    return codes, signal, signal + rng.normal(size=size)


@pytest.mark.parametrize(
    ("levels", "size"), [((6, 8), 100), ((5, 5, 5), 150), ((10, 10, 10), 400)]
)
@pytest.mark.parametrize("unit", [None, 1e-5])
def test_a_precise_target_shows_the_copies_in_a_coarse_x(levels, unit, size):
    codes, _, y = cells_and_targets(levels, size)
    y = y if unit is None else np.rint(y / unit).astype(int)
    for rows in (
        np.tile(np.arange(size), 3),
        np.random.default_rng(0).choice(size, size),
    ):
        found = find_copies(codes[rows], y[rows], is_regression=True)
        assert_array_equal(found[:, None] == found, rows[:, None] == rows)


@pytest.mark.parametrize("levels", [(3, 4), (5, 5, 5)])
@pytest.mark.parametrize(
    "kind", ["counts", "logs", "claims", "cents", 0.001, 0.05, 0.5]
)
def test_targets_that_recur_by_chance_make_no_copies(levels, kind):
    codes, signal, y = cells_and_targets(levels, 1500)
    y = {
        "counts": np.rint(30 * signal + (y - signal) / 2),
        "logs": np.log1p(np.rint(np.exp(y))),
        "claims": np.maximum(y, 0),
        "cents": y.round(2),
    }.get(kind, y)
    if isinstance(kind, float):  # a lookup table with this share of typos
        y = np.where(np.arange(1500) < 1500 * kind, y, signal)
    found = find_copies(codes, y, is_regression=True)
    assert found is None or np.mean(np.bincount(found)[found] > 1) < 0.06
