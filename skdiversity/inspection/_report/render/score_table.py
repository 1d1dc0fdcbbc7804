"""The table of scores under the headline, which quotes its figures."""

from typing import NamedTuple

from ...._utils.rendering import one_line
from ..findings.types import BLENDS, Findings, Remedy
from .formatting import as_span, figures_of, value_of
from .scores import Score


class ScoreRow(NamedTuple):
    label: str
    #: The score with its interval, and alone.
    text: str
    figure: str


def remedy_named(findings: Findings, name: str) -> Remedy | None:
    return next((r for r in findings["remedies"] if r["name"] == name), None)


def recommended(findings: Findings) -> Remedy | None:
    return next((r for r in findings["remedies"] if r["recommended"]), None)


def _remedy_label(remedy: Remedy) -> str:
    if remedy["added"] is not None:
        return f"blend with {one_line(remedy['added'])}"
    if remedy["name"] == "average":
        return "average"
    return f"blend of {len(remedy['members']):,}"


def score_rows(findings: Findings) -> dict[str, ScoreRow]:
    """Each row's label and score: "ensemble", "best member", "threshold", "blend"."""
    part, score, rule = findings["ensemble"], Score.of(findings), findings["rule"]
    label = f"ensemble, by {rule}" if len(rule) < 25 else "ensemble"
    rows = {"ensemble": (label, part["loss"])}
    if part["verdict"] is not None or findings["answer_kind"] == "correct":
        own = next(m for m in findings["members"] if m["name"] == part["best_member"])
        label, loss = f"best member, {one_line(own['name'])}", part["best_member_loss"]
        if abs((value_of(loss) or 0) - (value_of(own["loss"]) or 0)) > 1e-9:
            label = f"best member, cross-validated (mostly {one_line(own['name'])})"
        rows["best member"] = label, loss
    # On other rows than the ensemble's, a remedy's figure does not belong beside it.
    if "later rows" not in findings["notes"]:
        cut, advised = remedy_named(findings, "threshold"), recommended(findings)
        if cut and (cut is advised or (cut["gain"]["value"] or 0) > 0):
            rows["threshold"] = f"threshold at {cut['threshold']:.3g}", cut["loss"]
        blends = [r for r in findings["remedies"] if r["name"] in BLENDS]
        if advised and advised["name"] not in ("threshold", "best member"):
            blends = [advised]
        if blends:
            best = min(blends, key=lambda remedy: remedy["loss"]["value"] or 0)
            rows["blend"] = _remedy_label(best), best["loss"]
    rows["constant"] = "constant guess", part["constant_loss"]
    rows = {key: row for key, row in rows.items() if row[1] is not None}
    figures = figures_of([score(loss) for _, loss in rows.values()])
    return {
        key: ScoreRow(rows[key][0], as_span(each), each[0])
        for key, each in zip(rows, figures)
    }
