"""Blends of a table of predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..._data.predictions import Predictions
from ..._data.task import TASKS
from ..._losses.loss import Loss
from ..._losses.scorers import margins_of
from ..._utils.arrays import encode, family
from ..._utils.validation import Array, check_choice
from .._combiner import AlignedScoreMixin
from .._decision import (
    check_threshold,
    class_multipliers,
    decision_threshold,
    multipliers_for_shares,
)
from .base import Blender
from .probabilities import Average, ProbabilityBlend, fit_probabilities
from .regression import LinearBlend, fit_linear
from .solver import Quadratic
from .view import BlockView


def check_numbers(y: Array) -> Array:
    """The targets of a regression, as floats."""
    if family(y) != "numbers":
        raise ValueError(
            f"y must hold numbers, but it holds {family(y)}. For classes, use "
            "ProbabilityBlender or BlendedClassifier."
        )
    return y.astype(np.float64)


class RegressionBlender(AlignedScoreMixin, RegressorMixin, Blender):
    """Learn a weighted sum of the members' predictions.

    X has a column for each member, of predictions on samples that it was not trained
    on. The weights are shrunk toward equal ones and toward being positive, the more so
    the fewer the samples.

    Parameters
    ----------
    scoring : str or callable, default="neg_mean_squared_error"
        What to be good at. The names for squared and absolute error have a fit each.
        Any other name or scorer picks among fits for squared, absolute, pinball,
        relative, logarithmic, Poisson and gamma loss, the plain mean and the best
        member. If it refuses negative predictions, the blend stays above a small
        positive floor.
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
    convex : bool or "auto", default="auto"
        With True the blend is a weighted mean: the weights are not negative and sum to
        1, and there is no constant. That keeps monotone members monotone. With False
        the weights are free, and the order of the rows does not matter. ``"auto"`` is
        True where neighbouring rows have like errors, as in a sorted file or a time
        series, but then still removes a bias that is steady across the rows.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The prediction is ``X @ weights_ + intercept_``, on all rows in which no member
        is clipped (see Notes). They need not sum to 1, and some may be negative.
        Similar members share their weight, so a small one does
        not show that a member is poor.
    intercept_ : float
        The constant term.
    convex_ : bool
        Whether the weights were held to be non-negative and to sum to 1.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept. The others have no effect, and a frame to predict
        on need not have their columns.
    member_names_ : list of str
        A frame's column names, by which columns are matched when predicting.

    Notes
    -----
    With ``m`` members, the weights ``w`` and the constant ``b`` minimise ::

        |y - X w - b|^2 / s^2 + alpha m |w - mean(w)|^2 + beta (sum(w) - 1)^2

    where ``s^2`` is the residual variance. ``alpha`` and ``beta`` start at 1 and 20,
    and move as far as the marginal likelihood supports. The problem is solved twice,
    with and without ``w >= 0`` [1]_, and the solutions are averaged. The free one
    gets over half only where it lowers the loss beyond chance. Other losses are
    fitted by iteratively reweighted least squares. Fewer members are chosen by forward
    selection with swaps, on the quadratic loss.

    Each member is clipped to the distance from the best one that it kept on 99% of the
    rows of `fit`. A target that lies over five times the 99% quantile of the residuals
    beyond the predictions is cut back while the weights are chosen. If the members'
    mean shows that such targets are a real tail, ``b`` restores the total of y. If y is
    never negative, the blend is negative only where a member is.

    On rows in order, ``b`` is multiplied by ``max(0, 1 - 9 e^2 / b^2)``, where ``e`` is
    its standard error from five runs of consecutive rows.

    References
    ----------
    .. [1] L. Breiman, "Stacked regressions", Machine Learning 24, 1996.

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

    _task = "regression"

    def __init__(
        self,
        *,
        scoring: Any = "neg_mean_squared_error",
        strategy: str = "blend",
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        missing: str = "raise",
        convex: bool | str = "auto",
    ) -> None:
        self.scoring = scoring
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.missing = missing
        self.convex = convex

    def _targets(self, table: Predictions) -> tuple[Array, None]:
        return check_numbers(table.targets()[:, 0]), None

    def _baseline(self, view: BlockView) -> Array:
        return np.array([view.mean(view.y)])

    def _fit_rule(self, view: BlockView, loss: Loss) -> tuple[LinearBlend, Quadratic]:
        return fit_linear(view, loss)

    def _plain_rule(self, weights: Array) -> LinearBlend:
        return LinearBlend(weights)

    def _finish(self, view: BlockView, loss: Loss) -> None:
        self.intercept_ = self._rule.intercept

    def predict(self, X: Any) -> Array:
        """The blend of the members' predictions."""
        return self._apply(X)


class ProbabilityBlender(AlignedScoreMixin, ClassifierMixin, Blender):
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
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        The columns of a two-dimensional X. ``"member_class"`` has all classes of the
        first member, then of the next, as from :class:`.MemberTransformer`.
        ``"member"`` has each member's probability of the second of two classes.
        ``"auto"`` goes by names like ``name__class``, and else by whether each run of
        columns sums to 1. ``"members_first"`` is an array of shape (n_members,
        n_samples, n_classes), which ``"auto"`` also tells by the length of y.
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
    convex : bool or "auto", default="auto"
        With True the blend is a weighted mean of the probabilities, which keeps
        monotone members monotone. With False it is fully calibrated, and the order of
        the rows does not matter. ``"auto"`` is True where neighbouring rows have like
        errors, as in a sorted file or a time series, but may then still sharpen the
        mean. Margins are always calibrated; True only keeps their weights from being
        negative.
    threshold : float, default=None
        For two classes, `predict` gives the second where its probability is at least
        this. By default `scoring` decides.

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
    convex_ : bool
        Whether the blend was held to be a weighted mean.

    Notes
    -----
    Let ``p_mc`` be member ``m``'s probability of class ``c``. Two sets of logits are
    fitted by log loss, those of a linear and of a logarithmic opinion pool [1]_::

        linear_c      = t log(sum_m v_m p_mc) + a_c             v >= 0, sum(v) = 1
        logarithmic_c = sum_m (w_m log(p_mc + 0.001) + u_m p_mc) + b_c

    The blend is the softmax of ``s * linear + (1 - s) * logarithmic``. The weight ``s``
    is shrunk toward 0.5, and allows for the second pool's further parameters. Gaussian
    priors pull ``v`` and ``w`` toward equal weights, and ``u`` toward 0; their strength
    moves from a default as far as the marginal likelihood supports. Past 100 members
    ``u`` is left out. Margins get only the second pool, with the margins in place of
    the logarithms. Fewer members are chosen by forward selection with swaps, on a
    quadratic approximation of the loss. A few dozen rows with hardly an error cannot
    show how sure to be, so there the result is mixed with the members' plain mean.

    On rows in order a calibration would learn the folds' bias. The blend is then the
    linear pool alone, with no ``a`` and with ``t >= 1``.

    References
    ----------
    .. [1] C. Genest and J. V. Zidek, "Combining probability distributions: a critique
       and an annotated bibliography", Statistical Science 1, 1986.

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
        convex: bool | str = "auto",
        threshold: float | None = None,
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
        self.convex = convex
        self.threshold = threshold

    @property
    def _task(self) -> str:  # type: ignore[override]
        return "margins" if self.response == "decision_function" else "probabilities"

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any
    ) -> Predictions:
        check_choice("response", self.response, TASKS)
        options = {"layout": self.layout, "labels": self.labels}
        return super()._read_training(X, y, sample_weight, groups, **options)

    def _targets(self, table: Predictions) -> tuple[Array, Array]:
        assert table.labels is not None
        self.classes_ = np.unique(table.labels)
        check_threshold(self.threshold, len(self.classes_))
        return encode(table.targets()[:, 0], self.classes_).astype(
            np.intp
        ), self.classes_

    def _baseline(self, view: BlockView) -> Array:
        return view.class_shares()

    def _fit_rule(
        self, view: BlockView, loss: Loss
    ) -> tuple[ProbabilityBlend | Average, Quadratic]:
        rule, quadratic = fit_probabilities(view)
        is_unknown = loss.scoring.fit_by is None and not loss.scoring.shifts_decision
        if is_unknown and isinstance(rule, ProbabilityBlend):
            # A score of probabilities may weigh the classes alike, as a balanced log
            # loss does. Calibrated ones would then do badly.
            proba, rarity = rule.apply(view), -np.log(self._fallback)

            def score(part: float) -> float:
                tilted = proba * np.exp(part * rarity)
                tilted /= tilted.sum(axis=1, keepdims=True)
                return -loss.value(tilted)

            rule = replace(rule, bias=rule.bias + max(0, 0.5, 1, key=score) * rarity)
        return rule, quadratic

    def _plain_rule(self, weights: Array) -> Average:
        return Average(weights)

    def _finish(self, view: BlockView, loss: Loss) -> None:
        self._multipliers = np.ones(len(self.classes_))
        if self.threshold is not None:
            self._multipliers = np.array([self.threshold, 1 - self.threshold])
        elif (shares := self._context.decision_shares) is not None:
            proba = self._rule.apply(view)
            self._multipliers = multipliers_for_shares(proba, shares, view.weight)
        elif self.strategy == "blend" and loss.scoring.shifts_decision:
            proba = self._rule.apply(view)
            self._multipliers = class_multipliers(
                loss.scoring, proba, view.y, view.weight
            )

    @property
    def threshold_(self) -> float:
        """For two classes, the probability of the second at which `predict` changes."""
        return decision_threshold(self.threshold, self._multipliers)

    def predict_proba(self, X: Any) -> Array:
        """The blended probabilities, in the order of `classes_`."""
        return self._apply(X)

    def predict(self, X: Any) -> Array:
        """The most probable class, after any shift that `scoring` calls for."""
        return self._decide(self._apply(X))

    def _decide(self, proba: Array) -> Array:
        if self.threshold is not None:
            return self.classes_[1 * (proba[:, 1] >= self.threshold)]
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
