"""Each member's scores, whether it has probabilities, margins or only labels."""

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.loss import Loss
from ...._utils.validation import Array


def best_scores(table: Predictions, member: int) -> Array | None:
    """A member's probabilities, or else its margins. Two classes have the second's."""
    for response in TASKS:
        scores = (table.scores or {}).get(response)
        if scores and scores.available[member]:
            values = scores.values[:, member]
            return values[:, 1] if values.shape[1:] == (2,) else values
    return None


def true_class_scores(table: Predictions, loss: Loss) -> Array | None:
    """Each member's score for the true class, or whether its label is right.

    With two classes the first has the second's negated, which keeps all its digits. It
    is None if no member has scores.
    """
    columns, has_scores = [], False
    for member in range(len(table.names)):
        scores = best_scores(table, member)
        has_scores |= scores is not None
        if scores is None:
            columns.append(1.0 * (table.y_pred[:, member] == loss.y))
        elif scores.ndim == 1:
            columns.append(np.where(loss.codes == 1, scores, -scores))
        else:
            columns.append(loss.of_true_class(scores))
    return np.array(columns).T if has_scores else None
