"""Small Bokeh charts, in colours that suit both themes."""

from typing import Any

from bokeh.models import PlainText
from bokeh.plotting import figure

ACCENT, WARM, MUTED = "#3f7fe0", "#e08a2e", "#7d8796"
_FONT = "system-ui, sans-serif"


def chart(x_label: str, y_label: str, *, height: int = 170, **options: Any) -> figure:
    plot = figure(
        **{"height": height, "sizing_mode": "stretch_width", "tools": "", "toolbar_location": None, **options}
    )
    plot.update(background_fill_color=None, border_fill_color=None, outline_line_color=None, min_border=6)
    for grid in plot.grid:
        grid.update(grid_line_color=MUTED, grid_line_alpha=0.15)
    for axis in plot.axis:
        axis.update(axis_line_color=MUTED, major_tick_line_color=MUTED, minor_tick_line_color=None, major_tick_in=0)
        axis.update(major_label_text_color=MUTED, major_label_text_font=_FONT, major_label_text_font_size="0.85rem")
        axis.update(axis_label_text_color=MUTED, axis_label_text_font=_FONT, axis_label_text_font_size="0.9rem")
        axis.update(axis_label_text_font_style="normal", axis_label_standoff=3)
    label_axes(plot, x_label, y_label)
    return plot


def label_axes(plot: figure, x_label: str, y_label: str) -> None:
    """As plain text: Bokeh would read a user's "$$" as TeX."""
    plot.xaxis.axis_label = PlainText(x_label) if x_label else None
    plot.yaxis.axis_label = PlainText(y_label) if y_label else None


def with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units else name
