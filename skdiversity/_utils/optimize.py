"""The minimisers behind the package's logistic models."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from .validation import Array


def minimize_lbfgs(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    curvature: Array,
    tolerance: float,
) -> Array:
    """The parameters that minimise an `objective`, which gives its gradient too.

    `curvature` is a rough second derivative for each parameter. Rescaling by it lets
    L-BFGS converge in few steps. It stops once a step gains under `tolerance` of the
    loss.
    """
    scale = 1 / np.sqrt(curvature)

    def rescaled(scaled: Array) -> tuple[float, Array]:
        value, gradient = objective(start + scaled * scale)
        return value, gradient * scale

    options = {"maxiter": 100, "ftol": tolerance}
    result = minimize(rescaled, 0 * scale, method="L-BFGS-B", jac=True, options=options)
    return start + result.x * scale
