"""Fitted estimators survive pickle and joblib, also into a fresh process."""

import io
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import skdiversity as sk
from skdiversity._utils import persistence
from skdiversity.metrics import PairwiseCounts

# Users' pickles refer to these by module and name. One that moves needs a line in
# skdiversity/_migrations.py, and so does one whose attributes change.
STORED = """
_data.drift.Profile
_data.layout.Layout
_network._stack.Stack
ecoc._learned_decoder.LearnedDecoder
ecoc._scaling.Scaler
ecoc._networks.ECOCMonolithicClassifier
ecoc._networks.ECOCParallelClassifier
ecoc._wrapper.ECOCClassifier
ensemble._bks.classifier.BKSClassifier
ensemble._bks.combiner.BKSCombiner
ensemble._bks.smoother.Smoother
ensemble._blend.blended.BlendedClassifier
ensemble._blend.blenders.ProbabilityBlender
ensemble._blend.blenders.RegressionBlender
ensemble._blend.probabilities.Average
ensemble._blend.probabilities.ProbabilityBlend
ensemble._blend.regression.LinearBlend
ensemble._search.search.BlendedSearchCV
ensemble._early_exit.asking.CascadeRunner
ensemble._early_exit.asking.VoteRunner
ensemble._early_exit.cascade.Cascade
ensemble._early_exit.classifier.EarlyExitClassifier
ensemble._early_exit.combiner.EarlyExitCombiner
ensemble._early_exit.sequential.SequentialVote
ensemble._early_exit.stages.Stage
ensemble._panel.combiner.PanelCombiner
ensemble._panel.fewer_answers.FewerAnswers
ensemble._panel.model.PanelModel
ensemble._panel.open_model.OpenModel
ensemble._prune.classifier.PrunedEnsembleClassifier
ensemble._prune.selector.DiversitySelector
ensemble._speciated.classifier.SpeciatedEnsembleClassifier
ensemble._speciated.genome.EvolvedNetwork
members._libraries.ensembles.InputCheck
members._member.Member
members._one_by_one.OneByOne
members._pool.Pool
members._transformer.MemberTransformer
metrics._counts.Cooccurrence
metrics._overlap.Overlap
metrics._registry.get_measure
metrics._streaming.PairwiseCounts
model_selection._bias_variance.BiasVarianceDiversity
model_selection._scorer.DiversityScorer
"""

FRESH_PROCESS = """
import pickle, joblib
from pathlib import Path
models, X = pickle.loads(Path("a.pickle").read_bytes())
models += joblib.load("b.joblib", mmap_mode="r")
joblib.dump([model.predict_proba(X) for model in models], "answers.joblib")
"""


@pytest.fixture
def models(wine, members):
    unfitted = [
        sk.ECOCClassifier(GaussianNB()),
        sk.ECOCMonolithicClassifier(tol=0.1),
        sk.ECOCParallelClassifier(tol=0.1),
        sk.BKSClassifier(members),
        sk.BlendedClassifier(members, max_members=2),
        sk.BlendedClassifier(members, strategy="average"),
        sk.BlendedClassifier(RandomForestClassifier(4), response="predict"),
        sk.ECOCClassifier(GaussianNB(), code="ovo"),
        sk.PrunedEnsembleClassifier(RandomForestClassifier(8), n_members=3),
        sk.BlendedSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=2),
        sk.SpeciatedEnsembleClassifier(n_generations=2),
        make_pipeline(
            sk.MemberTransformer(members), sk.DiversitySelector(), sk.BKSCombiner()
        ),
    ]
    return [model.fit(wine[0], wine[2]) for model in unfitted]


def test_a_fresh_process_predicts_the_same(models, wine, tmp_path):
    (tmp_path / "a.pickle").write_bytes(pickle.dumps((models, wine[1])))
    joblib.dump(models, tmp_path / "b.joblib")
    subprocess.run([sys.executable, "-c", FRESH_PROCESS], cwd=tmp_path, check=True)
    answers = joblib.load(tmp_path / "answers.joblib")
    for model, proba in zip(models * 2, answers, strict=True):
        assert_array_equal(proba, model.predict_proba(wine[1]))


def test_the_names_that_pickles_hold(models, wine):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    X, y = wine[0], wine[0][:, 0]
    repeated = np.vstack([X, X + 1e-3, X - 1e-3]), np.tile(wine[2], 3)
    answers = sk.member_outputs(models[3], repeated[0]).y_pred
    others = (
        sk.make_diversity_scorer(),
        PairwiseCounts().update([0, 1], [[0, 1], [None, 1]], missing="skip"),
        sk.EarlyExitClassifier(RandomForestClassifier(8)).fit(X, wine[2]),
        sk.EarlyExitClassifier(models[3], cv=2).fit(*repeated),
        sk.EarlyExitCombiner(sk.PanelCombiner()).fit(answers, repeated[1]),
        sk.PanelCombiner(labels="open").fit(answers, repeated[1]),
        sk.RegressionBlender().fit([*X, *X], [*y, *y]),
        sk.bias_variance_diversity(RandomForestClassifier(2), X, wine[2], n_rounds=2),
    )
    Recorder(io.BytesIO(pickle.dumps((models, others)))).load()
    ours = {name for name in found if name.startswith("skdiversity.")}
    assert ours == {f"skdiversity.{name}" for name in STORED.split()}


def test_every_public_class_stores_its_format():
    packages = (
        sk.metrics,
        sk.members,
        sk.ecoc,
        sk.ensemble,
        sk.model_selection,
        sk.inspection,
    )
    for item in (getattr(p, name) for p in packages for name in p.__all__):
        if isinstance(item, type) and not issubclass(item, Warning):
            assert issubclass(item, persistence.Versioned), item


@pytest.mark.parametrize(
    "item", [sk.BKSCombiner(), PairwiseCounts(), sk.make_diversity_scorer()]
)
def test_a_later_format_is_refused(item, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(persistence, "FORMAT", persistence.FORMAT + 1)
        data = pickle.dumps(item)
    with pytest.raises(ValueError, match="stored by a later skdiversity"):
        pickle.loads(data)
