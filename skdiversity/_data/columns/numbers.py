"""Numbers as people write them: with separators, a unit or a currency."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

_CURRENCY = re.compile(
    r"|[a-z]{0,2}[$£€¥₹₩₽₺₪฿]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|rs|rp|rm|kr|zł|kč"
    r"|brl|czk|dkk|hkd|huf|idr|krw|mxn|ngn|nok|nzd|pkr|pln|rub|sek|sgd|thb|zar"
)
_PARTS = re.compile(
    r"([-+]?) ?([^\d\s.,()+-]{1,12}(?:\.(?= )|(?<=Rs)\.)?)? ?([-+]?)"
    r"([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d+)?"
    r" ?([^\d\s.,;:()+<>=*-][^\d\s]{0,11}(?: [^\d\s]{1,12}){0,2}[23]?(?:100 ?km)?)?"
)
#: The digits of a number, by its decimal mark. India groups digits in twos.
_DIGITS = {
    ".": re.compile(r"([1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3}|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.' ])(\d{3}\2)*\d{3}|\d*)(,\d+)?"),
}
DOTTED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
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


class _Parts(NamedTuple):
    sign: str
    #: The digits, with their separators.
    digits: str
    exponent: str
    #: `prefix` is the text before the digits, and `unit` is that plus the text after
    #: them.
    prefix: str
    unit: str


def _split(text: str) -> _Parts | None:
    if len(text) > 60:
        return None
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = re.sub(r"(?<=\d)[.,]-", "", text)  # a price without cents
    if text[:1] + text[-1:] == "()":  # as accountants write a loss
        text = f"-{text[1:-1]}"
    if (match := _PARTS.fullmatch(text)) is None:
        return None
    before, prefix, sign, digits, exponent, suffix = match.groups("")
    if before and sign:
        return None
    prefix, suffix = (re.sub("[ .]", "", t).casefold() for t in (prefix, suffix))
    return _Parts(before + sign, digits, exponent, prefix, prefix + suffix)


def _has_mark(digits: str, decimal: str) -> bool:
    return _DIGITS[decimal].fullmatch(digits) is not None


def parse_number(text: str, decimal: str, unit: str) -> float | None:
    """Parse a number that has this unit or no unit; None on failure.

    The `decimal` mark matters only if the text is ambiguous, as "1,234" is.
    """
    if (word := text.strip().lower()) in _WORDS:
        return _WORDS[word]
    if (parts := _split(text)) is None or parts.unit not in ("", unit):
        return None
    sign, digits, exponent, *_ = parts
    for mark in decimal, ".,".replace(decimal, ""):
        if _has_mark(digits, mark):
            plain = re.sub(f"[^\\d{mark}]", "", digits).replace(mark, ".")
            return float(sign + plain + exponent)
    return None


def number_style(texts: Sequence[str], any_prefix: bool = False) -> tuple[str, str]:
    """The decimal mark and the unit that most of these texts have.

    Unless `any_prefix`, only a currency may precede the digits, since "A12" is a code.
    """
    split = filter(None, map(_split, texts))
    parts = [part for part in split if any_prefix or _CURRENCY.fullmatch(part.prefix)]
    digits = [part.digits for part in parts]
    fits = {mark: sum(_has_mark(each, mark) for each in digits) for mark in ".,"}
    # "1.050" beside "950" and "875" marks thousands, unless another value rules it out.
    hundreds = {
        part.digits for part in parts if len(part.digits) == 3 and part.digits.isdigit()
    }
    is_dotted = len(hundreds) > 1 and any(map(DOTTED_THOUSANDS.fullmatch, digits))
    units = Counter(part.unit for part in parts)
    unit = min(units, key=lambda unit: (-units[unit], unit), default="")
    return "," if fits[","] + is_dotted / 2 > fits["."] else ".", unit
