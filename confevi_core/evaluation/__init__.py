"""Scoring a surrogate on runs that it has not seen."""
