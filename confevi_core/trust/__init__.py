"""The trust gate: when to use the surrogate, and when to run the solver."""
