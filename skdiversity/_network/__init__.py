"""Train a stack of small MLPs at once."""

from ._stack import ACTIVATIONS, Stack, with_bias
from ._training import Settings, Trained, train

__all__ = ["ACTIVATIONS", "Settings", "Stack", "Trained", "train", "with_bias"]
