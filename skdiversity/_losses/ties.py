"""The tie rule: a tie for first place counts as a random guess among those tied.

No result then depends on the names or the order of the classes.
"""

import numpy as np

from .._utils.validation import Array


def top_classes(support: Array, tolerance: float = 1e-9, axis: int = 1) -> Array:
    """A mask of the classes that tie for first place, up to rounding."""
    if axis == 1 and support.shape[1] <= 16:  # numpy reduces a short last axis slowly
        support = np.asfortranarray(support)
    top = support.max(axis=axis, keepdims=True)
    margin = tolerance * max(top.max(initial=0), -support.min(initial=0))
    return support >= (top - margin if support.dtype.kind == "f" else top)


def even_guess(tied: Array, axis: int = 1) -> Array:
    """The chance that each class is the answer, from the mask of `top_classes`."""
    return tied / np.maximum(tied.sum(axis=axis, keepdims=True), 1)
