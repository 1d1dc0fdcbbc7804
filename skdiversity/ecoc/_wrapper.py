"""Output codes around any estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from .._data.samples import Samples
from .._data.truth import read_groups
from .._utils.fitting import (
    MAX_SEED,
    all_or_nothing,
    find_classes,
    inherit_tags,
    read_target,
    seeded,
)
from .._utils.validation import Array, check_weights
from ..members._libraries.many_outputs import on_predicted_side
from ..members._member import check_fittable
from ._base import BaseECOC
from ._class_weight import effective_class_weights
from ._dichotomizer import (
    bit_output,
    fit_column,
    has_positive_class_setting,
    has_threshold,
)


class ECOCClassifier(MetaEstimatorMixin, BaseECOC):
    """A copy of any estimator for each column of an error-correcting code.

    Parameters
    ----------
    estimator : estimator
        It gets X as given, and targets of 0 and 1. Its output is its
        ``predict_proba``, else the sigmoid of its ``decision_function``, else its
        ``predict``. The threshold of a ``FixedThresholdClassifier`` or a
        ``TunedThresholdClassifierCV`` is moved to 0.5. Its ``class_weight`` refers to
        the classes of y, and "balanced" balances those.
    code : str or array-like, default="auto"
        See :func:`make_code`.
    n_bits : int, default=None
        The length of the code.
    decoder : {"auto", "likelihood", "hamming", "l1", "euclidean"}, default="auto"
        How outputs are matched with codewords. "auto" is learned from held-out samples,
        which takes up to two more fits on a part of them, and gives calibrated
        probabilities. The others are fixed: the summed log-probabilities of the bits,
        or a distance. A fitted model can be switched to any of those. See
        :ref:`decoders`.
    n_jobs : int, default=None
        The number of dichotomizers fitted at once.
    random_state : int, RandomState instance or None, default=None
        Draws a random code, and seeds each copy whose own seed is None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class of each row of the code.
    code_book_ : ndarray of shape (n_classes, n_bits)
        Of -1 and +1, and 0 where a dichotomizer is not trained on a class.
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

    #: With a precomputed kernel and zeros in the code, each training sample's class.
    _class_of_column: Array | None = None

    def __init__(
        self,
        estimator: Any,
        *,
        code: Any = "auto",
        n_bits: int | None = None,
        decoder: str = "auto",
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
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "ECOCClassifier":
        """Fit a dichotomizer for each bit, passing any weights on, and the decoder.

        The samples that are held out for the decoder keep `groups` together.
        """
        check_fittable("estimator", self.estimator)
        if isinstance(self.estimator, FrozenEstimator):
            raise TypeError("estimator has to learn each bit, so it cannot be frozen.")
        self.classes_, indices = find_classes(read_target(X, y))
        weight = check_weights(sample_weight, len(indices))
        groups = read_groups(groups, len(indices))
        validate_data(self, X, y, skip_check_array=True)
        rng = check_random_state(self.random_state)
        self.code_book_ = self._make_code(len(self.classes_), rng)
        is_binary = len(self.classes_) == 2 and isinstance(self.code, str)
        if is_binary and has_positive_class_setting(self.estimator):
            self.code_book_ = np.array([[-1], [1]])
        slices_kernel = get_tags(self).input_tags.pairwise and not self.code_book_.all()
        self._class_of_column = indices if slices_kernel else None
        seeds = rng.randint(MAX_SEED, size=self.code_book_.shape[1])
        models = (seeded(clone(self.estimator), seed) for seed in seeds)
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(fit_column)(model, X, indices, weight, self.classes_, sides)
            for model, sides in zip(models, self.code_book_.T)
        )
        if not has_threshold(self.estimator):
            counts = np.bincount(indices, weight)
            class_weight = effective_class_weights(
                self.estimator, self.classes_, counts
            )
            # Split from its twin with another label, a row would teach a confusion.
            samples = Samples(X, indices, weight, groups).with_copies(any_y=True)
            self._learn_decoder(samples, rng, class_weight)
        return self

    def _inputs(self, X: Any) -> Iterator[tuple[Any, Any]]:
        """Each dichotomizer with its X; of a kernel, the columns it was trained on."""
        if self._class_of_column is not None:
            X = validate_data(self, X, accept_sparse="csr", reset=False)
        for model, sides in zip(self.estimators_, self.code_book_.T):
            if self._class_of_column is None:
                yield model, X
            else:
                yield model, X[:, np.flatnonzero(sides[self._class_of_column])]

    def _outputs(self, X: Any) -> Array:
        outputs = [bit_output(model, seen) for model, seen in self._inputs(X)]
        return np.column_stack(outputs).astype(np.float64)

    def _align_with_predict(self, X: Any, outputs: Array) -> Array:
        answers = [model.predict(seen) for model, seen in self._inputs(X)]
        return on_predicted_side(outputs, np.column_stack(answers) > 0.5)

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), [self.estimator])
