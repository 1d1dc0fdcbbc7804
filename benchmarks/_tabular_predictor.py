"""Runs in AutoGluon's environment, for candidates.py: one TabularPredictor on one core.

The arguments are a CSV file, the number of training rows, the problem type, the preset
and a time limit in seconds or 0. It prints the test loss and the CPU time as JSON.
"""

import json
import sys
import tempfile
import time

import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import log_loss, root_mean_squared_error

path, n_train, problem, preset, limit = sys.argv[1:]
table = pd.read_csv(path)
train, test = table[: int(n_train)], table[int(n_train) :]
options = {"presets": preset, "time_limit": float(limit) or None, "num_cpus": 1}
if preset == "best_quality":
    # Without Ray, so that all work is done and timed in this process.
    options["ag_args_ensemble"] = {"fold_fitting_strategy": "sequential_local"}
    options["ds_args"] = {"memory_safe_fits": False}
with tempfile.TemporaryDirectory() as folder:
    metric = "root_mean_squared_error" if problem == "regression" else "log_loss"
    start = time.process_time()
    predictor = TabularPredictor("target", problem, metric, f"{folder}/model", 0)
    predictor.fit(train, **options)
    seconds = time.process_time() - start
    if problem == "regression":
        loss = root_mean_squared_error(test["target"], predictor.predict(test))
    else:
        proba = predictor.predict_proba(test).sort_index(axis=1)
        loss = log_loss(test["target"], proba, labels=proba.columns)
    models = predictor.model_names()
print(json.dumps({"loss": float(loss), "seconds": seconds, "models": models}))
