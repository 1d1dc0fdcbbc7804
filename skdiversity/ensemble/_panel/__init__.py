"""One answer from the labels of judges or workers, with few true labels or none."""

from .combiner import PanelCombiner

__all__ = ["PanelCombiner"]
