"""Parse a column as its kind. A row's result does not depend on other rows."""

from collections.abc import Container
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from ..._utils.validation import Array
from .dates import (
    as_datetime,
    parse_any_clear_date,
    parse_date,
    unclear_format,
)
from .kinds import ColumnKind
from .levels import level_of
from .numbers import as_number, parse_number
from .table import RawColumn
from .time_zones import local_time


class Column(NamedTuple):
    """A parsed column. Text among numbers or dates is kept as a category."""

    #: Floats with NaN or dates with NaT; None for a category or a text.
    values: Array | None
    #: The distinct categories as given, with None for what is a number or a date.
    items: list[Any]
    #: Each row's position among the `items`; None if there are none.
    codes: Array | None


def read_column(
    column: RawColumn, kind: ColumnKind, known: Container[Any] | None = None
) -> Column:
    """Read a column. `known` has the categories of ``fit``, and is None in ``fit``."""
    if kind.name not in ("number", "date"):
        return Column(None, *column.distinct)
    dtype = column.values.dtype
    if kind.name == "date" and dtype.kind == "M":
        return Column(column.values, [], None)
    if kind.name == "number" and dtype.kind in "biuf":
        values = column.values.astype(float)
        is_unclear = (np.abs(values) >= 1) & (np.abs(values) < 1000)
        if kind.has_dotted_thousands and dtype.kind == "f" and is_unclear.any():
            raise ValueError(
                f"The column {column.name!r} of X used dots as thousands separators in "
                f"fit, and now holds the number {values[is_unclear][0]}, which may be "
                "misread. Read the column as text, with read_csv(..., dtype=str)."
            )
        return Column(np.where(np.isinf(values), np.nan, values), [], None)
    items, codes = column.distinct
    parsed: list[Any]
    if kind.name == "date":
        parsed = [_date(item, kind, column.name, known) for item in items]
        values = np.array(parsed, "M8[us]")
    else:
        parsed = [_number(item, kind) for item in items]
        values = np.array(parsed, float)
        values[np.isinf(values)] = np.nan
    others = [i if p is None and level_of(i) else None for i, p in zip(items, parsed)]
    return Column(values[codes], others, codes)


def _number(item: Any, kind: ColumnKind) -> float | None:
    if isinstance(item, str):
        return parse_number(item, kind.decimal, kind.unit)
    return as_number(item)


def _date(
    item: Any, kind: ColumnKind, name: Any, known: Container[Any] | None
) -> datetime | None:
    level = level_of(item)
    if not level:
        return None
    text = item if isinstance(item, str) else level
    moment = as_datetime(item)
    if moment is None and (moment := parse_date(text, kind.format)):
        centuries = (kind.last_year - moment.year) // 100 if "%y" in kind.format else 0
        moment += timedelta(days=36_525 * centuries)
    if moment is None and any(map(str.isdigit, text)):
        moment = parse_any_clear_date(text)
        if moment is None and (format := unclear_format(text)):
            raise ValueError(
                f"The column {name!r} of X holds {item!r}, but its dates are read as "
                f"{kind.format!r}, and the day and the month may be in either order. "
                "Write the column in one format, or convert it with "
                f"pd.to_datetime(..., format={format!r})."
            )
        is_new = known is not None and level not in known
        if moment is None and is_new and parse_number(text, ".", "") is not None:
            raise ValueError(
                f"The column {name!r} of X held dates in fit, and now holds the number "
                f"{item!r}, whose unit is unknown. Convert it with pd.to_datetime(..., "
                "unit=), or write JSON with date_format='iso'."
            )
    return moment and local_time(moment, kind.zone)
