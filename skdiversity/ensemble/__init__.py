"""Better ensembles: combining, selecting and evolving members."""

from ._bks import BKSClassifier, BKSCombiner
from ._blend import (
    BlendedClassifier,
    BlendedRegressor,
    ProbabilityBlender,
    RegressionBlender,
)
from ._panel import PanelCombiner
from ._prune import DiversitySelector, PrunedEnsembleClassifier
from ._speciated import EvolvedNetwork, SpeciatedEnsembleClassifier

__all__ = [
    "BKSClassifier",
    "BKSCombiner",
    "BlendedClassifier",
    "BlendedRegressor",
    "DiversitySelector",
    "EvolvedNetwork",
    "PanelCombiner",
    "ProbabilityBlender",
    "PrunedEnsembleClassifier",
    "RegressionBlender",
    "SpeciatedEnsembleClassifier",
]
