"""The members' mean correlation, and what they are worth, with intervals."""

from dataclasses import replace

import numpy as np

from ...._losses.estimate import Estimate, Interval, Units, effective_count, interval
from ...._utils.validation import Array
from ....metrics._effective import mean_pair_correlation
from ....metrics._evaluation import matrix_of
from ....metrics._real import Real
from ....metrics._registry import MEASURES

#: With fewer errors for each member, too much depends on those that were not seen.
MIN_EVENTS = 10


def n_events(errors: Array, units: Units) -> float:
    """The effective number of units with an error, as a mean over the members."""
    masses = (units.sums(units.share * member) for member in errors.T)
    return float(np.mean(list(map(effective_count, masses))))


def _as_real(values: Array, asked: Array | None, units: Units) -> Real:
    weight = units.share if np.ptp(units.share) else None
    return Real(values, weight, [""] * values.shape[1], asked=asked)


def correlation_matrix(values: Array, asked: Array | None, units: Units) -> Array:
    """Each pair's, on the samples that both were asked."""
    return matrix_of(MEASURES["pearson"], _as_real(values, asked, units), {})


def _standardized(values: Array, asked: Array | None, share: Array) -> Array:
    """The members that vary, with 0 where they were not asked."""
    z = np.zeros(values.shape[::-1])
    for i, member in enumerate(values.T):
        own = share if asked is None else share * asked[:, i]
        if own.any() and np.ptp(member[own > 0]) > 1e-13 * np.abs(member).max():
            centred = (member - own @ member / own.sum()) * (own > 0)
            z[i] = centred / np.sqrt(own @ centred**2 / own.sum())
    return z.T


def mean_correlation(
    values: Array, asked: Array | None, units: Units, are_errors: bool
) -> Estimate | None:
    """Over the pairs that vary, which count by the samples that they share."""
    z = _standardized(values, asked, units.share)
    varies = z.any(axis=0)
    if varies.sum() < 2 or np.count_nonzero(values.any(axis=1)) < 5:
        return None
    z = z if varies.all() else z[:, varies]
    present = np.ones(z.shape, bool) if asked is None else asked[:, varies]
    total, count = z.sum(axis=1), present.sum(axis=1)
    products = total**2 - np.einsum("sm,sm->s", z, z)
    n_pairs = units.share @ (count * (count - 1))
    if not n_pairs:
        return None
    value = units.share @ products / n_pairs
    # Each member's mean correlation with the others weighs the noise of its variance.
    with_others = (units.share * total) @ z - np.einsum("s,sm,sm->m", units.share, z, z)
    with_others /= np.maximum((units.share * (count - 1)) @ present, 1e-300)
    influence = products - (count - 1) * np.einsum("sm,sm,m->s", z, z, with_others)
    if asked is not None:
        value = mean_pair_correlation(_as_real(values, asked, units))[0]
    found = replace(units.linear(value, influence / n_pairs), bounds=(-1, 1))
    if not np.isfinite(value):
        return None
    if not are_errors:
        # A sample far out draws the fit toward itself, and hides its own influence.
        leverage = units.sums(units.share * np.einsum("sm,sm->s", z, z))
        leverage /= units.share @ count
        found.deviations = found.deviations / np.maximum(1 - 2 * leverage, 0.2)
        return found
    # The sample not yet seen may fool every member, or just one of a set of clones.
    rare = np.maximum(z.max(axis=0), -z.min(axis=0))
    size, step = len(rare), 1 / units.count
    rare /= np.sqrt(1 + step * rare**2)  # that sample adds to the variance too
    all_fooled = (rare.sum() ** 2 - rare @ rare) / (size * (size - 1))
    down = step * abs(value) * (rare @ rare) / size**2
    found = found.within(-1, 1, unseen=(down, step * all_fooled * (1 - value)))
    rarer = values != (units.share @ values > 0.5)
    if n_events(rarer if asked is None else rarer & asked, units) < MIN_EVENTS:
        found.doubt = "few errors"
    return found


def effective_members(correlation: Interval | None, size: float) -> Interval | None:
    """Kish's number, which falls as the correlation rises."""
    if correlation is None:
        return None
    rho = np.array([correlation[key] for key in ("value", "high", "low")], dtype=float)
    design_effect = 1 + (size - 1) * rho
    worth = size / np.where(design_effect > 1e-9, design_effect, np.nan)
    return interval(*worth) if np.isfinite(worth[0]) else None
