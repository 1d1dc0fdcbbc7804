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
    """Ask an ensemble's members in turn, and stop once its label is all but certain.

    A member is called only on the samples that are still open. On new samples like
    those of `fit`, the label differs from the whole ensemble's on at most `tolerance`
    of them, in expectation. With too few samples to promise that, every member is
    asked, and `fit` warns. There is no ``predict_proba``, since the promise is about
    labels; `estimator_` has it. See :doc:`/guide/early_exit`.

    Unless it is given a forest or bagging, `fit` takes at most 250 million samples
    times members times classes.

    Parameters
    ----------
    estimator : ensemble classifier
        A forest, bagging, AdaBoost, a vote, a stack, or a blend or another ensemble of
        this package, also inside a pipeline, a search or a threshold. What is wrapped
        in ``FrozenEstimator`` is not refitted. A frozen forest or bagging needs no
        particular samples; for any other frozen model, fit on samples it has not seen.
    tolerance : float, default=0.01
        The share of labels that may differ. Except for a forest or bagging, it takes
        ``1 / tolerance - 1`` samples to promise it, and several times as many for the
        full saving.
    costs : array-like of shape (n_members,), dict or "time", default=None
        What each member costs, by position or by name. "time" measures them in `fit`,
        so the order may differ between fits. By default they are equal. They do not
        change the order of members that the ensemble draws itself, such as trees.
    class_weight : {None, "balanced"}, default=None
        With "balanced" the promise is for the mean over the ensemble's labels, so that
        a rare one is not given up. Without it, no class loses over a tenth of its
        predictions. A forest or bagging keeps the promise for each
        sample, and so for each class.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the members' answers on samples they have not seen. A number
        of folds is not shuffled, and keeps any ``groups`` together, or else the copies
        of a row. It is not used for a forest, bagging or a frozen model.
    n_jobs : int, default=None
        The number of folds that are fitted at once, and of threads over which `predict`
        spreads blocks of rows.
    random_state : int, RandomState or None, default=None
        Draws the order of a forest's trees, or the folds that set the threshold. If
        given, it also seeds the members that have no seed of their own.
    memory : str, path or joblib.Memory, default=None
        A folder that keeps every fit of a member, so that none is repeated; see
        :ref:`memory`. By default that of a blend in `estimator`.

    Attributes
    ----------
    estimator_ : estimator
        The whole ensemble, fitted on all samples.
    order_ : ndarray of shape (n_members_kept,)
        The members' positions, in the order of asking. Those that a blend does not keep
        are never asked.
    member_names_ : list of str
        The names of all members.
    support_ : ndarray of shape (n_members,)
        A mask of the members that may be asked.
    costs_ : ndarray of shape (n_members,)
        Their costs. With "time" those are seconds for a sample, and 0 for a member that
        is not kept.
    classes_ : ndarray of shape (n_classes,)
        The classes.

    See Also
    --------
    EarlyExitCombiner : The same for members that you call yourself.

    Notes
    -----
    The m members of a forest or of bagging are asked in random order. After t of them,
    with summed probabilities a and b for the two leading classes, a sample stops if
    ``a - b >= z * sqrt((a + b) * (1 - t / m))``. The tests come at steps that grow by
    40%, and z is such that even a sample that would end in a tie changes its label with
    a chance of at most `tolerance`. Few samples are that close, so far fewer change.

    Other members are ordered greedily, by how well they predict the ensemble's label
    for their cost. After each, a small logistic model updates the probability of each
    label. A sample stops once that passes a threshold: the lowest at which
    ``(disagreements + 1) / (n + 1) <= tolerance`` on the n samples, with the order and
    the models cross-fitted [1]_. The members of the folds stand in for the final ones.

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
        """Fit the ensemble, and learn when its label is settled.

        Parameters
        ----------
        X : object
            Samples in any form that `estimator` takes.
        y : array-like of shape (n_samples,), default=None
            The classes. A frozen model needs none.
        sample_weight : array-like of shape (n_samples,), default=None
            They go to `estimator`, and the promise is for the weighted share.
        groups : array-like of shape (n_samples,), default=None
            The samples of a group stay in one fold and count as one towards the
            promise, which is then for new groups.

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
                "is about labels."
            )
        with prefix_errors("estimator cannot exit early"):
            refuse_before_fitting(self.estimator)

    def _read_costs(self, parts: OneByOne, X: Any) -> Array:
        """Set the names and costs of all members, and give the kept ones' positions."""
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
        """The cascade of an ensemble whose members are not exchangeable."""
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
            # The folds drew other members, so the threshold must suit the final ones
            # too.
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
        """Refuse X if something frozen shows that it was trained on it."""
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
        """The label of each sample. It does not depend on the other samples in X."""
        return self._run(X)[0]

    def members_asked(self, X: Any) -> Array:
        """How many members `predict` asks for each sample: the first of `order_`."""
        return self._run(X)[1]

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), [self.estimator])
