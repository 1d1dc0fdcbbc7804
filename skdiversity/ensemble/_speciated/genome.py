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
    """Make random networks, keeping each connection with probability `density`.

    Biases are always kept.
    """
    stack = Stack.random(
        size, units, rng, activation="relu", exclusive=True, direct=True
    )
    exists = (rng.rand(len(stack.weights)) < density) | stack.is_bias()
    stack.mask = exists.astype(stack.weights.dtype)
    stack.weights *= stack.mask
    return stack


def cross_over(stack: Stack, rate: float, rng: np.random.RandomState) -> None:
    """Swap some hidden nodes between adjacent pairs of networks, in place."""
    n_hidden = stack.shapes[0][0]
    for a in np.flatnonzero(rng.rand(len(stack) // 2) < rate) * 2:
        nodes = rng.permutation(n_hidden)[: rng.randint(1, max(2, n_hidden))]
        for vector in (stack.weights, stack.mask):
            incoming, outgoing, _ = stack.layers(vector)
            for layer in (incoming, outgoing.swapaxes(1, 2)):
                layer[a : a + 2, nodes] = layer[a : a + 2, nodes][::-1]


def mutate(stack: Stack, rate: float, rng: np.random.RandomState) -> None:
    """Add or remove one connection in a random subset of the networks, in place."""
    assert stack.mask is not None
    positions, is_bias = np.arange(len(stack.weights)), stack.is_bias()
    for network in np.flatnonzero(rng.rand(len(stack)) < rate):
        connections = stack.select(positions, network)
        place = rng.choice(connections[~is_bias[connections]])
        stack.mask[place] = 1 - stack.mask[place]
        stack.weights[place] = stack.mask[place] * rng.uniform(-0.5, 0.5)


class EvolvedNetwork(Versioned):
    """One fitted network from the population of a speciated ensemble.

    The network has one hidden layer and a softmax output. Any feed-forward connection
    may be present or absent, including those that go straight from an input to an
    output. Do not create one yourself: take it from the ``population_`` of a fitted
    :class:`SpeciatedEnsembleClassifier`.

    Parameters
    ----------
    stack : object
        The weights and connections, in an internal format.
    scaler : StandardScaler
        The fitted scaler that is applied to X first.
    classes : ndarray of shape (n_classes,)
        The class of each output node.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class of each output node.

    See Also
    --------
    SpeciatedEnsembleClassifier : Evolve these networks, and combine the best.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdiversity import SpeciatedEnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SpeciatedEnsembleClassifier(
    ...     n_generations=2, hidden_units=5, random_state=0
    ... ).fit(X, y)
    >>> network = model.population_[model.selected_[0]]
    >>> network.predict_proba(X).shape
    (150, 3)
    >>> network.matrix.shape  # 4 input, 5 hidden and 3 output nodes
    (12, 12)
    """

    def __init__(self, stack: Stack, scaler: Any, classes: Array) -> None:
        self._stack, self._scaler, self.classes_ = stack, scaler, classes

    @property
    def matrix(self) -> Array:
        """The network as a square matrix over its input, hidden and output nodes.

        The nodes are in that order. Above the diagonal, ``[i, j]`` is 1 if node i feeds
        node j. Below it, ``[j, i]`` is the weight of that connection, for standardised
        inputs. The diagonal holds the biases.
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
        """Predict class probabilities, which are the network's outputs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        return self._stack.predict(self._scaler.transform(dense(X)))[:, 0]

    def predict(self, X: Any) -> Array:
        """Predict the class with the largest output.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def dense(X: Any) -> Array:
    """Convert X to a dense array so that it can be centred, up to a size limit."""
    if isinstance(X, np.ndarray):
        return X
    cure = "Reduce the features first, for example with TruncatedSVD."
    check_limit(
        "The number of samples times features of sparse X",
        X.shape[0] * X.shape[1],
        10**8,
        cure,
    )
    return X.toarray()
