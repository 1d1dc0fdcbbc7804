"""Estimates as text, with digits enough to show what the sentences say of them."""

from collections.abc import Sequence
from math import floor, isclose, log10
from statistics import median

from ...._losses.estimate import Interval
from ...._utils.rendering import number

_MOST_DECIMALS = 6


def _write(numbers: Sequence[float], decimals: int, signed: bool) -> list[str]:
    """A value and any ends. The ends differ, and show on which side of 0 they lie."""
    styles = [f".{digits}g" for digits in range(3, 11)]
    if max(map(abs, numbers)) < 1e6:
        styles[:0] = [f".{d}f" for d in range(decimals, _MOST_DECIMALS + 1)]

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


def spans(estimates: Sequence[Interval | None], signed: bool = False) -> list[str]:
    """Values and their intervals, with the decimals that the widths call for."""
    known = [
        [x for x in (e["value"], e["low"], e["high"]) if x is not None] if e else []
        for e in estimates
    ]
    widths = [
        n[2] - n[1] for n in known if len(n) == 3 and n[2] - n[1] > 1e-6 * abs(n[0])
    ]
    decimals = max(0, 1 - floor(log10(median(widths) / 1.5))) if widths else 3

    def span(numbers: list[float]) -> str:
        if len(numbers) < 3 and not widths:
            return "+" * (signed and numbers[0] > 0) + number(numbers[0] + 0.0)
        if len(numbers) == 3 and isclose(*numbers[1:]) and numbers[1] not in (0, 1):
            return number(numbers[0])
        value, *ends = _write(numbers, decimals, signed)
        return f"{value} [{', '.join(ends)}]" if ends else value

    return [span(numbers) if numbers else "-" for numbers in known]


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
