"""The report on one screen."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...._utils.rendering import Block, Code, Lead, Table, Topic, to_text
from ..findings.types import Findings
from .doubts import NOTES, about_copied_rows, opening
from .formatting import value_of
from .score_table import score_rows
from .scores import Score
from .sentences import about_early_exit, about_members, about_rows, about_slices

MOST_LINES = 25
#: Where the ensemble's loss has an interval, these notes are about the details.
_ABOUT_OTHER_FIGURES = {"few units", "few errors", "rare class", "outlier"}
_FOOTER = "report.details() has every table."


def _dependence(findings: Findings) -> str:
    part, chance = findings["dependence"], findings["chance"]
    sentences = []
    if (value := value_of(part["worth_correlation"])) is not None:
        subject = part["worth_basis"].capitalize()
        sentence = f"{subject} correlate at {round(value, 2) + 0.0:.2f}"
        if part["worth_basis"] == "scores":
            sentence += " within a class"
        if (
            part["worth_basis"] == "residuals"
            and value - (value_of(part["correlation"]) or 0) > 0.05
        ):
            sentence += ", counting the bias that they share"
        if part["worth_basis"] == "scores":  # the test is of the labels' errors
            if (
                part["worth_correlation"]
                and (part["worth_correlation"]["low"] or 0) > 0
            ):
                sentence += ", more than by chance"
        elif chance["dependent"]:
            sentence += ", more than by chance" if value > 0 else ", and are dependent"
        elif chance["dependent"] is not None and value > 0.05:
            sentence += (
                ", which may be chance or a hard class"
                if chance["within_classes"]
                else ", which may be chance"
            )
        sentences.append(f"{sentence}.")
    if part["I_E"] is not None:
        whole, specific = (
            f"{round(value_of(part[k]) or 0, 2) + 0.0:.2f}" for k in ("I_E", "I_SE")
        )
        sentences.append(f"I_E {whole} nats, I_SE {specific}.")
    elif part["why_not"] != "they need a delta":
        sentences.append(f"I_E and I_SE cannot be estimated: {part['why_not']}.")
    return " ".join(sentences)


def _notes(findings: Findings) -> list[str]:
    shown = set(findings["notes"])
    if (loss := findings["ensemble"]["loss"]) is not None and loss["low"] is not None:
        shown -= _ABOUT_OTHER_FIGURES
    notes = [text for note, text in NOTES.items() if note in shown]
    if count := findings["n_left_out"]:
        notes.insert(
            0, f"{count:,} samples have no truth or no answer, and are left out."
        )
    return notes


def _topics(findings: Findings) -> list[tuple[int, list[Block]]]:
    """The topics in the order of the text. The highest rank is dropped first."""
    failures = [(4, about_rows(findings, 3)), (1, next(about_slices(findings), ""))]
    topics = [
        (0, "Dependence", _dependence(findings)),
        (0, "Copies", about_copied_rows(findings)),
        (2, "Members", about_members(findings)),
        *((rank, "Failures", text) for rank, text in failures),
        *((3, "Note", note) for note in _notes(findings)),
    ]
    ranked: list[tuple[int, list[Block]]] = [
        (rank, [Topic(label, text)]) for rank, label, text in topics if text
    ]
    saving, code = findings["early_exit"], findings["early_exit_code"]
    if saving and saving["members"] <= findings["n_members"] / 2:
        topic = Topic("Early exit", about_early_exit(findings))
        ranked.append((1, [topic, Code(code)] if code else [topic]))
    return ranked


def title_of(findings: Mapping[str, Any]) -> str:
    groups = (
        ""
        if findings.get("n_groups") is None or findings.get("n_copies")
        else f" in {findings['n_groups']:,} groups"
    )
    return (
        f"Diversity report: {findings['n_members']:,} {findings['member_word']}s, "
        f"{findings['n_samples']:,} samples{groups}, 95% intervals"
    )


def answer(findings: Findings) -> Iterator[Block]:
    """The doubts, and then the summary."""
    if doubts := opening(findings):
        yield Lead(doubts)
    if findings["summary"]:
        yield Lead(findings["summary"])


def short_form(findings: Findings) -> list[Block]:
    """Some topics give way where the screen is full; the details have them all."""
    head: list[Block] = list(answer(findings))
    if findings["code"]:
        head.append(Code(findings["code"]))
    if rows := score_rows(findings):
        header = ["", Score.of(findings).name]
        head.append(Table(header, list(rows.values()), is_left=True))
    topics = _topics(findings)
    while True:
        rest = [block for _, blocks in topics for block in blocks]
        blocks = [*head, *rest, Lead(_FOOTER, is_quiet=True)]
        n_lines = len(to_text(title_of(findings), blocks).splitlines())
        if len(topics) <= 1 or n_lines <= MOST_LINES:
            return blocks
        topics.remove(max(reversed(topics), key=lambda topic: topic[0]))
