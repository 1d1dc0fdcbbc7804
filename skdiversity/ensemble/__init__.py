"""Better ensembles: combining, selecting and evolving members."""

from ._bks import BKSClassifier, BKSCombiner
from ._blend import (
    BlendedClassifier,
    BlendedRegressor,
    ProbabilityBlender,
    RegressionBlender,
)
from ._candidates import describe_columns, make_candidates
from ._early_exit import EarlyExitClassifier, EarlyExitCombiner
from ._panel import PanelCombiner
from ._prune import DiversitySelector, PrunedEnsembleClassifier
from ._search import BlendedSearchCV
from ._speciated import EvolvedNetwork, SpeciatedEnsembleClassifier

__all__ = [
    "BKSClassifier",
    "BKSCombiner",
    "BlendedClassifier",
    "BlendedRegressor",
    "BlendedSearchCV",
    "DiversitySelector",
    "EarlyExitClassifier",
    "EarlyExitCombiner",
    "EvolvedNetwork",
    "PanelCombiner",
    "ProbabilityBlender",
    "PrunedEnsembleClassifier",
    "RegressionBlender",
    "SpeciatedEnsembleClassifier",
    "describe_columns",
    "make_candidates",
]
