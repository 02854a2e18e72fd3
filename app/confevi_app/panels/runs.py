"""The Runs tab: the ensemble, where the design on show lies in it, and the verdict all around."""

from pathlib import Path

import numpy as np
import pandas as pd
import panel as pn
import xarray as xr
from bokeh.models import ColumnDataSource

from confevi_app.panels.analysis import Analysis, pane, tiles
from confevi_app.panels.run_charts import RunCharts
from confevi_app.panels.widgets import Choice, column, html, note, option, row, select, text
from confevi_app.run_table import KINDS, VERDICTS, RunTable, drawn_at, verdict_labels
from confevi_core.analysis.next_runs import id_column
from confevi_core.progress import Progress

_HOW = "Click a run to go to it. Drag a box to select runs, and double-click to clear it."


class RunsSection(Analysis):
    """The runs in linked charts, which follow the sliders and move them."""

    def new_charts(self) -> RunCharts:
        self.table = RunTable.of(self.surrogate, self.batch)
        self.charts = RunCharts(
            self.surrogate.space.parameters, self.table, lambda row: self.soon(lambda: self._pick(row))
        )
        return self.charts

    @property
    def batch(self) -> pd.DataFrame | None:
        """The runs last suggested."""
        table = pd.DataFrame.from_dict(dict(self.state.suggested), "index").rename_axis(id_column(self.surrogate))
        return table if self.state.suggested else None

    @property
    def unit(self) -> np.ndarray:
        return drawn_at(self.surrogate, self.surrogate.space.to_array(self.view.design))[0]

    def save_runs(self, path: Path, *, by_error: bool = False) -> None:
        from confevi_app.plots import save_runs

        save_runs(self.surrogate, path, design=self.view.design, suggested=self.batch, by_error=by_error)

    def _pick(self, row: int) -> None:
        self.state.set_parameters(dict(zip(self.surrogate.space.names, self.table.designs[row].tolist(), strict=True)))


class Runs(RunsSection):
    def build(self) -> pn.viewable.Viewable:
        names, charts = list(self.surrogate.space.names), self.new_charts()
        self.kinds = Choice(label="Runs on show", multiple=True, value=list(KINDS), css_classes=["kinds"])
        self.colour = Choice(
            label="Colour by", options=[option("split", "By split"), option("error", "By error")], value="split"
        )
        self.x, self.y = select("Across", names), select("Up", names)
        self.y.value = names[min(1, len(names) - 1)]
        parallel, self.errors = charts.parallel(), charts.scatter(0, len(names))
        self.map = charts.scatter(0, min(1, len(names) - 1), lambda *at: self.soon(lambda: self._go(at)))
        self.cells = ColumnDataSource({"x": [], "y": [], "colour": [], "side": []})
        self._asked: object = None
        self._cells = self.map.plot.rect(
            "x", "y", "side", "side", source=self.cells, color="colour", line_color=None, fill_alpha=0.25, level="image"
        )
        for control in (self.kinds, self.colour):
            self.on_input(control, lambda _: self._show_runs())
        self.on_input(self.x, lambda _: self._turn(self.y))
        self.on_input(self.y, lambda _: self._turn(self.x))
        self.follow(self._list_runs, "suggested")
        self.follow(self._mark, "design", "confidence_level", "tolerance")
        self.follow(lambda: charts.recolour(self.view.theme), "theme")
        top = row(self.kinds, self.colour, note(_HOW), gap=0.9)
        return column(top, pane(parallel, "32vh"), self._scatters(), gap=0.3)

    def _scatters(self) -> pn.Column:
        errors, plots = pane(self.errors.plot, "38vh"), {"Export the runs": ("runs", self._save_runs)}
        if len(self.surrogate.space.names) == 1:
            return column(errors, self.exporter(plots))
        marks = "".join(html('<i style="background: {}70"></i>{}', colour, name) for name, colour in VERDICTS.items())
        verdicts = column(pane(self.map.plot, "38vh"), text(f'<p class="key verdicts">{marks}</p>'), gap=0)
        hint = note("The verdict over these two, with the others at the sliders. Click to go there.")
        export = self.exporter(plots | {"Export the map": ("verdict-map", self._save_map)})
        export.param.update(align="center", styles=export.styles | {"justify-content": "flex-end"})
        return tiles(verdicts, errors, column(row(self.x, self.y), hint, gap=0.2), export, columns=2, gap=0.5)

    def _list_runs(self) -> None:
        self.table = RunTable.of(self.surrogate, self.batch)
        counts = {kind: int((self.table.kinds == kind).sum()) for kind in KINDS}
        self.kinds.options = [option(kind, f"{kind} {count}", enabled=count > 0) for kind, count in counts.items()]
        self._show_runs()

    def _show_runs(self) -> None:
        self.charts.show(self.table, self.kinds.value, by_error=self.colour.value == "error")

    def _turn(self, other: pn.widgets.Select) -> None:
        """Choosing the other axis's parameter swaps the two."""
        names = self.surrogate.space.names
        if self.x.value == self.y.value:
            with self.showing():
                other.value = names[self.map.columns[other is self.x]]
        self.map.over(names.index(self.x.value), names.index(self.y.value))
        self.errors.over(names.index(self.x.value), len(names))
        self.cells.data = {name: [] for name in self.cells.data}
        self._mark()

    def _mark(self) -> None:
        for chart in (self.charts, self.map, self.errors):
            chart.mark(self.unit)
        pair = self.x.value, self.y.value
        others = [value for name, value in self.view.design.items() if name not in pair]
        asked = pair, others, self.level, self.state.tolerance
        if asked != self._asked and pair[0] != pair[1]:
            self._asked, self._cells.glyph.fill_alpha = asked, 0.08
            self.latest(self._judge, self._show_map)

    def _judge(self, progress: Progress | bool) -> xr.Dataset:
        return self.surrogate.verdict_map(
            self.x.value,
            self.y.value,
            self.view.design,
            tolerance=self.state.tolerance,
            confidence_level=self.level,
            progress=progress,
        )

    def _show_map(self, verdicts: xr.Dataset) -> None:
        labels = verdict_labels(verdicts)
        y, x = (np.indices(labels.shape).reshape(2, -1) + 0.5) / len(labels)
        colours = [VERDICTS[label] for label in labels.ravel()]
        self.cells.data = {"x": x, "y": y, "colour": colours, "side": np.full(len(x), 1 / len(labels))}
        self._cells.glyph.fill_alpha = 0.25

    def _go(self, at: tuple[float, ...]) -> None:
        space, unit = self.surrogate.space, self.unit
        unit[self.map.columns] = np.clip(at, 0, 1)
        self.go({space.names[column]: space.from_unit(unit)[column] for column in self.map.columns})

    def _save_runs(self, path: Path) -> None:
        self.save_runs(path, by_error=self.colour.value == "error")

    def _save_map(self, path: Path) -> None:
        from confevi_app.plots import save_verdict_map

        save_verdict_map(self.surrogate, self._judge(False), path, design=self.view.design)
