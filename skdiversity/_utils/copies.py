"""Find duplicate rows, which must share a fold.

A duplicate in the training rows rewards a model that memorises. Equal rows do not count
as duplicates if X is coarse, as with a few categorical columns, because new samples
then repeat them too. Such a set of equal rows is called a category here.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series
from scipy import sparse
from scipy.stats import binom

from .arrays import encode_by_appearance, family, is_absent, row_blocks
from .frames import columns_of, series_to_array
from .splitting import take_rows
from .validation import Array

#: Equal rows that make up more than this share of all rows may be a category.
_LARGEST_SHARE = 1 / 20
#: They are a category if they also exceed this share of all repeated rows.
_LARGEST_SHARE_OF_REPEATS = 1 / 5
#: A row is coarse if its expected count, with independent columns, is at least this.
_COARSE = 0.01
#: If this share of the repeated coarse rows have conflicting y, all of them are
#: categories.
_ALL_CATEGORIES = 0.25
#: The same holds where chance alone explains this share of them.
_ALL_BY_CHANCE = 0.5


def find_copies(
    X: Any,
    y: Array,
    has_truth: Array | None = None,
    *,
    any_y: bool = False,
    is_regression: bool = False,
) -> Array | None:
    """An id per row that only its duplicates share; None if there are no duplicates.

    Rows with equal X are duplicates if they all have the same y, unless they are a cell
    of a coarse X or one dominant record, such as a blank one. A missing y does not
    count as a different y. With `any_y`, rows that differ in y are duplicates too,
    unless X is coarse. In a regression, so are equal rows with a y that would not recur
    by chance, whatever X is.
    """
    size, keys = len(y), _row_hashes(X, len(y))
    if keys is None:
        return None
    equal = encode_by_appearance(keys)
    known = np.arange(size) if has_truth is None else np.flatnonzero(has_truth)
    targets, sizes = np.asarray(y).reshape(size, -1), np.bincount(equal)
    one_row = np.zeros(len(sizes), np.intp)
    one_row[equal[known]] = known
    differs = (targets[known] != targets[one_row[equal[known]]]).any(axis=1)
    is_mixed = np.bincount(equal[known], differs, len(sizes)) > 0
    is_large = sizes > max(_LARGEST_SHARE * size, 1)
    is_category = is_large & (
        sizes > _LARGEST_SHARE_OF_REPEATS * sizes[sizes > 1].sum()
    )
    precise, pairs = known[:0], known[:0]
    varies = is_regression and is_mixed.any() and targets.shape[1] == 1
    if varies and family(targets[known]) == "numbers":
        precise, pairs = _with_a_precise_target(equal[known], targets[known, 0])
        precise = known[precise]
    if (sizes[~is_category] > 1).any():
        # A precise target differs within any cell, so that says nothing of the others.
        is_telling = is_mixed & ~np.isin(np.arange(len(sizes)), equal[precise])
        is_category[_coarse_categories(X, equal, is_telling, is_large)] = True
    is_category &= ~_are_oversampled(targets[one_row], sizes) | is_mixed
    is_category |= is_mixed & (not any_y)
    units = np.where(is_category[equal], ~np.arange(size), equal)
    # Where hardly any cell has two targets, the others may be a lookup table's.
    is_noisy = is_mixed.sum() > _LARGEST_SHARE * np.count_nonzero(sizes > 1)
    is_copy = is_mixed[equal[precise]] | is_noisy
    units[precise[is_copy]] = size + pairs[is_copy]
    units = encode_by_appearance(units)
    return units if units.max() + 1 < size else None


def _with_a_precise_target(equal: Array, y: Array) -> tuple[Array, Array]:
    """The rows whose y is too precise to recur by chance, and an id of their X and y.

    A target is precise if other rows' values mostly lie between two of the same X.
    Counts and ratings are not, and nor is a value that many cells have, such as 0.
    Nor is a cell's usual value beside some typos: copying would repeat any of its
    values alike, so that cells would often have two that recur.
    """
    rank = np.unique(y.astype(float), return_inverse=True)[1]
    pairs, ids, sizes = np.unique(
        equal * len(rank) + rank, return_inverse=True, return_counts=True
    )
    cell, value = np.divmod(pairs, len(rank))
    gaps = np.diff(value)[np.diff(cell) == 0]
    is_rare = np.bincount(value)[value] - 1 < _LARGEST_SHARE * (cell.max() + 1)
    is_rare &= sizes <= _LARGEST_SHARE * len(rank)
    recurs = is_rare & (sizes > 1)
    rate = recurs.sum() / max(is_rare.sum(), 1)
    expected = binom.sf(1, np.bincount(cell, is_rare), rate).sum()
    are_alike = np.sum(np.bincount(cell, recurs) > 1) > expected / 2
    is_precise = are_alike and np.sum(gaps > 1) > len(gaps) / 2
    rows = np.flatnonzero(is_rare[ids] & is_precise)
    return rows, ids[rows]


def _are_oversampled(targets: Array, sizes: Array) -> Array:
    """The sets of a class whose few rows mostly recur, where most other rows do not."""
    if targets.shape[1] > 1 or targets.dtype.kind == "f" or np.median(sizes) > 1:
        return np.zeros(len(sizes), bool)
    classes = _numbered(targets[:, 0])
    n_sets, n_recurring = np.bincount(classes), np.bincount(classes, sizes > 1)
    return ((n_recurring > 1) & (n_recurring > n_sets / 2))[classes]


def _coarse_categories(X: Any, equal: Array, is_mixed: Array, is_large: Array) -> Array:
    """The sets of equal rows that are cells of a coarse X, even with only one y.

    Among the cells of a few categorical columns, many have one class by chance. Holding
    out only those as whole groups would penalise the models that fit them best. The
    more coarse sets have mixed y, or are no larger than chance would make them, the
    more of the others count as categories too, starting with the most common.
    """
    _, first, sizes = np.unique(equal, return_index=True, return_counts=True)
    log_expected = np.full(len(first), np.log(len(first)))
    log_by_chance = np.full(len(first), np.log(len(equal)))
    for rows, hashes in _hashed_cells(take_rows(X, first), len(first)):
        is_least, column = hashes == 0, np.arange(hashes.shape[-1], dtype=np.uint64)
        keys = np.where(is_least, column, hashes)
        _, value, counts = np.unique(keys, return_inverse=True, return_counts=True)
        value = value.reshape(hashes.shape)
        is_binary = (is_least | (hashes == hashes.max(axis=0, initial=0))).all(axis=0)
        # A one-hot column's 1 implies the 0s beside it, however they are scaled.
        counted = ~(is_binary & is_least)
        rows, value = rows[counted], value[counted]
        log_shares = np.log(counts[value] / len(first))
        log_expected += np.bincount(rows, log_shares, len(first))
        if log_expected.max() < np.log(_COARSE):
            return np.array([], np.intp)
        # A value that only one set has would explain a set of any size.
        n_rows = np.bincount(value, sizes[rows], len(counts)) * (counts > 1) + 1e-9
        log_by_chance += np.bincount(
            rows, np.log(n_rows[value] / len(equal)), len(first)
        )
    is_coarse = (log_expected >= np.log(_COARSE)) & (sizes > 1)
    is_expected = is_coarse & (log_by_chance >= np.log(sizes / 2))
    is_mixed = is_mixed & is_coarse
    evidence = max(is_mixed.sum() / _ALL_CATEGORIES, is_expected.sum() / _ALL_BY_CHANCE)
    share = evidence / max(is_coarse.sum(), 1)
    others = np.flatnonzero(is_coarse & ~is_mixed)
    others = others[np.argsort(-log_by_chance[others])[: round(share * len(others))]]
    return np.r_[np.flatnonzero(is_mixed | (is_coarse & is_large)), others]


def _row_hashes(X: Any, size: int) -> Array | None:
    """64 bits for each row, the same for equal rows; None if all rows differ."""
    totals, n_blocks = np.zeros(size, np.uint64), 0
    for n_blocks, (rows, hashes) in enumerate(_hashed_cells(X, size), 1):
        if hashes.ndim == 2:
            totals += hashes.sum(axis=1, dtype=np.uint64)
        else:
            np.add.at(totals, rows, hashes)
        # Most tables show in their first columns that no two rows are equal.
        if n_blocks in (1, 4, 16) and np.diff(np.sort(totals)).all():
            return None
    return totals if n_blocks else None


def _hashed_cells(X: Any, size: int) -> Iterator[tuple[Array, Array]]:
    """For some columns at a time, the row and the hash of each cell that is stored."""
    if sparse.issparse(X):
        cells = X.tocoo()
        is_set = cells.data != 0
        yield cells.row[is_set], _hashed(cells.data[is_set], cells.col[is_set])
        return
    if isinstance(X, list | tuple) and isinstance(X[0], list | tuple):
        X = np.array(X, dtype=object)
    done = 0
    for part in list(columns_of(X)) or [X]:
        if isinstance(part, list | tuple):
            part = np.fromiter(part, object, len(part))
        values = series_to_array(part) if is_into_series(part) else np.asarray(part)
        if values.shape[:1] != (size,):
            return
        values = values.reshape(size, -1)
        for columns in row_blocks(values.shape[1], size):
            block = values[:, columns]
            rows = np.broadcast_to(np.arange(size)[:, None], block.shape)
            yield rows, _hashed(block, done + np.arange(block.shape[1]))
            done += block.shape[1]


def _hashed(values: Array, columns: Array) -> Array:
    """Each value's hash, which also depends on its column (Vigna's SplitMix64).

    In a block of numbers, each column's least value has the hash 0.
    """
    is_least = (
        values.ndim == 2 and values.dtype.kind in "biuf" and values == values.min(0)
    )
    if values.dtype.kind == "f":
        # Adding 0 makes -0.0 equal to 0.0.
        values = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0)
    elif values.dtype.kind in "biumM":
        values = values.astype(np.int64)
    else:
        values = _numbered(values)
    bits = values.view(np.uint64)
    bits += (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.where(is_least, np.uint64(0), bits ^ (bits >> np.uint64(31)))


def _numbered(values: Array) -> Array:
    """A number for each object, the same for equal ones."""
    numbers: dict[Any, int] = {}

    def number(item: Any) -> int:
        key = item if isinstance(item, str) else _hashable(item)
        return numbers.setdefault(key, len(numbers))

    flat = np.fromiter(map(number, values.ravel().tolist()), np.int64, values.size)
    return flat.reshape(values.shape)


def _hashable(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return tuple(map(_hashable, item))
    if isinstance(item, dict):
        return frozenset((key, _hashable(value)) for key, value in item.items())
    if isinstance(item, np.ndarray):
        return item.shape, item.tobytes()
    if not isinstance(item, Hashable):
        return id(item)
    return None if is_absent(item) else item
