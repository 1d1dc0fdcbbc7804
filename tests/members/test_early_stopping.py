import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdiversity import BlendedClassifier, BlendedSearchCV, diversity_report

X, CODES = make_classification(300, 5, flip_y=0.3, random_state=0)
X[:, 0] = np.arange(300)
y = np.array(["no", "yes"])[CODES]
BOOSTERS = {
    "lightgbm": ("LGBMClassifier", {"verbose": -1, "n_jobs": 1}),
    "xgboost": ("XGBClassifier", {"n_jobs": 1}),
    "catboost": ("CatBoostClassifier", {"verbose": 0, "allow_writing_files": False}),
}


@pytest.fixture(params=BOOSTERS)
def booster(request, monkeypatch):
    """A booster that stops early, and the rows that each fit learned and stopped on."""
    name, settings = BOOSTERS[request.param]
    kind, seen = getattr(pytest.importorskip(request.param), name), []
    original = kind.fit

    def fit(self, X, y, sample_weight=None, **params):
        held = params["eval_set"][0][0]
        seen.append((set(X[:, 0]), set(held[:, 0])))
        return original(self, X, y, sample_weight=sample_weight, **params)

    monkeypatch.setattr(kind, "fit", fit)
    return kind(n_estimators=300, early_stopping_rounds=3, **settings), seen


@pytest.mark.parametrize("use", ["report", "blend", "search"])
def test_it_never_sees_the_fold_that_scores_it(booster, use):
    (model, seen), cv = booster, KFold(3)
    members = {
        "booster": make_pipeline(FunctionTransformer(), model),
        "nb": GaussianNB(),
    }
    if use == "report":
        diversity_report(members, X, y, cv=cv, remedies=False)
    elif use == "blend":
        BlendedClassifier(members, cv=cv, strategy="average").fit(X, y)
    else:
        BlendedSearchCV(model, {"max_depth": [2]}, cv=cv).fit(X, CODES)
    trains = [set(train) for train, _ in cv.split(X)] + [set(range(300))]
    assert [a | b for a, b in seen] == trains[: 3 if use == "report" else 4]
    assert all(not a & b and 0.08 < len(b) / len(a) < 0.13 for a, b in seen)


def test_groups_stay_together_and_rows_of_no_weight_are_not_stopped_on(booster):
    (model, seen), groups, weight = booster, np.arange(300) // 6, np.arange(300) % 3
    BlendedClassifier({"booster": model, "nb": GaussianNB()}, cv=2).fit(
        X, y, weight, groups
    )
    for learned, held in seen:
        assert not {row // 6 for row in learned} & {row // 6 for row in held}
        assert all(row % 3 for row in held)


def test_it_does_stop():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(
        n_estimators=500, early_stopping_round=3, verbose=-1
    )
    blend = BlendedClassifier(
        {"booster": model, "nb": GaussianNB()}, strategy="average"
    )
    fitted = blend.fit(X, y, np.arange(300) % 3).named_estimators_["booster"]
    assert 0 < fitted.best_iteration_ < 100 and "fit" not in vars(fitted)
