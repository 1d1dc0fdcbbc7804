"""A table in long form, whose memory is in proportion to its answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.arrays import distinct_labels, encode, row_blocks, spread_rows
from .._utils.validation import Array, check_limit
from .layout import Layout
from .predictions import Predictions
from .spelling import Speller

_MAX_BYTES = 500_000_000
# The checks for misread input see at most this much of a long table.
_SAMPLE_ROWS, _SAMPLE_MEMBERS = 2000, 100


def factorize(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's position among them."""
    if not len(values):
        return values, np.zeros(0, np.uint8)
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < 4 * len(
        values
    ):
        is_used = np.zeros(int(values.max()) + 1, bool)  # small ids need no sorting
        is_used[values] = True
        distinct = np.flatnonzero(is_used).astype(values.dtype)
        positions = np.cumsum(is_used) - 1
        return distinct, positions.astype(np.min_scalar_type(len(distinct)))[values]
    if values.dtype.kind != "O" and len(distinct_labels(values[:2000])) > 100:
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct, codes.astype(np.min_scalar_type(len(distinct)))
    distinct = distinct_labels(values)
    return distinct, encode(values, distinct)


def _renumbering(chosen: Array, size: int) -> Array:
    """Map each of `size` positions to its index in `chosen`, or to -1."""
    places = np.full(size, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return places


@dataclass(frozen=True)
class SparseAnswers:
    """The row, the member and the code of each answer, in the order of the rows."""

    rows: Array
    members: Array
    codes: Array
    n_rows: int
    n_members: int

    @classmethod
    def of(cls, table: Array, answered: Array | None) -> "SparseAnswers":
        """The `answered` cells of a wide table."""
        n_rows, n_members = table.shape
        rows, members = (np.arange(size, dtype=np.int32) for size in table.shape)
        if answered is None:
            cells = np.repeat(rows, n_members), np.tile(members, n_rows), table.ravel()
            return cls(*cells, n_rows, n_members)
        parts = []
        for block in row_blocks(n_rows, n_members):
            row, member = np.divmod(np.flatnonzero(answered[block]), n_members)
            parts.append((rows[block][row], members[member], table[block][row, member]))
        rows, members, codes = map(np.concatenate, zip(*parts))
        return cls(rows, members, codes, n_rows, n_members)

    @cached_property
    def sizes(self) -> Array:
        """The number of answers in each row."""
        return np.bincount(self.rows, minlength=self.n_rows)

    @cached_property
    def starts(self) -> Array:
        """The offset of each row's answers, followed by the total number."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def where(self, kept: Array) -> "SparseAnswers":
        """Some of the answers, by a mask. The table keeps its shape."""
        if kept.all():
            return self
        rows, members, codes = self.rows[kept], self.members[kept], self.codes[kept]
        return replace(self, rows=rows, members=members, codes=codes)

    def positions(self, rows: Array) -> Array:
        """The positions of the answers in these rows, one row after another."""
        sizes = self.sizes[rows]
        shifts = self.starts[rows] - (np.cumsum(sizes) - sizes)
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def take(self, rows: Array) -> "SparseAnswers":
        """The table of the rows at these positions."""
        taken = self.positions(rows)
        new_rows = np.repeat(np.arange(len(rows), dtype=np.int32), self.sizes[rows])
        members, codes = self.members[taken], self.codes[taken]
        return SparseAnswers(new_rows, members, codes, len(rows), self.n_members)

    def take_members(self, members: Array) -> "SparseAnswers":
        """The table of the members at these positions."""
        places = _renumbering(members, self.n_members)[self.members]
        return replace(self, members=places, n_members=len(members)).where(places >= 0)

    def blocks(self, width: int) -> Iterator[tuple[slice, "SparseAnswers"]]:
        """Yield cache-sized blocks of rows, allowing `width` extra numbers per row."""
        width += len(self.rows) // self.n_rows
        for rows in row_blocks(self.n_rows, width, 2**19):
            stop = min(rows.stop, self.n_rows)
            part = slice(self.starts[rows.start], self.starts[stop])
            cells = self.rows[part] - rows.start, self.members[part], self.codes[part]
            yield rows, SparseAnswers(*cells, stop - rows.start, self.n_members)

    def spread(self, values: Any, filler: Any, dtype: Any) -> Array:
        """A wide table with a value for each answer, and `filler` elsewhere."""
        check_limit(
            "The number of items times members in a wide table of these answers",
            self.n_rows * self.n_members,
            _MAX_BYTES // (np.dtype(dtype).itemsize + 1),
            "Measure a random part of the items, or the members with most answers. "
            "PanelCombiner takes the whole log.",
        )
        table = np.empty((self.n_rows, self.n_members), dtype)
        table.fill(filler)
        table[self.rows, self.members] = values
        return table


@dataclass(frozen=True)
class LongTable:
    """A table of labels in long form. The fields are as in `Predictions`."""

    answers: SparseAnswers
    #: The sorted distinct answers. The code ``len(vocabulary)`` means a failure to
    #: answer.
    vocabulary: Array
    names: list[str]
    y_true: Array | None = None
    has_truth: Array | None = None
    weight: Array | None = None
    layout: Layout | None = None

    @classmethod
    def of(cls, table: Predictions) -> "LongTable":
        answers = SparseAnswers.of(table.answers(), table.answered)
        vocabulary, codes = factorize(answers.codes)
        return cls(
            replace(answers, codes=codes),
            vocabulary,
            table.names,
            table.y_true,
            table.has_truth,
            table.weight,
            table.layout_or_default(),
        )

    @property
    def known(self) -> Array:
        """A mask of the rows that have a truth."""
        if self.has_truth is None:
            return np.full(self.answers.n_rows, self.y_true is not None)
        return self.has_truth

    @property
    def truths(self) -> Array | None:
        """The true labels of the `known` rows; None if there are none."""
        if self.y_true is None or not self.known.any():
            return None
        return self.y_true[self.known, 0]

    def without_failures(self) -> "LongTable":
        is_answer = self.answers.codes < len(self.vocabulary)
        return replace(self, answers=self.answers.where(is_answer))

    def respelt(self, speller: Speller) -> "LongTable":
        """Normalise the spelling. Text that means "missing" becomes a failure."""
        if not any(speller.plan(self.vocabulary)):
            return self
        answers = self.answers
        values, is_gap, codes = speller.apply(
            self.vocabulary, answers.codes, answers.rows, answers.members
        )
        merged = replace(self, answers=replace(answers, codes=codes))
        return merged.renamed(values, is_gap)

    def renamed(self, values: Array, is_gap: Any = False) -> "LongTable":
        """Replace the vocabulary by `values`; those in `is_gap` become failures."""
        vocabulary, new = factorize(values)
        new = np.append(new, np.array(len(vocabulary))).astype(self.answers.codes.dtype)
        new[:-1][is_gap] = len(vocabulary)
        answers = replace(self.answers, codes=new[self.answers.codes])
        return replace(self, answers=answers, vocabulary=vocabulary)

    def take(self, rows: Array) -> "LongTable":
        """The table of the rows at these positions."""
        y_true, has_truth, weight = (
            None if column is None else column[rows]
            for column in (self.y_true, self.has_truth, self.weight)
        )
        answers = self.answers.take(rows)
        return replace(
            self, answers=answers, y_true=y_true, has_truth=has_truth, weight=weight
        )

    def used_vocabulary(self) -> Array:
        """The answers that occur."""
        size = len(self.vocabulary)
        return self.vocabulary[np.bincount(self.answers.codes, None, size)[:size] > 0]

    def widen(self, values: Array | None = None) -> Predictions:
        """The wide table. It holds the `values` in place of the vocabulary, if any."""
        values = self.vocabulary if values is None else values
        answers = self.without_failures().answers
        filler = values[answers.codes[0] if len(answers.codes) else 0]
        table = answers.spread(values[answers.codes], filler, values.dtype)

        def mask(cells: SparseAnswers) -> Array | None:
            is_whole = len(cells.rows) == table.size
            return None if is_whole else cells.spread(True, False, bool)

        answered = mask(answers)
        has_all = self.has_truth is None or self.has_truth.all()
        return Predictions(
            self.y_true,
            table,
            self.weight,
            self.names,
            asked=answered if answers is self.answers else mask(self.answers),
            answered=answered,
            has_truth=None if has_all else self.has_truth,
            layout=self.layout,
        )

    def sample(self) -> Predictions:
        """A small wide table of the most active members, for the input checks.

        It includes rows with and without a true label.
        """
        table = self.without_failures()
        counts = np.bincount(table.answers.members, minlength=len(self.names))
        busiest = np.sort(np.argsort(-counts, kind="stable")[:_SAMPLE_MEMBERS])
        names = [self.names[member] for member in busiest]
        table = replace(table, answers=table.answers.take_members(busiest), names=names)
        has_answer = table.answers.sizes > 0
        parts = [np.flatnonzero(has_answer & (self.known == k)) for k in (True, False)]
        rows = [part[spread_rows(len(part), _SAMPLE_ROWS)] for part in parts]
        if not len(rows[0]):
            table = replace(table, y_true=None, has_truth=None)
        return table.take(np.sort(np.concatenate(rows))).widen()
