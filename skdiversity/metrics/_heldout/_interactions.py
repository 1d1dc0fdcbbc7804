"""Three-way interactions among nodes, such as XOR, which no pair of them shows."""

import numpy as np

from ..._utils.logistic import sigmoid
from ..._utils.validation import Array
from ._nodes import NodeValues

# The search is cubic in the nodes, so it looks at a bounded part of the data.
_MAX_NODES, _MAX_ROWS = 200, 1_000


def find_triples(residual: Array, weight: Array) -> list[list[int]]:
    """The triples of nodes whose residuals have a significant product.

    If the model is correct, that product has mean 0 whatever the order of the nodes.
    """
    n_nodes, n_rows = residual.shape
    if n_nodes > _MAX_NODES:
        return []
    step = -(-n_rows // _MAX_ROWS)
    some = np.ascontiguousarray(residual[:, ::step])
    weighted, triples = some * weight[::step], []
    # A weight above 1 may stand for duplicates of one observation, and a weight below 1
    # is a fraction of an observation.
    n_observations = weight.clip(1e-12, 1)
    for k in range(2, n_nodes):
        moments = (some[:k] * weighted[k]) @ some[:k].T
        np.fill_diagonal(moments, 0)
        i, j = divmod(int(np.abs(moments).argmax()), k)
        terms = residual[i] * residual[j] * residual[k] * weight
        variance = np.sum(terms**2 / n_observations)
        # The threshold is what the best of k**2 / 2 pairs reaches by chance at any
        # node.
        if terms.sum() ** 2 > 2 * np.log(10 * k * k * n_nodes) * variance:
            triples.append([i, j, k])
    return triples


def add_interactions(
    log_odds: Array, answers: NodeValues, weight: Array, triples: Array
) -> None:
    """Fit a shift of each triple's last node per value of the other two, in place."""
    for i, j, k in np.sort(triples):
        cell = (2 * answers.yes[i] + answers.yes[j]).astype(np.intp)
        shift, ridge = np.zeros(4), 0.1
        for _ in range(12):
            p = sigmoid(log_odds[k] + shift[cell]) * answers.asked[k]
            gradient = np.bincount(cell, (answers.yes[k] - p) * weight, 4)
            curvature = np.bincount(cell, p * (1 - p) * weight, 4) + ridge
            shift += np.clip((gradient - ridge * shift) / curvature, -1.5, 1.5)
        log_odds[k] += shift[cell]
