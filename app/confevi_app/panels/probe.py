"""One voxel in numbers: its value, its predictive density with both intervals, and a line through it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import panel as pn
import xarray as xr
from bokeh.models import BasicTicker, ColumnDataSource, DataRange1d

from confevi_app.panels.charts import ACCENT, MUTED, WARM, chart, label_axes, spell
from confevi_app.panels.glossary import TERMS
from confevi_app.panels.section import Section
from confevi_app.panels.widgets import Choice, Slider, column, facts, heading, html, note, option, row, text
from confevi_app.view import View
from confevi_core.ensemble.wording import with_units

_BAND = "prediction", "lower", "upper"


class Reading(NamedTuple):
    view: View
    voxel: xr.Dataset
    raw: xr.Dataset
    density: xr.DataArray | None
    lines: dict[str, xr.Dataset]
    """The answer along each axis, through the voxel."""


class Probe(Section):
    def build(self) -> pn.viewable.Viewable:
        grid = self.surrogate.grid
        self._dims = [
            dim for dim, size in zip(grid.dims, grid.shape, strict=True) if dim != grid.point_dim and size > 1
        ]
        self._reading: Reading | None = None
        self.numbers, self.key = text(), text()
        self.places = {dim: self._place(dim) for dim in sorted(self._dims)}
        self.along = Choice(label="Axis of the profile", options=[option(dim, dim) for dim in self.places])
        self.along.value = next(iter(self.places), None)
        self.on_input(self.along, lambda _: self._show_profile())
        title = heading("Predictive density", TERMS["Predictive density"])
        self.charts = column(column(title, self._density_chart(), self.key, gap=0.2))
        if self._dims:
            self.charts.append(
                column(row(heading("Profile, with its interval"), self.along), self._profile_chart(), gap=0.2)
            )
        self.details = column(column(*self.places.values(), gap=0), self.numbers, self.charts)
        self.invitation = note("Click the picture to read a voxel.")
        self.widest = self.button(
            "Find the widest interval", lambda: self.background(self._widest, self._go), quiet=True
        )
        self.clear = self.button("Clear", lambda: self.state.update(probe=None), quiet=True)
        self.follow(self._ask, "probe", "design", "confidence_level", "guarantee", "voxel_share")
        return column(row(heading("Probe"), self.widest, self.clear), self.invitation, self.details, gap=0.2)

    def _place(self, dim: str) -> Slider:
        grid = self.surrogate.grid
        axis, positions = grid.dims.index(dim), grid.axis(dim)

        def move(position: float) -> None:
            index = list(self.view.probe or ())
            index[axis] = int(np.abs(positions - position).argmin())
            self.state.update(probe=index)

        def read() -> float:
            return float(positions[self.view.probe[axis] if self.view.probe else 0])

        ends = {"start": float(positions.min()), "end": float(positions.max()), "stops": np.sort(positions).tolist()}
        return self.link(Slider(label=dim, units=self._units(dim), inline=True, **ends), "probe", read=read, write=move)

    def _units(self, name: str) -> str:
        coords = self.surrogate.grid.coords
        return str(coords[name].attrs.get("units", "")) if name in coords else ""

    def _density_chart(self) -> pn.pane.Bokeh:
        grid = self.surrogate.grid
        self.density = ColumnDataSource({"value": [], "density": []})
        self.intervals = ColumnDataSource({"lower": [], "upper": [], "height": [], "colour": []})
        plot = chart(with_units(grid.name, grid.units), "", height=125, y_range=(-0.36, 1.05))
        plot.yaxis.visible = plot.ygrid.visible = False
        plot.xaxis.ticker = BasicTicker(desired_num_ticks=4)
        plot.varea("value", 0, "density", source=self.density, color=MUTED, alpha=0.22)
        plot.line("value", "density", source=self.density, color=MUTED, line_width=1.5)
        plot.segment("lower", "height", "upper", "height", source=self.intervals, color="colour", line_width=5)
        return pn.pane.Bokeh(plot, margin=0, sizing_mode="stretch_width")

    def _profile_chart(self) -> pn.pane.Bokeh:
        self.profile = ColumnDataSource({name: [] for name in ("position", *_BAND)})
        self.band = ColumnDataSource({"xs": [], "ys": []})
        self.marker = ColumnDataSource({"x": [], "y": []})
        self._profile_plot = plot = chart("", "", height=150, x_range=DataRange1d(range_padding=0))
        plot.yaxis.ticker = BasicTicker(desired_num_ticks=4)
        plot.patches("xs", "ys", source=self.band, fill_color=ACCENT, fill_alpha=0.25, line_color=None)
        plot.line("position", "prediction", source=self.profile, color=ACCENT, line_width=1.5)
        plot.scatter("x", "y", source=self.marker, color=WARM, size=7)
        return pn.pane.Bokeh(plot, margin=0, sizing_mode="stretch_width")

    def _widest(self) -> tuple[int, ...]:
        width = self.state.scene.values(self.view, "width")
        return tuple(int(i) for i in np.unravel_index(np.nanargmax(width), width.shape))

    def _go(self, index: tuple[int, ...]) -> None:
        self.state.update(probe=index)

    def _ask(self) -> None:
        chosen = self.view.probe is not None
        self.details.visible = self.clear.visible = chosen
        self.invitation.visible = not chosen
        if chosen:
            self.background(partial(self._read, self.view.probe), self._show)

    def _read(self, probe: tuple[int, ...] | None) -> Reading:
        view = self.state.rested().replace(probe=probe)
        index: dict[str, int | slice] = dict(zip(self.surrogate.grid.dims, probe or (), strict=True))
        voxel, raw = self.state.answer(view, index), self.state.answer(view.replace(guarantee="none"), index)
        lines = {dim: self.state.answer(view, {**index, dim: slice(None)}) for dim in self._dims}
        masked = np.isnan(voxel["prediction"])
        return Reading(view, voxel, raw, None if masked else self.surrogate.density(view.design, probe or ()), lines)

    def _show(self, reading: Reading) -> None:
        self._reading = reading
        self.charts.visible = reading.density is not None
        if reading.density is None:
            self.numbers.object = html('<p class="hint">{}</p>', "This voxel is masked: the runs have no value here.")
            return
        intervals = {"Raw": (reading.raw, MUTED)}
        if reading.view.guarantee != "none":
            intervals["Calibrated"] = reading.voxel, ACCENT
        self._show_numbers(reading, {name: voxel for name, (voxel, _) in intervals.items()})
        curve = reading.density.values
        self.density.data = {"value": reading.density["value"].values, "density": curve / (curve.max() or 1)}
        self.intervals.data = {
            **{end: [float(voxel[end]) for voxel, _ in intervals.values()] for end in ("lower", "upper")},
            "height": [-0.11, -0.25][: len(intervals)],
            "colour": [colour for _, colour in intervals.values()],
        }
        marks = (
            html('<i style="background: {}"></i>{} interval', colour, name) for name, (_, colour) in intervals.items()
        )
        self.key.object = f'<p class="key">{"".join(marks)}</p>'
        self._show_profile()

    def _show_numbers(self, reading: Reading, intervals: dict[str, xr.Dataset]) -> None:
        voxel, grid, level = reading.voxel, self.surrogate.grid, f"{100 * reading.view.confidence_level:g}%"
        say = partial(spell, spread=float(reading.raw["width"]))
        rows = {name: f"{float(voxel[name]):.5g} {self._units(name)}" for name in grid.point_coords}
        rows["Prediction"] = f"{say(float(voxel['prediction']))} {grid.units}"
        for name, ends in intervals.items():
            rows[f"{name} {level}"] = f"{say(float(ends['lower']))} to {say(float(ends['upper']))}"
        rows |= {f"{name.capitalize()} σ": f"{float(voxel[name]):.3g}" for name in ("aleatoric", "epistemic")}
        self.numbers.object = facts(rows)

    def _show_profile(self) -> None:
        if not (self._reading and self._reading.view.probe and self._dims):
            return
        grid, dim = self.surrogate.grid, self.along.value
        line, positions = self._reading.lines[dim], grid.axis(dim)
        values = {name: line[name].values for name in _BAND}
        self.profile.data = {"position": positions, **values}
        pieces = np.ma.clump_unmasked(np.ma.masked_invalid(values["prediction"]))
        self.band.data = {
            "xs": [np.concatenate([positions[piece], positions[piece][::-1]]) for piece in pieces],
            "ys": [np.concatenate([values["lower"][piece], values["upper"][piece][::-1]]) for piece in pieces],
        }
        at = self._reading.view.probe[grid.dims.index(dim)]
        self.marker.data = {"x": [positions[at]], "y": [values["prediction"][at]]}
        label_axes(self._profile_plot, with_units(dim, self._units(dim)), with_units(grid.name, grid.units))
