import numpy as np
import pandas as pd
import pytest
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
