"""Measure how dependent an ensemble's errors are, and build better ensembles."""

from .members import member_outputs
from .model_selection import make_diversity_scorer

__version__ = "0.1.0"

__all__ = ["make_diversity_scorer", "member_outputs"]
