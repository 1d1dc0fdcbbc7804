"""Store one of everything that users can pickle, beside its answers.

Run it in a checkout of the commit that defines a format, under the pinned
scikit-learn of ``make test-oldest``::

    .venv-oldest/bin/python tests/stored/write.py 4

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
from scipy import sparse
from sklearn import ensemble as en
from sklearn.base import is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier

import skdiversity as sk
from skdiversity import inspection, metrics, model_selection
from skdiversity.ensemble import make_candidates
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
    found["own"] = MemberOutputs(Y_NEW, LABELS, classes=np.unique(Y), predict=Y)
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


def panel_answers(seed):
    """The truth, and five judges' answers: enough rows for early exit to save some."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=600)
    wrong = rng.random((600, 5)) < [0.05, 0.1, 0.15, 0.2, 0.3]
    given = (truth[:, None] + wrong * rng.integers(1, 3, size=wrong.shape)) % 3
    words = np.array(["no", "maybe", "yes"])
    return words[truth], pd.DataFrame(words[given], columns=list("abcde"))


def answer_log(seed):
    _, wide = panel_answers(seed)
    long = wide.reset_index().melt("index").iloc[::-1].iloc[200:]
    return sk.AnswerLog(long["index"], long["variable"], long["value"])


def mixed_frame(values):
    kind = np.where(values[:, 0] > 0, "high", "low")
    return pd.DataFrame(values, columns=list("pqrs")).assign(kind=kind)


def dated_frame(values):
    """With dates, gaps, and a category of many levels."""
    frame = mixed_frame(values)
    days = pd.to_timedelta((100 * values[:, 1]).round(), unit="D")
    return frame.assign(
        p=frame["p"].where(frame["q"] < 1),
        when=pd.Timestamp("2020-01-01") + days,
        town=[f"town {round(20 * value)}" for value in values[:, 2]],
    )


def wide_matrix(values):
    wide = values @ np.random.default_rng(0).normal(size=(values.shape[1], 520))
    return sparse.csr_matrix(wide * (wide > 3.5))


def later_tables():
    """The inputs that the objects of formats 3 and 4 are asked about, by name."""
    judges = panel_answers(1)[1]
    return {
        "judges": judges,
        "some judges": judges.where(np.arange(5) < np.arange(600)[:, None] % 6, None),
        "log": answer_log(1),
        "mixed frame": mixed_frame(X_NEW),
        "dated frame": dated_frame(X_NEW),
        "wide matrix": wide_matrix(X_NEW),
    }


def added_in_format_3():
    truth, judges = panel_answers(0)
    noise = np.random.default_rng(0).normal(size=(6 * len(X), X.shape[1]))
    many = np.tile(X, (6, 1)) + noise / 4, np.tile(Y, 6)
    grid = {"n_neighbors": [1, 5, 15]}
    blend = sk.BlendedClassifier(MEMBERS)
    on_samples = {
        "search of a blend": sk.BlendedSearchCV(KNeighborsClassifier(), grid),
        "search for two scores": sk.BlendedSearchCV(
            KNeighborsClassifier(),
            grid,
            scoring=["f1_macro", "accuracy"],
            refit="f1_macro",
        ),
        "search of margins": sk.BlendedSearchCV(RidgeClassifier(), {"alpha": [1, 99]}),
        "early forest": sk.EarlyExitClassifier(forest(40), tolerance=0.05),
        "early blend": sk.EarlyExitClassifier(blend, tolerance=0.05),
        "early vote": sk.EarlyExitClassifier(
            en.VotingClassifier(MEMBERS), tolerance=0.1
        ),
        "hamming": sk.ECOCClassifier(LogisticRegression(), decoder="hamming"),
    }
    fitted = {name: model.fit(*many) for name, model in on_samples.items()}
    fitted["search of regressors"] = sk.BlendedSearchCV(
        KNeighborsRegressor(), grid
    ).fit(X, Z)
    frame, early = mixed_frame(X), sk.EarlyExitCombiner
    classifiers = make_candidates(frame, "classification", random_state=0)
    regressors = make_candidates(frame, "regression", random_state=0)
    on_tables = {
        "blend with a threshold": (
            sk.ProbabilityBlender(threshold=0.2),
            tables()["one column"],
            Y_NEW == "red",
            "one column",
        ),
        "open panel": (sk.PanelCombiner(labels="open"), judges, truth, "judges"),
        "open crowd": (sk.PanelCombiner(labels="open"), judges, None, "some judges"),
        "panel of a log": (sk.PanelCombiner(), answer_log(0), truth, "log"),
        "panel with gaps": (sk.PanelCombiner(), judges, truth, "some judges"),
        "early panel": (
            early(sk.PanelCombiner(), tolerance=0.03),
            judges,
            truth,
            "judges",
        ),
        "early bks": (early(sk.BKSCombiner(), tolerance=0.03), judges, truth, "judges"),
        "candidates": (
            sk.BlendedClassifier(classifiers, cv=2),
            frame,
            Y,
            "mixed frame",
        ),
        "candidate regressors": (
            sk.BlendedRegressor(regressors, cv=2),
            frame,
            Z,
            "mixed frame",
        ),
    }
    report = inspection.DiversityReport.from_predictions
    comparison = sk.compare_models(
        {"a": forest(3), "b": forest(5)}, X, Y, cv=3, random_state=0
    )
    return (
        fitted
        | {
            f"table: {name}": [model.fit(table, y), asked_about]
            for name, (model, table, y, asked_about) in on_tables.items()
        }
        | {
            "log": answer_log(0),
            "report: candidates": sk.diversity_report(
                MEMBERS[:2],
                *many,
                cv=3,
                candidates=dict(MEMBERS[2:]),
                scoring="neg_log_loss",
            ),
            "report: early exit": sk.diversity_report(forest(40), *many, cv=3),
            "report: slices": report(truth, judges, X=(judges == "no").to_numpy(float)),
            "report: log": report(truth, answer_log(0)),
            "report: open": report(truth, judges, labels="open"),
            "report: no truth": report(None, judges),
            "scorer of indices": sk.make_diversity_scorer(
                ["phi_R", "phi_S", "phi_M", "I_O"]
            ),
            "scorer of I_SE and an index": sk.make_diversity_scorer(["I_SE", "phi_R"]),
            "published scorer": sk.make_diversity_scorer(
                ["I_E", "phi_R"], method="plugin", diagonal=True
            ),
            "comparison of I_E": comparison,
            "comparison display": inspection.ComparisonDisplay(comparison),
        }
    )


def own_score(model, X, y):
    """A scorer that needs X, so that a search cannot blend."""
    return model.score(X, y) + 0 * np.sum(X)


def added_in_format_4():
    noise = np.random.default_rng(0).normal(size=(6 * len(X), X.shape[1]))
    many, classes, numbers = (
        np.tile(X, (6, 1)) + noise / 4,
        np.tile(Y, 6),
        np.tile(Z, 6),
    )
    in_time, grid = TimeSeriesSplit(3), {"n_neighbors": [1, 5, 15]}
    balanced = [(f"C={C}", LogisticRegression(class_weight="balanced")) for C in (1, 2)]
    classifiers = {
        "learned decoder": sk.ECOCClassifier(LogisticRegression(), random_state=0),
        "blend in time": sk.BlendedClassifier(MEMBERS, cv=in_time),
        "blend of balanced members": sk.BlendedClassifier([*balanced, MEMBERS[0]]),
        "blend of unlike members": sk.BlendedClassifier(
            [*MEMBERS, ("r", RidgeClassifier())]
        ),
        "diversity transformer": sk.DiversityTransformer(forest()),
        "blend of pipelines": sk.BlendedClassifier(
            [(name, make_pipeline(StandardScaler(), m)) for name, m in MEMBERS]
        ),
    }
    regressors = {
        "regression in time": sk.BlendedRegressor(REGRESSORS, cv=in_time),
        "search in time": sk.BlendedSearchCV(KNeighborsRegressor(), grid, cv=in_time),
    }
    fitted = {name: model.fit(many, classes) for name, model in classifiers.items()}
    fitted |= {name: model.fit(many, numbers) for name, model in regressors.items()}
    alone = sk.BlendedSearchCV(KNeighborsClassifier(), grid, scoring=own_score)
    alone.fit(X, Y).scoring = alone.scorer_ = None  # which lives in this script
    on_tables = {}
    for table, make in ("dated frame", dated_frame), ("wide matrix", wide_matrix):
        for task, y in ("classification", Y), ("regression", Z):
            models = make_candidates(make(X), task, random_state=0)
            kept = ["linear"] if table == "wide matrix" else models
            for name in {*kept, "boosting"} - {"deep_boosting", "extra_trees"}:
                on_tables[f"{name}, {task}, {table}"] = models[name], make(X), y, table
    by_y, numbers_table = np.argsort(Z_NEW), tables()["numbers"]
    on_tables["sorted numbers"] = (
        sk.RegressionBlender(),
        (0.7 * numbers_table).iloc[by_y].reset_index(drop=True),
        Z_NEW[by_y],
        "numbers",
    )
    judges = panel_answers(0)[1]
    on_tables["crowd of judges"] = sk.PanelCombiner(), judges, None, "judges"
    stars = judges.apply(lambda column: column.map({"no": 1, "maybe": 2, "yes": 3}))
    report, options = inspection.DiversityReport.from_predictions, {"cv": 3}
    others = {"candidates": dict(MEMBERS[1:]), "scoring": "neg_log_loss"}
    return (
        fitted
        | {
            f"table: {name}": [model.fit(table, y), asked_about]
            for name, (model, table, y, asked_about) in on_tables.items()
        }
        | {
            "search alone": alone,
            "report: one model": sk.diversity_report(
                GaussianNB(), many, classes, **options, **others
            ),
            "report: one regressor": sk.diversity_report(
                Ridge(), many, numbers, **options, candidates=dict(REGRESSORS[1:])
            ),
            "report: in time": sk.diversity_report(
                REGRESSORS, many, numbers, cv=in_time
            ),
            "report: copies": sk.diversity_report(
                MEMBERS, np.tile(X, (2, 1)), np.tile(Y, 2), **options
            ),
            "report: ratings": report(None, stars),
            "report: threshold": report(
                Y_NEW == "red", tables()["one column"], scoring="f1"
            ),
            "report: sorted": report(
                np.sort(Z_NEW), numbers_table.to_numpy()[by_y] * 0.7
            ),
        }
    )


def answers(item):
    """What a user would ask of it."""
    if isinstance(item, sk.AnswerLog):
        pairs = metrics.pairwise_diversity(None, item, measure="label_disagreement")
        return [item.items, item.members, pairs]
    if isinstance(item, inspection.ComparisonDisplay):
        return answers(item.comparison)
    if isinstance(item, list):
        combiner, table = item[0], (tables() | later_tables())[item[1]]
        methods = "predict", "predict_proba", "decision_function", "transform"
        attributes = "weights_", "support_", "member_accuracy_", "order_"
        found = {
            name: getattr(combiner, name)(table)
            for name in (*methods, "confidence")
            if hasattr(combiner, name)
        } | {name: getattr(combiner, name, None) for name in attributes}
        if hasattr(combiner, "next_member"):
            found["next_member"] = combiner.next_member(later_tables()["some judges"])
        return found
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
    methods = "predict", "predict_proba", "decision_function", "transform"
    methods += "rejected", "members_asked"
    found = {m: getattr(item, m)(data) for m in methods if hasattr(item, m)}
    if isinstance(item, sk.BlendedSearchCV):
        keys = "best_params_", "best_score_", "blend_score_", "weights_"
        found |= {key: getattr(item, key) for key in (*keys, "oof_predictions_")}
        found["cv_results_"] = {k: list(v) for k, v in item.cv_results_.items()}
    if hasattr(item, "member_outputs") and np.sum(getattr(item, "support_", 2)) > 1:
        y = Z_NEW if is_regressor(item) else Y_NEW
        said = sk.member_outputs(item, data, y, response="auto")
        found["members"] = [said.y_pred, said.names, said.combine()]
    if isinstance(item, sk.DiversitySelector):
        found["measures"] = [item.I_E_, item.R_, item.S_, item.M_]
    if isinstance(item, GridSearchCV):
        found["refit"] = item.refit(item.cv_results_)
    return found or dict(vars(item))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    items = estimators() | outputs() | results()
    additions = added_in_format_2, added_in_format_3, added_in_format_4
    for added in additions[: int(sys.argv[1]) - 1]:
        items |= added()
    stored = {name: (pickle.dumps(item), answers(item)) for name, item in items.items()}
    name = f"format-{sys.argv[1]}-sklearn-{sklearn.__version__}.pickle.xz"
    Path(__file__).with_name(name).write_bytes(lzma.compress(pickle.dumps(stored)))
