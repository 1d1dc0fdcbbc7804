"""The softmax, and the two minimisers behind the package's logistic models.

Each model states its own loss, since each has a structure that makes it cheap: sparse
votes, coefficients that all classes share, or rows with different numbers of choices.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from .validation import Array


def log_softmax(scores: Array, axis: int) -> Array:
    """scipy's log_softmax without its checks, which are slow beside small arrays."""
    scores = scores - scores.max(axis=axis, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=axis, keepdims=True))
    return scores


def softmax(scores: Array, axis: int, floor: float | None = None) -> Array:
    """Probabilities from logits, each at least ``exp(floor)`` times the greatest.

    A floor keeps float32 from becoming subnormal, which makes later products slow.
    """
    odds = scores - scores.max(axis=axis, keepdims=True)
    odds = odds if odds.dtype.kind == "f" else odds.astype(float)
    np.exp(odds if floor is None else np.maximum(odds, floor, out=odds), out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def sigmoid(log_odds: Array) -> Array:
    """The logistic function, several times faster on float32 than scipy's expit."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def minimize_lbfgs(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    curvature: Array,
    tolerance: float,
) -> Array:
    """Minimise an `objective` of many parameters, which also returns its gradient.

    `curvature` is a rough second derivative for each parameter. Rescaling by it lets
    L-BFGS converge in few steps. It stops once a step improves the loss by less than
    the fraction `tolerance`.
    """
    scale = 1 / np.sqrt(curvature)

    def rescaled(scaled: Array) -> tuple[float, Array]:
        value, gradient = objective(start + scaled * scale)
        return value, gradient * scale

    options = {"maxiter": 100, "ftol": tolerance}
    result = minimize(rescaled, 0 * scale, method="L-BFGS-B", jac=True, options=options)
    return start + result.x * scale


def minimize_newton(
    evaluate: Callable[[Array], tuple[float, Array]],
    derivatives: Callable[[Array, Array], tuple[Array, Array]],
    start: Array,
    negligible: Callable[[float], float],
) -> tuple[Array, Array, float]:
    """Newton's method, for a few parameters with strongly correlated features.

    ``evaluate(theta)`` gives the loss and the probabilities, and
    ``derivatives(theta, probabilities)`` the gradient and the Hessian. It stops when a
    step promises less than ``negligible(loss)``. It returns the parameters, that last
    step, which was not taken, and how far the loss fell.
    """
    theta, (loss, proba) = start, evaluate(start)
    first_loss = loss
    for _ in range(30):
        gradient, hessian = derivatives(theta, proba)
        step = -np.linalg.solve(hessian, gradient)
        if -step @ gradient < negligible(loss):
            return theta, step, first_loss - loss
        for _ in range(30):
            new_loss, proba = evaluate(theta + step)
            if new_loss < loss:
                break
            step /= 2
        theta, loss = theta + step, new_loss
    return theta, 0 * theta, first_loss - loss
