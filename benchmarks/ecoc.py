"""The ECOC classifiers and codes beside scikit-learn's multiclass strategies."""

import os
import warnings
from functools import partial

import numpy as np
from _common import load, parser, show, timed
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    StratifiedShuffleSplit,
    cross_val_score,
    train_test_split,
)
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skdiversity import ECOCClassifier, ECOCParallelClassifier
from skdiversity.datasets import make_d5
from skdiversity.ecoc import make_code

MULTICLASS = ["digits", "glass", "letter", "satimage", "soybean", "vehicle"]
LEARNERS = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "a tree": DecisionTreeClassifier(random_state=0),
}


def code_size(n_bits, n_classes):
    """scikit-learn rounds n_classes * code_size down."""
    return (n_bits + 0.5) / n_classes


def speed(name, X, y, n_bits, hidden_units, epochs):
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
    ours = ECOCParallelClassifier(
        n_bits=n_bits,
        hidden_units=hidden_units,
        decoder="likelihood",
        scale=False,
        **common,
    )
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
    return row | {"ratio": ratio}


def error(model, X, y):
    """In percent. Small sets get more splits, and each split a new random code."""
    n_splits = 2 if len(y) > 5000 else 10
    splits = StratifiedShuffleSplit(n_splits, test_size=0.3, random_state=0)
    scores = []
    for seed, split in enumerate(splits.split(X, y)):
        if hasattr(model, "code") or hasattr(model, "code_size"):
            model.set_params(random_state=seed)
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
        scores.append(cross_val_score(pipeline, X, y, cv=[split]))
    return 100 * (1 - np.mean(scores))


def errors(learner, folder, most_bits):
    ours = partial(ECOCClassifier, learner, decoder="likelihood", n_jobs=-1)
    peer = partial(OutputCodeClassifier, learner, n_jobs=-1)
    for name in MULTICLASS:
        X, y = load(name, folder)
        n_classes = len(set(y))
        n_bits = make_code(n_classes).shape[1]
        n_bits = min(n_bits, most_bits or n_bits)
        models = {
            "auto": ours(n_bits=n_bits),
            "sparse": ours(code="sparse"),
            "ovo": ours(code="ovo"),
            "OutputCode": peer(),
            "same bits": peer(code_size=code_size(n_bits, n_classes)),
            "OneVsOne": OneVsOneClassifier(learner, n_jobs=-1),
            "alone": learner,
        }
        row = {key: error(model, X, y) for key, model in models.items()}
        yield {"data": name, "bits": n_bits} | row


if __name__ == "__main__":
    options = parser(__doc__, data=True)
    options.add_argument("--bits", type=int, help="cap the length of our default code")
    options.add_argument("--only", choices=["speed", "errors"], help="run one part")
    arguments = options.parse_args()
    # The variable reaches the worker processes too.
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore", ConvergenceWarning)
    if arguments.only != "errors":
        X, y = load("digits", arguments.data)
        timings = [
            speed("d5", *make_d5(random_state=0), 15, 10, 30),
            speed("digits", X / 16, y, 31, 100, 50),
        ]
        title = "Fitting: ours on one job, against the peer's better of one and two"
        show(title, timings)
    if arguments.only != "speed":
        for name, learner in LEARNERS.items():
            rows = list(errors(learner, arguments.data, arguments.bits))
            means = {k: np.mean([row[k] for row in rows]) for k in list(rows[0])[2:]}
            mean = {"data": "mean", "bits": ""} | means
            show(f"Test error (%) with {name}", [*rows, mean], 2)
