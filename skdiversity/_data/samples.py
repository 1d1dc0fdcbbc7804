"""A model's samples, read once at a public entry point and then passed on together."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._utils.arrays import as_array, n_rows, read_with_gaps
from .._utils.copies import find_copies
from .._utils.fitting import one_target, require_target
from .._utils.splitting import take_rows, take_samples
from .._utils.validation import Array, check_choice, check_weights
from .containers import MISSING
from .truth import ABOUT_NO_TRUTH, read_groups

#: scikit-learn's names for a validation set, whose rows are never those of X.
_VALIDATION_SET = "X_val", "y_val", "sample_weight_val"


def take_params(params: Mapping[str, Any], rows: Array, size: int) -> dict[str, Any]:
    """Select `rows` from each keyword argument that has one item per sample."""

    def divided(name: str, value: Any) -> Any:
        if name.rpartition("__")[2] in _VALIDATION_SET:
            return value
        is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ()))
        return take_rows(value, rows) if is_sized and n_rows(value) == size else value

    return {name: divided(name, value) for name, value in params.items()}


@dataclass(frozen=True)
class Samples:
    """X as the user gave it, with its checked targets, weights and groups."""

    X: Any
    #: The targets, with a placeholder where one is missing.
    y: Any
    weight: Array | None = None
    #: The user's own labels, which some splitters sort by; `units` numbers them.
    groups: Array | None = None
    #: False where the target is missing; None if no target is missing.
    has_truth: Array | None = None
    #: More arguments for a model's ``fit``.
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    #: An id shared by duplicate rows. It is used in place of groups if there are none.
    copies: Array | None = None
    #: Whether the rows are in order of time, as the splits say.
    is_in_time_order: bool = False

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        missing: str | None = None,
        many_targets: bool = False,
    ) -> "Samples":
        """Check the arguments of a ``fit``. Rows are matched by position.

        `missing` is the caller's argument of that name, if it has one. Unless it is
        "raise", y may have gaps.
        """
        require_target(y)
        gaps = None
        if missing is None:
            target = as_array(y, "y")
        else:
            check_choice("missing", missing, MISSING)
            gap_hint = ABOUT_NO_TRUTH if missing == "raise" else None
            target, _, gaps = read_with_gaps(y, "y", gap_hint)
        size = len(target)
        if (hasattr(X, "shape") or isinstance(X, list | tuple)) and n_rows(X) != size:
            raise ValueError(
                f"X has {n_rows(X)} samples but y has {size}; pass the same samples."
            )
        read_groups(groups, size)
        return cls(
            X,
            target if many_targets else one_target(target),
            check_weights(sample_weight, size),
            None if groups is None else as_array(groups, "groups").ravel(),
            None if gaps is None else np.asarray(~gaps.reshape(size, -1).any(axis=1)),
        )

    def __len__(self) -> int:
        return n_rows(self.X if self.y is None else self.y)

    @cached_property
    def units(self) -> Array | None:
        """Each row's group or set of copies, numbered from 0 as they first appear."""
        return read_groups(
            self.groups if self.copies is None else self.copies, len(self)
        )

    @property
    def n_copies(self) -> int:
        """The number of rows that have a copy."""
        if self.copies is None:
            return 0
        return int(np.sum(np.bincount(self.copies)[self.copies] > 1))

    def with_copies(self, **options: bool) -> "Samples":
        """The same samples; without groups, the copies of a row become one unit.

        The `options` are those of `find_copies`.
        """
        if self.groups is not None or self.copies is not None:
            return self
        return replace(
            self, copies=find_copies(self.X, self.y, self.has_truth, **options)
        )

    def take(
        self, rows: Array, model: Any = None, train: Array | None = None
    ) -> "Samples":
        """Select rows. With a precomputed kernel, X keeps the columns of `train`."""
        size = len(self)
        if np.array_equal(rows, np.arange(size)) and (
            train is None or len(train) == size
        ):
            return self

        names = "y", "weight", "groups", "has_truth", "copies"
        columns = {name: take_rows(getattr(self, name), rows) for name in names}
        X = take_samples(model, self.X, rows, rows if train is None else train)
        params = take_params(self.fit_params, rows, size)
        return replace(self, X=X, fit_params=params, **columns)

    def with_truth(self, rows: Array) -> Array:
        """The `rows` that have a target, and so can train a model."""
        return rows if self.has_truth is None else rows[self.has_truth[rows]]
