"""Normalise text labels that differ in case or spaces, and detect blank ones."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import distinct_labels, encode, family, fill_gaps
from .._utils.validation import Array, abbreviate
from .names import spelling

#: What ``astype(str)`` makes of a gap. "None" and "Nan" are words, so they are labels.
_GAPS = {"", "nan", "NaN", "<NA>"}
_BOOLEANS = {"false": 0.0, "true": 1.0}


def folded(label: str) -> str:
    """A label without its letter case and its outer spaces."""
    return label.strip().casefold()


def _grouped(
    labels: Collection[str], key: Callable[[str], str]
) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for label in sorted(labels):
        groups.setdefault(key(label), []).append(label)
    return groups


@dataclass(frozen=True)
class Speller:
    """Decides which labels in text are the same answer, and which are no answer.

    A label that equals a class, ignoring case and surrounding spaces, becomes that
    class. Other labels that are equal in that sense get their most frequent spelling.
    """

    classes: Array | None = None
    #: Whether the answers differ by row, so that the `classes` are only the truths.
    is_open: bool = False
    #: Whether the commonest spelling is taken within each row, not in the whole table.
    by_row: bool = False
    #: Whether other labels than the `classes` may be true.
    may_lack_classes: bool = False

    @classmethod
    def after_fit(cls, known: Array | None, is_open: bool) -> "Speller":
        """A speller that treats each new row separately. `known` comes from fit."""
        return cls(None if is_open else known, is_open, by_row=True)

    def plan(self, labels: Array) -> tuple[dict[str, str | None], list[list[str]]]:
        """Plan the changes for the distinct `labels` of a table.

        Return a dict from each label that changes to its class, or to None if it means
        missing, and the groups of other labels that differ only in spelling.
        """
        if not labels.size or family(labels) != "strings":
            return {}, []
        known: set[str] = set()
        # If y is numeric, case is kept, because a combiner learns what each spelling
        # means.
        case_matters = self.classes is not None
        if self.classes is not None and family(self.classes) == "strings":
            known = set(distinct_labels(self.classes).tolist())
            trimmed = set(map(str.strip, known))
            case_matters = len(set(map(folded, known))) < len(trimmed)
        key = str.strip if case_matters and not self.is_open else folded
        of_classes = _grouped(known, key)
        new: dict[str, str | None] = {}
        alike = []
        for shared, spellings in _grouped(set(labels.tolist()) - known, key).items():
            if len(meant := of_classes.get(shared, [])) == 1:
                new |= dict.fromkeys(spellings, meant[0])
            elif meant:
                new |= {s: s.strip() for s in spellings if s.strip() in meant}
            else:
                new |= {s: None for s in spellings if s.strip() in _GAPS}
                if len(others := [s for s in spellings if s not in new]) > 1:
                    alike.append(others)
        return new, alike

    def apply(
        self, labels: Array, codes: Array, rows: Array, members: Array
    ) -> tuple[Array, Array, Array]:
        """The `labels` respelt, a mask of those that are no answer, and new `codes`.

        Each answer has a position among the sorted `labels`, a row and a member.
        """
        (new, alike), old = self.plan(labels), labels.tolist()
        if alike:
            numbers = {s: i for i, spellings in enumerate(alike) for s in spellings}
            group = np.array([*(numbers.get(label, -1) for label in old), -1])
            cells = np.flatnonzero(group[codes] >= 0)
            if self.may_lack_classes and not self.is_open:
                _refuse_mixed_case(old, group, codes[cells], members[cells])
            scope = rows[cells] * (self.by_row or self.is_open)
            codes = codes.copy()
            codes[cells] = _commonest(old, group, codes[cells], scope)
        is_gap = np.array([new.get(label, label) is None for label in old])
        dtype = "O" if labels.dtype.kind == "O" else "U"
        return np.array([new.get(s) or s for s in old], dtype), is_gap, codes

    def respell(
        self, values: Array, gaps: Array | None, found: Collection[str] = ()
    ) -> tuple[Array, Array | None]:
        """A wide table respelt, and a mask of the text that means no answer.

        `found` has the distinct values, if they are known.
        """
        if family(values) != "strings":
            return values, None
        labels = np.array(sorted(found), object) if found else distinct_labels(values)
        if not any(self.plan(labels)):
            return values, None
        codes = encode(values, labels).reshape(len(values), -1)
        present = np.ones(codes.shape, bool) if gaps is None else ~gaps
        cells = np.nonzero(present.reshape(codes.shape))
        labels, is_gap, codes[cells] = self.apply(labels, codes[cells], *cells)
        values, blanks = (a[codes].reshape(values.shape) for a in (labels, is_gap))
        if gaps is not None:  # a placeholder may be an unused spelling
            blanks &= ~gaps
        empty = blanks if gaps is None else blanks | gaps
        values = fill_gaps(values, empty) if empty.any() else values
        return values, blanks if blanks.any() else None


def _commonest(labels: list[str], group: Array, codes: Array, scope: Array) -> Array:
    """Replace each code by the most frequent one of its `group` in its `scope`.

    A label without surrounding spaces is preferred, and a tie goes to the first.
    """
    pairs, position, counts = np.unique(
        scope.astype(np.int64) * len(labels) + codes,
        return_inverse=True,
        return_counts=True,
    )
    scopes, used = np.divmod(pairs, len(labels))
    has_spaces = np.array([label != label.strip() for label in labels])
    contests = scopes * len(labels) + group[used]
    ranked = np.lexsort([-counts, has_spaces[used], contests])
    return used[ranked[np.searchsorted(contests[ranked], contests)]][position]


def _refuse_mixed_case(
    labels: list[str], group: Array, codes: Array, members: Array
) -> None:
    """Refuse a label that several members each give in two cases, as "a" and "A"."""
    used: dict[tuple[int, int], set[str]] = {}
    for member, code in set(zip(members.tolist(), codes.tolist())):
        used.setdefault((member, group[code]), set()).add(labels[code].strip())
    mixed = {
        key[0]: sorted(each) for key, each in sorted(used.items()) if len(each) > 1
    }
    if len(mixed) > 1:
        first, second, *_ = min(mixed.values())
        raise ValueError(
            f"Several members give answers that differ only in case, such as {first!r} "
            f"and {second!r}. List the classes in labels: both spellings if they are "
            "two classes, and one if they are the same."
        )


def numbers_as_text(values: Array, known: Array | None, is_open: bool) -> Array:
    """Convert numbers to text at predict, if fit saw answers such as the text "1".

    A CSV column with "1", "2" and "unsure" is read as text, but a batch without
    "unsure" is read as numbers. If no `known` answer looks like a number, numbers are
    left unchanged, and are refused later.
    """
    if known is None or family(known) != "strings" or values.dtype.kind not in "biufO":
        return values
    texts = set(known.tolist())
    # In a table with a column of NaN, True has been converted to 1.0.
    by_value = {
        _BOOLEANS[folded(t)]: t for t in sorted(texts) if folded(t) in _BOOLEANS
    }
    for text in sorted(texts):
        with suppress(ValueError):
            if math.isfinite(float(text)):
                by_value[float(text)] = text
    if not (is_open or by_value):
        return values

    def as_text(value: Any) -> Any:
        if isinstance(value, bool | np.bool_):
            return str(value)
        if not (isinstance(value, int | float | np.number) and math.isfinite(value)):
            return value
        if (text := spelling(value)) in texts:
            return text
        # Other fractions may be scores rather than labels, so they stay numbers.
        return by_value.get(
            float(value), text if is_open or value == int(value) else value
        )

    objects = values.astype(object)
    data = np.ma.getdata(objects)
    if set(map(type, data.flat)) != {str}:
        data.flat[:] = np.fromiter(map(as_text, data.flat), object, data.size)
    return objects


def classes_of_truth(truth: Array) -> Array | None:
    """The text labels in y, without blanks and variants that only add spaces."""
    if family(truth) != "strings":
        return None
    own = set(distinct_labels(truth).tolist())
    trimmed = {label.strip() if label.strip() in own else label for label in own}
    return np.array(sorted(filter(str.strip, trimmed)) or ["?"], object)


def check_one_spelling(truth: Array, name: str) -> None:
    """Refuse classes that differ only by case, unless they are single letters."""
    if family(truth) != "strings":
        return
    spellings = _grouped(distinct_labels(truth).tolist(), folded)
    if alike := [each for key, each in spellings.items() if each[1:] and key[1:]]:
        raise ValueError(
            f"{name} has classes that differ only in case or spaces: "
            f"{abbreviate(alike, 3)}. List the true classes in labels."
        )
