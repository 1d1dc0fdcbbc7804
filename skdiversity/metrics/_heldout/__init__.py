"""The held-out estimate of the mutual information among errors."""

from ._estimate import MAX_NODES, has_enough_errors, heldout_log_ratios

__all__ = ["MAX_NODES", "has_enough_errors", "heldout_log_ratios"]
