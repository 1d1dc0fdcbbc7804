import numpy as np
import pandas as pd
import pytest
from helpers import read_model
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from xgboost import XGBClassifier, XGBRegressor

from skdiversity import (
    BKSClassifier,
    ECOCClassifier,
    PrunedEnsembleClassifier,
    diversity_report,
    member_outputs,
)
from skdiversity.members._subsets import of_members

XGB = XGBClassifier(n_estimators=10, n_jobs=1)
LGBM = LGBMClassifier(n_estimators=10, min_child_samples=5, verbose=-1, n_jobs=1)
BOOSTERS = [("xgb", XGB), ("lgbm", LGBM)]
VOTE = VotingClassifier(BOOSTERS, voting="soft")


@pytest.mark.parametrize(
    "model",
    [
        VOTE,
        BKSClassifier(BOOSTERS),
        PrunedEnsembleClassifier(BOOSTERS, random_state=0),
        PrunedEnsembleClassifier(VOTE, random_state=0),
        ECOCClassifier(XGB),
        ECOCClassifier(LGBM),
    ],
)
def test_boosters_are_members_with_string_labels(wine, model):
    X_train, X = (pd.DataFrame(part, columns=list("abcd")) for part in wine[:2])
    model = clone(model).fit(X_train, wine[2])
    assert_array_equal(
        member_outputs(model, X, response="auto").combine(), model.predict(X)
    )
    found = diversity_report(model, X, wine[3]).to_dict()["ensemble"]
    assert found["loss"]["value"] == pytest.approx(1 - model.score(X, wine[3]))
    assert found["average_member_loss"]["value"] < 0.45


def test_a_list_of_regressors_but_not_one_alone(diabetes):
    X, y = pd.DataFrame(diabetes[0]).add_prefix("x"), diabetes[2]
    models = [
        XGBRegressor(n_estimators=3).fit(X, y),
        LGBMRegressor(verbose=-1).fit(X, y),
    ]
    mean = np.mean([model.predict(X) for model in models], axis=0)
    assert_allclose(member_outputs(models, X, y).combine(), mean)
    for model in models:
        with pytest.raises(TypeError, match="gradient boosting"):
            member_outputs(model, X, y)


FOREST = {"n_estimators": 4, "n_jobs": 1, "random_state": 0}
# As XGBRFClassifier, which the sweep reads, and which newer releases warn against.
SIDE_BY_SIDE = FOREST | {
    "n_estimators": 1,
    "num_parallel_tree": 4,
    "learning_rate": 1,
    "subsample": 0.6,
}
BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1, "verbose": -1}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(**SIDE_BY_SIDE),
        LGBMClassifier(min_child_samples=5, **FOREST, **BAGGED),
    ],
)
def test_a_boosters_forest_is_the_mean_of_its_trees(wine, model, n_classes):
    X_train, X = (pd.DataFrame(part, columns=list("abcd")) for part in wine[:2])
    y_train, y = (np.unique(y, return_inverse=True)[1] % n_classes for y in wine[2:])
    model = clone(model).fit(X_train, y_train)
    outputs = read_model(model, X, y, responses=["predict_proba", "decision_function"])
    assert outputs.origin == "exchangeable" and len(outputs.names) == 4
    together = of_members(outputs, range(4))["predict_proba"]
    assert_allclose(together, model.predict_proba(X), atol=1e-5)
    assert len(np.unique(outputs.table.y_pred, axis=1).T) == 4


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(),
        XGBClassifier(objective="binary:logistic", base_score=0.2),
        XGBRegressor(),
        XGBRegressor(objective="count:poisson"),
    ],
)
def test_a_tree_of_xgboosts_is_a_forest_of_one(wine, model):
    """Without sampling, every tree is the same."""
    X, y = wine[0], np.unique(wine[2], return_inverse=True)[1]
    y = y % 2 if model.base_score else y
    model = clone(model).set_params(**SIDE_BY_SIDE | {"subsample": 1})
    alone = clone(model).set_params(num_parallel_tree=1).fit(X, y)
    response = "predict_proba" if hasattr(alone, "predict_proba") else "predict"
    outputs = member_outputs(model.fit(X, y), X, response=response)
    assert_allclose(outputs.y_pred[:, 1], getattr(alone, response)(X), atol=1e-5)


@pytest.mark.parametrize(
    "model", [XGBRegressor(**SIDE_BY_SIDE), LGBMRegressor(**FOREST, **BAGGED)]
)
def test_a_boosters_regression_forest(diabetes, model):
    X, y = pd.DataFrame(diabetes[0]).add_prefix("x"), diabetes[2]
    outputs = member_outputs(model.fit(X, y), X, y)
    assert outputs.origin == "exchangeable"
    assert_allclose(outputs.y_pred.mean(axis=1), model.predict(X), rtol=1e-5)
