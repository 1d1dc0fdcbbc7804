"""Ensemble pruning: keep a few accurate members that fail on different samples."""

from .classifier import PrunedEnsembleClassifier
from .selector import DiversitySelector

__all__ = ["DiversitySelector", "PrunedEnsembleClassifier"]
