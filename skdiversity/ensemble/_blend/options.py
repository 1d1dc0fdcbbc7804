"""Constraints on a blend, and the context that a caller can give a blender."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.validation import Array


@dataclass(frozen=True)
class BlendContext:
    """Facts for one fit that the table does not show, set by the blender's caller."""

    #: Whether the rows are sorted or in order of time. With None, the blender tests it.
    is_ordered: bool | None = None
    #: Whether the folds behind the table went forward in time.
    is_in_time: bool = False
    #: The fraction of samples that `predict` should assign to each sorted class, if
    #: any.
    decision_shares: Array | None = None
    #: Whether to move half of the weight to the best member if the rows are ordered.
    favours_best_member: bool = False


@dataclass(frozen=True)
class Constraints:
    """The constraints on a blend, from its parameters and its `BlendContext`."""

    #: The weights are not negative, and sum to 1.
    is_convex: bool = False
    #: Whether a convex blend may still remove a consistent bias, or sharpen its
    #: probabilities.
    may_calibrate: bool = False
    is_ordered: bool = False
    is_in_time: bool = False
    favours_best_member: bool = False

    @property
    def has_constant(self) -> bool:
        return self.may_calibrate or not self.is_convex


def check_convex(convex: Any) -> None:
    if not (isinstance(convex, bool | np.bool_) or is_auto(convex)):
        raise ValueError(f"convex must be 'auto', True or False; got {convex!r}.")


def is_auto(convex: Any) -> bool:
    return isinstance(convex, str) and convex == "auto"
