"""Scorers, significance tests and model comparison."""

from ._compare import compare_models
from ._comparison import Comparison
from ._refit import refit_most_diverse
from ._scorer import make_diversity_scorer
from ._ttest import TTestResult, paired_ttest

__all__ = [
    "Comparison",
    "TTestResult",
    "compare_models",
    "make_diversity_scorer",
    "paired_ttest",
    "refit_most_diverse",
]
