"""Derive seeds from a `random_state` for the members that have none."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._utils.fitting import seeded
from ._fit_cache import FitsMembers
from ._libraries.ensembles import STACKING, VOTING, separate_members
from ._libraries.pipelines import leading_steps, settings_of


def seed_members(members: Sequence[tuple[str, Any]], seed: int) -> None:
    """Fill in the missing seeds of fresh clones.

    A member is seeded by its name, so it gets the same seed in a list, a vote and a
    blend. A leading step is seeded by its position, so that pipelines can share it,
    unless two pipelines are the same throughout and could only differ by their seeds.
    """
    digests = [leading_steps(m) and settings_of(m)[0] for _, m in members]
    counts = Counter(filter(None, digests))
    for (name, model), digest in zip(members, digests):
        if isinstance(model, FitsMembers):
            model.random_state = (
                seed if model.random_state is None else model.random_state
            )
            continue
        if type(model) in VOTING + STACKING:
            seed_members(separate_members(model) or [], seed)
        steps = leading_steps(model) if digest and counts[digest] == 1 else []
        parts = [*((f"step {i}", step) for i, step in enumerate(steps)), (name, model)]
        for label, part in parts:
            if hasattr(part, "get_params") and not isinstance(part, FrozenEstimator):
                seeded(part, zlib.crc32(label.encode(), seed))
