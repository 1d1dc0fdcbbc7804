"""Members that are too poor or too good to be what the user takes them for."""

from collections.abc import Iterator

import numpy as np

from ...._losses.estimate import MIN_UNITS, Estimate
from ...._losses.formulas import FORMULAS
from ...._losses.loss import Loss
from ...._losses.ranks import ranks_within
from ...._utils.arrays import encode
from ...._utils.splitting import take_rows
from ...._utils.validation import Array
from .member_losses import MemberLosses
from .ranks import best_scores
from .shared import NEGLIGIBLE, some_rows

#: An honest member can have 2.5 times fewer errors than the next. On its training rows
#: a forest has 2.7 times less absolute error than on others. 1 - AUC varies far more.
_SUSPECT_RATIO = {"error": 2.5, "absolute": 1.6, "auc": 6.0}
#: The least correlation of two members' errors that shows a floor of noise.
_SHARED_NOISE = 0.2


def _can_be_suspected(ensemble: MemberLosses) -> bool:
    """Generated members cannot be out of step or leak, and are meant to be weak."""
    is_generated = ensemble.outputs.origin in ("exchangeable", "boosted")
    return ensemble.shares_a_target and not is_generated


def _some(ensemble: MemberLosses) -> tuple[Array, Loss]:
    rng = np.random.RandomState(ensemble.loss.seed)
    rows = some_rows(ensemble.loss.units, min(ensemble.asked_share.sum(), 10), rng)
    return rows, ensemble.loss.on(rows)


def no_better_than_chance(ensemble: MemberLosses) -> Array:
    """A mask of the members that show no association with y, where the others do."""
    if not _can_be_suspected(ensemble):
        return np.zeros(ensemble.size, bool)
    rows, loss = _some(ensemble)
    each = [_association(ensemble, m, rows, loss) for m in range(ensemble.size)]
    ranked = sorted(each, key=lambda estimate: np.nan_to_num(estimate.value))
    half, size = ranked[3 * len(each) // 4].times(0.5), max(len(each), MIN_UNITS)
    return np.array(
        [(half - e).exceeds_zero(size) and not e.exceeds_zero(size) for e in each]
    )


def _association(
    ensemble: MemberLosses, member: int, rows: Array, loss: Loss
) -> Estimate:
    """The rank correlation of a member's scores with y, or the kappa of its labels."""
    table, nowhere = ensemble.outputs.table, np.zeros(len(rows), np.intp)
    units = loss.units.weighted(
        None if table.answered is None else table.answered[rows, member]
    )
    scores = (
        table.y_pred[:, member] if loss.classes is None else best_scores(table, member)
    )
    if scores is None:
        assert loss.classes is not None
        codes = encode(table.y_pred[rows, member], loss.classes)
        given, true = (
            np.bincount(c, units.share, loss.n_classes + 1) for c in (codes, loss.codes)
        )
        terms = (codes == loss.codes) - true[codes] - given[loss.codes] + given @ true
        kappa = units.mean(terms / max(1 - given @ true, 1e-9))
        # A judge can be reliably wrong, but scores that fall with y are misread.
        estimate = -kappa if kappa.value < 0 else kappa
    else:
        pairs = [(scores[rows], loss.y if loss.classes is None else loss.codes)]
        if scores.ndim == 2:
            commonest = np.argsort(-loss.class_share[:-1], kind="stable")[:5]
            pairs = [(scores[rows, k], loss.codes == k) for k in commonest]
        ranks = np.array(
            [[ranks_within(v, nowhere, units.share) for v in p] for p in pairs]
        )
        estimate = units.mean(ranks.prod(axis=1).mean(axis=0))
    return estimate if units.count >= 2 * MIN_UNITS else estimate.withheld("few units")


def suspected_leaks(
    ensemble: MemberLosses, usable: Array, correlation: Array
) -> tuple[Array, bool]:
    """A mask of the members that err far less than others, and if they hardly err.

    The next two must be about as good as each other, and their errors must have some
    `correlation`. That shows a floor of noise, which no honest member gets far below.
    """
    if not _can_be_suspected(ensemble):
        return np.zeros(ensemble.size, bool), False
    is_busy = ensemble.n_answers >= ensemble.n_answers.max() / 2
    members = np.flatnonzero(usable & is_busy)
    for ratio, constant, losses in _yardsticks(ensemble, members):
        order = np.argsort([loss.value for loss in losses], kind="stable")
        for count in range(len(order) // 2, 0, -1):
            ahead, behind, *rest = (losses[i] for i in order[count - 1 : count + 2])
            has_floor = bool(rest) and rest[0].value <= ratio * behind.value
            pair = tuple(members[order[count : count + 2]])
            if (
                (ahead.value == 0 or (has_floor and correlation[pair] > _SHARED_NOISE))
                and ratio * ahead.value < constant
                and (behind - ahead.times(ratio)).exceeds_zero()
            ):
                leaking = np.isin(np.arange(ensemble.size), members[order[:count]])
                return leaking, losses[order[0]].value < NEGLIGIBLE * behind.value
    return np.zeros(ensemble.size, bool), False


def _yardsticks(
    ensemble: MemberLosses, members: Array
) -> Iterator[tuple[float, float, list[Estimate]]]:
    """The ratio that is suspect, a constant's loss, and the members' losses.

    None depends on the user's scoring, since ratios differ much between scores.
    """
    (rows, loss), table = _some(ensemble), ensemble.outputs.table
    errors = [
        loss.units.weighted(take_rows(ensemble.rows_of(member), rows)).mean(
            np.abs(ensemble.errors[rows, member]).astype(float)
        )
        for member in members.tolist()
    ]
    if loss.classes is None:
        spread = loss.units.share @ np.abs(loss.y - np.median(loss.y))
        yield _SUSPECT_RATIO["absolute"], spread, errors
        return
    yield _SUSPECT_RATIO["error"], 1 - loss.class_share.max(), errors
    # With a rare class, even a member that leaks may seldom pass 0.5.
    scores = [best_scores(table, member) for member in members.tolist()]
    known = [{"decision_function": each[rows]} for each in scores if each is not None]
    is_complete = len(known) == len(scores) and table.answered is None
    if loss.n_classes == 2 and is_complete and loss.rarest >= MIN_UNITS:
        yield (
            _SUSPECT_RATIO["auc"],
            0.5,
            [FORMULAS["auc"].estimate(s, loss) for s in known],
        )
