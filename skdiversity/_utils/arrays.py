"""Users' labels and numbers as arrays, and arrays as integer codes."""

import reprlib
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .validation import Array, abbreviate


class NoSamplesError(ValueError):
    """Nothing is left of a table once its gaps are left out."""


def is_dict(table: Any) -> bool:
    """Whether a table is a dict of columns. One sparse format is a dict of cells."""
    return isinstance(table, Mapping) and not sparse.issparse(table)


def row_blocks(n_rows: int, width: int, cells: int = 2**18) -> Iterator[slice]:
    """Slices of rows whose temporaries stay in the processor's cache."""
    step = max(1, cells // max(1, width))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def n_rows(X: Any) -> int:
    """The number of samples in an array, a frame, a sparse matrix or a list."""
    if is_dict(X) and X:
        return n_rows(next(iter(X.values())))
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X) if hasattr(X, "__len__") else len(np.asarray(X))


def as_array(values: Any, name: str) -> Array:
    """Read labels or numbers by position; refuse gaps and mixed types."""
    array, masked, _ = read_with_gaps(values, name, "Drop or fill them.")
    if masked is not None:
        raise ValueError(f"{name} has masked values. Drop or fill them.")
    return array


def read_with_gaps(
    values: Any,
    name: str,
    refusal: str | None = None,
    *,
    may_be_empty: bool = False,
    columns: Sequence[Hashable] | None = None,
) -> tuple[Array, Array | None, Array | None]:
    """An array; where it was masked; and where it was masked, NaN, None or NA.

    The gaps are filled with the first value that is there, or with 0 if the array
    `may_be_empty` and is. Given the cure as a `refusal`, an unmasked gap is an error.
    The names of the `columns` serve the messages.
    """
    array = gather(values, name)
    masked = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    array = np.asarray(array)
    gaps = _find_gaps(array, masked, name, refusal)
    if gaps is not None:
        if gaps.all():
            if may_be_empty:
                return np.zeros(array.shape), masked, gaps
            raise NoSamplesError(
                f"Every value of {name} is missing. Pass some answers."
            )
        array = _fill(array, gaps)
    if array.dtype.kind == "O":
        array = _settle_objects(array, gaps, columns, name)
    return array, masked, gaps


def _fill(array: Array, gaps: Array) -> Array:
    """A copy with the first value that is there in every gap."""
    first = np.unravel_index(gaps.argmin(), gaps.shape)
    filled = np.empty_like(array)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        filled[...] = array
        filled[gaps] = array[first]
        return filled
    # Arithmetic on the bits is several times faster than a branch for each value.
    bits, out = (part.view(f"u{array.itemsize}") for part in (array, filled))
    for rows in row_blocks(len(array), array[:1].size, 2**15):
        block = np.bitwise_xor(bits[rows], bits[first], out=out[rows])
        block *= ~gaps[rows]
        block ^= bits[first]
    return filled


def gather(values: Any, name: str) -> Array:
    """Any container as an array, which is masked if the container was."""
    if is_dict(values) and values:
        columns = [gather(column, f"{name}[{k!r}]") for k, column in values.items()]
        if len({column.shape for column in columns}) > 1:
            shapes = (f"{k!r} has {c.shape}" for k, c in zip(values, columns))
            raise ValueError(
                f"The columns of {name} must all have one shape: {abbreviate(shapes)}."
            )
        if len({column.dtype.kind in "biuf" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return np.ma.stack(columns, axis=1)
    is_list = isinstance(values, list | tuple)
    try:
        if sparse.issparse(values):
            array = values.toarray()
        elif is_list and any(map(np.ma.isMaskedArray, values[:1])):
            array = np.ma.stack(values)
        else:
            array = values if np.ma.isMaskedArray(values) else np.asarray(values)
            if array.dtype.kind in "US" and is_list:
                # numpy spells a NaN or a number among strings as text.
                objects = np.asarray(values, dtype=object)
                array = array if (objects == array).all() else objects
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have one length.") from error
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a list or a frame; got {reprlib.repr(values)}."
        )
    if array.shape[1:] == (0,):  # scikit-learn's wording
        raise ValueError(
            f"{name} has 0 feature(s) (shape={array.shape}) while a minimum of 1 is "
            "required."
        )
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}. Pass samples.")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}; pass real numbers.")
    return array.astype(object) if array.dtype.kind == "T" else array


def _is_missing(block: Array) -> Array:
    if block.dtype.kind != "O":
        return np.isnan(block)
    # pandas' NA will not say whether it equals itself, and exists only with pandas.
    if pandas := sys.modules.get("pandas"):
        return pandas.isna(block)
    return (block != block) | np.equal(block, np.array(None))


def _find_gaps(
    array: Array, masked: Array | None, name: str, refusal: str | None
) -> Array | None:
    if array.dtype.kind not in "fMmO":
        return masked
    gaps = None if masked is None else masked.copy()
    for rows in row_blocks(len(array), array[:1].size):
        block, is_float = array[rows], array.dtype.kind == "f"
        odd = ~np.isfinite(block) if is_float else _is_missing(block)
        if masked is not None:
            odd = odd & ~masked[rows]
        if not odd.any():
            continue
        refused = odd if refusal else odd & (is_float and np.isinf(block))
        if refused.any():
            where = np.argwhere(refused)[0]
            value = block[tuple(where)]
            where[0] += rows.start
            problem = f"Missing values (NaN, None) cannot be compared. {refusal}"
            if is_float and np.isinf(value):
                problem = "Infinities cannot be compared. Drop or replace them."
            raise ValueError(
                f"{name}[{', '.join(map(str, where))}] is {value}. {problem}"
            )
        gaps = np.zeros(array.shape, dtype=bool) if gaps is None else gaps
        gaps[rows] |= odd
    return gaps


def _distinct_objects(array: Array) -> set[Any]:
    distinct: set[Any] = set()
    for rows in row_blocks(len(array), array[:1].size):
        distinct.update(array[rows].ravel("K").tolist())
    return distinct


def _settle_objects(array: Array, gaps: Array | None, columns: Any, name: str) -> Array:
    """Check an array of objects, and unbox it if it holds numbers."""
    try:
        distinct = _distinct_objects(array if gaps is None else array[~gaps])
    except TypeError as error:
        raise TypeError(
            f"Each value of the {name} argument must be a string or a number: {error}."
        ) from error
    families = {_family(value) for value in distinct}
    if len(families) > 1:
        raise ValueError(
            f"{name} mixes {' and '.join(sorted(families))}"
            f"{_odd_columns(array, gaps, columns)}. Give all its values one type."
        )
    if families != {"numbers"}:
        return array
    numbers = array.astype(np.array(list(distinct)).dtype)
    if np.inf in distinct or -np.inf in distinct:
        _find_gaps(numbers, None, name, None)
    return numbers


def _odd_columns(array: Array, gaps: Array | None, names: Any) -> str:
    """Name the columns whose type differs from that of most, for a message."""
    if array.ndim != 2:
        return ""
    columns: dict[str, list[str]] = {}
    for i, column in enumerate(names or column_names(None, array.shape[1])):
        there = array[:, i] if gaps is None else array[~gaps[:, i], i]
        for kind in {_family(value) for value in set(there.tolist())}:
            columns.setdefault(kind, []).append(repr(column))
    kind = min(sorted(columns), key=lambda kind: len(columns[kind]))
    return f": the {kind} are in {abbreviate(columns[kind])}"


def _family(value: Any) -> str:
    if isinstance(value, Real | np.bool_):
        return "numbers"
    if isinstance(value, str):
        return "strings"
    return "bytes" if isinstance(value, bytes) else f"{type(value).__name__} objects"


def family(array: Array) -> str:
    """What a checked array holds: "numbers", "strings", or something else."""
    return _family(array.flat[0])


def check_same_family(a: Array, name_a: str, b: Array, name_b: str) -> None:
    """Refuse labels that could never be equal, which would read as all wrong."""
    if family(a) != family(b):
        raise ValueError(
            f"{name_a} holds {family(a)} but {name_b} holds {family(b)}, so they could "
            "never match. Give both in the same labels, for example with "
            "model.classes_[indices]."
        )


def has_fractions(array: Array) -> bool:
    """Whether some value is a float that is not a whole number."""
    return array.dtype.kind == "f" and any(
        (array[rows] != np.rint(array[rows])).any()
        for rows in row_blocks(len(array), array[:1].size)
    )


def distinct_labels(array: Array) -> Array:
    """The sorted distinct values, without a sorted copy of the whole array."""
    if array.dtype.kind == "O":
        labels = sorted(_distinct_objects(array), key=str)
        return np.fromiter(labels, dtype=object)
    blocks = row_blocks(len(array), array[:1].size)
    return np.unique(np.concatenate([np.unique(array[rows]) for rows in blocks]))


def encode(array: Array, labels: Array) -> Array:
    """Each value's position in `labels`; ``len(labels)`` where it is not there."""
    unknown = len(labels)
    codes = np.empty(array.shape, dtype=np.min_scalar_type(unknown))
    blocks = row_blocks(len(array), array[:1].size)
    if "O" in (array.dtype.kind, labels.dtype.kind):
        position = {label: i for i, label in enumerate(labels.tolist())}
        for rows in blocks:
            positions = map(position.get, array[rows].ravel().tolist(), repeat(unknown))
            codes[rows] = np.fromiter(positions, codes.dtype).reshape(codes[rows].shape)
        return codes
    order = np.argsort(labels)
    for rows in blocks:
        nearest = order.take(np.searchsorted(labels[order], array[rows]), mode="clip")
        codes[rows] = np.where(labels[nearest] == array[rows], nearest, unknown)
    return codes


def encode_by_appearance(array: Array) -> Array:
    """Number the values from 0 as they first appear, whatever their spelling."""
    if array.dtype.kind == "O":
        array = encode(array, distinct_labels(array))
    _, first, codes = np.unique(array, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def column_keys(table: Any) -> tuple[Hashable, ...] | None:
    """The column names of a frame, or the keys of a dict, in their own types."""
    if is_dict(table):
        return tuple(table)
    # A pyarrow table's `columns` are its data.
    names = "column_names" if hasattr(type(table), "column_names") else "columns"
    return tuple(getattr(table, names, ())) or None


def take_columns(table: Any, positions: Sequence[int]) -> Any:
    """Some columns of a frame or a dict, in the same kind of container."""
    if is_dict(table):
        items = list(table.items())
        return dict(items[position] for position in positions)
    if hasattr(type(table), "column_names"):
        return table.select(list(positions))
    return getattr(table, "iloc", table)[:, list(positions)]


def spread_rows(n_rows: int, most: int) -> Array:
    """Rows from all over a table, at steps that no period in the data follows."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.unique((np.arange(most) * 0.6180339887 % 1 * n_rows).astype(np.intp))


def column_names(table: Any, n_columns: int) -> list[str]:
    """A frame's column names, or numbered members."""
    if (keys := column_keys(table)) is None:
        return [f"member_{i}" for i in range(n_columns)]
    return [str(key) for key in keys]


def count_votes(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Each class's votes in each row of `codes`. Unknown labels get none."""
    width = n_classes + 1
    votes = np.empty((len(codes), n_classes))
    for rows in row_blocks(len(codes), codes.shape[1] + width):
        block = codes[rows]
        keys = block + width * np.arange(len(block))[:, None]
        tiled = None if weights is None else np.tile(weights, len(block))
        counts = np.bincount(keys.ravel(), tiled, width * len(block))
        votes[rows] = counts.reshape(-1, width)[:, :n_classes]
    return votes
