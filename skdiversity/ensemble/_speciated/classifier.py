"""Speciated evolution of neural networks (Kim and Cho)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import trange

from ..._network import Settings, Stack, train
from ..._utils.copies import find_copies
from ..._utils.fitting import MAX_SEED, all_or_nothing, find_classes, read_target
from ..._utils.persistence import Versioned
from ..._utils.splitting import hold_out, take_rows
from ..._utils.validation import (
    Array,
    check_choice,
    check_integer,
    check_real,
    check_weights,
    drop_weightless,
)
from ...members import MemberOutputs
from ...members._member import Member
from ...members._outputs import with_prediction
from ...members._pool import HasPool, Pool
from ...metrics import Measure
from ...metrics._counts import MAX_MEMBERS
from .._bks import BKSCombiner
from .._linkage import Linkage
from .genome import EvolvedNetwork, cross_over, dense, mutate, random_population
from .sharing import auto_radius, check_distance, distance_matrix, share

# The response that each combiner takes from the networks.
_COMBINERS = {"bks": "predict", "vote": "predict", "average": "predict_proba"}


class SpeciatedEnsembleClassifier(ClassifierMixin, HasPool, Versioned, BaseEstimator):
    """Evolve a diverse population of neural networks, and combine the best.

    This is the method of Kim and Cho [1]_. A genetic algorithm evolves the connections
    of small networks along with their weights, and each generation is trained by
    backpropagation for a few epochs. Networks with similar outputs have to share their
    fitness, so the population splits into different "species" instead of converging.
    The last generation is clustered, and the best network of each cluster becomes a
    member of the ensemble. X is standardised internally.

    Read more in the :doc:`User Guide </guide/other_ensembles>`.

    Parameters
    ----------
    distance : str or Measure, default="symmetric_kl"
        The distance between the outputs of two networks on the training samples. It
        must be a pairwise measure that is 0 for identical members and grows with
        diversity, such as "symmetric_kl" or "average_output"; or "pearson_proba", for 1
        minus that correlation.
    population_size : int, default=20
        The number of networks in each generation.
    n_generations : int, default=20
        The maximum number of generations.
    crossover_rate : float, default=0.3
        The probability that a pair of networks swaps some hidden nodes.
    mutation_rate : float, default=0.1
        The probability that a network gains or loses a connection.
    sharing_radius : float or "auto", default="auto"
        The distance within which networks share their fitness. "auto" is half the mean
        distance in each generation, and 0 turns sharing off.
    n_clusters : int or "auto", default="auto"
        The number of clusters, and so of members. "auto" cuts the single-linkage tree
        at the sharing radius, into at least two clusters.
    combiner : {"bks", "vote", "average"}, default="bks"
        How the members are combined: by a behaviour-knowledge space [2]_ (see
        :class:`BKSCombiner`), by a plurality vote, or by their mean probabilities.
    hidden_units : int, default=100
        The number of hidden nodes in each network. They form one layer.
    connection_density : float, default=0.7
        The fraction of the possible connections that exist in the first generation.
    n_epochs : int, default=10
        The number of epochs of backpropagation in each generation.
    learning_rate_init : float, default=0.005
        The learning rate of the Adam optimiser.
    alpha : float, default=0.03
        The strength of the L2 penalty on the weights.
    batch_size : int or "auto", default=64
        The size of the minibatches. "auto" is ``min(200, n_samples)``.
    validation_fraction : float, default=0.1
        The fraction of the samples to hold out, stratified by class. A network's
        fitness is its accuracy on them, and it is never trained on them. The paper
        holds out a third.
    target_fitness : float, default=None
        Stop as soon as a network reaches this validation accuracy. If None, all
        generations are run.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Controls the validation split, the initial networks, their training and the
        evolution. Pass an int for reproducible results.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    population_ : list of EvolvedNetwork
        The networks of the last generation.
    fitness_ : ndarray of shape (population_size,)
        The validation accuracy of each network in `population_`.
    distance_matrix_ : ndarray of shape (population_size, population_size)
        The distance between each pair of networks in `population_`.
    clusters_ : ndarray of shape (population_size,)
        The cluster of each network.
    selected_ : ndarray of shape (n_clusters,)
        The index in `population_` of the best network of each cluster.
    history_ : dict of str to ndarray of shape (`n_generations_`,)
        For each generation: ``best_fitness``, ``mean_fitness``, ``diversity`` (the mean
        distance) and ``sharing_radius``.
    n_generations_ : int
        The number of generations that were run.
    combiner_ : BKSCombiner or None
        The BKS table, filled from the training and the validation samples. None unless
        ``combiner="bks"``.
    combined_response_ : str
        What is combined: "predict_proba" if ``combiner="average"``, else "predict".
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the features seen during `fit`. Defined only if X has column names
        that are all strings.

    See Also
    --------
    EvolvedNetwork : One network of the population.
    BKSCombiner : The default way to combine the networks.
    sklearn.neural_network.MLPClassifier : A single network.

    References
    ----------
    .. [1] Kim and Cho, "Diverse Evolutionary Neural Networks Based on Information
       Theory".
    .. [2] Y. S. Huang and C. Y. Suen, "A method of combining multiple experts for the
       recognition of unconstrained handwritten numerals", IEEE Transactions on Pattern
       Analysis and Machine Intelligence 17, 1995.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdiversity import SpeciatedEnsembleClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = SpeciatedEnsembleClassifier(n_generations=10, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        distance: str | Measure = "symmetric_kl",
        population_size: int = 20,
        n_generations: int = 20,
        crossover_rate: float = 0.3,
        mutation_rate: float = 0.1,
        sharing_radius: float | str = "auto",
        n_clusters: int | str = "auto",
        combiner: str = "bks",
        hidden_units: int = 100,
        connection_density: float = 0.7,
        n_epochs: int = 10,
        learning_rate_init: float = 0.005,
        alpha: float = 0.03,
        batch_size: int | str = 64,
        validation_fraction: float = 0.1,
        target_fitness: float | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.distance = distance
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.sharing_radius = sharing_radius
        self.n_clusters = n_clusters
        self.combiner = combiner
        self.hidden_units = hidden_units
        self.connection_density = connection_density
        self.n_epochs = n_epochs
        self.learning_rate_init = learning_rate_init
        self.alpha = alpha
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.target_fitness = target_fitness
        self.verbose = verbose
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_integer("population_size", self.population_size, 2, MAX_MEMBERS)
        for name in ("n_generations", "hidden_units", "n_epochs"):
            check_integer(name, getattr(self, name), 1)
        for name in ("crossover_rate", "mutation_rate"):
            check_real(name, getattr(self, name), 0, 1)
        check_real("connection_density", self.connection_density, 0, 1, ends="(]")
        check_real("validation_fraction", self.validation_fraction, 0, 1, ends="()")
        check_choice("combiner", self.combiner, _COMBINERS)
        if self.sharing_radius != "auto":
            check_real("sharing_radius, if not 'auto',", self.sharing_radius, 0)
        if self.n_clusters != "auto":
            name = "n_clusters, if not 'auto',"
            check_integer(name, self.n_clusters, 1, self.population_size)
        if self.target_fitness is not None:
            check_real("target_fitness", self.target_fitness, 0, 1)

    @all_or_nothing
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "SpeciatedEnsembleClassifier":
        """Evolve the population, cluster it, and fit the combiner.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. A sparse matrix is converted to a dense array.
        y : array-like of shape (n_samples,)
            The true class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, for the training, the fitness, the distances and the
            combiner.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_parameters()
        X = dense(validate_data(self, X, accept_sparse="csr", dtype=np.float64))
        self.classes_, truth = find_classes(read_target(X, y))
        weight = check_weights(sample_weight, len(truth))
        weight, X, truth = drop_weightless(weight, X, truth)
        scaler = StandardScaler().set_output(transform="default").fit(X, None, weight)
        stack = self._evolve(scaler.transform(X), truth, weight)
        self.population_ = [
            EvolvedNetwork(stack.take([i]), scaler, self.classes_)
            for i in range(len(stack))
        ]

        tree = Linkage.of(self.distance_matrix_, -self.fitness_)
        radius = self.history_["sharing_radius"][-1] or auto_radius(
            self.distance_matrix_
        )
        apart = max(2, 1 + int(np.sum(tree.heights > radius)))
        n_clusters = apart if self.n_clusters == "auto" else int(self.n_clusters)
        self.clusters_, self.selected_ = (
            tree.clusters(n_clusters),
            tree.order[:n_clusters],
        )
        members = [Member(f"network_{i}", self.population_[i]) for i in self.selected_]
        self.combined_response_, self.combiner_ = _COMBINERS[self.combiner], None
        combines = None if self.combiner == "bks" else self.combined_response_
        self._pool = replace(Pool.of(members), combines=combines)
        if self.combiner == "bks":
            labels = self._pool.outputs(X, None, "predict").y_pred
            self.combiner_ = BKSCombiner().fit(labels, self.classes_[truth], weight)
        return self

    def _evolve(self, X: Array, truth: Array, weight: Array | None) -> Stack:
        measure, rng = (
            check_distance(self.distance),
            check_random_state(self.random_state),
        )
        settings = Settings(
            self.n_epochs, self.learning_rate_init, self.alpha, self.batch_size
        )
        rows, held = hold_out(
            truth, self.validation_fraction, rng, find_copies(X, truth)
        )
        X_train, y_train, w_train = (
            take_rows(data, rows) for data in (X, truth, weight)
        )
        X_held, y_held, w_held = (take_rows(data, held) for data in (X, truth, weight))
        targets = (y_train == np.arange(len(self.classes_))[:, None])[None]
        units = X.shape[1], self.hidden_units, len(self.classes_)
        stack = random_population(
            self.population_size, units, self.connection_density, rng
        )

        history = []
        target = np.inf if self.target_fitness is None else self.target_fitness
        with trange(
            self.n_generations, desc="Evolving", disable=not self.verbose
        ) as bar:
            for generation in bar:
                seed = rng.randint(MAX_SEED)
                stack = train(
                    stack, X_train, targets, settings, seed=seed, weight=w_train
                ).stack
                right = stack.predict(X_held).argmax(axis=2) == y_held[:, None]
                fitness = np.average(right, axis=0, weights=w_held)
                distance = distance_matrix(
                    measure, stack.predict(X_train), y_train, w_train
                )
                half_mean = auto_radius(distance)
                radius = (
                    half_mean
                    if self.sharing_radius == "auto"
                    else float(self.sharing_radius)
                )
                history.append((fitness.max(), fitness.mean(), 2 * half_mean, radius))
                if fitness.max() >= target:
                    break
                if generation + 1 < self.n_generations:
                    stack = self._breed(stack, share(fitness, distance, radius), rng)
        keys = "best_fitness", "mean_fitness", "diversity", "sharing_radius"
        self.history_ = dict(zip(keys, np.transpose(history)))
        self.fitness_, self.distance_matrix_ = fitness, distance
        self.n_generations_ = len(history)
        return stack

    def _breed(self, stack: Stack, shared: Array, rng: np.random.RandomState) -> Stack:
        """Roulette selection, then crossover and mutation."""
        odds = shared + 1e-12
        children = stack.take(rng.choice(len(stack), len(stack), p=odds / odds.sum()))
        cross_over(children, self.crossover_rate, rng)
        mutate(children, self.mutation_rate, rng)
        return children

    def member_outputs(
        self, X: Any, y: Any = None, response: str = "predict"
    ) -> MemberOutputs:
        """Get the predictions of each selected network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.
        y : array-like of shape (n_samples,), default=None
            The true targets. Measures of the members' errors need them.
        response : {"predict", "predict_proba"}, default="predict"
            The method to call on each network.

        Returns
        -------
        outputs : MemberOutputs
            The members' outputs, with the true targets. Its ``y_true`` and ``y_pred``
            can be passed to the functions of :mod:`skdiversity.metrics`; see
            :func:`.member_outputs`.
        """
        check_is_fitted(self)
        checked = validate_data(self, X, accept_sparse="csr", reset=False)
        outputs = self._pool.outputs(checked, y, response)
        if self.combiner_ is None:
            return outputs
        return with_prediction(outputs, self.predict(X))

    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities by combining the selected networks.

        With ``combiner="vote"``, these are the shares of the votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if self.combiner_ is None:
            return self._pool.predict_proba(X)
        labels = self._pool.outputs(X, None, "predict").y_pred
        return self.combiner_.predict_proba(labels)

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each sample.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted class labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
