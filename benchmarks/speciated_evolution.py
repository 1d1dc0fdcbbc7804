"""Repeat the experiment of Kim and Cho: which distance evolves the best ensemble?

The data is split 2:1:1 into training, validation and test. The baselines train on the
first two parts together.
"""

import time
import warnings
from itertools import combinations

import numpy as np
from _common import load, parser, show, verdict
from joblib import Parallel, delayed
from scipy.stats import ttest_ind
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdiversity import SpeciatedEnsembleClassifier

DISTANCES = ("symmetric_kl", "average_output", "pearson_proba")
BASELINES = ("one MLP", "random forest")
PUBLISHED = ("KL is better", "KL is better", "no difference")
N_RUNS = 10


def run(X, y, seed):
    warnings.simplefilter("ignore")  # the MLP may stop at max_iter
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    models = [SpeciatedEnsembleClassifier(distance=d) for d in DISTANCES]
    models += [MLPClassifier(max_iter=1000), RandomForestClassifier()]
    scores = []
    for model in models:
        model.set_params(random_state=seed)
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
        scores.append(100 * pipeline.fit(X, y).score(X_test, y_test))
    return scores, [model.history_ for model in models[: len(DISTANCES)]]


def report(name, scores, is_published):
    show(
        f"{name}: test accuracy (%) over {N_RUNS} runs",
        [
            {"model": k, "mean": v.mean(), "deviation": v.std(ddof=1)}
            for k, v in scores.items()
        ],
        2,
    )
    rows = []
    for (a, b), published in zip(combinations(DISTANCES, 2), PUBLISHED):
        test = ttest_ind(scores[a], scores[b])
        finding = f"{a if test.statistic > 0 else b} is better"
        rows.append(
            {"pair": f"{a} - {b}", "t": test.statistic, "p": test.pvalue}
            | {"at p = 0.1": finding if test.pvalue < 0.1 else "no difference"}
            | ({"published": published} if is_published else {})
        )
    show("Unpaired tests", rows)
    if is_published:
        needed = max(96, max(scores[b].mean() for b in BASELINES) - 0.5)
        for distance in DISTANCES:
            met = verdict(scores[distance].mean() >= needed)
            print(f"{distance} >= {needed:.2f}: {met}")


def plot(path, scores, histories):
    import matplotlib.pyplot as plt

    figure, (left, middle, right) = plt.subplots(
        1, 3, figsize=(14, 4), layout="constrained"
    )
    left.boxplot(list(scores.values()))
    left.set_xticks(range(1, len(scores) + 1), list(scores), rotation=20)
    left.set(ylabel="test accuracy (%)", title=path.stem)
    for distance, runs, color in zip(
        DISTANCES, zip(*histories), ("#0072b2", "#e69f00", "#009e73")
    ):
        fitness, diversity = (
            np.mean([history[key] for history in runs], axis=0)
            for key in ("mean_fitness", "diversity")
        )
        middle.plot(fitness, label=distance, color=color)
        right.plot(diversity / diversity[0], color=color)
    middle.set(xlabel="generation", ylabel="mean fitness")
    right.set(xlabel="generation", ylabel="mean distance, relative to the first")
    middle.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


if __name__ == "__main__":
    arguments = parser(__doc__, data=True, plot=True).parse_args()
    start = time.perf_counter()
    for name in ("breast_cancer_wisconsin", "vehicle", "glass"):
        X, y = load(name, arguments.data)
        runs = Parallel(n_jobs=-1)(delayed(run)(X, y, seed) for seed in range(N_RUNS))
        accuracies, histories = zip(*runs)
        scores = dict(zip(DISTANCES + BASELINES, np.transpose(accuracies)))
        report(name, scores, name == "breast_cancer_wisconsin")
        if arguments.plot is not None:
            plot(arguments.plot / f"{name}.png", scores, histories)
    print(f"\n{time.perf_counter() - start:.0f} seconds")
