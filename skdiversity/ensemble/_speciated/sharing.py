"""Distances between networks, and fitness sharing among close ones."""

from typing import Any

import numpy as np

from ..._data.predictions import Predictions
from ..._utils.arrays import column_names
from ..._utils.validation import Array
from ...metrics._evaluation import Evaluation
from ...metrics._registry import Measure, get_measure


def check_distance(distance: Any) -> Measure:
    measure = get_measure(distance, "distance")
    if measure.matrix is None or not (
        measure.greater_is_diverse or measure.name == "pearson_proba"
    ):
        raise ValueError(
            "distance must be a pairwise measure that is 0 for identical members and "
            "grows with diversity, such as 'symmetric_kl', 'average_output' or "
            f"'disagreement', or else 'pearson_proba'; got {measure.name!r}."
        )
    return measure


def distance_matrix(
    measure: Measure, proba: Array, truth: Array, weight: Array | None
) -> Array:
    """Pairwise distances. Undefined or infinite ones become the largest finite one."""
    labels = np.arange(proba.shape[2])
    names = column_names(None, proba.shape[1])
    table = Predictions(truth[:, None], proba, weight, names, labels, "probabilities")
    matrix = Evaluation(table, {}).matrix(measure, warn=False)
    if not measure.greater_is_diverse:
        matrix = 1 - matrix
    finite = np.isfinite(matrix)
    matrix[~finite] = matrix[finite].max(initial=0)
    np.fill_diagonal(matrix, 0)
    return np.maximum(matrix, 0)


def auto_radius(distance: Array) -> float:
    """Half the mean distance, which suits any scale."""
    return float(distance.sum() / (distance.size - len(distance)) / 2)


def share(fitness: Array, distance: Array, radius: float) -> Array:
    """Divide each fitness by its niche count within `radius`; 0 turns sharing off."""
    if radius == 0:
        return fitness
    return fitness / np.maximum(0, 1 - distance / radius).sum(axis=1)
