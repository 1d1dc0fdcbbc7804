"""Measures of dependence and diversity: arrays in, numbers out."""

from ._registry import Measure, list_measures, make_measure
from ._scores import (
    diversity_score,
    mutual_information_error,
    mutual_information_outputs,
    mutual_information_specific_error,
    pairwise_diversity,
)
from ._warnings import FewErrorsWarning, SaturationWarning

__all__ = [
    "FewErrorsWarning",
    "Measure",
    "SaturationWarning",
    "diversity_score",
    "list_measures",
    "make_measure",
    "mutual_information_error",
    "mutual_information_outputs",
    "mutual_information_specific_error",
    "pairwise_diversity",
]
