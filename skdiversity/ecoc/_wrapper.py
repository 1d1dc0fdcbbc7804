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
    """Multiclass classifier that fits any estimator to each bit of an output code.

    An error-correcting output code (ECOC) [1]_ gives each class a binary codeword. Each
    bit splits the classes in two, and a clone of `estimator` learns that binary
    problem. The predicted class is the one whose codeword best matches the predicted
    bits. A few wrong bits are therefore corrected, provided that the clones do not make
    their errors on the same samples [2]_.

    Read more in the :doc:`User Guide </guide/ecoc>`.

    Parameters
    ----------
    estimator : estimator
        The estimator to clone for each bit. It gets X unchanged, and targets of 0 and
        1. Its output is taken from ``predict_proba`` if it has one, else from the
        sigmoid of ``decision_function``, else from ``predict``. The output of a
        ``FixedThresholdClassifier`` or a ``TunedThresholdClassifierCV`` is shifted so
        that its threshold is at 0.5. Its ``class_weight`` refers to the classes of y,
        not to the bits, and "balanced" balances those classes.
    code : str or array-like of shape (n_classes, n_bits), default="auto"
        The kind of code: "auto", "exhaustive", "bch", "hadamard", "random", "ova",
        "ovo" or "sparse"; or your own code book. See :func:`make_code`. A column may
        leave classes out [3]_.
    n_bits : int, default=None
        The length of each codeword, which is the number of binary problems. More bits
        take longer and tend to be more accurate. If None, `code` decides.
    decoder : {"auto", "likelihood", "hamming", "l1", "euclidean"}, default="auto"
        How the predicted bits are matched with the codewords.

        - "auto" learns a decoder on held-out samples. This takes up to two more fits on
          part of the data, and gives calibrated probabilities.
        - "likelihood" sums the log-probabilities of each codeword's bits.
        - "hamming", "l1" and "euclidean" use that distance to each codeword.

        A fitted model can be switched to any decoder but "auto" without refitting. See
        :ref:`decoders`.
    n_jobs : int, default=None
        The number of clones to fit in parallel. None means 1, and -1 means all
        processors.
    random_state : int, RandomState instance or None, default=None
        Controls a random code and the samples held out for the decoder, and seeds each
        clone whose own ``random_state`` is None. Pass an int for reproducible results.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, one for each row of `code_book_`.
    code_book_ : ndarray of shape (n_classes, n_bits)
        The codeword of each class: -1 and +1, and 0 where the clone for that bit is not
        trained on the class.
    estimators_ : list of estimators
        The fitted binary classifiers (dichotomizers), one for each bit.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    ECOCParallelClassifier : A small neural network for each bit, trained together.
    ECOCMonolithicClassifier : One neural network with an output for each bit.
    make_code : Make or validate a code book.
    sklearn.multiclass.OutputCodeClassifier : Random output codes in scikit-learn.

    Notes
    -----
    With ``code="ovo"``, the "likelihood" decoder finds the class probabilities by
    pairwise coupling [4]_, and the "auto" decoder starts from those.

    References
    ----------
    .. [1] T. G. Dietterich and G. Bakiri, "Solving multiclass learning problems via
       error-correcting output codes", Journal of Artificial Intelligence Research 2,
       1995.
    .. [2] F. Masulli and G. Valentini, "Mutual information methods for evaluating
       dependence among outputs in learning machines", Technical Report DISI TR-01-02,
       2001.
    .. [3] E. L. Allwein, R. E. Schapire and Y. Singer, "Reducing multiclass to binary:
       a unifying approach for margin classifiers", Journal of Machine Learning Research
       1, 2000.
    .. [4] T.-F. Wu, C.-J. Lin and R. C. Weng, "Probability estimates for multi-class
       classification by pairwise coupling", Journal of Machine Learning Research 5,
       2004.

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
        """Fit a clone of the estimator for each bit, and then the decoder.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            The training samples, in any form that `estimator` accepts.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the clones and the decoder.
        groups : array-like of shape (n_samples,), default=None
            Group labels. Each group is kept together when samples are held out for the
            decoder. If None, duplicate rows are kept together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_fittable("estimator", self.estimator)
        if isinstance(self.estimator, FrozenEstimator):
            raise TypeError(
                "estimator cannot be frozen, because a clone of it is fitted for each "
                "bit. Pass it without FrozenEstimator."
            )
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
            # Keep duplicate rows together even if their labels differ. Otherwise the
            # decoder would learn that those classes are confused.
            samples = Samples(X, indices, weight, groups).with_copies(any_y=True)
            self._learn_decoder(samples, rng, class_weight)
        return self

    def _inputs(self, X: Any) -> Iterator[tuple[Any, Any]]:
        """Yield each dichotomizer and its X; for a kernel, only its own columns."""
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
