"""Members that are too poor or too good to be what the user takes them for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from ...._losses.estimate import MIN_UNITS, Estimate
from ...._losses.formulas import FORMULAS
from ...._losses.loss import Loss
from ...._losses.ranks import ranks_within
from ...._utils.arrays import encode, spread_rows
from ...._utils.validation import Array
from .correlation import correlation_matrix
from .member_losses import MemberLosses
from .ranks import best_scores

_MOST_ROWS = 4_000
#: In standard errors: an association that is none, and one that is clear.
_NONE, _CLEAR = 2.8, 6.0
#: How many times less loss than the next is suspect, in the error rate, the absolute
#: error and 1 - AUC. An honest member can have 2.5 times fewer errors. A forest has 2.7
#: times less absolute error on its own training rows than on others.
_ERROR_RATIO, _ABSOLUTE_RATIO, _RANK_RATIO = 3.5, 1.8, 12
#: The least correlation of two members' errors that shows a floor of noise.
_SHARED_NOISE = 0.2


def no_better_than_chance(ensemble: MemberLosses) -> Array:
    """A mask of the members that show no association with y, where the others do."""
    flagged = np.zeros(ensemble.size, bool)
    if not _can_be_suspected(ensemble):
        return flagged
    table, loss = ensemble.outputs.table, ensemble.loss
    value, error = np.full((2, ensemble.size), np.nan)
    has_order = np.ones(ensemble.size, bool)
    everyone = spread_rows(len(loss.y), _MOST_ROWS)
    for member in range(ensemble.size):
        rows = everyone
        if table.answered is not None:
            rows = np.flatnonzero(table.answered[:, member])
            rows = rows[spread_rows(len(rows), _MOST_ROWS)]
        if len(rows) < 2 * MIN_UNITS:
            continue
        scores = (
            table.y_pred[:, member]
            if loss.classes is None
            else best_scores(table, member)
        )
        if scores is None:
            has_order[member] = False
            value[member], error[member] = _kappa(
                table.y_pred[rows, member], loss, rows
            )
        else:
            value[member], error[member] = _rank_correlation(scores[rows], loss, rows)
        if loss.units.unit is not None:
            error[member] *= np.sqrt(len(rows) / len(np.unique(loss.units.unit[rows])))
    if np.isnan(value).all():
        return flagged
    typical = np.nanquantile(value, 0.75)
    # Judges can be reliably wrong, but scores that fall with y are misread.
    is_none = np.where(has_order, value, np.abs(value)) < _NONE * error
    return is_none & (typical > _CLEAR * error) & (typical - value > 4 * error)


def _kappa(labels: Array, loss: Loss, rows: Array) -> tuple[float, float]:
    """Cohen's kappa with the truth, and its standard error under independence."""
    assert loss.classes is not None
    codes, truth, size = (
        encode(labels, loss.classes),
        loss.codes[rows],
        loss.n_classes + 1,
    )
    predicted, true = (
        np.bincount(c, minlength=size) / len(rows) for c in (codes, truth)
    )
    chance = predicted @ true
    if true.max() == 1:
        return np.nan, np.nan
    # A constant member has no variance, so that of the truth against itself stands in.
    variance = max(
        p @ true + (p @ true) ** 2 - (p * true) @ (p + true) for p in (predicted, true)
    )
    kappa = (np.mean(codes == truth) - chance) / (1 - chance)
    return kappa, float(np.sqrt(variance / len(rows)) / (1 - chance))


def _rank_correlation(scores: Array, loss: Loss, rows: Array) -> tuple[float, float]:
    """The mean over the classes' columns, and its standard error under independence."""
    nowhere = np.zeros(len(rows), np.intp)
    if scores.ndim == 1:
        truth = loss.y[rows] if loss.classes is None else loss.codes[rows]
        pairs = [(scores, truth)]
    else:
        commonest = np.argsort(-loss.class_share[:-1], kind="stable")[:5]
        pairs = [(scores[:, k], loss.codes[rows] == k) for k in commonest]
    values = [
        ranks_within(a, nowhere) @ ranks_within(b, nowhere) / len(rows)
        for a, b in pairs
    ]
    return float(np.mean(values)), len(rows) ** -0.5


def suspected_leaks(ensemble: MemberLosses, usable: Array) -> tuple[Array, bool]:
    """A mask of the members that err far less than others, and if they hardly err."""
    if _can_be_suspected(ensemble):
        is_busy = ensemble.n_answers >= ensemble.n_answers.max() / 2
        members = np.flatnonzero(usable & is_busy)
        for loss_of, constant, ratio in _yardsticks(ensemble):
            values = np.array([loss_of(member).value for member in members.tolist()])
            suspects = _far_ahead(ensemble, members, values, loss_of, constant, ratio)
            if suspects is not None:
                leaking = np.isin(members, suspects)
                is_flawless = values[leaking].min() * ratio**3 < values[~leaking].min()
                return np.isin(np.arange(ensemble.size), suspects), bool(is_flawless)
    return np.zeros(ensemble.size, bool), False


def _can_be_suspected(ensemble: MemberLosses) -> bool:
    """Generated members cannot be out of step or leak, and are meant to be weak."""
    is_generated = ensemble.outputs.origin in ("exchangeable", "boosted")
    return ensemble.shares_a_target and not is_generated


def _yardsticks(
    ensemble: MemberLosses,
) -> Iterator[tuple[Callable[[int], Estimate], float, float]]:
    """A member's loss, a constant's, and the ratio to the others' that is suspect.

    None depends on the user's scoring, since ratios differ much between scores.
    """
    loss, table = ensemble.loss, ensemble.outputs.table

    def mean_error(member: int) -> Estimate:
        units = loss.units.weighted(ensemble.rows_of(member))
        return units.mean(np.abs(ensemble.errors[:, member]).astype(float))

    if loss.classes is None:
        yield (
            mean_error,
            loss.units.share @ np.abs(loss.y - np.median(loss.y)),
            _ABSOLUTE_RATIO,
        )
        return
    yield mean_error, 1 - loss.class_share.max(), _ERROR_RATIO
    # With a rare class, even a member that leaks may seldom pass 0.5.
    members = range(ensemble.size)
    has_scores = all(best_scores(table, member) is not None for member in members)
    if (
        loss.n_classes == 2
        and has_scores
        and table.answered is None
        and loss.rarest >= MIN_UNITS
    ):
        rows = spread_rows(len(loss.y), _MOST_ROWS)
        some = loss.on(rows)

        def rank_loss(member: int) -> Estimate:
            scores = cast(Array, best_scores(table, member))[rows]
            return FORMULAS["auc"].estimate({"decision_function": scores}, some)

        yield rank_loss, 0.5, _RANK_RATIO


def _far_ahead(
    ensemble: MemberLosses,
    members: Array,
    values: Array,
    loss_of: Callable[[int], Estimate],
    constant: float,
    ratio: float,
) -> Array | None:
    """The best members, if the next one has `ratio` times their loss beyond doubt.

    The next two must be about as good as each other, and err on the same samples. That
    shows a floor of noise, which no honest member is likely to get far below.
    """
    order = np.argsort(values, kind="stable")
    members, values = members[order], values[order]
    for count in range(len(members) // 2, 0, -1):
        suspect, honest = values[count - 1], values[count:]
        has_floor = len(honest) > 1 and honest[1] <= ratio**0.75 * honest[0]
        if not suspect * ratio < min(honest[0], constant):
            continue
        has_floor = has_floor and _err_together(ensemble, members[count : count + 2])
        if has_floor or suspect == 0:
            ahead, behind = (
                loss_of(member) for member in members[count - 1 : count + 1]
            )
            factor = ratio**0.6
            scaled = replace(
                ahead, value=factor * ahead.value, deviations=factor * ahead.deviations
            )
            if replace(behind - scaled, unseen=(0, 0)).exceeds_zero(len(members)):
                return members[:count]
    return None


def _err_together(ensemble: MemberLosses, pair: Array) -> bool:
    asked = None if ensemble.asked is None else ensemble.asked[:, pair]
    matrix = correlation_matrix(
        ensemble.errors[:, pair].astype(float), asked, ensemble.loss.units
    )
    return bool(matrix[0, 1] > _SHARED_NOISE)
