"""The text of a report without any truth: how far the members agree."""

from collections.abc import Iterator

from ...._utils.rendering import Block, Lead, Table, Topic
from ..findings.types import Agreement, Findings
from .doubts import notes_of
from .formatting import names_of, span

NEEDS_LABELS = (
    "Their accuracy and worth need true labels, since members that share a mistake "
    "agree too. A few dozen labels are a start."
)


def about_alpha(part: Agreement, n_members: int) -> str:
    if part["alpha"] is None:
        return f"Their agreement cannot be estimated: {part['why_not']}."
    sentence = (
        f"These {n_members:,} members agree with a Krippendorff's alpha of "
        f"{span(part['alpha'])} at the {part['level']} level, where 0 is chance and 1 "
        "is full agreement."
    )
    if part["ordinal_alpha"] is None:
        return sentence
    ordinal = span(part["ordinal_alpha"])
    return f"{sentence} If the answers are ratings, the ordinal alpha is {ordinal}."


def pair_measure(part: Agreement) -> str:
    return "Lin's concordance" if part["are_real"] else "Cohen's kappa"


def agreement_blocks(findings: Findings, in_full: bool) -> Iterator[Block]:
    part = findings["agreement"]
    assert part is not None
    if part["mean_kappa"] is not None:
        yield Topic(
            "Pairs",
            f"{pair_measure(part)} is {part['mean_kappa']:.2f} on average, over "
            f"{part['n_pairs']:,} pairs.",
        )
    for pair in part["near_copies"][:3]:
        how = "always" if pair["identical"] else "nearly always"
        yield Topic(
            "Pairs", f"{names_of(pair['names'])} {how} agree ({pair['kappa']:.3g})."
        )
    yield from (Topic("Note", note) for note in notes_of(findings, in_full))
    if not in_full:
        return
    yield Lead(
        f"{part['n_compared']:,} samples have two answers or more, and a sample has "
        f"{part['answers_per_sample']:,.1f} on average."
    )
    if part["near_copies"]:
        rows = [
            (
                " and ".join(pair["names"]),
                f"{pair['kappa']:.3f}",
                f"{pair['n_shared']:,}",
            )
            for pair in part["near_copies"]
        ]
        yield Table(["near copies", pair_measure(part), "shared samples"], rows)
