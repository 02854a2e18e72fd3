"""Where each panel goes on a page of a given width. Lengths are in pixels, but the constants are in font sizes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confevi_app.figures import keys
from confevi_app.figures.pen import LEADING, wrapped
from confevi_app.figures.sheet import Sheet
from confevi_app.scene.panels import Panel
from confevi_core.errors import ConfeviError

EDGE, GAP, LETTER, TITLE = 0.4, 0.8, 1.7, 8 / 7
_SMALLEST_BOX, _SNUG_BOX = 4, 9
"""The longer side of the data's box: less is refused, and a page grows past its usual height rather than go below."""


class Layout(NamedTuple):
    """`places` are the top left corners of the pictures, which share a `size`, and a `box` inside their `margins`.

    `keys` is "below" or "beside" each panel, or "row" for one beside each row.
    """

    columns: int
    keys: str
    places: tuple[tuple[int, int], ...]
    size: tuple[int, int]
    box: tuple[float, float]
    margins: tuple[float, ...]
    titles: tuple[list[str], ...]
    title_height: float
    height: float


@dataclass(frozen=True)
class Plan:
    """What must fit: panels whose boxes have this `aspect` and these `margins`, on a page about `height` high."""

    panels: tuple[Panel, ...]
    aspect: float
    margins: tuple[float, ...]
    sheet: Sheet
    height: float
    letters: bool

    def best(self, columns: int | None, designs: int | None) -> Layout:
        """The grid that draws the data largest, with few empty places. A row holds all `designs` if they fit."""
        count, em = len(self.panels), self.sheet.em
        choices = [min(columns, count)] if columns else [n for n in range(1, count + 1) if (designs or n) % n == 0]
        layouts = [self._layout(n, side) for n in choices for side in self._sides(n)]
        roomy = [layout for layout in layouts if layout.columns == designs and max(layout.box) > 0.7 * _SNUG_BOX * em]
        best = max(roomy or layouts, key=self._merit)
        if max(best.box) < _SMALLEST_BOX * em:
            raise ConfeviError(
                f"A figure {self.sheet.width / self.sheet.dpi * 25.4:.0f} mm wide has no room for {best.columns} "
                "column(s) and their labels. Choose a larger width, a smaller font size or fewer columns."
            )
        return best

    def _merit(self, layout: Layout) -> float:
        """Large boxes count for it. Empty places, unused width and a tall page count against it."""
        filled = len(self.panels) / (layout.columns * math.ceil(len(self.panels) / layout.columns))
        used, tall = 1 - 2 * layout.places[0][0] / self.sheet.width, layout.height / self.height
        return layout.box[1] * filled**2 * used / max(tall, tall**0.5) * (0.92 if layout.keys == "below" else 1)

    def _sides(self, columns: int) -> tuple[str, ...]:
        shown = [(panel.bar, panel.legend) for panel in self.panels]
        shared = columns > 1 and all(key == shown[i - i % columns] for i, key in enumerate(shown))
        return ("row",) if shared else ("beside", "below")

    def _layout(self, columns: int, side: str) -> Layout:
        """Text wraps to suit the box, and the box gets what the text leaves, so the box shrinks until both fit."""
        kept = np.zeros(3)
        while True:
            layout = self._around(columns, side, *kept.tolist())
            titles, needed = self._text(side, layout.box)
            if (needed <= kept).all():
                return layout._replace(titles=titles)
            kept = np.maximum(kept, needed)

    def _text(self, side: str, box: tuple[float, float]) -> tuple[tuple[list[str], ...], np.ndarray]:
        """The titles' lines; and the keys' width, the keys' height and the titles' height."""
        em = self.sheet.em
        width = max(keys.key_width(panel, box[1], em) for panel in self.panels) * (side != "below")
        height = max(keys.key_height(panel, box[0], em) for panel in self.panels) * (side == "below")
        room = box[0] + self.margins[0] + self.margins[2] + width * (side == "beside") - LETTER * em * self.letters
        titles = tuple(wrapped(panel.title.split(), room, TITLE * em, most=3) for panel in self.panels)
        gaps = GAP * (width > 0), GAP / 2 * (height > 0), LEADING * TITLE * max(map(len, titles))
        return titles, np.add((width, height, 0), np.multiply(gaps, em))

    def _around(self, columns: int, side: str, key_width: float, key_height: float, title_height: float) -> Layout:
        em, rows = self.sheet.em, math.ceil(len(self.panels) / columns)
        left, top, right, bottom = self.margins
        own_key, row_key = (0.0, key_width) if side == "row" else (key_width, 0.0)
        across, down = left + right + own_key + GAP * em, top + bottom + title_height + key_height + GAP * em
        free = self.sheet.width - row_key + (GAP - 2 * EDGE) * em
        tallest = max((self.height + GAP * em) / rows - down - 1, _SNUG_BOX * em / max(self.aspect, 1))
        height = max(min((free / columns - across) / self.aspect, tallest), 1)
        width = height * self.aspect
        pitch = min(free / columns, width + across + 2 * em)
        first = EDGE * em + (free - pitch * (columns - 1) - width - across) / 2
        places = tuple(
            (round(first + i % columns * pitch), round(title_height + i // columns * (height + down)))
            for i in range(len(self.panels))
        )
        size = max(round(width + left + right), 1), max(round(height + top + bottom), 1)
        total = rows * (height + down) - GAP * em
        return Layout(columns, side, places, size, (width, height), self.margins, (), title_height, total)
