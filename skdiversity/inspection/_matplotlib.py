"""What the plots share: the optional import, colours, and users' text."""

from collections.abc import Sequence
from typing import Any

from .._utils.rendering import one_line

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE = "#0072b2", "#d55e00"
#: Users' names stay text: a pair of dollar signs starts no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_TICKS = 25


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib: pip install matplotlib"
        ) from error
    return plt


def axes_or_new(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def name_ticks(axis: Any, names: Sequence[Any], **style: Any) -> None:
    """Label the positions 0, 1, ...; of many, only as many as can be read."""
    shown = range(0, len(names), -(-len(names) // _MAX_TICKS))
    labels = [one_line(str(names[i]), 22) for i in shown]
    size = "medium" if len(shown) <= 12 else "x-small"
    axis.set_ticks(shown, labels, fontsize=size, **LITERAL, **style)
