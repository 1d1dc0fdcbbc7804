"""Checks that the members' labels are those of the truth, and mean what they say.

Each check warns, and returns what it suspects, for a report to repeat.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._utils.arrays import column_names, distinct_labels, encode, family, spread_rows
from .._utils.validation import Array, abbreviate, warn
from .misreadings import check_class_order, check_gap_markers
from .predictions import Misreading, Predictions
from .probabilities import are_bits
from .task import TASKS

_PREFIX = re.compile(r"^(the )?(answer|option|choice|label)( is)?[: ]+")
_ENCLOSING = "\"'`*()[]{} \t\r\n"
#: With fewer true labels, one member's honest errors can look like other labels.
_ENOUGH_FOR_ONE_MEMBER = 100


def check_answers(
    table: Predictions,
    known: Array | None,
    arguments: tuple[str, str],
    may_abstain: bool,
) -> set[Misreading]:
    """The checks on what the members say. `known` has the truths that are no fillers.

    An estimator that is given `labels` takes any other answer for an abstention.
    """
    if table.task in TASKS.values():
        if known is None or table.labels is None or table.targets().shape[1] > 1:
            return set()
        labelled = table if table.has_truth is None else table.take(table.has_truth)
        return check_class_order(labelled, arguments[0])
    doubts = check_labels(table, arguments) if table.task == "labels" else set()
    possible = known if table.labels is None else table.labels
    if doubts or possible is None or (may_abstain and table.labels is not None):
        return doubts
    return check_gap_markers(table, possible, arguments[0])


def check_labels(table: Predictions, arguments: tuple[str, str]) -> set[Misreading]:
    """Compare the answers with the truth, where it is known, and with each other."""
    name, source = arguments
    y, answers, answered = table.y_true, table.y_pred, table.answered
    check = partial(check_labels_match, labels=table.labels, name=name, source=source)
    if y is not None and family(y) != family(answers):
        return set()
    if y is not None and table.has_truth is None:
        return check(y, answers, answered, table.names)
    doubts: set[Misreading] = set()
    if y is not None and table.has_truth is not None:
        known = table.take(table.has_truth)
        y, there = known.targets(), known.answered
        if len(y) >= _ENOUGH_FOR_ONE_MEMBER or y.shape[1] > 1:
            doubts = check(y, known.y_pred, there, table.names)
        else:  # all members as one
            repeated = np.repeat(y, len(table.names), axis=0)
            there = None if there is None else there.reshape(-1, 1)
            doubts = check(repeated, known.y_pred.reshape(-1, 1), there, ["all"])
    if doubts:
        return doubts
    if table.labels is not None:
        return check(None, answers, answered, table.names, source="labels")
    return _check_spellings(answers, y)


def check_new_labels(table: Predictions, labels: Array) -> set[Misreading]:
    """Compare the answers at predict with the `labels` that fit knew."""
    answers = table.y_pred, table.answered, table.names
    doubts = check_labels_match(None, *answers, labels=labels, name="X", source="fit")
    return doubts or check_gap_markers(table, labels, "X")


def _check_spellings(answers: Array, y: Array | None) -> set[Misreading]:
    """Warn of answers that differ only in spelling, unless the truth has them all."""
    if family(answers) != "strings":
        return set()
    sample = answers[spread_rows(len(answers), max(500, 2**19 // answers.shape[1]))]
    in_y = set() if y is None else set(y.ravel().tolist())
    spellings: dict[str, list[str]] = {}
    for label in sorted(in_y.union(distinct_labels(sample).tolist())):
        spellings.setdefault(plain_spelling(label), []).append(label)
    alike = [each for each in spellings.values() if each[1:] and set(each) - in_y]
    if not alike:
        return set()
    warn(
        "These answers differ only in spelling, and count as different classes: "
        f"{abbreviate(alike, 3)}. Mind case and spaces, or list them all in labels."
    )
    return {"other labels"}


def check_labels_match(
    y: Array | None,
    answers: Array,
    answered: Array | None = None,
    names: Sequence[str] | None = None,
    *,
    labels: Array | None = None,
    name: str = "y_pred",
    source: str = "y_true",
) -> set[Misreading]:
    """Warn where members seem to spell or number the classes in another way than `y`.

    `labels` are further classes that are known. Without `y`, as when a fitted
    combiner predicts, the answers are compared with those alone. An answer that is
    merely no class, like "unsure" or a 10 on a scale to 3, is an honest error.
    """
    n_members = answers.shape[1]
    cells = 2**16 if family(answers) == "numbers" else 2**19
    rows = spread_rows(len(answers), max(500, cells // n_members))
    sample = answers[rows]
    known = [part for part in (y, labels) if part is not None]
    if family(answers) != family(known[0]):
        return set()
    known = [part for part in known if family(part) == family(known[0])]
    some_truth = known[0] if y is None else y[rows]
    if (
        family(sample) == family(some_truth) == "numbers"
        and np.isin(sample, some_truth).all()
    ):
        return set()
    classes = distinct_labels(np.concatenate([distinct_labels(k) for k in known]))
    there = np.ones(sample.shape, dtype=bool) if answered is None else answered[rows]
    strange = (encode(sample, classes) == len(classes)) & there
    truth = None if y is None else encode(y[rows].reshape(len(rows), -1), classes)
    spellings = set(map(plain_spelling, classes.tolist()))
    nothing_matches = bool((strange == there).all())
    culprits: list[int] = []
    for i in np.flatnonzero(strange.any(axis=0)).tolist():
        column = sample[there[:, i], i]
        strangers = distinct_labels(sample[strange[:, i], i])
        target = None if truth is None else truth[there[:, i], i % truth.shape[1]]
        if spellings.intersection(map(plain_spelling, strangers.tolist())):
            culprits.append(i)
        elif strange[:, i].sum() == len(column):
            is_many = len(column) >= 10
            if len(classes) > 1:
                is_culprit = nothing_matches or is_many
            else:  # a table of right and wrong may well be all wrong
                is_bits = are_bits(classes) and are_bits(strangers)
                is_culprit = nothing_matches and is_many and not is_bits
            if is_culprit:
                culprits.append(i)
        elif len(classes) > 1 and _is_renamed(column, target, classes):
            culprits.append(i)
    if culprits:
        names = column_names(None, n_members) if names is None else names
        who = abbreviate((repr(names[i]) for i in culprits), 4)
        used = distinct_labels(sample[:, culprits][there[:, culprits]])
        warn(
            f"The labels in {name} do not seem to be those of {source}, and an answer "
            f"in other labels counts as wrong. {source} has {_show(classes)}, but "
            f"{'the members' if len(culprits) == n_members else who} answered "
            f"{_show(used)}. Give both in the same labels: mind case and spaces, and "
            "turn indices into labels with classes_[indices].",
        )
        return {"other labels"}
    return set()


def _show(labels: Array) -> str:
    return "{" + abbreviate(repr(label)[:40] for label in labels.tolist()) + "}"


def plain_spelling(label: Any) -> Any:
    """A label without what a typist, a language model or a CSV file may have added."""
    if not isinstance(label, str):
        return label
    text = _PREFIX.sub("", label.casefold().strip(_ENCLOSING))
    text = text.removesuffix(".0").rstrip(".:,;!").strip(_ENCLOSING)
    return text or label


def _renamings(distinct: Array, classes: Array) -> Iterator[Array]:
    """The positions in `classes` that a member's distinct answers may stand for."""
    codes, n_classes = encode(distinct, classes), len(classes)
    unused = np.setdiff1d(np.arange(n_classes), codes)
    if len(distinct) == n_classes and len(unused) == 1:
        yield np.where(codes == n_classes, unused[0], codes)
    if family(distinct) == family(classes) == "numbers" and len(unused):
        distinct = distinct.astype(float)
        yield encode(distinct, np.arange(n_classes))
        yield from (encode(distinct + shift, classes) for shift in (-1, 1))


def _is_renamed(column: Array, target: Array | None, classes: Array) -> bool:
    """Whether other names for a member's answers make sense of all of them."""
    distinct, codes = distinct_labels(column), encode(column, classes)
    for renaming in _renamings(distinct, classes):
        if renaming.max() == len(classes):
            continue
        if target is None:
            if len(column) >= 10 and np.mean(codes == len(classes)) >= 0.1:
                return True
            continue
        was, would_be = codes == target, renaming[encode(column, distinct)] == target
        gained, lost = np.sum(would_be & ~was), np.sum(was & ~would_be)
        never_answered = np.sum(~np.isin(target, codes))
        explained = np.sum(would_be & (codes == len(classes)))
        if explained >= 3 and gained >= max(2 * lost, never_answered / 8):
            return True
    return False


def looks_like_scores(table: Predictions) -> bool:
    """Whether labels are whole numbers on a scale, where most misses are near."""
    y_true, y_pred, answered = table.y_true, table.y_pred, table.answered
    if table.task != "labels" or y_true is None:
        return False
    if table.answer_kind != "classes" or table.vocabulary is not None:
        return False
    if {family(y_true), family(y_pred)} != {"numbers"}:
        return False
    rows = spread_rows(len(y_pred), max(500, 2**16 // y_pred.shape[1]))
    guesses = y_pred[rows].astype(float)
    truth = np.broadcast_to(y_true[rows], guesses.shape).astype(float)
    wrong = (guesses != truth) & (True if answered is None else answered[rows])
    truth, guesses = truth[wrong], guesses[wrong].clip(truth.min(), truth.max())
    levels, index = np.unique(np.r_[truth, guesses], return_inverse=True)
    if len(levels) < 4 or len(np.unique(guesses)) < 2 or len(guesses) < 20:
        return False
    # Among classes in no order, a wrong answer says nothing of which one was right.
    counts = np.bincount(index[len(truth) :], minlength=len(levels))
    below, mass = np.cumsum(counts), np.cumsum(counts * levels)
    distance = levels * (2 * below - below[-1]) + mass[-1] - 2 * mass
    by_chance = (distance / (below[-1] - counts))[index[: len(truth)]]
    excess = np.abs(guesses - truth) - 0.94 * by_chance
    noise = excess.std() / np.sqrt(np.count_nonzero(wrong.any(axis=1)))
    return bool(excess.mean() < -2 * noise)
