"""Store one of everything that users can pickle, beside its answers.

Run it in a checkout of the commit that defines a format, under the pinned
scikit-learn of ``make test-oldest``::

    .venv-oldest/bin/python tests/stored/write.py 2

``answers`` asks an object only what its own format offered, so the test can ask it
again today.
"""

import lzma
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier

import skdiversity as sk
from skdiversity import inspection, metrics, model_selection
from skdiversity.members import MemberOutputs

WINE = load_wine()
X, X_NEW = (scale(WINE.data[:, 1:5])[start::2] for start in (0, 1))
Y, Y_NEW = (np.array(["rosé", "red", "w"])[WINE.target[s::2]] for s in (0, 1))
Z, Z_NEW = (WINE.data[start::2, 0] for start in (0, 1))
LABELS = np.column_stack([np.roll(Y_NEW, shift) for shift in (0, 3, -5, 11)])
MEMBERS = [
    ("bayes", GaussianNB()),
    ("knn", KNeighborsClassifier()),
    ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
]
REGRESSORS = [("ridge", Ridge()), ("knn", KNeighborsRegressor())]


def forest(size=5):
    return en.RandomForestClassifier(size, max_depth=3, random_state=0)


def estimators():
    small = {"hidden_units": 4, "random_state": 0}
    on_samples = {
        "ecoc": sk.ECOCClassifier(GaussianNB()),
        "monolithic": sk.ECOCMonolithicClassifier(tol=0.1, **small),
        "parallel": sk.ECOCParallelClassifier(tol=0.1, **small),
        "bks": sk.BKSClassifier(MEMBERS, threshold=0.6, reject_label="?"),
        "pruned forest": sk.PrunedEnsembleClassifier(
            make_pipeline(StandardScaler(), forest()), n_members=3, random_state=0
        ),
        "pruned bagging": sk.PrunedEnsembleClassifier(
            en.BaggingClassifier(GaussianNB(), 4, max_features=2), random_state=0
        ),
        "pruned list": sk.PrunedEnsembleClassifier(MEMBERS, random_state=0),
        "transformer": sk.MemberTransformer(MEMBERS, response="predict_proba"),
        "pipeline": make_pipeline(
            sk.MemberTransformer(MEMBERS), sk.DiversitySelector(2), sk.BKSCombiner()
        ),
        "search": GridSearchCV(
            forest(),
            {"max_features": [1, 3]},
            scoring=sk.make_diversity_scorer("phi_R", scoring="accuracy"),
            refit=model_selection.refit_most_diverse("accuracy", "neg_phi_R"),
            cv=2,
        ),
    }
    for combiner in ("bks", "vote", "average"):
        on_samples[f"speciated {combiner}"] = sk.SpeciatedEnsembleClassifier(
            population_size=4, n_generations=2, combiner=combiner, **small
        )
    on_labels = {
        "combiner": sk.BKSCombiner(),
        "published combiner": sk.BKSCombiner(smoothing=0),
        "selector": sk.DiversitySelector(2),
    }
    fitted = {name: model.fit(X, Y) for name, model in on_samples.items()}
    fitted |= {name: model.fit(LABELS, Y_NEW) for name, model in on_labels.items()}
    return fitted | {"network": fitted["speciated bks"].population_[0]}


def outputs():
    """One for each rule, and for each bound call to a model."""
    classifiers = {
        "vote": en.VotingClassifier(MEMBERS, weights=[1, 2, 2]),
        "forest": forest(),
        "stacking": en.StackingClassifier(MEMBERS),
        "bks": sk.BKSClassifier(MEMBERS),
        "ecoc": sk.ECOCClassifier(GaussianNB()),
        "one against all": OneVsRestClassifier(LogisticRegression()),
        "output code": OutputCodeClassifier(GaussianNB(), code_size=3, random_state=0),
    }
    regressors = {
        "mean": en.VotingRegressor(REGRESSORS, weights=[1, 3]),
        "median": en.AdaBoostRegressor(n_estimators=4, random_state=0),
        "transformed": TransformedTargetRegressor(
            en.VotingRegressor(REGRESSORS), transformer=StandardScaler()
        ),
    }
    found = {
        name: sk.member_outputs(model.fit(X, y), X_NEW, y_new, response="auto")
        for models, y, y_new in ((classifiers, Y, Y_NEW), (regressors, Z, Z_NEW))
        for name, model in models.items()
    }
    found["targets"] = sk.member_outputs(Ridge().fit(X, X**2), X_NEW, X_NEW**2)
    found["own"] = MemberOutputs(Y_NEW, LABELS, classes=np.unique(Y), predict=Y.copy)
    return {f"outputs: {name}": value for name, value in found.items()}


def results():
    reports = {
        "vote": (en.VotingClassifier(MEMBERS, voting="soft"), Y, Y_NEW),
        "stacking": (en.StackingClassifier(MEMBERS), Y, Y_NEW),
        "code": (sk.ECOCClassifier(GaussianNB()), Y, Y_NEW),
        "regression": (en.VotingRegressor(REGRESSORS), Z, Z_NEW),
        "targets": (Ridge(), X**2, X_NEW**2),
    }
    own = metrics.make_measure(
        np.dot, input="binned_errors", pairwise=True, greater_is_diverse=False
    )
    comparison = sk.compare_models(
        {"a": forest(3), "b": forest(5)}, X, Y, measures="correlation", cv=3
    )
    return {
        f"report: {name}": sk.diversity_report(model.fit(X, y), X_NEW, y_new)
        for name, (model, y, y_new) in reports.items()
    } | {
        "scorer": sk.make_diversity_scorer(),
        "scorer of several": sk.make_diversity_scorer(["q", own], scoring="accuracy"),
        "measure": own,
        "measure info": metrics.list_measures()[0],
        "counts": metrics.PairwiseCounts().update(Y_NEW, LABELS),
        "decomposition": metrics.diversity_decomposition(Z, X),
        "independence": metrics.independence_test(Y_NEW, LABELS, n_permutations=19),
        "t-test": model_selection.paired_ttest(X[:, 0], X[:, 1]),
        "interval": model_selection.paired_ttest(Z, Z_NEW).confidence_interval(),
        "comparison": comparison,
        "heat map": inspection.PairwiseDiversityDisplay(np.corrcoef(X.T)),
        "kappa-error": inspection.KappaErrorDisplay([0.1, 0.2], [0.3, 0.4]),
    }


def tables():
    """Tables in each layout, by name."""
    fitted = {name: model.fit(X, Y) for name, model in clone_all(MEMBERS)}
    proba = np.stack([model.predict_proba(X_NEW) for model in fitted.values()], axis=1)
    columns = [f"{name}__{label}" for name in fitted for label in np.unique(Y)]
    numbers = Z_NEW[:, None] + X_NEW[:, :3]
    votes = np.column_stack([model.predict(X_NEW) for model in fitted.values()])
    gaps = np.arange(votes.size).reshape(votes.shape) % 7 == 0
    return {
        "array": proba,
        "flat": pd.DataFrame(proba.reshape(len(proba), -1), columns=columns),
        "dict": dict(zip(fitted, proba.swapaxes(0, 1))),
        "one column": pd.DataFrame(proba[..., 0], columns=list(fitted)),
        "margins": np.log(proba + 0.1),
        "numbers": pd.DataFrame(numbers, columns=[7, 3, 42]),
        "numbers with gaps": np.where(gaps, np.nan, numbers),
        "votes": pd.DataFrame(votes, columns=list(fitted)),
        "votes by id": pd.DataFrame(votes, columns=[7, 3, 42]),
        "votes with gaps": np.where(gaps, None, votes),
    }


def clone_all(pairs):
    return [(name, sklearn.clone(model)) for name, model in pairs]


def combiners():
    is_red, few = Y_NEW == "red", np.where(np.arange(len(Y_NEW)) % 3, None, Y_NEW)
    blend, panel = sk.ProbabilityBlender, sk.PanelCombiner
    cases = {
        "blend": (blend(), "array", Y_NEW),
        "small blend": (blend(max_members=2), "flat", Y_NEW),
        "average": (blend(strategy="average"), "dict", Y_NEW),
        "shifted": (blend(scoring="f1"), "one column", is_red),
        "reversed": (blend(labels=[True, False]), "one column", ~is_red),
        "margins": (blend(response="decision_function"), "margins", Y_NEW),
        "numbers": (sk.RegressionBlender(max_members=2), "numbers", Z_NEW),
        "gaps": (sk.RegressionBlender(missing="skip"), "numbers with gaps", Z_NEW),
        "panel": (panel(scoring="f1_macro"), "votes", Y_NEW),
        "small panel": (panel(max_members=2), "votes by id", few),
        "crowd": (panel(), "votes with gaps", None),
        "vote": (panel(strategy="average"), "votes", Y_NEW),
        "bks": (sk.BKSCombiner(missing="wrong"), "votes with gaps", Y_NEW),
        "selector": (sk.DiversitySelector(2), "votes", Y_NEW),
    }
    return {
        f"table: {name}": [model.fit(tables()[table], y), table]
        for name, (model, table, y) in cases.items()
    }


def added_in_format_2():
    margins = [("ridge", RidgeClassifier()), ("logistic", LogisticRegression())]
    calibrated = CalibratedClassifierCV(GaussianNB(), cv=2)
    selection = sk.DiversitySelector(2), sk.BKSCombiner()
    classifiers = {
        "blended": sk.BlendedClassifier(MEMBERS, max_members=2),
        "blended labels": sk.BlendedClassifier(
            MEMBERS, response="predict", max_members=2
        ),
        "blended margins": sk.BlendedClassifier(margins, response="decision_function"),
        "blended forest": sk.BlendedClassifier(forest()),
        "blended copies": sk.BlendedClassifier(calibrated),
        "blended pipeline": sk.BlendedClassifier(
            make_pipeline(sk.MemberTransformer(MEMBERS), *selection)
        ),
        "pruned wrapper": sk.PrunedEnsembleClassifier(RFE(forest()), random_state=0),
        "pruned boosting": sk.PrunedEnsembleClassifier(
            en.AdaBoostClassifier(n_estimators=5), random_state=0
        ),
        "pairs": sk.ECOCClassifier(GaussianNB(), code="ovo"),
    }
    fitted = {name: model.fit(X, Y) for name, model in classifiers.items()}
    boosted = en.AdaBoostClassifier(n_estimators=4, random_state=0).fit(X, Y)
    gappy = tables()["votes with gaps"]
    with_table = sk.member_outputs(forest().fit(X, Y), X_NEW, Y_NEW)
    assert with_table.table.task == "labels"
    failures = sk.BKSCombiner(missing="wrong").fit(gappy, Y_NEW)
    report = inspection.DiversityReport.from_predictions
    return (fitted | combiners()) | {
        "table: blended columns": [
            sk.BlendedClassifier(sk.BKSCombiner()).fit(tables()["votes"], Y_NEW),
            "votes",
        ],
        "blended regressor": sk.BlendedRegressor(REGRESSORS).fit(X, Z),
        "outputs: boosted": sk.member_outputs(boosted, X_NEW, Y_NEW),
        "outputs: out of bag": sk.member_outputs(
            forest().fit(X, Y), X, Y, response="auto", oob=True
        ),
        "outputs: with its table": with_table,
        "outputs: failures": sk.member_outputs(failures, gappy, Y_NEW),
        "report: scores": report(Y_NEW, tables()["dict"], scoring="neg_log_loss"),
        "report: gaps": report(Y_NEW, gappy, missing="skip"),
        "report: forest": sk.diversity_report(forest(12).fit(X, Y), X, Y, cv="oob"),
        "counts with gaps": metrics.PairwiseCounts(missing="skip").update(
            Y_NEW, np.where(np.eye(*LABELS.shape), None, LABELS)
        ),
        "bias and variance": sk.bias_variance_diversity(forest(), X, Y, n_rounds=2),
    }


def answers(item):
    """What a user would ask of it."""
    if isinstance(item, list):
        combiner, table = item[0], tables()[item[1]]
        methods = "predict", "predict_proba", "decision_function", "transform"
        attributes = "weights_", "support_", "member_accuracy_"
        return {
            name: getattr(combiner, name)(table)
            for name in methods
            if hasattr(combiner, name)
        } | {name: getattr(combiner, name, None) for name in attributes}
    if isinstance(item, MemberOutputs):
        keys = "y_true", "y_pred", "names", "classes", "target", "is_own_rule"
        return [[getattr(item, k) for k in keys], item.combine(), item.combine([1])]
    if isinstance(item, inspection.DiversityReport):
        return [item.to_dict(), item.correlation]
    if isinstance(item, model_selection.Comparison):
        return [item.scores, item.pvalue("a", "b", "accuracy")]
    if isinstance(item, metrics.PairwiseCounts):
        return [item.n_samples, (item + item).update(Y, LABELS).pairwise("q")]
    if isinstance(item, metrics.Measure):
        return metrics.pairwise_diversity(Y_NEW, LABELS, measure=item)
    if callable(item):
        return item(forest().fit(X, Y), X_NEW, Y_NEW)
    if isinstance(item, tuple):
        return list(item)
    takes_labels = isinstance(item, sk.BKSCombiner | sk.DiversitySelector)
    data = LABELS[::-1] if takes_labels else X_NEW
    methods = "predict", "predict_proba", "transform", "rejected"
    found = {m: getattr(item, m)(data) for m in methods if hasattr(item, m)}
    if hasattr(item, "member_outputs"):
        said = sk.member_outputs(item, data, Y_NEW, response="auto")
        found["members"] = [said.y_pred, said.names, said.combine()]
    if isinstance(item, sk.DiversitySelector):
        found["measures"] = [item.I_E_, item.R_, item.S_, item.M_]
    if isinstance(item, GridSearchCV):
        found["refit"] = item.refit(item.cv_results_)
    return found or dict(vars(item))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    items = estimators() | outputs() | results()
    if sys.argv[1] != "1":
        items |= added_in_format_2()
    stored = {name: (pickle.dumps(item), answers(item)) for name, item in items.items()}
    name = f"format-{sys.argv[1]}-sklearn-{sklearn.__version__}.pickle.xz"
    Path(__file__).with_name(name).write_bytes(lzma.compress(pickle.dumps(stored)))
