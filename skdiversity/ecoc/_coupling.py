"""Pairwise coupling: class probabilities from one-vs-one probabilities."""

import numpy as np

from .._utils.arrays import row_blocks
from .._utils.validation import Array


def has_every_pair(code: Array) -> bool:
    """Whether a valid code is the one-vs-one code of three or more classes."""
    return len(code) > 2 and bool((np.count_nonzero(code, axis=0) == 2).all())


def couple(outputs: Array, code: Array) -> Array:
    """The probabilities q whose ratios best fit the outputs, which lie in (0, 1).

    Where class i beats j with probability r, they make (1 - r) q_i - r q_j small in
    least squares: the second method of Wu, Lin and Weng (2004).
    """
    size, ones, zeros = len(code), code.argmax(axis=0), code.argmin(axis=0)
    proba, diagonal = np.empty((len(outputs), size)), np.arange(size)
    for rows in row_blocks(len(outputs), size**2):
        beats = np.zeros((len(outputs[rows]), size, size))
        beats[:, ones, zeros], beats[:, zeros, ones] = outputs[rows], 1 - outputs[rows]
        # Adding 1 to each entry makes the matrix invertible, and only scales the
        # solution.
        normal = 1 - beats * beats.swapaxes(1, 2)
        normal[:, diagonal, diagonal] += np.square(beats).sum(axis=1)
        proba[rows] = np.linalg.solve(normal, np.ones((len(beats), size, 1)))[:, :, 0]
    # Round, so that class order breaks a tie and the solver's rounding errors do not.
    proba = np.maximum(np.round(proba, 12), 1e-12)
    return proba / proba.sum(axis=1, keepdims=True)
