"""Scorers, significance tests and model comparison."""

from ._bias_variance import bias_variance_diversity
from ._compare import compare_models
from ._comparison import Comparison
from ._refit import refit_most_diverse
from ._scorer import make_diversity_scorer
from ._ttest import TTestResult, paired_ttest

__all__ = [
    "Comparison",
    "TTestResult",
    "bias_variance_diversity",
    "compare_models",
    "make_diversity_scorer",
    "paired_ttest",
    "refit_most_diverse",
]
