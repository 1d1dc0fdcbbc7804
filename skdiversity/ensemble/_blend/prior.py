"""A Gaussian prior on the weights, whose strength is adapted to the samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from ..._utils.validation import Array
from .solver import solve, solve_non_negative

#: From parameters to the loss, its gradient and its Hessian.
Objective = Callable[[Array], tuple[float, Array, Array]]

_LOG_FACTORS = np.linspace(-14, 10, 97)


def differences(size: int) -> Array:
    """A matrix D for which ``|D x|^2`` is the sum of squares of x about its mean."""
    return helmert(size) if size > 1 else np.zeros((0, 1))


@dataclass(frozen=True)
class Prior:
    """The penalty ``factor * |part @ (x - centre)|^2 / 2``, summed over its parts."""

    centre: Array
    parts: list[Array]
    factors: Array | float = 1.0

    @cached_property
    def precision(self) -> Array:
        factors = np.broadcast_to(self.factors, len(self.parts))
        rows = np.vstack([f**0.5 * part for f, part in zip(factors, self.parts)])
        return rows.T @ rows

    def adapted(self, x: Array, gradient: Array, hessian: Array) -> "Prior":
        """Return a copy with empirical Bayes factors, for a quadratic loss about x.

        The loss is in nats. The logarithm of each factor is its posterior mean, from
        the marginal likelihood and a Laplace prior about the default. So the trees of a
        forest get equal weights, and members that differ get different weights.
        """
        covariance = solve(hessian + self.precision, np.eye(len(x)))
        posterior_mean = covariance @ (hessian @ (x - self.centre) - gradient)
        factors = np.broadcast_to(self.factors, len(self.parts)).copy()
        for i, part in enumerate(self.parts):
            part = factors[i] ** 0.5 * part
            variances, axes = np.linalg.eigh(part @ covariance @ part.T)
            change = np.exp(_LOG_FACTORS)[:, None] / factors[i]
            narrowing = 1 + (change - 1) * variances.clip(0, 1)
            misfit = (change - 1) * (part @ posterior_mean @ axes) ** 2 / narrowing
            evidence = (np.log(change / narrowing) - misfit).sum(axis=1) / 2
            evidence -= np.abs(_LOG_FACTORS)
            belief = np.exp(evidence - evidence.max())
            factors[i] = np.exp(belief @ _LOG_FACTORS / belief.sum())
        return replace(self, factors=factors)


class Solution(NamedTuple):
    x: Array
    #: The Hessian of the objective near x, without the prior.
    hessian: Array
    prior: Prior

    def freedom(self) -> float:
        """The effective number of parameters."""
        free = np.ix_(self.x != 0, self.x != 0)
        hessian = self.hessian[free]
        return float(np.trace(solve(hessian + self.prior.precision[free], hessian)))


def minimise(
    objective: Objective, prior: Prior, start: Array, n_bounded: int = 0
) -> Solution:
    """Newton's method on the objective plus the prior, which is adapted on the way.

    The first `n_bounded` parameters stay non-negative.
    """

    def penalty(x: Array) -> float:
        return (x - prior.centre) @ prior.precision @ (x - prior.centre) / 2

    def newton() -> tuple[Array, float]:
        slope = gradient + prior.precision @ (x - prior.centre)
        curvature = hessian + prior.precision
        best = solve_non_negative(curvature, curvature @ x - slope, n_bounded, x > 0)
        return best - x, slope @ (x - best)

    x, revisions = start, 2
    loss, gradient, hessian = objective(x)
    for _ in range(100):
        step, expected_gain = newton()
        while revisions and expected_gain < max(len(x), 0.02 * loss):
            prior, revisions = prior.adapted(x, gradient, hessian), revisions - 1
            step, expected_gain = newton()
        # The gain is in nats. After a step this small, the remaining error is far below
        # the sampling noise.
        if expected_gain < max(0.02, 3e-4 * loss):
            return Solution(x + step, hessian, prior)
        for _ in range(20):
            candidate = objective(x + step)
            if candidate[0] + penalty(x + step) < loss + penalty(x):
                break
            step /= 3
        else:
            break
        x, (loss, gradient, hessian) = x + step, candidate
    return Solution(x, hessian, prior)
