"""Convert any supported container to an array, with masks of its missing values."""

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
from .spelling import Speller

MISSING = ("raise", "skip", "wrong")
ABOUT_MISSING = (
    'Pass missing="skip" if the member was not asked (no vote and no error), or '
    'missing="wrong" if it failed to answer (no vote, and an error).'
)
_ABOUT_MISSING_IN_BLEND = "Pass missing='skip' if that member casts no vote there."
#: With this many true labels and no 0 among them, an empty sparse cell means no answer.
_ENOUGH_LABELS = 20
_MAX_SPARSE_CELLS = 500_000_000
_AS_LOG = "AnswerLog(coo.row, coo.col, coo.data), where coo is {}.tocoo()"


@dataclass(frozen=True)
class Cells:
    """A table's values. A gap holds another cell's value as a placeholder."""

    values: Array
    #: Masks of the same shape, or None if nothing is masked or missing.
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
        speller: Speller | None = None,
        finite: bool = True,
    ) -> "Cells":
        """Read a table, normalising its spelling if `speller` is given.

        Under ``missing="raise"``, only a mask may make a gap.
        """
        check_choice("missing", missing, MISSING)
        cure = _ABOUT_MISSING_IN_BLEND if for_blend else ABOUT_MISSING
        gap_hint = cure if missing == "raise" else None
        values, masked, gaps, distinct = read_values(
            table, name, gap_hint, may_be_empty=True, columns=columns, finite=finite
        )
        if speller is None:
            return cls(values, masked, gaps)
        values, blanks = speller.respell(values, gaps, distinct)
        return cls(values, masked, with_blanks(gaps, blanks, name, gap_hint))

    @property
    def is_empty(self) -> bool:
        """Whether every cell is a gap, so that the type of the values means nothing."""
        return self.gaps is not None and bool(self.gaps.all())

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
    gaps: Array | None, blanks: Array | None, name: str, gap_hint: str | None
) -> Array | None:
    """Add the blanks to the gaps. If `gap_hint` is given, raise with that hint."""
    if blanks is None:
        return gaps
    if gap_hint:
        raise ValueError(
            f"{name}[{', '.join(map(str, np.argwhere(blanks)[0]))}] is blank or 'nan', "
            f"which is a missing value. {gap_hint}"
        )
    return blanks if gaps is None else blanks | gaps


def lacks_zero(labels: Array | None) -> bool:
    """Whether the possible answers are numbers, and 0 is not among them."""
    return labels is not None and family(labels) == "numbers" and bool(labels.all())


def has_sparse_gaps(table: Any, name: str, y: Array | None, labels: Any) -> bool:
    """Whether the empty cells of a sparse table mean no answer, and not zero.

    `y` holds the known true labels, and `labels` all possible answers. If they do not
    settle the question, the table is refused.
    """
    stored = table.tocoo().data
    if table.ndim != 2 or len(stored) == math.prod(table.shape):
        return False
    if has_fractions(stored) or (y is not None and has_fractions(y)):
        # Numbers and probabilities can be 0, unless the targets lie far from it.
        if y is None or family(y) != "numbers":
            return False
        is_suspect = y.min() > np.ptp(y) / 10 and len(distinct_labels(y)) > 2
    elif labels is not None:
        return lacks_zero(labels) and (y is None or lacks_zero(y))
    elif not stored.all() or (y is not None and not lacks_zero(y)):
        return False
    elif y is not None and len(y) >= _ENOUGH_LABELS and len(distinct_labels(y)) > 1:
        return True
    else:
        is_suspect = len(np.unique(stored)) > 1
    if is_suspect and stored.all():
        raise ValueError(
            f"{name} is sparse, and its empty cells may mean the answer 0 or no "
            f"answer. If they mean 0, pass {name}.toarray(). If they mean no answer, "
            f"list the possible answers in labels, or pass {_AS_LOG.format(name)}."
        )
    return False


def read_sparse(table: Any, name: str, has_gaps: bool) -> Array:
    """A sparse matrix as an array. If it `has_gaps`, its zeros are masked."""
    check_limit(
        f"The number of cells in the sparse {name}, which has to be made dense,",
        math.prod(table.shape),
        _MAX_SPARSE_CELLS,
        "If an empty cell means that the member was not asked, pass "
        f"{_AS_LOG.format(name)}.",
    )
    values = gather(table, name)
    return np.ma.masked_equal(values, 0) if has_gaps else values
