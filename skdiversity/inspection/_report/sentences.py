"""Sentences that the short text and the details share, so that they cannot disagree."""

from collections.abc import Iterator
from typing import Any

from ..._utils.rendering import quoted
from .findings.types import Basis, Findings, Member
from .scores import Score
from .summary import names_of, recommended

BASES: dict[Basis, str] = {
    "errors": "correlation of the errors",
    "residuals": "correlation of the residuals",
    "scores": "rank correlation of the scores, within a class",
}


def change_of(row: Member, end: Any = "value") -> float:
    """The change in the loss if a member is dropped; 0 if it is not known."""
    change: Any = row["change_if_dropped"] or {}
    return change.get(end) or 0


def about_copies(findings: Findings) -> Iterator[str]:
    if findings["all_identical"]:
        yield "All of them give the same answer on every sample."
    elif (pair := findings["pair"]) is not None:
        if pair["identical"]:
            yield f"{names_of(pair['names'])} give the same answer on every sample."
        else:
            names, value = names_of(pair["names"]), pair["correlation"]
            yield f"{names} are near copies (correlation {value:.3g})."


def about_dropping(findings: Findings) -> Iterator[str]:
    drop, score = findings["drop"], Score.of(findings)
    weak = [
        name
        for name in findings["weak"]
        if name not in findings["no_better_than_chance"]
    ]
    if "boosted" in findings["notes"]:
        yield "Each boosted member builds on those before it, so all have to stay."
    elif drop is not None and findings["drop_helps"]:
        sentence = f"Dropping {quoted(drop)} {score.improves}"
        remedy = recommended(findings)
        if remedy and remedy["name"].endswith("blend") and drop in remedy["members"]:
            sentence += (
                " under today's rule; the blend keeps it, as it can give it a weight "
                "of its own"
            )
        yield f"{sentence}."
        weak = [name for name in weak if name != drop]
    if weak:
        yield f"{names_of(weak)} {'is' if len(weak) == 1 else 'are'} weak."
    if findings["needed"]:
        yield f"The ensemble loses most without {names_of(findings['needed'])}."


def about_members(findings: Findings) -> str:
    sentences = " ".join([*about_copies(findings), *about_dropping(findings)])
    if sentences or findings["no_better_than_chance"]:
        return sentences
    return f"No {findings['member_word']} or pair stands out from the noise."
