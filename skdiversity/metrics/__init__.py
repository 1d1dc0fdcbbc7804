"""Measures of dependence and diversity, computed from arrays of predictions."""

from ._decomposition import Decomposition, diversity_decomposition
from ._independence import IndependenceResult, independence_test
from ._registry import Measure, list_measures, make_measure
from ._samples import diversity_samples
from ._scores import (
    diversity_score,
    mutual_information_error,
    mutual_information_outputs,
    mutual_information_specific_error,
    pairwise_diversity,
)
from ._streaming import PairwiseCounts
from ._warnings import FewErrorsWarning, SaturationWarning

__all__ = [
    "Decomposition",
    "FewErrorsWarning",
    "IndependenceResult",
    "Measure",
    "PairwiseCounts",
    "SaturationWarning",
    "diversity_decomposition",
    "diversity_samples",
    "diversity_score",
    "independence_test",
    "list_measures",
    "make_measure",
    "mutual_information_error",
    "mutual_information_outputs",
    "mutual_information_specific_error",
    "pairwise_diversity",
]
