"""Generators of data with known properties."""

from ._dependent_errors import make_dependent_errors

__all__ = ["make_dependent_errors"]
