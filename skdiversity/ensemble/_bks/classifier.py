"""Members and their BKS table, fitted together."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._utils.fitting import all_or_nothing, find_classes, read_target
from ..._utils.splitting import make_splits
from ..._utils.validation import Array, check_weights
from ...members import MemberOutputs, MemberTransformer
from ...members._named import NamedMembers
from ...members._out_of_fold import out_of_fold
from ...members._outputs import with_prediction
from ...members._pool import Pool, own_pool
from .combiner import BKSCombiner, check_table_parameters


class BKSClassifier(ClassifierMixin, NamedMembers):
    """Fit several classifiers, and combine them with :class:`BKSCombiner`.

    The table is filled from out-of-fold labels; the members are then fitted on all
    samples.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members, tunable as ``name__param``. Each gets X as it was given. Wrap one
        that is already fitted in ``FrozenEstimator``, and then fit on other samples.
    cv : int, splitter or iterable of splits, default=5
        The table is filled from the samples that it tests, so ``TimeSeriesSplit`` will
        do. A sample that is tested again shares its weight among its repeats. A number
        of folds is stratified, and keeps any ``groups`` together.
    threshold, smoothing, reject_label
        As in :class:`BKSCombiner`.
    n_jobs : int, default=None
        The number of fits at once.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes.
    named_estimators_ : dict
        The fitted members.
    combiner_ : BKSCombiner
        The table.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skdiversity import BKSClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = BKSClassifier([("nb", GaussianNB()), ("knn", KNeighborsClassifier())])
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        cv: Any = 5,
        threshold: float = 0.0,
        smoothing: float | str = "auto",
        reject_label: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.threshold = threshold
        self.smoothing = smoothing
        self.reject_label = reject_label
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "BKSClassifier":
        """Fit the members and the table. Both get the weights; `cv` gets the groups."""
        pairs = self._checked_pairs()
        for name, estimator in pairs:
            if is_regressor(estimator):
                raise ValueError(
                    f"Member {name!r} is a regressor; BKS needs classifiers."
                )
        y = read_target(X, y)
        self.classes_ = find_classes(y)[0]
        weight = check_weights(sample_weight, len(y))
        check_table_parameters(self, self.classes_)
        validate_data(self, X, y, skip_check_array=True)
        self._members = MemberTransformer(pairs, cv=self.cv, n_jobs=self.n_jobs)
        self._members.set_output(transform="default")
        splits = make_splits(self.cv, X, y, groups, classify=True)
        table = out_of_fold(
            pairs,
            X,
            y,
            splits,
            sample_weight=weight,
            groups=groups,
            keep_weightless=True,
            n_jobs=self.n_jobs,
            classes=self.classes_,
        ).table
        self._members.fit(X, y, groups=groups, sample_weight=weight)
        rows, labels = cast(Array, table.rows), table.y_pred
        weight = (1 if weight is None else weight[rows]) / np.bincount(rows)[rows]
        # A class that no fold tests keeps its column, by a row without weight.
        untested = np.setdiff1d(self.classes_, y[rows])
        labels = np.concatenate([labels, labels[[0] * len(untested)]])
        y = np.concatenate([y[rows], untested])
        weight = np.pad(weight, (0, len(untested)))
        self.named_estimators_ = self._members.named_estimators_
        self.combiner_ = BKSCombiner(
            threshold=self.threshold,
            smoothing=self.smoothing,
            reject_label=self.reject_label,
        ).fit(labels, y, weight)
        return self

    @property
    def _pool(self) -> Pool | None:
        return own_pool(self._members)

    def _labels(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._members.transform(X)

    def predict(self, X: Any) -> Array:
        """The most probable class, or `reject_label`."""
        labels = self._labels(X)
        return self.combiner_.predict(labels)

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the sample's cell, after smoothing."""
        labels = self._labels(X)
        return self.combiner_.predict_proba(labels)

    def rejected(self, X: Any) -> Array:
        """A mask of the samples that are rejected, with or without `reject_label`."""
        labels = self._labels(X)
        return self.combiner_.rejected(labels)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Each member's answers; see :func:`.member_outputs`."""
        check_is_fitted(self)
        outputs = self._members.member_outputs(X, y, response)
        return with_prediction(outputs, self.predict(X))
