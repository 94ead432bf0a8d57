"""Plots and reports of results."""

from xrise.plotting.api import plot, report

__all__ = ["plot", "report"]
