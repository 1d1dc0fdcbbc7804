"""The text and the plot of a report on one plain model."""

from collections.abc import Iterator
from typing import Any

from ...._utils.rendering import Block, Code, Lead, Table, Topic, number, one_line
from ...._utils.validation import Array
from ..._pairwise_display import PairwiseDiversityDisplay
from .doubts import NOTES, about_copied_rows, about_order
from .formatting import span, spans, told_apart, value_of
from .score_table import recommended
from .scores import Score
from .summary import names_of

#: The "kind" of such a report.
ONE_MODEL = "one model"
_MOST_ROWS = 5


def summarize(findings: Any) -> str:
    score, blend = Score.of(findings), recommended(findings)
    now = score.value(findings["model_loss"]["value"])
    where = " on the later samples" if "later rows" in findings["notes"] else ""
    if blend is not None:
        before, after = told_apart(now, score.value(blend["loss"]["value"]))
        action = f"Blending {names_of(blend['members'], 6)}"
        return (
            f"{action} {score.improves}{where} from the model's {before} to {after}, a "
            f"gain of {span(blend['gain'])}."
        )
    start = f"The model's {score.name}{where} is {number(now)}."
    ends = [blend["gain"]["high"] for blend in findings["remedies"]]
    if not ends or None in ends:
        return f"{start} These samples cannot tell whether a blend would beat it."
    most = f"; one would {score.improve} it by {number(max(ends), 2)} at most"
    return f"{start} No blend is shown to beat it{most if max(ends) > 0 else ''}."


def _cost(seconds: list[float]) -> str:
    return " / ".join(number(1000 * each, 2) for each in seconds)


def _table(findings: Any, in_full: bool) -> Table:
    """The model, the advised blend and its members, and the best of the others."""
    score, advised = Score.of(findings), recommended(findings)
    model, *others = findings["members"]
    kept = advised["members"] if advised else []
    others.sort(
        key=lambda m: (m["name"] not in kept, not m["loss"], value_of(m["loss"]))
    )
    blends = findings["remedies"] if in_full else [advised] if advised else []
    rows: list[Any] = [
        model | {"correlation": None},
        *(b | {"name": f"blend of {len(b['members'])}"} for b in blends),
        *(others if in_full else others[:_MOST_ROWS]),
    ]
    return Table(
        ["", score.name, "errors correlate", "ms, 1 / 1,000 rows"],
        [
            (
                one_line(row["name"]),
                text,
                "" if row.get("correlation") is None else f"{row['correlation']:.2f}",
                _cost(row["seconds"]),
            )
            for row, text in zip(rows, spans([score(row["loss"]) for row in rows]))
        ],
    )


def _fail_elsewhere(findings: Any) -> str:
    """Of the better half of the candidates, those least like the model."""
    known = [
        m for m in findings["members"][1:] if m["loss"] and m["correlation"] is not None
    ]
    good = sorted(known, key=lambda m: m["loss"]["value"] or 0)[: (len(known) + 1) // 2]
    unlike = sorted(good, key=lambda m: m["correlation"])[:2]
    unlike = [m for m in unlike if m["correlation"] < 0.95]
    if not unlike:
        return ""
    figures = " and ".join(f"{m['correlation']:.2f}" for m in unlike)
    return (
        "In the stronger half of the candidates, the errors of "
        f"{names_of([m['name'] for m in unlike])} are least like the model's "
        f"({figures}, where 1 is the same rows)."
    )


def one_model_blocks(findings: Any, *, in_full: bool) -> Iterator[Block]:
    if "ordered rows" in findings["notes"]:
        yield Lead(about_order(findings))
    yield Lead(findings["summary"])
    if findings["code"]:
        yield Code(findings["code"])
    yield ""
    yield _table(findings, in_full)
    if text := _fail_elsewhere(findings):
        yield Topic("Errors", text)
    if text := about_copied_rows(findings):
        yield Topic("Copies", text)
    for name, reason in findings["failed_candidates"].items():
        yield Topic("Note", f"{names_of([name])} could not be fitted: {reason}")
    if in_full or findings["model_loss"]["low"] is None:
        yield from (Topic("Note", NOTES[n]) for n in findings["notes"] if n in NOTES)


def plot_one_model(findings: Any, correlation: Array, make_figure: Any) -> Any:
    figure = make_figure(figsize=(6, 4.6), layout="constrained")
    names, ax = [row["name"] for row in findings["members"]], figure.subplots()
    PairwiseDiversityDisplay(correlation, names=names, measure="correlation").plot(ax)
    ax.set_title("Which models fail on the same rows?")
    return figure
