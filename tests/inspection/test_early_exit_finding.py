"""The finding foretells what the estimators do on new samples."""

from functools import partial

import numpy as np
import pytest
from helpers import read_model
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skdiversity import EarlyExitClassifier, diversity_report
from skdiversity._data.reader import read_table
from skdiversity._losses.loss import Loss
from skdiversity._losses.scoring import Scoring
from skdiversity.inspection import DiversityReport
from skdiversity.inspection._report.findings.early_exit import early_exit
from skdiversity.members._from_table import outputs_of_table

X, y = make_classification(
    5000, 6, n_informative=4, n_classes=3, n_clusters_per_class=1, random_state=1
)
TRAIN, TEST, NEW = slice(1000), slice(1000, 2500), slice(2500, None)
MEMBERS = [
    ("linear", LogisticRegression()),
    ("bayes", GaussianNB()),
    ("knn", KNeighborsClassifier()),
    *(
        (f"depth {d}", DecisionTreeClassifier(max_depth=d, random_state=0))
        for d in (3, 6)
    ),
]


def finding_of(outputs, scoring="accuracy"):
    table = outputs.table
    scoring = Scoring.of(scoring, outputs.classes)
    loss = Loss.of(scoring, outputs.target, table.weight, table.groups)
    return early_exit(outputs, loss)


@pytest.mark.parametrize(
    ("model", "cv"),
    [
        (RandomForestClassifier(80, min_samples_leaf=3, random_state=0), None),
        (RandomForestClassifier(80, random_state=0), "oob"),
        (VotingClassifier(MEMBERS, voting="soft"), None),
        (VotingClassifier(MEMBERS), None),
        (AdaBoostClassifier(MEMBERS[3][1], n_estimators=25, random_state=0), None),
    ],
)
def test_it_matches_the_classifier(model, cv):
    model, rows = model.fit(X[TRAIN], y[TRAIN]), TRAIN if cv else TEST
    outputs = read_model(model, X[rows], y[rows], responses=["predict_proba"], cv=cv)
    finding = finding_of(outputs)
    early = EarlyExitClassifier(FrozenEstimator(model), random_state=0).fit(X[TEST])
    asked = early.members_asked(X[NEW]).mean()
    assert finding["members"] == pytest.approx(asked, rel=0.15)
    agreement = np.mean(early.predict(X[NEW]) == model.predict(X[NEW]))
    assert finding["agreement"]["value"] == pytest.approx(agreement, abs=0.008)
    assert finding["agreement"]["low"] < finding["agreement"]["value"]


def of_table(table, truth, **options):
    return outputs_of_table(read_table(table, truth, **options))


def test_copies_need_one_member_and_independent_guesses_a_majority():
    rng = np.random.default_rng(0)
    guesses, truth = rng.integers(2, size=(20_000, 3)), rng.integers(2, size=20_000)
    copies = finding_of(of_table(guesses[:, [0] * 7], truth))
    assert (copies["members"], copies["agreement"]["value"]) == (1, pytest.approx(1))
    # The third is needed where the first two differ.
    assert finding_of(of_table(guesses, truth))["members"] == pytest.approx(
        2.5, abs=0.05
    )
    few = of_table(guesses[:, [0] * 7], truth, groups=np.arange(20_000) % 50)
    assert finding_of(few)["members"] == 7


def test_where_it_does_not_apply():
    rng = np.random.default_rng(0)
    table, truth = rng.integers(2, size=(300, 3)), rng.integers(2, size=300)
    report = partial(DiversityReport.from_predictions, remedies=False)
    gaps = np.ma.masked_array(table, rng.random(table.shape) < 0.2)
    code = OutputCodeClassifier(GaussianNB(), code_size=3, random_state=0).fit(X, y)
    assert report(truth, table).to_dict()["early_exit"] is not None
    for each in (
        report(truth, table, scoring="roc_auc"),
        report(truth, gaps),
        report(rng.random(300), rng.random((300, 3))),
        diversity_report(code, X[TEST], y[TEST], remedies=False),
    ):
        assert each.to_dict()["early_exit"] is None
