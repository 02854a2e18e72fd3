"""Faults that are treated differently from a damaged run."""

from confevi_core.errors import ConfeviError


class SourceError(ConfeviError):
    """A fault of the whole source, or a choice still to be made. Leaving out the run that showed it would hide it."""


class NoParameters(SourceError):
    """The fields can be read, but nothing says how the runs differ."""
