"""The report and the plots."""

from ._comparison_display import ComparisonDisplay
from ._kappa_error_display import KappaErrorDisplay
from ._pairwise_display import PairwiseDiversityDisplay
from ._report import DiversityReport, diversity_report

__all__ = [
    "ComparisonDisplay",
    "DiversityReport",
    "KappaErrorDisplay",
    "PairwiseDiversityDisplay",
    "diversity_report",
]
