"""The other measures against hand-worked values and scipy, and laws that all obey."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import hamming, jensenshannon
from scipy.stats.contingency import association, crosstab
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import cohen_kappa_score, matthews_corrcoef

from skdiversity.metrics import (
    diversity_score,
    list_measures,
    make_measure,
    pairwise_diversity,
)

pytestmark = pytest.mark.filterwarnings("ignore::skdiversity.metrics.SaturationWarning")

# The first two members: both right 5, only one wrong 1 and 2, both wrong 2.
# Samples with 0, 1, 2 and 3 errors: 4, 3, 2 and 1.
WRONG = np.array(
    [[0, 0, 0]] * 4 + [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 1, 1], [1, 1, 0], [1, 1, 1]]
)


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        ("q", 8 / 12),
        ("correlation", 8 / np.sqrt(7 * 3 * 6 * 4)),
        ("disagreement", 0.3),
        ("double_fault", 0.2),
        ("ratio_errors", 1.5),
        ("error_consistency", (0.7 - 0.54) / (1 - 0.54)),
    ],
)
def test_pairs_by_hand(measure, value):
    matrix = pairwise_diversity([0] * 10, WRONG, measure=measure)
    assert matrix[0, 1] == pytest.approx(value)


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        ("entropy", 0.5),
        ("kohavi_wolpert", 10 / 90),
        ("interrater_kappa", 1 - (10 / 3) / (10 * 2 * 2 / 9)),
        ("difficulty", (2 - 1) / 9),
        ("generalized_diversity", 1 - (10 / 60) / (1 / 3)),
        ("coincident_failure", (0.3 + 0.1) / 0.6),
    ],
)
def test_whole_ensemble_by_hand(measure, value):
    assert diversity_score([0] * 10, WRONG, measure=measure) == pytest.approx(value)


def sample(kind, seed, n_classes=3):
    rng = np.random.default_rng(seed)
    if kind == "probabilities":
        return None, rng.dirichlet(np.ones(n_classes), (60, 4))
    if kind in ("real_outputs", "signed_residuals"):
        return rng.normal(size=60), rng.normal(size=(60, 4)).round(1)
    return rng.integers(n_classes, size=60), rng.integers(n_classes, size=(60, 4))


def correlation(a, b):
    return stats.pearsonr(a, b)[0]


TRUTHS = {
    "cramers_v": lambda y, a, b: association(crosstab(a, b).count, "cramer"),
    "contingency": lambda y, a, b: association(crosstab(a, b).count, "pearson"),
    "label_disagreement": lambda y, a, b: hamming(a, b),
    "label_kappa": lambda y, a, b: cohen_kappa_score(a, b),
    "correlation": lambda y, a, b: matthews_corrcoef(a == y, b == y),
    "error_consistency": lambda y, a, b: cohen_kappa_score(a == y, b == y),
    "residual_correlation": lambda y, a, b: correlation(a - y, b - y),
    "covariance": lambda y, a, b: np.cov(a, b)[0, 1],
    "pearson": lambda y, a, b: correlation(a, b),
    "spearman": lambda y, a, b: stats.spearmanr(a, b)[0],
    "kendall": lambda y, a, b: stats.kendalltau(a, b)[0],
    "gaussian_mi": lambda y, a, b: -np.log(1 - correlation(a, b) ** 2) / 2,
    "symmetric_kl": lambda y, a, b: np.sum((a - b) * np.log(a / b)) / 2,
    "jensen_shannon": lambda y, a, b: np.mean(jensenshannon(a, b, axis=1) ** 2),
    "average_output": lambda y, a, b: np.linalg.norm(a.mean(0) - b.mean(0)),
    "pearson_proba": lambda y, a, b: np.mean(list(map(correlation, a.T, b.T))),
}
INFO = {m.name: m for m in list_measures()}


@pytest.mark.parametrize("measure", TRUTHS)
@pytest.mark.parametrize("n_classes", [3, 15])
def test_equals_scipy_or_scikit_learn(measure, n_classes):
    y, y_pred = sample(INFO[measure].input, 1, n_classes)
    upper = np.triu_indices(4, 1)
    expected = [TRUTHS[measure](y, y_pred[:, i], y_pred[:, j]) for i, j in zip(*upper)]
    matrix = pairwise_diversity(y, y_pred, measure=measure)
    assert_allclose(matrix[upper], expected, atol=1e-9)
    assert_allclose(matrix, matrix.T)
    assert diversity_score(y, y_pred, measure=measure) == pytest.approx(
        np.mean(expected)
    )


@pytest.mark.parametrize("measure", INFO)
@given(seed=st.integers(0, 999))
def test_whole_weights_equal_repeated_rows_in_any_order(measure, seed):
    y, y_pred = sample(INFO[measure].input, seed)
    rng = np.random.default_rng(seed)
    weight = rng.integers(4, size=60)
    rows = rng.permutation(np.repeat(np.arange(60), weight))
    repeated = None if y is None else y[rows], y_pred[rows][:, rng.permutation(4)]
    params = {"measure": measure}
    if y is not None and y_pred.dtype.kind == "i":
        params["labels"] = np.unique(y_pred)  # y may lose a class with its weights
    if "method" in INFO[measure].parameters:
        params["method"] = "plugin"
    weighted = diversity_score(y, y_pred, sample_weight=weight, **params)
    assert weighted == pytest.approx(diversity_score(*repeated, **params), abs=1e-9)


@pytest.mark.parametrize("measure", INFO)
def test_direction(measure):
    y, apart = sample(INFO[measure].input, 0)
    alike = apart.copy()
    alike[:50] = apart[:50, :1]
    diverse, dependent = (
        diversity_score(y, p, measure=measure) for p in (apart, alike)
    )
    assert (diverse > dependent) == INFO[measure].greater_is_diverse


@pytest.mark.parametrize("constant", [0, 1])
@pytest.mark.parametrize("weight", [None, np.linspace(0.1, 1.7, 10)])
def test_a_member_that_is_never_or_always_wrong(constant, weight):
    data = [0] * 10, np.c_[WRONG, np.full(10, constant)]
    for measure in ("I_E", "I_SE"):
        assert not pairwise_diversity(*data, measure=measure, sample_weight=weight)[
            3
        ].any()
    for measure in ("q", "correlation"):
        params = {"measure": measure, "sample_weight": weight}
        with pytest.warns(UndefinedMetricWarning, match="for 'member_3',") as caught:
            matrix = pairwise_diversity(*data, **params)
        assert len(caught) == 1
        assert np.isnan(matrix[3]).all()
        with pytest.warns(UndefinedMetricWarning):
            mean = diversity_score(*data, **params)
        assert mean == pytest.approx(diversity_score([0] * 10, WRONG, **params))


@pytest.mark.parametrize("measure", INFO)
def test_constant_members_raise_no_numpy_warning(measure, recwarn):
    proba = INFO[measure].input == "probabilities"
    value = diversity_score(
        np.zeros(9),
        np.full((9, 3, 10), 0.1) if proba else np.zeros((9, 3)),
        measure=measure,
    )
    assert [w.category for w in recwarn] == [UndefinedMetricWarning] * int(
        np.isnan(value)
    )


def test_kl_of_hard_probabilities_is_clipped_at_the_floor():
    proba = np.tile(np.eye(2), (3, 1, 1))
    params = {"measure": "symmetric_kl", "floor": 1e-3, "reduction": "mean"}
    assert diversity_score(None, proba, **params) == pytest.approx(0.999 * np.log(1e3))


def test_labels_turn_probabilities_into_classes():
    proba, labels = sample("probabilities", 0)[1], np.array(["z", "a", "m"])
    y = labels[np.arange(60) % 3]
    expected = diversity_score(y, labels[proba.argmax(axis=2)], measure="q")
    assert diversity_score(y, proba, measure="q", labels=labels) == expected


def both_right(a, b, sample_weight=None):
    return np.average(a & b, weights=sample_weight)


def test_a_users_measure():
    params = {"input": "right_or_wrong", "greater_is_diverse": False}
    measure = pickle.loads(
        pickle.dumps(make_measure(both_right, pairwise=True, **params))
    )
    assert pairwise_diversity([0] * 10, WRONG, measure=measure)[0, 1] == 0.5
    weight = [0] * 4 + [1] * 6
    weighted = pairwise_diversity(
        [0] * 10, WRONG, measure=measure, sample_weight=weight
    )
    assert weighted[0, 1] == pytest.approx(1 / 6)
    whole = make_measure(np.mean, pairwise=False, **params)
    assert diversity_score([0] * 10, WRONG, measure=whole) == pytest.approx(2 / 3)
    with pytest.raises(TypeError, match="sample_weight"):
        diversity_score([0] * 10, WRONG, measure=whole, sample_weight=weight)
