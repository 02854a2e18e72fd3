"""Linked charts of a model's runs. They share one source, so that what is selected in one stands out in all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bokeh.core.properties import value
from bokeh.models import BoxSelectTool, ColumnDataSource, HoverTool, Range1d
from bokeh.models.axes import Axis
from bokeh.plotting import figure
from matplotlib.colors import to_hex

from confevi_app.panels.charts import MUTED, chart, label_axes
from confevi_app.run_table import ERROR_COLOURS, KINDS, OVERHANG, RunTable, share_ticks
from confevi_app.scene.scales import colormap
from confevi_app.scene.themes import THEMES
from confevi_core.ensemble.space import Parameter
from confevi_core.ensemble.wording import with_units

SPAN = -1.5 * OVERHANG, 1 + 1.5 * OVERHANG
_NEAR = 0.025  # how close to a run a click must be, as a share of the chart
_FAINT = {"nonselection_alpha": 0.03, "selection_alpha": 0.6}


class RunCharts:
    """Everything is drawn in shares of a range. A run's last coordinate is its error. `pick(row)` is told of clicks."""

    def __init__(self, parameters: Sequence[Parameter], table: RunTable, pick: Callable[[int], None]) -> None:
        self.axes = [*parameters, Parameter("held-out error", *table.error_limits, log=True, units="%")]
        self.source, self._pick = ColumnDataSource(), pick
        self.current = ColumnDataSource({"x": [], "y": []})
        self._inked: list[Any] = []
        self._halos: list[Any] = []
        self.show(table, list(KINDS))

    def show(self, table: RunTable, kinds: Sequence[str], *, by_error: bool = False, faded: bool = False) -> None:
        shares, marked = table.error_shares(), np.isin(table.kinds, ["Failed", "Suggested"])
        order = np.lexsort([np.nan_to_num(shares), marked])
        self.rows = order[np.isin(table.kinds[order], kinds)]
        self.points = np.column_stack([table.units, shares])[self.rows]
        shades, marked = colormap(ERROR_COLOURS), marked[self.rows]
        shaded = [MUTED if np.isnan(share) else to_hex(shades(0.08 + 0.68 * share)) for share in self.points[:, -1]]
        plain = [KINDS[kind] for kind in table.kinds[self.rows]]
        usual = min(4 / np.sqrt(max(len(plain), 1)), 0.6) * (0.4 if faded else 1)
        self.source.selected.indices = []
        self.source.data = {
            "xs": [np.arange(len(self.axes), dtype="float32")] * len(plain),
            "ys": list(self.points.astype("float32")),
            **{f"c{column}": values for column, values in enumerate(self.points.T)},
            "colour": np.where(marked | (not by_error), plain, shaded).tolist(),
            "alpha": np.where(marked, 0.9, usual),
            "width": np.where(marked, 1.8, 1.0),
            "size": np.where(marked, 9, 4 if len(plain) > 200 else 6),
            "marker": ["x" if kind == "Failed" else "circle" for kind in table.kinds[self.rows]],
            "label": [_label(table, row) for row in self.rows],
        }

    def parallel(self) -> figure:
        count = len(self.axes)
        plot = chart("", "", x_range=Range1d(-0.45, count - 0.55), y_range=Range1d(SPAN[0], 1.16))
        plot.axis.visible = plot.grid.visible = False
        lines = plot.multi_line(
            "xs",
            "ys",
            source=self.source,
            color="colour",
            alpha="alpha",
            width="width",
            hover_alpha=1,
            hover_line_width=3,
            **_FAINT,
        )
        plot.segment(list(range(count)), 0, list(range(count)), 1, color=MUTED)
        self._inked.append(plot.line("x", "y", source=self.current, width=2.5).glyph)
        self._inked.append(plot.scatter("x", "y", source=self.current, size=8).glyph)
        marks = [(column, *tick) for column, item in enumerate(self.axes) for tick in share_ticks(item).items()]
        style = {"text_font": value("system-ui, sans-serif"), "text_font_size": "0.85rem", "text_baseline": "middle"}
        numbers = plot.text(
            *zip(*marks, strict=True),
            x_offset=-6,
            text_align="right",
            padding=1,
            border_radius=3,
            background_fill_alpha=0.75,
            **style,
        )
        titles = [_fitted(with_units(item.name, item.units), 150 // count) for item in self.axes]
        names = plot.text(
            list(range(count)), 1.11, titles, text_align="center", **style | {"text_font_size": "0.95rem"}
        )
        self._halos.append(numbers.glyph)
        self._inked += [numbers.glyph, names.glyph]
        # Lines cannot be boxed, but their crossings with each axis can.
        crossings = [plot.scatter(column, f"c{column}", source=self.source, size=0) for column in range(count)]
        self._equip(plot, lines, crossings)
        plot.on_event("tap", self._tap_line)
        return plot

    def scatter(self, x: int, y: int, miss: Callable[[float, float], None] | None = None) -> "Scatter":
        """`miss(x, y)` is told of clicks that are on no run."""
        plot = chart("", "", x_range=Range1d(*SPAN), y_range=Range1d(*SPAN))
        dots = plot.scatter(
            "c0",
            "c0",
            source=self.source,
            size="size",
            marker="marker",
            color="colour",
            alpha=0.8,
            line_width="width",
            nonselection_alpha=0.08,
        )
        scatter = Scatter(self, plot, dots, x, y)
        self._inked.append(scatter.cursor)
        self._equip(plot, dots, [dots])

        def tap(event: Any) -> None:
            apart = np.hypot(*(self.points[:, scatter.columns] - (event.x, event.y)).T)
            if not self._pick_nearest(apart) and miss:
                miss(event.x, event.y)

        plot.on_event("tap", tap)
        return scatter

    def mark(self, unit: np.ndarray) -> None:
        self.current.data = {"x": np.arange(len(unit)), "y": unit}

    def recolour(self, theme: str) -> None:
        ink, paper = THEMES[theme].ink, THEMES[theme].paper
        for glyph in self._inked:
            glyph.update(**dict.fromkeys({"line_color", "fill_color", "text_color"} & glyph.properties(), ink))
        for glyph in self._halos:
            glyph.background_fill_color = paper

    def _equip(self, plot: figure, hovered: Any, boxed: list[Any]) -> None:
        box = BoxSelectTool(renderers=boxed)
        plot.add_tools(HoverTool(renderers=[hovered], tooltips="@label", limit=1, line_policy="interp"), box)
        plot.toolbar.active_drag = box
        plot.on_event("doubletap", lambda _: self.source.selected.update(indices=[]))

    def _tap_line(self, event: Any) -> None:
        left = int(np.clip(event.x, 0, len(self.axes) - 2))
        share = np.clip(event.x - left, 0, 1)
        self._pick_nearest(np.abs(self.points[:, left] * (1 - share) + self.points[:, left + 1] * share - event.y))

    def _pick_nearest(self, apart: np.ndarray) -> bool:
        """Among the runs that stand out, if any do."""
        near = np.flatnonzero(apart < _NEAR)
        prominent = np.intersect1d(near, self.source.selected.indices or np.flatnonzero(self.source.data["width"] > 1))
        near = prominent.astype(int) if len(prominent) else near
        if len(near):
            self._pick(int(self.rows[near[apart[near].argmin()]]))
        return len(near) > 0


class Scatter:
    """The runs over two of their coordinates."""

    def __init__(self, charts: RunCharts, plot: figure, dots: Any, x: int, y: int) -> None:
        self.plot, self._axes, self._dots = plot, charts.axes, dots
        self._here = ColumnDataSource({"x": [], "y": []})
        if y == len(self._axes) - 1:
            self.cursor = plot.vspan("x", source=self._here, width=1.5).glyph
        else:
            self.cursor = plot.scatter(
                "x", "y", source=self._here, marker="circle_cross", size=17, fill_alpha=0, line_width=2
            ).glyph
        self.over(x, y)

    def over(self, x: int, y: int) -> None:
        self.columns = [x, y]
        for glyph in (self._dots.glyph, self._dots.nonselection_glyph):
            glyph.update(x=f"c{x}", y=f"c{y}")
        for axis, column in zip((self.plot.xaxis[0], self.plot.yaxis[0]), self.columns, strict=True):
            _letter(axis, self._axes[column])
        label_axes(
            self.plot, *(with_units(self._axes[column].name, self._axes[column].units) for column in self.columns)
        )

    def mark(self, unit: np.ndarray) -> None:
        x, y = np.append(unit, 0)[self.columns]
        self._here.data = {"x": [x], "y": [y]}


def _letter(axis: Axis, parameter: Parameter) -> None:
    found = share_ticks(parameter)
    axis.update(ticker=list(found), major_label_overrides=found)


def _label(table: RunTable, row: int) -> str:
    error = "" if np.isnan(table.errors[row]) else f", error {table.errors[row]:.3g}%"
    return f"Run {table.ids[row]}: {table.kinds[row].lower()}{error}"


def _fitted(title: str, room: int) -> str:
    return title if len(title) <= max(room, 3) else f"{title[: max(room, 3) - 1]}…"
