"""Numbers as people write them: with separators, a unit or a currency."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

_CURRENCY = r"[A-Z]{0,2}[$£€¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD) ?"
_PARTS = re.compile(
    rf"([-+]?) ?({_CURRENCY})? ?([-+]?)([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d+)?"
    r" ?([^\d\s.,;:()+<>=*-][^\d\s]{0,11}[23]?)?"
)
#: The digits of a number, by its decimal mark. India groups digits in twos.
_DIGITS = {
    ".": re.compile(r"([1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3}|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.' ])(\d{3}\2)*\d{3}|\d*)(,\d+)?"),
}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf}


def as_number(item: Any) -> float | None:
    """The value of an object that is a number or a duration; None for any other."""
    if isinstance(item, timedelta):
        return item.total_seconds()
    if not isinstance(item, Real | np.bool_ | Decimal):
        return None
    try:
        return float(item)
    except OverflowError:
        return math.inf


def _split(text: str) -> tuple[str, str, str, str] | None:
    """The sign, the digits with their separators, the exponent and the unit."""
    if len(text) > 60:
        return None
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if text[:1] + text[-1:] == "()":  # as accountants write a loss
        text = f"-{text[1:-1]}"
    if (match := _PARTS.fullmatch(text)) is None:
        return None
    before, currency, sign, digits, exponent, unit = match.groups("")
    if before and sign:
        return None
    return before + sign, digits, exponent, (currency.strip() + unit).casefold()


def _has_mark(digits: str, decimal: str) -> bool:
    return _DIGITS[decimal].fullmatch(digits) is not None


def parse_number(text: str, decimal: str, unit: str) -> float | None:
    """The number in a text that has this unit or none; else None.

    The `decimal` mark decides only where both marks could be meant, as in "1,234".
    """
    if (word := text.strip().lower()) in _WORDS:
        return _WORDS[word]
    if (parts := _split(text)) is None or parts[3] not in ("", unit):
        return None
    sign, digits, exponent, _ = parts
    for mark in decimal, ".,".replace(decimal, ""):
        if _has_mark(digits, mark):
            plain = re.sub(f"[^\\d{mark}]", "", digits).replace(mark, ".")
            return float(sign + plain + exponent)
    return None


def number_style(texts: Sequence[str]) -> tuple[str, str]:
    """The decimal mark and the unit that most of these texts have."""
    parts = list(filter(None, map(_split, texts)))
    fits = {mark: sum(_has_mark(part[1], mark) for part in parts) for mark in ".,"}
    units = Counter(part[3] for part in parts)
    unit = min(units, key=lambda unit: (-units[unit], unit), default="")
    return "," if fits[","] > fits["."] else ".", unit
