"""The expected loss as bias plus variance minus diversity (Wood et al., 2023).

The centroid of the members is the ensemble. The loss of a member's centroid over the
retrainings is its bias. Diversity is the loss saved by averaging over members, and
variance the loss saved by averaging over retrainings.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_consistent_length, check_random_state

from .._data.samples import Samples
from .._losses.centroids import ArithmeticMean, Centroid, GeometricMean, PluralityVote
from .._utils.arrays import as_array, family
from .._utils.copies import find_copies
from .._utils.fitting import MAX_SEED, clone_model, find_classes, seeded
from .._utils.persistence import Versioned
from .._utils.splitting import hold_out, take_rows
from .._utils.validation import Array, check_choice, check_integer, check_real
from ..members import MemberOutputs
from ..members._cross_fit import CrossFit
from ..members._fit_jobs import Fold
from ..members._libraries.ensembles import pool_of
from ..members._libraries.quirks import classifies
from ..members._libraries.wrappers import look_inside
from ..members._member import Member, check_fittable
from ._measuring import members_if_any


@dataclass(frozen=True)
class BiasVarianceDiversity(Versioned):
    """The result of :func:`bias_variance_diversity`."""

    loss: float
    bias: float
    variance: float
    diversity: float
    rule: str
    is_own_rule: bool


@dataclass
class _Round:
    """The results of one retraining on the test samples."""

    loss: float
    member_loss: float
    is_own_rule: bool
    #: Each member's answers. If `is_pooled`, only their mean on the loss's scale.
    answers: Array
    is_pooled: bool


def _are_exchangeable(model: Any, outputs: MemberOutputs) -> bool:
    # Prefer the pool: outputs have its origin only for the response that the model
    # combines.
    members = pool_of(look_inside(model).model) or outputs
    return members.origin == "exchangeable"


@dataclass
class _Reader:
    centroid: Centroid

    def _loss(self, y: Array, scaled: Array) -> float:
        return float(self.centroid.terms(scaled, self.centroid.loss_on(y)).mean())

    def __call__(self, fitted: Member, fold: Fold) -> _Round:
        centroid, model, X, y = self.centroid, fitted.model, fold.test.X, fold.test.y
        outputs = members_if_any(model, X, y, centroid.response)
        prediction = np.asarray(getattr(model, centroid.response)(X))
        if outputs is None:
            answers = prediction[None]
        elif outputs.kind in ("classifier", "regressor"):
            answers = outputs.y_pred.swapaxes(0, 1)
        else:
            raise ValueError(
                f"The members of {type(model).__name__} each have a target of their "
                "own, so its loss cannot be decomposed into theirs. Use "
                "diversity_report."
            )
        mean = sum(map(centroid.scaled, answers), np.zeros(())) / len(answers)
        # Exchangeable members share one centroid, which all of them help to estimate.
        is_pooled = outputs is not None and _are_exchangeable(model, outputs)
        return _Round(
            self._loss(y, mean),
            float(np.mean([self._loss(y, centroid.scaled(one)) for one in answers])),
            centroid.agrees(mean, prediction),
            mean[None] if is_pooled else answers,
            is_pooled,
        )

    def bias(self, rounds: list[_Round], y: Array) -> float:
        """The mean loss of the centroids. Rounds may differ in their members."""
        bias = 0.0
        for member in range(max(len(one.answers) for one in rounds)):
            present = [one for one in rounds if member < len(one.answers)]
            shares = [1 / len(one.answers) for one in present]
            scaled = [
                one.answers[0]
                if one.is_pooled
                else self.centroid.scaled(one.answers[member])
                for one in present
            ]
            mean = np.average(scaled, axis=0, weights=shares)
            bias += self._loss(y, mean) * sum(shares)
        return bias / len(rounds)


def _check_loss(name: str, eps: Any, classes: Array | None) -> Centroid:
    valid = ("squared",) if classes is None else ("zero_one", "log")
    kind = "regressor" if classes is None else "classifier"
    check_choice(f"For a {kind}, loss", name, ("auto", *valid))
    if eps is not None and name != "log":
        raise ValueError(
            "eps applies only to loss='log'. Leave it out, or use that loss."
        )
    if classes is None:
        return ArithmeticMean()
    if eps is not None:
        check_real("eps", eps, 0, 1 / len(classes), ends="()")
    return GeometricMean(classes, eps) if name == "log" else PluralityVote(classes)


def bias_variance_diversity(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    loss: str = "auto",
    n_rounds: int = 20,
    test_size: float = 0.3,
    subsample: float = 0.5,
    eps: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
) -> BiasVarianceDiversity:
    """Split an ensemble's expected loss into ``bias + variance - diversity``.

    Bias and variance describe the average member: how far its mean prediction is from
    the target, and how much its predictions change with the training data. Diversity is
    the loss that is saved by combining the members [1]_. To estimate them, one test set
    is held out, and the model is retrained on random subsamples of the other samples,
    with new seeds each time.

    Read more in the :doc:`User Guide </guide/comparing>`.

    Parameters
    ----------
    model : estimator
        An ensemble whose members all predict `y`. It is cloned in each round. A model
        that is not an ensemble counts as one member, and has a diversity of 0.
    X : array-like of shape (n_samples, n_features)
        Samples, in any form that `model` accepts.
    y : array-like of shape (n_samples,)
        Target values.
    loss : {"auto", "squared", "log", "zero_one"}, default="auto"
        The loss, which also determines how the members are combined. They always have
        equal weights.

        - "squared": the mean.
        - "log": the normalised geometric mean of the probabilities.
        - "zero_one": the plurality vote. A tie counts as a random choice among the tied
          classes.
        - "auto": "squared" for regressors and "zero_one" for classifiers.
    n_rounds : int, default=20
        Number of retrainings. With few rounds, part of the variance is counted as bias:
        ``1 / n_rounds`` of it for "squared", and sometimes more for "zero_one". A
        forest or bagging needs fewer rounds, because all its members estimate the same
        mean prediction.
    test_size : float, default=0.3
        Fraction of the samples in the test set, which is stratified for classifiers.
    subsample : float, default=0.5
        Fraction of the other samples that each round trains on, drawn without
        replacement. Halves vary about as much as independent data sets would. A larger
        fraction gives a lower loss, but the training sets overlap more, so more of the
        variance is counted as bias.
    eps : float, default=None
        Lower limit for the probabilities, only for ``loss="log"``. If None, a
        probability of 0 raises an error. If some members do predict 0, the results
        depend on this value.
    n_jobs : int, default=None
        Number of fits to run in parallel. None means 1 unless in a
        ``joblib.parallel_config`` context, and -1 means all processors.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Controls the test set, the subsamples and every ``random_state`` in `model`.

    Returns
    -------
    result : object
        Object with these attributes:

        - ``loss``: the ensemble's loss, averaged over the rounds.
        - ``bias``: the loss of a member's mean prediction over the rounds, averaged
          over the members. It includes the noise in `y`.
        - ``variance``: the members' mean loss minus the bias. It can be negative for
          "zero_one".
        - ``diversity``: the members' mean loss minus the ensemble's loss. It can be
          negative for "zero_one".
        - ``rule``: how the members were combined.
        - ``is_own_rule``: whether that rule reproduced the model's predictions on the
          test set. If False, ``loss`` is not the loss of the model itself.

    See Also
    --------
    skdiversity.metrics.diversity_decomposition : Compute the diversity of one fitted
        ensemble, without retraining.
    compare_models : Compare the scores and the dependence of several models.

    References
    ----------
    .. [1] D. Wood, T. Mu, A. Webb, H. Reeve, M. Luján and G. Brown, "A unified theory
           of diversity in ensemble learning", Journal of Machine Learning Research 24,
           2023.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> from skdiversity.model_selection import bias_variance_diversity
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(10)
    >>> result = bias_variance_diversity(forest, X, y, random_state=0)
    >>> round(result.bias + result.variance - result.diversity) == round(result.loss)
    True
    >>> result.rule, result.is_own_rule
    ('mean', True)
    """
    check_fittable("model", model)
    if isinstance(model, FrozenEstimator):
        raise ValueError(
            "model is frozen, so it cannot be retrained. Pass model.estimator, or give "
            "its members' answers to diversity_decomposition."
        )
    check_integer("n_rounds", n_rounds, 2)
    check_real("test_size", test_size, 0, 1, ends="()")
    check_real("subsample", subsample, 0, 1, ends="()")
    y = as_array(y, "y")
    check_consistent_length(X, y)
    if y.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must be one target, got shape {y.shape}. Pass one column.")
    y = y.ravel()
    classes, strata = None, np.zeros(len(y), np.intp)
    if classifies(model):
        classes, strata = find_classes(y)
    elif family(y) != "numbers":
        raise ValueError(f"For a regressor y must hold numbers, not {family(y)}.")
    reader = _Reader(_check_loss(loss, eps, classes))
    if min(test_size, (1 - test_size) * min(subsample, 1 - subsample)) * len(y) < 2:
        raise ValueError(
            f"{len(y)} samples are too few for test_size={test_size} and "
            f"subsample={subsample}. Pass more samples, or shares nearer to 0.5."
        )

    rng = check_random_state(random_state)
    copies = find_copies(X, y, is_regression=classes is None)
    rest, test = hold_out(strata, test_size, rng, copies)
    splits = [
        (
            rest[
                hold_out(strata[rest], 1 - subsample, rng, take_rows(copies, rest))[0]
            ],
            test,
        )
        for _ in range(n_rounds)
    ]
    # With a fixed seed, a member's own randomness would be counted as bias.
    models = [
        seeded(clone_model("model", model), rng.randint(MAX_SEED), overwrite=True)
        for _ in splits
    ]
    cross = CrossFit(Samples(X, y), splits, n_jobs=n_jobs, verbose=verbose)
    (fits,) = cross.run([("model", models)], reader, keep_y=True)
    rounds = [fit.result for fit in fits]

    expected = float(np.mean([one.loss for one in rounds]))
    members = float(np.mean([one.member_loss for one in rounds]))
    bias = reader.bias(rounds, y[test])
    return BiasVarianceDiversity(
        loss=expected,
        bias=bias,
        variance=members - bias,
        diversity=members - expected,
        rule=reader.centroid.rule,
        is_own_rule=all(one.is_own_rule for one in rounds),
    )
