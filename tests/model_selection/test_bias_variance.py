import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skdiversity import member_outputs
from skdiversity.members import MemberOutputs
from skdiversity.model_selection import bias_variance_diversity


def terms(result):
    return [result.loss, result.bias, result.variance, result.diversity]


class NoisyLine(RegressorMixin, BaseEstimator):
    """Least squares, with Gaussian noise on each of its coefficients."""

    def __init__(self, shrink=1.0, noise=0.0, random_state=None):
        self.shrink, self.noise, self.random_state = shrink, noise, random_state

    def fit(self, X, y):
        noise = np.random.RandomState(self.random_state).normal(size=X.shape[1])
        self.coef_ = self.shrink * np.linalg.solve(X.T @ X, X.T @ y)
        self.coef_ += self.noise * noise
        return self

    def predict(self, X):
        return X @ self.coef_


def test_a_linear_gaussian_case_in_closed_form():
    p, n_train, n_test, shrink, noise = 100, 1000, 9000, np.array([1, 0.6, 0.2]), 0.04
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_train + n_test, p))
    y = X.sum(axis=1) / np.sqrt(p) + rng.normal(size=len(X))
    # The fixed seeds must be drawn anew, or their noise would count as bias.
    model = VotingRegressor([(str(c), NoisyLine(c, noise, 0)) for c in shrink])
    result = bias_variance_diversity(
        model, X, y, n_rounds=40, test_size=0.9, random_state=0
    )
    # Least squares on n rows misses the coefficients by p / (n - p - 1). The part
    # that all halves inherit from the whole is bias.
    whole, half = (p / (n - p - 1) for n in (n_train, n_train / 2))
    own = p * noise**2
    bias = 1 + np.mean((1 - shrink) ** 2) + np.mean(shrink**2) * whole
    variance = np.mean(shrink**2) * (half - whole) + own
    diversity = shrink.var() * (1 + half) + own * (1 - 1 / 3)
    expected = [bias + variance - diversity, bias, variance, diversity]
    assert_allclose(terms(result), expected, rtol=0.08)
    assert (result.rule, result.is_own_rule) == ("mean", True)


def recorded(model, X, y, loss, **params):
    """The result, the truth, and each round's answers, a row for each member."""
    tested, rounds = [], []

    class Spy(type(model)):
        def fit(self, X, y):
            rounds.append(self)
            return super().fit(X, y)

        def predict(self, X):
            tested.append(X)
            return super().predict(X)

        if loss == "log":

            def predict_proba(self, X):
                tested.append(X)
                return super().predict_proba(X)

    spy = Spy(**model.get_params(deep=False))
    result = bias_variance_diversity(
        spy, X, y, loss=loss, n_rounds=4, random_state=0, **params
    )
    X_test = max(tested, key=len)
    truth = y[[np.flatnonzero((row == X).all(axis=1))[0] for row in X_test]]
    response = "predict_proba" if loss == "log" else "predict"
    answers = [member_outputs(m, X_test, response=response).y_pred for m in rounds]
    return result, truth, np.swapaxes(answers, 1, 2)


@pytest.mark.parametrize(
    ("model", "over"),
    [
        (VotingRegressor([("a", Ridge()), ("b", LinearRegression())]), 0),
        (BaggingRegressor(n_estimators=3), (0, 1)),
    ],
)
def test_squared_terms_by_their_definitions(diabetes, model, over):
    result, y, q = recorded(model, diabetes[0], diabetes[2], "squared")
    expected = [
        np.mean((q.mean(axis=1) - y) ** 2),
        np.mean((q.mean(axis=over) - y) ** 2),
        q.var(axis=over).mean(),
        q.var(axis=1).mean(),
    ]
    assert_allclose(terms(result), expected)


def test_log_terms_by_their_definitions(wine, members):
    vote = VotingClassifier(members, voting="soft")
    result, y, q = recorded(vote, wine[0], wine[2], "log", eps=0.01)
    q, y = np.maximum(q, 0.01), np.searchsorted(np.unique(y), y)
    centroids, ensembles = (stats.gmean(q, axis, keepdims=True) for axis in (0, 1))

    def log_loss(p):
        return -np.log(p[..., np.arange(len(y)), y] / p.sum(axis=-1)).mean()

    def divergence(p):
        return stats.entropy(np.broadcast_to(p, q.shape), q, axis=-1).mean()

    expected = [*map(log_loss, (ensembles, centroids))]
    assert_allclose(
        terms(result), [*expected, *map(divergence, (centroids, ensembles))]
    )
    assert (result.rule, result.is_own_rule) == ("normalised geometric mean", False)


@pytest.mark.parametrize("is_forest", [False, True])
def test_zero_one_terms_by_their_definitions(wine, members, is_forest):
    model = RandomForestClassifier(4) if is_forest else VotingClassifier(members)
    result, y, q = recorded(model, wine[0], wine[2], "auto")

    def error_of_modes(q, axis):
        errors = []
        for cells in np.moveaxis(q, axis, -1):
            for truth, votes in zip(y, cells):
                modes = pd.Series(votes).mode().tolist()
                errors.append(1 - (truth in modes) / len(modes))
        return np.mean(errors)

    loss, own = error_of_modes(q, 1), np.mean(q != y)
    bias = error_of_modes(q.reshape(-1, 1, len(y)) if is_forest else q, 0)
    assert_allclose(terms(result), [loss, bias, own - bias, own - loss])
    assert (result.rule, result.is_own_rule) == ("plurality vote", True)


def test_another_rule_is_said(diabetes):
    pair = [("a", Ridge()), ("b", LinearRegression())]
    X, y = diabetes[0], diabetes[2] + 1e8
    for model in (VotingRegressor(pair, weights=[1, 3]), StackingRegressor(pair, cv=2)):
        assert not bias_variance_diversity(model, X, y, n_rounds=2).is_own_rule


@pytest.mark.parametrize("model", [Ridge(), GradientBoostingRegressor(n_estimators=5)])
def test_a_plain_model_is_one_member(diabetes, model):
    result = bias_variance_diversity(model, diabetes[0], diabetes[2], n_rounds=3)
    assert result.diversity == 0 < result.variance
    assert result.is_own_rule


def test_a_vote_of_mlxtend_is_no_regressor(wine, members):
    library = pytest.importorskip("mlxtend.classifier")
    theirs, ours = (
        bias_variance_diversity(model, wine[0], wine[2], n_rounds=3, random_state=0)
        for model in (
            library.EnsembleVoteClassifier([m for _, m in members[2:]]),
            VotingClassifier(members[2:]),
        )
    )
    assert theirs == ours


def test_rounds_with_different_numbers_of_members():
    """As when boosting stops early. Each round weighs the same."""
    said = iter([[0.0, 2.0], [3.0, 2.0, 6.0]])

    class Constants(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.values_ = next(said)
            return self

        def predict(self, X):
            return np.full(len(X), np.mean(self.values_))

        def member_outputs(self, X, y, response):
            return MemberOutputs(y, np.tile(self.values_, (len(X), 1)))

    result = bias_variance_diversity(Constants(), np.eye(20), np.zeros(20), n_rounds=2)
    # The first centroid is (0 / 2 + 3 / 3) / (1 / 2 + 1 / 3).
    assert result.bias == pytest.approx(5 / 12 * (1.2**2 + 2**2) + 6**2 / 6)
    assert result.variance == pytest.approx(1.2**2 / 4 + 1.8**2 / 6)


def test_containers_spelling_and_jobs_change_nothing(wine, capsys):
    X, _, y, _ = wine
    y = np.append(y[1:], "lonely")
    forest, common = RandomForestClassifier(4), {"n_rounds": 3, "random_state": 0}
    plain = bias_variance_diversity(
        make_pipeline(make_column_transformer(("passthrough", [0, 1])), forest),
        X,
        np.unique(y, return_inverse=True)[1],
        **common,
    )
    framed = bias_variance_diversity(
        make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), forest),
        pd.DataFrame(X, columns=list("abcd"), index=-np.arange(len(y))),
        y.tolist(),
        n_jobs=2,
        verbose=True,
        **common,
    )
    assert plain == framed
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (BaggingClassifier(), {"loss": "log"}, "probability of 0.*pass eps"),
        (BaggingClassifier(), {"loss": "log", "eps": 0.5}, "eps must be"),
        (BaggingClassifier(), {"eps": 0.01}, "Leave it out"),
        (BaggingClassifier(), {"loss": "squared"}, "For a classifier, loss must"),
        (RandomForestRegressor(), {}, "y must hold numbers"),
        (BaggingClassifier(), {"n_rounds": 1}, "n_rounds"),
        (BaggingClassifier(), {"test_size": 30}, "test_size must be"),
        (BaggingClassifier(), {"subsample": 0.999}, "too few"),
        (BaggingClassifier(), {"subsample": 0.001}, "too few"),
        (OneVsRestClassifier(LogisticRegression()), {}, "target of their own"),
        (OneVsOneClassifier(LogisticRegression()), {}, "target of their own"),
        (FrozenEstimator(GaussianNB()), {}, "frozen"),
    ],
)
def test_refusals(wine, model, params, message):
    with pytest.raises(ValueError, match=message):
        bias_variance_diversity(model, wine[0], wine[2], **params)
