"""The monolithic and the parallel ECOC machine."""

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

_PARAMETERS = """Parameters
    ----------
    code : str or array-like, default="auto"
        See :func:`make_code`. It must not leave classes out.
    n_bits : int, default=None
        The length of the code.
    hidden_units : int, default=50
        The size of the hidden layer of each network.
    decoder : {{"auto", "likelihood", "hamming", "l1", "euclidean"}}, default="auto"
        As in :class:`ECOCClassifier`.
    scale : bool, default=True
        Whether to standardise each feature. One that is mostly zero is not centred, and
        is scaled by the size of its other values.
    activation : {{"relu", "tanh", "logistic", "identity"}}, default="relu"
        Of the hidden units.
    alpha : float, default=1e-4
        The strength of the L2 penalty.
    batch_size : int or "auto", default="auto"
        "auto" is 200.
    learning_rate_init : float, default=0.01
        Adam's step size.
    max_iter : int, default=500
        The most epochs. A network that is still improving then raises a
        ``ConvergenceWarning``.
    shuffle : bool, default=True
        Whether to shuffle the samples in each epoch.
    tol, n_iter_no_change : float and int, default=1e-4 and 10
        A network stops once its loss has not fallen by `tol` for over so many epochs.
    early_stopping, validation_fraction : bool and float, default=False and 0.1
        Whether that loss is taken on a stratified part of the samples that is held
        out. Each network then keeps its best weights.
    beta_1, beta_2, epsilon : float, default=0.9, 0.999 and 1e-8
        Adam's parameters.{n_jobs}
    random_state : int, RandomState instance or None, default=None
        Draws the weights, the batches and a random code.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class of each row of the code.
    code_book_ : ndarray of shape (n_classes, n_bits)
        Of -1 and +1.
    loss_curves_ : list of lists
        Each network's training loss in each of its epochs.
    n_iter_ : int
        The most epochs that a network took.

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
        """Train in float32 on dense or sparse X, and fit the decoder.

        The samples that are held out keep `groups` together, or else copies of a row.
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
    __doc__ = """One MLP with a sigmoid output for each bit of an error-correcting code.

    The outputs share one hidden layer, which is cheap but ties their errors together.

    """ + _PARAMETERS.format(name="ECOCMonolithicClassifier", n_jobs="")

    _is_parallel = False


class ECOCParallelClassifier(_ECOCNetwork):
    __doc__ = """A separate MLP for each bit of an error-correcting code.

    The networks share no weights, and train as one stack.

    """ + _PARAMETERS.format(
        name="ECOCParallelClassifier",
        n_jobs="""
    n_jobs : int, default=None
        The number of threads that train groups of networks. The result is the same.""",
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
