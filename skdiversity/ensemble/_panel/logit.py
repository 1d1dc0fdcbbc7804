"""A conditional logit: each row chooses among slots, which lie end to end."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..._utils.validation import Array


@dataclass(frozen=True)
class Slots:
    """How many slots each row has; at least one."""

    sizes: Array

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def spread(self, by_row: Array) -> Array:
        """A row's value in each of its slots."""
        return np.repeat(by_row, self.sizes, axis=0)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def greatest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def log_softmax(self, scores: Array) -> Array:
        scores = scores - self.spread(self.greatest(scores))
        return scores - self.spread(np.log(self.sums(np.exp(scores))))


def minimize_with_prior(loss: Any, spread: Array, curvature: Array) -> Array:
    """Minimise a `loss`, which gives its slope too, under a prior with heavy tails.

    A few labels then move the parameters little, unless they contradict the panel
    outright. `spread` has the prior's scales.
    """
    # Parameters of like curvature let L-BFGS converge in few steps.
    scale = 1 / np.sqrt(spread**-2 + 0.1 * curvature)

    def objective(scaled: Array) -> tuple[float, Array]:
        theta = scaled * scale
        value, slope = loss(theta)
        penalty = np.sqrt(1 + (theta / spread) ** 2)
        slope += theta / (spread**2 * penalty)
        return value + np.sum(penalty - 1), slope * scale

    options = {"maxiter": 100, "ftol": 1e-6}
    solution = minimize(
        objective, 0 * scale, method="L-BFGS-B", jac=True, options=options
    )
    return solution.x * scale


def fit_few_features(
    slots: Slots, start: Array, features: Array, truth: Array
) -> Array:
    """What to add to the scores `start`, as factors with a standard normal prior.

    `truth` has each row's weight, on the slots that are right. Newton's method needs a
    tenth of the steps of L-BFGS here, since the features are much alike.
    """
    weight = slots.sums(truth)
    slot_weight, theta = slots.spread(weight), np.zeros(features.shape[1])

    def evaluate(theta: Array) -> tuple[float, Array]:
        log_p = slots.log_softmax(start + features @ theta)
        return theta @ theta / 2 - truth @ log_p, np.exp(log_p)

    value, proba = evaluate(theta)
    for _ in range(30):
        slope = (proba * slot_weight - truth) @ features + theta
        weighted = features * proba[:, None]
        means = slots.sums(weighted)
        curvature = (weighted.T * slot_weight) @ features - (means.T * weight) @ means
        step = np.linalg.solve(curvature + np.eye(len(theta)), slope)
        if step @ slope < 1e-4 * weight.sum():
            return theta - step
        while (attempt := evaluate(theta - step))[0] > value:
            step /= 2
        theta, (value, proba) = theta - step, attempt
    return theta
