"""What all findings share: how rows are subsampled, and what gain is negligible."""

import numpy as np

from ...._losses.estimate import Units
from ...._utils.validation import Array

#: A change of less than this share of the loss is not worth acting on.
NEGLIGIBLE = 0.01
#: A costly finding reads about so many numbers, and no fewer rows than the second.
_CELLS, _MIN_ROWS = 50_000, 1_000


def some_rows(units: Units, cost_of_a_row: float, rng: np.random.RandomState) -> Array:
    """The sorted rows of a random sample of whole units; if those are large, of rows.

    `cost_of_a_row` is about how many numbers the finding reads in each row.
    """
    n_rows, most = len(units.share), max(_MIN_ROWS, int(_CELLS / cost_of_a_row))
    if units.unit is None or n_rows > most / 200 * len(units.unit_share):
        return np.sort(rng.permutation(n_rows)[:most])
    turn = rng.permutation(len(units.unit_share))[units.unit]
    return np.sort(np.argsort(turn, kind="stable")[:most])
