"""Infer the kind of each column of X, once and without looking at y."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any

import numpy as np

from ..._utils.arrays import spread_rows
from ..._utils.validation import abbreviate
from .dates import (
    as_datetime,
    best_formats,
    last_year_of,
    parse_date,
    with_unknown_month,
)
from .levels import level_of
from .numbers import DOTTED_THOUSANDS, as_number, number_style, parse_number
from .table import FeatureTable, RawColumn
from .time_zones import zone_of

KINDS = "number", "date", "text", "category", "ignore"
#: A string column with more distinct values than this is text, and gets word features.
_MAX_LEVELS = 30
_MAX_PARSED = 2000
#: Text with this year or later, such as "MAR-7039", is more likely a code than a date.
_LAST_YEAR = 2700
_ID_NAMES = re.compile(
    r"|index|row ?(names?|nr|num|number|no)?|unnamed \d+|(index )?level \d+"
    r"|(id|idx|uuid|guid)( .*)?|.* (id|idx|uuid|guid)"
)


@dataclass(frozen=True)
class ColumnKind:
    """How to read one column."""

    name: str
    #: The ``strptime`` format of dates that are given as text.
    format: str = "%Y-%m-%d"
    zone: tzinfo | None = None
    #: The latest year that a two-digit year can mean.
    last_year: int = 2068
    #: The decimal mark and the unit of numbers that are given as text.
    decimal: str = "."
    unit: str = ""
    #: Whether it held text such as "597.627", which ``read_csv`` takes for a fraction.
    has_dotted_thousands: bool = False
    #: Whether the column held text when its kind was inferred. Parsing does not use it.
    was_text: bool = field(default=False, compare=False)

    def __deepcopy__(self, memo: Any) -> "ColumnKind":
        return self  # immutable, and copying it for every clone is slow

    def __repr__(self) -> str:
        return repr(self.name)


def table_of(X: Any) -> FeatureTable:
    if (table := FeatureTable.of(X)) is None:
        raise ValueError(
            "X must be a table, with a row for each sample and a column for each "
            'feature. For a list of texts, pass pd.DataFrame({"text": texts}).'
        )
    return table


def check_columns(columns: Any, table: FeatureTable) -> None:
    """Refuse a `columns` argument that names an unknown column or kind."""
    if not isinstance(columns, Mapping):
        raise TypeError(
            "columns must be a dict from a column's name to its kind, such as "
            f"{{'zip': 'category'}}; got {columns!r}."
        )
    if unknown := [key for key in columns if key not in table.keys]:
        raise ValueError(
            f"columns names {abbreviate(map(repr, unknown))}, which X lacks. Its "
            f"columns are {abbreviate(map(repr, table.keys), 20)}."
        )


def kinds_of(table: FeatureTable, columns: Mapping[Any, Any]) -> list[ColumnKind]:
    """The kind of each column: as `columns` states it, or else as its values show."""
    number = ColumnKind("number")
    kinds = []
    for position, key in enumerate(table.keys):
        stated = columns.get(key)
        if stated is None and table.is_numeric_matrix:
            stated = number
        is_decided = isinstance(stated, ColumnKind)
        kinds.append(stated if is_decided else kind_of(table.column(position), stated))
    return kinds  # type: ignore[return-value]


def kind_of(column: RawColumn, stated: Any = None) -> ColumnKind:
    """How to read a column. `stated` is the user's kind or date format, if any."""
    is_format = isinstance(stated, str) and "%" in stated
    if not (
        stated is None or is_format or (isinstance(stated, str) and stated in KINDS)
    ):
        raise ValueError(
            f"columns[{column.name!r}] must be one of {', '.join(map(repr, KINDS))}, "
            f"or a date format such as '%d/%m/%Y'; got {stated!r}."
        )
    if stated in ("text", "category", "ignore"):
        return ColumnKind(stated)
    if stated is None and _is_id_column(column):
        return ColumnKind("ignore")
    dtype, is_date = column.values.dtype, stated == "date" or is_format
    if dtype.kind == "M" and stated != "number":
        return ColumnKind("date", stated) if is_format else ColumnKind("date")
    if dtype.kind != "O" and not is_date:
        return ColumnKind(stated or ("category" if column.is_categorical else "number"))
    items = [item for item in column.distinct[0] if level_of(item)]
    if stated != "number":
        date = _as_dates(column.name, items, stated if is_format else None, is_date)
        if date is not None:
            return date
    some = [items[i] for i in spread_rows(len(items), _MAX_PARSED)] if items else []
    number, n_numbers = _as_numbers(some, stated == "number")
    if stated == "number" and items and not n_numbers:
        raise ValueError(
            f"columns says that {column.name!r} holds numbers, but none of its values "
            f"is one: {abbreviate(map(repr, items), 3)}."
        )
    if stated == "number" or not items:
        return number
    if 2 * n_numbers > len(some):
        is_code = column.is_categorical or _are_padded(some)
        return ColumnKind("category") if is_code else number
    n_levels = len(set(map(level_of, some)))
    # Few rows cannot have many distinct values, but sentences are still text.
    n_spaces = np.mean([str(item).count(" ") for item in some])
    are_sentences = n_spaces >= 3 and 2 * n_levels > len(column.values)
    return ColumnKind("text" if n_levels > _MAX_LEVELS or are_sentences else "category")


def _is_id_column(column: RawColumn) -> bool:
    """Whether a column is a row id: named like one, with nearly unique codes."""
    if not isinstance(column.name, str):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip().lower()
    if not _ID_NAMES.fullmatch(words) or column.values.dtype.kind == "M":
        return False
    levels = set(map(level_of, column.distinct[0])) - {""}
    are_codes = all(re.fullmatch(r"[\w:#/-]+", level) for level in levels)
    is_date = best_formats(sorted(levels)[:20])[1] > 0
    return are_codes and not is_date and len(levels) >= 0.9 * len(column.values)


def _as_dates(
    name: Any, items: list[Any], format: str | None, is_stated: bool
) -> ColumnKind | None:
    """A date kind, if at least half of the distinct `items` parse in one format."""
    texts = [item for item in items if isinstance(item, str)]
    moments = [as_datetime(item) for item in items if not isinstance(item, str)]
    if format is None:
        formats = best_formats(texts)[0] or [ColumnKind.format]
    else:  # a given format also applies to numbers, such as 20240131
        formats = [format]
        texts += [level_of(item) for item in items if as_number(item) is not None]
    parsed = [
        parse_date(texts[i], formats[0]) for i in spread_rows(len(texts), _MAX_PARSED)
    ]
    are_dates = [bool(day and (is_stated or day.year < _LAST_YEAR)) for day in parsed]
    n_parsed = len(texts) * np.mean(are_dates or [False])
    n_dates = n_parsed + len(moments) - moments.count(None)
    if is_stated and items and not n_dates:
        raise ValueError(
            f"columns says that {name!r} holds dates, but values such as {items[0]!r} "
            f"do not fit {repr(format) if format else 'any usual format'}. Give "
            "their strptime format, or convert the column with pd.to_datetime."
        )
    if not is_stated and (not items or 2 * n_dates < len(items)):
        return None
    if len(formats) > 1:
        choices = " or ".join(f"columns={{{name!r}: {each!r}}}" for each in formats)
        raise ValueError(
            f"The dates in the column {name!r} of X, such as {texts[0]!r}, can be read "
            f"in more than one order of day, month and year. Pass {choices} to "
            "make_candidates."
        )
    if format is None and (text := with_unknown_month(texts, formats[0])):
        raise ValueError(
            f"The column {name!r} of X holds dates, but the month in {text!r} is not "
            "English. Convert the column to dates, or pass "
            f"columns={{{name!r}: 'text'}} to make_candidates."
        )
    known = [each for each in (*moments, *parsed) if each]
    kind = ColumnKind("date", formats[0], zone_of(known), was_text=bool(texts))
    if "%y" not in kind.format or not known:
        return kind
    return replace(kind, last_year=last_year_of(known))


def _as_numbers(items: list[Any], is_stated: bool) -> tuple[ColumnKind, int]:
    """The kind that reads these distinct items as numbers, and how many it reads."""
    texts = [item for item in items if isinstance(item, str)]
    decimal, unit = number_style(texts, any_prefix=is_stated)
    count = sum(parse_number(text, decimal, unit) is not None for text in texts)
    count += sum(as_number(item) is not None for item in items)
    is_dotted = decimal == "," and any(map(DOTTED_THOUSANDS.fullmatch, texts))
    kind = ColumnKind("number", decimal=decimal, unit=unit, was_text=bool(texts))
    return replace(kind, has_dotted_thousands=is_dotted), count


def _are_padded(items: list[Any]) -> bool:
    """Whether the items are zero-padded digits of one length, like postcodes."""
    digits = [text for item in items if (text := str(item).strip()).isdigit()]
    padded = [text for text in digits if len(text) > 1 and text[0] == "0"]
    n_alike = sum(len(text) == len(padded[0]) for text in digits) if padded else 0
    return n_alike > 0.8 * len(items)
