"""Timing, tables and data for the benchmarks."""

import argparse
import time
import tracemalloc
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml, load_digits

# The OpenML copies of the UCI sets.
OPENML_IDS = {
    "breast_cancer_wisconsin": 15,
    "glass": 41,
    "letter": 6,
    "satimage": 182,
    "soybean": 42,
    "vehicle": 54,
}


ALL_SETS = ["digits", *OPENML_IDS]


def parser(doc, *, data=False, plot=False):
    arguments = argparse.ArgumentParser(description=doc)
    if data:
        arguments.add_argument(
            "--data",
            type=Path,
            metavar="DIR",
            help="a folder of NAME.csv files with the label in the column 'target'; "
            "without it the sets are fetched from OpenML",
        )
    if plot:
        arguments.add_argument(
            "--plot", type=Path, metavar="DIR", help="draw the figures into this folder"
        )
    return arguments


def load(name, folder):
    """X as floats, with NaN for a missing cell, and y."""
    if name == "digits":
        return load_digits(return_X_y=True)
    if folder is not None:
        X = pd.read_csv(folder / f"{name}.csv")
        y = X.pop("target")
    else:
        X, y = fetch_openml(data_id=OPENML_IDS[name], return_X_y=True, as_frame=True)
        for column in X.select_dtypes("category"):
            X[column] = X[column].cat.codes.where(X[column].notna())
    return X.to_numpy(dtype=float), y.to_numpy(dtype=str)


def timed(function, repeats=5):
    """The best time of several calls, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(function):
    """The most memory that a call holds at once, beyond what there was before."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def show(title, rows, digits=3):
    """Print a list of dicts as a table."""
    table = pd.DataFrame(rows).to_string(
        index=False, na_rep="", float_format=lambda value: f"{value:.{digits}f}"
    )
    print(f"\n{title}\n{table}", flush=True)
