"""Pairwise measures on real outputs, residuals and probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr

from .._arrays import family, row_blocks
from .._validation import Array, check_choice, check_real
from ._predictions import Predictions


@dataclass
class Real:
    """Numbers for each sample and member. Residuals are taken block by block."""

    outputs: Array
    weight: Array | None
    names: list[str]
    targets: Array | None = None
    #: False where a member gave no number; None if that is nowhere.
    asked: Array | None = None

    @property
    def total(self) -> float:
        return float(len(self.outputs) if self.weight is None else self.weight.sum())

    def take(self, rows: slice) -> Array:
        block = self.outputs[rows].astype(np.float64, copy=False)
        return block if self.targets is None else block - self.targets[rows]

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Blocks of rows, each with its weights."""
        width = self.outputs[0].size
        for rows in row_blocks(len(self.outputs), width, max(2**17, 64 * width)):
            block = self.take(rows)
            yield (
                block,
                np.ones(len(block)) if self.weight is None else self.weight[rows],
            )

    def mean(self) -> Array:
        sums = [np.tensordot(weight, block, 1) for block, weight in self.blocks()]
        return np.sum(sums, axis=0) / self.total


def real_outputs(predictions: Predictions) -> Real:
    answers = predictions.answers()
    if family(answers) != "numbers":
        raise ValueError(
            f"This measure takes real outputs, but y_pred holds {family(answers)}. For "
            "labels use 'correlation' or 'label_kappa'."
        )
    return Real(
        answers, predictions.weight, predictions.names, asked=predictions.answered
    )


def signed_residuals(predictions: Predictions) -> Real:
    return replace(real_outputs(predictions), targets=predictions.targets())


def probabilities(predictions: Predictions) -> Real:
    proba = predictions.probabilities()
    return Real(
        proba, predictions.weight, predictions.names, asked=predictions.answered
    )


def pair_by_pair(values: Array, function: Callable[[Array, Array], float]) -> Array:
    """The symmetric matrix of a function of two members' values."""
    n_members = values.shape[1]
    matrix = np.empty((n_members, n_members))
    for i, j in combinations_with_replacement(range(n_members), 2):
        matrix[i, j] = matrix[j, i] = function(values[:, i], values[:, j])
    return matrix


def _scatter(data: Real) -> Array:
    """Weighted sums of centred products; zero for a member that is constant."""
    mean = data.mean()
    scatter = np.zeros((len(mean), len(mean)))
    for block, weight in data.blocks():
        centred = block - mean
        if data.weight is not None:
            centred *= np.sqrt(weight)[:, None]
        scatter += centred.T @ centred
    varies = np.diag(scatter) / data.total > (1e-13 * mean) ** 2
    return scatter * np.outer(varies, varies)


def covariance(data: Real) -> Array:
    """As `numpy.cov`: whole weights are frequencies, others are reliabilities."""
    weight = data.weight
    lost = (
        1 if weight is None or not (weight % 1).any() else weight @ weight / data.total
    )
    return _scatter(data) / (data.total - lost)


def pearson(data: Real) -> Array:
    scatter = _scatter(data)
    spread = np.sqrt(np.diag(scatter))
    return np.clip(scatter / np.outer(spread, spread), -1, 1)


def spearman(data: Real) -> Array:
    exact = data.weight is None and len(data.outputs) < 2**23
    ranks = np.empty(data.outputs.shape, np.float32 if exact else np.float64, order="F")
    for i, member in enumerate(data.outputs.T):
        level = np.unique(member, return_inverse=True)[1]
        mass = np.bincount(level, data.weight)
        ranks[:, i] = (np.cumsum(mass) - mass / 2)[level]
    return pearson(replace(data, outputs=ranks))


def kendall(data: Real) -> Array:
    def tau(a: Array, b: Array) -> float:
        if a.min() == a.max() or b.min() == b.max():
            return np.nan
        if data.weight is None:
            return stats.kendalltau(a, b).statistic
        # A pair of samples weighs the product of their weights, as repeated rows do.
        a, b, rows = a.astype(float), b.astype(float), np.arange(len(a))
        return stats.weightedtau(a, b, rows, data.weight.item, additive=False).statistic

    return pair_by_pair(data.outputs, tau)


def gaussian_mi(data: Real) -> Array:
    unexplained = 1 - pearson(data) ** 2
    return np.where(unexplained < 1e-14, np.inf, -np.log(unexplained) / 2)


def _reduce(sums: Array, data: Real, reduction: str) -> Array:
    np.fill_diagonal(sums, 0)
    return np.maximum(sums, 0) / (data.total if reduction == "mean" else 1)


def symmetric_kl(data: Real, *, reduction: str = "sum", floor: float = 1e-12) -> Array:
    check_choice("reduction", reduction, ("sum", "mean"))
    check_real("floor", floor, 0, 1, ends="()")
    n_members = len(data.names)
    cross = np.zeros((n_members, n_members))
    for block, weight in data.blocks():
        p = np.ascontiguousarray(block.transpose(1, 0, 2))
        p = np.maximum(p, floor)
        log_p = np.log(p)
        if data.weight is not None:
            p *= weight[:, None]
        cross += p.reshape(n_members, -1) @ log_p.reshape(n_members, -1).T
    divergence = np.diag(cross)[:, None] - cross
    return _reduce((divergence + divergence.T) / 2, data, reduction)


def jensen_shannon(data: Real, *, reduction: str = "mean") -> Array:
    check_choice("reduction", reduction, ("sum", "mean"))
    mixed = np.zeros((len(data.names), len(data.names)))
    for block, weight in data.blocks():
        half = np.maximum(block.transpose(1, 0, 2), 0, order="C") / 2
        for i, member in enumerate(half):
            mixed[i, i:] += entr(member + half[i:]).sum(axis=2) @ weight
    own = np.diag(mixed) / 2
    upper = np.triu(mixed - own - own[:, None], 1)
    return _reduce(upper + upper.T, data, reduction)


def average_output(data: Real) -> Array:
    return squareform(pdist(data.mean()))


def pearson_proba(data: Real) -> Array:
    """A class on which one of the two members is constant is left out."""
    total, n_defined = np.zeros((2, len(data.names), len(data.names)))
    for outputs in np.moveaxis(data.outputs, 2, 0):
        correlation = pearson(replace(data, outputs=outputs))
        total += np.nan_to_num(correlation)
        n_defined += ~np.isnan(correlation)
    return total / n_defined
