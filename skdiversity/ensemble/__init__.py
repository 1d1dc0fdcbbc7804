"""Better ensembles: combining, selecting and evolving members."""

from ._bks import BKSCombiner
from ._bks_classifier import BKSClassifier
from ._blended import BlendedClassifier, BlendedRegressor
from ._blender import ProbabilityBlender, RegressionBlender
from ._genome import EvolvedNetwork
from ._panel import PanelCombiner
from ._pruned import PrunedEnsembleClassifier
from ._selector import DiversitySelector
from ._speciated import SpeciatedEnsembleClassifier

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
