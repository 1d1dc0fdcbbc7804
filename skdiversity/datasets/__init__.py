"""Generators of data with known properties."""

from ._d5 import make_d5
from ._dependent_errors import make_dependent_errors

__all__ = ["make_d5", "make_dependent_errors"]
