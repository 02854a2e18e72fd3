"""Plots of the analyses, as .png, .pdf or .svg. Each takes the options of `figures.plots.save_plot`."""

from confevi_app.plots.designs import save_candidates, save_runs, save_verdict_map
from confevi_app.plots.responses import save_curves, save_derivatives, save_indices

__all__ = ["save_candidates", "save_curves", "save_derivatives", "save_indices", "save_runs", "save_verdict_map"]
