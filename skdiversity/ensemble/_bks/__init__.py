"""The behaviour-knowledge space: a table from the members' labels to the class."""

from .classifier import BKSClassifier
from .combiner import BKSCombiner

__all__ = ["BKSClassifier", "BKSCombiner"]
