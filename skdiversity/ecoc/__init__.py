"""Error-correcting output codes, and the classifiers built on them."""

from ._codes import make_code
from ._networks import ECOCMonolithicClassifier, ECOCParallelClassifier
from ._wrapper import ECOCClassifier

__all__ = [
    "ECOCClassifier",
    "ECOCMonolithicClassifier",
    "ECOCParallelClassifier",
    "make_code",
]
