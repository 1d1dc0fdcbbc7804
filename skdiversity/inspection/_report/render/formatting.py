"""Estimates as text, with digits enough to show what the sentences say of them."""

from collections.abc import Sequence
from math import floor, isclose, log10
from statistics import median

from ...._losses.estimate import Interval
from ...._utils.rendering import number, quoted
from ...._utils.validation import abbreviate

_MAX_DECIMALS = 6


def _write(numbers: Sequence[float], decimals: int, signed: bool) -> list[str]:
    """A value and any ends. The ends differ, and show on which side of 0 they lie."""
    styles = [f".{digits}g" for digits in range(3, 11)]
    if max(map(abs, numbers)) < 1e6:
        styles[:0] = [f".{d}f" for d in range(decimals, _MAX_DECIMALS + 1)]

    def rounded(style: str) -> list[float]:
        return [float(format(x, style)) + 0.0 for x in numbers]

    def is_telling(style: str) -> bool:
        ends, exact = rounded(style)[1:], numbers[1:]
        apart = not ends or ends[0] != ends[1] or isclose(*exact)
        return apart and all(end or not x for end, x in zip(ends, exact))

    style = next(filter(is_telling, styles), styles[-1])
    value, *ends = rounded(style)
    sign = "+" * (signed and value != 0)
    return [format(value, sign + style), *(format(end, style) for end in ends)]


def figures_of(
    estimates: Sequence[Interval | None], signed: bool = False
) -> list[list[str]]:
    """Values and any ends, with the decimals that the widths call for."""
    known = [
        [x for x in (e["value"], e["low"], e["high"]) if x is not None] if e else []
        for e in estimates
    ]
    widths = [
        n[2] - n[1] for n in known if len(n) == 3 and n[2] - n[1] > 1e-6 * abs(n[0])
    ]
    decimals = max(0, 1 - floor(log10(median(widths) / 1.5))) if widths else 3

    def written(numbers: list[float]) -> list[str]:
        if len(numbers) < 3 and not widths:
            return ["+" * (signed and numbers[0] > 0) + number(numbers[0] + 0.0)]
        if len(numbers) == 3 and isclose(*numbers[1:]) and numbers[1] not in (0, 1):
            return [number(numbers[0])]
        return _write(numbers, decimals, signed)

    return [written(numbers) if numbers else ["-"] for numbers in known]


def as_span(figures: list[str]) -> str:
    value, *ends = figures
    return f"{value} [{', '.join(ends)}]" if ends else value


def spans(estimates: Sequence[Interval | None], signed: bool = False) -> list[str]:
    return list(map(as_span, figures_of(estimates, signed)))


def span(estimate: Interval | None, signed: bool = False) -> str:
    return spans([estimate], signed)[0]


def value_of(estimate: Interval | None) -> float | None:
    return None if estimate is None else estimate["value"]


def told_apart(a: float, b: float) -> tuple[str, str]:
    """Two numbers with the same decimals, and enough to tell them apart."""
    size = max(abs(a), abs(b))
    for digits in range(3, 10):
        decimals = max(0, digits - 1 - floor(log10(size or 1)))
        style = f".{decimals}f" if 1e-4 <= size < 1e6 else f".{digits}g"
        if format(a, style) != format(b, style):
            break
    return format(a, style), format(b, style)


def names_of(names: Sequence[str], most: int = 3) -> str:
    """Users' names inside a sentence."""
    if 1 < len(names) <= most:
        return f"{', '.join(map(quoted, names[:-1]))} and {quoted(names[-1])}"
    return abbreviate(map(quoted, names), most)
