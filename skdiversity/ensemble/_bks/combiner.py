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
    """Check the threshold and the reject label, and return the smoothing."""
    check_real("threshold", bks.threshold, 0, 1)
    if bks.reject_label is not None:
        label = np.array([bks.reject_label])
        fits = label.ndim == 1 and family(label) == family(classes)
        if label.dtype.kind == "f":
            fits = fits and classes.dtype.kind == "f" and np.isfinite(label).all()
        if not fits or classes.dtype.kind == "b" or label[0] in classes.tolist():
            raise ValueError(
                f"reject_label must have the classes' type ({classes.dtype}) and not "
                f"be one of them; got {bks.reject_label!r}. Without it, rejected(X) "
                "tells the rejections."
            )
    if isinstance(bks.smoothing, str) and bks.smoothing == "auto":
        return _AUTO_SMOOTHING
    return check_real("smoothing, if not 'auto',", bks.smoothing, 0)


class BKSCombiner(AlignedScoreMixin, ClassifierMixin, TableCombiner):
    """Combine members' labels by what the true class was when they last said the same.

    The table has a cell for each combination of labels that was seen, so it can learn
    rules that no vote can. Fill it from samples that the members were not trained on;
    :class:`BKSClassifier` does that for you.

    Parameters
    ----------
    threshold : float, default=0.0
        A sample is rejected where its best class has less than this probability.
    smoothing : float or "auto", default="auto"
        A cell's counts are shrunk toward a logistic regression on the labels, which
        is worth this many samples and answers alone for unseen cells. "auto" is 5.
        With 0 it is the published rule: an unseen cell is rejected, and its
        probabilities are the shares of the vote.
    reject_label : label, default=None
        What `predict` says for a rejected sample. It has the classes' type, and is
        not one of them. By default the best class is predicted all the same.
    missing : {"raise", "skip", "wrong"}, default="raise"
        What NaN or None in X means: a mistake, that the member was not asked, or that
        it failed to answer. A mask always means not asked. No answer casts no vote,
        and is one more label in the cells, as is a label that `fit` did not see. Unless
        "raise", `fit` leaves out the samples whose `y` is missing.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        In a tie the first one wins.
    cells_ : ndarray of shape (n_cells, n_members)
        The labels of each occupied cell, masked where there was no answer.
    counts_ : sparse array of shape (n_cells, n_classes)
        The weight of each class in each cell.
    smoothing_ : float
        The smoothing in use.

    Examples
    --------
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
        """Count the classes `y` in the cells of the labels X. A weight is a count."""
        table = self._read_labelled_rows(X, y, sample_weight)
        self.smoothing_ = check_bks_parameters(self, self.classes_)
        indices = encode(table.targets()[:, 0], self.classes_)
        weight = np.ones(len(indices)) if table.weight is None else table.weight

        labels = table.y_pred
        self._labels = distinct_labels(labels)
        are_classes = family(labels) == family(self.classes_)
        if are_classes:  # a class that no member has said yet can still get votes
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
        # The last code stands for any other label, and for none.
        self._class_of = np.full(len(self._labels) + 1, n_classes)
        if are_classes:
            self._class_of[:-1] = encode(self._labels, self.classes_)
        self._smoother = None
        if self.smoothing_:
            self._smoother = Smoother(self._cells, self.counts_, self._class_of)
        return self

    @property
    def cells_(self) -> Array:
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
        """The probabilities and the rejections, block by block."""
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
        """Each class's share of the sample's cell, after smoothing."""
        return np.concatenate([proba for proba, _ in self._look_up(X)])

    def rejected(self, X: Any) -> Array:
        """A mask of the samples that are rejected, with or without `reject_label`."""
        return np.concatenate([rejected for _, rejected in self._look_up(X)])

    def predict(self, X: Any) -> Array:
        """The most probable class, or `reject_label`."""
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
        """The columns of X as members; see :func:`.member_outputs`."""
        check_is_fitted(self)
        return self._columns_as_members(X, y, response, None, self._labels)
