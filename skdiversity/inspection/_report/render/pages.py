"""The report's two pages: one screen, and every table."""

from ...._utils.rendering import Block, Folded, Lead, Picture, to_text
from ..findings.types import Findings
from .details import details
from .doubts import opening
from .no_truth import agreement_blocks
from .one_model import one_model_blocks
from .short import head_of, topics_of
from .summary import summarize

MAX_LINES = 25
_FOOTER = "report.details() has every table."
_BRIEF = {"no truth": agreement_blocks, "one model": one_model_blocks}


def title_of(findings: Findings) -> str:
    has_groups = findings["n_groups"] is not None and not findings["n_copies"]
    groups = f" in {findings['n_groups']:,} groups" if has_groups else ""
    return (
        f"Diversity report: {findings['n_members']:,} {findings['member_word']}s, "
        f"{findings['n_samples']:,} samples{groups}, 95% intervals"
    )


def _answer(findings: Findings) -> list[Block]:
    """The doubts, and then the summary."""
    return [Lead(text) for text in (opening(findings), summarize(findings)) if text]


def in_full(findings: Findings) -> list[Block]:
    brief = _BRIEF.get(findings["kind"])
    return [
        *_answer(findings),
        *(brief(findings, True) if brief else details(findings)),
    ]


def on_one_screen(findings: Findings, picture: Picture) -> list[Block]:
    """Some topics give way where the screen is full; the details have them all."""
    if brief := _BRIEF.get(findings["kind"]):
        return [*_answer(findings), *brief(findings, False), picture]
    head, topics = [*_answer(findings), *head_of(findings)], topics_of(findings)
    while True:
        rest = [block for _, blocks in topics for block in blocks]
        blocks = [*head, *rest, Lead(_FOOTER, is_quiet=True)]
        n_lines = len(to_text(title_of(findings), blocks).splitlines())
        if len(topics) <= 1 or n_lines <= MAX_LINES:
            return [
                *blocks,
                Folded("Plots and every table", [picture, *details(findings)]),
            ]
        topics.remove(max(reversed(topics), key=lambda topic: topic[0]))
