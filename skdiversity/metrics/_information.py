"""Mutual information: the joint measures, the matrices and the indices."""

from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.utils import check_random_state

from .._utils.validation import Array, check_choice, check_flag, warn
from ._chance import information_by_chance
from ._counts import Binned, Formula
from ._heldout import CellTable, best_log_ratios, heldout_log_ratios, log_independent
from ._overlap import require_whole_rows
from ._tables import pair_information, pair_specific_information
from ._warnings import SaturationWarning, warn_undefined

NORMALIZATIONS = (None, "size", "entropy")
METHODS = ("auto", "plugin", "heldout")
# The plug-in's bias is negligible below this many nats, or this fraction of its value.
_NEGLIGIBLE_NATS, _NEGLIGIBLE_SHARE = 0.005, 0.01


def information(
    data: Binned,
    *,
    method: str = "auto",
    normalize: str | None = None,
    random_state: Any = None,
) -> float:
    """I_E on binned errors, and I_O on binned outputs."""
    return _joint(data, False, method, normalize, random_state)


def specific_information(
    data: Binned,
    *,
    method: str = "auto",
    normalize: str | None = None,
    random_state: Any = None,
) -> float:
    """I_SE on binned errors."""
    return _joint(data, True, method, normalize, random_state)


def _joint(
    data: Binned, specific: bool, method: str, normalize: str | None, random_state: Any
) -> float:
    check_choice("method", method, METHODS)
    check_choice("normalize", normalize, NORMALIZATIONS)
    require_whole_rows(data.asked, "A joint measure (I_E, I_SE or I_O)")
    if method == "plugin" and is_saturated(data):
        warn(
            f"{_singleton_fraction(data):.0%} of the samples have a pattern of errors "
            "or outputs that no other sample has, so the plug-in estimate reflects "
            'the number of samples more than the dependence. Use method="auto".',
            SaturationWarning,
        )
    if method == "plugin" or (method == "auto" and _plugin_bias_is_negligible(data)):
        return _normalize_joint(_plugin(data, specific), data, normalize)
    terms = information_terms(data, specific, method, random_state)
    value = float(np.average(terms, weights=data.weight))
    if method == "heldout":
        return _normalize_joint(value, data, normalize)
    value = _normalize_joint(value if specific else max(value, 0.0), data, normalize)
    return min(value, 1.0) if normalize else value


def information_terms(
    data: Binned, specific: bool, method: str, random_state: Any
) -> Array:
    """Each sample's term of I_E or I_SE; their mean is the estimate.

    `method` is "auto" or "heldout". With no `random_state` the folds are always the
    same. I_E and I_SE share one fit.
    """
    key = method, 0 if random_state is None else random_state
    if key not in data.cache:
        if method == "auto" and _plugin_bias_is_negligible(data):
            data.cache[key] = _plugin_terms(data)
        else:
            estimate = best_log_ratios if method == "auto" else heldout_log_ratios
            data.cache[key] = estimate(data, check_random_state(key[1]))
    return data.cache[key] * (data.n_wrong >= 2) if specific else data.cache[key]


def _singleton_fraction(data: Binned) -> float:
    return np.count_nonzero(np.bincount(data.cells) == 1) / len(data.cells)


def is_saturated(data: Binned) -> bool:
    """Whether so many cells hold a single sample that the plug-in is unreliable."""
    return _singleton_fraction(data) > 0.1


def _plugin(data: Binned, specific: bool) -> float:
    """The sum over cells, split as sum p log p - sum p log(product of marginals)."""
    weight, counted = data.weight, data.marginals
    if specific:
        weight = (data.n_wrong >= 2) * (1.0 if weight is None else weight)
        counted = data.count_bins(weight) / data.total
    joint_entropy = entr(np.bincount(data.cells, weight) / data.total).sum()
    seen = counted > 0
    value = float(-counted[seen] @ np.log(data.marginals[seen]) - joint_entropy)
    return value if specific else max(value, 0.0)


def _row_of_each_cell(data: Binned) -> Array:
    rows = np.empty(data.cells.max() + 1, np.intp)
    rows[data.cells] = np.arange(len(data.cells))
    return rows


def _plugin_terms(data: Binned) -> Array:
    """Each sample's log p(cell) / prod p(bin), from the observed frequencies."""
    share = np.bincount(data.cells, data.weight) / data.total
    return (np.log(share) - log_independent(data, _row_of_each_cell(data)))[data.cells]


def _plugin_bias_is_negligible(data: Binned) -> bool:
    """Whether the plug-in's upward bias is negligible.

    Well-filled cells add a bias of ``degrees of freedom / (2 * n_samples)`` nats. For a
    sample that is alone in its cell, or shares it only with possible duplicates, the
    whole term may be bias.
    """
    if "negligible bias" not in data.cache:
        n_cells = int(data.cells.max()) + 1
        freedom = n_cells - 1 - np.count_nonzero(data.marginals) + len(data.names)
        bias = max(int(freedom), 0) / (2 * data.effective_samples)
        limit = max(_NEGLIGIBLE_NATS, _NEGLIGIBLE_SHARE * _plugin(data, False))
        if bias <= limit:
            doubt = 1 - CellTable(data, _row_of_each_cell(data)).trust()
            doubtful = _plugin_terms(data).clip(0) * doubt[data.cells]
            bias += np.average(doubtful, weights=data.weight)
        data.cache["negligible bias"] = bool(bias <= limit)
    return data.cache["negligible bias"]


def _entropies(marginals: Array) -> Array:
    entropies = entr(marginals).sum(axis=0)
    return np.where(np.count_nonzero(marginals, axis=0) > 1, entropies, 0)


def _normalize_joint(value: float, data: Binned, normalize: str | None) -> float:
    if normalize is None:
        return value
    if normalize == "size":
        scale = (len(data.names) - 1) * np.log(data.n_bins)
    else:
        scale = np.sort(_entropies(data.marginals))[:-1].sum()
    return float(value / scale) if scale > 0 else np.nan


def _entropy_scale(table: Array) -> Array:
    return np.sqrt(_entropies(table.sum(0)) * _entropies(table.sum(1)))


def _matrix(
    data: Binned, formula: Formula, normalize: str | None, chance: Any = 0
) -> Array:
    """Apply a `formula` to each pair's table, subtract `chance`, and normalise."""
    check_choice("normalize", normalize, NORMALIZATIONS)
    values = data.pairwise(formula) - chance
    if normalize != "entropy":
        return values if normalize is None else values / np.log(data.n_bins)
    # As in the adjusted mutual information, clones still score 1.
    scale = data.pairwise(_entropy_scale) - chance
    return np.where(scale > 0, values / scale, np.nan)


def information_matrix(data: Binned, *, normalize: str | None = None) -> Array:
    """R on binned errors, and M on binned outputs."""
    return _matrix(data, pair_information, normalize)


def specific_information_matrix(data: Binned, *, normalize: str | None = None) -> Array:
    """The matrix S: I_SE for each pair of members."""
    return _matrix(data, pair_specific_information, normalize)


def index(
    name: str,
    data: Binned,
    *,
    method: str = "auto",
    diagonal: bool = False,
    normalize: str | None = None,
) -> float:
    """phi_R, phi_S or phi_M, as `name` says: the sum of the matrix R, S or M.

    Unless `method` is "plugin", each pair's mean under independence is subtracted.
    """
    check_choice("method", method, METHODS)
    check_flag("diagonal", diagonal)
    specific = name == "phi_S"
    chance = 0 if method == "plugin" else information_by_chance(data, specific)
    formula = pair_specific_information if specific else pair_information
    values = _matrix(data, formula, normalize, chance)
    if data.overlap is not None:
        values[data.overlap.is_too_small] = np.nan
    pairs = ~np.eye(len(values), dtype=bool)
    entries = values if diagonal else values[pairs]
    no_pairs = data.overlap is not None and np.isnan(values[pairs]).all()
    if no_pairs or np.isnan(entries).all():
        return np.nan
    warn_undefined(values, data.names, name)
    return float(np.nansum(entries) if normalize is None else np.nanmean(entries))
