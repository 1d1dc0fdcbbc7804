"""The layout of the table seen in fit, so that later tables are read the same way."""

from dataclasses import dataclass

import numpy as np

from .._utils.validation import Array, abbreviate
from .names import Keys, are_default, are_positions, find_names, same_names, spelling


@dataclass(frozen=True)
class Layout:
    """How a table was read, so that later ones can be read in the same way."""

    task: str
    names: list[str]
    #: The shape of one row.
    shape: tuple[int, ...]
    #: Each member's positions along the second axis: (members,) or (members, classes).
    columns: Array
    #: The class of each of a member's columns, if the table holds scores.
    labels: Array | None = None
    #: The names along the second axis, in their own types.
    keys: Keys | None = None
    #: The column orders of the members' own frames, if the table was a dict of frames.
    class_keys: tuple[Keys, ...] = ()
    #: Whether it was an array of shape (members, rows, classes).
    members_first: bool = False
    #: Whether it was sparse, and an empty cell meant no answer.
    sparse_gaps: bool = False
    #: In a regression, a value such as -999 below this is a marker of no answer.
    marker_bound: float = -np.inf

    def find_columns(self, keys: Keys | None, wanted: Array, name: str) -> Array | None:
        """Find the `wanted` columns in a new table; None to match by position."""
        if keys is None or self.keys is None or keys == self.keys:
            return None
        names = [self.keys[column] for column in wanted]
        positions = find_names(names, keys)
        is_numbered = are_default(keys) or (
            len(keys) == len(self.keys)
            and (are_positions(keys) or are_positions(self.keys))
        )
        if is_numbered and not same_names(self.keys, keys):
            return None
        if positions is None:
            present = set(map(spelling, keys))
            absent = [key for key in names if spelling(key) not in present]
            if not absent:
                raise ValueError(
                    f"{name} has its columns in another order than in fit, and several "
                    "have the same name. Rename them."
                )
            raise ValueError(
                f"{name} lacks the columns {abbreviate(map(repr, absent))}, which were "
                f"there in fit and are needed. It has {abbreviate(map(repr, keys))}."
            )
        return np.array(positions)
