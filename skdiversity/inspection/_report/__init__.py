"""The diversity report: its entry points, its findings, its text and its plot."""

from .report import DiversityReport, diversity_report

__all__ = ["DiversityReport", "diversity_report"]
