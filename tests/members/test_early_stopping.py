import pickle
import warnings

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdiversity import (
    BlendedClassifier,
    BlendedSearchCV,
    EarlyExitClassifier,
    ECOCClassifier,
    PrunedEnsembleClassifier,
    diversity_report,
)
from skdiversity._utils.arrays import encode_by_appearance
from skdiversity._utils.splitting import hold_out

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
        (held,) = params["eval_set"]
        held = held[0] if isinstance(held, tuple) else held.get_features()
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
    model = LGBMClassifier(n_estimators=500, early_stopping_round=3, verbose=-1)
    blend = BlendedClassifier(
        {"booster": model, "nb": GaussianNB()}, strategy="average"
    )
    fitted = blend.fit(X, y, np.arange(300) % 3).named_estimators_["booster"]
    assert 0 < fitted.best_iteration_ < 100 and "fit" not in vars(fitted)


def stopper(**settings):
    return LGBMClassifier(
        n_estimators=300, early_stopping_rounds=10, verbose=-1, n_jobs=1, **settings
    )


def test_in_time_order_it_stops_on_the_last_rows(booster):
    model, seen = booster
    BlendedClassifier(
        [model, GaussianNB()], cv=TimeSeriesSplit(2), strategy="average"
    ).fit(X, y)
    assert [(max(a) + 1, min(b), max(b)) for a, b in seen] == [
        (90, 90, 99),
        (180, 180, 199),
        (270, 270, 299),
    ]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: ECOCClassifier(m),
        lambda m: BlendedClassifier(
            [StackingClassifier([("m", m)], cv=2), GaussianNB()], cv=2
        ),
        lambda m: BlendedClassifier(
            [GridSearchCV(m, {"max_depth": [2]}, cv=2), GaussianNB()], cv=2
        ),
        lambda m: EarlyExitClassifier(
            VotingClassifier([("m", m), ("nb", GaussianNB())]), cv=2
        ),
        lambda m: PrunedEnsembleClassifier(
            VotingClassifier([("m", m), ("nb", GaussianNB())])
        ),
    ],
)
def test_it_stops_inside_other_estimators(booster, wrap):
    model, seen = booster
    fitted = wrap(model).fit(X, CODES)
    assert seen and all(held and not learned & held for learned, held in seen)
    assert b"skdiversity.members._libraries.early_stopping" not in pickle.dumps(fitted)


@pytest.mark.parametrize(
    "settings",
    [{"class_weight": "balanced"}, {"is_unbalance": True}, {"scale_pos_weight": 19}],
)
def test_it_stops_on_the_loss_that_it_learns(settings):
    X, y = make_classification(
        6000, weights=[0.95], flip_y=0, class_sep=0.5, random_state=0
    )
    blend = BlendedClassifier([stopper(**settings)] * 2, cv=2, strategy="average")
    fitted = next(iter(blend.fit(X[:3000], y[:3000]).named_estimators_.values()))
    # The same stop, made by hand on the same rows.
    train, held = hold_out(
        encode_by_appearance(y[:3000]), 0.1, np.random.RandomState(0)
    )
    ratio = settings.get("scale_pos_weight", (y[:3000] == 0).sum() / y[:3000].sum())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        own = stopper(**settings).fit(
            X[train],
            y[train],
            eval_set=[(X[held], y[held])],
            eval_sample_weight=[np.where(y[held], ratio, 1)],
        )
    assert fitted.best_iteration_ == own.best_iteration_


@pytest.mark.parametrize(
    ("library", "argument"),
    [("lightgbm", "init_score"), ("xgboost", "base_margin"), ("catboost", "baseline")],
)
def test_starting_scores_are_split_with_the_rows(library, argument):
    name, settings = BOOSTERS[library]
    kind = getattr(pytest.importorskip(library), name)
    model = kind(n_estimators=300, early_stopping_rounds=3, **settings)
    search = BlendedSearchCV(model, {"max_depth": [2]}, cv=2, error_score="raise")
    assert search.fit(X, CODES, **{argument: X[:, 1] / 10}).best_score_ > 0.5


def test_catboost_stops_without_od_wait():
    kind = pytest.importorskip("catboost").CatBoostClassifier
    model = kind(od_type="Iter", learning_rate=0.5, **BOOSTERS["catboost"][1])
    search = BlendedSearchCV(model, {"max_depth": [2]}, cv=2).fit(X, CODES)
    assert search.best_estimator_.tree_count_ < 200
