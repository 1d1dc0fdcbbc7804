"""Speciated evolution of neural networks (Kim and Cho)."""

from .classifier import SpeciatedEnsembleClassifier
from .genome import EvolvedNetwork

__all__ = ["EvolvedNetwork", "SpeciatedEnsembleClassifier"]
