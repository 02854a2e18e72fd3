"""Figures and movies of a view, made with no display or browser."""
