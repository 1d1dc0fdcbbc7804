import pytest
import sklearn
from helpers import run_check
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import skdiversity as sk

MEMBERS = [
    ("stump", DecisionTreeClassifier(max_depth=2, random_state=0)),
    ("tree", DecisionTreeClassifier(random_state=0)),
]
NETWORK = {"hidden_units": 8, "max_iter": 60}
ESTIMATORS = [
    sk.BKSClassifier(MEMBERS, cv=2),
    sk.BKSCombiner(),
    sk.BKSCombiner(smoothing=0),
    sk.DiversitySelector(),
    sk.ECOCClassifier(LogisticRegression(tol=1e-10)),
    sk.ECOCMonolithicClassifier(**NETWORK),
    sk.ECOCParallelClassifier(**NETWORK),
    sk.MemberTransformer(MEMBERS, cv=2),
    sk.PrunedEnsembleClassifier(RandomForestClassifier(5), n_members=3),
    sk.PrunedEnsembleClassifier(MEMBERS),
    sk.SpeciatedEnsembleClassifier(population_size=4, n_generations=3),
]


def expected_failures(estimator):
    checks = [
        f"check_sample_weight_equivalence_on_{kind}_data"
        for kind in ("dense", "sparse")
    ]
    if isinstance(estimator, sk.BKSCombiner | sk.DiversitySelector):
        reason = "the check passes fractions as labels, despite the categorical tag"
        # These versions alone give that check whole numbers.
        if not sklearn.__version__.startswith(("1.7.", "1.8.", "1.9.")):
            checks.append("check_positive_only_tag_during_fit")
    elif isinstance(estimator, sk.ECOCMonolithicClassifier | sk.ECOCParallelClassifier):
        reason = "float32 sums differ in their last digits; our own test allows for it"
    elif isinstance(
        estimator, sk.PrunedEnsembleClassifier | sk.SpeciatedEnsembleClassifier
    ):
        reason = "repeated rows change the validation split"
    else:
        return {}
    return dict.fromkeys(checks, reason)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
# Some checks pass random whole numbers as the members' labels.
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    if type(estimator).__name__ == "DiversitySelector":
        return run_check(check, estimator)
    check(estimator)
