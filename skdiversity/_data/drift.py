"""Warn if a member's column has a different meaning at predict than in fit.

A file may be on a log scale, or hold the other class's probability. New samples can
differ from the old ones too, but they shift all members alike. So a member is reported
only if it changed while the others did not.
"""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import spread_rows
from .._utils.validation import Array, warn
from .predictions import Predictions

FEWEST_ROWS, _MAX_ROWS = 100, 400
#: A member is checked for reversal only if its correlation with the mean was this high
#: in fit.
_MIN_CORRELATION = 0.3


def _sample(table: Predictions) -> Array:
    """Some rows as (rows, members, outputs), with a member's mean in its gaps."""
    rows = spread_rows(len(table.y_pred), _MAX_ROWS)
    values = table.y_pred[rows].astype(float).reshape(len(rows), len(table.names), -1)
    if table.answered is None:
        return values
    present = table.answered[rows, :, None]
    means = (values * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, values, means)


def _standardised(values: Array) -> Array:
    """A column of unit length for each member, centred within each class."""
    centred = (values - values.mean(axis=0)).swapaxes(1, 2).reshape(-1, values.shape[1])
    lengths = np.sqrt(np.einsum("sm,sm->m", centred, centred))
    return centred / np.where(lengths > 1e-9, lengths, np.inf)


@dataclass(frozen=True)
class Profile:
    """Each member's median output, spread, and agreement with the other members."""

    level: Array
    spread: Array
    agrees: Array

    @classmethod
    def of(cls, table: Predictions) -> "Profile | None":
        """The profile of a table; None for labels, and for too few rows."""
        if table.task == "labels" or len(table.y_pred) < FEWEST_ROWS:
            return None
        values = _sample(table)
        low, level, high = np.quantile(values[:, :, -1], [0.05, 0.5, 0.95], axis=0)
        columns = _standardised(values)
        mean = columns.sum(axis=1)
        agrees = mean @ columns > _MIN_CORRELATION * np.linalg.norm(mean)
        return cls(level, high - low, agrees)

    def check(self, table: Predictions, members: Array, name: str) -> None:
        """Warn of changes in a new table, which has the members at these positions."""
        if (new := Profile.of(table)) is None:
            return
        spread = np.where(self.spread > 0, self.spread, np.nan)[members]
        shift = np.abs(new.level - self.level[members]) / spread
        with np.errstate(divide="ignore"):
            factor = np.exp(np.abs(np.log(new.spread / spread)))
        rescaled = (new.spread > 0) & ((factor > 20) | ((factor > 3) & (shift > 0.3)))
        if len(members) == 1:  # with no other member, only a large change counts
            rescaled &= (factor > 100) & (shift > 0.3)
        elif (
            np.mean((factor < 2) & (shift < 0.3)) < 0.5 or table.task == "probabilities"
        ):
            rescaled[:] = False
        if rescaled.any():
            i = int(rescaled.argmax())
            warn(
                f"In {name}, {_names(table, rescaled)} seems to be on another scale "
                "than in fit, such as a logarithmic one: its median is "
                f"{new.level[i]:.3g}, and was {self.level[members[i]]:.3g}. Convert it "
                "to the scale used in fit."
            )
        # If rows were selected for an intermediate blended score, the members correlate
        # negatively on them. They also vary less there, which is the only way to
        # recognise this case with two members.
        steady = self.agrees[members] & (factor < (2 if len(members) > 2 else 1.35))
        if (opposed := _reversed_members(table, steady, shift)).any():
            warn(
                f"In {name}, {_names(table, opposed)} is negatively correlated with "
                "the other members, though it agreed with them in fit. Check that it "
                "is not the other class's score, such as 1 - p, or negated."
            )


def _names(table: Predictions, mask: Array) -> str:
    return " or ".join(repr(table.names[i]) for i in np.flatnonzero(mask)[:4])


def _reversed_members(table: Predictions, steady: Array, shift: Array) -> Array:
    """Mask of the `steady` members that correlate negatively with the majority."""
    nobody = np.zeros(len(steady), bool)
    if steady.sum() < 2:
        return nobody
    columns = _standardised(_sample(table))
    side = columns[:, steady.argmax()] @ columns < 0
    sides = [steady & side, steady & ~side]
    if not sides[0].any():
        return nobody
    first, second = (columns[:, mask].sum(axis=1) for mask in sides)
    are_opposed = first @ second < -0.2 * np.linalg.norm(first) * np.linalg.norm(second)
    # The mean correlation over pairs, if one side had its sign reversed.
    size, realigned = steady.sum(), first - second
    if not are_opposed or (realigned @ realigned - size) / (size * (size - 1)) < 0.25:
        return nobody
    if sides[0].sum() != sides[1].sum():
        return min(sides, key=np.count_nonzero)
    less, more = sorted(sides, key=lambda mask: shift[mask].mean())
    return more if shift[more].mean() > shift[less].mean() + 0.2 else steady
