"""The 20 tables with their features, and the loss that the benchmarks judge by."""

import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

REGRESSIONS = {"ames", "compile", "concrete", "cps", "diamonds", "saratoga", "visits"}


def load_table(path):
    """The name, whether it has classes, X, y and the number of training rows."""
    name, X = path.name.partition(".")[0], pd.read_csv(path)
    y = X.pop("target").to_numpy()
    return name, name not in REGRESSIONS, X, y, min(1500, len(y) // 2)


def as_numbers(X):
    """With a code for each text, as trees take it."""
    X = X.copy()
    for column in X.columns.difference(X.select_dtypes("number").columns):
        X[column] = X[column].astype("category").cat.codes
    return X.to_numpy(float)


def scoring_for(classify):
    return "neg_log_loss" if classify else "neg_root_mean_squared_error"


def held_out_loss(model, X, y, classify):
    if classify:
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(X))
