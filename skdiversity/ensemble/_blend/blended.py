"""Members and their blend, fitted together."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    ClassifierMixin,
    RegressorMixin,
    is_classifier,
    is_regressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.names import check_distinct
from ..._data.predictions import Predictions
from ..._data.samples import Samples
from ..._losses.replay import RESPONSES
from ..._losses.scoring import Scoring
from ..._utils.fitting import (
    all_or_nothing,
    find_classes,
    inherit_tags,
)
from ..._utils.splitting import take_rows
from ..._utils.validation import Array, check_choice
from ...members._cross_fit import CrossFit, Named
from ...members._discovery import member_outputs
from ...members._fit_cache import FitsMembers
from ...members._labels_and_scores import pool_with
from ...members._libraries.ensembles import separate_members
from ...members._libraries.quirks import favours_classes, is_constrained
from ...members._member import check_fittable
from ...members._named_estimators import NamedMembers
from ...members._outputs import (
    MemberOutputs,
    all_answers,
    check_two_members,
    with_prediction,
)
from ...members._subsets import of_model
from ...members._table_to_blend import (
    BEST_FIRST,
    ask_best,
    best_response,
    table_to_blend,
)
from .._budget import check_budget
from .._combiner import STRATEGIES
from .._decision import check_threshold
from .blend_score import fold_scores, mean_score
from .blenders import check_numbers
from .members import (
    SomeMembers,
    align_members,
    by_member,
    outputs_of_ensemble,
    table_of_models,
    with_all_classes,
)
from .options import check_convex, is_auto
from .plan import BlendPlan

_Self = TypeVar("_Self", bound="_Blended")


class _Blended(FitsMembers, NamedMembers):
    estimators: Any
    scoring: Any
    cv: Any
    response: str
    strategy: str
    max_members: int | None
    costs: Any
    budget: float | None
    random_state: Any
    n_jobs: int | None
    missing: str
    convex: Any
    verbose: bool
    threshold: float | None

    def _models(self) -> Named:
        """Validate and return the named members, or the one ensemble."""
        if self._pairs():
            self._checked_pairs()
        pairs, classify = separate_members(self.estimators), is_classifier(self)
        if pairs is None:
            pairs = [("model", self.estimators)]
        else:
            check_two_members(len(pairs), "estimators")
            check_distinct(
                [name for name, _ in pairs], "estimators has several members"
            )
        for name, model in pairs:
            check_fittable(repr(name) if len(pairs) > 1 else "estimators", model)
            is_other = is_regressor if classify else is_classifier
            if hasattr(model, "__sklearn_tags__") and is_other(model):
                kind = "Regressor" if classify else "Classifier"
                raise ValueError(
                    f"{name!r} is a {kind.lower()}. Remove it from estimators, or use "
                    f"Blended{kind}."
                )
        return pairs

    @all_or_nothing
    def fit(
        self: _Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> _Self:
        """Learn the blend from out-of-fold predictions, and refit the members kept.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.
        y : array-like of shape (n_samples,)
            The target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the members and the blend.
        groups : array-like of shape (n_samples,), default=None
            Group labels, passed to `cv` and to the blend.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        models = self._models()
        samples = Samples.read(X, y, sample_weight, groups, missing=self.missing)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("response", self.response, ("auto", *RESPONSES))
        classes = find_classes(samples.y)[0] if is_classifier(self) else None
        Scoring.of(self.scoring, classes).check()
        if classes is None:
            check_numbers(samples.y)
        check_convex(self.convex)
        check_threshold(self.threshold, 0 if classes is None else len(classes))
        validate_data(self, X, y, skip_check_array=True)

        cross = CrossFit.of(
            samples,
            self.random_state,
            self.memory,
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
            missing=self.missing,
        )
        if all(isinstance(model, FrozenEstimator) for _, model in models):
            rows = np.arange(len(samples))
            cross = replace(cross, splits=[(rows[:0], rows)])
        else:
            cross = cross.split(self.cv, classes is not None)
        models = cross.seeded(models)
        responses = BEST_FIRST if self.response == "auto" else [self.response]
        names, ensemble = [name for name, _ in models], None
        if len(models) > 1:
            check_budget(self.max_members, self.costs, self.budget, names)
            table = table_of_models(cross, models, responses, classes)
            own_labels = table.y_pred
        else:
            outputs = outputs_of_ensemble(cross, models[0][1], responses)
            table, own_labels = outputs.table, of_model(outputs)["predict"][:, None]
            ensemble = cross.fit_whole(models[0][1])
            names = member_outputs(ensemble, take_rows(X, np.arange(1))).names
        self._response = (
            best_response(table) if self.response == "auto" else self.response
        )
        table = replace(table, asked=table.answered)
        table = align_members(table_to_blend(table, self._response), names)
        if classes is not None:
            table = with_all_classes(table, classes)
            self.classes_ = classes = table.labels
        plan = self._plan(table, models, cross, own_labels)
        self.blender_ = plan.fit(table)
        self.convex_ = getattr(self.blender_, "convex_", False)
        self.blend_score_ = mean_score(fold_scores(plan, table, cross.splits))
        self.oof_predictions_, self.oof_rows_ = by_member(table), table.rows
        self.member_names_, self.support_ = names, self.blender_.support_
        self.weights_ = getattr(self.blender_, "weights_", None)

        kept = np.flatnonzero(self.support_)
        if ensemble is None:
            self._keep_pool(cross.pool([models[i] for i in kept.tolist()], classes))
        else:
            pool = pool_with(ensemble, [names[member] for member in kept])
            self._keep_pool(
                pool and replace(pool, classes=classes, missing=self.missing)
            )
        self._kept = self._pool or SomeMembers(
            ensemble, kept, [names[m] for m in kept], classes
        )
        return self

    def _plan(
        self, table: Predictions, models: Named, cross: CrossFit, own_labels: Array
    ) -> BlendPlan:
        """Plan the blend. `own_labels` has a column of predictions for each model."""
        names = ["scoring", "strategy", "max_members", "costs", "budget"]
        names += ["threshold"] * is_classifier(self)
        plan = BlendPlan.of(
            table,
            in_time_order=cross.samples.is_in_time_order,
            convex=True
            if is_auto(self.convex) and is_constrained(models)
            else self.convex,
            **{name: getattr(self, name) for name in names},
        )
        if table.labels is None or not favours_classes(models):
            return plan
        best = 0
        if len(models) > 1:
            best = int(plan.with_params(strategy="best").fit(table).support_.argmax())
        if not favours_classes(models[best]):
            return plan
        # With strategy="best" the member keeps its own decisions, whatever the scoring.
        scoring = None if self.strategy == "best" else self.scoring
        return plan.matching_class_shares(table, own_labels[:, best], scoring)

    def _table(self, X: Any) -> Predictions:
        """The predictions of the members kept. The others are not called."""
        check_is_fitted(self)
        if self._response == "mixed":
            return table_to_blend(
                ask_best(self._pool, X, BEST_FIRST, missing=self.missing), "mixed"
            )
        return all_answers(self._kept.outputs(X, None, self._response))

    def predict(self, X: Any) -> Array:
        """Predict with the blend, calling only the members that it keeps.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels or values.
        """
        table = self._table(X)
        return self.blender_.predict(table)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the predictions of each member that the blend keeps.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of the members' errors need them.
        response : str, default="predict"
            The method to call on each member: "predict", "predict_proba" or
            "decision_function".

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
        prediction = self.predict(X)
        return with_prediction(self._kept.outputs(X, y, response), prediction)

    def __sklearn_tags__(self) -> Tags:
        tags = super(NamedMembers, self).__sklearn_tags__()
        tags.target_tags.required = True
        pairs = separate_members(self.estimators) or [("", self.estimators)]
        return inherit_tags(tags, [model for _, model in pairs])


class BlendedClassifier(ClassifierMixin, _Blended):
    """Fit several classifiers, and learn a blend of their predictions.

    Each member is cross-validated, and a calibrated blend is learned from the
    out-of-fold predictions, so that no member is judged on its own training samples.
    The members that the blend keeps are then refitted on all samples. This is a form of
    stacking whose final step is a :class:`ProbabilityBlender`, which describes the
    method.

    Read more in the :doc:`User Guide </guide/blending>`.

    Parameters
    ----------
    estimators : list of (str, estimator) tuples, dict, list or ensemble
        The models to blend. If they are given as (name, estimator) tuples, their
        parameters can be set as ``name__param``. You can also pass one ensemble that
        :func:`.member_outputs` supports, to learn new weights for its members. To use a
        model that is already fitted, wrap it in ``FrozenEstimator``, and call `fit` on
        samples that it has not seen.
    scoring : str or callable, default="neg_log_loss"
        The score to optimise, as a scikit-learn name or a scorer. For a score of labels
        other than accuracy, such as "f1", `predict` tunes its decision to that score.
        See :class:`ProbabilityBlender`.
    cv : int, cross-validation generator or iterable, default=5
        The splits for the out-of-fold predictions. An int is the number of folds, which
        are not shuffled and keep any ``groups`` together, or else duplicate rows. The
        blend is learned from the test samples only, so with ``TimeSeriesSplit`` no
        member is trained on the future. Ignored if all models are frozen.
    response : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        Which output of the members to blend. With "auto", each member gives its
        probabilities if it has them, else its margins, else its labels. Outputs of
        different kinds are blended as margins. If there are only labels, they are
        combined by a :class:`PanelCombiner`.
    strategy : {"blend", "average", "best"}, default="blend"
        How the members are combined.

        - "blend" learns their weights.
        - "average" takes their unweighted mean. If `max_members` or `budget` does not
          allow all members, it uses those that score best.
        - "best" uses the single member that scores best, unchanged.
    max_members : int, default=None
        The maximum number of members to keep. If None, there is no limit. Members that
        are not kept are neither refitted nor called, except that an ensemble that
        creates its own members, such as a forest, is refitted whole.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of each member, by position or by name, in any unit. Requires `budget`.
    budget : float, default=None
        The maximum total cost of the members that are kept. Requires `costs`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How NaN or None is handled in y and in the members' predictions. "raise" raises
        an error. With "skip" or "wrong", samples whose y is missing are ignored, and a
        member with a missing prediction is left out of the blend for that sample.
    convex : bool or "auto", default="auto"
        Whether to constrain the blend to a weighted mean, with non-negative weights
        that sum to 1. "auto" does so if the rows appear to be sorted, if `cv` goes
        forward in time, or if a member is monotone or predicts a quantile. It has no
        effect on a blend of labels. See :class:`ProbabilityBlender`.
    threshold : float, default=None
        For two classes, `predict` returns the second class if its probability is at
        least this value. If None, a `scoring` of labels sets the decision, unless it
        ignores one kind of error, as precision and recall do. Otherwise, if the best
        member uses class weights, a threshold or resampling, the blend predicts each
        class as often as that member does.
    random_state : int, RandomState instance or None, default=None
        If not None, seeds each member whose own ``random_state`` is None. The seed
        depends on the member's name.
    n_jobs : int, default=None
        The number of fits to run in parallel. None means 1, and -1 means all
        processors.
    memory : str, path or joblib.Memory, default=None
        A directory in which to cache every fit of a member, so that no fit is repeated;
        see :ref:`memory`.
    verbose : bool, default=False
        Whether to show a progress bar over the fits.

    Attributes
    ----------
    blender_ : ProbabilityBlender or PanelCombiner
        The fitted combiner of the members' outputs.
    weights_ : ndarray of shape (n_members,) or None
        Each member's share of the influence on the blend. None for a blend of labels.
    convex_ : bool
        Whether the blend was constrained to a weighted mean.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that are kept.
    member_names_ : list of str
        The names of all members.
    blend_score_ : float
        The blend's cross-validated score: the mean over the folds, each scored with
        weights that were learned without it.
    oof_predictions_ : dict of str to ndarray
        The out-of-fold predictions of each member, by name.
    oof_rows_ : ndarray of shape (n_predictions,)
        The row of X that each out-of-fold prediction belongs to.
    named_estimators_ : dict of str to estimator
        The members that are kept, fitted on all samples. It is empty for an ensemble
        that does not expose its members as estimators.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    ProbabilityBlender : The same blend, for predictions that you already have.
    BlendedRegressor : Blend regressors.
    BlendedSearchCV : Blend the candidates of a hyperparameter search.
    make_candidates : Make a varied set of models to blend.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skdiversity import BlendedClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> members = [("nb", GaussianNB()), ("knn", KNeighborsClassifier())]
    >>> model = BlendedClassifier(members).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        estimators: Any,
        *,
        scoring: Any = "neg_log_loss",
        cv: Any = 5,
        response: str = "auto",
        strategy: str = "blend",
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        missing: str = "raise",
        convex: bool | str = "auto",
        threshold: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.cv = cv
        self.response = response
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.missing = missing
        self.convex = convex
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    def predict_proba(self, X: Any) -> Array:
        """Predict the blended class probabilities.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        table = self._table(X)
        return self.blender_.predict_proba(table)

    @available_if(lambda self: self.response == "decision_function")
    def decision_function(self, X: Any) -> Array:
        """Compute the blend of the members' margins.

        Only available with ``response="decision_function"``.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The log probability of each class. For two classes, the log odds of the
            second.
        """
        table = self._table(X)
        return self.blender_.decision_function(table)


class BlendedRegressor(RegressorMixin, _Blended):
    """Fit several regressors, and learn a weighted sum of their predictions.

    Each member is cross-validated, and the weights are learned from the out-of-fold
    predictions, so that no member is judged on its own training samples. The members
    that the blend keeps are then refitted on all samples. This is stacked regression
    [1]_, with a :class:`RegressionBlender` as the final step.

    Read more in the :doc:`User Guide </guide/blending>`.

    Parameters
    ----------
    estimators : list of (str, estimator) tuples, dict, list or ensemble
        The models to blend. If they are given as (name, estimator) tuples, their
        parameters can be set as ``name__param``. You can also pass one ensemble that
        :func:`.member_outputs` supports, to learn new weights for its members. To use a
        model that is already fitted, wrap it in ``FrozenEstimator``, and call `fit` on
        samples that it has not seen.
    scoring : str or callable, default="neg_mean_squared_error"
        The score to optimise, as a scikit-learn name or a scorer. See
        :class:`RegressionBlender` for how each score is fitted.
    cv : int, cross-validation generator or iterable, default=5
        The splits for the out-of-fold predictions. An int is the number of folds, which
        are not shuffled and keep any ``groups`` together, or else duplicate rows. The
        blend is learned from the test samples only, so with ``TimeSeriesSplit`` no
        member is trained on the future. Ignored if all models are frozen.
    strategy : {"blend", "average", "best"}, default="blend"
        How the members are combined.

        - "blend" learns their weights.
        - "average" takes their unweighted mean. If `max_members` or `budget` does not
          allow all members, it uses those that score best.
        - "best" uses the single member that scores best.
    max_members : int, default=None
        The maximum number of members to keep. If None, there is no limit. Members that
        are not kept are neither refitted nor called, except that an ensemble that
        creates its own members, such as a forest, is refitted whole.
    costs : array-like of shape (n_members,) or dict, default=None
        The cost of each member, by position or by name, in any unit. Requires `budget`.
    budget : float, default=None
        The maximum total cost of the members that are kept. Requires `costs`.
    missing : {"raise", "skip", "wrong"}, default="raise"
        How NaN or None is handled in y and in the members' predictions. "raise" raises
        an error. With "skip" or "wrong", samples whose y is missing are ignored, and a
        member with a missing prediction is left out of the blend for that sample.
    convex : bool or "auto", default="auto"
        Whether to constrain the blend to a weighted mean, with non-negative weights
        that sum to 1. "auto" does so if the rows appear to be sorted, if `cv` goes
        forward in time, or if a member is monotone or predicts a quantile. See
        :class:`RegressionBlender`.
    random_state : int, RandomState instance or None, default=None
        If not None, seeds each member whose own ``random_state`` is None. The seed
        depends on the member's name.
    n_jobs : int, default=None
        The number of fits to run in parallel. None means 1, and -1 means all
        processors.
    memory : str, path or joblib.Memory, default=None
        A directory in which to cache every fit of a member, so that no fit is repeated;
        see :ref:`memory`.
    verbose : bool, default=False
        Whether to show a progress bar over the fits.

    Attributes
    ----------
    blender_ : RegressionBlender
        The fitted combiner of the members' predictions.
    weights_ : ndarray of shape (n_members,)
        The weight of each member in the blend.
    convex_ : bool
        Whether the blend was constrained to a weighted mean.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that are kept.
    member_names_ : list of str
        The names of all members.
    blend_score_ : float
        The blend's cross-validated score: the mean over the folds, each scored with
        weights that were learned without it.
    oof_predictions_ : dict of str to ndarray
        The out-of-fold predictions of each member, by name.
    oof_rows_ : ndarray of shape (n_predictions,)
        The row of X that each out-of-fold prediction belongs to.
    named_estimators_ : dict of str to estimator
        The members that are kept, fitted on all samples. It is empty for an ensemble
        that does not expose its members as estimators.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    RegressionBlender : The same blend, for predictions that you already have.
    BlendedClassifier : Blend classifiers.
    BlendedSearchCV : Blend the candidates of a hyperparameter search.
    make_candidates : Make a varied set of models to blend.

    References
    ----------
    .. [1] L. Breiman, "Stacked regressions", Machine Learning 24, 1996.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from skdiversity import BlendedRegressor
    >>> members = {"line": LinearRegression(), "tree": DecisionTreeRegressor()}
    >>> model = BlendedRegressor(members, max_members=1)
    >>> list(model.fit(*load_diabetes(return_X_y=True)).named_estimators_)
    ['line']
    """

    response, threshold = "predict", None

    def __init__(
        self,
        estimators: Any,
        *,
        scoring: Any = "neg_mean_squared_error",
        cv: Any = 5,
        strategy: str = "blend",
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        missing: str = "raise",
        convex: bool | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.cv = cv
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.missing = missing
        self.convex = convex
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose
