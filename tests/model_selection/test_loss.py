import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from skdiversity._losses.loss import Loss
from skdiversity._losses.scorers import RESPONSES
from skdiversity._losses.scoring import Scoring

CASES = [
    *((2, s) for s in ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc")),
    *((2, s) for s in ("f1", "average_precision")),
    *((3, s) for s in ("balanced_accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro")),
    (3, "f1_weighted"),
    *((0, f"neg_{s}_error") for s in ("mean_squared", "root_mean_squared")),
    *((0, s) for s in ("neg_mean_absolute_error", "r2", "explained_variance")),
]


def fitted(n_classes, n=150):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2)).round(1)
    y = X[:, 0] + rng.normal(size=n)
    if n_classes:
        y = np.digitize(y, [0.5, -0.6][: n_classes - 1])
    model = (LogisticRegression() if n_classes else Ridge()).fit(X[:, :1], y)
    said = {r: getattr(model, r)(X[:, :1]) for r in RESPONSES if hasattr(model, r)}
    return model, X[:, :1], y, said, getattr(model, "classes_", None)


@pytest.mark.parametrize(("n_classes", "scoring"), CASES)
def test_the_value_is_the_scorers_and_each_pull_is_its_derivative(n_classes, scoring):
    model, X, y, said, classes = fitted(n_classes)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    loss = Loss.of(Scoring.of(scoring, classes), y, weight)
    found = loss.estimate(said)

    def oracle(weight):
        score = metrics.get_scorer(scoring)(model, X, y, sample_weight=weight)
        return (not scoring.startswith("neg_")) - score

    assert found.value == pytest.approx(oracle(weight))
    if loss.scoring.exact is not None:
        for row in (0, 7, 99):
            more = weight * (1 + 1e-5 * (np.arange(len(y)) == row))
            slope = (oracle(more) - oracle(weight)) / 1e-5
            assert found.deviations[row] == pytest.approx(slope, rel=1e-3, abs=1e-8)


def test_the_jackknife_of_a_mean_is_its_standard_error_over_blocks():
    _, _, y, said, _ = fitted(0, 200)
    scorer = metrics.make_scorer(metrics.mean_absolute_error, greater_is_better=False)
    loss = Loss.of(Scoring.of(scorer, None), y)
    terms = np.abs(y - said["predict"])
    blocks = np.bincount(loss.row_block, terms) / 10
    assert loss.estimate(said).variance == pytest.approx(stats.sem(blocks) ** 2)


@pytest.mark.parametrize(
    ("scoring", "slack"),
    [
        ("accuracy", 1e-12),
        ("recall_macro", 1e-12),
        (lambda model, X, y: np.mean(model.predict(X) == y) - 1, 0.03),
    ],
)
def test_a_tie_is_an_even_guess(scoring, slack):
    y, classes = np.arange(900) % 3, np.arange(3)
    tied = np.tile([True, True, False], (900, 1))
    found = Loss.of(Scoring.of(scoring, classes), y).estimate(
        {"predict": 0 * y, "tied": tied}
    )
    assert found.value == pytest.approx(2 / 3, abs=slack)


def test_a_scorer_that_reads_X_is_refused():
    def by_price(model, X, y):
        return np.average(model.predict(X) == y, weights=X[:, 0])

    with pytest.raises(TypeError, match="scoring reads X"):
        Scoring.of(by_price, np.arange(2))


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], [False, True]])
def test_f1_is_of_the_label_1_wherever_it_sorts(labels):
    rng, labels = np.random.default_rng(0), np.array(labels)
    y, predicted = labels[1 * (rng.random((2, 100)) < 0.2)]
    loss = Loss.of(Scoring.of("f1", labels), y).estimate({"predict": predicted})
    assert loss.value == pytest.approx(1 - metrics.f1_score(y, predicted))
