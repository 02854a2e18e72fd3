"""Drawing on a page in pixels from its top left, and fitting text to a width."""

import functools
import string
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Bbox, TransformedBbox

from confevi_app.figures.sheet import Sheet
from confevi_app.figures.style import families, new_figure
from confevi_app.scene.themes import Theme

LEADING = 1.35
"""From one line of text to the next, in font sizes."""
_LONGEST = 240


class Pen:
    """What is drawn later lies on top. Use it inside `house_style`."""

    def __init__(self, sheet: Sheet, height: float, theme: Theme) -> None:
        width, height = sheet.size(height)
        self.em, self.theme, self._points = sheet.em, theme, 72 / sheet.dpi
        self.figure = new_figure((width, height), sheet.dpi, facecolor=theme.paper)
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self._axes.set_axis_off()

    def text(self, text: str, x: float, y: float, *, scale: float = 1, angle: float = 0, **style: Any) -> None:
        """`y` is the middle of a digit, whatever the text, so that neighbours share a baseline."""
        drop, turn = 0.36 * scale * self.em, np.radians(angle)
        style = {"color": self.theme.ink, "ha": "center", "size": scale * self.em * self._points, **style}
        x, y = x + drop * np.sin(turn), y + drop * np.cos(turn)
        self._axes.text(x, y, _tidy(text), va="baseline", rotation=angle, rotation_mode="anchor", zorder=1, **style)

    def line(self, points: Any, colour: str, width: float | None = None, *, within: Any = None) -> None:
        """A row of NaN breaks the line. It is cut off outside `within`: left, top, width and height."""
        x, y = np.transpose(points)
        width = (width or self.em / 14) * self._points
        line = Line2D(x, y, linewidth=width, color=colour, solid_capstyle="round", snap=False, zorder=1)
        self._axes.add_line(line)
        if within:
            line.set_clip_box(TransformedBbox(Bbox.from_bounds(*within), self._axes.transData))

    def fill(self, shapes: Any, colours: Any) -> None:
        self._axes.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0, zorder=1), autolim=False)

    def image(self, pixels: np.ndarray, x: int, y: int) -> None:
        """One pixel to a pixel, without the empty border, which would only hinder editing a PDF or an SVG."""
        rows, columns = (np.flatnonzero(pixels[..., 3].any(axis=axis)) for axis in (1, 0))
        if rows.size:
            (top, bottom), (left, right) = (filled[[0, -1]] + (0, 1) for filled in (rows, columns))
            extent = x + left, x + right, y + bottom, y + top
            part = pixels[top:bottom, left:right]
            self._axes.imshow(part, extent=extent, aspect="auto", interpolation="none", zorder=1)


def letter(index: int) -> str:
    """a to z, then aa, ab and so on."""
    return (letter(index // 26 - 1) if index >= 26 else "") + string.ascii_lowercase[index % 26]


def text_width(text: str, size: float) -> float:
    return size * _width(text)


def shortened(text: str, width: float, size: float) -> str:
    """The text, with its middle left out if it is wider than `width`."""
    short, half = text, min(len(text), _LONGEST) // 2
    while half and (len(short) > _LONGEST or text_width(short, size) > width):
        short, half = f"{text[:half]}…{text[-half:]}", half - 1
    return short


def wrapped(pieces: Iterable[str], width: float, size: float, *, most: int | None = None) -> list[str]:
    """Lines no wider than `width`, broken between pieces. The last of `most` lines is shortened to hold the rest."""
    lines: list[str] = []
    for piece in pieces:
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {piece}", size) <= width):
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return [shortened(line, width, size) for line in lines]


def _tidy(text: str) -> str:
    """Control characters have no glyph, and XML forbids them."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


@functools.lru_cache(4096)
def _width(text: str) -> float:
    font = FontProperties(family=list(families()), style="normal", weight="normal", stretch="normal", size=1)
    return TextToPath().get_text_width_height_descent(_tidy(text), font, ismath=False)[0]
