"""Runs in AutoGluon's environment: fits EnsembleSelection to each job in a folder."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

for path in Path(sys.argv[1]).glob("*.npz"):
    job = np.load(path)
    X, y, metric = job["X"], job["y"], str(job["metric"])
    problem = "regression" if X.ndim == 2 else "multiclass"
    if X.shape[2:] == (2,):
        X, problem = X[..., 1], "binary"
        metric = metric.removesuffix("_ovr")
    members = [np.ascontiguousarray(X[:, i]) for i in range(X.shape[1])]
    times = []
    for _ in range(job["repeats"]):
        selection = EnsembleSelection(25, problem, get_metric(metric, problem))
        start = time.perf_counter()
        selection.fit(members, y)
        times.append(time.perf_counter() - start)
    result = {"weights": selection.weights_.tolist(), "seconds": min(times)}
    path.with_suffix(".json").write_text(json.dumps(result))
