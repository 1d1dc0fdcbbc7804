"""Cross-validate a model of the joint errors against the independent model."""

from dataclasses import replace

import numpy as np

from ..._utils.validation import Array, check_limit, warn
from .._counts import Binned
from .._warnings import FewErrorsWarning, UndefinedError
from ._chain import ChainModel
from ._nodes import Nodes

N_FOLDS = 5
MIN_ERRORS = 5
MAX_NODES = 4_000
# The models gain next to nothing from more distinct rows x nodes than this.
_MAX_TRAINING_CELLS = 2_500_000
_MIN_TRAINING_ROWS = 4_000
# What the chain model is worth beside the table of cells, in training sets.
_TABLE_PRIORS = np.array([1e-3, 1e-2, 0.1, 1, 10, 1e6])


def has_enough_errors(data: Binned) -> bool:
    """Whether members have, on average, an error for each fold, and two have any."""
    errors = np.count_nonzero(data.codes, axis=0)
    return bool(errors.mean() >= MIN_ERRORS and np.count_nonzero(errors) >= 2)


def check_estimable(data: Binned) -> None:
    """Refuse a table that is too large; one with too few groups is undefined."""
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
            f"as the held-out estimate needs {N_FOLDS} groups and has {n_units}"
        )


def effective_weights(data: Binned) -> Array:
    """Weights that sum to the effective number of samples, as the priors need."""
    weight = (
        np.ones(len(data.codes)) if data.weight is None else data.weight / data.total
    )
    return weight * weight.sum() / (weight @ weight) / data.design_effect


def draw_folds(data: Binned, rng: np.random.RandomState) -> Array:
    """A random fold for each sample. A group lies in one fold."""
    units = np.arange(len(data.codes)) if data.groups is None else data.groups
    return rng.permutation(units.max() + 1)[units] % N_FOLDS


def heldout_log_ratios(data: Binned, rng: np.random.RandomState) -> Array:
    """Each sample's term of ``method="heldout"``, which is the chain model alone."""
    check_estimable(data)
    if not has_enough_errors(data):
        warn(
            f"There are too few errors to estimate from: {data.n_wrong.sum()} among "
            f"{len(data.names)} members, where {MIN_ERRORS} for each are needed. Use "
            'method="auto", or more samples that the members were not trained on.',
            FewErrorsWarning,
        )
    data = replace(data, source=None)
    return chain_log_ratios(data, draw_folds(data, rng), rng)


def chain_log_ratios(data: Binned, fold: Array, rng: np.random.RandomState) -> Array:
    """For each sample, log p(cell) / prod p(bin), both fitted on the other folds."""
    nodes = Nodes.of(data)
    if len(set(nodes.member)) < 2 or len(fold) < N_FOLDS:
        return np.zeros(len(fold))

    # Equal rows of one fold become one weighted row.
    keys = data.cells * N_FOLDS + fold
    keys, first, row_of = np.unique(keys, return_index=True, return_inverse=True)
    cell, fold = np.divmod(keys, N_FOLDS)
    codes, weight = data.codes[first], np.bincount(row_of, effective_weights(data))

    most_rows = max(_MIN_TRAINING_ROWS, _MAX_TRAINING_CELLS // len(nodes.member))
    ratios = np.empty((len(_TABLE_PRIORS), len(codes)))
    for held_out in range(N_FOLDS):
        test, train = fold == held_out, np.flatnonzero(fold != held_out)
        seen = np.bincount(cell[train], weight[train], cell.max() + 1)
        some, mass = _thin(train, weight, most_rows, rng)
        model = ChainModel(nodes, codes[some], mass, fold[some])
        joint, independent = model.log_likelihoods(codes[test])
        # The table of cells, shrunk toward the chain, finds any interaction that
        # there are enough samples for.
        prior = _TABLE_PRIORS[:, None]
        with np.errstate(divide="ignore"):
            table = np.log(seen[cell[test]] / seen.sum())
        smoothed = np.logaddexp(table, joint + np.log(prior)) - np.log1p(prior)
        ratios[:, test] = smoothed - independent
    # Each family gives a lower bound, so the greatest is the best.
    return ratios[np.argmax(ratios @ weight)][row_of]


def _thin(
    rows: Array, weight: Array, most: int, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """A random sample of the weighted rows, with at most `most` distinct ones."""
    mass = weight[rows]
    if len(rows) <= most:
        return rows, mass
    copies = np.ceil(mass).astype(int)
    drawn = rng.binomial(copies, most / copies.sum())
    kept = drawn > 0
    return rows[kept], (drawn * mass / copies)[kept]
