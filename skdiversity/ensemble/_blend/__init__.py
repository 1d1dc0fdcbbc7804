"""Weighted blends of the members' numbers, probabilities or margins."""

from .blended import BlendedClassifier, BlendedRegressor
from .blenders import ProbabilityBlender, RegressionBlender

__all__ = [
    "BlendedClassifier",
    "BlendedRegressor",
    "ProbabilityBlender",
    "RegressionBlender",
]
