"""Helpers for validation, arrays, splits and rendering, independent of ensembles."""
