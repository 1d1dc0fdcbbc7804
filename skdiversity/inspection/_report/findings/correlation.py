"""The members' mean correlation, and what they are worth, with intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...._losses.estimate import Estimate, Interval, Units, effective_count, interval
from ...._utils.validation import Array
from ....metrics._effective import mean_pair_correlation
from ....metrics._evaluation import matrix_of
from ....metrics._overlap import MIN_SHARED
from ....metrics._real import Real
from ....metrics._registry import MEASURES

#: With fewer errors for each member, too much depends on those that were not seen.
MIN_EVENTS = 10

_BLOCK_CELLS = 100_000


def n_events(errors: Array, units: Units) -> float:
    """The effective number of units with an error, as a mean over the members."""
    counts = []
    for rows in map(np.flatnonzero, errors.T):
        mass = units.share[rows]
        if units.unit is not None:
            mass = np.bincount(units.unit[rows], mass)
        counts.append(effective_count(mass))
    return float(np.mean(counts))


def _as_real(values: Array, asked: Array | None, units: Units) -> Real:
    weight = units.share if np.ptp(units.share) else None
    return Real(values, weight, [""] * values.shape[1], asked=asked)


def correlation_matrix(values: Array, asked: Array | None, units: Units) -> Array:
    """Each pair's correlation, on the samples that both were asked about."""
    return matrix_of(MEASURES["pearson"], _as_real(values, asked, units), {})


def _standardised(
    values: Array, asked: Array | None, share: Array, centre: bool
) -> tuple[Any, Any]:
    """The members that vary, and a 1 where each was asked; sparse if not all were."""
    if asked is None:
        width = max(1, _BLOCK_CELLS // len(values))
        starts = range(0, values.shape[1], width)
        z = np.concatenate(
            [_unit_variance(values.T[i : i + width], share, centre) for i in starts]
        ).T
        return z, np.broadcast_to(1.0, z.shape)
    columns, positions = [], []
    for member, is_asked in zip(values.T, asked.T):
        rows = np.flatnonzero(is_asked)
        for column in _unit_variance(member[None, rows], share[rows], centre):
            columns.append(column)
            positions.append(rows)
    shape = len(values), len(columns)
    if not columns:
        return np.zeros(shape), np.ones(shape)
    where = np.concatenate(positions), np.cumsum([0, *map(len, positions)])
    z = np.concatenate(columns)
    ones = np.ones(len(z))
    return sparse.csc_array((z, *where), shape), sparse.csc_array((ones, *where), shape)


def _unit_variance(members: Array, weight: Array, centre: bool) -> Array:
    """The rows of `members` that vary, scaled, and 0 where there is no weight."""
    if not weight.any():
        return np.zeros((0, len(weight)))
    weight = weight / weight.sum()
    counted = members if weight.all() else members[:, weight > 0]
    low, high = counted.min(axis=1).astype(float), counted.max(axis=1).astype(float)
    size = np.maximum(-low, high)
    members = members[(high - low if centre else size) > 1e-13 * size].astype(float)
    if centre:
        members -= (members @ weight)[:, None]
    members /= np.sqrt(members**2 @ weight)[:, None]
    return members if weight.all() else members * (weight > 0)


def _most_pairs_overlap(present: Any) -> bool:
    """Whether most shared samples are in pairs that share enough to correlate."""
    if present.nnz > 0.2 * np.prod(present.shape):
        return True
    shared = sparse.triu(present.T @ present, 1).data
    return bool(shared[shared >= MIN_SHARED].sum() >= shared.sum() / 2)


def mean_correlation(
    values: Array,
    asked: Array | None,
    units: Units,
    are_errors: bool,
    *,
    centre: bool = True,
) -> Estimate | None:
    """The mean over the pairs that vary, weighted by the samples they share.

    Unless the values are centred, a bias that two members share counts too. Where pairs
    share only a sample or two, their products are pooled.
    """
    z, present = _standardised(values, asked, units.share, centre)
    size, share = z.shape[1], units.share
    if size < 2 or np.count_nonzero(values.any(axis=1)) < 5:
        return None
    squares, ones = z * z, np.ones(size)
    total, total_squares = z @ ones, squares @ ones
    count = np.full(len(share), size) if asked is None else present @ ones
    products, n_pairs = total**2 - total_squares, share @ (count * (count - 1))
    if not n_pairs:
        return None
    value = share @ products / n_pairs
    # Each member's mean correlation with the others weighs the noise of its variance.
    n_others = size - 1 if asked is None else present.T @ (share * (count - 1))
    with_others = (z.T @ (share * total) - squares.T @ share) / np.maximum(
        n_others, 1e-300
    )
    influence = products - (count - 1) * (squares @ with_others)
    if asked is not None and centre and _most_pairs_overlap(present):
        value = mean_pair_correlation(_as_real(values, asked, units))[0]
    if not np.isfinite(value):
        return None
    estimate = replace(units.linear(value, influence / n_pairs), bounds=(-1, 1))
    if not are_errors:
        # A sample far out draws the fit toward itself, and hides its own influence.
        leverage = units.sums(share * total_squares) / (share @ count)
        return replace(
            estimate, deviations=estimate.deviations / np.maximum(1 - 2 * leverage, 0.2)
        )
    # The sample not yet seen may fool every member, or just one of a set of clones.
    rare, step = squares.max(axis=0), 1 / units.count
    rare = np.sqrt(rare if asked is None else rare.toarray().ravel())
    rare /= np.sqrt(1 + step * rare**2)  # that sample adds to the variance too
    all_fooled = (rare.sum() ** 2 - rare @ rare) / (size * (size - 1))
    down = step * abs(value) * (rare @ rare) / size**2
    estimate = estimate.within(-1, 1, unseen=(down, step * all_fooled * (1 - value)))
    is_common = np.array([share @ member > 0.5 for member in values.T])
    rarer = values != is_common if is_common.any() else values
    if asked is not None and is_common.any():
        rarer &= asked
    is_rare = n_events(rarer, units) < MIN_EVENTS
    return estimate.withheld("few errors") if is_rare else estimate


def effective_members(correlation: Interval | None, size: float) -> Interval | None:
    """Kish's number, which falls as the correlation rises."""
    if correlation is None:
        return None
    rho = np.array([correlation[key] for key in ("value", "high", "low")], dtype=float)
    design_effect = 1 + (size - 1) * rho
    worth = size / np.where(design_effect > 1e-9, design_effect, np.nan)
    return interval(*worth) if np.isfinite(worth[0]) else None
