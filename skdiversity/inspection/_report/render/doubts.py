"""What a reader must know before trusting the figures, each with its cure."""

from collections.abc import Iterator
from typing import Any

from ...._utils.rendering import one_line, quoted
from ..findings.types import Findings
from .formatting import names_of

NOTES = {
    "out of bag": "These are the training samples, read out of bag: only a third of "
    "the members predict each one, so the loss is that of a smaller ensemble.",
    "ordered items": "Items with nearby ids have similar errors, as if sorted by "
    "topic. The intervals hold for these topics; for new ones, pass topics as groups.",
    "skipped": "Each member is scored, and compared with the ensemble, only on the "
    "samples that it was asked about.",
    "unscored": "Some members have no score of their own, since the scoring refuses "
    "their predictions. It may need positive numbers, or probabilities.",
    "few units": "An interval needs 10 samples, groups or blocks among the rows that "
    "its figure is measured on.",
    "few rows for a fit": "The best member's score needs two samples for each member "
    "to have an interval.",
    "few errors": "Correlations and I_E need 10 errors for each member to have an "
    "interval.",
    "rare class": "The rarest class is too small for intervals under this loss.",
    "outlier": "A loss has no interval if half of it comes from one sample.",
    "heavy tails": "The losses have a heavy tail, so their intervals reach far upward.",
    "unstable score": "This score changes too abruptly between samples for intervals.",
}


#: Where the ensemble's loss has an interval, these notes are about the details.
_ABOUT_OTHER_FIGURES = {"few units", "few errors", "rare class", "outlier"}
_COLUMNS = {
    "date": "Read as dates", "text": "Read as text",
    "number": "Parsed as numbers", "ignore": "Ignored",
}  # fmt: skip


def notes_of(findings: Findings, in_full: bool) -> list[str]:
    """How the samples were read, and why any interval is missing."""
    shown, loss = set(findings["notes"]), findings["ensemble"]["loss"]
    if not in_full and loss is not None and loss["low"] is not None:
        shown -= _ABOUT_OTHER_FIGURES
    notes = [text for note, text in NOTES.items() if note in shown]
    if count := findings["n_left_out"]:
        left_out = f"{count:,} samples have no truth or no answer, and are left out."
        return [left_out, *notes]
    return notes


def about_the_input(findings: Findings) -> Iterator[tuple[str, str]]:
    """A label and a text for each choice that the report made about X."""
    if count := findings["n_copies"]:
        cure = "to turn that off, pass a splitter as cv"
        yield "Copies", f"{count:,} rows share a fold with their copies; {cure}."
    columns: Any = findings["columns"] or {}
    if said := [f"{_COLUMNS[k]}: {names_of(v, 5)}." for k, v in columns.items() if v]:
        yield "Columns", " ".join(said)


def about_failed_candidates(findings: Findings) -> Iterator[str]:
    for name, reason in findings["failed_candidates"].items():
        yield f"{quoted(name)} could not be used: {one_line(reason, 300)}"


def doubts(findings: Findings) -> Iterator[str]:
    """The sentences that open the report."""
    notes = findings["notes"]
    if names := findings["suspected_leaks"]:
        verb = "errs" if len(names) == 1 else "err"
        yield (
            f"{names_of(names)} {verb} far less than all others, which suggests a "
            "leak: the target, or predictions on training rows. Use only out-of-fold "
            "predictions."
        )
    names, best = findings["no_better_than_chance"], findings["ensemble"]["best_member"]
    if best is not None and best in names:
        yield (
            f"{names_of([best])} tells nothing about y, yet has the best score, so no "
            "member beats a constant guess. If the answers are ratings, pass delta, so "
            "that a near miss counts as near."
        )
    if names := [name for name in names if name != best]:
        verb = "is" if len(names) == 1 else "are"
        yield (
            f"{names_of(names)} {verb} no better than chance. If that is a surprise, "
            "check that the rows match those of y, and that any scores are for the "
            "right class."
        )
    if "ordered rows" in notes:
        yield about_order(findings)


def about_order(findings: Findings) -> str:
    sentence = (
        "The rows are ordered: neighbours have similar errors, so they count as "
        f"only {findings['n_blocks']:,} independent blocks of rows."
    )
    if "later rows" in findings["notes"]:
        return sentence
    return (
        f"{sentence} If new rows will be a mix of these, shuffle the rows first. If "
        "they will come from new groups or later times, pass groups or "
        "cv=TimeSeriesSplit()."
    )


def opening(findings: Findings) -> str:
    """The doubts as one paragraph; empty if there are none."""
    sentences = list(doubts(findings))
    # With folds in order of time, the order of the rows is no mistake.
    is_meant = {"ordered rows", "later rows"} <= set(findings["notes"])
    if len(sentences) > is_meant:
        sentences.insert(0, "The figures and the advice here may be wrong.")
    return " ".join(sentences)
