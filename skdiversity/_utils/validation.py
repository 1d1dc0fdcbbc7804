"""Checks of arguments, with errors that name the argument and the cure."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def check_integer(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
    message = f"{name} must be an integer {span}, got {value!r}."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(message)
    if not low <= int(value) <= high:
        raise ValueError(message)
    return int(value)


def check_real(
    name: str, value: Any, low: float, high: float = np.inf, *, ends: str = "[]"
) -> float:
    """Return `value` if it is a finite number in the interval with these `ends`."""
    if not isinstance(value, bool) and isinstance(value, Real):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below and np.isfinite(number):
            return number
    span = f"{ends[0]}{low:g}, {high:g}{')' if high == np.inf else ends[1]}"
    raise ValueError(f"{name} must be a number in {span}, got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        valid = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {valid}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Refuse a `value` that is not a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def check_weights(sample_weight: ArrayLike | None, n_samples: int) -> Array | None:
    """Return one finite, non-negative float for each sample, or None."""
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if weight.shape != (n_samples,):
        raise ValueError(
            f"sample_weight must have shape ({n_samples},), one weight for each "
            f"sample; got {weight.shape}."
        )
    bad = np.flatnonzero(~np.isfinite(weight) | (weight < 0))
    if len(bad):
        raise ValueError(
            "sample_weight must be finite and not negative, but "
            f"sample_weight[{bad[0]}] is {weight[bad[0]]}."
        )
    if not weight.any():
        raise ValueError("sample_weight is all zero; give some sample a weight.")
    return weight


def drop_weightless(weight: Array | None, *arrays: Any) -> tuple[Any, ...]:
    """The weights and the arrays without the rows of weight zero. None stays None."""
    if weight is None or weight.all():
        return weight, *arrays
    kept = weight > 0
    return tuple(None if array is None else array[kept] for array in (weight, *arrays))


def check_parameter_names(
    names: Iterable[str], valid: Collection[str], owner: str
) -> None:
    """Refuse a keyword argument that `owner` does not take."""
    if unknown := sorted(set(names) - set(valid)):
        raise TypeError(
            f"{abbreviate(unknown)} is not a parameter of {owner}. Valid parameters: "
            f"{', '.join(valid) or 'none'}."
        )


def check_limit(what: str, size: int, limit: int, cure: str) -> None:
    """Raise if `size` exceeds a documented limit, before memory is allocated."""
    if size > limit:
        raise ValueError(f"{what} is {size:,}, past the limit of {limit:,}. {cure}")


def abbreviate(items: Iterable[Any], most: int = 8) -> str:
    """List the first few `items` for a message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call is."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        "skdiversity."
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def prefix_errors(context: str) -> Iterator[None]:
    """Put `context` before the message of any error. The error keeps its type."""
    try:
        yield
    except Exception as error:
        first, *rest = error.args or [""]
        error.args = (f"{context}: {first}", *rest)
        raise
