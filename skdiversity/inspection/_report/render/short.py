"""The report on one screen."""

from collections.abc import Iterator

from ...._losses.estimate import Interval
from ...._utils.rendering import Block, Code, Table, Topic
from ..findings.types import Findings
from .doubts import about_the_input, notes_of
from .formatting import value_of
from .score_table import score_rows
from .scores import Score
from .sentences import about_early_exit, about_members, about_rows, about_slices


def _against_chance(findings: Findings, correlation: Interval) -> str:
    """The end of the sentence on the correlation."""
    chance, value = findings["chance"], correlation["value"] or 0
    if findings["dependence"]["worth_basis"] == "scores":  # the test is of the errors
        is_shown = (correlation["low"] or 0) > 0
        return " within a class" + ", more than by chance" * is_shown
    if chance["dependent"]:
        return ", more than by chance" if value >= 0.005 else ", yet look dependent"
    if chance["dependent"] is None or value <= 0.05:
        return ""
    return (
        ", which may be chance" + " or due to one hard class" * chance["within_classes"]
    )


def _dependence(findings: Findings) -> str:
    part, sentences = findings["dependence"], []
    if correlation := part["worth_correlation"]:
        value, basis = correlation["value"] or 0, part["worth_basis"]
        sentence = f"{basis.capitalize()} correlate at {round(value, 2) + 0.0:.2f}"
        if basis == "residuals" and value - (value_of(part["correlation"]) or 0) > 0.05:
            sentence += ", counting the bias that they share"
        sentences.append(f"{sentence}{_against_chance(findings, correlation)}.")
    if part["I_E"] is not None:
        whole, specific = (
            f"{round(value_of(part[k]) or 0, 2) + 0.0:.2f}" for k in ("I_E", "I_SE")
        )
        sentences.append(f"I_E {whole} nats, I_SE {specific}.")
    elif not part["needs_delta"]:
        sentences.append(f"I_E and I_SE cannot be estimated: {part['why_not']}.")
    return " ".join(sentences)


def topics_of(findings: Findings) -> list[tuple[int, list[Block]]]:
    """The topics in the order of the text. The highest rank is dropped first."""
    failures = [(4, about_rows(findings, 3)), (1, next(about_slices(findings), ""))]
    topics = [
        (0, "Dependence", _dependence(findings)),
        *((0, label, text) for label, text in about_the_input(findings)),
        (2, "Members", about_members(findings)),
        *((rank, "Failures", text) for rank, text in failures),
        *((3, "Note", note) for note in notes_of(findings, in_full=False)),
    ]
    ranked: list[tuple[int, list[Block]]] = [
        (rank, [Topic(label, text)]) for rank, label, text in topics if text
    ]
    saving, code = findings["early_exit"], findings["early_exit_code"]
    if saving and saving["members"] <= findings["n_members"] / 2:
        topic = Topic("Early exit", about_early_exit(findings))
        ranked.append((1, [topic, Code(code)] if code else [topic]))
    return ranked


def head_of(findings: Findings) -> Iterator[Block]:
    """The lines that apply the advice, and the table of scores."""
    if findings["code"]:
        yield Code(findings["code"])
    if rows := score_rows(findings):
        texts = [(row.label, row.text) for row in rows.values()]
        yield Table(["", Score.of(findings).name], texts, is_left=True)
