"""Members whose errors have a known mutual information."""

from typing import Any

import numpy as np
from scipy.special import entr
from scipy.stats import binom
from sklearn.utils import check_random_state

from .._utils.validation import Array, check_choice, check_integer, check_real

STRUCTURES = ("independent", "difficulty", "families", "twins", "chain")


def _entropy(p: Any) -> float:
    return float(entr(p) + entr(1 - p))


def _difficulty_information(size: int, share: float, easy: float, hard: float) -> float:
    """I_E of a family: the sum of its entropies minus their joint entropy.

    All patterns with the same number of errors are equally likely.
    """
    count = np.arange(size + 1)
    p = (1 - share) * binom.pmf(count, size, easy) + share * binom.pmf(
        count, size, hard
    )
    log_patterns = binom.logpmf(count, size, 0.5) + size * np.log(2)
    joint = entr(p).sum() + p @ log_patterns
    return float(size * _entropy((1 - share) * easy + share * hard) - joint)


def _copy_information(rate: float, copy: float) -> float:
    """The mutual information between a member and one that sometimes copies it."""
    after_wrong, after_right = copy + (1 - copy) * rate, (1 - copy) * rate
    left = rate * _entropy(after_wrong) + (1 - rate) * _entropy(after_right)
    return _entropy(rate) - left


def make_dependent_errors(
    n_samples: int,
    n_members: int,
    *,
    structure: str,
    error_rate: float = 0.2,
    copy_probability: float = 0.8,
    hard_fraction: float = 0.2,
    easy_rate: float = 0.1,
    hard_rate: float = 0.6,
    n_families: int = 5,
    random_state: Any = None,
) -> tuple[Array, Array, float]:
    """Simulate an ensemble's predictions whose errors have a known dependence.

    The members predict a binary target, and their errors follow one of five structures.
    The mutual information among the errors, I_E, has a closed form for each structure,
    so it can be used to check an estimate or a test.

    Parameters
    ----------
    n_samples : int
        Number of samples.
    n_members : int
        Number of members, at least 2.
    structure : {"independent", "difficulty", "families", "twins", "chain"}
        How the errors depend on each other.

        - "independent": the members make errors independently.
        - "difficulty": some samples are hard for all members.
        - "families": the members form independent families, each with its own hard
          samples.
        - "twins": the members form pairs, in which the second copies the first.
        - "chain": each member copies the one before it.
    error_rate : float, default=0.2
        Error rate of each member, for "independent", "twins" and "chain".
    copy_probability : float, default=0.8
        Probability that a member copies a prediction instead of making an independent
        one, for "twins" and "chain".
    hard_fraction : float, default=0.2
        Fraction of the samples that are hard, for "difficulty" and "families".
    easy_rate : float, default=0.1
        Error rate on easy samples, for "difficulty" and "families".
    hard_rate : float, default=0.6
        Error rate on hard samples, for "difficulty" and "families".
    n_families : int, default=5
        Number of families, for "families".
    random_state : int, RandomState instance or None, default=None
        Controls the sampling. Pass an int for reproducible output.

    Returns
    -------
    y_true : ndarray of shape (n_samples,)
        True labels, 0 or 1.
    y_pred : ndarray of shape (n_samples, n_members)
        Each member's predicted labels.
    true_I_E : float
        Exact I_E of the distribution that the errors are drawn from, in nats.

    See Also
    --------
    skdiversity.metrics.mutual_information_error : Estimate I_E from predictions.
    make_d5 : Generate a five-class classification problem.

    Examples
    --------
    >>> from skdiversity.datasets import make_dependent_errors
    >>> y_true, y_pred, true_I_E = make_dependent_errors(1000, 100, structure="twins")
    >>> y_pred.shape, round(true_I_E, 2)
    ((1000, 100), 13.91)
    """
    check_integer("n_samples", n_samples, 1)
    check_integer("n_members", n_members, 2)
    check_integer("n_families", n_families, 1)
    check_choice("structure", structure, STRUCTURES)
    check_real("error_rate", error_rate, 0, 1)
    check_real("copy_probability", copy_probability, 0, 1)
    check_real("hard_fraction", hard_fraction, 0, 1)
    check_real("easy_rate", easy_rate, 0, 1)
    check_real("hard_rate", hard_rate, 0, 1)
    rng = check_random_state(random_state)
    wrong = np.empty((n_members, n_samples), dtype=bool)
    information = 0.0
    if structure in ("difficulty", "families"):
        n_groups = 1 if structure == "difficulty" else min(n_families, n_members)
        for group in np.array_split(wrong, n_groups):
            rate = np.where(rng.rand(n_samples) < hard_fraction, hard_rate, easy_rate)
            for member in group:
                member[:] = rng.rand(n_samples) < rate
            information += _difficulty_information(
                len(group), hard_fraction, easy_rate, hard_rate
            )
    else:
        for k, member in enumerate(wrong):
            member[:] = rng.rand(n_samples) < error_rate
            if (structure == "chain" and k > 0) or (structure == "twins" and k % 2):
                copies = rng.rand(n_samples) < copy_probability
                member[copies] = wrong[k - 1, copies]
                information += _copy_information(error_rate, copy_probability)
    y_true = rng.randint(2, size=n_samples)
    return y_true, y_true[:, None] ^ np.ascontiguousarray(wrong.T), information
