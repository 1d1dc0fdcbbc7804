"""The held-out estimate of the mutual information among errors."""

from ._estimate import has_enough_errors, heldout_log_ratios

__all__ = ["has_enough_errors", "heldout_log_ratios"]
