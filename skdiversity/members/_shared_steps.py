"""Fitted pipelines that hold the same step objects, which then run only once."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from itertools import accumulate
from typing import Any

import numpy as np

from .._utils.splitting import take_rows
from .._utils.validation import Array
from ._libraries.pipelines import after, apply_step, leading_steps


def _step_prefixes(model: Any) -> list[tuple[int, ...]]:
    """The identities of the first step, of the first two steps, and so on."""
    return list(accumulate((id(step),) for step in leading_steps(model)))


class SharedSteps:
    """Runs each step that several models share only once, for one X."""

    def __init__(self, models: Iterable[Any]) -> None:
        self._users = Counter(
            start for model in models for start in _step_prefixes(model)
        )
        self._outputs: dict[tuple[int, ...], tuple[Any, Array | None]] = {}

    def split(self, model: Any, X: Any, rows: Array | None = None) -> tuple[Any, Any]:
        """Return the model without its shared steps, and X after those steps.

        If later calls pass a subset of X, `rows` holds its sorted positions in the X of
        the first call.
        """
        depth = 0
        for start, step in zip(_step_prefixes(model), leading_steps(model)):
            if self._users[start] < 2:
                break
            if start not in self._outputs:
                self._outputs[start] = apply_step(step, X), rows
            X, known = self._outputs[start]
            if rows is not None and known is not None and len(rows) < len(known):
                X = take_rows(X, np.searchsorted(known, rows))
                self._outputs[start] = X, rows
            depth += 1
        return after(model, depth), X

    def detached(self, model: Any) -> Any:
        """A deep copy of the model if it shares steps, so that users can change it."""
        is_shared = any(self._users[start] > 1 for start in _step_prefixes(model))
        return deepcopy(model) if is_shared else model
