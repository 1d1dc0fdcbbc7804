"""The loss that endlessly many exchangeable members would have."""

import math
from dataclasses import replace

import numpy as np

from ...._losses.estimate import Estimate, Interval
from ...._utils.arrays import row_blocks
from ...._utils.validation import Array
from ....members._subsets import of_members
from .member_losses import MemberLosses
from .shared import NEGLIGIBLE

#: For a spread among members. The error rate needs as many in each half of them.
_MIN_MEMBERS = 5
_SUBSET_ANSWERS, _N_SUBSETS = 25, 20


def _squares(
    ensemble: MemberLosses, values: Array, target: Array
) -> tuple[Estimate, float]:
    """The limit, and the V of ``loss(m) = limit + V / m``, which is exact.

    `values` has the shape (samples, members, columns), and the squares of the columns
    add up.
    """
    asked = (
        np.ones(values.shape[:2], bool) if ensemble.asked is None else ensemble.asked
    )
    units = ensemble.loss.units.weighted(asked.sum(axis=1) > 1)
    terms, spread = np.empty((2, len(values)))
    pull = np.zeros(ensemble.size)
    for rows in row_blocks(len(values), values[0].size):
        there, count = asked[rows, :, None], np.maximum(asked[rows].sum(axis=1), 2)
        mean = (values[rows] * there).sum(axis=1, dtype=float) / count[:, None]
        apart, miss = (values[rows] - mean[:, None]) * there, mean - target[rows]
        spread[rows] = np.einsum("smc,smc->s", apart, apart) / (count - 1)
        terms[rows] = np.einsum("sc,sc->s", miss, miss) - spread[rows] / count
        pull += 2 * np.einsum("smc,sc,s->m", apart, miss, units.share[rows] / count)
    # These members are a sample too, and each one pulls on all rows at once.
    noise = float(pull @ pull) * ensemble.size / (ensemble.size - 1)
    limit = (
        units.unbounded(terms)
        if ensemble.outputs.classes is None
        else units.mean(terms)
    )
    limit = replace(limit, bounds=(0, np.inf), noise=noise)
    return limit, float(units.share @ spread)


def _of_squared_error(ensemble: MemberLosses) -> tuple[Estimate, float] | None:
    values = ensemble.outputs.table.y_pred
    mean = np.average(values, axis=1, weights=ensemble.asked)
    ruled = of_members(ensemble.outputs, np.arange(ensemble.size))["predict"]
    if not np.allclose(mean, ruled, rtol=1e-5, atol=1e-5 * np.ptp(ruled)):
        return None  # a mean on a transformed scale
    return _squares(ensemble, values[:, :, None], ensemble.loss.y[:, None])


def _of_brier_score(ensemble: MemberLosses) -> tuple[Estimate, float] | None:
    proba, loss = ensemble.outputs.table.scores_of_all("predict_proba"), ensemble.loss
    if proba is None or loss.class_share[-1]:
        return None
    columns = slice(int(loss.n_classes == 2), None)
    hot = loss.codes[:, None] == np.arange(loss.n_classes)
    return _squares(ensemble, proba[:, :, columns], hot[:, columns])


def _of_error_rate(
    ensemble: MemberLosses, rng: np.random.RandomState
) -> tuple[Estimate, float]:
    """Extrapolate in 1 / m, from subsets and from all members."""
    size, answering = ensemble.size, ensemble.asked_share.mean()
    count = min(size // 2, round(_SUBSET_ANSWERS / answering))
    everyone, gaps = np.arange(size), []
    whole, rows = ensemble.together(everyone), None
    for _ in range(_N_SUBSETS):
        some = rng.permutation(size)[:count]
        if ensemble.asked is not None:
            rows = ensemble.asked[:, some].sum(axis=1) > 0
        before = whole if rows is None else ensemble.together(everyone, rows)
        gaps.append(ensemble.together(some, rows) - before)
    gap, ratio = Estimate.average(gaps), size / count
    value = max(gap.value, 0)
    ahead = value / (ratio - 1)
    limit = replace(
        whole,
        value=whole.value - ahead,
        deviations=whole.deviations - gap.deviations / (ratio - 1),
        # The error may fall as slowly as 1 / sqrt(m), or may have stopped falling.
        bias=(value / (math.sqrt(ratio) - 1) - ahead, ahead),
    )
    # A gap that is lost in the noise must not pass for none.
    scale = (value + math.sqrt(gap.variance)) / (ratio - 1)
    return limit, scale * size * answering


def with_more_members(
    ensemble: MemberLosses, rng: np.random.RandomState
) -> tuple[Interval | None, int | None]:
    """The limit, and how many members come within 1% of it."""
    if ensemble.outputs.origin != "exchangeable" or not ensemble.shares_a_target:
        return None, None
    key, limit_and_variance = ensemble.loss.scoring.key, None
    if ensemble.size < _MIN_MEMBERS * (1 + (key == "accuracy")):
        return None, None
    if key == "accuracy":
        limit_and_variance = _of_error_rate(ensemble, rng)
    elif key == "neg_mean_squared_error" and ensemble.outputs.classes is None:
        limit_and_variance = _of_squared_error(ensemble)
    elif key == "neg_brier_score":
        limit_and_variance = _of_brier_score(ensemble)
    if limit_and_variance is None:
        return None, None
    limit, variance = limit_and_variance
    shown = replace(limit, value=max(limit.value, 0)).interval()
    if shown["low"] is None:
        return None, None
    if shown["low"] <= 0:
        return shown, None
    return shown, max(1, math.ceil(variance / (NEGLIGIBLE * limit.value)))
