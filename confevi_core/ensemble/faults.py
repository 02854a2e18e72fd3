"""Faults that are treated differently from a damaged run."""

from collections.abc import Iterable

from confevi_core.ensemble.wording import listing
from confevi_core.errors import ConfeviError


class SourceError(ConfeviError):
    """A fault of the whole source. Leaving out the run that showed it would hide it."""


class NoParameters(SourceError):
    """The fields can be read, but nothing says how the runs differ."""


class ChoiceNeeded(SourceError):
    """The files can be read in several ways. `option` is the keyword of `open_ensemble` that takes one of `choices`."""

    def __init__(self, situation: str, option: str, choices: Iterable[object]) -> None:
        self.situation, self.option = situation, option
        self.choices = [str(choice) for choice in choices]
        shown = self.choices if len(self.choices) <= 24 else [*self.choices[:20], "…", *self.choices[-3:]]
        super().__init__(f"{situation} Set `{option}` to one of: {listing(shown, 24)}.")
