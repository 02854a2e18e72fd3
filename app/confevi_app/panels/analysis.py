"""What the analysis tabs share."""

import itertools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import panel as pn
from bokeh.plotting import figure

from confevi_app.jobs import Cancelled
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, option, row
from confevi_core.progress import Progress

T = TypeVar("T")
_serials = itertools.count()


class Analysis(Section):
    def __init__(self, *args: Any) -> None:
        self._newest: dict[Callable, int] = {}
        super().__init__(*args)

    @property
    def level(self) -> float:
        """The confidence level on show, or the highest below it that the runs support."""
        return min(self.view.confidence_level, max(self.surrogate.levels("field"), default=1.0))

    def latest(self, work: Callable[[Progress], T], then: Callable[[T], object]) -> None:
        """`background`, for work that is abandoned as soon as newer work for the same `then` is asked for."""
        serial = self._newest[then] = next(_serials)

        def progress(stage: str, done: float) -> None:
            if self._newest[then] != serial or not self.connected:
                raise Cancelled

        def attempt() -> list[T]:
            try:
                return [work(progress)]
            except Cancelled:
                return []

        self.background(attempt, lambda results: results and self._newest[then] == serial and then(*results), key=then)

    def go(self, values: dict[str, float]) -> None:
        """Move the sliders to values that were clicked, without the digits that no click can mean."""
        spans = {item.name: (item.low, item.high, item.log) for item in self.surrogate.space.parameters}
        rounded = {}
        for name, value in values.items():
            low, high, log = spans[name]
            digits = 2 - math.floor(math.log10(value if log else high - low))
            rounded[name] = min(max(round(float(value), digits), low), high)
        self.state.set_parameters(rounded)

    def exporter(self, plots: Mapping[str, tuple[str, Callable[[Path], object]]]) -> pn.Row:
        """A choice of format, and a button for each `{label: (file's stem, save(path))}`."""
        formats = [option(suffix, suffix[1:].upper()) for suffix in (".png", ".pdf", ".svg")]
        suffix = Choice(label="Format", options=formats, value=".png")

        def button(label: str, stem: str, save: Callable[[Path], object]) -> pn.viewable.Viewable:
            return self.download(label, lambda: stem + suffix.value, lambda path, _: save(path), sizing_mode=None)

        return row(suffix, *(button(label, *plot) for label, plot in plots.items()), wrap=True)


def pane(plot: figure, height: str) -> pn.pane.Bokeh:
    """A chart whose `height` is in CSS, so that it follows the window."""
    plot.stylesheets = [f":host {{ height: {height} !important; flex: none !important; min-width: 0; }}"]
    return pn.pane.Bokeh(plot, margin=0, sizing_mode="stretch_width")


def sidebar(*objects: Any, width: float = 19) -> pn.Column:
    """A column of controls beside a wide tab's plots. `width` is in rem."""
    return pn.Column(*objects, margin=0, styles={"gap": "0.7rem", "width": f"{width}rem", "flex": "none"})


def tiles(*objects: Any, columns: int, gap: float = 0.6) -> pn.Column:
    styles = {"display": "grid", "grid-template-columns": f"repeat({columns}, minmax(0, 1fr))", "gap": f"{gap}rem"}
    return pn.Column(*objects, margin=0, sizing_mode="stretch_width", styles=styles)


def tile_columns(count: int) -> int:
    return 2 if count == 4 else min(count, 3 if count <= 9 else 4)
