"""Users' labels and numbers as arrays, and arrays as integer codes."""

import reprlib
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from .frames import as_frame, column_keys, holds_own_gaps, is_dict, series_to_array
from .validation import Array, abbreviate


class NoSamplesError(ValueError):
    """Nothing is left of a table once its gaps are left out."""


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
    values: Any, name: str, gap_hint: str | None = None, *, may_be_empty: bool = False
) -> tuple[Array, Array | None, Array | None]:
    """Like `read_values`, but return only the array, its mask and its gaps."""
    return read_values(values, name, gap_hint, may_be_empty=may_be_empty)[:3]


def read_values(
    values: Any,
    name: str,
    gap_hint: str | None = None,
    *,
    may_be_empty: bool = False,
    columns: Sequence[Hashable] | None = None,
    finite: bool = True,
) -> tuple[Array, Array | None, Array | None, set[Any]]:
    """Return an array, its mask, its gaps, and its distinct values if they are objects.

    A gap is a masked value, NaN, None or NA. Gaps are filled with the first value that
    is present, or with 0 if there is none and `may_be_empty` is True. If `gap_hint` is
    given, an unmasked gap raises an error that ends with this hint. `columns` names the
    columns in messages. If `finite` is True, infinities are refused.
    """
    array = gather(values, name)
    masked = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    array = np.asarray(array)
    distinct = _distinct_objects(array, name) if array.dtype.kind == "O" else set()
    absent = _absent_among(distinct)
    gaps = _find_gaps(array, absent, masked, name, gap_hint, finite)
    if gaps is not None:
        if gaps.all():
            if may_be_empty:
                return np.zeros(array.shape), masked, gaps, set()
            raise NoSamplesError(
                f"Every value of {name} is missing. Pass some answers."
            )
        array = fill_gaps(array, gaps)
    if array.dtype.kind == "O":
        distinct = distinct - absent if masked is None else _distinct_objects(array)
        array = _unbox_numbers(array, distinct, gaps, columns, name)
        if finite and (np.inf in distinct or -np.inf in distinct):
            _find_gaps(array.astype(float), set(), None, name, None, finite)
    return array, masked, gaps, distinct


def fill_gaps(array: Array, gaps: Array) -> Array:
    """A copy in which every gap holds the first value that is present."""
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


def _is_inexact(array: Array) -> bool:
    """Whether some floats are too large to represent every integer exactly."""
    return array.dtype.kind == "f" and bool((np.abs(array) >= 2.0**53).any())


def _join_columns(columns: list[Array]) -> Array:
    """Columns side by side; as objects, unless one type holds all of them exactly."""
    stack = np.ma.stack if any(map(np.ma.isMaskedArray, columns)) else np.stack
    kinds = {column.dtype.kind for column in columns}
    if len(kinds) == 1 or kinds <= set("biuf"):
        # Stacking by column and viewing by row saves a strided copy.
        joined = stack(columns).swapaxes(0, 1)
        if len(kinds) == 1 or not _is_inexact(joined):
            return joined
    return stack([column.astype(object) for column in columns], axis=1)


def _frame_to_array(table: Any) -> Array:
    frame = as_frame(table)
    dtypes = set(frame.schema.values())
    if len(dtypes) == 1 and (
        holds_own_gaps(dtype := dtypes.pop()) or dtype.is_integer()
    ):
        array = np.asarray(table)  # often a view
        if not dtype.is_integer() or array.dtype.kind in "iu":
            return array
    columns = list(map(series_to_array, frame.iter_columns()))
    return _join_columns(columns) if columns else np.empty(frame.shape)


def _list_to_array(values: Any) -> Array:
    """Convert a list to an array, without numpy's lossy conversions.

    numpy would turn None among strings into "None", pad all strings to the longest, and
    round large integers.
    """
    if values and all(hasattr(item, "shape") for item in values):
        has_masks = any(map(np.ma.isMaskedArray, values))
        if has_masks or len({np.asarray(item).dtype.kind for item in values}) == 1:
            return np.ma.stack(values) if has_masks else np.asarray(values)
    objects = np.array(values, dtype=object)
    types = set(map(type, objects.flat))
    if not any(issubclass(each, str | bytes) for each in types):
        array = np.asarray(values)
        return objects if _is_inexact(array) else array
    if any(issubclass(each, list | tuple | np.ndarray) for each in types):
        raise ValueError("rows of unequal length")
    is_short = all(issubclass(each, str) for each in types)
    is_short = is_short and max(map(len, objects.flat)) <= 32
    return objects.astype(str) if is_short else objects


def gather(values: Any, name: str) -> Array:
    """Any container as an array, which is masked if the container was."""
    if is_dict(values) and values:
        columns = [gather(column, f"{name}[{k!r}]") for k, column in values.items()]
        if len({column.shape for column in columns}) > 1:
            shapes = (f"{k!r} has {c.shape}" for k, c in zip(values, columns))
            raise ValueError(
                f"The columns of {name} must all have one shape: {abbreviate(shapes)}."
            )
        return _join_columns(columns)
    if is_into_dataframe(values):
        array = _frame_to_array(values)
    elif is_into_series(values):
        array = series_to_array(values)
    elif sparse.issparse(values):
        array = values.toarray()
    elif isinstance(values, list | tuple):
        try:
            array = _list_to_array(values)
        except ValueError as error:
            raise ValueError(f"The rows of {name} must all have one length.") from error
    else:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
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


def is_absent(value: Any) -> bool:
    """Whether it is None, or not known to equal itself, as NaN, NaT and NA are not."""
    is_same = value == value
    return value is None or not (is_same is True or is_same is np.True_)


def _absent_among(distinct: set[Any]) -> set[Any]:
    """The values that stand for a gap. Among numbers, blank text does too."""
    absent = set(filter(is_absent, distinct))
    texts = {value for value in distinct if isinstance(value, str)}
    has_numbers = len(absent) + len(texts) < len(distinct)
    return absent | {text for text in texts if has_numbers and not text.strip()}


def _find_gaps(
    array: Array,
    absent: set[Any],
    masked: Array | None,
    name: str,
    gap_hint: str | None,
    finite: bool,
) -> Array | None:
    if array.dtype.kind not in "fMm" and not absent:
        return masked
    gaps = None if masked is None else masked.copy()
    for rows in row_blocks(len(array), array[:1].size):
        block, is_float = array[rows], array.dtype.kind == "f"
        if absent:
            found = map(absent.__contains__, block.ravel().tolist())
            odd = np.fromiter(found, bool, block.size).reshape(block.shape)
        else:
            odd = ~np.isfinite(block) if finite else np.isnan(block)
        if masked is not None:
            odd = odd & ~masked[rows]
        if not odd.any():
            continue
        refused = odd if gap_hint else odd & (is_float and np.isinf(block))
        if refused.any():
            where = np.argwhere(refused)[0]
            value = block[tuple(where)]
            where[0] += rows.start
            problem = f"Missing values (NaN, None) cannot be compared. {gap_hint}"
            if is_float and np.isinf(value):
                problem = "Infinities cannot be compared. Drop or replace them."
            raise ValueError(
                f"{name}[{', '.join(map(str, where))}] is {value}. {problem}"
            )
        gaps = np.zeros(array.shape, dtype=bool) if gaps is None else gaps
        gaps[rows] |= odd
    return gaps


def _distinct_objects(array: Array, name: str = "") -> set[Any]:
    distinct: set[Any] = set()
    try:
        for rows in row_blocks(len(array), array[:1].size):
            distinct.update(array[rows].ravel("K").tolist())
    except TypeError as error:
        raise TypeError(
            f"Each value of the {name} argument must be a string or a number: {error}."
        ) from error
    return distinct


def _unbox_numbers(
    array: Array, distinct: set[Any], gaps: Array | None, columns: Any, name: str
) -> Array:
    """Check an object array, and make it numeric if that keeps its values distinct."""
    families = {_family(value) for value in distinct}
    if len(families) > 1:
        raise ValueError(
            f"{name} mixes {' and '.join(sorted(families))}"
            f"{_describe_mixed_columns(array, gaps, columns)}. "
            "Give all its values one type."
        )
    if families != {"numbers"}:
        return array
    typed = np.array(list(distinct))
    if typed.dtype.kind == "O" or _is_inexact(typed):
        is_whole = all(abs(value) < 2**63 and value == int(value) for value in distinct)
        typed = np.array(list(distinct), dtype=object).astype(
            "i8" if is_whole else "f8"
        )
    is_exact = len(np.unique(typed)) == len(distinct) and not (
        _is_inexact(typed) and set(typed.tolist()) != distinct
    )
    return array.astype(typed.dtype) if is_exact else array


def _describe_mixed_columns(array: Array, gaps: Array | None, names: Any) -> str:
    """Name the columns whose type differs from that of most, for a message."""
    if array.ndim != 2:
        return ""
    columns: dict[str, list[str]] = {}
    for i, column in enumerate(names or column_names(None, array.shape[1])):
        present = array[:, i] if gaps is None else array[~gaps[:, i], i]
        for kind in {_family(value) for value in set(present.tolist())}:
            columns.setdefault(kind, []).append(repr(column))
    kind = min(sorted(columns), key=lambda kind: len(columns[kind]))
    return f": the {kind} are in {abbreviate(columns[kind])}"


def _family(value: Any) -> str:
    if isinstance(value, Real | np.bool_ | Decimal):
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
            "never match. Use the same labels for both, for example with "
            "y.astype(str) or model.classes_[indices]."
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
        is_numeric = array.size and family(array) == "numbers"
        labels = sorted(_distinct_objects(array), key=None if is_numeric else str)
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
    if not unknown:
        return np.zeros_like(codes)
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


def spread_rows(n_rows: int, most: int) -> Array:
    """Up to `most` positions spread over the rows, avoiding periodic patterns."""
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
