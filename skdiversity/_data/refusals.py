"""Refuse answers that can be read, but probably not as they were meant.

Each rule is stated in doc/reference/tables.rst, with its cure. Anything that the caller
has stated in `labels`, `scoring` or `delta` is accepted.
"""

import numpy as np

from .._utils.arrays import distinct_labels, encode, family, spread_rows
from .._utils.validation import Array, abbreviate, warn
from .predictions import Predictions

#: With more distinct labels than this, new ones are expected: the answers may be open,
#: or fit may have seen only some of the classes.
MANY_LABELS = 50
#: The number of a member's answers that may, by chance, be of a class that y lacks.
_MAX_UNKNOWN_BY_CHANCE = 12
#: Common placeholders for a missing number: -99, -999 and so on.
_MARKERS = [1.0 - 10**digits for digits in range(2, 16)]
_UNKNOWN_LABEL_HINT = (
    " If a value means no answer, replace it with NaN or None and pass missing. To "
    "count such answers as errors, list the classes in labels; if the answers differ "
    'by sample, pass labels="open".'
)


def _sample(table: Predictions) -> tuple[Predictions, Array]:
    """Some rows that have a truth, if any has, and a mask of their answers."""
    rows = np.arange(len(table.y_pred))
    rows = rows if table.has_truth is None else rows[table.has_truth]
    most = max(500, 2**16 // len(table.names))
    some = table.take(rows[spread_rows(len(rows), most)])
    everywhere = np.ones(some.y_pred.shape[:2], bool)
    return some, everywhere if some.answered is None else some.answered


def _show(labels: Array) -> str:
    return "{" + abbreviate(repr(label)[:40] for label in labels.tolist()) + "}"


def check_labels(
    table: Predictions,
    known: Array,
    arguments: tuple[str, str],
    *,
    takes_labels: bool = True,
) -> None:
    """Refuse whole numbers that are measurements, and answers outside y's classes.

    `known` holds all true labels that are not missing. `takes_labels` is False if the
    caller has no `labels` argument for the message to suggest.
    """
    name, y_name = arguments
    some, present = _sample(table)
    truth = np.broadcast_to(some.targets(), present.shape)
    wrong = present & (some.y_pred != truth)
    classes = distinct_labels(known)
    has_many = takes_labels and family(classes) == "numbers" and len(classes) > 10
    if has_many and _are_near_misses(some, wrong, present):
        raise ValueError(
            f"{y_name} and {name} hold many different whole numbers, and most answers "
            "are near misses, as in a regression. For a regression, pass a regression "
            "metric as scoring, or pass delta, the smallest difference that counts as "
            "an error. If they are classes, list them in labels."
        )
    is_unknown = family(classes) == "numbers" and classes[0] == -1 and len(classes) > 2
    is_unknown = is_unknown and takes_labels and np.count_nonzero(known == -1) >= 20
    if is_unknown and not (table.decode(table.y_pred) == -1).any():
        raise ValueError(
            f"{y_name} holds -1, which no member answers. If it marks an unknown "
            'label, replace it with None or NaN and pass missing="skip". If it is a '
            "class, list the classes in labels."
        )
    not_a_class = wrong & (encode(some.y_pred, classes) == len(classes))
    if not not_a_class.any():
        return
    # Good-Turing estimate: the classes missing from y are about as frequent as those
    # that occur in it once.
    counts = np.bincount(encode(known, classes).ravel())
    n_single = int(np.sum(counts == 1))
    if n_single >= 100 * (1 + 2 * np.count_nonzero(counts > 1)):
        n_single = 0  # targets that almost never repeat are not classes
    unseen = (n_single + 2 * np.sqrt(n_single)) / known.size * wrong.sum(axis=0)
    allowed = unseen + np.maximum(0.05 * present.sum(axis=0), _MAX_UNKNOWN_BY_CHANCE)
    is_culprit = not_a_class.sum(axis=0) > allowed
    if len(classes) == 1:  # as in a fold of a sorted file
        is_culprit[:] = False
    if (not_a_class == present).all() and (
        len(classes) > 1 or family(classes) != "numbers"
    ):
        is_culprit |= present.any(axis=0) & (n_single < len(classes))
    if is_culprit.any():
        who = abbreviate((repr(table.names[i]) for i in np.flatnonzero(is_culprit)), 4)
        raise ValueError(
            f"In {name}, over 5% of the answers of {who} are not classes of {y_name}: "
            f"{_show(distinct_labels(some.y_pred[not_a_class & is_culprit]))}, where "
            f"the classes are {_show(classes)}. Write both in the same labels, as with "
            "classes_[indices]." + _UNKNOWN_LABEL_HINT * takes_labels
        )
    if len(classes) > 1:
        check_not_renamed(distinct_labels(some.y_pred[present]), known, arguments)


def _are_near_misses(table: Predictions, wrong: Array, present: Array) -> bool:
    """Whether most answers are wrong, and those still correlate with the truth."""
    if wrong.sum() <= present.sum() / 2:
        return False
    rows = wrong.any(axis=1)
    truth = np.broadcast_to(table.targets(), wrong.shape)
    truth, guesses = (
        np.mean(each[rows], axis=1, where=wrong[rows], dtype=float)
        for each in (truth, table.y_pred.clip(truth.min(), truth.max()))
    )
    if not (np.ptp(truth) and np.ptp(guesses)):
        return False
    least = np.clip(3.6 / np.sqrt(len(truth)), 0.15, 0.9)
    return bool(np.corrcoef(truth, guesses)[0, 1] > least)


def check_not_renamed(answers: Array, known: Array, arguments: tuple[str, str]) -> None:
    """Refuse answers that seem to use another encoding of the classes than y.

    The sign is a frequent class that is never predicted, together with an answer that
    is not a class, as when 0 and 1 stand for 1 and 2. `answers` holds the distinct
    ones.
    """
    if family(answers) != family(known):
        return  # check_same_family reports this
    classes, counts = np.unique(known, return_counts=True)
    is_common = counts > max(_MAX_UNKNOWN_BY_CHANCE, known.size / 4)
    if (is_common & ~np.isin(classes, answers)).any() and not np.isin(
        answers, classes
    ).all():
        raise ValueError(
            f"The classes of {arguments[1]} are {_show(classes)}, but {arguments[0]} "
            f"holds {_show(answers)}. Write both in the same labels, as with "
            "classes_[indices]."
        )


def warn_of_new_labels(table: Predictions, labels: Array) -> None:
    """Warn at predict about members that often give labels not seen in fit.

    Like the drift warning it changes no result, so it may depend on the batch.
    """
    some, present = _sample(table)
    if len(labels) > MANY_LABELS or family(some.y_pred) != family(labels):
        return
    new = present & (encode(some.y_pred, labels) == len(labels))
    has_drifted = new.sum(axis=0) > np.maximum(
        0.4 * present.sum(axis=0), _MAX_UNKNOWN_BY_CHANCE
    )
    if has_drifted.any():
        who = abbreviate((repr(table.names[i]) for i in np.flatnonzero(has_drifted)), 4)
        warn(
            f"In X, {who} often answered {_show(distinct_labels(some.y_pred[new]))}, "
            f"but the labels seen in fit are {_show(labels)}. Write both in the same "
            "labels. If a value means no answer, replace it with NaN or None."
        )


def check_open_answers(table: Predictions, arguments: tuple[str, str]) -> None:
    """Refuse open answers in text if none of them equals its true answer."""
    some, present = _sample(table)
    is_text = family(some.y_pred) == "strings"
    if some.y_true is None or not is_text or present.any(axis=1).sum() < 10:
        return
    if not (present & (some.y_pred == some.y_true)).any():
        row, member = np.argwhere(present)[0]
        raise ValueError(
            f"No answer in {arguments[0]} equals its truth in {arguments[1]}. One is "
            f"{some.y_pred.item(row, member)!r}, where the truth is "
            f"{some.y_true.item(row, 0)!r}. Use the same format for both."
        )


def marker_bound(values: Array, known: Array | None) -> float:
    """In a regression, the value below which -99, -999 and so on mean no answer.

    It is twice the lowest target or other answer, and at most 0. Any other number, such
    as -1 or 0, could be a real prediction and is treated as one.
    """
    lowest = float(values.min())
    if lowest in _MARKERS:
        others = values[~np.isin(values, _MARKERS)]
        lowest = float(others.min()) if others.size else lowest
    if known is not None and family(known) == "numbers":
        lowest = min(lowest, float(known.min()))
    return 2 * min(lowest, 0)


def check_no_marker(table: Predictions, bound: float, name: str) -> None:
    """Refuse a value such as -999 that lies below the `marker_bound`."""
    if table.y_pred.min() >= min(bound, _MARKERS[0] + 1):
        return
    is_marker = np.isin(table.y_pred, [value for value in _MARKERS if value < bound])
    is_marker &= True if table.answered is None else table.answered
    if is_marker.any():
        row, member = np.argwhere(is_marker)[0]
        raise ValueError(
            f"In row {row} of {name}, {table.names[member]!r} has "
            f"{table.y_pred[row, member]:.0f}, far below all other answers. If it "
            'means no answer, replace it with NaN, and pass missing="skip".'
        )


def check_truth_is_not_masked(table: Predictions, name: str) -> None:
    """Refuse to blend logits if a member gives the true class a logit of -inf."""
    if table.y_true is None or table.labels is None:
        return
    is_true = encode(table.y_true, table.labels) == np.arange(len(table.labels))
    is_masked = (np.isneginf(table.y_pred) & is_true[:, None]).any(axis=2)
    is_masked &= True if table.answered is None else table.answered
    is_masked &= True if table.has_truth is None else table.has_truth[:, None]
    if is_masked.any():
        row, member = np.argwhere(is_masked)[0]
        raise ValueError(
            f"In row {row} of {name}, a logit of -inf from {table.names[member]!r} "
            "rules out the true class, and no weighted sum of logits can undo that. "
            "Blend their softmax instead, with response='predict_proba'."
        )


def check_class_order(table: Predictions, name: str) -> None:
    """Refuse scores that are clearly lower for the true class than for the others."""
    some, present = _sample(table)
    labels, scores = table.labels, some.y_pred
    assert labels is not None
    if len(scores) * len(labels) > 2**16:  # many classes need few rows
        rows = spread_rows(len(scores), max(100, 2**16 // len(labels)))
        some, present, scores = some.take(rows), present[rows], scores[rows]
    truth = encode(some.targets(), labels) == np.arange(len(labels))
    if scores.ndim == 2:
        scores, truth = scores[:, :, None], truth[:, 1:]
    shares = present / np.maximum(present.sum(axis=1, keepdims=True), 1)
    mean, centred = np.einsum("smc,sm->sc", scores, shares), truth - truth.mean(axis=0)
    products = np.einsum("sc,sc->s", mean - mean.mean(axis=0), centred)
    # Out of fold, an uninformative member is slightly anticorrelated with y.
    limit = min(-3.5 * np.sqrt(products @ products), -0.02 * (centred**2).sum())
    if len(scores) < 20 or products.sum() >= limit:
        return
    cure = (
        f"They were read in the order {abbreviate(labels)}. List the classes in "
        "labels, in the order of the columns."
    )
    if table.y_pred.ndim == 2:
        first, second = labels.tolist()
        cure = (
            f"Each was read as the score of class {second!r}. If it is the score of "
            f"{first!r}, pass labels=[{second!r}, {first!r}]."
        )
    raise ValueError(
        f"The columns of {name} seem to be for other classes: a class gets lower "
        f"scores on the rows where it is the true class than on the other rows. {cure}"
    )
