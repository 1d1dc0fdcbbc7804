"""Read the true targets and the groups that accompany a table."""

from typing import Any

from .._utils.arrays import as_array, encode_by_appearance, read_with_gaps
from .._utils.fitting import one_target
from .._utils.validation import Array
from .containers import with_blanks
from .spelling import Speller, classes_of_truth

ABOUT_NO_TRUTH = (
    'Pass missing="skip" to leave out the samples whose true target is missing.'
)


def read_groups(groups: Any, n_samples: int, name: str = "groups") -> Array | None:
    """A code for each sample's label, in order of first appearance."""
    if groups is None:
        return None
    values = as_array(groups, name)
    if values.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(
            f"{name} must have shape ({n_samples},), a label for each sample; got "
            f"{values.shape}."
        )
    return encode_by_appearance(values.ravel())


def read_truth(
    y: Any, name: str, missing: str, is_one_column: bool, labels: Array | None = None
) -> tuple[Array | None, Array | None]:
    """The targets as a 2-D array, and a mask of the missing; None if all are."""
    if y is None:
        return None, None
    gap_hint = ABOUT_NO_TRUTH if missing == "raise" else None
    truth, _, gaps = read_with_gaps(y, name, gap_hint, may_be_empty=is_one_column)
    speller = Speller(classes_of_truth(truth) if labels is None else labels)
    truth, blanks = speller.respell(truth, gaps)
    gaps = with_blanks(gaps, blanks, name, gap_hint)
    if is_one_column:
        truth = one_target(truth)
    if truth.ndim > 2:
        raise ValueError(f"{name} must have one or two dimensions, got {truth.shape}.")
    if gaps is not None and gaps.all():
        return None, None
    shape = len(truth), -1
    return truth.reshape(shape), None if gaps is None else gaps.reshape(shape)


def speller_for(
    truth: Array | None, no_truth: Array | None, labels: Array | None, is_open: bool
) -> Speller:
    """The `Speller` for answers, given `labels` or the results of `read_truth`."""
    if labels is not None:
        return Speller(labels)
    return Speller(
        truth, is_open, may_lack_classes=truth is None or no_truth is not None
    )
