"""Pools whose true losses are known, from a closed form or from very many samples."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy.signal import lfilter
from scipy.special import entr, expit, gammaln, ndtri
from scipy.stats import rankdata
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
    #: Of each row's noise with the previous row's.
    autocorrelation: float = 0.0

    def parts(self, rng, n, noise, grouped):
        """The arguments of the report, the row behind each row, and the noise."""
        extra, source, group = {}, np.arange(n), np.arange(n)
        if grouped and self.groups == "equal":
            source = group = extra["groups"] = source // 5
        elif grouped and self.groups == "uneven":
            sizes = rng.integers(1, 20, n)
            group = extra["groups"] = np.repeat(source, sizes)[:n]
        if grouped and self.autocorrelation:
            noise = partial(autoregressive, noise, self.autocorrelation)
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
    #: Give the margins themselves.
    margins: bool = False
    #: Give probabilities whose log odds are lowered by this, so that few pass 0.5.
    timid: float = 0.0

    def draw(self, rng, n=None):
        grouped, n = n is None, n or self.n_samples
        extra, source, common, own = self.parts(rng, n, rng.standard_normal, grouped)
        y = (rng.random(n) < self.positives).astype(int)[source]
        rates = np.r_[self.first, np.ones(self.n_members - 1)] * self.error
        margin = (common + own - ndtri(rates)) * (2 * y[:, None] - 1)
        if self.margins:
            return y, margin, extra
        if self.scoring in ("roc_auc", "neg_log_loss") or self.timid:
            return y, expit(2 * margin - self.timid), extra
        return y, (margin > 0).astype(int), extra

    @property
    def cut(self):
        return 0.0 if self.margins else 0.5

    @cached_property
    def population(self):
        self.losses = {}
        return self.draw(np.random.default_rng(2**31), N_POPULATION)[:2]

    def score(self, second, rows=slice(None), cut=None):
        """From the probabilities of class 1, or from votes, where 0.5 is a guess."""
        y, cut = self.population[0][rows], self.cut if cut is None else cut
        if self.scoring == "roc_auc":
            return 1 - metrics.roc_auc_score(y, second)
        if self.scoring == "neg_log_loss":
            return metrics.log_loss(y, second)
        says = (np.sign(second - cut) + 1) / 2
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
        return self.score(table.mean(axis=1), slice(n)) - self.score(
            said, slice(n), 0.5
        )

    def gain_of_threshold(self, threshold):
        mean = self.population[1].mean(axis=1)
        shares = expit(mean) if self.margins else mean
        return self.score(mean) - self.score(1.0 * (shares >= threshold), cut=0.5)

    @cached_property
    def dependence(self):
        y, y_pred = self.population
        wrong, size = (y_pred > self.cut) != y[:, None], self.n_members
        found = {"member_error": wrong.mean(), "correlation": mean_correlation(wrong)}
        found["worth_correlation"] = found["correlation"]
        if self.scoring in ("roc_auc", "neg_log_loss"):
            own = np.where(y[:, None], y_pred, 2 * self.cut - y_pred)
            found["worth_correlation"] = mean_correlation(rankdata(own, axis=0))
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
            found |= dict.fromkeys(
                ["correlation", "worth_correlation", "I_E", "I_SE"], 0.0
            )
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
            "worth_correlation": rho,
            "member_loss": member_error,
            "ensemble_loss": c.mean(),
            "diversity": member_error - c.mean(),
        }


def autoregressive(noise, rho, shape):
    """AR(1) along the rows, with the variance of the `noise` from the first row on."""
    steps = noise(shape)
    steps[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], steps, axis=0)


def mean_correlation(columns):
    matrix = np.corrcoef(columns.T)
    return matrix[np.triu_indices(len(matrix), 1)].mean()
