"""Each meta-estimator of five libraries is read correctly, or refused for cause.

Models are found by their parameters, so one that a library adds is tested
automatically. The members' predictions are recorded while the model predicts.
"""

import inspect
from collections import defaultdict
from functools import wraps
from importlib import import_module
from importlib.util import find_spec

import lightgbm
import mlxtend.classifier
import mlxtend.regressor
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, KFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators

from skdiversity import (
    compare_models,
    diversity_report,
    make_diversity_scorer,
    member_outputs,
)
from skdiversity.members._outputs import NotAnEnsemble, TooFewMembers

# These inputs cause many harmless warnings, such as for a class of two samples.
pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X, X_NEW = RNG.normal(size=(2, 60, 4))
SIGNALS = [part[:, :3] + RNG.normal(0, 0.5, (60, 3)) for part in (X, X_NEW)]
CV = KFold(2)
LABELS = {
    "strings": lambda s: np.array(["a long one", "b", "c"])[s.argmax(axis=1)],
    "-1 and 1": lambda s: np.where(s[:, 0] > 0.3, 1, -1),
    "1 to 3": lambda s: s.argmax(axis=1) + 1,
    # Both of its samples lie in the first fold.
    "a rare class": lambda s: np.where(np.arange(60) < 2, 3, 1 + (s[:, 0] > 0)),
    "multilabel": lambda s: (s > 0.3).astype(int),
}
NUMBERS = {"one target": lambda s: s[:, 0] + 9, "three targets": lambda s: s + 9}

ONE = "estimator", "base_estimator", "regressor"
NAMED, UNNAMED = ("estimators",), ("clfs", "classifiers", "regressors")
FINAL = "final_estimator", "meta_classifier", "meta_regressor"
SETTINGS = {
    "n_estimators": 3,
    "max_iter": 4,
    "max_trials": 4,
    "min_samples": 30,
    "cv": CV,
    "n_iter": 1,
    "param_grid": {},
    "param_distributions": {},
    "random_state": 0,
    "n_jobs": 1,
    "thresholds": 5,
    "code_size": 3,
}
#: Settings that change how a model predicts. Each is tried on all models that take it.
OPTIONS = [
    {"voting": "soft"},
    {"weights": [1, 3, 1]},
    {"voting": "soft", "weights": [0, 3, 1]},
    {"stack_method": "predict"},
    {"passthrough": True},
    {"use_probas": True, "use_features_in_secondary": True},
    {"order": [2, 0, 1]},
    {"order": "random", "chain_method": "predict_proba"},
    {"threshold": 0.15, "response_method": "predict_proba"},
    {"threshold": 0.7, "pos_label": -1},
    {"ensemble": False},
    {"method": "isotonic", "ensemble": True},
    {"bootstrap_features": True, "max_features": 3},
    {"max_samples": 0.3, "bootstrap": True},
    {"stack_method": "auto", "cv": "prefit"},
    {"fit_base_estimators": False, "use_clones": False},
    {"thresholds": 5, "cv": "prefit", "refit": False},
    {"func": np.log, "inverse_func": np.exp},
    {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
]


def parameters(cls):
    own = (inspect.signature(c.__init__).parameters for c in cls.__mro__[:-1])
    inherits = cls.__module__.startswith("xgboost")
    return set().union(*own) if inherits else set(next(own))


def discover():
    found = [cls for _, cls in all_estimators()]
    others = [mlxtend.classifier, mlxtend.regressor, xgboost, lightgbm]
    if find_spec("imblearn"):  # it lags behind the newest scikit-learn
        others += map(import_module, ["imblearn.ensemble", "imblearn.pipeline"])
    for module in others:
        found += [cls for cls in vars(module).values() if inspect.isclass(cls)]
    for cls in dict.fromkeys(found):
        names = parameters(cls) if hasattr(cls, "fit") else set()
        holds_models = names & {*ONE, *NAMED, *UNNAMED, "steps", "n_estimators"}
        predicts = hasattr(cls, "predict") or cls is FrozenEstimator
        abstract = any(word in cls.__name__ for word in ("Dask", "Ranker", "Model"))
        if (holds_models or "Hist" in cls.__name__) and predicts and not abstract:
            library = cls.__module__.partition(".")[0]
            for option in ({}, *(o for o in OPTIONS if o.keys() <= names)):
                label = " ".join(
                    f"{k}={getattr(v, '__name__', v)}" for k, v in option.items()
                )
                yield pytest.param(cls, option, id=f"{library}.{cls.__name__} {label}")


def bases(classify):
    """The candidate inner estimators. The first three make up a list of members."""
    if not classify:
        tree = DecisionTreeRegressor(max_depth=3, random_state=0)
        return [RandomForestRegressor(3, random_state=0), Ridge(), tree]
    return [
        RandomForestClassifier(3, random_state=0),
        LogisticRegression(),
        DecisionTreeClassifier(max_depth=3, random_state=0),
        RidgeClassifier(),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.15),
        Ridge(),
    ]


def build(cls, option, classify, y):
    """The model around each base, or around a list of them."""
    names, inner = parameters(cls), bases(classify)
    settings = {key: SETTINGS[key] for key in names & SETTINGS.keys()} | option
    settings |= dict.fromkeys(names & set(FINAL), inner[2])
    if cls.__module__.startswith("lightgbm"):
        settings |= {"verbose": -1, "min_child_samples": 3}
    if "Halving" in cls.__name__:
        settings |= {"min_resources": 60}
    prefit = "prefit" in option.values() or option.get("use_clones") is False
    if prefit or cls is FrozenEstimator:
        settings |= {
            key: clone(inner[2]).fit(X[:, :3], y) for key in names & {FINAL[1]}
        }
        # The second saw only some of the classes.
        some = (
            (y != np.unique(y)[0]) if y.ndim == 1 and len(set(y)) > 2 else slice(None)
        )
        inner = [inner[0].fit(X, y), inner[0], inner[2].fit(X, y)]
        inner[1] = clone(inner[2]).fit(X[some], y[some])
        inner = inner[:1] if names & set(ONE) else inner
    if key := next(iter(names & set(NAMED + UNNAMED)), None):
        yield cls(
            **{key: list(zip("abc", inner)) if key in NAMED else inner[:3]}, **settings
        )
    elif "steps" in names:
        first = StandardScaler()
        if classify and cls.__module__.startswith("imblearn"):
            samplers = import_module("imblearn.under_sampling")
            first = samplers.RandomUnderSampler(random_state=0)
        yield cls([("first", first), ("last", inner[0])])
    elif key := next((key for key in ONE if key in names), None):
        # The odd ones matter where a model cuts two-class outputs.
        splits_classes = "multiclass" in cls.__module__ or "MultiOutput" in cls.__name__
        kinds = (
            inner
            if splits_classes
            else inner[:2] + inner[3:4] * ("Bagging" in cls.__name__)
        )
        yield from (cls(**{key: base}, **settings) for base in kinds)
    else:
        yield cls(**settings)


@pytest.fixture(autouse=True)
def unchecked_parameters():
    """Skip parameter validation, which takes a third of the time of small fits."""
    with config_context(skip_parameter_validation=True):
        yield


@pytest.fixture
def overhear(monkeypatch):
    """Predict, and give the models that were asked at each depth, with their X."""
    asked, depth = None, 0

    def listening(method):
        @wraps(method)
        def listen(model, X, *args, **kwargs):
            nonlocal depth
            if asked is None or any(model in level for level in asked.values()):
                return method(model, X, *args, **kwargs)
            asked[depth][model] = X
            depth += 1
            try:
                return method(model, X, *args, **kwargs)
            finally:
                depth -= 1

        return listen

    for base in bases(True)[:4] + bases(False):
        for name in ("predict", "predict_proba", "decision_function"):
            if hasattr(base, name):
                cls = type(base)
                monkeypatch.setattr(cls, name, listening(getattr(cls, name)))

    def predict(model):
        nonlocal asked
        asked = levels = defaultdict(dict)
        try:
            model.predict(X_NEW)
        finally:
            asked = None
        finals = [
            getattr(model, f"{k}_", None) for k in (*FINAL, "meta_clf", "meta_regr")
        ]
        return [
            [(member, given) for member, given in level.items() if member not in finals]
            for level in levels.values()
        ]

    return predict


def in_users_labels(member, given, model, y):
    said = member.predict(given)
    if not is_classifier(member) or set(member.classes_.tolist()) <= set(y.tolist()):
        return said
    return getattr(model, "classes_", np.unique(y))[said.astype(int)]


def check_members(outputs, levels, model, y, y_new):
    table = outputs.table
    if outputs.kind in ("classifier", "regressor"):
        assert_array_equal(table.y_true[:, 0], y_new)
        inverse = getattr(model, "inverse_func", None) or np.asarray
        heard = [
            [inverse(in_users_labels(*m, model, y)) for m in level] for level in levels
        ]
        same = np.array_equal if outputs.kind == "classifier" else np.allclose
        fitting = [own for own in heard if len(own) == len(table.names)]
        if hasattr(model, "calibrated_classifiers_") and len(levels) == 1:
            copies = [c.predict_proba(X_NEW) for c in model.calibrated_classifiers_]
            fitting = [model.classes_[np.argmax(copies, axis=2)]]
        assert not levels or any(same(own, table.y_pred.T) for own in fitting)
    elif table.task == "regression":
        assert_allclose(table.y_pred, model.predict(X_NEW))
        assert_array_equal(table.y_true, y_new)
    else:
        if outputs.kind == "separate outputs":
            assert_array_equal(table.y_true, y_new)
        if "multiclass" in type(model).__module__:
            says = np.transpose([m.predict(X_NEW) > 0.5 for m in model.estimators_])
        else:
            says = model.predict(X_NEW) > 0.5
        asked = np.ones(says.shape, bool) if table.asked is None else table.asked
        wrong = np.abs(table.y_true - table.y_pred) >= 0.5
        assert table.task == "bits"
        assert_array_equal(wrong[asked], (says != table.y_true)[asked])
        assert wrong[asked].mean() < 0.5, "the bits are not the members' targets"


def report_on(model, X, y, **params):
    quick = {"remedies": False, "method": "plugin", "n_permutations": 19}
    return diversity_report(model, X, y, **quick, **params).to_dict()


def losses(y, said):
    """Each column's error rate or mean squared error."""
    said = np.reshape(said, (len(y), -1))
    y = y.reshape(len(y), -1)
    return np.mean((y - said) ** 2 if y.dtype.kind == "f" else y != said, axis=0)


def check_report(outputs, model, y_new):
    found, table = report_on(model, X_NEW, y_new), outputs.table
    if y_new.ndim == 1:  # several targets have no loss in common
        (expected,) = losses(y_new, model.predict(X_NEW))
        assert found["ensemble"]["loss"]["value"] == pytest.approx(expected)
    if table.task == "bits":
        own = (np.abs(outputs.y_true - outputs.y_pred) >= 0.5).mean(axis=0)
    else:
        own = losses(y_new, table.y_pred)
    assert_allclose([m["loss"]["value"] for m in found["members"]], own, rtol=1e-5)
    return "learned" not in found["notes"]


def check_scores(model, y_new, is_fixed):
    for scoring in ("neg_log_loss", "roc_auc")[: 1 + (len(np.unique(y_new)) == 2)]:
        try:
            expected = get_scorer(scoring)(model, X_NEW, y_new)
        except (AttributeError, ValueError):
            continue
        found = report_on(model, X_NEW, y_new, scoring=scoring)
        assert ("learned" not in found["notes"]) == is_fixed, (
            "the rule gives the scores too"
        )
        loss = found["ensemble"]["loss"]
        assert loss["value"] == pytest.approx((scoring == "roc_auc") - expected, 1e-5)


def check_folds(model, y):
    """The report, the scorer and the comparison run where cross-validation does."""

    def scoring(model, X_test, y_test):
        seen.append((model, X_test, y_test))
        return losses(y_test, model.predict(X_test)).mean()

    seen = []
    try:
        expected = cross_val_score(
            model, X, y, cv=CV, scoring=scoring, error_score="raise"
        )
    except (ValueError, TypeError, IndexError):
        return
    found = report_on(model, X, y, cv=CV)
    if y.ndim == 1:
        assert found["ensemble"]["loss"]["value"] == pytest.approx(expected.mean())
    measure = "residual_correlation" if y.dtype.kind == "f" else "disagreement"
    for fold in seen:
        try:
            assert isinstance(make_diversity_scorer(measure)(*fold), float)
        except TooFewMembers:
            assert len(fold[0].estimators_) == 1 or len(fold[0].classes_) == 2
    models = {"it": model, "tree": bases(y.dtype.kind != "f")[2]}
    found = compare_models(
        models, X, y, measures=measure, scoring={"loss": scoring}, cv=CV
    )
    assert_allclose(found.scores["it"]["loss"], expected)


def check_refusal(error, levels, model, y):
    name, message = type(model).__name__, str(error)
    if "gradient boosting" in message:
        assert "Boosting" in name or name[:3] in ("XGB", "LGB")
        assert "RF" not in name and getattr(model, "boosting_type", None) != "rf"
    elif "single dichotomy" in message:
        assert len(np.unique(y)) == 2
    elif "two members" in message:
        assert len(levels[0]) == 1
    else:
        assert "is not an ensemble" in message and "Pass a forest" in message
        assert y.ndim == 1 or not hasattr(model, "score")
        assert all(len(level) < 2 for level in levels)


def fitted_models(cls, option):
    """The model on each kind of y that it can itself be fitted on."""
    kinds = [(True, LABELS), (False, NUMBERS)]
    if issubclass(cls, ClassifierMixin) != issubclass(cls, RegressorMixin):
        del kinds[issubclass(cls, ClassifierMixin)]
    for classify, targets in kinds:
        for name, make in targets.items():
            y, y_new = map(make, SIGNALS)
            try:
                models = list(build(cls, option, classify, y))
            except ValueError:
                continue
            for model in models:
                try:
                    with config_context(skip_parameter_validation=False):
                        model.fit(X, y).predict(X_NEW)
                except Exception:
                    continue
                yield name, model, y, y_new


@pytest.mark.parametrize(("cls", "option"), list(discover()))
def test_it_is_read_as_it_predicts_or_truly_refused(cls, option, overhear):
    tried = 0
    for target, model, y, y_new in fitted_models(cls, option):
        print(target, type(getattr(model, "estimator", None)).__name__)
        tried, levels = tried + 1, overhear(model)
        try:
            outputs = member_outputs(model, X_NEW, y_new)
        except NotAnEnsemble as error:
            check_refusal(error, levels, model, y)
            continue
        check_members(outputs, levels, model, y, y_new)
        is_fixed = check_report(outputs, model, y_new)
        if target in ("-1 and 1", "strings"):
            check_scores(model, y_new, is_fixed)
        if target in ("a rare class", "multilabel", *NUMBERS):
            check_folds(model, y)
    if not tried and cls.__module__.startswith("mlxtend"):
        pytest.skip("this mlxtend cannot fit it with this scikit-learn")
    assert tried, "SETTINGS lacks what this model needs to be fitted"
