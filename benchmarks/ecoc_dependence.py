"""Repeat the experiment of Masulli and Valentini (2001) on the look-alike of d5.

Are the errors of one monolithic MLP more dependent than those of separate MLPs?
The whole experiment runs with logistic hidden units, and again with ReLU.
"""

import time
import warnings
from itertools import product

import numpy as np
from _common import parser, show
from joblib import Parallel, delayed
from tqdm import tqdm

from skdiversity import ECOCMonolithicClassifier, ECOCParallelClassifier, member_outputs
from skdiversity.datasets import make_d5
from skdiversity.metrics import SaturationWarning, diversity_score, pairwise_diversity
from skdiversity.model_selection import paired_ttest

# The paper does not list its 220 triplets. This grid has as many.
HIDDEN_UNITS = (5, 7, 10, 15, 20, 25, 30, 35, 40, 45, 50)
BINNINGS = list(product((2, 3, 4, 5, 6), (0.1, 0.2, 0.3, 0.4)))
N_RESTARTS = 10
# Adam's step for each activation. Logistic units have a quarter of ReLU's slope; with
# the larger step they reach about the same training loss before they stop.
STEPS = {"logistic": 0.03, "relu": 0.01}
MACHINES = {"monolithic": ECOCMonolithicClassifier, "parallel": ECOCParallelClassifier}
PUBLISHED_ERRORS = {"monolithic": "18.31 +/- 6.44", "parallel": "12.34 +/- 0.74"}
# In how many triplets the monolithic machine's value was greater.
MEASURES = {
    "I_E": "220, almost all significant",
    "I_SE": "220",
    "phi_R": "218",
    "phi_S": "218",
    "phi_R, no diagonal": "",
    "phi_S, no diagonal": "",
}


def run(machine, hidden_units, seed, activation, X, y):
    """One fit: training and test error, and for each binning the measures, R and S."""
    model = machine(
        hidden_units=hidden_units,
        decoder="likelihood",
        scale=False,
        activation=activation,
        learning_rate_init=STEPS[activation],
        early_stopping=True,
        tol=1e-3,
        random_state=seed,
    )
    outputs = member_outputs(model.fit(X[:30000], y[:30000]), X[30000:], y[30000:])
    data, values, matrices = (outputs.y_true, outputs.y_pred), [], []
    warnings.simplefilter("ignore", SaturationWarning)  # the paper uses the plug-in
    for n_bins, delta in BINNINGS:
        bins = {"n_bins": n_bins, "delta": delta, "max_error": 1}
        joint = [
            diversity_score(*data, measure=m, method="plugin", **bins)
            for m in ("I_E", "I_SE")
        ]
        R, S = (pairwise_diversity(*data, measure=m, **bins) for m in ("I_E", "I_SE"))
        values.append(
            [*joint, R.sum(), S.sum(), R.sum() - R.trace(), S.sum() - S.trace()]
        )
        matrices.append([R, S])
    errors = 100 * (model.predict(X) != y).reshape(2, -1).mean(axis=1)
    return errors, values, matrices


def experiment(activation):
    """Errors, measures and matrices, each indexed [machine, hidden units, restart]."""
    X, y = make_d5(random_state=0)
    grid = list(product(MACHINES.values(), HIDDEN_UNITS, range(N_RESTARTS)))
    runs = Parallel(n_jobs=-1, return_as="generator")(
        delayed(run)(*g, activation, X, y) for g in grid
    )
    results = zip(*tqdm(runs, total=len(grid), disable=None))
    shape = len(MACHINES), len(HIDDEN_UNITS), N_RESTARTS
    return [np.reshape(part, shape + np.shape(part[0])) for part in results]


def counts(values):
    for index, (measure, published) in enumerate(MEASURES.items()):
        # A row for each triplet, and a column for each restart.
        first, second = values[..., index].swapaxes(2, 3).reshape(2, -1, N_RESTARTS)
        tests = [paired_ttest(a, b) for a, b in zip(first, second)]
        yield {
            "measure": measure,
            "monolithic greater": sum(t.statistic > 0 for t in tests),
            "of them significant": sum(
                t.statistic > 0 and t.pvalue < 0.05 for t in tests
            ),
            "significantly less": sum(
                t.statistic < 0 and t.pvalue < 0.05 for t in tests
            ),
            "published": published,
        }


def by_size(errors, values):
    for index, hidden_units in enumerate(HIDDEN_UNITS):
        row = {"hidden": hidden_units}
        for name, runs in zip(MACHINES, errors[:, index]):
            row[f"{name}: training"], row[f"{name}: test"] = runs.mean(axis=0)
        for count in list(counts(values[:, [index]]))[:4]:
            row[count["measure"]] = (
                "{monolithic greater} ({of them significant})".format(**count)
            )
        yield row


def report(activation, errors, values):
    rows = [
        {
            "machine": name,
            "ours": f"{e.mean():.2f} +/- {e.std():.2f}",
            "published": published,
        }
        for (name, published), e in zip(PUBLISHED_ERRORS.items(), errors[..., 1])
    ]
    show(f"{activation}: test error (%), over all sizes and restarts", rows)
    show("Of 220 triplets, with the paired test at 95%", list(counts(values)))
    show(
        "Error (%), and in how many of 20 binnings the monolithic machine's value is "
        "greater (significantly)",
        list(by_size(errors, values)),
        2,
    )


def plot(folder, values, matrices):
    import matplotlib.pyplot as plt

    from skdiversity.inspection import PairwiseDiversityDisplay

    folder.mkdir(parents=True, exist_ok=True)
    figure, axes = plt.subplots(2, 2, figsize=(8, 8), layout="constrained")
    for index, (ax, measure) in enumerate(zip(axes.flat, MEASURES)):
        monolithic, parallel = values[..., index].mean(axis=2)
        ax.scatter(parallel, monolithic, s=10, color="#0072b2")
        ax.axline((0, 0), slope=1, color="gray")
        ax.set(title=measure, xlabel="parallel", ylabel="monolithic")
    figure.savefig(folder / "ecoc_measures.png")

    units, binning = HIDDEN_UNITS.index(10), BINNINGS.index((6, 0.4))
    figure, axes = plt.subplots(2, 3, figsize=(14, 8), layout="constrained")
    for index, (row, letter) in enumerate(zip(axes, "RS")):
        first, second = (
            PairwiseDiversityDisplay(matrix, measure=letter)
            for matrix in matrices[:, units, :, binning, index].mean(axis=1)
        )
        titles = [*MACHINES, "monolithic - parallel"]
        for ax, display, title in zip(row, (first, second, first - second), titles):
            display.plot(ax=ax, cluster=False, mask_diagonal=False)
            ax.set_title(f"{letter}: {title}")
    figure.suptitle("10 hidden units, 6 bins, delta 0.4; means over the restarts")
    figure.savefig(folder / "ecoc_matrices.png")

    figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for ax, (n_bins, delta) in zip(axes, [(2, 0.1), (6, 0.4)]):
        runs = values[:, units, :, BINNINGS.index((n_bins, delta)), 0]
        ax.hist(runs.T, bins=15, label=list(MACHINES), color=["#e69f00", "#0072b2"])
        ax.set(title=f"10 hidden units, {n_bins} bins, delta {delta}")
        ax.set(xlabel="I_E", ylabel="restarts")
        ax.legend()
    figure.savefig(folder / "ecoc_histograms.png")


if __name__ == "__main__":
    folder = parser(__doc__, plot=True).parse_args().plot
    start = time.perf_counter()
    for activation in STEPS:
        errors, values, matrices = experiment(activation)
        report(activation, errors, values)
        if folder is not None:
            plot(folder / activation, values, matrices)
    print(f"\n{time.perf_counter() - start:.0f} seconds")
