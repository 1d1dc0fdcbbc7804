from itertools import combinations

import numpy as np
import pytest
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import UndefinedMetricWarning

from skdiversity import make_diversity_scorer, member_outputs
from skdiversity.metrics import diversity_score


def effective(y_true, y_pred, **params):
    return diversity_score(y_true, y_pred, measure="effective_members", **params)


def kish(errors):
    size = errors.shape[1]
    rho = np.corrcoef(errors.T)[np.triu_indices(size, 1)].mean()
    return size / (1 + (size - 1) * rho)


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    y = 10 * rng.normal(size=500)
    return y, rng.normal(size=(500, 1)) + rng.normal(size=(500, 6))


def test_it_is_how_much_less_the_mean_varies(noisy):
    y, residuals = noisy
    residuals /= residuals.std(axis=0)
    found = effective(y, y[:, None] + residuals)
    assert found == pytest.approx(1 / residuals.mean(axis=1).var())


def test_errors_are_right_or_wrong_for_labels_probabilities_and_a_delta(noisy):
    y, residuals = noisy
    wrong, truth = np.abs(residuals) >= 1, (y > 0)[:, None]
    expected = pytest.approx(kish(wrong))
    assert effective(y, y[:, None] + residuals, delta=1) == expected
    assert effective(truth, truth ^ wrong) == expected
    assert effective(truth + 1, np.where(truth ^ wrong, 0.6, 0.1)) == expected


def test_copies_are_worth_one_and_independent_members_all():
    patterns = np.indices((2, 2, 2)).reshape(3, -1).T
    assert effective(np.zeros(8), patterns) == pytest.approx(3)
    assert effective(np.zeros(8), patterns[:, [0] * 5]) == pytest.approx(1)


def test_members_that_take_turns_to_err():
    with pytest.warns(UndefinedMetricWarning, match="take turns") as caught:
        assert np.isnan(effective(np.zeros(3), np.eye(3)))
    assert len(caught) == 1


def test_pairs_count_by_their_shared_samples(noisy):
    _, residuals = noisy
    residuals[:, 1] = residuals[:, 0]
    asked = np.random.default_rng(1).random((500, 6)) < np.linspace(0.3, 1, 6)
    pairs = [
        residuals[asked[:, i] & asked[:, j]][:, [i, j]]
        for i, j in combinations(range(6), 2)
    ]
    rho = np.average(
        [np.corrcoef(pair.T)[0, 1] for pair in pairs], weights=list(map(len, pairs))
    )
    size = asked.sum(axis=1).mean()
    found = effective(np.zeros(500), np.ma.masked_array(residuals, ~asked))
    assert found == pytest.approx(size / (1 + (size - 1) * rho))


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_regressor_is_scored_on_residuals_even_if_they_are_whole(diabetes, is_binary):
    X_train, X, y_train, y = diabetes
    if is_binary:
        y_train, y = 1.0 * (y_train > 140), 1.0 * (y > 140)
    model = BaggingRegressor(random_state=0).fit(X_train, y_train)
    residuals = member_outputs(model, X).y_pred - y[:, None]
    score = make_diversity_scorer("effective_members")(model, X, y)
    assert score == pytest.approx(kish(residuals))
