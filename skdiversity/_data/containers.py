"""From any container that users hold to one array and the masks of its gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import (
    distinct_labels,
    family,
    gather,
    has_fractions,
    read_with_gaps,
)
from .._utils.validation import Array, check_choice, warn
from .names import Keys
from .predictions import Misreading

MISSING = ("raise", "skip", "wrong")
ABOUT_MISSING = (
    'Pass missing="skip" if the member was not asked (no vote and no error), or '
    'missing="wrong" if it failed to answer (no vote, and an error).'
)
_ABOUT_MISSING_IN_BLEND = "Pass missing='skip' if that member casts no vote there."
#: So many true labels without a 0 show that 0 is no answer.
_ENOUGH_LABELS = 20


@dataclass(frozen=True)
class Cells:
    """A table's values. A gap holds some other cell's value."""

    values: Array
    #: Of the same shape, or None where nothing is masked or missing.
    masked: Array | None
    gaps: Array | None

    @classmethod
    def of(
        cls,
        table: Any,
        name: str,
        missing: str,
        columns: Keys | None = None,
        *,
        for_blend: bool = False,
    ) -> "Cells":
        """Read a table. Under ``missing="raise"``, only a mask may make a gap."""
        check_choice("missing", missing, MISSING)
        cure = _ABOUT_MISSING_IN_BLEND if for_blend else ABOUT_MISSING
        refusal = cure if missing == "raise" else None
        return cls(
            *read_with_gaps(table, name, refusal, may_be_empty=True, columns=columns)
        )

    def grouped(self, columns: Array) -> "Cells":
        """With these columns, of shape (members,) or (members, classes)."""
        flat = columns.ravel()

        def group(array: Any) -> Any:
            if array is None:
                return None
            if not np.array_equal(flat, np.arange(array.shape[1])):
                array = array[:, flat]
            return array.reshape(len(array), *columns.shape, *array.shape[2:])

        return Cells(group(self.values), group(self.masked), group(self.gaps))

    def answers(self, missing: str) -> tuple[Array, Array | None, Array | None]:
        """The values, `asked` and `answered`, as `Predictions` holds them."""
        values, masked, gaps = self.values, self.masked, self.gaps
        if gaps is None or not gaps.any():
            return values, None, None
        if values.ndim == 3:
            gaps = np.asarray(gaps.any(axis=2))
            masked = None if masked is None else np.asarray(masked.any(axis=2))
            if family(values) == "numbers":
                values = values.astype(np.result_type(values, np.float32), copy=False)
                values[gaps] = 1 / values.shape[2]
        answered = ~gaps
        if missing != "wrong":
            return values, answered, answered
        return values, None if masked is None else ~masked, answered


def read_sparse(
    table: Any, name: str, y: Array | None, labels: Array | None
) -> tuple[Array, set[Misreading]]:
    """A sparse matrix as an array, masked where an empty cell cannot be the answer 0.

    `y` has the known truths, and `labels` all the answers that there can be.
    """
    values, stored = gather(table, name), table.tocoo()
    if values.ndim != 2 or values.all() or not stored.data.all():
        return values, set()
    targets = labels if y is None else y
    if targets is not None and family(targets) != "numbers":
        return values, set()
    if has_fractions(values) or (y is not None and has_fractions(y)):
        # Numbers and probabilities can be 0, unless the targets lie far from it.
        is_suspect = y is not None and len(distinct_labels(y)) > 2
        is_suspect = is_suspect and y is not None and y.min() > np.ptp(y) / 10
    elif any(known is not None and not known.all() for known in (y, labels)):
        is_suspect = False
    elif labels is not None or (
        y is not None and len(y) >= _ENOUGH_LABELS and len(distinct_labels(y)) > 1
    ):
        return np.ma.masked_equal(values, 0), set()
    else:
        is_suspect = len(np.unique(stored.data)) > 1
    if not is_suspect:
        return values, set()
    warn(
        f"{name} is sparse, and its empty cells are read as the answer 0. If they mean "
        "that the member was not asked, list the possible answers in labels, pass a "
        "table with NaN there, or pass AnswerLog(coo.row, coo.col, coo.data), where "
        f"coo is {name}.tocoo()."
    )
    return values, {"empty cells"}
