"""What a blend may learn, and what its caller knows that the table does not show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.validation import Array


@dataclass(frozen=True)
class BlendContext:
    """What a blend of models, a search or the report tells a blender for one fit."""

    #: Whether the rows are sorted or in order of time. With None, the blender tests it.
    is_ordered: bool | None = None
    #: Whether the folds behind the table went forward in time.
    is_in_time: bool = False
    #: How often `predict` should give each sorted class, if that is set.
    decision_shares: Array | None = None
    #: Whether half of the weight moves to the best member on rows in order.
    favours_best_member: bool = False


@dataclass(frozen=True)
class Constraints:
    """The form of a blend, as its arguments and its `BlendContext` settle it."""

    #: The weights are not negative, and sum to 1.
    is_convex: bool = False
    #: A convex blend may still remove a steady bias, or sharpen its probabilities.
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
