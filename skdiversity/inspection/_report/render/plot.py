"""The report as one figure."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from typing import Any

import numpy as np

from ...._losses.estimate import as_numbers
from ...._utils.validation import Array
from ..._matplotlib import BLUE, LITERAL, ORANGE, name_ticks
from ..._pairwise_display import PairwiseDiversityDisplay
from ..findings.types import Findings, Member, Point
from .no_truth import pair_measure
from .scores import Score
from .sentences import BASES, change_of

_MAX_MEMBERS = 15


def _bounds(estimates: Sequence[Any], convert: Callable[[Any], Any] = dict) -> Array:
    """Rows of values, lows and highs; what is unknown is NaN."""
    return np.array([as_numbers(convert(e)) for e in estimates]).reshape(-1, 3).T


def _draw_points(
    ax: Any, findings: Findings, points: Sequence[Point], bounds: Array, label: str
) -> list[int]:
    sizes, (value, low, high) = [point["n_members"] for point in points], bounds
    ax.fill_between(sizes, low, high, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(sizes, value, "o-", color=BLUE, label=label)
    ax.set_xscale("log" if findings["n_members"] > 12 else "linear")
    ax.set_ylabel(Score.of(findings).name, **LITERAL)
    return sizes


def _label_sizes(ax: Any, sizes: list[int], **text: str) -> None:
    ax.minorticks_off()
    ax.set_xticks(sizes, map(str, sizes))
    ax.set(**text)
    ax.legend()


def _draw_curve(findings: Findings, ax: Any) -> None:
    part: Any = findings["ensemble"]
    score = Score.of(findings)
    size = max(1, round(findings["dependence"]["answers_per_sample"]))
    points = part["curve"] or [{"n_members": size, "loss": part["loss"]}]
    losses = _bounds([point["loss"] for point in points], score)
    sizes = _draw_points(ax, findings, points, losses, "random subsets")
    if part["verdict"] is not None:
        best = _bounds([part["best_member_loss"]], score)[0, 0]
        ax.axhline(best, color=ORANGE, linestyle="--", label="best member")
    if part["limit"] is not None:
        limit, low, high = _bounds([part["limit"]], score)
        beyond = np.geomspace(size, 10 * size)
        gap = (losses[0, -1] - limit) * size / beyond
        ax.fill_between(
            beyond, low + gap, high + gap, color="0.5", alpha=0.2, linewidth=0
        )
        ax.plot(beyond, limit + gap, ":", color=BLUE, label="with more members")
        ax.set_xscale("log")
        sizes.append(10 * size)
    _label_sizes(ax, sizes, xlabel="members", title="Does the ensemble help?")


def _draw_correlation(findings: Findings, correlation: Array, ax: Any) -> None:
    names = [row["name"] for row in findings["members"]]
    measure = BASES[findings["dependence"]["worth_basis"]]
    title = "How dependent are the errors?"
    if agreement := findings["agreement"]:
        measure, title = pair_measure(agreement), "How far do the members agree?"
    PairwiseDiversityDisplay(correlation, names=names, measure=measure).plot(ax)
    ax.set_title(title)


def _telling_members(findings: Findings) -> list[Member]:
    """The members to draw: any that stand out, then the greatest changes."""
    named = {findings["drop"], findings["ensemble"]["best_member"]}
    named.update(findings["pair"]["names"] if findings["pair"] else [])
    ranked = sorted(
        findings["members"], key=lambda r: (r["name"] not in named, -abs(change_of(r)))
    )
    return sorted(ranked[:_MAX_MEMBERS], key=change_of)


def _draw_members(findings: Findings, ax: Any) -> None:
    rows = _telling_members(findings)
    score, key = Score.of(findings), "change_if_dropped"
    label, convert = f"change in {score.name} if dropped", score.change
    if rows[0]["change_if_dropped"] is None:
        score, key = Score.of_members(findings), "loss"
        label, convert = f"{score.name} alone", score.__call__
    shown = [dict(row)[key] for row in rows]
    value, low, high = _bounds(shown, convert)
    colors = [ORANGE if row["name"] == findings["drop"] else BLUE for row in rows]
    ax.axvline(0, color="0.6", linewidth=1)
    ax.hlines(range(len(rows)), low, high, colors=colors)
    ax.scatter(value, range(len(rows)), c=colors)
    name_ticks(ax.yaxis, [row["name"] for row in rows])
    ax.locator_params(axis="x", nbins=5)
    ax.set(ylim=(len(rows) - 0.5, -0.5), title="Which members matter?")
    ax.set_xlabel(label, **LITERAL)


def _draw_remedies(findings: Findings, ax: Any) -> None:
    losses = _bounds([remedy["loss"] for remedy in findings["remedies"]])[0]
    current = losses[0] + _bounds([findings["remedies"][0]["gain"]])[0, 0]
    # The band is the gain's interval, so a sure gain clears the current loss.
    points = findings["blend_curve"]
    blends = current - _bounds([point["gain"] for point in points])
    if min(current, *losses) >= 0:
        blends = np.maximum(blends, 0)
    score = Score.of(findings)
    losses, blends = (score.offset + score.sign * each for each in (losses, blends))
    current = score.value(current)
    sizes = _draw_points(ax, findings, points, blends, "blend")
    ax.axhline(current, color=ORANGE, linestyle="--", label="as it is")
    for remedy, loss in zip(findings["remedies"], losses):
        if remedy["name"] == "best member":
            ax.plot(1, loss, "s", color=BLUE, mfc="white", label="best member")
            sizes.insert(0, 1)
        if remedy["recommended"]:
            kept = len(remedy["members"])
            size = sizes[-1] if remedy["name"] == "blend" else kept
            sizes += [size] if size > sizes[-1] else []
            ax.plot(size, loss, "*", color=ORANGE, ms=15, label="recommended")
    _label_sizes(ax, sizes, xlabel="members kept, at most", title="What would help?")


def plot_report(findings: Findings, correlation: Array, make_figure: Any) -> Any:
    has_curve = findings["ensemble"]["curve"] or findings["ensemble"]["limit"]
    panels = [
        *([partial(_draw_curve, findings)] if has_curve else []),
        partial(_draw_correlation, findings, correlation),
        partial(_draw_members, findings),
        *([partial(_draw_remedies, findings)] if findings["remedies"] else []),
    ]
    if findings["kind"] in ("one model", "no truth"):
        panels = [partial(_draw_correlation, findings, correlation)]
    shape = (2, 2) if len(panels) == 4 else (1, len(panels))
    size = 1 + 4.4 * shape[1], 4 * shape[0]
    figure = make_figure(figsize=size, layout="constrained")
    for draw, ax in zip(panels, figure.subplots(*shape, squeeze=False).flat):
        draw(ax)
    return figure


def as_png(plot: Callable[[Any], Any]) -> bytes | None:
    """Drawn apart from pyplot, so that no window opens. None without matplotlib."""
    if find_spec("matplotlib") is None:
        return None
    from matplotlib.figure import Figure

    with warnings.catch_warnings(), BytesIO() as file:
        # The tables have the names that the font cannot draw.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(Figure).savefig(file, format="png", dpi=110)
        return file.getvalue()
