"""The one place where targets, predictions and weights are read and checked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import (
    NoSamplesError,
    as_array,
    check_same_family,
    column_names,
    distinct_labels,
    encode,
    encode_by_appearance,
    family,
    has_fractions,
    read_with_gaps,
    row_blocks,
)
from .._utils.validation import Array, abbreviate, check_choice, check_weights
from .misreadings import (
    Misreading,
    check_labels_match,
    check_row_numbers,
    check_same_index,
    check_second_class,
    looks_like_scores,
)

MISSING = ("raise", "skip", "wrong")
_ABOUT_MISSING = (
    'Pass missing="skip" if the member was not asked (no vote and no error), or '
    'missing="wrong" if it failed to answer (no vote, and an error).'
)
_ABOUT_NO_TRUTH = 'Pass missing="skip" to leave out the samples that have no truth.'
# How far rounding, also in half precision, takes a probability beyond 0 or 1.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Predictions:
    """Checked input. `y_true` has one column, or one for each member."""

    y_true: Array | None
    #: A cell without an answer holds some other cell's, or even probabilities.
    y_pred: Array
    weight: Array | None
    names: list[str]
    labels: Array | None = None
    #: "labels", "probabilities", "margins", "regression", or "bits": outputs in
    #: [0, 1] with targets of 0 or 1, wrong from a distance of 0.5.
    task: str = "labels"
    #: For each sample and member, or None where it would be all True. A member that
    #: was asked and did not answer has failed, which is an error.
    asked: Array | None = None
    answered: Array | None = None
    #: Each sample's group, numbered in order of first appearance.
    groups: Array | None = None
    #: The samples' positions in the caller's input, if any was dropped.
    rows: Array | None = None
    #: How many were dropped for having no truth or no answer.
    n_left_out: int = 0
    #: The ways in which the input was probably not read as it was meant.
    misread: frozenset[Misreading] = frozenset()

    @property
    def failed(self) -> Array | None:
        """Where a member was asked and gave no answer; None if that is nowhere."""
        if self.answered is None or self.answered is self.asked:
            return None
        failed = ~self.answered if self.asked is None else self.asked & ~self.answered
        return failed if failed.any() else None

    def refuse_failures(self, what: str) -> None:
        """Refuse failures to answer, where the size of an error is needed."""
        if self.failed is not None:
            raise ValueError(
                f'With missing="wrong" a missing answer is an error, but it has no '
                f'{what}. Pass missing="skip", or measure right or wrong.'
            )

    @property
    def looks_like_scores(self) -> bool:
        """Whether these labels seem to be ordered scores, such as from 1 to 5."""
        if self.task != "labels" or self.y_true is None:
            return False
        return looks_like_scores(self.y_true, self.y_pred, self.answered)

    def suspected(self, misread: Iterable[Misreading]) -> "Predictions":
        return replace(self, misread=self.misread.union(misread))

    def weighted(self, sample_weight: ArrayLike | None) -> "Predictions":
        """A table that was read without weights, with one for each row of its input."""
        weight = check_weights(sample_weight, len(self.y_pred) + self.n_left_out)
        if weight is None:
            return self
        weight = weight if self.rows is None else weight[self.rows]
        return _drop_empty_rows(replace(self, weight=weight))

    def take(self, rows: Array) -> "Predictions":
        """The table of some samples, chosen by positions or by a boolean mask."""

        def part(array: Array | None) -> Any:
            return None if array is None else array[rows]

        asked = _unless_all(part(self.asked))
        same = self.answered is self.asked
        positions = np.arange(len(self.y_pred)) if self.rows is None else self.rows
        groups = part(self.groups)
        return replace(
            self,
            y_true=part(self.y_true),
            y_pred=self.y_pred[rows],
            weight=part(self.weight),
            asked=asked,
            answered=asked if same else _unless_all(part(self.answered)),
            groups=None if groups is None else encode_by_appearance(groups),
            rows=positions[rows],
        )

    def targets(self) -> Array:
        """`y_true`, for the measures that cannot do without it."""
        if self.y_true is None:
            raise ValueError("This measure is about errors, so y_true cannot be None.")
        return self.y_true

    def answers(self) -> Array:
        """One answer for each sample and member: a label or a number."""
        if self.y_pred.ndim == 2:
            return self.y_pred
        if self.labels is None:
            raise ValueError(
                "This measure takes y_pred of shape (n_samples, n_members), got "
                f"{self.y_pred.shape}. For probabilities pass labels=, the class of "
                "each column, and the most probable class is used."
            )
        return self.labels[self.y_pred.argmax(axis=2)]

    def numbers(self, purpose: str) -> Array:
        """`answers`, which have to be numbers for this `purpose`."""
        answers = self.answers()
        if family(answers) != "numbers":
            raise ValueError(
                f"{purpose} is for real outputs, but y_pred holds {family(answers)}. "
                "Leave it out for labels."
            )
        return answers

    def probabilities(self) -> Array:
        """`y_pred`, which has to hold a distribution for each sample and member."""
        proba = self.y_pred
        if proba.ndim != 3 or family(proba) != "numbers":
            raise ValueError(
                "y_pred must hold probabilities of shape (n_samples, n_members, "
                f"n_classes), got {family(proba)} of shape {proba.shape}. Use "
                "member_outputs(..., response='predict_proba')."
            )
        blocks = row_blocks(len(proba), proba[0].size)
        if not all(_are_distributions(proba[rows]) for rows in blocks):
            raise ValueError(
                "y_pred must hold probabilities: not negative, and summing to 1 "
                "over the last axis. Apply a softmax to scores."
            )
        return proba

    def with_labels(self) -> "Predictions":
        """The same, with the classes of probabilities inferred from `y_true`."""
        if self.labels is not None or self.y_pred.ndim == 2:
            return self
        seen, n_classes = distinct_labels(self.targets()), self.y_pred.shape[2]
        if len(seen) != n_classes:
            raise ValueError(
                f"y_pred has {n_classes} classes and y_true has {len(seen)}. Pass "
                "labels=, the class of each column of probabilities."
            )
        return replace(self, labels=seen)


def _unless_all(mask: Array | None) -> Array | None:
    return None if mask is None or mask.all() else mask


def _are_distributions(proba: Array) -> bool:
    rows = proba.reshape(-1, proba.shape[2])
    sums = rows @ np.ones(rows.shape[1])
    return bool(rows.min() >= -1e-9 and np.abs(sums - 1).max() <= _ROUNDING)


def are_unit_outputs(y_true: Array | None, y_pred: Array) -> bool:
    """Whether these are outputs in [0, 1], and any targets are 0 or 1."""
    if y_pred.ndim == 3 or family(y_pred) != "numbers":
        return False
    if y_true is not None and not _are_bits(y_true):
        return False
    return bool(y_pred.min() >= -_ROUNDING and y_pred.max() <= 1 + _ROUNDING)


def _are_bits(values: Array) -> bool:
    blocks = (values[rows] for rows in row_blocks(len(values), values[:1].size))
    return family(values) == "numbers" and all(
        ((block == 0) | (block == 1)).all() for block in blocks
    )


def read_answers(
    table: Any, name: str, missing: str = "raise", *, may_be_empty: bool = False
) -> tuple[Array, Array | None, Array | None]:
    """A table's values, `asked` and `answered`, as `Predictions` holds them."""
    check_choice("missing", missing, MISSING)
    refusal = _ABOUT_MISSING if missing == "raise" else None
    values, masked, gaps = read_with_gaps(
        table, name, refusal, may_be_empty=may_be_empty
    )
    if gaps is None:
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


def check_predictions(
    y_true: Any,
    y_pred: Any,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    missing: str = "raise",
    names: Sequence[str] | None = None,
    task: str | None = None,
    delta: Any = None,
    as_numbers: bool = False,
) -> Predictions:
    """Read a table, and leave out the rows with no weight, no truth or no answer.

    A caller that gives the `task` vouches for the labels too. With any `delta`, even 0,
    whole numbers are a regression. One probability from each member becomes two, unless
    it is wanted `as_numbers`: then the task is "bits", and the second class is 1.
    """
    misread = check_row_numbers(y_pred, y_true)
    pred, asked, answered = read_answers(y_pred, "y_pred", missing)
    true = no_truth = None
    if y_true is not None:
        refusal = _ABOUT_NO_TRUTH if missing == "raise" else None
        true, _, no_truth = read_with_gaps(y_true, "y_true", refusal)
    _check_shapes(true, pred)
    n_samples, n_members = pred.shape[:2]
    if names is not None and len(names) != n_members:
        raise ValueError(f"names must have {n_members} items, got {len(names)}.")
    beside = {"y_true": y_true, "sample_weight": sample_weight, "groups": groups}
    for name, column in beside.items():
        misread |= check_same_index(column, y_pred, name)
    if no_truth is not None:
        known = np.broadcast_to(~no_truth.reshape(n_samples, -1), pred.shape[:2])
        asked, answered = (known if m is None else m & known for m in (asked, answered))
    table = Predictions(
        None if true is None else true.reshape(n_samples, -1),
        pred,
        check_weights(sample_weight, n_samples),
        column_names(y_pred, n_members) if names is None else list(names),
        None if labels is None else as_array(labels, "labels"),
        asked=asked,
        answered=answered,
        groups=read_groups(groups, n_samples),
    )
    table = _drop_empty_rows(table).suspected(misread)
    table = replace(table, task=task or _task_of(table, delta))
    if table.task == "probabilities" and pred.ndim == 2:
        return _from_one_column(table, as_numbers)
    table = _check_labels(table, fill_in=delta is None)
    if task is None and table.task == "labels" and table.y_true is not None:
        misread = check_labels_match(
            table.y_true, table.y_pred, table.answered, table.names, labels=table.labels
        )
        table = table.suspected(misread)
    return table


def _drop_empty_rows(table: Predictions) -> Predictions:
    if table.weight is None and table.asked is None:
        return table
    everything = np.ones(len(table.y_pred), dtype=bool)
    weighty = everything if table.weight is None else table.weight > 0
    kept = weighty if table.asked is None else weighty & table.asked.any(axis=1)
    if not kept.any():
        raise NoSamplesError(
            "No sample has a truth in y_true, an answer in y_pred and a weight above 0."
        )
    if kept.all():
        return table
    n_left_out = table.n_left_out + int(weighty.sum() - kept.sum())
    return replace(table.take(kept), n_left_out=n_left_out)


def _task_of(table: Predictions, delta: Any) -> str:
    true, pred = table.y_true, table.y_pred
    if family(pred) != "numbers":
        return "labels"
    if pred.ndim == 3:
        return "probabilities" if _are_distributions(pred[:1000]) else "margins"
    if true is not None and true.shape[1] > 1:
        if are_unit_outputs(true, pred):
            return "bits"
    elif delta is not None and table.labels is None and are_unit_outputs(true, pred):
        return "regression"
    elif has_fractions(pred) and _two_classes(table) is not None:
        if are_unit_outputs(None, pred):
            return "probabilities"
        if table.labels is not None:
            return "margins"
    is_real = has_fractions(pred) or (true is not None and has_fractions(true))
    return "regression" if is_real or delta is not None else "labels"


def _two_classes(table: Predictions) -> Array | None:
    """The two classes that `labels` names or `y_true` shows, if there are two."""
    true = table.y_true
    if table.labels is not None:
        return table.labels if table.labels.shape == (2,) else None
    if true is None or has_fractions(true) or len(distinct_labels(true[:100])) > 2:
        return None
    seen = distinct_labels(true)
    if len(seen) == 1 and _are_bits(seen):
        return np.array([0, 1], dtype=seen.dtype)
    return seen if len(seen) == 2 else None


def _from_one_column(table: Predictions, as_numbers: bool) -> Predictions:
    """Each member gave the probability of the second of two classes."""
    labels, true = _two_classes(table), table.y_true
    if labels is None or labels[0] == labels[1]:
        raise ValueError("One probability from each member needs two different labels.")
    if true is not None:
        check_same_family(true, "y_true", labels, "labels")
        true = encode(true, labels)
        if true.max() > 1:
            raise ValueError(
                f"y_pred holds one probability from each member, that of {labels[1]} "
                f"against {labels[0]}, but y_true holds "
                f"{abbreviate(distinct_labels(table.targets()))}. Pass its two classes "
                "as labels, or probabilities with a last axis for the classes."
            )
        if table.labels is None and not _are_bits(labels):
            table = table.suspected(
                check_second_class(true[:, 0], table.y_pred, table.answered, labels)
            )
    if as_numbers:
        return replace(table, y_true=true, labels=labels, task="bits")
    second = np.clip(table.y_pred, 0, 1)
    return replace(table, y_pred=np.stack([1 - second, second], axis=2), labels=labels)


def _check_labels(table: Predictions, fill_in: bool) -> Predictions:
    """Answers must be able to equal the truth. `y_true` may `fill_in` the classes."""
    true, pred, labels = table.y_true, table.y_pred, table.labels
    if pred.ndim == 2:
        if true is not None and table.task != "margins":
            check_same_family(true, "y_true", pred, "y_pred")
    elif labels is not None:
        distinct = len(distinct_labels(labels))
        if labels.shape != pred.shape[2:] or distinct != len(labels):
            raise ValueError(
                f"labels must name each of the {pred.shape[2]} columns of "
                f"probabilities once; got {distinct} distinct in shape {labels.shape}."
            )
        if true is not None:
            check_same_family(true, "y_true", labels, "labels")
    elif fill_in and true is not None and not has_fractions(true):
        seen = distinct_labels(true)
        if len(seen) == pred.shape[2]:
            return replace(table, labels=seen)
    return table


def _check_shapes(true: Array | None, pred: Array) -> None:
    if pred.ndim not in (2, 3):
        raise ValueError(
            f"y_pred must have shape (n_samples, n_members), got {pred.shape}. "
            "Diversity needs two members or more: stack their predictions with "
            "np.column_stack."
        )
    if true is not None and len(true) != len(pred):
        cure = "Give both the same samples."
        if pred.shape[1] == len(true):
            swap = "y_pred.T" if pred.ndim == 2 else "y_pred.swapaxes(0, 1)"
            cure = f"It seems to have a row for each member: pass {swap}."
        raise ValueError(
            f"y_true has {len(true)} samples, so y_pred must have shape "
            f"({len(true)}, n_members); got {pred.shape}. {cure}"
        )
    if pred.shape[1] < 2:
        raise ValueError(
            f"Diversity needs two members or more, but y_pred has shape {pred.shape}. "
            "Give it a column for each member."
        )
    if true is not None and true.shape[1:] not in ((), (1,), pred.shape[1:2]):
        raise ValueError(
            f"y_true must have shape ({len(pred)},), or {pred.shape[:2]} where each "
            f"member has its own target; got {true.shape}."
        )
