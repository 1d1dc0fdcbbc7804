"""Pairwise measures on real outputs, residuals and probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr

from .._data.predictions import Predictions
from .._utils.arrays import family, row_blocks
from .._utils.validation import Array, check_choice, check_real
from ._overlap import Overlap, cross_counts


@dataclass
class Real:
    """Numbers for each sample and member. Residuals are taken block by block."""

    outputs: Array
    weight: Array | None
    names: list[str]
    targets: Array | None = None
    #: False where a member gave no number; None if no number is missing.
    asked: Array | None = None

    @property
    def total(self) -> float:
        return float(len(self.outputs) if self.weight is None else self.weight.sum())

    @cached_property
    def overlap(self) -> Overlap | None:
        return None if self.asked is None else Overlap.of(self.asked, self.weight)

    @property
    def shared(self) -> Any:
        """The weight of each pair's samples; one number if all have the same."""
        return self.total if self.overlap is None else self.overlap.weight

    def take(self, rows: slice | Array) -> Array:
        block = self.outputs[rows].astype(np.float64, copy=False)
        return block if self.targets is None else block - self.targets[rows]

    def blocks(self) -> Iterator[tuple[Array, Array, Array | None]]:
        """Blocks of rows, each with its weights, and with `asked` as 0 or 1."""
        width = self.outputs[0].size
        for rows in row_blocks(len(self.outputs), width, max(2**17, 64 * width)):
            block = self.take(rows)
            yield (
                block,
                np.ones(len(block)) if self.weight is None else self.weight[rows],
                None if self.asked is None else self.asked[rows].astype(np.float64),
            )

    def mean(self) -> Array:
        """Each member's mean over all rows, including the placeholders in its gaps."""
        sums = [np.tensordot(weight, block, 1) for block, weight, _ in self.blocks()]
        return np.sum(sums, axis=0) / self.total


def real_outputs(predictions: Predictions) -> Real:
    answers = predictions.answers()
    holds = family(predictions.decode(answers[:1, 0]))
    if holds != "numbers" or predictions.answer_kind == "open":
        raise ValueError(
            f"This measure takes real outputs, but y_pred holds {holds}. For "
            "labels use 'correlation' or 'label_kappa'."
        )
    return Real(
        answers, predictions.weight, predictions.names, asked=predictions.answered
    )


def signed_residuals(predictions: Predictions) -> Real:
    predictions.refuse_failures("residual")
    return replace(real_outputs(predictions), targets=predictions.targets())


def probabilities(predictions: Predictions) -> Real:
    proba = predictions.probabilities()
    return Real(
        proba, predictions.weight, predictions.names, asked=predictions.answered
    )


def pair_by_pair(
    values: Array,
    weight: Array | None,
    asked: Array | None,
    function: Callable[[Array, Array, Array | None], float],
) -> Array:
    """Apply a symmetric function to each pair's values on their shared samples."""
    n_members = values.shape[1]
    matrix = np.full((n_members, n_members), np.nan)
    too_few = None if asked is None else Overlap.of(asked, None).is_too_small
    asked = None if asked is None else np.asfortranarray(asked)
    rows: Any = slice(None)
    for i, j in combinations_with_replacement(range(n_members), 2):
        if asked is not None and too_few is not None:
            if too_few[i, j]:
                continue
            rows = np.flatnonzero(asked[:, i] & asked[:, j])
        matrix[i, j] = matrix[j, i] = function(
            values[:, i][rows],
            values[:, j][rows],
            None if weight is None else weight[rows],
        )
    return matrix


def _scatter(data: Real) -> tuple[Array, Array]:
    """Weighted sums of centred products, and of the first member's centred squares.

    Both are zero for a member that is constant.
    """
    if data.asked is not None:
        return _shared_scatter(data, data.asked)
    mean = data.mean()
    scatter = np.zeros((len(mean), len(mean)))
    for block, weight, _ in data.blocks():
        centred = block - mean
        if data.weight is not None:
            centred *= np.sqrt(weight)[:, None]
        scatter += centred.T @ centred
    varies = np.diag(scatter) / data.total > (1e-13 * mean) ** 2
    scatter *= np.outer(varies, varies)
    return scatter, np.diag(scatter)[:, None]


def _rough_median(data: Real, member: int, asked: Array) -> float:
    """The median of a member's first values: a cheap origin for stable sums."""
    rows = np.flatnonzero(asked[:1000])
    rows = rows if len(rows) >= 9 else np.flatnonzero(asked)
    return float(np.median(data.take(rows[:9])[:, member])) if len(rows) else 0.0


def _shared_scatter(data: Real, everywhere: Array) -> tuple[Array, Array]:
    origin = np.array(
        [_rough_median(data, *member) for member in enumerate(everywhere.T)]
    )
    products, sums, squares = np.zeros((3, len(origin), len(origin)))
    for block, weight, asked in data.blocks():
        assert asked is not None
        centred = block - origin
        centred *= asked
        if data.weight is None:
            products += centred.T @ centred
        else:
            products += centred.T @ (centred * weight[:, None])
            asked *= weight[:, None]
        sums += centred.T @ asked
        squares += np.square(centred, out=centred).T @ asked
    spread = squares - sums**2 / data.shared
    noise = 1e-13 * squares + data.shared * (1e-13 * origin[:, None]) ** 2
    varies = spread > noise
    scatter = (products + products.T) / 2 - sums * sums.T / data.shared
    return scatter * (varies & varies.T), spread * varies


def covariance(data: Real) -> Array:
    """Like `numpy.cov`: integer weights are frequencies, others reliabilities."""
    weight, asked = data.weight, data.asked
    lost: Any = 1
    if weight is not None and (weight % 1).any():
        lost = (
            weight @ weight if asked is None else cross_counts(asked, asked, weight**2)
        )
        lost = lost / data.shared
    return _scatter(data)[0] / (data.shared - lost)


def pearson(data: Real) -> Array:
    scatter, squares = _scatter(data)
    spread = np.sqrt(squares)
    return np.clip(scatter / (spread * spread.T), -1, 1)


def _ranks(level: Array, weight: Array | None) -> Array:
    mass = np.bincount(level, weight)
    return (np.cumsum(mass) - mass / 2)[level]


def _rank_correlation(a: Array, b: Array, weight: Array | None) -> float:
    if a.min() == a.max() or b.min() == b.max():
        return np.nan
    middle = (len(a) if weight is None else weight.sum()) / 2
    a, b = _ranks(a, weight) - middle, _ranks(b, weight) - middle
    wa, wb = (a, b) if weight is None else (a * weight, b * weight)
    return np.clip(wa @ b / np.sqrt((wa @ a) * (wb @ b)), -1, 1)


def spearman(data: Real) -> Array:
    levels = (np.unique(member, return_inverse=True)[1] for member in data.outputs.T)
    if data.asked is not None:
        # Each pair ranks its shared samples anew.
        table = np.array([level.astype(np.int32) for level in levels]).T
        return pair_by_pair(table, data.weight, data.asked, _rank_correlation)
    exact = data.weight is None and len(data.outputs) < 2**23
    ranks = np.empty(data.outputs.shape, np.float32 if exact else np.float64, order="F")
    for i, level in enumerate(levels):
        ranks[:, i] = _ranks(level, data.weight)
    return pearson(replace(data, outputs=ranks))


def _tau(a: Array, b: Array, weight: Array | None) -> float:
    if a.min() == a.max() or b.min() == b.max():
        return np.nan
    if weight is None:
        return stats.kendalltau(a, b).statistic
    # A pair of samples weighs the product of their weights, as repeated rows do.
    a, b, rows = a.astype(float), b.astype(float), np.arange(len(a))
    return stats.weightedtau(a, b, rows, weight.item, additive=False).statistic


def kendall(data: Real) -> Array:
    return pair_by_pair(data.outputs, data.weight, data.asked, _tau)


def gaussian_mi(data: Real) -> Array:
    unexplained = 1 - pearson(data) ** 2
    return np.where(unexplained < 1e-14, np.inf, -np.log(unexplained) / 2)


def _reduce(sums: Array, data: Real, reduction: str) -> Array:
    np.fill_diagonal(sums, 0)
    return np.maximum(sums, 0) / (data.shared if reduction == "mean" else 1)


def symmetric_kl(data: Real, *, reduction: str = "sum", floor: float = 1e-12) -> Array:
    check_choice("reduction", reduction, ("sum", "mean"))
    check_real("floor", floor, 0, 1, ends="()")
    n_members = len(data.names)
    cross, with_itself = np.zeros((2, n_members, n_members))
    for block, weight, asked in data.blocks():
        p = np.ascontiguousarray(block.transpose(1, 0, 2))
        p = np.maximum(p, floor)
        log_p = np.log(p)
        if data.weight is not None:
            p *= weight[:, None]
        if asked is not None:
            p *= asked.T[:, :, None]
            log_p *= asked.T[:, :, None]
            with_itself += np.einsum("ink,ink->in", p, log_p) @ asked
        cross += p.reshape(n_members, -1) @ log_p.reshape(n_members, -1).T
    divergence = (
        np.diag(cross)[:, None] if data.asked is None else with_itself
    ) - cross
    return _reduce((divergence + divergence.T) / 2, data, reduction)


def jensen_shannon(data: Real, *, reduction: str = "mean") -> Array:
    check_choice("reduction", reduction, ("sum", "mean"))
    mixed, with_itself = np.zeros((2, len(data.names), len(data.names)))
    for block, weight, asked in data.blocks():
        half = np.maximum(block.transpose(1, 0, 2), 0, order="C") / 2
        for i, member in enumerate(half):
            entropies = entr(member + half[i:]).sum(axis=2)
            if asked is not None:
                entropies *= asked.T[i] * asked.T[i:]
                with_itself[i] += (entropies[0] * weight) @ asked
            mixed[i, i:] += entropies @ weight
    with_itself = np.diag(mixed)[:, None] if data.asked is None else with_itself
    upper = np.triu(mixed - with_itself.T / 2 - with_itself / 2, 1)
    return _reduce(upper + upper.T, data, reduction)


def average_output(data: Real) -> Array:
    if data.asked is None:
        return squareform(pdist(data.mean()))
    squares = np.zeros(data.shared.shape)
    for outputs in np.moveaxis(data.outputs, 2, 0):
        sums = np.zeros(squares.shape)
        for block, weight, asked in replace(data, outputs=outputs).blocks():
            assert asked is not None
            sums += (block * asked * weight[:, None]).T @ asked
        squares += (sums - sums.T) ** 2
    return np.sqrt(squares) / data.shared


def pearson_proba(data: Real) -> Array:
    """The mean correlation over classes, without those where a member is constant."""
    total, n_defined = np.zeros((2, len(data.names), len(data.names)))
    for outputs in np.moveaxis(data.outputs, 2, 0):
        one_class = replace(data, outputs=outputs)
        one_class.overlap = data.overlap
        correlation = pearson(one_class)
        total += np.nan_to_num(correlation)
        n_defined += ~np.isnan(correlation)
    return total / n_defined


def concordance(data: Real) -> Array:
    """Lin's concordance of each pair, which is the kappa of squared differences."""
    centre = data.mean().mean()
    shared, sums, squares, products = np.zeros((4, len(data.names), len(data.names)))
    for block, weight, asked in data.blocks():
        asked = np.ones(block.shape) if asked is None else asked
        block, weighted = (block - centre) * asked, asked * weight[:, None]
        shared += asked.T @ weighted
        sums += block.T @ weighted
        squares += (block**2).T @ weighted
        products += block.T @ (block * weighted)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = squares + squares.T - 2 * sums * sums.T / shared
        matrix = 1 - (squares + squares.T - 2 * products) / by_chance
    matrix[~(by_chance > 1e-12 * (squares + squares.T))] = np.nan
    if data.overlap is not None:
        matrix[data.overlap.is_too_small] = np.nan
    return matrix
