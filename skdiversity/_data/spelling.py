"""Labels as files hold them: in another case, with stray spaces, or blank."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from .._utils.arrays import distinct_labels, encode, family, fill_gaps
from .._utils.validation import Array, abbreviate

#: What ``astype(str)`` makes of a gap. "None" is one only beside known classes.
_GAPS = {"", "nan", "<na>"}


def _folded(label: str) -> str:
    return label.strip().casefold()


def respell(
    values: Array, classes: Array | None, found: Collection[str] = ()
) -> tuple[Array, Array | None]:
    """Text in the spelling of the `classes`, and a mask of what means no answer.

    A label that equals one class after trimming and folding its case is that class.
    Other labels that are equal in that way take their commonest spelling. `found`
    has the distinct values, if they are known.
    """
    if family(values) != "strings":
        return values, None
    has_classes = classes is not None and family(classes) == "strings"
    known = (
        set(distinct_labels(classes).tolist())
        if classes is not None and has_classes
        else set()
    )
    distinct = np.array(sorted(found), object) if found else distinct_labels(values)
    if not (others := [label for label in distinct.tolist() if label not in known]):
        return values, None
    of_classes, of_others = _by_folded(known), _by_folded(others)
    blanks = _GAPS | ({"none"} if has_classes else set())
    gaps = {
        label for key in blanks - set(of_classes) for label in of_others.pop(key, ())
    }
    new: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for key, spellings in of_others.items():
        if len(meant := of_classes.get(key, [])) == 1:
            new |= dict.fromkeys(spellings, meant[0])
        elif meant:  # the classes differ by case, so only the spaces may go
            new |= {s: s.strip() for s in spellings if s.strip() in meant}
        elif len(spellings) > 1:
            counts = counts or Counter(values.ravel().tolist())
            usual = max(spellings, key=lambda s: (s == s.strip(), counts[s]))
            new |= dict.fromkeys(spellings, usual)
    if not (new or gaps):
        return values, None
    codes, labels = encode(values, distinct), distinct.tolist()
    is_gap = np.array([label in gaps for label in labels])[codes]
    dtype = "O" if values.dtype.kind == "O" else "U"
    values = np.array([new.get(label, label) for label in labels], dtype)[codes]
    return (fill_gaps(values, is_gap), is_gap) if gaps else (values, None)


def _by_folded(labels: Collection[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(labels):
        spellings.setdefault(_folded(label), []).append(label)
    return spellings


def classes_of_truth(truth: Array) -> Array | None:
    """The truth's own labels, without blanks and those that only add spaces."""
    if family(truth) != "strings":
        return None
    own = set(distinct_labels(truth).tolist())
    trimmed = {label.strip() if label.strip() in own else label for label in own}
    return np.array(sorted(filter(str.strip, trimmed)) or ["?"], object)


def check_one_spelling(truth: Array, name: str) -> None:
    """Refuse classes that differ only by case, unless they are single letters."""
    if family(truth) != "strings":
        return
    spellings = _by_folded(distinct_labels(truth).tolist())
    if alike := [each for key, each in spellings.items() if each[1:] and key[1:]]:
        raise ValueError(
            f"{name} has classes that differ only in case or spaces: "
            f"{abbreviate(alike, 3)}. List the true classes in labels."
        )
