"""Cross-validate a model of the joint errors against the independent model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._utils.arrays import encode_by_appearance
from ..._utils.splitting import take_rows
from ..._utils.validation import Array, check_limit, warn
from .._counts import Binned
from .._warnings import FewErrorsWarning, UndefinedError
from ._chain import chain_log_likelihoods
from ._nodes import Nodes
from ._table import CellTable

N_FOLDS = 5
MIN_ERRORS = 5
MAX_NODES = 4_000
# The models are fitted on at most this many rows x nodes, but on at least this many
# rows. If most rows are equal, as with rare errors, up to 20 times as many are used.
_MAX_CELLS, _MIN_ROWS, _MAX_ROW_FACTOR = 300_000, 1_000, 20
# ``method="heldout"`` uses this many times as many rows. More would gain very little.
_HELDOUT_SCALE = 5

#: Computes each row's log ratio from a subsample, its cell table and its folds.
Model = Callable[[Binned, CellTable, Array], Array]


def has_enough_errors(data: Binned) -> bool:
    """Whether the mean member has an error per fold, and two members have errors."""
    errors = np.count_nonzero(data.codes, axis=0)
    return bool(errors.mean() >= MIN_ERRORS and np.count_nonzero(errors) >= 2)


def check_estimable(data: Binned) -> None:
    """Raise if the table is too large, or has too few groups for the folds."""
    n_samples, n_members = data.codes.shape
    check_limit(
        "Members x (bins - 1) in the held-out estimate",
        n_members * (data.n_bins - 1),
        MAX_NODES,
        "Use fewer bins, a random subset of the members, or an index such as 'phi_R'.",
    )
    n_units = n_samples if data.groups is None else data.groups.max() + 1
    if n_units < min(N_FOLDS, n_samples):
        raise UndefinedError(
            f"the held-out estimate needs {N_FOLDS} groups and has {n_units}"
        )


def effective_weights(data: Binned) -> Array:
    """Weights that sum to the effective number of samples, as the priors need."""
    weight = (
        np.ones(len(data.codes)) if data.weight is None else data.weight / data.total
    )
    return weight * weight.sum() / (weight @ weight) / data.design_effect


def heldout_log_ratios(data: Binned, rng: np.random.RandomState) -> Array:
    """Each sample's term of ``method="heldout"``, which is the chain model alone."""
    check_estimable(data)
    if not has_enough_errors(data):
        warn(
            f'There are too few errors for method="heldout": {data.n_wrong.sum()} '
            f"among {len(data.names)} members, and it needs {MIN_ERRORS} per member. "
            'Use method="auto", or more samples that the members were not trained on.',
            FewErrorsWarning,
        )
    return fit_on_subsample(
        chain_log_ratios, replace(data, source=None), rng, _HELDOUT_SCALE
    )


def fit_on_subsample(
    model: Model, data: Binned, rng: np.random.RandomState, scale: int = 1
) -> Array:
    """Every row's log ratio, from a `model` fitted on a subsample of bounded size."""
    n_samples, n_members = data.codes.shape
    if data.cells.max() == 0:
        return np.zeros(n_samples)
    varied = 1 - np.bincount(data.cells).max() / n_samples
    most = max(_MIN_ROWS, _MAX_CELLS // (n_members * (data.n_bins - 1)))
    most = int(scale * most / max(varied, 1 / _MAX_ROW_FACTOR))
    rows = np.arange(n_samples)
    if n_samples > most:
        rows = np.sort(rng.permutation(n_samples)[:most])
    groups = None if data.units is None else encode_by_appearance(data.units[rows])
    weight = take_rows(data.weight, rows)
    sample = Binned(data.codes[rows], data.n_bins, weight, data.names, groups=groups)

    units = np.arange(len(rows)) if groups is None else groups
    table, fold = (
        CellTable(data, rows),
        rng.permutation(units.max() + 1)[units] % N_FOLDS,
    )
    terms = model(sample, table, table.keep_copies_together(fold, sample))
    return terms if len(rows) == n_samples else _extend_to_all_rows(terms, rows, data)


def chain_log_ratios(data: Binned, table: CellTable, fold: Array) -> Array:
    """For each sample, log p(cell) / prod p(bin), both fitted on the other folds."""
    nodes = Nodes.of(data)
    if len(set(nodes.member)) < 2 or len(fold) < N_FOLDS or np.ptp(fold) == 0:
        return np.zeros(len(fold))
    # Equal rows of one fold become one weighted row.
    keys, weight = fold * len(fold) + data.cells, effective_weights(data)
    _, first, row_of = np.unique(keys, return_index=True, return_inverse=True)
    joint, independent = chain_log_likelihoods(
        nodes, data.codes[first], np.bincount(row_of, weight), fold[first]
    )
    return table.mix_in(joint[row_of], fold, data.cells, weight) - independent[row_of]


def _extend_to_all_rows(terms: Array, rows: Array, data: Binned) -> Array:
    """Extend the `terms` of a random subsample of `rows` to all samples.

    A term depends mostly on the number of errors, which is known for every sample. Each
    sample gets the mean term of the drawn rows with the same number
    (post-stratification). The residuals of the drawn rows are scaled up, so that the
    spread of the result still gives the standard error.
    """
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    seen, level = np.unique(data.n_wrong[rows], return_inverse=True)
    means = np.bincount(level, weight * terms) / np.bincount(level, weight)
    spread = np.interp(data.n_wrong, seen, means)
    spread[rows] += (terms - means[level]) * (data.total / weight.sum())
    return spread
