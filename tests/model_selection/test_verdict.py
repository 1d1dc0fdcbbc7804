"""What a comparison says first, and what it makes of ensembles of unequal size."""

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from skdiversity import compare_models, diversity_report, make_diversity_scorer
from skdiversity.inspection import DiversityReport
from skdiversity.members import member_outputs
from skdiversity.metrics import mutual_information_error
from skdiversity.model_selection import Comparison


def verdict(key="accuracy", **runs):
    scores = {name: {key: np.array(values)} for name, values in runs.items()}
    comparison = Comparison(scores, test="paired", runs="folds", test_train_ratio=0.25)
    return " ".join(str(comparison).split("\n\n")[1].split())


A, B = [0.93, 0.95, 0.91, 0.96, 0.94], [0.91, 0.94, 0.91, 0.93, 0.92]


def test_the_lead_has_the_interval_of_the_test():
    low, high = stats.ttest_rel(A, B).confidence_interval()
    text = verdict(b=B, a=A)
    assert text.startswith("'a' has the best accuracy, 0.938, and leads 'b' by 0.016")
    assert f"{low:.4f} to {high:.3f}" in text
    assert "cannot tell" not in text


def test_the_interval_holds_zero_where_the_corrected_test_cannot_tell():
    text = verdict(
        a=A, b=B, c=[0.92, 0.93, 0.9, 0.93, 0.925], d=[0.5, 0.52, 0.5, 0.5, 0.5]
    )
    assert "interval -" in text
    assert "cannot tell it from 'b'" in text
    assert "'d'" not in text


def test_no_model_is_called_best_for_its_dependence():
    assert "best" not in verdict("I_E", a=A, b=B)


def test_forests_that_differ_only_in_size_are_equally_dependent(digits):
    models = {size: RandomForestClassifier(size) for size in (8, 40)}
    result = compare_models(
        models,
        digits[1],
        digits[3],
        measures=["I_E", "phi_R", "effective_members"],
        cv=4,
        random_state=0,
    )
    for measure in ("I_E", "phi_R", "effective_members"):
        assert abs(result.relative_difference(8, 40, measure)) < 0.15
        assert result.pvalue(8, 40, measure) > 0.05


@pytest.mark.parametrize("order", ["shuffled", "by class", "by difficulty"])
def test_one_value_everywhere(digits, order):
    X_train, X, y_train, y = digits
    forest = RandomForestClassifier(12, random_state=0).fit(X_train, y_train)
    difficulty = (member_outputs(forest, X).y_pred != y[:, None]).sum(axis=1)
    difficulty += 100 * (np.arange(len(y)) // 20)  # in runs of 20 rows
    rows = np.argsort(
        {"by class": y, "by difficulty": difficulty}.get(order, 0 * y), kind="stable"
    )
    X, y = X[rows], y[rows]
    answers = member_outputs(forest, X).y_pred
    value = mutual_information_error(y, answers)
    split = np.arange(len(y_train)), len(y_train) + np.arange(len(y))
    compared = compare_models(
        {"a": forest, "b": forest},
        np.vstack([X_train, X]),
        np.r_[y_train, y],
        cv=[split] * 2,
    )
    reports = (
        diversity_report(forest, X, y, remedies=False),
        DiversityReport.from_predictions(y, answers, remedies=False),
    )
    found = [report.to_dict()["dependence"]["I_E"]["value"] for report in reports]
    found += [-make_diversity_scorer()(forest, X, y), *compared.scores["a"]["I_E"]]
    assert found == [value] * 5


def test_groups_reach_the_measures(digits):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(200), 3))
    X, y = digits[0][groups], digits[2][groups]
    train, test = np.flatnonzero(groups < 100), np.flatnonzero(groups >= 100)
    forest = RandomForestClassifier(8, random_state=0)
    result = compare_models(
        {"a": forest, "b": forest}, X, y, cv=[(train, test)] * 2, groups=groups
    )
    answers = member_outputs(forest.fit(X[train], y[train]), X[test]).y_pred
    value = mutual_information_error(y[test], answers, groups=groups[test])
    assert value < mutual_information_error(y[test], answers) - 0.1
    assert result.scores["a"]["I_E"][0] == value
    with config_context(enable_metadata_routing=True):
        scorer = make_diversity_scorer().set_score_request(groups=True)
        found = cross_val_score(
            forest, X, y, cv=[(train, test)], scoring=scorer, params={"groups": groups}
        )
    assert found == [-value]
