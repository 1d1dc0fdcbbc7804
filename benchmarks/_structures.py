"""More structures of errors, each with the exact log-probability of a row.

Each function returns errors of shape (n_samples, n_members) and their true I_E. Where
that has no closed form it is the mean exact log ratio over 20,000 further rows.
"""

import numpy as np
from scipy.special import entr, expit, logsumexp
from scipy.stats import beta, norm


def _entropy(p):
    return entr(p) + entr(1 - p)


def _mixture(rng, n_samples, share, rates):
    """Members that are independent given a hidden kind of sample."""

    def draw(size):
        kind = rng.choice(len(share), size, p=share)
        return rng.random((size, rates.shape[1])) < rates[kind]

    wrong = draw(20_000)
    given_kind = wrong @ np.log(rates).T + ~wrong @ np.log1p(-rates).T
    joint = logsumexp(given_kind + np.log(share), axis=1)
    rate = share @ rates
    alone = wrong @ np.log(rate) + ~wrong @ np.log1p(-rate)
    return draw(n_samples), float(np.mean(joint - alone))


_GRID = (np.arange(200) + 0.5) / 200


def beta_difficulty(rng, n_samples, n_members):
    """Each sample has its own error rate."""
    rates = np.tile(beta.ppf(_GRID, 0.7, 2.8)[:, None], n_members)
    return _mixture(rng, n_samples, np.full(200, 1 / 200), rates)


def unequal_members(rng, n_samples, n_members):
    """One Gaussian factor, to which members of unequal skill are unequally tied."""
    loading = rng.uniform(0.2, 0.9, n_members)
    threshold = norm.ppf(rng.uniform(0.03, 0.4, n_members))
    z = (threshold + norm.ppf(_GRID)[:, None] * loading) / np.sqrt(1 - loading**2)
    rates = np.clip(norm.cdf(z), 1e-12, 1 - 1e-12)
    return _mixture(rng, n_samples, np.full(200, 1 / 200), rates)


def specialists(rng, n_samples, n_members):
    """Each member is weak on a quarter of eight kinds of sample."""
    rates = np.where(rng.random((8, n_members)) < 0.25, 0.6, 0.06)
    return _mixture(rng, n_samples, np.full(8, 1 / 8), rates)


def three_factors(rng, n_samples, n_members):
    """Each member has its own mix of three weaknesses."""
    factors = rng.normal(size=(1000, 3))
    rates = expit(factors @ rng.normal(0.4, 0.7, (3, n_members)) - 1.8)
    return _mixture(rng, n_samples, np.full(1000, 1e-3), rates)


def rare_errors(rng, n_samples, n_members):
    """Accurate members that share a few hopeless samples."""
    rates = np.tile([[0.01], [0.7]], n_members)
    return _mixture(rng, n_samples, np.array([0.96, 0.04]), rates)


def rare_hard_rows(rng, n_samples, n_members):
    """One sample in a hundred is hard for all."""
    rates = np.tile([[0.025], [0.9]], n_members)
    return _mixture(rng, n_samples, np.array([0.99, 0.01]), rates)


def clones(rng, n_samples, n_members):
    """Five exact copies of each of several members that share hard samples."""
    rates = np.tile([[0.1], [0.6]], n_members // 5)
    wrong, truth = _mixture(rng, n_samples, np.array([0.8, 0.2]), rates)
    return np.tile(wrong, 5), truth + 4 * wrong.shape[1] * _entropy(0.2)


def take_turns(rng, n_samples, n_members):
    """Negative dependence: exactly one member in each five errs."""
    turn = rng.integers(5, size=(n_samples, n_members // 5, 1))
    wrong = (turn == np.arange(5)).reshape(n_samples, -1)
    return wrong, n_members // 5 * (5 * _entropy(0.2) - np.log(5))


def xor_triples(rng, n_samples, n_members):
    """Each third member errs where exactly one of two others does."""
    wrong = rng.random((n_samples, n_members)) < 0.5
    size = n_members // 3
    wrong[:, :size] = wrong[:, size : 2 * size] ^ wrong[:, 2 * size : 3 * size]
    return wrong[:, rng.permutation(n_members)], size * np.log(2)


OTHER_STRUCTURES = [
    beta_difficulty,
    unequal_members,
    specialists,
    three_factors,
    rare_errors,
    rare_hard_rows,
    clones,
    take_turns,
    xor_triples,
]
