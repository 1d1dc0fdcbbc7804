"""Call an ensemble's members on a block of samples until every sample is decided."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.task import TASKS
from ..._utils.arrays import encode, n_rows
from ..._utils.splitting import take_rows
from ..._utils.validation import Array
from ...members._libraries.wrappers import transform
from ...members._one_by_one import OneByOne
from .cascade import Cascade
from .sequential import SequentialVote
from .support import support_of

_MIN_ROWS_TO_SORT = 1000


class _UndecidedRows:
    """The rows of X that are still undecided. They are copied only when they change."""

    def __init__(self, X: Any) -> None:
        self.X, self.part = X, X

    def take(self, rows: Array) -> Any:
        # The set of rows only shrinks, so a change shows in its size.
        if len(rows) != n_rows(self.part):
            is_array = type(self.X) is np.ndarray
            self.part = (
                self.X.take(rows, axis=0) if is_array else take_rows(self.X, rows)
            )
        return self.part


def support_of_answer(
    parts: OneByOne, member: int, answer: Array, labels: Array
) -> Array:
    """A member's support for the `labels`, which start with the ensemble's classes."""
    classes = parts.pool.classes
    assert classes is not None
    task = TASKS.get(parts.responses[member], "labels")
    support = support_of(parts.aligned(member, answer, classes), task, len(classes))
    if np.array_equal(classes, labels):
        return support
    spread = np.zeros((len(labels) + 1, support.shape[1]), np.float32)
    spread[encode(classes, labels)] = support
    return spread[:-1]


@dataclass(frozen=True)
class VoteRunner:
    """Call the members of a forest or a bagging ensemble, in random order."""

    parts: OneByOne
    labels: Array
    order: Array
    vote: SequentialVote

    @property
    def block_size(self) -> int:
        return int(np.clip(2**19 // len(self.labels), 256, 2**15))

    def run(self, X: Any) -> tuple[Array, Array]:
        """Each row's label, and the number of members asked."""
        pool, X = self.parts.pool, transform(self.parts.steps, X)
        checked = transform(pool.steps, X)
        are_trees = pool.members[0].is_forest_tree and isinstance(checked, np.ndarray)
        sorted_rows = np.arange(n_rows(checked))
        if are_trees and len(checked) >= _MIN_ROWS_TO_SORT:
            # Rows in the same leaf take similar paths through all trees. Sorting by
            # leaf helps the processor predict the branches, which saves a fifth of the
            # time.
            leaves = pool.members[self.order[0]].model.tree_.apply(checked)
            sorted_rows = np.argsort(leaves.astype(np.uint16), kind="stable")
            checked = checked.take(sorted_rows, axis=0)
        undecided_rows = _UndecidedRows(checked)

        def add(totals: Array, rows: Array, places: slice) -> None:
            features = undecided_rows.take(rows)
            for position in self.order[places].tolist():
                member = pool.members[position]
                if are_trees:
                    totals += member.model.tree_.predict(features).reshape(totals.shape)
                elif pool.combines == "predict_proba":
                    totals += member.scores(features, "predict_proba", self.labels)
                else:
                    votes = encode(member.predict(features), self.labels)
                    totals[np.arange(len(rows)), votes] += 1

        codes, asked, tied = self.vote.run(add, len(sorted_rows), len(self.labels))
        places = np.empty_like(sorted_rows)
        places[sorted_rows] = np.arange(len(places))
        labels, asked, tied = (
            self.labels[codes[places]],
            asked[places],
            sorted_rows[tied],
        )
        if len(tied):
            labels[tied] = self.parts.decider.predict(take_rows(X, tied))
        return labels, asked


@dataclass(frozen=True)
class CascadeRunner:
    """Call the members of any other ensemble, in the order of a cascade."""

    parts: OneByOne
    labels: Array
    cascade: Cascade

    @property
    def order(self) -> Array:
        return self.cascade.order

    @property
    def block_size(self) -> int:
        """The number of rows to run at once, so that stored answers fit in memory."""
        return int(np.clip(2**22 // (len(self.labels) * len(self.order)), 256, 2**16))

    def run(self, X: Any) -> tuple[Array, Array]:
        """Each row's label, and the number of members asked."""
        parts, X = self.parts, transform(self.parts.steps, X)
        if not self.cascade.stages:
            labels = replace(parts, route={}).combine(X, {})
            return labels, np.full(len(labels), len(self.order))
        undecided_rows = _UndecidedRows(transform(parts.pool.steps, X))
        kept: dict[int, tuple[Array, Array]] = {}
        shared = parts.shared_steps()

        def ask(members: Array, rows: Array) -> Array:
            total: Any = 0
            for member, answer in parts.ask(
                members, undecided_rows.take(rows), shared, rows
            ):
                kept[member] = rows, answer
                total = total + support_of_answer(parts, member, answer, self.labels)
            return total / len(members)

        codes, asked = self.cascade.run(ask, n_rows(undecided_rows.X), len(self.labels))
        labels = self.labels[codes]
        if len(left := np.flatnonzero(codes < 0)):
            answers = {
                member: answer.compress(codes[rows] < 0, axis=0)
                if len(rows) > len(left)
                else answer
                for member, (rows, answer) in kept.items()
            }
            if parts.route:
                others = self.order[~np.isin(self.order, list(kept))]
                answers.update(
                    parts.ask(others, undecided_rows.take(left), shared, left)
                )
            labels[left] = parts.combine(_UndecidedRows(X).take(left), answers)
        return labels, asked
