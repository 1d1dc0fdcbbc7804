"""An ensemble that asks only as many members as each sample needs."""

from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import Tags, check_random_state, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.samples import Samples
from ..._losses.estimate import Units
from ..._utils.arrays import encode, encode_by_appearance, n_rows
from ..._utils.fitting import (
    all_or_nothing,
    find_classes,
    inherit_tags,
)
from ..._utils.persistence import Versioned
from ..._utils.splitting import is_number_of_folds, take_rows, tested_rows
from ..._utils.validation import Array, check_choice, prefix_errors
from ...members._cross_fit import CrossFit
from ...members._fit_cache import FitsMembers
from ...members._libraries.quirks import classifies
from ...members._libraries.training_samples import was_trained_on
from ...members._libraries.wrappers import look_inside, transform
from ...members._member import check_fittable
from ...members._one_by_one import OneByOne, refuse_before_fitting
from .asking import CascadeRunner, VoteRunner
from .calibration import Calibration, some_rows, time_members
from .cascade import Cascade, check_guarantee, fit_cascade, read_costs
from .risk import has_enough_samples
from .sequential import plan_vote
from .support import check_size

#: A thread is not worth starting for fewer rows.
_MIN_ROWS_PER_JOB = 1000


class EarlyExitClassifier(
    ClassifierMixin, FitsMembers, MetaEstimatorMixin, Versioned, BaseEstimator
):
    """Speed up an ensemble by calling only as many members as each sample needs.

    On most samples, a few members already show what the whole ensemble would predict.
    This classifier calls the members in turn, each only on the samples that are still
    undecided, and stops once the ensemble's label is almost certain.

    It guarantees that, on new samples like those passed to `fit`, the expected fraction
    of labels that differ from the whole ensemble's is at most `tolerance`. If there are
    too few samples to guarantee that, `fit` warns and every member is called. The
    guarantee is about labels, so there is no ``predict_proba``; use that of
    `estimator_`.

    Read more in the :doc:`User Guide </guide/early_exit>`.

    Parameters
    ----------
    estimator : ensemble classifier
        A forest, a bagging, AdaBoost, voting or stacking classifier, or a blend or
        another ensemble of this package. It may be inside a pipeline, a search or a
        threshold classifier. A model wrapped in ``FrozenEstimator`` is not refitted.
        For a frozen forest or bagging classifier, any samples can be passed to `fit`;
        for any other frozen model, pass samples that it has not seen.
    tolerance : float, default=0.01
        The fraction of labels that may differ from the whole ensemble's. Except for
        forests and bagging, the guarantee needs at least ``1 / tolerance - 1`` samples,
        and the full speed-up needs several times as many.
    costs : array-like of shape (n_members,), dict or "time", default=None
        The cost of calling each member, by position or by name. "time" measures the
        costs during `fit`, so the order may differ between fits. If None, all costs are
        equal. Costs do not change the order of members that the ensemble creates
        itself, such as trees.
    class_weight : {None, "balanced"}, default=None
        With "balanced", `tolerance` applies to the mean over the classes that the
        ensemble predicts, which protects rare classes. With None, it applies to all
        samples together, and no class loses more than a tenth of its predictions. For
        forests and bagging, the guarantee holds for each sample, and so for each class.
    cv : int, cross-validation generator or iterable, default=5
        The splits that give the members' predictions on samples they have not seen. An
        int is the number of folds, which are not shuffled and keep any ``groups``
        together, or else duplicate rows. Ignored for forests, bagging and frozen
        models.
    n_jobs : int, default=None
        The number of folds to fit in parallel, and of threads that `predict` uses for
        blocks of rows. None means 1, and -1 means all processors.
    random_state : int, RandomState instance or None, default=None
        Controls the order of a forest's trees, or the folds that set the stopping
        threshold. If not None, it also seeds each member whose own ``random_state`` is
        None.
    memory : str, path or joblib.Memory, default=None
        A directory in which to cache every fit of a member, so that no fit is repeated;
        see :ref:`memory`. If None and `estimator` is a blend, its ``memory`` is used.

    Attributes
    ----------
    estimator_ : estimator
        The whole ensemble, fitted on all samples.
    order_ : ndarray of shape (n_members_kept,)
        The indices of the members, in the order in which they are called. Members that
        a blend does not keep are never called.
    member_names_ : list of str
        The names of all members.
    support_ : ndarray of bool of shape (n_members,)
        A mask of the members that may be called.
    costs_ : ndarray of shape (n_members,)
        The cost of each member. With ``costs="time"``, these are seconds per sample,
        and 0 for a member that is not kept. The members of a forest or of bagging are
        not timed, and each costs 1.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    EarlyExitCombiner : Early exit for members that you call yourself.
    PrunedEnsembleClassifier : Drop members for good, to get a smaller model.

    Notes
    -----
    The m members of a forest or of bagging are called in random order. After t of them,
    with summed probabilities a and b for the two leading classes, a sample stops if
    ``a - b >= z * sqrt((a + b) * (1 - t / m))``. This is tested at values of t that
    grow by 40%. z is chosen so that even a sample that would end in a tie changes its
    label with a probability of at most `tolerance`. Few samples are that close, so far
    fewer labels change.

    The members of other ensembles are ordered greedily, by how well they predict the
    ensemble's label for their cost. After each member, a small logistic model updates
    the probability of each label, and a sample stops once that passes a threshold. The
    threshold is set by conformal risk control [1]_: it is the lowest at which
    ``(disagreements + 1) / (n + 1) <= tolerance`` on the n samples, with the order and
    the models cross-fitted. The members fitted on the folds stand in for the final
    ones. For these ensembles, the number of samples times members times classes in
    `fit` is limited to 250 million.

    References
    ----------
    .. [1] A. N. Angelopoulos, S. Bates, A. Fisch, L. Lei and T. Schuster, "Conformal
       risk control", ICLR 2024.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import EarlyExitClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = EarlyExitClassifier(RandomForestClassifier(200), random_state=0)
    >>> model = model.fit(X[::2], y[::2])
    >>> bool(model.members_asked(X[1::2]).mean() < 25)
    True
    >>> model.score(X[1::2], model.estimator_.predict(X[1::2]))
    1.0
    """

    def __init__(
        self,
        estimator: Any,
        *,
        tolerance: float = 0.01,
        costs: Any = None,
        class_weight: str | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
        memory: Any = None,
    ) -> None:
        self.estimator = estimator
        self.tolerance = tolerance
        self.costs = costs
        self.class_weight = class_weight
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.memory = memory

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "EarlyExitClassifier":
        """Fit the ensemble, and learn when a sample can stop early.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.
        y : array-like of shape (n_samples,), default=None
            The true class labels. Not needed if `estimator` is frozen.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, passed to `estimator`. `tolerance` then applies to the
            weighted fraction of labels.
        groups : array-like of shape (n_samples,), default=None
            Group labels. The samples of a group stay in one fold and count as one
            sample for the guarantee, which then holds for new groups.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_parameters()
        rng = check_random_state(self.random_state)
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        # A frozen model needs no y, and zeros stand in for it.
        target = np.zeros(n_rows(X)) if is_frozen and y is None else y
        samples = Samples.read(indexable(X)[0], target, sample_weight, groups)
        if is_number_of_folds(self.cv):
            samples = samples.with_copies()
        samples = replace(
            samples, is_in_time_order=isinstance(self.cv, TimeSeriesSplit)
        )
        memory = self.memory
        if memory is None and isinstance(self.estimator, FitsMembers):
            memory = self.estimator.memory
        cross = CrossFit.of(samples, self.random_state, memory, n_jobs=self.n_jobs)
        if is_frozen:
            check_is_fitted(self.estimator.estimator)
        else:
            find_classes(samples.y)
            validate_data(self, X, y, skip_check_array=True)
        model = cross.fit_whole(self.estimator)
        with prefix_errors("estimator cannot exit early"):
            parts = OneByOne.of(model)
        for name in ("n_features_in_", "feature_names_in_") if is_frozen else ():
            self.__dict__.pop(name, None)
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        self.estimator_, self.classes_ = model, np.asarray(model.classes_)

        X, size = samples.X, len(parts.pool.members)
        if parts.is_plain_vote:
            kept = self._read_costs(parts, None)
            vote = plan_vote(size, float(self.tolerance))
            self._runner: VoteRunner | CascadeRunner = VoteRunner(
                parts, self.classes_, rng.permutation(size), vote
            )
        else:
            parts, labels = parts.traced(some_rows(X)), self.classes_
            if (reject := getattr(parts.ensemble, "reject_label", None)) is not None:
                labels = np.append(labels, reject)
            kept = self._read_costs(parts, X)
            calibration = Calibration(model, self.estimator, parts, labels)
            self._refuse_training_samples(parts, X, None if y is None else samples.y)
            cascade = self._calibrate(calibration, cross, self.costs_[kept], rng)
            self._runner = CascadeRunner(parts, labels, cascade)
        self.order_ = kept[self._runner.order]
        self.support_ = np.isin(np.arange(len(self.member_names_)), kept)
        return self

    def _check_parameters(self) -> None:
        check_guarantee(self.tolerance, self.class_weight)
        if isinstance(self.costs, str):
            check_choice("costs, if not numbers,", self.costs, ["time"])
        check_fittable("estimator", self.estimator)
        if not classifies(self.estimator):
            raise TypeError(
                f"estimator must be a classifier, got {self.estimator!r}. Early exit "
                "stops once a class label is certain, so it does not support "
                "regression."
            )
        with prefix_errors("estimator cannot exit early"):
            refuse_before_fitting(self.estimator)

    def _read_costs(self, parts: OneByOne, X: Any) -> Array:
        """Set `member_names_` and `costs_`; return the indices of the members kept."""
        names = list(getattr(parts.ensemble, "member_names_", ()))
        if not set(parts.pool.names) <= set(names):
            names = parts.pool.names
        position = {name: i for i, name in enumerate(names)}
        kept = np.array([position[name] for name in parts.pool.names])
        self.member_names_ = names
        if not isinstance(self.costs, str):
            self.costs_ = read_costs(self.costs, names)
        elif X is None:
            self.costs_ = np.ones(len(names))
        else:
            self.costs_ = np.zeros(len(names))
            self.costs_[kept] = time_members(parts, X)
        return kept

    def _calibrate(
        self,
        calibration: Calibration,
        cross: CrossFit,
        costs: Array,
        rng: np.random.RandomState,
    ) -> Cascade:
        """Fit the cascade for an ensemble whose members are not exchangeable."""
        parts, labels, columns = (
            calibration.parts,
            calibration.labels,
            calibration.columns,
        )
        X, weight = cross.samples.X, cross.samples.weight
        unit, final = cross.samples.units, None
        ask_all, rows = Cascade(np.arange(len(costs))), np.arange(n_rows(X))
        units = Units.of(len(rows), weight, unit)
        if len(costs) < 2 or not has_enough_samples(units, self.tolerance):
            return ask_all
        if look_inside(self.estimator_).is_frozen:
            check_size(len(rows), len(columns), len(labels))
            support, predicted = calibration.read(X)
        else:
            cross = cross.split(self.cv, classify=True)
            rows = tested_rows(cross.splits)
            check_size(len(rows), len(columns), len(labels))
            support, predicted = calibration.out_of_fold(cross)
        if weight is not None and not (counts := weight[rows] > 0).all():
            support, predicted, rows = (
                support[..., counts],
                predicted[counts],
                rows[counts],
            )
        if not (parts.has_named_members or look_inside(self.estimator_).is_frozen):
            # The folds created different members, so check the threshold on the final
            # ones too.
            own_support, own_labels = calibration.read(take_rows(X, rows))
            final = own_support, encode(own_labels, labels).astype(np.intp)
        if unit is not None or len(np.unique(rows)) < len(rows):
            # The repeats of a row are one unit.
            unit = encode_by_appearance(rows if unit is None else unit[rows])
        cascade = fit_cascade(
            support,
            encode(predicted, labels).astype(np.intp),
            Units.of(len(rows), take_rows(weight, rows), unit),
            np.array([costs[members].sum() for members in columns]),
            classes=labels,
            expected=np.arange(len(self.classes_)),
            tolerance=self.tolerance,
            class_weight=self.class_weight,
            rng=rng,
            keeps_order=not parts.has_named_members,
            final_table=final,
        )
        return cascade.of_members(columns)

    def _refuse_training_samples(
        self, parts: OneByOne, X: Any, y: Array | None
    ) -> None:
        """Raise an error if a frozen model is known to have been trained on X."""
        if look_inside(self.estimator_).is_frozen:
            has_seen = was_trained_on(self.estimator_, X, y)
        else:
            frozen = parts.frozen_members(self.estimator_)
            pool = parts.pool.subset(frozen)
            each = pool.each(transform(parts.steps, X)) if frozen else ()
            has_seen = any(was_trained_on(m.model, seen, None) for m, seen in each)
        if has_seen:
            raise ValueError(
                "A frozen model in estimator was trained on these samples, where "
                "members agree more than on new ones. Fit on other samples, which "
                "need no labels, or pass it unfrozen, with cv=5."
            )

    def _run(self, X: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        (X,) = indexable(X)
        size, n_jobs = n_rows(X), effective_n_jobs(self.n_jobs)
        n_jobs = max(1, min(n_jobs, size // _MIN_ROWS_PER_JOB))
        n_blocks = n_jobs * -(-size // (n_jobs * self._runner.block_size))
        if n_blocks <= 1:
            return self._runner.run(X)
        blocks = (take_rows(X, r) for r in np.array_split(np.arange(size), n_blocks))
        results = Parallel(n_jobs=n_jobs, prefer="threads")(
            delayed(self._runner.run)(block) for block in blocks
        )
        labels, asked = zip(*results)
        return np.concatenate(labels), np.concatenate(asked)

    def predict(self, X: Any) -> Array:
        """Predict a class for each sample, calling only the members that it needs.

        A sample's label does not depend on the other samples in X.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        return self._run(X)[0]

    def members_asked(self, X: Any) -> Array:
        """Count the members that `predict` calls for each sample.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that `estimator` accepts.

        Returns
        -------
        n_asked : ndarray of int of shape (n_samples,)
            The number of members called. Sample i uses ``order_[:n_asked[i]]``.
        """
        return self._run(X)[1]

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), [self.estimator])
