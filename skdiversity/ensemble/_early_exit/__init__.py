"""Ask members in turn, and stop once the whole ensemble's label is all but certain."""

from .classifier import EarlyExitClassifier
from .combiner import EarlyExitCombiner

__all__ = ["EarlyExitClassifier", "EarlyExitCombiner"]
