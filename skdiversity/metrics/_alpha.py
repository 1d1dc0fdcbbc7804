"""Krippendorff's alpha: ``1 - observed disagreement / expected disagreement``.

It is computed from each item's answers, without the coincidence matrix, so the number
of distinct answers does not matter. See K. Krippendorff, "Computing Krippendorff's
Alpha-Reliability", 2011.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._data.answers import SparseAnswers, factorize
from .._data.predictions import Predictions
from .._utils.arrays import check_same_family, encode, family
from .._utils.validation import Array, abbreviate, check_choice
from ._counts import Binned
from ._real import Real
from ._warnings import UndefinedError

LEVELS = ("nominal", "ordinal", "interval")


@dataclass(frozen=True)
class Disagreement:
    """Per-item sums of disagreement; 0 for an item with fewer than two answers."""

    #: The number of answers.
    sizes: Array
    #: The sum of each answer's mean distance to the item's other answers.
    observed: Array
    #: The sum of each answer's mean distance to all the answers in the table.
    expected: Array
    weight: Array

    @classmethod
    def of(
        cls, answers: SparseAnswers, weight: Array | None, level: str
    ) -> "Disagreement":
        """Compute the sums. Codes are labels at the nominal level, else numbers."""
        answers = answers.where(answers.sizes[answers.rows] > 1)
        if not len(answers.rows):
            raise UndefinedError("no sample has two answers")
        weight = np.ones(answers.n_rows) if weight is None else weight
        rows, sizes = answers.rows, answers.sizes
        values, codes = factorize(answers.codes)
        if len(values) < 2:
            raise UndefinedError("all answers are the same")
        shares = np.bincount(codes, weight[rows]) / (weight @ sizes)

        def by_item(terms: Array) -> Array:
            return np.bincount(rows, terms, answers.n_rows)

        if level == "nominal":
            keys = rows.astype(np.int64) * len(values) + codes
            keys, counts = np.unique(keys, return_counts=True)
            same = np.bincount(keys // len(values), counts**2.0, answers.n_rows)
            distances, expected = sizes**2.0 - same, by_item(1 - shares[codes])
        else:
            # The ordinal distance is that between mid-ranks.
            scale = np.cumsum(shares) - shares / 2 if level == "ordinal" else values
            scale = scale.astype(float) - shares @ scale
            means = by_item(scale[codes]) / np.maximum(sizes, 1)
            distances = 2 * sizes * by_item((scale[codes] - means[rows]) ** 2)
            expected = by_item(scale[codes] ** 2 + shares @ scale**2)
        return cls(sizes, distances / np.maximum(sizes - 1, 1), expected, weight)

    @property
    def alpha(self) -> float:
        weight, total = self.weight, self.weight @ self.sizes
        # No answer is paired with itself. Integer weights count as repeated items.
        itself = min(1, weight**2 @ self.sizes / total)
        ratio = (weight @ self.observed) / (weight @ self.expected)
        return float(1 - ratio * (total - itself) / total)


def krippendorff_alpha(data: Binned | Real, *, level: str = "nominal") -> float:
    check_choice("level", level, LEVELS)
    values = data.codes if isinstance(data, Binned) else data.outputs
    return Disagreement.of(
        SparseAnswers.of(values, data.asked), data.weight, level
    ).alpha


def on_scale(table: Predictions, level: str) -> Predictions:
    """Convert the answers to numbers; `labels` gives the order of non-numeric ones."""
    table.refuse_failures(f"place on an {level} scale")
    if table.answer_kind == "open":
        raise ValueError(
            'With labels="open", answers are only compared for equality. Use '
            'level="nominal".'
        )
    answers = table.answers()
    are_numbers = table.vocabulary is None and family(answers) == "numbers"
    if are_numbers and (table.labels is None or level == "interval"):
        return table
    if level == "interval" or table.labels is None:
        raise ValueError(
            f'level="{level}" needs numbers, and y_pred holds none. For ordered '
            'labels, pass level="ordinal" and list them in labels, the lowest first.'
        )
    if table.task != "labels":
        return replace(table, y_pred=table.encode_answers(table.labels), task="labels")
    check_same_family(answers, "y_pred", table.labels, "labels")
    present = ... if table.answered is None else table.answered
    cells = answers[present]
    if (unlisted := encode(cells, table.labels) == len(table.labels)).any():
        raise ValueError(
            f"y_pred holds {abbreviate(table.decode(np.unique(cells[unlisted])))}, "
            "which is not in labels. Add it there, or replace it with NaN."
        )
    return replace(table, y_pred=table.encode_answers(table.labels), vocabulary=None)
