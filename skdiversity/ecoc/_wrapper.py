"""Output codes around any estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from .._fitting import (
    MAX_SEED,
    all_or_nothing,
    find_classes,
    inherit_tags,
    read_target,
    seeded,
)
from .._validation import Array, check_weights
from ..members._member import check_fittable, fit_weighted
from ._base import BaseECOC


def _output(model: Any, X: Any) -> Array:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function"):
        return expit(np.ravel(model.decision_function(X)))
    return np.clip(model.predict(X), 0, 1)


class ECOCClassifier(MetaEstimatorMixin, BaseECOC):
    """A copy of any estimator for each column of an error-correcting code.

    Parameters
    ----------
    estimator : estimator
        It gets X as given, and targets of 0 and 1. Its output is its
        ``predict_proba``, else the sigmoid of its ``decision_function``, else its
        ``predict``.
    code : str or array-like, default="auto"
        See :func:`make_code`.
    n_bits : int, default=None
        The length of the code.
    decoder : {"likelihood", "hamming", "l1", "euclidean"}, default="likelihood"
        How outputs are matched with codewords: the summed log-probabilities of the
        bits, or a distance. It can be changed after fitting.
    n_jobs : int, default=None
        The number of dichotomizers fitted at once.
    random_state : int, RandomState instance or None, default=None
        Draws a random code, and seeds each copy whose own seed is None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class of each row of the code.
    code_book_ : ndarray of shape (n_classes, n_bits)
        Of -1 and +1.
    estimators_ : list of estimators
        The fitted dichotomizers.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skdiversity import ECOCClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = ECOCClassifier(DecisionTreeClassifier(), random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.94
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        code: Any = "auto",
        n_bits: int | None = None,
        decoder: str = "likelihood",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.code = code
        self.n_bits = n_bits
        self.decoder = decoder
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "ECOCClassifier":
        """Fit a dichotomizer for each bit, passing any weights on."""
        check_fittable("estimator", self.estimator)
        if isinstance(self.estimator, FrozenEstimator):
            raise TypeError("estimator has to learn each bit, so it cannot be frozen.")
        self.classes_, indices = find_classes(read_target(X, y))
        weight = check_weights(sample_weight, len(indices))
        validate_data(self, X, y, skip_check_array=True)
        rng = check_random_state(self.random_state)
        self.code_book_ = self._make_code(len(self.classes_), rng)
        columns = (self.code_book_ > 0).T.astype(int)
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(fit_weighted)(
                seeded(clone(self.estimator), seed), X, column[indices], weight
            )
            for column, seed in zip(columns, rng.randint(MAX_SEED, size=len(columns)))
        )
        return self

    def _outputs(self, X: Any) -> Array:
        outputs = [_output(model, X) for model in self.estimators_]
        return np.column_stack(outputs).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), [self.estimator])
