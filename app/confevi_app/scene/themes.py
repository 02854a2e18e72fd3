"""The colours of everything in a picture that is not data."""

from typing import NamedTuple


class Theme(NamedTuple):
    """Background, titles, tick labels and the box; the colours of an envelope and of exceedance; and how strongly
    faint parts of a volume are drawn.
    """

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
    exposure: float


THEMES = {
    "light": Theme(
        *("#ffffff", "#1c2330", "#5d6675", "#b4bcc9"),
        *("#2f7de1", "#8a74dc", "#ffa040"),
        *("#d8392b", "#ffc34d", "#e6ebf2"),
        exposure=1.0,
    ),
    "dark": Theme(
        *("#14171c", "#e4e8ef", "#98a2b3", "#4a5463"),
        *("#4f9bff", "#cfc5fa", "#ffa552"),
        *("#f0533f", "#f5c452", "#273040"),
        exposure=1.9,
    ),
}
