"""The default I_E on small folds, beside the other methods, and on repeated rows."""

import warnings
from collections import defaultdict

import numpy as np
from _common import load, parser, show
from _structures import OTHER_STRUCTURES
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from skdiversity import ECOCMonolithicClassifier, ECOCParallelClassifier, member_outputs
from skdiversity.datasets import make_dependent_errors
from skdiversity.metrics import mutual_information_error

LISTED = ["independent", "difficulty", "families", "twins", "chain"]
N_ROWS, N_MEMBERS, MOST_FOLDS = 3000, 50, 40
REPEATED = [
    ("independent", 300, 30, 0.2),
    ("independent", 300, 30, 0.03),
    ("independent", 300, 8, 0.4),
    ("independent", 100, 100, 0.2),
    ("independent", 2000, 50, 0.2),
    ("difficulty", 300, 30, 0.2),
    ("twins", 300, 30, 0.2),
]
MODELS = {
    "forest": RandomForestClassifier(N_MEMBERS, random_state=1),
    "monolithic": ECOCMonolithicClassifier(tol=1e-3, random_state=1),
    "parallel": ECOCParallelClassifier(hidden_units=20, tol=3e-3, random_state=1),
}


def simulated(structure):
    if callable(structure):
        wrong, truth = structure(np.random.default_rng(1), N_ROWS, N_MEMBERS)
        return structure.__name__, wrong, truth
    y, y_pred, truth = make_dependent_errors(
        N_ROWS, N_MEMBERS, structure=structure, random_state=1
    )
    return structure, y_pred != y[:, None], truth


def real(name, kind, folder):
    X, y = load(name, folder)
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=min(2000, len(y) // 3), random_state=1
    )
    model = MODELS[kind]
    if kind != "forest":
        model.set_params(decoder="likelihood")  # the decoder plays no part in I_E
    outputs = member_outputs(model.fit(X, y), X_test[:N_ROWS], y_test[:N_ROWS])
    answers = outputs.y_pred if kind == "forest" else outputs.y_pred > 0.5
    return (
        f"{kind}, {name}",
        answers != outputs.y_true.reshape(len(answers), -1),
        np.nan,
    )


def over_folds(wrong, size, method="auto"):
    folds = np.split(wrong, np.arange(size, len(wrong) + 1, size))[:-1][:MOST_FOLDS]
    return [
        mutual_information_error(np.zeros(size, bool), fold, method=method)
        for fold in folds
    ]


def row(make, *arguments):
    warnings.simplefilter("ignore")
    name, wrong, truth = make(*arguments)
    # The small folds cover these rows, so chance in the draw of rare ones drops out.
    first = wrong[: 30 * MOST_FOLDS]
    small = {size: over_folds(first, size) for size in (30, 100, 300)}
    return {
        "errors": name,
        "truth": truth,
        "pooled": over_folds(first, len(first))[0],
        **{size: np.mean(values) for size, values in small.items()},
        "least": min(map(min, small.values())),
        **{
            f"1000, {method}": np.mean(over_folds(wrong, 1000, method))
            for method in ("auto", "heldout", "plugin")
        },
    }


def repeated(structure, n_rows, n_members, error_rate):
    """The mean over five tables whose rows are repeated in several ways."""
    each, values = np.arange(n_rows), defaultdict(list)
    for seed in range(5):
        y, y_pred, truth = make_dependent_errors(
            n_rows,
            n_members,
            structure=structure,
            error_rate=error_rate,
            random_state=seed,
        )
        rng = np.random.default_rng(seed)
        for way, rows in {
            "once": each,
            "10% again": np.r_[each, each[: n_rows // 10]],
            "twice": np.tile(each, 2),
            "adjacent": np.repeat(each, 2),
            "shuffled": rng.permutation(np.tile(each, 2)),
            "3 times": rng.permutation(np.tile(each, 3)),
            "10 times": rng.permutation(np.tile(each, 10)),
            "bootstrap": rng.choice(each, n_rows),
        }.items():
            values[way].append(mutual_information_error(y[rows], y_pred[rows]))
    table = {
        "errors": structure,
        "rows": n_rows,
        "members": n_members,
        "error rate": error_rate,
        "truth": truth,
    }
    return table | {way: np.mean(found) for way, found in values.items()}


if __name__ == "__main__":
    folder = parser(__doc__, data=True).parse_args().data
    cases = [(simulated, structure) for structure in LISTED + OTHER_STRUCTURES]
    cases += [
        (real, name, kind, folder) for kind in MODELS for name in ("digits", "satimage")
    ]
    cases += [(real, "letter", "forest", folder)]
    rows = Parallel(n_jobs=-1)(delayed(row)(*case) for case in cases)
    show("I_E in nats: the mean over folds of so many rows", rows, 2)
    rows = Parallel(n_jobs=-1)(delayed(repeated)(*case) for case in REPEATED)
    show("I_E in nats, where rows are repeated", rows, 2)
