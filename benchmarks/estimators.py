"""The plug-in and the held-out I_E beside the truth, as means over 10 seeds."""

import warnings

import numpy as np
from _common import parser, show
from _structures import OTHER_STRUCTURES
from joblib import Parallel, delayed

from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import SaturationWarning, mutual_information_error

LISTED = ["independent", "difficulty", "families", "twins", "chain"]


def estimate(structure, n_samples, n_members, seed):
    if callable(structure):
        y_pred, truth = structure(np.random.default_rng(seed), n_samples, n_members)
        y_true = np.zeros(n_samples, dtype=bool)
    else:
        y_true, y_pred, truth = make_dependent_errors(
            n_samples, n_members, structure=structure, random_state=seed
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SaturationWarning)
        plugin = mutual_information_error(y_true, y_pred)
    heldout = mutual_information_error(y_true, y_pred, method="heldout", random_state=0)
    return truth, plugin, heldout


def rows(n_samples, n_members):
    for structure in LISTED + OTHER_STRUCTURES:
        runs = Parallel(n_jobs=-1)(
            delayed(estimate)(structure, n_samples, n_members, seed)
            for seed in range(10)
        )
        truth, plugin, heldout = np.mean(runs, axis=0)
        yield {
            "structure": getattr(structure, "__name__", structure),
            "truth": truth,
            "plug-in": plugin,
            "held-out": heldout,
        }


if __name__ == "__main__":
    parser(__doc__).parse_args()
    for n_samples in (1000, 10_000):
        for n_members in (15, 100):
            title = f"{n_samples} samples, {n_members} members"
            show(title, list(rows(n_samples, n_members)), 2)
