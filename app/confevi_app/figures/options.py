"""All that decides a figure, but for the model and the view."""

from dataclasses import dataclass, fields
from numbers import Integral

from confevi_app.figures.sheet import check_number, sheet_of
from confevi_core.errors import ConfeviError

FRAME_RATE = 24
FONT_SIZE = 7.0


@dataclass(frozen=True)
class Options:
    """`docs/figures.md` describes each. Whatever is None is chosen to suit the view."""

    width: str | int | None = None
    dpi: float | None = None
    font_size: float = FONT_SIZE
    columns: int | None = None
    transparent: bool = False
    letters: bool = True
    caption: bool = True
    sweep: str | None = None
    orbit: bool = False
    seconds: float = 4.0

    def __post_init__(self) -> None:
        for name in ("transparent", "letters", "caption", "orbit"):
            if getattr(self, name) not in (True, False):
                raise ConfeviError(f"{name} must be True or False, but got {getattr(self, name)!r}.")
        if self.columns is not None and not (isinstance(self.columns, Integral) and self.columns >= 1):
            raise ConfeviError(f"The number of columns must be a whole number from 1, but got {self.columns!r}.")
        check_number("A movie's length, in seconds,", self.seconds, 0.1, 120)
        sheet_of(self.width, self.dpi, self.font_size, usual=7)  # refuses a bad size before any slow work

    @property
    def frames(self) -> int:
        return round(self.seconds * FRAME_RATE)


NAMES = tuple(entry.name for entry in fields(Options))
