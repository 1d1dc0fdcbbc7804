"""Blends of probabilities: a linear pool, a logarithmic pool, and their mean."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from .._validation import Array
from ._blend_solver import Quadratic, minimise, solve, spread
from ._blend_table import Samples, Table

#: Added to a member's probability before its logarithm, so that a 0 is no veto.
MEMBER_FLOOR = 0.01
POOL_FLOOR = 1e-4
#: The precision of the prior on the differences among weights, for each member.
LOG_SHRINKAGE = 1.6
LINEAR_SHRINKAGE = 1.6
BIAS_SHRINKAGE = 2.0

#: Slices of rows, and their features.
Blocks = list[tuple[slice, Array]]


def softmax(logits: Array) -> Array:
    """Over the first axis."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Average:
    """The plain mean of the members' probabilities, or of their margins."""

    weights: Array

    def apply(self, table: Table) -> Array:
        mean = table.combine(self.weights)
        return (softmax(mean) if table.kind == "margins" else mean / mean.sum(axis=0)).T


@dataclass(frozen=True)
class Pools:
    """A linear pool with a temperature and a logarithmic pool, each with a bias."""

    linear: Array
    power: float
    linear_bias: Array
    exponents: Array
    log_bias: Array
    #: The linear pool's share of the answer.
    share: float

    @property
    def weights(self) -> Array:
        linear = self.share * self.linear * (self.power > 0)
        return _shares(linear + (1 - self.share) * _shares(self.exponents))

    def keep(self, members: Array) -> "Pools":
        changes = {"linear": self.linear[members], "exponents": self.exponents[members]}
        return Pools(**vars(self) | changes)

    def apply(self, table: Table) -> Array:
        parts = []
        for _, block in table.blocks():
            logits = self.exponents @ _logs(block, table.kind)
            proba = (1 - self.share) * softmax(logits + self.log_bias[:, None])
            if self.share:
                logits = self.power * np.log(self.linear @ block + POOL_FLOOR)
                proba += self.share * softmax(logits + self.linear_bias[:, None])
            parts.append(proba.T)
        return np.concatenate(parts)


def _shares(values: Array) -> Array:
    return values / (values.sum() or 1.0)


def _logs(block: Array, kind: str) -> Array:
    return block if kind == "margins" else np.log(block + MEMBER_FLOOR)


def fit_pools(table: Table, samples: Samples) -> tuple[Pools, Quadratic]:
    """Fit the blend by log loss."""
    exponents, log_bias, quadratic = _fit_log_pool(table, samples)
    if table.kind == "margins":
        nothing = np.zeros(len(exponents))
        return Pools(nothing, 1.0, 0 * log_bias, exponents, log_bias, 0.0), quadratic
    linear = _fit_linear_pool(table, samples)
    logs = np.log(table.combine(linear) + POOL_FLOOR)
    features = [(slice(None), (logs[1:] - logs[0])[:, None])]
    power, linear_bias, _ = _fit_logistic(features, samples, 0.0)
    return Pools(linear, power[0], linear_bias, exponents, log_bias, 0.5), quadratic


def _fit_log_pool(table: Table, samples: Samples) -> tuple[Array, Array, Quadratic]:
    features: Blocks = []
    for rows, block in table.blocks():
        logs = _logs(block, table.kind)
        odds = logs[1:] - logs[0]
        features.append((rows, odds.astype(table.values.dtype, copy=False)))
    size = len(table.members)
    scale = np.ones(size)
    if table.kind == "margins":
        # Margins come in any unit. Give each member's the size of usual log odds.
        squares = sum(
            (
                np.square(odds, dtype=float).sum(axis=0)
                - odds.sum(axis=0, dtype=float) ** 2 / (len(odds) + 1)
            )
            @ samples.weight[rows]
            / len(odds)
            for rows, odds in features
        )
        scale = np.sqrt(squares / samples.weight.sum()) / 2
        scale[scale == 0] = 1
        for _, odds in features:
            odds /= scale[:, None]
    shrinkage = LOG_SHRINKAGE * size
    exponents, bias, hessian = _fit_logistic(features, samples, shrinkage)
    own, mixed = hessian[:size, :size], hessian[size:, :size]
    own = own - mixed.T @ solve(hessian[size:, size:], mixed)
    own += shrinkage * np.eye(size) / 2
    return exponents / scale, bias, Quadratic(own, own @ exponents)


def _fit_logistic(
    features: Blocks, samples: Samples, shrinkage: float
) -> tuple[Array, Array, Array]:
    """Non-negative weights on log odds against the first class, and a class bias."""
    n_biases, size = features[0][1].shape[:2]
    # The weak pull on the weights' sum keeps them finite where no sample is wrong.
    penalty = block_diag(
        shrinkage * spread(size) + 1.0, BIAS_SHRINKAGE * spread(n_biases + 1)[1:, 1:]
    )
    centre = np.concatenate([np.full(size, 1 / size), np.zeros(n_biases)])
    objective = partial(_logistic_loss, features, samples)
    fitted, hessian = minimise(objective, penalty, centre, centre, size)
    hessian[size:, size:] += penalty[size:, size:]
    return fitted[:size], np.concatenate([[0.0], fitted[size:]]), hessian


def _logistic_loss(
    features: Blocks, samples: Samples, parameters: Array
) -> tuple[float, Array, Array]:
    n_biases, size = features[0][1].shape[:2]
    loss, gradient = 0.0, np.zeros(len(parameters))
    hessian = np.zeros((len(parameters), len(parameters)))
    for rows, odds in features:
        odds, weight = odds.astype(np.float64, copy=False), samples.weight[rows]
        is_true = samples.y[rows] == np.arange(1, n_biases + 1)[:, None]
        logits = parameters[:size] @ odds + parameters[size:, None]
        top = np.maximum(logits.max(axis=0), 0)
        proba = np.exp(logits - top)
        total = proba.sum(axis=0) + np.exp(-top)
        proba /= total
        loss += weight @ (top + np.log(total) - (logits * is_true).sum(axis=0))
        excess, mass = weight * (proba - is_true), weight * proba
        gradient[:size] += (odds @ excess[..., None]).sum(axis=0)[:, 0]
        gradient[size:] += excess.sum(axis=1)
        if n_biases == 1:
            mass *= 1 - proba
        else:
            mean = np.concatenate([np.einsum("cmr,cr->mr", odds, proba), proba])
            hessian -= _gram(mean, weight)
        for c, (own, own_mass) in enumerate(zip(odds, mass), start=size):
            hessian[:size, :size] += _gram(own, own_mass)
            mixed = own @ own_mass
            hessian[c, :size] += mixed
            hessian[:size, c] += mixed
            hessian[c, c] += own_mass.sum()
    return loss, gradient, hessian


def _gram(features: Array, weight: Array) -> Array:
    scaled = features * np.sqrt(weight)
    return scaled @ scaled.T


def _fit_linear_pool(table: Table, samples: Samples) -> Array:
    """The weights, summing to 1, of the mixture with the greatest likelihood."""
    features: Blocks = []
    for rows, block in table.blocks():
        true = np.take_along_axis(block, samples.y[None, None, rows], axis=0)[0]
        features.append((rows, (true + POOL_FLOOR).astype(table.values.dtype)))
    size, total = len(table.members), samples.weight.sum()

    def objective(weights: Array) -> tuple[float, Array, Array]:
        # With this linear term the best weights sum to 1 of themselves.
        loss, gradient = total * weights.sum(), np.full(size, total)
        hessian = np.zeros((size, size))
        if not weights.any():
            return np.inf, gradient, hessian
        for rows, true in features:
            true, weight = true.astype(np.float64, copy=False), samples.weight[rows]
            mixture = weights @ true
            loss -= weight @ np.log(mixture)
            gradient -= true @ (weight / mixture)
            hessian += _gram(true, weight / mixture**2)
        return loss, gradient, hessian

    equal, penalty = np.full(size, 1 / size), LINEAR_SHRINKAGE * size * spread(size)
    return _shares(minimise(objective, penalty, equal, equal, size)[0])
