"""Keeping a few members that are accurate and fail on different samples."""

from .classifier import PrunedEnsembleClassifier
from .selector import DiversitySelector

__all__ = ["DiversitySelector", "PrunedEnsembleClassifier"]
