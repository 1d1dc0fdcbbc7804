"""The blend of probabilities, as defined in the Notes of `ProbabilityBlender`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._utils.arrays import row_blocks
from ..._utils.logistic import log_softmax, softmax
from ..._utils.validation import Array
from .likelihoods import Features, logistic_loss, mixture_loss
from .prior import Prior, Solution, differences, minimise
from .safety import shift_half_weight_to
from .solver import Quadratic, solve
from .view import BlockView

#: Added to a probability before its logarithm, so that a 0 is no veto.
MEMBER_FLOOR = 1e-3
POOL_FLOOR = 1e-5
#: Default precisions of the priors. The first three are on the differences among the
#: members' weights, and grow with the number of members.
LOG_TERM_PRECISION = 3.0
LINEAR_TERM_PRECISION = 0.1
MIXTURE_PRECISION = 0.03
SUM_PRECISION = 20.0
BIAS_PRECISION = 100.0
POOL_WEIGHT_PRECISION = 40.0
#: For `_hedge`: the unweighted mean counts as `_HEDGE_ROWS` rows, and its share falls
#: by a factor of e for each `_HEDGE_NATS` of training loss.
_HEDGE_ROWS, _HEDGE_NATS, _MIN_HEDGE = 15, 2.0, 0.02
#: With more members than this, the linear term of each is not worth its cost.
_MANY_MEMBERS = 100
#: With more than `_MANY_CLASSES`, class biases need `_ROWS_FOR_A_BIAS` rows per class.
_MANY_CLASSES, _ROWS_FOR_A_BIAS = 50, 20


@dataclass(frozen=True)
class Average:
    """A weighted mean of the members' probabilities, or of their margins."""

    weights: Array

    @property
    def stand_in(self) -> Array:
        return self.weights

    def apply(self, view: BlockView) -> Array:
        mean = view.combine(self.weights)
        if view.task == "margins":
            return softmax(mean, axis=0).T
        return (mean / mean.sum(axis=0)).T


@dataclass(frozen=True)
class ProbabilityBlend:
    """A logarithmic pool of the members and of their weighted mean."""

    #: The coefficients of the members' logarithms or margins, and of any probabilities.
    terms: Array
    bias: Array
    #: Each member's share of the influence on the blend, for `weights_`.
    weights: Array
    #: The weights of the mean, and the coefficient of its logarithm.
    mixture: Array
    power: float = 0.0
    #: The share of the members' plain mean in the result; see `_hedge`.
    hedge: float = 0.0
    #: What is added to the mean before its logarithm.
    floor: float = POOL_FLOOR

    @property
    def stand_in(self) -> Array:
        return self.mixture

    def logits(self, block: Array, task: str) -> Array:
        terms = self.terms.astype(block.dtype)
        logits = terms[0] @ _logs(block, task) + self.bias[:, None]
        if len(terms) > 1:
            logits += terms[1] @ block
        if self.power:
            logits += self.power * _pool_logs(self.mixture, block, self.floor)
        return logits

    def apply(self, view: BlockView) -> Array:
        blocks = _without_stand_in(view).blocks()
        proba = np.vstack([softmax(self.logits(b, view.task), 0).T for _, b in blocks])
        if not self.hedge:
            return proba
        mean = Average(np.ones(len(self.weights))).apply(view)
        return (1 - self.hedge) * proba + self.hedge * mean


def _without_stand_in(view: BlockView) -> BlockView:
    """Fill missing margins with 0, since members' margins have different scales."""
    return replace(view, stand_in=None) if view.task == "margins" else view


def _logs(block: Array, task: str) -> Array:
    return block if task == "margins" else np.log(block + MEMBER_FLOOR)


def _pool_logs(mixture: Array, block: Array, floor: float = POOL_FLOOR) -> Array:
    mean = mixture.astype(block.dtype) @ block
    return np.log(np.maximum(mean, 0, dtype=np.float64) + floor)


def _is_large(view: BlockView) -> bool:
    """Whether to recompute the features in each step, in float32, to save memory."""
    return len(view) * len(view.members) * view.n_outputs > 2**19


def _shares(values: Array) -> Array:
    """Absolute values scaled to sum to 1. Never exactly 0, which drops a member."""
    sizes = np.abs(values) + 1e-300
    return sizes / sizes.sum()


def fit_probabilities(view: BlockView) -> tuple[ProbabilityBlend | Average, Quadratic]:
    """Fit both pools by log loss, and take a weighted geometric mean of them."""
    if _is_large(view):
        view = replace(view, dtype=np.float32)
    product, freedom, quadratic = _fit_log_pool(_without_stand_in(view))
    if view.task == "margins":
        return product, quadratic
    linear = _fit_linear_pool(view)
    mixture = linear.x / linear.x.sum()
    if view.constraints.favours_best_member:
        cells = view.y, np.arange(len(view))
        true = np.array([each[cells] for each in view.columns()])
        mixture = shift_half_weight_to(
            int(np.argmax(np.log(true + 1e-15) @ view.weight)), mixture
        )
    if view.constraints.is_convex:
        hedge = _hedge(Average(mixture), view)
        mixture = (1 - hedge) * mixture + hedge / len(mixture)
        return _sharpened(mixture, view), quadratic
    logs, logits = np.empty((2, view.n_outputs, len(view)))
    for rows, block in view.blocks():
        logs[:, rows] = _pool_logs(mixture, block)
        logits[:, rows] = product.logits(block, view.task)
    power, bias = _fit_temperature(logs, view)
    extra_freedom = freedom - linear.freedom() - 1
    share = _linear_pool_weight(
        power * logs + bias[:, None], logits, extra_freedom, view
    )
    terms, power = (1 - share) * product.terms, share * power
    # At even odds, a probability moves half as fast as its logarithm.
    slopes = power * mixture + np.array([1, 0.5])[: len(terms)] @ terms
    bias = share * bias + (1 - share) * product.bias
    blend = ProbabilityBlend(terms, bias, _shares(slopes), mixture, power)
    return replace(blend, hedge=_hedge(blend, view)), quadratic


def _hedge(blend: ProbabilityBlend | Average, view: BlockView) -> float:
    """The weight of the unweighted mean in a blend fitted on few, easy rows.

    Without training errors the fit only becomes more confident, and then has a large
    loss on new rows.
    """
    most = _HEDGE_ROWS / (_HEDGE_ROWS + view.weight.sum())
    if most < _MIN_HEDGE:
        return 0.0
    true = blend.apply(view)[np.arange(len(view)), view.y]
    nats = -view.weight @ np.log(true + POOL_FLOOR)
    return max(0.0, float(most * np.exp(-nats / _HEDGE_NATS)) - _MIN_HEDGE)


def _sharpened(mixture: Array, view: BlockView) -> ProbabilityBlend | Average:
    """The weighted mean; if that is allowed, kept above 0 and raised to a power.

    The folds of a sorted file make members look overconfident, so the power is at least
    1. But a probability of 0 that proves wrong is too costly to keep, so the floor
    grows with the share of such rows.
    """
    if not view.constraints.may_calibrate:
        return Average(mixture)
    true = Average(mixture).apply(view)[np.arange(len(view)), view.y]
    floor = POOL_FLOOR + view.mean(true < POOL_FLOOR) / view.n_outputs
    logs = np.hstack([_pool_logs(mixture, block, floor) for _, block in view.blocks()])
    power = max(1.0, _fit_temperature(logs, view)[0])
    terms, bias = np.zeros((1, len(mixture))), np.zeros(view.n_outputs)
    blend = ProbabilityBlend(terms, bias, mixture, mixture, power, floor=floor)
    return replace(blend, hedge=_hedge(blend, view))


def _linear_pool_weight(
    linear: Array, logarithmic: Array, freedom: float, view: BlockView
) -> float:
    """Weight of the linear pool in the final blend, shrunk toward 0.5.

    It is a posterior mean. The logarithmic pool's loss on its own training rows is too
    low by a nat for each further degree of `freedom` (Akaike), which is added back.
    """
    shares, losses = np.linspace(0, 1, 11), np.zeros(11)
    for rows in row_blocks(len(view.y), 11 * len(linear)):
        toward = linear[:, rows] - logarithmic[:, rows]
        logits = logarithmic[:, rows] + shares[:, None, None] * toward
        log_proba = log_softmax(logits, axis=1)
        true = log_proba[:, view.y[rows], np.arange(logits.shape[2])]
        losses -= true @ view.weight[rows]
    losses += freedom * (1 - shares) + POOL_WEIGHT_PRECISION * (shares - 0.5) ** 2 / 2
    return float(softmax(-losses, 0) @ shares)


def _fit_temperature(logs: Array, view: BlockView) -> tuple[float, Array]:
    """Fit a factor on the log probabilities `logs`, and a bias for each class."""
    odds = (logs[1:] - logs[0])[:, None]
    rows = row_blocks(len(view.y), len(odds), 2**14)
    blocks = [(part, odds[..., part]) for part in rows]
    prior = _logistic_prior(1, 1, view.class_shares(), view)
    objective = partial(logistic_loss, lambda: blocks, view.y, view.weight)
    fitted = minimise(objective, prior, prior.centre, 1).x
    return fitted[0], _biases(fitted[1:], view)


def _margin_scales(view: BlockView) -> Array:
    """The scale of each member's margins. Dividing by it gives the size of log odds."""
    squares = sum(
        block.var(axis=0, dtype=float) @ view.weight[rows]
        for rows, block in view.blocks()
    )
    return np.sqrt(np.where(squares > 0, squares / view.weight.sum(), 1))


def _has_biases(view: BlockView) -> bool:
    size = view.n_outputs
    if view.constraints.is_convex and view.task != "margins":
        return False
    return size <= _MANY_CLASSES or len(view) * view.step >= _ROWS_FOR_A_BIAS * size


def _biases(fitted: Array, view: BlockView) -> Array:
    return np.r_[np.zeros(view.n_outputs - len(fitted)), fitted]


def _logistic_prior(
    size: int, n_terms: int, base_rates: Array, view: BlockView
) -> Prior:
    """The prior of a logarithmic pool, centred on the unweighted geometric mean.

    The biases are pulled toward values for which the blend predicts the base rates
    whenever all members do.
    """
    on_terms = np.sqrt(
        size * np.array([LOG_TERM_PRECISION, LINEAR_TERM_PRECISION][:n_terms])
    )
    on_sums = np.sqrt([SUM_PRECISION, LINEAR_TERM_PRECISION][:n_terms])
    parts = [
        np.kron(np.diag(on_terms), differences(size)),
        np.kron(np.diag(on_sums), np.ones((1, size))),
    ]
    if not _has_biases(view):
        return Prior(np.repeat([1 / size, 0][:n_terms], size), parts)
    n_classes = len(base_rates)
    parts = [np.pad(part, [(0, 0), (0, n_classes - 1)]) for part in parts]
    features = np.column_stack([np.log(base_rates), base_rates][:n_terms])
    logits = np.hstack([np.repeat(features, size, axis=1), np.eye(n_classes)[:, 1:]])
    parts.append(np.sqrt(BIAS_PRECISION) * differences(n_classes) @ logits)
    centre = np.zeros(logits.shape[1])
    centre[:size] = 1 / size
    return Prior(centre, parts)


def _fit_log_pool(view: BlockView) -> tuple[ProbabilityBlend, float, Quadratic]:
    """A logistic regression with the same coefficients for every class.

    Also gives its degrees of freedom, and the loss to choose members by.
    """
    size, n_classes = len(view.members), view.n_outputs
    n_terms = 1 if view.task == "margins" or size > _MANY_MEMBERS else 2
    unit = _margin_scales(view) if view.task == "margins" else np.ones(size)
    width = size * n_terms

    def odds(block: Array, y: Array) -> Array:
        if view.task == "margins":
            return (block[1:] - block[0]) / unit[:, None].astype(block.dtype)
        features = np.empty((n_classes - 1, width, block.shape[2]), block.dtype)
        if n_terms == 2:
            np.subtract(block[1:], block[0], out=features[:, size:])
        block = block + MEMBER_FLOOR
        np.log(np.divide(block[1:], block[0], out=block[1:]), out=features[:, :size])
        return features

    # A margin of 0 says nothing of the base rates.
    rates = np.ones(n_classes) if view.task == "margins" else view.class_shares()
    prior = _logistic_prior(size, n_terms, rates, view)
    solution = _fit(
        view, odds, logistic_loss, prior, width * view.constraints.is_convex
    )
    fitted, hessian, prior = solution
    terms, bias = fitted[:width].reshape(n_terms, size), _biases(fitted[width:], view)
    pools = ProbabilityBlend(terms / unit, bias, _shares(terms[0]), np.zeros(size))
    # How well some members' logarithms and a new bias can reproduce the whole blend.
    curvature, mixed = hessian[:size, :width], hessian[width:, :width]
    if len(mixed):
        on_bias = (hessian + prior.precision)[width:, width:]
        curvature = curvature - mixed[:, :size].T @ solve(on_bias, mixed)
    steadied = curvature[:, :size] + LOG_TERM_PRECISION * np.eye(size)
    return pools, solution.freedom(), Quadratic(steadied, curvature @ fitted[:width])


def _fit(
    view: BlockView,
    make: Callable[[Array, Array], Array],
    loss: Callable[[Features, Array, Array, Array], tuple[float, Array, Array]],
    prior: Prior,
    n_bounded: int,
) -> Solution:
    """Minimise a loss of the features that `make` gives for a block and its truth."""

    def features() -> Iterator[tuple[slice, Array]]:
        return ((rows, make(block, view.y[rows])) for rows, block in view.blocks())

    start = prior.centre
    if not _is_large(view):
        kept = list(features())
        return minimise(
            partial(loss, lambda: kept, view.y, view.weight), prior, start, n_bounded
        )
    if len(view) > 200 * len(start):
        # Warm-start on a subsample, which is enough for the many early steps.
        start = _fit(view.every(7), make, loss, prior, n_bounded).x
    return minimise(
        partial(loss, features, view.y, view.weight), prior, start, n_bounded
    )


def _fit_linear_pool(view: BlockView) -> Solution:
    """The weights, summing to 1, of the mixture with the greatest likelihood."""

    def of_truth(block: Array, y: Array) -> Array:
        is_true = (y == np.arange(len(block))[:, None]).astype(block.dtype)
        true = np.einsum("cmr,cr->mr", block, is_true)
        return np.add(true, 2 * POOL_FLOOR, out=true)

    size = len(view.members)
    part = np.sqrt(MIXTURE_PRECISION) * size * differences(size)
    prior = Prior(np.full(size, 1 / size), [part])
    return _fit(view, of_truth, mixture_loss, prior, size)
