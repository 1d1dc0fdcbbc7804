import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, lsq_linear
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import log_loss

from skdiversity.ensemble._blend.likelihoods import logistic_loss, mixture_loss
from skdiversity.ensemble._blend.prior import Prior
from skdiversity.ensemble._blend.solver import solve_non_negative

seeded = settings(max_examples=20, deadline=None, derandomize=True)


@seeded
@given(st.integers(0, 999), st.integers(0, 8))
def test_the_bounded_solver_agrees_with_scipy(seed, n_bounded):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(12, 8)) + 3 * rng.normal(size=(12, 1)), rng.normal(size=12)
    low = np.where(np.arange(8) < n_bounded, 0, -np.inf)
    found = solve_non_negative(A.T @ A, A.T @ b, n_bounded, rng.random(8) < 0.5)
    assert_allclose(found, lsq_linear(A, b, (low, np.inf), "bvls").x, atol=1e-7)


@seeded
@given(st.integers(0, 999), st.integers(2, 4))
def test_the_likelihoods_and_their_derivatives(seed, k):
    rng = np.random.default_rng(seed)
    y, weight = np.arange(20) % k, rng.random(20)
    odds, x = rng.normal(size=(k - 1, 3, 20)), rng.normal(size=2 + k)
    true, weights = rng.random((3, 20)), rng.dirichlet([5, 5, 5])
    proba = softmax(np.c_[np.zeros(20), (x[:3] @ odds).T + x[3:]], axis=1)
    logistic = log_loss(y, proba, sample_weight=weight, normalize=False)
    for loss, features, at, expected in [
        (logistic_loss, odds, x, logistic),
        (mixture_loss, true, weights, -weight @ np.log(weights @ true)),
    ]:
        blocks = [(rows, features[..., rows]) for rows in (slice(7), slice(7, 20))]

        def part(i, x, loss=loss, blocks=blocks):
            return loss(lambda: blocks, y, weight, x)[i]

        assert_allclose(part(0, at), expected)
        for i in (0, 1):
            slopes = approx_fprime(at, lambda x, i=i: part(i, x), 1e-8)
            assert_allclose(part(i + 1, at), slopes, rtol=1e-7, atol=2e-3)


def test_the_shrinkage_is_the_posterior_mean_of_a_linear_model():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(15, 4))
    b = A @ rng.normal(scale=5, size=4) + rng.normal(size=15)
    logs = np.linspace(-12, 8, 161)
    evidence = [
        multivariate_normal(cov=np.eye(15) + A @ A.T / np.exp(log)).logpdf(b)
        for log in logs
    ]
    expected = np.exp(softmax(evidence - np.abs(logs)) @ logs)
    prior = Prior(np.zeros(4), [np.eye(4)])
    for x in rng.normal(size=(2, 4)):
        prior = prior.adapted(x, A.T @ (A @ x - b), A.T @ A)
        assert_allclose(prior.factors, expected, rtol=0.01)
