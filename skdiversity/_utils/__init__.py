"""Validation, arrays, folds and rendering. Nothing here knows of ensembles."""
