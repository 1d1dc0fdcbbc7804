"""With ``memory``, each member is fitted once on each fold, and never served stale."""

import subprocess
import sys
from collections import Counter
from functools import wraps
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

from skdiversity import (
    BlendedClassifier,
    BlendedRegressor,
    BlendedSearchCV,
    EarlyExitClassifier,
    diversity_report,
)
from skdiversity._utils import fingerprints

X, y = make_classification(1500, 8, n_informative=3, class_sep=2, random_state=0)
FITS, LIMIT = Counter(), [np.inf]


def tree(depth, random_state=None):
    return DecisionTreeClassifier(
        max_depth=depth, max_features=3, random_state=random_state
    )


@pytest.fixture(autouse=True)
def count_fits(monkeypatch):
    original = DecisionTreeClassifier.fit

    @wraps(original)
    def fit(self, *args, **kwargs):
        if FITS.total() >= LIMIT[0]:
            raise KeyboardInterrupt
        FITS[self.max_depth] += 1
        return original(self, *args, **kwargs)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", fit)


def fits_of(call):
    FITS.clear()
    call()
    return dict(FITS)


def pairs(*depths):
    return [(f"depth{depth}", tree(depth)) for depth in depths]


@pytest.mark.parametrize(
    "make", [list, dict, lambda p: VotingClassifier(p, voting="soft")]
)
def test_the_report_its_blend_and_early_exit_share_their_fits(make, tmp_path):
    options = {
        "scoring": "neg_log_loss",
        "cv": 3,
        "memory": tmp_path,
        "random_state": 0,
    }
    scope = {"model": make(pairs(1, 6, 30)), "X": X, "y": y}
    FITS.clear()
    code = diversity_report(**scope, **options).to_dict()["code"]
    assert dict(FITS) == {1: 3, 6: 3, 30: 3}

    refits = fits_of(lambda: exec(code, scope))
    blend = scope["better"]
    assert refits == {
        member.max_depth: 1 for member in blend.named_estimators_.values()
    }
    assert fits_of(lambda: EarlyExitClassifier(blend, cv=3).fit(X, y)) == {}
    larger = make(pairs(7, 30, 6, 1))
    assert fits_of(lambda: diversity_report(larger, X, y, **options)) == {7: 3}

    uncached = BlendedClassifier(**blend.get_params(deep=False) | {"memory": None})
    assert_array_equal(uncached.fit(X, y).predict_proba(X), blend.predict_proba(X))


def blend(memory, members=None, data=(X, y), seed=0):
    members = members or pairs(2, 5)
    return BlendedClassifier(members, cv=3, memory=memory, random_state=seed).fit(*data)


def test_nothing_that_changed_is_served(tmp_path):
    ones, changed = np.ones(len(y)), X.copy()
    changed[-1, 0] += 1e-9
    assert fits_of(lambda: blend(tmp_path, data=(X, y, ones))) == {2: 4, 5: 4}
    assert fits_of(lambda: blend(tmp_path, data=(X, y, ones))) == {}
    # The last row trains in two folds and in the refit.
    for data in (changed, y, ones), (X, y, np.r_[ones[1:], 2]):
        assert fits_of(lambda data=data: blend(tmp_path, data=data)) == {2: 3, 5: 3}
    assert fits_of(lambda: blend(tmp_path, None, (X, y, ones), 1)) == {2: 4, 5: 4}
    deeper = [("depth2", tree(3)), *pairs(5)]
    assert fits_of(lambda: blend(tmp_path, deeper, (X, y, ones))) == {3: 4}


def test_equal_frames_have_equal_keys(tmp_path):
    frame = pd.DataFrame(dict(enumerate(X.T))).rename(columns=str)
    frame["more"] = np.arange(len(y))
    assert fits_of(lambda: blend(tmp_path, data=(frame, y))) == {2: 4, 5: 4}
    assert fits_of(lambda: blend(tmp_path, data=(frame.copy(), pd.Series(y)))) == {}
    renamed = frame.rename(columns={"more": "less"})
    assert fits_of(lambda: blend(tmp_path, data=(renamed, y))) == {2: 4, 5: 4}


def test_an_installed_function_is_kept_and_a_lambda_is_named_once(tmp_path):
    def count(function):
        step = make_pipeline(FunctionTransformer(function), tree(2))
        return fits_of(lambda: blend(tmp_path, [("step", step), *pairs(5)]))

    assert [count(np.abs), count(np.abs), count(np.sin)] == [{2: 4, 5: 4}, {}, {2: 4}]
    for _ in range(2):
        with pytest.warns(
            UserWarning, match="does not keep the fits of 'step':"
        ) as said:
            assert count(lambda X: X) == {2: 4}
        assert len(said) == 1


USER_CODE = """
from functools import partial
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer

def helper(X, unused=None):
    return X[:, [{column}]]

def calls_helper(X):
    return helper(X)

class Step(TransformerMixin, BaseEstimator):
    column = {column}

    def fit(self, X, y):
        return self

    def transform(self, X):
        return X[:, [self.column]]

STEPS = [
    Step(),
    FunctionTransformer(calls_helper),
    FunctionTransformer(partial(helper, unused=1)),
]
"""
SCRIPT = """
import warnings
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from skdiversity import BlendedSearchCV
warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=(100, 2))
for step in STEPS:
    grid = {"ridge__alpha": [1, 2]}
    search = BlendedSearchCV(make_pipeline(step, Ridge()), grid, memory="cache")
    print(round(search.fit(X, X[:, 1]).score(X, X[:, 1])))
"""


@pytest.mark.parametrize("place", ["script", "module"])
def test_edited_code_is_never_served_an_old_fit(place, tmp_path):
    for column, score in (0, "0"), (1, "1"):
        code = USER_CODE.format(column=column)
        (tmp_path / "steps.py").write_text(code)
        start = code if place == "script" else "from steps import STEPS"
        (tmp_path / "script.py").write_text(start + SCRIPT)
        command = [sys.executable, "-B", "script.py"]
        printed = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert printed.split() == [score] * 3


def test_an_installed_package_is_known_by_its_record(tmp_path, monkeypatch):
    (tmp_path / "installed.py").write_text("def double(X):\n    return 2 * X\n")
    (record := tmp_path / "installed-1.0.dist-info" / "RECORD").parent.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "installed", import_module("installed"))
    versions = []
    for line in "installed.py,sha256=a,1", "installed.py,sha256=b,1", "editable.pth,,":
        record.write_text(line)
        fingerprints._record_hash.cache_clear()
        versions.append(fingerprints.code_version(sys.modules["installed"].double))
    assert None is not versions[0] != versions[1] is not None is versions[2]


def test_an_interrupted_run_keeps_its_finished_fits(tmp_path):
    FITS.clear()
    LIMIT[0] = 4
    try:
        with pytest.raises(KeyboardInterrupt):
            blend(tmp_path)
    finally:
        LIMIT[0] = np.inf
    assert fits_of(lambda: blend(tmp_path)) == {2: 1, 5: 3}


def test_a_wider_grid_fits_only_its_new_settings(tmp_path):
    def search(depths):
        grid = {"max_depth": depths}
        return BlendedSearchCV(tree(2, 0), grid, cv=3, memory=tmp_path).fit(X, y)

    search([2, 5])
    fits = fits_of(lambda: search([7, 5, 2]))
    assert fits.pop(7) >= 3 and max(fits.values(), default=0) <= 1


def test_unseeded_members_get_seeds_that_differ_by_name():
    members = dict.fromkeys("ab", ExtraTreeRegressor())
    X = np.random.default_rng(0).normal(size=(60, 3))
    blend = BlendedRegressor(members, random_state=0).fit(X, X.sum(axis=1))
    assert not np.array_equal(*blend.oof_predictions_.values())
