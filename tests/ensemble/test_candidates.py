import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from skdiversity import BlendedRegressor, diversity_report, make_candidates
from skdiversity.ensemble._candidates.bounded import BoundedClassifier, BoundedRegressor
from skdiversity.ensemble._candidates.encoding import ColumnEncoder

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": np.where(rng.random(240) < 0.1, np.nan, rng.normal(5e6, 1e6, 240)),
        "colour": rng.choice(["red", "blue", None], 240),
        "new": rng.random(240) < 0.5,
        "empty": np.nan,
    }
)
SIGNAL = (FRAME["size"].fillna(5e6) / 1e6 - 5 + 2 * (FRAME.colour == "red")).to_numpy()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_each_learns_from_a_raw_frame_with_weights(task):
    y = 1e5 * SIGNAL if task == "regression" else np.where(SIGNAL > 0.7, "hi", "lo")
    # The rows of weight zero have wrong targets.
    weight = np.arange(160) % 2.0
    seen = np.where(weight, y[:160], y[:160][::-1])
    new = FRAME[160:].replace("blue", "unheard of")
    for name, model in make_candidates(FRAME, task, random_state=0).items():
        model.fit(FRAME[:160], seen, model__sample_weight=weight)
        assert pickle.loads(pickle.dumps(model)).score(new, y[160:]) > 0.65, name


def test_the_encoding_is_that_of_a_scaler_and_one_hot_columns():
    size = StandardScaler().fit_transform(FRAME[["size"]])[:, 0]
    colour = FRAME.colour.fillna("")
    levels = colour.value_counts().index
    expected = np.column_stack(
        [
            np.nan_to_num(size),
            np.isnan(size),
            StandardScaler().fit_transform(FRAME[["new"]]),
        ]
        + [colour == level for level in levels]
    )
    columns = FRAME.astype(object).where(FRAME.notna(), None).to_dict("list")
    for X in (
        FRAME,
        FRAME.astype({"colour": "category"}),
        FRAME.convert_dtypes(),
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
        pl.DataFrame(columns),
    ):
        assert_allclose(ColumnEncoder().fit_transform(X, SIGNAL), expected, atol=1e-9)


@pytest.mark.parametrize("width", [6, 600])
def test_sparse_is_as_dense(width):
    X = sparse.random(80, width, density=0.3, random_state=0, format="csr")
    y = X[:, :3].toarray().sum(axis=1)
    for name in "linear", "neighbors":
        a, b = (
            make_candidates(Z, "regression", random_state=0)[name]
            .fit(Z[:60], y[:60])
            .predict(Z[60:])
            for Z in (X, X.toarray())
        )
        assert_allclose(a, b)


def test_a_few_rows_and_dates_will_do():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=6, tz="UTC")})
    for model in make_candidates(X, "classification", random_state=0).values():
        assert_allclose(
            model.fit(X, [0, 0, 0, 1, 1, 1]).predict_proba(X).sum(axis=1), 1
        )


def test_the_rows_are_bounded_and_drawn_by_weight():
    X, y = np.arange(100.0)[:, None], np.arange(100) % 2
    model = BoundedRegressor(KNeighborsRegressor(100), 30, random_state=0).fit(X, y)
    assert model.estimator_.n_samples_fit_ == 30
    model.set_params(max_samples=100).fit(X, y, sample_weight=1 + 2 * y)
    assert_allclose(model.predict(X[:1]), 0.75, atol=0.26)
    weight = np.r_[np.ones(99), 0]
    model = BoundedClassifier(LogisticRegression()).fit(X, np.r_[y[:99] + 1, 0], weight)
    assert (
        model.classes_.tolist() == [0, 1, 2] and not model.predict_proba(X)[:, 0].any()
    )


def test_wrong_arguments():
    with pytest.raises(ValueError, match="task must be one of"):
        make_candidates(FRAME, "binary")
    with pytest.raises(ValueError, match="X must be a table"):
        make_candidates(["a text", "another"], "classification")


def candidate(name, X, task="regression"):
    return make_candidates(X, task, random_state=0)[name]


@pytest.mark.parametrize("name", ["linear", "kernel", "boosting"])
def test_there_is_no_cliff_in_the_columns(name):
    X = np.random.default_rng(0).normal(50, 1, (500, 600))
    y = X[:, 0] + X[:, 1] - X[:, 2]
    narrow, *wide = (
        candidate(name, X[:, :k]).fit(X[:400, :k], y[:400]).score(X[400:, :k], y[400:])
        for k in (500, 501, 600)
    )
    assert narrow > 0.4 and wide[0] > narrow - 0.1 and wide[1] > narrow - 0.25


@pytest.mark.parametrize("name", ["splines", "deep_boosting", "log_boosting"])
def test_rows_of_no_weight_and_pandas_output_change_nothing(name):
    y, weight = np.exp(SIGNAL), np.arange(240) > 0
    expected = candidate(name, FRAME).fit(FRAME[1:], y[1:]).predict(FRAME)
    with config_context(transform_output="pandas"):
        model = candidate(name, FRAME)
        model.fit(
            FRAME,
            np.r_[-1e200, y[1:]],
            model__sample_weight=weight,
            columns__sample_weight=weight,
        )
        assert_allclose(model.predict(FRAME), expected, rtol=1e-4)


def test_many_levels_get_the_mean_targets_of_other_rows():
    level = rng.integers(200, size=3000)
    X, y = np.char.add("a", level.astype(str))[:, None], rng.normal(size=200)[level]
    y += rng.normal(0, 0.1, 3000)
    assert candidate("boosting", X).fit(X[500:], y[500:]).score(X[:500], y[:500]) > 0.85
    encoder = ColumnEncoder({0: "category"})
    for copies in 1, 2:
        ids = np.tile(np.arange(3000), copies)[:, None]
        assert not np.any(encoder.fit_transform(ids, np.tile(y, copies)))


def test_a_date_has_its_day_of_the_week():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=400)})
    y = X.day.dt.day_of_week >= 5
    model = candidate("boosting", X, "classification").fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) == 1


def test_batches_and_a_rare_class():
    X, y = rng.normal(size=(25_000, 1)), np.arange(25_000) == 7
    model = BoundedClassifier(LogisticRegression(), 100, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X))


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": [1.0] * 30, "b": ["same"] * 30, "c": np.nan}),
        pd.DataFrame({"id": range(30)}),
        pd.DataFrame({"a": [chr(0x4E00 + i) * 3 for i in range(40)]}),
        pd.DataFrame(
            {"a": [10**30 + i for i in range(30)], "b": [1e308, -1e308, 0] * 10}
        ),
        pd.DataFrame({"a": [0.5, 1.5]}),
    ],
)
def test_no_candidate_fails_on_a_table_that_was_read(X):
    for y in np.arange(len(X)) % 2, np.zeros(len(X), int):
        for model in make_candidates(X, "classification", random_state=0).values():
            assert_allclose(model.fit(X, y).predict_proba(X).sum(axis=1), 1)
        for model in make_candidates(X, "regression", random_state=0).values():
            assert np.isfinite(model.fit(X, y).predict(X)).all()


def test_counts_get_positive_predictions_and_a_poisson_model():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.random.default_rng(1).poisson(np.exp(2 * X[:, 0] - 2))
    candidates = make_candidates(X, "regression", random_state=0)
    for model in candidates.values():
        assert np.isfinite(mean_poisson_deviance(y, model.fit(X, y).predict(X)))
    assert candidates["boosting"][-1].estimator_[-1].loss == "poisson"
    assert candidates["linear"].fit(X, y - 1).predict(X).min() < -1


def test_a_blend_reads_the_frame_once_and_gives_it_the_weights(monkeypatch):
    calls, fit = [], ColumnEncoder._fit
    monkeypatch.setattr(
        ColumnEncoder, "_fit", lambda *a: calls.append(len(a[2])) or fit(*a)
    )
    candidates = make_candidates(FRAME, "regression", random_state=0)
    members = {name: candidates[name] for name in ("linear", "neighbors", "boosting")}
    BlendedRegressor(members, cv=2).fit(FRAME, SIGNAL, np.arange(240) % 2)
    assert len(calls) == 3 and sum(calls) == 2 * 120


def test_routed_weights_reach_the_candidates():
    weight = np.arange(240) % 3
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True)
        report = diversity_report(
            model,
            SIGNAL[:, None],
            SIGNAL**2,
            sample_weight=weight,
            cv=2,
            candidates="auto",
        )
    assert not report.to_dict()["failed_candidates"]


def test_a_second_equal_fit_adds_nothing_to_the_memory(tmp_path):
    candidates = make_candidates(FRAME, "regression", random_state=0)
    members, counts = {name: candidates[name] for name in ("linear", "kernel")}, []
    for _ in range(2):
        BlendedRegressor(members, cv=2, memory=tmp_path).fit(FRAME, SIGNAL)
        counts.append(len(list(tmp_path.rglob("*.pkl"))))
    assert counts[0] == counts[1] > 0
