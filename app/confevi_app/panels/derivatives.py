"""Where each parameter matters: the derivative volumes at the design on show, side by side."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import panel as pn
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, Range1d
from matplotlib.colors import to_hex

from confevi_app.flattening import SIGNED_COLOURS, Flattened, flatten
from confevi_app.panels.analysis import Analysis, pane, tile_columns, tiles
from confevi_app.panels.charts import ACCENT, chart, label_axes
from confevi_app.panels.widgets import Choice, Slider, column, heading, html, note, option, row, text
from confevi_app.scene.fields import LARGE
from confevi_app.scene.lattice import Lattice
from confevi_app.scene.scales import colormap
from confevi_core.analysis.slopes import each_derivative
from confevi_core.export import suffixes, write_fields
from confevi_core.progress import Progress

_SIGNED = {"light": SIGNED_COLOURS, "dark": "berlin"}


class Derivatives(Analysis):
    def build(self) -> pn.viewable.Viewable:
        grid, names = self.surrogate.grid, self.surrogate.space.names
        self._lattice = Lattice(grid, to_scale=True)
        self._flat: Flattened | None = None
        self._kept: tuple[Mapping[str, float], list[np.ndarray]] = {}, []
        axes, solid = self._lattice.axes, self._lattice.ndim == 3
        sights = [option(axis.name, axis.title, f"Look along {axis.title}.") for axis in axes]
        self.along = Choice(label="Look along", options=sights, value=axes[1].name if solid else None, visible=solid)
        modes = [
            option("strongest", "Strongest", "The strongest value along each line of sight."),
            option("slice", "Slice"),
        ]
        self.mode = Choice(label="Show", options=modes, value="strongest", visible=solid)
        self.at = Slider(label="At", value=0.5, units="%", factor=100, inline=True, visible=False)
        scales = [option("own", "Own scales"), option("shared", "One scale")]
        self.scale = Choice(label="Scale", options=scales, value="own")
        for control in (self.along, self.mode, self.at):
            self.on_input(control, lambda _: self._ask())
        self.on_input(self.scale, lambda _: self._draw())
        self.tiles = {name: _Tile(name, self._lattice.ndim == 1) for name in names}
        self.plots = tiles(*(tile.layout for tile in self.tiles.values()), columns=tile_columns(len(names)))
        self.key = text()
        self.follow(self._ask, "design")
        self.follow(self._draw, "theme")
        export = self.exporter({"Export the pictures": ("derivatives", self._save)})
        volumes = "derivatives" + suffixes(grid)[2]
        self.export = self.download("Volumes for ParaView", lambda: volumes, self._write, sizing_mode=None)
        export.append(self.export)
        about = f"The derivative of {grid.name} at the sliders, for a move across each parameter's whole range."
        controls = row(self.scale, self.mode, self.along, self.at)
        return column(
            column(heading("Where it matters"), note(about), gap=0), controls, self.plots, self.key, export, gap=0.5
        )

    def _ask(self) -> None:
        design, sight = self.view.design, self._sight()
        self.at.visible = self.mode.value == "slice"
        self.plots.css_classes = [] if design == self._kept[0] else ["waiting"]
        self.background(lambda: flatten(self._lattice, self._volumes(design), **sight), self._keep)

    def _volumes(self, design: Mapping[str, float]) -> Iterable[np.ndarray]:
        """Those of a large grid are worked out again for each sight, since they would crowd the memory."""
        if math.prod(self.surrogate.grid.shape) > LARGE:
            return each_derivative(self.surrogate, design)
        if design != self._kept[0]:
            self._kept = design, list(each_derivative(self.surrogate, design))
        return self._kept[1]

    def _keep(self, flat: Flattened) -> None:
        self._flat, self.plots.css_classes = flat, []
        self._draw()

    def _sight(self) -> dict[str, Any]:
        return {"along": self.along.value, "at": np.clip(self.at.value, 0, 1) if self.mode.value == "slice" else None}

    def _draw(self) -> None:
        flat, shared = self._flat, self.scale.value == "shared"
        if flat is None:
            return
        palette = [to_hex(colour) for colour in colormap(_SIGNED[self.view.theme])(np.linspace(0, 1, 129))]
        limits, units = flat.limits, self.surrogate.grid.units
        for tile, values, limit in zip(self.tiles.values(), flat.values, limits, strict=True):
            tile.show(flat, values, limits.max() if shared else limit, palette, shared)
            tile.title.object = html('<p class="tile"><b>{}</b> ±{:.3g} {}</p>', tile.name, limit, units)
        ends = (f"−{limits.max():.3g}", f"+{limits.max():.3g} {units}") if shared else ("falls", "rises")
        ramp = '<p class="key">{}<i class="ramp" style="background: linear-gradient(to right, {})"></i>{} {}</p>'
        caption = f"({flat.caption})" if flat.caption else ""
        self.key.object = html(ramp, ends[0], ", ".join(palette[::8]), ends[1], caption) * (len(flat.axes) == 2)

    def _now(self) -> xr.DataArray:
        return self.surrogate.derivatives(self.view.design, per_range=True)

    def _save(self, path: Path) -> None:
        from confevi_app.plots import save_derivatives

        save_derivatives(self.surrogate, self._now(), path, shared=self.scale.value == "shared", **self._sight())

    def _write(self, path: Path, _: Progress) -> None:
        volumes = self._now()
        named = {f"d_{name}": volumes.sel(parameter=name, drop=True) for name in self.tiles}
        write_fields(xr.Dataset(named), self.surrogate.grid, path, overwrite=False)


class _Tile:
    def __init__(self, name: str, line: bool) -> None:
        self.name, self.title = name, text(html('<p class="tile"><b>{}</b></p>', name))
        self._plot = plot = chart("", "", x_range=Range1d(0, 1), y_range=Range1d(0, 1))
        plot.min_border_right = 10
        plot.xaxis.ticker.desired_num_ticks = plot.yaxis.ticker.desired_num_ticks = 3
        self._colours = LinearColorMapper(palette=["#0000"], nan_color="#0000")
        self.source = ColumnDataSource(
            {key: [] for key in (("x", "value") if line else ("value", "x", "y", "dw", "dh"))}
        )
        if line:
            glyph = plot.line("x", "value", source=self.source, color=ACCENT, width=1.5)
        else:
            plot.grid.visible = False
            glyph = plot.image("value", "x", "y", "dw", "dh", source=self.source, color_mapper=self._colours)
        plot.add_tools(HoverTool(renderers=[glyph], tooltips="@value"))
        self.layout = column(self.title, pane(plot, "auto"), gap=0)

    def show(self, flat: Flattened, values: np.ndarray, limit: float, palette: list[str], shared: bool) -> None:
        across, plot = flat.axes[0], self._plot
        plot.x_range.update(start=across.start, end=across.stop)
        plot.styles = {"aspect-ratio": f"{min(flat.aspect, 1.8):.3f}", "max-height": "31vh", "min-height": "8rem"}
        if values.ndim == 1:
            reach = 1.1 * float(np.nanmax(np.abs(flat.values if shared else values))) or 1.0
            plot.y_range.update(start=-reach, end=reach)
            self.source.data = {"x": across.at((np.arange(len(values)) + 0.5) / len(values)), "value": values}  # type: ignore[arg-type]
            label_axes(plot, across.label, "")
            return
        up = flat.axes[1]
        plot.y_range.update(start=up.start, end=up.stop)
        self._colours.update(palette=palette, low=-limit, high=limit)
        # Bokeh lays an image from its anchor towards the top right of the screen, whichever way the axes run.
        place = {"x": across.start, "y": up.start, "dw": abs(across.stop - across.start), "dh": abs(up.stop - up.start)}
        self.source.data = {key: [value] for key, value in (place | {"value": np.ascontiguousarray(values)}).items()}
        label_axes(plot, across.label, up.label)
