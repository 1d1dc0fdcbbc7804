"""Many small logistic regressions, fitted at once by Newton's method."""

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.logistic import sigmoid
from ..._utils.validation import Array
from ._nodes import NodeValues

# All nodes share one set of coefficients, and this ridge penalises each node's
# deviation from it. Unpenalised coefficients would each cost 1 / (2 n_samples) nats per
# member.
_OWN_RIDGE = 120.0
_SHARED_RIDGE = 3.0
_MAX_STEPS = 20


def predict_stack(coef: Array, features: Array, base: Array) -> Array:
    """Log-odds of shape (nodes, rows), from features (nodes, features, rows)."""
    return base + (coef[:, None, :].astype(np.float32) @ features)[:, 0]


def _penalty(coef: Array) -> float:
    shared = coef.sum(axis=0) / (len(coef) + _SHARED_RIDGE / _OWN_RIDGE)
    own = _OWN_RIDGE * np.sum((coef - shared) ** 2)
    return float(_SHARED_RIDGE * shared @ shared + own) / 2


def _newton_update(coef: Array, gradient: Array, hessian: Array) -> Array:
    """The next coefficients, given each node's derivatives of the log-likelihood."""
    identity = np.eye(coef.shape[1])
    # The damping covers float32's rounding where features are collinear.
    hessian = hessian * (1 + 1e-4 * identity)
    # Eliminate each node's own coefficients, then solve for the shared ones.
    inverse = np.linalg.inv(hessian + _OWN_RIDGE * identity)
    alone = (inverse @ (gradient[:, :, None] + hessian @ coef[:, :, None]))[:, :, 0]
    coupling = (inverse @ hessian).sum(axis=0) + _SHARED_RIDGE / _OWN_RIDGE * identity
    return alone + _OWN_RIDGE * inverse @ np.linalg.solve(coupling, alone.sum(axis=0))


def fit_without_each_fold(
    features: Array, answers: NodeValues, weight: Array, base: Array, folds: list[slice]
) -> list[Array]:
    """For each fold, coefficients of shape (nodes, features) that fit the other folds.

    The fits are close to each other, so they share all Newton steps but the last.
    """
    n_nodes, n_features, n_rows = features.shape
    gradient = np.empty((len(folds), n_nodes, n_features))
    hessian = np.empty((*gradient.shape, n_features))
    coef, log_odds, gain = np.zeros((n_nodes, n_features)), base, np.inf
    loss = first_loss = -answers.log_likelihood(base) @ weight
    for _ in range(_MAX_STEPS):
        p = sigmoid(log_odds) * answers.asked
        residual, curvature = (answers.yes - p) * weight, p * (1 - p) * weight
        for some in row_blocks(n_nodes, n_features * n_rows):
            weighted = features[some] * curvature[some, None]
            for k, rows in enumerate(folds):
                part = features[some, :, rows].transpose(0, 2, 1)
                gradient[k, some] = (residual[some, None, rows] @ part)[:, 0]
                hessian[k, some] = weighted[:, :, rows] @ part
        if gain < 0.02 * (first_loss - loss) + 0.1 * n_nodes:
            break
        step = _newton_update(coef, gradient.sum(axis=0), hessian.sum(axis=0)) - coef
        for size in 0.5 ** np.arange(8):
            candidate = coef + size * step
            log_odds = predict_stack(candidate, features, base)
            new_loss = _penalty(candidate) - answers.log_likelihood(log_odds) @ weight
            if new_loss < loss:
                break
        else:
            break
        coef, gain, loss = candidate, loss - new_loss, new_loss
    others = zip(gradient.sum(axis=0) - gradient, hessian.sum(axis=0) - hessian)
    return [_newton_update(coef, *derivatives) for derivatives in others]
