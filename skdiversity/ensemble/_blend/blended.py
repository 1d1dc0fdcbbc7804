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
from ...members._libraries.quirks import favours_classes, has_a_shape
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
        """The members or the one ensemble, checked."""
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
                    f"{name!r} is a {kind.lower()}. Blend those with Blended{kind}."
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
        """Learn the blend out of fold, then fit the members that it keeps.

        The members and the blend get the weights; `cv` and the blend get the groups.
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
        """The blend to fit. `own_labels` has each of the `models`' predictions."""
        names = ["scoring", "strategy", "max_members", "costs", "budget"]
        names += ["threshold"] * is_classifier(self)
        plan = BlendPlan.of(
            table,
            in_time_order=cross.samples.is_in_time_order,
            convex=True
            if is_auto(self.convex) and has_a_shape(models)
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
        # A member that predicts alone keeps its decisions, whatever chose it.
        scoring = None if self.strategy == "best" else self.scoring
        return plan.matching_class_shares(table, own_labels[:, best], scoring)

    def _table(self, X: Any) -> Predictions:
        """The answers of the members kept. The others are not asked."""
        check_is_fitted(self)
        if self._response == "mixed":
            return table_to_blend(
                ask_best(self._pool, X, BEST_FIRST, missing=self.missing), "mixed"
            )
        return all_answers(self._kept.outputs(X, None, self._response))

    def predict(self, X: Any) -> Array:
        """The blend's prediction."""
        table = self._table(X)
        return self.blender_.predict(table)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """The answers of the members kept; see :func:`.member_outputs`."""
        prediction = self.predict(X)
        return with_prediction(self._kept.outputs(X, y, response), prediction)

    def __sklearn_tags__(self) -> Tags:
        tags = super(NamedMembers, self).__sklearn_tags__()
        tags.target_tags.required = True
        pairs = separate_members(self.estimators) or [("", self.estimators)]
        return inherit_tags(tags, [model for _, model in pairs])


class BlendedClassifier(ClassifierMixin, _Blended):
    """Fit several classifiers, and blend them as learned from out-of-fold outputs.

    Parameters
    ----------
    estimators : list of (str, estimator), dict, list, or an ensemble
        The members; named in a list of pairs, they are tunable as ``name__param``. Or
        one ensemble that :func:`.member_outputs` reads, whose members are blended anew.
        Wrap what is already fitted in ``FrozenEstimator``, and fit on other samples.
    scoring : str or callable, default="neg_log_loss"
        As in :class:`ProbabilityBlender`.
    cv : int, splitter or iterable of splits, default=5
        The blend is learned on the rows that it tests, so ``TimeSeriesSplit`` never
        trains on the future. A number of folds is not shuffled, and keeps any
        ``groups`` together, or else the copies of a row. It is not used if everything
        is frozen.
    response : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        What to blend. With ``"auto"`` each member gives its probabilities, or else its
        margins, or else its label. Unlike kinds are blended as margins, and labels
        alone by :class:`PanelCombiner`.
    strategy, max_members, costs, budget
        As in :class:`ProbabilityBlender`. Members that are not kept are neither
        refitted nor called. An ensemble that makes its own members, as a forest does,
        is refitted whole.
    missing : {"raise", "skip", "wrong"}, default="raise"
        With either of the last two, rows with a NaN or None in y are left out, and a
        member whose prediction is such a gap casts no vote.
    convex : bool or "auto", default="auto"
        Whether the blend is a weighted mean, as in the blender. ``"auto"`` is also True
        where a member is monotone or predicts a quantile, and where `cv` goes forward
        in time. It has no effect on a blend of labels.
    threshold : float, default=None
        For two classes, `predict` gives the second where its probability is at least
        this. Otherwise a `scoring` of labels decides, unless it is one like precision
        or recall. Failing that, if the best member sets class weights or a threshold,
        or resamples, each class is predicted as often as that member predicts it.
    random_state : int, RandomState or None, default=None
        If given, seeds each member that has no seed of its own, by its name.
    n_jobs : int, default=None
        The number of fits at once.
    memory : str, path or joblib.Memory, default=None
        A folder that keeps every fit of a member, so that none is repeated; see
        :ref:`memory`.
    verbose : bool, default=False
        Whether to show a progress bar over the fits.

    Attributes
    ----------
    blender_ : ProbabilityBlender or PanelCombiner
        The blend.
    weights_ : ndarray of shape (n_members,) or None
        Those of the blend; None for a blend of labels.
    convex_ : bool
        Whether the blend was held to be a weighted mean.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept.
    member_names_ : list of str
        The names of all members.
    blend_score_ : float
        The blend's mean score over the folds, each with weights that were learned
        without it.
    oof_predictions_, oof_rows_ : dict of arrays, and ndarray
        Each member's out-of-fold predictions by name, and the rows of X that they are
        for.
    named_estimators_ : dict
        The members kept, fitted on all samples. It is empty for an ensemble that does
        not hand out its members.
    classes_ : ndarray of shape (n_classes,)
        The classes.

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
        """The blended probabilities, in the order of `classes_`."""
        table = self._table(X)
        return self.blender_.predict_proba(table)

    @available_if(lambda self: self.response == "decision_function")
    def decision_function(self, X: Any) -> Array:
        """The blend of margins."""
        table = self._table(X)
        return self.blender_.decision_function(table)


class BlendedRegressor(RegressorMixin, _Blended):
    """Fit several regressors, and blend them as learned from out-of-fold outputs.

    Parameters
    ----------
    estimators : list of (str, estimator), dict, list, or an ensemble
        The members; named in a list of pairs, they are tunable as ``name__param``. Or
        one ensemble that :func:`.member_outputs` reads, whose members are blended anew.
        Wrap what is already fitted in ``FrozenEstimator``, and fit on other samples.
    scoring : str or callable, default="neg_mean_squared_error"
        As in :class:`RegressionBlender`.
    cv : int, splitter or iterable of splits, default=5
        The blend is learned on the rows that it tests, so ``TimeSeriesSplit`` never
        trains on the future. A number of folds is not shuffled, and keeps any
        ``groups`` together, or else the copies of a row. It is not used if everything
        is frozen.
    strategy, max_members, costs, budget
        As in :class:`RegressionBlender`. Members that are not kept are neither
        refitted nor called. An ensemble that makes its own members, as a forest does,
        is refitted whole.
    missing : {"raise", "skip", "wrong"}, default="raise"
        With either of the last two, rows with a NaN or None in y are left out, and a
        member whose prediction is such a gap casts no vote.
    convex : bool or "auto", default="auto"
        Whether the blend is a weighted mean, as in the blender. ``"auto"`` is also True
        where a member is monotone or predicts a quantile, and where `cv` goes forward
        in time. It has no effect on a blend of labels.
    random_state : int, RandomState or None, default=None
        If given, seeds each member that has no seed of its own, by its name.
    n_jobs : int, default=None
        The number of fits at once.
    memory : str, path or joblib.Memory, default=None
        A folder that keeps every fit of a member, so that none is repeated; see
        :ref:`memory`.
    verbose : bool, default=False
        Whether to show a progress bar over the fits.

    Attributes
    ----------
    blender_ : RegressionBlender
        The blend.
    weights_ : ndarray of shape (n_members,)
        Those of the blend.
    convex_ : bool
        Whether the blend was held to be a weighted mean.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept.
    member_names_ : list of str
        The names of all members.
    blend_score_ : float
        The blend's mean score over the folds, each with weights that were learned
        without it.
    oof_predictions_, oof_rows_ : dict of arrays, and ndarray
        Each member's out-of-fold predictions by name, and the rows of X that they are
        for.
    named_estimators_ : dict
        The members kept, fitted on all samples. It is empty for an ensemble that does
        not hand out its members.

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
