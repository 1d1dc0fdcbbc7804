"""The monolithic and the parallel ECOC networks of Masulli and Valentini."""

import warnings
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from .._data.samples import Samples
from .._data.truth import read_groups
from .._network import ACTIVATIONS, Settings, Stack, train
from .._utils.fitting import (
    MAX_SEED,
    all_or_nothing,
    find_classes,
    read_target,
)
from .._utils.splitting import hold_out
from .._utils.validation import (
    Array,
    check_choice,
    check_flag,
    check_integer,
    check_real,
    check_weights,
    drop_weightless,
)
from ._base import BaseECOC
from ._scaling import Scaler

_Self = TypeVar("_Self", bound="_ECOCNetwork")

_SHARED_SECTIONS = """Parameters
    ----------
    code : str or array-like of shape (n_classes, n_bits), default="auto"
        The kind of code: "auto", "exhaustive", "bch", "hadamard", "random" or "ova"; or
        your own code book. See :func:`make_code`. A code that leaves classes out, such
        as "ovo", is not supported.
    n_bits : int, default=None
        The length of each codeword, which is the number of binary problems. More bits
        take longer and tend to be more accurate. If None, `code` decides.
    hidden_units : int, default=50
        The number of units in the hidden layer of each network.
    decoder : {{"auto", "likelihood", "hamming", "l1", "euclidean"}}, default="auto"
        How the predicted bits are matched with the codewords.

        - "auto" learns a decoder on held-out samples. This takes up to two more fits on
          part of the data, and gives calibrated probabilities.
        - "likelihood" sums the log-probabilities of each codeword's bits.
        - "hamming", "l1" and "euclidean" use that distance to each codeword.

        A fitted model can be switched to any decoder but "auto" without refitting. See
        :ref:`decoders`.
    scale : bool, default=True
        Whether to standardise each feature. A feature that is mostly zero is not
        centred, and is scaled by the size of its non-zero values.
    activation : {{"relu", "tanh", "logistic", "identity"}}, default="relu"
        The activation function of the hidden layer.
    alpha : float, default=1e-4
        The strength of the L2 penalty on the weights.
    batch_size : int or "auto", default="auto"
        The size of the minibatches. "auto" is ``min(200, n_samples)``.
    learning_rate_init : float, default=0.01
        The learning rate of the Adam optimiser.
    max_iter : int, default=500
        The maximum number of epochs. If a network is still improving after the last
        one, `fit` issues a ``ConvergenceWarning``.
    shuffle : bool, default=True
        Whether to shuffle the samples in each epoch.
    tol : float, default=1e-4
        The smallest decrease in the loss that counts as an improvement.
    n_iter_no_change : int, default=10
        A network stops training after more than this many consecutive epochs without an
        improvement.
    early_stopping : bool, default=False
        Whether to measure improvements on a stratified validation set instead of the
        training set. Each network then keeps the weights of its best epoch.
    validation_fraction : float, default=0.1
        The fraction of the samples to hold out if `early_stopping` is True.
    beta_1 : float, default=0.9
        The decay rate of Adam's first moment estimates, in [0, 1).
    beta_2 : float, default=0.999
        The decay rate of Adam's second moment estimates, in [0, 1).
    epsilon : float, default=1e-8
        The constant that keeps Adam numerically stable.{n_jobs}
    random_state : int, RandomState instance or None, default=None
        Controls the initial weights, the minibatches, the held-out samples and a random
        code. Pass an int for reproducible results.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, one for each row of `code_book_`.
    code_book_ : ndarray of shape (n_classes, n_bits)
        The codeword of each class, as -1 and +1.
    loss_curves_ : list of list of float
        For each network, its training loss in each epoch.
    n_iter_ : int
        The largest number of epochs that any network ran.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    {other}
    ECOCClassifier : Any estimator for each bit.
    make_code : Make or validate a code book.

    References
    ----------
    .. [1] T. G. Dietterich and G. Bakiri, "Solving multiclass learning problems via
       error-correcting output codes", Journal of Artificial Intelligence Research 2,
       1995.
    .. [2] F. Masulli and G. Valentini, "Mutual information methods for evaluating
       dependence among outputs in learning machines", Technical Report DISI TR-01-02,
       2001.

    Examples
    --------
    >>> from skdiversity import {name}
    >>> from skdiversity.datasets import make_d5
    >>> X, y = make_d5(3000, random_state=0)
    >>> model = {name}(early_stopping=True, random_state=0)
    >>> model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.8
    True
    """


class _ECOCNetwork(BaseECOC):
    _is_parallel: bool

    def __init__(
        self,
        *,
        code: Any = "auto",
        n_bits: int | None = None,
        hidden_units: int = 50,
        decoder: str = "auto",
        scale: bool = True,
        activation: str = "relu",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.01,
        max_iter: int = 500,
        shuffle: bool = True,
        tol: float = 1e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        random_state: Any = None,
    ) -> None:
        self.code = code
        self.n_bits = n_bits
        self.hidden_units = hidden_units
        self.decoder = decoder
        self.scale = scale
        self.activation = activation
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self: _Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> _Self:
        """Train the networks, and then fit the decoder.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. The networks are trained in float32.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights. If None, all samples count equally.
        groups : array-like of shape (n_samples,), default=None
            Group labels. Each group is kept together when samples are held out, for
            early stopping or for the decoder. If None, duplicate rows are kept
            together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        settings = Settings(**{f.name: getattr(self, f.name) for f in fields(Settings)})
        hidden = check_integer("hidden_units", self.hidden_units, 1)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_flag("early_stopping", self.early_stopping)
        check_real("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        check_flag("scale", self.scale)
        dtype = np.float64 if self.scale else np.float32
        X = validate_data(self, X, accept_sparse="csr", dtype=dtype)
        self.classes_, indices = find_classes(read_target(X, y))
        weight = check_weights(sample_weight, len(indices))
        groups = read_groups(groups, len(indices))
        all_rows = Samples(X, indices, weight, groups).with_copies(any_y=True)
        weight, X, indices, units = drop_weightless(weight, X, indices, all_rows.units)
        self._scaler = Scaler.fit(X, weight) if self.scale else None

        rng = check_random_state(self.random_state)
        self.code_book_ = self._make_code(len(self.classes_), rng)
        if not self.code_book_.all():
            raise ValueError(
                f"code leaves classes out, but {type(self).__name__} trains every "
                "output on every sample. Use ECOCClassifier(MLPClassifier(), "
                "code=...), or a code without zeros."
            )
        n_bits = self.code_book_.shape[1]
        size, n_outputs = (n_bits, 1) if self._is_parallel else (1, n_bits)
        layers = X.shape[1], hidden, n_outputs
        stack = Stack.random(size, layers, rng, activation=self.activation)
        targets = (self.code_book_ > 0).T[:, indices].reshape(size, n_outputs, -1)
        split = None
        if self.early_stopping:
            split = hold_out(indices, self.validation_fraction, rng, units)
        result = train(
            stack,
            self._scaled(X),
            targets,
            settings,
            seed=rng.randint(MAX_SEED),
            weight=weight,
            split=split,
            n_jobs=getattr(self, "n_jobs", None),
        )
        self._stack, self.loss_curves_ = result.stack, result.loss_curves
        self.n_iter_ = max(map(len, self.loss_curves_))
        if not result.converged.all():
            warnings.warn(
                f"{np.sum(~result.converged)} of {size} networks had not converged "
                f"after max_iter={self.max_iter} epochs. Raise max_iter or tol, or "
                "set early_stopping=True.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._learn_decoder(all_rows, rng, np.ones(len(self.classes_)))
        return self

    def _scaled(self, X: Any) -> Any:
        return X if self._scaler is None else self._scaler.transform(X)

    def _outputs(self, X: Any) -> Array:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._stack.predict(self._scaled(X)).reshape(X.shape[0], -1)


class ECOCMonolithicClassifier(_ECOCNetwork):
    __doc__ = """One neural network that predicts all bits of an output code.

    An error-correcting output code (ECOC) [1]_ gives each class a binary codeword, and
    the predicted class is the one whose codeword best matches the predicted bits. This
    is the monolithic machine of Masulli and Valentini [2]_: a multilayer perceptron
    (MLP) with one hidden layer and a sigmoid output for each bit. Sharing the hidden
    layer is cheap, but makes the errors of the bits depend on each other, so the code
    corrects fewer of them.

    Read more in the :doc:`User Guide </guide/ecoc>`.

    """ + _SHARED_SECTIONS.format(
        name="ECOCMonolithicClassifier",
        other="ECOCParallelClassifier : A separate network for each bit.",
        n_jobs="",
    )

    _is_parallel = False


class ECOCParallelClassifier(_ECOCNetwork):
    __doc__ = """A separate neural network for each bit of an output code.

    An error-correcting output code (ECOC) [1]_ gives each class a binary codeword, and
    the predicted class is the one whose codeword best matches the predicted bits. This
    is the parallel machine of Masulli and Valentini [2]_: each bit has its own
    multilayer perceptron (MLP) with one hidden layer. The networks share no weights,
    which tends to make their errors less dependent. For speed, they are trained
    together in the same matrix operations.

    Read more in the :doc:`User Guide </guide/ecoc>`.

    """ + _SHARED_SECTIONS.format(
        name="ECOCParallelClassifier",
        other="ECOCMonolithicClassifier : One network with an output for each bit.",
        n_jobs="""
    n_jobs : int, default=None
        The number of threads that train groups of networks. None means 1, and -1 means
        all processors. The result does not depend on it.""",
    )

    _is_parallel = True

    def __init__(
        self,
        *,
        code: Any = "auto",
        n_bits: int | None = None,
        hidden_units: int = 50,
        decoder: str = "auto",
        scale: bool = True,
        activation: str = "relu",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.01,
        max_iter: int = 500,
        shuffle: bool = True,
        tol: float = 1e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            code=code,
            n_bits=n_bits,
            hidden_units=hidden_units,
            decoder=decoder,
            scale=scale,
            activation=activation,
            alpha=alpha,
            batch_size=batch_size,
            learning_rate_init=learning_rate_init,
            max_iter=max_iter,
            shuffle=shuffle,
            tol=tol,
            n_iter_no_change=n_iter_no_change,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            beta_1=beta_1,
            beta_2=beta_2,
            epsilon=epsilon,
            random_state=random_state,
        )
        self.n_jobs = n_jobs
