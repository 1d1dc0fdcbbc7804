"""BKS: accuracy beside other combiners, speed beside pusion, and memory.

pusion's pins are too old to install, so: pip install --no-deps pusion
"""

import importlib.util
import pickle
import sys
import warnings

import numpy as np
from _common import ALL_SETS, load, parser, peak_megabytes, show, timed
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skdiversity import BKSClassifier, BKSCombiner, member_outputs

MEMBERS = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("tree", DecisionTreeClassifier(random_state=0)),
    ("bayes", GaussianNB()),
    ("neighbours", KNeighborsClassifier(5)),
    ("lda", LinearDiscriminantAnalysis()),
]


def errors_on_split(X, y, train, test):
    warnings.simplefilter("ignore")  # some classes have fewer samples than folds
    X = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[train]).transform(X)
    models = {
        "hard vote": VotingClassifier(MEMBERS),
        "BKS": BKSClassifier(MEMBERS),
        "published BKS": BKSClassifier(MEMBERS, smoothing=0),
        "stacking": StackingClassifier(MEMBERS, LogisticRegression(max_iter=1000)),
    }
    errors = [
        1 - m.fit(X[train], y[train]).score(X[test], y[test]) for m in models.values()
    ]
    alone = member_outputs(models["BKS"], X[test]).y_pred != y[test, None]
    return dict(zip(models, errors)), alone.mean(axis=0)


def accuracy(folder):
    for name in ALL_SETS:
        X, y = load(name, folder)
        splits = StratifiedShuffleSplit(
            3 if len(y) > 5000 else 20, test_size=0.3, random_state=0
        )
        runs = Parallel(n_jobs=-1)(
            delayed(errors_on_split)(X, y, *split) for split in splits.split(X, y)
        )
        combined, alone = zip(*runs)
        means = {key: np.mean([run[key] for run in combined]) for key in combined[0]}
        yield {"data": name} | means | {"best member": np.mean(alone, axis=0).min()}


def noisy_labels(n_samples, n_members, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_samples)
    guesses = rng.integers(n_classes, size=(n_samples, n_members))
    return np.where(rng.random(guesses.shape) < 0.7, y[:, None], guesses), y


def pusion_bks():
    """Its package's __init__ imports PyTorch, which its BKS does not use."""
    sys.modules["pusion"] = importlib.util.module_from_spec(
        importlib.util.find_spec("pusion")
    )
    module = importlib.import_module("pusion.core.behaviour_knowledge_space_combiner")
    return module.BehaviourKnowledgeSpaceCombiner()


def speed():
    labels, y = noisy_labels(20_000, 7, 10)
    ours, predicted = timed(
        lambda: BKSCombiner(smoothing=0).fit(labels, y).predict(labels)
    )
    peer, tensor, truth = (
        pusion_bks(),
        np.eye(10, dtype=int)[labels.T],
        np.eye(10, dtype=int)[y],
    )

    def train_and_combine():
        peer.train(tensor, truth)
        return peer.combine(tensor)

    theirs, fused = timed(train_and_combine, 1)
    np.testing.assert_array_equal(predicted, fused.argmax(axis=1))
    return {"ours (s)": ours, "pusion (s)": theirs, "ratio": theirs / ours}


def memory():
    labels, y = noisy_labels(1_000_000, 50, 26)
    for n_cells in (1000, 100_000, 1_000_000):
        rows = np.arange(len(y)) % n_cells
        model, X = BKSCombiner(), labels[rows]

        def fit_and_predict(model=model, X=X, rows=rows):
            model.fit(X, y[rows]).predict(X)

        yield {
            "seconds": timed(fit_and_predict, 1)[0],
            "cells": model.counts_.shape[0],
            "peak MB": peak_megabytes(fit_and_predict),
            "pickle MB": len(pickle.dumps(model)) / 1e6,
        }


if __name__ == "__main__":
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--only", choices=["accuracy", "speed", "memory"])
    args = arguments.parse_args()
    if args.only in (None, "accuracy"):
        rows = list(accuracy(args.data))
        show("Test error", rows)
        for key in ("BKS", "published BKS", "stacking", "best member"):
            gain = np.mean([1 - row[key] / row["hard vote"] for row in rows])
            print(f"{key}: {gain:.1%} lower than the hard vote")
    if args.only in (None, "speed"):
        show("Fit and predict, 20,000 samples x 7 members, 10 classes", [speed()])
    if args.only in (None, "memory"):
        title = "Fit and predict, 1,000,000 samples x 50 members, 26 classes"
        show(title, list(memory()), 1)
