"""The learned decoder beside the likelihood decoder, and the learner without a code."""

import time
import warnings

import numpy as np
import pandas as pd
from _common import load, parser, show
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from skdiversity import ECOCClassifier, ECOCMonolithicClassifier, ECOCParallelClassifier

MULTICLASS = ["letter", "satimage", "digits", "glass", "soybean", "vehicle"]
LOGISTIC, TREE = LogisticRegression(max_iter=1000), DecisionTreeClassifier()
LEARNERS = {
    "logistic regression": (ECOCClassifier(LOGISTIC), LOGISTIC),
    "a tree": (ECOCClassifier(TREE), TREE),
    "monolithic": (ECOCMonolithicClassifier(), MLPClassifier()),
    "parallel": (ECOCParallelClassifier(), MLPClassifier()),
}


def run(learner, name, seed, folder):
    warnings.simplefilter("ignore")
    X, y = load(name, folder)
    X, X_test, y, y_test = train_test_split(
        scale(SimpleImputer().fit_transform(X)),
        y,
        train_size=min(3000, int(0.7 * len(y))),
        stratify=y,
        random_state=seed,
    )
    coded, alone = (clone(m).set_params(random_state=seed) for m in LEARNERS[learner])
    fixed = clone(coded).set_params(decoder="likelihood")
    row, seconds = {"learner": learner, "data": name}, {}
    for key, model in {"alone": alone, "likelihood": fixed, "auto": coded}.items():
        start = time.process_time()
        model.fit(X, y)
        seconds[key] = time.process_time() - start
        row[f"error, {key}"] = 100 * np.mean(model.predict(X_test) != y_test)
        row[f"log loss, {key}"] = log_loss(y_test, model.predict_proba(X_test))
    return row | {"time over likelihood's": seconds["auto"] / seconds["likelihood"]}


if __name__ == "__main__":
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    arguments = arguments.parse_args()
    runs = Parallel(n_jobs=-1)(
        delayed(run)(learner, name, seed, arguments.data)
        for name in MULTICLASS
        for learner in arguments.learners
        for seed in range(1 if name in MULTICLASS[:3] else 5)
    )
    by_set = pd.DataFrame(runs).groupby(["learner", "data"]).mean()
    show("Each set", by_set.reset_index(), 2)
    show("Means over the sets", by_set.groupby("learner").mean().reset_index())
