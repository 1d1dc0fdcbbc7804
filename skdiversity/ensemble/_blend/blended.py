"""Members and their blend, fitted together."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    ClassifierMixin,
    RegressorMixin,
    clone,
    is_classifier,
    is_regressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.predictions import read_groups
from ..._losses.scorers import RESPONSES
from ..._utils.fitting import (
    MAX_SEED,
    all_or_nothing,
    find_classes,
    inherit_tags,
    read_target,
    seeded,
)
from ..._utils.splitting import take_rows
from ..._utils.validation import Array, check_choice, check_weights
from ...members._libraries.ensembles import STACKING, VOTING, named_models
from ...members._member import check_fittable
from ...members._named import NamedMembers
from ...members._outputs import MemberOutputs, check_two_members, with_prediction
from ...members._pool import Pool
from .._budget import check_budget
from .._goal import Goal
from .._panel import PanelCombiner
from .base import STRATEGIES
from .blenders import ProbabilityBlender, RegressionBlender, check_numbers
from .input import check_distinct
from .members import HeldOut, Training, of_ensemble, of_models

_Self = TypeVar("_Self", bound="_Blended")


class _Blended(NamedMembers):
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

    def _separate(self) -> list[tuple[str, Any]] | None:
        """The members, if each can be fitted without the others."""
        given = self.estimators
        if type(given) in VOTING + STACKING:
            given = given.estimators
        inner = given.estimator if isinstance(given, FrozenEstimator) else given
        if not isinstance(inner, Mapping | list | tuple):
            return None
        pairs = [(name, m) for name, m in named_models(inner) if m != "drop"]
        return pairs if inner is given else [(n, FrozenEstimator(m)) for n, m in pairs]

    def _models(self) -> list[tuple[str, Any]]:
        """The members or the one ensemble, checked and seeded."""
        if self._pairs():
            self._checked_pairs()
        pairs, classify = self._separate(), is_classifier(self)
        if pairs is None:
            pairs = [("estimators", self.estimators)]
        else:
            check_two_members(len(pairs), "estimators")
            check_distinct(
                [name for name, _ in pairs], "estimators has several members"
            )
        rng, models = check_random_state(self.random_state), []
        for name, model in pairs:
            check_fittable(repr(name), model)
            is_other = is_regressor if classify else is_classifier
            if hasattr(model, "__sklearn_tags__") and is_other(model):
                kind = "Regressor" if classify else "Classifier"
                raise ValueError(
                    f"{name!r} is a {kind.lower()}. Blend those with Blended{kind}."
                )
            if self.random_state is not None and not isinstance(model, FrozenEstimator):
                model = seeded(clone(model), rng.randint(MAX_SEED))
            models.append((name, model))
        return models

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
        models, target = self._models(), read_target(X, y)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("response", self.response, ("auto", *RESPONSES))
        if isinstance(self.cv, str):
            raise ValueError(f"cv must be a number or a splitter, got {self.cv!r}.")
        classes = find_classes(target)[0] if is_classifier(self) else None
        target = check_numbers(target) if classes is None else target
        Goal.of(self.scoring, classes, target)
        weight = check_weights(sample_weight, len(target))
        units = read_groups(groups, len(target))
        validate_data(self, X, y, skip_check_array=True)

        data = Training(X, target, weight, groups, classes, self.cv, self.n_jobs)
        if len(models) == 1:
            held_out = of_ensemble(models[0][1], self.response, data)
        else:
            names = [name for name, _ in models]
            check_budget(self.max_members, self.costs, self.budget, names)
            held_out = of_models(models, self.response, data)
        rows = held_out.rows
        if units is None and len(np.unique(rows)) < len(rows):
            units = np.arange(len(target))
        self.blender_ = self._blender(held_out).fit(
            dict(zip(held_out.names, held_out.answers.swapaxes(0, 1))),
            target[rows],
            None if weight is None else weight[rows] / weight.mean(),
            take_rows(units, rows),
        )
        self._response, self.member_names_ = held_out.response, held_out.names
        self.support_ = self.blender_.support_
        self.weights_ = getattr(self.blender_, "weights_", None)
        self._kept = held_out.keep(np.flatnonzero(self.support_))
        self._pool = self._kept if isinstance(self._kept, Pool) else None
        members = [] if self._pool is None else self._pool.members
        self.named_estimators_ = {member.name: member.model for member in members}
        if classes is not None:
            self.classes_ = held_out.classes
        return self

    def _blender(self, held_out: HeldOut) -> Any:
        names = ("scoring", "strategy", "max_members", "costs", "budget")
        shared = {name: getattr(self, name) for name in names}
        if held_out.classes is None:
            return RegressionBlender(**shared)
        if held_out.response == "predict":
            return PanelCombiner(labels=held_out.classes, **shared)
        shared |= {"labels": held_out.classes, "response": held_out.response}
        return ProbabilityBlender(**shared)

    def _table(self, X: Any) -> dict[str, Array]:
        """The answers of the members kept. The others are not asked."""
        check_is_fitted(self)
        answers = self._kept.outputs(X, None, self._response).y_pred.swapaxes(0, 1)
        table = dict(zip(self._kept.names, answers))
        if isinstance(self.blender_, PanelCombiner):
            silent = np.ma.array(answers[0], mask=True)
            return {name: table.get(name, silent) for name in self.member_names_}
        return table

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
        pairs = self._separate() or [("", self.estimators)]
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
        ``groups`` together. It is not used if everything is frozen.
    response : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
        What to blend. ``"auto"`` is probabilities if all members have them, and else
        labels, which :class:`PanelCombiner` combines.
    strategy, max_members, costs, budget
        As in :class:`ProbabilityBlender`. Members that are not kept are neither
        refitted nor called. An ensemble that makes its own members, as a forest does,
        is refitted whole.
    random_state : int, RandomState or None, default=None
        If given, seeds the members that have no seed of their own.
    n_jobs : int, default=None
        The number of fits at once.

    Attributes
    ----------
    blender_ : ProbabilityBlender or PanelCombiner
        The blend.
    weights_ : ndarray of shape (n_members,) or None
        Those of the blend; None for a blend of labels.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept.
    member_names_ : list of str
        The names of all members.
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
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.cv = cv
        self.response = response
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs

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
        ``groups`` together. It is not used if everything is frozen.
    strategy, max_members, costs, budget
        As in :class:`RegressionBlender`. Members that are not kept are neither
        refitted nor called. An ensemble that makes its own members, as a forest does,
        is refitted whole.
    random_state : int, RandomState or None, default=None
        If given, seeds the members that have no seed of their own.
    n_jobs : int, default=None
        The number of fits at once.

    Attributes
    ----------
    blender_ : RegressionBlender
        The blend.
    weights_ : ndarray of shape (n_members,)
        Those of the blend.
    support_ : ndarray of shape (n_members,)
        A mask of the members kept.
    member_names_ : list of str
        The names of all members.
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

    response = "predict"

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
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.cv = cv
        self.strategy = strategy
        self.max_members = max_members
        self.costs = costs
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs
