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
from .regression import LinearBlend, fit_linear, floor_for
from .solver import Quadratic
from .view import BlockView


def check_numbers(y: Array) -> Array:
    """Check that the targets of a regression are numeric, and return them as floats."""
    if family(y) != "numbers":
        raise ValueError(
            f"y must hold numbers, but it holds {family(y)}. For classes, use "
            "ProbabilityBlender or BlendedClassifier."
        )
    return y.astype(np.float64)


class RegressionBlender(AlignedScoreMixin, RegressorMixin, Blender):
    """Learn a weighted sum of several regressors' predictions.

    This is stacked regression [1]_ for predictions that you already have. X has a
    column for each member, with its predictions for samples that it was not trained on,
    such as out-of-fold predictions. To avoid overfitting, the weights are shrunk toward
    equal, non-negative values, and more strongly when there are few samples.

    Read more in the :doc:`User Guide </guide/blending>`.

    Parameters
    ----------
    scoring : str or callable, default="neg_mean_squared_error"
        The score to optimise, as a scikit-learn name or a scorer. The names for squared
        and absolute error are optimised directly. For any other score, the best of
        these is kept: fits for squared, absolute, pinball, relative, logarithmic,
        Poisson and gamma loss, the unweighted mean, and the best member. If the score
        does not accept negative predictions, the result stays above a small positive
        floor, under every `strategy`.
    strategy : {"blend", "average", "best"}, default="blend"
        How the members are combined.

        - "blend" learns their weights.
        - "average" takes their unweighted mean. If `max_members` or `budget` does not
          allow all members, it uses those that score best.
        - "best" uses the single member that scores best.
    max_members : int, default=None
        The maximum number of members to keep. If None, there is no limit. X may have up
        to 5,000 members.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of each member, by position or by name, in any unit. Requires `budget`.
    budget : float, default=None
        The maximum total cost of the members that are kept. Requires `costs`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How NaN in X is handled. "raise" raises an error. With "skip" or "wrong", the
        weight of a missing prediction goes to the kept members that answered; if none
        did, the mean of y is predicted. Samples whose y is missing are then ignored. A
        masked value always counts as a missing prediction. See :ref:`missing`.
    convex : bool or "auto", default="auto"
        Whether to constrain the blend to a weighted mean.

        - True: the weights are non-negative and sum to 1, and there is no intercept. A
          blend of monotone members is then monotone.
        - False: the weights are unconstrained, and the order of the rows does not
          matter.
        - "auto": the weights are constrained if neighbouring rows have similar errors,
          as in a sorted file or a time series. An intercept then still removes a bias
          that is consistent across the rows.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The weight of each member. The prediction is ``X @ weights_ + intercept_`` for
        rows in which no member is clipped (see Notes). The weights need not sum to 1,
        and may be negative. Similar members share their weight, so a small weight does
        not mean that a member is poor.
    intercept_ : float
        The constant term.
    convex_ : bool
        Whether the weights were constrained to be non-negative and to sum to 1.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that are kept. The others have no effect, and their
        columns may be left out of a dataframe passed to `predict`.
    member_names_ : list of str
        The names of all members, taken from the column names of X. Columns are matched
        by these names when predicting.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    BlendedRegressor : Fit the members and blend them in one estimator.
    ProbabilityBlender : Blend the probabilities of classifiers.

    Notes
    -----
    With ``m`` members, the weights ``w`` and the intercept ``b`` minimise ::

        |y - X w - b|^2 / s^2 + alpha m |w - mean(w)|^2 + beta (sum(w) - 1)^2

    where ``s^2`` is the residual variance. ``alpha`` and ``beta`` start at 1 and 20,
    and are adapted by the marginal likelihood. The problem is solved twice, with and
    without ``w >= 0`` [1]_, and the solutions are averaged. The unconstrained one gets
    more than half of the weight only if it lowers the loss by more than chance would.
    Other losses are fitted by iteratively reweighted least squares. A subset of the
    members is chosen by forward selection with swaps, on the quadratic loss.

    To limit the harm of extrapolation, each member is clipped to a band around the best
    member: the band that held 99% of its predictions during `fit`. While the weights
    are fitted, a target is clipped if it lies beyond the predictions by more than five
    times the 99% quantile of the residuals. If the members' mean shows that such
    targets are a real heavy tail, ``b`` restores the total of y. If y is never
    negative, the blend is negative only where a member is.

    If the rows are ordered, ``b`` is multiplied by ``max(0, 1 - 9 e^2 / b^2)``, where
    ``e`` is its standard error over five blocks of consecutive rows.

    References
    ----------
    .. [1] L. Breiman, "Stacked regressions", Machine Learning 24, 1996.

    Examples
    --------
    The third member is much noisier than the others, and is dropped:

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

    def _plain_rule(self, weights: Array, loss: Loss) -> LinearBlend:
        return LinearBlend(weights, floor=floor_for(loss))

    def _finish(self, view: BlockView, loss: Loss) -> None:
        self.intercept_ = self._rule.intercept

    def predict(self, X: Any) -> Array:
        """Predict the weighted sum of the members' predictions.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The members' predictions.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The blended predictions.
        """
        return self._apply(X)


class ProbabilityBlender(AlignedScoreMixin, ClassifierMixin, Blender):
    """Learn a calibrated blend of several classifiers' probabilities.

    X holds each member's probabilities for samples that it was not trained on, such as
    out-of-fold predictions. It is an array of shape (n_samples, n_members, n_classes),
    a dict from each member's name to its probabilities, or a two-dimensional table as
    described under `layout`.

    The blend combines two models that are fitted by log loss: a weighted mean with a
    temperature, and a weighted product, in which a member may also count against a
    class. Both have a bias for each class. To avoid overfitting, they are shrunk toward
    equal weights, and more strongly when there are few samples.

    Read more in the :doc:`User Guide </guide/blending>`.

    Parameters
    ----------
    scoring : str or callable, default="neg_log_loss"
        The score to optimise, as a scikit-learn name or a scorer. For a score of labels
        other than accuracy, such as "balanced_accuracy" or "f1", `predict` tunes its
        decision to that score, and may then differ from the most probable class. For a
        score of probabilities that weights all classes equally, the probabilities are
        shifted toward the rare classes.
    layout : {"auto", "member_class", "member", "members_first"}, default="auto"
        How X is arranged; see :ref:`tables`.

        - "member_class": a column for each class of the first member, then for each
          class of the next, and so on, as from :class:`.MemberTransformer`.
        - "member": a column for each member, with its probability of the second of two
          classes.
        - "members_first": an array of shape (n_members, n_samples, n_classes).
        - "auto": inferred from column names like ``name__class``, or else from whether
          each block of columns sums to 1. "members_first" is recognised by the length
          of y.
    response : {"predict_proba", "decision_function"}, default="predict_proba"
        Whether X holds probabilities or margins. Margins are blended by a weighted sum.
    labels : array-like of shape (n_classes,), default=None
        The class of each of a member's columns. If None, the sorted classes of y.
    strategy : {"blend", "average", "best"}, default="blend"
        How the members are combined.

        - "blend" learns their weights.
        - "average" takes their unweighted mean. If `max_members` or `budget` does not
          allow all members, it uses those that score best.
        - "best" uses the single member that scores best, unchanged.
    max_members : int, default=None
        The maximum number of members to keep. If None, there is no limit. X may have up
        to 5,000 members.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of each member, by position or by name, in any unit. Requires `budget`.
    budget : float, default=None
        The maximum total cost of the members that are kept. Requires `costs`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How NaN in X is handled. "raise" raises an error. With "skip" or "wrong", the
        weight of a missing prediction goes to the kept members that answered; if none
        did, the class frequencies of y are predicted. Samples whose y is missing are
        then ignored. A masked value always counts as a missing prediction. See
        :ref:`missing`.
    convex : bool or "auto", default="auto"
        Whether to constrain the blend to a weighted mean.

        - True: the blend is a weighted mean of the probabilities. A blend of monotone
          members is then monotone.
        - False: the blend is fully calibrated, and the order of the rows does not
          matter.
        - "auto": a weighted mean if neighbouring rows have similar errors, as in a
          sorted file or a time series. The mean may then still be sharpened.

        Margins are always calibrated; for them, True only keeps the weights
        non-negative.
    threshold : float, default=None
        For two classes, `predict` returns the second class if its probability is at
        least this value. If None, the threshold follows from `scoring`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Each member's share of the influence on the blend, summing to 1: roughly how far
        it moves the result near even odds, in either direction. The blend is not the
        mean with these weights, so use `predict_proba` to apply it. Similar members
        share their weight, so a small weight does not mean that a member is poor.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that are kept. The others have no effect, and their
        columns may be left out of a dataframe passed to `predict`.
    member_names_ : list of str
        The names of all members, taken from the column names of X. Columns are matched
        by these names when predicting.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    convex_ : bool
        Whether the blend was constrained to a weighted mean.
    threshold_ : float
        The probability of the second class at which `predict` switches to it. Defined
        only for two classes.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    BlendedClassifier : Fit the members and blend them in one estimator.
    RegressionBlender : Blend the predictions of regressors.
    PanelCombiner : Combine labels instead of probabilities.

    Notes
    -----
    Let ``p_mc`` be member ``m``'s probability of class ``c``. Two sets of logits are
    fitted by log loss, those of a linear and of a logarithmic opinion pool [1]_::

        linear_c      = t log(sum_m v_m p_mc) + a_c             v >= 0, sum(v) = 1
        logarithmic_c = sum_m (w_m log(p_mc + 0.001) + u_m p_mc) + b_c

    The blend is the softmax of ``s * linear + (1 - s) * logarithmic``. The weight ``s``
    is shrunk toward 0.5, and is corrected for the second pool's extra parameters.
    Gaussian priors pull ``v`` and ``w`` toward equal weights, and ``u`` toward 0; their
    strength starts at a default and is adapted by the marginal likelihood. With more
    than 100 members, ``u`` is left out. Margins use only the second pool, with the
    margins in place of the logarithms. A subset of the members is chosen by forward
    selection with swaps, on a quadratic approximation of the loss.

    A few dozen rows with almost no errors cannot show how confident the blend should
    be, so in that case it is mixed with the members' unweighted mean.

    If the rows are ordered, calibration would learn the bias of the folds. The blend is
    then the linear pool alone, without ``a`` and with ``t >= 1``.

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

    def _plain_rule(self, weights: Array, loss: Loss) -> Average:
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
        """The probability at which `predict` switches to the second of two classes."""
        return decision_threshold(self.threshold, self._multipliers)

    def predict_proba(self, X: Any) -> Array:
        """Predict the blended class probabilities.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' probabilities or margins, in the same layout as in `fit`.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        return self._apply(X)

    def predict(self, X: Any) -> Array:
        """Predict a class for each sample.

        This is the most probable class, unless `threshold` or `scoring` shifts the
        decision.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' probabilities or margins, in the same layout as in `fit`.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        return self._decide(self._apply(X))

    def _decide(self, proba: Array) -> Array:
        if self.threshold is not None:
            return self.classes_[1 * (proba[:, 1] >= self.threshold)]
        # A tie goes to the commoner class, however the classes are spelt.
        factors = self._multipliers * (1 + 1e-9 * self._fallback)
        return self.classes_[(proba * factors).argmax(axis=1)]

    @available_if(lambda self: self.response == "decision_function")
    def decision_function(self, X: Any) -> Array:
        """Compute the blend's scores, including any shift that `predict` applies.

        Only available with ``response="decision_function"``.

        Parameters
        ----------
        X : array-like, dataframe or dict
            The members' margins, in the same layout as in `fit`.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The log probability of each class. For two classes, the log odds of the
            second.
        """
        return margins_of(self._apply(X) * self._multipliers)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.layout != "member"
        tags.input_tags.three_d_array = True
        return tags
