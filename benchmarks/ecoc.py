"""The ECOC classifiers beside scikit-learn's OutputCodeClassifier."""

import os
import warnings
from functools import partial

import numpy as np
from _common import load, parser, show, timed, verdict
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    StratifiedShuffleSplit,
    cross_val_score,
    train_test_split,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skdiversity import ECOCClassifier, ECOCParallelClassifier
from skdiversity.datasets import make_d5
from skdiversity.ecoc import make_code

MULTICLASS = ["digits", "glass", "letter", "satimage", "soybean", "vehicle"]


def code_size(n_bits, n_classes):
    """scikit-learn rounds n_classes * code_size down."""
    return (n_bits + 0.5) / n_classes


def speed(name, X, y, n_bits, hidden_units, epochs, target):
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5 if name == "d5" else 0.25, random_state=0
    )
    # Neither side stops early, so both run the same epochs with the same steps.
    common = {
        "batch_size": 200,
        "learning_rate_init": 0.01,
        "max_iter": epochs,
        "n_iter_no_change": epochs,
        "random_state": 0,
    }
    ours = ECOCParallelClassifier(n_bits=n_bits, hidden_units=hidden_units, **common)
    size = code_size(n_bits, len(set(y)))
    peer = OutputCodeClassifier(
        MLPClassifier(hidden_units, **common), code_size=size, random_state=0
    )
    row = {"data": name}
    for side, model in (("ours", ours), ("peer", peer)):
        for n_jobs in (1, 2):
            fit = partial(model.set_params(n_jobs=n_jobs).fit, X, y)
            row[f"{side}, {n_jobs} (s)"] = timed(fit, 4)[0]
        row[f"{side} accuracy"] = model.score(X_test, y_test)
    ratio = min(row["peer, 1 (s)"], row["peer, 2 (s)"]) / row["ours, 1 (s)"]
    accurate = row["ours accuracy"] >= row["peer accuracy"] - 0.01
    return row | {
        "ratio": ratio,
        "target": target,
        "": verdict(ratio >= target and accurate),
    }


def errors(folder, most_bits):
    bases = {
        "logistic": LogisticRegression(max_iter=1000),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    for name in MULTICLASS:
        X, y = load(name, folder)
        n_classes = len(set(y))
        n_bits = make_code(n_classes).shape[1]
        n_bits = min(n_bits, most_bits or n_bits)
        # Small sets get more splits, and each split gives the peer a new random code.
        n_splits = 2 if len(y) > 5000 else 10
        splits = list(
            StratifiedShuffleSplit(n_splits, test_size=0.3, random_state=0).split(X, y)
        )
        for base, estimator in bases.items():
            makers = {
                "ours": partial(ECOCClassifier, estimator, n_bits=n_bits),
                "peer": partial(OutputCodeClassifier, estimator),
                "peer, same bits": partial(
                    OutputCodeClassifier,
                    estimator,
                    code_size=code_size(n_bits, n_classes),
                ),
            }
            row = {"data": name, "base": base, "bits": n_bits}
            for side, make in makers.items():
                scores = [
                    cross_val_score(
                        make_pipeline(
                            SimpleImputer(),
                            StandardScaler(),
                            make(random_state=seed, n_jobs=-1),
                        ),
                        X,
                        y,
                        cv=[split],
                    )
                    for seed, split in enumerate(splits)
                ]
                row[side] = 1 - np.mean(scores)
            yield row


if __name__ == "__main__":
    options = parser(__doc__, data=True)
    options.add_argument("--bits", type=int, help="cap the length of our default code")
    arguments = options.parse_args()
    folder = arguments.data
    # The variable reaches the worker processes too.
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y = load("digits", folder)
    timings = [
        speed("d5", *make_d5(random_state=0), 15, 10, 30, target=12),
        speed("digits", X / 16, y, 31, 100, 50, target=3),
    ]
    show("Fitting: ours on one job, against the peer's better of one and two", timings)
    rows = list(errors(folder, arguments.bits))
    show("Test error", rows)
    for peer, target in (("peer", 0.25), ("peer, same bits", 0.10)):
        gain = np.mean([1 - row["ours"] / row[peer] for row in rows])
        met = verdict(gain >= target)
        print(f"Lower than {peer}: {gain:.1%} (target {target:.0%}, {met})")
