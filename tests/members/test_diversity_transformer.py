import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdiversity import DiversityTransformer, member_outputs
from skdiversity.metrics import (
    diversity_samples,
    mutual_information_error,
    pairwise_diversity,
)

X, y = make_classification(300, 6, flip_y=0.2, random_state=0)
FOREST = RandomForestClassifier(5, min_samples_leaf=3, random_state=0)


def of_trees(forest, X):
    return np.stack([tree.predict_proba(X) for tree in forest.estimators_], axis=1)


@parametrize_with_checks(
    [DiversityTransformer(RandomForestClassifier(3, random_state=0), cv=2)],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{k}_data" for k in ("dense", "sparse")],
        "a forest's bootstrap draws repeated rows otherwise than weighted ones",
    ),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fit_transform_and_the_attributes_are_out_of_fold():
    step = DiversityTransformer(FOREST, cv=KFold(3))
    proba = np.concatenate(
        [of_trees(FOREST.fit(X[a], y[a]), X[b]) for a, b in KFold(3).split(X)]
    )
    assert_allclose(step.fit_transform(X, y)[:, 0], diversity_samples(proba), atol=1e-9)
    labels = proba.argmax(axis=2)
    assert_allclose(step.I_E_, mutual_information_error(y, labels))
    assert_allclose(step.S_, pairwise_diversity(y, labels, measure="I_SE"))
    expected = diversity_samples(of_trees(FOREST.fit(X, y), X))
    assert_allclose(step.transform(X)[:, 0], expected, atol=1e-9)


def test_a_frozen_forest_is_read_as_it_is_or_out_of_bag():
    forest = RandomForestClassifier(30, random_state=0).fit(X[:200], y[:200])
    step = DiversityTransformer(FrozenEstimator(forest))
    expected = diversity_samples(of_trees(forest, X[200:]))
    assert_allclose(step.fit_transform(X[200:])[:, 0], expected)
    assert step.I_E_ is None
    assert_allclose(step.fit_transform(X[200:], y[200:])[:, 0], expected)
    assert step.R_.shape == (30, 30)
    unseen = member_outputs(forest, X[:200], response="predict_proba", oob=True).y_pred
    for target in y[:200], None:
        values = step.fit_transform(X[:200], target)[:, 0]
        assert_allclose(values, diversity_samples(unseen), atol=1e-9)


@pytest.mark.parametrize(
    "ensemble",
    [
        FOREST,
        FrozenEstimator(RandomForestClassifier(5).fit(X + 0.1, 1 - y)),
        [("nb", GaussianNB()), ("lr", LogisticRegression())],
    ],
)
def test_in_a_union_in_a_pipeline_in_a_search(ensemble):
    union = make_union(StandardScaler(), DiversityTransformer(ensemble, cv=2))
    model = make_pipeline(union, LogisticRegression()).set_output(transform="pandas")
    choices = [["mutual_information"], ["member_entropy", "label_disagreement"]]
    grid = {"featureunion__diversitytransformer__measures": choices}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.7
    (measures,) = search.best_params_.values()
    assert search.best_estimator_[0].transform(X).columns[-1].endswith(measures[-1])


def test_regressors_have_a_variance():
    forest = RandomForestRegressor(4, random_state=0)
    step = DiversityTransformer(forest, measures=["variance"]).fit(X, X[:, 0])
    trees = [tree.predict(X) for tree in forest.fit(X, X[:, 0]).estimators_]
    assert_allclose(step.transform(X)[:, 0], np.var(trees, axis=0), atol=1e-12)
    with pytest.raises(ValueError, match="give numbers.*variance"):
        DiversityTransformer(forest).fit(X, X[:, 0])
