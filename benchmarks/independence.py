"""How often independence_test rejects at 5%, where the truth is known.

A member's errors are alike within a group, and one class is harder for all. Members
are independent given the class, or else share a little of each group's difficulty.
"""

import warnings

import numpy as np
from _common import parser, show
from scipy.special import ndtri
from sklearn.exceptions import UndefinedMetricWarning

from skdiversity.metrics import independence_test

N_MEMBERS = 5
SHARED = 0.2


def unequal(rng):
    return np.minimum(rng.geometric(0.2, 100), 40)


SETTINGS = {
    "100 groups of 5 equal rows": {"alike": 1.0},
    "unequal sizes": {"sizes": unequal},
    "unequal sizes, 2 classes mixed": {"sizes": unequal, "mixed": 2},
    "unequal sizes, 10 classes mixed": {"sizes": unequal, "mixed": 10},
    "12 groups of 10 to 200 rows, mixed": {
        "sizes": lambda rng: rng.integers(10, 200, 12),
        "mixed": 2,
    },
    "unequal, mixed, 40% skipped": {"sizes": unequal, "mixed": 2, "skipped": 0.4},
    "unequal, mixed, weighted": {"sizes": unequal, "mixed": 2, "weighted": True},
}


def draw(rng, shared, sizes=None, alike=0.6, mixed=0, skipped=0, weighted=False):
    """`alike` and `shared` are shares of the variance of a normal that is cut."""
    sizes = np.full(100, 5) if sizes is None else sizes(rng)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    n = len(groups)

    def noise(width):
        of_group = rng.normal(size=(len(sizes), width))[groups]
        return alike**0.5 * of_group + (1 - alike) ** 0.5 * rng.normal(size=(n, width))

    y = rng.integers(mixed, size=n) if mixed else groups % 2
    latent = shared**0.5 * noise(1) + (1 - shared) ** 0.5 * noise(N_MEMBERS)
    wrong = latent < ndtri(np.where(y == 0, 0.3, 0.15))[:, None]
    y_pred = np.where(wrong, (y[:, None] + 1) % (mixed or 2), y[:, None])
    y_pred = np.ma.masked_array(y_pred, rng.random(wrong.shape) < skipped)
    weight = rng.lognormal(size=n) if weighted else None
    return y, y_pred, groups, weight


def rejected(setting, shared, runs, use_groups=True, measure="phi_R"):
    pvalues = []
    for seed in range(runs):
        y, y_pred, groups, weight = draw(np.random.default_rng(seed), shared, **setting)
        result = independence_test(
            y,
            y_pred,
            measure=measure,
            strata=y,
            groups=groups if use_groups else None,
            sample_weight=weight,
            n_permutations=39,
            random_state=seed + runs,
        )
        pvalues.append(result.pvalue)
    return np.mean(np.array(pvalues) <= 0.05)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--runs", type=int, default=1000)
    runs = arguments.parse_args().runs
    warnings.simplefilter("ignore", UndefinedMetricWarning)
    rows = [
        {
            "setting": name,
            "independent": rejected(setting, 0, runs),
            "independent, groups ignored": rejected(setting, 0, runs // 5, False),
            "dependent": rejected(setting, SHARED, runs // 5),
            "dependent, correlation": rejected(
                setting, SHARED, runs // 5, measure="correlation"
            ),
        }
        for name, setting in SETTINGS.items()
    ]
    show("Share of runs with p <= 0.05", rows)
