"""The columns of X as the report's slices see them: numbers, dates or categories."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..._utils.validation import Array
from .kinds import kind_of
from .levels import level_of
from .reading import read_column
from .table import RawColumn


@dataclass(frozen=True)
class Feature:
    """One column. Numbers have NaN in a gap, dates NaT, and categories None."""

    kind: Literal["number", "date", "category"]
    values: Array

    @classmethod
    def of(cls, column: RawColumn) -> "Feature":
        """Read a column as `make_candidates` does, falling back to a category."""
        try:
            kind = kind_of(column)
            if kind.name == "ignore":
                return cls("number", np.full(len(column.values), np.nan))
            if kind.name == "number" and column.values.dtype.kind != "O":
                return cls("number", column.values)
            values = read_column(column, kind).values
        except ValueError:
            values = None
        items, codes = column.distinct
        are_flags = {level_of(item) for item in items} <= {"true", "false", ""}
        if values is not None and not are_flags:
            return cls("date" if kind.name == "date" else "number", values)
        # Each level is shown in its first spelling.
        spellings: dict[str, Any] = {"": None}
        shown = (spellings.setdefault(level_of(item), item) for item in items)
        return cls("category", np.fromiter(shown, object, len(items))[codes])

    def take(self, rows: Array) -> "Feature":
        return replace(self, values=self.values[rows])

    @property
    def gaps(self) -> Array:
        if self.kind == "category":
            return np.equal(self.values, np.array(None))
        return np.isnan(self.values)

    def levels(self, most: int) -> list[Any]:
        """The most frequent categories, with ties ordered by name."""
        counts = Counter(self.values.tolist())
        counts.pop(None, None)
        return sorted(counts, key=lambda level: (-counts[level], str(level)))[:most]
