"""The log loss of a pool, with its gradient and Hessian, summed over blocks of rows.

Products are taken in the features' precision, and summed in double precision.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ..._utils.validation import Array

#: Gives slices of rows, and their features.
Features = Callable[[], Iterable[tuple[slice, Array]]]


def logistic_loss(
    features: Features, y: Array, row_weight: Array, parameters: Array
) -> tuple[float, Array, Array]:
    """Features are differences from the first class: (classes - 1, features, rows)."""
    loss, gradient = 0.0, np.zeros(len(parameters))
    hessian = np.zeros((len(parameters), len(parameters)))
    for rows, odds in features():
        (n_biases, size, _), weight = odds.shape, row_weight[rows]
        is_true = y[rows] == np.arange(1, n_biases + 1)[:, None]
        logits = parameters[:size].astype(odds.dtype) @ odds + parameters[size:, None]
        top = np.maximum(logits.max(axis=0), 0)
        proba = np.exp(logits - top)
        total = proba.sum(axis=0) + np.exp(-top)
        proba /= total
        loss += weight @ (top + np.log(total) - (logits * is_true).sum(axis=0))
        excess, mass = weight * (proba - is_true), weight * proba
        gradient[:size] += (odds @ excess[..., None].astype(odds.dtype)).sum(axis=0)[
            :, 0
        ]
        gradient[size:] += excess.sum(axis=1)
        if n_biases == 1:
            mass *= 1 - proba
        else:
            proba = proba.astype(odds.dtype)
            mean = np.concatenate([np.einsum("cmr,cr->mr", odds, proba), proba])
            hessian -= _gram(mean, weight)
        for c, (class_odds, class_mass) in enumerate(zip(odds, mass), start=size):
            hessian[:size, :size] += _gram(class_odds, class_mass)
            mixed = class_odds @ class_mass.astype(odds.dtype)
            hessian[c, :size] += mixed
            hessian[:size, c] += mixed
            hessian[c, c] += class_mass.sum()
    return loss, gradient, hessian


def _gram(features: Array, weight: Array) -> Array:
    scaled = features * np.sqrt(weight).astype(features.dtype)
    return scaled @ scaled.T


def mixture_loss(
    features: Features, y: Array, row_weight: Array, weights: Array
) -> tuple[float, Array, Array]:
    """Features are the probabilities of the true class: (members, rows)."""
    # These terms hold the weights' sum at 1. The first is the Lagrange term.
    size, total, excess = len(weights), row_weight.sum(), weights.sum() - 1
    stiffness = 1e4 * total
    loss = total * excess + stiffness * excess**2 / 2
    gradient = np.full(size, total + stiffness * excess)
    hessian = np.full((size, size), stiffness)
    for rows, true in features():
        weight, mixture = row_weight[rows], weights.astype(true.dtype) @ true
        loss -= weight @ np.log(mixture)
        gradient -= true @ (weight / mixture).astype(true.dtype)
        hessian += _gram(true, weight / mixture**2)
    return loss, gradient, hessian
