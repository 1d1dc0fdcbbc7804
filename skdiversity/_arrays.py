"""Users' labels and numbers as arrays, and arrays as integer codes."""

from collections.abc import Iterator
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ._validation import Array


def row_blocks(n_rows: int, width: int, cells: int = 2**18) -> Iterator[slice]:
    """Slices of rows whose temporaries stay in the processor's cache."""
    step = max(1, cells // max(1, width))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def n_rows(X: Any) -> int:
    """The number of samples in an array, a frame, a sparse matrix or a list."""
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X) if hasattr(X, "__len__") else len(np.asarray(X))


def as_array(values: Any, name: str) -> Array:
    """Read labels or numbers by position; refuse gaps and mixed types."""
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have one length.") from error
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array, a list or a frame; got {values!r}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}. Pass samples.")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}; pass real numbers.")
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        # numpy would spell a NaN or a number among strings as text.
        _settle_objects(np.asarray(values, dtype=object), name)
    if array.dtype.kind in "OT":
        array = _settle_objects(array.astype(object, copy=False), name)
    if array.dtype.kind in "fMm":
        for rows in row_blocks(len(array), array[:1].size):
            finite = np.isfinite(array[rows])
            if not finite.all():
                where = np.argwhere(~finite)[0]
                where[0] += rows.start
                raise _gap(array, where, name)
    return array


def _is_missing(value: Any) -> bool:
    same = value == value  # NaN differs from itself, and pandas' NA will not say.
    return value is None or not isinstance(same, bool | np.bool_) or not same


def _gap(array: Array, where: Array, name: str) -> ValueError:
    return ValueError(
        f"{name}[{', '.join(map(str, where))}] is {array[tuple(where)]}. Missing "
        "values (NaN, None) and infinities cannot be compared; drop or fill them."
    )


def _settle_objects(array: Array, name: str) -> Array:
    """Check an array of objects, and unbox it if it holds numbers."""
    try:
        distinct = set(array.ravel("K").tolist())
    except TypeError as error:
        raise TypeError(
            f"Each value of the {name} argument must be a string or a number: {error}."
        ) from error
    if any(map(_is_missing, distinct)):
        missing = np.frompyfunc(_is_missing, 1, 1)(array)
        raise _gap(array, np.argwhere(missing)[0], name)
    families = {_family(value) for value in distinct}
    if len(families) > 1:
        raise ValueError(
            f"{name} mixes {' and '.join(sorted(families))}. Give all its values one "
            "type."
        )
    if families == {"numbers"}:
        return array.astype(np.array(list(distinct)).dtype)
    return array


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
        labels = sorted(set(array.ravel("K").tolist()), key=str)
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
            found = map(position.get, array[rows].ravel().tolist(), repeat(unknown))
            codes[rows] = np.fromiter(found, codes.dtype).reshape(codes[rows].shape)
        return codes
    order = np.argsort(labels)
    for rows in blocks:
        nearest = order.take(np.searchsorted(labels[order], array[rows]), mode="clip")
        codes[rows] = np.where(labels[nearest] == array[rows], nearest, unknown)
    return codes


def column_names(table: Any, n_columns: int) -> list[str]:
    """A frame's column names, or numbered members."""
    if hasattr(table, "columns"):
        return [str(column) for column in table.columns]
    return [f"member_{i}" for i in range(n_columns)]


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


def sigmoid(log_odds: Array) -> Array:
    """Several times faster than scipy's expit on float32."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
