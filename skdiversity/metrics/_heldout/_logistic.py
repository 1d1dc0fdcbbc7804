"""Many small logistic regressions, fitted at once by Newton's method."""

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.logistic import sigmoid
from ..._utils.validation import Array
from ._nodes import Replies

# Nodes share one set of coefficients, and each pays this ridge to depart from it.
# Free coefficients would cost 1 / (2 n_samples) nats each, in every member.
_OWN_RIDGE = 60.0
_SHARED_RIDGE = 1.0
_MAX_STEPS = 20


def predict_stack(coef: Array, features: Array, base: Array) -> Array:
    """Log-odds of shape (nodes, rows), from features (nodes, features, rows)."""
    return base + (coef[:, None, :].astype(np.float32) @ features)[:, 0]


def fit_logistic_stack(
    features: Array, answers: Replies, weight: Array, base: Array
) -> Array:
    """Coefficients of shape (nodes, features)."""
    n_nodes, n_features, n_rows = features.shape
    identity = np.eye(n_features)
    shared, specific = np.zeros(n_features), np.zeros((n_nodes, n_features))

    def evaluate(shared: Array, specific: Array) -> tuple[float, Array]:
        log_odds = predict_stack(shared + specific, features, base)
        penalty = _SHARED_RIDGE * shared @ shared + _OWN_RIDGE * np.sum(specific**2)
        return penalty / 2 - answers.log_likelihood(log_odds) @ weight, log_odds

    loss, log_odds = evaluate(shared, specific)
    hessian = np.empty((n_nodes, n_features, n_features))
    for _ in range(_MAX_STEPS):
        p = sigmoid(log_odds) * answers.asked
        gradient = (features @ ((answers.yes - p) * weight)[:, :, None])[:, :, 0]
        curvature = p * (1 - p) * weight
        for some in row_blocks(n_nodes, n_features * n_rows, 2**16):
            weighted = features[some] * curvature[some, None]
            hessian[some] = weighted @ features[some].transpose(0, 2, 1)
        # Eliminate each node's own coefficients, then solve for the shared ones.
        # The damping covers float32's rounding where features are collinear.
        hessian *= 1 + 1e-4 * identity
        inverse = np.linalg.inv(hessian + _OWN_RIDGE * identity)
        alone = np.einsum("kij,kj->ki", inverse, gradient - _OWN_RIDGE * specific)
        coupling = inverse @ hessian
        shared_step = np.linalg.solve(
            _OWN_RIDGE * coupling.sum(axis=0) + _SHARED_RIDGE * identity,
            _OWN_RIDGE * (specific + alone).sum(axis=0) - _SHARED_RIDGE * shared,
        )
        specific_step = alone - coupling @ shared_step
        for size in 0.5 ** np.arange(8):
            candidate = shared + size * shared_step, specific + size * specific_step
            new_loss, log_odds = evaluate(*candidate)
            if new_loss < loss:
                break
        else:
            break
        (shared, specific), gain, loss = candidate, loss - new_loss, new_loss
        if gain < 1e-4 * n_nodes * weight.sum() ** 0.5 + 1e-3 * n_nodes:
            break
    return shared + specific
