"""Prune an ensemble of classifiers to a few of its members."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.predictions import Predictions
from ..._data.samples import Samples
from ..._utils.fitting import (
    MAX_SEED,
    all_or_nothing,
    clone_model,
    find_classes,
    seeded,
)
from ..._utils.splitting import hold_out, take_rows, take_samples, takes_kernel
from ..._utils.validation import Array, check_real
from ...members import MemberOutputs
from ...members._cross_fit import CrossFit
from ...members._discovery import prunable_pool
from ...members._libraries.ensembles import named_models
from ...members._libraries.quirks import classifies
from ...members._member import Member, check_fittable
from ...members._named_estimators import NamedMembers
from ...members._outputs import check_two_members
from ...members._pool import Pool
from ...metrics import Measure
from .strategies import check_selection, select


def _keep_columns(kernel: Any, train: Array) -> ColumnTransformer:
    """A step that keeps the columns of a precomputed kernel for the `train` rows."""
    step = ColumnTransformer([("train", "passthrough", train)], sparse_threshold=1)
    return step.set_output(transform="default").fit(take_rows(kernel, train[:1]))


class PrunedEnsembleClassifier(ClassifierMixin, NamedMembers):
    """Prune an ensemble to a few accurate members that fail on different samples.

    The ensemble is fitted on part of the data, and its members are selected on the
    rest. They are then combined by the ensemble's own rule. Only the selected members
    are stored, so the model predicts faster and, unless `estimator` is frozen, has a
    smaller pickle.

    Pruning helps most when some members are near copies of each other. In a random
    forest, the selected trees are hardly better than as many random ones, and worse
    than the whole forest. If you need speed rather than a small model, use
    :class:`EarlyExitClassifier`: it keeps every member, calls only as many as each
    sample needs, and nearly always gives the whole ensemble's label.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
    estimator : ensemble classifier, or list of (str, estimator) tuples
        A forest, bagging, AdaBoost or voting classifier, which may be inside a pipeline
        or a search. A list of classifiers is combined by a plurality vote. A model
        wrapped in ``FrozenEstimator`` is not refitted, so call `fit` on samples that it
        has not seen. If everything is frozen, all samples are used for the selection.
    n_members : int, "auto" or "all", default="auto"
        The number of members to keep. "auto" chooses the number, from 3 to 100, with
        the lowest error of the combined prediction. "all" keeps every member.
    measure : str or Measure, default="I_E"
        The pairwise diversity measure that gives the distance between two members; see
        :func:`.list_measures`. Measures on probabilities are supported. The default is
        the mutual information between the members' errors.
    strategy : {"greedy", "reduced_error", "cluster"}, default="greedy"
        How the members are selected.

        - "greedy" starts from the most accurate member, and repeatedly adds the one
          with the best balance of accuracy and distance to the nearest selected member.
          Accuracy counts for more when the differences in it exceed the sampling noise.
        - "reduced_error" repeatedly adds the member that lowers the ensemble's error
          most [1]_.
        - "cluster" groups the members by single linkage, and keeps the most accurate
          member of each cluster.

        An exact copy of a selected member is taken only when nothing else is left.
    validation_fraction : float, default=0.25
        The fraction of the samples, or of the groups, to hold out for the selection.
        The split is stratified, and the members are trained on the rest.
    random_state : int, RandomState instance or None, default=None
        Controls the validation split, and seeds each member whose own ``random_state``
        is None. Pass an int for reproducible results.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    selected_ : ndarray of shape (n_selected,)
        The indices of the selected members in the whole ensemble.
    member_names_ : list of str
        The names of all members of the whole ensemble.
    support_ : ndarray of bool of shape (n_total_members,)
        A mask of the selected members.
    estimators_ : list of estimators
        The selected members.
    named_estimators_ : dict of str to estimator
        The selected members by name.
    combined_response_ : str
        What is combined: "predict" for a vote, "predict_proba" for a mean of
        probabilities.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    DiversitySelector : The same selection, on a table of predicted labels.
    EarlyExitClassifier : Predict faster without dropping any member.
    BlendedClassifier : Select members and also learn their weights.

    References
    ----------
    .. [1] D. D. Margineantu and T. G. Dietterich, "Pruning adaptive boosting", ICML
       1997.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skdiversity import PrunedEnsembleClassifier
    >>> model = PrunedEnsembleClassifier(RandomForestClassifier(40), n_members=10)
    >>> len(model.fit(*load_digits(return_X_y=True)).estimators_)
    10
    """

    _members_parameter = "estimator"

    def __init__(
        self,
        estimator: Any,
        *,
        n_members: int | str = "auto",
        measure: str | Measure = "I_E",
        strategy: str = "greedy",
        validation_fraction: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_members = n_members
        self.measure = measure
        self.strategy = strategy
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def _parts(self) -> list[tuple[str, Any]]:
        """The named models to fit: the one ensemble, or each item of the list."""
        if self._pairs():
            parts = self._checked_pairs()
        elif isinstance(self.estimator, Mapping | list | tuple):
            parts = named_models(self.estimator)
            check_two_members(len(parts), "estimator")
        else:
            parts = [("estimator", self.estimator)]
        for name, part in parts:
            check_fittable(name, part)
            if not classifies(part):
                raise TypeError(f"{name} must be a classifier, got {part!r}.")
        return parts

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "PrunedEnsembleClassifier":
        """Fit the ensemble on part of the samples, and select members on the rest.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the members and the selection.
        groups : array-like of shape (n_samples,), default=None
            Group labels. Each group stays on one side of the validation split. If None,
            duplicate rows are kept together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        parts = self._parts()
        measure = check_selection(self, len(parts) if len(parts) > 1 else None)
        check_real("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        samples = Samples.read(X, y, sample_weight, groups).with_copies()
        y, weight, units = samples.y, samples.weight, samples.units
        classes, indices = find_classes(y)
        validate_data(self, X, y, skip_check_array=True)

        rng = check_random_state(self.random_state)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        train = held = rows
        if not all(isinstance(part, FrozenEstimator) for _, part in parts):
            fraction, units = self.validation_fraction, take_rows(units, rows)
            sides = hold_out(indices[rows], fraction, rng, units)
            train, held = (rows[side] for side in sides)
        seeded_parts = [
            (name, seeded(clone_model(repr(name), part), rng.randint(MAX_SEED)))
            for name, part in parts
        ]
        fits = CrossFit(samples.take(train, parts)).fit_all(seeded_parts)
        fitted = [fit.result for fit in fits]
        pool = self._pool_of(fitted, classes)

        def table(response: str) -> Predictions:
            outputs = pool.outputs(
                take_samples(parts, X, held, train), y[held], response
            )
            return outputs.table.weighted(take_rows(weight, held))

        measured = table("predict_proba") if measure.input == "probabilities" else None
        self.selected_ = select(self, table("auto"), pool.weights, measured)
        if takes_kernel(parts):
            pool = replace(pool, steps=[_keep_columns(X, train), *pool.steps])
        self._keep_pool(pool.subset(self.selected_))
        self.member_names_ = pool.names
        self.support_ = np.isin(np.arange(len(pool.names)), self.selected_)
        self.classes_, self.combined_response_ = pool.classes, pool.combines
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The selected members, as a list."""
        return list(self.named_estimators_.values())

    @staticmethod
    def _pool_of(fitted: list[Member], classes: Array) -> Pool:
        if len(fitted) > 1:
            return replace(Pool.of(fitted, classes), combines="predict")
        pool = prunable_pool(fitted[0].model)
        check_two_members(len(pool.members), "estimator")
        return pool if fitted[0].labels is None else pool.relabelled(fitted[0].labels)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the predictions of each selected member.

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
        check_is_fitted(self)
        return self._pool.outputs(X, y, response)

    def predict(self, X: Any) -> Array:
        """Predict classes by applying the ensemble's rule to the selected members.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        check_is_fitted(self)
        return self._pool.predict(X)

    def predict_proba(self, X: Any) -> Array:
        """Predict the selected members' mean probabilities, or their vote shares.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        check_is_fitted(self)
        return self._pool.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags, estimator = super().__sklearn_tags__(), self.estimator
        parts = (
            list(estimator.values()) if isinstance(estimator, Mapping) else estimator
        )
        tags.input_tags.pairwise = takes_kernel(parts)
        return tags
