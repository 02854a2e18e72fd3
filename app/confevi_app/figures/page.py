"""A view laid out as one page: the data as images, and all else as vector lines and text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from confevi_app.figures import keys
from confevi_app.figures.caption import paragraphs, setting
from confevi_app.figures.layout import EDGE, GAP, LETTER, TITLE, Plan
from confevi_app.figures.options import Options
from confevi_app.figures.pen import LEADING, Pen, letter, shortened, text_width, wrapped
from confevi_app.figures.sheet import MM, WIDTHS, sheet_of
from confevi_app.scene.marks import Picture
from confevi_app.scene.panels import Panel
from confevi_app.scene.scene import Scene
from confevi_app.scene.themes import THEMES
from confevi_app.view import View
from confevi_core.progress import Progress, silent

if TYPE_CHECKING:
    from confevi_core.surrogate import Surrogate

_SMALL, _HEADER, _USUAL_HEIGHT = 6 / 7, 3.4, 70
"""In font sizes: the caption's letters, the band for a sweep's parameter, and the height that a page aims for."""
_MOVIE_PIXELS, _MOVIE_INCHES = 1920, 8.0


class Page:
    """The layout suits the first view, and holds still for the others of a movie."""

    def __init__(self, surrogate: "Surrogate", scene: Scene, view: View, options: Options, *, movie: bool) -> None:
        self._space, self._scene, self._sweep = surrogate.space, scene, options.sweep
        panels = scene.panels(view)
        usual = _MOVIE_INCHES if movie else WIDTHS["single" if len(panels) == 1 else "double"] * MM
        width = _MOVIE_PIXELS if movie and options.width is None and options.dpi is None else options.width
        sheet = self.sheet = sheet_of(width, options.dpi, options.font_size, usual=usual)
        em, self._letters = sheet.em, options.letters and len(panels) > 1

        self._top = round((EDGE + _HEADER * bool(options.sweep)) * em)
        self._caption = [
            line
            for pieces in (paragraphs(surrogate, view, panels, options.sweep) if options.caption else ())
            for line in wrapped(pieces, sheet.width - 2 * EDGE * em, _SMALL * em)
        ]
        trim = self._top + (EDGE + GAP * bool(self._caption) + LEADING * _SMALL * len(self._caption)) * em
        usual_height = (
            sheet.width * 9 / 16 if movie else max(0.85 * sheet.width, min(_USUAL_HEIGHT * em, 2 * sheet.width))
        )
        margins = tuple(scene.margins(view, panels, em))
        plan = Plan(panels, scene.aspect(view), margins, sheet, usual_height - trim, self._letters)
        self.layout = plan.best(options.columns, scene.columns(view))
        self.size = sheet.size(self.layout.height + trim)

    def paint(self, view: View, progress: Progress = silent) -> list[tuple[Panel, Picture]]:
        """The slow half of drawing."""
        panels, painted = self._scene.panels(view), []
        for i, panel in enumerate(panels):
            progress("Drawing the panels", i / len(panels))
            painted.append((panel, self._scene.picture(view, panel, self.layout.size, font_size=self.sheet.em)))
        return painted

    def compose(self, view: View, painted: Sequence[tuple[Panel, Picture]]) -> Figure:
        """Call it inside `house_style`."""
        pen, layout = Pen(self.sheet, self.size[1], THEMES[view.theme]), self.layout
        for i, (panel, picture) in enumerate(painted):
            x, y = layout.places[i][0], layout.places[i][1] + self._top
            _draw_picture(pen, picture, x, y)
            self._draw_title(pen, i, x, y)
            sharing = painted[i - i % layout.columns :][: layout.columns] if layout.keys == "row" else [painted[i]]
            if panel is sharing[-1][0]:
                below, above = np.any([other.beyond for _, other in sharing], axis=0).tolist()
                self._draw_key(pen, panel, (below, above), x, y)
        for i, line in enumerate(self._caption):
            down = self._top + layout.height + (GAP + LEADING * _SMALL * (i + 0.5)) * pen.em
            pen.text(line, EDGE * pen.em, down, scale=_SMALL, ha="left", color=pen.theme.muted)
        if self._sweep:
            self._draw_slider(pen, view, self._space.names.index(self._sweep))
        return pen.figure

    def _draw_title(self, pen: Pen, index: int, x: float, y: float) -> None:
        """Centred over the box, unless that would run into the letter or past the picture."""
        layout, size = self.layout, TITLE * pen.em
        lines, y = layout.titles[index], y - layout.title_height + LEADING * size / 2
        half = max((text_width(line, size) for line in lines), default=0) / 2
        middle = min(layout.margins[0] + layout.box[0] / 2, layout.size[0] - half)
        if self._letters:
            pen.text(letter(index), x, y, scale=TITLE, ha="left", weight="bold")
        for i, line in enumerate(lines):
            pen.text(line, x + max(middle, LETTER * pen.em * self._letters + half), y + i * LEADING * size, scale=TITLE)

    def _draw_key(self, pen: Pen, panel: Panel, beyond: tuple[bool, bool], x: float, y: float) -> None:
        (width, height), (left, top, *_), size = self.layout.box, self.layout.margins, self.layout.size
        if self.layout.keys == "below":
            keys.draw_below(pen, panel, beyond, x + left + width / 2, y + size[1] + GAP * pen.em / 2, width)
        else:
            keys.draw_beside(pen, panel, beyond, x + size[0] + GAP * pen.em, y + top + height / 2, height)

    def _draw_slider(self, pen: Pen, view: View, index: int) -> None:
        """The swept parameter, and where it stands in its range."""
        parameter, em, width = self._space.parameters[index], pen.em, self.sheet.width
        share = self._space.to_unit(self._space.to_array(view.design))[0, index]
        text = setting(parameter, view.design[parameter.name], "#.4g")
        left, y = 0.3 * width, (EDGE + 2.2) * em
        pen.text(shortened(text, 0.65 * width, TITLE * em), left, (EDGE + 0.8) * em, scale=TITLE, ha="left")
        pen.line([(left, y), (width - left, y)], pen.theme.line, 0.2 * em)
        knob = left + share * (width - 2 * left)
        pen.line([(knob, y), (knob + 0.01, y)], pen.theme.lower, 0.8 * em)


def _draw_picture(pen: Pen, picture: Picture, x: int, y: int) -> None:
    window = x, y, *picture.image.shape[1::-1]
    for behind in (True, False):
        for line in picture.lines:
            if line.behind == behind and len(line.points):
                pen.line(np.add(line.points, (x, y)), line.colour, line.width, within=window)
        if behind:
            pen.image(picture.image, x, y)
    for label in picture.labels:
        pen.text(label.text, x + label.x, y + label.y, angle=label.angle, color=pen.theme.muted)
