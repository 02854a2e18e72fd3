"""The Quantities tab: one number from the field, its interval, and how it responds to each parameter."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import panel as pn
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, Range1d, Span

from confevi_app.panels.analysis import Analysis, pane, sidebar, tile_columns, tiles
from confevi_app.panels.charts import ACCENT, MUTED, WARM, chart, spell
from confevi_app.panels.quantity_picker import QuantityPicker
from confevi_app.panels.widgets import column, heading, html, note, row, text
from confevi_app.scene.fields import LARGE
from confevi_core.analysis.estimates import PARTS, Estimator
from confevi_core.ensemble.opening import open_ensemble
from confevi_core.ensemble.space import Parameter
from confevi_core.ensemble.wording import with_units
from confevi_core.errors import ConfeviError
from confevi_core.progress import Progress
from confevi_core.surrogate import Surrogate

_STEPS, _FEW_STEPS = 25, 13
_CURVES = (
    "Each parameter in turn runs over its range, while the others stay at the sliders. "
    "Grey stretches break a constraint. Click a curve to go there."
)


class Quantities(Analysis):
    def build(self) -> pn.viewable.Viewable:
        self.reading, self.promise = text(), text()
        self.source = pn.widgets.TextInput(
            label="Calibration runs", placeholder="A file, folder or recipe", margin=0, sizing_mode="stretch_width"
        )
        self.declare = self.task("Calibrate this quantity", self._declare, self._declared)
        self.declaring = column(self.source, self.declare, gap=0.45)
        self._height = Range1d(0, 1)
        parameters = self.surrogate.space.parameters
        self.curves = {item.name: _Curve(item, self._height, self) for item in parameters}
        self.plots = tiles(*(curve.pane for curve in self.curves.values()), columns=tile_columns(len(parameters)))
        self.follow(self._ask, "quantity", "design", "confidence_level", "surrogate")
        controls = sidebar(self.part(QuantityPicker), self.reading, self.promise, self.declaring)
        export = self.exporter({"Export the curves": ("response-curves", self._save)})
        return row(
            controls, column(column(heading("Response curves"), note(_CURVES), gap=0), self.plots, export), gap=2
        )

    def _level(self) -> float | None:
        return self.level if Estimator(self.surrogate, self.state.quantity).calibrated else None

    def _read(self, _: Progress) -> xr.Dataset:
        quantity = self.state.quantity
        answer = self.surrogate.quantity(quantity, self.state.rested().design, confidence_level=self._level())
        return answer.assign_attrs(loose=Estimator(self.surrogate, quantity).loose)

    def _curves(self, level: float | None, progress: Progress | bool) -> xr.Dataset:
        steps = _FEW_STEPS if math.prod(self.surrogate.grid.shape) > LARGE else _STEPS
        return self.surrogate.response_curves(
            self.state.quantity, self.view.design, steps=steps, confidence_level=level, progress=progress
        )

    def _sweep(self, progress: Progress) -> xr.Dataset:
        """On a large grid the curves come first, since their intervals take ten times as long."""
        self.state.rested()
        if self.state.scene.drafts and self._level():
            self.soon(partial(self._draw, self._curves(None, progress)))
        return self._curves(self._level(), progress)

    def _ask(self) -> None:
        self.plots.css_classes = ["waiting"]
        for name, curve in self.curves.items():
            curve.marker.location = self.view.design[name]
        self.latest(self._read, self._show_reading)
        self.latest(self._sweep, self._show_curves)

    def _show_reading(self, answer: xr.Dataset) -> None:
        value, lower, upper = (float(answer[part]) for part in PARTS)
        level, width = answer.attrs.get("confidence_level"), upper - lower
        span = f"{spell(lower, width)} to {spell(upper, width)}, at {100 * level:g}%" if level else "No interval"
        card = '<div class="reading" role="status"><p class="hint">{}</p><b>{} <small>{}</small></b><p>{}</p></div>'
        self.reading.object = html(card, answer.attrs["quantity"], spell(value, width), answer.attrs["units"], span)
        self.promise.object = html('<p class="hint">{}</p>', answer.attrs["promise"] if level else self._why_not())
        loose = not level or answer.attrs["loose"]
        self.declaring.visible = loose and self.surrogate.calibrating is not None

    def _why_not(self) -> str:
        if self.surrogate.calibrating is None:
            return Estimator(self.surrogate, self.state.quantity).refusal
        return "The model file keeps no errors for this quantity. An interval needs the runs that calibrated the model."

    def _show_curves(self, curves: xr.Dataset) -> None:
        self._draw(curves)
        self.plots.css_classes = []

    def _draw(self, curves: xr.Dataset) -> None:
        values = curves[list(PARTS)].to_array().values
        if np.isfinite(values).any():
            low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
            margin = 0.06 * (high - low) or 0.05 * abs(high) or 1.0
            self._height.update(start=low - margin, end=high + margin)
        for name, curve in self.curves.items():
            curve.show(curves.sel(parameter=name))

    def _declare(self, progress: Progress) -> Surrogate:
        if not (location := (self.source.value_input or self.source.value or "").strip()):
            raise ConfeviError("Type where the calibration runs are: a file, a folder or a recipe.")
        runs = open_ensemble(location, columns=self.surrogate.space.names, progress=progress)
        return self.surrogate.with_quantities([self.state.quantity], runs, progress=progress)

    def _declared(self, surrogate: Surrogate) -> None:
        self.state.publish(surrogate=surrogate)
        self.state.announce("The quantity is calibrated. To keep that, save the model from the Export tab.")

    def _save(self, path: Path) -> None:
        from confevi_app.plots import save_curves

        save_curves(self.surrogate, self._curves(self._level(), False), path)


class _Curve:
    def __init__(self, parameter: Parameter, height: Range1d, tab: Quantities) -> None:
        self.line = ColumnDataSource({name: [] for name in ("value", *PARTS)})
        self._band, self._broken = ColumnDataSource({"xs": [], "ys": []}), ColumnDataSource({"left": [], "right": []})
        kind, ends = "log" if parameter.log else "linear", (parameter.low, parameter.high)
        plot = chart(with_units(parameter.name, parameter.units), "", x_range=ends, y_range=height, x_axis_type=kind)
        plot.min_border_right = 12
        plot.xaxis.ticker.desired_num_ticks = plot.yaxis.ticker.desired_num_ticks = 4
        plot.vstrip("left", "right", source=self._broken, fill_color=MUTED, fill_alpha=0.13, line_color=None)
        plot.patches("xs", "ys", source=self._band, fill_color=ACCENT, fill_alpha=0.25, line_color=None)
        line = plot.line("value", "prediction", source=self.line, color=ACCENT, width=2)
        plot.add_tools(HoverTool(renderers=[line], mode="vline", tooltips="@prediction (@lower to @upper)"))
        self.marker = Span(dimension="height", line_color=WARM, line_width=1.5)
        plot.add_layout(self.marker)
        plot.on_event("tap", lambda event: tab.soon(lambda: tab.go({parameter.name: np.clip(event.x, *ends)})))
        self.pane = pane(plot, "37vh")

    def show(self, curve: xr.Dataset) -> None:
        self.line.data = data = {name: curve[name].values for name in ("value", *PARTS)}
        along, last = data["value"], len(data["value"]) - 1
        pieces = np.ma.clump_unmasked(np.ma.masked_invalid(data["lower"]))
        self._band.data = {
            "xs": [np.concatenate([along[piece], along[piece][::-1]]) for piece in pieces],
            "ys": [np.concatenate([data["lower"][piece], data["upper"][piece][::-1]]) for piece in pieces],
        }
        gaps = np.ma.clump_masked(np.ma.masked_invalid(data["prediction"]))
        self._broken.data = {
            "left": [along[max(gap.start - 1, 0)] for gap in gaps],
            "right": [along[min(gap.stop, last)] for gap in gaps],
        }
