from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.ensemble import BaggingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier

from skdiversity import AnswerLog, DiversityReport, member_outputs
from skdiversity.metrics import (
    diversity_decomposition,
    diversity_samples,
    diversity_score,
    list_measures,
)

rng = np.random.default_rng(0)
LOGITS = rng.normal(0, 3, (60, 4, 5))
PROBA = softmax(LOGITS, axis=2)
MEASURES = (
    "mutual_information",
    "member_entropy",
    "predictive_entropy",
    "label_disagreement",
)


def naive(row, measure):
    row = [p for p in row if not np.isnan(p).any()]
    if len(row) < 1 + (measure == "label_disagreement"):
        return np.nan
    if measure == "label_disagreement":
        return np.mean([a.argmax() != b.argmax() for a, b in combinations(row, 2)])
    whole, each = entropy(np.mean(row, axis=0)), np.mean([entropy(p) for p in row])
    return dict(zip(MEASURES, [whole - each, each, whole]))[measure]


@given(st.integers(0, 999), st.sampled_from(MEASURES), st.floats(0, 0.6))
def test_it_is_scipys_entropy_with_zeros_and_gaps(seed, measure, skipped):
    rng = np.random.default_rng(seed)
    proba = rng.random((12, 3, 4)) * (rng.random((12, 3, 4)) < 0.7) + [1e-3, 0, 0, 0]
    proba /= proba.sum(axis=2, keepdims=True)
    proba[1:][rng.random((11, 3)) < skipped] = np.nan
    values = diversity_samples(proba, measure=measure, missing="skip")
    assert_allclose(values, [naive(row, measure) for row in proba], atol=1e-12)


@pytest.mark.parametrize("measure", MEASURES)
def test_every_layout_gives_the_same(measure):
    expected = [naive(row, measure) for row in PROBA]
    logits = {"response": "decision_function"}
    columns = [f"{m}__{c}" for m in "wxyz" for c in "abcde"]
    for table, options in (
        (LOGITS.astype("f4") + 100, logits),
        (LOGITS.swapaxes(0, 1), logits | {"layout": "members_first"}),
        (dict(zip("wxyz", PROBA.swapaxes(0, 1))), {}),
        (
            pd.DataFrame(PROBA.reshape(60, -1), columns=columns),
            {"labels": list("abcde")},
        ),
    ):
        values = diversity_samples(table, measure=measure, **options)
        assert_allclose(values, expected, atol=1e-4)
    pair = softmax(LOGITS[:, :, :2], axis=2)
    expected = [naive(row, measure) for row in pair]
    margins = LOGITS[:, :, 1] - LOGITS[:, :, 0]
    for table, options in (
        (pair[:, :, 1], {}),
        (margins, logits),
        (margins[..., None], logits),
    ):
        values = diversity_samples(table, measure=measure, **options)
        assert_allclose(values, expected, atol=1e-12)


def test_votes_and_numbers():
    votes = [["a", "a", "b"], ["c", "c", None], ["a", None, None], ["a", "b", "c"]]
    cells = [(i, j, v) for i, row in enumerate(votes) for j, v in enumerate(row) if v]
    for table in votes, AnswerLog(*zip(*cells)):
        for measure, expected in (
            ("label_disagreement", [2 / 3, 0, np.nan, 1]),
            ("predictive_entropy", [entropy([2, 1]), 0, 0, np.log(3)]),
        ):
            values = diversity_samples(table, measure=measure, missing="skip")
            assert_allclose(values, expected)
    numbers = np.where(rng.random((60, 4)) < [0, 0, 0.3, 0.3], np.nan, LOGITS[..., 0])
    values = diversity_samples(numbers + 1e6, measure="variance", missing="skip")
    assert_allclose(values, np.nanvar(numbers, axis=1), rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (LOGITS, {}, "response='decision_function'"),
        (PROBA[:, 0], {}, "one model's probabilities"),
        (PROBA.argmax(axis=2), {}, "give labels.*predictive_entropy"),
        (LOGITS[..., 0], {}, "give numbers.*variance"),
        (PROBA.reshape(60, -1), {}, r'layout="member_class" and labels=range\(5\)'),
        (
            np.full((1, 2, 2), -np.inf),
            {"response": "decision_function"},
            "logit finite",
        ),
        (PROBA, {"measure": "I_E"}, "measure must be one of"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(ValueError, match=words):
        diversity_samples(table, **options)


def test_logits_work_wherever_probabilities_do():
    y, logits = PROBA.mean(axis=1).argmax(axis=1), {"response": "decision_function"}
    names = [m.name for m in list_measures() if m.input == "probabilities"]
    for measure in *names, "disagreement":
        expected = diversity_score(y, PROBA, measure=measure)
        assert_allclose(diversity_score(y, LOGITS, measure=measure, **logits), expected)
    ours = diversity_decomposition(y, LOGITS, loss="log", **logits)
    assert_allclose(
        ours.diversity, diversity_decomposition(y, PROBA, loss="log").diversity
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_report_scores_logits_by_log_loss(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=400)
    logits = 5 * (rng.normal(size=(400, 3, n_classes)) + np.eye(n_classes)[y, None])
    findings = DiversityReport.from_predictions(
        y, logits, response="decision_function", scoring="neg_log_loss"
    ).to_dict()
    before = log_loss(y, softmax(logits, axis=2).mean(axis=1))
    assert_allclose(findings["ensemble"]["loss"]["value"], before)
    exec(findings["code"], names := {"y_true": y, "y_pred": logits})
    (advised,) = (r["loss"] for r in findings["remedies"] if r["recommended"])
    after = log_loss(y, names["better"].predict_proba(logits))
    assert advised["low"] < after < before


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    "row", [[0.1, 0.9, 0.1, 0.9], [0.3, 0.7], [0.2, 0.2, 0.6], [0, 1, 1], [1.0, 1.0]]
)
def test_one_flat_row_has_a_probability_from_each_member(row, measure):
    expected = naive([np.array([1 - p, p]) for p in row], measure)
    assert_allclose(diversity_samples([row], measure=measure), [expected], atol=1e-12)


def test_fewer_rows_than_members():
    expected = [naive(row, "mutual_information") for row in PROBA[:2]]
    assert_allclose(diversity_samples(PROBA[:2]), expected)


def test_names_group_the_columns_of_logits():
    columns = [f"{m}__{c}" for m in "wxyz" for c in "abcde"]
    frame = pd.DataFrame(LOGITS.reshape(60, -1), columns=columns)
    assert_allclose(
        diversity_samples(frame, response="decision_function"),
        [naive(row, "mutual_information") for row in PROBA],
    )


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist])
def test_a_masked_logit_is_a_probability_of_zero(measure, container):
    logits = np.where(np.median(LOGITS, 2, keepdims=True) > LOGITS, -np.inf, LOGITS)
    expected = [naive(row, measure) for row in softmax(logits, axis=2)]
    options = {"measure": measure, "response": "decision_function"}
    values = diversity_samples(container(logits), **options)
    assert_allclose(values, expected, atol=1e-12)
    flat = container(np.array([[np.inf, -np.inf, 0.0, None]]))
    expected = naive(np.array([[0, 1], [1, 0], [0.5, 0.5]]), measure)
    assert_allclose(diversity_samples(flat, missing="skip", **options), [expected])


def test_it_takes_the_result_of_member_outputs(wine):
    X, X_new, y, _ = wine
    model = BaggingClassifier(LogisticRegression(), 3, random_state=0).fit(X, y)
    proba = np.stack([m.predict_proba(X_new) for m in model.estimators_], axis=1)
    for response, measure in (
        ("predict_proba", "mutual_information"),
        ("decision_function", "mutual_information"),
        ("auto", "member_entropy"),
        ("predict", "label_disagreement"),
    ):
        outputs = member_outputs(model, X_new, response=response)
        expected = [naive(row, measure) for row in proba]
        assert_allclose(diversity_samples(outputs, measure=measure), expected)
    unseen = member_outputs(model, X, response="predict_proba", oob=True)
    expected = [naive(row, MEASURES[0]) for row in unseen.y_pred.filled(np.nan)]
    assert np.isnan(expected).any()
    assert_allclose(diversity_samples(unseen), expected, atol=1e-12)
    forest = RandomForestRegressor(3, random_state=0).fit(X[:, 1:], X[:, 0])
    assert_allclose(
        diversity_samples(member_outputs(forest, X_new[:, 1:]), measure="variance"),
        np.var([tree.predict(X_new[:, 1:]) for tree in forest], axis=0),
        atol=1e-12,
    )
    one_each = OneVsRestClassifier(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="a target of their own"):
        diversity_samples(member_outputs(one_each, X_new))
