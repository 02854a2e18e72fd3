"""A live frame: panels in a grid, each with its title and its colour bar or legend."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from confevi_app.scene.keys import bar_key, key_width, legend_key
from confevi_app.scene.lettering import shortened, text_width, write
from confevi_app.scene.marks import Line, Marking
from confevi_app.scene.painter import Painting
from confevi_app.scene.panels import Panel, columns
from confevi_app.scene.projection import Projection

FONT_SIZE = 11.0
Mounts = tuple[Image.Image, Image.Image]

_TITLE = 2.4
_PAD = 0.7
"""Lengths here are in font sizes."""


class Layout(NamedTuple):
    """Each panel's picture has this size, and its top left corner at its place. The title is above it, and its key
    (a colour bar or a legend) is `key_width` wide, on its right.
    """

    places: tuple[tuple[int, int], ...]
    size: tuple[int, int]
    key_width: int
    font_size: float


def lay_out(
    panels: tuple[Panel, ...], size: tuple[int, int], font_size: float, aspect: float, margins: tuple[float, ...]
) -> Layout:
    """The grid that draws the data largest. Designs side by side keep to rows or to columns."""
    count, designs = len(panels), columns(panels)
    key = max(key_width(panel, font_size) for panel in panels)
    spare = np.array([margins[0] + margins[2], margins[1] + margins[3]])
    trim = np.array([key + 2 * _PAD * font_size, (_TITLE + _PAD) * font_size])

    def height(across: int) -> float:
        room = np.divide(size, (across, math.ceil(count / across))) - trim - spare
        return min(room[0] / aspect, room[1]) - abs(room[0] / aspect - room[1]) / 1000

    across = max((designs, count // designs) if designs else range(1, count + 1), key=height)
    if height(across) < 9 * font_size and font_size > 0.75 * FONT_SIZE:
        return lay_out(panels, size, font_size - 1, aspect, tuple(m * (1 - 1 / font_size) for m in margins))
    grid = np.array([across, math.ceil(count / across)])
    cell = size / grid
    slack = 1.15 if panels[0].window[2:] else 1.0  # a box needs room to turn
    picture = np.maximum(
        np.minimum(cell - trim, np.multiply((slack * aspect, slack), max(height(across), 0)) + spare), 4
    )
    pitch = np.minimum(cell, picture + trim + 2 * font_size)
    first = (size - pitch * (grid - 1) - picture - trim) / 2 + (_PAD * font_size, _TITLE * font_size)
    cells = [divmod(i, designs) if designs and across != designs else divmod(i, across)[::-1] for i in range(count)]
    places = tuple((round(x), round(y)) for x, y in first + pitch * cells)
    return Layout(places, (int(picture[0]) // 2 * 2, int(picture[1]) // 2 * 2), round(key), font_size)


def place(frame: Image.Image, layout: Layout, slot: int, panel: Panel, painting: Painting, mounted: Mounts) -> None:
    """Draw one panel into the frame."""
    (x, y), em = layout.places[slot], layout.font_size
    under, over = mounted
    tile, image = under.copy(), painting.image.resize(layout.size, Image.Resampling.BILINEAR)
    tile.paste(image, mask=image)
    if painting.lines:
        ink = _strokes(painting.lines, layout.size)
        tile.paste(ink, mask=ink)
    tile.paste(over, mask=over)
    frame.paste(tile, (x, y))

    title = shortened(panel.title, layout.size[0] + layout.key_width, 1.15 * em, bold=True)
    middle = max(painting.projection.middle[0], text_width(title, 1.15 * em, bold=True) / 2)
    write(frame, title, (x + middle, y - 0.85 * em), 1.15 * em, panel.theme.ink, bold=True)
    size = layout.key_width, layout.size[1]
    if panel.bar:
        frame.paste(bar_key(panel.bar, painting.beyond, panel.theme, size, em), (x + layout.size[0], y))
    elif panel.legend:
        frame.paste(legend_key(panel.legend, panel.theme, size, em), (x + layout.size[0], y))


@functools.lru_cache(2)
def mounts(marking: Marking, projection: Projection) -> Mounts:
    """What goes under a panel's data, and what goes over it. The panels of a frame share both."""
    (lines, labels), theme, size = marking.draw(projection), marking.theme, projection.size
    under, behind = Image.new("RGB", size, theme.paper), _strokes([line for line in lines if line.behind], size)
    under.paste(behind, mask=behind)
    over = Image.new("RGBA", size, theme.muted + "00")
    for label in labels:
        write(over, label.text, (label.x, label.y), marking.font_size, theme.muted, angle=label.angle)
    return under, Image.alpha_composite(over, _strokes([line for line in lines if not line.behind], size))


def _strokes(lines: Iterable[Line], size: tuple[int, int]) -> Image.Image:
    canvas = RendererAgg(*size, 72)
    pen = canvas.new_gc()
    pen.set_capstyle("round")
    for line in lines:
        pen.set_foreground(to_rgba(line.colour), isRGBA=True)
        pen.set_linewidth(line.width)
        canvas.draw_path(pen, Path(line.points), Affine2D().scale(1, -1).translate(0, size[1]))
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))
