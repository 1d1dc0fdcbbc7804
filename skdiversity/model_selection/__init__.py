"""Scorers, significance tests and model comparison."""

from ._refit import refit_most_diverse
from ._scorer import make_diversity_scorer

__all__ = ["make_diversity_scorer", "refit_most_diverse"]
