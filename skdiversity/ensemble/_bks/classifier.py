"""Members and their BKS table, fitted together."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._data.samples import Samples
from ..._utils.fitting import all_or_nothing, find_classes
from ..._utils.validation import Array
from ...members import MemberOutputs
from ...members._cross_fit import CrossFit
from ...members._named_estimators import NamedMembers
from ...members._outputs import with_prediction
from .combiner import BKSCombiner, check_bks_parameters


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
    member_names_ : list of str
        Their names.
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
        samples = Samples.read(X, y, sample_weight, groups)
        y, weight = samples.y, samples.weight
        self.classes_ = find_classes(y)[0]
        check_bks_parameters(self, self.classes_)
        validate_data(self, X, y, skip_check_array=True)
        cross = CrossFit(samples, n_jobs=self.n_jobs).split(self.cv, classify=True)
        table = cross.outputs(pairs, all_rows=True, classes=self.classes_).table
        self._keep_pool(cross.pool(pairs, self.classes_))
        rows, labels = cast(Array, table.rows), table.y_pred
        weight = (1 if weight is None else weight[rows]) / np.bincount(rows)[rows]
        # A class that no fold tests keeps its column, by a row without weight.
        untested = np.setdiff1d(self.classes_, y[rows])
        labels = np.concatenate([labels, labels[[0] * len(untested)]])
        y = np.concatenate([y[rows], untested])
        weight = np.pad(weight, (0, len(untested)))
        self.member_names_ = self._pool.names
        self.combiner_ = BKSCombiner(
            threshold=self.threshold,
            smoothing=self.smoothing,
            reject_label=self.reject_label,
        ).fit(labels, y, weight)
        return self

    def _labels(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._pool.outputs(X, None, "predict").y_pred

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
        outputs = self._pool.outputs(X, y, response)
        return with_prediction(outputs, self.predict(X))
