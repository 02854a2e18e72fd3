"""The colours of everything in a picture that is not data."""

from typing import NamedTuple


class Theme(NamedTuple):
    """Background, titles, tick labels and the box; then the colours that stand for the ends of an interval."""

    paper: str
    ink: str
    muted: str
    line: str
    lower: str
    middle: str
    upper: str
    surely: str
    possibly: str
    surely_not: str


THEMES = {
    "light": Theme(
        "#ffffff", "#1c2330", "#5d6675", "#b4bcc9", "#2563c9", "#8f7fd6", "#f0913a", "#c2352b", "#f5b942", "#e6ebf2"
    ),
    "dark": Theme(
        "#14171c", "#e4e8ef", "#98a2b3", "#4a5463", "#4f9bff", "#b9a9f5", "#ffa552", "#f0533f", "#f5c452", "#273040"
    ),
}
