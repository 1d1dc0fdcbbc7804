import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import cross_fit_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skdiversity import BKSClassifier, BKSCombiner, MemberTransformer
from skdiversity._utils.metadata import fit_weighted


def out_of_fold(model, X, y, **params):
    cross = cross_fit_of(model, X, y, list(KFold(3).split(y)), **params)
    (folds,) = cross.run([("m", model)], lambda m, fold: m.model.predict(fold.test.X))
    assert all(fold.seconds > 0 for fold in folds)
    return np.concatenate([fold.result for fold in folds])


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        sparse.coo_matrix,
        lambda X: pd.DataFrame(X, index=range(len(X), 0, -1)),
        pl.DataFrame,
        lambda X: pa.table(dict(zip("abcd", X.T))),
    ],
)
def test_any_container_gives_scikit_learns_predictions(wine, container):
    X, _, y, _ = wine
    expected = cross_val_predict(LogisticRegression(), X, y, cv=KFold(3))
    assert_array_equal(out_of_fold(LogisticRegression(), container(X), y), expected)


def test_a_kernel_is_cut_both_ways(wine):
    X, _, y, _ = wine
    expected = cross_val_predict(SVC(kernel="linear"), X, y, cv=KFold(3))
    assert_array_equal(out_of_fold(SVC(kernel="precomputed"), X @ X.T, y), expected)
    with pytest.raises(ValueError, match="must be square"):
        out_of_fold(SVC(kernel="precomputed"), X, y)


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize("wanted", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        make_pipeline,
        lambda model: GridSearchCV(make_pipeline(model), {}, scoring=lambda *_: 0),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_weights_go_where_they_are_requested(wine, wrap, wanted, routed):
    X, _, y, _ = wine
    weight = np.where(y == "w", 20.0, 1)
    expected = GaussianNB().fit(X, y, weight if wanted else None).predict_proba(X)
    with config_context(enable_metadata_routing=True):
        model = wrap(GaussianNB().set_fit_request(sample_weight=wanted))
    with config_context(enable_metadata_routing=routed):
        fit_weighted(model, X, y, weight, np.arange(len(y)))
    assert_allclose(model.predict_proba(X), expected)


def test_a_model_without_weights_or_routing(wine):
    X, _, y, _ = wine
    weight = np.where(y == "w", 20.0, 1)
    with pytest.raises(TypeError, match="KNeighborsClassifier does not take"):
        fit_weighted(make_pipeline(KNeighborsClassifier()), X, y, weight)
    boosted = AdaBoostClassifier(n_estimators=3, random_state=0)
    expected = boosted.fit(X, y, weight).predict_proba(X)
    assert_allclose(fit_weighted(boosted, X, y, weight).predict_proba(X), expected)


class Watchful(GroupKFold):
    seen = None

    def split(self, X, y, groups):
        self.seen.append(groups)
        return super().split(X, y, groups)


PAIR = [("a", GaussianNB()), ("b", KNeighborsClassifier())]


@pytest.mark.parametrize(
    "model",
    [
        BKSClassifier(PAIR, cv=Watchful(2)),
        make_pipeline(StandardScaler(), BKSClassifier(PAIR, cv=Watchful(2))),
        make_pipeline(MemberTransformer(PAIR, cv=Watchful(2)), BKSCombiner()),
        GridSearchCV(GaussianNB(), {}, cv=Watchful(2)),
        CalibratedClassifierCV(GaussianNB(), cv=Watchful(2)),
    ],
)
def test_groups_reach_inner_folds(wine, model, monkeypatch):
    X, _, y, _ = wine
    groups = np.arange(len(y)) // 3
    monkeypatch.setattr(Watchful, "seen", [])
    out_of_fold(model, X, y, groups=groups)
    for seen, (train, _) in zip(Watchful.seen, KFold(3).split(y), strict=True):
        assert_array_equal(seen, groups[train])
