"""Does diversity on a sample find errors, and classes held out of training?"""

import warnings
from pathlib import Path

import numpy as np
from _common import load, parser, show
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdiversity import ProbabilityBlender, member_outputs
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


def aurocs(is_sought, proba, of_members):
    """How well each kind of doubt ranks the rows that are sought first."""
    doubts = {"confidence": -proba.max(axis=1)}
    doubts |= {m: diversity_samples(of_members, measure=m) for m in MEASURES}
    return {key: roc_auc_score(is_sought, doubt) for key, doubt in doubts.items()}


def with_new_classes(X, y, seed):
    """A fifth of the classes is new. Each model learns from up to 4,000 rows."""
    classes = np.random.default_rng(seed).permutation(np.unique(y))
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    new = classes[: len(classes) // 5]
    known, is_new = np.flatnonzero(~np.isin(y, new))[:4000], np.isin(y_test, new)
    for name, model in ensembles(seed):
        model.fit(X[known], y[known])
        proba = model.predict_proba(X_test)
        of_members = member_outputs(model, X_test, response="predict_proba").y_pred
        yield ("new classes", name), aurocs(is_new, proba, of_members)
        is_wrong = (model.predict(X_test) != y_test)[~is_new]
        yield ("errors", name), aurocs(is_wrong, proba[~is_new], of_members[~is_new])


def errors_of_blends(folder):
    """The test errors of a blend of each pool of classifiers, if it has 20."""
    for path in sorted(folder.glob("*.npz")):
        pool = np.load(path)
        if pool["oof"].ndim < 3:
            continue
        blend = ProbabilityBlender().fit(pool["oof"], pool["y"])
        test = pool["test"]
        if (is_wrong := blend.predict(test) != pool["y_test"]).sum() >= 20:
            proba, kept = blend.predict_proba(test), test[:, blend.support_]
            yield {"pool": path.stem} | aurocs(is_wrong, proba, kept)


if __name__ == "__main__":
    arguments = parser(__doc__, data=True)
    arguments.add_argument(
        "--pools",
        type=Path,
        metavar="DIR",
        help="as in blending.py, for a blend's errors",
    )
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    rows = {"new classes": [], "errors": []}
    for data in "digits", "letter":
        X, y = load(data, args.data)
        for runs in zip(*(with_new_classes(X, y, seed) for seed in range(5))):
            (sought, name), first = runs[0]
            means = {key: np.mean([run[key] for _, run in runs]) for key in first}
            rows[sought].append({"data": data, "ensemble": name} | means)
    for sought, table in rows.items():
        show(f"AUROC for finding {sought}, over five draws of the new classes", table)
    if args.pools:
        table = list(errors_of_blends(args.pools))
        means = {key: np.mean([row[key] for row in table]) for key in first}
        show("AUROC for finding a blend's errors", [*table, {"pool": "mean"} | means])
