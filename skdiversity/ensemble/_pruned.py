"""A smaller ensemble from a larger one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._fitting import MAX_SEED, all_or_nothing, find_classes, read_target, seeded
from .._splitting import hold_out, take_rows
from .._validation import Array, check_real, check_weights
from ..members import MemberOutputs
from ..members._ensembles import named_models, pool_of, refuse_gradient_boosting
from ..members._member import Member, check_fittable, fit_member
from ..members._named import NamedMembers
from ..members._outputs import check_two_members
from ..members._pool import Pool
from ..members._read import unwrap
from ..metrics import Measure
from ._selection import check_selection, select


def _pool_inside(model: Any) -> Pool:
    model, steps = unwrap(model)
    refuse_gradient_boosting(model)
    pool = (
        model._pool if isinstance(model, PrunedEnsembleClassifier) else pool_of(model)
    )
    if pool is None or pool.combines is None:
        raise TypeError(
            "estimator must be a forest, bagging, AdaBoost, voting or a list, whose "
            f"rule also holds for fewer members; got {type(model).__name__}. For "
            "stacking or BKS, prune the list of its members."
        )
    return replace(pool, steps=steps + pool.steps)


class PrunedEnsembleClassifier(ClassifierMixin, NamedMembers):
    """Keep a few members of an ensemble, combined by its own rule.

    Only the chosen members are stored, so the model predicts faster and pickles
    smaller. Pruning pays where a pool holds near copies. In a random forest the chosen
    trees are hardly better than as many random ones, and worse than the whole.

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
        The stratified share of samples that selects. The rest trains the members.
    random_state : int, RandomState instance or None, default=None
        Draws that share, and the members' seeds that are None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes.
    selected_ : ndarray of shape (n_selected,)
        The positions of the chosen members in the whole ensemble.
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
            if not is_classifier(part):
                raise TypeError(f"{name} must be a classifier, got {part!r}.")
        return parts

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "PrunedEnsembleClassifier":
        """Fit the ensemble on some samples, and select on the others."""
        parts = self._parts()
        measure = check_selection(self, len(parts) if len(parts) > 1 else None)
        check_real("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        y = read_target(X, y)
        classes, indices = find_classes(y)
        weight = check_weights(sample_weight, len(y))
        validate_data(self, X, y, skip_check_array=True)

        rng = check_random_state(self.random_state)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        train = held = rows
        if not all(isinstance(part, FrozenEstimator) for _, part in parts):
            train, held = (
                rows[r] for r in hold_out(indices[rows], self.validation_fraction, rng)
            )
        training = take_rows(X, train), y[train], take_rows(weight, train)
        fitted = [
            fit_member(name, seeded(clone(part), rng.randint(MAX_SEED)), *training)
            for name, part in parts
        ]
        pool = self._pool_of(fitted, classes)

        data = take_rows(X, held), y[held]
        measured = None
        if measure.input == "probabilities":
            measured = pool.outputs(*data, "predict_proba")
        outputs = pool.outputs(*data, "auto")
        self.selected_ = select(self, outputs, take_rows(weight, held), measured)
        self._pool = pool.subset(self.selected_)
        self.classes_, self.combined_response_ = pool.classes, pool.combines
        self.named_estimators_ = {m.name: m.model for m in self._pool.members}
        self.estimators_ = list(self.named_estimators_.values())
        return self

    @staticmethod
    def _pool_of(fitted: list[Member], classes: Array) -> Pool:
        if len(fitted) > 1:
            return replace(Pool.of(fitted, classes), combines="predict")
        pool = _pool_inside(fitted[0].model)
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
        return self.member_outputs(X, None, "auto").combine()

    def predict_proba(self, X: Any) -> Array:
        """The members' mean probabilities, or for a vote its shares."""
        return self.member_outputs(X, None, "auto")._probabilities()
