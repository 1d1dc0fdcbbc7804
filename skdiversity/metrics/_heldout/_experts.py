"""Simple predictors of each node from the nodes before it.

Each suits one way in which errors depend on each other:

- the count of errors so far, if some samples are hard for every member;
- a few common factors, if groups of members share a weakness;
- the significantly correlated nodes, if a member resembles a few others;
- ridge regression on all earlier nodes, if there are many samples;
- a mixture model, if there are a few kinds of sample;
- the contingency table with the closest earlier member, if one copies another.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..._utils.validation import Array
from ._mixture import Mixture
from ._nodes import Nodes, NodeValues, logit

_MAX_FACTORS, _MIXTURE_FACTORS = 16, 8
# The ends of five ramps, and each ramp's value at 0.
_KNOTS = np.array([-0.2, 0.0, 0.2, 0.4, 0.6, 0.8], np.float32)[:, None, None]
_LOW, _HIGH = _KNOTS[:-1], _KNOTS[1:]
_AT_ZERO = np.zeros_like(_LOW).clip(_LOW, _HIGH)


def correlations(answers: NodeValues, weight: Array) -> tuple[Array, Array]:
    """The correlation matrix of the nodes, and each node's standard deviation."""
    scaled = answers.standardized(answers.rates(weight))
    scaled *= np.sqrt(weight / (weight.sum() + 1e-9))
    covariance = (scaled @ scaled.T).astype(np.float64)
    spread = np.sqrt(np.diag(covariance) + 1 / (weight.sum() + 1))
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1)
    return correlation, spread[:, None]


def _triangular_inverse(lower: Array) -> Array:
    """Invert in blocks, because on a large matrix scipy's threads slow numpy's."""
    if len(lower) <= 64:
        return dtrtri(lower, lower=True)[0]
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first = inverse[:half, :half] = _triangular_inverse(lower[:half, :half])
    second = inverse[half:, half:] = _triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -second @ lower[half:, :half] @ first
    return inverse


def _count_slopes(correlation: Array) -> Array:
    """The regression coefficients if all pairs were equally correlated."""
    size = len(correlation)
    mean = max((correlation.sum() - size) / (size * (size - 1)), -0.99 / (size - 1))
    earlier = np.arange(size)[:, None]
    return np.tri(size, k=-1) * mean / (1 + np.maximum(earlier - 1, 0) * mean)


def _loadings(correlation: Array, n_samples: float) -> Array:
    """Loadings of the factors above the Marchenko-Pastur edge, strongest last."""
    size = len(correlation)
    # Subspace iteration finds the leading eigenvectors far faster than a full eigh.
    basis = np.random.RandomState(0).standard_normal((size, _MAX_FACTORS))
    for _ in range(3):
        basis = np.linalg.qr(correlation @ (correlation @ basis))[0]
    values, vectors = np.linalg.eigh(basis.T @ correlation @ basis)
    most = max(1, (size - 1) // 2)  # the remaining factors estimate the noise
    values, vectors = values[-most:], basis @ vectors[:, -most:]
    edge, noise = (1 + np.sqrt(size / n_samples)) ** 2, 1.0
    for _ in range(3):
        strong = values > max(noise * edge, 1)
        noise = (size - values[strong].sum()) / (size - strong.sum())
    excess = values[strong] - noise * (1 + size / n_samples)
    return vectors[:, strong] * np.sqrt(np.maximum(excess, 0))


def _factor_slopes(loadings: Array) -> Array:
    """The regression coefficients if nodes depended only through the factors."""
    own_variance = np.maximum(1 - np.sum(loadings**2, axis=1, keepdims=True), 0.05)
    scaled = loadings / own_variance
    # The precision of the factors' posterior, given the nodes before each node.
    gains = scaled[:, :, None] * loadings[:, None]
    precision = np.eye(loadings.shape[1]) + np.cumsum(gains, axis=0) - gains
    solved = np.linalg.solve(precision, loadings[:, :, None])[:, :, 0]
    return np.tril(solved @ scaled.T, -1)


def _neighbour_slopes(correlation: Array, significant: Array) -> Array:
    """Coefficients of regressions on a sum of the significantly correlated nodes."""
    correlation = correlation.astype(np.float32)
    weights = correlation * significant
    variance = np.sum((weights @ correlation) * weights, axis=1)
    return weights * (np.sum(weights**2, axis=1) / (variance + 1e-12))[:, None]


def _ridge_slopes(correlation: Array, n_samples: float) -> Array:
    size = len(correlation)
    signal = (np.sum(correlation**2) - size) / (size * (size - 1))
    noise = np.clip(0.4 / (n_samples * signal + 1e-12), 0.01, 1)
    shrink = max(noise, size / (size + n_samples))
    # One Cholesky factor gives the regressions of all nodes on those before them.
    factor = np.linalg.cholesky((1 - shrink) * correlation + shrink * np.eye(size))
    return -np.tril(np.diag(factor)[:, None] * _triangular_inverse(factor), -1)


class Experts:
    """The predictors, fitted; `features` gives their shifts of the log-odds."""

    N_FEATURES = 12

    def __init__(
        self,
        nodes: Nodes,
        answers: NodeValues,
        weight: Array,
        correlation: Array,
        spread: Array,
    ) -> None:
        n_samples = float(weight.sum()) + 1
        self.rate = answers.rates(weight)
        size = len(correlation)
        earlier = np.tri(size, k=-1, dtype=bool)
        earlier &= nodes.member[:, None] != nodes.member
        evidence = np.where(earlier, n_samples * correlation**2, 0)
        chance = 2 * np.log(size) + 2
        loadings = _loadings(correlation, n_samples)
        self.mixture = Mixture(answers, weight, loadings[:, -_MIXTURE_FACTORS:])
        self.slopes = np.array(
            [
                _count_slopes(correlation),
                _factor_slopes(loadings),
                _neighbour_slopes(correlation, evidence > chance),
                _ridge_slopes(correlation, n_samples),
            ],
            dtype=np.float32,
        )
        self.slopes *= (1 / (spread.T * np.maximum(spread, 0.2))).astype(np.float32)

        self.parent = evidence.argmax(axis=1)
        self.n_bins = int(nodes.floor.max()) + 2
        reply = (answers.yes + answers.asked).astype(np.intp)
        keys = 3 * self._table_keys(answers) + reply
        counts = np.bincount(
            keys.ravel(), np.tile(weight, size), 3 * size * self.n_bins
        )
        _, no, yes = counts.reshape(size, -1, 3).transpose(2, 0, 1)
        table = logit((yes + self.rate) / (yes + no + 1)) - logit(self.rate)
        table[evidence.max(axis=1) <= chance + 2] = 0
        self.table = table.astype(np.float32).ravel()

    def _table_keys(self, answers: NodeValues) -> Array:
        bins = np.minimum(answers.bins[self.parent], self.n_bins - 1)
        return bins + self.n_bins * np.arange(len(bins))[:, None]

    def features(self, answers: NodeValues) -> Array:
        """The experts' shifts of the log-odds, of shape (nodes, N_FEATURES, rows)."""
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
        return np.stack([*shifts, *steps, table, mixture], axis=1)
