"""With ``memory``, each member is fitted once on each fold, and never served stale."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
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

X, y = make_classification(1500, 8, n_informative=3, class_sep=2, random_state=0)
FITS, LIMIT = Counter(), [np.inf]


class Counted(ClassifierMixin, BaseEstimator):
    def __init__(self, depth=2, random_state=None):
        self.depth = depth
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        if FITS.total() >= LIMIT[0]:
            raise KeyboardInterrupt
        FITS[self.depth] += 1
        self.tree_of_ = DecisionTreeClassifier(
            max_depth=self.depth, max_features=3, random_state=self.random_state
        ).fit(X, y, sample_weight)
        self.classes_ = self.tree_of_.classes_
        return self

    def predict_proba(self, X):
        return self.tree_of_.predict_proba(X)

    def predict(self, X):
        return self.tree_of_.predict(X)


def fits_of(call):
    FITS.clear()
    call()
    return dict(FITS)


def pairs(*depths):
    return [(f"depth{depth}", Counted(depth)) for depth in depths]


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
    assert refits == {member.depth: 1 for member in blend.named_estimators_.values()}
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
    deeper = [("depth2", Counted(3)), *pairs(5)]
    assert fits_of(lambda: blend(tmp_path, deeper, (X, y, ones))) == {3: 4}


def shift(X):
    return X + 1


def test_an_edited_function_is_not_served_and_a_lambda_is_fitted(tmp_path, monkeypatch):
    def count(function):
        step = make_pipeline(FunctionTransformer(function), Counted(2))
        return fits_of(lambda: blend(tmp_path, [("step", step), *pairs(5)]))

    assert [count(shift), count(shift)] == [{2: 4, 5: 4}, {}]
    monkeypatch.setattr(shift, "__code__", (lambda X: X + 2).__code__)
    assert count(shift) == count(lambda X: X) == count(lambda X: X) == {2: 4}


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
        grid = {"depth": depths}
        return BlendedSearchCV(Counted(2, 0), grid, cv=3, memory=tmp_path).fit(X, y)

    search([2, 5])
    fits = fits_of(lambda: search([7, 5, 2]))
    assert fits.pop(7) >= 3 and max(fits.values(), default=0) <= 1


def test_unseeded_members_get_seeds_that_differ_by_name():
    members = dict.fromkeys("ab", ExtraTreeRegressor())
    X = np.random.default_rng(0).normal(size=(60, 3))
    blend = BlendedRegressor(members, random_state=0).fit(X, X.sum(axis=1))
    assert not np.array_equal(*blend.oof_predictions_.values())
