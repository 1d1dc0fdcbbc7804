"""Simple predictors of each node from the nodes before it.

Each suits one way in which errors depend on each other:

- the count of errors so far, where some samples are hard for every member;
- a few common factors, where groups of members share a weakness;
- the significantly related nodes, where a member has a few relatives;
- ridge regression on all earlier nodes, where samples are plenty;
- a mixture, where there are a few kinds of sample;
- the table of the closest earlier member, where one member copies another.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..._utils.validation import Array
from ._mixture import Mixture
from ._nodes import Nodes, Replies, logit

_MAX_FACTORS = 8
# The ends of five ramps, and each ramp's value at 0.
_KNOTS = np.array([-0.2, 0.0, 0.2, 0.4, 0.6, 0.8], np.float32)[:, None, None]
_LOW, _HIGH = _KNOTS[:-1], _KNOTS[1:]
_AT_ZERO = np.zeros_like(_LOW).clip(_LOW, _HIGH)


def correlations(values: Array, weight: Array) -> tuple[Array, Array]:
    """The correlations of centred rows, and each row's spread."""
    scaled = values * np.sqrt(weight / (weight.sum() + 1e-9))
    covariance = (scaled @ scaled.T).astype(np.float64)
    spread = np.sqrt(np.diag(covariance) + 1 / (weight.sum() + 1))
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1)
    return correlation, spread[:, None]


def _regress_on_earlier(correlation: Array) -> Array:
    """Row k regresses node k on those before it: one Cholesky factor gives all."""
    factor = np.linalg.cholesky(correlation)
    return -np.tril(np.diag(factor)[:, None] * _triangular_inverse(factor), -1)


def _triangular_inverse(lower: Array) -> Array:
    """Invert by halves: on a large matrix, scipy's threads compete with numpy's."""
    if len(lower) <= 64:
        return dtrtri(lower, lower=True)[0]
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first = inverse[:half, :half] = _triangular_inverse(lower[:half, :half])
    second = inverse[half:, half:] = _triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -second @ lower[half:, :half] @ first
    return inverse


def _count(correlation: Array) -> Array:
    """The regressions if all pairs were equally correlated."""
    size = len(correlation)
    mean = max((correlation.sum() - size) / (size * (size - 1)), -0.99 / (size - 1))
    earlier = np.arange(size)[:, None]
    return np.tri(size, k=-1) * mean / (1 + np.maximum(earlier - 1, 0) * mean)


def _loadings(correlation: Array, n_samples: float) -> Array:
    """The factors that stand out of the noise (Marchenko-Pastur), strongest last."""
    size = len(correlation)
    precision = np.float32 if size > 200 else np.float64  # twice as fast
    values, vectors = np.linalg.eigh(correlation.astype(precision, copy=False))
    edge = (1 + np.sqrt(size / n_samples)) ** 2
    noise = 1.0
    for _ in range(3):
        noise = values[values <= max(noise * edge, values[size // 2])].mean()
    strong = values > max(noise * edge, 1)
    excess = values[strong] - noise * (1 + size / n_samples)
    return vectors[:, strong].astype(float) * np.sqrt(np.maximum(excess, 0))


def _factors(loadings: Array) -> Array:
    """The regressions if the factors were all that nodes have in common."""
    common = loadings @ loadings.T
    np.fill_diagonal(common, np.maximum(1, np.diag(common) + 0.05))
    return _regress_on_earlier(common)


def _relatives(correlation: Array, significant: Array) -> Array:
    """The regressions on one sum of the significantly related nodes."""
    weights = np.where(significant, correlation, 0)
    variance = np.sum((weights @ correlation) * weights, axis=1)
    return weights * (np.sum(weights**2, axis=1) / (variance + 1e-12))[:, None]


def _ridge(correlation: Array, n_samples: float) -> Array:
    size = len(correlation)
    signal = (np.sum(correlation**2) - size) / (size * (size - 1))
    noise = np.clip(1 / (n_samples * signal + 1e-12), 0.01, 1)
    shrink = max(noise, size / (size + n_samples))
    return _regress_on_earlier((1 - shrink) * correlation + shrink * np.eye(size))


class Experts:
    """The predictors, fitted; `features` gives their shifts of the log-odds."""

    N_FEATURES = 16

    def __init__(self, nodes: Nodes, answers: Replies, weight: Array) -> None:
        n_samples = float(weight.sum()) + 1
        self.rate = answers.rates(weight)
        correlation, spread = correlations(answers.standardized(self.rate), weight)
        size = len(correlation)
        earlier = np.tri(size, k=-1, dtype=bool)
        earlier &= nodes.member[:, None] != nodes.member
        evidence = np.where(earlier, n_samples * correlation**2, 0)
        chance = 2 * np.log(size) + 2
        loadings = _loadings(correlation, n_samples)
        self.mixture = Mixture(answers, weight, loadings[:, -_MAX_FACTORS:])
        slopes = np.stack(
            [
                _count(correlation),
                _factors(loadings),
                _relatives(correlation, evidence > chance),
                _ridge(correlation, n_samples),
            ]
        )
        self.slopes = (slopes / spread.T / np.maximum(spread, 0.2)).astype(np.float32)

        self.parent = evidence.argmax(axis=1)
        self.n_bins = int(nodes.floor.max()) + 2
        keys = self._table_keys(answers).ravel()
        yes, asked = (
            np.bincount(keys, (part * weight).ravel(), size * self.n_bins).reshape(
                size, -1
            )
            for part in (answers.yes, answers.asked)
        )
        table = logit((yes + self.rate) / (asked + 1)) - logit(self.rate)
        table[evidence.max(axis=1) <= chance + 2] = 0
        self.table = table.astype(np.float32).ravel()

    def _table_keys(self, answers: Replies) -> Array:
        bins = np.minimum(answers.bins[self.parent], self.n_bins - 1)
        return bins + self.n_bins * np.arange(len(bins))[:, None]

    def features(self, answers: Replies) -> Array:
        """An array of shape (nodes, N_FEATURES, rows)."""
        rate = self.rate
        deviation = np.sqrt(rate * (1 - rate))
        scores = self.slopes @ answers.standardized(rate)
        p = np.clip(rate + scores * deviation, rate / 8, 1 - (1 - rate) / 8)
        shifts = logit(p) - logit(rate)
        # Ramps let a regression bend the scores into a step, or any other curve.
        steps = [np.tanh(2 * scores[0] - 0.8) + np.tanh(np.float32(0.8))]
        common = (scores[1] + scores[2]) / 2
        steps.extend(5 * (common.clip(_LOW, _HIGH) - _AT_ZERO))
        table = self.table[self._table_keys(answers)]
        mixture = logit(self.mixture.predict(answers)) - logit(rate)
        return np.stack([*shifts, *scores, *steps, table, mixture], axis=1)
