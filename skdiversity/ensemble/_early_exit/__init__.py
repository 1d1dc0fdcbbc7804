"""Early exit: call members in turn, and stop once the label is almost certain."""

from .classifier import EarlyExitClassifier
from .combiner import EarlyExitCombiner

__all__ = ["EarlyExitClassifier", "EarlyExitCombiner"]
