"""Models of unlike kinds, to blend or to try as new members."""

from .portfolio import make_candidates

__all__ = ["make_candidates"]
