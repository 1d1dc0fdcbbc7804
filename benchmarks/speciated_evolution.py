"""Repeat the experiment of Kim and Cho, and take their method apart.

Which distance evolves the best ensemble, and what does each step add? A quarter of the
data is the test set. The baselines train on all the rest. The defaults were chosen on
the splits with seeds from 100 up, which are not used here.
"""

import time
import warnings
from itertools import combinations

import numpy as np
from _common import ALL_SETS, load, parser, show
from joblib import Parallel, delayed
from scipy.stats import sem, ttest_ind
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
ABLATIONS = {
    "defaults": {},
    "no sharing": {"sharing_radius": 0},
    # As many epochs in all, with no selection, crossover or mutation between them.
    "no evolution": {"n_generations": 1, "n_epochs": 200},
    "train on 2/3": {"validation_fraction": 1 / 3},
    "alpha=0.3": {"alpha": 0.3},
    "32 units, 5 epochs": {"hidden_units": 32, "n_epochs": 5},
    "the last three": {
        "validation_fraction": 1 / 3,
        "alpha": 0.3,
        "hidden_units": 32,
        "n_epochs": 5,
    },
}


def split(X, y, seed):
    warnings.simplefilter("ignore")  # the MLP may stop at max_iter
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    prepare = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
    return prepare.transform(X), prepare.transform(X_test), y, y_test


def run(X, y, seed):
    X, X_test, y, y_test = split(X, y, seed)
    # The paper's split is 2:1:1 into training, validation and test.
    models = [
        SpeciatedEnsembleClassifier(distance=d, validation_fraction=1 / 3)
        for d in DISTANCES
    ]
    models += [MLPClassifier(max_iter=1000), RandomForestClassifier()]
    scores = [
        100 * model.set_params(random_state=seed).fit(X, y).score(X_test, y_test)
        for model in models
    ]
    return scores, [model.history_ for model in models[: len(DISTANCES)]]


def ablate(X, y, seed):
    """The test accuracy (%) of each variant on one split."""
    X, X_test, y, y_test = split(X, y, seed)
    peer = MLPClassifier(max_iter=1000, random_state=seed).fit(X, y)
    answers = {"one MLP": peer.predict(X_test)}
    for name, params in ABLATIONS.items():
        model = SpeciatedEnsembleClassifier(random_state=seed, **params).fit(X, y)
        answers[name] = model.predict(X_test)
        if name in ("defaults", "no evolution"):
            proba = np.array([net.predict_proba(X_test) for net in model.population_])
            for how, networks in {
                "mean for BKS": model.selected_,
                "mean of all": slice(None),
                "fittest alone": model.selected_[:1],
            }.items():
                best = proba[networks].mean(axis=0).argmax(axis=1)
                answers[f"{name}, {how}"] = model.classes_[best]
    return {name: 100 * np.mean(answer == y_test) for name, answer in answers.items()}


def ablation(folder, most_samples):
    runs = []
    for name in ALL_SETS:
        X, y = load(name, folder)
        if len(y) > most_samples:
            X, _, y, _ = train_test_split(
                X, y, train_size=most_samples, stratify=y, random_state=0
            )
        jobs = (delayed(ablate)(X, y, seed) for seed in range(N_RUNS))
        runs.append(Parallel(n_jobs=-1)(jobs))
    scores = {
        variant: np.array([[one[variant] for one in each] for each in runs])
        for variant in runs[0][0]
    }
    for variant, values in scores.items():
        row = {"variant": variant} | dict(zip(ALL_SETS, values.mean(axis=1)))
        row["mean"] = values.mean()
        for other in ("one MLP", "defaults"):
            gain = (values - scores[other]).mean(axis=0)
            row[f"minus {other}"] = f"{gain.mean():+.2f} +/- {sem(gain):.2f}"
        yield row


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


def distances(folder, figures):
    for name in ("breast_cancer_wisconsin", "vehicle", "glass"):
        X, y = load(name, folder)
        runs = Parallel(n_jobs=-1)(delayed(run)(X, y, seed) for seed in range(N_RUNS))
        accuracies, histories = zip(*runs)
        scores = dict(zip(DISTANCES + BASELINES, np.transpose(accuracies)))
        report(name, scores, name == "breast_cancer_wisconsin")
        if figures is not None:
            plot(figures / f"{name}.png", scores, histories)


if __name__ == "__main__":
    options = parser(__doc__, data=True, plot=True)
    options.add_argument(
        "--only", choices=["distances", "ablation"], help="run one part"
    )
    options.add_argument(
        "--samples", type=int, default=2000, help="the ablation's cap on a data set"
    )
    arguments = options.parse_args()
    start = time.perf_counter()
    if arguments.only != "ablation":
        distances(arguments.data, arguments.plot)
    if arguments.only != "distances":
        rows = list(ablation(arguments.data, arguments.samples))
        show("Test accuracy (%); differences with their standard error", rows, 2)
    print(f"\n{time.perf_counter() - start:.0f} seconds")
