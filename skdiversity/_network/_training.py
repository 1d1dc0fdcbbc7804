"""Adam on minibatches, with each network stopping on its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._utils.arrays import row_blocks
from .._utils.validation import Array, check_flag, check_integer, check_real
from ._stack import Stack, with_bias

# Networks train in groups whose hidden values fit the processor's cache. The groups
# do not depend on n_jobs, so neither does the result.
_GROUP_CELLS = 320_000


@dataclass(frozen=True)
class Settings:
    """The parameters of training, named as in ``MLPClassifier``."""

    max_iter: int
    learning_rate_init: float
    alpha: float
    batch_size: int | str
    shuffle: bool = True
    tol: float = 0.0
    n_iter_no_change: float = np.inf
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        check_integer("max_iter", self.max_iter, 1)
        check_real("learning_rate_init", self.learning_rate_init, 0, ends="()")
        check_real("alpha", self.alpha, 0)
        if self.batch_size != "auto":
            check_integer("batch_size", self.batch_size, 1)
        check_flag("shuffle", self.shuffle)
        check_real("tol", self.tol, 0)
        if self.n_iter_no_change != np.inf:
            check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        check_real("beta_1", self.beta_1, 0, 1, ends="[)")
        check_real("beta_2", self.beta_2, 0, 1, ends="[)")
        check_real("epsilon", self.epsilon, 0, ends="()")

    def batch(self, n_samples: int) -> int:
        return min(
            200 if self.batch_size == "auto" else int(self.batch_size), n_samples
        )


@dataclass
class Trained:
    """The trained stack, with each network's loss curve and whether it converged."""

    stack: Stack
    loss_curves: list[list[float]]
    converged: Array


@dataclass
class _Samples:
    X: Any
    targets: Array  # (networks or 1, outputs, samples)
    weight: Array

    def rows(self, rows: Any) -> "_Samples":
        X = (
            self.X.take(rows, axis=0)
            if isinstance(self.X, np.ndarray)
            else self.X[rows]
        )
        return _Samples(X, self.targets.take(rows, axis=2), self.weight.take(rows))

    def networks(self, networks: Any) -> "_Samples":
        shared = len(self.targets) == 1
        return self if shared else _Samples(self.X, self.targets[networks], self.weight)


class _Adam:
    """The optimiser's state for the networks that still train."""

    def __init__(self, stack: Stack, settings: Settings) -> None:
        self.stack, self.settings, self.n_steps = stack, settings, 0
        self.first, self.second = np.zeros((2, len(stack.weights)), stack.weights.dtype)
        self.penalized = (~stack.is_bias()).astype(stack.weights.dtype)

    def keep(self, networks: Array) -> None:
        self.first = self.stack.select(self.first, networks)
        self.second = self.stack.select(self.second, networks)
        self.penalized = self.stack.select(self.penalized, networks)
        self.stack = self.stack.take(networks)

    def epoch(self, data: _Samples) -> Array:
        """One pass over the samples; returns each network's mean penalised loss."""
        stack, size = self.stack, self.settings.batch(len(data.weight))
        gradient, scratch = np.empty_like(self.first), np.empty_like(self.first)
        decay = self.penalized * gradient.dtype.type(self.settings.alpha / size)
        layers, out = stack.layers(), stack.layers(gradient)
        logits = np.empty((len(stack), *data.targets.shape[1:]), gradient.dtype)
        for rows in row_blocks(len(data.weight), 1, size):
            weight = data.weight[rows]
            logits[:, :, rows] = stack.backpropagate(
                data.X[rows],
                data.targets[:, :, rows],
                weight / len(weight),
                layers,
                out,
            )
            gradient += np.multiply(decay, stack.weights, out=scratch)
            if stack.mask is not None:
                gradient *= stack.mask
            self._step(gradient, scratch)
        for values in (stack.weights, self.first):
            # Unused weights decay toward subnormal numbers, which are very slow.
            values *= np.abs(values) > 1e-12
        self.second *= self.second > 1e-30
        squares = stack.layers(decay * stack.weights**2)
        penalty = sum(layer.sum(axis=(1, 2)) for layer in squares) / 2
        return (
            stack.losses(logits, data.targets, data.weight) / len(data.weight) + penalty
        )

    def _step(self, gradient: Array, scratch: Array) -> None:
        # The moments are kept as decayed sums, not means, which saves two passes.
        s, self.n_steps = self.settings, self.n_steps + 1
        self.first *= s.beta_1
        self.first += gradient
        self.second *= s.beta_2
        self.second += np.square(gradient, out=scratch)
        first_scale = (1 - s.beta_1) / (1 - s.beta_1**self.n_steps)
        second_scale = ((1 - s.beta_2) / (1 - s.beta_2**self.n_steps)) ** 0.5
        np.sqrt(self.second, out=scratch)
        scratch += s.epsilon / second_scale
        np.divide(self.first, scratch, out=scratch)
        scratch *= s.learning_rate_init * first_scale / second_scale
        self.stack.weights -= scratch


def _train_group(
    stack: Stack, data: _Samples, held: _Samples | None, settings: Settings, seed: int
) -> Trained:
    rng, adam = np.random.RandomState(seed), _Adam(stack.take(slice(None)), settings)
    active = np.arange(len(stack))
    best, stale = np.full(len(stack), np.inf), np.zeros(len(stack))
    curves: list[list[float]] = [[] for _ in active]
    for epoch in range(1, settings.max_iter + 1):
        batches = data
        if settings.shuffle:
            batches = data.rows(rng.permutation(len(data.weight)))
        with np.errstate(over="ignore", invalid="ignore"):
            loss = adam.epoch(batches)
        if not (np.isfinite(loss).all() and np.isfinite(adam.second).all()):
            raise ValueError(
                "Training diverged: the loss or its gradient overflowed. Scale X, for "
                "example with StandardScaler, or lower learning_rate_init."
            )
        for network, value in zip(active, loss):
            curves[network].append(float(value))
        if held is not None:
            loss = adam.stack.losses(
                adam.stack.logits(held.X), held.targets, held.weight
            )
            loss /= held.weight.sum()

        improved = loss < best[active]
        stale[active] = np.where(
            loss < best[active] - settings.tol, 0, stale[active] + 1
        )
        best[active] = np.minimum(loss, best[active])
        done = stale[active] > settings.n_iter_no_change
        # With validation a network keeps its best weights, and without it its last.
        save = improved if held is not None else done | (epoch == settings.max_iter)
        if save.any():
            for kept, layer in zip(stack.layers(), adam.stack.layers()):
                kept[active[save]] = layer[save]
        if done.all():
            break
        if done.any():
            active, data = active[~done], data.networks(~done)
            held = None if held is None else held.networks(~done)
            adam.keep(~done)
    return Trained(stack, curves, stale > settings.n_iter_no_change)


def train(
    stack: Stack,
    X: Any,
    targets: Array,
    settings: Settings,
    *,
    seed: int,
    weight: Array | None = None,
    split: tuple[Array, Array] | None = None,
    n_jobs: int | None = None,
) -> Trained:
    """Train a copy of `stack`.

    `targets` has the shape (networks, outputs, samples), or (1, outputs, samples) if
    all networks share them. With `split`, the training and the validation rows, the
    validation loss decides when a network stops.
    """
    dtype = stack.weights.dtype
    weight = np.ones(X.shape[0]) if weight is None else weight / weight.mean()
    data = _Samples(
        with_bias(X, dtype), targets.astype(dtype, "C"), weight.astype(dtype)
    )
    held = None
    if split is not None:
        data, held = data.rows(split[0]), data.rows(split[1])
    cells = len(stack) * stack.shapes[0][0] * settings.batch(len(data.weight))
    n_groups = min(len(stack), -(-cells // _GROUP_CELLS))
    results = Parallel(n_jobs=n_jobs if n_groups > 1 else 1, prefer="threads")(
        delayed(_train_group)(
            stack.take(group),
            data.networks(group),
            None if held is None else held.networks(group),
            settings,
            seed,
        )
        for group in np.array_split(np.arange(len(stack)), n_groups)
    )
    trained = Stack.join([result.stack for result in results])
    trained.mask = stack.mask
    curves = [curve for result in results for curve in result.loss_curves]
    return Trained(trained, curves, np.concatenate([r.converged for r in results]))
