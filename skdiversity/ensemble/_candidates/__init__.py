"""A varied set of models, to blend or to try as new members."""

from .portfolio import describe_columns, make_candidates

__all__ = ["describe_columns", "make_candidates"]
