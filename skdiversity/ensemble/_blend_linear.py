"""Blends of numbers: shrunk least squares, reweighted for other losses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from .._validation import Array
from ._blend_goal import Goal
from ._blend_solver import Quadratic, solve, solve_non_negative, spread
from ._blend_table import Samples, Table

#: The precision of the prior on the differences among weights, for each member.
SHRINKAGE = 4.0
SMOOTHING = 0.2

#: From y and a prediction to the targets and weights of the next least squares.
Reweighting = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Linear:
    """A weighted sum of the members plus a constant, cut off below at `floor`."""

    weights: Array
    intercept: float = 0.0
    floor: float = -np.inf

    def keep(self, members: Array) -> "Linear":
        return replace(self, weights=self.weights[members])

    def apply(self, table: Table) -> Array:
        return np.maximum(table.combine(self.weights)[0] + self.intercept, self.floor)


Fit = tuple[Linear, Quadratic]


def fit_linear(table: Table, samples: Samples, goal: Goal) -> Fit:
    """Fit the blend for the goal's loss; for another score, take the best of many."""
    squared = _least_squares(table, samples.y, samples.weight, samples.weight.sum())
    if goal.loss == "squared":
        return squared
    if goal.loss == "absolute":
        return _quantile(table, samples, squared[0], 0.5)
    y, floor = samples.y, _floor(samples.y, goal)

    def score(prediction: Array) -> float:
        return goal.score(y, np.maximum(prediction, floor), samples.given_weight)

    fits = _candidates(table, samples, squared, score)
    rule, quadratic = max(fits, key=lambda fit: score(fit[0].apply(table)))
    rule = replace(rule, floor=floor)
    goal.score(y, rule.apply(table), samples.given_weight, strict=True)
    return rule, quadratic


def _floor(y: Array, goal: Goal) -> float:
    """A small positive number if the score refuses others, as a deviance does."""
    if y.min() < 0 or not y.any() or goal.score(y, -1 - y, None) > -np.inf:
        return -np.inf
    return float(min(y[y > 0].min(), y.mean() / 100))


def _candidates(
    table: Table, samples: Samples, squared: Fit, score: Callable[[Array], float]
) -> Iterator[Fit]:
    """Fits for the usual shapes of loss, the plain mean and the best member."""
    (start, quadratic), y, size = squared, samples.y, len(table.members)
    yield squared
    yield _quantile(table, samples, start, 0.5)
    # The shift that the score likes best shows which quantile it is after.
    prediction = start.apply(table)
    quantile = _quantiles(y - prediction, samples.weight)
    level = minimize_scalar(
        lambda level: -max(score(prediction + quantile(level)), -1e100),
        bounds=(0, 1),
        options={"xatol": 1e-3},
    ).x
    unshifted = score(prediction)
    if score(prediction + quantile(level)) > unshifted + 1e-9 * abs(unshifted) + 1e-300:
        yield replace(start, intercept=start.intercept + quantile(level)), quadratic
        yield _quantile(table, samples, start, level)
    mean = Linear(np.full(size, 1 / size))
    if y.min() >= 0 and y.any():
        for reweighting in (_poisson, _gamma, _logarithmic):
            yield _reweighted(table, samples, mean, reweighting, intercept=False)
    if y.all():
        relative = Samples.of(table, y, samples.weight / np.abs(y), None)
        yield _quantile(table, relative, start, 0.5)
    yield mean, quadratic
    best = np.argmax([score(column[0]) for column in table.columns()])
    yield Linear(np.eye(1, size, best)[0]), quadratic


def _least_squares(
    table: Table, target: Array, weight: Array, n_samples: float, intercept: bool = True
) -> Fit:
    """A mix of two fits shrunk toward equal weights, one kept from negative ones."""
    size, weight = len(table.members), weight * (n_samples / weight.sum())
    offset = weight @ target / n_samples if intercept else 0.0
    target, equal = target - offset, np.full(size, 1 / size)
    gram, sums = np.zeros((size, size)), np.zeros((size, 2))
    root, uniform = np.sqrt(weight), (weight == 1).all()
    sides = np.column_stack([root * target, root])
    for rows, block in table.blocks():
        scaled = block[0] - offset
        if not uniform:
            scaled *= root[rows]
        gram += scaled @ scaled.T
        sums += scaled @ sides[rows]
    cross, means = sums[:, 0], sums[:, 1] * (intercept / n_samples)
    gram -= n_samples * np.outer(means, means)
    total = weight @ target**2

    def residual(weights: Array) -> float:
        squares = total - 2 * weights @ cross + weights @ gram @ weights
        return max(squares, 1e-13 * total, 1e-300)

    # The weak pull on the weights' sum settles it where the members hardly vary.
    prior = SHRINKAGE * size * spread(size) + 1.0
    single = (total - 2 * cross + gram.diagonal()).argmin()
    noise = min(residual(equal), residual(np.eye(1, size, single)[0])) / n_samples
    for _ in range(2):
        hessian, pulled = gram + noise * prior, cross + noise
        solved = solve(hessian, np.column_stack([pulled, gram]))
        weights, freedom = solved[:, 0], np.trace(solved[:, 1:])
        noise = min(noise, residual(weights) / max(n_samples - freedom - 1, 1e-9))
    positive = solve_non_negative(hessian, pulled, size, weights > 0)
    # Negative weights get over half the say only where they clearly earn it.
    earned = (residual(positive) - residual(weights)) / noise
    chance = 4 * np.count_nonzero(positive == 0)
    share = 1.0 if not intercept else 0.5 * chance / max(earned, chance, 1e-9)
    weights = share * positive + (1 - share) * weights
    constant = offset * (1 - weights.sum()) - weights @ means
    quadratic = Quadratic(hessian + noise * SHRINKAGE, pulled, signed=share < 0.25)
    return Linear(weights, float(constant)), quadratic


def _reweighted(
    table: Table,
    samples: Samples,
    start: Linear,
    reweighting: Reweighting,
    intercept: bool = True,
) -> Fit:
    prediction, n_samples = start.apply(table), samples.weight.sum()
    for _ in range(50):
        target, weight = reweighting(samples.y, prediction)
        weight = weight * samples.weight
        fit = _least_squares(table, target, weight, n_samples, intercept)
        before, prediction = prediction, fit[0].apply(table)
        moved, left = prediction - before, target - prediction
        if weight @ moved**2 <= 1e-3 * (weight @ left**2) / n_samples:
            break
    return fit


def _positive(y: Array, prediction: Array) -> Array:
    return np.maximum(prediction, 0) + y.mean() / 100


def _poisson(y: Array, prediction: Array) -> tuple[Array, Array]:
    return y, 1 / _positive(y, prediction)


def _gamma(y: Array, prediction: Array) -> tuple[Array, Array]:
    return y, _positive(y, prediction) ** -2


def _logarithmic(y: Array, prediction: Array) -> tuple[Array, Array]:
    base = 1 + np.maximum(prediction, 0)
    return prediction + base * np.log((1 + y) / base), base**-2


def _pinball(
    level: float, width: float, y: Array, prediction: Array
) -> tuple[Array, Array]:
    distance = np.sqrt((y - prediction) ** 2 + width**2)
    return y + (2 * level - 1) * distance, 1 / distance


def _quantile(table: Table, samples: Samples, start: Linear, level: float) -> Fit:
    """Minimise the pinball loss, rounded at its corner."""
    y, fit = samples.y, None
    # The second round finds the residuals' scale anew, once outliers have lost hold.
    for _ in range(2):
        residual = y - start.apply(table)
        shift = _quantiles(residual, samples.weight)(level)
        scale = _quantiles(np.abs(residual - shift), samples.weight)(0.5)
        scale = scale or samples.mean(np.abs(residual - shift)) or 1.0
        width = SMOOTHING * scale * 4 * level * (1 - level)
        start = replace(start, intercept=start.intercept + shift)
        fit = _reweighted(table, samples, start, partial(_pinball, level, width))
        start = fit[0]
    assert fit is not None
    shift = _quantiles(y - start.apply(table), samples.weight)(level)
    return replace(start, intercept=start.intercept + shift), fit[1]


def _quantiles(values: Array, weight: Array) -> Callable[[float], float]:
    order = np.argsort(values)
    levels = (np.cumsum(weight[order]) - weight[order] / 2) / weight.sum()
    return lambda level: float(np.interp(level, levels, values[order]))
