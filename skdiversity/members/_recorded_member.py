"""A member's answers on some samples, kept without the member."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .._data.task import TASKS
from .._losses.replay import Replay
from .._utils.validation import Array
from ._combining_rules import both_sides
from ._libraries.quirks import favours_classes
from ._member import Member
from ._pool import regresses


def record(
    member: Member,
    X: Any,
    responses: Sequence[str],
    *,
    classes: Array | None = None,
    first_only: bool = False,
    fill: bool = True,
    missing: str = "raise",
) -> Member:
    """Store a member's answers on X in a `Replay`, without keeping its model.

    The labels are stored, and each of the `responses` that the member has. With
    `first_only`, only the first available response is computed, and the labels are
    derived from it unless the model favours some classes. Scores have a column for each
    of the `classes`, which default to the member's own.
    """
    classes = member.classes if classes is None else classes
    results: dict[str, Array] = {}
    lacks = "predict_proba" in responses and not hasattr(member.model, "predict_proba")
    if lacks and not first_only:  # a blend takes its margins instead
        responses = list(TASKS)
    for response in responses:
        if response == "predict" or classes is None or (first_only and results):
            break
        # The last fallback is always called, so that a member without it raises an
        # error.
        if first_only and response == responses[-1]:
            results[response] = member.scores(X, response, classes, fill=fill)
        elif hasattr(member.model, response):
            with suppress(AttributeError):
                results[response] = member.scores(X, response, classes, fill=fill)
    if (
        first_only
        and results
        and classes is not None
        and not favours_classes(member.model)
    ):
        (scores,) = results.values()
        results["predict"] = classes[both_sides(scores).argmax(axis=1)]
    else:
        results["predict"] = member.predict(X, missing)
    stand_in = Replay(results, classes, is_regressor=regresses(member.model))
    return Member(member.name, stand_in)
