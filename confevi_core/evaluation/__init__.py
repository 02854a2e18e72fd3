"""How good a surrogate is, on runs that it has not seen."""
