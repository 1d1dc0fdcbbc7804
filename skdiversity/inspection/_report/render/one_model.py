"""The text of a report on one plain model."""

from collections.abc import Iterator
from typing import Any

from ...._utils.rendering import Block, Code, Table, Topic, number, one_line
from ..findings.types import Findings
from .doubts import about_failed_candidates, about_the_input, notes_of
from .formatting import spans
from .score_table import recommended
from .scores import Score

_MAX_ROWS = 5


def _table(findings: Findings, in_full: bool) -> Table:
    """The model, the advised blend and its members, and the best of the others."""
    score, advised = Score.of(findings), recommended(findings)
    model, *others = findings["members"]
    kept = advised["members"] if advised else []
    others = [row for row in others if row["loss"]["value"] is not None or in_full]
    others.sort(key=lambda row: (row["name"] not in kept, row["loss"]["value"] or 0))
    blends = findings["remedies"] if in_full else [advised] if advised else []
    rows: list[Any] = [
        {**model, "correlation": None, "loss": findings["model_loss"]},
        *({**b, "name": f"blend of {len(b['members'])}"} for b in blends),
        *(others if in_full else others[:_MAX_ROWS]),
    ]
    return Table(
        ["", score.name, "error correlation", "ms for 1 / 1,000 rows"],
        [
            (
                one_line(row["name"]),
                text,
                "" if row.get("correlation") is None else f"{row['correlation']:.2f}",
                " / ".join(number(1000 * each, 2) for each in row["seconds"]),
            )
            for row, text in zip(rows, spans([score(row["loss"]) for row in rows]))
        ],
    )


def one_model_blocks(findings: Findings, in_full: bool) -> Iterator[Block]:
    if findings["code"]:
        yield Code(findings["code"])
    yield ""
    yield _table(findings, in_full)
    yield from (Topic(*pair) for pair in about_the_input(findings))
    yield from (Topic("Note", text) for text in about_failed_candidates(findings))
    yield from (Topic("Note", note) for note in notes_of(findings, in_full))
