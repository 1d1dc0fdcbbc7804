"""Blends of probabilities: a linear pool, a logarithmic pool, and the two joined."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.validation import Array
from .likelihoods import Features, logistic_loss, mixture_loss
from .prior import Prior, Solution, differences, minimise
from .solver import Quadratic, solve
from .view import Samples, Table

#: Added to a probability before its logarithm, so that a 0 is no veto.
MEMBER_FLOOR = 1e-3
POOL_FLOOR = 1e-5
#: Default precisions of the priors. The first three are on the differences among the
#: members' weights, and grow with the number of members.
ON_LOGS = 3.0
ON_PROBABILITIES = 0.1
ON_MIXTURE = 0.03
ON_SUM = 20.0
ON_BIAS = 100.0
ON_SHARE = 40.0
#: Beyond this many members, the second term for each is not worth its cost.
_MANY = 100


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
        if table.kind == "margins":
            return softmax(mean).T
        return (mean / mean.sum(axis=0)).T


@dataclass(frozen=True)
class Pools:
    """A logarithmic pool of the members and of their weighted mean."""

    #: The coefficients of the members' logarithms or margins, and of any probabilities.
    terms: Array
    bias: Array
    #: Each member's share of the say.
    weights: Array
    #: The weights of the mean, and the coefficient of its logarithm.
    mixture: Array
    power: float = 0.0

    @property
    def stand_in(self) -> Array:
        return self.mixture

    def logits(self, block: Array, kind: str) -> Array:
        terms = self.terms.astype(block.dtype)
        logits = terms[0] @ _logs(block, kind) + self.bias[:, None]
        if len(terms) > 1:
            logits += terms[1] @ block
        if self.power:
            logits += self.power * _pool_logs(self.mixture, block)
        return logits

    def apply(self, table: Table) -> Array:
        blocks = _without_stand_in(table).blocks()
        return np.vstack([softmax(self.logits(b, table.kind)).T for _, b in blocks])


def _without_stand_in(table: Table) -> Table:
    """One member's margin is not in another's unit, so a hole among them is just 0."""
    return replace(table, stand_in=None) if table.kind == "margins" else table


def _logs(block: Array, kind: str) -> Array:
    return block if kind == "margins" else np.log(block + MEMBER_FLOOR)


def _pool_logs(mixture: Array, block: Array) -> Array:
    mean = mixture.astype(block.dtype) @ block
    return np.log(np.maximum(mean, 0, dtype=np.float64) + POOL_FLOOR)


def _is_large(table: Table) -> bool:
    """If so, its features are made anew in each step, and in single precision."""
    return len(table) * len(table.members) * table.n_outputs > 2**19


def _shares(values: Array) -> Array:
    """None is quite 0, since every member has a term in the blend."""
    sizes = np.abs(values) + 1e-300
    return sizes / sizes.sum()


def fit_pools(table: Table, samples: Samples) -> tuple[Pools, Quadratic]:
    """Fit both pools by log loss, and take a weighted geometric mean of them."""
    if _is_large(table):
        table = replace(table, dtype=np.float32)
    product, freedom, quadratic = _fit_log_pool(_without_stand_in(table), samples)
    if table.kind == "margins":
        return product, quadratic
    linear = _fit_linear_pool(table, samples)
    mixture = linear.x / linear.x.sum()
    logs, logits = np.empty((2, table.n_outputs, len(table)))
    for rows, block in table.blocks():
        logs[:, rows] = _pool_logs(mixture, block)
        logits[:, rows] = product.logits(block, table.kind)
    power, bias = _fit_temperature(logs, samples)
    extra_freedom = freedom - linear.freedom() - 1
    share = _share(power * logs + bias[:, None], logits, extra_freedom, samples)
    terms, power = (1 - share) * product.terms, share * power
    # At even odds, a probability moves half as fast as its logarithm.
    slopes = power * mixture + np.array([1, 0.5])[: len(terms)] @ terms
    bias = share * bias + (1 - share) * product.bias
    return Pools(terms, bias, _shares(slopes), mixture, power), quadratic


def _share(simple: Array, flexible: Array, freedom: float, samples: Samples) -> float:
    """The say of the simpler logits: a half, unless many samples show otherwise.

    Each further degree of `freedom` flatters the flexible ones by a nat (Akaike).
    """
    shares, losses = np.linspace(0, 1, 11), np.zeros(11)
    for rows in row_blocks(len(samples.y), 11 * len(simple)):
        toward = simple[:, rows] - flexible[:, rows]
        logits = flexible[:, rows] + shares[:, None, None] * toward
        logits -= logits.max(axis=1, keepdims=True)
        true = logits[:, samples.y[rows], np.arange(logits.shape[2])]
        losses += (np.log(np.exp(logits).sum(axis=1)) - true) @ samples.weight[rows]
    losses += freedom * (1 - shares) + ON_SHARE * (shares - 0.5) ** 2 / 2
    return float(softmax(-losses) @ shares)


def _fit_temperature(logs: Array, samples: Samples) -> tuple[float, Array]:
    """A factor for these logarithms, and a bias for each class."""
    odds = (logs[1:] - logs[0])[:, None]
    rows = row_blocks(len(samples.y), len(odds), 2**14)
    blocks = [(part, odds[..., part]) for part in rows]
    prior = _logistic_prior(1, 1, samples.shares(len(logs)))
    objective = partial(logistic_loss, lambda: blocks, samples)
    fitted = minimise(objective, prior, prior.centre, 1).x
    return fitted[0], np.r_[0, fitted[1:]]


def _units(table: Table, samples: Samples) -> Array:
    """Margins come in any unit. Divided by these, they are as large as log odds."""
    squares = sum(
        block.var(axis=0, dtype=float) @ samples.weight[rows]
        for rows, block in table.blocks()
    )
    return np.sqrt(np.where(squares > 0, squares / samples.weight.sum(), 1))


def _logistic_prior(size: int, n_terms: int, base_rates: Array) -> Prior:
    """Centred on the plain geometric mean.

    The bias is held where members that give the base rates make the blend give them.
    """
    on_terms = np.sqrt(size * np.array([ON_LOGS, ON_PROBABILITIES][:n_terms]))
    on_sums = np.sqrt([ON_SUM, ON_PROBABILITIES][:n_terms])
    parts = [
        np.kron(np.diag(on_terms), differences(size)),
        np.kron(np.diag(on_sums), np.ones((1, size))),
    ]
    n_classes = len(base_rates)
    parts = [np.pad(part, [(0, 0), (0, n_classes - 1)]) for part in parts]
    features = np.column_stack([np.log(base_rates), base_rates][:n_terms])
    logits = np.hstack([np.repeat(features, size, axis=1), np.eye(n_classes)[:, 1:]])
    parts.append(np.sqrt(ON_BIAS) * differences(n_classes) @ logits)
    centre = np.zeros(logits.shape[1])
    centre[:size] = 1 / size
    return Prior(centre, parts)


def _fit_log_pool(table: Table, samples: Samples) -> tuple[Pools, float, Quadratic]:
    """A logistic regression with the same coefficients for every class.

    Also gives its degrees of freedom, and the loss to choose members by.
    """
    size, n_classes = len(table.members), table.n_outputs
    n_terms = 1 if table.kind == "margins" or size > _MANY else 2
    unit = _units(table, samples) if table.kind == "margins" else np.ones(size)
    width = size * n_terms

    def odds(block: Array, y: Array) -> Array:
        if table.kind == "margins":
            return (block[1:] - block[0]) / unit[:, None].astype(block.dtype)
        found = np.empty((n_classes - 1, width, block.shape[2]), block.dtype)
        if n_terms == 2:
            np.subtract(block[1:], block[0], out=found[:, size:])
        block = block + MEMBER_FLOOR
        np.log(np.divide(block[1:], block[0], out=block[1:]), out=found[:, :size])
        return found

    # A margin of 0 says nothing of the base rates.
    rates = np.ones(n_classes) if table.kind == "margins" else samples.shares(n_classes)
    prior = _logistic_prior(size, n_terms, rates)
    solution = _fit(table, samples, odds, logistic_loss, prior, 0)
    fitted, hessian, prior = solution
    terms, bias = fitted[:width].reshape(n_terms, size), np.r_[0, fitted[width:]]
    pools = Pools(terms / unit, bias, _shares(terms[0]), np.zeros(size))
    # How well some members' logarithms and a new bias can stand for the whole.
    mixed = hessian[width:, :width]
    on_bias = (hessian + prior.precision)[width:, width:]
    own = hessian[:size, :width] - mixed[:, :size].T @ solve(on_bias, mixed)
    steadied = own[:, :size] + ON_LOGS * np.eye(size)
    return pools, solution.freedom(), Quadratic(steadied, own @ fitted[:width])


def _fit(
    table: Table,
    samples: Samples,
    make: Callable[[Array, Array], Array],
    loss: Callable[[Features, Samples, Array], tuple[float, Array, Array]],
    prior: Prior,
    n_bounded: int,
) -> Solution:
    """Minimise a loss of the features that `make` gives for a block and its truth."""

    def features() -> Iterator[tuple[slice, Array]]:
        return ((rows, make(block, samples.y[rows])) for rows, block in table.blocks())

    start = prior.centre
    if not _is_large(table):
        kept = list(features())
        return minimise(partial(loss, lambda: kept, samples), prior, start, n_bounded)
    if len(table) > 200 * len(start):
        # The first steps, which are the many, need only some of the rows.
        some = Samples(samples.y[::7], samples.weight[::7], None)
        start = _fit(table.every(7), some, make, loss, prior, n_bounded).x
    return minimise(partial(loss, features, samples), prior, start, n_bounded)


def _fit_linear_pool(table: Table, samples: Samples) -> Solution:
    """The weights, summing to 1, of the mixture with the greatest likelihood."""

    def of_truth(block: Array, y: Array) -> Array:
        is_true = (y == np.arange(len(block))[:, None]).astype(block.dtype)
        true = np.einsum("cmr,cr->mr", block, is_true)
        return np.add(true, 2 * POOL_FLOOR, out=true)

    size = len(table.members)
    part = np.sqrt(ON_MIXTURE) * size * differences(size)
    prior = Prior(np.full(size, 1 / size), [part])
    return _fit(table, samples, of_truth, mixture_loss, prior, size)
