"""Small models that predict the whole ensemble's label from the members so far.

A stage asks one more member, or in a large ensemble a few, and updates the
belief: the logit ``l_c`` that the ensemble's label is class ``c``. With ``s`` the
support of the new members, the new logits are ::

    alpha l_c + u s_c + v log(s_c + 0.001) + b_c + sum_k C_ck s_k

The parameters minimise the log loss plus a ridge penalty, by Newton's method. ``C``
learns a member's confusions, and is left out if there are many classes.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from ..._utils.arrays import spread_rows
from ..._utils.logistic import log_softmax, minimize_newton, softmax
from ..._utils.validation import Array
from .sequential import growing_sizes

_FLOOR, _MIN_LOGIT = 1e-3, -30.0
_MAX_CLASSES_FOR_CONFUSIONS, _MAX_CLASSES_FOR_BIASES = 6, 100
#: The penalties on alpha - 1, on u and v, on b and on C, in units of one sample.
#: Few samples are in doubt at a late stage, and an alpha that overfits them compounds.
_RIDGE_ALPHA, _RIDGE_SUPPORT, _RIDGE_BIAS, _RIDGE_CONFUSION = 100.0, 0.3, 3.0, 20.0
#: A sample that is predicted correctly with log odds above this is left out of the fits
#: of later stages.
_SETTLED = 8.0
#: The first `_N_SINGLE` members each have a stage. Later stages have growing batches.
_N_SINGLE = 12
#: In the first stages, which most samples meet, several candidates are fitted in full.
_N_FULL_SEARCH_STAGES, _N_CANDIDATES = 2, 4
_MAX_CELLS_TO_RANK = 500_000


def batches(n_members: int) -> list[slice]:
    """The slice of the asking order that each stage covers, including the last."""
    singles = range(min(_N_SINGLE, n_members))
    ends = [*singles, *growing_sizes(_N_SINGLE, n_members), n_members]
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _features(belief: Array, support: Array) -> tuple[Array, Array]:
    """The features with one weight for all classes, and those with one for each."""
    n_classes, n_rows = support.shape
    shared = np.stack([belief, support, np.log(support + _FLOOR)], dtype=float)
    separate = np.ones((int(n_classes <= _MAX_CLASSES_FOR_BIASES), n_rows))
    if n_classes <= _MAX_CLASSES_FOR_CONFUSIONS:
        separate = np.vstack([separate, support])
    return shared, separate


@dataclass(frozen=True)
class Stage:
    """Some members, and how their mean support changes the belief."""

    members: Array
    #: alpha, u and v.
    shared: Array
    #: For each class, b and its row of C.
    separate: Array

    def update(self, belief: Array, support: Array) -> Array:
        """The new logits, of which the greatest is 0. Each class has a row."""
        alpha, linear, logarithmic = self.shared.tolist()
        logits = np.log(support + _FLOOR)
        logits *= logarithmic
        logits += linear * support
        logits += alpha * belief
        # No matrix product, whose rounding would depend on the size of the batch.
        for weights, feature in zip(self.separate.T.astype("f4"), (1.0, *support)):
            logits += weights[:, None] * feature
        logits -= logits.max(axis=0)
        return np.maximum(logits, _MIN_LOGIT, out=logits)


def confidence_of(belief: Array, support: Array) -> Array:
    """The log odds of the leading class, at most 16; -inf where no member answered."""
    confidence = -np.log(reduce(np.add, np.exp(belief)) - 1 + 1e-7)
    confidence[support.max(axis=0) == 0] = -np.inf
    return confidence


def _fit_stage(
    members: Array, belief: Array, support: Array, codes: Array, weight: Array
) -> tuple[Stage, float]:
    """The stage, and how far it lowers the penalised loss."""
    shared, separate = _features(belief, support)
    n_classes, width = len(support), len(separate)
    shared -= shared.mean(axis=1, keepdims=True)
    squares = np.einsum("akn,akn->a", shared, shared) / max(support.size, 1)
    ridge = np.r_[
        _RIDGE_ALPHA,
        _RIDGE_SUPPORT * np.where(squares[1:] > 1e-12, squares[1:], 1),
        np.tile([_RIDGE_BIAS, *[_RIDGE_CONFUSION] * n_classes][:width], n_classes),
    ]
    centre = (np.arange(len(ridge)) == 0).astype(float)
    target = (codes == np.arange(n_classes)[:, None]) * weight
    flat = shared.reshape(3, -1)

    def evaluate(theta: Array) -> tuple[float, Array]:
        logits = (theta[:3] @ flat).reshape(support.shape)
        logits += theta[3:].reshape(n_classes, width) @ separate
        log_proba = log_softmax(logits, axis=0)
        penalty = ridge @ (theta - centre) ** 2 / 2
        return float(penalty - np.vdot(target, log_proba)), np.exp(log_proba)

    def derivatives(theta: Array, proba: Array) -> tuple[Array, Array]:
        residual = proba * weight - target
        gradient = np.r_[flat @ residual.ravel(), (residual @ separate.T).ravel()]
        hessian = _hessian(shared, separate, proba, weight)
        return gradient + ridge * (theta - centre), hessian + np.diag(ridge)

    theta, _, gain = minimize_newton(
        evaluate, derivatives, centre, lambda loss: 2e-3 * loss + 1e-3
    )
    return Stage(members, theta[:3], theta[3:].reshape(n_classes, width)), gain


def _hessian(shared: Array, separate: Array, proba: Array, weight: Array) -> Array:
    """The covariance of the features under `proba`, summed over the samples."""
    (n_classes, n_rows), width = proba.shape, len(separate)
    by_class = (proba[:, None] * separate).reshape(n_classes * width, n_rows)
    means = np.vstack([np.einsum("akn,kn->an", shared, proba), by_class])
    weighted_means = means * weight
    hessian = -weighted_means @ means.T
    weighted = shared * (proba * weight)
    hessian[:3, :3] += weighted.reshape(3, -1) @ shared.reshape(3, -1).T
    mixed = (weighted @ separate.T).reshape(3, n_classes * width)
    hessian[:3, 3:] += mixed
    hessian[3:, :3] += mixed.T
    blocks = (weighted_means[3:] @ separate.T).reshape(n_classes, width, width)
    places = 3 + np.arange(n_classes * width).reshape(n_classes, width)
    hessian[places[:, :, None], places[:, None]] += blocks
    return hessian


def _expected_gains(
    support: Array, belief: Array, codes: Array, weight: Array
) -> Array:
    """How far each member would lower the loss, by a score test."""
    weight = weight.astype(np.float32)
    proba = softmax(belief, axis=0)
    target = codes == np.arange(len(proba))[:, None]
    flat, mass = support.reshape(len(support), -1), proba * weight
    slope = flat @ (target * weight - mass).ravel()
    means = np.einsum("mkn,kn->mn", support, proba)
    curvature = flat**2 @ mass.ravel() - means**2 @ weight
    # Discount the part of a member's support that the current belief already explains.
    centred = belief - (belief * proba).sum(axis=0)
    overlap = flat @ (centred * mass).ravel()
    curvature -= overlap**2 / (np.vdot(centred**2, mass) + _RIDGE_ALPHA)
    return slope**2 / (2 * np.maximum(curvature, 0) + _RIDGE_SUPPORT)


def fit_stages(
    support: Array,
    codes: Array,
    weight: Array,
    rows: Array,
    costs: Array | None,
) -> list[Stage]:
    """Fit on some `rows` of a table of shape (members, classes, samples).

    Each stage takes the members that lower the loss most for their cost. Without
    `costs` each member is a stage, in the table's order. The members that no stage has
    are asked last.
    """
    n_members, n_classes, _ = support.shape
    sizes = [batch.stop - batch.start for batch in batches(n_members)]
    if costs is None:
        sizes = [1] * n_members
    belief = np.zeros((n_classes, len(rows)), np.float32)
    left, stages = np.arange(n_members), list[Stage]()
    for size in sizes[:-1]:
        labels, weights = codes[rows], weight[rows]
        candidates = [left[:1]]
        if costs is not None:
            most = max(_MAX_CELLS_TO_RANK // (len(left) * n_classes), 200)
            some = spread_rows(len(rows), most)
            sample = support.take(rows[some], axis=2)[left]
            gains = _expected_gains(
                sample, belief[:, some], labels[some], weights[some]
            )
            ranking = left[np.argsort(-gains / costs[left], kind="stable")]
            candidates = [ranking[:size]]
            if len(stages) < _N_FULL_SEARCH_STAGES:
                candidates = list(ranking[:_N_CANDIDATES, None])
        fits = [
            _fit_stage(each, belief, mean_support(support, each, rows), labels, weights)
            for each in candidates
        ]
        gains = np.array([gain for _, gain in fits])
        if costs is not None:
            gains /= [costs[each].sum() for each in candidates]
        stages.append(stage := fits[gains.argmax()][0])
        left = np.setdiff1d(left, stage.members)
        belief = stage.update(belief, mean_support(support, stage.members, rows))
        of_label = log_softmax(belief, axis=0)[labels, np.arange(len(rows))]
        is_open = of_label < -np.exp(-_SETTLED)
        rows, belief = rows[is_open], belief[:, is_open]
    return stages


def mean_support(support: Array, members: Array, rows: Array) -> Array:
    """The mean support of some members on some rows, of shape (classes, rows)."""
    each = [support[member].take(rows, axis=1) for member in members]
    return np.sum(each, axis=0) / len(members)
