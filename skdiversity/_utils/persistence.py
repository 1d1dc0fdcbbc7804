"""The format number that pickles carry, and the hook that upgrades older ones."""

from collections.abc import Callable
from typing import Any

#: Raise this when stored state changes, and add a step to ``_migrations.py``.
FORMAT = 5

#: ``UPGRADES[n](item)`` changes a just unpickled object from format n to n + 1, in
#: place. ``_migrations.py`` fills it, as it alone knows the old layouts.
UPGRADES: dict[int, Callable[[Any], None]] = {}

_KEY = "_skdiversity_format"


class Versioned:
    """A base class that stores `FORMAT` with the state, and upgrades old states.

    In an estimator it stands before ``BaseEstimator``.
    """

    def __getstate__(self) -> dict[str, Any]:
        inherited = getattr(super(), "__getstate__", lambda: vars(self))
        return {**(inherited() or {}), _KEY: FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        # A state without a format number gets every upgrade, and each skips what is
        # already done.
        stored = state.pop(_KEY, 1)
        if stored > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored by a later skdiversity, in "
                f"format {stored}, and this one reads up to format {FORMAT}. Upgrade "
                "skdiversity to open it."
            )
        getattr(super(), "__setstate__", vars(self).update)(state)
        for number in range(stored, FORMAT):
            UPGRADES[number](self)
