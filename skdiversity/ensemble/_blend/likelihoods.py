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
    """The log loss of a multinomial logistic model, with its gradient and Hessian.

    The features are differences from the first class, of shape (classes - 1, features,
    rows). The parameters are their coefficients, followed by any class biases.
    """
    loss, gradient = 0.0, np.zeros(len(parameters))
    hessian = np.zeros((len(parameters), len(parameters)))
    for rows, odds in features():
        (n_others, size, _), weight = odds.shape, row_weight[rows]
        has_bias, biases = len(parameters) > size, np.arange(size, len(parameters))
        is_true = y[rows] == np.arange(1, n_others + 1)[:, None]
        logits = parameters[:size].astype(odds.dtype) @ odds
        logits = logits + parameters[size:, None] if has_bias else logits
        top = np.maximum(logits.max(axis=0), 0)
        proba = np.exp(np.maximum(logits - top, -60))
        total = proba.sum(axis=0) + np.exp(-top)
        proba /= total
        loss += weight @ (top + np.log(total) - (logits * is_true).sum(axis=0))
        weight = weight.astype(proba.dtype, copy=False)
        excess, mass = weight * (proba - is_true), weight * proba
        gradient[:size] += (odds @ excess[..., None].astype(odds.dtype)).sum((0, 2))
        if n_others == 1:
            mass *= 1 - proba
        else:
            proba = proba.astype(odds.dtype, copy=False)
            mean = np.einsum("cmr,cr->mr", odds, proba)
            hessian -= _gram(
                np.concatenate([mean, proba]) if has_bias else mean, weight
            )
        scaled = odds * np.sqrt(mass).astype(odds.dtype, copy=False)[:, None]
        hessian[:size, :size] += (scaled @ scaled.swapaxes(1, 2)).sum(0, dtype=float)
        if has_bias:
            gradient[size:] += excess.sum(axis=1)
            mixed = (odds @ mass[..., None].astype(odds.dtype))[:, :, 0]
            hessian[size:, :size] += mixed
            hessian[:size, size:] += mixed.T
            hessian[biases, biases] += mass.sum(axis=1)
    return loss, gradient, hessian


def _gram(features: Array, weight: Array) -> Array:
    scaled = features * np.sqrt(weight).astype(features.dtype)
    return scaled @ scaled.T


def mixture_loss(
    features: Features, y: Array, row_weight: Array, weights: Array
) -> tuple[float, Array, Array]:
    """The log loss of a weighted mean of probabilities, with gradient and Hessian.

    The features are the probabilities of the true class, of shape (members, rows).
    """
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
