"""A look-alike of the data set d5 of Masulli and Valentini."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._utils.validation import Array, check_integer

# The corners of a cube and two points beyond its faces. Rows 2k and 2k + 1 are the
# clusters of class k, and lie opposite each other, so no class is convex.
_CORNERS = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1], [0, 0, 2.4]])
_CENTERS = np.stack([_CORNERS, -_CORNERS], axis=1).reshape(10, 3)
# This standard deviation puts the Bayes error just under the best published error, 12%.
_SPREAD = 0.54


def make_d5(n_samples: int = 60000, *, random_state: Any = None) -> tuple[Array, Array]:
    """Generate a five-class problem that resembles the data set d5.

    The samples have three features, and each class consists of two separate Gaussian
    clusters. Masulli and Valentini [1]_ use d5 to compare networks with
    error-correcting output codes, but do not give its parameters. This imitation has
    the same structure and size, and a Bayes error of about 11%.

    Parameters
    ----------
    n_samples : int, default=60000
        Number of samples. They are divided equally among the ten clusters, and
        shuffled.
    random_state : int, RandomState instance or None, default=None
        Controls the sampling. The centres and the spread of the clusters are always the
        same.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        The generated samples.
    y : ndarray of shape (n_samples,)
        The class of each sample, from 0 to 4.

    See Also
    --------
    make_dependent_errors : Simulate predictions whose errors have a known dependence.

    References
    ----------
    .. [1] F. Masulli and G. Valentini, "Mutual information methods for evaluating
           dependence among outputs in learning machines", DISI TR-01-02, 2001.

    Examples
    --------
    >>> from skdiversity.datasets import make_d5
    >>> X, y = make_d5(100, random_state=0)
    >>> X.shape, int((y == 4).sum())
    ((100, 3), 20)
    """
    check_integer("n_samples", n_samples, 1)
    rng = check_random_state(random_state)
    turn = rng.permutation(n_samples)
    y = turn % 5
    return rng.normal(_CENTERS[2 * y + turn // 5 % 2], _SPREAD), y
