"""Answers of any kind in one form: each class's support, from 0 to 1.

Support has the shape (classes, samples), since numpy reduces a short last axis slowly.
It is 0 for all classes where a member gave no answer, or one that is no class.
"""

from functools import reduce

import numpy as np

from ..._data.predictions import Predictions
from ..._utils.arrays import encode
from ..._utils.validation import Array, check_limit

_MAX_CELLS = 250_000_000


def check_size(n_samples: int, n_members: int, n_classes: int) -> None:
    """Refuse a table of support that would take over a gigabyte."""
    check_limit(
        "The number of samples times members times classes",
        n_samples * n_members * n_classes,
        _MAX_CELLS,
        "Fit on some of the samples; predict takes any number.",
    )


def support_of(answers: Array, task: str, n_classes: int) -> Array:
    """Convert one member's probabilities, margins or class indices to support."""
    if task == "labels":
        return (answers == np.arange(n_classes)[:, None]).astype(np.float32)
    scores = np.asarray(answers.T, np.float32, order="C")
    if task == "probabilities":
        return np.stack([1 - scores, scores]) if scores.ndim == 1 else scores
    # Margins have no known scale, so large ones are compressed.
    scores = np.arcsinh(scores.clip(-1e30, 1e30))
    scores = np.stack([-scores, scores]) / 2 if scores.ndim == 1 else scores
    scores = np.exp(scores - scores.max(axis=0))
    return scores / reduce(np.add, scores)


def support_in_table(
    table: Predictions, member: int, rows: Array | slice, classes: Array
) -> Array:
    """One member's support for each of the `classes`, of shape (classes, rows)."""
    answers = table.y_pred[rows, member]
    if table.task == "labels":
        support = support_of(encode(answers, classes), "labels", len(classes))
    else:
        assert table.labels is not None
        support = np.zeros((len(classes), len(answers)), np.float32)
        support[encode(table.labels, classes)] = support_of(
            answers, table.task, len(table.labels)
        )
    return support if table.answered is None else support * table.answered[rows, member]
