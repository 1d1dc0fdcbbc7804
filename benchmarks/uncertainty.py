"""Does diversity on a sample find classes that were held out of training?"""

import warnings

import numpy as np
from _common import load, parser, show
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdiversity import member_outputs
from skdiversity.metrics import diversity_samples

MEASURES = (
    "mutual_information",
    "predictive_entropy",
    "member_entropy",
    "label_disagreement",
)


def ensembles(seed):
    networks = [
        (
            f"mlp_{k}",
            MLPClassifier(
                max_iter=60, learning_rate_init=0.005, random_state=5 * seed + k
            ),
        )
        for k in range(5)
    ]
    yield "forest", RandomForestClassifier(random_state=seed)
    yield (
        "five MLPs",
        make_pipeline(StandardScaler(), VotingClassifier(networks, voting="soft")),
    )


def aurocs(X, y, seed):
    """A fifth of the classes is new. Each model learns from up to 4,000 rows."""
    classes = np.random.default_rng(seed).permutation(np.unique(y))
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    new = classes[: len(classes) // 5]
    known, is_new = np.flatnonzero(~np.isin(y, new))[:4000], np.isin(y_test, new)
    for name, model in ensembles(seed):
        model.fit(X[known], y[known])
        proba = member_outputs(model, X_test, response="predict_proba").y_pred
        doubts = {"confidence": -proba.mean(axis=1).max(axis=1)}
        doubts |= {m: diversity_samples(proba, measure=m) for m in MEASURES}
        yield name, {key: roc_auc_score(is_new, doubt) for key, doubt in doubts.items()}


if __name__ == "__main__":
    arguments = parser(__doc__, data=True).parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for data in "digits", "letter":
        X, y = load(data, arguments.data)
        for runs in zip(*(aurocs(X, y, seed) for seed in range(5))):
            means = {key: np.mean([run[key] for _, run in runs]) for key in runs[0][1]}
            rows.append({"data": data, "ensemble": runs[0][0]} | means)
    show("AUROC for finding new classes, over five draws of them", rows)
