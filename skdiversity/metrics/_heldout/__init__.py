"""The held-out estimates of the mutual information among errors or outputs."""

from ._best_model import best_log_ratios
from ._estimate import MAX_NODES, has_enough_errors, heldout_log_ratios
from ._table import CellTable, log_independent

__all__ = [
    "MAX_NODES",
    "CellTable",
    "best_log_ratios",
    "has_enough_errors",
    "heldout_log_ratios",
    "log_independent",
]
