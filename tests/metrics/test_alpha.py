"""Krippendorff's alpha, and the report's findings without a truth."""

import json

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import cohen_kappa_score

from skdiversity import AnswerLog
from skdiversity._data.reader import read_table
from skdiversity.inspection._report.findings.agreement import how_much_agreement
from skdiversity.metrics import diversity_score, independence_test, pairwise_diversity

LEVELS = ["nominal", "ordinal", "interval"]


def alpha(table, **options):
    options.setdefault("missing", "skip")
    return diversity_score(None, table, measure="krippendorff_alpha", **options)


def agreement(table, **options):
    return how_much_agreement(read_table(table, missing="skip", **options), None)


def ratings(seed=0, n=40, m=4, gaps=0.3):
    rng = np.random.default_rng(seed)
    table = rng.integers(4, size=(n, 1)) + rng.integers(3, size=(n, m)) ** 2
    return np.where(rng.random((n, m)) < gaps, np.nan, table)


def raters(rng, n, m=4, knows=0.7):
    """Each knows the class or guesses, so alpha and each kappa are ``knows**2``."""
    y, guesses = rng.integers(3, size=(n, 1)), rng.integers(3, size=(n, m))
    return np.where(rng.random((n, m)) < knows, y, guesses)


@settings(max_examples=30, deadline=None)
@given(
    st.integers(0, 999),
    st.integers(2, 7),
    st.sampled_from([0, 0.5]),
    st.sampled_from(LEVELS),
)
def test_it_equals_the_package_krippendorff(seed, m, gaps, level):
    table = ratings(seed, m=m, gaps=gaps) * (1 if level == "nominal" else 0.3)
    expected = krippendorff.alpha(table.T, level_of_measurement=level)
    assert alpha(table, level=level) == pytest.approx(expected, abs=1e-9)
    cells = np.nonzero(~np.isnan(table))
    log = AnswerLog(*cells, table[cells])
    assert alpha(log, level=level) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("level", LEVELS)
def test_whole_weights_are_repeated_rows(level):
    table, weight = ratings(), np.arange(40) % 3
    expected = alpha(table.repeat(weight, axis=0), level=level)
    assert alpha(table, level=level, sample_weight=weight) == pytest.approx(expected)
    small = alpha(table, level=level, sample_weight=np.full(40, 1e-6))
    assert small == pytest.approx(alpha(table, level=level))


def test_labels_give_words_an_order():
    scale, table = ["poor", "fair", "good"], raters(np.random.default_rng(0), 50)
    words, cells = np.array(scale)[table], np.nonzero(table >= 0)
    expected = krippendorff.alpha(table.T, level_of_measurement="ordinal")
    for X in (words, AnswerLog(*cells, words[cells])):
        assert alpha(X, level="ordinal", labels=scale) == pytest.approx(expected)
        assert alpha(X) == pytest.approx(alpha(table))
        with pytest.raises(ValueError, match="list them in labels"):
            alpha(X, level="ordinal")
        with pytest.raises(ValueError, match="holds good, which is not in labels"):
            alpha(X, level="ordinal", labels=scale[:2])
    assert independence_test(
        None, table, measure="krippendorff_alpha", level="ordinal", n_permutations=19
    ).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": "ratio"}, "level must be one of"),
        ({}, 'Pass level="interval"'),
        ({"level": "interval", "missing": "wrong"}, "has no place on an interval"),
        ({"level": "interval", "labels": "open"}, "only compared for equality"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        alpha(ratings() + 0.5, **options)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ([[1, None], [None, 2]], "no sample has two answers"),
        ([[1, 1], [None, 2]], "all answers are the same"),
    ],
)
def test_it_says_why_it_is_undefined(table, why):
    with pytest.warns(UndefinedMetricWarning, match=why):
        assert np.isnan(alpha(table))
    findings, _ = agreement(table)
    assert (findings["alpha"], findings["why_not"]) == (None, why)


def test_the_findings_are_alpha_and_cohens_kappas():
    table = ratings(n=200)
    findings, kappa = agreement(table)
    assert json.loads(json.dumps(findings)) == findings
    expected = krippendorff.alpha(table.T, level_of_measurement="nominal")
    assert findings["alpha"]["value"] == pytest.approx(expected)
    values, shared = [], []
    for i, j in zip(*np.triu_indices(4, 1)):
        both = ~np.isnan(table[:, [i, j]]).any(axis=1)
        values.append(cohen_kappa_score(table[both, i], table[both, j]))
        shared.append(both.sum())
    assert_allclose(kappa[np.triu_indices(4, 1)], values)
    assert findings["mean_kappa"] == pytest.approx(np.average(values, weights=shared))
    assert findings["near_copies"] == []


def test_kappa_on_many_open_answers_is_cohens():
    rng = np.random.default_rng(0)
    table = rng.integers(300, size=(400, 1)) + rng.integers(2, size=(400, 2))
    gappy = np.where(np.arange(400)[:, None] < [0, 50], np.nan, table / 2)
    options = {"measure": "label_kappa", "labels": "open", "missing": "skip"}
    kappa = pairwise_diversity(None, gappy, **options)[0, 1]
    assert kappa == pytest.approx(cohen_kappa_score(*table[50:].T))


def test_numbers_get_the_interval_level_and_lins_concordance():
    table = ratings(n=100, gaps=0) + np.array([0.5, 0, 0, 2])
    findings, matrix = agreement(table)
    expected = krippendorff.alpha(table.T, level_of_measurement="interval")
    assert findings["alpha"]["value"] == pytest.approx(expected)
    a, b = table[:, 0], table[:, 3]
    spread = a.var() + b.var() + (a.mean() - b.mean()) ** 2
    assert matrix[0, 3] == pytest.approx(2 * np.cov(a, b, ddof=0)[0, 1] / spread)


def test_probabilities_agree_by_their_most_probable_class():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], (60, 3))
    of_labels = agreement(proba.argmax(axis=2))[0]
    assert agreement(proba)[0] == of_labels | {"ordinal_alpha": None}


@pytest.mark.parametrize("kind", ["plain", "groups", "weights"])
def test_the_interval_covers(kind):
    rng, covers, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        table, options = raters(rng, 80), {}
        if kind == "groups":
            table, options = table.repeat(4, axis=0), {"groups": np.arange(320) // 4}
        elif kind == "weights":
            options = {"sample_weight": 1e3 * rng.lognormal(0, 0.7, 80)}
        estimate = agreement(table, **options)[0]["alpha"]
        covers.append(estimate["low"] <= 0.49 <= estimate["high"])
        widths.append(estimate["high"] - estimate["low"])
    assert np.mean(covers) >= 0.9
    assert np.mean(widths) < 0.3


def test_a_near_copy_needs_enough_shared_samples():
    rng = np.random.default_rng(0)
    table = raters(rng, 600, m=6).astype(float)
    table[:, 1] = np.where(rng.random(600) < 0.97, table[:, 0], table[:, 1])
    table[:, 3] = table[:, 2]
    table[:, 5] = np.where(np.arange(600) < 12, table[:, 4], np.nan)
    copies = agreement(table, names=list("abcdef"))[0]["near_copies"]
    assert [(c["names"], c["identical"]) for c in copies] == [
        (["c", "d"], True),
        (["a", "b"], False),
    ]
