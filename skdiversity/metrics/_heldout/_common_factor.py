"""Models in which members are independent, given one latent variable per sample.

The variable lies on a fixed grid, and every grid point keeps some probability. No
sample can therefore get a tiny likelihood, and these models work from about 30 samples,
where the chain model does not. They capture only dependence that all members share.

Each function returns every sample's log p(cell) / prod p(bin).
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln

from ..._utils.arrays import count_votes
from ..._utils.validation import Array
from .._counts import Binned
from ._estimate import effective_weights
from ._nodes import Nodes, logit

_N_ROUNDS, _EM_STEPS = 8, 8


class _GridMixture:
    """The probabilities of the grid's points, fitted by EM to the distinct rows."""

    def __init__(self, data: Binned, n_points: int) -> None:
        weight, self.cell = effective_weights(data), data.cells
        self.unit = np.arange(len(weight)) if data.groups is None else data.groups
        #: The weight that each unit has in each cell.
        self.by_unit = sparse.csr_array((weight, (self.unit, self.cell)))
        self.weight = np.bincount(self.cell, weight)
        self.codes = data.codes[np.unique(self.cell, return_index=True)[1]]
        self.share = np.full(n_points, 1 / n_points)

    def update(self, log_likelihood: Array, n_steps: int) -> Array:
        """Take EM steps, and return each cell's posterior over the grid.

        `log_likelihood` has a row for each cell and a column for each point.
        """
        self.top = log_likelihood.max(axis=1)
        self.likelihood = np.exp(
            np.maximum(log_likelihood - self.top[:, None], -200), dtype=float
        )
        weight = self.weight / self.weight.sum()
        for _ in range(n_steps):
            self.share *= weight / (self.likelihood @ self.share) @ self.likelihood
            self.share += 1e-100
        posterior = self.likelihood * self.share
        self.posterior = posterior / posterior.sum(axis=1, keepdims=True)
        return self.posterior

    def log_probabilities(self) -> Array:
        """Each sample's log p(cell), without bias to first order.

        A fit to all samples overestimates it by as much as a fit without the sample's
        own unit underestimates it, so this is the mean of the two. The second fit has
        one pseudo-sample, spread over the grid.
        """
        own = self.by_unit @ self.posterior
        others = np.maximum(own.sum(axis=0) - own, 0) + 1 / len(self.share)
        others /= others.sum(axis=1, keepdims=True)
        left_out = np.einsum("sg,sg->s", others[self.unit], self.likelihood[self.cell])
        fitted = (self.likelihood @ self.share)[self.cell]
        return self.top[self.cell] + (np.log(fitted) + np.log(left_out)) / 2


def _difficulties(n_members: int) -> Array:
    """A grid of error log-odds, spaced by about one standard error of a row's rate."""
    size = max(12, int(4 * np.sqrt(n_members)))
    inner = logit(np.sin((np.arange(size) + 0.5) / size * np.pi / 2) ** 2)
    return np.r_[inner[0] - [6, 2], inner, inner[-1] + [2, 6]]


def _shrunk_step(
    values: Array, gradient: Array, curvature: Array
) -> tuple[Array, float]:
    """A Newton step under a normal prior, and the degrees of freedom that it leaves.

    The prior has mean 0. Its variance is that of the values in excess of their noise
    (empirical Bayes).
    """
    curvature = curvature + 1e-6
    excess = np.sum((curvature * values + gradient) ** 2 - curvature)
    ridge = 1 / max(float(excess / (curvature @ curvature)), 1e-6)
    step = (gradient - ridge * values) / (curvature + ridge)
    return step.clip(-1, 1), float(np.sum(curvature / (curvature + ridge)))


def difficulty_log_ratios(data: Binned) -> tuple[Array, float]:
    """The log ratios under a latent difficulty d per sample, and their bias.

    Node k says yes with the log-odds ``d + offset_k + slope_k * (d - centre)``, so
    members may differ in their skill and in how closely they follow the difficulty.

    The bias is that of the members' entropies. If a test set happens to be hard or
    easy, all error rates shift together, which makes the entropies too low (Miller and
    Madow). Add it to any estimate that takes these rates from all samples.
    """
    n_members, n_floors = len(data.names), data.n_bins - 1
    grid = _difficulties(n_members)
    mixture = _GridMixture(data, len(grid))
    member, floor = np.divmod(np.arange(n_members * n_floors), n_floors)
    replies = Nodes(member, floor).ask(mixture.codes)
    yes, asked = replies.yes, replies.asked

    offset, slope = np.zeros((2, len(member)))
    centred, freedom = np.zeros(len(grid)), 0.0
    for turn in range(_N_ROUNDS + 1):
        log_odds = grid + offset[:, None] + slope[:, None] * centred
        # The products are twice as fast in float32.
        if_yes, if_asked = np.array([log_odds, -np.logaddexp(0, log_odds)], "float32")
        posterior = mixture.update(yes.T @ if_yes + asked.T @ if_asked, _EM_STEPS)
        mass = (posterior * mixture.weight[:, None]).astype(np.float32)
        p, n_asked = expit(log_odds), asked @ mass
        if turn == _N_ROUNDS:
            break
        residual, curvature = yes @ mass - p * n_asked, p * (1 - p) * n_asked
        step, _ = _shrunk_step(offset, residual.sum(axis=1), curvature.sum(axis=1))
        offset += step
        if turn == 0:
            centred = grid - np.average(grid, weights=curvature.sum(axis=0))
            continue
        residual -= curvature * step[:, None]
        step, freedom = _shrunk_step(slope, residual @ centred, curvature @ centred**2)
        slope += step

    # The model's marginals use the same offsets, so overfitting of the offsets cancels
    # out in the ratio. Overfitting of the slopes does not, and adds half a nat per
    # degree of freedom.
    total, node_weight = mixture.weight.sum(), n_asked.sum(axis=1) + 1e-12
    rate = np.clip((p * n_asked).sum(axis=1) / node_weight, 1e-12, 1 - 1e-12)
    independent = logit(rate) @ yes + np.log1p(-rate) @ asked
    ratios = mixture.log_probabilities() - independent[mixture.cell]

    deviations = mixture.by_unit @ ((mixture.posterior @ p.T - rate) * asked.T)
    variances = np.sum(deviations**2, axis=0) / (node_weight * rate * (1 - rate))
    return ratios - freedom / (2 * total), float(variances.sum() / (2 * total))


def agreement_log_ratios(data: Binned) -> Array:
    """The log ratios under a latent agreement per sample, for unordered labels.

    The members draw from a Polya urn: the lower its concentration, the more they repeat
    each other's labels.
    """
    n_members = len(data.names)
    concentrations = np.geomspace(1e-3, 100 * n_members, 24)
    mixture = _GridMixture(data, len(concentrations))
    votes = count_votes(mixture.codes, data.n_bins)
    base = mixture.weight @ votes / (mixture.weight.sum() * n_members)
    cell, label = np.nonzero(votes)
    count, share = votes[cell, label], base[label]
    log_ratios = [
        np.bincount(cell, gammaln(c * share + count) - gammaln(c * share))
        - np.bincount(cell, count * np.log(share))
        + (gammaln(c) - gammaln(c + n_members))
        for c in concentrations
    ]
    mixture.update(np.transpose(log_ratios), _N_ROUNDS * _EM_STEPS)
    return mixture.log_probabilities()
