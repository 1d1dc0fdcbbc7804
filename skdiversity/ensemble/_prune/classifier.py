"""A smaller ensemble from a larger one."""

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
    """Cuts a kernel against all samples of fit to those that trained the members."""
    step = ColumnTransformer([("train", "passthrough", train)], sparse_threshold=1)
    return step.set_output(transform="default").fit(take_rows(kernel, train[:1]))


class PrunedEnsembleClassifier(ClassifierMixin, NamedMembers):
    """Keep a few members of an ensemble, combined by its own rule.

    Only the chosen members are stored, so the model predicts faster and, unless
    `estimator` is frozen, pickles smaller. Pruning pays where a pool holds near copies.
    In a random forest the chosen trees are hardly better than as many random ones, and
    worse than the whole. If you are after speed and not size, use
    :class:`EarlyExitClassifier`: it keeps every member, asks only as many as each
    sample needs, and so nearly always gives the whole ensemble's label.

    Parameters
    ----------
    estimator : ensemble classifier, or list of (str, estimator)
        A forest, bagging, AdaBoost or voting classifier, also inside a pipeline or a
        search. A list is combined by a plurality vote. What is wrapped in
        ``FrozenEstimator`` is not refitted: fit on samples that it has not seen, all
        of which then serve the selection.
    n_members, measure, strategy
        As in :class:`DiversitySelector`. Measures on probabilities work too.
    validation_fraction : float, default=0.25
        The stratified share of samples, or of groups, that selects. The rest trains the
        members.
    random_state : int, RandomState instance or None, default=None
        Draws that share, and the members' seeds that are None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes.
    selected_ : ndarray of shape (n_selected,)
        The positions of the chosen members in the whole ensemble.
    member_names_, support_ : list of str, and ndarray of shape (n_members,)
        The names of all its members, and a mask of the chosen ones.
    named_estimators_ : dict
        The chosen members by name. ``estimators_`` lists them.
    combined_response_ : str
        "predict" for a vote, "predict_proba" for a mean of probabilities.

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
        """What has to be fitted: the one ensemble, or each item of the list."""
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
        """Fit the ensemble on some samples, and select on the others.

        Each of the `groups`, or else the copies of a row, stay on one side.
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
        """The members kept, as a list."""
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
        """The chosen members' answers; see :func:`.member_outputs`."""
        check_is_fitted(self)
        return self._pool.outputs(X, y, response)

    def predict(self, X: Any) -> Array:
        """The class that the chosen members give by the original rule."""
        check_is_fitted(self)
        return self._pool.predict(X)

    def predict_proba(self, X: Any) -> Array:
        """The members' mean probabilities, or for a vote its shares."""
        check_is_fitted(self)
        return self._pool.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags, estimator = super().__sklearn_tags__(), self.estimator
        parts = (
            list(estimator.values()) if isinstance(estimator, Mapping) else estimator
        )
        tags.input_tags.pairwise = takes_kernel(parts)
        return tags
