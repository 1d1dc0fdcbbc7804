"""Which members do harm, are weak, are missed when dropped, or copy each other?"""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...._losses.estimate import LEVEL, Estimate, effective_count
from ...._utils.validation import Array
from .member_losses import MemberLosses
from .shared import NEGLIGIBLE
from .types import Findings, Pair

# A weak member has so many times the loss of the median one, and a needed one is so
# many times as much missed.
_WEAK_RATIO, _NEEDED_RATIO = 1.25, 3
# From so many members up, their spread shows what is ordinary among them.
_CROWD = 10


def _outliers(values: Array, n_members: int, deviations: float = 4) -> Array:
    """Which values lie far above the rest; in large samples significance is cheap.

    The trees of a forest all differ a little, and the worst one is not worth a word.
    """
    if n_members < _CROWD:
        return np.ones(len(values), dtype=bool)
    middle = np.median(values)
    return values > middle + deviations * 1.48 * np.median(np.abs(values - middle))


def _above_median(estimates: list[Estimate], names: list[str], ratio: float) -> Array:
    """Which are significantly above the median member's, and `ratio` times it."""
    size, values = len(estimates), np.array([e.value for e in estimates])
    typical = estimates[np.lexsort((np.array(names), values))[(size - 1) // 2]]
    large = values - typical.value >= (ratio - 1) * abs(typical.value)
    large &= _outliers(values, size)
    return np.array(
        [may and (e - typical).exceeds_zero(size) for may, e in zip(large, estimates)]
    )


def _clearly_positive(estimates: list[Estimate], least: float) -> Array:
    size, values = len(estimates), np.array([e.value for e in estimates])
    large = (values >= least) & _outliers(values, size)
    return np.array([may and e.exceeds_zero(size) for may, e in zip(large, estimates)])


def who_matters(findings: Findings, ensemble: MemberLosses) -> None:
    """Add each member's loss, the change when it is dropped, and who stands out."""
    names, alone = ensemble.names, ensemble.alone
    changes = []
    with suppress(ValueError):  # the scoring may refuse what the others predict
        changes = list(
            ensemble.changes_if_dropped() if ensemble.holds_for_fewer else []
        )
    for member, row in enumerate(findings["members"]):
        row["loss"] = alone[member].interval() if member in alone else row["loss"]
        row["change_if_dropped"] = changes[member].interval() if changes else None
    # A boosted member is meant to be weak alone, and the later ones were built on it.
    if ensemble.outputs.origin == "boosted":
        return
    weak = np.zeros(ensemble.size, dtype=bool)
    if ensemble.shares_a_target and alone:
        scored = [names[i] for i in alone]
        weak[list(alone)] = _above_median([*alone.values()], scored, _WEAK_RATIO)
    findings["weak"] = [names[i] for i in np.flatnonzero(weak)]
    if not changes:
        return
    least = NEGLIGIBLE * abs(ensemble.whole.value)
    harmful = _clearly_positive([-change for change in changes], least)
    # Among few members each one may be missed; it is news only if more than others.
    needed = _clearly_positive(changes, least)
    needed &= _above_median(changes, names, _NEEDED_RATIO)
    unmissed = np.array([change.value <= 0 for change in changes])
    candidates = np.flatnonzero(harmful if harmful.any() else weak & unmissed)
    if len(candidates):
        findings["drop"] = min((changes[i].value, names[i]) for i in candidates)[1]
    findings["drop_helps"] = bool(harmful.any())
    findings["needed"] = [names[i] for i in np.flatnonzero(needed)]


def are_identical(ensemble: MemberLosses, responses: Array, members: Any) -> bool:
    """Whether they answer the same samples, and say the same on each."""
    answered = ensemble.answered
    first, *others = members
    rows: Any = slice(None) if answered is None else answered[:, first]
    return all(
        (answered is None or np.array_equal(rows, answered[:, other]))
        and np.array_equal(responses[rows, first], responses[rows, other])
        for other in others
    )


def closest_pair(
    ensemble: MemberLosses, responses: Array, errors: Array, correlation: Array
) -> Pair | None:
    """The pair that is far more alike than the other pairs, if any.

    `correlation` is that of the `errors`, which come from what the members `responses`.
    """
    by_name = np.argsort(ensemble.names, kind="stable")
    first, second = (by_name[side] for side in np.triu_indices(ensemble.size, 1))
    defined = ~np.isnan(correlation[first, second])
    if ensemble.asked is not None:
        # Pairs that share few samples reach the extremes by chance.
        asked = ensemble.asked.astype(np.float32)
        shared = (asked.T @ asked)[first, second]
        defined &= shared >= min(100, shared.max() / 2)
    first, second = first[defined], second[defined]
    if not len(first):
        return None
    pairs = correlation[first, second]
    top = int(pairs.round(9).argmax())
    both = sorted([first[top], second[top]])
    # Only samples on which one of the two errs tell their errors apart.
    telling = errors[:, both].any(axis=1)
    if ensemble.asked is not None:
        telling &= ensemble.asked[:, both].all(axis=1)
    units = ensemble.loss.units
    n_telling = effective_count(units.sums(units.share * telling))
    if n_telling < 4 - 1e-6:
        return None
    typical = np.median(np.delete(pairs, top)) if len(pairs) > 1 else 0.8
    fisher = np.arctanh(np.clip(np.append(pairs, typical), -0.999, 1 - 1 / n_telling))
    reach = -ndtri(LEVEL / 2 / len(pairs)) / np.sqrt(n_telling - 3)
    identical = are_identical(ensemble, responses, both)
    stands_out = (
        (identical or fisher[top] - reach > fisher[-1])
        and pairs[top] - (1 + typical) / 2 > 1e-9
        and _outliers(fisher[:-1], ensemble.size, deviations=6)[top]
    )
    if not stands_out:
        return None
    return {
        "names": [ensemble.names[member] for member in both],
        "correlation": float(pairs[top]),
        "identical": identical,
    }
