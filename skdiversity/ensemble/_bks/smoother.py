"""The smooth combiner toward which BKS shrinks its cells."""

import numpy as np
from scipy import sparse

from ..._utils.logistic import log_softmax, minimize_lbfgs, softmax
from ..._utils.validation import Array

_RIDGE = 3.0
_MAX_CELLS = 20_000
# With more weights than this, as with hundreds of classes, only the vote is fitted.
_MAX_WEIGHTS = 1_000_000


class Smoother:
    """A logistic regression on the one-hot labels, shrunk toward a weighted vote.

    The vote has one weight for each member, so it is reliable on few samples. The full
    weights also capture which classes each member confuses.
    """

    def __init__(self, cells: Array, counts: sparse.csr_array, class_of: Array) -> None:
        """`class_of` is each label's class index, or n_classes for a non-class."""
        if len(cells) > _MAX_CELLS:
            rows = np.random.RandomState(0).choice(
                len(cells), _MAX_CELLS, replace=False
            )
            cells, counts = cells[rows], counts[rows]
        seen = counts.toarray()
        n_members, n_classes = cells.shape[1], seen.shape[1]
        self.class_of, self.n_classes = class_of, n_classes
        self.is_full = n_members * len(class_of) * n_classes <= _MAX_WEIGHTS
        n_full = self.is_full * n_members * len(class_of) * n_classes
        center = np.r_[np.ones(n_members), np.zeros(n_classes + n_full)]
        ridge = np.r_[np.full(n_members + n_classes, 0.3), np.full(n_full, _RIDGE)]
        votes, one_hot = self._features(cells)

        def objective(weights: Array) -> tuple[float, Array]:
            shift = weights - center
            log_p = log_softmax(self._scores(weights, votes, one_hot), axis=1)
            error = np.exp(log_p) * seen.sum(axis=1, keepdims=True) - seen
            parts = [votes.T @ error.ravel(), error.sum(axis=0)]
            parts += [(one_hot.T @ error).ravel()] if self.is_full else []
            loss = np.sum(ridge * shift**2) / 2 - np.sum(seen * log_p)
            return loss, np.concatenate(parts) + ridge * shift

        curvature = ridge + 0.02 * seen.sum() * (ridge < _RIDGE)
        self.weights = minimize_lbfgs(objective, center, curvature, 1e-7)

    def _features(self, cells: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
        n_cells, n_members = cells.shape
        voted = self.class_of[cells]
        row, member = np.nonzero(voted < self.n_classes)
        votes = sparse.csr_array(
            (np.ones(len(row)), (row * self.n_classes + voted[row, member], member)),
            shape=(n_cells * self.n_classes, n_members),
        )
        columns = (cells + len(self.class_of) * np.arange(n_members)).ravel()
        one_hot = sparse.csr_array(
            (np.ones(cells.size), columns, np.arange(0, cells.size + 1, n_members)),
            shape=(n_cells, n_members * len(self.class_of)),
        )
        return votes, one_hot

    def _scores(
        self, weights: Array, votes: sparse.csr_array, one_hot: sparse.csr_array
    ) -> Array:
        vote, bias, full = np.split(
            weights, np.cumsum([votes.shape[1], self.n_classes])
        )
        scores = (votes @ vote).reshape(-1, self.n_classes) + bias
        return (
            scores + one_hot @ full.reshape(-1, self.n_classes)
            if self.is_full
            else scores
        )

    def predict_proba(self, cells: Array) -> Array:
        return softmax(self._scores(self.weights, *self._features(cells)), axis=1)
