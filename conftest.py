"""Shared by the tests and the doctests."""

import os
import sys

import numpy as np
import pytest

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True)
def seed_numpy():
    """Whatever has random_state=None draws the same numbers in every run."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
