"""The behaviour-knowledge space: a table from members' labels to the true class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..._utils.arrays import count_votes, distinct_labels, encode, family, row_blocks
from ..._utils.cells import pack_rows
from ..._utils.fitting import all_or_nothing
from ..._utils.validation import Array, check_real
from ...members import MemberOutputs
from .._combiner import AlignedScoreMixin, TableCombiner
from .smoother import Smoother

_AUTO_SMOOTHING = 5.0


def check_bks_parameters(bks: Any, classes: Array) -> float:
    """Validate the BKS parameters, and return `smoothing` as a number."""
    check_real("threshold", bks.threshold, 0, 1)
    if bks.reject_label is not None:
        label = np.array([bks.reject_label])
        fits = label.ndim == 1 and family(label) == family(classes)
        if label.dtype.kind == "f":
            fits = fits and classes.dtype.kind == "f" and np.isfinite(label).all()
        if not fits or classes.dtype.kind == "b" or label[0] in classes.tolist():
            raise ValueError(
                "reject_label must have the same type as the classes "
                f"({classes.dtype}) and not be one of them; got {bks.reject_label!r}. "
                "Choose another label, or leave it as None and call rejected(X) to "
                "find the rejected samples."
            )
    if isinstance(bks.smoothing, str) and bks.smoothing == "auto":
        return _AUTO_SMOOTHING
    return check_real("smoothing, if not 'auto',", bks.smoothing, 0)


class BKSCombiner(AlignedScoreMixin, ClassifierMixin, TableCombiner):
    """Combine the members' predicted labels with a behaviour-knowledge space.

    A behaviour-knowledge space (BKS) [1]_ is a lookup table with a cell for each
    combination of labels that the members predict. Each cell counts the true classes of
    the samples that fell into it, and predicts the most frequent one, so it can learn
    rules that no vote can. Kim and Cho [2]_ use it to combine evolved neural networks.

    X has a column of labels for each member. Fit on predictions for samples that the
    members were not trained on; :class:`BKSClassifier` does that for you.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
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
    missing : {"raise", "skip", "wrong"}, default="raise"
        What NaN or None in X means: invalid input ("raise"), that the member was not
        asked ("skip"), or that it failed to answer ("wrong"). A masked value always
        means not asked. A missing answer casts no vote, and counts as one more label
        when the cell is looked up, as does a label that `fit` did not see. With "skip"
        or "wrong", `fit` ignores the samples whose y is missing. See :ref:`missing`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels. In a tie, the first of the tied classes is predicted.
    cells_ : ndarray of shape (n_cells, n_members)
        The members' labels in each occupied cell, masked where there was no answer.
    counts_ : sparse array of shape (n_cells, n_classes)
        The total sample weight of each class in each cell.
    smoothing_ : float
        The value of `smoothing` that is used.
    member_names_ : list of str
        The names of all members.
    n_features_in_ : int
        The number of columns of X seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of those columns. Defined only if X names its columns.

    See Also
    --------
    BKSClassifier : Fit the members and this table together.
    PanelCombiner : Combine labels with few or no true labels.
    ProbabilityBlender : Combine probabilities instead of labels.

    References
    ----------
    .. [1] Y. S. Huang and C. Y. Suen, "A method of combining multiple experts for the
       recognition of unconstrained handwritten numerals", IEEE Transactions on Pattern
       Analysis and Machine Intelligence 17, 1995.
    .. [2] Kim and Cho, "Diverse Evolutionary Neural Networks Based on Information
       Theory".

    Examples
    --------
    The true class is 1 exactly when the two members disagree, which no vote can learn:

    >>> from skdiversity import BKSCombiner
    >>> labels, xor = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10, [0, 1, 1, 0] * 10
    >>> BKSCombiner().fit(labels, xor).predict([[1, 1], [1, 0]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        threshold: float = 0.0,
        smoothing: float | str = "auto",
        reject_label: Any = None,
        missing: str = "raise",
    ) -> None:
        self.threshold = threshold
        self.smoothing = smoothing
        self.reject_label = reject_label
        self.missing = missing

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BKSCombiner":
        """Count the true classes for each combination of the members' labels.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. They act as counts, so their scale matters relative to
            `smoothing`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = self._read_labelled_rows(X, y, sample_weight)
        self.smoothing_ = check_bks_parameters(self, self.classes_)
        indices = encode(table.targets()[:, 0], self.classes_)
        weight = np.ones(len(indices)) if table.weight is None else table.weight

        labels = table.y_pred
        self._labels = distinct_labels(labels)
        are_classes = family(labels) == family(self.classes_)
        if are_classes:  # so that a class never predicted in fit can get votes
            self._labels = np.union1d(self._labels, self.classes_)
        codes = table.encode_answers(self._labels)
        self._keys, first, cell = np.unique(
            self._pack(codes), return_index=True, return_inverse=True
        )
        self._cells = codes[first]
        n_classes = len(self.classes_)
        self.counts_ = sparse.csr_array(
            (weight, (cell, indices)), (len(first), n_classes)
        )
        # The last code stands for an unknown label or a missing one.
        self._class_of = np.full(len(self._labels) + 1, n_classes)
        if are_classes:
            self._class_of[:-1] = encode(self._labels, self.classes_)
        self._smoother = None
        if self.smoothing_:
            self._smoother = Smoother(self._cells, self.counts_, self._class_of)
        return self

    @property
    def cells_(self) -> Array:
        """The members' labels in each occupied cell, masked where missing."""
        cells = self._labels.take(self._cells, mode="clip")
        gaps = self._cells == len(self._labels)
        return np.ma.array(cells, mask=gaps) if gaps.any() else cells

    def _pack(self, codes: Array) -> Array:
        """One sortable key for each row."""
        words = pack_rows(codes, len(self._labels) + 1)
        return (
            words[:, 0]
            if words.shape[1] == 1
            else words.view(f"V{words[0].nbytes}")[:, 0]
        )

    def _look_up(self, X: Any) -> Iterator[tuple[Array, Array]]:
        """Yield the probabilities and the rejection mask for each block of rows."""
        check_is_fitted(self)
        check_bks_parameters(self, self.classes_)
        table, n_classes = self._read_new(X, labels=self._labels), len(self.classes_)
        all_codes = table.encode_answers(self._labels)
        for rows in row_blocks(len(all_codes), len(table.names) + n_classes):
            codes = all_codes[rows]
            keys = self._pack(codes)
            cell = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            unseen = self._keys[cell] != keys
            counts = self.counts_[cell].toarray()
            if self._smoother is None:
                votes = count_votes(self._class_of[codes[unseen]], n_classes)
                counts[unseen] = votes + ~votes.any(axis=1, keepdims=True)
            else:
                counts[unseen] = 0
                counts += self.smoothing_ * self._smoother.predict_proba(codes)
            proba = counts / counts.sum(axis=1, keepdims=True)
            unsure = proba.max(axis=1) < self.threshold - 1e-12
            yield proba, unsure | (unseen & (self._smoother is None))

    def predict_proba(self, X: Any) -> Array:
        """Predict the smoothed class frequencies in each sample's cell.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        return np.concatenate([proba for proba, _ in self._look_up(X)])

    def rejected(self, X: Any) -> Array:
        """Find the samples that the table rejects as too uncertain.

        A sample is rejected if its most likely class has a probability below
        `threshold`, or if ``smoothing=0`` and `fit` never saw its cell. This does not
        depend on `reject_label`.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.

        Returns
        -------
        rejected : ndarray of bool of shape (n_samples,)
            True for each rejected sample.
        """
        return np.concatenate([rejected for _, rejected in self._look_up(X)])

    def predict(self, X: Any) -> Array:
        """Predict the most likely class in each sample's cell.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels, with `reject_label` for the rejected samples if
            it is set.
        """
        reject = self.reject_label is not None
        best = [
            np.where(rejected & reject, -1, proba.argmax(axis=1))
            for proba, rejected in self._look_up(X)
        ]
        answers = (
            np.append(self.classes_, self.reject_label) if reject else self.classes_
        )
        return answers[np.concatenate(best)]

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the columns of X as the predictions of an ensemble's members.

        Parameters
        ----------
        X : array-like, dataframe or dict of shape (n_samples, n_members)
            The label that each member predicted for each sample; see :ref:`tables`.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of the members' errors need them.
        response : {"predict"}, default="predict"
            Only "predict" is supported, because X holds labels.

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
        check_is_fitted(self)
        return self._columns_as_members(X, y, response, None, self._labels)
