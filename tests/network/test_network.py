import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime

from skdiversity._network import ACTIVATIONS, Settings, Stack, train, with_bias

RNG = np.random.RandomState


def problem(n_outputs=1, n_features=4, **kind):
    rng = RNG(0)
    kind.setdefault("activation", "relu")
    stack = Stack.random(3, (n_features, 5, n_outputs), rng, **kind)
    X = rng.randn(60, n_features)
    if kind.get("exclusive"):
        return stack, X, np.eye(n_outputs)[None, :, rng.randint(n_outputs, size=60)]
    return stack, X, (X.T[:3, None] + rng.randn(3, n_outputs, 60) > 0).astype(float)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "kind", [{}, {"n_outputs": 3}, {"n_outputs": 3, "exclusive": True, "direct": True}]
)
def test_gradients_equal_finite_differences(activation, kind):
    stack, X, targets = problem(activation=activation, **kind)
    start, X, weight = stack.weights.astype(float), with_bias(X, float), RNG(1).rand(60)

    def loss(weights):
        stack.weights = weights
        return stack.losses(stack.logits(X), targets, weight).sum()

    gradient = np.empty_like(start)
    stack.backpropagate(X, targets, weight, stack.layers(start), stack.layers(gradient))
    assert_allclose(gradient, approx_fprime(start, loss, 1e-7), atol=1e-4)


def test_steps_are_those_of_adam():
    stack, X, targets = problem()
    stack.weights = stack.weights.astype(float)
    trained = train(stack, X, targets, Settings(5, 0.01, 0.3, 60), seed=0).stack
    weights, (m, v, g) = stack.weights.copy(), np.zeros((3, len(stack.weights)))
    for t in range(1, 6):
        layers = stack.layers(weights), stack.layers(g)
        stack.backpropagate(with_bias(X, float), targets, np.full(60, 1 / 60), *layers)
        g += 0.3 / 60 * weights * ~stack.is_bias()
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        weights -= 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    assert_allclose(trained.weights, weights, atol=1e-10)


@pytest.mark.parametrize("split", [None, (np.arange(40), np.arange(40, 60))])
def test_a_network_trains_and_stops_as_it_would_alone(split):
    stack, X, targets = problem()
    stack.weights = stack.weights.astype(float)
    settings = Settings(300, 0.02, 1e-4, 16, tol=3e-3, n_iter_no_change=3)
    together = train(stack, X, targets, settings, seed=0, split=split)
    assert together.converged.all()
    assert len({len(curve) for curve in together.loss_curves}) > 1
    for i in range(3):
        alone = train(stack.take([i]), X, targets[[i]], settings, seed=0, split=split)
        assert_allclose(
            together.stack.take([i]).weights, alone.stack.weights, atol=1e-8
        )


def test_weights_equal_repeated_rows():
    stack, X, targets = problem()
    weight, settings = RNG(0).randint(3, size=60), Settings(20, 0.01, 0, 1000)
    rows = np.repeat(np.arange(60), weight)
    weighted = train(stack, X, targets, settings, seed=0, weight=weight).stack
    repeated = train(stack, X[rows], targets[:, :, rows], settings, seed=0).stack
    assert weighted.weights.dtype == np.float32
    assert_allclose(weighted.weights, repeated.weights, atol=1e-4)


@pytest.mark.parametrize("n_features", [4, 1500])
def test_sparse_equals_dense(n_features):
    stack, X, targets = problem(n_features=n_features)
    X[abs(X) < 1] = 0
    dense, thin = (
        train(stack, data, targets, Settings(3, 0.001, 0, 20), seed=0).stack.predict(
            data
        )
        for data in (X, sparse.csr_matrix(X))
    )
    assert_allclose(thin, dense, atol=1e-4)


def test_missing_connections_stay_missing():
    stack, X, targets = problem(n_outputs=2, exclusive=True, direct=True)
    stack.mask = (RNG(0).rand(len(stack.weights)) < 0.5).astype(np.float32)
    stack.weights *= stack.mask
    trained = train(stack, X, targets, Settings(5, 0.01, 0.1, 20), seed=0).stack
    assert_array_equal(trained.weights != 0, stack.mask == 1)
    assert_allclose(trained.predict(X).sum(axis=2), 1)
