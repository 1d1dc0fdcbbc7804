"""Shortcuts to the steps inside the report, for the tests of those steps."""

import pytest
import sklearn

from skdiversity._data.samples import Samples
from skdiversity.members._cross_fit import CrossFit
from skdiversity.members._unseen_outputs import unseen_outputs, with_folds


def cross_fit_of(
    model, X, y, cv=None, sample_weight=None, groups=None, missing="raise", seed=None
):
    samples = Samples.read(
        X, y, sample_weight, groups, missing=missing, many_targets=True
    )
    cross = CrossFit(samples, missing=missing, seed=seed)
    return cross if cv is None or cv == "oob" else with_folds(cross, model, cv)


def read_model(model, X, y, responses=(), cv=None, **data):
    """The members' outputs as the report gets them."""
    cross = cross_fit_of(model, X, y, cv, **data)
    return unseen_outputs(model, cross, responses, oob=cv == "oob")


def run_check(check, combiner):
    """One of scikit-learn's checks, on an estimator that takes labels as X."""
    is_old = sklearn.__version__.startswith("1.6")
    if is_old and getattr(check, "func", check).__name__ == "check_dtype_object":
        pytest.xfail("it gives 0 and 1 as the answers for the classes 0 and 4")
    check(combiner)
