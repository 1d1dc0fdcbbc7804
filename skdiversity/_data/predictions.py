"""A validated table of the members' answers, with targets, weights and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import (
    NoSamplesError,
    as_array,
    distinct_labels,
    encode,
    encode_by_appearance,
    family,
)
from .._utils.cells import cell_ids
from .._utils.validation import Array, check_weights
from .layout import Layout
from .probabilities import check_probabilities

AnswerKind = Literal["classes", "open", "correct"]


class MemberScores(NamedTuple):
    """One kind of score from all members. Binary margins have no class axis."""

    values: Array
    #: A mask of the members that have this kind of score. The others' values are 0.
    available: Array
    #: A mask of the members that gave it in single precision.
    is_single: Array

    @classmethod
    def of_all(cls, values: Array) -> "MemberScores":
        size = values.shape[1]
        return cls(values, np.ones(size, bool), np.full(size, values.dtype == "f4"))


@dataclass(frozen=True)
class Predictions:
    """A table that has been read and checked. `read_table` makes one from users' data.

    Inside the package it is passed on as it is, and never read again.
    """

    #: The targets: one column, or one for each member.
    y_true: Array | None
    #: Labels, numbers or scores. With two classes, it may have only the second's score.
    #: A cell without an answer holds a placeholder.
    y_pred: Array
    weight: Array | None
    names: list[str]
    #: The classes; for scores, in the order of the last axis.
    labels: Array | None = None
    #: "labels", "probabilities", "margins", "regression", or "bits": outputs in
    #: [0, 1] with targets of 0 or 1, wrong from a distance of 0.5.
    task: str = "labels"
    #: Masks over samples and members, or None if all True. A member that was asked and
    #: did not answer has failed, which counts as an error.
    asked: Array | None = None
    answered: Array | None = None
    #: Each sample's group, numbered in order of first appearance.
    groups: Array | None = None
    #: The samples' positions in the caller's input, if any was dropped.
    rows: Array | None = None
    #: How many were dropped for having no truth or no answer.
    n_left_out: int = 0
    #: False in the rows whose `y_true` is a placeholder; None if there are none.
    has_truth: Array | None = None
    #: Where `y_pred` holds labels, the scores behind them, by the name of the method.
    scores: Mapping[str, MemberScores] | None = None
    #: Where the members were in the caller's table; None if there was no such table.
    layout: Layout | None = None
    #: What the labels mean: "classes" that all rows share; "open" answers, which differ
    #: by row and are only compared for equality; or "correct", where 1 is right, 0 is
    #: wrong and `y_true` is all ones.
    answer_kind: AnswerKind = "classes"
    #: If not None, `y_true`, `y_pred` and `labels` are positions in these labels.
    vocabulary: Array | None = None

    def layout_or_default(self) -> Layout:
        """`layout`, or else that of a dict with an array for each member."""
        if self.layout is not None:
            return self.layout
        labels = self.labels if self.task in ("probabilities", "margins") else None
        shape, columns = self.y_pred.shape[1:], np.arange(len(self.names))
        return Layout(self.task, self.names, shape, columns, labels, tuple(self.names))

    def decode(self, labels: Any) -> Any:
        """Values of `y_true` or `y_pred`, as the user wrote them."""
        return labels if self.vocabulary is None else self.vocabulary[labels]

    @property
    def failed(self) -> Array | None:
        """Mask of the answers that were asked for but not given; None if empty."""
        if self.answered is None or self.answered is self.asked:
            return None
        failed = ~self.answered if self.asked is None else self.asked & ~self.answered
        return failed if failed.any() else None

    def refuse_failures(self, what: str) -> None:
        """Refuse failures to answer, where the size of an error is needed."""
        if self.failed is not None:
            raise ValueError(
                'With missing="wrong" a missing answer is an error, but it has no '
                f'{what}. Pass missing="skip", or use a measure that only counts right '
                "and wrong."
            )

    def weighted(self, sample_weight: ArrayLike | None) -> "Predictions":
        """Attach weights, given for every row of the original input."""
        weight = check_weights(sample_weight, len(self.y_pred) + self.n_left_out)
        if weight is None:
            return self
        weight = weight if self.rows is None else weight[self.rows]
        return replace(self, weight=weight).usable_rows()

    def grouped(self, groups: Any) -> "Predictions":
        """Attach groups, given for every row of the original input."""
        if groups is None:
            return self
        size = len(self.y_pred) if self.rows is None else None
        groups = as_array(groups, "groups").ravel()
        if size not in (None, len(groups)):
            raise ValueError(f"groups has {len(groups)} labels for {size} samples.")
        kept = groups if self.rows is None else groups[self.rows]
        return replace(self, groups=encode_by_appearance(kept))

    def take(self, rows: Array) -> "Predictions":
        """The table of some samples, chosen by positions or by a boolean mask."""

        def part(array: Array | None) -> Any:
            return None if array is None else array[rows]

        asked = _none_if_all_true(part(self.asked))
        same = self.answered is self.asked
        positions = np.arange(len(self.y_pred)) if self.rows is None else self.rows
        groups = part(self.groups)
        return replace(
            self,
            y_true=part(self.y_true),
            y_pred=_rows_of(self.y_pred, rows),
            weight=part(self.weight),
            asked=asked,
            answered=asked if same else _none_if_all_true(part(self.answered)),
            groups=None if groups is None else encode_by_appearance(groups),
            rows=positions[rows],
            has_truth=_none_if_all_true(part(self.has_truth)),
            scores=self.scores
            and {
                response: scores._replace(values=_rows_of(scores.values, rows))
                for response, scores in self.scores.items()
            },
        )

    def take_members(self, members: Array) -> "Predictions":
        """The table of some members, chosen by positions or by a boolean mask."""
        y_true = self.y_true
        if y_true is not None and y_true.shape[1] > 1:
            y_true = y_true[:, members]
        asked, answered = (
            None if mask is None else _none_if_all_true(mask[:, members])
            for mask in (self.asked, self.answered)
        )
        return replace(
            self,
            y_true=y_true,
            y_pred=self.y_pred[:, members],
            names=np.array(self.names, dtype=object)[members].tolist(),
            asked=asked,
            answered=asked if self.answered is self.asked else answered,
            scores=None,
            layout=None,
        )

    def find_usable(self) -> tuple[Array, int]:
        """A mask of the rows with a weight, a truth and a member that was asked.

        Also return the number of rows left out, not counting those of weight 0.
        """
        everything = np.ones(len(self.y_pred), dtype=bool)
        weighty = everything if self.weight is None else self.weight > 0
        usable = weighty if self.asked is None else weighty & self.asked.any(axis=1)
        usable = usable if self.has_truth is None else usable & self.has_truth
        if not usable.any():
            raise NoSamplesError(
                "No sample has a true target, an answer and a weight above 0. Check y, "
                "the predictions and sample_weight."
            )
        return usable, self.n_left_out + int(weighty.sum() - usable.sum())

    def usable_rows(self) -> "Predictions":
        """The table of the rows that `find_usable` finds."""
        if self.weight is None and self.asked is None and self.has_truth is None:
            return self
        usable, n_left_out = self.find_usable()
        return (
            self if usable.all() else replace(self.take(usable), n_left_out=n_left_out)
        )

    def scores_of_all(self, response: str) -> Array | None:
        """One kind of score, if every member has it."""
        scores = (self.scores or {}).get(response)
        return scores.values if scores and scores.available.all() else None

    def with_both_classes(self) -> "Predictions":
        """The table with a column for each class, if it has only the second's."""
        if self.task != "probabilities" or self.y_pred.ndim == 3:
            return self
        return replace(self, y_pred=np.stack([1 - self.y_pred, self.y_pred], axis=2))

    def targets(self) -> Array:
        """Return `y_true`, or raise if there is none."""
        if self.y_true is None:
            raise ValueError("This measure is about errors, so y_true cannot be None.")
        return self.y_true

    def true_classes(self) -> Array | None:
        """Each row's true class, numbered from 0; with several targets, all together.

        The result is None for a regression, for open answers, and if most rows have a
        unique target.
        """
        if self.y_true is None or self.task == "regression":
            return None
        if self.answer_kind != "classes":
            return None
        values = distinct_labels(self.y_true)
        codes = encode_by_appearance(cell_ids(encode(self.y_true, values), len(values)))
        return codes if codes.max() < len(codes) / 2 else None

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

    def encode_answers(self, labels: Array) -> Array:
        """Each answer's index in `labels`; ``len(labels)`` if unknown or missing."""
        answers = self.answers()
        if self.answered is None:
            return encode(answers, labels)
        codes = np.full(answers.shape, len(labels), np.min_scalar_type(len(labels)))
        codes[self.answered] = encode(answers[self.answered], labels)
        return codes

    def numbers(self, purpose: str) -> Array:
        """Return `answers`, or raise an error about `purpose` if not numeric."""
        answers = self.answers()
        if self.vocabulary is not None or self.answer_kind == "open":
            raise ValueError(
                f"{purpose} is for real outputs, but y_pred holds strings or open "
                "answers. Leave it out for labels."
            )
        if family(answers) != "numbers":
            raise ValueError(
                f"{purpose} is for real outputs, but y_pred holds {family(answers)}. "
                "Leave it out for labels."
            )
        return answers

    def probabilities(self) -> Array:
        """Return `y_pred`, or raise if it does not hold class probabilities."""
        proba = self.y_pred
        if proba.ndim != 3 or family(proba) != "numbers":
            raise ValueError(
                "y_pred must hold probabilities of shape (n_samples, n_members, "
                f"n_classes), got {family(proba)} of shape {proba.shape}. Use "
                "member_outputs(..., response='predict_proba')."
            )
        if self.task == "probabilities" and self.layout is not None:
            return proba  # the reader has checked them
        return check_probabilities(proba, self.answered, self.names, "y_pred")

    def with_labels(self) -> "Predictions":
        """The table with its `labels`, which are inferred from `y_true` if absent."""
        if self.labels is not None or self.y_pred.ndim == 2:
            return self
        seen, n_classes = distinct_labels(self.targets()), self.y_pred.shape[2]
        if len(seen) != n_classes:
            raise ValueError(
                f"y_pred has {n_classes} classes and y_true has {len(seen)}. Pass "
                "labels=, the class of each column of probabilities."
            )
        return replace(self, labels=seen)


def _rows_of(table: Array, rows: Array) -> Array:
    """Select rows, keeping each member's answers contiguous if they were."""
    if table.strides[0] >= table.strides[1] or not isinstance(rows, np.ndarray):
        return table[rows]
    positions = np.flatnonzero(rows) if rows.dtype == bool else rows
    return table.swapaxes(0, 1).take(positions, axis=1).swapaxes(0, 1)


def _none_if_all_true(mask: Array | None) -> Array | None:
    return None if mask is None or mask.all() else mask
