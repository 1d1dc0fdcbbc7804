"""The outputs of an ensemble and its members on samples that they have not seen."""

from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from ..._utils.arrays import n_rows, row_blocks, spread_rows
from ..._utils.splitting import take_rows
from ..._utils.validation import Array
from ...members._cross_fit import CrossFit
from ...members._fit_jobs import Fold
from ...members._libraries.wrappers import transform
from ...members._member import Member
from ...members._one_by_one import OneByOne
from .._bks import BKSClassifier
from .asking import support_of_answer
from .stages import batches

_ROWS_TO_TRACE, _ROWS_TO_TIME = 32, 2000


def some_rows(X: Any, most: int = _ROWS_TO_TRACE) -> Any:
    return take_rows(X, spread_rows(n_rows(X), most))


def time_members(parts: OneByOne, X: Any) -> Array:
    """Each member's prediction time per sample: the best of three batch calls."""
    features = transform(parts.steps + parts.pool.steps, some_rows(X, _ROWS_TO_TIME))
    seconds = np.full(len(parts.pool.members), np.inf)
    for _ in range(3):
        for member in range(len(seconds)):
            start = perf_counter()
            next(parts.ask(np.array([member]), features))
            seconds[member] = min(seconds[member], perf_counter() - start)
    return seconds / n_rows(features)


@dataclass(frozen=True)
class Calibration:
    """Build the table that the stages are fitted on, for one fitted ensemble.

    Each named member has its own entry in the table. Members that the ensemble creates
    itself differ from fit to fit, so they keep their order, and an entry is the mean of
    a batch of them.
    """

    model: Any
    #: The same model before it was fitted.
    template: Any
    parts: OneByOne
    labels: Array

    @property
    def columns(self) -> list[Array]:
        """The members that make up each entry of the table."""
        everyone = np.arange(len(self.parts.pool.members))
        if self.parts.has_named_members:
            return list(everyone[:, None])
        return [everyone[batch] for batch in batches(len(everyone))]

    def read(self, X: Any) -> tuple[Array, Array]:
        """The support, of shape (columns, labels, samples), and the model's labels."""
        return self._read(self.parts, X)

    def out_of_fold(self, cross: CrossFit) -> tuple[Array, Array]:
        """The out-of-fold support and ensemble labels, concatenated over the folds.

        If possible, only the members are refitted, and the final ensemble combines
        their answers. Its rule is the one to match, and an ensemble fitted on a fold
        could keep other members.
        """
        members = self.parts.members_alone(self.model)
        # BKS remembers the rows that filled its table.
        if members is None or isinstance(self.parts.ensemble, BKSClassifier):
            (fits,) = cross.run(
                [("model", self.template)], self._read_fold, keep_y=True
            )
            tables = [fit.result for fit in fits]
        else:
            read = partial(_ask_refitted, self.parts)
            # The members are clones of the final ones, and have their seeds already.
            (fits,) = replace(cross, seed=None).run(
                [("model", members)], read, keep_y=True
            )
            tables = [
                self._combine(take_rows(cross.samples.X, test), fit.result)
                for (_, test), fit in zip(cross.splits, fits)
            ]
        support, labels = zip(*tables)
        return np.concatenate(support, axis=2), np.concatenate(labels)

    def _combine(self, X: Any, answers: dict[int, Array]) -> tuple[Array, Array]:
        parts = self.parts
        support = [
            support_of_answer(parts, *pair, self.labels) for pair in answers.items()
        ]
        return np.stack(support), parts.combine(transform(parts.steps, X), answers)

    def _read_fold(self, fitted: Member, fold: Fold) -> tuple[Array, Array]:
        X = fold.test.X
        return self._read(OneByOne.of(fitted.model).traced(some_rows(X)), X)

    def _read(self, parts: OneByOne, X: Any) -> tuple[Array, Array]:
        columns, size = self._columns_in(parts), len(parts.pool.members)
        support = np.zeros((len(columns), len(self.labels), n_rows(X)), np.float32)
        labels, everything = [], np.arange(n_rows(X))
        for rows in row_blocks(len(everything), size * len(self.labels), 2**23):
            block = transform(parts.steps, take_rows(X, everything[rows]))
            answers = dict(
                parts.ask(np.arange(size), transform(parts.pool.steps, block))
            )
            for column, members in zip(support, columns):
                for i in members.tolist():
                    column[:, rows] += support_of_answer(
                        parts, i, answers[i], self.labels
                    )
                column[:, rows] /= max(len(members), 1)
            labels.append(parts.combine(block, answers))
        return support, np.concatenate(labels)

    def _columns_in(self, fold: OneByOne) -> list[Array]:
        """The members of a fold's ensemble that correspond to each of `columns`."""
        names, theirs = self.parts.pool.names, fold.pool.names
        if self.parts.has_named_members:
            return [np.flatnonzero(np.array(theirs) == name) for name in names]
        ratio = len(theirs) / len(names)
        return [
            np.arange(int(members[0] * ratio), int((members[-1] + 1) * ratio))
            for members in self.columns
        ]


def _ask_refitted(parts: OneByOne, fitted: Member, fold: Fold) -> dict[int, Array]:
    return parts.ask_refitted(fitted.model, fold.test.X)
