"""Small Bokeh charts, in colours that suit both themes."""

from typing import Any

import numpy as np
from bokeh.models import BasicTickFormatter, CustomJSTickFormatter, PlainText
from bokeh.plotting import figure

ACCENT, WARM, MUTED = "#3f7fe0", "#e08a2e", "#7d8796"
_REM = 13
"""Pixels, on a laptop's screen."""
_FONT = "system-ui, sans-serif"


def chart(x_label: str, y_label: str, *, height: int = 170, **options: Any) -> figure:
    plot = figure(
        **{"height": height, "sizing_mode": "stretch_width", "tools": "", "toolbar_location": None, **options}
    )
    plot.update(background_fill_color=None, border_fill_color=None, outline_line_color=None, min_border=6)
    plot.stylesheets = [f":host {{ height: {height / _REM:.2f}rem !important; }}"]  # grows with the page's text
    for grid in plot.grid:
        grid.update(grid_line_color=MUTED, grid_line_alpha=0.15)
    for axis in plot.axis:
        axis.update(axis_line_color=MUTED, major_tick_line_color=MUTED, minor_tick_line_color=None, major_tick_in=0)
        axis.update(major_label_text_color=MUTED, major_label_text_font=_FONT, major_label_text_font_size="0.85rem")
        axis.update(axis_label_text_color=MUTED, axis_label_text_font=_FONT, axis_label_text_font_size="0.9rem")
        axis.update(axis_label_text_font_style="normal", axis_label_standoff=3)
        if type(axis.formatter) is BasicTickFormatter:
            axis.formatter = CustomJSTickFormatter(code="return confevi.spell(tick, 14)")
    label_axes(plot, x_label, y_label)
    return plot


def label_axes(plot: figure, x_label: str, y_label: str) -> None:
    """As plain text: Bokeh would read a user's "$$" as TeX."""
    plot.xaxis.axis_label = PlainText(text=x_label) if x_label else None
    plot.yaxis.axis_label = PlainText(text=y_label) if y_label else None


def spell(value: float, spread: float) -> str:
    """With enough digits to tell the ends of a narrow interval apart."""
    extra = np.log10(abs(value) / spread) if value and 0 < spread < np.inf else 0
    return f"{value:.{int(np.clip(3 + extra, 4, 8))}g}"
