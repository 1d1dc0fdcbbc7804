"""Open answers as classes: each row's answers, numbered in the order of asking.

A number depends only on the members asked before it, so a cascade can run on the
numbers while the later answers are still unknown.
"""

from dataclasses import replace

import numpy as np

from ..._data.predictions import Predictions
from ..._utils.validation import Array

#: Any further distinct answers share the last id, on which no row stops.
N_ANSWER_IDS = 6


def asking_order(table: Predictions, labels: Array, costs: Array) -> Array:
    """Sort the members by their agreement with the panel, divided by their cost."""
    agrees = table.y_pred == labels[:, None]
    agrees = agrees if table.answered is None else agrees & table.answered
    shares = np.average(agrees, axis=0, weights=table.weight)
    return np.argsort(-shares / np.maximum(costs, 1e-12), kind="stable")


def numbered(table: Predictions, order: Array) -> tuple[Predictions, Array]:
    """Replace answers by ids within each row. Also return the answer for each id."""
    answers = np.full((len(table.y_pred), N_ANSWER_IDS), None)
    numbers = np.zeros(table.y_pred.shape, np.intp)
    count = np.zeros(len(answers), np.intp)
    for member in order:
        column = table.y_pred[:, member]
        known = answer_ids(column, answers)
        is_new = (known == N_ANSWER_IDS - 1) & (count < N_ANSWER_IDS - 1)
        is_new &= True if table.answered is None else table.answered[:, member]
        answers[is_new, count[is_new]] = column[is_new]
        numbers[:, member] = np.where(is_new, count, known)
        if table.answered is not None:
            numbers[:, member] *= table.answered[:, member]
        count += is_new
    return replace(table, y_pred=numbers), answers


def answer_ids(column: Array, answers: Array) -> Array:
    """The id of each row's answer in `column`, among that row's `answers`."""
    is_equal = answers == column[:, None]
    is_equal[:, -1] = True
    return is_equal.argmax(axis=1)
