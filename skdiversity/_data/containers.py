"""From any container that users hold to one array and the masks of its gaps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import (
    distinct_labels,
    family,
    gather,
    has_fractions,
    read_values,
)
from .._utils.validation import Array, check_choice, check_limit
from .names import Keys
from .spelling import respell

MISSING = ("raise", "skip", "wrong")
ABOUT_MISSING = (
    'Pass missing="skip" if the member was not asked (no vote and no error), or '
    'missing="wrong" if it failed to answer (no vote, and an error).'
)
_ABOUT_MISSING_IN_BLEND = "Pass missing='skip' if that member casts no vote there."
#: So many true labels without a 0 show that 0 is no answer.
_ENOUGH_LABELS = 20
_MOST_SPARSE_CELLS = 500_000_000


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
        classes: Array | None = None,
    ) -> "Cells":
        """Read a table, with its text in the spelling of any `classes`.

        Under ``missing="raise"``, only a mask may make a gap.
        """
        check_choice("missing", missing, MISSING)
        cure = _ABOUT_MISSING_IN_BLEND if for_blend else ABOUT_MISSING
        refusal = cure if missing == "raise" else None
        values, masked, gaps, distinct = read_values(
            table, name, refusal, may_be_empty=True, columns=columns
        )
        values, blanks = respell(values, classes, distinct)
        return cls(values, masked, with_blanks(gaps, blanks, name, refusal))

    def grouped(self, columns: Array) -> "Cells":
        """The cells by member. `columns` has the shape (members[, classes])."""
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


def with_blanks(
    gaps: Array | None, blanks: Array | None, name: str, refusal: str | None
) -> Array | None:
    """The gaps and the blanks together. Given the cure, a blank is refused."""
    if blanks is None:
        return gaps
    if refusal and len(
        where := np.argwhere(blanks if gaps is None else blanks & ~gaps)
    ):
        raise ValueError(
            f"{name}[{', '.join(map(str, where[0]))}] is blank or 'nan', which is a "
            f"missing value. {refusal}"
        )
    return blanks if gaps is None else blanks | gaps


def empty_cells(table: Any, y: Array | None, labels: Array | None) -> str:
    """What those of a sparse matrix are: "zeros", "gaps", or "ambiguous".

    `y` has the known truths, and `labels` all the answers that there can be.
    """
    stored = table.tocoo().data
    if table.ndim != 2 or len(stored) == math.prod(table.shape) or not stored.all():
        return "zeros"
    targets = labels if y is None else y
    if targets is not None and family(targets) != "numbers":
        return "zeros"
    if has_fractions(stored) or (y is not None and has_fractions(y)):
        # Numbers and probabilities can be 0, unless the targets lie far from it.
        is_suspect = y is not None and len(distinct_labels(y)) > 2
        is_suspect = is_suspect and y is not None and y.min() > np.ptp(y) / 10
    elif any(known is not None and not known.all() for known in (y, labels)):
        is_suspect = False
    elif labels is not None or (
        y is not None and len(y) >= _ENOUGH_LABELS and len(distinct_labels(y)) > 1
    ):
        return "gaps"
    else:
        is_suspect = len(np.unique(stored)) > 1
    return "ambiguous" if is_suspect else "zeros"


def read_sparse(table: Any, name: str, y: Array | None, labels: Array | None) -> Array:
    """A sparse matrix as an array, masked where its `empty_cells` are gaps."""
    as_log = f"AnswerLog(coo.row, coo.col, coo.data), where coo is {name}.tocoo()"
    check_limit(
        f"The number of cells in the sparse {name}, which has to be made dense,",
        math.prod(table.shape),
        _MOST_SPARSE_CELLS,
        f"If an empty cell means that the member was not asked, pass {as_log}.",
    )
    if (meaning := empty_cells(table, y, labels)) == "ambiguous":
        raise ValueError(
            f"{name} is sparse, and its empty cells may mean the answer 0 or no "
            f"answer. For the first, pass {name}.toarray(). For the second, list the "
            f"possible answers in labels, or pass {as_log}."
        )
    values = gather(table, name)
    return np.ma.masked_equal(values, 0) if meaning == "gaps" else values
