"""Nodes that follow two earlier ones jointly, as in XOR, which no pair table shows."""

import numpy as np

from ..._utils.logistic import sigmoid
from ..._utils.validation import Array
from ._nodes import Replies

# The search is cubic in the nodes, so it looks at a bounded part of the data.
MAX_NODES = 200
_MAX_ROWS = 1_000


class Interactions:
    """Shifts of the log-odds in the four cells of a significant pair."""

    def __init__(self, answers: Replies, weight: Array, log_odds: Array) -> None:
        self.pairs: list[tuple[int, int, int, Array]] = []
        n_nodes, n_rows = log_odds.shape
        if n_nodes > MAX_NODES:
            return
        residual = (answers.yes - sigmoid(log_odds) * answers.asked) * weight
        values = answers.yes - answers.rates(weight) * answers.asked
        step = -(-n_rows // _MAX_ROWS)
        some = np.ascontiguousarray(values[:, ::step])
        for k in range(2, n_nodes):
            moments = (some[:k] * residual[k, ::step]) @ some[:k].T
            np.fill_diagonal(moments, 0)
            i, j = divmod(int(np.abs(moments).argmax()), k)
            terms = residual[k] * values[i] * values[j]
            # Beyond what the best of k**2 / 2 pairs reaches by chance, at any node.
            chance = 2 * np.log(10 * k * k * n_nodes) * (terms**2 / weight).sum()
            if terms.sum() ** 2 > chance:
                shift = _fit_shifts(answers, weight, log_odds[k], k, i, j)
                self.pairs.append((k, i, j, shift))

    def correct(self, log_odds: Array, answers: Replies) -> None:
        """Shift `log_odds` in place."""
        for k, i, j, shift in self.pairs:
            log_odds[k] += shift[_cell(answers, i, j)]


def _cell(answers: Replies, i: int, j: int) -> Array:
    return (2 * answers.yes[i] + answers.yes[j]).astype(np.intp)


def _fit_shifts(
    answers: Replies, weight: Array, log_odds: Array, k: int, i: int, j: int
) -> Array:
    cell, shift, ridge = _cell(answers, i, j), np.zeros(4), 0.1
    for _ in range(12):
        p = sigmoid(log_odds + shift[cell]) * answers.asked[k]
        gradient = np.bincount(cell, (answers.yes[k] - p) * weight, 4) - ridge * shift
        curvature = np.bincount(cell, p * (1 - p) * weight, 4) + ridge
        shift += np.clip(gradient / curvature, -1.5, 1.5)
    return shift
