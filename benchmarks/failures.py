"""Are planted slices and wrong labels found, and is nothing found where none is?"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from _common import parser, show

from skdiversity._losses.estimate import Units
from skdiversity.inspection import DiversityReport
from skdiversity.inspection._report.findings.slices import find_slices


def features(rng, n):
    """Seven normal columns, one with gaps; a count; and two of text."""
    X = pd.DataFrame(rng.normal(size=(n, 7)), columns=list("abcdefg"))
    X.loc[rng.random(n) < 0.2, "g"] = np.nan
    X["calls"] = rng.integers(10, size=n)
    X["plan"] = rng.choice(list("vwxyz"), n)
    X["region"] = rng.choice(list("ABCDEFGHIJ"), n)
    return X


PLANTED = {
    "two numbers": lambda X: (X.a > 0.69) & (X.b <= -0.69),
    "a tail and a half": lambda X: (X.a > 1.175) & (X.b <= 0),
    "text and a count": lambda X: (X.plan == "x") & (X.calls > 6),
    "three texts and a number": lambda X: X.region.isin(list("BEH")) & (X.c > 0.84),
    "a gap and a number": lambda X: X.g.isna() & (X.d <= -0.52),
}


def rows_of(X, conditions):
    inside = np.ones(len(X), bool)
    for condition in conditions:
        column, op, value = X[condition["column"]], condition["op"], condition["value"]
        if op in ("<=", ">"):
            inside &= column <= value if op == "<=" else column > value
        else:
            inside &= column.isin(value) if op == "in" else column.isna()
    return inside


def planted(name, seed):
    """The first slice's Jaccard index with the true one, and the number of slices."""
    rng = np.random.default_rng(seed)
    X = features(rng, 4000)
    truth = PLANTED[name](X)
    errors = rng.random(4000) < np.where(truth, 0.3, 0.05)
    slices = find_slices(X, errors.astype(float), Units.of(4000), seed=seed)
    inside = rows_of(X, slices[0]["conditions"]) if slices else truth & False
    return (inside & truth).sum() / (inside | truth).sum(), len(slices)


def in_vain(kind, n_groups, seed):
    """With groups, both X and the loss vary mostly between them."""
    rng, n = np.random.default_rng(seed), 4000
    X, groups, level = features(rng, n), None, np.ones(n)
    if n_groups:
        groups = rng.integers(n_groups, size=n)
        X = features(rng, n_groups).iloc[groups].assign(a=X.a.to_numpy())
        level = rng.gamma(1, size=n_groups)[groups]
    if kind == "errors":
        losses = (rng.random(n) < 0.1 * level).astype(float)
    else:
        losses = level * rng.standard_t(3, n) ** 2
    return bool(find_slices(X, losses, Units.of(n, None, groups), seed=seed))


def seconds(n_rows=100_000, n_columns=100):
    """With three slices, so that the search runs in full."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    inside = ((X[:, :3] > 0.7) & (X[:, 3:6] > 0.7)).any(axis=1)
    errors = (rng.random(n_rows) < np.where(inside, 0.3, 0.05)).astype(float)
    start = time.process_time()
    slices = find_slices(X, errors, Units.of(n_rows))
    return {"seconds": time.process_time() - start, "slices": len(slices)}


def flipped_in_first_50(pool, seed):
    rng, y = np.random.default_rng(seed), pool["y_test"].copy()
    n_classes = pool["test"].shape[2]
    flipped = rng.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + rng.integers(1, n_classes, len(flipped))) % n_classes
    report = DiversityReport.from_predictions(y, pool["test"], remedies=False)
    return np.isin(report.to_dict()["failures"]["rows"][:50], flipped).sum()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--pools", type=Path, help="a folder of NAME.npz files")
    arguments.add_argument("--runs", type=int, default=200)
    args = arguments.parse_args()
    seeds, rows = range(args.runs), []
    for name in PLANTED:
        jaccard, count = np.array([planted(name, seed) for seed in seeds]).T
        rows.append(
            {
                "slice": name,
                "found": np.mean(jaccard >= 0.7),
                "median Jaccard": np.median(jaccard),
                "with a second slice": np.mean(count > 1),
            }
        )
    show("Planted slices", rows)
    rows = [
        {
            "loss": kind,
            "groups": n_groups,
            "reported": np.mean([in_vain(kind, n_groups, seed) for seed in seeds]),
        }
        for kind in ("errors", "heavy tails")
        for n_groups in (0, 400, 80)
    ]
    show("Where the loss does not depend on X", rows)
    show("100,000 rows and 100 columns", [seconds()])
    rows = []
    for path in sorted(args.pools.glob("*.npz")) if args.pools else ():
        if (pool := dict(np.load(path)))["test"].ndim == 3:
            hits = np.mean([flipped_in_first_50(pool, seed) for seed in range(10)])
            rows.append({"pool": path.stem, "flipped in the first 50": hits})
    if rows:
        mean = np.mean([row["flipped in the first 50"] for row in rows])
        show(f"Wrong labels: {mean:.1f} on average", rows, 1)
