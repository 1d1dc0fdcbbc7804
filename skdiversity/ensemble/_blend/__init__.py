"""Weighted blends of the members' numbers, probabilities or margins."""

from .blended import BlendedClassifier, BlendedRegressor
from .blenders import ProbabilityBlender, RegressionBlender
from .search import BlendedSearchCV

__all__ = [
    "BlendedClassifier",
    "BlendedRegressor",
    "BlendedSearchCV",
    "ProbabilityBlender",
    "RegressionBlender",
]
