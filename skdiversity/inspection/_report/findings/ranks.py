"""The members' scores as ranks within each class, which no rescaling changes."""

import numpy as np

from ...._data.predictions import Predictions
from ...._data.task import TASKS
from ...._losses.loss import Loss
from ...._utils.validation import Array


def ranks_within(values: Array, strata: Array, weight: Array | None = None) -> Array:
    """Mid-ranks within each stratum, with a weighted mean of 0 and variance of 1 there.

    A stratum whose values are all equal gets 0, as does a row without weight.
    """
    order = np.argsort(values)
    if strata.any():
        order = order[
            np.argsort(
                strata[order].astype(np.min_scalar_type(strata.max())), kind="stable"
            )
        ]
    values, strata = values[order], strata[order]
    mass = np.ones(len(order)) if weight is None else weight[order]
    is_new = np.r_[True, (values[1:] != values[:-1]) | (strata[1:] != strata[:-1])]
    level = np.cumsum(is_new) - 1
    level_mass, stratum = np.bincount(level, mass), strata[is_new]
    total = np.bincount(stratum, level_mass)
    centred = (
        np.cumsum(level_mass) - level_mass / 2 - (np.cumsum(total) - total / 2)[stratum]
    )
    varies = np.bincount(stratum, level_mass > 0) > 1
    variance = np.bincount(stratum, level_mass * centred**2) / np.where(
        varies, total, 1
    )
    centred /= np.sqrt(np.where(varies, variance, np.inf))[stratum]
    ranks = np.empty(len(order))
    ranks[order] = centred[level] * (mass > 0)
    return ranks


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
