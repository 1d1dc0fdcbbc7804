"""Scores as losses, with values for fitting and confidence intervals for reports."""
