"""The blenders beside AutoGluon's EnsembleSelection and scikit-learn's stacking.

Each pool is a NAME.npz with out-of-fold predictions `oof` for `y`, and predictions
`test` for `y_test`. AutoGluon runs in an environment of its own, with autogluon.core.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from _common import parser, peak_megabytes, show, timed
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from scipy.stats import gmean
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeCV

from skdiversity import ProbabilityBlender, RegressionBlender

# Our scoring, and AutoGluon's.
LOSSES = {
    "log loss": ("neg_log_loss", "log_loss"),
    "error rate": ("accuracy", "accuracy"),
    "1 - AUC": ("roc_auc_ovr", "roc_auc_ovr"),
    "RMSE": ("neg_root_mean_squared_error", "root_mean_squared_error"),
    "MAE": ("neg_mean_absolute_error", "mean_absolute_error"),
}
# The defaults were chosen on these: every other pool of each kind, by name.
CHOSEN_ON = {
    *("banana", "contraceptive", "german", "hpc", "phoneme", "satimage", "spambase"),
    *("ames", "concrete", "diamonds", "visits"),
}
FEW_ROWS, DRAWS = 250, 5


def loss_of(loss, y, prediction):
    if loss == "RMSE":
        return metrics.root_mean_squared_error(y, prediction)
    if loss == "MAE":
        return metrics.mean_absolute_error(y, prediction)
    if loss == "error rate":
        return np.mean(prediction.argmax(axis=1) != y)
    proba = prediction / prediction.sum(axis=1, keepdims=True)
    if loss == "log loss":
        return -np.log(np.maximum(proba[np.arange(len(y)), y], 1e-7)).mean()
    return 1 - metrics.roc_auc_score(np.eye(proba.shape[1])[y], proba)


def read_cases(folder):
    """(pool, loss, draw) -> X, y, X_test, y_test. Draw 0 has all rows."""
    cases = {}
    for path in sorted(folder.glob("*.npz")):
        pool = np.load(path)
        X, y = pool["oof"].astype(float), pool["y"]
        test = pool["test"].astype(float), pool["y_test"]
        rng = np.random.default_rng(0)
        draws = [rng.permutation(len(y))[:FEW_ROWS] for _ in range(DRAWS)]
        for draw, rows in enumerate([slice(None), *draws]):
            for loss in list(LOSSES)[:3] if X.ndim == 3 else list(LOSSES)[3:]:
                cases[path.stem, loss, draw] = X[rows], y[rows], *test
    return cases


def run_autogluon(python, jobs, repeats=1):
    """The weights and the time for each (X, y, loss)."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.npz") for i in range(len(jobs))]
        for path, (X, y, loss) in zip(paths, jobs):
            np.savez(path, X=X, y=y, metric=LOSSES[loss][1], repeats=repeats)
        script = Path(__file__).with_name("_autogluon.py")
        subprocess.run([python, script, folder], check=True)
        return [json.loads(path.with_suffix(".json").read_text()) for path in paths]


def greedy(weights, loss, X, y, test):
    """AutoGluon's weighted mean; under log loss, with the best temperature."""
    fitted, prediction = (np.tensordot(part, weights, (1, 0)) for part in (X, test))
    if loss != "log loss":
        return prediction

    def heated(proba, power):
        return softmax(power * np.log(np.maximum(proba, 1e-7)), axis=1)

    best = minimize_scalar(lambda t: loss_of(loss, y, heated(fitted, t)), bounds=(0, 9))
    return heated(prediction, best.x)


def stacking(X, y, test):
    """What StackingClassifier and StackingRegressor do with these predictions."""
    if X.ndim == 2:
        return RidgeCV().fit(X, y).predict(test)
    first = int(X.shape[2] == 2)
    X, test = (part[..., first:].reshape(len(part), -1) for part in (X, test))
    return LogisticRegression(max_iter=1000).fit(X, y).predict_proba(test)


def peer_losses(cases, python, cache):
    """Each peer's test loss in each case, read from the cache where it is there."""
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    new = [key for key in cases if str(key) not in known]
    jobs = [(*cases[key][:2], key[1]) for key in new]
    for key, result in zip(new, run_autogluon(python, jobs) if new else []):
        X, y, test, y_test = cases[key]
        predictions = {
            "plain mean": test.mean(axis=1),
            "stacking": stacking(X, y, test),
            "AutoGluon": greedy(result["weights"], key[1], X, y, test),
        }
        known[str(key)] = {
            name: float(loss_of(key[1], y_test, prediction))
            for name, prediction in predictions.items()
        }
    if cache:
        cache.write_text(json.dumps(known))
    return {key: known[str(key)] for key in cases}


def blender(loss, X):
    kind = RegressionBlender if X.ndim == 2 else ProbabilityBlender
    if X.shape[2:] == (2,):
        return kind(scoring=LOSSES[loss][0].removesuffix("_ovr"))
    return kind(scoring=LOSSES[loss][0])


def our_loss(loss, X, y, test, y_test, **parameters):
    model = blender(loss, X).set_params(**parameters).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    return loss_of(loss, y_test, predict(test))


def ratios(results, loss, few, pools):
    """The geometric mean of each method's loss over AutoGluon's."""
    rows = [
        row
        for (pool, own, draw), row in results.items()
        if own == loss and (draw > 0) == few and pool in pools
    ]
    return {
        name: gmean([row[name] / row["AutoGluon"] for row in rows])
        for name in (rows[0] if rows else ())
        if name != "AutoGluon"
    }


def quality(folder, python, cache):
    cases = read_cases(folder)
    results = peer_losses(cases, python, cache)
    for key, case in cases.items():
        results[key]["blend"] = our_loss(key[1], *case)
        results[key]["blend of 4"] = our_loss(key[1], *case, max_members=4)
    pools = {pool for pool, _, _ in cases}
    parts = {"all": pools, "chosen on": CHOSEN_ON, "others": pools - CHOSEN_ON}
    for few, size in [(False, "all rows"), (True, f"{FEW_ROWS} rows")]:
        rows = [
            {"loss": loss, "pools": name, **ratios(results, loss, few, part)}
            for name, part in parts.items()
            for loss in LOSSES
        ]
        show(f"Test loss over AutoGluon's, fitted on {size}", rows)
    rows = [
        {"pool": pool}
        | {loss: ratios(results, loss, False, {pool}).get("blend") for loss in LOSSES}
        for pool in sorted(pools)
    ]
    known = {loss: [row[loss] for row in rows if row[loss]] for loss in LOSSES}
    rows.append({"pool": "median"} | {k: np.median(v) for k, v in known.items()})
    show("The blend's test loss over AutoGluon's, by pool", rows)


def generated(loss, n_samples, n_members=50):
    """Members of unequal skill, with shared errors."""
    rng = np.random.default_rng(0)
    signal, shared = rng.normal(size=(2, n_samples, 1))
    X = rng.normal(size=(n_samples, n_members))
    X *= rng.uniform(0.3, 1.5, n_members)
    X += 2 * signal + shared * rng.uniform(0, 1, n_members)
    if loss == "RMSE":
        return X, 2 * signal[:, 0] + rng.normal(size=n_samples)
    y = (rng.uniform(size=n_samples) < expit(2 * signal[:, 0])).astype(int)
    return np.stack([expit(-X), expit(X)], axis=2), y


def speed(python):
    rows = []
    for loss in ("log loss", "RMSE"):
        X, y = generated(loss, 100_000)
        peer = run_autogluon(python, [(X, y, loss)], repeats=2)[0]["seconds"]
        model = blender(loss, X)
        seconds = timed(lambda: model.fit(X, y), 3)[0]  # noqa: B023
        memory = peak_megabytes(lambda: model.fit(X, y)) * 1e6 / X.nbytes  # noqa: B023
        X, y = generated(loss, 1_000_000)
        tenfold = timed(lambda: model.fit(X, y), 2)[0]  # noqa: B023
        rows.append(
            {
                "loss": loss,
                "AutoGluon, s": peer,
                "blend, s": seconds,
                "times faster": peer / seconds,
                "time for 10x the rows": tenfold / seconds,
                "memory / input": memory,
            }
        )
    show("Fitting 100,000 samples x 50 members", rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--autogluon", metavar="PYTHON", required=True)
    arguments.add_argument("--pools", type=Path, metavar="DIR", help="measure losses")
    arguments.add_argument("--cache", type=Path, help="a file for the peers' losses")
    arguments.add_argument("--speed", action="store_true", help="measure times")
    options = arguments.parse_args()
    if not (options.pools or options.speed):
        arguments.error("give --pools, --speed or both")
    if options.pools:
        quality(options.pools, options.autogluon, options.cache)
    if options.speed:
        speed(options.autogluon)
