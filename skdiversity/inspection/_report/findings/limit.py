"""The loss that endlessly many exchangeable members would have."""

import math
from dataclasses import replace

import numpy as np

from ...._losses.estimate import Estimate, Interval
from ...._utils.arrays import row_blocks
from ...._utils.validation import Array
from ....members._responses import of_members, scores_of
from .member_losses import Trial

_FEWEST_FOR_SQUARES, _FEWEST_FOR_ERRORS = 5, 10
_SUBSET_ANSWERS, _N_SUBSETS = 25, 20
_CLOSE = 0.01


def _squares(trial: Trial, values: Array, target: Array) -> tuple[Estimate, float]:
    """The limit, and the V of ``loss(m) = limit + V / m``, which is exact.

    `values` has the shape (samples, members, columns), and the squares of the columns
    add up.
    """
    asked = np.ones(values.shape[:2], bool) if trial.asked is None else trial.asked
    units = trial.loss.units.weighted(asked.sum(axis=1) > 1)
    terms, spread = np.empty((2, len(values)))
    pull = np.zeros(trial.size)
    for rows in row_blocks(len(values), values[0].size):
        own, count = asked[rows, :, None], np.maximum(asked[rows].sum(axis=1), 2)
        mean = (values[rows] * own).sum(axis=1, dtype=float) / count[:, None]
        apart, miss = (values[rows] - mean[:, None]) * own, mean - target[rows]
        spread[rows] = np.einsum("smc,smc->s", apart, apart) / (count - 1)
        terms[rows] = np.einsum("sc,sc->s", miss, miss) - spread[rows] / count
        pull += 2 * np.einsum("smc,sc,s->m", apart, miss, units.share[rows] / count)
    # These members are a sample too, and each one pulls on all rows at once.
    noise = float(pull @ pull) * trial.size / (trial.size - 1)
    limit = (
        units.unbounded(terms) if trial.outputs.classes is None else units.mean(terms)
    )
    limit = replace(limit, bounds=(0, np.inf), noise=noise)
    return limit, float(units.share @ spread)


def _of_squared_error(trial: Trial) -> tuple[Estimate, float] | None:
    values = trial.outputs.table.y_pred
    mean = np.average(values, axis=1, weights=trial.asked)
    ruled = of_members(trial.outputs, np.arange(trial.size))["predict"]
    if not np.allclose(mean, ruled, rtol=1e-5, atol=1e-5 * np.ptp(ruled)):
        return None  # a mean on a transformed scale
    return _squares(trial, values[:, :, None], trial.loss.truth.y[:, None])


def _of_brier_score(trial: Trial) -> tuple[Estimate, float] | None:
    proba, truth = scores_of(trial.outputs, "predict_proba"), trial.loss.truth
    if proba is None or truth.class_share[-1]:
        return None
    columns = slice(int(truth.n_classes == 2), None)
    hot = truth.codes[:, None] == np.arange(truth.n_classes)
    return _squares(trial, proba[:, :, columns], hot[:, columns])


def _of_error_rate(trial: Trial, rng: np.random.RandomState) -> tuple[Estimate, float]:
    """Extrapolate in 1 / m, from subsets and from all members."""
    size, answering = trial.size, trial.asked_share.mean()
    count = min(size // 2, round(_SUBSET_ANSWERS / answering))
    everyone, gaps = np.arange(size), []
    whole = trial.together(everyone)
    for _ in range(_N_SUBSETS):
        some = rng.permutation(size)[:count]
        if trial.asked is None:
            gaps.append(trial.together(some) - whole)
        else:
            rows = trial.asked[:, some].sum(axis=1) > 0
            gaps.append(trial.together(some, rows) - trial.together(everyone, rows))
    gap, ratio = Estimate.average(gaps), size / count
    value = max(gap.value, 0)
    ahead = value / (ratio - 1)
    limit = replace(
        whole,
        value=whole.value - ahead,
        deviations=whole.deviations - gap.deviations / (ratio - 1),
        # The error may fall as slowly as 1 / sqrt(m), or may have stopped falling.
        slack=(value / (math.sqrt(ratio) - 1) - ahead, ahead),
    )
    # A gap that is lost in the noise must not pass for none.
    scale = (value + math.sqrt(gap.variance)) / (ratio - 1)
    return limit, scale * size * answering


def with_more_members(
    trial: Trial, rng: np.random.RandomState
) -> tuple[Interval | None, int | None]:
    """The limit, and how many members come within 1% of it."""
    if trial.outputs.origin != "exchangeable" or not trial.shares_a_target:
        return None, None
    key, found = trial.loss.key, None
    if key == "accuracy" and trial.size >= _FEWEST_FOR_ERRORS:
        found = _of_error_rate(trial, rng)
    elif key == "neg_mean_squared_error" and trial.size >= _FEWEST_FOR_SQUARES:
        found = _of_squared_error(trial) if trial.outputs.classes is None else None
    elif key == "neg_brier_score" and trial.size >= _FEWEST_FOR_SQUARES:
        found = _of_brier_score(trial)
    if found is None:
        return None, None
    limit, variance = found
    shown = replace(limit, value=max(limit.value, 0)).interval()
    if shown["low"] is None:
        return None, None
    if shown["low"] <= 0:
        return shown, None
    return shown, max(1, math.ceil(variance / (_CLOSE * limit.value)))
