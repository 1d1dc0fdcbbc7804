"""Networks of the same shape, with one hidden layer, evaluated together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from .._utils.arrays import row_blocks
from .._utils.logistic import log_softmax, sigmoid, softmax
from .._utils.validation import Array, check_limit

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")
MAX_WEIGHTS = 200_000_000
# A sparse batch with at most this many features is made dense. That is faster, and
# gives the same rounding as dense X.
_DENSE_FEATURES = 1024


def with_bias(X: Any, dtype: Any = np.float32) -> Any:
    """X with a last column of ones, whose weights are the biases."""
    ones = np.ones((X.shape[0], 1), dtype)
    if sparse.issparse(X):
        return sparse.hstack([X, ones], format="csr", dtype=dtype)
    return np.hstack([X, ones], dtype=dtype)


def _batch(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) and X.shape[1] <= _DENSE_FEATURES else X


@dataclass
class Stack:
    """The weights of all networks in one vector, layer after layer.

    The layers have the shapes (networks, hidden, inputs + 1), (networks, outputs,
    hidden) and (networks, outputs, 1 or inputs + 1). The last holds the output biases,
    and before them any direct connections. Networks share no weights.
    """

    weights: Array
    shapes: tuple[tuple[int, int], ...]
    activation: str
    #: Whether a network's outputs sum to 1, or are separate sigmoids.
    exclusive: bool
    #: 1 where a connection exists, laid out as `weights`; None if all do.
    mask: Array | None = None

    @classmethod
    def random(
        cls,
        size: int,
        units: tuple[int, int, int],
        rng: np.random.RandomState,
        *,
        activation: str,
        exclusive: bool = False,
        direct: bool = False,
    ) -> "Stack":
        """Make `size` networks with Glorot's initialisation.

        `units` has the numbers of input, hidden and output units. With `direct`, the
        inputs are also connected straight to the outputs.
        """
        n_in, n_hidden, n_out = units
        shapes = (n_hidden, n_in + 1), (n_out, n_hidden), (n_out, n_in * direct + 1)
        n_weights = size * sum(rows * columns for rows, columns in shapes)
        cure = "Use fewer hidden_units, networks or features."
        check_limit("The number of weights", n_weights, MAX_WEIGHTS, cure)
        stack = cls(np.empty(n_weights, np.float32), shapes, activation, exclusive)
        fans = n_in + n_hidden, n_hidden + n_out, n_hidden + n_out + n_in * direct
        for layer, fan in zip(stack.layers(), fans):
            bound = np.sqrt((2 if activation == "logistic" else 6) / fan)
            layer[:] = rng.uniform(-bound, bound, layer.shape)
        return stack

    def __len__(self) -> int:
        return len(self.weights) // sum(rows * columns for rows, columns in self.shapes)

    def layers(self, vector: Array | None = None) -> list[Array]:
        """Views of the weights, or of any vector that is laid out like them."""
        vector = self.weights if vector is None else vector
        size, start, views = len(self), 0, []
        for rows, columns in self.shapes:
            stop = start + size * rows * columns
            views.append(vector[start:stop].reshape(size, rows, columns))
            start = stop
        return views

    def select(self, vector: Array, networks: Any) -> Array:
        """The part of a vector that belongs to some networks."""
        return np.concatenate(
            [layer[networks].ravel() for layer in self.layers(vector)]
        )

    def take(self, networks: Any) -> "Stack":
        mask = None if self.mask is None else self.select(self.mask, networks)
        return replace(self, weights=self.select(self.weights, networks), mask=mask)

    @staticmethod
    def join(stacks: Sequence["Stack"]) -> "Stack":
        """Concatenate several stacks that have no masks."""
        layers = zip(*(stack.layers() for stack in stacks))
        weights = np.concatenate([part.ravel() for layer in layers for part in layer])
        return replace(stacks[0], weights=weights)

    def is_bias(self) -> Array:
        """A mask of the weights that are biases."""
        flags = np.zeros(len(self.weights), dtype=bool)
        first, _, last = self.layers(flags)
        first[:, :, -1] = last[:, :, -1] = True
        return flags

    def _forward(self, X: Any, layers: list[Array]) -> tuple[Array, Array]:
        first, second, last = layers
        hidden = first.reshape(-1, X.shape[1]) @ X.T
        if self.activation == "relu":
            # numpy vectorises this against a row of zeros, but not against a scalar.
            np.maximum(hidden, np.zeros(hidden.shape[1], hidden.dtype), out=hidden)
        elif self.activation == "tanh":
            np.tanh(hidden, out=hidden)
        elif self.activation == "logistic":
            hidden = sigmoid(hidden)
        hidden = hidden.reshape(*first.shape[:2], -1)
        logits = second @ hidden
        if last.shape[2] == 1:
            logits += last
        else:
            logits += (last.reshape(-1, X.shape[1]) @ X.T).reshape(logits.shape)
        return hidden, logits

    def logits(self, X: Any) -> Array:
        """The logits for an X `with_bias`, of shape (networks, outputs, samples)."""
        layers = self.layers(self.weights.astype(X.dtype, copy=False))
        blocks = row_blocks(X.shape[0], min(len(self) * self.shapes[0][0], 2**12))
        parts = [self._forward(_batch(X[rows]), layers)[1] for rows in blocks]
        return np.concatenate(parts, axis=2)

    def predict(self, X: Any) -> Array:
        """Outputs of shape (samples, networks, outputs).

        They are in float64, so that a sample's result does not depend on its batch.
        """
        logits = self.logits(with_bias(X, np.float64)).transpose(2, 0, 1)
        return softmax(logits, axis=2) if self.exclusive else expit(logits)

    def losses(self, logits: Array, targets: Array, weight: Array) -> Array:
        """Each network's cross-entropy, summed over outputs and weighted samples."""
        total = np.zeros(len(logits))
        for rows in row_blocks(len(weight), logits[:, :, 0].size, 2**15):
            z, t = logits[:, :, rows], targets[:, :, rows]
            if self.exclusive:
                terms = -t * log_softmax(z, axis=1)
            else:
                size = np.abs(z)
                terms = (0.5 - t) * z + size / 2 + np.log(1 + np.exp(-size))
            total += np.einsum("nos,s->n", terms, weight[rows])
        return total

    def backpropagate(
        self,
        X: Any,
        targets: Array,
        weight: Array,
        layers: list[Array],
        out: list[Array],
    ) -> Array:
        """Write the gradient of `losses` into the layers `out`; return the logits."""
        X = _batch(X)
        hidden, logits = self._forward(X, layers)
        error = softmax(logits, axis=1) if self.exclusive else sigmoid(logits)
        error -= targets
        error *= weight
        np.matmul(error, hidden.transpose(0, 2, 1), out=out[1])
        if out[2].shape[2] == 1:
            error.sum(axis=2, out=out[2][:, :, 0])
        else:
            out[2][:] = (error.reshape(-1, X.shape[0]) @ X).reshape(out[2].shape)

        slope = self._slope(hidden)
        to_outputs = layers[1].transpose(0, 2, 1)
        single = error.shape[1] == 1
        # With one output, its weight factors out of the sum over the samples.
        slope *= error if single else to_outputs @ error
        first = slope.reshape(-1, X.shape[0]) @ X
        np.multiply(
            first.reshape(out[0].shape), to_outputs if single else 1, out=out[0]
        )
        return logits

    def _slope(self, hidden: Array) -> Array:
        """The derivative of the activation. It may overwrite `hidden`."""
        if self.activation == "relu":
            return np.greater(hidden, 0, out=hidden)
        if self.activation == "identity":
            return np.ones_like(hidden)
        return 1 - hidden**2 if self.activation == "tanh" else hidden * (1 - hidden)
