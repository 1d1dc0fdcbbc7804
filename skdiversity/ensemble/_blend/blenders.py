"""Blends of a table of predictions."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..._utils.arrays import as_array, check_same_family, encode, family
from ..._utils.fitting import find_classes
from ..._utils.validation import Array, abbreviate, check_choice
from .._decision import class_multipliers
from .._goal import Goal, margins_of
from .base import TableBlender
from .input import Layout, numbers_layout, scores_layout
from .probabilities import Average, Pools, fit_pools
from .regression import Linear, fit_linear
from .solver import Quadratic
from .view import Samples, Table

_KINDS = {"predict_proba": "probabilities", "decision_function": "margins"}


def check_numbers(y: Array) -> Array:
    """The targets of a regression, as floats."""
    if family(y) != "numbers":
        raise ValueError(
            f"y must hold numbers, but it holds {family(y)}. For classes, use "
            "ProbabilityBlender or BlendedClassifier."
        )
    return y.astype(np.float64)


class RegressionBlender(RegressorMixin, TableBlender):
    """Learn a weighted sum of the members' predictions.

    X has a column for each member, of predictions on samples that it was not trained
    on. The weights are shrunk toward equal ones and toward being positive, the more so
    the fewer the samples.

    Parameters
    ----------
    scoring : str or callable, default="neg_mean_squared_error"
        What to be good at. Squared and absolute error have a fit each, under any name.
        For another score, it picks among fits for squared, absolute, pinball, relative,
        logarithmic, Poisson and gamma loss, the plain mean and the best member. If it
        refuses negative predictions, the blend stays above a small positive floor.
    strategy : {"blend", "average", "best"}, default="blend"
        ``"average"`` is the plain mean, of the best members if not all may be kept.
        ``"best"`` is the one member that scores best, untouched.
    max_members : int, default=None
        The most members to keep. X may have up to 5,000.
    costs : array-like of shape (n_members,) or dict, default=None
        What each member costs, by position or by name.
    budget : float, default=None
        The most that the members kept may cost together.
    missing : {"raise", "skip", "wrong"}, default="raise"
        With either of the last two, a NaN in X casts no vote: its weight goes to the
        members kept that answered, and if there is none the answer is the mean of y.
        Rows with no y are left out. A masked value always counts as such a hole.
    random_state : int, RandomState or None, default=None
        Has no effect, since the fit draws nothing at random.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The prediction is ``X @ weights_ + intercept_``. They need not sum to 1, and
        some may be negative. Similar members share their weight, so a small one does
        not show that a member is poor.
    intercept_ : float
        The constant term.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept. The others have no effect, and a frame to predict
        on need not have their columns.
    member_names_ : list of str
        A frame's column names, by which columns are matched when predicting.

    Examples
    --------
    >>> import numpy as np
    >>> from skdiversity import RegressionBlender
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(scale=10, size=5000)
    >>> X = y[:, None] + rng.normal(size=(5000, 3)) * [1, 2, 30]
    >>> RegressionBlender(max_members=2).fit(X, y).weights_.round(1).tolist()
    [0.8, 0.2, 0.0]
    """

    def __init__(
        self,
        *,
        scoring: Any = "neg_mean_squared_error",
        strategy: str = "blend",
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        missing: str = "raise",
        random_state: Any = None,
    ) -> None:
        self.scoring = scoring
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.missing = missing
        self.random_state = random_state

    def _read(
        self, values: Array, holes: Array | None, names: Any, y: Array
    ) -> tuple[Layout, Array, Goal]:
        y = check_numbers(y)
        return numbers_layout(values, names), y, Goal.of(self.scoring, None, y)

    def _baseline(self, samples: Samples) -> Array:
        return np.array([samples.mean(samples.y)])

    def _fit_rule(
        self, table: Table, samples: Samples, goal: Goal
    ) -> tuple[Linear, Quadratic]:
        return fit_linear(table, samples, goal)

    def _plain_rule(self, weights: Array) -> Linear:
        return Linear(weights)

    def _finish(self, table: Table, samples: Samples, goal: Goal) -> None:
        self.intercept_ = self._rule.intercept

    def predict(self, X: Any) -> Array:
        """The blend of the members' predictions."""
        return self._apply(X)


class ProbabilityBlender(ClassifierMixin, TableBlender):
    """Learn a calibrated blend of the members' probabilities.

    X holds probabilities for samples that the members were not trained on. The blend
    joins two fits by log loss: a weighted mean with a temperature, and a weighted
    product, in which a member may also count against a class. Both have a bias for each
    class, and are shrunk toward equal weights as far as the samples call for.

    X is an array of shape (n_samples, n_members, n_classes), a dict of each member's
    probabilities, or a table as `layout` describes.

    Parameters
    ----------
    scoring : str or callable, default="neg_log_loss"
        What to be good at. For a score of labels other than accuracy, such as
        ``"balanced_accuracy"`` or ``"f1"``, `predict` shifts its decision to suit it,
        and may then differ from the most probable class. For a score of probabilities
        that weighs the classes alike, these are tilted toward the rare ones.
    layout : {"auto", "member_class", "member"}, default="auto"
        The columns of a two-dimensional X. ``"member_class"`` has all classes of the
        first member, then of the next, as from :class:`.MemberTransformer`.
        ``"member"`` has each member's probability of the second of two classes.
        ``"auto"`` goes by names like ``name__class``, and else by whether each run of
        columns sums to 1.
    response : {"predict_proba", "decision_function"}, default="predict_proba"
        What X holds. Margins are blended by a weighted sum.
    labels : array-like of shape (n_classes,), default=None
        The class of each of a member's columns. By default the sorted classes of y.
    strategy : {"blend", "average", "best"}, default="blend"
        ``"average"`` is the plain mean, of the best members if not all may be kept.
        ``"best"`` is the one member that scores best, untouched.
    max_members : int, default=None
        The most members to keep. X may have up to 5,000.
    costs : array-like of shape (n_members,) or dict, default=None
        What each member costs, by position or by name.
    budget : float, default=None
        The most that the members kept may cost together.
    missing : {"raise", "skip", "wrong"}, default="raise"
        With either of the last two, a NaN in X casts no vote: its weight goes to the
        members kept that answered, and if there is none the answer is the classes'
        shares in y. Rows with no y are left out. A masked value always counts as such
        a hole.
    random_state : int, RandomState or None, default=None
        Has no effect, since the fit draws nothing at random.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        About how far each member moves the blend near even odds, in either direction,
        as shares that sum to 1. The blend is not the mean with these weights, so use
        `predict_proba` to apply it. Similar members share their weight, so a small one
        does not show that a member is poor.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept. The others have no effect, and a frame to predict
        on need not have their columns.
    member_names_ : list of str
        From a frame's column names, by which columns are matched when predicting.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.special import expit
    >>> from skdiversity import ProbabilityBlender
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=2000)
    >>> X = {name: expit(skill * (2 * y - 1) + rng.normal(size=2000))
    ...      for name, skill in [("good", 1), ("fair", 0.7), ("useless", 0)]}
    >>> blend = ProbabilityBlender(max_members=2).fit(X, y)
    >>> blend.support_.tolist()
    [True, True, False]
    >>> blend.predict({"good": [0.9, 0.3], "fair": [0.6, 0.4]}).tolist()
    [1, 0]
    """

    def __init__(
        self,
        *,
        scoring: Any = "neg_log_loss",
        layout: str = "auto",
        response: str = "predict_proba",
        labels: ArrayLike | None = None,
        strategy: str = "blend",
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        missing: str = "raise",
        random_state: Any = None,
    ) -> None:
        self.scoring = scoring
        self.layout = layout
        self.response = response
        self.labels = labels
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.missing = missing
        self.random_state = random_state

    def _read(
        self, values: Array, holes: Array | None, names: Any, y: Array
    ) -> tuple[Layout, Array, Goal]:
        check_choice("layout", self.layout, ("auto", "member_class", "member"))
        check_choice("response", self.response, _KINDS)
        if self.labels is None:
            self.classes_, positions = find_classes(y)
            labels = self.classes_
        else:
            labels = as_array(self.labels, "labels")
            self.classes_ = np.unique(labels)
            if labels.shape != self.classes_.shape or len(labels) < 2:
                raise ValueError(
                    f"labels must list two or more classes, once each; got {labels}."
                )
            check_same_family(y, "y", labels, "labels")
            positions = encode(y, self.classes_).astype(np.intp)
            if len(unknown := np.unique(y[positions == len(labels)])):
                raise ValueError(
                    f"y holds {abbreviate(unknown)}, which labels lacks: it has "
                    f"{abbreviate(labels)}."
                )
        kind = _KINDS[self.response]
        layout = scores_layout(values, holes, names, labels, self.layout, kind)
        return layout, positions, Goal.of(self.scoring, self.classes_)

    def _baseline(self, samples: Samples) -> Array:
        return samples.shares(len(self.classes_))

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Table, Samples, Goal]:
        table, samples, goal = super()._prepare(X, y, sample_weight, groups)
        _warn_if_reversed(table, samples, self.classes_)
        return table, samples, goal

    def _fit_rule(
        self, table: Table, samples: Samples, goal: Goal
    ) -> tuple[Pools, Quadratic]:
        rule, quadratic = fit_pools(table, samples)
        if goal.loss is None and not goal.shifts_decision:
            # A score of probabilities may weigh the classes alike, as a balanced log
            # loss does. Calibrated ones would then do badly.
            proba, rarity = rule.apply(table), -np.log(self._fallback)

            def score(part: float) -> float:
                tilted = proba * np.exp(part * rarity)
                tilted /= tilted.sum(axis=1, keepdims=True)
                return goal.score(samples.y, tilted, samples.given_weight)

            rule = replace(rule, bias=rule.bias + max(0, 0.5, 1, key=score) * rarity)
        return rule, quadratic

    def _plain_rule(self, weights: Array) -> Average:
        return Average(weights)

    def _finish(self, table: Table, samples: Samples, goal: Goal) -> None:
        self._multipliers = np.ones(len(self.classes_))
        if self.strategy == "blend" and goal.shifts_decision:
            proba = self._rule.apply(table)
            self._multipliers = class_multipliers(
                goal, proba, samples.y, samples.weight
            )

    def predict_proba(self, X: Any) -> Array:
        """The blended probabilities, in the order of `classes_`."""
        return self._apply(X)

    def predict(self, X: Any) -> Array:
        """The most probable class, after any shift that `scoring` calls for."""
        return self._decide(self._apply(X))

    def _decide(self, proba: Array) -> Array:
        # A tie goes to the commoner class, however the classes are spelt.
        factors = self._multipliers * (1 + 1e-9 * self._fallback)
        return self.classes_[(proba * factors).argmax(axis=1)]

    @available_if(lambda self: self.response == "decision_function")
    def decision_function(self, X: Any) -> Array:
        """The blend of margins, as log probabilities; for two classes, log odds."""
        return margins_of(self._apply(X) * self._multipliers)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.layout != "member"
        tags.input_tags.three_d_array = True
        return tags


def _warn_if_reversed(table: Table, samples: Samples, classes: Array) -> None:
    """Columns for the wrong classes would give a blend that says nothing."""
    step = len(table) // 2000 + 1
    total, y = table.every(step).combine(np.ones(len(table.members))), samples.y[::step]
    total -= total.mean(axis=1, keepdims=True)
    lift = total[y, np.arange(len(y))] - total.mean(axis=0)
    # Out of fold, a member that knows nothing leans a little the wrong way.
    if lift.mean() < -max(0.2, 5 / len(y) ** 0.5) * lift.std() - 0.01 * len(
        table.members
    ):
        read = classes if table.order is None else classes[np.argsort(table.order)]
        warnings.warn(
            "The members give a class less where it is true than where it is not, so "
            "their columns seem to be for other classes. They were read in the order "
            f"{abbreviate(read)}, and a single column as the second of these. Give "
            "the true order in labels.",
            UserWarning,
            stacklevel=6,
        )
