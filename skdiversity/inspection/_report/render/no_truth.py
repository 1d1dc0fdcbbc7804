"""The text and the plot of a report without any truth: how far the members agree."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...._utils.rendering import Block, Lead, Table, Topic
from ...._utils.validation import Array
from ..._pairwise_display import PairwiseDiversityDisplay
from ..findings.agreement import Agreement
from .doubts import NOTES, stored_doubts
from .formatting import span
from .summary import names_of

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


def _measure(findings: Mapping[str, Any]) -> str:
    are_real = findings["dependence"]["are_real"]
    return "Lin's concordance" if are_real else "Cohen's kappa"


def agreement_blocks(findings: Mapping[str, Any], *, in_full: bool) -> Iterator[Block]:
    part, notes = findings["dependence"], findings["notes"]
    if doubts := stored_doubts(findings):
        yield Lead(" ".join(["The figures here may be wrong.", *doubts]))
    yield Lead(findings["summary"])
    if part["mean_kappa"] is not None:
        yield Topic(
            "Pairs",
            f"{_measure(findings)} is {part['mean_kappa']:.2f} on average, over "
            f"{part['n_pairs']:,} pairs.",
        )
    for pair in part["near_copies"][:3]:
        how = "always" if pair["identical"] else "nearly always"
        yield Topic(
            "Pairs", f"{names_of(pair['names'])} {how} agree ({pair['kappa']:.3g})."
        )
    yield from (Topic("Note", NOTES[note]) for note in notes if note in NOTES)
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
        yield Table(["near copies", _measure(findings), "shared samples"], rows)


def plot_agreement(findings: Mapping[str, Any], kappa: Array, make_figure: Any) -> Any:
    figure = make_figure(figsize=(5.4, 4), layout="constrained")
    names, ax = [row["name"] for row in findings["members"]], figure.subplots()
    PairwiseDiversityDisplay(kappa, names=names, measure=_measure(findings)).plot(ax)
    ax.set_title("How far do the members agree?")
    return figure
