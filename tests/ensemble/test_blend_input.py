"""What the blenders read, and what they refuse."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skdiversity import ProbabilityBlender, RegressionBlender

NAMES = ["a", "b__x", "c"]


def pool(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=90)
    logits = rng.normal(size=(90, 3, n_classes)) + 2 * np.eye(n_classes)[y][:, None]
    return softmax(logits, axis=2), y


P, y = pool(2)
P3, y3 = pool(3)
FRAME = pd.DataFrame(P[..., 1], columns=NAMES)


def flat(X, classes):
    names = [f"{name}__{label}" for name in NAMES for label in classes]
    return pd.DataFrame(X.reshape(len(X), -1), columns=names)


@pytest.mark.parametrize(
    "X",
    [
        P.tolist(),
        P.reshape(90, 6),
        P.reshape(90, 6).round(2),
        P[..., 1],
        FRAME,
        FRAME.astype("Float64"),
        pd.DataFrame(P[..., 1]),
        pl.DataFrame(FRAME.to_dict("list")),
        pa.table(FRAME.to_dict("list")),
        dict(zip(NAMES, P.swapaxes(0, 1))),
        flat(P, [0, 1]).iloc[:, [1, 2, 5, 0, 3, 4]],
        flat(P, [0.0, 1.0]),
        flat(P, [0, 1]).iloc[:, 1::2],
    ],
)
def test_every_form_gives_the_same_blend(X):
    expected = ProbabilityBlender().fit(P, y).predict_proba(P)
    rounded = isinstance(X, np.ndarray) and (X.round(2) == X).all()
    proba = ProbabilityBlender().fit(X, y).predict_proba(X)
    assert_allclose(proba, expected, atol=0.05 if rounded else 1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_labels_give_the_order_of_the_columns(n_classes):
    X, codes = pool(n_classes)
    labels = np.array(["z", "m", "a"])[:n_classes]
    expected = ProbabilityBlender().fit(X, codes).predict_proba(X)[:, ::-1]
    tables = [X, X.reshape(90, -1), flat(X, labels)] + [X[..., 1]] * (n_classes == 2)
    for table in tables:
        model = ProbabilityBlender(labels=labels).fit(table, labels[codes])
        assert_array_equal(model.classes_, labels[::-1])
        assert_allclose(model.predict_proba(table), expected)
    model = ProbabilityBlender().fit(tables[2], labels[codes])
    assert_allclose(model.predict_proba(tables[2]), expected)
    assert model.member_names_ == NAMES


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "f1_macro"])
@pytest.mark.parametrize("strategy", ["blend", "best"])
def test_a_class_may_be_absent_from_y(scoring, strategy):
    model = ProbabilityBlender(labels=[0, 1, 2], scoring=scoring, strategy=strategy)
    model.fit(P3[y3 < 2], y3[y3 < 2])
    assert model.predict_proba(P3)[y3 == 2, 2].mean() > 0.05


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("blender", [ProbabilityBlender, RegressionBlender])
def test_columns_are_matched_by_name(blender, make):
    model = blender(max_members=2).fit(FRAME, y)
    kept = FRAME.loc[:, model.support_].iloc[:, ::-1].assign(note="text")
    assert_array_equal(model.predict(make(kept.to_dict("list"))), model.predict(FRAME))
    with pytest.raises(ValueError, match=f"lacks the columns '{kept.columns[0]}'"):
        model.predict(make(kept.iloc[:, 1:].to_dict("list")))


def test_costs_are_matched_by_name():
    costs = {"c": 0.1, "a": 5, "b__x": 0.2}
    for given in (costs, pd.Series(costs), [5, 0.2, 0.1]):
        model = ProbabilityBlender(costs=given, budget=0.3).fit(FRAME, y)
        assert model.support_.tolist() == [False, True, True]


@pytest.mark.parametrize("truth", [y.astype(float), np.array(["no", "yes"], object)[y]])
def test_rows_with_no_truth_are_left_out(truth):
    expected = ProbabilityBlender().fit(P[10:], y[10:]).predict_proba(P)
    truth = truth.copy()
    truth[:10] = None
    model = ProbabilityBlender(missing="wrong").fit(P, truth)
    assert_allclose(model.predict_proba(P), expected)


def test_misread_tables_are_refused():
    with pytest.raises(ValueError, match="for other classes"):
        ProbabilityBlender().fit(P[..., 0], y)
    with pytest.raises(ValueError, match="for other classes"):
        ProbabilityBlender().fit(P3, (y3 + 1) % 3)
    with pytest.raises(ValueError, match="different orders"):
        RegressionBlender().fit(FRAME, pd.Series(y)[::-1])


def spoilt(X, value):
    X = X.copy()
    X[7, 1] = value
    return X


@pytest.mark.parametrize(
    "X, target, parameters, message",
    [
        (spoilt(P, 0.3), y, {}, "in row 7 'member_1' has 0.3, 0.3"),
        (spoilt(P.reshape(90, 6), 0.5), y, {}, "in row 7 'member_0'"),
        (spoilt(P[..., 1], -2), y, {}, "response='decision_function'"),
        (spoilt(P, np.nan), y, {}, "missing='skip'"),
        (spoilt(P, np.inf), y, {"missing": "skip"}, "Infinities"),
        (P3, y, {}, "list them all in labels"),
        (P3.reshape(90, 9), y, {}, "list them all in labels"),
        (flat(P3, [0, 1, 2]), y, {}, "columns of 'a' for 0, 1, 2"),
        (flat(P, [0, 1]).iloc[:, ::2], y, {}, "named for the first class"),
        (P3.reshape(90, 9)[:, :8], y3, {}, "8 columns"),
        (P3[..., 1], y3, {"layout": "member"}, "Only binary"),
        (P[:, 0, 1], y, {}, "a column for each member"),
        (np.full((90, 3), "yes"), y, {}, "PanelCombiner"),
        (FRAME.reset_index(), y, {}, "'index'"),
        (FRAME[["a", "a"]], y, {}, "several columns called a"),
        (np.zeros((90, 5001)), y, {}, "limit of 5,000"),
        (P, y + 1, {"labels": [0, 1]}, "y holds 2"),
        (P, y, {"labels": [0, 0]}, "once each"),
        (P, y, {"layout": "flat"}, "layout must be"),
        (P, y, {"max_members": 0}, "max_members"),
        (P, y, {"costs": [1, 2], "budget": 2}, "costs must be 3"),
        (P, y, {"costs": [3, 3, 3], "budget": 2}, "pays for no member"),
        (P, y, {"scoring": ["f1"]}, "one scorer"),
        (P, y, {"scoring": lambda m, X, y: X[:, 0].sum()}, "reads X"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(X, target, parameters, message):
    model = ProbabilityBlender().fit(FRAME, y)
    expected = model.weights_
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**parameters).fit(X, target)
    assert model.weights_ is expected and model.member_names_ == NAMES


def test_a_regression_refuses_what_is_for_classes():
    with pytest.raises(ValueError, match="ProbabilityBlender"):
        RegressionBlender().fit(P, y)
    with pytest.raises(ValueError, match="predictions of a regressor"):
        RegressionBlender(scoring="roc_auc").fit(FRAME, y)


@pytest.mark.parametrize("X", [P3[:, :2], P, P3.reshape(90, 9), spoilt(P3, np.nan)])
def test_new_rows_must_be_like_those_of_fit(X):
    with pytest.raises(ValueError, match="features|shape|missing='skip'"):
        ProbabilityBlender().fit(P3, y3).predict(X)
