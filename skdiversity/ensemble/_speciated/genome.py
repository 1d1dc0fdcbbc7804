"""Networks as individuals: their connections, crossover and mutation."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..._network import Stack
from ..._utils.persistence import Versioned
from ..._utils.validation import Array, check_limit


def random_population(
    size: int, units: tuple[int, int, int], density: float, rng: np.random.RandomState
) -> Stack:
    """Each feed-forward connection exists with probability `density`; biases always."""
    stack = Stack.random(
        size, units, rng, activation="relu", exclusive=True, direct=True
    )
    exists = (rng.rand(len(stack.weights)) < density) | stack.is_bias()
    stack.mask = exists.astype(stack.weights.dtype)
    stack.weights *= stack.mask
    return stack


def cross_over(stack: Stack, rate: float, rng: np.random.RandomState) -> None:
    """Neighbours swap all the connections of some hidden nodes, in place."""
    n_hidden = stack.shapes[0][0]
    for a in np.flatnonzero(rng.rand(len(stack) // 2) < rate) * 2:
        nodes = rng.permutation(n_hidden)[: rng.randint(1, max(2, n_hidden))]
        for vector in (stack.weights, stack.mask):
            incoming, outgoing, _ = stack.layers(vector)
            for layer in (incoming, outgoing.swapaxes(1, 2)):
                layer[a : a + 2, nodes] = layer[a : a + 2, nodes][::-1]


def mutate(stack: Stack, rate: float, rng: np.random.RandomState) -> None:
    """Some networks gain or lose one connection, in place."""
    assert stack.mask is not None
    positions, is_bias = np.arange(len(stack.weights)), stack.is_bias()
    for network in np.flatnonzero(rng.rand(len(stack)) < rate):
        connections = stack.select(positions, network)
        place = rng.choice(connections[~is_bias[connections]])
        stack.mask[place] = 1 - stack.mask[place]
        stack.weights[place] = stack.mask[place] * rng.uniform(-0.5, 0.5)


class EvolvedNetwork(Versioned):
    """One fitted network of :class:`SpeciatedEnsembleClassifier`'s population.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class of each output node.
    """

    def __init__(self, stack: Stack, scaler: Any, classes: Array) -> None:
        self._stack, self._scaler, self.classes_ = stack, scaler, classes

    @property
    def matrix(self) -> Array:
        """The square matrix over the input, hidden and output nodes, in that order.

        Above the diagonal, ``[i, j]`` is 1 where node i feeds node j. Below it,
        ``[j, i]`` is that connection's weight, for standardised inputs. The diagonal
        holds the biases.
        """
        (n_hidden, width), (n_outputs, _), _ = self._stack.shapes
        n_inputs, size = width - 1, width - 1 + n_hidden + n_outputs
        check_limit("The number of nodes", size, 10_000, "Use fewer features.")
        inputs, hidden = slice(n_inputs), slice(n_inputs, -n_outputs)
        weights, exists = np.zeros((2, size, size))
        for lower, vector in (
            (weights, self._stack.weights),
            (exists, self._stack.mask),
        ):
            first, second, direct = (layer[0] for layer in self._stack.layers(vector))
            lower[n_inputs:, inputs] = np.vstack([first, direct])[:, :-1]
            lower[-n_outputs:, hidden] = second
        first, _, direct = (layer[0] for layer in self._stack.layers())
        biases = np.r_[np.zeros(n_inputs), first[:, -1], direct[:, -1]]
        return weights + exists.T + np.diag(biases)

    def predict_proba(self, X: Any) -> Array:
        """The outputs, which sum to 1."""
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        return self._stack.predict(self._scaler.transform(dense(X)))[:, 0]

    def predict(self, X: Any) -> Array:
        """The class of the greatest output."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def dense(X: Any) -> Array:
    """Centring makes X dense, so there is a limit on its cells."""
    if isinstance(X, np.ndarray):
        return X
    cure = "Reduce the features first, for example with TruncatedSVD."
    check_limit("Samples x features of sparse X", X.shape[0] * X.shape[1], 10**8, cure)
    return X.toarray()
