"""Sentences that the short text and the details share, so that they cannot disagree."""

from collections.abc import Iterator
from typing import Any

from ...._utils.rendering import number, one_line, quoted
from ..findings.types import BLENDS, Basis, Findings, Member
from .formatting import names_of, value_of
from .score_table import recommended
from .scores import Score

BASES: dict[Basis, str] = {
    "errors": "correlation of the errors",
    "residuals": "correlation of the residuals",
    "scores": "rank correlation of the scores within a class",
}


def change_of(row: Member, end: Any = "value") -> float:
    """The change in the loss if a member is dropped; 0 if it is not known."""
    change: Any = row["change_if_dropped"] or {}
    return change.get(end) or 0


def about_copies(findings: Findings) -> Iterator[str]:
    same = "give the same answer on every sample"
    if findings["answer_kind"] == "correct":
        same = "are right on the same samples"
    if findings["all_identical"]:
        yield f"All of them {same}."
    elif (pair := findings["pair"]) is not None:
        if pair["identical"]:
            yield f"{names_of(pair['names'])} {same}."
        else:
            names, value = names_of(pair["names"]), pair["correlation"]
            how = "near copies" if value >= 0.8 else "the most alike"
            yield f"{names} are {how} (correlation {value:.3g})."


def about_dropping(findings: Findings) -> Iterator[str]:
    drop, score = findings["drop"], Score.of(findings)
    named = *findings["no_better_than_chance"], *findings["needed"]
    weak = [name for name in findings["weak"] if name not in named]
    if "boosted" in findings["notes"]:
        yield "Each boosted member builds on those before it, so none is dropped alone."
    elif drop is not None and findings["drop_helps"]:
        sentence = f"Dropping {quoted(drop)} {score.improves}"
        remedy = recommended(findings)
        if remedy and remedy["name"] in BLENDS and drop in remedy["members"]:
            sentence += (
                " as they are combined now; the blend keeps it, with a fitted weight"
            )
        yield f"{sentence}."
        weak = [name for name in weak if name != drop]
    if weak:
        yield f"{names_of(weak)} {'is' if len(weak) == 1 else 'are'} weak."
    if findings["needed"]:
        yield f"The ensemble would suffer most without {names_of(findings['needed'])}."


def about_members(findings: Findings) -> str:
    sentences = " ".join([*about_copies(findings), *about_dropping(findings)])
    if sentences or findings["no_better_than_chance"]:
        return sentences
    return f"No {findings['member_word']} or pair stands out from the noise."


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 or share > 0.99 else f"{share:.0%}"


def about_rows(findings: Findings, most: int) -> str:
    """How often all members fail, and the `most` rows whose labels to check first."""
    part, sentences = findings["failures"], []
    if share := value_of(part["share"]):
        sentences.append(
            f"All {findings['member_word']}s are wrong on {_percent(share)} of the "
            "samples."
        )
    if rows := [one_line(str(row)) for row in (part["index"] or part["rows"])[:most]]:
        which = "rows, by index" if part["index"] else "rows"
        sentences.append(f"Check the target of the worst {which}: {', '.join(rows)}.")
    return " ".join(sentences)


def about_slices(findings: Findings) -> Iterator[str]:
    name = findings["failures"]["loss"]
    for part in findings["failures"]["slices"]:
        inside, outside = (
            _percent(loss) if findings["failures"]["is_rate"] else number(loss)
            for loss in (part["loss"], part["loss_elsewhere"])
        )
        yield (
            f"Where {one_line(part['rule'], 200)} ({_percent(part['share'])} of the "
            f"samples) the {name} is {inside}; elsewhere {outside}."
        )


def about_early_exit(findings: Findings) -> str:
    if (part := findings["early_exit"]) is None:
        return ""
    return (
        f"Asking {part['members']:,.1f} of the {findings['n_members']:,} "
        f"{findings['member_word']}s on average gives the same label on "
        f"{value_of(part['agreement']) or 0:.1%} of the samples."
    )
