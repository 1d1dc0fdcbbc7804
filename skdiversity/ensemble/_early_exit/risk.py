"""The confidence threshold that guarantees the tolerance.

It is the lowest at which ``(disagreements + 1) / (n + 1) <= tolerance``: conformal risk
control (Angelopoulos et al., ICLR 2024). With weights or groups the disagreements are
weighted, and the 1 is the weight of the heaviest sample or group. The same bound, at a
tenth, holds for the predictions of each class.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._losses.estimate import Units
from ..._utils.validation import Array, warn
from .stages import Stage, confidence_of, mean_support

#: Samples that are at the threshold must not pass it by rounding.
_ROUNDING = 1e-4
#: The share of one class's predictions that may change.
_MAX_CHANGED_PER_CLASS = 0.1


def allowed_share(units: Units, tolerance: float) -> float:
    """The fraction of training labels that may differ; negative with too few units."""
    heaviest = units.unit_share.max()
    return tolerance * (1 + heaviest) - heaviest + 1e-12


def has_enough_samples(units: Units, tolerance: float, reason: str = "") -> bool:
    """Whether there are enough samples to guarantee `tolerance`. Warns if not."""
    if allowed_share(units, tolerance) >= 0:
        return True
    word = "samples" if units.unit is None else "groups"
    count = np.count_nonzero(units.unit_share)
    needed = math.ceil(count * units.unit_share.max() * (1 / tolerance - 1) - 1e-6)
    warn(
        f"Every member will be asked: {count:,} {word} are too few to guarantee "
        f"tolerance={tolerance:g}. That takes {needed:,} {word} like these{reason}. "
        f"Pass more {word}, or raise tolerance."
    )
    return False


@dataclass(frozen=True)
class Paths:
    """Each stage's confidence, error and cost on each row, as (stages, rows)."""

    confidence: Array
    is_wrong: Array
    #: The cost up to each stage, and in one more row that of all members.
    spent: Array

    @classmethod
    def of(
        cls, stages: list[Stage], support: Array, codes: Array, costs: Array
    ) -> "Paths":
        """Follow every row of a table through all the stages."""
        _, n_classes, n_rows = support.shape
        belief = np.zeros((n_classes, n_rows), np.float32)
        confidence, is_wrong = [], []
        for stage in stages:
            mean = mean_support(support, stage.members, np.arange(n_rows))
            belief = stage.update(belief, mean)
            confidence.append(confidence_of(belief, mean))
            is_wrong.append(belief.argmax(axis=0) != codes)
        spent = np.r_[np.cumsum([costs[s.members].sum() for s in stages]), costs.sum()]
        by_row = np.broadcast_to(spent[:, None], (len(spent), n_rows))
        return cls(np.array(confidence), np.array(is_wrong), by_row)

    @classmethod
    def joined(cls, parts: Sequence["Paths"], rows: Sequence[Array]) -> "Paths":
        """Concatenate the paths of folds that tested `rows`, sorted by row."""
        order = np.argsort(np.concatenate(rows))
        columns = zip(*((p.confidence, p.is_wrong, p.spent) for p in parts))
        return cls(*(np.hstack(arrays)[:, order] for arrays in columns))

    def take(self, rows: Array) -> "Paths":
        arrays = self.confidence, self.is_wrong, self.spent
        return Paths(*(array[:, rows] for array in arrays))

    def threshold(self, units: Units, tolerance: float, codes: Array | None) -> float:
        """The lowest threshold at and above which the bounds hold.

        `codes` are the ensemble's labels, if each class is to be protected.
        """
        if allowed_share(units, tolerance) < 0:
            return math.inf
        # A sample can stop only at a stage that is surer than all before it.
        can_err = self.is_wrong.copy()
        can_err[1:] &= self.confidence[1:] > np.maximum.accumulate(self.confidence)[:-1]
        surest_error = np.where(can_err, self.confidence, -np.inf).max(axis=0)
        ranking = np.argsort(-surest_error, kind="stable")
        bounds = [(units, tolerance)]
        for code in () if codes is None else np.unique(codes[units.share > 0]):
            bounds.append(
                (units.weighted(codes == code), max(tolerance, _MAX_CHANGED_PER_CLASS))
            )
        lowest = -math.inf
        for some, most in bounds:
            # A class too rare for the bound may lose none of its samples.
            too_many = np.cumsum(some.share[ranking]) > max(
                allowed_share(some, most), 0
            )
            if too_many.any():
                lowest = max(
                    lowest, surest_error[ranking[too_many.argmax()]] + _ROUNDING
                )
        return float(lowest)

    def outcome(self, threshold: float | Array) -> tuple[Array, Array, Array]:
        """Each row's stopping stage, its cost, and whether its label differs."""
        rows = np.arange(self.confidence.shape[1])
        stage = np.vstack([self.confidence > threshold, rows >= 0]).argmax(axis=0)
        differs = np.vstack([self.is_wrong, rows < 0])[stage, rows]
        return stage, self.spent[stage, rows], differs
