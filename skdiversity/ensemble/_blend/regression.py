"""Regression blends: regularised least squares, reweighted for other losses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from ..._losses.loss import Loss
from ..._utils.validation import Array
from .prior import Prior, differences
from .safety import (
    clip_outliers,
    clipped_tail_mean,
    intercept_shrinkage,
    shift_half_weight_to,
)
from .solver import Quadratic, solve, solve_non_negative
from .view import BlockView

#: Default precisions of the priors: on the differences among the weights, for each
#: member, and on their sum.
DIFFERENCE_PRECISION = 1.0
SUM_PRECISION = 20.0
#: The width over which the pinball loss is smoothed at its corner, in median absolute
#: deviations of the residuals.
ROUNDING = 0.7

#: From y and a prediction to the targets and weights of the next least squares.
Reweighting = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class LinearBlend:
    """A weighted sum of the members plus a constant, cut off below at `floor`."""

    weights: Array
    intercept: float = 0.0
    floor: float = -np.inf
    #: The members are clipped first, as in `BlockView`.
    anchor: int = 0
    reach: Array | None = None
    #: Whether the blend may be negative only where a member is; set if y is never
    #: negative.
    keeps_sign: bool = False

    @property
    def stand_in(self) -> Array:
        return np.maximum(self.weights, 0)

    def apply(self, view: BlockView) -> Array:
        clipped = view
        if self.reach is not None:
            clipped = replace(view, anchor=self.anchor, reach=self.reach)
        values = clipped.combine(self.weights)[0] + self.intercept
        if self.keeps_sign and values.min() <= 0:
            lowest = np.concatenate(
                [block[0].min(axis=0) for _, block in view.blocks()]
            )
            # Positive members keep it positive, since a deviance refuses 0.
            least = np.minimum(lowest, lowest / 100)
            values = np.where(values > 0, values, np.maximum(values, least))
        return np.maximum(values, self.floor)


class Fit(NamedTuple):
    rule: LinearBlend
    quadratic: Quadratic
    #: The prior as adapted for the squared error. The other losses reuse it.
    prior: Prior


def fit_linear(view: BlockView, loss: Loss) -> tuple[LinearBlend, Quadratic]:
    """Fit the blend of the clipped members, and the loss for selecting a subset."""
    view, constraints = clip_outliers(view), view.constraints
    rule, quadratic = _fit_for_scoring(view, loss)
    if constraints.may_calibrate:
        bare = replace(view, constraints=replace(constraints, may_calibrate=False))
        share = intercept_shrinkage(view, view.y - rule.apply(view), rule.intercept)
        plain, quadratic = _fit_for_scoring(bare, loss)
        weights = share * rule.weights + (1 - share) * plain.weights
        rule = replace(rule, weights=weights, intercept=share * rule.intercept)
    if constraints.favours_best_member:
        rule = replace(rule, weights=shift_half_weight_to(view.anchor, rule.weights))
    guards: Any = {"anchor": view.anchor, "reach": view.reach}
    return replace(rule, keeps_sign=bool(loss.y.min() >= 0), **guards), quadratic


def _fit_for_scoring(view: BlockView, loss: Loss) -> tuple[LinearBlend, Quadratic]:
    """Fit squared or absolute error directly; else keep the best of several fits."""
    squared = _least_squares(view, view.y, view.weight, view.weight.sum())
    squared = _shifted(
        squared, clipped_tail_mean(view, loss.y, squared.rule.weights), view
    )
    if loss.scoring.fit_by == "squared":
        return squared[:2]
    if loss.scoring.fit_by == "absolute":
        return _quantile(view, squared, 0.5)[:2]
    floor = floor_for(loss)

    def score(prediction: Array) -> float:
        return -loss.value(np.maximum(prediction, floor))

    fits = list(_candidates(view, squared, score))
    if loss.y.min() >= 0 and not view.constraints.is_convex:
        fits += [_scaled_to_target_mean(fit, view, loss.y) for fit in fits]
    best = max(fits, key=lambda fit: score(fit.rule.apply(view)))
    rule = replace(best.rule, floor=floor)
    loss.value(rule.apply(view), strict=True)
    return rule, best.quadratic


def _scaled_to_target_mean(fit: Fit, view: BlockView, unclipped_y: Array) -> Fit:
    """Rescale a fit so that its mean is that of the targets, which suits a deviance."""
    rule = fit.rule
    level = view.mean(view.y) + clipped_tail_mean(view, unclipped_y, rule.weights)
    own_level = view.mean(np.maximum(rule.apply(view), 0))
    factor = level / own_level if own_level else 1.0
    return fit._replace(
        rule=LinearBlend(factor * rule.weights, factor * rule.intercept)
    )


def floor_for(loss: Loss) -> float:
    """A lower bound on predictions, for a score such as a deviance that needs one."""
    y = loss.y
    if y.min() < 0 or not y.any() or loss.value(-1 - y) < np.inf:
        return -np.inf
    return float(min(y[y > 0].min(), y.mean() / 100))


def _candidates(
    view: BlockView, squared: Fit, score: Callable[[Array], float]
) -> Iterator[Fit]:
    """Fits for the usual shapes of loss, the plain mean and the best member."""
    y, size = view.y, len(view.members)
    yield squared
    yield _quantile(view, squared, 0.5)
    # The best-scoring shift of the predictions shows which quantile the score targets.
    prediction = squared.rule.apply(view)
    quantile = _quantiles(y - prediction, view.weight)
    level = minimize_scalar(
        lambda level: -max(score(prediction + quantile(level)), -1e100),
        bounds=(0, 1),
        options={"xatol": 1e-3},
    ).x
    shifted, unshifted = score(prediction + quantile(level)), score(prediction)
    if shifted > unshifted and not np.isclose(shifted, unshifted, rtol=1e-9, atol=0):
        yield _shifted(squared, quantile(level), view)
        yield _quantile(view, squared, level)
    mean = squared._replace(rule=LinearBlend(np.full(size, 1 / size)))
    if y.min() >= 0 and y.any():
        for reweighting in (_poisson, _gamma, _logarithmic):
            yield _reweighted(view, mean, reweighting, intercept=False)
    if y.all():
        relative = replace(view.table, weight=view.weight / np.abs(y))
        yield _quantile(
            replace(view, table=relative).for_fitting(y, None), squared, 0.5
        )
    yield mean
    best = int(np.argmax([score(column[0]) for column in view.columns()]))
    yield squared._replace(rule=LinearBlend(np.eye(1, size, best)[0]))


def _shifted(fit: Fit, shift: float, view: BlockView) -> Fit:
    if not view.constraints.has_constant:
        return fit
    return fit._replace(rule=replace(fit.rule, intercept=fit.rule.intercept + shift))


def _moments(
    view: BlockView, target: Array, weight: Array, offset: float
) -> tuple[Array, Array, Array]:
    """Weighted moments of the members minus `offset`.

    Returns their Gram matrix, their products with `target`, and their sums.
    """
    size, root = len(view.members), np.sqrt(weight)
    gram, sums = np.zeros((size, size)), np.zeros((size, 2))
    sides = np.column_stack([root * target, root])
    for rows, block in view.blocks():
        scaled = block[0] - offset
        if (root[rows] != 1).any():
            scaled *= root[rows]
        gram += scaled @ scaled.T
        sums += scaled @ sides[rows]
    return gram, sums[:, 0], sums[:, 1]


def _least_squares(
    view: BlockView,
    target: Array,
    weight: Array,
    n_samples: float,
    prior: Prior | None = None,
    intercept: bool = True,
    max_noise: float = np.inf,
) -> Fit:
    """Solve the penalised least squares in the Notes of `RegressionBlender`."""
    size, weight = len(view.members), weight * (n_samples / weight.sum())
    is_convex = view.constraints.is_convex
    # If the weights sum to 1 the offset cancels, and only improves the conditioning.
    offset = weight @ target / n_samples if intercept or is_convex else 0.0
    intercept = intercept and view.constraints.has_constant
    target, equal = target - offset, np.full(size, 1 / size)
    gram, cross, sums = _moments(view, target, weight, offset)
    means, total = sums * (intercept / n_samples), weight @ target**2
    gram -= n_samples * np.outer(means, means)
    unit = total or gram.trace() or 1.0
    gram, cross, total = gram / unit, cross / unit, total / unit

    def residual(weights: Array) -> float:
        return max(total - 2 * weights @ cross + weights @ gram @ weights, 1e-13)

    single = np.eye(size)[(gram.diagonal() - 2 * cross).argmin()]
    max_noise = max(max_noise / unit, 1e-13 / n_samples)
    noise = min(residual(equal) / n_samples, residual(single) / n_samples, max_noise)
    stiffness = is_convex * 1e4 * max(gram.diagonal().min(), 1)
    adapts, prior = prior is None, prior or Prior(equal, _prior_parts(size))
    # The shrinkage depends on the noise variance, which is estimated from the fit;
    # iterate.
    for _ in range(6):
        if adapts:
            slope, curvature = gram @ equal - cross, gram + stiffness
            prior = prior.adapted(equal, slope / noise, curvature / noise)
        hessian = gram + noise * prior.precision + stiffness
        pulled = cross + noise * prior.precision @ equal + stiffness
        solved = solve(hessian, np.column_stack([pulled, gram]))
        weights, freedom = solved[:, 0], np.trace(solved[:, 1:]) + intercept
        spare = max(n_samples - freedom, n_samples / 10)
        before, noise = noise, min(residual(weights) / spare, max_noise)
        if noise > 0.95 * before:
            break
    positive = solve_non_negative(hessian, pulled, size, weights > 0)
    # The two fits count equally, unless negative weights lower the loss beyond chance.
    improvement = (residual(positive) - residual(weights)) / noise
    chance = 4 * np.count_nonzero(positive == 0) + 1e-9
    is_free = intercept and not is_convex
    share = 0.5 * chance / max(improvement, chance) if is_free else 1.0
    weights = share * positive + (1 - share) * weights
    rule = LinearBlend(weights, float(offset * (1 - weights.sum()) - weights @ means))
    if is_convex:
        weights = weights / weights.sum()
        rule = LinearBlend(weights, float(0.0 - weights @ means))
    steadied = gram + noise * DIFFERENCE_PRECISION * np.eye(size)
    return Fit(rule, Quadratic(steadied, gram @ weights), prior)


def _prior_parts(size: int) -> list[Array]:
    on_differences = np.sqrt(DIFFERENCE_PRECISION * size) * differences(size)
    return [on_differences, np.full((1, size), np.sqrt(SUM_PRECISION))]


def _reweighted(
    view: BlockView,
    fit: Fit,
    reweighting: Reweighting,
    intercept: bool = True,
    overshoot: float = 0.0,
) -> Fit:
    prediction, n_samples = fit.rule.apply(view), view.weight.sum()
    for _ in range(50):
        target, weight = reweighting(view.y, prediction)
        weight = weight * view.weight
        # An outlier adds to the weighted squares far more than it moves the fit.
        influence = weight * (target - prediction) / view.weight
        most = 4 * view.mean(influence**2) * (n_samples / weight.sum()) ** 2
        fit = _least_squares(
            view, target, weight, n_samples, fit.prior, intercept, most
        )
        before, prediction = prediction, fit.rule.apply(view)
        moved, left = prediction - before, target - prediction
        noise = min(weight @ left**2, most * weight.sum())
        if weight @ moved**2 <= 0.2 * noise / n_samples:
            break
        prediction += overshoot * moved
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
    distance = width * np.sqrt(((y - prediction) / width) ** 2 + 1)
    return y + (2 * level - 1) * distance, 1 / distance


def _quantile(view: BlockView, fit: Fit, level: float) -> Fit:
    """Minimise the pinball loss, rounded at its corner."""
    width = np.inf
    for rounds_left in (3, 2, 1, 0):
        residual = view.y - fit.rule.apply(view)
        shift = _quantiles(residual, view.weight)(level)
        fit, distance = _shifted(fit, shift, view), np.abs(residual - shift)
        scale = _quantiles(distance, view.weight)(0.5) or view.mean(distance)
        before, width = width, ROUNDING * scale * 4 * level * (1 - level)
        # The residuals' scale falls as the fit stops following outliers.
        if not (rounds_left and 0 < width < 0.7 * before):
            break
        # The reweighting overstates the curvature, so plain steps would be too short.
        reweighting = partial(_pinball, level, width)
        fit = _reweighted(view, fit, reweighting, overshoot=0.6)
    return fit


def _quantiles(values: Array, weight: Array) -> Callable[[float], float]:
    order = np.argsort(values)
    values, weight = values[order], weight[order]
    levels = (weight.cumsum() - weight / 2) / weight.sum()
    return lambda level: float(np.interp(level, levels, values))
