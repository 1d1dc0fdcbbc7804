"""A decoder that is fitted to the bits' outputs on held-out samples.

The likelihood decoder treats the bits as independent, so it is overconfident, and it
cannot make up for a column that the base estimator cannot fit. Let g be a class's
log-likelihood per bit minus that of the best class, and p the bits' outputs. The
learned score of the class is ::

    a g - b log(1 - g) + w . (2 p - 1) + c

The two temperatures a and b are shared by all classes. Each class has its own linear
map w and c, with a ridge penalty; the map is left out unless it lowers the held-out log
loss.
"""

from dataclasses import dataclass

import numpy as np

from .._losses.estimate import effective_count
from .._utils.logistic import log_softmax, minimize_lbfgs, softmax
from .._utils.validation import Array

_RIDGES = (10.0, 1.0, 0.1)
# The penalty is chosen on three folds, or on fewer if they hold `_ENOUGH_ROWS` rows.
_N_FOLDS, _ENOUGH_ROWS = 3, 1300
# The map may change labels only if it lowers the error by this many standard errors.
_MIN_Z_SCORE = 2.5


def _shared_features(gaps: Array) -> Array:
    """The features that the temperatures multiply, of shape (2, classes, rows)."""
    return np.stack([gaps.T, -np.log1p(-gaps.T)])


def _bit_features(outputs: Array) -> Array:
    """The features of the linear map, of shape (bits + 1, rows)."""
    return np.vstack([2 * outputs.T - 1, np.ones(len(outputs))])


@dataclass(frozen=True)
class LearnedDecoder:
    """The fitted parameters of the class scores in the module's docstring."""

    temperatures: Array
    #: Of shape (classes, bits + 1); zero if the map is left out.
    linear_map: Array
    #: If False, the class that the likelihood decoder chooses stays the most probable.
    changes_labels: bool

    def predict_proba(self, gaps: Array, outputs: Array) -> Array:
        """Class probabilities, from the likelihood decoder's `gaps` and the outputs."""
        scores = np.tensordot(self.temperatures, _shared_features(gaps), 1)
        scores = (scores + self.linear_map @ _bit_features(outputs)).T
        if not self.changes_labels:
            chosen = np.arange(len(scores)), gaps.argmax(axis=1)
            scores[chosen] = scores.max(axis=1) + 1e-6
        return softmax(scores, axis=1)


@dataclass
class _Samples:
    """The features, classes and weights of some rows."""

    shared: Array
    bits: Array
    y: Array
    weight: Array

    def take(self, rows: Array) -> "_Samples":
        parts = self.shared, self.bits, self.y, self.weight
        return _Samples(*(part.compress(rows, axis=-1) for part in parts))

    def log_proba(self, parameters: Array) -> Array:
        """Log probabilities by class and row. `parameters` may lack the linear map."""
        parameters = parameters.astype(np.float32)
        scores = parameters[0] * self.shared[0] + parameters[1] * self.shared[1]
        if len(parameters) > 2:
            scores += parameters[2:].reshape(len(scores), -1) @ self.bits
        return log_softmax(scores, axis=0)

    def fit(self, ridge: float | None, start: Array) -> Array:
        """Fit the temperatures, and also the linear map unless `ridge` is None."""
        n_classes, total = self.shared.shape[1], self.weight.sum()
        # One pseudo-sample keeps the temperatures finite where no held-out row errs.
        truth = (self.y == np.arange(n_classes)[:, None]) * total + 1 / n_classes
        truth = (truth * self.weight / (total + 1)).astype(np.float32)
        curvature = 1 + 0.1 * total * self.shared.var(axis=(1, 2), dtype=float)
        penalty = np.zeros(2)
        if ridge is not None:
            of_map = np.tile(
                ridge + 0.3 * self.bits**2 @ self.weight / n_classes, n_classes
            )
            curvature = np.r_[curvature, of_map]
            penalty = np.r_[penalty, np.full(len(of_map), ridge)]

        def objective(parameters: Array) -> tuple[float, Array]:
            log_proba = self.log_proba(parameters)
            excess = np.exp(np.maximum(log_proba, -40)) * self.weight - truth
            gradient = self.shared.reshape(2, -1) @ excess.ravel()
            if ridge is not None:
                gradient = np.r_[gradient, (excess @ self.bits.T).ravel()]
            loss = penalty @ parameters**2 / 2 - np.sum(truth * log_proba, dtype=float)
            return loss, gradient + penalty * parameters

        start = np.pad(start, (0, len(penalty)))[: len(penalty)]
        return minimize_lbfgs(objective, start, curvature, 1e-4)


def fit_decoder(
    gaps: Array, outputs: Array, y: Array, weight: Array, fold: Array, with_map: bool
) -> LearnedDecoder:
    """Fit by log loss. `y` holds class indices, and `fold` any number for each row.

    Rows with the same number in `fold` stay together while the penalty is chosen.
    """
    weight = weight * effective_count(weight) / weight.sum()
    bits = _bit_features(outputs)
    # A rotation leaves the ridge as it is, and uncorrelated features converge quickly.
    axes = np.linalg.eigh((bits * weight) @ bits.T)[1]
    shared, bits = _shared_features(gaps), axes.T @ bits
    samples = _Samples(shared.astype("f4"), bits.astype("f4"), y, weight.astype("f4"))
    ridge, start, changes_labels = None, np.array([0.5, 0.5]), False
    if with_map:
        ridge, start, changes_labels = _choose_ridge(samples, fold % _N_FOLDS, start)
    parameters = samples.fit(ridge, start)
    linear_map = np.zeros((gaps.shape[1], len(axes)))
    if ridge is not None:
        linear_map = parameters[2:].reshape(linear_map.shape) @ axes.T
    return LearnedDecoder(parameters[:2], linear_map, changes_labels)


def _choose_ridge(
    samples: _Samples, fold: Array, start: Array
) -> tuple[float | None, Array, bool]:
    """The best penalty, parameters to start from, and whether labels may change."""
    n_tested = np.searchsorted(np.bincount(fold).cumsum(), _ENOUGH_ROWS) + 1
    splits = [
        (samples.take(fold != part), samples.take(fold == part))
        for part in np.unique(fold)[:n_tested]
    ]
    y = np.concatenate([test.y for _, test in splits])
    weight = np.concatenate([test.weight for _, test in splits])
    fixed = np.concatenate([test.shared[0].argmax(axis=0) for _, test in splits])
    fits, least = [start] * len(splits), np.inf
    best: tuple[float | None, Array, bool] = None, start, False
    for ridge in (None, *_RIDGES):
        fits = [train.fit(ridge, fit) for (train, _), fit in zip(splits, fits)]
        log_proba = np.hstack([t.log_proba(fit) for (_, t), fit in zip(splits, fits)])
        loss = -weight @ log_proba[y, np.arange(len(y))]
        if loss > 0.99 * least:
            break
        gain = weight * (log_proba.argmax(axis=0) == y) - weight * (fixed == y)
        is_better = gain.sum() > _MIN_Z_SCORE * np.sqrt(gain @ gain)
        least, best = loss, (ridge, fits[0], ridge is not None and bool(is_better))
    return best
