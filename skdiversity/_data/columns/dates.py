"""Dates and times of day, from objects and from text in a known format.

A lenient parser would take "10-14" and "3.1.2" for dates. Here the day has to fit one
of a short list of ``strptime`` formats, and may be followed by a time of day.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np

#: Unambiguous formats. The empty one is for a time of day without a date.
_UNAMBIGUOUS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%Y年%m月%d日", "",
    "%d %b %Y", "%d %b %y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d %Y", "%b %d, %Y",
    "%b %d, %y", "%d %b, %Y", "%b %Y", "%Y %b", "%b-%Y", "%b-%y",
    "%b %d %H:%M:%S %Y", "%b %d %H:%M:%S %z %Y",
)  # fmt: skip
#: Formats in which the day and the month could be confused.
_MONTH_FIRST = "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"
_DAY_FIRST = "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y"
_YEAR_FIRST = "%y-%m-%d", "%y/%m/%d", "%y.%m.%d"
_TIME = re.compile(
    r"(?:^|T|,? (?:at )?)(\d{1,4})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[AP]\.?M))"
    r" ?(?:([AP])\.?M\.?)? ?(?:(Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)|(?-i:[A-Z]{2,3}T))?$",
    re.I,
)
_LONG_MONTH = re.compile(
    "january|february|march|april|june|july|august|sept(ember)?|october|november"
    "|december",
    re.I,
)
_WEEKDAY = re.compile(
    r"^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,? ", re.I
)
#: The ending of "3rd", and the dot of "Sep.".
_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b( of)?|(?<=[a-z]{3})\.(?= )", re.I)
#: Stands for durations that are written as "56:27", and past an hour as "1:04:01".
_LAPS = "%M:%S"
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_WEEK = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")


def as_datetime(item: Any) -> datetime | None:
    """Convert a date, a time of day or a period to a datetime; else return None."""
    item = getattr(item, "start_time", item)
    item = item.astype("M8[us]").item() if isinstance(item, np.datetime64) else item
    if isinstance(item, datetime):
        return item
    if isinstance(item, date):
        return datetime.combine(item, time())
    return datetime.combine(date(1900, 1, 1), item) if isinstance(item, time) else None


@lru_cache(4096)
def _day(text: str, format: str) -> datetime | None:
    # This is how pandas writes quarters and weeks. Each is read as its first day.
    if format == "%Y-%m-%d" and (quarter := _QUARTER.fullmatch(text)):
        text = f"{quarter[1]}-{3 * int(quarter[2]) - 2}-1"
    elif format == "%Y-%m-%d" and (week := _WEEK.fullmatch(text)):
        text = week[1]
    if "%b" in format:
        text = _LONG_MONTH.sub(lambda month: month[0][:3], text)
        format = re.sub(r"(?<=%d)(st|nd|rd|th)( of)?|(?<=%[ab])\.(?= )", "", format)
        text = _ENDING.sub("", text)
    if not re.search("%[aAc]", format):
        text = _WEEKDAY.sub("", text)
    if format in ("%d.%m.%y", "%m-%d-%y", "%d-%m-%y", *_YEAR_FIRST) and len(text) != 8:
        return None  # more likely a version or a code
    with suppress(ValueError):
        return datetime.strptime(text, format)
    return None


def parse_date(text: str, format: str) -> datetime | None:
    """Parse a date in this format, with an optional time of day; None on failure."""
    text = " ".join(text.split())
    if not text or len(text) > 60:
        return None
    if format == _LAPS:
        text, format = "0:" * (text.count(":") == 1) + text, ""
    clock = None if re.search("%[McX]", format) else _TIME.search(text)
    if clock is None:
        return _day(text, format)
    if (day := _day(text[: clock.start()], format)) is None:
        return None
    hour, minute, second, fraction, half, offset = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour)
    microseconds = int(fraction[:6].ljust(6, "0"))
    if hours > 24 and format:  # without a date, "39:30" is allowed as a duration
        return None
    with suppress(ValueError, OverflowError):
        rest = time(0, int(minute or 0), int(second or 0), microseconds, _zone(offset))
        return datetime.combine(day, rest) + timedelta(hours=hours)
    return None


def _zone(offset: str) -> tzinfo | None:
    if not offset or offset.isalpha():
        return timezone.utc if offset else None
    digits = offset[1:].replace(":", "")
    span = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
    return timezone(-span if offset[0] == "-" else span)


def best_formats(texts: Sequence[str]) -> tuple[list[str], int]:
    """The formats that parse the most of these distinct texts, and that number.

    Formats that give the same date for every text count as one.
    """
    some = [t for t in texts[:: len(texts) // 20 + 1] if any(map(str.isdigit, t[:60]))]
    readings: dict[tuple[Any, ...], str] = {}
    for format in _UNAMBIGUOUS + _MONTH_FIRST + _DAY_FIRST + _YEAR_FIRST:
        if any(parse_date(text, format) for text in some):
            readings.setdefault(tuple(parse_date(t, format) for t in texts), format)
    counts = {
        format: len(texts) - days.count(None) for days, format in readings.items()
    }
    most = max(counts.values(), default=0)
    best = [format for format, count in counts.items() if count == most]
    if best == [""] and any(text.count(":") == 2 for text in texts):
        is_past_a_day = re.compile(r"\s*(2[5-9]|[3-5]\d):\d\d\s*").fullmatch
        return [_LAPS if any(map(is_past_a_day, texts)) else ""], most
    # Most day numbers could also be two-digit years. Keep the year-first formats only
    # if the first field varies less than the last.
    if len({t.strip()[:2] for t in texts}) >= len({t.strip()[6:8] for t in texts}):
        best = [format for format in best if format not in _YEAR_FIRST] or best
    return [format for format in best if format in _UNAMBIGUOUS][:1] or best, most


def with_unknown_month(texts: Sequence[str], format: str) -> str | None:
    """Find a text whose month name is not English, if that name occurs twice."""
    if "%b" not in format:
        return None
    seen = set()
    for text in texts:
        word = re.search(r"[^\W\d]{3,}", text)
        if word and not parse_date(text, format):
            if word[0] in seen:
                return text
            if parse_date(text.replace(word[0], "Jan"), format):
                seen.add(word[0])
    return None


def last_year_of(moments: Sequence[datetime]) -> int:
    """The pivot for two-digit years: the middle of the widest gap between them."""
    years = np.unique([moment.year for moment in moments])
    gaps = np.diff(years, append=years[0] + 100)
    latest = years[gaps.argmax()]
    return int(latest + gaps.max() // 2)


def parse_any_clear_date(text: str) -> datetime | None:
    """Parse a date in any unambiguous format; None on failure."""
    return next(filter(None, (parse_date(text, f) for f in _UNAMBIGUOUS if f)), None)


def unclear_format(text: str) -> str | None:
    """A day-first or month-first format that parses the text, or None."""
    return next((f for f in _DAY_FIRST + _MONTH_FIRST if parse_date(text, f)), None)
