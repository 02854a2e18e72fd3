"""A live frame: panels in a grid, each with its title and its colour bar or legend."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw

from confevi_app.scene.lettering import shortened, text_width, write
from confevi_app.scene.marks import Label, Line
from confevi_app.scene.panels import Panel, columns
from confevi_app.scene.scales import Bar, colour_table
from confevi_app.scene.themes import Theme

FONT_SIZE = 11.0

_TITLE = 2.4
_PAD = 0.7
_BAR = 0.85
_TICKS = 6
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
    key = max(_key_width(panel, font_size) for panel in panels)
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
    picture = np.maximum(np.minimum(cell - trim, np.multiply((1.15 * aspect, 1.15), max(height(across), 0)) + spare), 4)
    pitch = np.minimum(cell, picture + trim + 2 * font_size)
    first = (size - pitch * (grid - 1) - picture - trim) / 2 + (_PAD * font_size, _TITLE * font_size)
    cells = [divmod(i, designs) if designs and across != designs else divmod(i, across)[::-1] for i in range(count)]
    places = tuple((round(x), round(y)) for x, y in first + pitch * cells)
    return Layout(places, (int(picture[0]) // 2 * 2, int(picture[1]) // 2 * 2), round(key), font_size)


def draw_marks(image: Image.Image, lines: list[Line], labels: tuple[Label, ...], theme: Theme, font_size: float) -> None:
    if lines:
        canvas = RendererAgg(*image.size, 72)
        pen = canvas.new_gc()
        pen.set_capstyle("round")
        for line in lines:
            pen.set_foreground(to_rgba(line.colour), isRGBA=True)
            pen.set_linewidth(line.width)
            canvas.draw_path(pen, Path(line.points), Affine2D().scale(1, -1).translate(0, image.height))
        ink = Image.fromarray(np.asarray(canvas.buffer_rgba()))
        image.alpha_composite(ink) if image.mode == "RGBA" else image.paste(ink, mask=ink)
    for label in labels:
        write(image, label.text, (label.x, label.y), font_size, theme.muted, angle=label.angle)


def draw_title(frame: Image.Image, panel: Panel, place: tuple[int, int], layout: Layout) -> None:
    size = 1.15 * layout.font_size
    title = shortened(panel.title, layout.size[0] + layout.key_width, size, bold=True)
    x = place[0] + max(layout.size[0] + 2 * layout.font_size, text_width(title, size, bold=True)) / 2
    write(frame, title, (x, place[1] - 0.85 * layout.font_size), size, panel.theme.ink, bold=True)


def legend_key(entries: tuple[tuple[str, str], ...], theme: Theme, size: tuple[int, int], em: float) -> Image.Image:
    key = Image.new("RGB", size, theme.paper)
    for i, (text, colour) in enumerate(entries):
        y = round(size[1] / 2 + (i - len(entries) / 2) * 1.8 * em)
        ImageDraw.Draw(key).rectangle((0.5 * em, y - em // 2, 1.5 * em, y + em // 2), colour, theme.line)
        write(key, text, (2 * em, y), em, theme.ink, centred=False)
    return key


def bar_key(bar: Bar, beyond: tuple[bool, bool], theme: Theme, size: tuple[int, int], em: float) -> Image.Image:
    """An upright colour bar. An end is pointed where values pass it."""
    key, table = Image.new("RGB", size, theme.paper), colour_table(bar.colormap)
    length = max(round(min(0.72 * size[1], 24 * em)), 2)
    left, width, top = round(0.4 * em), max(round(_BAR * em), 1), round((size[1] - length) / 2 - 0.7 * em)
    key.paste(Image.fromarray(table[::-1, None]).resize((width, length), Image.Resampling.BILINEAR), (left, top))
    pen, right = ImageDraw.Draw(key), left + width - 1
    for passed, y, way, colour in zip(beyond, (top + length, top - 1), (1, -1), table[[0, -1]], strict=True):
        if passed:
            pen.polygon([(left, y), (right, y), ((left + right) / 2, y + way * 0.7 * em)], tuple(colour[:3].tolist()))
    ticks = bar.ticks(int(np.clip(length / (2 * em), 2, _TICKS)))
    for position, text in ticks:
        y = round(top + (1 - position) * (length - 1))
        pen.line((right + 1, y, right + 0.3 * em, y), theme.muted, max(round(em / 12), 1))
        write(key, text, (right + 0.5 * em, y), em, theme.muted, centred=False)
    x = min(right + 1.6 * em + max(text_width(text, em) for _, text in ticks), size[0] - 0.6 * em)
    write(key, shortened(bar.label, size[1] - 1.4 * em, em), (x, top + length / 2), em, theme.muted, angle=90)
    return key


def _key_width(panel: Panel, em: float) -> float:
    if panel.bar:
        return (_BAR + 2.5) * em + max(text_width(text, em) for _, text in panel.bar.ticks(_TICKS))
    return max((2.4 * em + text_width(text, em) for text, _ in panel.legend), default=0)
