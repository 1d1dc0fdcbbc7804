"""Mutual information: the joint measures, the matrices and the indices."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr

from .._utils.validation import Array, check_choice, check_flag
from ._counts import Binned, cell_ids
from ._heldout import heldout_log_ratios
from ._overlap import require_whole_rows
from ._tables import pair_information, pair_specific_information
from ._warnings import SaturationWarning, warn_undefined

NORMALIZATIONS = (None, "size", "entropy")
METHODS = ("plugin", "heldout")


def error_information(
    data: Binned,
    *,
    method: str = "plugin",
    normalize: str | None = None,
    random_state: Any = None,
) -> float:
    """I_E."""
    return _joint(data, False, method, normalize, random_state)


def specific_error_information(
    data: Binned,
    *,
    method: str = "plugin",
    normalize: str | None = None,
    random_state: Any = None,
) -> float:
    """I_SE."""
    return _joint(data, True, method, normalize, random_state)


def output_information(data: Binned, *, normalize: str | None = None) -> float:
    """I_O."""
    check_choice("normalize", normalize, NORMALIZATIONS)
    require_whole_rows(data.asked, "The joint measure I_O")
    cure = "Use 'phi_M', or fewer bins; for errors, I_E has method=\"heldout\"."
    return _normalize_joint(_plugin(data, False, cure), data, normalize)


def _joint(
    data: Binned, specific: bool, method: str, normalize: str | None, random_state: Any
) -> float:
    check_choice("method", method, METHODS)
    check_choice("normalize", normalize, NORMALIZATIONS)
    require_whole_rows(data.asked, f"The joint measure {'I_SE' if specific else 'I_E'}")
    if method == "plugin":
        value = _plugin(data, specific, 'Use method="heldout".')
    else:
        terms = heldout_terms(data, specific, random_state)
        value = float(np.average(terms, weights=data.weight))
    return _normalize_joint(value, data, normalize)


def heldout_terms(data: Binned, specific: bool, random_state: Any) -> Array:
    """Each sample's term of the held-out I_E or I_SE. Both share one fit."""
    require_whole_rows(data.asked, "The held-out estimate")
    key = ("heldout", random_state)
    if key not in data.cache:
        data.cache[key] = heldout_log_ratios(data, random_state)
    return data.cache[key] * (data.n_wrong >= 2) if specific else data.cache[key]


def _plugin(data: Binned, specific: bool, cure: str) -> float:
    """The sum over cells, split as sum p log p - sum p log(product of marginals)."""
    if "cells" not in data.cache:
        data.cache["cells"] = cell_ids(data.codes, data.n_bins)
    cells = data.cache["cells"]
    alone = np.count_nonzero(np.bincount(cells) == 1) / len(cells)
    if alone > 0.1:
        warnings.warn(
            f"{alone:.0%} of the samples sit alone in their cell, so the plug-in "
            "estimate reflects the number of samples more than the dependence. " + cure,
            SaturationWarning,
            stacklevel=2,
        )
    weight, counted = data.weight, data.marginals
    if specific:
        weight = (data.n_wrong >= 2) * (1.0 if weight is None else weight)
        counted = data.count_bins(weight) / data.total
    joint_entropy = entr(np.bincount(cells, weight) / data.total).sum()
    seen = counted > 0
    value = float(-counted[seen] @ np.log(data.marginals[seen]) - joint_entropy)
    return value if specific else max(value, 0.0)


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


def _matrix_of(formula: Callable[[Array], Array]) -> Callable[..., Array]:
    def matrix(data: Binned, *, normalize: str | None = None) -> Array:
        check_choice("normalize", normalize, NORMALIZATIONS)

        def normalized(table: Array) -> Array:
            if normalize == "size":
                return formula(table) / np.log(len(table))
            scale = np.sqrt(_entropies(table.sum(0)) * _entropies(table.sum(1)))
            return np.where(scale > 0, formula(table) / scale, np.nan)

        return data.pairwise(formula if normalize is None else normalized)

    return matrix


#: R on binned errors, and M on binned outputs.
information_matrix = _matrix_of(pair_information)
#: S.
specific_information_matrix = _matrix_of(pair_specific_information)


def index_of(matrix: Callable[..., Array], name: str) -> Callable[..., float]:
    """The phi index that sums a matrix."""

    def index(
        data: Binned, *, diagonal: bool = True, normalize: str | None = None
    ) -> float:
        check_flag("diagonal", diagonal)
        values = matrix(data, normalize=normalize)
        if data.overlap is not None:
            values[data.overlap.is_too_small] = np.nan
        pairs = ~np.eye(len(values), dtype=bool)
        entries = values if diagonal else values[pairs]
        no_pairs = data.overlap is not None and np.isnan(values[pairs]).all()
        if no_pairs or np.isnan(entries).all():
            return np.nan
        warn_undefined(values, data.names, name)
        return float(np.nansum(entries) if normalize is None else np.nanmean(entries))

    return index
