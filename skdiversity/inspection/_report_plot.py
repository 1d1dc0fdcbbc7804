"""The report as one figure."""

from typing import Any

import numpy as np

from .._validation import Array
from ._matplotlib import BLUE, LITERAL, ORANGE, name_ticks, pyplot
from ._pairwise_display import PairwiseDiversityDisplay
from ._wording import Found, own_loss_name, telling_members

_MOST_MEMBERS = 15


def _bounds(estimates: list[Found]) -> Array:
    """Rows of values, lows and highs; what is unknown is NaN."""
    return np.array([list(e.values()) for e in estimates], dtype=float).reshape(-1, 3).T


def _draw_curve(ax: Any, found: Found) -> None:
    part = found["ensemble"]
    sizes = [point["n_members"] for point in part["curve"]]
    value, low, high = _bounds([point["loss"] for point in part["curve"]])
    ax.fill_between(sizes, low, high, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(sizes, value, "o-", color=BLUE, label="random subsets")
    if part["verdict"] is not None and part["best_member_loss"]["value"] is not None:
        best = part["best_member_loss"]["value"]
        ax.axhline(best, color=ORANGE, linestyle="--", label="best member")
        ax.legend()
    ax.set(xscale="log" if found["n_members"] > 12 else "linear", xlabel="members")
    ax.minorticks_off()
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_ylabel(found["loss"], **LITERAL)
    ax.set_title("Does the ensemble help?")


def _draw_members(ax: Any, found: Found) -> None:
    rows, key = telling_members(found, _MOST_MEMBERS), "change_if_dropped"
    label = "change in loss if dropped"
    if found["kind"] == "separate outputs":
        key, label = "loss", own_loss_name(found)
    value, low, high = _bounds([row[key] for row in rows])
    colors = [ORANGE if row["name"] == found["drop"] else BLUE for row in rows]
    ax.axvline(0, color="0.6", linewidth=1)
    ax.hlines(range(len(rows)), low, high, colors=colors)
    ax.scatter(value, range(len(rows)), c=colors)
    name_ticks(ax.yaxis, [row["name"] for row in rows])
    ax.locator_params(axis="x", nbins=5)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=label, title="Which members matter?")


def plot_report(found: Found, correlation: Array) -> Any:
    has_curve = bool(found["ensemble"]["curve"])
    figure, axes = pyplot().subplots(
        1, 2 + has_curve, figsize=(9 + 4 * has_curve, 4), layout="constrained"
    )
    if has_curve:
        _draw_curve(axes[0], found)
    names = [row["name"] for row in found["members"]]
    measure = "correlation of the " + (
        "residuals" if found["is_regression"] else "errors"
    )
    PairwiseDiversityDisplay(correlation, names=names, measure=measure).plot(axes[-2])
    axes[-2].set_title("How dependent are the errors?")
    _draw_members(axes[-1], found)
    return figure
