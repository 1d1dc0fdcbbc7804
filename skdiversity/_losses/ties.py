"""The tie rule: where classes share the first place, the answer is an even guess.

No figure then depends on how the classes are spelt or ordered.
"""

import numpy as np

from .._utils.validation import Array


def top_classes(support: Array, tolerance: float = 1e-9, axis: int = 1) -> Array:
    """Which classes share the first place, but for rounding."""
    if axis == 1 and support.shape[1] <= 16:  # numpy reduces a short last axis slowly
        support = np.asfortranarray(support)
    top = support.max(axis=axis, keepdims=True)
    margin = tolerance * max(top.max(initial=0), -support.min(initial=0))
    return support >= (top - margin if support.dtype.kind == "f" else top)


def even_guess(tied: Array, axis: int = 1) -> Array:
    """The chance that each class is the answer, from the mask of `top_classes`."""
    return tied / np.maximum(tied.sum(axis=axis, keepdims=True), 1)
