"""A grid or randomized search that blends its candidates."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from math import prod
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.model_selection import (
    KFold,
    ParameterGrid,
    ParameterSampler,
    StratifiedKFold,
)
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._data.predictions import Predictions
from ..._data.samples import Samples
from ..._losses.replay import Replay
from ..._losses.scorers import margins_of, takes_weights
from ..._losses.scoring import Scoring
from ..._utils.fitting import all_or_nothing, find_classes, inherit_tags
from ..._utils.persistence import Versioned
from ..._utils.splitting import (
    Splits,
    in_time_order,
    is_number_of_folds,
    take_rows,
    tested_rows,
)
from ..._utils.validation import (
    Array,
    check_flag,
    check_integer,
    check_limit,
    check_weights,
    warn,
)
from ...members._cross_fit import CrossFit, Named
from ...members._libraries.quirks import favours_classes, is_constrained
from ...members._member import check_fittable
from ...members._outputs import MemberOutputs, all_answers, with_prediction
from ...members._pool import HasNamedPool, Pool
from ...members._shared_steps import SharedSteps
from ...members._table_to_blend import (
    BEST_FIRST,
    ask_best,
    best_response,
    table_to_blend,
)
from .._blend.base import MAX_BLENDED
from .._blend.blend_score import fold_scores, mean_score
from .._blend.blenders import check_numbers
from .._blend.members import by_member
from .._blend.plan import BlendPlan
from .folds import (
    FoldFit,
    FoldReader,
    by_candidate,
    fold_fit,
    report_errors,
    with_params,
)
from .results import best_index, nested_best_scores, tabulate
from .routing import make_router, route
from .scorers import (
    apply_scorer,
    by_name,
    check_refit,
    make_scorers,
    scoring_to_blend,
    weight_params,
)

#: The most out-of-fold predictions: 0.8 GB, of which joining the folds takes copies.
MAX_CELLS = 100_000_000
#: Up to this fraction of duplicate rows, the search keeps the folds of GridSearchCV,
#: and so its scores. Memorising duplicates lowers a loss by at most that fraction.
_MAX_DUPLICATE_SHARE = 0.02
_TRY_FEWER_SETTINGS = "Try fewer settings, for example with n_iter"


def _check_refit_enabled(search: "BlendedSearchCV") -> bool:
    if not search.refit:
        raise AttributeError(
            "With refit=False the search keeps no fitted model, only cv_results_ and "
            "oof_predictions_. Fit it with refit=True, or pass oof_predictions_ to a "
            "blender."
        )
    return True


def _has_method(
    method: str, of_blend: bool = False
) -> Callable[["BlendedSearchCV"], bool]:
    """Make an `available_if` check that the best candidate has `method`.

    With `of_blend`, a classifier's blend also provides the method.
    """

    def check(search: "BlendedSearchCV") -> bool:
        is_blend = of_blend and (
            getattr(search, "blender_", True) is not None
            or hasattr(search, "_calibrator")
        )
        model = search._best if hasattr(search, "_best") else search._template()
        has_it = is_classifier(search) if is_blend else hasattr(model, method)
        return _check_refit_enabled(search) and has_it

    return check


class BlendedSearchCV(HasNamedPool, MetaEstimatorMixin, Versioned, BaseEstimator):
    """Search over hyperparameters, and predict with a blend of the candidates.

    A grid search trains many models and keeps only one. This search also keeps each
    candidate's out-of-fold predictions, and learns a blend of a few candidates from
    them. Each candidate is still fitted only once on each fold, and only the blend's
    members and the best candidate are refitted. It can replace ``GridSearchCV`` or
    ``RandomizedSearchCV``, and gives the same `cv_results_` for the same folds and
    seed.

    The best candidate predicts alone unless the blend scores better on the same folds.
    If that candidate has no probabilities, the search calibrates its outputs for
    `predict_proba`.

    Read more in the :doc:`User Guide </guide/search>`.

    Parameters
    ----------
    estimator : classifier or regressor
        The model or pipeline to tune. It must predict a single target.
    param_grid : dict or list of dicts, default=None
        Maps parameter names to the values to try. All combinations are tried, unless
        `n_iter` is given or a value is a distribution; then they are sampled.
    param_distributions : dict or list of dicts, default=None
        Maps parameter names to lists or distributions to sample from. Pass either this
        or `param_grid`.
    n_iter : int, default=None
        The number of parameter settings to sample. If None and the search samples, 10
        are drawn.
    scoring : str, callable, list or dict, default=None
        The score or scores to evaluate, as in ``GridSearchCV``. If None, the
        estimator's ``score`` method. If the score to blend for needs more than
        predictions, such as X or the model, the search warns and predicts with its best
        candidate.
    refit : bool, str or callable, default=True
        Whether to learn the blend and refit its members. With several scores, pass the
        name of the one to blend for. A callable picks `best_index_` from `cv_results_`;
        the blend then optimises the first score that needs only predictions. With
        False, the search keeps its results and out-of-fold predictions, but cannot
        predict.
    cv : int, cross-validation generator or iterable, default=5
        The cross-validation splits. An int is the number of folds, which are not
        shuffled and keep any ``groups`` together. Without groups, they keep duplicate
        rows together if those are more than 2% of the rows. A splitter gives exactly
        the same folds as in ``GridSearchCV``.
    max_members : int or None, default=5
        The maximum number of candidates in the blend. If None, there is no limit.
    n_jobs : int, default=None
        The number of fits to run in parallel. None means 1, and -1 means all
        processors.
    pre_dispatch : int or str, default="2*n_jobs"
        The number of fits that joblib queues at a time. Lower it to save memory.
    random_state : int, RandomState instance or None, default=None
        Controls the sampling of parameter settings. It does not seed the estimator.
    error_score : "raise" or float, default=np.nan
        The score given to a fit that fails, whose candidate is then left out of the
        blend. With "raise", the error is raised.
    return_train_score : bool, default=False
        Whether `cv_results_` also includes the scores on the training folds.
    verbose : int, default=0
        If positive, show a progress bar.
    memory : str, path or joblib.Memory, default=None
        A directory in which to cache every fit of a candidate, so that no fit is
        repeated; see :ref:`memory`.

    Attributes
    ----------
    cv_results_ : dict of str to ndarray
        The parameters, scores and times, with a row for each candidate, as in
        ``GridSearchCV``.
    best_index_ : int
        The row of `cv_results_` of the best single candidate.
    best_params_ : dict
        The parameters of the best single candidate.
    best_score_ : float
        The mean cross-validated score of the best single candidate. It is the best of
        many scores, and so is optimistic. Not defined if `refit` is a callable.
    best_estimator_ : estimator
        The best single candidate, fitted on all samples.
    blend_score_ : float
        The blend's cross-validated score: the mean over the folds, each scored with
        members and weights that were chosen without it. If the folds go forward in
        time, the first is left out.
    weights_ : ndarray of shape (n_candidates,)
        The blend's weight for each row of `cv_results_`. A blend of labels has no
        weights, so its members get equal ones here.
    support_ : ndarray of bool of shape (n_candidates,)
        A mask of the candidates in the blend.
    member_names_ : list of str
        The name ``"candidate_<row>"`` for each row of `cv_results_`.
    oof_predictions_ : dict of str to ndarray
        The out-of-fold predictions of each candidate that did not fail, by name:
        probabilities if all candidates have them, else margins, else labels or numbers.
    oof_rows_ : ndarray of shape (n_predictions,)
        The row of X that each out-of-fold prediction belongs to. With k-fold
        cross-validation, these are all rows in order.
    blender_ : ProbabilityBlender, RegressionBlender, PanelCombiner or None
        The fitted combiner. If None, the best candidate predicts alone, and
        `blend_score_` is its score.
    named_estimators_ : dict of str to estimator
        The members of the blend, fitted on all samples.
    classes_ : ndarray of shape (n_classes,)
        The class labels. Defined only for a classifier.
    scorer_ : callable or dict
        The scorer, or a dict of scorers by name.
    multimetric_ : bool
        Whether several scores were computed.
    n_splits_ : int
        The number of cross-validation splits.
    refit_time_ : float
        The seconds that it took to refit the best candidate on all samples.
    n_features_in_ : int
        The number of features seen during `fit`, if the best candidate records it.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those features, if the best candidate records them.

    See Also
    --------
    BlendedClassifier : Blend classifiers that you choose yourself.
    BlendedRegressor : Blend regressors that you choose yourself.
    sklearn.model_selection.GridSearchCV : A search that keeps only the best candidate.

    Notes
    -----
    The blend preserves what the candidates do on purpose: how often they predict each
    class because of class weights or a threshold, the coverage of a quantile, and
    monotonicity.

    Before fitting anything, the search raises an error if there are more than 5,000
    candidates, or more than 100 million predictions (test rows times candidates times
    classes).

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from skdiversity import BlendedSearchCV
    >>> grid = {"max_depth": [2, 4, 6], "max_features": [3, 6, 10]}
    >>> search = BlendedSearchCV(DecisionTreeRegressor(random_state=0), grid)
    >>> search = search.fit(*load_diabetes(return_X_y=True))
    >>> bool(search.blend_score_ > search.best_score_)
    True
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        param_distributions: Any = None,
        n_iter: int | None = None,
        scoring: Any = None,
        refit: Any = True,
        cv: Any = 5,
        max_members: int | None = 5,
        n_jobs: int | None = None,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        verbose: int = 0,
        memory: Any = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.refit = refit
        self.cv = cv
        self.max_members = max_members
        self.n_jobs = n_jobs
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.verbose = verbose
        self.memory = memory

    def _template(self) -> Any:
        """The estimator, with a placeholder last step set to its first grid value."""
        model = self.estimator
        space = self.param_distributions if self.param_grid is None else self.param_grid
        # Ignore invalid parameters here: fit reports them.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            name, last = model.steps[-1]
            if not hasattr(last, "predict") and not hasattr(type(last), "predict"):
                grid = space if isinstance(space, Mapping) else space[0]
                return with_params(model, {name: grid[name][0]})
        return model

    def _check_arguments(self) -> None:
        check_fittable("estimator", self._template())
        if get_tags(self).estimator_type not in ("classifier", "regressor"):
            raise ValueError(
                "estimator must be a classifier or a regressor, or a pipeline that "
                f"ends in one; got {type(self.estimator).__name__}. For other models "
                "use GridSearchCV."
            )
        if self.max_members is not None:
            check_integer("max_members", self.max_members, 1)
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ValueError(
                f"error_score must be 'raise' or a number, got {self.error_score!r}."
            )
        check_flag("return_train_score", self.return_train_score)

    def _settings(self) -> list[dict[str, Any]]:
        """The parameter settings to try: the whole grid, or a sample of it."""
        if (self.param_grid is None) == (self.param_distributions is None):
            raise ValueError("Pass either param_grid or param_distributions.")
        samples = self.param_grid is None or self.n_iter is not None
        space = self.param_distributions if self.param_grid is None else self.param_grid
        grids = [space] if isinstance(space, Mapping) else space
        if not (
            isinstance(grids, list | tuple)
            and grids
            and all(isinstance(grid, Mapping) for grid in grids)
        ):
            name = "param_distributions" if self.param_grid is None else "param_grid"
            raise ValueError(
                f"{name} must be a dict or a list of dicts, got {space!r}."
            )
        settings: Iterable[dict[str, Any]]
        if samples or any(hasattr(v, "rvs") for grid in grids for v in grid.values()):
            size = (
                10 if self.n_iter is None else check_integer("n_iter", self.n_iter, 1)
            )
            settings = ParameterSampler(space, size, random_state=self.random_state)
        else:
            settings = ParameterGrid(space)
            size = sum(prod(map(len, grid.values())) for grid in grids)
        check_limit(
            "The number of candidates", size, MAX_BLENDED, f"{_TRY_FEWER_SETTINGS}."
        )
        listed = list(settings)
        for params in {tuple(params): params for params in listed}.values():
            with_params(self.estimator, params)  # refuses a name that it does not know
        return listed

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> "BlendedSearchCV":
        """Cross-validate the candidates, learn their blend, and refit its members.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.
        y : array-like of shape (n_samples,)
            The target values.
        groups : array-like of shape (n_samples,), default=None
            Group labels, passed to `cv` and to the blend.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the fits, the scores and the blend. In a pipeline, they
            go to the last step.
        **fit_params : dict
            Parameters passed only to the estimator's ``fit``. One that has a value for
            each sample is split along with X.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_arguments()
        X, y = indexable(X, y)
        settings, samples = self._settings(), Samples.read(X, y, sample_weight, groups)
        scorers = make_scorers(self._template(), self.scoring)
        keys = list(scorers) if isinstance(scorers, dict) else None
        check_refit(self.refit, keys)
        classes = find_classes(samples.y)[0] if is_classifier(self) else None
        numbers = check_numbers(samples.y) if classes is None else samples.y
        # A series keeps its index for the estimator, unless it had to be flattened.
        target = y if np.shape(y) == samples.y.shape else samples.y
        to_fit = replace(samples, y=target, fit_params=fit_params)
        if get_config()["enable_metadata_routing"]:
            given = {"groups": groups, "sample_weight": sample_weight, **fit_params}
            routed, score_params = route(self, "fit", scorers, given)
            groups = routed["splitter"]["split"].get("groups", groups)
            samples = Samples.read(X, y, None, groups)
            to_fit = replace(samples, y=target, fit_params=routed["estimator"]["fit"])
        else:
            score_params = self._weights_for(scorers, samples.weight)
        cross = CrossFit.of(
            to_fit,
            memory=self.memory,
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
            pre_dispatch=self.pre_dispatch,
        ).split(self._cv_for(samples), classes is not None)
        check_limit(
            "The number of out-of-fold predictions (rows x candidates x classes)",
            len(tested_rows(cross.splits))
            * len(settings)
            * (1 if classes is None else len(classes)),
            MAX_CELLS,
            f"{_TRY_FEWER_SETTINGS}, or test fewer rows, with "
            "cv=ShuffleSplit(1, test_size=0.1).",
        )
        if self.refit and not callable(self.scoring):
            self._blend_scoring(keys, classes, numbers)  # a wrong name is refused now
        for name in [
            name
            for name in vars(self)
            if name.endswith("_") or name in ("_pool", "_best", "_calibrator")
        ]:
            delattr(self, name)

        candidates = [
            (f"candidate_{row}", with_params(self.estimator, params))
            for row, params in enumerate(settings)
        ]
        is_named = isinstance(self.scoring, str) and takes_weights(scorers)
        read = FoldReader(
            scorers,
            score_params,
            len(samples),
            classes,
            raises=self.error_score == "raise",
            scores_train=self.return_train_score,
            responses=Scoring.of(self.scoring, classes).responses if is_named else (),
            uses_own_score=self.scoring is None,
        )
        fits = cross.run(
            candidates,
            read,
            keep_y=True,
            may_fail=not read.raises,
            on_features=range(len(cross.splits) * read.reads_only_predictions),
        )
        folds = [fold_fit(fit) for of_candidate in fits for fit in of_candidate]
        complete = by_candidate(folds, len(cross.splits))
        report_errors(folds, self.error_score)
        self.scorer_, self.n_splits_ = scorers, len(cross.splits)
        self.member_names_ = [name for name, _ in candidates]
        keys = keys or next(
            (list(f.test_scores) for f in folds if isinstance(f.test_scores, dict)),
            None,
        )
        self._set_results(settings, folds, keys)

        self.oof_predictions_: dict[str, Array] = {}
        table = None
        if complete:
            answers = replace(cross, samples=replace(samples, y=numbers))
            table = answers.join(complete, BEST_FIRST, all_rows=True).table
            self._response = best_response(table)
            blended = table_to_blend(table, self._response)
            self.oof_predictions_, self.oof_rows_ = by_member(blended), table.rows
        if classes is not None:
            self.classes_ = classes
        if not self.refit:
            return self
        key, scoring = self._blend_scoring(keys, classes, numbers)
        params = score_params.get(key, score_params.get("score", {}))
        if any(f.has_other_score for f in folds) or set(params) - {"sample_weight"}:
            scoring = None
        self._default_to_best(key)
        if scoring is None:
            what = "The estimator's own score" if self.scoring is None else "The score"
            warn(
                f"{what} cannot be computed from stored predictions, so the best "
                "candidate predicts alone. For a blend, pass a score's name or a "
                "scorer from make_scorer as scoring."
            )
        elif table is not None and candidates[self.best_index_][0] in table.names:
            assert table.rows is not None
            weight = check_weights(params.get("sample_weight"), len(samples))
            table = replace(table, weight=take_rows(weight, table.rows))
            self._blend(table, cross.splits, candidates, key, scoring)
        self._refit(cross, candidates, classes)
        lacks = self.blender_ is None and not hasattr(self._best, "predict_proba")
        if (
            lacks
            and classes is not None
            and table is not None
            and self._pool.names[0] in table.names
        ):
            self._calibrate_the_best(table)
        return self

    def _cv_for(self, samples: Samples) -> Any:
        """Return `cv`, or scikit-learn's default splitter if duplicates are rare."""
        if not is_number_of_folds(self.cv) or samples.groups is not None:
            return self.cv
        samples = samples.with_copies(is_regression=not is_classifier(self))
        if samples.n_copies > _MAX_DUPLICATE_SHARE * len(samples):
            return self.cv
        kind = StratifiedKFold if is_classifier(self) else KFold
        return kind(5 if self.cv is None else check_integer("cv", self.cv, 2))

    def _weights_for(self, scorers: Any, weight: Any) -> dict[str, dict[str, Any]]:
        """The keyword arguments of each scorer, without metadata routing."""
        params = {}
        for key, scorer in by_name(scorers).items():
            # The default scorer only forwards its arguments, so inspect `score`
            # instead.
            taker = self._template().score if self.scoring is None else scorer
            takes_none = weight is not None and not takes_weights(taker)
            if takes_none:
                warn(
                    f"The scoring {scorer} does not take sample_weight, so the scores "
                    "are not weighted. To weight them, use a scorer that accepts "
                    "sample_weight."
                )
            params[key] = {} if takes_none else weight_params(scorer, weight)
        return params

    def _set_results(
        self,
        settings: list[dict[str, Any]],
        folds: list[FoldFit],
        keys: list[str] | None,
    ) -> None:
        check_refit(self.refit, keys)
        parts = ["test", "train"] if self.return_train_score else ["test"]
        self.multimetric_ = keys is not None
        self.cv_results_ = tabulate(settings, folds, keys, self.error_score, parts)
        if self.refit or keys is None:
            key = "score" if keys is None else self.refit
            self.best_index_ = best_index(self.cv_results_, self.refit, key)
            self.best_params_ = settings[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{key}"][
                    self.best_index_
                ]

    def _blend_scoring(
        self, keys: list[str] | None, classes: Array | None, y: Array
    ) -> tuple[str, Any]:
        """The name of the score to blend for, and that score as a blender takes it.

        The second is None if the score cannot be taken of stored predictions.
        """
        if keys is None:
            return "score", scoring_to_blend(self.scoring, None, classes, y)
        choices = keys if callable(self.refit) else [self.refit]
        pairs = ((k, scoring_to_blend(self.scoring, k, classes, y)) for k in choices)
        return next((pair for pair in pairs if pair[1] is not None), (choices[0], None))

    def _default_to_best(self, key: str) -> None:
        """Set the attributes for the best candidate alone; `_blend` may reset them."""
        self.blender_: Any = None
        self.support_ = np.arange(len(self.member_names_)) == self.best_index_
        self.weights_, self._key = self.support_.astype(float), key
        self.blend_score_ = self.cv_results_[f"mean_test_{key}"][self.best_index_]

    def _blend(
        self,
        table: Predictions,
        splits: Splits,
        candidates: Named,
        key: str,
        scoring: Any,
    ) -> None:
        """Fit the blend, if it scores better than the best candidate."""
        name, best = candidates[self.best_index_]
        own_labels = table.y_pred[:, table.names.index(name)]
        table = table_to_blend(table, self._response)
        plan = BlendPlan.of(
            table,
            in_time_order=in_time_order(splits),
            convex=True if table.labels is None or is_constrained(best) else "auto",
            scoring=scoring,
            max_members=self.max_members,
        ).favouring_best_member()
        if table.labels is not None and favours_classes(best):
            named = None if self.scoring is None else scoring
            plan = plan.matching_class_shares(table, own_labels, named)
            if table.task == "labels" and plan.context.decision_shares is not None:
                return  # bare labels cannot be shifted to those shares
        scores = fold_scores(plan, table, splits)
        # Several members cost more to serve, so the blend must beat the candidate that
        # the other folds choose. It must beat the best one too, except in time order.
        rivals = [nested_best_scores(self.cv_results_, key, splits)]
        if not in_time_order(splits):
            columns = (f"split{i}_test_{key}" for i in range(len(splits)))
            rivals.append(
                np.array([self.cv_results_[c][self.best_index_] for c in columns])
            )
        if not scores or not all(
            mean_score(scores) > rival[list(scores)].mean() + 1e-12 for rival in rivals
        ):
            return
        self.blender_, self.blend_score_ = plan.fit(table), mean_score(scores)
        rows = np.flatnonzero(np.isin(self.member_names_, table.names))
        self.support_[rows] = kept = self.blender_.support_
        self.weights_[rows] = getattr(self.blender_, "weights_", kept / kept.sum())

    def _calibrate_the_best(self, table: Predictions) -> None:
        """Fit a blend of the best candidate alone, to give it probabilities."""
        alone = table.take_members(np.array([table.names.index(self._pool.names[0])]))
        margins = (table.scores or {}).get("decision_function")
        position = table.names.index(alone.names[0])
        if margins is not None and margins.available[position]:
            alone = replace(alone, y_pred=margins.values[:, [position]], task="margins")
        self._calibrator = BlendPlan.of(alone).fit(alone)

    def _refit(self, cross: CrossFit, candidates: Named, classes: Array | None) -> None:
        """Fit the blend's members and the best candidate on all rows."""
        kept = np.flatnonzero(self.support_).tolist()
        rows = sorted({*kept, self.best_index_})
        fits = dict(
            zip(rows, cross.fit_all([candidates[r] for r in rows], keep_y=True))
        )
        best, self.refit_time_, _ = fits[self.best_index_]
        self._best = best.model
        self._keep_pool(Pool.of([fits[row].result for row in kept], classes))
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self._best, name):
                setattr(self, name, getattr(self._best, name))

    @cached_property
    def best_estimator_(self) -> Any:
        """The best candidate, fitted on all samples; a copy if it shares steps."""
        others = [m.model for m in self._pool.members if m.model is not self._best]
        return SharedSteps([self._best, *others]).detached(self._best)

    def _table(self, X: Any, response: str) -> Predictions:
        """The answers of the blend's members."""
        if response == "mixed":
            return table_to_blend(ask_best(self._pool, X, BEST_FIRST), "mixed")
        return all_answers(self._pool.outputs(X, None, response))

    def _answer(self, method: str, X: Any) -> Array:
        """The result of a method of the blend, or of the best candidate alone."""
        check_is_fitted(self, "blender_")
        if self.blender_ is None:
            return getattr(self._best, method)(X)
        return getattr(self.blender_, method)(self._table(X, self._response))

    @available_if(_check_refit_enabled)
    def predict(self, X: Any) -> Array:
        """Predict with the blend, or with the best candidate if there is no blend.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels or values.
        """
        return self._answer("predict", X)

    @available_if(_has_method("predict_proba", of_blend=True))
    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities with the blend, or with the best candidate.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        if hasattr(self, "_calibrator"):
            response = getattr(self._calibrator, "response", "predict")
            return self._calibrator.predict_proba(self._table(X, response))
        return self._answer("predict_proba", X)

    @available_if(_has_method("predict_proba", of_blend=True))
    def predict_log_proba(self, X: Any) -> Array:
        """Predict the logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes)
            The logarithm of `predict_proba`, in the order of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @available_if(_has_method("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Compute the blend's scores, including any shift that `predict` applies.

        Only available if the best candidate has a ``decision_function``. If there is no
        blend, the result is that of the best candidate.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The blend's log probability of each class. For two classes, the log odds of
            the second.
        """
        if getattr(self, "blender_", None) is None:
            return self._answer("decision_function", X)
        factors = getattr(self.blender_, "_multipliers", 1)
        return margins_of(self.predict_proba(X) * factors)

    @available_if(_has_method("transform"))
    def transform(self, X: Any) -> Any:
        """Call ``transform`` on the best candidate, if it has that method.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        Xt : array-like of shape (n_samples, n_features_out)
            The transformed samples.
        """
        check_is_fitted(self, "blender_")
        return self._best.transform(X)

    @available_if(_has_method("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Call ``inverse_transform`` on the best candidate, if it has that method.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_out)
            The transformed samples.

        Returns
        -------
        X_original : array-like of shape (n_samples, n_features)
            The samples in the original feature space.
        """
        check_is_fitted(self, "blender_")
        return self._best.inverse_transform(X)

    @available_if(_check_refit_enabled)
    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> float:
        """Score the search's predictions with `scoring`.

        If there are several scores, the one that the blend optimises is used.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, passed to the scorer if it accepts them.
        **params : dict
            Metadata to route to the scorer.

        Returns
        -------
        score : float
            The score. Higher is better.
        """
        check_is_fitted(self, "blender_")
        scorers = by_name(self.scorer_)
        name = self._key if self._key in scorers else next(iter(scorers))
        if get_config()["enable_metadata_routing"]:
            given = {"sample_weight": sample_weight, **params}
            params = route(self, "score", self.scorer_, given)[1][name]
        else:
            params |= self._weights_for(scorers, sample_weight)[name]
        model = (
            self._best
            if self.blender_ is None
            else Replay({}, is_regressor=not is_classifier(self), model=self)
        )
        value = apply_scorer(scorers[name], model, X, y, params)
        return value[self._key] if isinstance(value, dict) else value

    def get_metadata_routing(self) -> Any:
        """Get the metadata routing of this search.

        Returns
        -------
        routing : MetadataRouter
            Routes metadata to the estimator, the splitter and the scorers that request
            it.
        """
        return make_router(self, make_scorers(self._template(), self.scoring))

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the predictions of each candidate in the blend.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.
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
        if not self.refit:
            raise ValueError("The search kept no fitted model. Fit it with refit=True.")
        prediction = self.predict(X)
        return with_prediction(self._pool.outputs(X, y, response), prediction)

    def __sklearn_tags__(self) -> Tags:
        model = self._template()
        tags = inherit_tags(super().__sklearn_tags__(), [model])
        tags.target_tags.required = True
        if hasattr(model, "__sklearn_tags__"):
            inner = deepcopy(get_tags(model))
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags = inner.classifier_tags
            tags.regressor_tags = inner.regressor_tags
            if tags.classifier_tags is not None:
                tags.classifier_tags.multi_label = False
        return tags
