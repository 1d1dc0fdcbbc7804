"""The report's first and last question: does combining help, and who matters?"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._validation import Array
from ._estimates import LEVEL, Estimate, Loss
from ._evidence import Evidence

_SUBSETS = 20
# A weak member has so many times the loss of the median one, and a needed one is so
# many times as much missed.
_WEAK_RATIO, _NEEDED_RATIO = 1.25, 3
# A change in loss below this share of it is not worth acting on.
_LEAST_CHANGE = 0.01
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


def _above_median(estimates: list[Estimate], ratio: float) -> Array:
    """Which are significantly above the median member's, and `ratio` times it."""
    size, values = len(estimates), np.array([e.value for e in estimates])
    typical = estimates[np.argsort(values)[(size - 1) // 2]]
    large = values - typical.value >= (ratio - 1) * abs(typical.value)
    significant = [(e - typical).exceeds_zero(size) for e in estimates]
    return large & significant & _outliers(values, size)


def own_losses(evidence: Evidence, loss: Loss, errors: Array) -> list[Estimate]:
    """Each member alone; an output with its own target is judged on that."""
    if evidence.kind in ("classifier", "regressor"):
        return [loss(evidence.alone(i)) for i in range(len(evidence.names))]
    if evidence.classes is None:
        return [Estimate.mean_of(column**2) for column in errors.T]
    return [Estimate.mean_of(column, counts=True) for column in errors.T]


def does_it_help(
    evidence: Evidence, loss: Loss, own: list[Estimate], rng: np.random.RandomState
) -> dict[str, Any]:
    """The ensemble's loss beside its members', and against their number."""
    size, average = len(own), Estimate.average(own)
    best = int(np.argmin([estimate.value for estimate in own]))
    found: dict[str, Any] = {
        "best_member": evidence.names[best],
        "best_member_loss": own[best].loss_interval(),
        "average_member_loss": average.loss_interval(),
    } | dict.fromkeys(["loss", "gain_over_best", "gain_over_average", "verdict"])
    found["curve"] = []
    if evidence.kind == "separate outputs":
        return found
    whole = loss(evidence.whole())
    found["loss"] = whole.loss_interval()
    for count in sorted(set(np.geomspace(1, size, 6).round().astype(int).tolist())):
        # Windows on one ring of the members use each of them about equally often.
        ring = rng.permutation(size)
        starts = np.linspace(0, size, min(size, _SUBSETS), endpoint=False).astype(int)
        subsets = {tuple(np.sort(np.roll(ring, -start)[:count])) for start in starts}
        mean = Estimate.average(
            [loss(evidence.combine(np.array(s))) for s in sorted(subsets)]
        )
        found["curve"].append({"n_members": count, "loss": mean.loss_interval()})
    if evidence.kind == "output code":
        return found
    gain = own[best] - whole
    found["gain_over_best"] = gain.interval()
    found["gain_over_average"] = (average - whole).interval()
    if gain.exceeds_zero():
        found["verdict"] = "better than the best member"
    elif (whole - own[best]).exceeds_zero(size):
        found["verdict"] = "worse than the best member"
    elif (average - whole).exceeds_zero():
        found["verdict"] = "better than the average member"
    else:
        found["verdict"] = "no clear difference"
    return found


def who_matters(evidence: Evidence, loss: Loss, own: list[Estimate]) -> dict[str, Any]:
    """Each member's loss, the change when it is dropped, and who stands out."""
    names, size = evidence.names, len(own)
    rows: list[dict[str, Any]] = [
        {"name": name, "loss": estimate.loss_interval(), "change_if_dropped": None}
        for name, estimate in zip(names, own)
    ]
    found: dict[str, Any] = {"members": rows, "drop": None, "drop_helps": False}
    found |= {"weak": [], "needed": []}
    if evidence.kind == "separate outputs":
        return found
    everyone = loss(evidence.combine(np.arange(size)))
    changes = [loss(prediction) - everyone for prediction in evidence.without_each()]
    for row, estimate in zip(rows, changes):
        row["change_if_dropped"] = estimate.interval()
    change = np.array([estimate.value for estimate in changes])
    least = _LEAST_CHANGE * abs(everyone.value)

    def clearly_positive(estimates: list[Estimate]) -> Array:
        significant = [e.value >= least and e.exceeds_zero(size) for e in estimates]
        return significant & _outliers(np.array([e.value for e in estimates]), size)

    harmful = clearly_positive([-estimate for estimate in changes])
    # Among few members each one may be missed; it is news only if more than others.
    needed = clearly_positive(changes) & _above_median(changes, _NEEDED_RATIO)
    weak = _above_median(own, _WEAK_RATIO) & (evidence.kind != "output code")
    candidates = np.flatnonzero(harmful if harmful.any() else weak & (change <= 0))
    if len(candidates):
        found["drop"] = names[candidates[np.argmin(change[candidates])]]
    found["drop_helps"] = bool(harmful.any())
    found["weak"] = [names[i] for i in np.flatnonzero(weak)]
    found["needed"] = [names[i] for i in np.flatnonzero(needed)]
    return found


def closest_pair(
    evidence: Evidence, errors: Array, correlation: Array
) -> dict[str, Any] | None:
    """The pair whose errors are far more alike than the other pairs', if any."""
    first, second = np.triu_indices(len(correlation), 1)
    defined = ~np.isnan(correlation[first, second])
    first, second = first[defined], second[defined]
    if not len(first):
        return None
    pairs = correlation[first, second]
    top = int(pairs.argmax())
    a, b = first[top], second[top]
    # Only samples on which one of the two errs tell their errors apart.
    n_telling = np.count_nonzero(errors[:, [a, b]].any(axis=1))
    if n_telling < 4:
        return None
    typical = np.median(np.delete(pairs, top)) if len(pairs) > 1 else 0.8
    fisher = np.arctanh(np.clip(np.append(pairs, typical), -0.999, 1 - 1 / n_telling))
    reach = -ndtri(LEVEL / 2 / len(pairs)) / np.sqrt(n_telling - 3)
    said = evidence.answers.predictions.y_pred
    identical = bool(np.array_equal(said[:, a], said[:, b]))
    stands_out = (
        (identical or fisher[top] - reach > fisher[-1])
        and pairs[top] - (1 + typical) / 2 > 1e-9
        and _outliers(fisher[:-1], len(correlation), deviations=6)[top]
    )
    if not stands_out:
        return None
    return {
        "names": [evidence.names[a], evidence.names[b]],
        "correlation": float(pairs[top]),
        "identical": identical,
    }
