"""A grid or randomized search that blends its candidates."""

from .search import BlendedSearchCV

__all__ = ["BlendedSearchCV"]
