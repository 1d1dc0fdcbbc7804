"""Pools whose true losses are known, from a closed form or from very many samples."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import entr, expit, gammaln, ndtri
from sklearn import metrics

N_POPULATION = 300_000


@dataclass
class Pool:
    """Each member has a part that it shares with all others, and one of its own."""

    n_members: int
    shared: float = 0.3
    scoring: str | None = None
    #: "equal": 100 groups of 5 equal rows. "uneven": groups of 1 to 19 share a part.
    groups: str | None = None
    weights: bool = False
    #: The first member's noise, or error rate, over the others'.
    first: float = 1.0
    n_samples: int = 500

    def parts(self, rng, n, noise, grouped):
        """The arguments of the report, the row behind each row, and the noise."""
        extra, source, group = {}, np.arange(n), np.arange(n)
        if grouped and self.groups == "equal":
            source = group = extra["groups"] = source // 5
        elif grouped and self.groups == "uneven":
            sizes = rng.integers(1, 20, n)
            group = extra["groups"] = np.repeat(source, sizes)[:n]
        if self.weights:
            extra["sample_weight"] = rng.lognormal(size=n)
        common = np.sqrt(self.shared) * noise(n)[group, None]
        own = np.sqrt(1 - self.shared) * noise((n, self.n_members))[source]
        return extra, source, common, own

    def mean_loss(self, count):
        """Over all subsets of this size; only the first member differs."""
        with_first = count / self.n_members
        loss = with_first * self.loss(tuple(range(count)))
        if count < self.n_members:
            loss += (1 - with_first) * self.loss(tuple(range(1, count + 1)))
        return loss

    def without(self, member):
        size = self.n_members
        return self.loss(tuple(range(size - 1) if member else range(1, size)))


@dataclass
class Classifiers(Pool):
    positives: float = 0.5
    error: float = 0.2

    def draw(self, rng, n=None):
        grouped, n = n is None, n or self.n_samples
        extra, source, common, own = self.parts(rng, n, rng.standard_normal, grouped)
        y = (rng.random(n) < self.positives).astype(int)[source]
        rates = np.r_[self.first, np.ones(self.n_members - 1)] * self.error
        margin = (common + own - ndtri(rates)) * (2 * y[:, None] - 1)
        if self.scoring in ("roc_auc", "neg_log_loss"):
            return y, expit(2 * margin), extra
        return y, (margin > 0).astype(int), extra

    @cached_property
    def population(self):
        self.losses = {}
        return self.draw(np.random.default_rng(2**31), N_POPULATION)[:2]

    def score(self, second, rows=slice(None)):
        """From the probabilities of class 1, or from votes, where 0.5 is a guess."""
        y = self.population[0][rows]
        if self.scoring == "roc_auc":
            return 1 - metrics.roc_auc_score(y, second)
        if self.scoring == "neg_log_loss":
            return metrics.log_loss(y, second)
        says = (np.sign(second - 0.5) + 1) / 2
        if self.scoring == "f1":
            return 1 - 2 * (says @ y) / (says.sum() + y.sum())
        return np.abs(says - y).mean()

    def loss(self, members):
        y_pred = self.population[1]
        if members not in self.losses:
            self.losses[members] = self.score(y_pred[:, members].mean(axis=1))
        return self.losses[members]

    def gain_of(self, model, n=40_000):
        table = self.population[1][:n]
        on_scores = self.scoring in ("roc_auc", "neg_log_loss")
        said = model.predict_proba(table)[:, 1] if on_scores else model.predict(table)
        return self.score(table.mean(axis=1), slice(n)) - self.score(said, slice(n))

    @cached_property
    def dependence(self):
        y, y_pred = self.population
        wrong, size = (y_pred > 0.5) != y[:, None], self.n_members
        found = {"member_error": wrong.mean(), "correlation": mean_correlation(wrong)}
        if y_pred.dtype.kind == "f":
            own = np.where(y[:, None], y_pred, 1 - y_pred)
            found["score_correlation"] = mean_correlation(own)
        # A cell's probability depends on the first error and on the count of the rest.
        first, rest = wrong[:, 0].astype(int), wrong[:, 1:].sum(axis=1)
        cells = np.bincount(first * size + rest)[first * size + rest] / len(y)
        patterns = gammaln(size) - gammaln(rest + 1) - gammaln(size - rest)
        rates = wrong.mean(axis=0)
        apart = wrong @ np.log(rates) + ~wrong @ np.log1p(-rates)
        ratio = np.log(cells) - patterns - apart
        assert np.isclose(-apart.mean(), (entr(rates) + entr(1 - rates)).sum())
        found["I_E"], found["I_SE"] = ratio.mean(), np.mean(ratio * (first + rest > 1))
        if not self.shared:
            found |= dict.fromkeys(["correlation", "I_E", "I_SE"], 0.0)
        return found


@dataclass
class Regressors(Pool):
    #: Of Student's t; the residuals have a variance of 1 all the same.
    freedom: float = 1e6

    def draw(self, rng, n=None):
        def noise(shape):
            return rng.standard_t(self.freedom, shape) * np.sqrt(1 - 2 / self.freedom)

        grouped, n = n is None, n or self.n_samples
        extra, source, common, own = self.parts(rng, n, noise, grouped)
        own[:, 0] *= self.first
        y = 5 * rng.standard_normal(n)[source]
        return y, y[:, None] + common + own, extra

    @cached_property
    def covariance(self):
        own = np.r_[self.first**2, np.ones(self.n_members - 1)]
        return self.shared + np.diag((1 - self.shared) * own)

    def loss(self, members):
        return self.covariance[np.ix_(members, members)].mean()

    def gain_of(self, model):
        """The model is linear, and the target has a variance of 25."""
        size = self.n_members
        intercept = model.predict(np.zeros((1, size)))[0]
        w = model.predict(np.eye(size)) - intercept
        loss = w @ self.covariance @ w + 25 * (w.sum() - 1) ** 2 + intercept**2
        return self.covariance.mean() - loss

    @cached_property
    def dependence(self):
        c = self.covariance
        pairs = combinations(range(self.n_members), 2)
        rho = np.mean([c[i, j] / np.sqrt(c[i, i] * c[j, j]) for i, j in pairs])
        member_error = np.diag(c).mean()
        return {
            "member_error": member_error,
            "correlation": rho,
            "member_loss": member_error,
            "ensemble_loss": c.mean(),
            "diversity": member_error - c.mean(),
        }


def mean_correlation(columns):
    matrix = np.corrcoef(columns.T)
    return matrix[np.triu_indices(len(matrix), 1)].mean()
