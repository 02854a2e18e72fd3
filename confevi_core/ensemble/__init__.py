"""Runs of a simulation: their grid, their parameters, and which of them can be used."""
