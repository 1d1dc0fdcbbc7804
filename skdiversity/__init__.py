"""Measure how dependent an ensemble's errors are, and build better ensembles."""

from . import _migrations
from .ecoc import ECOCClassifier, ECOCMonolithicClassifier, ECOCParallelClassifier
from .ensemble import (
    BKSClassifier,
    BKSCombiner,
    BlendedClassifier,
    BlendedRegressor,
    BlendedSearchCV,
    DiversitySelector,
    EarlyExitClassifier,
    EarlyExitCombiner,
    PanelCombiner,
    ProbabilityBlender,
    PrunedEnsembleClassifier,
    RegressionBlender,
    SpeciatedEnsembleClassifier,
    describe_columns,
    make_candidates,
)
from .inspection import DiversityReport, diversity_report
from .members import AnswerLog, DiversityTransformer, MemberTransformer, member_outputs
from .model_selection import (
    bias_variance_diversity,
    compare_models,
    make_diversity_scorer,
)

__version__ = "0.2.0"

_migrations.install()

__all__ = [
    "AnswerLog",
    "BKSClassifier",
    "BKSCombiner",
    "BlendedClassifier",
    "BlendedRegressor",
    "BlendedSearchCV",
    "DiversityReport",
    "DiversitySelector",
    "DiversityTransformer",
    "ECOCClassifier",
    "ECOCMonolithicClassifier",
    "ECOCParallelClassifier",
    "EarlyExitClassifier",
    "EarlyExitCombiner",
    "MemberTransformer",
    "PanelCombiner",
    "ProbabilityBlender",
    "PrunedEnsembleClassifier",
    "RegressionBlender",
    "SpeciatedEnsembleClassifier",
    "bias_variance_diversity",
    "compare_models",
    "describe_columns",
    "diversity_report",
    "make_candidates",
    "make_diversity_scorer",
    "member_outputs",
]
