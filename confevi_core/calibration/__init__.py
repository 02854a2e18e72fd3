"""Conformal calibration: from errors on held-out runs to intervals that keep a promise."""
