import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import log_loss, mean_squared_error, zero_one_loss

from skdiversity.metrics import diversity_decomposition


@pytest.mark.parametrize("loss", ["squared", "log", "zero_one"])
@given(seed=st.integers(0, 999))
def test_the_identity_and_both_losses(loss, seed):
    rng = np.random.default_rng(seed)
    y, weight = np.arange(30) % 3, rng.random(30)
    proba = rng.dirichlet(np.ones(3), (30, 4))
    if loss == "squared":
        y_pred, metric = proba[:, :, 0], mean_squared_error
        combined = y_pred.mean(axis=1)
    elif loss == "log":
        y_pred, metric, combined = proba, log_loss, stats.gmean(proba, axis=1)
        combined /= combined.sum(axis=1, keepdims=True)
    else:
        y_pred, metric = proba.argmax(axis=2), zero_one_loss
        combined = stats.mode(y_pred, axis=1).mode
    found = diversity_decomposition(y, y_pred, loss=loss, sample_weight=weight)
    members = [metric(y, y_pred[:, k], sample_weight=weight) for k in range(4)]
    assert found.ensemble_loss == pytest.approx(
        metric(y, combined, sample_weight=weight)
    )
    assert found.member_loss == pytest.approx(np.mean(members))
    assert found.member_loss - found.diversity == pytest.approx(
        found.ensemble_loss, abs=1e-12
    )


def test_hard_probabilities_and_the_order_of_labels():
    proba = np.array([[[1, 0], [0, 1]], [[1, 0], [1, 0]]])
    found = diversity_decomposition(["z", "z"], proba, loss="log", labels=["z", "a"])
    assert found.ensemble_loss == pytest.approx(np.log(2) / 2)
    assert found.member_loss - found.diversity == pytest.approx(found.ensemble_loss)
    with pytest.raises(ValueError, match="Pass labels="):
        diversity_decomposition(["z", "z"], proba, loss="log")
    with pytest.raises(ValueError, match="holds q"):
        diversity_decomposition(["z", "q"], proba, loss="log", labels=["z", "a"])
