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
    """Fit several classifiers, and combine them with a behaviour-knowledge space.

    A behaviour-knowledge space (BKS) [1]_ is a lookup table with a cell for each
    combination of labels that the members predict. Each cell counts the true classes of
    the samples that fell into it, and predicts the most frequent one. Unlike a vote, it
    can learn which member to trust when they disagree. Kim and Cho [2]_ use it to
    combine evolved neural networks.

    The table is a :class:`BKSCombiner`, filled from out-of-fold predictions. The
    members are then refitted on all samples.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
    estimators : list of (str, estimator) tuples
        The classifiers to combine. Their parameters can be set as ``name__param``, and
        each gets X unchanged. To use a model that is already fitted, wrap it in
        ``FrozenEstimator``, and call `fit` on samples that it has not seen.
    cv : int, cross-validation generator or iterable, default=5
        The splits for the out-of-fold predictions. An int is the number of stratified
        folds, which keep any ``groups`` together, or else duplicate rows. The table is
        filled from the test samples only, so ``TimeSeriesSplit`` works. A sample that
        is tested several times has its weight divided among them.
    threshold : float, default=0.0
        A sample is rejected if the probability of its most likely class is below this
        value.
    smoothing : float or "auto", default="auto"
        How strongly each cell's class counts are shrunk toward a logistic regression on
        the members' labels, as a number of pseudo-samples. That regression alone
        predicts for cells that `fit` never saw. "auto" is 5. With 0 this is the
        published rule, which overfits small data: a sample in an unseen cell is
        rejected, and its probabilities are the shares of the members' votes.
    reject_label : int, float or str, default=None
        The label that `predict` returns for a rejected sample. It must have the same
        type as the classes, and not be one of them. If None, `predict` returns the most
        likely class even for rejected samples.
    n_jobs : int, default=None
        The number of fits to run in parallel. None means 1, and -1 means all
        processors.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    named_estimators_ : dict of str to estimator
        The members by name, fitted on all samples.
    member_names_ : list of str
        The names of all members.
    combiner_ : BKSCombiner
        The fitted lookup table.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    BKSCombiner : The same table, for labels that you already have.
    BlendedClassifier : Combine classifiers by blending their probabilities.
    SpeciatedEnsembleClassifier : Evolve neural networks, and combine them with BKS.

    References
    ----------
    .. [1] Y. S. Huang and C. Y. Suen, "A method of combining multiple experts for the
       recognition of unconstrained handwritten numerals", IEEE Transactions on Pattern
       Analysis and Machine Intelligence 17, 1995.
    .. [2] Kim and Cho, "Diverse Evolutionary Neural Networks Based on Information
       Theory".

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
        """Fill the table from out-of-fold predictions, and fit the members.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the members and the table.
        groups : array-like of shape (n_samples,), default=None
            Group labels, passed to `cv`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        pairs = self._checked_pairs()
        for name, estimator in pairs:
            if is_regressor(estimator):
                raise ValueError(
                    f"Member {name!r} is a regressor, but BKS needs classifiers. "
                    "Remove it from estimators."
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
        # Add a row of weight 0 for each class that no fold tests, so that the combiner
        # still has a column for it.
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
        """Predict the most likely class in each sample's cell.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels, with `reject_label` for the rejected samples if
            it is set.
        """
        labels = self._labels(X)
        return self.combiner_.predict(labels)

    def predict_proba(self, X: Any) -> Array:
        """Predict the smoothed class frequencies in each sample's cell.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        labels = self._labels(X)
        return self.combiner_.predict_proba(labels)

    def rejected(self, X: Any) -> Array:
        """Find the samples that the table rejects as too uncertain.

        A sample is rejected if its most likely class has a probability below
        `threshold`, or if ``smoothing=0`` and `fit` never saw its cell. This does not
        depend on `reject_label`.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The input samples, in any form that the members accept.

        Returns
        -------
        rejected : ndarray of bool of shape (n_samples,)
            True for each rejected sample.
        """
        labels = self._labels(X)
        return self.combiner_.rejected(labels)

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the predictions of each member.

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
        outputs = self._pool.outputs(X, y, response)
        return with_prediction(outputs, self.predict(X))
